"""Saves summaries and verdicts: as tables for people, and exactly, to be loaded again."""

import json
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import asdict, astuple
from pathlib import Path
from typing import Any

import numpy as np

from ...interpreter.runner import Moments
from ..claims import Comparison, Sample, Verdict
from ..csv_text import lead, line, packed, spelt, texts
from ..results import Results
from ..statistics import Finding
from ..summaries import Criterion, Estimate, Group, Shape, Summary
from ..tidy import headings

ARCHIVE = "results.npz"
_CELL = ("measure", "instance", "index", "phase")
_FIGURES = ("mean", "se", "low", "high", "n", "missing")
_CRITERIA = ("phase", "unit", "reached", "missed", "absent", "length")
_CLAIMS = (
    *("claim", "kind", "reproduced", "method", "index"),
    *("left", "left_value", "left_n", "left_missing", "relation"),
    *("right", "right_value", "right_n", "right_missing"),
    *("outcome", "estimate", "low", "high", "confidence", "statistic", "df", "p", "note"),
)
_BATCH = 32_768


def _header(results: Results, fixed: Sequence[str]) -> bytes:
    return line([*headings(results.factors, results.sweeps, fixed).values(), *fixed])


def _summaries(results: Results) -> Iterator[tuple[Group, Summary, str]]:
    for group in results.groups:
        for summary in group.measures.values():
            for phase in summary.shape.phases:
                yield group, summary, phase


def _cells(group: Group, shape: Shape, phase: str) -> Any:
    start = lead([*group.labels.values(), shape.name])
    cells = zip(shape.instances, shape.indices, strict=True)
    return texts(start + lead([*cell, phase]) for cell in cells)


def _figures(estimate: Estimate) -> list[Any]:
    figures = estimate.mean, estimate.se, *estimate.interval(), estimate.n
    return [*map(spelt, figures), spelt(estimate.missing, "\n")]


def _summary(results: Results) -> Iterator[bytes]:
    yield _header(results, (*_CELL, *_FIGURES))
    for group, summary, phase in _summaries(results):
        yield packed(_cells(group, summary.shape, phase), *_figures(summary.mean(phase)))


def _curves(results: Results) -> Iterator[bytes]:
    yield _header(results, (*_CELL, "period", *_FIGURES))
    for group, summary, phase in _summaries(results):
        if summary.shape.unit not in ("step", "trial"):
            continue
        cells, curve = _cells(group, summary.shape, phase), summary.curve(phase).moments
        stride = -(-_BATCH // len(cells))
        for first in range(0, len(curve.count), stride):
            part = Estimate(curve[first : first + stride], summary.replicates)
            periods = spelt(first + np.arange(len(part.n))).repeat(len(cells))
            yield packed(np.tile(cells, len(part.n)), periods, *_figures(part))


def _criteria(results: Results) -> Iterator[bytes]:
    yield _header(results, _CRITERIA)
    for group in results.groups:
        for criterion in group.criteria.values():
            yield line([*group.labels.values(), *astuple(criterion)])


def _claims(results: Results) -> Iterator[bytes]:
    yield _header(results, _CLAIMS)
    for verdict in results.verdicts:
        kind = "published" if verdict.published else "claim"
        about = verdict.title, kind, str(verdict.reproduced).lower(), verdict.method
        absent = Comparison({}, "", Sample("", None), "", None, Finding("not run"))
        for each in verdict.comparisons or [absent]:
            where = {**verdict.selection, **each.where}
            labels = [where.get(name) for name in [*results.factors, *results.sweeps]]
            bounds = "{:.15g}..{:.15g}".format(*verdict.between) if verdict.between else ""
            relation = each.relation + f" within {verdict.within!r}" * bool(
                each.relation == "==" and verdict.within
            )
            sides = *astuple(each.left), relation, *astuple(each.right or Sample(bounds, None))
            yield line([*labels, *about, each.cell, *sides, *astuple(each.finding)])


TABLES = {
    "summary.csv": _summary,
    "curves.csv": _curves,
    "criteria.csv": _criteria,
    "claims.csv": _claims,
}


def save(results: Results, folder: Path) -> None:
    for name, table in TABLES.items():
        with (folder / name).open("wb") as file:
            file.writelines(table(results))
    shapes: dict[int, tuple[int, Shape]] = {}
    moments, groups = [np.zeros(0)], []
    for group in results.groups:
        measures = []
        for each in group.measures.values():
            number, _ = shapes.setdefault(id(each.shape), (len(shapes), each.shape))
            measures.append([number, each.short_blocks, each.by_period.count.shape])
            moments += [each.by_phase.stacked().ravel(), each.by_period.stacked().ravel()]
        criteria = list(map(astuple, group.criteria.values()))
        groups.append([group.labels, group.replicates, measures, criteria])
    index = {
        **{name: getattr(results, name) for name in ("name", "title", "seed", "settings")},
        "factors": results.factors,
        "sweeps": results.sweeps,
        "shapes": [vars(shape) for _, shape in shapes.values()],
        "groups": groups,
        "verdicts": list(map(asdict, results.verdicts)),
    }
    text = np.frombuffer(json.dumps(index).encode(), np.uint8)
    np.savez(folder / ARCHIVE, index=text, moments=np.concatenate(moments))


def restore(folder: Path) -> Results:
    with np.load(folder / ARCHIVE) as archive:
        index, rest = _frozen(json.loads(archive["index"].tobytes())), archive["moments"]

    def take(*shape: int) -> Moments:
        nonlocal rest
        taken, rest = np.split(rest, [3 * int(np.prod(shape))])
        return Moments(*taken.reshape(3, *shape))

    shapes, groups = [Shape(**each) for each in index.pop("shapes")], []
    for labels, replicates, measures, criteria in index.pop("groups"):
        summaries = {}
        for number, short, sizes in measures:
            shape, by_phase, by_period = shapes[number], take(*sizes[1:]), take(*sizes)
            summaries[shape.name] = Summary(shape, replicates, by_period, by_phase, short)
        by_name = {each[0]: Criterion(*each) for each in criteria}
        groups.append(Group(labels, replicates, summaries, by_name))
    verdicts = tuple(
        Verdict(**each | {"comparisons": tuple(map(_comparison, each["comparisons"]))})
        for each in index.pop("verdicts")
    )
    return Results(**index, groups=tuple(groups), verdicts=verdicts)


def _comparison(parts: Mapping[str, Any]) -> Comparison:
    left, right = (parts[side] and Sample(**parts[side]) for side in ("left", "right"))
    finding = Finding(**parts["finding"])
    return Comparison(parts["where"], parts["cell"], left, parts["relation"], right, finding)


def _frozen(data: Any) -> Any:
    if isinstance(data, dict):
        return {key: _frozen(value) for key, value in data.items()}
    return tuple(map(_frozen, data)) if isinstance(data, list) else data
