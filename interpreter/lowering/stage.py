"""Simultaneous writes. Each `next` leaves its value pending until the stage ends."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass
from functools import partial
from itertools import combinations

from ...dsl import model, terms, types
from ...dsl.diagnostics import Diagnostic
from ...dsl.terms import Variable
from ..native.builder import Value
from ..native.ir import Slot
from . import blocks, cells, values
from .blocks import Path
from .unit import Env, Note, View, is_real


@dataclass(frozen=True, eq=False)
class _Site:
    """One `next`, as lowered. It holds up to `capacity` writes of `count` cells each."""

    write: model.Write
    cause: str
    path: Path
    count: int
    capacity: int
    made: Slot | None
    """How many writes it holds; None if always one."""
    starts: Slot | Value
    pending: Slot
    reach: tuple[float, float]
    distinct: bool
    """Whether its own writes are sure to hit different cells."""


def run(
    bodies: Iterable[model.Body], env: Env, between: Callable[[], object] = lambda: None
) -> None:
    """One stage. `between` runs after every read and before every write."""
    b, sites = env.b, list[_Site]()
    with b.capture() as code:
        for body in bodies:
            blocks.lower(body.statements, env, _pend(body.name, sites))
    for site in sites:
        if site.made:
            b.store(site.made, 0)
    b.code += code
    between()
    for variable in dict.fromkeys(site.write.variable for site in sites):
        _commit(variable, [site for site in sites if site.write.variable is variable], env)


def _pend(cause: str, sites: list[_Site]) -> blocks.Leaf:
    def leaf(write: model.Statement, env: Env, path: Path) -> None:
        assert isinstance(write, model.Write)
        b, variable = env.b, write.variable
        width = types.cells(write.value.type)
        rounds = terms.combinations(binder for binder, _ in path.loops)
        indices = [values.scalar(index, env) for index in write.indices]
        dense = _is_dense(write, path)
        whole = View(env.unit.slot(variable), b.value(0))
        start = values.indexed(
            whole, variable.type, indices[: len(indices) - len(path.loops) * dense]
        ).at
        count, capacity = (rounds * width, 1) if dense else (width, rounds)
        made = b.slot("made", "local", bounds=(0, capacity)) if path.arms or capacity > 1 else None
        entry = b.assume(b.load(made), 0, capacity - 1) if made and capacity > 1 else b.value(0)
        position = entry
        for binder, at in path.loops if dense else ():
            position = position * types.size(binder.type) + at
        pending = b.slot("pending", "local", capacity * count, is_real(variable.type))
        values.write(View(pending, position * width), write.value, env)
        starts: Slot | Value = start
        if not start.known:
            starts = b.slot("starts", "local", capacity, bounds=(0, start.high))
            b.store(starts, start, entry)
        if made:
            b.store(made, entry + 1)
        distinct = all(terms.local(binder, write.span) in write.indices for binder, _ in path.loops)
        reach = (start.low, start.high + count)
        sites.append(
            _Site(write, cause, path, count, capacity, made, starts, pending, reach, distinct)
        )

    return leaf


def _is_dense(write: model.Write, path: Path) -> bool:
    """Whether the loops around a write fill one run of cells, in order."""
    split = len(write.indices) - len(path.loops)
    if split < 0 or path.guarded or write.variable.holding:
        return False
    leading, trailing = write.indices[:split], write.indices[split:]
    drawn = terms.draws(*leading)
    in_order = trailing == tuple(terms.local(binder, write.span) for binder, _ in path.loops)
    return not path.loops or (
        in_order and not drawn and all(i.free <= path.outside for i in leading)
    )


def _may_collide(a: _Site, b: _Site) -> bool:
    exclusive = any((branch, not side) in b.path.arms for branch, side in a.path.arms)
    return not exclusive and a.reach[0] < b.reach[1] and b.reach[0] < a.reach[1]


def _commit(variable: Variable, sites: list[_Site], env: Env) -> None:
    """Where writes may collide, each stamps its cells with this stage's number plus its own."""
    b, unit = env.b, env.unit
    whole = cells.view_of(variable, env)
    watched = not all(site.distinct for site in sites) or any(
        _may_collide(*two) for two in combinations(sites, 2)
    )
    if watched:
        stamps = unit.cell(("stamps", variable), "scratch", whole.slot.size)
        counter = unit.cell(("stage", variable), "scratch")
        stage = b.load(counter) + 1
        b.store(counter, stage + len(sites))

    def explain(site: _Site, other: int, cell: int) -> Diagnostic:
        related = ((sites[other].write.span, "also written here"),) * (
            sites[other].write is not site.write
        )
        message = f"`{variable.cell_name(cell)}` is written twice in one stage"
        return Diagnostic("double-write", message, site.write.span, related=related)

    def apply(site: _Site, entry: Value) -> None:
        start = site.starts if isinstance(site.starts, Value) else b.load(site.starts, entry)
        view, source = whole.plus(start), View(site.pending, entry * site.count)
        if variable.holding:
            place = cells.store(view, cells.load(source, unit), unit)
        else:
            place = view.at
            cells.copy(view, source, site.count, unit)
        for at in b.count(site.count) if watched else ():
            other = b.load(stamps, place + at) - stage
            unit.stop(other >= 0, lambda shown, _: explain(site, *shown), other, start + at)
            b.store(stamps, stage + sites.index(site), place + at)
        unit.note(Note("change", site.cause, site.write.span, variable), start, site.count)

    for site in sites:
        if site.capacity > 1 and site.made:
            for entry in b.count(b.load(site.made)):
                apply(site, entry)
        else:
            b.branch(
                b.load(site.made) if site.made else b.value(1), partial(apply, site, b.value(0))
            )
