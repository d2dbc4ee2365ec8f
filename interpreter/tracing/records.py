"""What a trace is made of: records of steps and boundaries, and the entries in them."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any, Literal

from numpy.typing import NDArray

from ...dsl import model
from ...dsl.source import Span
from ...dsl.terms import Binder, Variable
from ...dsl.types import Number
from ..machine import Moment

Cells = NDArray[Any] | Mapping[int, Number]
"""A value in its shape; of a sparse variable, the cells that have been written, by position."""
Event = Literal[
    "state", "commands", "phase", "trial", "step", "closing look", "reset", "restored", "learnt",
]  # fmt: skip


@dataclass(frozen=True)
class Change:
    """Cells of a variable, by position, that one cause changed. None is an unwritten cell."""

    variable: Variable
    cause: str
    span: Span
    cells: list[int]
    before: list[Number | None]
    after: list[Number | None]


@dataclass(frozen=True)
class Reading:
    """The value of a signal at the look, of a motor after the choice, of an argument, or of
    anything in a record of the state."""

    variable: Variable
    value: Cells


@dataclass(frozen=True)
class Told:
    """The protocol briefed a mechanism, or had it forget."""

    command: model.Brief | model.Forget
    arguments: list[Reading]


@dataclass(frozen=True)
class Firing:
    """`source` is a position among the link's indices. The trigger runs `delay` steps later."""

    link: model.Link
    source: int
    delay: int
    arguments: Mapping[Binder, NDArray[Any]]


Entry = Change | Reading | Told | Firing


@dataclass(frozen=True)
class Picture:
    """An array for each layer of a view. A trail has all that it has covered in this trial."""

    view: model.View
    layers: tuple[NDArray[Any], ...]


@dataclass
class Record:
    """A step, or something between steps, with its entries in the order in which they happened.

    `state` opens each stretch of a trace. `commands` are those between phases, and `restored` ends
    a probe. `learnt` holds the mechanisms' memory, and is not part of a trace.
    """

    event: Event
    moment: Moment
    name: str = ""
    """The phase, or the type of trial. For a closing look, `ended` or `timed out`."""
    entries: list[Entry] = field(default_factory=list)
    pictures: tuple[Picture, ...] = ()
    complete: bool = True
    """False if a fault cut it short."""
