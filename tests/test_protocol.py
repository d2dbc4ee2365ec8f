"""The rules of trials, phases, criteria, probes and measures, in cases worked by hand."""

from collections import Counter
from itertools import permutations

import numpy as np
import pytest
from scipy import stats

from worldspec.dsl.diagnostics import SpecError
from worldspec.dsl.experiment import Experiment
from worldspec.dsl.loading import load
from worldspec.interpreter.testing import run_tests

from .measuring import chunk_of, experiment_of, rows_of, series_of, values_of

# After n actions since its reset, `e.x` is n times the gain.
COUNTER = """
param gain: 0..9 = 1
entity e {
  attribute x: int = 0
  attribute pair[i in 0..1]: int = i
  action { next x = x + gain  next pair = pair + 1 }
}
trial kept for 1 step { reset { keep e } }
"""
LEARNER = """
mechanism notes {
  memory updates: int = 0
  memory endings: int = 0
  memory time_outs: int = 0
  memory firsts: int = 0
  observe { next firsts = firsts + first_look }
  update {
    next updates = updates + 1
    next endings = endings + ended
    next time_outs = time_outs + timed_out
  }
  choose true
}
entity e {
  attribute x: int = 0
  attribute looks: int = 0
  motor go: bool = false
  rule look { next looks = looks + 1 }
  action { next x = x + go }
}
gamma e = notes
"""


def test_clocks_count_from_0():
    found = series_of(
        """protocol { phase a for 2 steps  phase b for 2 trials { trial for 2 steps } }
        measure clocks = [step, phase_step, trial_step, trial, rank(phase)] per step"""
    )
    assert np.reshape(found["clocks"], (-1, 5)).T.tolist() == [
        [0, 1, 2, 3, 4, 5],
        [0, 1, 0, 1, 2, 3],
        [0, 1, 0, 1, 0, 1],
        [0, 0, 0, 0, 1, 1],
        [0, 0, 1, 1, 1, 1],
    ]


def test_closing_looks():
    found = series_of(
        LEARNER
        + """
        trial run(goal: int) for 3 steps or until e.x >= goal { reset { keep e.looks } }
        protocol {
          phase a for 4 trials {
            trial run(goal: 0)  trial run(goal: 2)  trial run(goal: 3)  trial run(goal: 4)
          }
        }
        measure actions = count(e.go) per trial
        measure looks = last(outcome(e.looks)) per trial
        measure updates = last(outcome(e.updates)) per trial
        measure endings = last(outcome(e.endings)) per trial
        measure time_outs = last(outcome(e.time_outs)) per trial
        measure firsts = last(outcome(e.firsts)) per trial
        measure rested = first(seen(not e.go)) per trial
        """
    )
    assert found["actions"] == [1, 2, 3, 3], "an ending is read from the second step on"
    assert found["looks"] == [2, 5, 9, 13]
    assert found["updates"] == [1, 3, 6, 9], "nothing is learnt across a reset"
    assert found["endings"] == [1, 2, 3, 3], "an ending at the cap is an ending"
    assert found["time_outs"] == [0, 0, 0, 1]
    assert found["firsts"] == [1, 2, 3, 4]
    assert found["rested"] == [1, 1, 1, 1]


def test_only_the_last_phase_of_steps_has_a_closing_look():
    found = series_of(
        LEARNER
        + """protocol { phase a for 2 steps  phase b for 2 steps }
        measure looks = outcome(e.looks) per step
        measure before = seen(e.updates) per step
        measure after = outcome(e.updates) per step
        measure time_outs = outcome(e.time_outs) per step"""
    )
    assert found["looks"] == [2, 3, 4, 5]
    assert (found["before"], found["after"]) == ([0, 1, 2, 3], [1, 2, 3, 4])
    assert found["time_outs"] == [0, 0, 0, 1]


def test_resets_are_simultaneous_and_use_the_parameters_of_the_moment():
    found = series_of(
        """param start: int = 1
        entity e { attribute a: int = 1  attribute b: int = 2  attribute c: int = start
                   action { next c = c * 10 } }
        protocol { phase p for 3 trials {
          trial for 1 step { set start = start + 1  reset { next e.a = e.b  next e.b = e.a + e.c } }
        } }
        measure state = [e.a, e.b, e.c] per step"""
    )
    assert found["state"] == [1, 2, 10, 2, 11, 20, 11, 22, 30]


