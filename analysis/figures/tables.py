"""A measure as one array over factors, sweeps, phases and cells, which figures then slice."""

import math
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import product
from typing import Any, Literal

import numpy as np

from ...dsl import model, terms, tree, types
from ...dsl.experiment import Experiment
from ...interpreter.runner import Moments
from ..results import Results
from ..summaries import Estimate, Group, Reals
from .style import words

OVERALL = "all phases"
"""Beside the phases, for a published value that is of them all. No phase can have this name."""


@dataclass(frozen=True, eq=False)
class Axis:
    kind: Literal["factor", "sweep", "phase", "cell"]
    name: str
    labels: tuple[str, ...]

    def __len__(self) -> int:
        return len(self.labels)

    @cached_property
    def numbers(self) -> list[float] | None:
        if not all(label.lstrip("-")[:1].isdigit() for label in self.labels):
            return None
        try:
            return list(map(float, self.labels))
        except ValueError:
            return None

    @cached_property
    def texts(self) -> list[str]:
        numbers = self.numbers
        return [f"{n:.12g}" for n in numbers] if numbers else list(map(words, self.labels))


Place = Mapping[Axis, int]
"""A position on some axes. Those that are not named are at their first."""


class Table:
    """Of the conditions in which a measure has one period and one number of dimensions."""

    def __init__(self, results: Results, groups: Sequence[Group], measure: model.Measure) -> None:
        self.name, self.measure, self.groups = measure.name, measure, groups
        shapes = list({id(s): s for s in (g.measures[self.name].shape for g in groups)}.values())
        self.shape = shapes[0]
        self.conditions = [
            Axis("factor" if name in results.factors else "sweep", name, labels)
            for name in groups[0].labels
            if (labels := _ordered([[group.labels[name] for group in groups]]))
        ]
        phases = {name: number for shape in shapes for name, number in shape.phases.items()}
        self.phase = Axis("phase", "phase", (*sorted(phases, key=phases.__getitem__), OVERALL))
        self.cells = [
            Axis("cell", own, _ordered(shape.dimensions[at] for shape in shapes))
            for at, own in enumerate(_index_names(measure, any(self.shape.instances)))
        ]
        self.axes = [*self.conditions, self.phase, *self.cells]
        self._positions = {a: {label: n for n, label in enumerate(a.labels)} for a in self.axes}
        self._groups = {tuple(self.condition(group.labels).values()): group for group in groups}
        self._curves: dict[tuple[int, str], tuple[Reals, ...]] = {}
        means = self._gather()
        self.mean, self.n, (self.low, self.high) = means.mean, means.n, means.interval()
        self.published = np.full((2, *self.mean.shape), np.nan)
        """The ends of a published range, which are equal for a value."""

    def _gather(self) -> Estimate:
        found = np.zeros((3, *map(len, self.axes)))
        for where, group in self._groups.items():
            summary = group.measures[self.name]
            own = zip(self.cells, summary.shape.dimensions, strict=True)
            cells = [[self._positions[axis][label] for label in labels] for axis, labels in own]
            for phase in summary.shape.phases:
                part: Any = (slice(None), *where, self._positions[self.phase][phase])
                moments = summary.mean(phase).moments.stacked()
                found[part][np.ix_(range(3), *cells)] = moments.reshape(3, *map(len, cells))
        return Estimate(Moments(*found), 0)

    def condition(self, labels: model.Selection) -> dict[Axis, int]:
        return {axis: self._positions[axis][labels[axis.name]] for axis in self.conditions}

    def group(self, place: Place) -> Group | None:
        return self._groups.get(tuple(place.get(axis, 0) for axis in self.conditions))

    def index(self, place: Place) -> tuple[int, ...]:
        return tuple(place.get(axis, 0) for axis in self.axes)

    def along(self, values: Any, place: Place, *axes: Axis) -> Reals:
        """A slice of one of the table's arrays, with these axes in this order."""
        index = dict(zip(self.axes, self.index(place), strict=True))
        grid = dict(zip(axes, np.ix_(*(range(len(axis)) for axis in axes)), strict=True))
        return np.asarray(values[tuple({**index, **grid}.values())], float)

    def curve(self, place: Place) -> Reals:
        """The mean, the ends of its interval, and n, each by period."""
        group, phase = self.group(place), self.phase.labels[place[self.phase]]
        if not group or phase not in (summary := group.measures[self.name]).shape.phases:
            return np.empty((4, 0))
        cell = 0
        for axis, labels in zip(self.cells, summary.shape.dimensions, strict=True):
            if (label := axis.labels[place.get(axis, 0)]) not in labels:
                return np.empty((4, 0))
            cell = cell * len(labels) + labels.index(label)
        if (id(group), phase) not in self._curves:
            found = summary.curve(phase)
            self._curves[id(group), phase] = found.mean, *found.interval(), found.n.astype(float)
        return np.stack([each[:, cell] for each in self._curves[id(group), phase]])

    @property
    def phases(self) -> list[int]:
        """The positions of the phases that have any value."""
        others = tuple(n for n, axis in enumerate(self.axes) if axis is not self.phase)
        return np.flatnonzero(self.n.any(axis=others)).tolist()

    @property
    def varying(self) -> list[Axis]:
        return [a for a in self.axes if len(self.phases if a is self.phase else a) > 1]

    def places(self, axes: Sequence[Axis]) -> Iterator[dict[Axis, int]]:
        """Each combination of some axes at which there is a value."""
        phases = self.phases
        ranges = [phases if axis is self.phase else range(len(axis)) for axis in axes]
        for positions in product(*ranges):
            place = dict(zip(axes, positions, strict=True))
            if self.n[tuple(place.get(axis, slice(None)) for axis in self.axes)].any():
                yield {self.phase: phases[0]} | place

    @property
    def size(self) -> int:
        return math.prod(map(len, self.cells))

    @property
    def proportion(self) -> bool:
        return _is_truth(self.measure.value)

    def quantity(self, phases: Sequence[model.Phase], node: tree.Measure) -> str:
        """The name, with such a unit as the spec implies."""
        name, value, period = words(self.name), _bare(self.measure.value), self.shape.period
        if self.proportion:
            return f"{name} (proportion)"
        match node.value:
            case tree.Call(tree.Name("sum" | "count")) if self.shape.unit in ("step", "trial"):
                return f"{name} per {period}"
            case tree.Binary(tree.Number("100"), "*", tree.Call(tree.Name("mean"))):
                if any(_is_truth(t) for t in terms.walk(value) if isinstance(t, terms.Aggregate)):
                    return f"{name} (%)"
        unit = ""
        if isinstance(value, terms.Aggregate) and value.name == "latency":
            unit = "steps"
        elif isinstance(value, terms.Progress):
            unit = next(f"{each.unit}s" for each in phases if each.number == value.phase)
        return f"{name} ({unit})" if unit not in ("", name) else name


