"""Copies of a world that are driven through episodes, all by one native call."""

import ctypes
from functools import partial
from typing import NoReturn

import numpy as np
from numpy.typing import NDArray

from ...dsl.experiment import Condition
from ...dsl.viewpoint import Viewpoint
from ..lowering import episodes
from ..lowering.unit import Build
from ..machine import Fault, Machine
from ..native.library import library
from ..program import Program
from .stepping import placed

_EACH = """
define i64 @each(ptr %buffers, i64 %code, i64 %count) {
entry:
  %function = inttoptr i64 %code to ptr
  br label %test
test:
  %at = phi i64 [0, %entry], [%next, %body]
  %done = icmp eq i64 %at, %count
  br i1 %done, label %end, label %body
body:
  %place = getelementptr ptr, ptr %buffers, i64 %at
  %buffer = load ptr, ptr %place
  %status = call i64 %function(ptr %buffer)
  %next = add i64 %at, 1
  %fine = icmp eq i64 %status, 0
  br i1 %fine, label %test, label %fail
fail:
  %high = shl i64 %at, 32
  %both = or i64 %high, %status
  ret i64 %both
end:
  ret i64 0
}
"""
"""Calls a function on each buffer. At a fault it gives the buffer's number and the status."""


class Troop:
    """`table` has a row for each copy; see `lowering/episodes.py`."""

    def __init__(self, view: Viewpoint, condition: Condition, subjects: str, count: int) -> None:
        self.view, self.condition, self.subjects, self.seed = view, condition, subjects, 0
        self.program = Program(view.model, Build(driven=True), partial(episodes.Episodes, view))
        self.motors, self.observed = episodes.ports(view)
        self.table = np.zeros((count, self.observed[-1].end), np.int64)
        self.machines = [self._machine(row) for row in self.table]
        self.functions = self.program.load()
        self._addresses = np.array([each.address for each in self.machines], np.uintp)
        self._library = library(_EACH, False)
        self._each = self._library.function("each", 2)
        self._code = {
            name: ctypes.cast(function, ctypes.c_void_p).value  # type: ignore[arg-type]
            for name, function in self.functions.items()
        }

    def _machine(self, row: NDArray[np.int64]) -> Machine:
        view, machine = self.view, Machine(self.program, point=self.condition.point)
        for key in episodes.ROWS:
            machine.buffer[machine.unit.named[key].offset] = row.ctypes.data
        for motor in view.motors:
            own = episodes.own_cells(motor, view)
            machine.named(("given", motor))[own.start : own.stop] = 1
        for gamma in view.replaced:
            off = machine.named(("off", gamma))
            if gamma.new_choice.instances:
                own = episodes.own_cells(gamma.new_choice, view)
                off = off[own.start : own.stop]
            off[:] = 1
        machine.set("replicates apart", len(self.table))
        return machine

    def restart(self, seed: int, first: int) -> None:
        """From their next episodes, the copies share out this seed's replicates in turn."""
        self.seed = seed
        for replicate, machine in enumerate(self.machines, first):
            machine.reseed(seed, self.subjects)
            machine.set("next replicate", replicate)
            machine.set("episode", episodes.NO_SUBJECT)

    def call(self, name: str, among: NDArray[np.bool_] | None = None) -> None:
        """Call an entry point for each copy, or for some."""
        addresses = self._addresses if among is None else self._addresses[among]
        if status := self._each(addresses.ctypes.data, self._code[name], len(addresses)):
            copy = self._addresses.tolist().index(addresses[status >> 32])
            self.fail(copy, status % 2**32)

    def fail(self, copy: int, status: int) -> NoReturn:
        try:
            self.machines[copy].fail(status)
        except Fault as fault:
            raise placed(fault, self.condition, self.seed) from None