def test_what_becomes_of_queued_triggers():
    found = series_of(
        """entity source { attribute x: int = 0  action { next x = x + 1 } }
        entity kept { attribute hits: int = 0  trigger hit { next hits = hits + 1 } }
        entity plain { attribute hits: int = 0  trigger hit { next hits = hits + 1 } }
        link one: source.x -> kept.hit after 2 steps
        link other: source.x -> plain.hit after 2 steps
        protocol {
          phase a for 1 step
          phase b for 2 steps { cut one, other }
          phase c for 3 trials { tie one, other
            trial for 1 step { reset { keep kept  keep plain.hits } } }
        }
        measure of_kept = kept.hits per step
        measure of_plain = plain.hits per step"""
    )
    # A closing look counts as one of the two steps of the delay.
    assert found["of_kept"] == [0, 0, 1, 1, 2, 3]
    assert found["of_plain"] == [0, 0, 1, 1, 1, 1]


def test_set_lasts_and_a_setting_replaces_only_the_start():
    text = (
        COUNTER
        + """protocol {
          phase a for 1 step
          if gain > 2 { phase extra for 1 step }
          phase b for 1 step { set gain = 5 }
          phase c for 1 step
        }
        measure x = e.x per step"""
    )
    assert values_of(text, 2)["x"][..., 0].tolist() == [[1, 6, 11]] * 2
    changed = experiment_of(text, settings={"gain": "3"})
    assert values_of(changed, 2)["x"][..., 0].tolist() == [[3, 6, 11, 16]] * 2


def test_cycles_repeat_and_alternate():
    found = series_of(
        COUNTER
        + """trial show(n: 0..9) for 1 step { set gain = n }
        protocol { phase a for 9 trials {
          trial show(n: 9)
          for k in 1..3 { repeat 2 times { trial show(n: k) } }
        } }
        measure shown = last(e.x) per trial"""
    )
    assert found["shown"] == [9, 1, 1, 2, 2, 3, 3, 9, 1]


def test_shuffles_are_uniform_over_orders_and_fresh_in_each_pass():
    shown = values_of(
        COUNTER
        + """trial show(n: 0..9) for 1 step { set gain = n }
        protocol { phase a for 8 trials shuffled { for k in 0..3 { trial show(n: k) } } }
        measure shown = last(e.x) per trial""",
        20_000,
    )["shown"].reshape(-1, 2, 4)
    counts = Counter((tuple(first), tuple(second)) for first, second in shown.tolist())
    orders = list(permutations(range(4)))
    assert set(counts) == {(first, second) for first in orders for second in orders}
    assert stats.chisquare(list(counts.values())).pvalue > 1e-4


# The number of trials until each is met, where `w` is 1, 2, 3, ... and the cap is 6.
CRITERIA = {
    "until last(w) >= 3": 3,
    "until last(w) >= 3 every 2 trials": 4,
    "until mean(last(w, 4)) > 0": 4,
    "until mean(first(w, 2)) > 0": 2,
    "until count(w) == 3": 3,
    "until last(w) < 0": 6,
    "until count(w) == 6": 6,
    "until mean(last(w, 5)) > 0 or trial == 1": 2,
    "until last(blocks) > 0": 3,
    "until count(odd) == 2": 4,
    "until e.x mod 5 == 0": 5,
    "until min(centred) < -0.9": 3,
}


@pytest.mark.parametrize(("criterion", "length"), CRITERIA.items())
def test_criteria(criterion, length):
    experiment = experiment_of(
        COUNTER
        + f"""protocol {{
          phase before for 7 trials {{ trial for 1 step {{ set gain = 9 }} }}
          phase a for 6 trials or {criterion} {{ set gain = 1  trial kept }}
        }}
        measure w = last(e.x) per trial
        measure blocks = last(e.x) per 3 trials
        measure odd = last(e.x) when last(trial) mod 2 == 1 per trial
        measure centred = w - mean(w during a) per trial"""
    )
    reached = criterion != "until last(w) < 0"
    assert chunk_of(experiment, 2).criteria["a"].tolist() == [[reached, length]] * 2


def test_a_subject_who_misses_a_criterion_goes_on_unless_stopped():
    found = series_of(
        COUNTER
        + """protocol {
          phase a for 9 steps or until e.x == 2 else stop
          phase b for 2 steps or until e.x < 0
          phase c for 2 trials or until last(w) < 0 else stop { trial kept }
          phase d for 1 step
        }
        measure w = last(e.x) per trial
        measure x = sum(e.x) per phase
        measure lengths = [length(a), length(b), length(c)]
        measure met = [reached(a), reached(b), reached(c)]
        measure late = x during d
        measure late_length = length(d)
        measure to_criterion = length(c) when reached(c)"""
    )
    assert (found["x"], found["lengths"], found["met"]) == ([3, 7, 11], [2, 2, 2], [1, 0, 0])
    assert found["late"] == found["late_length"] == found["to_criterion"] == [None]


