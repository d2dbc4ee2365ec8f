"""Runs two experiments on the same subjects, and compares their measures and claims."""

import re
from collections import defaultdict
from collections.abc import Collection, Iterator, Sequence
from contextlib import closing
from dataclasses import dataclass

import numpy as np

from ...dsl.diffing.changes import Change, design
from ...dsl.diffing.pairing import Pair, pairs
from ...dsl.experiment import DEFAULT_SEED, Condition, Experiment
from ...dsl.model import Selection
from ...interpreter.machine import Fault
from ...interpreter.runner import Chunk, Rows, jobs
from .. import results, statistics
from ..claims import Verdict
from ..replay import explained
from ..summaries import Reals, describe, shapes
from .parting import MOST_STEPS, Parting, first_parting
from .sides import Side

_MOST_FOLLOWED = 4
"""How many conditions are traced in search of a parting, when no measure shows where to look."""


@dataclass(frozen=True)
class PairedDifference:
    """Second less first, of each subject's mean over a phase, for the `n` with a value on both
    sides. The interval is Student's, at 95%."""

    condition: Selection
    measure: str
    cell: str
    phase: str
    n: int
    unpaired: int
    """Subjects with a value on one side only, who are left out."""
    differing: int
    """Subjects whose two values are not equal."""
    first: float | None
    second: float | None
    difference: float | None
    low: float | None
    high: float | None


@dataclass(frozen=True)
class Flip:
    """A claim's outcome on each side; `where` says for which cell or level, if only for some."""

    title: str
    where: str
    first: str
    second: str


@dataclass(frozen=True)
class PairedRun:
    seed: int
    parting: Parting | None
    followed: str
    """Where a parting was looked for."""
    differences: tuple[PairedDifference, ...]
    not_compared: tuple[str, ...]
    flips: tuple[Flip, ...]
    claims: int
    """How many claims both sides make."""

    @property
    def differs(self) -> bool:
        return bool(self.parting or self.flips) or any(
            each.differing or each.unpaired for each in self.differences
        )


class Names:
    """Turns the first side's names into the second's, by the renames among some changes."""

    def __init__(self, changes: Sequence[Change]) -> None:
        renames = [each.differences[0] for each in changes if each.kind == "renamed"]
        self.words = {each.before or "": each.after or "" for each in renames}

    def __call__(self, name: str, known: Collection[str] = ()) -> str:
        if name in known or not self.words:
            return name
        return self.words.get(name) or re.sub(r"\w+", lambda m: self.words.get(m[0], m[0]), name)


def run_paired(
    first: Side,
    second: Side,
    changes: Sequence[Change],
    seed: int | None = None,
    replicates: int | None = None,
    workers: int | None = None,
    progress: results.Progress | None = None,
) -> PairedRun:
    """The second side's subjects are made as the first's are. Claims are judged on each side's
    own subjects, as `run` judges them. What is not given is taken from a side that is a run."""
    seed = next(each for each in (seed, first.seed, second.seed, DEFAULT_SEED) if each is not None)
    replicates = replicates or first.replicates or second.replicates
    old, new = (_Run(side, seed, replicates, workers, progress) for side in (first, second))
    names, found = Names(changes), list[PairedDifference]()
    left_out: dict[str, None] = {}
    every = pairs(old.design, new.design)
    leads: list[tuple[Pair, int]] = []
    for pair in every:
        before = old.means(pair.first)
        after = new.means(pair.second, old.subjects(pair.first))
        matched = _matched(before, after, names)
        alone = [k for k in before if k not in matched] + list(after.keys() - matched.values())
        left_out |= dict.fromkeys(_called(key, matched) for key in sorted(alone))
        apart = []
        for was, now in matched.items():
            count = min(len(before[was]), len(after[now]))
            a, b = before[was][:count], after[now][:count]
            found.append(_difference(pair.labels, now, a, b))
            apart += np.flatnonzero((a != b) & ~(np.isnan(a) & np.isnan(b)))[:1].tolist()
        if apart and not leads:
            leads = [(pair, replicate) for replicate in sorted({0, min(apart)})]
    if not leads:
        touched = [pair for pair in every if any(_has(each, pair) for each in changes)]
        leads = [(pair, 0) for pair in touched[:_MOST_FOLLOWED] or every[:1]]
    parting, followed = _follow(old, new, leads, changes, names)
    shared = list(_shared_claims(old.verdicts, new.verdicts, names))
    flips = tuple(flip for a, b in shared for flip in _flips(a, b, names))
    return PairedRun(seed, parting, followed, tuple(found), tuple(left_out), flips, len(shared))


_Cell = tuple[str, str, str]
"""A measure, a phase and a cell."""


