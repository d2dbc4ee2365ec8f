"""The results of one job, and how they are taken from a machine."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from itertools import product
from typing import Any

import numpy as np
from numpy.typing import NDArray

from ..dsl import model
from .jobs import Job
from .lowering import summaries
from .machine import Machine

_PARTS = ("curve", "means", "short", "kept")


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
class Chunk:
    job: Job
    measures: Mapping[str, Measured]
    quantities: NDArray[np.float64]
    """By replicate, the values of `Model.quantities`."""
    criteria: Mapping[str, NDArray[np.float64]]
    """For each phase with an `until`, by replicate: whether it was reached, and the phase's
    length. Both are NaN if the phase did not run."""


def run_job(job: Job, machine: Machine) -> Chunk:
    """In lock step the lanes run together, and otherwise in turn."""
    checked = machine.model
    keys: list[object] = [
        "subjects",
        *((p, m.name) for m in checked.measures for p in (*_PARTS, "values")),
    ]
    together = job.lanes if machine.unit.build.lockstep else 1
    taken: dict[object, list[NDArray[np.int64]]] = {key: [] for key in keys}
    width = len(checked.quantities) + len(summaries.outcomes(checked))
    machine.set("skipped", job.lanes - 1)
    for lane in range(0, job.lanes, together):
        machine.set("subjects done", 0)
        for part, measure in product(_PARTS, checked.measures):
            machine.set((part, measure.name), 0)
        machine.call("run", job.first + lane, job.count // job.lanes)
        used: dict[object, int] = {"subjects": job.count // job.lanes * width}
        for m in checked.measures:
            used["values", m.name] = int(machine.named(("kept", m.name)).max()) * (
                summaries.HEADER + m.cells
            )
        for key in keys:
            cells = machine.named(key)[..., : used.get(key)]
            taken[key].append(np.broadcast_to(cells, (together, cells.shape[-1])).copy())
    lanes = {key: _stacked(parts) for key, parts in taken.items()}
    dealt = lanes["subjects"].view(np.float64).reshape(job.lanes, job.count // job.lanes, width)
    subjects = dealt.swapaxes(0, 1).reshape(job.count, width)
    known, criteria = len(checked.quantities), [p.name for p in checked.phases if p.until]
    phases, with_rows = max(1, len(checked.phases)), bool(machine.get("keep rows"))
    return Chunk(
        job,
        {m.name: _measured(m, lanes, phases, with_rows) for m in checked.measures},
        subjects[:, :known],
        {name: subjects[:, known + 2 * at :][:, :2] for at, name in enumerate(criteria)},
    )


def _stacked(parts: Sequence[NDArray[np.int64]]) -> NDArray[np.int64]:
    """A row for each lane, filled out with zeros."""
    if len(parts) == 1:
        return parts[0]
    whole = np.zeros((len(parts), max(part.shape[1] for part in parts)), np.int64)
    for row, [part] in zip(whole, parts, strict=True):
        row[: len(part)] = part
    return whole


def _measured(
    measure: model.Measure, lanes: Mapping[object, NDArray[np.int64]], phases: int, with_rows: bool
) -> Measured:
    name, rows = measure.name, None
    curve, means = (
        _moments(lanes[part, name], phases, measure.cells) for part in ("curve", "means")
    )
    if with_rows:
        width = summaries.HEADER + measure.cells
        held = zip(lanes["values", name], lanes["kept", name], strict=True)
        tables = [cells[: kept * width].reshape(-1, width) for cells, [kept] in held]
        table = np.concatenate(tables)
        if len(tables) > 1:
            table = table[np.argsort(table[:, summaries.REPLICATE], kind="stable")]
        replicate, phase, period, steps, short = table.T[: summaries.HEADER]
        rows = Rows(
            replicate, phase, period, steps, short, table[:, summaries.HEADER :].view(np.float64)
        )
    first = Moments(*(each.sum(0) for each in (means.count, means.mean, means.squares)))
    return Measured(curve, first, int(lanes["short", name].sum()), rows)


@np.errstate(all="ignore")
def _moments(lanes: NDArray[np.int64], phases: int, cells: int) -> Moments:
    """Join the lanes' sums, taking deviations from one of their means so that little is lost."""
    width = phases * cells * summaries.MOMENTS
    table = lanes[:, : lanes.shape[1] // width * width].view(np.float64)
    table = table.reshape(len(lanes), -1, phases, cells, summaries.MOMENTS)
    used = np.flatnonzero(table[..., 0].any((0, 2, 3)))
    count, shift, total, squares = table[:, : used[-1] + 1 if len(used) else 0].transpose(
        4, 0, 1, 2, 3
    )
    gap = total / np.maximum(count, 1)
    means, within = shift + gap, np.maximum(squares - total * gap, 0)
    centre = np.where(count > 0, means, -np.inf).max(0)
    centre, whole = np.where(np.isfinite(centre), centre, 0), sum(count[1:], count[0])
    offsets = means - centre
    offset = sum(count * offsets) / np.maximum(whole, 1)
    return Moments(
        whole, centre + offset, sum(within + count * (offsets - offset) ** 2, np.zeros_like(centre))
    )
