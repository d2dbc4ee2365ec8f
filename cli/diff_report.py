"""What `diff` says of the changes between sides, as a page and as data for JSON."""

from collections.abc import Iterator, Sequence
from itertools import groupby

from ..analysis.comparing.sides import Side
from ..dsl.diffing.change_table import tabulate
from ..dsl.diffing.changes import Change
from ..dsl.diffing.differences import clipped
from ..dsl.source import NOWHERE, Span
from .diff_page import Block, Excerpt, Heading, Line, Table

_MOST_EXCERPTS = 8


def place(side: Side, span: Span) -> str:
    """A value from the command line has no line."""
    if span == NOWHERE:
        return "the default"
    return side.label if _typed(span) else f"{side.file(span)}:{span.line}"


def _typed(span: Span) -> bool:
    return span.source.path.startswith(("--set ", "--sweep"))


def changes_page(first: Side, second: Side, changes: Sequence[Change]) -> Iterator[Block]:
    count = f"{len(changes)} change{'s' * (len(changes) != 1)}" if changes else "the same"
    yield Line(f"{first.label} -> {second.label}: {count}", style="bold")
    for group, some in groupby(changes, lambda change: change.group):
        yield Heading(group.capitalize())
        for change in some:
            yield from _change(first, second, change)


def _change(first: Side, second: Side, change: Change) -> Iterator[Block]:
    yield Line(change.summary + f" (where {change.where})" * bool(change.where), 1, "bold")
    sides = zip((first, second), _locations(change), strict=True)
    remarks = [" -> ".join(place(side, span) for side, span in sides if span)]
    remarks += ["changes random draws"] * change.draws
    if change.group != "analysis" or change.measures:
        remarks.append(f"reaches {', '.join(change.measures) or 'no measure'}")
    yield Line("; ".join(remarks), 2, "dim")
    spans = [
        (sign, span)
        for each in change.differences[:_MOST_EXCERPTS]
        for sign, span in (("-", each.before_span), ("+", each.after_span))
        if span and span.text.strip()
    ]
    if spans and change.kind != "renamed" and not any(_typed(s) for _, s in spans):
        yield Excerpt(list(dict.fromkeys(spans)))
    if (more := len(change.differences) - _MOST_EXCERPTS) > 0:
        yield Line(f"and {more} more; `--format json` has them all", 2, "dim")


def _locations(change: Change) -> tuple[Span | None, Span | None]:
    """Where the first difference is, or else the declaration."""
    for each in change.differences[:1]:
        return each.before_span or change.before, each.after_span or change.after
    return change.before, change.after


def table_page(sides: Sequence[Side], changes: Sequence[Sequence[Change]]) -> Iterator[Block]:
    rows = tabulate(changes)
    count = f"{len(rows)} difference{'s' * (len(rows) != 1)}" if rows else "the same"
    yield Line(f"{len(sides)} variants: {count}", style="bold")
    for group, some in groupby(rows, lambda row: row.group):
        yield Heading(group.capitalize())
        cells = [[row.what, *map(clipped, row.cells)] for row in some]
        yield Table(["", *(side.label for side in sides)], cells)


def location(side: Side, span: Span | None) -> dict[str, object] | None:
    if span is None or span == NOWHERE:
        return None
    line, column = span.source.position(span.end)
    start = {"file": side.file(span), "line": span.line, "column": span.column}
    return {**start, "end_line": line, "end_column": column}


def change_data(first: Side, second: Side, change: Change) -> dict[str, object]:
    return {
        "kind": change.kind,
        "group": change.group,
        "declaration": change.key.kind,
        "name": change.key.subject,
        "summary": change.summary,
        "where": change.where or None,
        "measures": list(change.measures),
        "changes_draws": change.draws,
        "first": location(first, change.before),
        "second": location(second, change.after),
        "differences": [
            {
                "what": each.what,
                "first": each.before,
                "second": each.after,
                "first_at": location(first, each.before_span),
                "second_at": location(second, each.after_span),
            }
            for each in change.differences
        ],
    }