class _Run:
    """One side's results, with each subject's mean of each measure in each phase."""

    def __init__(
        self,
        side: Side,
        seed: int,
        replicates: int | None,
        workers: int | None,
        progress: results.Progress | None,
    ) -> None:
        self.side, self.experiment = side, side.experiment
        self.seed, self.replicates, self.workers = seed, replicates, workers
        self.conditions = {describe(each.labels): each for each in self.experiment.conditions()}
        swept = {name: list(values) for name, values in self.experiment.axes.items()}
        self.design = {**design(self.experiment), **swept}
        self._means: dict[tuple[str, str], dict[str, list[Reals]]] = {}
        try:
            self.verdicts = results.run(
                self.experiment, seed, replicates, workers, progress,
                each_chunk=lambda chunk: self._add(self.experiment, chunk),
            ).verdicts  # fmt: skip
        except Fault as fault:
            noted = explained(fault, side.spec, self.experiment, seed)
            raise noted.noted(f"in {side.label}") from None

    def condition(self, labels: Selection) -> Condition:
        order = next(iter(self.conditions.values())).labels
        return self.conditions[describe({name: labels[name] for name in order})]

    def subjects(self, labels: Selection) -> str:
        return self.experiment.subjects(self.condition(labels))

    def _add(self, experiment: Experiment, chunk: Chunk) -> None:
        job = chunk.job
        key = describe(job.condition.labels), experiment.subjects(job.condition)
        phases = max(1, len(experiment.model(job.condition).phases))
        held = self._means.setdefault(key, defaultdict(list))
        for name, measured in chunk.measures.items():
            assert measured.rows
            held[name].append(_by_subject(measured.rows, job.first, job.count, phases))

    def means(self, labels: Selection, subjects: str | None = None) -> dict[_Cell, Reals]:
        condition = self.condition(labels)
        key = describe(condition.labels), self.subjects(labels) if subjects is None else subjects
        if key not in self._means:
            keyed = self.experiment.on_subjects(key[1])
            todo = (job for job in jobs(keyed, self.replicates) if job.condition == condition)
            try:
                with closing(results.chunks(keyed, self.seed, todo, True, self.workers, None)) as s:
                    for chunk in s:
                        self._add(keyed, chunk)
            except Fault as fault:
                whose = f"in {self.side.label}, on the other side's subjects"
                raise fault.noted(f"in {fault.moment}", whose) from None
        found = {}
        for name, shape in shapes(self.experiment.model(condition)).items():
            table = np.concatenate(self._means[key][name])
            for phase, number in shape.phases.items():
                number = 0 if shape.unit == "run" else number
                for at, cell in enumerate(shape.labels):
                    found[name, phase, cell] = table[:, number, at]
        return found


def _by_subject(rows: Rows, first: int, count: int, phases: int) -> Reals:
    """By subject, phase and cell: the mean of the periods that are whole and not missing."""
    known = ~np.isnan(rows.values) & (rows.short == 0)[:, None]
    totals, counts = np.zeros((2, count, phases, rows.values.shape[1]))
    places = rows.replicate - first, rows.phase
    np.add.at(totals, places, np.where(known, rows.values, 0))
    np.add.at(counts, places, known)
    means: Reals = totals / np.where(counts, counts, np.nan)
    return means


def _matched(
    before: Collection[_Cell], after: Collection[_Cell], names: Names
) -> dict[_Cell, _Cell]:
    known = [{key[at] for key in after} for at in range(3)]
    found = {
        key: (names(key[0], known[0]), names(key[1], known[1]), names(key[2], known[2]))
        for key in before
    }
    return {was: now for was, now in found.items() if now in after}


def _called(key: _Cell, matched: dict[_Cell, _Cell]) -> str:
    """As little as names what one side lacks."""
    measure, phase, cell = key
    shared = [each for pair in matched.items() for each in pair if each[0] == measure]
    if not shared:
        return measure
    return (
        f"{measure}[{cell}]"
        if phase in [each[1] for each in shared]
        else f"{measure} during {phase}"
    )


def _difference(labels: Selection, key: _Cell, first: Reals, second: Reals) -> PairedDifference:
    both = ~np.isnan(first) & ~np.isnan(second)
    a, b = first[both], second[both]
    finding = statistics.compare("means", statistics.Question("!="), b, a, paired=True)
    before, after = (statistics.finite(each.mean()) if len(each) else None for each in (a, b))
    return PairedDifference(
        labels, key[0], key[2], key[1], len(a),
        int((np.isnan(first) != np.isnan(second)).sum()), int((a != b).sum()),
        before, after, finding.estimate, finding.low, finding.high,
    )  # fmt: skip


def _has(change: Change, pair: Pair) -> bool:
    return any(
        each.first.items() <= pair.first.items() and each.second.items() <= pair.second.items()
        for each in change.pairs
    )


def _follow(
    old: _Run, new: _Run, leads: list[tuple[Pair, int]], changes: Sequence[Change], names: Names
) -> tuple[Parting | None, str]:
    followed = []
    for pair, replicate in leads:
        sides = (
            (old.experiment, old.condition(pair.first)),
            (new.experiment.on_subjects(old.subjects(pair.first)), new.condition(pair.second)),
        )
        own = [each for each in changes if _has(each, pair)]
        parting, whole = first_parting(*sides, old.seed, replicate, own, names)
        where = f"replicate {replicate}" + f" of {describe(pair.labels)}" * bool(pair.labels)
        if parting:
            return parting, where
        followed.append(where if whole else f"the first {MOST_STEPS:,} steps of {where}")
    return None, "; ".join(followed)


def _shared_claims(
    first: Sequence[Verdict], second: Sequence[Verdict], names: Names
) -> Iterator[tuple[Verdict, Verdict]]:
    by_title = {(each.published, each.title): each for each in second}
    for old in first:
        titles = (old.title, names.words.get(old.title, old.title))
        new = next(filter(None, (by_title.get((old.published, title)) for title in titles)), None)
        if new and "not run" not in (old.outcome, new.outcome):
            yield old, new


def _flips(first: Verdict, second: Verdict, names: Names) -> Iterator[Flip]:
    """A claim that fails on both sides may still do so for different cells or levels."""
    if first.outcome != second.outcome:
        yield Flip(second.title, "", first.outcome, second.outcome)
        return
    old, new = _parts(first), _parts(second)
    for where, outcome in old.items():
        if new.get(now := names(where, new), outcome) != outcome:
            yield Flip(second.title, now, outcome, new[now])


def _parts(verdict: Verdict) -> dict[str, str]:
    found: dict[str, str] = {}
    for each in verdict.comparisons:
        where = ", ".join(filter(None, [describe(each.where), each.cell]))
        if found.get(where) in (None, "holds") or each.finding.outcome == "fails":
            found[where] = each.finding.outcome
    return found
