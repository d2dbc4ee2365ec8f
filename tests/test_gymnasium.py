"""The Gymnasium adapter: its spaces, its episodes, and that it is the same world as `run`."""

import subprocess
import sys

import numpy as np
import pytest
from gymnasium import spaces
from gymnasium.envs.toy_text.cliffwalking import CliffWalkingEnv
from gymnasium.error import ResetNeeded
from gymnasium.utils.env_checker import check_env, data_equivalence
from gymnasium.vector.utils import iterate
from gymnasium.wrappers.vector import RecordEpisodeStatistics

import worldspec
from worldspec import Fault, SpecError, UsageError
from worldspec.dsl import types
from worldspec.dsl.loading import shipped

pytestmark = pytest.mark.filterwarnings("ignore:.*(conditions, and this is the first|WARN)")

# Both players draw, the rival learns, and the protocol shuffles, probes and has a criterion.
DUEL = """
param bias: real in 0..1 = 0.5
entity player[i in 1..2] {
  attribute score: real = normal(0, 1)
  attribute won: bool = false
  motor side: {left, right} = left
  motor force: {-2, 0, 5} = 0
  action {
    next won = chance(if side == player[3 - i].side then bias else 0.2)
    next score = score + force + player[3 - i].force / 3 + normal(0, 1)
  }
  sense noisy = score + uniform(0, 1)
}
gamma player = q_learning(state: won, reward: noisy, explore: 0.4)
factor group { a, b }
trial bout(p: real in 0..1) for 6 steps or until player[2].won { set bias = p }
protocol {
  phase warming for 5 steps
  phase play for 12 trials or until mean(last(wins, 2)) > 1.2 shuffled {
    trial bout(0.1)
    trial bout(0.7)
    probe bout(0.4)
  }
  phase cooling for 3 steps
}
measure wins = count(player[1].won) per trial
measure side = rank(player[2].side) per step
measure force = rank(player[2].force) per step
measure before = seen(player[2].noisy) per step
measure after = outcome(player[2].noisy) per step
measure rival = outcome(player[1].score) per step
"""
COUNTER = """
entity c {
  attribute n: 0..9 = 0
  motor add: 0..3 = 0
  action { next n = n + add }
}
"""


def counter(protocol="", **options):
    return worldspec.parse(COUNTER + protocol).env(**{"reward": "n", **options})


def episode(env, action):
    """Its first info, its rewards, and how it ended."""
    _, info = env.reset()
    rewards = []
    while True:
        _, reward, terminated, truncated, _ = env.step(action)
        rewards.append(reward)
        if terminated or truncated:
            assert terminated != truncated
            return info, rewards, "terminated" if terminated else "truncated"


@pytest.mark.parametrize("name", shipped())
def test_check_env_passes_on_shipped_worlds(name):
    spec = worldspec.load(name)
    checked = spec.experiment.model(next(spec.experiment.conditions()))
    movers = [e for e in checked.entities if any(v.kind == "motor" for v in e.variables)]
    for entity in movers:
        who = entity.name + types.show_cell(types.array(entity.dimensions, types.BOOL), 0)
        passed = [v.variable.name for gamma in checked.gammas for v in gamma.arguments]
        rewarded = any(each.endswith(".reward") for each in passed)
        check_env(spec.env(who, reward=None if rewarded else "0"))
    if not movers:
        with pytest.raises(UsageError, match="has a motor to drive"):
            spec.env()


def test_the_choices_of_a_run_give_its_trajectory():
    spec = worldspec.parse(DUEL, only={"group": "b"})
    rows = spec.run(seed=7, replicates=6).rows
    side, force, before, after, rival = (
        rows["value"][rows["measure"] == name]
        for name in ("side", "force", "before", "after", "rival")
    )
    replicates = rows["replicate"][rows["measure"] == "side"]
    assert len(set(np.bincount(replicates))) > 1
    env = spec.env("player[2]", observe={"own": "noisy", "rival": "player[1].score"})
    seen, info = env.reset(seed=7)
    for at, replicate in enumerate(replicates):
        assert (seen["own"][0], info["replicate"]) == (before[at], replicate)
        seen, reward, terminated, truncated, info = env.step([int(side[at]), int(force[at])])
        # Before a probe that follows steps, `run` has no look to match the one that ends there.
        if info["phase"] != "warming" or not truncated:
            assert (reward, seen["rival"][0]) == (after[at], rival[at])
        if terminated or truncated:
            seen, info = env.reset()
    assert (info["replicate"], info["step"]) == (6, 0)


def test_cliff_walking_is_the_same_as_gymnasiums():
    ours, theirs = worldspec.load("cliff_walking").env(), CliffWalkingEnv()
    assert list(ours.action_meanings["move"]) == ["north", "east", "south", "west"]
    ours.reset(seed=1), theirs.reset(seed=1)
    random = np.random.default_rng(0).integers(4, size=300).tolist()
    for action in [*random, *[0] * 3, *[1] * 11, *[2] * 3]:
        state, *rest, _ = ours.step(action)
        expected, *wanted, _ = theirs.step(action)
        assert ours.observation_meanings["state"][state] == f"({expected % 12}, {expected // 12})"
        assert rest == wanted
    assert rest == [-1, True, False]


