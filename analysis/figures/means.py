"""Means side by side: bars for labels, lines for numbers, and published values over either."""

from collections.abc import Iterator
from functools import partial
from typing import Any

import numpy as np
from matplotlib.artist import Artist
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.patches import Patch
from matplotlib.ticker import MaxNLocator

from ..summaries import Reals
from .panels import Page, colour_axis, estimates, pages
from .style import COLOURS, DASHES, FAINT, INK, LETTER, MARKERS, Plate, key, label_ticks, words
from .tables import Axis, Place, Table

_PUBLISHED: dict[str, Any] = {"marker": "D", "ms": 4.5, "mfc": "white", "ls": ""}
_HATCHES = ("", "////", "", "\\\\\\\\", "", "xxxx", "", "....")
_MOST_MARKED = 25


def _is_scale(axis: Axis) -> bool:
    return len(axis) > 2 and bool(axis.numbers)


def _across_axis(table: Table) -> Axis | None:
    """What has too many labels for colours, or the longest scale, or phases, or else cells."""
    order = ("sweep", "factor", "cell", "phase")

    def fitness(axis: Axis) -> tuple[object, ...]:
        many = len(axis) > len(COLOURS) and axis is not table.phase
        swept = axis.kind == "sweep" and bool(axis.numbers)
        return many, swept, len(axis) * (many or _is_scale(axis)), order.index(axis.kind)

    return max(table.varying, key=fitness, default=None)


def means(table: Table, quantity: str) -> Iterator[Plate]:
    across = _across_axis(table)
    rest = [axis for axis in table.varying if axis not in (across, table.phase)]
    colour = colour_axis(rest)
    caption = f"{quantity}: {estimates(table)}."
    if table.shape.unit in ("step", "trial"):
        caption += " Each replicate's periods are averaged first."
    if np.isfinite(table.published).any():
        caption += " White marks are published values."
    kind = "sweep" if across and across.kind == "sweep" else "means"
    painter = partial(_paint, across or table.phase, colour)
    return pages(kind, table, quantity, [across, colour], caption, painter)


def _paint(across: Axis, colour: Axis | None, page: Page) -> Figure:
    table, colours = page.table, len(colour) if colour else 1
    count = len(table.phases if across is table.phase else across)
    longest = min(14, max(map(len, _texts(table, across)))) * LETTER + 0.15
    width = 3.6 if _is_scale(across) else max(1.6, count * max(0.2 * colours + 0.2, longest))
    sheet = page.sheet(width, 2.2 if len(page.places) < 3 else 1.4, 4 if width < 2 else 2)
    for number, place in enumerate(page.places):
        axes = sheet.panel(number)
        lines: list[Place] = [{**place, colour: at} if colour else place for at in range(colours)]
        (_lines if _is_scale(across) else _bars)(axes, table, lines, across, sheet.width)
    if table.proportion:
        top = sheet.panels[0].get_ylim()[1]
        top = top if 0 < np.nanmax(table.mean) < 0.2 else 1.04
        sheet.panels[0].set_ylim(-0.03 * top * _is_scale(across), top)
    elif not (np.nan_to_num(table.mean).any() or np.nan_to_num(table.published).any()):
        sheet.panels[0].set_ylim(top=max(1, sheet.panels[0].get_ylim()[1]))
    if any(label.get_rotation() for label in sheet.panels[0].get_xticklabels()):
        sheet.grow(down=sheet.rows * 0.7 * max(map(len, _texts(table, across))) * LETTER)
    sheet.label(words(across.name) if across.labels[0] else "", page.quantity)
    entries: list[tuple[Artist, str]] = []
    for at, text in enumerate(colour.texts if colour else ()):
        line = key(color=COLOURS[at], ls=DASHES[at], marker=MARKERS[at])
        entries.append((line if _is_scale(across) else Patch(**_fill(at)), text))
    low, high = table.published
    if (low == high).any():
        entries.append((key(mec=INK, **_PUBLISHED), "published"))
    if (low < high).any():
        entries.append((Patch(fc="white", ec=INK), "published range"))
    sheet.legend(entries, words(colour.name) if colour else "")
    return sheet.figure


