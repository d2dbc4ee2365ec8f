"""Draws have the right distributions, are independent, and depend only on what they should.

Each statistical test would fail by chance about once in 10,000 seeds, or less.
"""

import os
import subprocess
import sys
from itertools import combinations
from pathlib import Path

import numpy as np
import pytest
from scipy import stats

from worldspec.interpreter.lowering import randomness
from worldspec.interpreter.machine import Machine
from worldspec.interpreter.native.ir import Function
from worldspec.interpreter.program import Program
from worldspec.interpreter.runner import Job, Runner

from .measuring import experiment_of, rows_of, values_of

UNLIKELY = 1e-5
# The first outputs of Vigna's splitmix64.c, as Rosetta Code's task for the generator lists them.
SEED, OUTPUTS = (
    1234567,
    [
        6457827717110365317,
        3203168211198807973,
        9817491932198370423,
        4593380528125082431,
        16408922859458223821,
    ],
)


def test_splitmix64_gives_its_published_outputs():
    def extend(lowering):
        b = lowering.unit.b
        with b.define(Function("mixed", (seed := b.formal(), at := b.formal()), exported=True)):
            b.store(lowering.unit.cell("mixed"), randomness.output(seed, at))

    machine = Machine(Program(experiment_of("entity e {}").base_model({}), extend=extend))
    for at, expected in enumerate(OUTPUTS):
        machine.call("mixed", SEED, at)
        assert machine.get("mixed") % 2**64 == expected


def samples(draws, steps, before=""):
    """So many values of each expression."""
    lines = [f"sense d{number} = {text}" for number, text in enumerate(draws)]
    text = f"{before} entity e {{ {' '.join(lines)} }} protocol {{ phase a for {steps} steps }}"
    text += "".join(f" measure m{n} = seen(e.d{n}) per step" for n in range(len(draws)))
    found = values_of(text)
    return {draw: found[f"m{number}"].ravel() for number, draw in enumerate(draws)}


def assert_frequencies(found, weights, what):
    seen = dict(zip(*np.unique(found, return_counts=True), strict=True))
    counts = np.array([seen.get(value, 0) for value in weights])
    possible = np.array(list(weights.values()), float)
    assert counts[possible > 0].sum() == len(found), f"{what} gives what cannot happen"
    if (possible > 0).sum() > 1:
        expected = possible[possible > 0] / possible.sum() * len(found)
        assert stats.chisquare(counts[possible > 0], expected).pvalue > UNLIKELY, what


def test_continuous_distributions():
    theory = {
        "uniform(-2, 3)": stats.uniform(-2, 5),
        "normal(3, 2)": stats.norm(3, 2),
        "exponential(4)": stats.expon(scale=4),
        "normal(0, 1) + normal(0, 1)": stats.norm(0, 2**0.5),
        "sum(normal(0, 1) ^ 2 for k in 1..40)": stats.chi2(40),
        "max([uniform(0, 1) for k in 1..3])": stats.beta(3, 1),
        "uniform(1..3000000000000000000) / 3e18": stats.uniform(),
    }
    for draw, found in samples(theory, 100_000).items():
        assert stats.kstest(found, theory[draw].cdf).pvalue > UNLIKELY, draw


def test_finite_distributions():
    theory = {
        "chance(0.03)": {0: 97, 1: 3},
        "chance(0)": {0: 1},
        "chance(1)": {1: 1},
        "uniform(-1..5)": dict.fromkeys(range(-1, 6), 1),
        "uniform(n..2 * n)": dict.fromkeys(range(3, 7), 1),
        "uniform({2, 30, -7})": {2: 1, 30: 1, -7: 1},
        "rank(uniform(Side))": {0: 1, 1: 1},
        "uniform(1..3) - uniform(1..3)": {-2: 1, -1: 2, 0: 3, 1: 2, 2: 1},
        "count(chance(0.5) for k in 1..3)": {0: 1, 1: 3, 2: 3, 3: 1},
        "count(true for k in 1..n where chance(0.5))": {0: 1, 1: 3, 2: 3, 3: 1},
        "weighted(k for k in 1..n where k != 2)": {1: 1, 3: 3},
        "softmax([1000, 1001, 0, 999])": {0: 1, 1: np.e, 3: 1 / np.e},
        "softmax(k / 10 for k in 1..30 where k != 9)": {
            k: np.exp(k / 10) * (k != 9) for k in range(1, 31)
        },
        "greedy([0.1 + 0.2, 0.2, 0.3, 0.3 - 1e-9])": {0: 1, 2: 1},
        "greedy(-(k mod 5) - 1 for k in 1..40 where k != 10)": {
            k: k != 10 for k in range(5, 41, 5)
        },
    }
    before = "param n: 1..5 = 3  type Side = {left, right}"
    for draw, found in samples(theory, 100_000, before).items():
        assert_frequencies(found, theory[draw], draw)


