"""A buffer that a program runs in, for one condition and seed. Each thread needs its own."""

import ctypes
from collections.abc import Callable, Mapping
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, replace
from typing import Any, NoReturn

import numpy as np
from numpy.typing import NDArray

from ..dsl import limits, model, terms, types
from ..dsl.diagnostics import Diagnostic, SpecError, error
from ..dsl.experiment import Condition
from ..dsl.terms import Variable
from ..dsl.types import Number
from ..mechanisms import registry
from ..mechanisms.interface import Field, Hook, Site
from .lowering.randomness import hashed
from .lowering.unit import GROW, Note, is_real, sparse_cells
from .native.ir import LANES, Slot
from .program import Program

_HOST = ctypes.CFUNCTYPE(ctypes.c_int64, ctypes.c_void_p, *[ctypes.c_int64] * 5)


class LaneFault(Exception):
    """One of the replicates in lock step has faulted. Run them singly to learn how."""


class Stopped(Exception):
    """The run was asked to stop."""


@dataclass(frozen=True)
class Moment:
    """When something happened in a run."""

    replicate: int
    step: int
    phase: str | None
    trial: int | None
    probing: bool

    def __str__(self) -> str:
        where = [f"replicate {self.replicate}", f"step {self.step}"]
        where += [f"phase {self.phase}"] * (self.phase is not None)
        where += [f"trial {self.trial}"] * (self.trial is not None)
        return ", ".join(where + ["in a probe"] * self.probing)


class Fault(SpecError):
    """A run-time check has failed."""

    def __init__(
        self, diagnostic: Diagnostic, moment: Moment, condition: Condition | None = None
    ) -> None:
        super().__init__(diagnostic)
        self.diagnostic, self.moment, self.condition = diagnostic, moment, condition

    def __reduce__(self) -> tuple[Any, ...]:
        return Fault, (self.diagnostic, self.moment, self.condition)

    def noted(self, *notes: str) -> "Fault":
        return Fault(
            replace(self.diagnostic, notes=(*self.diagnostic.notes, *notes)),
            self.moment,
            self.condition,
        )


