"""The classic paradigms and the examples hold their known answers."""

import numpy as np
import pytest

from worldspec.analysis.examination import examine
from worldspec.paths import SPECS

from .test_learners import measured

PATHS = sorted([*SPECS.glob("paradigms/*.world"), *SPECS.glob("examples/*.world")])


@pytest.mark.parametrize("path", PATHS, ids=lambda path: path.stem)
def test_claims_hold_on_another_seed_than_the_default(path):
    found = examine(path, seed=2)
    assert found.verdicts
    assert found.passed, found.record()


@pytest.mark.parametrize(
    "gamma", ["random", "q_learning(state: place, reward: reward, rate: 0.5, explore: 0.3)"]
)
def test_cliff_walking_is_gymnasiums_step_for_step(gamma):
    gymnasium = pytest.importorskip("gymnasium")
    log = measured(f"""
        world compared extends cliff_walking
        remove factor learner
        remove every claim
        gamma walker = {gamma}
        protocol {{ phase p for 30 trials {{ trial episode }} }}
        measure log = join(trial_step, rank(walker.move), sum([1, 12] * walker.place),
          outcome(walker.reward)) per step
    """)["log"].astype(int)
    env = gymnasium.make("CliffWalking-v1")
    last = [*(log[1:, 0] == 0), True]
    for (step, move, place, reward), is_last in zip(log, last, strict=True):
        if step == 0:
            env.reset()
        state, paid, ended, _, _ = env.step(move)
        assert (place, reward) == (state, paid)
        assert is_last == (ended or step == 999)
    assert set(log[:, 3]) == {-1, -100}
    assert gamma == "random" or set(log[:, 2]) == {*range(37), 47}


def test_the_swinging_mobile_is_classical_runge_kutta():
    angles = measured("""
        world compared extends swinging_mobile
        remove sweep tick
        remove every claim
    """)["angle"][:100, 0]
    # On a linear system, one step multiplies by the first five terms of the exponential series.
    a = 0.1 * np.array([[0, 1], [-4, -0.5]])
    step = sum(np.linalg.matrix_power(a, n) / f for n, f in enumerate([1, 1, 2, 6, 24]))
    wanted = [(np.linalg.matrix_power(step, n) @ [0.5, 0])[0] for n in range(1, 101)]
    np.testing.assert_allclose(angles, wanted, atol=1e-13)
