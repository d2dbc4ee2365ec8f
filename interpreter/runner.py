"""Runs replicates in chunks, on several threads, and hands back the results in a fixed order.

Where chunks begin depends only on the spec and the number of replicates, so not even rounding in
the summaries depends on the number of workers.
"""

import math
import os
import threading
from collections import deque
from collections.abc import Generator, Iterable, Iterator, Mapping
from concurrent.futures import Future, ThreadPoolExecutor
from dataclasses import dataclass
from typing import Any
from weakref import WeakKeyDictionary

import numpy as np
from numpy.typing import NDArray

from ..dsl import model, terms, types
from ..dsl.experiment import Condition, Experiment
from .lowering import summaries
from .machine import Fault, Machine
from .program import Program

_LEAST_STEPS, _MOST_STEPS, _MOST_VALUES, _SHARES = 20_000, 2_000_000, 500_000, 32
_UNKNOWN_LENGTH = 1000
_PROGRAMS = WeakKeyDictionary[Experiment, dict[int, Program]]()
"""By the `id` of a model, so that running an experiment again compiles nothing."""


@dataclass(frozen=True)
class Moments:
    """Counts, means, and sums of squared deviations. Where the count is 0, so are the others."""

    count: NDArray[np.float64]
    mean: NDArray[np.float64]
    squares: NDArray[np.float64]

    def __getitem__(self, where: Any) -> "Moments":
        return Moments(self.count[where], self.mean[where], self.squares[where])

    def stacked(self) -> NDArray[np.float64]:
        return np.stack([self.count, self.mean, self.squares])

    @np.errstate(all="ignore")
    def merged(self, other: "Moments") -> "Moments":
        """By the formula of Chan, Golub and LeVeque. The first dimension may differ in length."""
        rows = max(len(self.count), len(other.count))
        a, b = self._padded(rows), other._padded(rows)
        count, gap = a.count + b.count, b.mean - a.mean
        share = b.count / np.maximum(count, 1)
        return Moments(
            count, a.mean + gap * share, a.squares + b.squares + gap * share * gap * a.count
        )

    def _padded(self, rows: int) -> "Moments":
        if rows == len(self.count):
            return self
        more = np.zeros((rows - len(self.count), *self.count.shape[1:]))
        return Moments(
            *(np.concatenate([each, more]) for each in (self.count, self.mean, self.squares))
        )


@dataclass(frozen=True)
class Rows:
    """One row for each period of each replicate. A missing value is NaN."""

    replicate: NDArray[np.int64]
    phase: NDArray[np.int64]
    period: NDArray[np.int64]
    steps: NDArray[np.int64]
    short: NDArray[np.int64]
    """1 for a last block with fewer steps or trials than the others."""
    values: NDArray[np.float64]
    """By row and cell."""


@dataclass(frozen=True)
class Measured:
    """Short blocks are counted, and are in the rows, but are left out of both kinds of moments.
    A measure `per run` has everything under phase 0."""

    curve: Moments
    """Over replicates, by period, phase and cell."""
    means: Moments
    """Over replicates, of each replicate's mean over a phase's periods; by phase and cell."""
    short_blocks: int
    rows: Rows | None

    def merged(self, other: "Measured") -> "Measured":
        """The rows are dropped."""
        curve, means = self.curve.merged(other.curve), self.means.merged(other.means)
        return Measured(curve, means, self.short_blocks + other.short_blocks, None)


@dataclass(frozen=True)
class Job:
    condition: Condition
    first: int
    count: int


@dataclass(frozen=True)
class Chunk:
    job: Job
    measures: Mapping[str, Measured]
    quantities: NDArray[np.float64]
    """By replicate, the values of `Model.quantities`."""
    criteria: Mapping[str, NDArray[np.float64]]
    """For each phase with an `until`, by replicate: whether it was reached, and the phase's
    length. Both are NaN if the phase did not run."""