def test_a_probe_in_a_criterion_is_not_recorded_and_runs_only_when_needed():
    found = series_of(
        COUNTER
        + """trial ahead for 2 steps { set gain = 6 div (e.x - 1) }
        protocol {
          phase a for 9 trials or until e.x > 1 and probe(ahead, w) < 10 { trial kept }
          phase b for 1 trial { trial kept }
        }
        measure w = last(e.x) per trial
        measure steps = count(true) per run"""
    )
    # The probes give 2 + 12, 3 + 6; one at 1 would have divided by zero.
    assert (found["w"], found["steps"]) == ([1, 2, 3, 4], [4])


NOISY = """
param gain: real = 1
time step 0.1
entity rat {
  attribute warmth: real = uniform(0, 1)
  attribute fed: bool = false
  timer pause: 0..3 = 0
  motor press: 0..2 = 0
  sense smell = warmth + normal(0, 1)
  rate warmth = time - warmth noise 0.3
  trigger feed(size: real) { next warmth = warmth + size * gain  next pause = uniform(0..3) }
  action { next fed = chance(press / 3) }
}
link food: when rat.fed -> rat.feed(exponential(1)) after 3 steps
gamma rat = operant(reward: fed)
trial work for 4 steps or until rat.warmth > 2 { reset { keep rat } }
trial meddle for 5 steps {
  thaw rat  forget rat  cut food  set gain = 50  set rat.warmth = uniform(-9, -8)
}
measure state = [rat.warmth, rat.pause, rat.press, step, time] per step during a, c
measure looks = outcome(rat.smell) - earlier(seen(rat.smell), 2) per step during a, c
measure learnt = mean(outcome(rat.probability)) per 4 steps during a, c
measure w = mean(rat.warmth) per trial
"""


@pytest.mark.parametrize(
    ("plain", "probed"),
    [
        (
            "phase a for 6 steps  phase c for 9 steps  phase d for 1 trial { trial work }",
            """phase a for 6 steps  phase b for 3 trials { probe meddle  probe work }
            phase c for 9 steps  phase d for 1 trial { trial work }""",
        ),
        (
            "phase a for 5 trials { trial work }  phase c for 9 steps",
            """phase a for 5 trials or until probe(meddle, w) > 1e9 { trial work }
            phase c for 9 steps  phase d for 2 trials { probe meddle }""",
        ),
    ],
    ids=["between phases of steps", "in a criterion, and before the last look"],
)
def test_probes_leave_no_trace(plain, probed):
    without, within = (
        rows_of(experiment_of(f"{NOISY} protocol {{ {phases} }}"), 20) for phases in (plain, probed)
    )
    for name in ("state", "looks", "learnt"):
        np.testing.assert_array_equal(within[name].values, without[name].values, name)


def test_a_probe_is_frozen_unless_thawed_and_counts_as_a_trial():
    found = series_of(
        LEARNER
        + """protocol { phase a for 4 trials {
          trial for 2 steps  probe for 3 steps  probe for 3 steps { thaw e }  trial for 1 step
        } }
        measure updates = last(outcome(e.updates)) per trial
        measure clocks = first([trial, step]) per trial"""
    )
    assert found["updates"] == [2, 2, 5, 3]
    assert found["clocks"] == [0, 0, 1, 2, 2, 2, 3, 2]


