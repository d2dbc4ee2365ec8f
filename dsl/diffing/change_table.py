"""Lays the changes from one variant to several others side by side."""

from collections.abc import Sequence
from dataclasses import dataclass

from ..source import Span
from .changes import Change
from .differences import Difference
from .reach import GROUPS, Group

ABSENT = "(none)"
_ELSEWHERE = "(see other rows)"
_Row = tuple[Group, str, str | None, Span | None]


@dataclass(frozen=True)
class Row:
    """One thing that differs, as each variant has it."""

    group: Group
    what: str
    cells: tuple[str, ...]


def tabulate(variants: Sequence[Sequence[Change]]) -> list[Row]:
    """`variants` has the changes from the first variant to each of the others."""
    columns = [
        {_row(change, each): each for change in changes for each in _differences(change)}
        for changes in variants
    ]
    rows = []
    for row in dict.fromkeys(row for column in columns for row in column):
        group, what, before, span = row
        cells = [before or ABSENT]
        for column in columns:
            if row in column:
                cells.append((column[row].after or ABSENT) + column[row].note)
            else:
                touched = any(_overlap(span, other[3]) for other in column)
                cells.append(_ELSEWHERE if touched else cells[0])
        rows.append(Row(group, what, tuple(cells)))
    return sorted(rows, key=lambda row: GROUPS.index(row.group))


def _differences(change: Change) -> Sequence[Difference]:
    return change.differences or [Difference("random numbers", "as drawn", "drawn otherwise")]


def _row(change: Change, difference: Difference) -> _Row:
    what = f"{change.key} {difference.what}".removesuffix(" =").strip()
    if (change.key.kind, difference.what) == ("param", "value"):
        what = change.key.subject
    if change.kind == "renamed":
        what = f"name of {difference.what} {difference.before}"
    what += f", where {change.where}" * bool(change.where)
    return change.group, what, difference.before, difference.quoted or difference.before_span


def _overlap(first: Span | None, second: Span | None) -> bool:
    if first is None or second is None or first.source != second.source:
        return False
    return first.start < second.end and second.start < first.end
