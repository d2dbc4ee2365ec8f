"""Turns the notes of a traced machine into records, and keeps it quiet outside a window."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from ...dsl import model, types
from ...dsl.terms import Variable
from ..lowering.unit import Note
from ..machine import Fault, Machine, Moment, Stopped
from .records import Cells, Change, Firing, Picture, Reading, Record, Told

NEVER = 2**62
Emit = Callable[[Record], object]


@dataclass(frozen=True)
class Window:
    """The part of a run to record. Steps count through the run, and trials within their phase."""

    steps: range = range(NEVER)
    phase: str | None = None
    trials: range | None = None

    def covers_period(self, moment: Moment) -> bool:
        """Whether a moment's phase and trial are wanted."""
        if self.trials is not None and (moment.trial is None or moment.trial not in self.trials):
            return False
        return self.phase in (None, moment.phase)

    def is_over(self, moment: Moment, phases: Sequence[str]) -> bool:
        # The steps of a probe are counted again after it.
        if moment.step >= self.steps.stop and not moment.probing:
            return True
        if self.phase is None or moment.phase is None:
            return False
        if moment.phase == self.phase:
            return self.trials is not None and (moment.trial or 0) >= self.trials.stop
        return phases.index(moment.phase) > phases.index(self.phase)


def read(machine: Machine, variable: Variable) -> Cells:
    return machine.written(variable) if variable.holding else machine.value(variable).copy()


