"""Shares out the axes of a table among colours, panels and pages."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from functools import partial
from itertools import islice

import numpy as np
from matplotlib.figure import Figure

from .style import COLOURS, Plate, Sheet, words
from .tables import Axis, Place, Table, title

MOST_PANELS, MOST_PAGES = 12, 4


@dataclass(frozen=True)
class Page:
    """The panels of one figure. `facets` are the axes in which they differ."""

    table: Table
    quantity: str
    facets: Sequence[Axis]
    places: Sequence[Place]

    def sheet(self, width: float, height: float, most_columns: int) -> Sheet:
        count = len(self.places)
        last = len({place[self.facets[-1]] for place in self.places}) if self.facets else 1
        rows = -(-count // most_columns)
        columns = last if 1 < last <= most_columns and count <= 4 * last else -(-count // rows)
        return Sheet([title(p, self.facets) for p in self.places], columns, width, height)


def colour_axis(axes: Sequence[Axis]) -> Axis | None:
    """Cells are best compared within a panel, and after them conditions."""
    few = [axis for axis in axes if len(axis) <= len(COLOURS)]
    return next((a for a in reversed(few) if a.kind == "cell"), few[0] if few else None)


def pages(
    kind: str,
    table: Table,
    quantity: str,
    used: Sequence[Axis | None],
    caption: str,
    painter: Callable[[Page], Figure],
) -> Iterator[Plate]:
    """A panel for each combination of the axes that are not `used` within one."""
    facets = [axis for axis in table.varying if axis not in used]
    most = MOST_PANELS * MOST_PAGES
    places = list(islice(table.places(facets), most + 1))
    fixed = [axis for axis in table.conditions if len(axis) == 1]
    if len(table.phases) == 1 and (phase := table.phase.labels[table.phases[0]]):
        caption += f" Phase: {words(phase)}."
    if fixed:
        caption += f" With {title(dict.fromkeys(fixed, 0), fixed)}."
    if len(places) > most:
        caption += f" Only the first {most} panels are drawn; `--only` chooses others."
    for start in range(0, min(most, len(places)), MOST_PANELS):
        page = Page(table, quantity, facets, places[start : start + MOST_PANELS])
        yield Plate(f"{table.name}-{kind}", caption, partial(painter, page))


def subjects(table: Table) -> str:
    """How many replicates stand behind a mean."""
    counts = table.n[table.n > 0]
    low, high = int(np.min(counts)), int(np.max(counts))
    return f"n = {low:,}" + f" to {high:,}" * (high > low)


def estimates(table: Table) -> str:
    if table.n.max() == 1:
        return "the values of one replicate"
    return f"means with 95% intervals ({subjects(table)})"
