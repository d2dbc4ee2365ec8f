"""Runs jobs on several threads, and hands back their results in a fixed order."""

import os
import threading
import time
from collections import Counter, deque
from collections.abc import Generator, Iterable
from concurrent.futures import Future, ThreadPoolExecutor
from itertools import islice
from weakref import WeakKeyDictionary

from ..dsl.experiment import Condition, Experiment
from .chunks import Chunk, Measured, Moments, Rows, run_job
from .engine import PLAIN, Engine
from .jobs import Job, jobs
from .lowering.unit import Build
from .machine import Fault, LaneFault, Machine
from .program import Program

__all__ = ["Chunk", "Job", "Measured", "Moments", "Rows", "Runner", "available_cores", "jobs"]

_FORESEEN = 512
_ENGINES = WeakKeyDictionary[Experiment, dict[int, Engine]]()
"""By the `id` of a model, so that running an experiment again compiles nothing."""


def available_cores() -> int:
    return len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1


class Runner:
    """Runs jobs of one experiment. A Fault that it raises knows its condition."""

    def __init__(self, experiment: Experiment, seed: int, keep_rows: bool = False) -> None:
        self.experiment, self.seed, self.keep_rows = experiment, seed, keep_rows
        self._engines = _ENGINES.setdefault(experiment, {})
        self._machines: dict[int, tuple[Condition, Machine]] = {}
        self._lock = threading.Lock()
        self._stopped = False

    def chunks(self, todo: Iterable[Job], workers: int = 1) -> Generator[Chunk, None, None]:
        """In the order of the jobs. Closing the iterator, or Ctrl-C, stops the work at once."""
        pending: deque[Future[Chunk]] = deque()
        todo = iter(todo)
        with ThreadPoolExecutor(workers) as pool:
            try:
                while batch := [(self._engine(job), job) for job in islice(todo, _FORESEEN)]:
                    left = Counter[Engine]()
                    for engine, job in batch:
                        left[engine] += job.count
                    for engine, job in batch:
                        # Compile here, where Ctrl-C is heard, while the workers carry on.
                        engine.program(build := engine.choose(job, left[engine]))
                        left[engine] -= job.count
                        pending.append(pool.submit(self.run, job, build))
                        if len(pending) > workers + 1:
                            yield pending.popleft().result()
                while pending:
                    yield pending.popleft().result()
            finally:
                with self._lock:
                    self._stopped = True
                    for _, machine in self._machines.values():
                        machine.stop()

    def _engine(self, job: Job) -> Engine:
        with self._lock:
            checked = self.experiment.model(job.condition)
            if id(checked) not in self._engines:
                self._engines[id(checked)] = Engine(checked)
            return self._engines[id(checked)]

    def _machine(self, condition: Condition, program: Program) -> Machine:
        """Each thread keeps its last machine, and so the tables that it has filled."""
        last, machine = self._machines.get(threading.get_ident(), (None, None))
        if machine is None or last != condition or machine.program is not program:
            subjects = self.experiment.subjects(condition)
            machine = Machine(program, self.seed, subjects, condition.point)
            machine.set("keep rows", self.keep_rows)
        with self._lock:
            self._machines[threading.get_ident()] = condition, machine
            if self._stopped:
                machine.stop()
        return machine

    def run(self, job: Job, build: Build | None = None) -> Chunk:
        engine = self._engine(job)
        build = build or engine.choose(job, job.count)
        machine, started = self._machine(job.condition, engine.program(build)), time.thread_time()
        try:
            chunk = run_job(job, machine)
        except (Fault, LaneFault) as fault:
            if job.lanes > 1:
                # Go through the replicates in order, so that the fault is always the first one's.
                self.run(Job(job.condition, job.first, job.count), PLAIN)
            if isinstance(fault, Fault):
                fault.condition = job.condition
            raise
        engine.note(build, job, time.thread_time() - started)
        return chunk
