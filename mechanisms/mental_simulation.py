"""The code of `mental_simulation`: what it does at a look and at each briefing."""

import numpy as np

from ..dsl import types
from . import mental_map, mental_network, mental_planning
from .compiled import Fields, below, hook, kernel
from .interface import DONE, Event, Hook, Look, Site
from .mental_map import OWN_ACTION, OWN_FORCE, OWN_VALUE, rank

LEARN, CARRIED, OBJECT_AT = range(3)
MOST_PLANS, MOST_PARENT_SETS = 1_000_000, 20_000

MAP_FULL, RECORDS_FULL, TABLE_FULL = range(2, 5)
KINDS, SLICES, SAME_FORCE, PLANS, SETS, FIXED, LOST = range(5, 12)
FAULTS = {
    MAP_FULL: "its map has no room for a cell this far from its first place; raise `reach`",
    RECORDS_FULL: "it has no room to record another different transition; raise `records`",
    TABLE_FULL: "a table has no room for all of its rows; raise `rows` or lower `most_parents`",
    KINDS: "`variables` must have exactly one each of `own_value`, `own_force` and `own_action`",
    SLICES: "its `variables` have over 2^62 combinations of values",
    SAME_FORCE: "`blocked` and `pushed` must be different forces",
    PLANS: f"it would have to imagine over {MOST_PLANS:,} plans at each step; lower `depth`",
    SETS: f"it would have to score over {MOST_PARENT_SETS:,} sets of parents; lower `most_parents`",
    FIXED: "it was told of an object whose colour is not `movable`",
    LOST: "it has not seen the outcome of its last move, so it would lose its place on the map; "
    "let a trial end before a probe, or a briefing about places",
}
_FIRST, _FROZEN = int(Look.FIRST), int(Look.FROZEN)
_CLOSING = int(Look.ENDED | Look.TIMED_OUT)


@kernel
def _only(variables: mental_map.Cells, kind: int) -> int:
    """Where the one variable of this kind is; -1 unless there is exactly one."""
    found, count = -1, 0
    for at in range(len(variables)):
        if variables[at] == kind:
            found, count = at, count + 1
    return found if count == 1 else -1


@kernel
def _look(m: Fields, flags: int) -> int:
    value_at, force_at = _only(m.variables, OWN_VALUE), _only(m.variables, OWN_FORCE)
    action_at, slices = _only(m.variables, OWN_ACTION), 1.0
    for kind in m.variables:
        slices *= m.sizes[kind]
    if min(value_at, force_at, action_at) < 0:
        return KINDS
    if slices > 2.0**62:
        return SLICES
    if m.blocked == m.pushed:
        return SAME_FORCE
    if float(len(m.commands)) ** m.depth > MOST_PLANS:
        return PLANS
    has_acted, closing = m.awaiting[0] != 0, flags & _CLOSING != 0
    if has_acted and flags & _FIRST:
        return LOST
    if not mental_map.update(m, has_acted):
        return MAP_FULL
    for at in range(len(m.slice)):
        m.earlier[at] = m.slice[at]
    m.earlier[action_at] = m.last_choice[0]
    x, y, heading = mental_map.pose(m)
    mental_map.describe(m, x, y, heading, rank(m.values, m.value), rank(m.forces, m.force), m.slice)

    m.plan_length[0], m.plan_utility[0] = 0, 0.0
    plans = not closing and m.depth > 0 and m.rows_used[value_at] > 0
    if plans and not mental_planning.search(m, value_at, force_at, action_at):
        return MAP_FULL
    for at in range(m.plan_length[0], len(m.plan)):
        m.plan[at] = m.commands[0]
    choice = rank(m.commands, m.plan[0]) if m.plan_length[0] else below(m.random, len(m.commands))
    m.choice[0] = m.slice[action_at] = choice
    m.awaiting[0] = not closing
    if has_acted and not flags & _FROZEN and not mental_network.record(m, m.earlier, m.slice):
        return RECORDS_FULL
    return DONE


@kernel
def _brief(m: Fields, briefing: int) -> int:
    if briefing == LEARN:
        if mental_network.candidates(len(m.variables), m.most_parents) > MOST_PARENT_SETS:
            return SETS
        return DONE if mental_network.learn(m) else TABLE_FULL
    if m.awaiting[0]:
        return LOST
    if briefing == CARRIED:
        ahead, right = m.carried_by[0], m.carried_by[1]
        fits = mental_map.travel(m, ahead, right, m.carried_turned, pushing=False)
    elif m.movable[rank(m.colours, m.object_at_colour)]:
        ahead, right = m.object_at_offset[0], m.object_at_offset[1]
        fits = mental_map.note(m, ahead, right, m.object_at_colour, movable=True)
    else:
        return FIXED
    return DONE if fits else MAP_FULL


@kernel
def respond(m: Fields, event: int, detail: int) -> int:
    if event == Event.LOOK:
        return _look(m, detail)
    return _brief(m, detail) if event == Event.BRIEF else DONE


def attach(site: Site) -> Hook:
    values, forces, colours, commands = (
        np.array(types.values(types.scalar(site.fields[name].type)), np.int64)
        for name in ("value", "force", "camera", "choice")
    )
    [count], [deepest] = site.fields["variables"].shape, site.fields["plan"].shape
    return hook(
        site,
        respond,
        FAULTS,
        values=values,
        forces=forces,
        colours=colours,
        commands=commands,
        sizes=np.array([len(values), len(forces), len(colours) + 1, 2, len(commands)]),
        earlier=np.zeros(count, np.int64),
        imagined=np.zeros((deepest, count), np.int64),
        path=np.zeros((deepest, len(mental_planning.COLUMNS)), np.int64),
        worth=np.zeros(deepest),
    )