class Recorder:
    """Listens to a machine. It finds changes by comparing with its own copy of the state."""

    def __init__(
        self,
        machine: Machine,
        window: Window,
        memory: bool,
        views: bool,
        emit: Emit,
    ) -> None:
        self.machine, self.model, self.window, self.emit = machine, machine.model, window, emit
        self.phases = [phase.name for phase in self.model.phases]
        written = [note.variable for note in machine.unit.notes if note.event == "change"]
        self.watched = {v for v in written if v and (memory or v.kind != "memory")}
        scripts = [self.model.protocol]
        scripts += [trial.setup + trial.forgetting for trial in self.model.trials.values()]
        self.commands = {
            (each.gamma.name, each.span): each
            for script in scripts
            for each in model.statements(script)
            if isinstance(each, model.Brief | model.Forget)
        }
        self.views = self.model.views if views else ()
        self.has_trails = any(each.kind == "trail" for view in self.views for each in view.layers)
        self.trails: dict[tuple[str, int], NDArray[Any]] = {}
        self.links = {link.name: link for link in self.model.links}
        self.state = [v.variable for v in self.model.initial if v.variable.kind != "motor"]
        self.motors = [v.variable for v in self.model.initial if v.variable.kind == "motor"]
        self.copies: dict[Variable, Cells] = {}
        self.record: Record | None = None
        self.recording = False

    def run(self, replicate: int) -> None:
        self.machine.listener = self._hear
        try:
            self.machine.call("run", replicate, 1)
        except Fault:
            if self.record:
                self.record.complete = False
            self._flush()
            raise
        self._flush()

    def _flush(self) -> None:
        record, self.record = self.record, None
        # The commands that follow the window's last step are heard before it is seen to be over.
        if record and record.moment.step in self.window.steps:
            self.emit(record)

    def _readings(self, variables: list[Variable]) -> list[Reading]:
        return [Reading(variable, read(self.machine, variable)) for variable in variables]

    def _hear(self, note: Note, first: int, second: int) -> None:
        match note.event:
            case "start" | "phase" | "trial" | "look" | "reset" | "restored":
                self._open(note)
            case "sensed":
                if self.has_trails:
                    self._pictures()
                if self.record:
                    self.record.entries += self._readings([s.variable for s in self.model.signals])
            case "close" | "closing look":
                self._close(note)
            case _ if not self.recording:
                pass
            case "chosen":
                self._current().entries += self._readings(self.motors)
            case "fired":
                self._current().entries.append(self._firing(note, first, second))
            case "told":
                self._current(note).entries.append(Told(self.commands[note.cause, note.span], []))
            case "argument" if note.variable:
                entries = self._current().entries
                told = entries[-1] if entries else None
                (told.arguments if isinstance(told, Told) else entries).extend(
                    self._readings([note.variable])
                )
            case "change" if note.variable:
                self._changed(note, note.variable, first, second)

    def _open(self, note: Note) -> None:
        self._flush()
        moment = self.machine.moment()
        if note.event in ("phase", "trial"):
            self.trails.clear()
        was_recording, self.recording = self.recording, self._steer(moment, note.event == "look")
        if not self.recording:
            return
        if not was_recording or note.event == "restored":
            self.copies = {variable: read(self.machine, variable) for variable in self.watched}
        if not was_recording:
            drawn = [each.variable for each in self.model.computed]
            shown = [v for v in self.model.params.values() if v in drawn or v in self.copies]
            self.emit(Record("state", moment, entries=[*self._readings(shown + self.state)]))
        if note.event != "start":
            event: Any = "step" if note.event == "look" else note.event
            self.record = Record(event, moment, note.cause)
            if note.event == "trial":
                self.record.entries += self._readings([*self.model.trials[note.cause].formals])
            elif note.event == "restored":
                self._flush()

    def _steer(self, moment: Moment, at_look: bool) -> bool:
        """Whether a moment is in the window. Has native code keep quiet until one may be."""
        machine, window = self.machine, self.window
        if window.is_over(moment, self.phases):
            raise Stopped
        inside = window.covers_period(moment)
        wake = window.steps.start if inside else NEVER
        if inside and self.has_trails:
            end = max(machine.get("close at"), machine.get("stop at")) if at_look else NEVER
            wake = 0 if end >= wake else wake
        inside &= moment.step in window.steps
        machine.set("quiet until", wake)
        machine.set("tracing", inside)
        return inside

    def _current(self, note: Note | None = None) -> Record:
        """A reset has no end of its own: what the protocol does next belongs to another record."""
        if note and self.record and self.record.event == "reset":
            own = self.model.trials[self.record.name]
            forgets = note.cause.startswith("forget") or note.span in [
                each.span for each in own.forgetting
            ]
            if note.cause != own.reset.name and not forgets:
                self._flush()
        self.record = self.record or Record("commands", self.machine.moment())
        return self.record

    def _close(self, note: Note) -> None:
        pictures = self._pictures() if self.record or self.has_trails else ()
        if self.record:
            self.record.pictures = pictures
            if note.event == "closing look":
                ended = self.machine.value(self.model.clocks.ended)
                self.record.event = "closing look"
                self.record.name = "ended" if ended else "timed out"
                if self.record.moment.trial is None:
                    self.record.name = "end of the run"
        self._flush()

    def _changed(self, note: Note, variable: Variable, first: int, count: int) -> None:
        old = self.copies.get(variable)
        if old is None:
            return
        if isinstance(old, Mapping):
            new = self.copies[variable] = self.machine.written(variable)
            cells = sorted({cell for cell, _ in old.items() ^ new.items()})
            before, after = [old.get(c) for c in cells], [new.get(c) for c in cells]
        else:
            was, now = old.reshape(-1), self.machine.value(variable).reshape(-1)
            at = first + np.flatnonzero(was[first : first + count] != now[first : first + count])
            cells, before, after = at.tolist(), was[at].tolist(), now[at].tolist()
            was[at] = now[at]
        if cells:
            change = Change(variable, note.cause, note.span, cells, before, after)
            self._current(note).entries.append(change)

    def _firing(self, note: Note, source: int, delay: int) -> Firing:
        link = self.links[note.cause]
        place = source * link.longest_delay + delay - 1
        arguments = {
            formal: self.machine.named((link.name, formal))
            .reshape(-1, *types.shape(formal.type))[place, ...]
            .copy()
            for formal in link.trigger.formals
        }
        return Firing(link, source, delay, arguments)

    def _pictures(self) -> tuple[Picture, ...]:
        if self.views:
            self.machine.call("views")
        found = []
        for view in self.views:
            layers = []
            for number, layer in enumerate(view.layers):
                cells = self.machine.named(("view", view.name, number))
                cells = cells.reshape(types.shape(layer.term.type)).copy()
                if layer.kind == "trail":
                    cells |= self.trails.get((view.name, number), 0)
                    self.trails[view.name, number] = cells
                layers.append(cells)
            found.append(Picture(view, tuple(layers)))
        return tuple(found)
