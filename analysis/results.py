"""Runs an experiment, and gathers what it gives into `Results`."""

from collections.abc import Callable, Generator, Iterable, Mapping
from contextlib import closing
from dataclasses import dataclass, replace

import numpy as np

from ..dsl.diagnostics import UsageError, error, listing
from ..dsl.experiment import DEFAULT_SEED, Condition, Experiment
from ..dsl.limits import REPLICATES
from ..dsl.source import Span
from ..interpreter.runner import Chunk, Job, Measured, Runner, available_cores, jobs
from . import claims
from .claims import Verdict
from .summaries import Criterion, Group, Reals, Shape, Summary, describe, shapes
from .tidy import Columns, Tidy

Progress = Callable[[int, int], object]
"""Gets the number of runs done, and the number in all."""


@dataclass(frozen=True)
class Results:
    """Plain data, which needs neither the spec nor its plug-ins."""

    name: str
    title: str
    seed: int
    settings: Mapping[str, str]
    factors: Mapping[str, tuple[str, ...]]
    sweeps: Mapping[str, tuple[str, ...]]
    """The levels and the swept values that were run, as text."""
    groups: tuple[Group, ...]
    """One for each condition."""
    verdicts: tuple[Verdict, ...]
    rows: Columns | None = None
    """The tidy rows, if they were asked for."""

    @property
    def runs(self) -> int:
        return sum(group.replicates for group in self.groups)

    def group(self, /, **labels: str) -> Group:
        """The one condition with these levels and swept values."""
        found = [each for each in self.groups if labels.items() <= each.labels.items()]
        if len(found) != 1:
            names = listing([*self.factors, *self.sweeps]) or "nothing"
            asked = describe(labels) or "this"
            raise UsageError(f"{len(found)} conditions match {asked}; they differ in {names}")
        return found[0]


def run(
    experiment: Experiment,
    seed: int = DEFAULT_SEED,
    replicates: int | None = None,
    workers: int | None = None,
    progress: Progress | None = None,
    *,
    keep_rows: bool = False,
    scheduler: str | None = None,
    each_chunk: Callable[[Chunk], object] | None = None,
) -> Results:
    """Run every condition of a validated experiment. A run-time check that fails raises Fault.

    `each_chunk` gets the rows as they come, in a fixed order, whether or not they are kept.
    `scheduler` is the address of a Dask cluster, which then takes the place of `workers`.
    """
    tally, kept = Tally(experiment, seed, replicates, progress), []
    with_rows = keep_rows or each_chunk is not None
    todo = jobs(experiment, replicates)
    with closing(chunks(experiment, seed, todo, with_rows, workers, scheduler)) as stream:
        for chunk in stream:
            if each_chunk:
                each_chunk(chunk)
            if keep_rows:
                kept.append(chunk)
            tally.add(chunk)
    return replace(tally.results(), rows=Tidy(experiment).columns(kept) if keep_rows else None)


def chunks(
    experiment: Experiment,
    seed: int,
    todo: Iterable[Job],
    with_rows: bool,
    workers: int | None,
    scheduler: str | None,
) -> Generator[Chunk, None, None]:
    runner = Runner(experiment, seed, with_rows)
    if scheduler is not None:
        from . import cluster

        return cluster.chunks(runner, todo, scheduler)
    return runner.chunks(todo, workers or available_cores())


def count_runs(experiment: Experiment, replicates: int | None = None) -> int:
    """How many runs there will be. It refuses an experiment that cannot be run."""
    if replicates is not None and not 1 <= replicates <= REPLICATES:
        raise UsageError(f"the number of replicates must be from 1 to {REPLICATES:,}")
    models = [experiment.base_model(levels) for levels in experiment.crossing]
    if not all(checked.phases for checked in models):
        raise error(
            "no-protocol",
            f"`{experiment.document.name}` has no protocol, so there is nothing to run",
            Span(experiment.document.source, 0, 0),
            hint="add one, such as `protocol { phase main for 100 steps }`",
        )
    if replicates:
        return replicates * len(experiment)
    if any(experiment.axes.keys() & checked.shaping for checked in models):
        return sum(experiment.model(each).replicates for each in experiment.conditions())
    return sum(checked.replicates for checked in models) * len(experiment) // len(models)


class Tally:
    """Adds up chunks, which must come in the order of their jobs."""

    def __init__(
        self, experiment: Experiment, seed: int, replicates: int | None, progress: Progress | None
    ) -> None:
        self.experiment, self.seed, self.progress = experiment, seed, progress
        self.done, self.total = 0, count_runs(experiment, replicates)
        self._shapes: dict[int, dict[str, Shape]] = {}
        self._groups: list[Group] = []
        self._evidence: list[claims.Evidence] = []
        self._current: _Subjects | None = None

    def add(self, chunk: Chunk) -> None:
        if self._current is None or chunk.job.first == 0:
            self._close()
            self._current = _Subjects(self.experiment, chunk.job.condition)
        self._current.add(chunk)
        self.done += chunk.job.count
        if self.progress:
            self.progress(self.done, self.total)

    def _close(self) -> None:
        if subjects := self._current:
            if id(subjects.model) not in self._shapes:
                self._shapes[id(subjects.model)] = shapes(subjects.model)
            self._groups.append(subjects.group(self._shapes[id(subjects.model)]))
            columns = np.concatenate(subjects.quantities).T.copy()
            by_number = dict(zip(subjects.columns, columns, strict=True))
            self._evidence.append(claims.Evidence(subjects.condition, by_number))
        self._current = None

    def results(self) -> Results:
        self._close()
        experiment, crossing = self.experiment, self.experiment.crossing
        return Results(
            experiment.document.name,
            experiment.document.title,
            self.seed,
            experiment.settings,
            {name: tuple(dict.fromkeys(each[name] for each in crossing)) for name in crossing[0]},
            {name: tuple(values) for name, values in experiment.axes.items()},
            tuple(self._groups),
            claims.judge(experiment, self._evidence),
        )


class _Subjects:
    """The running totals of one condition."""

    def __init__(self, experiment: Experiment, condition: Condition) -> None:
        self.condition, self.model = condition, experiment.model(condition)
        self.columns = claims.needed_columns(self.model, condition)
        self.count = 0
        self.measures: dict[str, Measured] = {}
        self.quantities: list[Reals] = []
        self.criteria: dict[str, Reals] = {}

    def add(self, chunk: Chunk) -> None:
        self.count += chunk.job.count
        self.quantities.append(chunk.quantities[:, self.columns])
        for name, new in chunk.measures.items():
            old = self.measures.get(name)
            self.measures[name] = old.merged(new) if old else replace(new, rows=None)
        for name, found in chunk.criteria.items():
            reached, missed = found[:, 0] == 1, found[:, 0] == 0
            totals = np.array([reached.sum(), missed.sum(), found[reached, 1].sum()])
            self.criteria[name] = self.criteria.get(name, 0.0) + totals

    def group(self, layout: Mapping[str, Shape]) -> Group:
        measures = {
            name: Summary(layout[name], self.count, each.curve, each.means, each.short_blocks)
            for name, each in self.measures.items()
        }
        units, criteria = {phase.name: phase.unit for phase in self.model.phases}, {}
        for name, totals in self.criteria.items():
            reached, missed, length = map(int, totals)
            absent, mean = self.count - reached - missed, length / reached if reached else None
            criteria[name] = Criterion(name, units[name], reached, missed, absent, mean)
        return Group(self.condition.labels, self.count, measures, criteria)
