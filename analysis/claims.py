"""Judges a spec's claims, from one number for each replicate and side."""

import re
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, replace
from itertools import pairwise, product

import numpy as np

from ..dsl import model, tree
from ..dsl.experiment import Condition, Experiment
from ..dsl.formatting.printer import unparse
from ..dsl.model import Selection
from .statistics import Finding, Outcome, Question, compare, contrast, finite
from .summaries import Reals

_METHODS = {"t": "t test", "rank": "rank test", "every": "every replicate"}
_MIRRORED = {">": "<", "<": ">", ">=": "<=", "<=": ">="}
_WORST_FIRST: tuple[Outcome, ...] = ("fails", "undecided", "holds", "not run")


@dataclass(frozen=True)
class Sample:
    """One side of a comparison: the mean or median of the `n` values used, or else a constant."""

    text: str
    value: float | None
    n: int | None = None
    missing: int | None = None


@dataclass(frozen=True)
class Comparison:
    """One relation of a claim, for one cell, at one level of each factor that it does not name.

    A constant is always on the right. A range has no right side.
    """

    where: Selection
    cell: str
    left: Sample
    relation: str
    right: Sample | None
    finding: Finding


@dataclass(frozen=True)
class Verdict:
    """A claim that was not run has no comparisons."""

    title: str
    published: bool
    reproduced: bool
    selection: Selection
    statement: str
    method: str
    level: float
    within: float | None
    between: tuple[float, float] | None
    comparisons: tuple[Comparison, ...]

    @property
    def outcome(self) -> Outcome:
        found = {each.finding.outcome for each in self.comparisons} or {"not run"}
        return next(each for each in _WORST_FIRST if each in found)

    @property
    def passed(self) -> bool:
        """Whether `worldspec test` accepts it."""
        return self.outcome == "holds" or not self.reproduced


@dataclass(frozen=True)
class Evidence:
    """The columns of `Model.quantities` that claims need of one condition."""

    condition: Condition
    columns: Mapping[int, Reals]


def needed_columns(checked: model.Model, condition: Condition) -> list[int]:
    sides = (part for claim in checked.claims for side in claim.sides for _, part in side.weighted)
    about = (side for side in sides if side.selection.items() <= condition.labels.items())
    return sorted({column for side in about for column in side.columns})


def judge(experiment: Experiment, evidence: list[Evidence]) -> tuple[Verdict, ...]:
    court = _Court(experiment, evidence)
    models = map(experiment.base_model, experiment.crossing)
    claims = {(each.published, each.title): each for checked in models for each in checked.claims}
    nodes = (node for node in experiment.declarations() if isinstance(node, tree.Claim))
    return tuple(
        court.verdict(_respelt(claims[key], node))
        for node in nodes
        if (key := (node.kind == "published", node.title.text)) in claims
    )


def _respelt(claim: model.Claim, node: tree.Claim) -> model.Claim:
    """With its sides in the standard spelling, so that results do not depend on a spec's layout."""
    parts = [node.first, *(each.side for each in node.relations if isinstance(each, tree.Relation))]
    texts = (re.sub(r"(?<=[\[(])\n *|,?\n *(?=[\])])", "", unparse(part)) for part in parts)
    sides = zip(claim.sides, texts, strict=True)
    return replace(claim, sides=tuple(replace(s, text=" ".join(text.split())) for s, text in sides))


@dataclass(frozen=True)
class _Reading:
    """A side. For each group of subjects and each cell, it has a value for each replicate."""

    side: model.Side
    groups: dict[str, list[Reals]]

    def cell(self, at: int) -> dict[str, Reals]:
        return {subjects: cells[at % len(cells)] for subjects, cells in self.groups.items()}


def _added(first: Reals, second: Reals) -> Reals:
    shared = min(len(first), len(second))
    return first[:shared] + second[:shared]


