"""Shows the measures and criteria of a run, as tables with small charts."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from rich.cells import cell_len
from rich.console import Console
from rich.text import Text

from ..analysis.numbers import binned, counted, decimals, number, sparkline
from ..analysis.results import Results
from ..analysis.summaries import Group, Summary, describe
from ..dsl.excerpts import printable
from .tables import Cell, show_note, show_table, without_repeats
from .verdicts import show_verdict

_MOST_ROWS, _MOST_CELLS, _WIDEST_CHART, _NARROWEST_CHART = 96, 24, 30, 10


def show_results(screen: Console, results: Results) -> None:
    names = dict.fromkeys(name for group in results.groups for name in group.measures)
    if not names:
        screen.print("\nThis spec has no measures.")
    for name in names:
        _show_measure(screen, name, [group for group in results.groups if name in group.measures])
    if groups := [group for group in results.groups if group.criteria]:
        _show_criteria(screen, groups)
    for verdict in results.verdicts:
        screen.print()
        show_verdict(screen, verdict)


def _spread(count: int, most: int) -> list[int]:
    """At most so many positions, evenly spaced, with the first and last."""
    return [round(each) for each in np.linspace(0, count - 1, min(count, most))]


def _varying(groups: Sequence[Group]) -> list[str]:
    return [name for name in groups[0].labels if len({each.labels[name] for each in groups}) > 1]


@dataclass(frozen=True)
class _Row:
    group: Group
    phase: str
    cell: str
    mean: float
    se: float
    n: int
    curve: np.ndarray


def _rows(group: Group, summary: Summary, cells: int) -> list[_Row]:
    found, shape = [], summary.shape
    for phase in shape.phases:
        over, curve = summary.mean(phase), summary.curve(phase).mean
        mean, se, n = over.mean, over.se, over.n
        for at in _spread(len(shape.labels), cells):
            found.append(
                _Row(group, phase, shape.labels[at], mean[at], se[at], int(n[at]), curve[:, at])
            )
    return found


def _show_measure(screen: Console, name: str, groups: Sequence[Group]) -> None:
    shapes = [group.measures[name].shape for group in groups]
    phases, cells = max(len(s.phases) for s in shapes), max(len(s.labels) for s in shapes)
    room = _MOST_ROWS // (phases * min(len(groups), 8))
    cells_shown = min(cells, _MOST_CELLS, max(room, 4))
    most = max(8, min(_MOST_ROWS // (phases * cells_shown), _MOST_CELLS * 2))
    shown = [groups[at] for at in _spread(len(groups), most)]
    rows = [row for group in shown for row in _rows(group, group.measures[name], cells_shown)]
    periods = " or ".join(dict.fromkeys(shape.period for shape in shapes))
    screen.print(Text.assemble("\n", (name, "bold"), f" per {periods}"))
    _show_rows(screen, rows, _varying(groups))
    left_out = [f"{len(shown)} of {len(groups):,} conditions"] * (len(shown) < len(groups))
    left_out += [f"{cells_shown} of {cells:,} cells"] * (cells_shown < cells)
    if left_out:
        show_note(screen, f"Showing {' and '.join(left_out)}; --out and --format give all.")
    if short := sum(group.measures[name].short_blocks for group in groups):
        show_note(screen, f"Left out of the means: {counted(short, 'short last block')}.")


def _show_rows(screen: Console, rows: Sequence[_Row], varying: Sequence[str]) -> None:
    places = decimals((row.mean for row in rows), (row.se for row in rows))
    figures = [
        [
            number(row.mean, places) if row.n else "missing",
            number(row.se, places),
            f"{row.n:,}",
            f"{row.group.replicates - row.n:,}" if row.n < row.group.replicates else "",
        ]
        for row in rows
    ]
    headers = [*varying, "phase", "", "mean", "s.e.", "n", "missing"]
    labels = [[*(row.group.labels[n] for n in varying), row.phase, row.cell] for row in rows]

    def room() -> int:
        columns = zip(*(a + b for a, b in zip(labels, figures, strict=True)), strict=True)
        used = [(h, *column) for h, column in zip(headers, columns, strict=True) if any(column)]
        return screen.width - 2 - sum(max(map(cell_len, column)) + 2 for column in used)

    longest = max(len(row.curve) for row in rows)
    # Where a column for each factor would crowd out the chart, each condition gets a heading.
    stacked = bool(varying) and room() < min(longest, 2 * _NARROWEST_CHART)
    if stacked:
        headers, labels = headers[len(varying) :], [each[len(varying) :] for each in labels]
    width = max(_NARROWEST_CHART, min(_WIDEST_CHART, room()))
    curves = [binned(row.curve, width) if len(row.curve) > 1 else row.curve[:0] for row in rows]
    known = np.concatenate(curves)
    known = known[np.isfinite(known)]
    low, high = (float(known.min()), float(known.max())) if len(known) else (0.0, 0.0)
    plain = screen.options.ascii_only
    charts = [Text(sparkline(curve, low, high, plain), "cyan") for curve in curves]
    sections: dict[str, list[int]] = {}
    for at, row in enumerate(rows):
        heading = describe({name: row.group.labels[name] for name in varying}) if stacked else ""
        sections.setdefault(heading, []).append(at)
    for heading, members in sections.items():
        if heading:
            screen.print(f"  {printable(heading)}")
        sparse = without_repeats([labels[at] for at in members])
        lines: list[list[Cell]] = [
            [*own, *figures[at], charts[at]] for at, own in zip(members, sparse, strict=True)
        ]
        show_table(screen, [*headers, "over time "], lines, len(labels[0]))
    if len(known):
        ends = decimals([low, high])
        show_note(screen, f"Charts run from {number(low, ends)} to {number(high, ends)}.")


def _show_criteria(screen: Console, groups: Sequence[Group]) -> None:
    varying, labels, figures = _varying(groups), [], []
    shown = _spread(len(groups), _MOST_CELLS * 2)
    for group in (groups[at] for at in shown):
        for each in group.criteria.values():
            length = each.length and f"{number(each.length, decimals([each.length]))} {each.unit}s"
            labels.append([*(group.labels[name] for name in varying), each.phase])
            absent = f"{each.absent:,}" if each.absent else ""
            figures.append([f"{each.reached:,}", f"{each.missed:,}", absent, length or ""])
    screen.print(Text("\ncriteria", "bold"))
    headers = [*varying, "phase", "reached", "missed", "not begun", "reached after"]
    rows = (a + b for a, b in zip(without_repeats(labels), figures, strict=True))
    show_table(screen, headers, rows, len(varying) + 1)
    if len(shown) < len(groups):
        missed = sum(each.missed for group in groups for each in group.criteria.values())
        note = f"Showing {len(shown)} of {len(groups):,} conditions; {missed:,} misses in all."
        show_note(screen, note)
