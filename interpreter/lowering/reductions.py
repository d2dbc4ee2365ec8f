"""Lowers what runs through a domain: sums and their kin, and the choice of an index."""

import math
from collections.abc import Callable, Sequence

from ...dsl import limits, terms, types
from ...dsl.terms import Over, Term
from ..native.builder import Value
from ..native.ir import HIGHEST, HUGE, LOWEST
from . import arithmetic, draws, values
from .unit import Env, View, is_real


def _each(
    over: Sequence[Over], term: terms.Reduce | terms.Pick, env: Env, visit: Callable[[Env], object]
) -> None:
    b = env.b
    if not over:
        holds = values.scalar(term.where, env) if term.where else b.value(1)
        b.branch(holds, lambda: visit(env))
    elif over[0].ends is None:
        for _, inner in values.rounds(over[0].binder, term.weight, env):
            _each(over[1:], term, inner, visit)
    else:
        low, high = (values.scalar(end, env) for end in over[0].ends)
        empty = high < low
        span = arithmetic.operate("-", [b.op("max", high, low), low], term.span, env)
        message = f"{{}}..{{}} has over {limits.CELLS:,} values".format
        span = env.require(
            span >= limits.CELLS,
            "limit",
            term.span,
            message,
            [low, high],
            span,
            (LOWEST, limits.CELLS),
        )
        for offset in b.count(b.select(empty, 0, span + 1)):
            at = b.assume(low + offset, low.low, max(low.high, high.high))
            _each(over[1:], term, env.step_into(over[0].binder, at), visit)


def _most_rounds(over: Sequence[Over]) -> int:
    return math.prod(min(types.size(each.binder.type), limits.CELLS) for each in over)


def reduce(term: terms.Reduce, env: Env) -> Value:
    b, name, real = env.b, term.name, is_real(term.body.type)
    start: dict[str, float] = {"product": 1, "all": 1}
    if name.endswith(("min", "max")):
        sign = 1 if name.endswith("min") else -1
        start[name] = sign * HUGE if real else HIGHEST if sign > 0 else LOWEST
    first = b.value(start.get(name, 0), real)
    total, count = b.local(first), b.local(0, (0, _most_rounds(term.over)))
    index = (
        b.local(types.bounds(term.type)[0], types.bounds(term.type))
        if name.startswith("arg")
        else total
    )
    seen: list[Value] = []

    def visit(inner: Env) -> None:
        value, old = values.scalar(term.body, inner), b.load(total)
        seen.append(value)
        if name in ("any", "all"):
            new = b.op("|" if name == "any" else "&", b.assume(old, 0, 1), value)
        elif name.endswith(("min", "max")):
            new = b.op(name[-3:], old, value)
        elif real or (
            name == "sum" and max(-value.low, value.high) * _most_rounds(term.over) < 2**62
        ):
            # A real that has overflowed stays so, and is checked once at the end.
            new = old * value if name == "product" else old + value
        else:
            new = arithmetic.operate(
                "*" if name == "product" else "+", [old, value], term.span, inner
            )
        if name.startswith("arg"):
            position = inner.bound[term.over[0].binder]
            assert isinstance(position, Value)
            b.store(index, b.select(new.differs(old) | ~b.load(count), position, b.load(index)))
        b.store(total, new)
        b.add(count)

    _each(term.over, term, env, visit)
    result, found = b.load(total), b.load(count)
    low, high = (
        min(each.low for each in seen or [first]),
        max(each.high for each in seen or [first]),
    )
    if name in ("any", "all"):
        return b.assume(result, 0, 1)
    if name not in ("sum", "product"):
        if term.where or any(each.ends for each in term.over):
            message = f"`{term.span.text.partition('(')[0]}` has nothing to work on"
            env.require(~found, "undefined", term.span, lambda: message)
        if name != "mean":
            return (
                b.load(index)
                if name.startswith("arg")
                else b.assume(b.op("min", b.op("max", result, low), high), low, high)
            )
    if name != "product":
        slack = _most_rounds(term.over) * (2 if real else 1)
        ends = (min(0 * low, low * slack), max(0 * high, high * slack))
        if real or (ends[0] >= LOWEST and ends[1] <= HIGHEST):
            result = b.assume(result, *ends)
    if real:
        too_large = f"this {name} is too large"
        result = env.require(
            arithmetic.unbounded(result),
            "overflow",
            term.span,
            lambda: too_large,
            (),
            result,
            (-HUGE, HUGE),
        )
    return result / b.op("real", b.op("max", found, 1)) if name == "mean" else result


def pick(term: terms.Pick, env: Env) -> Value:
    b, [over] = env.b, term.over
    domain, size = over.binder.type, types.size(over.binder.type)
    weights = _stored(term, env)
    if weights is None:
        weights = View(b.slot("weights", "local", size, True), b.value(0))
        slot = weights.slot
        if over.ends or term.where:
            b.fill(slot, 0.0 if term.name == "weighted" else -math.inf)

        def visit(inner: Env) -> None:
            weight, position = values.scalar(term.body, inner), inner.bound[over.binder]
            if term.name == "weighted":
                weight = arithmetic.fit(
                    weight, types.Real(0), "a weight", "invalid-probability", term.body.span, inner
                )
            assert isinstance(position, Value)
            b.store(slot, weight, arithmetic.rank(position, domain))

        _each(term.over, term, env, visit)
    return arithmetic.at_rank(draws.pick(term, weights, size, env), domain)


def _stored(term: terms.Pick, env: Env) -> View | None:
    """The weights where they lie already, if they are a row of a variable and need no check."""
    [over], body = term.over, term.body
    if over.ends or not isinstance(body, terms.Index) or not _always(term.where, env):
        return None
    row = terms.place(body.array)
    if (
        not row
        or over.binder in body.array.free
        or body.index != terms.local(over.binder, body.span)
    ):
        return None
    drawn = terms.draws(body)
    if (
        drawn
        or row[0].variable.holding
        or (term.name == "weighted" and types.bounds(body.type)[0] < 0)
    ):
        return None
    return values.array(body.array, env)


def _always(where: Term | None, env: Env) -> bool:
    found = where and terms.place(where)
    return where is None or bool(found and env.unit.known.get(found[0].variable))
