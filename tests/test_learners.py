"""The shipped textbook learners, against hand-worked values and their rules in plain Python."""

import re
from pathlib import Path

import numpy as np
import pytest

from worldspec.dsl import tree
from worldspec.dsl.experiment import Experiment
from worldspec.dsl.loading import load
from worldspec.dsl.parser import parse
from worldspec.dsl.source import Source
from worldspec.interpreter.runner import Job, Runner
from worldspec.interpreter.testing import run_tests
from worldspec.mechanisms import registry

ROOT = Path(__file__).parent.parent
SHIPPED = sorted(path.stem for path in (ROOT / "mechanisms").glob("*.world"))


def measured(text, replicates=1):
    """Each measure's values, by row and cell."""
    experiment = Experiment(load(Source("test.world", text))).validated()
    [condition] = experiment.conditions()
    chunk = Runner(experiment, 1, keep_rows=True).run(Job(condition, 0, replicates))
    return {name: each.rows.values for name, each in chunk.measures.items()}


def passes(text):
    outcomes = list(run_tests(Experiment(load(Source("test.world", text))).validated(), 1))
    assert outcomes
    assert [str(each.failure) for each in outcomes if each.failure] == []


# Two motors, a command that is barred in odd rooms, and no command at all in the last room.
ROOMS = """
entity a {
  attribute room: 0..4 = uniform(0..3)
  attribute pay: real = 0
  motor hand: {low, mid, high} = low
  motor foot: bool = false
  action {
    next room = (room + rank(hand) + foot + uniform(0..1)) mod 5
    next pay = normal(rank(hand) - room, 1)
  }
}
gamma a = LEARNER(
  state: room, reward: pay, rate: 0.3, discount: 0.8, explore: 0.4, initial: 2,
  among: room != 4 and not (room mod 2 == 1 and hand == high),
)
protocol { phase p for 150 trials { trial for 4 steps or until a.room == 4 } }
measure log = join(seen(a.room), 2 * rank(a.hand) + a.foot, outcome(a.pay), outcome(a.room),
  trial_step) per step
measure table = outcome(a.value) per step
"""


@pytest.mark.parametrize("learner", ["q_learning", "sarsa"])
def test_every_update_is_the_textbooks(learner):
    found = measured(ROOMS.replace("LEARNER", learner))
    log, q, kinds = found["log"], np.full((5, 6), 2.0), set()
    for at, (row, table) in enumerate(zip(log, found["table"], strict=True)):
        state, action, after, step = (int(row[i]) for i in (0, 1, 3, 4))
        assert action < (4 if state % 2 else 6)
        allowed = q[after, : 4 if after % 2 else 6]
        kinds.add("ending" if after == 4 else "time-out" if step == 3 else "step")
        if after == 4:
            ahead = [0.0]
        elif learner == "q_learning":
            ahead = [allowed.max()]
        else:
            # The choice at a time-out is discarded, so the log cannot show which it was.
            ahead = allowed if step == 3 else [q[after, int(log[at + 1, 1])]]
        wanted = q[state, action] + 0.3 * (row[2] + 0.8 * np.array(ahead) - q[state, action])
        q[state, action] = wanted[np.abs(wanted - table[6 * state + action]).argmin()]
        np.testing.assert_allclose(table, q.ravel(), atol=1e-12)
    assert kinds == {"ending", "time-out", "step"}


@pytest.mark.parametrize("learner", ["q_learning", "sarsa"])
def test_exploring_stops_when_frozen_and_so_does_learning(learner):
    found = measured(f"""
        entity a {{ motor key: 0..3 = 0 }}
        gamma a = {learner}(state: 0, reward: 1, rate: pace, explore: 0.4, among: key != 0)
        param pace: real = 0
        protocol {{
          set a.value = [[9, 0, 5, 0]]
          phase free for 20000 steps
          phase held for 200 steps {{ freeze a  set pace = 1 }}
        }}
        measure share[k in 0..3] = mean(a.key == k) per phase
        measure value = last(outcome(a.value)) per run
    """)
    free, held = found["share"]
    np.testing.assert_allclose(free, [0, 0.4 / 3, 0.6 + 0.4 / 3, 0.4 / 3], atol=0.015)
    assert held.tolist() == [0, 0, 1, 0]
    assert found["value"].tolist() == [[9, 0, 5, 0]]


def test_equal_values_are_chosen_fairly():
    found = measured("""
        entity a { motor key: 0..2 = 0 }
        gamma a = q_learning(reward: 0, explore: 0)
        protocol { phase p for 20000 steps }
        measure share[k in 0..2] = mean(a.key == k) per run
    """)
    np.testing.assert_allclose(found["share"], 1 / 3, atol=0.015)


def test_sarsa_uses_the_next_command_and_q_learning_the_best():
    passes("""
        entity a[1..2] { motor key: 0..1 = 0 }
        gamma a[1] = q_learning(reward: 1, rate: 0.5, discount: 0.5)
        gamma a[2] = sarsa(state: 0, reward: 1, rate: 0.5, discount: 0.5)
        test "by hand" with a {
          set a[1].value = [[2, 8]]
          set a[2].value = [[2, 8]]
          step a.key = 0
          step a.key = 0
          expect a[1].value[0, 0] == 3.5 and a[2].value[0, 0] == 2
        }
    """)


