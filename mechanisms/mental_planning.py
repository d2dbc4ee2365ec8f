"""The planner of `mental_simulation`: a depth-first search over imagined moves.

The network predicts value and force, and the map gives the rest. Imagined pushes are made on the
map itself and taken back, so a step costs the same however large the map is.
"""

import math

from .compiled import Fields, kernel
from .mental_map import describe, inside, offset, pose, rank
from .mental_network import predict

# The columns of `m.path`, which has a row for each imagined state. The last four hold where the
# move to it pushed a thing, if it did, and what the map had there before.
COLUMNS = X, Y, HEADING, COMMAND, HAS_PUSHED, TO_X, TO_Y, HAD_OBJECT, HAD_COLOUR = range(9)


@kernel
def search(m: Fields, value_at: int, force_at: int, action_at: int) -> bool:
    """Leave the best plan in memory if it ends at the goal, and say whether the map had room."""
    best, level, goal, path = -math.inf, 0, rank(m.values, m.goal), m.path
    path[0, X], path[0, Y], path[0, HEADING] = pose(m)
    path[0, COMMAND], path[0, HAS_PUSHED], m.worth[0] = -1, 0, 0.0
    for at in range(len(m.slice)):
        m.imagined[0, at] = m.slice[at]
    while level >= 0:
        x, y, heading = path[level, X], path[level, Y], path[level, HEADING]
        command = path[level, COMMAND] = path[level, COMMAND] + 1
        if command == len(m.commands):
            if path[level, HAS_PUSHED]:
                i, j = path[level, TO_X], path[level, TO_Y]
                m.object[x, y], m.object_colour[x, y] = 1, m.object_colour[i, j]
                m.object[i, j] = path[level, HAD_OBJECT]
                m.object_colour[i, j] = path[level, HAD_COLOUR]
            level -= 1
            continue

        m.imagined[level, action_at] = command
        value = predict(m, value_at, m.imagined[level])
        if value < 0:
            continue
        worth, ends = m.worth[level] + m.utility[value], value == goal or level + 1 == m.depth
        if ends and worth <= best:
            continue
        force = predict(m, force_at, m.imagined[level])
        if force < 0:
            continue
        if ends:
            best, m.plan_length[0] = worth, level + 1 if value == goal else 0
            for at in range(m.plan_length[0]):
                m.plan[at] = m.commands[path[at, COMMAND]]
            continue

        free = m.forces[force] != m.blocked
        east, south = offset(heading, m.advances[command] * free, m.sidesteps[command] * free)
        level, x, y, heading = level + 1, x + east, y + south, (heading + m.turns[command]) & 3
        path[level, X], path[level, Y], path[level, HEADING] = x, y, heading
        path[level, COMMAND], path[level, HAS_PUSHED], m.worth[level] = -1, 0, worth
        pushes = m.forces[force] == m.pushed and (east != 0 or south != 0)
        if pushes and inside(m.reach, x, y) and m.object[x, y]:
            i, j = x + east, y + south
            if not inside(m.reach, i, j):
                return False
            path[level, HAS_PUSHED], path[level, TO_X], path[level, TO_Y] = 1, i, j
            path[level, HAD_OBJECT], path[level, HAD_COLOUR] = m.object[i, j], m.object_colour[i, j]
            m.object[x, y], m.object[i, j], m.object_colour[i, j] = 0, 1, m.object_colour[x, y]
        describe(m, x, y, heading, value, force, m.imagined[level])
    m.plan_utility[0] = best if m.plan_length[0] else 0.0
    return True
