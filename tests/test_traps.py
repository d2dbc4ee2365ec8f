"""What a new user writes, and would otherwise get a plausible wrong number from."""

import numpy as np
import pytest
from scipy import stats

from worldspec.analysis.numbers import number
from worldspec.dsl.diagnostics import SpecError, UsageError
from worldspec.interpreter.machine import Fault

from .measuring import experiment_of, series_of, values_of
from .running import as_rows, call, save

GROUP = """
param on: bool = false
entity e[i in 1..3] { attribute x: int = i  action { next x = x + on } }
measure v[i in 1..3] = last(e[i].x) per run
"""
STEPS = "protocol { phase p for 2 steps }"


@pytest.mark.parametrize("summary", ["sum", "mean", "min", "max", "count"])
def test_a_summary_over_one_period_is_not_taken_for_one_over_cells(summary):
    with pytest.raises(SpecError, match=rf"{summary}\(v\[i\] for i in"):
        experiment_of(f"{GROUP}{STEPS} measure total = {summary}(v)")


def test_a_missing_value_can_be_asked_for_and_replaced():
    found = series_of(f"""{GROUP}{STEPS}
        measure t[i in 1..3] = latency(e[i].x == 2) per run
        measure never = missing(t)
        measure capped = otherwise(t, 60)
        measure soonest = min(otherwise(t[i], 60) for i in 1..3)
        measure responders = count(not missing(t[i]) for i in 1..3)
        measure direct = otherwise(latency(e[1].x == 2), 60) per run
    """)
    assert found["t"] == [None, 0, None]
    assert (found["never"], found["capped"]) == ([1, 0, 1], [60, 0, 60])
    assert (found["soonest"], found["responders"], found["direct"]) == ([0], [1], [60])


@pytest.mark.parametrize(
    "protocol",
    [
        "set on = true  phase p for 2 steps",
        "phase p for 2 steps { set on = true }",
        "phase p for 2 trials { trial for 1 step { set on = true } }",
    ],
)
def test_varying_what_the_protocol_overwrites_is_refused(protocol):
    text = f"{GROUP} protocol {{ {protocol} }}"
    with pytest.raises(UsageError, match="changes nothing"):
        experiment_of(text, settings={"on": "true"})
    with pytest.raises(SpecError, match="would change nothing"):
        experiment_of(f"{text} sweep on = bool")


@pytest.mark.parametrize(
    "protocol",
    [
        "phase p for 2 steps  phase q for 2 steps { set on = true }",
        "phase p for 2 steps { set on = not on }",
        "phase p for 2 trials { trial for 1 step  trial for 1 step { set on = true } }",
        "phase p for 2 trials { probe for 1 step { set on = true } }  phase q for 2 steps",
    ],
)
def test_a_starting_value_that_is_read_can_be_varied(protocol):
    assert len(experiment_of(f"{GROUP} protocol {{ {protocol} }} sweep on = bool")) == 2


def test_what_one_kept_level_sets_can_be_swept_and_the_run_repeated(tmp_path):
    factor = "factor f { a { set on = false } b { set on = true } }"
    words = [save(tmp_path, GROUP + STEPS + factor), "--sweep", "on=false,true", "--replicates", 1]
    assert "one level" in call("run", *words, status=2).stderr
    call("run", *words, "--only", "f=a", "--out", tmp_path / "out")
    assert [float(row["value"]) for row in as_rows("run", tmp_path / "out")] == [1, 2, 3, 3, 4, 5]


def test_a_parameter_that_would_not_follow_another_is_refused():
    with pytest.raises(SpecError, match="would not follow"):
        protocol = "protocol { phase p for 1 step { set on = true } }"
        experiment_of(f"{GROUP} param off: bool = not on  {protocol}")


LABELS = """
type Well = {b, a}
param reach: {none, a, b} = a
define depth[Well] = [b: 7, a: 3]
define side: Well = b
protocol { phase p for 1 step }
measure found = depth[reach]
measure listed = [4, 5, 6][rank(reach)]
measure mixed = side == (if reach == a then none else reach)
"""


def test_a_label_of_a_wider_set_is_checked_as_the_run_goes():
    assert series_of(LABELS) == {"found": [3], "listed": [5], "mixed": [0]}
    with pytest.raises(Fault, match=r"would be none, which is outside \{a, b\}"):
        series_of(LABELS.replace("b} = a", "b} = none"))


def test_a_mean_prints_alike_however_it_was_summed():
    assert number(0.26449999999999985, 3) == number(0.2645, 3)


def test_a_deep_diff_does_not_take_a_later_sample_for_a_different_one(tmp_path):
    text = f"""{STEPS} measure total = sum(SAMPLE) per run
        entity a {{ motor go: bool = false  attribute x: bool = false  action {{ next x = go }} }}
    """
    sides = [
        save(tmp_path, text.replace("SAMPLE", s), f"{len(s)}.world")
        for s in ("a.x", "outcome(a.x)")
    ]
    assert "in different ways" in " ".join(call("diff", *sides, "--deep", status=1).stdout.split())


MOTORS = {
    "bool = false": "true",
    "-1..1 = 0": "-1",
    "{2, 5, 9} = 2": "9",
    "{a, b, c} = a": "c",
}
LEARNERS = [
    "random",
    "operant(reward: true)",
    "q_learning(reward: 1, explore: 1)",
    "sarsa(state: x, reward: 1, explore: 1)",
    "win_stay_lose_shift(reward: false)",
    "causal(posture: x, signal: x, goal: true, babbling: 200)",
    "scripted(script: WANTED)",
]


@pytest.mark.parametrize(("domain", "wanted"), MOTORS.items())
def test_every_general_learner_drives_every_kind_of_motor(domain, wanted):
    text = "protocol { phase p for 200 steps }"
    for at, learner in enumerate(LEARNERS):
        text += f"""
            entity e{at} {{ attribute x: bool = false  motor m: {domain} }}
            gamma e{at} = {learner.replace("WANTED", wanted)}
            measure used{at} = any(e{at}.m == {wanted}) per run"""
    found = values_of(text, replicates=20)
    assert [values.max() for values in found.values()] == [1] * len(LEARNERS)


def test_uniform_draws_among_the_values_that_qualify():
    found = values_of(
        f"""type Cell[0..1] = 0..2
        entity a {{
          attribute x: int = uniform(10 * i for i in 0..3 where i != 2)
          attribute place: Cell = uniform(cell for cell in Cell where cell[0] == cell[1] + 1)
        }}
        {STEPS} measure x = last(a.x) per run  measure place = last(a.place) per run""",
        replicates=3000,
    )
    values, counts = np.unique(found["x"], return_counts=True)
    assert values.tolist() == [0, 10, 30] and stats.chisquare(counts).pvalue > 1e-4
    assert np.unique(found["place"][:, 0], axis=0).tolist() == [[1, 0], [2, 1]]


def test_a_truth_value_counts_beside_a_number_where_one_is_wanted():
    text = f"param on: bool = true  define x: real = if on then on else 0.5  {STEPS} measure m = x"
    assert series_of(text) == {"m": [1]}