class _Court:
    def __init__(self, experiment: Experiment, evidence: list[Evidence]) -> None:
        self.experiment = experiment
        self.evidence = {tuple(each.condition.labels.values()): each for each in evidence}
        self.axes = {
            name: list(dict.fromkeys(each.condition.labels[name] for each in evidence))
            for name in evidence[0].condition.labels
        }

    def verdict(self, claim: model.Claim) -> Verdict:
        words = [claim.sides[0].text]
        for relation, side in zip(claim.operators, claim.sides[1:], strict=True):
            words += [relation, side.text]
        if claim.between:
            words.append("in {:.15g}..{:.15g}".format(*claim.between))
        if claim.within is not None:
            words.append(f"within {claim.within:.15g}")
        return Verdict(
            claim.title,
            claim.published,
            claim.reproduced,
            claim.selection,
            " ".join(words),
            "paired " * claim.paired + _METHODS.get(claim.method, claim.method),
            claim.level,
            claim.within,
            claim.between,
            tuple(self._comparisons(claim)),
        )

    def _comparisons(self, claim: model.Claim) -> Iterator[Comparison]:
        # What only some sides name, as in `a > 3 for late`, is taken to hold for the others.
        named: dict[str, str] = {}
        for side in claim.sides:
            for _, part in side.weighted:
                named |= part.selection
        if named.keys() - self.axes.keys():
            return
        free = {name: labels for name, labels in self.axes.items() if name not in named}
        for labels in product(*free.values()):
            where = dict(zip(free, labels, strict=True))
            found = [self._read(claim, at, named | where) for at in range(len(claim.sides))]
            readings = [each for each in found if each]
            if len(readings) < len(found):
                continue
            if claim.between:
                yield from _cells(claim, where, readings[0], "in", None)
            for (left, right), relation in zip(pairwise(readings), claim.operators, strict=True):
                if left.side.constants:
                    left, right, relation = right, left, _MIRRORED.get(relation, relation)
                yield from _cells(claim, where, left, relation, right)

    def _read(self, claim: model.Claim, at: int, context: Selection) -> _Reading | None:
        side, groups = claim.sides[at], dict[str, list[Reals]]()
        for number, (weight, part) in enumerate(side.weighted):
            labels = {**context, **part.selection}
            evidence = self.evidence.get(tuple(labels[name] for name in self.axes))
            # Each condition's model numbers its columns in its own way.
            claims = self.experiment.model(evidence.condition).claims if evidence else ()
            own = [c for c in claims if (c.published, c.title) == (claim.published, claim.title)]
            if not evidence or not own:
                return None
            found = own[0].sides[at].weighted[number][1]
            side = replace(
                side,
                labels=max(found.labels, side.labels * bool(number), key=len),
                constants=found.constants,
            )
            if cells := [weight * evidence.columns[column] for column in found.columns]:
                subjects = self.experiment.subjects(evidence.condition)
                if old := groups.get(subjects):
                    places = range(max(len(old), len(cells)))
                    cells = [_added(old[k % len(old)], cells[k % len(cells)]) for k in places]
                groups[subjects] = cells
        return _Reading(side, groups)


def _cells(
    claim: model.Claim, where: Selection, left: _Reading, relation: str, right: _Reading | None
) -> Iterator[Comparison]:
    margin = claim.within or 0.0
    asked = "in" if relation == "==" else relation
    question = Question(asked, claim.between or (-margin, margin), claim.level)
    constants = right.side.constants if right else (0.0,)
    labels = max(left.side.labels, right.side.labels if right else (), key=len)
    for at, cell in enumerate(labels):
        a, b = left.cell(at), right.cell(at) if right else {}
        constant = constants[at % len(constants)] if constants else 0.0
        if len(a) > 1 or len(b) > 1:
            first, second, finding = _contrast(claim, question, a, b, constant)
        else:
            [values], other = a.values(), next(iter(b.values()), constant)
            first, second, finding = _compare(claim, question, values, other, a.keys() == b.keys())
        yield Comparison(
            where,
            cell,
            replace(first, text=left.side.text),
            relation,
            replace(second, text=right.side.text) if right else None,
            finding,
        )


def _contrast(
    claim: model.Claim,
    question: Question,
    a: dict[str, Reals],
    b: dict[str, Reals],
    constant: float,
) -> tuple[Sample, Sample, Finding]:
    """Sides that add up the means of several groups of subjects."""
    groups = {subjects: -values for subjects, values in b.items()}
    for subjects, values in a.items():
        groups[subjects] = _added(values, groups[subjects]) if subjects in groups else values
    present = {subjects: np.flatnonzero(~np.isnan(values)) for subjects, values in groups.items()}

    def sample(side: dict[str, Reals]) -> Sample:
        used = [values[present[subjects]] for subjects, values in side.items()]
        value = finite(sum(each.mean() for each in used)) if all(map(len, used)) else None
        return Sample(
            "", value, sum(map(len, used)), sum(map(len, side.values())) - sum(map(len, used))
        )

    samples = [values[present[subjects]] for subjects, values in groups.items()]
    finding = contrast(claim.method, question, samples, constant)
    return sample(a), sample(b) if b else Sample("", constant), finding


def _compare(
    claim: model.Claim, question: Question, a: Reals, b: Reals | float, same_subjects: bool
) -> tuple[Sample, Sample, Finding]:
    def sample(used: Reals, given: Reals) -> Sample:
        centre = np.median if claim.method in ("medians", "rank") else np.mean
        with np.errstate(all="ignore"):
            value = finite(centre(used)) if len(used) else None
        return Sample("", value, len(used), len(given) - len(used))

    x = a[~np.isnan(a)]
    if not isinstance(b, np.ndarray):
        sides = sample(x, a), Sample("", float(b))
        finding = compare(claim.method, question, x, b, False)
    else:
        y, shared = b[~np.isnan(b)], min(len(a), len(b))
        both = np.flatnonzero(~np.isnan(a[:shared]) & ~np.isnan(b[:shared]))
        paired = claim.paired or claim.method == "every"
        paired |= same_subjects and len(both) == len(x) == len(y)
        if paired:
            x, y = a[both], b[both]
        sides = sample(x, a), sample(y, b)
        finding = compare(claim.method, question, x, y, paired)
        if same_subjects and not paired:
            # The sides are neither paired nor independent, so no interval would be right.
            finding = Finding(finding.outcome, finding.estimate, note=finding.note)
    if claim.method == "every" and finding.outcome == "holds" and any(s.missing for s in sides):
        finding = replace(finding, outcome="undecided", note="some replicates have no value")
    return *sides, finding
