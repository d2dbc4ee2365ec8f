"""Lowers terms. A scalar becomes a value, and an array a view of its cells.

Indexing a comprehension, definition or conditional works out only the cells that are asked for.
"""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace
from functools import partial

from ...dsl import terms, types
from ...dsl.terms import Binder, Term
from ...dsl.types import Array, Type
from ..native.builder import Value
from . import arithmetic, cells, draws, memo, reductions
from .unit import Env, Pending, View, is_real, range_of

_UNROLLED_ROUNDS = 16
_UNROLLED_TERMS = 400


def scalar(term: Term, env: Env) -> Value:
    found = lower(term, env)
    assert isinstance(found, Value)
    return found


def array(term: Term, env: Env) -> View:
    found = lower(term, env)
    assert isinstance(found, View)
    return found


def rounds(binder: Binder, weight: int, env: Env) -> Iterator[tuple[Value, Env]]:
    """Repeat what follows for each value of a binder. Gives its position, and the scope with it."""
    size = types.size(binder.type)
    unroll = size * env.unrolled <= _UNROLLED_ROUNDS and size * weight <= _UNROLLED_TERMS
    for position in env.b.count(size, size if unroll else 1):
        value = arithmetic.at_rank(position, binder.type)
        yield position, env.step_into(binder, value, size if unroll else 1)


def nested(binders: Sequence[Binder], weight: int, env: Env) -> Iterator[tuple[Value, Env]]:
    """`rounds` for each combination of several binders."""
    if not binders:
        yield env.b.value(0), env
        return
    rest = terms.combinations(binders[1:])
    for outer, inner in rounds(binders[0], weight, env):
        for position, innermost in nested(binders[1:], weight, inner):
            yield outer * rest + position, innermost


def indexed(view: View, type: Type, indices: Sequence[Value]) -> View:
    for index in indices:
        assert isinstance(type, Array)
        view = view.plus(arithmetic.rank(index, type.index) * types.cells(type.element))
        type = type.element
    return view


def result_type(type: Type, indices: Sequence[object]) -> Type:
    return types.array(types.dimensions(type)[len(indices) :], types.scalar(type))


def lower(
    term: Term, env: Env, at: tuple[Value, ...] = (), target: View | None = None
) -> Value | View:
    """The term at some leading indices. An array is built in `target` if that saves a copy."""
    b, unit = env.b, env.unit
    wanted = result_type(term.type, at) if at else term.type

    def held(found: Value | View) -> Value | View:
        if isinstance(found, Value):
            return found
        view = indexed(found, term.type, at)
        return view if isinstance(wanted, Array) else cells.load(view, unit)

    def place() -> View:
        return target or View(b.temporary(types.cells(wanted), is_real(wanted)), b.value(0))

    match term:
        case terms.Const(value=value):
            return b.value(value, is_real(term.type))
        case terms.Table(cells=table):
            return held(View(b.table(table, is_real(term.type)), b.value(0)))
        case terms.Local(binder=binder):
            if isinstance(bound := env.bound[binder], Pending):
                return lower(bound.term, replace(bound.env, missing=env.missing), at, target)
            return held(bound)
        case terms.Items() if env.missing and at and not isinstance(wanted, Array):
            return _item(term.items, arithmetic.pack(at, types.dimensions(term.type), b), env)
        case terms.Read(variable=variable, previous=previous):
            if variable in unit.known and not isinstance(wanted, Array):
                return b.value(unit.known[variable], is_real(wanted))
            found = held(cells.view_of(variable, env, previous))
            return _distrusted(term, found, wanted, env) if variable in unit.foreign else found
        case terms.Index(array=inner, index=index):
            return lower(inner, env, (scalar(index, env), *at), target)
        case terms.Build(binder=binder, body=body):
            if at:
                return lower(body, env.step_into(binder, at[0]), at[1:], target)
            view = place()
            for position, each in rounds(binder, body.weight, env):
                write(view.plus(position * types.cells(body.type)), body, each)
            return view
        case terms.Items(items=items):
            view = (
                place()
                if not at
                else View(b.temporary(types.cells(term.type), is_real(wanted)), b.value(0))
            )
            start = 0
            for item in items:
                write(view.plus(start), item, env)
                start += types.cells(item.type)
            return held(view)
        case terms.If(condition=condition, then=then, otherwise=otherwise):
            test = scalar(condition, env)
            if isinstance(wanted, Array):
                if target is None or target.slot.temporary:
                    size, real = types.cells(wanted), is_real(wanted)
                    target = View(
                        b.slot("chosen", "local", size, real, range_of(wanted)), b.value(0)
                    )
                b.branch(test, *(partial(write, target, arm, env, at) for arm in (then, otherwise)))
                return target
            return b.choose(test, _thunk(then, env, at), _thunk(otherwise, env, at))
        case terms.Let(binder=binder, value=value, body=body):
            return lower(body, env.bind(binder, _named(value, env)), at, target)
        case terms.Call(definition=definition, arguments=arguments):
            given = {
                f: _named(each, env) for f, each in zip(definition.formals, arguments, strict=True)
            }
            return memo.lower(definition.body, replace(env, bound=given), at, target)
        case terms.Look(value=value, outcome=outcome):
            return lower(value, replace(env, moment="now" if outcome else "look"), at, target)
        case (
            terms.Earlier() | terms.Aggregate() | terms.Series() | terms.Progress() | terms.Probed()
        ):
            assert env.special
            return held(env.special(term, env))
    return _computed(term, env)


