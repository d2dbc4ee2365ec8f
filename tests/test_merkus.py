"""The babybot thesis, against an independent implementation's figures."""

from functools import reduce

import numpy as np
import pytest

from worldspec.dsl.experiment import Experiment
from worldspec.dsl.loading import load
from worldspec.dsl.source import Source
from worldspec.interpreter.runner import Moments, Runner, jobs
from worldspec.interpreter.testing import run_tests

# Left hand, right hand, left foot, right foot: over the whole run, or before and after the switch.
REFERENCE = {
    ("operant", "all", "fixed"): [2.25, 2.25, 2.25, 3.32],
    ("causal", "all", "fixed"): [2.45, 2.45, 2.45, 2.44],
    ("operant", "single", "fixed"): [0.39, 0.39, 0.40, 2.23],
    ("causal", "single", "fixed"): [1.33, 1.33, 1.34, 1.33],
    ("operant", "all", "switched"): [[2.303, 2.303, 2.303, 3.259], [3.232, 2.181, 2.181, 2.599]],
    ("causal", "all", "switched"): [[2.37, 2.37, 2.36, 2.37], [2.53, 2.54, 2.53, 2.53]],
    ("operant", "single", "switched"): [[0.43, 0.43, 0.43, 2.13], [2.02, 0.41, 0.42, 0.54]],
    ("causal", "single", "switched"): [[1.46, 1.47, 1.47, 1.47], [1.20, 1.19, 1.20, 1.20]],
}


def movements(spec, replicates, **only):
    """The mean movements in one condition, by phase and limb."""
    experiment = Experiment(load(spec), only={name: [level] for name, level in only.items()})
    chunks = Runner(experiment, seed=1).chunks(jobs(experiment, replicates), workers=2)
    return reduce(Moments.merged, (chunk.measures["movements"].means for chunk in chunks)).mean


@pytest.mark.parametrize("levels", REFERENCE, ids="-".join)
def test_each_condition_matches_the_reference(levels):
    learner, limbs, ribbon = levels
    found = movements("merkus", 5000, learner=learner, limbs=limbs, ribbon=ribbon)
    found = found.mean(0) if ribbon == "fixed" else found
    np.testing.assert_allclose(found, REFERENCE[levels], atol=0.05, rtol=0)


@pytest.mark.parametrize(
    ("tables", "tied", "others"), [("per_limb", 3.74, 0.96), ("joint", 3.39, 2.20)]
)
def test_a_table_for_each_limb_quietens_the_untied_ones(tables, tied, others):
    late = movements("merkus_per_limb", 5000, tables=tables)[-1]
    np.testing.assert_allclose(late, [others] * 3 + [tied], atol=0.05, rtol=0)


def test_the_causal_learner_finds_the_tied_foot_after_long_babbling():
    late = movements("merkus_control", 200)[-1]
    np.testing.assert_allclose([late[:3].mean(), late[3]], [3.06, 3.61], atol=0.1, rtol=0)


HAND_WORKED = """
# The posture L is the last command C, and the signal M is the posture. With commands
#   t  0  1  2  3  4  5  6  7
#   C  T  T  F  T  T  F  T  T
#   L  F  T  T  F  T  T  F  T
# the body's records (t = 2 to 4) are TT: T->T, TF: T->F and FT: F->T. The outcomes' are
# F->T (t = 4), T->T (5), T->F (6) and F->T (7).
entity arm {
  attribute raised: bool = false
  motor lift: bool = false
  sense lit = raised
  action { next raised = lift }
}
gamma arm = causal(posture: raised, signal: lit, goal: true, babbling: 5, explore: 0)
define script = [true, true, false, true, true, false, true, true]

test "before any outcome is known, every command scores as unseen" with arm {
  for t in 0..2 { step arm.lift = script[t] }
  expect sum(arm.changes) == 0 and arm.score == [1 / 16, 1 / 16]
}
test "an untried pair is spread over all postures; a tried one follows its record" with arm {
  for t in 0..5 { step arm.lift = script[t] }
  expect arm.success == [1 / 16, 1]
  expect arm.score[false] == (1 / 16 + 1) / 2
  expect arm.score[true] == 0
}
test "the body is frozen after babbling, and the best command is chosen" with arm {
  for t in 0..7 { step arm.lift = script[t] }
  expect sum(arm.pairs) == 3 and sum(arm.changes) == 4
  expect arm.score == [0, 1]
  repeat 20 times {
    step
    expect arm.lift
  }
}
"""


def test_hand_worked_causal_scores():
    experiment = Experiment(load(Source("arm.world", HAND_WORKED))).validated()
    assert [outcome.failure for outcome in run_tests(experiment, seed=1)] == [None] * 3
