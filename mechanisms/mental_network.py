"""The network of `mental_simulation`: its records, and the structure and tables learnt from them.

Each variable takes the parents with the best Bayesian information criterion, from all non-empty
sets of the variables one slice earlier.
"""

import math

import numpy as np

from .compiled import Fields, kernel
from .mental_map import Cells

SEEN_ROWS = 0
_TIE = 1e-10
"""Scores this close, for each transition, differ only by the order in which they were summed."""


@kernel
def record(m: Fields, earlier: Cells, later: Cells) -> bool:
    """Count a transition in an open hash table, and say whether there was room."""
    before, after, room = 0, 0, len(m.times)
    for at in range(len(earlier)):
        size = m.sizes[m.variables[at]]
        before, after = before * size + earlier[at], after * size + later[at]
    at = (((before * 0x2545F4914F6CDD1D + after) * 0x5851F42D4C957F2D) >> 32) % room
    for _ in range(room):
        if m.times[at] == 0 or (m.record[at, 0] == before and m.record[at, 1] == after):
            m.record[at, 0], m.record[at, 1] = before, after
            m.times[at] += 1
            return True
        at = (at + 1) % room
    return False


@kernel
def _unpacked(m: Fields, sizes: Cells) -> tuple[Cells, Cells, Cells]:
    """The slices before and after, by variable and record, and how often each record happened."""
    used = 0
    for times in m.times:
        used += times > 0
    slices, weights = np.zeros((2, len(sizes), used), np.int64), np.zeros(used, np.int64)
    for at in range(len(m.times)):
        if m.times[at]:
            used -= 1
            weights[used] = m.times[at]
            for side in range(2):
                number = m.record[at, side]
                for variable in range(len(sizes) - 1, -1, -1):
                    slices[side, variable, used] = number % sizes[variable]
                    number //= sizes[variable]
    return slices[0], slices[1], weights


@kernel
def _group(before: Cells, sizes: Cells, chosen: Cells, row: Cells) -> int:
    """Give each record its row among the chosen variables' values that occur, in rising order."""
    rows = 1
    for at in range(len(row)):
        row[at] = 0
    for variable in range(len(sizes)):
        if chosen[variable]:
            place = np.zeros(rows * sizes[variable], np.int64)
            for at in range(len(row)):
                row[at] = row[at] * sizes[variable] + before[variable, at]
                place[row[at]] = 1
            rows = 0
            for at in range(len(place)):
                place[at], rows = rows, rows + place[at]
            for at in range(len(row)):
                row[at] = place[row[at]]
    return rows


@kernel
def _log_likelihood(row: Cells, rows: int, outcome: Cells, size: int, weights: Cells) -> float:
    counts, fit = np.zeros((rows, size), np.int64), 0.0
    for at in range(len(row)):
        counts[row[at], outcome[at]] += weights[at]
    for at in range(rows):
        total = 0
        for level in range(size):
            total += counts[at, level]
        for level in range(size):
            if 0 < counts[at, level] < total:
                fit += counts[at, level] * math.log(counts[at, level] / total)
    return fit


@kernel
def _next_set(chosen: Cells, most: int) -> bool:
    """Step through the sets of up to `most` members: smaller first, then in dictionary order."""
    end = len(chosen)
    while end and chosen[end - 1]:
        end -= 1
    moving = len(chosen) - end + 1
    while end and not chosen[end - 1]:
        end -= 1
    if end:
        chosen[end - 1] = 0
    elif moving > min(most, len(chosen)):
        return False
    for at in range(end, len(chosen)):
        chosen[at] = at < end + moving
    return True


@kernel
def candidates(variables: int, most: int) -> float:
    """How many sets of parents there are to score."""
    ways, total = 1.0, 0.0
    for members in range(min(most, variables)):
        ways *= (variables - members) / (members + 1)
        total += ways
    return total


@kernel
def learn(m: Fields) -> bool:
    """Replace the network, and say whether its tables had room. With no records there is none."""
    count = len(m.variables)
    sizes, chosen, best = np.zeros(count, np.int64), np.zeros(count, np.int64), np.zeros(count)
    for child in range(count):
        sizes[child], best[child] = m.sizes[m.variables[child]], -math.inf
        for variable in range(count):
            m.parent[child, variable] = 0
    before, after, weights = _unpacked(m, sizes)
    row, total = np.zeros(len(weights), np.int64), weights.sum()
    while total and _next_set(chosen, m.most_parents):
        rows, possible = _group(before, sizes, chosen, row), 1
        for variable in range(count):
            possible *= sizes[variable] if chosen[variable] else 1
        cost = 0.5 * (rows if m.penalty == SEEN_ROWS else possible) * math.log(total)
        for child in range(count):
            fit = _log_likelihood(row, rows, after[child], sizes[child], weights)
            score = fit - cost * (sizes[child] - 1)
            if score > best[child] + _TIE * total:
                best[child] = score
                for variable in range(count):
                    m.parent[child, variable] = chosen[variable]
    for child in range(count):
        rows = _group(before, sizes, m.parent[child], row) if total else 0
        if rows > m.rows:
            return False
        m.rows_used[child] = rows
        m.given[child].fill(-1)
        m.counts[child].fill(0)
        m.row_number[child].fill(0)
        for at in range(len(row)):
            number = 0
            for variable in range(count):
                if m.parent[child, variable]:
                    m.given[child, row[at], variable] = before[variable, at]
                    number = number * sizes[variable] + before[variable, at]
            m.row_number[child, row[at]] = number
            m.counts[child, row[at], after[child, at]] += weights[at]
    return True


@kernel
def predict(m: Fields, child: int, known: Cells) -> int:
    """A variable's most frequent next value, the first on a tie; -1 after parents never seen."""
    number = 0
    for variable in range(len(known)):
        if m.parent[child, variable]:
            number = number * m.sizes[m.variables[variable]] + known[variable]
    row, left = 0, m.rows_used[child]
    while left > 1:
        half = left >> 1
        row += half * (m.row_number[child, row + half] <= number)
        left -= half
    found, most = -1, 0
    if left and m.row_number[child, row] == number:
        for level in range(m.sizes[m.variables[child]]):
            if m.counts[child, row, level] > most:
                found, most = level, m.counts[child, row, level]
    return found
