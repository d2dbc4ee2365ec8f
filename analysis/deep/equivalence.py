"""Decides whether any sequence of motor choices tells two finite worlds apart."""

from collections.abc import Collection, Iterator
from dataclasses import dataclass
from typing import Literal

from ...dsl import model, terms, types
from ...dsl.diagnostics import UsageError, listing, suggestion
from ...dsl.experiment import Condition, Experiment
from ...dsl.terms import Term, Variable
from ...interpreter.search.comparison import common_cells
from ...interpreter.search.explorer import Explorer
from ...interpreter.search.kernel import Kernel
from ...interpreter.search.reduction import reads_mechanism, reduced, written_out
from ...interpreter.search.strategy import Finding, search, share
from ...interpreter.search.world import shared_commands
from . import counterexamples

_FIXED = ("param", "factor", "data")


@dataclass(frozen=True)
class Verdict:
    """`same` is a proof. `unknown` is a search that found no difference and proves nothing."""

    outcome: Literal["same", "different", "unknown"]
    summary: str
    witness: tuple[str, ...] = ()
    """A shortest sequence of choices that tells the two apart, a line for each step."""
    differences: tuple[tuple[str, str, str], ...] = ()
    """What then differs, with its value in the first and in the second."""
    left_out: tuple[str, ...] = ()
    """What was not compared."""
    states: int = 0

    def __str__(self) -> str:
        lines = [self.summary, *(f"  {line}" for line in self.witness)]
        lines += [f"{what}: {first} -> {second}" for what, first, second in self.differences]
        return "\n".join(lines + [f"Left out: {each}." for each in self.left_out])

    def as_data(self) -> dict[str, object]:
        """For JSON."""
        names = ("what", "first", "second")
        return {
            "outcome": self.outcome,
            "summary": self.summary,
            "witness": list(self.witness),
            "differences": [dict(zip(names, each, strict=True)) for each in self.differences],
            "left_out": list(self.left_out),
            "states": self.states,
        }


def compare(
    first: Experiment, second: Experiment, ignore: Collection[str] = (), effort: float = 1.0
) -> Verdict:
    """Compare two valid experiments, leaving out the attributes, signals and measures named.

    Conditions are paired where they agree on the factors and sweeps that both have.
    """
    pairs = _pairs(first, second)
    _check_names(
        ignore, [side.model(each) for a, b in pairs for side, each in ((first, a), (second, b))]
    )
    left_out = dict.fromkeys(_unpaired(first, second, pairs))
    plans: dict[tuple[int, int], _Plan] = {}
    states, steps, faulted, obstacles = 0, 0, False, list[str]()
    for a, b in pairs:
        models, labels = (first.model(a), second.model(b)), {**a.labels, **b.labels}
        when = f" when {Condition({}, {}, labels)}" * bool(labels)
        if (key := (id(models[0]), id(models[1]))) not in plans:
            plans[key] = _Plan(*models, ignore)
        plan = plans[key]
        left_out |= dict.fromkeys(plan.left_out)
        obstacles += [each + when for each in plan.obstacles]
        if not plan.kernel:
            continue
        explorer = Explorer(plan.kernel, [a.point, b.point], first.subjects(a))
        found = search(explorer, share(effort, len(pairs)))
        if found.witness:
            return _different(found, models[0], when, tuple(left_out))
        states, steps = states + found.states, steps + found.steps
        faulted |= bool(explorer.get(plan.kernel.faulted))
        obstacles += [found.obstacle + when] * bool(found.obstacle)
    if obstacles or not pairs:
        summary = (
            f"No proof, as {obstacles[0] if pairs else 'the two have no condition in common'}."
        )
        summary += f" No difference was met in a sample of {steps:,} steps." * bool(steps)
        summary += " All else is the same." * bool(pairs and not steps and states)
        return Verdict("unknown", summary, left_out=tuple(left_out), states=states)
    summary = f"Proved: no sequence of choices tells the two apart, in any of {states:,} states."
    summary += " Where one faults, so does the other." * faulted
    return Verdict("same", summary, left_out=tuple(left_out), states=states)


def _pairs(first: Experiment, second: Experiment) -> list[tuple[Condition, Condition]]:
    here, there = list(first.conditions()), list(second.conditions())
    if len(here) == len(there) == 1:
        return [(here[0], there[0])]
    shared = [name for name in here[0].labels if name in there[0].labels]
    partners: dict[tuple[str, ...], list[Condition]] = {}
    for each in there:
        partners.setdefault(tuple(each.labels[name] for name in shared), []).append(each)
    return [(a, b) for a in here for b in partners.get(tuple(a.labels[n] for n in shared), ())]


def _unpaired(
    first: Experiment, second: Experiment, pairs: list[tuple[Condition, Condition]]
) -> Iterator[str]:
    for at, (side, called) in enumerate(((first, "first"), (second, "second"))):
        paired = {str(pair[at]) for pair in pairs}
        if lone := [str(each) for each in side.conditions() if str(each) not in paired]:
            yield f"the conditions {listing(lone)}, which only the {called} has"


def _observable(checked: model.Model) -> dict[str, Variable]:
    found = [value.variable for value in checked.initial + checked.signals]
    return {each.name: each for each in found if each.kind != "motor"}


