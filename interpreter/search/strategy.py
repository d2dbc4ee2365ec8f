"""Decides a question with the cheapest exploration that can, and samples if none can."""

from dataclasses import dataclass
from itertools import count

from ...dsl import model, types
from ..lowering import memo
from .explorer import Explorer, Pass
from .kernel import Kernel
from .witness import Witness, replay
from .world import is_searchable

WORK = 4_000_000_000
"""Roughly how many operations one exploration may take."""
_FIRST_TRY = 200
_SAMPLING = 4
_FULL_SHARES = 4
_SHORTEST_WALK = 300
_ENDLESS_WALK = 2_000
_SHORTER_TRIES = 2_000
_REASONS = {
    "too large": "there are too many states to try them all",
    "continuous": "some draws are continuous",
}


@dataclass(frozen=True)
class Finding:
    """With neither a `witness` nor an `obstacle`, it is proved that there is no hit."""

    witness: Witness | None = None
    shortest: bool = False
    obstacle: str = ""
    states: int = 0
    walks: int = 0
    steps: int = 0


def share(effort: float, conditions: int) -> float:
    """The effort for each of so many conditions."""
    return effort * min(1, _FULL_SHARES / conditions)


def search(explorer: Explorer, effort: float = 1.0) -> Finding:
    """A loose exploration that hits nothing is a proof. One that hits gives the least time that a
    real hit can take, and a guide to where one may be."""
    budget = max(1, int(effort * WORK / _cost(explorer.kernel)))
    last = explorer.explore(budget // _FIRST_TRY)
    guided = None
    if last.end == "too large" and (last := explorer.explore(budget, loose=True)).end == "hit":
        near = explorer.explore(budget, guide=last.path)
        guided = _found(explorer, near, near.time == last.time) if near.end == "hit" else None
        if guided and guided.shortest:
            return guided
        last = explorer.explore(budget)
    if last.end == "hit":
        return _found(explorer, last, shortest=True)
    motors = [motor for world in explorer.kernel.worlds for motor in world.motors]
    if last.end == "exhausted":
        resting = [motor.name for motor in motors if not is_searchable(motor)]
        obstacle = f"`{resting[0]}` has too many values to try, so it rested" if resting else ""
        return Finding(obstacle=obstacle, states=last.states)
    return guided or _sampled(explorer, budget // _SAMPLING, _REASONS[last.end], last.states)


def _found(explorer: Explorer, hit: Pass, shortest: bool) -> Finding:
    return Finding(replay(explorer, explorer.tapes(hit)), shortest, states=hit.states)


def _sampled(explorer: Explorer, budget: int, obstacle: str, states: int) -> Finding:
    """After a hit, later walks look only for a shorter one."""
    endless = not any(world.model.phases for world in explorer.kernel.worlds)
    limit, best, steps, spent = min(budget, _ENDLESS_WALK) if endless else budget, 0, 0, 0
    for seed in count(1):
        hit, moves = explorer.walk(seed, limit)
        steps, spent = steps + moves, spent + max(moves, _SHORTEST_WALK)
        if hit:
            best, limit = seed, moves - 1
        if spent >= budget or (best and (limit < 0 or seed > best + _SHORTER_TRIES)):
            break
    witness = replay(explorer, seed=best) if best else None
    return Finding(witness, False, obstacle, states, seed, steps)


def _cost(kernel: Kernel) -> int:
    """Roughly how many operations a move takes."""
    found = 20 + 4 * kernel.states.width
    for m in (world.model for world in kernel.worlds):
        parts = [m.rules, m.actions, m.signals, m.links, m.measures, m.rates * 4]
        found += sum(map(memo.cost, model.terms_in(parts)))
        found += 4 * sum(types.cells(value.variable.type) for value in m.initial)
    return found
