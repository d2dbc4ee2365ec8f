"""Reads the columns of a CSV file that a spec names."""

import csv
from collections.abc import Mapping

from .source import Source, Span
from .types import Enum, Number, Real, Type


def read_columns(
    source: Source, columns: Mapping[str, Type], declaration: Span
) -> dict[str, tuple[Number, ...]]:
    """Each declared column's values, of which there is at least one."""
    rows = list(csv.DictReader(source.lines))

    def cell(text: str, type: Type) -> Number:
        if isinstance(type, Enum):
            return type.labels.index(text)
        return float(text) if isinstance(type, Real) else int(text)

    return {name: tuple(cell(row[name], type) for row in rows) for name, type in columns.items()}
