"""Divides an experiment into jobs.

Where they begin depends only on the spec and the number of replicates, so not even rounding in the
summaries depends on the number of workers.
"""

from collections.abc import Iterator
from dataclasses import dataclass

from ..dsl import model, terms
from ..dsl.experiment import Condition, Experiment
from .lowering import summaries
from .lowering.step import step_cost
from .native.ir import LANES

_LEAST_STEPS, _MOST_WORK, _MOST_VALUES, _SHARES = 20_000, 10**10, 1_000_000, 32
_UNKNOWN_LENGTH, _PYTHON_STEP, _OVERSTATED = 1000, 5000, 10
_BRIEF_WORK = 500_000_000
"""About as many operations as unoptimised code does in the time that optimising it would take."""


@dataclass(frozen=True)
class Job:
    condition: Condition
    first: int
    count: int
    lanes: int = 1
    """Its replicates are dealt out to this many lanes, which are summarised apart and then joined,
    whether or not they run in lock step."""
    brief: bool = False
    """Whether the whole experiment is too little work to be worth optimising."""


def jobs(experiment: Experiment, replicates: int | None = None) -> Iterator[Job]:
    """Each is long enough to be worth starting, and small enough to hold in memory."""
    costs: dict[int, int] = {}
    for condition in experiment.conditions():
        checked = experiment.model(condition)
        total = replicates or checked.replicates
        steps, trials = _longest_run(checked, condition)
        periods = {"step": steps, "trial": trials, "phase": len(checked.phases), "run": 1}
        values = (
            1
            + len(checked.quantities)
            + sum(
                -(-periods[m.period.unit] // m.period.length) * (summaries.HEADER + m.cells)
                for m in checked.measures
            )
        )
        if id(checked) not in costs:
            costs[id(checked)] = step_cost(checked)
        runs, heavy = len(experiment) * total, any(gamma.in_python for gamma in checked.gammas)
        work = steps * (costs[id(checked)] + _PYTHON_STEP * heavy)
        brief = runs * work <= _BRIEF_WORK
        size = max(-(-total // _SHARES), 1 if heavy else _LEAST_STEPS // steps)
        # Caps overstate what ends early, and a job of a millisecond is mostly overhead.
        early = any(p.until for p in checked.phases) or any(
            t.until for t in checked.trials.values()
        )
        most = _MOST_WORK * (_OVERSTATED if early else 1)
        size = max(1, min(size, most // work, _MOST_VALUES // values))
        dealt = not (brief or heavy) and runs >= LANES * _SHARES and LANES * values <= _MOST_VALUES
        lanes = LANES if dealt else 1
        size, even = size + -size % lanes, total - total % lanes
        for first in range(0, even, size):
            yield Job(condition, first, min(size, even - first), lanes, brief)
        if even < total:
            yield Job(condition, even, total - even)


def _longest_run(checked: model.Model, condition: Condition) -> tuple[int, int]:
    """An estimate of the most steps and trials that a replicate takes."""

    def length(term: terms.Term) -> int:
        term = term.value if isinstance(term, terms.Fit) else term
        if isinstance(term, terms.Read) and term.variable in checked.inputs:
            return int(condition.point.get(term.variable.name, checked.inputs[term.variable][0]))
        if isinstance(term, terms.Op) and term.name == "min":
            return min(map(length, term.operands))
        return int(term.value) if isinstance(term, terms.Const) else _UNKNOWN_LENGTH

    def steps(phase: model.Phase) -> int:
        caps = [length(checked.trials[each.trial].cap) for each in model.entries(phase.entries)]
        return length(phase.count) * max(caps, default=1)

    trials = sum(length(phase.count) for phase in checked.phases if phase.unit == "trial")
    return max(1, sum(map(steps, checked.phases))), trials
