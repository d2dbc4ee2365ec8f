"""Shows the verdicts on claims, and published figures beside what was measured."""

from collections.abc import Sequence

from rich.console import Console
from rich.text import Text

from ..analysis.claims import Comparison, Sample, Verdict
from ..analysis.summaries import describe
from ..dsl.excerpts import printable
from .numbers import decimals, number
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
        show_note(screen, f"{note[0].upper()}{note[1:]}.")
    if len(shown) < len(comparisons):
        held, count = sum(map(_holds, comparisons)), len(comparisons)
        show_note(screen, f"Showing {len(shown)} of {count:,} comparisons; {held:,} hold.")


def _holds(comparison: Comparison) -> bool:
    return comparison.finding.outcome == "holds"


def _show_comparisons(screen: Console, verdict: Verdict, shown: Sequence[Comparison]) -> None:
    sides = [side for each in shown for side in (each.left, each.right) if side]
    places = decimals(side.value for side in sides)
    if verdict.within:
        places = max(places, decimals([verdict.within]) - 1)
    constant = all(each.right is None or each.right.n is None for each in shown)
    labels = without_repeats([[" ".join(each.where.values()), each.cell] for each in shown])
    rows: list[list[Cell]] = []
    for each, own in zip(shown, labels, strict=True):
        found, right = each.finding, each.right
        # Beside a constant, the interval is easier to read as that of the measured side.
        shift = (right.value or 0.0) if constant and right else 0.0
        interval = ""
        if found.low is not None and found.high is not None:
            interval = "..".join(number(end + shift, places) for end in (found.low, found.high))
        against = number(found.estimate, places) if right else ""
        rows.append(
            [
                *own,
                _value(each.left, places),
                *([interval] if constant else []),
                f"{each.relation} " * (each.relation != "==") + _value(right, places)
                if right
                else "",
                against,
                *([] if constant else [interval]),
                _counts([side.n for side in (each.left, right) if side]),
                _counts([side.missing for side in (each.left, right) if side], none=""),
                _p(found.p),
                Text(found.outcome, _STYLES[found.outcome] if verdict.reproduced else "")
                if len(verdict.comparisons) > 1
                else "",
            ]
        )
    confidence = next((c.finding.confidence for c in shown if c.finding.confidence), 0.0)
    interval = f"{100 * confidence:g}% CI"
    gap = "shift" if "rank" in verdict.method else "diff."
    if constant:
        headers = ["measured", interval, "published" if verdict.published else "stated", gap]
    else:
        headers = ["left", "right", gap, interval]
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


def _p(p: float | None) -> str:
    if p is None:
        return ""
    return "<0.0001" if p < 0.0001 else f"{p:.4f}"