def test_copies_are_the_replicates_that_single_environments_have():
    spec, count = worldspec.parse(DUEL, only={"group": "a"}), 3
    options = {"observe": ["noisy", "won", "player.score"]}
    many = RecordEpisodeStatistics(spec.vector_env(count, "player[1]", **options))
    singles = [spec.env("player[1]", **options) for _ in range(count)]
    many.action_space.seed(0)
    seen, _ = many.reset(seed=5)
    expected = [env.reset(seed=5, options={"replicate": k})[0] for k, env in enumerate(singles)]
    over, current = [False] * count, list(range(count))
    for _ in range(200):
        assert seen in many.observation_space
        assert data_equivalence(list(iterate(many.observation_space, seen)), expected, exact=True)
        seen, rewards, ended, cut, infos = many.step(actions := many.action_space.sample())
        for k, env in enumerate(singles):
            if over[k]:
                (expected[k], info), rest = env.reset(), [0, False, False]
                if info["replicate"] != current[k]:
                    current[k] += count
                    expected[k], info = env.reset(options={"replicate": current[k]})
            else:
                expected[k], *rest, info = env.step(actions[k])
            assert [rewards[k], ended[k], cut[k]] == rest
            assert {name: infos[name][k] for name in info} == info
            over[k] = ended[k] or cut[k]
    assert min(current) >= count and many.episode_count > 20


def test_endings_terminate_and_caps_truncate():
    env = counter("protocol { phase p for 3 trials { trial for 3 steps or until c.n >= 4 } }")
    assert episode(env, 2)[1:] == ([2, 4], "terminated")
    assert episode(env, 1)[1:] == ([1, 2, 3], "truncated")
    assert [episode(env, 0)[0][key] for key in ("trial", "replicate")] == [2, 1]


def test_a_trial_of_one_step_is_a_bandit_unless_it_has_an_ending():
    trials = "trial for 1 step  trial for 1 step or until c.n > 5"
    env = counter(f"protocol {{ phase p for 2 trials {{ {trials} }} }}")
    assert [episode(env, 1)[2] for _ in range(2)] == ["terminated", "truncated"]


def test_phases_of_steps_are_one_episode_and_a_probe_is_another():
    env = counter("""protocol {
      phase a for 2 steps
      phase b for 1 step
      phase c for 1 trial { probe for 2 steps }
      phase d for 1 trial { trial for 2 steps }
    }""")
    found = [episode(env, 1) for _ in range(4)]
    assert [rewards for _, rewards, _ in found] == [[1, 2, 3], [4, 5], [4, 5], [1, 2, 3]]
    about = [(i["phase"], i["probe"], i["frozen"], i["replicate"]) for i, *_ in found]
    assert about == [("a", 0, 0, 0), ("c", 1, 1, 0), ("d", 0, 0, 0), ("a", 0, 0, 1)]


def test_the_agent_plays_the_probes_of_a_criterion_and_decides_it():
    env = counter("""
    trial go for 2 steps
    measure top = max(c.n) per trial
    protocol {
      phase learn for 9 trials or until probe(go, top) >= 6 { trial go }
      phase after for 1 trial { trial go }
    }""")
    infos = [episode(env, action)[0] for action in (3, 1, 0, 3, 0)]
    assert [each["probe"] for each in infos] == [False, True, False, True, False]
    assert [each["phase"] for each in infos] == ["learn"] * 4 + ["after"]


def test_an_early_reset_goes_to_the_next_trial_or_else_the_next_subject():
    for protocol, expected in [
        ("protocol { phase p for 3 trials { trial for 5 steps } }", (0, 1)),
        ("protocol { phase p for 5 steps }", (1, 0)),
        ("", (1, 0)),
    ]:
        env = counter(protocol)
        env.reset(seed=1), env.step(2)
        seen, info = env.reset()
        assert (seen, info["replicate"], info["trial"]) == (0, *expected)


def test_a_protocol_without_steps_is_refused():
    with pytest.raises(Fault, match="no step to take"):
        counter("param k: 0..1 = 0\nprotocol { phase p for k steps }").reset()


def test_spaces_follow_the_domains():
    spec = worldspec.parse("""
    entity a {
      attribute at: -3..3 = -2
      attribute sign: {-1, 1} = 1
      attribute seen[0..1, 0..2]: bool = true
      attribute total: int >= 0 = 7
      attribute place[0..1]: real = 0
      motor push[0..1]: real in -1..1 = 0
      motor gear: 1..3 = 1
      action { next place = place + gear * push }
    }""")
    env = spec.env(reward="sum(place)")
    push = spaces.Box(-1, 1, (2,), np.float64)
    assert env.action_space == spaces.Dict(push=push, gear=spaces.Discrete(3, start=1))
    assert env.observation_space == spaces.Dict(
        at=spaces.Discrete(7, start=-3),
        sign=spaces.Discrete(2),
        seen=spaces.MultiBinary((2, 3)),
        total=spaces.Box(0, np.inf, (1,), np.int64),
        place=spaces.Box(-np.inf, np.inf, (2,), np.float64),
    )
    check_env(env)
    env.reset()
    seen, reward, *_ = env.step({"push": np.float32([0.5, -1]), "gear": 3})
    assert (seen["place"].tolist(), seen["at"], seen["sign"], reward) == ([1.5, -3], -2, 1, -1.5)
    for bad in ({"push": [0, np.nan], "gear": 1}, {"push": [0, 0], "gear": 0}, {"gear": 1}, 2):
        with pytest.raises(UsageError, match="the action"):
            env.step(bad)


