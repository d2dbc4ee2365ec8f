"""Reads the columns of a CSV file that a spec names, as a spreadsheet or a person saved it."""

import csv
import re
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from functools import lru_cache
from itertools import islice

from . import types
from .data_cells import BadCell, cell_reader, plain
from .diagnostics import Diagnostic, SpecError, error, listing, suggestion
from .source import Source, Span
from .types import Number, Type

# In a file of one column nothing shows the separator. The first is then taken, and it is not the
# comma, so that `0,5` stays one cell.
_SEPARATORS = ";,\t|"
_HEADER_WITHIN = 100
_MOST_PROBLEMS = 10
_FOOTERS = {"total", "totals", "grand_total", "sum", "mean", "average"}


@dataclass(frozen=True, slots=True)
class _Row:
    source: Source
    separator: str
    number: int
    """As a spreadsheet counts rows, from 1."""
    lines: range
    cells: list[str]

    @property
    def blank(self) -> bool:
        return not "".join(self.cells).strip()

    def cell(self, place: int) -> str:
        return self.cells[place].strip() if place < len(self.cells) else ""

    def span(self, place: int | None = None) -> Span:
        """Of the row or one cell. `csv` keeps no offsets, so they are found only for a message."""
        lines = self.source.lines
        start = sum(map(len, lines[: self.lines.start])) + self.lines.start
        text = "\n".join(lines[self.lines.start : self.lines.stop])
        if place is None:
            return Span(self.source, start, start + len(text))
        mark = re.escape(self.separator)
        cells = re.finditer(rf' *((?:"[^"]*")*[^{mark}]*){mark}?', text)
        found = next(islice(cells, place, None), None)
        first, last = found.span(1) if found else (len(text), len(text))
        return Span(self.source, start + first, start + last)


def read_columns(
    source: Source, columns: Mapping[str, Type], declaration: Span
) -> dict[str, tuple[Number, ...]]:
    """Each declared column's values, of which there is at least one."""
    return dict(_read(source, tuple(columns.items()), declaration))


# Every condition of an experiment is checked by itself, and most read the same file alike.
@lru_cache(maxsize=4)
def _read(
    source: Source, columns: tuple[tuple[str, Type], ...], declaration: Span
) -> dict[str, tuple[Number, ...]]:
    header, places = _header(source, [name for name, _ in columns], declaration)
    rows = _body(header, set(places.values()))
    semicolons = header.separator == ";" and len(header.cells) > 1
    found: dict[str, tuple[Number, ...]] = {}
    problems: list[Diagnostic] = []
    for name, type in columns:
        texts = [row.cell(places[name]) for row in rows]
        distinct = dict.fromkeys(texts)
        read, values, wrong = cell_reader(type, distinct, semicolons), {}, {}
        for text in distinct:
            try:
                values[text] = read(text)
            except BadCell as problem:
                wrong[text] = problem
            if len(wrong) == _MOST_PROBLEMS:
                break
        for text, cause in wrong.items():
            row, others = rows[texts.index(text)], texts.count(text) - 1
            message = f"row {row.number}, column `{name}`: {cause.message}"
            notes = (f"the column has {others:,} more like it",) * bool(others)
            related = ((declaration, f"`{name}` is declared as {types.describe(type)}"),)
            span = row.span(places[name])
            problems.append(
                Diagnostic(cause.code, message, span, cause.label, cause.hint, related, notes)
            )
        if not wrong:
            found[name] = tuple(values[text] for text in texts)
    if problems:
        raise SpecError(*sorted(problems, key=lambda each: each.span.start)[:_MOST_PROBLEMS])
    return found


def _rows(source: Source, separator: str, after: _Row | None = None) -> Iterator[_Row]:
    """From the top, where a title may hold any quotes, or else strictly from a header on."""
    skipped, number = (after.lines.stop, after.number) if after else (0, 0)
    lines = (f"{line}\n" for line in islice(source.lines, skipped, None))
    reader = csv.reader(lines, delimiter=separator, skipinitialspace=True, strict=bool(after))
    start = skipped
    try:
        for cells in reader:
            number, stop = number + 1, skipped + reader.line_num
            yield _Row(source, separator, number, range(start, stop), cells)
            start = stop
    except csv.Error:
        if after:
            row = _Row(source, separator, number + 1, range(start, start + 1), [])
            message = f"row {row.number} has a quote that does not close its cell, or a huge cell"
            hint = 'put the whole cell in quotes, and double any quote inside it: "a ""b"" c"'
            raise error("bad-data", message, row.span(), hint=hint) from None


def _header(source: Source, names: list[str], declaration: Span) -> tuple[_Row, dict[str, int]]:
    """The first row that names every column, by whichever separator, and each column's place."""
    related = [(declaration, "declared here")]
    tops = (islice(_rows(source, separator), _HEADER_WITHIN) for separator in _SEPARATORS)
    rows = [row for top in tops for row in top if not row.blank]
    if not rows:
        message = f"there is no header in the first {_HEADER_WITHIN} rows of this file"
        hint = f"start it with a row that names {listing(names)}"
        raise error("bad-data", message, Span(source, 0, 0), hint=hint, related=related)

    def likeness(row: _Row) -> tuple[int, int, int]:
        cells = set(map(plain, row.cells))
        return sum(plain(name) in cells for name in names), -row.lines.start, len(row.cells)

    header = max(rows, key=likeness)
    titles = [cell.strip() for cell in header.cells]
    places: dict[str, int] = {}
    for name in names:
        found = [at for at, title in enumerate(titles) if plain(title) == plain(name)]
        if sum(plain(other) == plain(name) for other in names) > 1:
            found = [at for at in found if titles[at] == name]
        if not found:
            near = suggestion(name, set(titles) - set(names))
            hint = f"row {header.number} is most like a header, and has {listing(titles)}"
            message = f"this file has no column `{name}`"
            raise error("bad-data", message, header.span(), near, hint, related)
        if len(found) > 1:
            message = f"row {header.number} has two columns called `{name}`"
            first = [(header.span(found[0]), "the first")]
            raise error("ambiguous-data", message, header.span(found[1]), "", "rename one", first)
        places[name] = found[0]
    return header, places


def _body(header: _Row, declared: set[int]) -> list[_Row]:
    """The rows of data. A row that might be a value, or might not, is refused."""
    rows: list[_Row] = []
    width, gap = len(header.cells), None
    for row in _rows(header.source, header.separator, header):
        if row.blank:
            gap = gap or row
            continue
        if gap and width == 1:
            message = f"row {gap.number} is empty, which in a single column may be a missing value"
            raise error("ambiguous-data", message, gap.span(), hint="fill it in, or delete it")
        if len(row.cells) > width and (
            "".join(row.cells[width:]).strip() or (rows and len(row.cells) != len(rows[0].cells))
        ):
            message = f"row {row.number} has {len(row.cells)} cells, and the header has {width}"
            hint = f"a cell with `{row.separator}` in it needs quotes, and a column needs a name"
            raise error("ambiguous-data", message, row.span(width), hint=hint)
        rows.append(row)
        gap = None
    if not rows:
        raise error("bad-data", "there are no rows under this header", header.span())
    if 0 not in declared and plain(rows[-1].cell(0)).rstrip(":") in _FOOTERS:
        message = f"row {rows[-1].number} may be a summary of the rows above, and not data"
        hint = "delete it, or if it is data, change its first cell"
        raise error("ambiguous-data", message, rows[-1].span(0), hint=hint)
    return rows