def jobs(experiment: Experiment, replicates: int | None = None) -> Iterator[Job]:
    """Each is long enough to be worth starting, and small enough to hold in memory."""
    for condition in experiment.conditions():
        checked = experiment.model(condition)
        total = replicates or checked.replicates
        steps, trials = _longest_run(checked, condition)
        periods = {"step": steps, "trial": trials, "phase": len(checked.phases), "run": 1}
        values = len(checked.quantities) + sum(
            -(-periods[m.period.unit] // m.period.length) * (summaries.HEADER + _cells(m))
            for m in checked.measures
        )
        heavy = any(gamma.in_python for gamma in checked.gammas)
        size = max(-(-total // _SHARES), 1 if heavy else _LEAST_STEPS // steps)
        size = max(1, min(size, _MOST_STEPS // steps, _MOST_VALUES // max(1, values)))
        for first in range(0, total, size):
            yield Job(condition, first, min(size, total - first))


def _cells(measure: model.Measure) -> int:
    return math.prod(types.size(binder.type) for binder in measure.binders)


def _longest_run(checked: model.Model, condition: Condition) -> tuple[int, int]:
    """An estimate of the most steps and trials that a replicate takes."""

    def length(term: terms.Term) -> int:
        term = term.value if isinstance(term, terms.Fit) else term
        if isinstance(term, terms.Read) and term.variable in checked.inputs:
            return int(condition.point.get(term.variable.name, checked.inputs[term.variable][0]))
        return int(term.value) if isinstance(term, terms.Const) else _UNKNOWN_LENGTH

    def steps(phase: model.Phase) -> int:
        caps = [length(checked.trials[each.trial].cap) for each in model.entries(phase.entries)]
        return length(phase.count) * max(caps, default=1)

    trials = sum(length(phase.count) for phase in checked.phases if phase.unit == "trial")
    return max(1, sum(map(steps, checked.phases))), trials


def available_cores() -> int:
    return len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1


class Runner:
    """Runs jobs of one experiment. A Fault that it raises knows its condition."""

    def __init__(self, experiment: Experiment, seed: int, keep_rows: bool = False) -> None:
        self.experiment, self.seed, self.keep_rows = experiment, seed, keep_rows
        self._programs = _PROGRAMS.setdefault(experiment, {})
        self._machines: dict[int, tuple[Condition, Machine]] = {}
        self._lock = threading.Lock()
        self._stopped = False

    def chunks(self, todo: Iterable[Job], workers: int = 1) -> Generator[Chunk, None, None]:
        """In the order of the jobs. Closing the iterator, or Ctrl-C, stops the work at once."""
        pending: deque[Future[Chunk]] = deque()
        with ThreadPoolExecutor(workers) as pool:
            try:
                for job in todo:
                    self._program(job.condition)
                    pending.append(pool.submit(self.run, job))
                    if len(pending) > workers + 2:
                        yield pending.popleft().result()
                while pending:
                    yield pending.popleft().result()
            finally:
                with self._lock:
                    self._stopped = True
                    for _, machine in self._machines.values():
                        machine.stop()

    def _program(self, condition: Condition) -> Program:
        with self._lock:
            checked = self.experiment.model(condition)
            if id(checked) not in self._programs:
                self._programs[id(checked)] = Program(checked)
                self._programs[id(checked)].load()
            return self._programs[id(checked)]

    def _machine(self, condition: Condition) -> Machine:
        """Each thread keeps its last machine, and so the tables that it has filled."""
        last, machine = self._machines.get(threading.get_ident(), (None, None))
        if machine is None or last != condition:
            subjects = self.experiment.subjects(condition)
            machine = Machine(self._program(condition), self.seed, subjects, condition.point)
            machine.set("keep rows", self.keep_rows)
        with self._lock:
            self._machines[threading.get_ident()] = condition, machine
            if self._stopped:
                machine.stop()
        return machine

    def run(self, job: Job) -> Chunk:
        machine = self._machine(job.condition)
        checked = machine.model
        machine.set("subjects done", 0)
        for measure in checked.measures:
            for part in ("curve", "means", "short", "kept"):
                machine.set((part, measure.name), 0)
        try:
            machine.call("run", job.first, job.count)
        except Fault as fault:
            fault.condition = job.condition
            raise
        known = len(checked.quantities)
        width = known + len(summaries.outcomes(checked))
        subjects = (
            machine.named("subjects")[: job.count * width]
            .view(np.float64)
            .reshape(job.count, width)
            .copy()
        )
        criteria = [phase.name for phase in checked.phases if phase.until]
        return Chunk(
            job,
            {measure.name: self._measured(measure, machine) for measure in checked.measures},
            subjects[:, :known],
            {name: subjects[:, known + 2 * at :][:, :2] for at, name in enumerate(criteria)},
        )

    def _measured(self, measure: model.Measure, machine: Machine) -> Measured:
        name, phases = measure.name, max(1, len(machine.model.phases))
        cells = _cells(measure)
        curve, means = (
            _moments(machine.named((part, name)), phases, cells) for part in ("curve", "means")
        )
        rows = None
        if self.keep_rows:
            width = summaries.HEADER + cells
            table = (
                machine.named(("values", name))[: machine.get(("kept", name)) * width]
                .reshape(-1, width)
                .copy()
            )
            replicate, phase, period, steps, short = table.T[: summaries.HEADER]
            values = table[:, summaries.HEADER :].view(np.float64)
            rows = Rows(replicate, phase, period, steps, short, values)
        first = Moments(*(each.sum(0) for each in (means.count, means.mean, means.squares)))
        return Measured(curve, first, machine.get(("short", name)), rows)


@np.errstate(all="ignore")
def _moments(heap: NDArray[np.int64], phases: int, cells: int) -> Moments:
    width = phases * cells * summaries.MOMENTS
    table = (
        heap[: len(heap) // width * width]
        .view(np.float64)
        .reshape(-1, phases, cells, summaries.MOMENTS)
    )
    used = np.flatnonzero(table[..., 0].any((1, 2)))
    count, shift, total, squares = table[: used[-1] + 1 if len(used) else 0].transpose(3, 0, 1, 2)
    gap = total / np.maximum(count, 1)
    return Moments(count.copy(), shift + gap, np.maximum(squares - total * gap, 0))