def _check_names(ignore: Collection[str], models: list[model.Model]) -> None:
    known = {n for m in models for n in [*_observable(m), *(each.name for each in m.measures)]}
    for name in sorted(set(ignore) - known - {n.partition(".")[0] for n in known}):
        advice = suggestion(name, known) or f"there is {listing(sorted(known)) or 'none'}"
        raise UsageError(f"no attribute, signal or measure is called `{name}`; {advice}")


class _Plan:
    """What can be compared in two models. An obstacle is something that should be, and cannot."""

    def __init__(self, first: model.Model, second: model.Model, ignore: Collection[str]) -> None:
        self.models, self.ignore = (first, second), ignore
        self.left_out = ["mechanisms and their arguments"] * bool(first.gammas or second.gammas)
        self.obstacles: list[str] = []
        self.kernel = None
        variables = list(map(_observable, self.models))
        names = [
            n for n in self._shared(*variables) if self._comparable(*(v[n] for v in variables))
        ]
        measures = [{each.name: each for each in side.measures} for side in self.models]
        sampled = [n for n in self._shared(*measures) if self._alike(*(m[n] for m in measures))]
        self._note_motors()
        left = [
            reduced(side, [own[name] for name in sampled])
            for side, own in zip(self.models, measures, strict=True)
        ]
        if beyond := left[0].beyond + left[1].beyond:
            self.obstacles.append(f"the protocol takes `{beyond[0].span.text}` from a mechanism")
            return
        if left[0].assumed.keys() != left[1].assumed.keys():
            self.obstacles.append(
                "the protocols depend on measures or mechanisms in different ways"
            )
            return
        if left[0].assumed:
            self.left_out.append("criteria and commands that read measures or mechanisms")
        # What is only taken to be alike is so only if the parameters that it reads are.
        unrun = [*left[0].assumed.values(), *(t for n in sampled for t in _outside(measures[0][n]))]
        names += [
            each.variable.name for each in terms.reads(*unrun) if each.variable.kind in _FIXED
        ]
        self.kernel = Kernel(left, names)

    def _shared(self, here: Collection[str], there: Collection[str]) -> list[str]:
        def wanted(name: str) -> bool:
            return name not in self.ignore and name.partition(".")[0] not in self.ignore

        if asked := [name for name in dict.fromkeys([*here, *there]) if not wanted(name)]:
            self.left_out.append(f"{listing(asked)}, as asked")
        for own, other, called in ((here, there, "first"), (there, here, "second")):
            if lone := [name for name in own if name not in other and wanted(name)]:
                self.left_out.append(f"{listing(lone)}, which only the {called} has")
        return [name for name in here if name in there and wanted(name)]

    def _comparable(self, here: Variable, there: Variable) -> bool:
        count = len(common_cells(here.type, there.type))
        if not count:
            self.obstacles.append(f"`{here.name}` holds different kinds of value in the two")
        elif count < max(types.cells(each.type) for each in (here, there)):
            self.left_out.append(f"the cells of `{here.name}` that only one has")
        return bool(count)

    def _alike(self, here: model.Measure, there: model.Measure) -> bool:
        """Equal samples give equal measures, if the two summarise them in the same way."""
        if any(reads_mechanism(each.value, each.when) for each in (here, there)):
            self.left_out.append(f"`{here.name}`, which reads a mechanism")
            return False
        if not (alike := _summary(here) == _summary(there)):
            self.obstacles.append(f"the two summarise measure `{here.name}` in different ways")
        return alike

    def _note_motors(self) -> None:
        here, there = (
            {v.variable.name: v for v in side.initial if v.variable.kind == "motor"}
            for side in self.models
        )
        for name in (each for each in here if each in there):
            both = {each.variable: each.term for each in (here[name], there[name])}
            count = len(shared_commands(both))
            if count and any(types.size(types.scalar(each.type)) > count for each in both):
                self.left_out.append(f"the values of `{name}` that only one has")


def _outside(measure: model.Measure) -> list[Term]:
    """The parts of a measure that are not within its summaries of steps."""
    parts = terms.walk(measure.value, measure.when, stop=terms.Aggregate)
    return [each for each in parts if isinstance(each, terms.Read)]


def _summary(measure: model.Measure) -> object:
    """All of a measure but what it samples."""
    shape = []
    for term in terms.walk(measure.value, measure.when, stop=terms.Aggregate):
        if isinstance(term, terms.Aggregate):
            shape.append(f"{term.name}{' of outcomes' * term.waits}")
        elif any(isinstance(each, terms.Aggregate) for each in terms.walk(term)):
            shape.append(f"{type(term).__name__} {getattr(term, 'name', '')} {term.type}")
        else:
            shape.append(written_out(term))
    return shape, measure.period, [set(types.cell_labels([each.type])) for each in measure.binders]


def _different(
    found: Finding, checked: model.Model, when: str, left_out: tuple[str, ...]
) -> Verdict:
    witness = found.witness
    assert witness
    summary = f"The two can differ {counterexamples.length(witness)}{when}"
    summary += counterexamples.sooner(found)
    here, there = (each.message if each else "none" for each in witness.faults)
    differences = [("fault", here, there)] if any(witness.faults) else witness.differences
    story = tuple(counterexamples.story(witness, checked))
    return Verdict("different", f"{summary}.", story, tuple(differences), left_out, found.states)
