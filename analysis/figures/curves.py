"""Learning curves: a measure's mean by period, with its interval, phase by phase."""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np
from matplotlib.artist import Artist
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from ..summaries import Reals
from .panels import Page, colour_axis, estimates, pages
from .style import COLOURS, DASHES, FAINT, MARKERS, Plate, key, words
from .tables import OVERALL, Axis, Place, Table
from .timeline import Timeline

_MOST_POINTS, _FEWEST, _LEAST_SHARE = 1500, 3, 0.1
_ROOM_FOR_MARKERS, _DENSE = 0.13, 150


@dataclass(frozen=True)
class Stretch:
    """One curve in one phase. From `thin` on, fewer than half of its subjects remain."""

    mean: Reals
    low: Reals
    high: Reals
    n: Reals
    thin: int
    cut: bool


def stretch(table: Table, place: Place) -> Stretch:
    """It stops where too few subjects remain for their mean to say anything."""
    mean, low, high, n = table.curve(place)
    remaining = np.maximum.accumulate(n[::-1])[::-1]
    began = n.max(initial=0)
    end = int((remaining >= min(began, max(_FEWEST, _LEAST_SHARE * began))).sum())
    thin = int((2 * remaining[:end] >= began).sum())
    return Stretch(mean[:end], low[:end], high[:end], n[:end], thin, end < len(n))


def real_phases(table: Table) -> list[int]:
    return [phase for phase in table.phases if table.phase.labels[phase] != OVERALL]


def _stretches(table: Table, place: Place, colour: Axis | None) -> list[dict[int, Stretch]]:
    """By colour and phase."""
    lines = [{colour: at} for at in range(len(colour))] if colour else [{}]
    return [
        {p: stretch(table, {**place, **line, table.phase: p}) for p in real_phases(table)}
        for line in lines
    ]


def has_curves(table: Table) -> bool:
    return any(group.measures[table.name].by_period.count[1:].any() for group in table.groups)


def _ends_at_criterion(table: Table) -> bool:
    return any(phase in table.phase.labels for group in table.groups for phase in group.criteria)


def curves(table: Table, quantity: str) -> Iterator[Plate]:
    colour = colour_axis([axis for axis in table.varying if axis is not table.phase])
    caption = f"{quantity} over time: {estimates(table)}."
    others = [axis for axis in table.varying if axis not in (table.phase, colour)]
    found = (
        each
        for place in table.places(others)
        for line in _stretches(table, place, colour)
        for each in line.values()
    )
    uneven = [each for each in found if len(each.n) and (each.cut or np.ptp(each.n))]
    if uneven:
        caption = (
            f"{quantity} over time: means with 95% intervals. Not every replicate has a value in"
            " every period, so a mean is only of those that do; the strip below counts them."
        )
        if any(each.thin < len(each.n) for each in uneven):
            caption += " A curve is faint once fewer than half remain."
        if any(each.cut for each in uneven):
            caption += f" It stops at fewer than {_FEWEST}, or {_LEAST_SHARE:.0%} of them."
        if _ends_at_criterion(table):
            caption += " Where a phase ends at a criterion, those who remain are the slower ones."
    painter = partial(_paint, colour, bool(uneven))
    return pages("curve", table, quantity, [table.phase, colour], caption, painter)


