"""What the interpreter and a mechanism written in Python know of each other.

Such a mechanism is declared in the language like any other, marked `in python`. Its parameters and
memory lie in the replicate's buffer, so probes, traces and measures need no help from it.
"""

from collections.abc import Mapping
from dataclasses import dataclass
from enum import IntEnum, IntFlag
from typing import TYPE_CHECKING, Protocol

if TYPE_CHECKING:
    import numpy as np
    from numpy.typing import NDArray

    from ..dsl.types import Type


class Event(IntEnum):
    START = 0
    """Its memory has just been set to its initial values."""
    LOOK = 1
    """Stage 4: learn, and write `choice`. The detail is a `Look`."""
    BRIEF = 2
    """The detail is the briefing's number, in the order of their declarations."""
    SAVE = 3
    """A probe starts: remember any state that is kept outside the buffer."""
    RESTORE = 4


class Look(IntFlag):
    FIRST = 1
    """There is no last choice to learn from."""
    ENDED = 2
    TIMED_OUT = 4
    FROZEN = 8


DONE = 1
"""What a hook returns on success. Anything else is a fault, as is the 0 of a failed `cfunc`."""


@dataclass(frozen=True)
class Field:
    """Where a value lies in the buffer, in 8-byte cells. Copy k is `k * stride` further on."""

    offset: int
    stride: int
    shape: tuple[int, ...]
    real: bool
    type: "Type"
    is_memory: bool = False


@dataclass(frozen=True)
class Site:
    """A mechanism as bound in one buffer.

    `fields` has each parameter and memory by name, each briefing's arguments as `briefing.name`,
    and `last_choice` and `choice`. These two are positions among the joint commands, with the last
    motor cell running fastest; `options` says how many values each cell has.
    """

    name: str
    buffer: "NDArray[np.int64]"
    fields: Mapping[str, Field]
    options: tuple[int, ...]
    choice: "Type"
    copies: int
    briefings: tuple[str, ...]


class Hook(Protocol):
    """A C function `int64 (int64 *buffer, int64 context, event, copy, key, detail)`.

    `context` is passed back as given. `key` is 64 random bits, fresh for each call and a pure
    function of the seed, the replicate and the step: the start of a SplitMix64 sequence.
    """

    @property
    def address(self) -> int: ...

    @property
    def context(self) -> int: ...

    def failure(self, status: int) -> tuple[str, tuple[str, ...]]:
        """Why the last call returned this status: a message, and lines to show below it.

        If Ctrl-C ended the call, this raises KeyboardInterrupt instead.
        """
        ...

    def interrupt(self) -> None:
        """From any thread: the run is being stopped, so end a call that might take long."""
        ...
