"""What `diff --run` says, as a page and as data for JSON."""

from collections.abc import Iterator, Sequence
from dataclasses import asdict
from itertools import groupby

from ..analysis.comparing.paired import PairedDifference, PairedRun
from ..analysis.comparing.parting import Outcome, Parting
from ..analysis.comparing.sides import Side
from ..analysis.numbers import MISSING, counted, decimals, number
from ..analysis.summaries import describe
from .diff_page import Block, Heading, Line, Table
from .diff_report import location, place

_MOST_GAPS, _MOST_ROWS = 10, 60


def run_page(first: Side, second: Side, found: PairedRun) -> Iterator[Block]:
    yield Heading(f"On the same subjects, seed {found.seed}")
    if found.parting:
        yield from _parting(first, second, found.parting, found.followed)
    else:
        yield Line(f"No shared attribute, signal or motor differs in {found.followed}.")
    yield Heading(f"Measures: {second.label} less {first.label}")
    for condition, rows in groupby(found.differences, lambda each: describe(each.condition)):
        yield from _differences(condition, list(rows))
    if not found.differences:
        yield Line("They share no measure.")
    if found.not_compared:
        yield Line(f"On one side only: {', '.join(found.not_compared)}.")
    if found.claims:
        yield Heading("Claims")
        for flip in found.flips:
            where = f" ({flip.where})" * bool(flip.where)
            yield Line(f'"{flip.title}"{where}: {flip.first} -> {flip.second}', 1, "bold")
        if not found.flips:
            yield Line(f"No verdict flips, of {counted(found.claims, 'shared claim')}.")


def _parting(first: Side, second: Side, parting: Parting, followed: str) -> Iterator[Block]:
    def cause(side: Side, outcome: Outcome) -> str:
        return f"{outcome.cause} ({place(side, outcome.span)})" if outcome.span else "nothing"

    moment, gaps = parting.moment, parting.gaps
    when = f"step {moment.step} ({parting.stage})" + f" of phase {moment.phase}" * bool(
        moment.phase
    )
    when += f", trial {moment.trial}" * (moment.trial is not None)
    yield Line(f"In {followed} they part at {when}:")
    rows = []
    for causes, some in groupby(
        gaps[:_MOST_GAPS], lambda gap: [cause(first, gap.first), cause(second, gap.second)]
    ):
        rows += [[gap.what, gap.first.value, gap.second.value] for gap in some]
        rows += [["  written by", *causes]] * (parting.stage != "protocol")
    yield Table(["", first.label, second.label], rows)
    if len(gaps) > _MOST_GAPS:
        yield Line(f"and {counted(len(gaps) - _MOST_GAPS, 'more cell')}")
    lead = "Responsible" if len(parting.responsible) == 1 else "May be responsible"
    for change in parting.responsible:
        yield Line(f"{lead}: {change.summary}", style="bold")


def _differences(condition: str, rows: Sequence[PairedDifference]) -> Iterator[Block]:
    if condition:
        yield Line("")
        yield Line(condition, style="bold")
    moved = [each for each in rows if each.differing or each.unpaired]
    for phase in dict.fromkeys(each.phase for each in moved[:_MOST_ROWS]):
        heads = [f"during {phase}" if phase else "whole run", "first", "second", "difference"]
        cells = [_row(each) for each in moved[:_MOST_ROWS] if each.phase == phase]
        yield Table([*heads, "95% interval", "n"], cells, 5)
    if len(moved) > _MOST_ROWS:
        yield Line(f"and {counted(len(moved) - _MOST_ROWS, 'more row')}; `--format json` has all")
    if any(each.unpaired for each in moved):
        yield Line("In brackets: subjects who are left out, for having a value on one side only.")
    partly = {each.measure for each in moved}
    for n, words in ((True, "Exactly 0 for every subject"), (False, "No values on either side")):
        rest = [each for each in rows if not each.differing + each.unpaired and bool(each.n) == n]
        others = {each.measure for each in rows if bool(each.n) != n} | partly
        names = dict.fromkeys(
            f"the rest of {each.measure}" if each.measure in others else each.measure
            for each in rest
        )
        if names:
            yield Line(f"{words}: {', '.join(names)}.")


def _row(each: PairedDifference) -> list[str]:
    coarse = decimals([each.first, each.second])
    fine = decimals([each.difference, each.low, each.high])
    interval = f"{number(each.low, fine)} to {number(each.high, fine)}"
    return [
        each.measure + f"[{each.cell}]" * bool(each.cell),
        number(each.first, coarse),
        number(each.second, coarse),
        "+" * ((each.difference or 0) > 0) + number(each.difference, fine),
        MISSING if each.low is None else interval,
        f"{each.n:,}" + f" ({each.unpaired:,})" * bool(each.unpaired),
    ]


def run_data(first: Side, second: Side, found: PairedRun) -> dict[str, object]:
    def outcome(side: Side, each: Outcome) -> dict[str, object]:
        return {"value": each.value, "cause": each.cause or None, "at": location(side, each.span)}

    parting = found.parting and {
        **asdict(found.parting.moment),
        "stage": found.parting.stage,
        "differences": [
            {"what": g.what, "first": outcome(first, g.first), "second": outcome(second, g.second)}
            for g in found.parting.gaps
        ],
        "responsible": [each.summary for each in found.parting.responsible],
    }
    return {
        "seed": found.seed,
        "followed": found.followed,
        "parting": parting,
        "measures": list(map(asdict, found.differences)),
        "not_compared": list(found.not_compared),
        "shared_claims": found.claims,
        "flips": list(map(asdict, found.flips)),
    }