def _texts(table: Table, axis: Axis) -> list[str]:
    return [axis.texts[at] for at in table.phases] if axis is table.phase else axis.texts


def _fill(at: int) -> dict[str, Any]:
    """Neighbours differ in texture too, for printing in grey."""
    return {"facecolor": COLOURS[at], "hatch": _HATCHES[at], "edgecolor": "white", "linewidth": 0}


def _values(table: Table, place: Place, across: Axis) -> Reals:
    arrays = table.mean, table.low, table.high, *table.published
    return np.stack([table.along(each, place, across) for each in arrays])


def _bars(axes: Axes, table: Table, lines: list[Place], across: Axis, room: float) -> None:
    values = np.stack([_values(table, place, across) for place in lines])
    shown = np.arange(len(across))
    if across is table.phase:
        shown = shown[np.isfinite(values[:, 0]).any(axis=0)]
    width = min(0.8 / len(lines), 0.6 if len(shown) > 1 else 0.4)
    for at, (mean, low, high, *stated) in enumerate(values[:, :, shown]):
        x = np.arange(len(shown)) + (at - (len(lines) - 1) / 2) * width
        known = np.isfinite(mean)
        axes.bar(x[known], mean[known], width * 0.92, **_fill(at))
        axes.errorbar(x, mean, [mean - low, high - mean], fmt="none", ecolor=INK, lw=0.9, capsize=2)
        # Beside the interval, so as not to hide it.
        _published(axes, x + width * 0.27, stated, width * 0.25)
        if len(shown) * len(lines) * 0.12 < room:
            # Neither has a bar, and they must not be taken for each other.
            for place in x[~known]:
                axes.text(place, 0, " no value", rotation=90, ha="center", va="bottom", color=FAINT)
            for place in x[mean == 0]:
                axes.annotate("0", (place, 0), (0, 2), textcoords="offset points", ha="center")
    axes.axhline(0, color=INK, lw=0.7)
    axes.set_xlim(-0.6, len(shown) - 0.4)
    axes.tick_params(bottom=False)
    texts = across.texts
    label_ticks(axes.xaxis, range(len(shown)), [texts[at] for at in shown], room)


def _lines(axes: Axes, table: Table, lines: list[Place], across: Axis, room: float) -> None:
    numbers = np.array(across.numbers)
    order = np.argsort(numbers)
    x, few = numbers[order], len(numbers) <= _MOST_MARKED
    for at, place in enumerate(lines):
        mean, low, high, *stated = _values(table, place, across)[:, order]
        look: dict[str, Any] = {"color": COLOURS[at], "ls": DASHES[at]}
        if few:
            errors = [mean - low, high - mean]
            axes.errorbar(x, mean, errors, marker=MARKERS[at], capsize=2, elinewidth=0.9, **look)
        else:
            axes.plot(x, mean, **look)
            axes.fill_between(x, low, high, color=COLOURS[at], alpha=0.2, lw=0)
        _published(axes, x, stated, np.ptp(x) / 40, COLOURS[at] if len(lines) > 1 else INK)
    gaps = np.diff(x) / np.ptp(x)
    if x[0] > 0 and x[-1] / x[0] >= 50 and gaps.max() > 10 * gaps.min():
        axes.set_xscale("log")
        axes.xaxis.set_major_formatter("{x:g}")
        axes.tick_params(which="minor", labelbottom=False)
    elif gaps.min() * room > max(map(len, across.texts)) * LETTER + 0.15:
        axes.set_xticks(numbers, across.texts)
    else:
        whole = bool((x == x.round()).all())
        axes.xaxis.set_major_locator(MaxNLocator(5, integer=whole, steps=[1, 2, 5, 10]))


def _published(axes: Axes, x: Reals, stated: list[Reals], width: float, ink: str = INK) -> None:
    low, high = stated
    if (points := low == high).any():
        axes.plot(x[points], low[points], zorder=5, clip_on=False, mec=ink, **_PUBLISHED)
    if (ranges := low < high).any():
        size = (high - low)[ranges]
        for bar in axes.bar(x[ranges], size, width, low[ranges], fc="white", ec=ink, zorder=1.9):
            # Or the axis would end at it, and it would seem to go on below.
            bar.sticky_edges.y[:] = []
