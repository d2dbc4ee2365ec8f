"""Lays a run's values out as tidy rows, in order of condition, replicate, measure and time."""

import warnings
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from ..dsl import model, types
from ..dsl.experiment import Condition, Experiment
from ..interpreter.runner import Chunk
from .csv_text import joined, lead, line, packed, spelt, texts
from .summaries import Reals, shapes

Columns = Mapping[str, NDArray[Any]]
"""Tidy rows by column. Text is held as objects and is `` where there is none; missing is NaN."""
Whole = NDArray[np.int64]
FIXED = ("replicate", "measure", "instance", "index", "phase", "period", "steps", "value")
_KINDS = ("whole", "text", "text", "text", "text", "whole", "whole", "real")
_DTYPES: Mapping[str, Any] = {"text": object, "whole": np.int64, "real": np.float64}
_BATCH = 32_768


def headings(factors: Iterable[str], sweeps: Iterable[str], fixed: Sequence[str]) -> dict[str, str]:
    """The column of each factor and swept parameter, with a prefix where its name is taken."""
    prefixes = dict.fromkeys(factors, "factor_") | dict.fromkeys(sweeps, "param_")
    found: dict[str, str] = {}
    for name, prefix in prefixes.items():
        heading = name
        while heading in fixed or (heading != name and heading in [*prefixes, *found.values()]):
            heading = prefix + heading
        found[name] = heading
    return found


class _Names:
    """The text of one model's rows. A series is one cell of one measure."""

    def __init__(self, checked: model.Model) -> None:
        self.shapes = shapes(checked)
        series = [
            (shape.name, *cell)
            for shape in self.shapes.values()
            for cell in zip(shape.instances, shape.indices, strict=True)
        ]
        self.series = np.array(series, object).reshape(-1, 3)
        self.series_csv = texts(map(lead, series))
        self.phases = np.array([*(phase.name for phase in checked.phases), ""], object)
        self.phases_csv = texts(lead([name]) for name in self.phases)


@dataclass(frozen=True)
class Batch:
    """Some rows of one condition. The rows of a period share its entry in the first four arrays."""

    condition: Condition
    names: _Names
    replicate: Whole
    phase: Whole
    period: Whole
    steps: Whole
    cells: Whole
    """By period, how many rows it has."""
    series: Whole
    value: Reals


class Tidy:
    def __init__(self, experiment: Experiment) -> None:
        self.experiment = experiment
        self.headings = headings(experiment.crossing[0], experiment.axes, FIXED)
        self.kinds = dict.fromkeys(self.headings.values(), "text")
        """For each column: `text`, `whole` or `real`."""
        for sweep in experiment.base_model(experiment.crossing[0]).sweeps:
            if types.is_number(type := sweep.variable.type):
                kind = "whole" if types.is_whole(type) else "real"
                self.kinds[self.headings[sweep.variable.name]] = kind
        self.kinds |= zip(FIXED, _KINDS, strict=True)
        self._names: dict[int, _Names] = {}

    def batches(self, chunk: Chunk) -> Iterator[Batch]:
        """Small enough that writing them needs little memory."""
        checked = self.experiment.model(chunk.job.condition)
        if id(checked) not in self._names:
            self._names[id(checked)] = _Names(checked)
        names = self._names[id(checked)]
        tables = [rows for name in names.shapes if (rows := chunk.measures[name].rows)]
        if not tables:
            return
        replicate, phase, period, steps, values = (
            np.concatenate([getattr(rows, part).ravel() for rows in tables])
            for part in ("replicate", "phase", "period", "steps", "values")
        )
        lengths, widths = np.array([rows.values.shape for rows in tables]).T
        whole_run = np.array([shape.unit == "run" for shape in names.shapes.values()])
        phase[whole_run.repeat(lengths)] = -1
        cells, first_series = widths.repeat(lengths), (widths.cumsum() - widths).repeat(lengths)
        first_value = cells.cumsum() - cells
        order = np.argsort(replicate, kind="stable")
        cuts = np.flatnonzero(np.diff(cells[order].cumsum() // _BATCH)) + 1
        for part in np.split(order, cuts) if len(order) else ():
            counts = cells[part]
            starts, places = counts.cumsum() - counts, np.arange(counts.sum())
            yield Batch(
                chunk.job.condition,
                names,
                replicate[part],
                phase[part],
                period[part],
                steps[part],
                counts,
                (first_series[part] - starts).repeat(counts) + places,
                values[(first_value[part] - starts).repeat(counts) + places] + 0.0,
            )

    def columns(self, chunks: Iterable[Chunk]) -> Columns:
        parts = [self._columns(batch) for chunk in chunks for batch in self.batches(chunk)]
        return {
            name: np.concatenate([np.zeros(0, _DTYPES[kind]), *(part[name] for part in parts)])
            for name, kind in self.kinds.items()
        }

    def _columns(self, batch: Batch) -> Columns:
        return {name: values[places] for name, (values, places) in self.coded(batch).items()}

    def coded(self, batch: Batch) -> dict[str, tuple[NDArray[Any], Whole]]:
        """Each column as some values, and for each row its place among them."""
        found, condition, rows = {}, batch.condition, len(batch.value)
        for name, heading in self.headings.items():
            kind = self.kinds[heading]
            value = condition.labels[name] if kind == "text" else condition.point[name]
            found[heading] = np.array([value], _DTYPES[kind]), np.zeros(rows, np.int64)
        period = np.arange(len(batch.cells)).repeat(batch.cells)
        fixed = [
            (batch.replicate, period),
            *((words, batch.series) for words in batch.names.series.T),
            (batch.names.phases[batch.phase], period),
            (batch.period, period),
            (batch.steps, period),
            (batch.value, np.arange(rows)),
        ]
        return found | dict(zip(FIXED, fixed, strict=True))

    def csv_header(self) -> bytes:
        return line(self.kinds)

    def csv(self, chunk: Chunk) -> Iterator[bytes]:
        return map(_csv, self.batches(chunk))


def _csv(batch: Batch) -> bytes:
    names = batch.names
    when = joined(names.phases_csv[batch.phase], spelt(batch.period), spelt(batch.steps))
    return packed(
        spelt(batch.replicate, before=lead(batch.condition.labels.values())).repeat(batch.cells),
        names.series_csv.take(batch.series),
        when.repeat(batch.cells),
        spelt(batch.value, "\n"),
    )


def read_csv(path: Path, kinds: Mapping[str, str]) -> Columns:
    """The rows that `Tidy.csv` wrote. `kinds` is `Tidy.kinds`."""
    layout = [(name, _DTYPES[kind]) for name, kind in kinds.items()]
    readers: dict[int | str, Any] = {
        at: lambda text: text.removeprefix("'")
        for at, kind in enumerate(kinds.values())
        if kind == "text"
    }
    readers[len(kinds) - 1] = lambda text: float(text or "nan")
    with warnings.catch_warnings(action="ignore"):  # That there are no rows.
        table = np.loadtxt(
            path, layout, None, ",", readers, 1, ndmin=1, encoding="utf-8", quotechar='"'
        )
    return {name: table[name].copy() for name in kinds}
