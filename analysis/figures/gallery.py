"""Chooses the figures of a run by the shape of its data.

for plate in plates(experiment, results):
    figure = plate.draw()
"""

import re
from collections.abc import Iterator, Sequence
from dataclasses import replace

import numpy as np

from ...dsl.diagnostics import UsageError, listing, suggestion
from ...dsl.experiment import Experiment
from ..results import Results
from . import published
from .curves import curves, has_curves
from .heat_maps import heat_map, raster
from .journeys import has_trail
from .means import means
from .networks import is_network, network
from .paths import paths
from .style import COLOURS, Plate
from .tables import Table, tables

_MOST_BARS, _LONGEST_NAME = 24, 60


def choose(experiment: Experiment, names: Sequence[str] = ()) -> list[str]:
    """The measures, and the views with trails, that `names` asks for; with none, all of them."""
    models = [experiment.base_model(levels) for levels in experiment.crossing]
    measures = sorted((m for each in models for m in each.measures), key=lambda m: m.span.start)
    views = [view for each in models for view in each.views if has_trail(view)]
    known = list(dict.fromkeys([*(m.name for m in measures), *(view.name for view in views)]))
    for name in names:
        if name not in known:
            advice = suggestion(name, known) or f"it has {listing(known) or 'none'}"
            raise UsageError(f"`{experiment.document.name}` has no measure `{name}`; {advice}")
    return list(dict.fromkeys(names)) or known


def plates(experiment: Experiment, results: Results, names: Sequence[str] = ()) -> list[Plate]:
    """`results` are those of `experiment`. A measure that never has a value has no figure."""
    found: list[Plate] = []
    scenes = paths(experiment, results.seed)
    for name in choose(experiment, names):
        for table, quantity in tables(experiment, results, name):
            if table.phases:
                published.enter(table, experiment, results)
                found += _of_table(table, quantity)
        found += scenes.get(name, [])
    return list(_named_apart(found))


def _of_table(table: Table, quantity: str) -> Iterator[Plate]:
    others = sorted((a for a in table.varying if a is not table.phase), key=len, reverse=True)
    cells = [axis for axis in table.cells if len(axis) > 1]
    stated = bool(np.isfinite(table.published).any())
    if is_network(table):
        yield from network(table, quantity)
    if len(cells) > 1 and (table.size > _MOST_BARS or is_network(table)):
        yield from heat_map(table, quantity, *cells[-2:])
        if table.size > _MOST_BARS:
            return
    if in_time := has_curves(table):
        many = others and len(others[0]) > len(COLOURS)
        yield from raster(table, quantity, others[0]) if many else curves(table, quantity)
    sweeps = [axis for axis in others if axis.kind == "sweep"]
    if len(others) > 1 and len(others[1]) > len(COLOURS):
        yield from heat_map(table, quantity, *others[:2])
        return
    if len(sweeps) > 1 and len(sweeps[1]) > 3:
        yield from heat_map(table, quantity, *sweeps[:2])
    if table.varying or stated or not in_time:
        yield from means(table, quantity)


def file_name(name: str) -> str:
    return re.sub(r"\W", "_", name)[:_LONGEST_NAME]


def _named_apart(found: list[Plate]) -> Iterator[Plate]:
    """With names that differ even where a file system ignores case."""
    taken: set[str] = set()
    for plate in found:
        subject, _, kind = plate.name.rpartition("-")
        name = stem = f"{file_name(subject)}-{kind}"
        count = 1
        while name.casefold() in taken:
            count += 1
            name = f"{stem}-{count}"
        taken.add(name.casefold())
        yield replace(plate, name=name, caption=plate.caption[:1].upper() + plate.caption[1:])