def test_weighted_draws_of_any_length():
    """Both from a row of a stored array, which is read in place, and from an expression."""
    before, theory = "", {}
    for size in (1, 2, 16, 17, 81, 200, 1000):
        weight = f"if k mod 8 == 2 or k == 0 and {size} > 1 or k == {size - 1} and k > 1 then 0"
        weight += " else 1 + k * k mod 7"
        before += f"param w{size}[r in 0..2, k in 0..{size - 1}]: real >= 0 = "
        before += f"if r != 1 then 1e6 else {weight}\n"
        weights = {k: (1 + k * k % 7) * (k % 8 != 2) for k in range(size)}
        weights |= {k: 0 for k in (0, size - 1) if size > 1 and k != 1}
        theory[f"weighted(w{size}[1])"] = weights
        theory[f"weighted(w{size}[1, k] * 1e-200 for k in 0..{size - 1})"] = weights
    for draw, found in samples(theory, 100_000, before).items():
        assert_frequencies(found, theory[draw], draw)


def test_noise_grows_with_the_root_of_time():
    found = values_of(
        """time step 0.01
        entity e { attribute x[0..1]: real = 0  rate x = 1 noise 3 }
        protocol { phase a for 25 steps }
        measure x = last(e.x) per run""",
        10_000,
    )["x"][:, 0]
    assert stats.kstest(found.ravel(), stats.norm(0.25, 1.5).cdf).pvalue > UNLIKELY
    assert stats.pearsonr(*found.T).pvalue > UNLIKELY


def test_neighbouring_keys_are_independent():
    experiment = experiment_of(
        """entity e[i in 0..3] { sense u[0..19, 0..1] = uniform(0, 1) }
        protocol { phase a for 12 steps }
        measure u = seen(e.u) per step"""
    )
    found = np.array([values_of(experiment, 20, seed=seed)["u"] for seed in range(12)])
    found = found.reshape(12, 20, 12, 4, 20, 2)
    assert len(np.unique(found)) == found.size
    shifts = [{axis: 1} for axis in range(6)] + [
        {a: 1, b: -1} for a, b in combinations(range(6), 2)
    ]
    for shift in shifts:
        ends = {1: (slice(1, None), slice(-1)), -1: (slice(-1), slice(1, None))}
        one, other = (
            found[tuple(ends[shift[a]][side] if a in shift else slice(None) for a in range(6))]
            for side in (0, 1)
        )
        assert stats.pearsonr(one.ravel(), other.ravel()).pvalue > UNLIKELY, shift
        table, *_ = np.histogram2d(one.ravel(), other.ravel(), 16, [[0, 1], [0, 1]])
        assert stats.chi2_contingency(table).pvalue > UNLIKELY, shift


EVERYWHERE = """
param own[0..1]: real = uniform(0, 1)
mechanism noisy {
  memory at_start[0..1]: real = uniform(0, 1)
  memory observed: real = 0
  memory told[0..3]: real = 0
  observe { next observed = uniform(0, 1) }
  briefing tell(item: 0..3) { next told[item] = uniform(0, 1) }
  choose false
}
entity e[me in 0..1] {
  attribute initial[0..1]: real = uniform(0, 1)
  attribute ruled[0..19]: real = 0
  attribute acted[0..1]: real = 0
  attribute hit[0..3]: real = 0
  attribute carried[0..3]: real = 0
  attribute given: real = 0
  attribute commanded[0..1]: real = 0
  motor m[0..1]: bool = false
  sense s = uniform(0, 1)
  rule r { for k in 0..19 { next ruled[k] = uniform(0, 1) } }
  trigger t(k: 0..3, load: real) { next hit[k] = uniform(0, 1)  next carried[k] = load }
  action { next acted[0] = uniform(0, 1)  next acted[1] = uniform(0, 1) }
}
gamma e = noisy per motor
link one[i in 0..1, k in 0..1]: when true -> e[i].t(k, uniform(0, 1))
link other[i in 0..1, k in 2..3]: when true -> e[i].t(k, uniform(0, 1))
trial t(x: real) for 2 steps {
  set e[0].given = x
  set e[1].given = uniform(0, 1)
  for i in 0..1, k in 0..1 { set e[i].commanded[k] = uniform(0, 1) }
  forget e
  for item in 0..1 { brief e.tell(item: item) }
  brief e.tell(item: 2)
  brief e.tell(item: 3)
}
protocol {
  phase a for 2 trials { trial t(x: uniform(0, 1)) }
  repeat 2 times {
    phase b for 3 trials { probe t(x: uniform(0, 1))  probe t(x: uniform(0, 1))
                           trial t(x: uniform(0, 1)) }
  }
}
measure of_subject = last(own) per run
measure of_reset = last(e.initial) per trial during a
measure of_trial = last(join(e.given, e.commanded, e.hit, e.carried)) per trial
measure of_memory = last(seen(join(e.m.at_start, e.m.told))) per trial
measure of_actions = e.acted per step
measure of_looks = seen(join(e.ruled, e.s, e.m.observed)) per step
measure of_closing = last(outcome(join(e.ruled, e.s, e.m.observed, e.hit, e.carried))) per trial
"""


