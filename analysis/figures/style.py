"""What all figures share: colours, type, and a grid of panels with one legend."""

import math
import textwrap
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field
from typing import Any

import matplotlib.style
from matplotlib.artist import Artist
from matplotlib.axes import Axes
from matplotlib.axis import Axis as Ruler
from matplotlib.figure import Figure
from matplotlib.lines import Line2D

from ...dsl.excerpts import printable

COLOURS = ("#0072B2", "#E69F00", "#009E73", "#D55E00", "#56B4E9", "#CC79A7", "#555555", "#C9BC1F")
"""Okabe and Ito's, with the black lightened and the yellow darkened for thin lines on white."""
DASHES = ("-", (0, (4, 1.2)), (0, (1, 1)), (0, (5, 1, 1, 1))) * 2
MARKERS = "os^vPX<>"
INK, FAINT = "#222222", "#888888"
WIDTH = 7.0
"""In inches, as are all lengths here: the text width of a journal's page."""
LETTER = 0.07
"""The width of a letter, generously."""
_LONGEST_LABEL = 40
_SETTINGS: dict[str, Any] = {
    "font.size": 8.5,
    "axes.titlesize": 9,
    "figure.labelsize": 9,
    "axes.spines.top": False,
    "axes.spines.right": False,
    "axes.linewidth": 0.7,
    "axes.formatter.useoffset": False,
    "legend.frameon": False,
    "lines.linewidth": 1.3,
    "lines.markersize": 4,
    "text.parse_math": False,
    "savefig.dpi": 200,
    "svg.fonttype": "none",
    "svg.hashsalt": "worldspec",
    "pdf.fonttype": 42,
}


@contextmanager
def house_style() -> Iterator[None]:
    """The user's own settings, such as TeX for all text, do not apply and are not changed."""
    with matplotlib.style.context(["default", _SETTINGS]):
        yield


@dataclass(frozen=True)
class Plate:
    """A figure that is yet to be drawn. `name` is safe as a file's name."""

    name: str
    caption: str
    painter: Callable[[], Figure] = field(repr=False)

    def draw(self) -> Figure:
        with house_style():
            return self.painter()


def words(name: str) -> str:
    """A name from a spec, as a label."""
    text = printable(name).replace("_", " ").strip()
    return text if len(text) <= _LONGEST_LABEL else text[: _LONGEST_LABEL - 1] + "…"


def wrapped(text: str, room: float) -> str:
    """Broken after commas, and within a part only if that is too long."""
    most = max(8, int(room / LETTER))
    lines: list[str] = []
    for part in text.replace(", ", ",\n").split("\n"):
        if lines and lines[-1].endswith(",") and len(lines[-1]) + len(part) < most:
            lines[-1] += f" {part}"
        else:
            lines += textwrap.wrap(part, most)
    return "\n".join(lines)


def label_ticks(
    ruler: Ruler, places: Sequence[float], labels: Sequence[str], room: float, across: bool = True
) -> None:
    """Names are turned, and numbers thinned, until they fit."""
    each, upright = room / max(1, len(labels)), 0.15
    longest = max(map(len, labels), default=0) * LETTER + 0.06
    numbers = all(label.lstrip("-")[:1].isdigit() for label in labels)
    turned = across and longest > each and not numbers
    stride = math.ceil((longest + 0.08 if across and numbers else upright) / each)
    if numbers:
        stride = next(n * 10**e for e in range(9) for n in (1, 2, 5) if n * 10**e >= stride)
    options: dict[str, Any] = {"rotation": 45, "ha": "right", "rotation_mode": "anchor"}
    ruler.set_ticks(places[::stride], labels[::stride], **options if turned else {})


class Sheet:
    """Panels in rows. `width` and `height` are those of a panel's plotting area, roughly."""

    def __init__(self, titles: Sequence[str], columns: int, width: float, height: float) -> None:
        self.columns, self.rows = columns, math.ceil(len(titles) / columns)
        self.width, self.height = min(width, (WIDTH - 0.6) / columns - 0.25), height
        self.titles = [wrapped(title, self.width) for title in titles]
        lines = max(title.count("\n") + bool(title) for title in self.titles)
        size = columns * (self.width + 0.25) + 0.6, self.rows * (height + 0.35 + 0.15 * lines) + 0.3
        self.figure = Figure(size, layout="constrained")
        self.grid = self.figure.add_gridspec(self.rows, columns)
        self.panels: list[Axes] = []

    def panel(self, number: int, share: bool = True, pad: float = 5) -> Axes:
        first = self.panels[0] if share and self.panels else None
        axes = self.figure.add_subplot(self.grid[number], sharey=first)
        axes.set_title(self.titles[number], pad=pad)
        if share and number % self.columns:
            axes.tick_params(labelleft=False)
        self.panels.append(axes)
        return axes

    def grow(self, across: float = 0, down: float = 0) -> None:
        width, height = self.figure.get_size_inches()
        self.figure.set_size_inches(width + across, height + down)

    def label(self, across: str, up: str) -> None:
        for number, axes in enumerate(self.panels):
            if number + self.columns >= len(self.panels):
                axes.set_xlabel(wrapped(across, self.width + 0.3))
            if number % self.columns == 0:
                axes.set_ylabel(wrapped(up, self.height + 0.3))

    def legend(self, entries: Sequence[tuple[Artist, str]], heading: str = "") -> None:
        """Above the panels, where it can hide nothing."""
        if not entries:
            return
        handles, labels = map(list, zip(*entries, strict=True))
        needs = sorted((len(label) * LETTER + 0.5 for label in labels), reverse=True)
        self.grow(across=max(0, needs[0] + 0.2 - self.figure.get_figwidth()))
        fit = max(n for n in range(len(needs) + 1) if sum(needs[:n]) < self.figure.get_figwidth())
        rows = math.ceil(len(labels) / fit)
        self.figure.legend(
            handles, labels, loc="outside upper center", ncols=math.ceil(len(labels) / rows),
            title=heading or None, columnspacing=1.2, handletextpad=0.5,
        )  # fmt: skip
        self.grow(down=0.18 * (rows + bool(heading)) + 0.1)


def key(**look: Any) -> Line2D:
    """A sample for a legend."""
    return Line2D([], [], **look)