MEASURES = {
    "sum(e.x) per 2 steps": [3, 7, 5, 13, 17],
    "latency(e.x mod 3 == 0) per 2 steps": [None, 0, None, 0, 1],
    "mean(e.x when e.x > 6) per phase": [None, 8],
    "count(e.x > 99) per phase": [0, 0],
    "sum(e.x when e.x > 99) per run": [None],
    "sum(e.x) / count(e.x > 5) per phase": [None, 7.5],
    "1 + 0 * mean(e.x when e.x > 6) per phase": [None, 1],
    "sum(e.x) when min(e.x) > 1 per phase": [None, 30],
    "e.x - earlier(e.x, 2) per step": [None, None, *[2] * 7],
    "max(e.pair) per phase": [5, 6, 9, 10],
    "first(e.x) per run during b": [6],
    "blocks": [(1.5 + 3.5 + 6.5 + 8.5) / 4],
    "blocks during a": [2.5],
    "count(blocks)": [4],
    "last(blocks during a)": [3.5],
    "[sum(blocks during b), min(blocks), max(blocks), first(blocks)]": [15, 1.5, 8.5, 1.5],
    "mean(last(blocks, 3))": [(3.5 + 6.5 + 8.5) / 3],
    "mean(last(blocks, 5))": [None],
    "mean(first(blocks during b, 2))": [7.5],
    "blocks / blocks during a per 2 steps": [0.6, 1.4, 2, 2.6, 3.4],
    "blocks - earlier(blocks, 1) per 2 steps": [None, 2, 1.5, None, 2],
    "[mean(gaps), count(gaps)]": [5, 4],
    "[early: mean(e.x when e.x < 3), never: mean(e.x when e.x > 99)] per run": [1.5, None],
    "join(mean(e.x), mean(e.x when e.x > 99)) per run": [5, None],
    "(half * 2 + 1) / half during a per phase": [7 / 3, None, 16 / 3, None],
    "mean(last(gaps, 2))": [None],
    "[first(gaps), last(gaps during b)]": [None, None],
    "if last(gaps) > 0 then 1 else sqrt(last(gaps) - 1)": [None],
    "[e.x, earlier(e.x, 8)] per step during b": [6, None, 7, None, 8, None, 9, 1],
    "earlier(e.x, 1) per step during b": [5, 6, 7, 8],
    "mean(e.pair) per 1 steps during b": [6, 7, 7, 8, 8, 9, 9, 10],
}


@pytest.fixture(scope="module")
def measures():
    lines = [f"measure m{number} = {text}" for number, text in enumerate(MEASURES)]
    return experiment_of(
        COUNTER
        + """protocol { phase a for 5 steps  phase b for 4 steps }
        measure half[i in 0..1] = mean(e.x when i == 0) per phase
        measure blocks = mean(e.x) per 2 steps
        measure gaps = e.x when e.x mod 2 == 0 per step
        """
        + "\n".join(lines)
    )


def test_measures(measures):
    found = values_of(measures)
    for number, (text, expected) in enumerate(MEASURES.items()):
        expected = np.array(expected, float)
        np.testing.assert_allclose(found[f"m{number}"].ravel(), expected, 1e-15, err_msg=text)


def test_a_summary_of_a_measure_keeps_to_the_period_that_reads_it():
    text = """protocol { phase a for 2 steps  phase b for 2 steps }
    measure x = e.x per step
    measure by_phase = mean(x) per phase"""
    assert series_of(COUNTER + text)["by_phase"] == [1.5, 3.5]


def test_repeated_phases_have_their_own_criteria():
    found = series_of(
        COUNTER
        + """protocol { repeat 2 times {
          phase block for 3 trials or until mean(last(w, 2)) > 2 { trial kept }
        } }
        measure w = last(e.x) per trial during block
        measure lengths = [length(block_1), length(block_2)]
        measure second = w during block_2"""
    )
    assert (found["lengths"], found["second"]) == ([3, 2], [4.5])


def test_a_short_block_is_exported_with_its_length_and_left_out_of_means(measures):
    blocks = chunk_of(measures, 3).measures["blocks"]
    assert blocks.rows.period[:5].tolist() == [0, 1, 2, 0, 1]
    assert blocks.rows.steps[:5].tolist() == [2, 2, 1, 2, 2]
    assert blocks.rows.short[:5].tolist() == [0, 0, 1, 0, 0]
    assert blocks.short_blocks == 3
    assert blocks.means.mean.ravel().tolist() == [2.5, 7.5]


def test_long_runs_lose_no_samples():
    found = values_of(
        COUNTER
        + """protocol { phase a for 20001 steps  phase b for 5000 trials { trial for 2 steps } }
        measure x = outcome(e.x) per step during a
        measure by_trial = sum(e.x) per trial""",
        3,
    )
    assert (found["x"][..., 0] == np.arange(1, 20002)).all()
    assert found["by_trial"][..., 0].tolist() == [[20002 + 20003] + [3] * 4999] * 3


def test_a_test_has_no_protocol_unless_it_asks_and_can_fail():
    experiment = experiment_of(
        COUNTER
        + """protocol { phase a for 3 steps { set gain = 2 } }
        measure total = sum(e.x) per run
        measure nothing = sum(e.x when false) per run
        test "off" { step  expect e.x == 1 }
        test "on" with protocol { expect total == 12 }
        test "wrong" { step  expect e.x == 2 }
        test "too far" { expect e.x == 0.002 within 0.001 }
        test "missing" with protocol { expect nothing == 0 }
        test "no fault" fails with "overflow" { step }
        test "another fault" fails with "overflow" { step  set gain = e.x + 9 }"""
    )
    codes = [each.failure and each.failure.code for each in run_tests(experiment, 1)]
    assert codes == [None, None, *["expectation"] * 4, "out-of-domain"]