def _is_truth(term: terms.Term) -> bool:
    """Whether a mean of it is a share of cases."""
    match term := _bare(term):
        case terms.Aggregate(name="mean", value=inner) | terms.Rank(value=inner):
            return _is_truth(inner)
    return term.type == types.BOOL


def _bare(term: terms.Term) -> terms.Term:
    """Without its conversion to a real number."""
    return term.operands[0] if isinstance(term, terms.Op) and term.name == "real" else term


def _index_names(measure: model.Measure, instances: bool) -> list[str]:
    """The name of a type says more than one letter does, unless several indices share it."""
    kinds = [getattr(binder.type, "name", "").lower() for binder in measure.binders]
    nameless = "instance" if instances and len(kinds) == 1 else "index"
    return [
        kind if kind and len(own) < 2 and kinds.count(kind) == 1 else own or nameless
        for binder, kind in zip(measure.binders, kinds, strict=True)
        for own in [binder.name.strip("_")]
    ]


def _ordered(lists: Iterable[Iterable[str]]) -> tuple[str, ...]:
    return tuple(dict.fromkeys(label for labels in lists for label in labels))


def title(place: Place, axes: Sequence[Axis]) -> str:
    return ", ".join(f"{words(axis.name)}: {axis.texts[place[axis]]}" for axis in axes)


def tables(experiment: Experiment, results: Results, name: str) -> Iterator[tuple[Table, str]]:
    """With what to call their values. Conditions that define a measure otherwise are kept apart
    if their values would not be comparable."""
    alike: dict[object, list[Group]] = {}
    for group in results.groups:
        if summary := group.measures.get(name):
            shape = summary.shape
            alike.setdefault((shape.period, len(shape.dimensions)), []).append(group)
    for groups in alike.values():
        condition = next(c for c in experiment.conditions() if c.labels == groups[0].labels)
        checked = experiment.model(condition)
        nodes = experiment.declarations(condition.levels)
        node = next(n for n in nodes if isinstance(n, tree.Measure) and n.name.text == name)
        table = Table(results, groups, next(m for m in checked.measures if m.name == name))
        yield table, table.quantity(checked.phases, node)
