"""What is known of each condition's measures and criteria, without the rows."""

from collections.abc import Mapping
from dataclasses import dataclass
from itertools import compress, product

import numpy as np
from numpy.typing import NDArray

from ..dsl import model, types
from ..dsl.model import Selection
from ..interpreter.runner import Moments
from .instances import instance_dimensions

Reals = NDArray[np.float64]


@dataclass(frozen=True)
class Estimate:
    """Means over replicates, as arrays of one shape. What cannot be known is NaN."""

    moments: Moments
    replicates: int

    @property
    def n(self) -> NDArray[np.int64]:
        return self.moments.count.astype(np.int64)

    @property
    def missing(self) -> NDArray[np.int64]:
        return self.replicates - self.n

    @property
    def mean(self) -> Reals:
        return np.where(self.n > 0, self.moments.mean, np.nan)

    @property
    def sd(self) -> Reals:
        return np.sqrt(self.moments.squares / np.where(self.n > 1, self.n - 1, np.nan))

    @property
    def se(self) -> Reals:
        return self.sd / np.sqrt(np.maximum(self.n, 1))

    def interval(self, confidence: float = 0.95) -> tuple[Reals, Reals]:
        """Student's t interval for the mean."""
        from scipy.special import stdtrit

        # The quantile is slow, and most cells have the same count.
        counts, places = np.unique(self.n, return_inverse=True)
        quantiles = stdtrit(np.maximum(counts - 1, 1), (1 + confidence) / 2)
        reach = quantiles[places].reshape(self.n.shape) * self.se
        return self.mean - reach, self.mean + reach


@dataclass(frozen=True)
class Shape:
    """How a measure is laid out in cells and in time."""

    name: str
    unit: str
    """`step`, `trial`, `phase` or `run`. A period is `length` of these."""
    length: int
    phases: Mapping[str, int]
    """Those in which it is taken, with their numbers. A measure of the run has one, called ``."""
    dimensions: tuple[tuple[str, ...], ...]
    """The labels along each dimension. Cells are flat, with the last running fastest."""
    instances: tuple[str, ...]
    indices: tuple[str, ...]
    """For each cell, its `instance` and `index` in the tidy rows."""
    labels: tuple[str, ...]
    """For each cell, all its indices, as in `2/left_hand`. A scalar has one empty label."""

    @property
    def period(self) -> str:
        """As a spec would write it after `per`."""
        return self.unit if self.length == 1 else f"{self.length} {self.unit}s"


def shapes(checked: model.Model) -> dict[str, Shape]:
    found: dict[str, Shape] = {}
    whose = instance_dimensions(checked.measures)
    for measure in checked.measures:
        period, domains = measure.period, [binder.type for binder in measure.binders]
        phases = {each.name: each.number for each in checked.phases if each.number in period.phases}
        dimensions = tuple(tuple(types.cell_labels([domain])) for domain in domains)
        cells, others = list(product(*dimensions)), [not each for each in whose[measure.name]]
        found[measure.name] = Shape(
            measure.name,
            period.unit,
            period.length,
            {"": 0} if period.unit == "run" else phases,
            dimensions,
            tuple("/".join(compress(cell, whose[measure.name])) for cell in cells),
            tuple("/".join(compress(cell, others)) for cell in cells),
            tuple(map("/".join, cells)),
        )
    return found


@dataclass(frozen=True)
class Summary:
    """One measure in one condition. Short blocks are counted, and are otherwise left out."""

    shape: Shape
    replicates: int
    by_period: Moments
    by_phase: Moments
    short_blocks: int

    def mean(self, phase: str = "") -> Estimate:
        """By cell: of each replicate's mean over the periods of a phase."""
        return Estimate(self.by_phase[self.shape.phases[phase]], self.replicates)

    def curve(self, phase: str = "") -> Estimate:
        """By period and cell, up to the last period of a phase that has a value."""
        moments = self.by_period[:, self.shape.phases[phase]]
        used = np.flatnonzero(moments.count.any(axis=1))
        return Estimate(moments[: used[-1] + 1 if len(used) else 0], self.replicates)


@dataclass(frozen=True)
class Criterion:
    """How the subjects fared in a phase with an `until`. Those `absent` never began it."""

    phase: str
    unit: str
    reached: int
    missed: int
    absent: int
    length: float | None
    """The mean number of steps or trials, among those who reached it."""


@dataclass(frozen=True)
class Group:
    """The subjects of one condition. `labels` has each factor's level and each swept value."""

    labels: Selection
    replicates: int
    measures: Mapping[str, Summary]
    criteria: Mapping[str, Criterion]


def describe(labels: Selection) -> str:
    return ", ".join(f"{name} = {label}" for name, label in labels.items())
