"""Paths and scanpaths: the trails of a view, over its other layers."""

from collections.abc import Sequence
from functools import partial
from itertools import islice
from typing import Any

import numpy as np
from matplotlib.artist import Artist
from matplotlib.axes import Axes
from matplotlib.cm import ScalarMappable
from matplotlib.collections import LineCollection
from matplotlib.colors import Normalize, to_rgba
from matplotlib.figure import Figure
from matplotlib.patches import Patch
from matplotlib.ticker import MaxNLocator
from numpy.typing import NDArray

from ...dsl import model, terms, types
from ...dsl.excerpts import printable
from ...dsl.experiment import Condition, Experiment
from . import journeys
from .heat_maps import colour_bar
from .journeys import Journey, Trail
from .style import INK, MARKERS, Plate, Sheet, key, label_ticks, words

_INKS = {
    "": "#777777", "black": "#000000", "blue": "#0072B2", "cyan": "#56B4E9", "green": "#009E73",
    "grey": "#777777", "magenta": "#CC79A7", "orange": "#E69F00", "red": "#D55E00",
    "white": "#bbbbbb", "yellow": "#C9BC1F",
}  # fmt: skip
_MOST_CONDITIONS, _MOST_SYMBOLS = 8, 400
_START: dict[str, Any] = {"marker": "s", "ms": 8, "mfc": "none", "mec": INK, "ls": ""}


def paths(experiment: Experiment, seed: int) -> dict[str, list[Plate]]:
    """By view, with two conditions to a figure."""
    conditions = list(islice(experiment.conditions(), _MOST_CONDITIONS))
    having: dict[str, list[Condition]] = {}
    for condition in conditions:
        for view in filter(journeys.has_trail, experiment.model(condition).views):
            having.setdefault(view.name, []).append(condition)
    found: dict[str, list[Plate]] = {}
    for name, own in having.items():
        views = experiment.model(own[0]).views
        shaded = any(e.kind == "shade" for v in views if v.name == name for e in v.layers)
        caption = (
            f"Paths in the view {words(name)}, of replicate {journeys.REPLICATE} alone: the last"
            f" trial of each phase, or all if there are at most {journeys.FEW_TRIALS}. A larger dot"
            " is a longer stay. Symbols are as they were at the end."
        )
        caption += " Grey is the mean shade over the path's steps." * shaded
        if len(experiment) > len(conditions):
            caption += f" Only the first {len(conditions)} conditions are drawn."
        if len(experiment.model(own[0]).phases) > journeys.MOST_PHASES:
            caption += f" Only the first {journeys.MOST_PHASES} phases are drawn."
        found[name] = [
            Plate(
                f"{name}-path", caption, partial(_paint, experiment, own[at : at + 2], seed, name)
            )
            for at in range(0, len(own), 2)
        ]
    return found


def _paint(experiment: Experiment, conditions: list[Condition], seed: int, name: str) -> Figure:
    twinned = journeys.with_positions(experiment)
    columns = [list(journeys.journeys(twinned, each, seed, name)) for each in conditions]
    panels: dict[int, tuple[str, Journey]] = {}
    for column, (condition, own) in enumerate(zip(conditions, columns, strict=True)):
        labels = "".join(f"{words(k)}: {words(v)}, " for k, v in condition.labels.items())
        for row, journey in enumerate(own):
            panels[row * len(columns) + column] = labels + journey.title.replace("_", " "), journey
    if not panels:
        return Sheet([""], 1, 2, 1).figure
    found = [journey for _, journey in panels.values()]
    size = types.shape(found[0].view.layers[0].term.type)
    shape = float(np.clip(size[1] / size[0], 0.25, 2)) if len(size) == 2 else 0.8
    across = min(2, len(panels))
    width = min(5.2 / across, 3 / shape)
    titles = [panels[at][0] if at in panels else "" for at in range(max(panels) + 1)]
    sheet = Sheet(titles, across, width, width * shape)
    scale = ScalarMappable(Normalize(0, 100), "plasma")
    shades = [cells for each in found for layer, cells in each.backdrop if layer.kind == "shade"]
    greys = Normalize(min([0, *map(np.min, shades)]), 1.8 * max([1e-9, *map(np.max, shades)]))
    for number in range(len(titles)):
        axes = sheet.panel(number, share=False)
        if number not in panels:
            axes.set_visible(False)
            continue
        journey = panels[number][1]
        _frame(axes, journey, sheet)
        for layer, cells in journey.backdrop:
            _layer(axes, layer, cells, greys, sheet.width)
        for at, trail in enumerate(journey.trails):
            _trail(axes, trail, scale, MARKERS[at % len(MARKERS)])
    sheet.label(*[*_names(found[0].view), "step"][:2])
    colour_bar(sheet, scale, "time (% of path)")
    entries: list[tuple[Artist, str]] = [(key(**_START), "start")]
    for at, trail in enumerate(found[0].trails):
        label = f"trail {printable(trail.layer.symbol)}"
        if trail.spread:
            tint = Patch(color=_INKS[trail.layer.colour or "blue"], alpha=0.8)
            entries.append((tint, f"{label}, darker for longer"))
        elif len(found[0].trails) > 1:
            entries.append((key(marker=MARKERS[at % len(MARKERS)], color=INK, ls=""), label))
    sheet.legend(entries)
    return sheet.figure


