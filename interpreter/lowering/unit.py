"""What the parts of one lowering share: the builder, the slots of variables, faults and notes."""

import math
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import TYPE_CHECKING, Any, Literal

from ...dsl import model, terms, types
from ...dsl.diagnostics import Diagnostic
from ...dsl.source import NOWHERE, Span
from ...dsl.terms import Binder, Term, Variable
from ...dsl.types import Number, Type
from ..native.builder import Builder, Operand, Value
from ..native.ir import HUGE, Region, Slot

if TYPE_CHECKING:
    from ..machine import Machine

Moment = Literal["now", "look", "close"]
GROW, NOTE = 1, 2
"""What native code can ask of Python."""
_EACH_STEP = ("look", "sensed", "chosen", "close", "fired")
_REGIONS: dict[str, Region] = {
    "attribute": "world", "timer": "world", "motor": "world", "formal": "book",
}  # fmt: skip


@dataclass(frozen=True)
class Build:
    """Which entry points and instruments to compile in. The stages are the same in all."""

    driven: bool = False
    """The caller takes single steps, and may give motors their values and force finite draws."""
    traced: bool = False
    tests: bool = False
    quick: bool = False
    """Skip the optimiser, as traced builds and those with tests always do."""
    lockstep: bool = False
    """Eight replicates at once; see `native/lockstep.py`. It goes with none of the others."""
    chooser: Callable[[str, Value, Iterable[Value], "Env"], Value] | None = None
    """Picks the outcome of each finite draw, from its key and its outcomes' number and odds."""
    observer: Callable[["Note", "Unit"], object] | None = None
    """May add code at each point that a traced build reports."""


@dataclass(frozen=True)
class Fault:
    """`explain` gets the values that the check showed, as whole numbers or reals."""

    reals: tuple[bool, ...]
    explain: Callable[[Sequence[Any], "Machine"], Diagnostic]


@dataclass(frozen=True)
class Note:
    """A point that a traced build reports. With a variable, its two numbers are the first cell and
    the count of cells that may just have changed."""

    event: str
    cause: str = ""
    span: Span = NOWHERE
    variable: Variable | None = None


@dataclass(frozen=True, eq=False)
class View:
    """Where the cells of a value start."""

    slot: Slot
    at: Value
    sparse: Variable | None = None

    def plus(self, cells: Operand) -> "View":
        return replace(self, at=self.at + cells)


def is_real(type: Type) -> bool:
    return isinstance(types.scalar(type), types.Real)


def range_of(type: Type) -> tuple[Number, Number]:
    low, high = types.bounds(type)
    return (max(low, -HUGE), min(high, HUGE)) if is_real(type) else (low, high)


