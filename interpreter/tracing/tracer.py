"""Follows one replicate through the code that `run` uses, and gives a record of each step.

for record in Tracer(experiment, condition, seed).records(replicate):
    ...
"""

import queue
import threading
from collections import deque
from collections.abc import Callable, Generator
from contextlib import suppress
from dataclasses import replace
from functools import partial

from ...dsl import model, tree, types
from ...dsl.diagnostics import UsageError, listing, suggestion
from ...dsl.experiment import DEFAULT_SEED, Condition, Experiment
from ..lowering import values
from ..lowering.assemble import Lowering
from ..lowering.unit import Build, Env, Note, View, is_real
from ..machine import Fault, Machine, Moment, Stopped
from ..native.ir import Function
from ..program import Program
from .recorder import Emit, Recorder, Window, read
from .records import Reading, Record

_RECORDS_AHEAD, _LARGEST_DEFINITION = 16, 1_000_000


WHOLE_RUN = Window()


class Tracer:
    """One condition of an experiment, compiled for tracing."""

    def __init__(
        self, experiment: Experiment, condition: Condition, seed: int = DEFAULT_SEED
    ) -> None:
        self.condition, self.seed, self.model = condition, seed, experiment.model(condition)
        self._subjects = experiment.subjects(condition)
        self._program = Program(self.model, Build(traced=True), _lower_definitions)
        self.private_senses = frozenset(
            f"{node.name.text}.{member.name.text}"
            for node in experiment.declarations(condition.levels)
            if isinstance(node, tree.Entity)
            for member in node.members
            if isinstance(member, tree.Sense)
        )

    def check(self, window: Window) -> None:
        """Raises UsageError if the protocol has no such phase, or no trials there."""
        units = {phase.name: phase.unit for phase in self.model.phases}
        if window.phase is not None and window.phase not in units:
            advice = suggestion(window.phase, units) or f"it has {listing(units) or 'none'}"
            raise UsageError(f"`{self.model.name}` has no phase `{window.phase}`; {advice}")
        wanted = [unit for name, unit in units.items() if window.phase in (None, name)]
        if window.trials is not None and "trial" not in wanted:
            raise UsageError(f"`{window.phase or self.model.name}` has no trials")

    def records(
        self,
        replicate: int = 0,
        window: Window = WHOLE_RUN,
        memory: bool = False,
        views: bool = False,
    ) -> Generator[Record, None, None]:
        """With `memory`, changes to it are recorded too, and with `views` each step has pictures.
        At a fault, gives the incomplete record and then raises Fault."""
        self.check(window)
        return self._stream(
            lambda machine, emit: Recorder(machine, window, memory, views, emit).run(replicate)
        )

    def learnt(self, replicate: int = 0, window: Window = WHOLE_RUN) -> Record | None:
        """The mechanisms' memory after the window's last step or closing look, if it has any.

        Only afterwards is it known which that is, so a first pass at full speed finds it.
        """
        if not (end := self.last_moment(replicate, window)):
            return None
        last = replace(window, steps=range(end.step, end.step + 1))
        return deque(self._stream(partial(_read_memory, replicate, last)), 1).pop()

    def last_moment(self, replicate: int = 0, window: Window = WHOLE_RUN) -> Moment | None:
        """That of the window's last step or closing look."""
        self.check(window)
        found = list(self._stream(partial(_find_end, replicate, window)))
        return found[0].moment if found else None

    def _stream(self, produce: Callable[[Machine, Emit], object]) -> Generator[Record, None, None]:
        """Native code cannot yield, so it runs in a thread, which closing the iterator stops."""
        machine = Machine(self._program, self.seed, self._subjects, self.condition.point)
        ready: queue.Queue[Record | BaseException] = queue.Queue(_RECORDS_AHEAD)

        def hand_over(record: Record) -> None:
            if machine.get("stop"):
                raise Stopped
            ready.put(record)

        def work() -> None:
            try:
                produce(machine, hand_over)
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


def _find_end(replicate: int, window: Window, machine: Machine, emit: Emit) -> None:
    """Emits an empty record at the window's last step, having heard only the boundaries."""
    phases = [phase.name for phase in machine.model.phases]
    began: Moment | None = None
    end: Moment | None = None

    def hear(note: Note, *_: int) -> None:
        nonlocal began, end
        now, closing = machine.moment(), note.event == "closing look"
        if closing or note.event in ("phase", "trial") or window.is_over(now, phases):
            if began and window.covers_period(began):
                last = min(now.step + closing, window.steps.stop) - 1
                if last >= max(began.step, window.steps.start):
                    end = replace(began, step=last)
            began = None if closing else now
            if window.is_over(now, phases):
                raise Stopped

    machine.set("quiet until", window.steps.stop)
    machine.listener = hear
    with suppress(Stopped):
        machine.call("run", replicate, 1)
    if end:
        emit(Record("learnt", end))


def _definitions(checked: model.Model) -> dict[str, model.Value]:
    """What mechanisms work out from their memory, by the name of the function that does so."""
    found = [value for gamma in checked.gammas for value in gamma.definitions]
    small = [each for each in found if types.cells(each.variable.type) <= _LARGEST_DEFINITION]
    return {f"definition{number}": each for number, each in enumerate(small)}


def _lower_definitions(lowering: Lowering) -> None:
    unit = lowering.unit
    for name, value in _definitions(unit.model).items():
        type = value.variable.type
        with unit.b.define(Function(name, exported=True)):
            slot = unit.cell(name, "scratch", types.cells(type), is_real(type))
            values.write(View(slot, unit.b.value(0)), value.term, Env(unit))


def _read_memory(replicate: int, window: Window, machine: Machine, emit: Emit) -> None:
    """Emits the memory after each step and closing look of a window."""
    phases = [phase.name for phase in machine.model.phases]
    memory = [value.variable for gamma in machine.model.gammas for value in gamma.memory]

    def hear(note: Note, *_: int) -> None:
        if window.is_over(now := machine.moment(), phases):
            raise Stopped
        wanted = now.step in window.steps and window.covers_period(now)
        if wanted and note.event in ("close", "closing look"):
            record = Record("learnt", now)
            for name, value in _definitions(machine.model).items():
                # One that has no value yet, such as a share of nothing, is no fault of the run.
                with suppress(Fault):
                    machine.call(name)
                    cells = machine.named(name).reshape(types.shape(value.variable.type))
                    record.entries.append(Reading(value.variable, cells.copy()))
            record.entries += [Reading(each, read(machine, each)) for each in memory]
            emit(record)

    machine.set("quiet until", window.steps.start)
    machine.listener = hear
    machine.call("run", replicate, 1)