def _names(view: model.View) -> list[str]:
    names: list[str] = []
    term = view.layers[0].term
    while isinstance(term, terms.Build) and len(names) < len(view.dimensions):
        names.append(words(term.binder.name))
        term = term.body
    distinct = len(set(names)) == len(view.dimensions) and all(names)
    return names if distinct else ["x", "y"][: len(view.dimensions)]


def _frame(axes: Axes, journey: Journey, sheet: Sheet) -> None:
    """As a map is written, from the top left. A view of one dimension has time running down."""
    labels = [list(map(words, types.cell_labels([each]))) for each in journey.view.dimensions]
    label_ticks(axes.xaxis, range(len(labels[0])), labels[0], sheet.width)
    if len(labels) == 2:
        rows = len(labels[1])
        label_ticks(axes.yaxis, range(rows), labels[1], sheet.height, across=False)
    else:
        rows = len(journey.trails[0].visits)
        axes.yaxis.set_major_locator(MaxNLocator(5, integer=True))
    axes.set(xlim=(-0.5, len(labels[0]) - 0.5), ylim=(rows - 0.5, -0.5), autoscale_on=False)
    axes.set_box_aspect(sheet.height / sheet.width)
    axes.spines[:].set_visible(True)


def _image(axes: Axes, cells: NDArray[Any], **options: Any) -> None:
    extent = (*axes.get_xlim(), *axes.get_ylim())
    axes.imshow(cells, extent=extent, aspect="auto", interpolation="nearest", **options)


def _tint(axes: Axes, strength: NDArray[Any], colour: str) -> None:
    pixels = np.tile(to_rgba(colour), (*strength.T.shape, 1))
    pixels[..., 3] = strength.T
    _image(axes, pixels)


def _layer(
    axes: Axes, layer: model.Layer, cells: NDArray[Any], greys: Normalize, room: float
) -> None:
    flat, cells = cells.ndim == 1, cells.reshape(len(cells), -1)
    if layer.kind == "shade":
        _tint(axes, np.asarray(greys(cells)), "black")
        return
    colour, points = _INKS[layer.colour], 72 * room / len(cells)
    # A layer that is everywhere is only the terminal's paper.
    if cells.all():
        return
    _tint(axes, 0.35 * (cells > 0), colour)
    if not flat and points >= 8 and np.count_nonzero(cells) <= _MOST_SYMBOLS:
        for x, y in np.argwhere(cells):
            size = min(8, points * 0.7)
            axes.text(x, y, printable(layer.symbol), ha="center", va="center", size=size, zorder=2)


def _trail(axes: Axes, trail: Trail, scale: ScalarMappable, marker: str) -> None:
    """What is in one place at a time is a line. What is in several is a tint, darker with time."""
    visits = trail.visits
    if trail.spread:
        strength = visits.T * 1.0 if visits.ndim == 2 else visits.sum(0) / visits.sum(0).max()
        _tint(axes, 0.8 * strength, _INKS[trail.layer.colour or "blue"])
        return
    if not len(found := np.argwhere(visits)):
        return
    moments, points = found[:, 0], found[:, 1:] if visits.ndim == 3 else found[:, ::-1]
    times = 100 * moments / (len(visits) - 1)
    joined = np.flatnonzero(np.diff(moments) == 1)
    segments: Sequence[Any] = [points[at : at + 2] for at in joined]
    colours = scale.to_rgba(times[joined + 1])
    axes.add_collection(LineCollection(segments, colors=colours, lw=1.2, zorder=3))
    stays = np.flatnonzero(np.r_[True, np.diff(points, axis=0).any(axis=1)])
    lengths = np.diff(np.r_[stays, len(points)])
    axes.scatter(
        points[stays, 0], points[stays, 1], np.minimum(4 + 4 * lengths, 90),
        scale.to_rgba(times[stays]), marker=marker, edgecolors=INK, linewidths=0.3,
        zorder=4,
    )  # fmt: skip
    axes.plot(*points[0], zorder=5, **_START)