class Unit:
    def __init__(self, checked: model.Model, build: Build) -> None:
        self.model, self.build, self.b = checked, build, Builder(build.lockstep)
        self.faults: list[Fault] = []
        self.notes: list[Note] = []
        self.named: dict[object, Slot] = {}
        """Slots by a key of the part that made them. Python finds the ones it needs here."""
        self.variables: dict[tuple[Variable, bool, Moment], Slot] = {}
        self.streams: dict[tuple[str, tuple[int, ...]], Slot] = {}
        scripts = [checked.protocol, *(trial.setup for trial in checked.trials.values())]
        scripts += [test.body for test in checked.tests if build.tests]
        sets = [s for block in scripts for s in model.statements(block) if isinstance(s, model.Set)]
        self.varied = {each.variable for each in sets}
        self.varied.update(each for test in checked.tests if build.tests for each in test.starts)
        self.settled = (set(checked.inputs) | {v.variable for v in checked.computed}) - self.varied
        """Variables that keep their values through a replicate."""
        self.steady = set(checked.inputs) - self.varied
        """Variables that keep their values through all replicates of a condition."""
        self.known: dict[Variable, Number] = {}
        self.foreign = {v.variable for g in checked.gammas if g.in_python for v in g.memory}
        """Memory that Python writes, which may be outside its domain."""
        self.defaults = {v.variable: v.term for g in checked.gammas for v in g.memory}
        for value in (*checked.computed, *(v for gamma in checked.gammas for v in gamma.arguments)):
            self._classify(value)

    def _classify(self, value: model.Value) -> None:
        sources = {read.variable for read in terms.reads(value.term)}
        draws = terms.draws(value.term)
        if value.variable.kind == "argument":
            if sources <= self.settled:
                self.settled.add(value.variable)
            if filling := terms.uniform_value(value.term):
                self.known[value.variable] = filling.value
        if sources <= self.steady and not draws and value.variable not in self.varied:
            self.steady.add(value.variable)

    def slot(self, variable: Variable, previous: bool = False, moment: Moment = "now") -> Slot:
        """Where a variable is kept. Asking for another time's value has it copied at that time."""
        if variable in self.settled:
            previous, moment = False, "now"
        key = (variable, previous, moment)
        if key not in self.variables:
            if previous or moment != "now":
                self.slot(variable, previous and moment != "now")
            region = (
                _REGIONS.get(variable.kind, "subject") if key[1:] == (False, "now") else "subject"
            )
            if variable is self.model.clocks.ticks or variable in (
                each.tied for each in self.model.links
            ):
                region = "world" if key[1:] == (False, "now") else "subject"
            region = "scratch" if variable in self.steady else region
            size = types.cells(variable.type)
            if variable.holding:
                size = math.prod(types.shape(variable.type)[: variable.instances]) * sparse_cells(
                    variable
                )
            bounds = (
                (-math.inf, math.inf)
                if variable in self.foreign or variable.holding
                else range_of(variable.type)
            )
            real = is_real(variable.type) and not variable.holding
            self.variables[key] = self.b.slot(variable.name, region, size, real, bounds)
        return self.variables[key]

    def uses(self, variable: Variable) -> bool:
        return (variable, False, "now") in self.variables

    def remember(self, previous: bool, moment: Moment) -> None:
        """Copy, here, each variable that turns out to be read as of this point."""

        def fill() -> None:
            for (variable, was, at), slot in list(self.variables.items()):
                if at == moment and (moment != "now" or was == previous):
                    source = self.slot(variable, was and moment != "now")
                    self.b.copy(slot, 0, source, 0, slot.size)

        self.b.later(fill)

    def cell(
        self,
        key: object,
        region: Region = "book",
        size: int = 1,
        real: bool = False,
        bounds: tuple[Number, Number] = (-math.inf, math.inf),
    ) -> Slot:
        """The slot with this key, made on first use."""
        if key not in self.named:
            self.named[key] = self.b.slot(str(key), region, size, real, bounds)
        return self.named[key]

    def flag(self, key: object, region: Region = "book", size: int = 1) -> Slot:
        return self.cell(key, region, size, bounds=(0, 1))

    def fault(
        self, shown: Sequence[Value], explain: Callable[[Sequence[Any], "Machine"], Diagnostic]
    ) -> int:
        self.faults.append(Fault(tuple(each.real for each in shown), explain))
        return len(self.faults)

    def stop(
        self, bad: Value, explain: Callable[[Sequence[Any], "Machine"], Diagnostic], *shown: Value
    ) -> None:
        if not (bad.known and not bad.low):
            zero = self.b.value(0)
            self.b.check(bad, self.fault(shown, explain), shown, zero, 0, 0)

    def host(self, service: int, *arguments: Operand) -> None:
        """Ask something of Python, which answers 0 if the run is to stop."""
        answer = self.b.extern(self.cell("host", "scratch"), service, *arguments)
        self.stop(~answer, lambda _, machine: machine.interruption())

    def wipe(self, slot: Slot, start: Operand = 0, count: int | None = None) -> None:
        """Return cells to what they hold in a new buffer."""
        assert not isinstance(slot.initial, tuple)
        self.b.fill(slot, slot.initial, start, count)

    def poll(self) -> None:
        """Stop here if another thread has asked for that."""
        self.stop(
            self.b.poll(self.cell("stop", "scratch")), lambda _, machine: machine.interruption()
        )

    def reserve(self, heap: Slot, cells: Value) -> None:
        """Make a heap slot at least this long. New cells are 0."""
        capacity = self.cell(("capacity", heap), "scratch")
        with self.b.when(cells > self.b.load(capacity), rare=True):
            self.host(GROW, self.b.slots.index(heap), cells)

    def note(self, note: Note, first: Operand = 0, second: Operand | None = None) -> None:
        if self.build.observer:
            self.build.observer(note, self)
        if self.build.traced:
            self.notes.append(note)
            if second is None:
                second = self.slot(note.variable).size if note.variable else 0
            wanted = (
                self.b.load(self.flag("tracing", "scratch")) if note.variable else self.b.value(1)
            )
            if note.event in _EACH_STEP:
                step = self.b.load(self.slot(self.model.clocks.step))
                wanted &= step >= self.b.load(self.cell("quiet until", "scratch"))
            with self.b.when(wanted):
                self.host(NOTE, len(self.notes) - 1, first, second)


