"""Finds where in a measure's table each published value belongs."""

import math
from collections.abc import Iterator
from itertools import product

from ...dsl import tree
from ...dsl.experiment import Experiment
from ...dsl.formatting.printer import unparse
from ..claims import Comparison, Verdict
from ..results import Results
from .tables import OVERALL, Axis, Table


def enter(table: Table, experiment: Experiment, results: Results) -> None:
    """Only what states a mean of the measure itself is entered: not a bound, a median, or a value
    of something worked out from it."""
    nodes = experiment.declarations()
    claims = {n.title.text: n for n in nodes if isinstance(n, tree.Claim) and n.kind == "published"}
    for verdict in results.verdicts:
        if not verdict.published or verdict.method.endswith(("medians", "rank test")):
            continue
        node = claims[verdict.title]
        sides = [node.first, *(r.side for r in node.relations if isinstance(r, tree.Relation))]
        for comparison, side in product(verdict.comparisons, sides):
            if (stated := _stated(verdict, comparison)) is None:
                continue
            for place in _places(table, experiment, verdict, comparison, sides.index(side), side):
                _mark(table, place, comparison, stated)


def _stated(verdict: Verdict, comparison: Comparison) -> tuple[float, float] | None:
    right = comparison.right
    if right is None:
        return verdict.between
    if comparison.relation == "==" and right.n is None and right.value is not None:
        return right.value, right.value
    return None


def _places(
    table: Table,
    experiment: Experiment,
    verdict: Verdict,
    comparison: Comparison,
    number: int,
    side: tree.Side,
) -> Iterator[dict[Axis, int]]:
    """None, or the one that a side of a claim names."""
    node, cell = side.value, comparison.cell.split("/") if comparison.cell else []
    phase = table.phase.labels[0] if len(table.phase) == 2 else OVERALL
    while isinstance(node, tree.Index | tree.During):
        if isinstance(node, tree.During):
            phase, node = node.phase.text, node.measure
        else:
            cell, node = [*map(unparse, node.indices), *cell], node.array
    if not (isinstance(node, tree.Name) and node.text == table.name):
        return
    claims = experiment.base_model(experiment.crossing[0]).claims
    claim = next(each for each in claims if each.published and each.title == verdict.title)
    labels = dict(comparison.where)
    for each in (*claim.sides, claim.sides[number]):
        labels |= each.selection
    wanted = [*(labels[axis.name] for axis in table.conditions), phase, *cell]
    pairs = list(zip(table.axes, wanted, strict=False))
    if len(wanted) == len(table.axes) and all(label in axis.labels for axis, label in pairs):
        yield {axis: axis.labels.index(label) for axis, label in pairs}


def _mark(
    table: Table, place: dict[Axis, int], comparison: Comparison, stated: tuple[float, float]
) -> None:
    at, measured, found = table.index(place), comparison.left, comparison.finding
    if measured.value is None or not table.group(place):
        return
    if table.phase.labels[place[table.phase]] == OVERALL:
        # Summaries are by phase, so only the claim knows the mean over them all.
        table.mean[at], table.n[at] = measured.value, measured.n or 0
        if found.confidence == 0.95 and found.low is not None and found.high is not None:
            shift = stated[0] if comparison.right else 0.0
            table.low[at], table.high[at] = found.low + shift, found.high + shift
    # An index that looks like a label may be a parameter, and then names another cell.
    if math.isclose(table.mean[at], measured.value, rel_tol=1e-9, abs_tol=1e-12):
        table.published[0][at], table.published[1][at] = stated
