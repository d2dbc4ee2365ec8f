"""The builds of one model, and the choice between them. All give the same results, to the last bit,
so the choice can be made by timing them."""

import threading

from ..dsl.model import Model
from .jobs import Job
from .lowering.unit import Build
from .native.lockstep import Unsuited
from .program import Program

QUICK, PLAIN, LOCKSTEP = Build(quick=True), Build(), Build(lockstep=True)
_SECONDS_A_LINE = 1e-4
"""Roughly how long a line of assembly takes to optimise."""
_WORTH_TRYING = 3
_LARGEST_STATE = 32_768
"""The cells of one replicate, beyond which eight no longer fit in a processor's nearer caches."""


class Engine:
    def __init__(self, model: Model) -> None:
        self.model = model
        self._programs: dict[Build, Program] = {}
        self._costs: dict[Build, float] = {}
        """The least time that a replicate has taken."""
        self._spent = 0.0
        self._lock = threading.Lock()

    def program(self, build: Build) -> Program:
        with self._lock:
            if build not in self._programs:
                self._programs[build] = Program(self.model, build)
                self._programs[build].load()
            return self._programs[build]

    def choose(self, job: Job, replicates_left: int) -> Build:
        if job.brief and PLAIN not in self._programs:
            return QUICK
        if job.lanes == 1 or PLAIN not in self._costs:
            return PLAIN
        if LOCKSTEP in self._costs:
            return min((PLAIN, LOCKSTEP), key=self._costs.__getitem__)
        plain = self._programs[PLAIN]
        compiling = plain.assembly.count("\n") * _SECONDS_A_LINE
        ahead = self._spent + self._costs[PLAIN] * replicates_left
        if plain.layout.size > _LARGEST_STATE or ahead < _WORTH_TRYING * compiling:
            return PLAIN
        try:
            self.program(LOCKSTEP)
        except Unsuited:
            self._costs[LOCKSTEP] = float("inf")
            return PLAIN
        return LOCKSTEP

    def note(self, build: Build, job: Job, seconds: float) -> None:
        self._spent += seconds
        self._costs[build] = min(seconds / job.count, self._costs.get(build, float("inf")))
