"""Drives a kernel for one condition: through all states in order of time, or along random walks."""

import copy
import ctypes
import heapq
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any, Literal

import numpy as np
from numpy.typing import NDArray

from ...dsl.types import Number
from ..lowering.randomness import hashed
from ..machine import Machine
from ..native.ir import HIGHEST, Slot
from .kernel import Kernel, Outcome
from .states import BEGAN, OLDER, ORDINAL, PARENT

Rows = NDArray[np.int64]
_MOST_CELLS = 2**24
_FIRST_PLACES = 2**12
_CALL = 200
"""What a return to Python costs, in moves."""
_SLICES = 32
_BESIDE_THE_GUIDE = 64


@dataclass(frozen=True)
class Pass:
    """How one exploration ended. With a hit, `path` has the rows that lead to it and `moves` the
    parent and ordinal of each move; they hold until the next exploration."""

    end: Literal["exhausted", "hit", "too large", "continuous"]
    states: int
    time: int = 0
    path: frozenset[bytes] = frozenset()
    moves: Sequence[tuple[int, int]] = ()


class Explorer:
    """`points` gives each world's swept parameters, and `subjects` keys continuous draws."""

    def __init__(
        self, kernel: Kernel, points: Sequence[Mapping[str, Number]], subjects: str = ""
    ) -> None:
        self.kernel, self.subjects, self.machines = kernel, subjects, list[Machine]()
        functions = kernel.program.load()
        for world, point in zip(kernel.worlds, points, strict=True):
            program = copy.copy(kernel.program)
            program.unit, program.model = world.unit, world.model
            self.machines.append(machine := Machine(program, point=point))
            for slot in world.b.slots if world.number else ():
                self.cells(slot)[:] = machine.cells(slot)
            machine.buffer = self.machines[0].buffer
            for stage, slot in world.addresses.items():
                entry: Any = functions[f"{stage}{world.number}"]
                self.set(slot, ctypes.cast(entry, ctypes.c_void_p).value or 0)
        self.call = self.machines[0].call

    def cells(self, slot: Slot) -> NDArray[Any]:
        return self.machines[0].cells(slot)

    def get(self, slot: Slot) -> int:
        return int(self.machines[0].buffer[slot.offset])

    def set(self, slot: Slot, value: int) -> None:
        self.machines[0].buffer[slot.offset] = value

    def prepare(self, seed: int = 0, loose: bool = False) -> None:
        """With a seed, choices are random and continuous draws are those of that seed's run."""
        kernel = self.kernel
        self.set(kernel.loose, loose)
        self.set(kernel.tape.seed, seed and hashed(f"walk {seed}") | 1)
        for slot in (kernel.tape.length, kernel.tape.overflowed):
            self.set(slot, 0)
        for world, machine in zip(kernel.worlds, self.machines, strict=True):
            self.set(machine.unit.named["seed"], hashed(f"{seed}/{self.subjects}"))
            self.set(world.continuous, 0)

    def explore(
        self, budget: int, loose: bool = False, guide: frozenset[bytes] | None = None
    ) -> Pass:
        """With a guide, go on only from its states and a few others, which proves nothing."""
        kernel, states = self.kernel, self.kernel.states
        self.prepare(loose=loose)
        world = kernel.worlds[0]
        for slot in (
            *world.occurred.values(),
            *world.emitted.values(),
            kernel.spent,
            kernel.ordinal,
        ):
            self.cells(slot)[:] = 0
        hit = self.cells(kernel.hit)
        hit[2], self.rows = HIGHEST, np.zeros((1, states.width), np.int64)
        self.set(states.count, 1)
        self._make_room(min(_FIRST_PLACES, 1 << max(2, (_MOST_CELLS // states.width).bit_length())))
        times, waiting = [-1], {-1: [np.zeros(1, np.int64)]}
        while times and times[0] + 1 < hit[2]:
            queue, known = np.concatenate(waiting.pop(heapq.heappop(times))), self.get(states.count)
            if trouble := self._expand(
                queue if guide is None else self._near(queue, guide), budget
            ):
                return Pass(trouble, self.get(states.count) - 1)
            new = self.rows[known : self.get(states.count)]
            reached = new[:, BEGAN] + new[:, OLDER]
            for time in set(reached.tolist()):
                if time not in waiting:
                    heapq.heappush(times, time)
                waiting.setdefault(time, []).append(np.flatnonzero(reached == time) + known)
        count = self.get(states.count) - 1
        if hit[2] == HIGHEST:
            return Pass("exhausted" if guide is None else "too large", count)
        moves = [(int(hit[0]), int(hit[1]))]
        while row := moves[-1][0]:
            moves.append((int(self.rows[row, PARENT]), int(self.rows[row, ORDINAL])))
        path = frozenset(self.rows[row, states.untimed :].tobytes() for row, _ in moves)
        return Pass("hit", count, int(hit[2]), path, moves[::-1])

    def _near(self, queue: Rows, guide: frozenset[bytes]) -> Rows:
        untimed = self.rows[queue, self.kernel.states.untimed :]
        wanted = np.array([each.tobytes() in guide for each in untimed])
        wanted[:_BESIDE_THE_GUIDE] = True
        return np.compress(wanted, queue)

    def _expand(self, queue: Rows, budget: int) -> Literal["too large", "continuous"] | None:
        """In slices, so that Ctrl-C is heard."""
        kernel, states = self.kernel, self.kernel.states
        self.set(kernel.queue, queue.ctypes.data)
        self.set(kernel.cursor, 0)
        time = self.rows[queue[0], BEGAN] + self.rows[queue[0], OLDER]
        while True:
            self.call("expand", len(queue), self.get(kernel.spent) + budget // _SLICES + 1)
            self.set(kernel.spent, self.get(kernel.spent) + _CALL)
            if any(self.get(world.continuous) for world in kernel.worlds):
                return "continuous"
            if self.get(kernel.tape.overflowed):
                return "too large"
            if self.get(kernel.cursor) == len(queue) or self.cells(kernel.hit)[2] <= time + 1:
                return None
            full = 2 * self.get(states.count) >= (places := self.get(states.places))
            if self.get(kernel.spent) >= budget or (full and places * states.width > _MOST_CELLS):
                return "too large"
            if full:
                self._make_room(2 * places)

    def _make_room(self, places: int) -> None:
        states, old = self.kernel.states, self.rows
        self.rows = np.zeros((places // 2 + 1, states.width), np.int64)
        self.rows[: len(old)] = old
        self.index = np.zeros(places, np.int64)
        self.set(states.rows, self.rows.ctypes.data)
        self.set(states.index, self.index.ctypes.data)
        self.set(states.places, places)
        self.call("reindex")

    def tapes(self, found: Pass) -> list[Rows]:
        """The choices of each move that leads to the latest exploration's hit."""
        tape, tapes = self.kernel.tape, []
        for move in found.moves:
            self.call("retrace", *move)
            tapes.append(self.cells(tape.numbers)[: self.get(tape.used)].copy())
        return tapes

    def walk(self, seed: int, limit: int) -> tuple[bool, int]:
        """Whether a random walk ends in a hit, and how many moves it makes after the first."""
        self.prepare(seed)
        self.call("walk", limit)
        return self.get(self.kernel.outcome) == Outcome.HIT, self.get(self.kernel.tape.move)
