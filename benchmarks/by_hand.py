"""Q-learning on the cliff, written by hand in Numba: the yardstick for `q_learning`."""

import numba
import numpy as np

EPISODES, CAP, EXPLORE, RATE = 500, 1000, 0.1, 0.5


@numba.njit(inline="always")
def uniform(state):
    state[0] += np.uint64(0x9E3779B97F4A7C15)
    bits = (state[0] ^ (state[0] >> np.uint64(30))) * np.uint64(0xBF58476D1CE4E5B9)
    bits = (bits ^ (bits >> np.uint64(27))) * np.uint64(0x94D049BB133111EB)
    return np.int64((bits ^ (bits >> np.uint64(31))) >> np.uint64(11)) * 2.0**-53


@numba.njit(inline="always")
def highest(q, x, y):
    return max(q[x, y, 0], q[x, y, 1], q[x, y, 2], q[x, y, 3])


@numba.njit
def mean_return(runs):
    state, curve = np.ones(1, np.uint64), np.zeros(EPISODES)
    for _ in range(runs):
        q = np.zeros((12, 4, 4))
        for episode in range(EPISODES):
            x, y = 0, 3
            for _ in range(CAP):
                move = 0
                if uniform(state) < EXPLORE:
                    move = int(uniform(state) * 4)
                else:
                    top, ties = highest(q, x, y), 0
                    for each in range(4):
                        ties += q[x, y, each] == top
                    skip = int(uniform(state) * ties) if ties > 1 else 0
                    for move in range(4):
                        skip -= q[x, y, move] == top
                        if skip < 0:
                            break
                to_x = min(11, max(0, x + (move == 1) - (move == 3)))
                to_y = min(3, max(0, y + (move == 2) - (move == 0)))
                reward = -1.0
                if to_y == 3 and 0 < to_x < 11:
                    to_x, reward = 0, -100.0
                ended = to_x == 11 and to_y == 3
                future = 0.0 if ended else highest(q, to_x, to_y)
                q[x, y, move] += RATE * (reward + future - q[x, y, move])
                x, y = to_x, to_y
                curve[episode] += reward
                if ended:
                    break
    return curve.mean() / runs