def test_rescorla_wagner_with_compounds_saliences_and_two_rates():
    found = measured("""
        param on[0..2]: real = 0
        param food: real = 0
        entity a {}
        gamma a = rescorla_wagner(cues: on, reward: food, rate: 0.4, extinction: 0.1,
          salience: [1, 0.5, 0.2], initial: [0, 0.3, -0.1])
        protocol {
          phase p for 100 trials {
            trial for 1 step { set on = uniform(0..2) / 2  set food = uniform(0..2) }
          }
        }
        measure log = last(join(on, food, seen(a.prediction), outcome(a.strength))) per trial
    """)
    v, alpha = np.array([0, 0.3, -0.1]), np.array([1, 0.5, 0.2])
    for row in found["log"]:
        cues, food = row[:3], row[3]
        assert row[4] == pytest.approx(v @ cues, abs=1e-12)
        v = v + alpha * (0.4 if food else 0.1) * (food - v @ cues) * cues
        np.testing.assert_allclose(row[5:], v, atol=1e-12)


def test_rescorla_wagner_credits_the_cues_before_the_reward():
    passes("""
        entity a { attribute on[0..1]: bool = [true, false]  attribute food: bool = false }
        gamma a = rescorla_wagner(cues: on, reward: food, rate: 0.25)
        test "by hand" with a {
          step
          set a.on = [false, true]
          set a.food = true
          step
          expect a.strength == [0.25, 0]
        }
    """)


@pytest.mark.parametrize(
    ("strength", "shares"), [(0.3, [0.7, 0.15, 0.15]), (-1, [1, 0, 0]), (2, [0, 0.5, 0.5])]
)
def test_rescorla_wagner_responds_as_often_as_it_predicts(strength, shares):
    found = measured(f"""
        entity a {{ motor key: 0..2 = 0 }}
        gamma a = rescorla_wagner(cues: [true], reward: 0, initial: {strength})
        protocol {{ freeze a  phase p for 20000 steps }}
        measure share[k in 0..2] = mean(a.key == k) per run
    """)
    np.testing.assert_allclose(found["share"][0], shares, atol=0.015)


def stays(arguments, protocol):
    """For each state: whether a command won, and whether the next one there was the same."""
    log = measured(f"""
        entity a {{
          attribute room: bool = chance(0.5)
          attribute won: bool = false
          motor key: 0..3 = 0
          action {{ next won = chance(0.5)  next room = chance(0.5) }}
        }}
        gamma a = win_stay_lose_shift(reward: won, state: room, among: key != 0, {arguments})
        protocol {{ {protocol} }}
        measure log = join(seen(a.room), a.key, a.won) per step
    """)["log"]
    assert set(log[:, 1]) <= {1, 2, 3}
    rooms = [log[log[:, 0] == room] for room in (0, 1)]
    won = np.concatenate([each[:-1, 2] == 1 for each in rooms])
    return won, np.concatenate([each[1:, 1] == each[:-1, 1] for each in rooms])


@pytest.mark.parametrize(
    "protocol",
    [
        "phase p for 300 steps",
        "phase p for 300 trials { trial for 1 step }",
        "phase p for 100 trials { trial for 3 steps or until a.won }",
    ],
)
def test_win_stay_lose_shift_within_and_across_trials(protocol):
    won, stayed = stays("", protocol)
    assert won.tolist() == stayed.tolist()


def test_win_stay_lose_shift_with_probabilities():
    won, stayed = stays("stay: 0.8, shift: 0.6", "phase p for 40000 steps")
    assert stayed[won].mean() == pytest.approx(0.8, abs=0.015)
    assert stayed[~won].mean() == pytest.approx(0.4, abs=0.015)


def test_win_stay_lose_shift_keeps_its_plan_when_frozen():
    _, stayed = stays("", "set a.plan = 2  freeze a  phase p for 100 steps")
    assert stayed.all()


def test_a_script_starts_again_in_each_trial_and_random_is_fair():
    found = measured("""
        entity a { motor key: 0..2 = 0 }
        entity b { motor key[0..1]: bool = false }
        gamma a = scripted(script: [2, 0, 1])
        gamma b = random
        protocol { phase p for 5000 trials { trial for 4 steps } }
        measure key = a.key per step
        measure both = mean(all(b.key)) per run
    """)
    assert found["key"].ravel().tolist() == [2, 0, 1, 2] * 5000
    assert found["both"][0, 0] == pytest.approx(0.25, abs=0.015)


def parts(name, *kinds):
    [mechanism] = parse(registry.declaration(name)).declarations
    return [part for part in mechanism.parts if isinstance(part, kinds)]


@pytest.mark.parametrize("name", SHIPPED)
def test_the_manual_names_every_parameter_and_briefing(name):
    page = (ROOT / "docs" / "mechanisms.md").read_text(encoding="utf-8")
    [section] = re.findall(rf"^### `{name}`\n(.*?)(?=^##)", page, re.DOTALL | re.MULTILINE)
    named = set(re.findall(r"`(\w+)", section))
    assert {part.name.text for part in parts(name, tree.Param, tree.Briefing)} <= named


@pytest.mark.parametrize("name", SHIPPED)
def test_every_parameter_has_a_comment(name):
    assert [part.name.text for part in parts(name, tree.Param) if not part.span.comment] == []
