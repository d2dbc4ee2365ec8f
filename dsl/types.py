"""Domains, which are the language's types.

Every scalar is held as one number: a boolean as 0 or 1, a label or a joint value as its position.
An array is held flat, with the last index running fastest.
"""

import math
from collections.abc import Sequence
from dataclasses import field
from itertools import product

from .records import record

LARGEST = 2**63 - 1
Number = int | float


@record
class Bool:
    pass


@record
class Int:
    low: int = -LARGEST - 1
    high: int = LARGEST


@record
class IntSet:
    values: tuple[int, ...]


@record
class Real:
    low: float = -math.inf
    high: float = math.inf


@record
class Enum:
    labels: tuple[str, ...]
    name: str = field(default="", compare=False)


@record
class Joint:
    """One value from each of several finite domains, such as a command for every motor."""

    parts: tuple["Type", ...]


@record
class Array:
    index: "Type"
    element: "Type"


Type = Bool | Int | IntSet | Real | Enum | Joint | Array
BOOL, INT, REAL = Bool(), Int(), Real()


def is_whole(type: Type | None) -> bool:
    return isinstance(type, Int | IntSet)


def is_number(type: Type | None) -> bool:
    return isinstance(type, Int | IntSet | Real)


def is_finite(type: Type) -> bool:
    if isinstance(type, Int):
        return type.low > INT.low and type.high < INT.high
    return not isinstance(type, Real | Array)


def size(type: Type) -> int:
    """How many values a finite domain has."""
    match type:
        case Bool():
            return 2
        case Int(low, high):
            return high - low + 1
        case IntSet(members) | Enum(members):
            return len(members)
        case Joint(parts):
            return math.prod(map(size, parts))
    raise TypeError(f"{describe(type)} is not finite")


def values(type: Type) -> Sequence[int]:
    """The values of a finite domain, in order."""
    match type:
        case Int(low, high):
            return range(low, high + 1)
        case IntSet(members):
            return members
    return range(size(type))


def bounds(type: Type) -> tuple[Number, Number]:
    match type:
        case Int(low, high) | Real(low, high):
            return low, high
        case IntSet(members):
            return members[0], members[-1]
        case Array(_, element):
            return bounds(element)
    return 0, size(type) - 1


def contains(type: Type, value: Number) -> bool:
    low, high = bounds(type)
    return value in type.values if isinstance(type, IntSet) else low <= value <= high


def dimensions(type: Type) -> tuple[Type, ...]:
    return (type.index, *dimensions(type.element)) if isinstance(type, Array) else ()


def scalar(type: Type) -> Type:
    return scalar(type.element) if isinstance(type, Array) else type


def array(indices: Sequence[Type], element: Type) -> Type:
    return Array(indices[0], array(indices[1:], element)) if indices else element


def shape(type: Type) -> tuple[int, ...]:
    return tuple(map(size, dimensions(type)))


def cells(type: Type) -> int:
    return math.prod(shape(type))


def unravel(domains: Sequence[Type], position: int) -> tuple[int, ...]:
    """One value from each domain, for a position in their product."""
    found = []
    for domain in reversed(domains):
        position, place = divmod(position, size(domain))
        found.append(values(domain)[place])
    return tuple(reversed(found))


def show(type: Type, value: Number) -> str:
    """A scalar as a spec would write it."""
    match type:
        case Bool():
            return "true" if value else "false"
        case Enum(labels):
            return labels[int(value)]
        case Joint(parts):
            return f"({', '.join(map(show, parts, unravel(parts, int(value))))})"
        case Real():
            return repr(float(value))
    return str(int(value))


def show_cell(type: Type, position: int) -> str:
    """The indices of an array's cell, as in `[left_hand, 2]`; nothing for a scalar."""
    domains = dimensions(type)
    return f"[{', '.join(map(show, domains, unravel(domains, position)))}]" if domains else ""


def cell_labels(domains: Sequence[Type]) -> list[str]:
    """A label for each cell of an array with these dimensions, as in `left_hand/2`."""

    def labels(domain: Type) -> list[str]:
        if isinstance(domain, Joint):
            return cell_labels(domain.parts)
        return [show(domain, value) for value in values(domain)]

    return ["/".join(cell) for cell in product(*map(labels, domains))]


def describe(type: Type) -> str:
    """A domain as a spec would write it."""
    match type:
        case Bool():
            return "bool"
        case Int(low, high) if is_finite(type):
            return f"{low}..{high}"
        case Real(low, high) if math.isfinite(low) and math.isfinite(high):
            return f"real in {low:.15g}..{high:.15g}"
        case Int(low, high) | Real(low, high):
            name, whole = ("int", INT) if isinstance(type, Int) else ("real", REAL)
            return name + _end(">", low, whole.low) + _end("<", high, whole.high)
        case IntSet(members):
            return f"{{{', '.join(map(str, members))}}}"
        case Enum(labels, name):
            return name or f"{{{', '.join(labels)}}}"
        case Joint(parts):
            return f"({', '.join(map(describe, parts))})"
    return f"[{', '.join(map(describe, dimensions(type)))}] of {describe(scalar(type))}"


def _end(operator: str, bound: Number, furthest: Number) -> str:
    """An open end of a real domain is held as the next number inside it."""
    if bound == furthest:
        return ""
    beyond = math.nextafter(bound, furthest)
    if isinstance(bound, float) and len(repr(beyond)) < len(repr(bound)):
        return f" {operator} {beyond:.15g}"
    return f" {operator}= {bound:.15g}"


def noun(type: Type) -> str:
    """What kind of value this is, for messages."""
    match type:
        case Bool():
            return "true or false"
        case Int() | IntSet():
            return "a whole number"
        case Real():
            return "a real number"
        case Enum():
            return f"a label of {describe(type)}"
        case Joint():
            return f"a joint value {describe(type)}"
    return f"an array {describe(type)}"
