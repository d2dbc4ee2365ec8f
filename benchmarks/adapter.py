"""Times the Gymnasium adapter beside Gymnasium's own cliff walking, on the same random actions."""

import time

import gymnasium
import numpy as np
from gymnasium.envs.toy_text.cliffwalking import CliffWalkingEnv

import worldspec

COPIES = 1024
ROUNDS = 5


def single(env, actions):
    env.reset(seed=1)
    for action in actions:
        _, _, terminated, truncated, _ = env.step(action)
        if terminated or truncated:
            env.reset()


def vector(env, actions):
    for batch in actions:
        env.step(batch)


def ratio(loop, ours, theirs):
    """Each side is an environment and its actions. Of CPU time per step, in the best round."""
    best = [np.inf, np.inf]
    for _ in range(ROUNDS):
        for side, (env, actions) in enumerate((ours, theirs)):
            start = time.process_time()
            loop(env, actions)
            best[side] = min(best[side], (time.process_time() - start) / len(actions))
    return best[1] / best[0]


def rows():
    """Each is a name, how many times as fast we are, and the target. Neither side has wrappers."""
    spec = worldspec.load("cliff_walking", only={"learner": "q_learning"})
    random = np.random.default_rng(1)
    actions = random.integers(4, size=30_000).tolist()
    found = ratio(single, (spec.env(), actions), (CliffWalkingEnv(), actions))
    yield "Gymnasium: one environment, against CliffWalking", found, 1.0

    batches = random.integers(4, size=(1100, COPIES))
    ours = spec.vector_env(COPIES)
    theirs = gymnasium.vector.SyncVectorEnv([CliffWalkingEnv] * COPIES)
    for env in (ours, theirs):
        env.reset(seed=1)
    found = ratio(vector, (ours, batches), (theirs, batches[:20]))
    yield f"Gymnasium: {COPIES:,} environments, against SyncVectorEnv", found, 50.0


if __name__ == "__main__":
    for name, measured, target in rows():
        print(f"{name}: {measured:.1f} times (target {target:g})")
