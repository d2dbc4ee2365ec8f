"""The map of `mental_simulation`: dead reckoning, what the cameras add, and what can be read off.

Places here are indices into the map, so the first place is at its centre.
"""

from typing import Any

from numpy.typing import NDArray

from .compiled import Fields, kernel

OWN_VALUE, OWN_FORCE, MAP_COLOUR, MAP_OBJECT, OWN_ACTION = range(5)
Cells = NDArray[Any]


@kernel
def rank(domain: Cells, value: int) -> int:
    """The position of a value among the rising values of its domain; quick if it has no gaps."""
    at: int = max(0, min(value - domain[0], len(domain) - 1))
    while domain[at] > value:
        at -= 1
    return at


@kernel
def offset(heading: int, ahead: int, right: int) -> tuple[int, int]:
    """East and south, for headings that run clockwise from north."""
    if heading == 0:
        return right, -ahead
    if heading == 1:
        return ahead, right
    if heading == 2:
        return -right, ahead
    return -ahead, -right


@kernel
def inside(reach: int, x: int, y: int) -> bool:
    return 0 <= x <= 2 * reach and 0 <= y <= 2 * reach


@kernel
def pose(m: Fields) -> tuple[int, int, int]:
    return m.map_place[0] + m.reach, m.map_place[1] + m.reach, m.map_heading[0]


@kernel
def travel(m: Fields, ahead: int, right: int, turned: int, pushing: bool) -> bool:
    """Move and then turn. This and the next two say whether the map had room."""
    x, y, heading = pose(m)
    east, south = offset(heading, ahead, right)
    x, y = x + east, y + south
    if not inside(m.reach, x, y):
        return False
    m.map_place[0], m.map_place[1] = x - m.reach, y - m.reach
    m.map_heading[0] = (heading + turned) & 3
    if pushing and (east != 0 or south != 0) and m.object[x, y]:
        if not inside(m.reach, x + east, y + south):
            return False
        m.object[x, y], m.object[x + east, y + south] = 0, 1
        m.object_colour[x + east, y + south] = m.object_colour[x, y]
    return True


@kernel
def note(m: Fields, ahead: int, right: int, colour: int, movable: bool) -> bool:
    """A movable thing hides the floor, and any other colour shows that none is there."""
    x, y, heading = pose(m)
    east, south = offset(heading, ahead, right)
    x, y = x + east, y + south
    if not inside(m.reach, x, y):
        return False
    m.object[x, y] = movable
    if movable:
        m.object_colour[x, y] = colour
    else:
        m.known[x, y], m.floor[x, y] = 1, colour
    return True


@kernel
def update(m: Fields, has_acted: bool) -> bool:
    if has_acted:
        last, free = m.last_choice[0], m.force != m.blocked
        ahead, right = m.advances[last] * free, m.sidesteps[last] * free
        if not travel(m, ahead, right, m.turns[last], m.force == m.pushed):
            return False
    for at in range(len(m.camera)):
        movable = m.movable[rank(m.colours, m.camera[at])] != 0
        if not note(m, m.camera_ahead[at], m.camera_right[at], m.camera[at], movable):
            return False
    return True


@kernel
def describe(m: Fields, x: int, y: int, heading: int, value: int, force: int, into: Cells) -> None:
    """The slice at a real or imagined pose. Its action is left at 0."""
    for at in range(len(into)):
        kind = m.variables[at]
        if kind == MAP_COLOUR or kind == MAP_OBJECT:  # noqa: SIM109
            east, south = offset(heading, m.ahead[at], m.right[at])
            i, j = x + east, y + south
            mapped = inside(m.reach, i, j)
            holds = mapped and m.object[i, j] != 0
            if kind == MAP_OBJECT:
                into[at] = holds
            elif mapped and m.known[i, j]:
                into[at] = rank(m.colours, m.floor[i, j])
            else:
                into[at] = rank(m.colours, m.object_colour[i, j]) if holds else len(m.colours)
        else:
            into[at] = value if kind == OWN_VALUE else force if kind == OWN_FORCE else 0