def _paint(colour: Axis | None, counted: bool, page: Page) -> Figure:
    table, count = page.table, len(page.places)
    panels = [_stretches(table, place, colour) for place in page.places]
    periods = {
        phase: longest
        for phase in real_phases(table)
        if (longest := max(len(line[phase].n) for lines in panels for line in lines))
    }
    sheet = page.sheet(5.4, 2.4 if count == 1 else 1.5, 1 if len(periods) > 3 else 2)
    timeline = Timeline(table, periods, sheet.width)
    sheet.grow(down=sheet.rows * (timeline.headroom / 72 + 0.5 * counted))
    marked = {p: timeline.widths[p] / n > _ROOM_FOR_MARKERS for p, n in periods.items()}
    dense = max(periods.values()) > _DENSE
    looks: list[dict[str, Any]] = [
        {"color": c, "ls": "-" if dense else dashes, "lw": 0.8 if dense else 1.3, "marker": marker}
        for c, dashes, marker in zip(COLOURS, DASHES, MARKERS, strict=True)
    ]
    strips = []
    for number, lines in enumerate(panels):
        axes = sheet.panel(number, pad=5 + timeline.headroom)
        timeline.rule(axes)
        timeline.name_phases(axes)
        if counted:
            parts = sheet.grid[number].subgridspec(
                2, 1, height_ratios=(sheet.height, 0.4), hspace=0
            )
            axes.set_subplotspec(parts[0])
            axes.tick_params(labelbottom=False)
            strips.append(sheet.figure.add_subplot(parts[1]))
            timeline.rule(strips[-1])
        for at, line in enumerate(lines):
            for phase in periods:
                x = timeline.at(phase, np.arange(len(line[phase].n)))
                _line(axes, x, line[phase], looks[at], marked[phase], 0.25 / len(lines) ** 0.5)
                if counted:
                    strips[-1].plot(x, line[phase].n, markevery=[0] * (len(x) == 1), **looks[at])
    everything = [each for lines in panels for line in lines for each in line.values()]
    _limit(sheet.panels[0], everything, table.proportion)
    sheet.label(timeline.label, page.quantity)
    most = max(each.n.max(initial=0) for each in everything)
    for number, (strip, axes) in enumerate(zip(strips, sheet.panels, strict=False)):
        strip.set(xlabel=axes.get_xlabel(), ylim=(0, most * 1.15), yticks=(0, most))
        strip.set_ylabel("n" * (number % sheet.columns == 0))
        strip.tick_params(labelleft=number % sheet.columns == 0)
        axes.set_xlabel("")
    sheet.figure.align_ylabels()
    entries: list[tuple[Artist, str]] = []
    for at, text in enumerate(colour.texts if colour else ()):
        marker = MARKERS[at] * any(marked.values())
        entries.append((key(**looks[at] | {"marker": marker, "lw": 1.3}), text))
    if any(each.thin < len(each.n) for each in everything):
        entries.append((key(color=FAINT, alpha=0.6, lw=0.8), "under half remain"))
    sheet.legend(entries, words(colour.name) if colour else "")
    return sheet.figure


def _line(
    axes: Axes, x: Reals, found: Stretch, look: dict[str, Any], marked: bool, tint: float
) -> None:
    colour, thin = look["color"], found.thin
    # A value between two missing ones would be no line at all.
    known = np.pad(np.isfinite(found.mean), 1)
    lone = known[1:-1] & ~known[:-2] & ~known[2:]
    shown = lone | marked
    axes.plot(x[:thin], found.mean[:thin], markevery=shown[:thin], **look)
    if thin < len(x):
        late = slice(thin - 1, None)
        faint: dict[str, Any] = look | {"lw": 0.7, "ls": "-", "alpha": 0.4}
        axes.plot(x[late], found.mean[late], markevery=shown[late], **faint)
    axes.vlines(x[lone], found.low[lone], found.high[lone], color=colour, lw=1)
    for part, alpha in ((slice(thin), tint), (slice(max(0, thin - 1), None), tint / 3)):
        if len(x[part]) > 1:
            band = _envelope(x[part], found.low[part], found.high[part])
            axes.fill_between(*band, color=colour, alpha=alpha, lw=0)


def _envelope(x: Reals, low: Reals, high: Reals) -> tuple[Reals, Reals, Reals]:
    """No finer than can be printed. Matplotlib does the same for lines, but not for areas."""
    starts = np.arange(0, len(x), -(-len(x) // _MOST_POINTS))
    return x[starts], np.fmin.reduceat(low, starts), np.fmax.reduceat(high, starts)


def _limit(axes: Axes, stretches: list[Stretch], proportion: bool) -> None:
    """The wide intervals of a few stragglers do not set the scale. Nor do the first few values of
    a long curve, if they would flatten all the rest; a note then says how far they reach."""

    def ends(skip: int) -> tuple[float, float]:
        parts = [
            values[skip * (len(each.n) > _DENSE) * len(each.n) // 100 :]
            for each in stretches
            for values in (each.mean, each.low[: each.thin], each.high[: each.thin])
        ]
        known = [part[np.isfinite(part)] for part in parts if np.isfinite(part).any()]
        return (min(map(np.min, known)), max(map(np.max, known))) if known else (0, 1)

    (low, high), (bottom, top) = ends(0), ends(1)
    if proportion:
        low, high = 0, 1
    elif 0 < top - bottom < (high - low) / 4:
        means = np.concatenate([each.mean for each in stretches])
        below = bottom - low > high - top
        furthest = np.nanmin(means) if below else np.nanmax(means)
        low, high = bottom, top
        if not low <= furthest <= high:
            note = f"early means reach {furthest:.4g}, off the scale"
            axes.text(0.06, 0.02 if below else 0.93, note, transform=axes.transAxes, size=8)
    low = 0 if 0 < low < high / 4 else low
    margin = 0.04 * (high - low) or 0.05 * abs(high) or 1
    axes.set_ylim(low - margin, high + margin)
