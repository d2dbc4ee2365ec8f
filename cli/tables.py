"""The look that the tables of `run` and `test` share."""

from collections.abc import Iterable, Sequence

from rich.cells import cell_len
from rich.console import Console, RenderableType
from rich.padding import Padding
from rich.table import Table
from rich.text import Text

from ..dsl.excerpts import printable

Cell = str | Text
_FOLDED = 12


def show_table(
    screen: Console, headers: Sequence[str], rows: Iterable[Sequence[Cell]], labels: int
) -> None:
    """The first `labels` columns may fold. Those, and any whose header ends in a space, are set
    to the left. Columns with nothing in them go."""
    rows = list(rows)
    used = [at for at in range(len(headers)) if any(row[at] for row in rows)]
    table = Table(box=None, pad_edge=False, header_style="dim")
    for at in used:
        table.add_column(
            Text(headers[at]),
            justify="left" if at < labels or headers[at].endswith(" ") else "right",
            no_wrap=at >= labels,
            overflow="fold",
        )
    for row in rows:
        table.add_row(*(row[at] for at in used))
    # A number is never cut: a table that cannot fit runs past the edge.
    widths = {at: max(cell_len(str(row[at])) for row in [headers, *rows]) for at in used}
    least = sum(2 + (min(w, _FOLDED) if at < labels else w) for at, w in widths.items())
    _show_indented(screen, table, max(screen.width, least))


def _show_indented(screen: Console, what: RenderableType, width: int) -> None:
    padded, options = Padding(what, (0, 0, 0, 2), expand=False), screen.options.update_width(width)
    for line in screen.render_lines(padded, options, pad=False):
        text = Text.assemble(*((piece.text, piece.style or "") for piece in line))
        text.rstrip()
        screen.print(text, soft_wrap=True)


def show_note(screen: Console, note: str) -> None:
    _show_indented(screen, Text(printable(note), "dim"), screen.width)


def without_repeats(rows: Sequence[Sequence[str]]) -> list[list[str]]:
    """Blank the leading labels that a row shares with the one above."""
    found = []
    for above, row in zip([[], *rows], rows, strict=False):
        same = 0
        while same < len(above) and above[same] == row[same]:
            same += 1
        found.append([""] * same + list(row[same:]))
    return found