def test_no_key_is_used_twice():
    found = values_of(EVERYWHERE, 3)
    for name, values in found.items():
        assert len(np.unique(values)) == values.size, name
    everything = np.concatenate([values.ravel() for values in found.values()])
    assert len(np.unique(everything)) == everything.size


def test_each_forgetting_draws_afresh():
    found = values_of(
        """mechanism noisy { memory w: real = uniform(0, 1)  choose false }
        entity e { motor m: bool = false }
        gamma e = noisy
        protocol {
          phase a for 1 step  phase b for 1 step { forget e }  forget e  phase c for 1 step
        }
        measure w = seen(e.w) per step"""
    )
    assert len(np.unique(found["w"])) == 3


RAT = """
param wet: bool = false
param scale: real = 1
param size: real = uniform(0, 1)
entity rat {
  attribute x: real = uniform(0, 1)
  attribute y: real = 0
  motor m: 0..99 = 0
  rule r { if wet { next y = normal(0, 1) }  next x = x + scale * uniform(0, 1) }
}
gamma rat = random
protocol { phase a for 5 steps }
measure drawn = [size, rat.x, rat.m] per step
"""


@pytest.fixture(scope="module")
def drawn():
    return values_of(RAT, 6)["drawn"]


@pytest.mark.parametrize(
    "text",
    [
        "# A comment\n\n" + RAT + "measure more = mean(rat.y) per 2 steps",
        "entity ant { attribute x: real = uniform(0, 1)  rule r { next x = normal(0, 1) } }" + RAT,
        RAT.replace("wet: bool = false", "wet: bool = true"),
        RAT.replace("if wet { next y = normal(0, 1) }", "").replace("1) }", "1) next y = x }"),
        RAT.replace("a for 5 steps", "a for 2 steps  phase b for 3 steps"),
        RAT + "factor diet matched { rich }",
    ],
    ids=["a measure", "an entity", "a branch", "a statement", "a phase", "a matched factor"],
)
def test_what_leaves_other_draws_alone(text, drawn):
    np.testing.assert_array_equal(values_of(text, 6)["drawn"], drawn)


def test_renaming_changes_only_its_own_draws(drawn):
    same = values_of(RAT.replace("rule r", "rule q"), 6)["drawn"] == drawn
    assert same[..., [0, 2]].all()
    assert not same[..., 1].any()


def test_a_replicate_is_the_same_in_any_company(drawn):
    experiment = experiment_of(RAT)
    [condition] = experiment.conditions()
    jobs = [Job(condition, first, count) for first, count in [(4, 2), (3, 1), (0, 3)]]
    for workers in (1, 2):
        for chunk in Runner(experiment, 1, keep_rows=True).chunks(jobs, workers):
            expected = drawn[chunk.job.first :][: chunk.job.count].reshape(-1, 3)
            np.testing.assert_array_equal(chunk.measures["drawn"].rows.values, expected)


def test_settings_and_sweeps_share_subjects_and_levels_do_not(drawn):
    def sizes(text, **options):
        experiment = experiment_of(text, **options)
        conditions = experiment.conditions()
        return [
            values_of(experiment, 6, condition=c)["drawn"][:, 0, 0].tolist() for c in conditions
        ]

    own = drawn[:, 0, 0].tolist()
    assert sizes(RAT, settings={"scale": "2"}) == [own]
    assert sizes(RAT + "sweep scale = 1..2 by 1") == [own, own]
    assert sizes(RAT + "factor diet matched { rich, poor }") == [own, own]
    rich, poor = sizes(RAT + "factor diet { rich, poor }")
    assert not set(rich) & set(poor)
    assert sizes(RAT + "factor diet { other, poor, rich }")[1:] == [poor, rich]
    assert sizes(RAT + "factor diet { rich, poor }", only={"diet": ["poor"]}) == [poor]


def test_the_protocols_draws_do_not_depend_on_how_long_trials_take():
    text = """param cap: 1..9 = 1
    entity e { attribute x: real = uniform(0, 1)  attribute y: real = 0  attribute kind: 0..3 = 0 }
    trial t(k: 0..3) for cap steps { set e.y = uniform(0, 1)  set e.kind = k }
    protocol { phase a for 8 trials shuffled { for k in 0..3 { trial t(k: k) } } }
    measure drawn = last([e.x, e.y, e.kind]) per trial"""
    short, long = (rows_of(experiment_of(text, settings={"cap": cap}), 3) for cap in "17")
    np.testing.assert_array_equal(short["drawn"].values, long["drawn"].values)


def test_pythons_hash_seed_does_not_matter(drawn):
    script = "import sys, measuring; print(measuring.values_of(sys.argv[1], 6)['drawn'].tolist())"
    for seed in "12":
        done = subprocess.run(
            [sys.executable, "-c", script, RAT],
            cwd=Path(__file__).parent,
            env={**os.environ, "PYTHONHASHSEED": seed},
            capture_output=True,
            text=True,
            check=True,
        )
        assert done.stdout.strip() == str(drawn.tolist())
