"""Takes the mechanisms and measures out of a model, leaving the world and its protocol.

Where the protocol reads either, a free choice takes the place of what it reads.
"""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass, replace
from typing import Any

from ...dsl import model, terms, types
from ...dsl.terms import Const, Term, Variable

_OF_MEASURES = (terms.Series, terms.Progress, terms.Probed)


@dataclass(frozen=True)
class Reduced:
    model: model.Model
    assumed: dict[str, Term]
    """The terms that became free choices, by the keys of the draws that stand for them."""
    beyond: list[Term]
    """Those that have too many values to choose among. With any, the model cannot be searched."""


def reduced(whole: model.Model, sampled: Iterable[model.Measure] = ()) -> Reduced:
    """Each summary in the `sampled` measures becomes a measure that holds its latest sample."""
    cutter = _Cutter({gamma.frozen for gamma in whole.gammas})
    gammas = tuple(
        replace(g, motors=(), memory=(), updates={}, choose=None, briefings=(), in_python=False)
        for g in whole.gammas
    )
    left = replace(
        whole,
        gammas=gammas,
        protocol=cutter.cut(whole.protocol),
        trials={name: cutter.cut(trial) for name, trial in whole.trials.items()},
        measures=tuple(each for measure in sampled for each in _samples(measure)),
        claims=(),
        quantities=(),
        tests=(),
        views=(),
    )
    return Reduced(left, cutter.assumed, cutter.beyond)


def reads_mechanism(*parts: Term | None) -> bool:
    return any(read.variable.kind in ("memory", "argument") for read in terms.reads(*parts))


def written_out(term: Term) -> str:
    """A text that two terms share only if they are written alike, in whichever specs."""
    calls = [each for each in terms.walk(term) if isinstance(each, terms.Call)]
    return repr([term, *(each.definition.body for each in calls)])


def _samples(measure: model.Measure) -> Iterator[model.Measure]:
    period = replace(measure.period, unit="run")
    parts = terms.walk(measure.value, measure.when)
    for number, each in enumerate(part for part in parts if isinstance(part, terms.Aggregate)):
        latest = replace(each, name="last", when=each.when or Const(types.BOOL, each.span, 1))
        yield replace(
            measure, name=f"{measure.name}/{number}", value=latest, when=None, period=period
        )


class _Cutter:
    def __init__(self, freezers: set[Variable]) -> None:
        self.freezers = freezers
        self.assumed: dict[str, Term] = {}
        self.beyond: list[Term] = []

    def cut(self, part: Any) -> Any:
        if isinstance(part, Term):
            return self._term(part)
        if isinstance(part, tuple):
            return tuple(self.cut(each) for each in part if not self._is_for_mechanism(each))
        if type(part).__module__ == model.__name__:
            return replace(part, **{name: self.cut(value) for name, value in vars(part).items()})
        return part

    def _is_for_mechanism(self, part: object) -> bool:
        if isinstance(part, model.Set):
            return part.variable.kind == "memory" or part.variable in self.freezers
        return isinstance(part, model.Forget | model.Brief)

    def _term(self, term: Term) -> Term:
        measured = any(isinstance(each, _OF_MEASURES) for each in terms.walk(term))
        if not measured and not reads_mechanism(term):
            return term
        match term:
            case terms.If(condition=condition, then=then, otherwise=otherwise):
                return terms.If(
                    term.type, term.span, *map(self._term, (condition, then, otherwise))
                )
            case terms.Build(body=body):
                return replace(term, body=self._term(body))
        if not types.is_finite(term.type) or isinstance(term.type, types.IntSet):
            self.beyond.append(term)
            return term
        self.assumed[key := written_out(term)] = term
        ends = tuple(Const(types.INT, term.span, end) for end in types.bounds(term.type))
        return terms.Draw(term.type, term.span, "whole", ends, key)
