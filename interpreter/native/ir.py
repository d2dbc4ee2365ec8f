"""The few forms that everything is lowered to.

All of a replicate's state lies in one buffer of 8-byte cells, divided into slots. Values are 64-bit
integers or doubles, each with a range that it is known to lie in. Every function returns a status:
0, or the number of the fault that stopped it.
"""

import sys
from dataclasses import dataclass, field
from typing import Literal

Number = int | float
LOWEST, HIGHEST = -(2**63), 2**63 - 1
HUGE = sys.float_info.max
LANES = 8

Region = Literal["world", "subject", "cursor", "book", "scratch", "local", "heap"]
"""Where a slot lies. The first five are in the buffer, in this order:

- world: attributes, motors, queued triggers and ties, which is what a deep check compares
- subject: all else that a probe must leave as it was
- cursor: how far each measure has got, which a criterion's probe also restores
- book: the protocol's own counters
- scratch: tables, caches and what Python reads and writes

A local slot lasts for one call. A heap slot is an array that Python can enlarge, and the buffer
holds its address.
"""
IN_BUFFER: tuple[Region, ...] = ("world", "subject", "cursor", "book", "scratch")


@dataclass(eq=False)
class Slot:
    name: str
    region: Region
    size: int = 1
    real: bool = False
    low: Number = LOWEST
    high: Number = HIGHEST
    initial: Number | tuple[Number, ...] = 0
    constant: bool = False
    temporary: bool = False
    """Written whole before each use, so a write needs no guard."""
    counter: bool = False
    """It counts the rounds of a loop, and is not read after it."""
    lanes: int = 1
    """In lock step: how many cells it has for each of its own."""
    offset: int = -1


class Value:
    """The result of one operation, or a constant if `low` is `high`. See `builder.py`."""

    __slots__ = ("high", "lanes", "low", "real")

    def __init__(self, real: bool, low: Number, high: Number, lanes: int = 1) -> None:
        self.real, self.low, self.high, self.lanes = real, low, high, lanes

    @property
    def known(self) -> bool:
        return self.low == self.high


def is_truth(value: Value) -> bool:
    return not value.real and value.low >= 0 and value.high <= 1


@dataclass(slots=True)
class Op:
    out: Value
    name: str
    operands: tuple[Value, ...]


@dataclass(slots=True)
class Load:
    out: Value
    slot: Slot
    at: Value
    volatile: bool = False
    mask: Value | None = None
    """With a vector of indices: the lanes to read."""


@dataclass(slots=True)
class Store:
    slot: Slot
    at: Value
    value: Value
    mask: Value | None = None


@dataclass(slots=True)
class Copy:
    """The two ranges may overlap, if the target starts first."""

    target: Slot
    to: Value
    source: Slot
    start: Value
    count: int


@dataclass(slots=True)
class Snapshot:
    """Save, or restore, the buffer up to the end of a region."""

    last: Region
    restore: bool


@dataclass(slots=True)
class Check:
    """Stop with a fault if `bad`. Else `out` is `value`, which is then known to be in a narrower
    range. `fallback` is in that range too, for code that runs although its branch is not taken."""

    out: Value
    bad: Value
    value: Value
    fallback: Value
    fault: int
    shown: tuple[Value, ...]


@dataclass(slots=True)
class If:
    condition: Value
    then: "Code"
    otherwise: "Code"
    rare: bool = False


@dataclass(slots=True)
class Loop:
    body: "Code"


@dataclass(slots=True)
class Jump:
    """`break` leaves the innermost loop. After `pause`, the next call goes on from here."""

    kind: Literal["break", "return", "pause"]


@dataclass(slots=True)
class Call:
    function: "Function"
    arguments: tuple[Value, ...]


@dataclass(slots=True)
class Extern:
    """Call the C function at an address, with the buffer and five integers."""

    out: Value
    address: Value
    arguments: tuple[Value, ...]


@dataclass(slots=True)
class Later:
    """Code that is filled in once all else is lowered."""

    body: "Code"


Instruction = Op | Load | Store | Copy | Snapshot | Check | If | Loop | Jump | Call | Extern | Later
Code = list[Instruction]


@dataclass(eq=False)
class Function:
    name: str
    formals: tuple[Value, ...] = ()
    exported: bool = False
    resume: Slot | None = None
    """Where it notes the `pause` to go on from. It starts afresh if this holds 0."""
    body: Code = field(default_factory=list)
