"""Lays a run's values out as tidy rows, in order of condition, replicate, measure and time."""

import re
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from ..dsl import model, types
from ..dsl.experiment import Condition, Experiment
from ..interpreter.runner import Chunk
from .summaries import Reals, shapes

Columns = Mapping[str, NDArray[Any]]
"""Tidy rows by column. Text is held as objects and is `` where there is none; missing is NaN."""
Whole = NDArray[np.int64]
FIXED = ("replicate", "measure", "instance", "index", "phase", "period", "steps", "value")
_KINDS = (np.int64, object, object, object, object, np.int64, np.int64, np.float64)
_BATCH = 32_768
_NUMBER = re.compile(r"-?\d+(\.\d+)?(e[-+]?\d+)?")


def csv_field(text: str) -> str:
    """Quoted if need be. A spreadsheet takes what starts with `'` as text, not as a formula."""
    if text.lstrip(" ").startswith(tuple("=+-@\t\r")) and not _NUMBER.fullmatch(text):
        text = f"'{text}"
    return '"{}"'.format(text.replace('"', '""')) if re.search('[",;\t\r\n]', text) else text


def csv_number(value: float) -> str:
    """The shortest text that reads back as the same number."""
    return "" if value != value else repr(value).removesuffix(".0")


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
        self.series_csv = _texts(",".join(map(csv_field, each)) + "," for each in series)
        self.phases = np.array([*(phase.name for phase in checked.phases), ""], object)
        self.phases_csv = _texts(f"{name}," for name in self.phases)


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
        self.kinds: dict[str, Any] = dict.fromkeys(self.headings.values(), object)
        for sweep in experiment.base_model(experiment.crossing[0]).sweeps:
            if types.is_number(type := sweep.variable.type):
                kind = np.int64 if types.is_whole(type) else np.float64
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
                *(each[part] for each in (replicate, phase, period, steps)),
                counts,
                (first_series[part] - starts).repeat(counts) + places,
                values[(first_value[part] - starts).repeat(counts) + places] + 0.0,
            )

    def columns(self, chunks: Iterable[Chunk]) -> Columns:
        parts = [self.batch_columns(batch) for chunk in chunks for batch in self.batches(chunk)]
        return {
            name: np.concatenate([np.zeros(0, kind), *(part[name] for part in parts)])
            for name, kind in self.kinds.items()
        }

    def batch_columns(self, batch: Batch) -> Columns:
        found, condition = {}, batch.condition
        for name, heading in self.headings.items():
            kind = self.kinds[heading]
            value = condition.labels[name] if kind is object else condition.point[name]
            found[heading] = np.array([value], kind).repeat(len(batch.value))
        periods = batch.replicate, batch.names.phases[batch.phase], batch.period, batch.steps
        replicate, *when = (each.repeat(batch.cells) for each in periods)
        fixed = replicate, *batch.names.series[batch.series].T, *when, batch.value
        return found | dict(zip(FIXED, fixed, strict=True))

    def csv_header(self) -> bytes:
        return (",".join(self.kinds) + "\n").encode()

    def csv(self, chunk: Chunk) -> Iterator[bytes]:
        return map(_csv, self.batches(chunk))


def _csv(batch: Batch) -> bytes:
    """Each distinct piece of text is made once. Lines are laid out at a fixed width from those
    pieces, and the padding is then dropped."""
    lead = "".join(f"{csv_field(label)}," for label in batch.condition.labels.values())
    when = _joined(
        batch.names.phases_csv[batch.phase], _spelt(batch.period, ","), _spelt(batch.steps, ",")
    )
    lines = _joined(
        _spelt(batch.replicate, ",", lead).repeat(batch.cells),
        batch.names.series_csv.take(batch.series),
        when.repeat(batch.cells),
        _spelt(batch.value, "\n"),
    )
    return lines.tobytes().replace(b"\0", b"")


def _texts(texts: Iterable[str]) -> NDArray[np.bytes_]:
    return np.array([text.encode() for text in texts], np.bytes_)


def _spelt(numbers: NDArray[Any], after: str, before: str = "") -> NDArray[np.bytes_]:
    distinct, places = np.unique(numbers, return_inverse=True)
    return _texts(before + csv_number(each) + after for each in distinct.tolist()).take(places)


def _joined(*parts: NDArray[np.bytes_]) -> NDArray[np.bytes_]:
    lines = np.empty(len(parts[0]), [(f"f{at}", part.dtype) for at, part in enumerate(parts)])
    for at, part in enumerate(parts):
        lines[f"f{at}"] = part
    return lines.view(f"S{lines.itemsize}")
