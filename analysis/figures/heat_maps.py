"""Heat maps, for more cells or swept values than colours can tell apart."""

from collections.abc import Iterator, Sequence
from functools import partial

import numpy as np
from matplotlib import colormaps
from matplotlib.cm import ScalarMappable
from matplotlib.colors import Normalize
from matplotlib.figure import Figure

from ..summaries import Reals
from .curves import real_phases, stretch
from .panels import Page, pages, subjects
from .style import LETTER, Plate, Sheet, label_ticks, words, wrapped
from .tables import Axis, Table
from .timeline import Timeline

_BLANK = " Grey has no value."


def _scale(arrays: Sequence[Reals], proportion: bool) -> ScalarMappable:
    """One for all panels. Values of both signs diverge from white."""
    values = np.concatenate([each.ravel() for each in arrays])
    values = values[np.isfinite(values)]
    low, high = (values.min(), values.max()) if len(values) else (0, 1)
    if proportion:
        low, high = 0, high if 0 < high < 0.5 else 1
    name = "viridis"
    if low < 0 < high:
        name, low, high = "RdBu_r", -max(-low, high), max(-low, high)
    elif low == high:
        low, high = low - 1, high + 1
    return ScalarMappable(Normalize(low, high), colormaps[name].with_extremes(bad="#d9d9d9"))


def colour_bar(sheet: Sheet, scale: ScalarMappable, label: str) -> None:
    length = min(sheet.rows * sheet.height, 2.5)
    sheet.figure.colorbar(
        scale, ax=sheet.panels, label=wrapped(label, max(length, 1.3)), aspect=length / 0.12,
        shrink=length / (sheet.rows * sheet.height), pad=0.02,
    )  # fmt: skip
    sheet.grow(across=0.7)


def heat_map(table: Table, quantity: str, across: Axis, down: Axis) -> Iterator[Plate]:
    by = f"{words(across.name)} and {words(down.name)}"
    caption = f"{quantity} by {by}: means ({subjects(table)})."
    caption += _BLANK * bool(
        (np.take(table.n, real_phases(table), len(table.conditions)) == 0).any()
    )
    painter = partial(_paint_map, across, down)
    return pages("map", table, quantity, [across, down], caption, painter)


def _paint_map(across: Axis, down: Axis, page: Page) -> Figure:
    table, columns = page.table, min(3, len(page.places))
    margin = max(map(len, down.texts)) * LETTER
    width = min(3.2, 5.4 / columns - margin / 2)
    grid = across.kind == down.kind == "cell"
    shape = float(np.clip(len(down) / len(across), 0.3, 1.5)) if grid else 0.8
    sheet = page.sheet(width, width * shape, 3)
    order = [np.argsort(axis.numbers or range(len(axis))) for axis in (down, across)]
    arrays = [table.along(table.mean, place, down, across)[np.ix_(*order)] for place in page.places]
    scale = _scale(arrays, table.proportion)
    for number, values in enumerate(arrays):
        axes = sheet.panel(number)
        # An array is laid out as a map is written, from the top left. A sweep rises.
        axes.imshow(
            scale.to_rgba(values), aspect="auto", interpolation="nearest",
            origin="upper" if down.kind == "cell" else "lower",
        )  # fmt: skip
        rows, tops = ([texts[at] for at in own] for texts, own in zip(
            (down.texts, across.texts), order, strict=True
        ))  # fmt: skip
        label_ticks(axes.xaxis, range(len(tops)), tops, sheet.width)
        label_ticks(axes.yaxis, range(len(rows)), rows, sheet.height, across=False)
    sheet.label(words(across.name), words(down.name))
    turned = 0 if across.numbers else max(map(len, across.texts)) * LETTER * 0.7
    sheet.grow(across=margin, down=sheet.rows * turned)
    colour_bar(sheet, scale, page.quantity)
    return sheet.figure


def raster(table: Table, quantity: str, down: Axis) -> Iterator[Plate]:
    caption = f"{quantity} over time, by {words(down.name)}: means ({subjects(table)})."
    caption += " Grey has no value, or one from fewer than half of the replicates."
    return pages(
        "curve", table, quantity, [table.phase, down], caption, partial(_paint_raster, down)
    )


def _paint_raster(down: Axis, page: Page) -> Figure:
    table, panels = page.table, []
    order = np.argsort(down.numbers or range(len(down))).tolist()
    for place in page.places:
        rows = {
            phase: [stretch(table, {**place, table.phase: phase, down: at}) for at in order]
            for phase in real_phases(table)
        }
        panels.append({p: [each.mean[: each.thin] for each in row] for p, row in rows.items()})
    longest = {p: max(len(row) for own in panels for row in own[p]) for p in real_phases(table)}
    periods = {phase: count for phase, count in longest.items() if count}
    sheet = page.sheet(5.2 / min(2, len(panels)), 2.4 if len(panels) == 1 else 1.6, 2)
    timeline = Timeline(table, periods, sheet.width)
    scale = _scale([row for own in panels for p in own for row in own[p]], table.proportion)
    texts = down.texts
    for number, own in enumerate(panels):
        axes = sheet.panel(number, pad=5 + timeline.headroom)
        for phase, count in periods.items():
            values = [
                np.pad(row, (0, count - len(row)), constant_values=np.nan) for row in own[phase]
            ]
            ends = timeline.at(phase, -0.5), timeline.at(phase, count - 0.5)
            axes.imshow(
                scale.to_rgba(np.array(values)), aspect="auto", interpolation="nearest",
                extent=(*ends, len(down) - 0.5, -0.5),
            )  # fmt: skip
        timeline.rule(axes)
        timeline.name_phases(axes)
        label_ticks(axes.yaxis, range(len(down)), [texts[at] for at in order], sheet.height, False)
    sheet.label(timeline.label, words(down.name))
    sheet.grow(down=sheet.rows * timeline.headroom / 72)
    colour_bar(sheet, scale, page.quantity)
    return sheet.figure
