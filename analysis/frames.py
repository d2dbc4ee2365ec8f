"""Tidy tables of results, which convert to NumPy, pandas and Arrow."""

from collections.abc import Iterator, Mapping
from typing import Any

import numpy as np
from numpy.typing import NDArray

from ..dsl.diagnostics import UsageError, listing, suggestion
from .extras import extra
from .results import Results
from .summaries import Estimate
from .tidy import Columns, headings

_CELL = ("measure", "instance", "index", "phase")
_REALS, _COUNTS = ("mean", "se", "low", "high"), ("n", "missing")


class Frame:
    """Columns by name. Where there is no text or no value, NumPy has `` or NaN, and the others
    have their own mark for what is missing."""

    def __init__(self, columns: Columns) -> None:
        self.columns = columns

    def __len__(self) -> int:
        return len(self.columns["measure"])

    def __getitem__(self, name: str) -> NDArray[Any]:
        if name not in self.columns:
            advice = suggestion(str(name), self.columns) or f"there is {listing(self.columns)}"
            raise UsageError(f"there is no column `{name}`; {advice}")
        return self.columns[name]

    def __iter__(self) -> Iterator[str]:
        return iter(self.columns)

    def to_numpy(self) -> NDArray[np.void]:
        """A structured array."""
        table = np.empty(len(self), [(name, each.dtype) for name, each in self.columns.items()])
        for name, column in self.columns.items():
            table[name] = column
        return table

    def to_pandas(self) -> Any:
        pandas = extra("pandas", "pandas", "a data frame")
        return pandas.DataFrame(
            {
                name: pandas.array(_or_none(each), "string") if each.dtype == object else each
                for name, each in self.columns.items()
            }
        )

    def to_arrow(self) -> Any:
        pyarrow = extra("pyarrow", "parquet", "an Arrow table")
        return pyarrow.table(
            {
                name: pyarrow.array(_or_none(each), pyarrow.string())
                if each.dtype == object
                else pyarrow.array(each, mask=np.isnan(each))
                for name, each in self.columns.items()
            }
        )


def _or_none(texts: NDArray[Any]) -> NDArray[Any]:
    return np.where(texts == "", np.array(None), texts)


def summary_columns(results: Results, kinds: Mapping[str, str], by_period: bool) -> Columns:
    """The rows of `summary.csv`, or of `curves.csv`. `kinds` is `Tidy.kinds`."""
    whole = ("period",) * by_period
    names = headings(results.factors, results.sweeps, (*_CELL, *whole, *_REALS, *_COUNTS))
    layout: dict[str, Any] = {
        heading: {"text": object, "whole": np.int64, "real": np.float64}[kind]
        for heading, kind in zip(names.values(), kinds.values(), strict=False)
    }
    for group_of_columns, dtype in ((_CELL, object), (whole, np.int64), (_REALS, np.float64)):
        layout |= dict.fromkeys(group_of_columns, dtype)
    layout |= dict.fromkeys(_COUNTS, np.int64)
    parts = [[np.zeros(0, dtype)] for dtype in layout.values()]
    for group in results.groups:
        for summary in group.measures.values():
            shape = summary.shape
            for phase in shape.phases if not by_period or shape.unit in ("step", "trial") else ():
                estimate = summary.curve(phase) if by_period else summary.mean(phase)
                cell = (shape.name, shape.instances, shape.indices, phase)
                period = [np.arange(len(estimate.n))[:, None]] * by_period
                row = (*group.labels.values(), *cell, *period, *_figures(estimate))
                for part, dtype, values in zip(parts, layout.values(), row, strict=True):
                    part.append(np.broadcast_to(np.array(values, dtype), estimate.n.shape).ravel())
    return {name: np.concatenate(part) for name, part in zip(layout, parts, strict=True)}


def _figures(estimate: Estimate) -> tuple[NDArray[Any], ...]:
    return estimate.mean, estimate.se, *estimate.interval(), estimate.n, estimate.missing
