"""`diff --deep`: proofs that two worlds behave alike, and shortest witnesses that they do not."""

import json

import pytest

from worldspec.analysis.deep.equivalence import compare
from worldspec.dsl.diagnostics import UsageError

from .test_deep import experiment

CRIB = "world same extends crib"
BASE = """
type Side = {left, right}
param rate: real in 0..1 = 0.3
entity a {
  motor turn: Side = left
  attribute at: Side = left
  attribute n: 0..3 = 0
  attribute lucky: bool = false
  attribute die: 0..2 = 0
  rule one { next lucky = chance(rate) }
  rule two { next die = weighted([1, 1, 2]) }
  action { next at = turn  next n = if turn == right then min(3, n + 1) else 0 }
  emit sight.full = n == 3
}
protocol { phase p for 20 trials { trial for 5 steps } }
measure count = sum(a.n) per trial
measure luck = mean(outcome(a.lucky) when earlier(a.n, 2) > 0) per phase
"""


def against(*edits, ignore=()):
    text = BASE
    for old, new in zip(edits[::2], edits[1::2], strict=True):
        assert old in text
        text = text.replace(old, new)
    return compare(experiment(BASE), experiment(text), ignore)


def test_two_ways_to_write_the_swing_are_proved_the_same():
    other = """world other extends crib entity mobile { rule swing {
      let far = place + heading * speed
      if far < 0 or far > 10 { next heading = 0 - heading }
      next place = 10 - abs(10 - abs(far))
    } }"""
    verdict = compare(experiment(CRIB), experiment(other))
    assert verdict.outcome == "same"
    assert verdict.left_out == ("mechanisms and their arguments",)


def test_a_difference_only_at_top_speed_has_the_shortest_witness():
    """Kicks from the first step give speeds of 3, 5, 7, 9 and, in the sixth step, 10."""
    other = """world other extends crib
    entity mobile { rule friction { next speed = if speed == 10 then 8 else max(0, speed - 1) } }"""
    verdict = compare(experiment(CRIB), experiment(other))
    assert verdict.summary == "The two can differ on the 7th step, and no sooner."
    assert verdict.differences == (("mobile.speed", "9", "8"),)
    assert sum("right_foot" in line for line in verdict.witness) >= 3
    assert json.loads(json.dumps(verdict.as_data()))["outcome"] == "different"


ONE, TWO = "rule one { next lucky = chance(rate) }", "rule two { next die = weighted([1, 1, 2]) }"


@pytest.mark.parametrize(
    "edits",
    [
        (),
        (ONE, "", TWO, f"{TWO} {ONE}"),
        ("[1, 1, 2]", "[2, 2, 4]"),
        ("{left, right}", "{right, left}"),
        ("n: 0..3", "n: 0..9"),
        ("sum(a.n)", "sum(a.n + 0)"),
        ("n == 3", "n > 2"),
    ],
)
def test_what_does_not_matter_is_the_same(edits):
    assert against(*edits).outcome == "same"


@pytest.mark.parametrize(
    ("edits", "what", "when"),
    [
        (("= 0.3", "= 0.5"), "a.lucky", "on the 1st step"),
        (("[1, 1, 2]", "[1, 2, 1]"), "a.die", "on the 1st step"),
        (("n == 3", "n == 2"), "a.full", "on the 3rd step"),
        (("min(3, n + 1)", "n + 1"), "fault", "on the 4th step"),
        (("sum(a.n)", "sum(min(a.n, 2))"), "the sample of measure count", "on the 3rd step"),
        (("earlier(a.n, 2) > 0", "earlier(a.n, 2) == 1"), "taking the sample of measure luck",
         "on the 5th step"),
        (("5 steps", "4 steps"), "the trial or run", "on the 5th step"),
        (("20 trials", "19 trials"), "the run", "after 95 steps"),
        (("5 steps", "5 steps { reset { keep a.n } }"), "a.n", "after 5 steps"),
    ],
)  # fmt: skip
def test_what_matters_is_found(edits, what, when):
    verdict = against(*edits)
    assert verdict.summary == f"The two can differ {when}{', and no sooner' * ('1st' not in when)}."
    assert verdict.differences[0][0] == what


def test_a_difference_in_the_length_of_a_long_phase_is_found():
    text = "entity e { motor m: 0..99 = 0 attribute x: 0..99 = 0 action { next x = m } }"
    first, second = (experiment(text + f"protocol {{ phase p for {n} steps }}") for n in (300, 301))
    assert compare(first, second).outcome == "different"


@pytest.mark.parametrize(
    "edits",
    [
        ("sum(a.n)", "mean(a.n)"),
        ("sum(a.n)", "sum(a.n) + 1"),
        ("per trial", "per 2 trials"),
        ("20 trials", "20 trials or until last(count) > 3"),
    ],
)
def test_what_cannot_be_compared_is_not_called_the_same(edits):
    assert against(*edits).outcome == "unknown"


def test_a_parameter_of_a_criterion_is_compared():
    text = BASE.replace("20 trials", "20 trials or until last(count) > goal") + "param goal: int = "
    assert compare(experiment(text + "3"), experiment(text + "3")).outcome == "same"
    assert compare(experiment(text + "3"), experiment(text + "4")).differences == (
        ("goal", "3", "4"),
    )


def test_the_verdict_says_what_was_left_out():
    verdict = against(
        "[1, 1, 2]", "[1, 2, 1]", "emit", "attribute spare: bool = true emit", ignore=["a.die"]
    )
    assert verdict.outcome == "same"
    assert verdict.left_out == ("`a.die`, as asked", "`a.spare`, which only the second has")
    with pytest.raises(UsageError, match=r"did you mean `a\.die`"):
        against(ignore=["a.dye"])


def test_conditions_are_paired_by_their_levels():
    text = (
        BASE.replace("n == 3", "n == (if mood == calm then 3 else TOP)")
        + "factor mood {calm, wild}"
    )
    first, second = (experiment(text.replace("TOP", top)) for top in "12")
    assert "when mood = wild" in compare(first, second).summary


def test_continuous_worlds_are_sampled_with_the_same_draws():
    text = "entity e { attribute x: real = 0 rule r { next x = normal(0, 1) } }"
    same = compare(experiment(text), experiment(text), effort=0.01)
    assert same.outcome == "unknown"
    assert (
        compare(experiment(text), experiment(text.replace("0, 1", "0, 2"))).outcome == "different"
    )
