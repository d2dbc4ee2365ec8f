"""The look that the tables of `run` and `test` share."""

from collections.abc import Iterable, Sequence

from rich.console import Console, RenderableType
from rich.padding import Padding
from rich.table import Table
from rich.text import Text

from ..dsl.excerpts import printable

Cell = str | Text


def show_table(
    screen: Console, headers: Sequence[str], rows: Iterable[Sequence[Cell]], labels: int
) -> None:
    """The first `labels` columns are text, and may fold. Columns with nothing in them go."""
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
    show_indented(screen, table)


def show_indented(screen: Console, what: RenderableType) -> None:
    for line in screen.render_lines(Padding(what, (0, 0, 0, 2), expand=False), pad=False):
        text = Text.assemble(*((piece.text, piece.style or "") for piece in line))
        text.rstrip()
        screen.print(text, soft_wrap=True)


def show_note(screen: Console, note: str) -> None:
    show_indented(screen, Text(printable(note), "dim"))


def without_repeats(rows: Sequence[Sequence[str]]) -> list[list[str]]:
    """Blank the leading labels that a row shares with the one above."""
    found = []
    for above, row in zip([[], *rows], rows, strict=False):
        same = 0
        while same < len(above) and above[same] == row[same]:
            same += 1
        found.append([""] * same + list(row[same:]))
    return found
