"""Writes out a sequence of choices that a search found: to read, and as an inline test."""

from collections.abc import Collection, Iterator, Sequence
from dataclasses import replace
from itertools import groupby

from ...dsl import model, terms, tree, types
from ...dsl.diagnostics import Diagnostic, SpecError
from ...dsl.experiment import DEFAULT_SEED, Condition, Experiment
from ...dsl.parser import parse
from ...dsl.source import Source
from ...dsl.terms import Variable
from ...interpreter.search.strategy import Finding
from ...interpreter.search.witness import Boundary, Move, State, Witness
from ...interpreter.testing import run_tests

_MOST_COMMANDS = 6
_LONGEST_TEST = 1000


def length(witness: Witness) -> str:
    """When the hit comes, as in `on the 4th step`."""
    last = witness.moves[-1]
    steps = sum(not move.closing for move in witness.moves[1:])
    if witness.in_protocol or last.closing:
        return f"after {steps:,} step{'s' * (steps != 1)}" if steps else "before the first step"
    ending = "th" if steps % 100 in (11, 12, 13) else {1: "st", 2: "nd", 3: "rd"}.get(steps % 10)
    return f"on the {steps:,}{ending or 'th'} step"


def sooner(found: Finding) -> str:
    """What to add to `length` about whether the hit can come earlier."""
    if not found.witness or len(found.witness.moves) <= 2:
        return ""
    return ", and no sooner" if found.shortest else ", and perhaps sooner"


