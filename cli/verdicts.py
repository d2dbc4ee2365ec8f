"""Shows the verdicts on claims, and published figures beside what was measured."""

from collections.abc import Sequence

from rich.console import Console
from rich.text import Text

from ..analysis.claims import Comparison, Sample, Verdict
from ..analysis.numbers import decimals, number, p_value
from ..analysis.summaries import describe
from ..dsl.excerpts import printable
from .tables import Cell, show_note, show_table, without_repeats

_MOST_ROWS = 24
_STYLES = {"holds": "green", "fails": "bold red", "undecided": "bold yellow", "not run": "dim"}


def show_verdict(screen: Console, verdict: Verdict) -> None:
    outcome, style = str(verdict.outcome), _STYLES[verdict.outcome]
    if not verdict.reproduced and outcome != "not run":
        marked = "holds, though marked as not reproduced"
        outcome, style = marked if outcome == "holds" else "not reproduced", "yellow"
    kind = "published" if verdict.published else "claim"
    title = (printable(verdict.title), "bold")
    screen.print(Text.assemble(f"{kind} ", title, ": ", (outcome, style)))
    method = f" by {verdict.method}" * (verdict.method != "means")
    level = f" at {verdict.level:g}" * verdict.method.endswith("test")
    scope = f"for {describe(verdict.selection)}: " * bool(verdict.selection)
    show_note(screen, scope + verdict.statement + method + level)
    if not verdict.comparisons:
        show_note(screen, "Its conditions are not among those that were run.")
        return
    comparisons = verdict.comparisons
    worst = sorted(range(len(comparisons)), key=lambda at: _holds(comparisons[at]))
    shown = [comparisons[at] for at in sorted(worst[:_MOST_ROWS])]
    _show_comparisons(screen, verdict, shown)
    for note in dict.fromkeys(each.finding.note for each in shown if each.finding.note):
        about = [each for each in shown if each.finding.note == note]
        names = (" ".join([*each.where.values(), each.cell]).strip() for each in about)
        which = ", ".join(filter(None, names)) * (len(about) < len(shown))
        show_note(screen, f"{which}: {note}." if which else f"{note[0].upper()}{note[1:]}.")
    if len(shown) < len(comparisons):
        held, count = sum(map(_holds, comparisons)), len(comparisons)
        show_note(screen, f"Showing {len(shown)} of {count:,} comparisons; {held:,} hold.")


def _holds(comparison: Comparison) -> bool:
    return comparison.finding.outcome == "holds"


def _show_comparisons(screen: Console, verdict: Verdict, shown: Sequence[Comparison]) -> None:
    values = (side.value for each in shown for side in (each.left, each.right) if side)
    # A margin needs two figures, for the reader to see whether it is met.
    scale = [verdict.within / 10] if verdict.within else [c.finding.estimate for c in shown]
    places = decimals(values, scale)
    constant = all(each.right is None or each.right.n is None for each in shown)
    centre = "median" if verdict.method.endswith(("medians", "rank test")) else "mean"
    gap = "shift" if "rank" in verdict.method else "diff."
    levels = dict.fromkeys(each.finding.confidence for each in shown)
    intervals = {f"{100 * level:g}% CI": level for level in levels if level}
    if constant:
        headers = [centre, *intervals, "published" if verdict.published else "stated", gap]
    else:
        headers = [centre, centre, gap, *intervals]
    labels = without_repeats([[" ".join(each.where.values()), each.cell] for each in shown])
    rows: list[list[Cell]] = []
    for each, own in zip(shown, labels, strict=True):
        found, left, right = each.finding, each.left, each.right
        # Beside a constant, the interval is easier to read as that of the measured side.
        shift = (right.value or 0.0) if constant and right else 0.0
        ends = (number(end + shift, places) for end in (found.low, found.high) if end is not None)
        interval = "..".join(ends)
        spans = [interval * (found.confidence == level) for level in intervals.values()]
        sign = f"{each.relation} " * (each.relation != "==")
        against = (
            [sign + _value(right, places), number(found.estimate, places)] if right else [""] * 2
        )
        sides = [side for side in (left, right) if side]
        outcome = Text(found.outcome, _STYLES[found.outcome] if verdict.reproduced else "")
        rows.append(
            [
                *own,
                _value(left, places),
                *(spans + against if constant else against + spans),
                _counts([side.n for side in sides]),
                _counts([side.missing for side in sides], none=""),
                p_value(found.p),
                outcome if len(verdict.comparisons) > 1 else "",
            ]
        )
    where = " ".join(shown[0].where)
    show_table(screen, [where, "", *headers, "n", "missing", "p", " "], rows, 2)


def _value(sample: Sample, places: int) -> str:
    """A constant is shown with all its figures."""
    text = number(sample.value, places)
    if sample.n is None and sample.value is not None and float(text) != sample.value:
        return f"{sample.value:.6g}"
    return text


def _counts(counts: Sequence[int | None], none: str = "0") -> str:
    distinct = dict.fromkeys(each for each in counts if each is not None)
    return "/".join(map(str, distinct)) if any(distinct) else none