def _named(term: Term, env: Env) -> Value | View | Pending:
    """In a summary an array is worked out cell by cell, so that a missing one spoils no other."""
    return Pending(term, env) if env.missing and isinstance(term.type, Array) else lower(term, env)


def _item(items: Sequence[Term], position: Value, env: Env) -> Value:
    """One cell of some items laid end to end, with nothing else worked out."""
    b, half = env.b, len(items) // 2
    if half:
        start = sum(types.cells(item.type) for item in items[:half])
        return b.choose(
            position < start,
            lambda: _item(items[:half], b.op("min", position, start - 1), env),
            lambda: _item(items[half:], b.op("max", position - start, 0), env),
        )
    domains = types.dimensions(items[0].type)
    at = tuple(arithmetic.part(position, domains, which) for which in range(len(domains)))
    return _thunk(items[0], env, at)()


def _thunk(term: Term, env: Env, at: tuple[Value, ...]) -> Callable[[], Value]:
    def run() -> Value:
        found = lower(term, env, at)
        assert isinstance(found, Value)
        return found

    return run


def _computed(term: Term, env: Env) -> Value:
    match term:
        case terms.Op(name=name, operands=operands):
            return arithmetic.operate(
                name, [scalar(each, env) for each in operands], term.span, env
            )
        case terms.Within(value=value, domain=domain):
            return arithmetic.within(scalar(value, env), domain)
        case terms.Rank(value=value):
            return arithmetic.rank(scalar(value, env), value.type)
        case terms.Fit(value=value, what=what, code=code):
            found = scalar(value, env)
            return arithmetic.fit(found, term.type, what, code, term.span, env, value.type)
        case terms.Pack(type=types.Joint(domains), parts=parts):
            return arithmetic.pack([scalar(part, env) for part in parts], domains, env.b)
        case terms.Part(joint=Term(type=types.Joint(domains)) as joint, position=position):
            return arithmetic.part(scalar(joint, env), domains, position)
        case terms.Missing(value=value):
            scalar(value, replace(env, missing=(absent := env.b.local(0, (0, 1)))))
            return env.b.load(absent)
        case terms.Reduce():
            return reductions.reduce(term, env)
        case terms.Draw(operands=operands):
            return draws.draw(term, [scalar(each, env) for each in operands], env)
        case terms.Pick():
            return reductions.pick(term, env)
    raise TypeError(f"cannot lower {type(term).__name__}")


def _distrusted(term: terms.Read, found: Value | View, wanted: Type, env: Env) -> Value | View:
    """Check what a mechanism in Python has stored, as it is read."""
    what, domain = f"`{term.variable.name}`", types.scalar(wanted)
    if isinstance(found, Value):
        return arithmetic.fit(found, domain, what, "out-of-domain", term.span, env)
    checked = View(env.b.temporary(types.cells(wanted), is_real(wanted)), env.b.value(0))
    for at in env.b.count(types.cells(wanted)):
        cell = _distrusted(term, cells.load(found.plus(at), env.unit), domain, env)
        put(checked.plus(at), cell, 1, env)
    return checked


def write(target: View, term: Term, env: Env, at: tuple[Value, ...] = ()) -> None:
    """Store a term that does not read its target."""
    put(target, lower(term, env, at, target), types.cells(result_type(term.type, at)), env)


def put(target: View, found: Value | View, count: int, env: Env) -> None:
    if isinstance(found, Value):
        cells.store(target, found, env.unit)
    elif found is not target:
        cells.copy(target, found, count, env.unit)


def detached(term: Term, env: Env) -> Value | View:
    """The term's value, safe from later writes to what it reads."""
    if not isinstance(term.type, Array):
        return scalar(term, env)
    view = View(env.b.temporary(types.cells(term.type), is_real(term.type)), env.b.value(0))
    write(view, term, env)
    return view
