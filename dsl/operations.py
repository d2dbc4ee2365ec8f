"""The operations on scalars, and their values when the operands are constants."""

import math
import operator
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, Literal

from .types import Number


@dataclass(frozen=True)
class Operation:
    """`real` operations take and give reals, `whole` ones take reals and give whole numbers,
    `same` ones give what they take, and `test` ones give true or false.

    A `real` one is the C library's function of the same name, unless the interpreter says more.
    """

    kind: Literal["same", "real", "whole", "test"]
    arity: int
    value: Callable[..., Any]
    about: str = ""
    """What it means, if specs can call it by name."""


def _round(value: float) -> int:
    whole = math.trunc(value)
    return whole + int(math.copysign(abs(value - whole) >= 0.5, value))


OPERATIONS = {
    "+": Operation("same", 2, operator.add),
    "-": Operation("same", 2, operator.sub),
    "*": Operation("same", 2, operator.mul),
    "/": Operation("real", 2, operator.truediv),
    "^": Operation("real", 2, math.pow),
    "div": Operation("same", 2, operator.floordiv),
    "mod": Operation("same", 2, operator.mod),
    "negate": Operation("same", 1, operator.neg),
    "real": Operation("real", 1, float),
    "==": Operation("test", 2, operator.eq),
    "!=": Operation("test", 2, operator.ne),
    "<": Operation("test", 2, operator.lt),
    "<=": Operation("test", 2, operator.le),
    ">": Operation("test", 2, operator.gt),
    ">=": Operation("test", 2, operator.ge),
    "min": Operation("same", 2, min),
    "max": Operation("same", 2, max),
    "abs": Operation("same", 1, abs, "the size of a number, without its sign"),
    "floor": Operation("whole", 1, math.floor, "the whole number at or below"),
    "ceil": Operation("whole", 1, math.ceil, "the whole number at or above"),
    "round": Operation("whole", 1, _round, "the nearest whole number; halves go away from 0"),
    "sqrt": Operation("real", 1, math.sqrt, "the square root"),
    "exp": Operation("real", 1, math.exp, "e to a power"),
    "log": Operation("real", 1, math.log, "the natural logarithm"),
    "log2": Operation("real", 1, math.log2, "the logarithm to base 2"),
    "log10": Operation("real", 1, math.log10, "the logarithm to base 10"),
    "sin": Operation("real", 1, math.sin, "the sine of an angle in radians"),
    "cos": Operation("real", 1, math.cos, "the cosine of an angle in radians"),
    "tan": Operation("real", 1, math.tan, "the tangent of an angle in radians"),
    "tanh": Operation("real", 1, math.tanh, "the hyperbolic tangent"),
    "atan2": Operation("real", 2, math.atan2, "`atan2(y, x)`: the angle of a point, in radians"),
}


def apply(name: str, operands: list[Number]) -> Number | None:
    """The result, or None if the operation would fault."""
    try:
        result: Number = OPERATIONS[name].value(*operands) + 0
    except (ArithmeticError, ValueError):
        return None
    fits = math.isfinite(result) if isinstance(result, float) else -(2**63) <= result < 2**63
    return result if fits else None