def story(witness: Witness, checked: model.Model, most: int = 60) -> list[str]:
    """A line for each step, or run of like steps, and for each phase and trial."""
    lines = []
    for text, run in _runs(witness.moves):
        first, last = run[0], run[-1]
        if first.closing:
            lines.append(f"closing look{text.removeprefix('step')}")
        elif first is not witness.moves[0]:
            steps = f"steps {first.step}..{last.step}" if len(run) > 1 else f"step {first.step}"
            lines.append(f"{steps}:{text.removeprefix('step') or ' motors rest'}")
        if (boundary := last.boundary) is not None:
            drawn = _drawn(checked) if last is witness.moves[0] else set()
            commands = list(_commands(boundary.before, boundary.after, drawn, clocks=False))
            commands[_MOST_COMMANDS:] = ["..."] * (len(commands) > _MOST_COMMANDS)
            if boundary.phase or commands:
                lines.append(": ".join(filter(None, [_place(boundary), ", ".join(commands)])))
    if (extra := len(lines) - most) > 1:
        lines[most // 4 : most // 4 + extra] = [f"... {extra:,} more lines"]
    return lines


def _place(boundary: Boundary) -> str:
    trial = f", trial {boundary.trial}" * (boundary.trial is not None)
    place = f"phase {boundary.phase}{trial}{', a probe' * boundary.probing}"
    return place if boundary.phase else "at the start"


def _runs(moves: Sequence[Move]) -> Iterator[tuple[str, list[Move]]]:
    """Like steps, grouped under the `step` statement that makes them."""

    def likeness(pair: tuple[int, Move]) -> tuple[str, int]:
        number, move = pair
        text = "step" + ",".join(f" {name} = {value}" for name, value in move.motors.items())
        text += f" drawing {', '.join(map(str, move.drawing))}" * bool(move.drawing)
        if move.second_drawing:
            text += f" (the second draws {', '.join(map(str, move.second_drawing))})"
        return text, number if move.boundary or move.closing else -1

    for (text, _), run in groupby(enumerate(moves), likeness):
        yield text, [move for _, move in run]


def _drawn(checked: model.Model, changed: Collection[Variable] = ()) -> set[Variable]:
    """What starts differently for each subject, or with other values of these parameters."""
    found = set(changed)
    for value in checked.computed + checked.initial:
        draws = terms.draws(value.term)
        if draws or any(read.variable in found for read in terms.reads(value.term)):
            found.add(value.variable)
    return found


def _commands(
    before: State, after: State, regardless: Collection[Variable] = (), clocks: bool = True
) -> Iterator[str]:
    """Commands that turn one state into another."""
    for variable, cells in after.items():
        domain = types.scalar(variable.type)
        changed = (cells != before[variable]) | (variable in regardless)
        if variable.kind == "clock" and not clocks:
            continue
        whole = changed.sum() > 1 and (cells == cells[0]).all() and not variable.instances
        for at in [0] if whole else changed.nonzero()[0].tolist():
            name = variable.name if whole else variable.cell_name(at)
            if variable.kind == "switch":
                yield f"{'tie' if cells[at] else 'cut'} {name.removeprefix('link ')}"
            else:
                yield f"set {name} = {types.show(domain, cells[at])}"


def inline_test(
    witness: Witness, fault: Diagnostic, experiment: Experiment, condition: Condition
) -> tuple[str, list[str]] | None:
    """A test that has been run and met this fault, with whatever else it needs; else None.

    A test cannot reset, so it sets up the state after the last reset and goes on from there.
    """
    checked = experiment.model(condition)
    given = {**experiment.settings, **{name: condition.labels[name] for name in condition.point}}
    settings = {name: value for name, value in given.items() if name in checked.shaping}
    levels = " and ".join(f"{factor} = {level}" for factor, level in condition.levels.items())
    head = f'test "no {fault.code} at line {fault.span.line}"' + f" for {levels}" * bool(levels)
    texts = []
    if not witness.in_protocol:
        swept = [checked.params[name] for name in given if name not in settings]
        lines = _statements(witness.moves, checked, swept)
        texts += ["\n".join([f"{head} {{", *lines, "}"])] * (len(lines) <= _LONGEST_TEST)
    if checked.phases and not any(move.motors or move.drawing for move in witness.moves):
        texts += [f"{head} with protocol {{}}"] * (not checked.gammas and not _drawn(checked))
    seed = witness.seed or DEFAULT_SEED
    for text in texts:
        if _reproduces(text, fault, experiment, settings, condition, seed):
            needs = [f"`{name}` at {value}" for name, value in settings.items()]
            return text, needs + [f"`--seed {seed}`"] * (seed != DEFAULT_SEED)
    return None


def _statements(moves: Sequence[Move], checked: model.Model, swept: list[Variable]) -> list[str]:
    first = max(
        at
        for at, move in enumerate(moves)
        if move.boundary and (not at or move.closing or move.boundary.probing)
    )
    start, latest = moves[0].boundary, moves[first].boundary
    assert start and latest
    changed = [v for v in latest.after if (latest.after[v] != start.before[v]).any()]
    params = [each for each in changed if each.kind == "param"] + swept
    lines = list(_commands(start.before, latest.after, _drawn(checked, params)))
    for text, run in _runs([replace(move, closing=False) for move in moves[first + 1 :]]):
        many = len(run) > 3
        lines += [f"repeat {len(run)} times {{", f"  {text}", "}"] if many else [text] * len(run)
        if boundary := run[-1].boundary:
            lines += _commands(boundary.before, boundary.after)
    return [f"  {line}" for line in lines]


def _reproduces(
    text: str,
    fault: Diagnostic,
    experiment: Experiment,
    settings: dict[str, str],
    condition: Condition,
    seed: int,
) -> bool:
    others = tuple(n for n in experiment.document.declarations if not isinstance(n, tree.Test))
    only = {factor: [level] for factor, level in condition.levels.items()}
    try:
        pasted = parse(Source("<test>", text)).declarations
        document = replace(experiment.document, declarations=others + pasted)
        [outcome] = run_tests(Experiment(document, settings, only=only), seed)
    except SpecError:
        return False
    found = outcome.failure
    return found is not None and (found.span, found.message) == (fault.span, fault.message)
