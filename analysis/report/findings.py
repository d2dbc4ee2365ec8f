"""The report's tables: means, criteria, and the verdicts on claims."""

from collections.abc import Iterator, Sequence
from itertools import islice
from typing import Any
from xml.etree.ElementTree import Element

from ..claims import Comparison, Verdict
from ..numbers import counted, decimals, number, p_value
from ..results import Results
from ..summaries import describe
from .markup import Content, folded, prose, table, tag

_MOST_ROWS, _OPEN_ROWS = 400, 12


def _limited(
    title: str, headers: Sequence[str], rows: list[list[Content]], labels: int, file: str
) -> Iterator[Element]:
    """A long table is folded away, and a very long one is cut."""
    shown = table(headers, rows[:_MOST_ROWS], labels)
    if len(rows) > _MOST_ROWS:
        note = tag("p", *prose(f"These are the first {_MOST_ROWS} rows; `{file}` has them all."))
        yield folded(title, shown, note)
    else:
        yield shown if len(rows) <= _OPEN_ROWS else folded(f"{title} ({len(rows)} rows)", shown)


def _interval(low: float | None, high: float | None, places: int) -> str:
    known = low is not None and high is not None and low <= high
    return f"{number(low, places)} to {number(high, places)}" if known else ""


def means(results: Results, name: str) -> Iterator[Element]:
    groups = [group for group in results.groups if name in group.measures]
    found = (
        ([*group.labels.values(), phase, cell], *values)
        for group in groups
        for summary in [group.measures[name]]
        for phase in summary.shape.phases
        for e in [summary.mean(phase)]
        for cell, *values in zip(
            summary.shape.labels, e.mean, e.se, *e.interval(), e.n, e.missing, strict=True
        )
    )
    entries: list[Any] = list(islice(found, _MOST_ROWS + 1))
    places = decimals([each[1] for each in entries], [each[2] for each in entries])
    rows: list[list[Content]] = [
        [
            *labels, number(mean, places), number(se, places), _interval(low, high, places),
            f"{n:,}", f"{missing:,}" * bool(missing),
        ]
        for labels, mean, se, low, high, n, missing in entries
    ]  # fmt: skip
    if not groups:
        return
    labels = [*groups[0].labels, "phase", "index"]
    headers = [*labels, "mean", "s.e.", "95% interval", "n", "missing"]
    yield from _limited("Table of means", headers, rows, len(labels), "summary.csv")
    if short := sum(group.measures[name].short_blocks for group in groups):
        yield tag("p", f"Left out: {counted(short, 'short last block')}.", class_="note")


def missed(results: Results) -> int:
    return sum(each.missed for group in results.groups for each in group.criteria.values())


def criteria(results: Results) -> Iterator[Element]:
    rows: list[list[Content]] = [
        [
            *group.labels.values(),
            each.phase,
            f"{each.reached:,}",
            tag("span", f"{each.missed:,}", class_="fails" * bool(each.missed)),
            f"{each.absent:,}" * bool(each.absent),
            "" if each.length is None else f"{each.length:,.1f} {each.unit}s",
        ]
        for group in results.groups
        for each in group.criteria.values()
    ]
    if rows:
        labels = [*results.groups[0].labels, "phase"]
        headers = [*labels, "reached", "missed", "never began", "mean length, if reached"]
        yield tag("p", "Subjects who reached a phase's cap before its criterion have missed it.")
        yield from _limited("Table of criteria", headers, rows, len(labels), "criteria.csv")


def outcome(verdict: Verdict) -> str:
    if verdict.reproduced or verdict.outcome == "not run":
        return verdict.outcome
    return (
        "holds, though marked as not reproduced" if verdict.outcome == "holds" else "not reproduced"
    )


def _badge(text: str) -> Element:
    return tag("span", text, class_=text if text in ("holds", "fails") else "unsure")


def claim(verdict: Verdict) -> Element:
    method = f" by {verdict.method}" * (verdict.method != "means")
    level = f" at {verdict.level:g}" * verdict.method.endswith("test")
    scope = f"for {describe(verdict.selection)}: " * bool(verdict.selection)
    parts = [
        tag("h3", verdict.title, " ", _badge(outcome(verdict))),
        tag("p", tag("code", scope + verdict.statement + method + level), class_="note"),
    ]
    if verdict.comparisons:
        parts += _comparisons(verdict)
    else:
        parts.append(tag("p", "Its conditions are not among those that were run."))
    return tag("div", *parts, class_="claim")


def _comparisons(verdict: Verdict) -> Iterator[Element]:
    # Those that do not hold come first in a table that is cut.
    found: Sequence[Comparison] = verdict.comparisons
    if len(found) > _MOST_ROWS:
        found = sorted(found, key=lambda each: each.finding.outcome == "holds")[: _MOST_ROWS + 1]
    values = [side.value for each in found for side in (each.left, each.right) if side]
    places = decimals(values, [verdict.within, *(each.finding.estimate for each in found)])
    constant = all(each.right is None or each.right.n is None for each in found)
    several = len({(each.left.text, each.right and each.right.text) for each in found}) > 1
    rows: list[list[Content]] = []
    for each in found:
        finding, left, right = each.finding, each.left, each.right
        # Beside a constant, the interval is easier to read as that of the measured side.
        shift = (right.value or 0.0) if constant and right else 0.0
        ends = (None if end is None else end + shift for end in (finding.low, finding.high))
        interval = _interval(next(ends), next(ends), places)
        if interval and finding.confidence and finding.confidence != 0.95:
            interval += f" ({100 * finding.confidence:g}%)"
        if right is None:
            other = "{:g} to {:g}".format(*verdict.between or (0, 0))
        else:
            other = f"{right.value:.15g}" if right.n is None else number(right.value, places)
            other = f"{each.relation} " * (constant and each.relation != "==") + other
        gap = number(finding.estimate, places) if right else ""
        sides = [side for side in (left, right) if side and side.n is not None]
        rows.append(
            [
                *each.where.values(),
                each.cell,
                f"{left.text} {each.relation} {right.text}" if several and right else "",
                number(left.value, places),
                *([interval, other, gap] if constant else [other, gap, interval]),
                "/".join(dict.fromkeys(str(side.n) for side in sides)),
                "/".join(str(side.missing) for side in sides) * any(s.missing for s in sides),
                p_value(finding.p),
                finding.outcome * (len(found) > 1),
            ]
        )
    centre = "median" if verdict.method.endswith(("medians", "rank test")) else "mean"
    gap = "shift" if "rank" in verdict.method else "difference"
    span = "95% interval" if {e.finding.confidence for e in found} <= {0.95, None} else "interval"
    stated = "published" if verdict.published else "stated"
    middle = [f"left {centre}", f"right {centre}", gap, span]
    middle = [f"measured {centre}", span, stated, gap] if constant else middle
    labels = [*found[0].where, "index", "comparison"]
    headers = [*labels, *middle, "n", "missing", "p", "outcome"]
    yield from _limited("Table of comparisons", headers, rows, len(labels), "claims.csv")
    for note in dict.fromkeys(each.finding.note for each in found if each.finding.note):
        yield tag("p", f"Note: {note}.", class_="note")