def test_an_instance_senses_only_its_own_source_and_a_crowd_is_driven_whole():
    spec = worldspec.parse("""
    entity lamp[i in 1..2] { attribute on: bool = i == 2   emit sight.lit = on }
    entity cat[i in 1..2] {
      attribute x: 0..9 = i
      motor go: 0..2 = 0
      senses sight from lamp[i]
      action { next x = x + go }
    }""")
    env = spec.env("cat[2]", reward="x + 10 * cat[1].x")
    env.reset()
    assert env.step(2)[:2] == ({"lit": 1, "x": 4}, 14)
    env = spec.env("cat", reward="sum(cat.x)")
    env.reset()
    seen, reward, *_ = env.step([2, 0])
    assert (seen["lit"].tolist(), seen["x"].tolist(), reward) == ([0, 1], [3, 2], 5)


def test_a_rival_with_a_gamma_of_its_own_still_plays():
    spec = worldspec.load("prisoners_dilemma", only={"opponent": "defector"})
    env = spec.env("player[2]", observe="their_move", reward="gain")
    env.reset()
    assert [env.step(move)[1] for move in (0, 1, 1, 0, 0)] == [3, 5, 1, 0, 3]


@pytest.mark.parametrize("action", [4, -1, 1.0, "1", None, [1], [[1], 2], 2**70])
def test_an_invalid_action_is_refused_and_changes_nothing(action):
    env = counter()
    env.reset()
    with pytest.raises(UsageError, match=r"the action .*`add` is 0\.\.3"):
        env.step(action)
    assert env.step(np.array(1))[0] == 1


def test_one_invalid_action_stops_the_whole_batch():
    many = worldspec.parse(COUNTER).vector_env(3, reward="n")
    many.reset()
    with pytest.raises(UsageError, match="the action 7 of environment 2 is outside"):
        many.step([1, 1, 7])
    assert many.step([1, 2, 3])[0].tolist() == [1, 2, 3]
    assert many.reset(options={"reset_mask": [False, True, False]})[0].tolist() == [1, 0, 3]


def test_a_fault_is_the_diagnostic_that_run_gives():
    spec = worldspec.parse(
        COUNTER + "gamma c = scripted(script: 3)\nprotocol {phase p for 9 steps}"
    )
    with pytest.raises(Fault) as in_run:
        spec.run(seed=4)
    env, many = spec.env(reward="n"), spec.vector_env(2, reward="n")
    for each, action, replicate in ((env, 3, 0), (many, [0, 3], 1)):
        with pytest.raises(ResetNeeded):
            each.step(action)
        each.reset(seed=4)
        with pytest.raises(Fault) as found:
            for _ in range(4):
                each.step(action)
        assert str(found.value) == str(in_run.value).replace(
            "replicate 0", f"replicate {replicate}"
        )
        with pytest.raises(ResetNeeded):
            each.step(action)
        assert not np.any(each.reset()[0])


@pytest.mark.parametrize(
    ("options", "kind", "words"),
    [
        ({"entity": "babybt"}, SpecError, "did you mean `babybot`"),
        ({"entity": "mobile"}, UsageError, "has no motors"),
        ({"reward": "mobile.sped"}, SpecError, "did you mean `speed`"),
        ({"reward": "movement"}, SpecError, "must be a number"),
        ({"reward": "chance(0.5)"}, SpecError, "misplaced-draw"),
        ({"reward": "changed(height[tied])"}, SpecError, "no-previous"),
        ({"observe": "babybot.probability"}, SpecError, "cannot-read"),
        ({"observe": "1 +"}, SpecError, "observe:1:"),
    ],
)
def test_mistakes_are_diagnostics(options, kind, words):
    with pytest.raises(kind, match=words):
        worldspec.load("crib").env(**options)


def test_nothing_is_guessed():
    with pytest.raises(UsageError, match="name the reward"):
        worldspec.parse(COUNTER).env()
    with pytest.raises(UsageError, match=r"as in `player\[1\]`"):
        worldspec.parse(DUEL).env()


def test_a_missing_extra_says_what_to_install():
    code = "import sys, worldspec; sys.modules['gymnasium'] = None\n"
    code += "try: worldspec.load('crib').env()\nexcept worldspec.UsageError as e: print(e)"
    printed = subprocess.run([sys.executable, "-c", code], capture_output=True, text=True).stdout
    assert printed == "an environment needs the `gym` extra: pip install 'worldspec[gym]'\n"