class Machine:
    """`subjects` is `Experiment.subjects`, and `point` gives swept parameters their values."""

    def __init__(
        self,
        program: Program,
        seed: int = 0,
        subjects: str = "",
        point: Mapping[str, Number] | None = None,
    ) -> None:
        self.program, self.unit, self.model = program, program.unit, program.model
        self.buffer = _aligned(program.layout.size)
        self.address = self.buffer.ctypes.data
        self.heaps: dict[Slot, NDArray[np.int64]] = {}
        self.hooks: dict[model.Gamma, Hook] = {}
        self.listener: Callable[[Note, int, int], object] | None = None
        """Gets the notes of a traced build. What it raises stops the run, and is raised again."""
        self._raised: BaseException | None = None
        self._host = _HOST(self._serve)
        for slot in self.unit.b.slots:
            if slot.initial and slot.region not in ("local", "heap"):
                self.cells(slot)[:] = slot.initial
        for variable, given in self.model.inputs.items():
            live = self.unit.variables.get((variable, False, "now"))
            if held := self.unit.named.get(("input", variable), live):
                self.cells(held)[:] = (point or {}).get(variable.name, given)
        self.set("host", ctypes.cast(self._host, ctypes.c_void_p).value or 0)
        self.reseed(seed, subjects)
        for gamma in self.model.gammas:
            if gamma.in_python:
                self.hooks[gamma] = hook = registry.attach(gamma.mechanism, self._site(gamma))
                self.set(("hook", gamma), hook.address)
                self.set(("context", gamma), hook.context)

    def reseed(self, seed: int, subjects: str) -> None:
        self.set("seed", hashed(f"{seed}/{subjects}"))

    def cells(self, slot: Slot) -> NDArray[Any]:
        """A live view of a slot. In lock step, one that can differ has a row for each lane."""
        view = self.buffer[slot.offset : slot.offset + slot.size * slot.lanes]
        view = self.heaps.get(slot, view[:0]) if slot.region == "heap" else view
        view = view.view(np.float64) if slot.real else view
        return view.reshape(-1, slot.lanes).T if slot.lanes > 1 else view

    def named(self, key: object) -> NDArray[Any]:
        """A live view of the slot with a key; empty if the program has no use for it."""
        slot = self.unit.named.get(key)
        return self.cells(slot) if slot else np.zeros(0, np.int64)

    def set(self, key: object, value: Number) -> None:
        self.named(key)[:] = value

    def get(self, key: object) -> int:
        return int(self.named(key)[:1].sum())

    def value(self, variable: Variable) -> NDArray[Any]:
        """A live view of a variable that is not sparse, in its shape."""
        slot = self.unit.variables.get((variable, False, "now"))
        found = self.cells(slot) if slot else np.array(self.model.inputs[variable])
        return found.reshape(types.shape(variable.type))

    def written(self, variable: Variable) -> dict[int, Number]:
        """The cells of a sparse variable that have been written, by their positions."""
        tables = self.cells(self.unit.slot(variable)).reshape(-1, sparse_cells(variable))
        keys, held = tables[:, :-1:2].ravel(), tables[:, 1::2].ravel()
        held = held.view(np.float64) if is_real(variable.type) else held
        return dict(zip((keys[keys > 0] - 1).tolist(), held[keys > 0].tolist(), strict=True))

    def moment(self) -> Moment:
        clocks, phases = self.model.clocks, self.model.phases
        step, phase, trial = (
            int(self.value(each)) for each in (clocks.step, clocks.phase, clocks.trial)
        )
        current = phases[phase] if phases and self.get("measuring") else None
        in_trials = current and current.unit == "trial"
        return Moment(
            self.get("replicate"),
            step,
            current.name if current else None,
            trial if in_trials else None,
            bool(self.get("probing")),
        )

    def call(self, name: str, *arguments: int) -> None:
        if status := self.program.load()[name](self.address, *arguments):
            self.fail(status)

    def call_patiently(self, name: str, *arguments: int) -> None:
        """A call that may take long. It runs in a thread, as native code is deaf to Ctrl-C."""
        self.program.load()
        with ThreadPoolExecutor(1) as pool:
            try:
                pool.submit(self.call, name, *arguments).result()
            except KeyboardInterrupt:
                self.stop()
                raise

    def fail(self, status: int) -> NoReturn:
        """Raise the fault with this number."""
        fault = self.unit.faults[status - 1]
        cells = self.buffer[: len(fault.reals)]
        shown = [
            (cells.view(np.float64) if real else cells)[at].item()
            for at, real in enumerate(fault.reals)
        ]
        if self.unit.build.lockstep and not (self._raised or self.get("stop")):
            raise LaneFault
        raise Fault(fault.explain(shown, self), self.moment())

    def stop(self) -> None:
        """From any thread: have the call in progress, and all later ones, raise Stopped."""
        self.set("stop", 1)
        self.listener = lambda *_: self.interruption()
        for hook in self.hooks.values():
            hook.interrupt()

    def interruption(self) -> NoReturn:
        raised, self._raised = self._raised, None
        raise raised or Stopped

    def _serve(self, _: int, service: int, first: int, second: int, third: int, __: int) -> int:
        try:
            if service == GROW:
                self._grow(self.unit.b.slots[first], second)
            elif self.listener:
                self.listener(self.unit.notes[first], second, third)
        except BaseException as problem:
            self._raised = problem
            return 0
        return 1

    def _grow(self, slot: Slot, needed: int) -> None:
        old = self.heaps.get(slot, self.buffer[:0])
        if needed > limits.RESULT_CELLS:
            [measure] = [m for m in self.model.measures if slot.name.endswith(f"{m.name!r})")]
            message = f"`{measure.name}` needs over {limits.RESULT_CELLS:,} cells for one replicate"
            raise error("limit", message, measure.span, hint="measure it in longer blocks")
        room = max(needed, min(2 * len(old) // slot.lanes, limits.RESULT_CELLS))
        self.heaps[slot] = _aligned(room * slot.lanes)
        self.heaps[slot][: len(old)] = old
        self.buffer[slot.offset] = self.heaps[slot].ctypes.data
        self.set(("capacity", slot), room)

    def _site(self, gamma: model.Gamma) -> Site:
        fields = {}
        for name in ("last_choice", "choice"):
            fields[name] = Field(self.unit.named[name, gamma].offset, 0, (), False, gamma.choice)
        own = [(value.variable, _is_per_copy(value, gamma)) for value in gamma.arguments]
        own += [(value.variable, True) for value in gamma.memory]
        own += [(formal, False) for briefing in gamma.briefings for formal in briefing.formals]
        for variable, per_copy in own:
            dimensions = types.dimensions(variable.type)[len(gamma.copies) * per_copy :]
            type = types.array(dimensions, types.scalar(variable.type))
            fields[variable.name.removeprefix(f"{gamma.name}.")] = Field(
                self.unit.slot(variable).offset, types.cells(type) * per_copy, types.shape(type),
                is_real(type), type, variable.kind == "memory",
            )  # fmt: skip
        copies = terms.combinations(gamma.copies)
        briefings = tuple(each.name for each in gamma.briefings)
        return Site(gamma.name, self.buffer, fields, gamma.options, gamma.choice, copies, briefings)


def _aligned(size: int) -> NDArray[np.int64]:
    """Zeros that start on a cache line."""
    room = np.zeros(size + LANES, np.int64)
    return room[-room.ctypes.data // 8 % LANES :][:size]


def _is_per_copy(argument: model.Value, gamma: model.Gamma) -> bool:
    return isinstance(argument.term, terms.Build) and argument.term.binder in gamma.copies
