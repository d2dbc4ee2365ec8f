"""Works out once what is costly and depends only on a small finite domain.

A definition or signal is looked up by its arguments, its indices and the state that it reads. An
entry is filled at its first use, so a fault happens just where it would without the table.
"""

import math
from dataclasses import replace
from weakref import WeakKeyDictionary

from ...dsl import terms, types
from ...dsl.terms import Term
from ...dsl.types import Array, Type
from ..native.builder import Value
from . import arithmetic, cells, values
from .unit import Env, View, is_real, range_of

_WORTH_IT = 60
_MOST_CELLS = 2_000_000
_MOST_KEYS = 16
_COSTS = WeakKeyDictionary[terms.Definition, int]()
_IMPURE = (
    terms.Draw,
    terms.Pick,
    terms.Look,
    terms.Earlier,
    terms.Aggregate,
    terms.Series,
    terms.Progress,
    terms.Probed,
)


def cost(term: Term) -> int:
    """Roughly how many operations it takes."""
    match term:
        case terms.Index(array=array, index=index):
            return 1 + cost(index) + cost(array) // types.size(types.dimensions(array.type)[0])
        case terms.Call(definition=definition):
            if definition not in _COSTS:
                _COSTS[definition] = cost(definition.body)
            own = _COSTS[definition]
        case terms.Op() | terms.If() | terms.Fit() | terms.Within() | terms.Draw():
            own = 1
        case _:
            own = 0
    binders = [over.binder for over in getattr(term, "over", ())]
    binders += [term.binder] if isinstance(term, terms.Build) else []
    rounds = math.prod(min(types.size(binder.type), 10**6) for binder in binders)
    return own + rounds * (bool(binders) + sum(map(cost, terms.children(term))))


def lower(
    term: Term, env: Env, at: tuple[Value, ...] = (), target: View | None = None
) -> Value | View:
    """Like `values.lower`, for a term whose free binders are all that `env` binds."""
    b, unit = env.b, env.unit
    wanted, indices = values.result_type(term.type, at), types.dimensions(term.type)[: len(at)]
    size = types.cells(wanted)
    state = (
        _state(term, env)
        if cost(term) // math.prod(map(types.size, indices)) >= _WORTH_IT + 2 * size
        else None
    )
    given = [binder for binder in env.bound if binder in term.free]
    domains = [
        *(read.variable.type for read in state or ()),
        *(each.type for each in given),
        *indices,
    ]
    if state is None or not (entries := _entries(domains)) or entries * (size + 1) > _MOST_CELLS:
        return values.lower(term, env, at, target)
    held = [
        *(values.lower(read, env) for read in state),
        *(values.lower(terms.local(each, term.span), env) for each in given),
        *at,
    ]
    parts = [
        (
            each if isinstance(each, Value) else cells.load(each.plus(cell), unit),
            types.scalar(domain),
        )
        for each, domain in zip(held, domains, strict=True)
        for cell in range(types.cells(domain))
    ]
    entry = arithmetic.pack([part for part, _ in parts], [domain for _, domain in parts], b)
    key = (id(term), len(at))
    filled = unit.flag(("filled", key), "scratch", entries)
    table = View(
        unit.cell(("memo", key), "scratch", entries * size, is_real(wanted), range_of(wanted)),
        entry * size,
    )
    with b.when(~b.load(filled, entry), rare=True):
        values.write(table, term, replace(env, unrolled=1 << 20), at)
        b.store(filled, 1, entry)
    return table if isinstance(wanted, Array) else cells.load(table, unit)


def _state(term: Term, env: Env) -> list[terms.Read] | None:
    """What a term reads that can change; None if its value depends on more than that."""
    found = {}
    for part in terms.walk(term):
        if isinstance(part, _IMPURE) or env.missing:
            return None
        if isinstance(part, terms.Read) and part.variable not in env.unit.steady:
            found[part.variable, part.previous] = part
    return list(found.values())


def _entries(domains: list[Type]) -> int | None:
    if sum(map(types.cells, domains)) > _MOST_KEYS:
        return None
    if not all(types.is_finite(types.scalar(each)) for each in domains):
        return None
    return math.prod(types.size(types.scalar(each)) ** types.cells(each) for each in domains)