BASE = (
    COUNTER
    + """entity f { attribute y: int = 0  rule up { next y = y + 1 }  action { next y = y + 10 } }
    protocol { phase a for 2 steps }
    measure x = last(e.x) per run
    measure y = last(f.y) per run
    test "of the base" { step  expect e.x == 1 }"""
)


def test_a_variant_adds_replaces_and_removes(tmp_path):
    (tmp_path / "base.world").write_text(BASE)
    (tmp_path / "variant.world").write_text(
        """world variant extends "base.world"
        set gain = 4
        entity f { remove rule up  attribute y: int = 100 }
        remove every test
        measure both = x + y"""
    )
    experiment = Experiment(load(tmp_path / "variant.world")).validated()
    found = {name: values.item() for name, values in values_of(experiment).items()}
    assert found == {"x": 8, "y": 120, "both": 128}
    assert not list(run_tests(experiment, 1))


def test_factors_and_sweeps_are_crossed():
    experiment = experiment_of(
        BASE
        + """param shift: real = 0
        factor pace { slow, fast { set gain = 3 } }
        factor sign { plus, minus }
        sweep shift = 0.1..0.3 by 0.1
        measure z = (if sign == plus then x else -x) + shift"""
    )
    found = {
        tuple(each.labels.values()): values_of(experiment, condition=each)["z"].item()
        for each in experiment.conditions()
    }
    assert found == {
        (pace, sign, str(shift)): x * factor + shift
        for pace, x in [("slow", 2), ("fast", 6)]
        for sign, factor in [("plus", 1), ("minus", -1)]
        for shift in (0.1, 0.2, 0.3)
    }


REFUSED = {
    "sweep gain = 1..5 by 0": "empty-range",
    "sweep gain = 5..1": "empty-range",
    "sweep gone = 1..5": "unknown-name",
    "sweep gain = 5..10": "out-of-domain",
    "measure m = mean(e.gone) per run": "unknown-name",
    "measure m = mean(e.x) per run during gone": "unknown-name",
    "measure m = mean(e.x) per 0 steps": "out-of-domain",
    "measure m = e.x per phase": "needs-summary",
    "measure m = mean(g.s) per run": "which-look",
    "protocol { phase a until e.x > 3 }": "endless",
    "protocol { phase a for 2 trials { trial until e.x > 3 } }": "endless",
    "protocol { phase a for 2 trials }": "missing-value",
    "entity h { attribute y: 3..2 = 3 }": "empty-range",
    "entity h { attribute y: int = 0  rule a { next y = 1 }"
    "  rule b { next y = 1 } }": "double-write",
    "entity h { rule a { next e.x = 1 } }": "cannot-write",
    "entity h { attribute y: int = 0  rule a { next y = previous(e.x) } }": "no-previous",
    "entity h { attribute y: int = 0  senses sight  rule a { next y = g.s } }": "cannot-read",
    "entity h { attribute y: int = 0  action { next y = g.s } }": "cannot-read",
    "entity h { emit sight.s = 1 }  entity k { attribute y: int = 0  senses sight"
    "  action { next y = s } }": "ambiguous-name",
    "entity h { motor m: bool = false }  gamma h = operant(reward: e.x > 0)": "cannot-read",
    "entity h { motor m: bool = false }  gamma h = operant(reward: g.s > 0)": "cannot-read",
    "define coin = chance(0.5)": "misplaced-draw",
    "param n: 1..9 = 2  entity h { attribute y[1..n]: int = 0 }"
    "  protocol { phase a for 1 step { set n = 3 } }": "not-constant",
}


@pytest.mark.parametrize(("text", "code"), REFUSED.items())
def test_what_check_refuses(text, code):
    protocol = "protocol { phase a for 2 steps }" * ("protocol" not in text)
    with pytest.raises(SpecError) as refusal:
        experiment_of(f"{COUNTER} entity g {{ emit sight.s = 1 }} {protocol} {text}")
    assert [each.code for each in refusal.value.diagnostics] == [code]


def test_a_cycle_of_extends_is_refused(tmp_path):
    for name, other in ("ab", "ba"):
        (tmp_path / f"{name}.world").write_text(f'world {name} extends "{other}.world"')
    with pytest.raises(SpecError) as refusal:
        load(tmp_path / "a.world")
    assert [each.code for each in refusal.value.diagnostics] == ["cycle"]
