"""Follows one subject through two experiments, to the first stage at which they differ.

Until then their states are equal, so it is enough to compare what each stage writes.
"""

from collections.abc import Callable, Collection, Generator, Iterator, Sequence
from contextlib import closing
from dataclasses import dataclass
from functools import cache
from itertools import zip_longest

import numpy as np

from ...dsl import model, types
from ...dsl.diffing.changes import Change
from ...dsl.experiment import Condition, Experiment
from ...dsl.source import Span
from ...dsl.terms import Variable
from ...dsl.types import Number
from ...interpreter.machine import Moment
from ...interpreter.tracing import records
from ...interpreter.tracing.recorder import Window
from ...interpreter.tracing.tracer import Tracer

MOST_STEPS = 20_000
_BETWEEN = "between steps"
_STAGES = ("rules", "triggers", "signals", "choices", "actions")
_WATCHED = ("attribute", "timer", "signal", "motor")
Translate = Callable[[str, Collection[str]], str]


@dataclass(frozen=True)
class Outcome:
    """A value on one side, and the declaration that gave it; none if the stage left it alone."""

    value: str
    cause: str = ""
    span: Span | None = None


@dataclass(frozen=True)
class Gap:
    what: str
    first: Outcome
    second: Outcome


@dataclass(frozen=True)
class Parting:
    moment: Moment
    stage: str
    gaps: tuple[Gap, ...]
    responsible: tuple[Change, ...]
    """The changes that reach those cells without passing through anything that is still equal."""


@dataclass(frozen=True)
class _Write:
    before: Number | None
    after: Number
    cause: str
    span: Span


_Writes = dict[Variable, dict[int, _Write]]


@dataclass(frozen=True)
class _Stage:
    name: str
    record: records.Record
    writes: _Writes


def first_parting(
    first: tuple[Experiment, Condition],
    second: tuple[Experiment, Condition],
    seed: int,
    replicate: int,
    changes: Sequence[Change],
    names: Translate,
) -> tuple[Parting | None, bool]:
    """Also whether the whole run was followed, and not only its first `MOST_STEPS` steps."""
    tracers = [Tracer(*side, seed) for side in (first, second)]
    twins = _Twins(tracers[0].model, tracers[1].model, names)
    old, new = (_stages(each, replicate) for each in tracers)
    step = 0
    with closing(old), closing(new):
        for before, after in zip_longest(old, new):
            stage = before or after
            step = stage.record.moment.step
            if gap := twins.protocol_gap(before, after):
                gaps, touched = [gap], {"protocol"}
            else:
                found = list(twins.gaps(before.writes, after.writes))
                gaps, touched = [gap for _, gap in found], {name for name, _ in found}
            if gaps:
                responsible = [each for each in changes if each.touches & touched]
                responsible = responsible or [c for c in changes if "protocol" in c.touches]
                name = "protocol" if gap else stage.name
                return Parting(stage.record.moment, name, tuple(gaps), tuple(responsible)), True
    return None, step < MOST_STEPS - 1


def _stages(tracer: Tracer, replicate: int) -> Generator[_Stage, None, None]:
    """All that happens between two steps counts as one stage, ahead of the second."""
    between: _Writes = {}
    motors = {motor: gamma for gamma in tracer.model.gammas for motor, _ in gamma.motors}

    def add(writes: _Writes, entry: records.Entry) -> None:
        if isinstance(entry, records.Change) and entry.variable.kind in _WATCHED:
            held = writes.setdefault(entry.variable, {})
            for cell, before, after in zip(entry.cells, entry.before, entry.after, strict=True):
                before = held[cell].before if cell in held else before
                held[cell] = _Write(before, after or 0, entry.cause, entry.span)
        elif isinstance(entry, records.Reading) and entry.variable.kind in _WATCHED:
            variable = entry.variable
            cause, span = f"{variable.kind} {variable.name}", variable.span
            if gamma := motors.get(variable):
                cause, span = f"gamma {gamma.entity}", gamma.span
            values = np.ravel(np.asarray(entry.value)).tolist()
            writes[variable] = {at: _Write(None, v, cause, span) for at, v in enumerate(values)}

    with closing(tracer.records(replicate, Window(range(MOST_STEPS)))) as stream:
        for record in stream:
            if record.event == "restored":
                between = {}
            if record.event not in ("step", "closing look"):
                for entry in record.entries:
                    add(between, entry)
                continue
            yield _Stage(_BETWEEN, record, between)
            stages: dict[str, _Writes] = {name: {} for name in _STAGES}
            for entry in record.entries:
                add(stages[_stage_of(entry)], entry)
            yield from (_Stage(name, record, writes) for name, writes in stages.items())
            between = {}


def _stage_of(entry: records.Entry) -> str:
    if isinstance(entry, records.Reading):
        return "choices" if entry.variable.kind == "motor" else "signals"
    word = entry.cause.partition(" ")[0] if isinstance(entry, records.Change) else ""
    return {"trigger": "triggers", "action": "actions"}.get(word, "rules")


class _Twins:
    """The variables and cells that two models share."""

    def __init__(self, first: model.Model, second: model.Model, names: Translate) -> None:
        self.names, self.phases = names, [each.name for each in second.phases]
        theirs = {each.name: each for entity in second.entities for each in entity.variables}
        self.variables = {
            each: theirs[name]
            for entity in first.entities
            for each in entity.variables
            if (name := names(each.name, theirs)) in theirs
        }
        self.cells = cache(self._cells)

    def _cells(self, old: Variable) -> dict[int, int]:
        before, after = (
            types.cell_labels(types.dimensions(each.type)) for each in (old, self.variables[old])
        )
        places = {label: at for at, label in enumerate(after)}
        found = ((at, self.names(label, places)) for at, label in enumerate(before))
        return {at: places[label] for at, label in found if label in places}

    def gaps(self, first: _Writes, second: _Writes) -> Iterator[tuple[str, Gap]]:
        for old, new in self.variables.items():
            before, after = first.get(old, {}), second.get(new, {})
            for was, now in self.cells(old).items() if before or after else ():
                if was in before or now in after:
                    a, b = before.get(was), after.get(now)
                    sides = _outcome(old, a, new, b), _outcome(new, b, old, a)
                    if self._differ(sides[0].value, sides[1].value):
                        yield new.name, Gap(new.cell_name(now), *sides)

    def _differ(self, first: str, second: str) -> bool:
        return self.names(first, [second]).removesuffix(".0") != second.removesuffix(".0")

    def protocol_gap(self, first: _Stage | None, second: _Stage | None) -> Gap | None:
        before, after = map(_position, (first, second))
        if self.names(before, [after]) == after:
            return None
        return Gap("the run", Outcome(before), Outcome(after))


def _position(stage: _Stage | None) -> str:
    if stage is None:
        return "has ended"
    moment, event = stage.record.moment, stage.record.event
    words = [f"takes a {event}", f"in phase {moment.phase}"]
    words += [f"({'probe' if moment.probing else 'trial'} {moment.trial})"] * (
        moment.trial is not None
    )
    return " ".join(words)


def _outcome(
    variable: Variable, own: _Write | None, twin: Variable, other: _Write | None
) -> Outcome:
    """A cell that was not written still holds what the other side's held before."""
    if own:
        return Outcome(_shown(variable, own.after), own.cause, own.span)
    assert other
    return Outcome(_shown(twin, other.after if other.before is None else other.before))


def _shown(variable: Variable, value: Number) -> str:
    """A real is shown in full, since the two may differ only in the last digit."""
    type = types.scalar(variable.type)
    return repr(float(value) + 0.0) if isinstance(type, types.Real) else types.show(type, value)
