"""The insight learner and its arena in plain Python, sharing no code with the product."""

from collections import Counter
from itertools import combinations, product
from math import log, prod

FORWARD, LEFT, RIGHT = range(3)
BLACK, CYAN, ORANGE, BLUE, UNKNOWN = range(5)
LIGHT, HARD, PAIN, REWARD = range(4)
NONE, PUSH, WALL = range(3)
UTILITY = {LIGHT: -1, HARD: -2, PAIN: -5, REWARD: 10}
SIZES = (4, 3, 5, 5, 5, 2, 3)
NORTH = -1j
TURN = {FORWARD: 1, LEFT: -1j, RIGHT: 1j}


class Arena:
    """Cells and headings are complex numbers, x + iy."""

    def __init__(self, pillars=()):
        self.cells = {complex(x, y) for x in range(6) for y in range(6)} - set(pillars)
        self.goals = {1, 4 + 5j, 3 + 3j}
        self.place, self.heading = 2 + 2j, NORTH
        self.reset()

    def reset(self):
        self.boxes = {2, 3 + 5j} if self.place in (3, 2 + 5j) else {3, 2 + 5j}
        self.felt = LIGHT, NONE

    def colour(self, cell):
        if cell in self.boxes:
            return BLUE
        return ORANGE if cell in self.goals else CYAN if cell in self.cells else BLACK

    def look(self):
        return self.felt, (self.colour(self.place), self.colour(self.place + self.heading))

    def act(self, action):
        near, far = self.place + self.heading, self.place + 2 * self.heading
        empty = self.cells - self.boxes
        self.heading *= TURN[action]
        self.felt = LIGHT, NONE
        if action != FORWARD:
            return
        if near in self.boxes and far in empty:
            self.boxes ^= {near, far}
            self.felt = REWARD if far in self.goals else HARD, PUSH
        elif near not in empty:
            self.felt = PAIN, WALL
            return
        self.place = near


def moved(pose, action, force):
    place, heading, objects = pose
    if action == FORWARD and force != WALL:
        place += heading
        if force == PUSH and place in objects:
            objects = objects - {place} | {place + heading}
    return place, heading * TURN[action], objects


def table(transitions, child, parents):
    rows = {}
    for (before, after), times in transitions.items():
        rows.setdefault(tuple(before[p] for p in parents), Counter())[after[child]] += times
    return rows


def best_parents(transitions, child, sizes, seen_rows, cap):
    def score(parents):
        rows = table(transitions, child, parents).values()
        fit = sum(n * log(n / row.total()) for row in rows for n in row.values())
        q = len(rows) if seen_rows else prod(sizes[p] for p in parents)
        return round(fit - q * (sizes[child] - 1) * log(transitions.total()) / 2, 7)

    sets = (s for k in range(1, cap + 1) for s in combinations(range(len(sizes)), k))
    return max(sets, key=score)


class Learner:
    def __init__(self):
        self.pose, self.floor = (0j, NORTH, frozenset()), {}
        self.transitions, self.now = Counter(), None
        self.parents, self.tables = [], []

    def see(self, felt, colours, action=None):
        """`action` is what led here, if anything did."""
        place, heading, objects = self.pose if action is None else moved(self.pose, action, felt[1])
        for cell, colour in zip((place, place + heading), colours, strict=True):
            if colour == BLUE:
                objects |= {cell}
            else:
                objects -= {cell}
                self.floor[cell] = colour
        self.pose, self.felt = (place, heading, objects), felt

    def record(self, action, first):
        before, self.now = self.now, self.slice(self.pose, self.felt, action)
        if not first:
            self.transitions[before, self.now] += 1

    def slice(self, pose, felt, action):
        place, heading, objects = pose
        cells = [place + k * heading for k in range(3)]
        colours = [self.floor.get(c, BLUE if c in objects else UNKNOWN) for c in cells]
        return (*felt, *colours, int(cells[1] in objects), action)

    def learn(self, seen_rows, cap):
        self.parents = [best_parents(self.transitions, v, SIZES, seen_rows, cap) for v in range(7)]
        self.tables = [table(self.transitions, v, self.parents[v]) for v in range(7)]

    def imagine(self, actions):
        """(worth, the moves up to any reward, whether there is one), or None if it cannot say."""
        pose, felt, worth = self.pose, self.felt, 0
        for at, action in enumerate(actions):
            now = self.slice(pose, felt, action)
            rows = [self.tables[v].get(tuple(now[p] for p in self.parents[v])) for v in (0, 1)]
            if None in rows:
                return None
            felt = tuple(max(sorted(row), key=row.get) for row in rows)
            worth += UTILITY[felt[0]]
            if felt[0] == REWARD:
                return worth, actions[: at + 1], True
            pose = moved(pose, action, felt[1])
        return worth, actions, False

    def plan(self, depth):
        found = filter(None, map(self.imagine, product(range(3), repeat=depth)))
        worth, actions, rewarded = max(found, key=lambda each: each[0], default=(0, (), False))
        return (worth, actions) if rewarded else (0, ())
