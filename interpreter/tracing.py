"""Follows one replicate through the code that `run` uses, and gives a record of each step.

for record in Tracer(experiment, condition, seed).records(replicate):
    ...
"""

import queue
import threading
from collections.abc import Callable, Generator, Mapping
from contextlib import suppress
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from ..dsl import types
from ..dsl.experiment import DEFAULT_SEED, Condition, Experiment
from ..dsl.terms import Variable
from .lowering.unit import Build, Note
from .machine import Fault, Machine, Moment, Stopped
from .program import Program
from .trace_records import Cells, Change, Event, Firing, Picture, Reading, Record, Told

NEVER = 2**62
_RECORDS_AHEAD = 16


@dataclass(frozen=True)
class Window:
    """The part of a run to record. Steps count through the run, and trials within their phase."""

    steps: range = range(NEVER)
    phase: str | None = None
    trials: range | None = None

    def covers_period(self, moment: Moment) -> bool:
        in_trials = self.trials is None or (
            moment.trial is not None and moment.trial in self.trials
        )
        return in_trials and self.phase in (None, moment.phase)


class Tracer:
    """One condition of an experiment, compiled for tracing."""

    def __init__(
        self, experiment: Experiment, condition: Condition, seed: int = DEFAULT_SEED
    ) -> None:
        self.condition, self.seed, self.model = condition, seed, experiment.model(condition)
        self._subjects = experiment.subjects(condition)
        self._program = Program(self.model, Build(traced=True))

    def _machine(self) -> Machine:
        return Machine(self._program, self.seed, self._subjects, self.condition.point)

    def records(
        self,
        replicate: int = 0,
        window: Window | None = None,
        memory: bool = False,
        views: bool = False,
    ) -> Generator[Record]:
        """At a fault, gives the incomplete record and then raises Fault.

        Native code cannot yield, so it runs in a thread, which closing the iterator stops.
        """
        machine = self._machine()
        ready: queue.Queue[Record | BaseException] = queue.Queue(_RECORDS_AHEAD)

        def hand_over(record: Record) -> None:
            if machine.get("stop"):
                raise Stopped
            ready.put(record)

        def work() -> None:
            try:
                _Recorder(machine, window or Window(), memory, views, hand_over).run(replicate)
                ready.put(Stopped())
            except BaseException as problem:
                ready.put(problem)

        self._program.load()
        thread = threading.Thread(target=work, daemon=True)
        thread.start()
        try:
            while isinstance(item := ready.get(), Record):
                yield item
        finally:
            machine.stop()
            with suppress(queue.Empty):
                while True:
                    ready.get_nowait()
            thread.join()
        if isinstance(item, Fault):
            item.condition = self.condition
        if not isinstance(item, Stopped):
            raise item


class _Recorder:
    """Listens to a machine. It finds changes by comparing with its own copy of the state."""

    def __init__(
        self,
        machine: Machine,
        window: Window,
        memory: bool,
        views: bool,
        emit: Callable[[Record], object],
    ) -> None:
        self.machine, self.model, self.window, self.emit = machine, machine.model, window, emit
        self.gammas = {v.variable: g for g in self.model.gammas for v in g.memory}
        self.memory = list(self.gammas) if memory else []
        self.views = self.model.views if views else ()
        self.has_trails = any(each.kind == "trail" for view in self.views for each in view.layers)
        self.trails: dict[tuple[str, int], NDArray[Any]] = {}
        self.links = {link.name: link for link in self.model.links}
        self.state = [v.variable for v in self.model.initial if v.variable.kind != "motor"]
        self.motors = [v.variable for v in self.model.initial if v.variable.kind == "motor"]
        self.copies: dict[Variable, Cells] = {}
        self.record: Record | None = None
        self.recording = self.reached_phase = False

    def run(self, replicate: int) -> None:
        self.machine.listener = self._hear
        try:
            self.machine.call("run", replicate, 1)
        except Fault as fault:
            if self.record:
                self.record.complete = False
            self._flush()
            raise fault
        self._flush()

    def _flush(self) -> None:
        record, self.record = self.record, None
        if record:
            self.emit(record)

    def _read(self, variable: Variable) -> Cells:
        machine = self.machine
        return machine.written(variable) if variable.holding else machine.value(variable).copy()

    def _readings(self, variables: list[Variable]) -> list[Reading]:
        return [Reading(variable, self._read(variable)) for variable in variables]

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
            case "argument" if note.variable:
                self._current(note).entries += self._readings([note.variable])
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
            self._copy_state()
        if not was_recording:
            drawn = [each.variable for each in self.model.computed]
            shown = [v for v in self.model.params.values() if v in drawn or v in self.copies]
            self.emit(Record("state", moment, entries=[*self._readings(shown + self.state)]))
        if note.event != "start":
            event: Any = "step" if note.event == "look" else note.event
            self.record = Record(event, moment, note.cause)
            if note.event == "trial":
                self.record.entries += self._readings([*self.model.trials[note.cause].formals])

    def _copy_state(self) -> None:
        written = {note.variable for note in self.machine.unit.notes if note.event == "change"}
        watched = [v for v in written if v and v not in self.gammas] + self.memory
        self.copies = {variable: self._read(variable) for variable in watched}

    def _steer(self, moment: Moment, at_look: bool) -> bool:
        """Whether a moment is in the window. Has native code keep quiet until one may be."""
        machine, window = self.machine, self.window
        left_phase = self.reached_phase and moment.phase != window.phase
        self.reached_phase = window.phase is not None and moment.phase == window.phase
        past_trials = window.trials and (moment.trial or 0) >= window.trials.stop
        if left_phase or (self.reached_phase and past_trials):
            raise Stopped
        # The steps of a probe are counted again after it.
        if moment.step >= window.steps.stop and not moment.probing:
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
            if note.cause != own.reset.name and not (own.forgetting and "forget" in note.cause):
                self._flush()
        self.record = self.record or Record("commands", self.machine.moment())
        return self.record

    def _close(self, note: Note) -> None:
        pictures = self._pictures() if self.record or self.has_trails else ()
        if self.record:
            self.record.pictures, self.record.memory = pictures, tuple(self._readings(self.memory))
            if note.event == "closing look":
                closing: Event = "closing look"
                ended = self.machine.value(self.model.clocks.ended)
                self.record.event, self.record.name = closing, "ended" if ended else "timed out"
        self._flush()

    def _changed(self, note: Note, variable: Variable, first: int, count: int) -> None:
        record = self._current(note)
        if variable in self.gammas and record.event != "step" and note.cause != "set":
            told = Told(self.gammas[variable], note.cause)
            if told not in record.entries:
                record.entries.append(told)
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
            record.entries.append(Change(variable, note.cause, note.span, cells, before, after))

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
