"""Turns random bits into draws from distributions, and lets a caller force the finite ones."""

import math
from collections.abc import Callable, Iterable, Sequence

from ...dsl import terms
from ..native.builder import Operand, Value
from ..native.ir import HIGHEST, HUGE, LANES
from . import arithmetic
from .randomness import bits, fraction, output
from .unit import Env, View

TAPE = 4096
"""The most finite draws that can be forced in one call."""
_TIE = 1e-12
_FEW = 16


def draw(term: terms.Draw, operands: Sequence[Value], env: Env) -> Value:
    b, drawn, span = env.b, bits(term.key, env), term.span
    x, y = operands[0], operands[-1]

    def checked(name: str, left: Value, right: Value) -> Value:
        return arithmetic.operate(name, [left, right], span, env)

    if term.name in ("whole", "uniform"):
        env.require(
            x > y,
            "invalid-probability",
            span,
            "there is nothing to draw between {} and {}".format,
            operands,
        )
    match term.name:
        case "chance":
            happens = fraction(drawn) < x
            return _forced(
                happens,
                lambda: ((x > 0) & (x < 1)) + 1,
                lambda k: k.differs(0) | (x >= 1),
                term,
                env,
                [x],
            )
        case "whole":
            count = b.op("max", checked("+", checked("-", y, x), b.value(1)), 1)
            offset = _forced(b.op("scale", drawn, count), lambda: count, lambda k: k, term, env)
            return b.assume(x + offset, x.low, max(x.high, y.high))
    if env.unit.build.driven:
        b.store(env.unit.flag("continuous", "scratch"), 1)
    if term.name == "uniform":
        return b.op("min", checked("+", x, checked("*", checked("-", y, x), fraction(drawn))), y)
    tail = b.assume(b.op("abs", b.op("log", b.value(1.0) - fraction(drawn))), 0.0, 37.0)
    if term.name == "exponential":
        return checked("*", x, tail)
    angle = fraction(output(drawn, 0)) * (2 * math.pi)
    return checked("+", x, checked("*", y, b.op("sqrt", tail * 2) * b.op("cos", angle)))


def _forced(
    natural: Value,
    count: Callable[[], Value],
    outcome: Callable[[Value], Value],
    term: terms.Draw | terms.Pick,
    env: Env,
    odds: Iterable[Value] = (),
) -> Value:
    """While `forcing`, take the outcome whose number is next on the tape, and note how many there
    were. Only outcomes that can happen are numbered, and a tape that has run out reads 0."""
    unit, b, span = env.unit, env.b, term.span
    if unit.build.chooser:
        return outcome(unit.build.chooser(term.key, count(), odds, env))
    if not unit.build.driven:
        return natural

    def from_tape() -> Value:
        used, options = unit.cell("tape used", "scratch"), count()
        at = b.load(used)
        message = f"one step makes over {TAPE} draws, which is too many to force"
        at = env.require(at >= TAPE, "limit", span, lambda: message, (), at, (0, TAPE - 1))
        on_tape = at < b.load(unit.cell("tape length", "scratch"))
        number = b.select(on_tape, b.load(unit.cell("tape", "scratch", TAPE), at), 0)
        wrong = "outcome {} is asked for, but this draw has only {}, counted from 0".format
        bounds = (0, max(0, options.high - 1))
        number = env.require(
            number >= options, "invalid-probability", span, wrong, [number, options], number, bounds
        )
        b.store(unit.cell("tape options", "scratch", TAPE), options, at)
        b.store(used, at + 1)
        return outcome(number)

    result = b.local(natural)
    with b.when(b.load(unit.flag("forcing", "scratch"))):
        b.store(result, forced := from_tape())
    return b.assume(b.load(result), min(natural.low, forced.low), max(natural.high, forced.high))


