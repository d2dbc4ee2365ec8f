"""A square table over one set of labels, as a graph with arrows from its first index."""

from collections.abc import Iterator
from typing import Any

import numpy as np
from matplotlib.artist import Artist
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.patches import FancyArrowPatch

from ..summaries import Reals
from .panels import Page, pages, subjects
from .style import COLOURS, INK, LETTER, Plate, key, words, wrapped
from .tables import Axis, Table

_MOST_NODES, _WEAKEST = 16, 0.1


def is_network(table: Table) -> bool:
    """Numbered rows and columns are more likely a grid of places."""
    if len(table.cells) != 2:
        return False
    first, second = table.cells
    return first.labels == second.labels and not first.numbers and 1 < len(first) <= _MOST_NODES


def network(table: Table, quantity: str) -> Iterator[Plate]:
    source, target = (words(axis.name) for axis in table.cells)
    weakest = f"{_WEAKEST:g}" if table.proportion else f"{_WEAKEST:.0%} of the strongest"
    caption = (
        f"{quantity} as a graph: an arrow runs from {source} to {target}, and is thicker for a"
        f" greater mean ({subjects(table)}). Those below {weakest} are left out."
    )
    return pages("graph", table, quantity, table.cells, caption, _paint)


def _look(value: float, strongest: float) -> dict[str, Any]:
    share = abs(value) / strongest
    colour = COLOURS[0 if value > 0 else 3]
    dashes = "-" if value > 0 else "--"
    return {"color": colour, "lw": 0.3 + share, "alpha": 0.2 + 0.8 * share, "ls": dashes}


def _paint(page: Page) -> Figure:
    table = page.table
    side = 3.2 if len(page.places) == 1 else 2.2 if len(table.cells[0]) <= 8 else 3.0
    sheet = page.sheet(side, side, 3 if side < 3 else 2)
    arrays = [np.nan_to_num(table.along(table.mean, p, *table.cells)) for p in page.places]
    strongest = 1.0 if table.proportion else float(np.abs(arrays).max()) or 1.0
    for number, weights in enumerate(arrays):
        axes = sheet.panel(number, share=False)
        _graph(axes, table.cells, weights, strongest, sheet.width)
    samples = [strongest, strongest / 2, strongest / 5] + [-strongest] * bool(np.min(arrays) < 0)
    entries: list[tuple[Artist, str]] = [(key(**_look(v, strongest)), f"{v:.3g}") for v in samples]
    sheet.legend(entries, page.quantity)
    return sheet.figure


def _graph(axes: Axes, ends: list[Axis], weights: Reals, strongest: float, side: float) -> None:
    """Two columns, with each label in both. No arrow then hides another or crosses a name, and
    one from a label to itself is like any other."""
    names = ends[0].texts
    room = min(max(map(len, names)) * LETTER + 0.12, side / 3.2)
    axes.set(xlim=(-room, side - room), ylim=(len(names) - 0.5, -1.1))
    axes.set_axis_off()
    right = side - 2 * room
    for x, axis in zip((0, right), ends, strict=True):
        axes.text(x, -0.75, words(axis.name), ha="center", va="center", style="italic")
    for at, name in enumerate(names):
        axes.plot([0, right], [at, at], "o", mfc="white", mec=INK, ms=7, zorder=3)
        for x, align in ((-0.1, "right"), (right + 0.1, "left")):
            axes.text(x, at, wrapped(name, room), ha=align, va="center", linespacing=0.9)
    for source, target in np.argwhere(np.abs(weights) >= _WEAKEST * strongest):
        arrow = FancyArrowPatch(
            (0, source), (right, target), arrowstyle="-|>", mutation_scale=7, shrinkA=4,
            shrinkB=5.5, **_look(weights[source, target], strongest),
        )  # fmt: skip
        axes.add_patch(arrow)