def sparse_room(variable: Variable) -> int:
    """The number of places in one instance's hash table, which is never over half full."""
    assert variable.holding
    return 1 << (2 * variable.holding - 1).bit_length()


def sparse_cells(variable: Variable) -> int:
    """A key and a value for each place, and then the count of places that are taken."""
    return 2 * sparse_room(variable) + 1


@dataclass(frozen=True, eq=False)
class Pending:
    """An array whose cells are worked out only as they are read."""

    term: Term
    env: "Env"


@dataclass(frozen=True, eq=False)
class Env:
    """Where in the model, and when, a term is being lowered."""

    unit: Unit
    bound: Mapping[Binder, Value | View | Pending] = field(default_factory=dict)
    keys: tuple[Value, ...] = ()
    """The indices that tell one cell's or instance's draws from another's."""
    prefix: str = ""
    """The link, for draws in a trigger."""
    occasion: bool = False
    """Draws belong to a phase or trial, not to a step."""
    moment: Moment = "now"
    instead: Mapping[Variable, Slot] = field(default_factory=dict)
    unrolled: int = 1
    binding: Span | None = None
    """In a mechanism: its `gamma`."""
    missing: Slot | None = None
    """In a summary: the flag that a missing value sets."""
    special: Callable[[Term, "Env"], Value | View] | None = None
    """Lowers the terms that only measures have."""

    @property
    def b(self) -> Builder:
        return self.unit.b

    def bind(self, binder: Binder, value: Value | View | Pending) -> "Env":
        return replace(self, bound={**self.bound, binder: value})

    def step_into(self, binder: Binder, value: Value, unrolled: int = 1) -> "Env":
        bound = {**self.bound, binder: value}
        return replace(
            self, bound=bound, keys=(*self.keys, value), unrolled=self.unrolled * unrolled
        )

    def require(
        self,
        bad: Value,
        code: str,
        span: Span,
        message: Callable[..., str],
        shown: Sequence[Value] = (),
        value: Value | None = None,
        bounds: tuple[Number, Number] = (0, 0),
    ) -> Value:
        """Fault if `bad`. Gives back `value`, as known to be within `bounds`."""
        b = self.b
        value = b.value(0) if value is None else value
        if bad.known and not bad.low:
            return value
        low, high = max(value.low, bounds[0]), min(value.high, bounds[1])
        low, high = (low, high) if low <= high else (bounds[0], bounds[0])
        if self.missing:
            # What is worked out from a missing value is missing, and so is a ratio to nothing.
            excused = bad if code == "division-by-zero" else bad & b.load(self.missing)
            b.store(self.missing, b.load(self.missing) | excused)
            value = b.select(bad, b.value(min(max(1, low), high), value.real), value)
            bad = bad & ~excused
        related = (
            ((self.binding, "in the mechanism bound here"),)
            if self.binding and self.binding.source is not span.source
            else ()
        )
        fault = self.unit.fault(
            shown, lambda values, _: Diagnostic(code, message(*values), span, related=related)
        )
        return b.check(bad, fault, tuple(shown), value, low, high)
