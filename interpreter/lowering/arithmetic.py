"""Operations with their run-time checks, each left out where ranges prove it needless."""

import math
from collections.abc import Sequence
from functools import reduce

from ...dsl import types
from ...dsl.operations import OPERATIONS
from ...dsl.source import Span
from ...dsl.types import IntSet, Type
from ..native import ranges
from ..native.builder import Builder, Value
from ..native.ir import HIGHEST, HUGE, LOWEST
from .unit import Env, range_of

_DENSE_SET = 4096


def operate(name: str, operands: Sequence[Value], span: Span, env: Env) -> Value:
    b, kind, given = env.b, OPERATIONS[name].kind, tuple(operands)
    x, y = given[0], given[-1]

    def require(
        bad: Value, code: str, problem: str, value: Value, low: float, high: float
    ) -> Value:
        def message(*values: float) -> str:
            infix = (len(values) == 2 and not name.isalnum()) or name in ("div", "mod")
            shown = (
                f" {name} ".join(map(str, values))
                if infix
                else f"{name}({', '.join(map(str, values))})"
            )
            return f"{shown} {problem}"

        return env.require(bad, code, span, message, given, value, (low, high))

    if kind == "test":
        return b.compare(name, x, y)
    if name in ("/", "div", "mod"):
        least = y.low if y.low != 0 else math.ulp(0) if y.real else 1
        y = require(y.equals(0), "division-by-zero", "divides by zero", y, least, y.high)
        if not x.real and x.low == LOWEST and y.low < 0:
            extreme = x.equals(LOWEST) & y.equals(-1)
            if name == "div":
                require(extreme, "overflow", "is too large", b.value(0), 0, 0)
            y = b.select(extreme, 1, y)
    elif name == "atan2":
        x, y = x + 0.0, y + 0.0  # So that -0 is not on the other side of the cut from 0.
    elif name == "sqrt":
        x = require(x < 0, "undefined", "is not a real number", x, 0.0, HUGE)
    elif name.startswith("log"):
        x = require(x <= 0, "undefined", "is not a real number", x, math.ulp(0), HUGE)
    ready = (x, y)[: len(given)]
    result = b.op(name, *ready)
    if kind == "whole":
        bad = (result < float(LOWEST)) | (result >= -float(LOWEST))
        return b.op(
            "whole", require(bad, "overflow", "is too large", result, LOWEST, 2.0**63 - 1024)
        )
    if result.real:
        if name == "^":
            bad = b.test("missing", result) | (x.equals(0) & (y < 0))
            require(bad, "undefined", "is not a real number", b.value(0), 0, 0)
        return require(unbounded(result), "overflow", "is too large", result, -HUGE, HUGE)
    low, high = ranges.result(name, ready)
    if (low >= LOWEST and high <= HIGHEST) or name == "div":
        return result
    bad = x.equals(LOWEST) if len(ready) == 1 else b.test(f"overflows{name}", x, y)
    return require(
        bad,
        "overflow",
        "is too large",
        b.assume(result, LOWEST, HIGHEST),
        *(min(max(end, LOWEST), HIGHEST) for end in (low, high)),
    )


def unbounded(value: Value) -> Value:
    """Whether a real is infinite or not a number."""
    if math.isfinite(value.low) and math.isfinite(value.high):
        return value.builder.value(0)
    return value.builder.test("infinite", value)


def within(value: Value, domain: Type) -> Value:
    b = value.builder
    if isinstance(domain, IntSet):
        members = [each for each in domain.values if value.low <= each <= value.high]
        if len(members) <= 4 or members[-1] - members[0] >= len(members):
            if len(members) <= 16 or members[-1] - members[0] > _DENSE_SET:
                return reduce(Value.__or__, map(value.equals, members), b.value(0))
            return _position(value, IntSet(tuple(members))) >= 0
        domain = types.Int(members[0], members[-1])
    low, high = range_of(domain)
    return (value >= low) & (value <= high)


def fit(
    value: Value, domain: Type, what: str, code: str, span: Span, env: Env, given: Type = types.INT
) -> Value:
    """If the value is `given` as a label, the domain holds the positions of those allowed."""

    def message(found: float) -> str:
        shown, allowed = str(found), domain
        if isinstance(given, types.Enum):
            allowed = types.Enum(tuple(given.labels[at] for at in types.values(domain)))
            shown = given.labels[int(found)]
        return f"{what} would be {shown}, which is outside {types.describe(allowed)}"

    return env.require(
        ~within(value, domain), code, span, message, [value], value, range_of(domain)
    )


def rank(value: Value, domain: Type) -> Value:
    """The position of a value that is known to be in a finite domain."""
    b, last = value.builder, types.size(domain) - 1
    if not isinstance(domain, IntSet):
        return b.assume(value - types.bounds(domain)[0], 0, last)
    if last < 8 or domain.values[-1] - domain.values[0] > _DENSE_SET:
        return reduce(Value.__add__, [value >= each for each in domain.values[1:]], b.value(0))
    return b.op("max", _position(value, domain), 0)


def _position(value: Value, domain: IntSet) -> Value:
    """By a table, with -1 for what is not in the set."""
    b, low, high = value.builder, domain.values[0] - 1, domain.values[-1] + 1
    places = {member: at for at, member in enumerate(domain.values)}
    table = b.table(tuple(places.get(each, -1) for each in range(low, high + 1)), False)
    return b.load(table, b.op("max", b.op("min", value, high), low) - low)


def at_rank(position: Value, domain: Type) -> Value:
    b: Builder = position.builder
    if isinstance(domain, IntSet):
        return b.load(b.table(domain.values, False), position)
    return position + types.bounds(domain)[0]


def pack(parts: Sequence[Value], domains: Sequence[Type], b: Builder) -> Value:
    """The position of these values in the product of their domains."""
    position = b.value(0)
    for part, domain in zip(parts, domains, strict=True):
        position = position * types.size(domain) + rank(part, domain)
    return position


def part(position: Value, domains: Sequence[Type], which: int) -> Value:
    """One of the values at a position in the product of their domains."""
    b, sizes = position.builder, [types.size(each) for each in domains]
    stride, count = math.prod(sizes[which + 1 :]), math.prod(sizes)
    if len(domains) > 1 and count <= 128:
        members = types.values(domains[which])
        return b.load(
            b.table(tuple(members[at // stride % sizes[which]] for at in range(count)), False),
            position,
        )
    return at_rank(position // stride % sizes[which], domains[which])
