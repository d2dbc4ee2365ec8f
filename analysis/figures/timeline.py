"""An axis of phases side by side, each counted from its own start.

Subjects may spend different times in a phase, so no one count through the run would fit them all.
"""

import math
from collections.abc import Mapping
from typing import Any

from matplotlib.axes import Axes
from matplotlib.ticker import MaxNLocator

from .style import FAINT, LETTER, words
from .tables import Table

_GAP, _LEAST = 0.16, 0.4


class Timeline:
    """Its coordinates are inches, roughly. `periods` has how many each phase shows."""

    def __init__(self, table: Table, periods: Mapping[int, int], room: float) -> None:
        self.shape, self.periods, self.room = table.shape, periods, room
        self.names = {phase: words(table.phase.labels[phase]) for phase in periods}
        self.gap = min(_GAP, room / len(periods) / 4)
        free = room - self.gap * len(periods)
        least = {p: max(_LEAST, len(name) * LETTER - self.gap) for p, name in self.names.items()}
        self.turned = sum(least.values()) > free
        if self.turned:
            least = dict.fromkeys(periods, min(_LEAST, free / len(periods)))
        # Widths are in proportion, except that a short phase is widened until it can be read.
        widened: dict[int, float] = {}
        while True:
            rest = {p: count for p, count in periods.items() if p not in widened}
            scale = (free - sum(widened.values())) / max(1, sum(rest.values()))
            if not (narrow := {p: least[p] for p, n in rest.items() if n * scale < least[p]}):
                break
            widened |= narrow
        self.widths = {p: widened.get(p, count * scale) for p, count in periods.items()}
        self.starts, start = {}, self.gap / 2
        for phase, width in self.widths.items():
            self.starts[phase], start = start, start + width + self.gap

    @property
    def label(self) -> str:
        unit, length = self.shape.unit, self.shape.length
        counted = unit if length == 1 else f"block of {self.shape.period}"
        return counted + ", within each phase" * (len(self.periods) > 1)

    @property
    def headroom(self) -> float:
        """What the phases' names take above the panel, in points."""
        if len(self.periods) == 1:
            return 0
        return max(map(len, self.names.values())) * LETTER * 72 if self.turned else 12

    def at(self, phase: int, period: Any) -> Any:
        """The middle of a period."""
        return self.starts[phase] + (period + 0.5) / self.periods[phase] * self.widths[phase]

    def rule(self, axes: Axes) -> None:
        """Boundaries and ticks. Periods count from 0, as they do in the rows."""
        places, labels = [], []
        for phase, count in self.periods.items():
            if phase != next(iter(self.periods)):
                axes.axvline(self.starts[phase] - self.gap / 2, color=FAINT, lw=0.7, ls="--")
            need = len(str(count)) * LETTER + 0.2
            if self.widths[phase] + self.gap < 2 * LETTER:
                continue
            bins = min(8, int(self.widths[phase] / need))
            locator = MaxNLocator(max(1, bins), integer=True, steps=[1, 2, 5, 10])
            for tick in map(int, locator.tick_values(0, max(1, count - 1))):
                # One at the very end would run into the next phase's first.
                spare = self.starts[phase] + self.widths[phase] + self.gap - self.at(phase, tick)
                if tick == 0 or (0 < tick < count and spare > (len(str(tick)) + 2) * LETTER / 2):
                    places.append(self.at(phase, tick))
                    labels.append(str(tick))
        axes.set_xticks(places, labels)
        axes.set_xlim(0, self.room)

    def name_phases(self, axes: Axes) -> None:
        if len(self.periods) == 1:
            return
        stride = math.ceil(0.15 * len(self.periods) / self.room)
        for phase in list(self.periods)[::stride]:
            axes.annotate(
                self.names[phase], (self.starts[phase] + self.widths[phase] / 2, 1), (0, 2),
                xycoords=("data", "axes fraction"), textcoords="offset points", ha="center",
                va="bottom", rotation=90 * self.turned, fontsize=8, style="italic",
            )  # fmt: skip
