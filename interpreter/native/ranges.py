"""The range of an operation's result, from those of its operands. This proves checks needless.

Ranges of reals are worked out in the same rounding as the operation, which is monotonic.
"""

import math
from collections.abc import Sequence

from .ir import HIGHEST, LOWEST, Number, Value

Range = tuple[Number, Number]
_EVERYTHING = (-math.inf, math.inf)
_FIXED: dict[str, Range] = {
    "sin": (-1.0, 1.0),
    "cos": (-1.0, 1.0),
    "tanh": (-1.0, 1.0),
    "atan2": (-4.0, 4.0),
    "tan": (-1e300, 1e300),
    "log": (-746.0, 710.0),
    "log2": (-1075.0, 1025.0),
    "log10": (-324.0, 309.0),
}


def result(name: str, operands: Sequence[Value]) -> Range:
    """It may exceed what a number can hold; the caller then checks, or lets integers wrap."""
    a, b = operands[0], operands[-1]
    if a.real and not all(math.isfinite(end) for v in operands for end in (v.low, v.high)):
        return _EVERYTHING
    match name:
        case "+":
            return a.low + b.low, a.high + b.high
        case "-":
            return a.low - b.high, a.high - b.low
        case "*":
            corners = [x * y for x in (a.low, a.high) for y in (b.low, b.high)]
            return min(corners) if a is not b else max(0 * a.low, min(corners)), max(corners)
        case "/" | "div" if b.low > 0 or b.high < 0:
            corners = [
                x / y if a.real else x // y for x in (a.low, a.high) for y in (b.low, b.high)
            ]
            return min(corners), max(corners)
        case "/" if a.low >= 0 and b.low >= 0:
            return 0.0, math.inf
        case "div":
            return -(most := max(-a.low, a.high)), most
        case "mod" if a.real:
            return min(0.0, b.low), max(0.0, b.high)
        case "mod":
            return min(0, b.low + 1), max(0, min(a.high, b.high - 1) if a.low >= 0 else b.high - 1)
        case "min":
            return min(a.low, b.low), min(a.high, b.high)
        case "max":
            return max(a.low, b.low), max(a.high, b.high)
        case "negate":
            return -a.high, -a.low
        case "abs":
            return max(a.low, -a.high, 0 * a.low), max(-a.low, a.high)
        case "real":
            return float(a.low), float(a.high)
        case "floor" | "ceil" | "round":
            return float(math.floor(a.low)), float(math.ceil(a.high))
        case "whole":
            return max(int(a.low), LOWEST), min(int(a.high), HIGHEST)
        case "sqrt":
            return 0.0, math.sqrt(max(a.high, 0)) + 1
        case "exp":
            return 0.0, 1.0 if a.high <= 0 else 2 * math.exp(a.high) if a.high < 700 else math.inf
        case "&" | "|" | "xor" if min(a.low, b.low) >= 0:
            most = min(a.high, b.high) if name == "&" else max(a.high, b.high)
            return 0, (1 << int(most).bit_length()) - 1
        case ">>" if b.known and b.low > 0:
            return 0, (int(a.high) if a.low >= 0 else 2**64 - 1) >> int(b.low)
        case "scale" if b.low > 0:
            return 0, b.high - 1
    return _FIXED.get(name, _EVERYTHING)


def comparison(name: str, a: Value, b: Value) -> bool | None:
    """The outcome, if the ranges settle it. An unbounded real may not be a number at all."""
    if a.real and not all(map(math.isfinite, (a.low, a.high, b.low, b.high))):
        return None
    match name:
        case "<":
            return True if a.high < b.low else False if a.low >= b.high else None
        case "<=":
            return True if a.high <= b.low else False if a.low > b.high else None
    apart = a.high < b.low or b.high < a.low
    equal = False if apart else True if a.known and b.known else None
    return equal if equal is None or name == "==" else not equal