def pick(term: terms.Pick, values: View, size: int, env: Env) -> Value:
    """The position drawn. What cannot be drawn has weight 0, or else value minus infinity."""
    b, drawn = env.b, bits(term.key, env)

    def value(at: Operand) -> Value:
        return b.load(values.slot, values.at + at)

    if term.name != "weighted":
        top = b.local(-math.inf)
        for at in b.count(size, _FEW):
            b.store(top, b.op("max", b.load(top), value(at)))
        best = b.load(top)
        env.require(
            best < -HUGE,
            "invalid-probability",
            term.span,
            lambda: "there is nothing to choose from",
        )
    if term.name == "greedy":
        enough = b.op("max", best - b.op("abs", best) * _TIE, -HUGE)
        ties = _how_many(lambda at: value(at) >= enough, size, env)
        # The usual case, of no tie, does not wait for the count of ties or for the draw.
        found = b.local(_nth(lambda at: value(at) >= best, b.value(0), size, env), (0, size - 1))
        with b.when(b.value(1) if env.unit.build.driven else ties > 1):
            which = _forced(b.op("scale", drawn, ties), lambda: ties, lambda k: k, term, env)
            b.store(found, _nth(lambda at: value(at) >= enough, which, size, env))
        return b.load(found)
    if term.name == "softmax":
        weights = b.temporary(size, True)
        for at in b.count(size, 4):
            b.store(weights, b.op("exp", value(at) - best), at)
        values = View(weights, b.value(0))
    natural, total = (_among_few if size <= _FEW else _among_many)(values, size, drawn, env)
    bad = (total < 2.3e-308) | b.test("infinite", total)
    message = "the weights add up to {}, so nothing can be drawn".format
    natural = env.require(
        bad, "invalid-probability", term.span, message, [total], natural, (0, size - 1)
    )
    return _forced(
        natural,
        lambda: _how_many(lambda at: value(at) > 0, size, env),
        lambda which: _nth(lambda at: value(at) > 0, which, size, env),
        term,
        env,
        (value(at) / total for at in b.count(size)),
    )


def _how_many(holds: Callable[[Value], Value], size: int, env: Env) -> Value:
    count = env.b.local(0, (0, size))
    for at in env.b.count(size, _FEW):
        env.b.add(count, holds(at))
    return env.b.op("max", env.b.load(count), 1)


def _nth(holds: Callable[[Value], Value], which: Value, size: int, env: Env) -> Value:
    b = env.b
    seen, before = b.local(0, (0, size)), b.local(0, (0, size - 1))
    for at in b.count(size - 1, _FEW):
        b.add(seen, holds(at))
        b.add(before, b.load(seen) <= which)
    return b.load(before)


def _among_few(weights: View, size: int, drawn: Value, env: Env) -> tuple[Value, Value]:
    b = env.b
    return _search([b.load(weights.slot, weights.at + at) for at in range(size)], drawn)


def _search(weights: Sequence[Value], drawn: Value) -> tuple[Value, Value]:
    """A weight of 0 is never hit: it repeats the sum before it, and the point is below the last."""
    sums = [weights[0]]
    for weight in weights[1:]:
        sums.append(sums[-1] + weight)
    point = fraction(drawn) * sums[-1]
    passed = [each <= point for each in sums[:-1]] or [drawn.builder.value(0)]
    while len(passed) > 1:
        passed = [*passed[2:], passed[0] + passed[1]]
    return passed[0], sums[-1]


def _among_many(weights: View, size: int, drawn: Value, env: Env) -> tuple[Value, Value]:
    """Read the weights as rows of eight: draw a column, and then a row in it, by vector sums."""
    b, rows = env.b, -(-size // LANES)
    sums = b.slot("sums", "scratch", rows * LANES, True)
    running = b.slot("running", "local", LANES, True)
    b.store(running, b.spread(b.value(0.0)))
    kept = []
    for row in b.count(rows - 1, _FEW):
        b.store(
            running,
            total := b.load(running, lanes=LANES)
            + b.load(weights.slot, weights.at + row * LANES, lanes=LANES),
        )
        kept.append(total)
        if not row.known:
            b.store(sums, total, row * LANES)
    real = b.load(
        b.table(tuple(float(at < size - (rows - 1) * LANES) for at in range(LANES)), True),
        lanes=LANES,
    )
    zero = b.spread(b.value(0.0))
    last = b.select(
        real > zero, b.load(weights.slot, weights.at + (rows - 1) * LANES, lanes=LANES), zero
    )
    columns = b.load(running, lanes=LANES) + last
    column, total = _search([b.lane(columns, at) for at in range(LANES)], drawn)
    points = columns * b.spread(fraction(output(drawn, 0)))
    if len(kept) == rows - 1:
        passed = [each <= points for each in kept]
        while len(passed) > 1:
            passed = [*passed[2:], passed[0] + passed[1]]
        found = b.lane(passed[0], column)
    else:
        count, point = b.local(0, (0, HIGHEST)), b.lane(points, column)
        for row in b.count(rows - 1):
            b.add(count, b.load(sums, row * LANES + column) <= point)
        found = b.load(count)
    return b.op("min", b.assume(found, 0, rows) * LANES + column, size - 1), total
