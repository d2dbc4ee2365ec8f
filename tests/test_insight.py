"""The insight specs, against an independent implementation: step by step, and in their figures."""

import numpy as np
import pytest

from worldspec.analysis.results import run
from worldspec.dsl.experiment import Experiment
from worldspec.dsl.loading import load
from worldspec.dsl.source import Source
from worldspec.interpreter.runner import Job, Runner
from worldspec.interpreter.testing import run_tests

from .insight_reference import REWARD, Arena, Learner

TRAINING, FREE = 600, 30
WATCHED = f"""
protocol {{
  phase exploration for {TRAINING} trials {{ trial play }}
  brief agent.learn
  freeze agent
  phase one for 1 trial {{ probe novel(4, [0, 2], south, [1, 3]) }}
  phase free_play for {FREE} trials {{ trial play }}
}}
measure moves = rank(agent.move) per step during exploration, free_play
measure plans =
  seen(join(agent.plan_utility, agent.plan_length, [rank(agent.plan[k]) for k in 1..3]))
  per step during free_play
measure slices = outcome(agent.slice) per step during exploration, free_play
measure given = last(seen(agent.given)) per phase during one
measure counts = last(seen(agent.counts)) per phase during one
"""


def rows(text):
    experiment = Experiment(load(Source("test.world", text)), only={"group": ["trained"]})
    [condition] = experiment.validated().conditions()
    chunk = Runner(experiment, 1, keep_rows=True).run(Job(condition, 0, 1))
    names = "moves", "plans", "slices", "given", "counts"
    return {name: chunk.measures[name].rows.values.astype(int) for name in names}


def replay(arena, learner, trials, steps, plans=None):
    """Make the product's moves, and expect its slices and plans. Gives the number of plans."""
    planned = 0
    for _ in range(trials):
        learner.see(*arena.look())
        for made in range(50):
            move, after = next(steps)
            if not made:
                learner.record(move, first=True)
            if plans:
                utility, length, *moves = next(plans)
                assert (utility, tuple(moves[:length])) == learner.plan(3)
                assert not length or move == moves[0]
                planned += length > 0
            arena.act(move)
            learner.see(*arena.look(), move)
            learner.record(after[-1], first=False)
            assert learner.now == tuple(after)
            if arena.felt[0] == REWARD:
                break
        arena.reset()
    return planned


@pytest.mark.parametrize(
    ("spec", "pillars"), [("insight", ()), ("insight_pillars", (1 + 2j, 4 + 2j))]
)
def test_every_slice_table_and_plan_is_the_reference_s(spec, pillars):
    found = rows(f"world watched extends {spec} {WATCHED}")
    arena, learner = Arena(pillars), Learner()
    steps = zip(found["moves"].ravel().tolist(), found["slices"].tolist(), strict=True)
    replay(arena, learner, TRAINING, steps)
    learner.learn(seen_rows=bool(pillars), cap=7)
    given, counts = found["given"].reshape(7, -1, 7), found["counts"].reshape(7, -1, 5)
    for child, (parents, table) in enumerate(zip(learner.parents, learner.tables, strict=True)):
        assert tuple(np.flatnonzero(given[child, 0] >= 0)) == parents
        assert {
            tuple(row[row >= 0]): list(tally)
            for row, tally in zip(given[child], counts[child], strict=True)
            if tally.any()
        } == {key: [tally[level] for level in range(5)] for key, tally in table.items()}
    # The reference takes no test, so this also shows that the probe has left no trace.
    assert replay(arena, learner, FREE, steps, iter(found["plans"].tolist())) > 0
    assert next(steps, None) is None


def test_the_inline_tests_among_pillars_pass():
    spec = "insight_pillars"
    outcomes = list(run_tests(Experiment(load(spec), only={"group": ["trained"]}).validated(), 1))
    assert outcomes
    assert [each.failure for each in outcomes if each.failure] == []


def test_the_claims_hold_and_the_figures_are_the_reference_s():
    results = run(Experiment(load("insight")).validated())
    assert [each.title for each in results.verdicts if not each.passed] == []
    # The reference's medians are of 50 agents too. Agents' rewards have a standard deviation of 10
    # at most, and moves one of 330, so two such medians differ with errors of 2.5 and 83.
    found = {each.title[:8]: each.comparisons[0] for each in results.verdicts}
    rewards, moves = found["Figure 4"], found["Figure 5"]
    assert [rewards.left.value, rewards.right.value / 2] == pytest.approx([166.5, 67.5], abs=10)
    assert [moves.left.value, moves.right.value] == pytest.approx([25410, 28190], abs=330)


@pytest.mark.parametrize(
    ("penalty", "least", "most"), [("seen_rows", 90, 100), ("all_rows", 0, 12)]
)
def test_among_pillars_only_the_penalty_on_rows_seen_succeeds(penalty, least, most):
    experiment = Experiment(
        load("insight_pillars"), {"penalty": penalty}, only={"group": ["trained"]}
    )
    [group] = run(experiment.validated(), replicates=10).groups
    assert least <= group.measures["success"].mean().moments.mean[-1] <= most
