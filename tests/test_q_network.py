"""`q_network` against numerical gradients and plain NumPy, and the compiled code beneath it."""

import os
import subprocess
import sys

import numpy as np
import pytest

from worldspec.interpreter.machine import Fault

from .test_learners import measured

BANKS, RATE, DISCOUNT = (3, 2, 4), 0.2, 0.8
LAYERS = {
    "hidden_weight": (6, 5),
    "hidden_bias": (5,),
    "output_weight": (3, 4, 5),
    "output_bias": (3, 4),
}
WORLD = f"""
entity e {{
  attribute x[1..6]: real = if chance(0.4) then 0 else normal(0, 1)
  attribute pay: real = 0
  attribute over: bool = false
  motor a: {{low, mid, high}} = low
  motor b: bool = false
  motor c: {{-4, 0, 1, 9}} = 0
  action {{
    for i in 1..6 {{ next x[i] = if chance(0.4) then 0 else normal(0, 1) }}
    next pay = normal(rank(a) - b, 1)
    next over = chance(0.2)
  }}
}}
gamma e = q_network(
  inputs: x, reward: pay, hidden: 5, rate: {RATE}, discount: {DISCOUNT}, explore: 0.3)
protocol {{
  phase learning for 60 trials {{ trial for 4 steps or until e.over }}
  phase frozen for 30 trials {{ freeze e  trial for 4 steps }}
}}
measure before = seen(e.sensed) per step
measure after = outcome(e.sensed) per step
measure pay = e.pay per step
measure over = e.over per step
measure still = phase == frozen per step
measure chosen = [rank(e.a), rank(e.b), rank(e.c)] per step
measure truth = e.x per step
""" + "".join(
    f"measure old_{name} = seen(e.{name}) per step measure new_{name} = outcome(e.{name}) per step "
    for name in LAYERS
)


@pytest.fixture(scope="module")
def steps():
    found = measured(WORLD)
    assert np.array_equal(found["after"], found["truth"])
    rows = [dict(zip(found, row, strict=True)) for row in zip(*found.values(), strict=True)]
    for row in rows:
        row["chosen"] = row["chosen"].astype(int)
        for age in ("old", "new"):
            row[age] = [row[f"{age}_{name}"].reshape(shape) for name, shape in LAYERS.items()]
    return rows


def forward(layers, x):
    hidden = 1 / (1 + np.exp(-(x @ layers[0] + layers[1])))
    outputs = layers[2] @ hidden + layers[3]
    return hidden, [outputs[bank, :size] for bank, size in enumerate(BANKS)]


def targets(layers, step):
    ahead = np.array([bank.max() for bank in forward(layers, step["after"])[1]])
    return step["pay"] + (0 if step["over"] else DISCOUNT) * ahead


def expected(layers, step):
    banks = forward(layers, step["before"])[1]
    return np.array([bank[at] for bank, at in zip(banks, step["chosen"], strict=True)])


def test_each_update_is_a_step_down_the_numerical_gradient(steps):
    assert {step["over"].item() for step in steps[:20]} == {0, 1}
    for step in steps[:20]:
        layers, target = [each.copy() for each in step["old"]], targets(step["old"], step)
        for layer, old, new in zip(layers, step["old"], step["new"], strict=True):
            for at in np.ndindex(layer.shape):
                losses = []
                for nudge in (1e-6, -1e-6, 0):
                    layer[at] = old[at] + nudge
                    losses.append(((target - expected(layers, step)) ** 2).sum() / 2)
                slope = (losses[0] - losses[1]) / 2e-6
                assert new[at] - old[at] == pytest.approx(-RATE * slope, abs=1e-7)


def test_a_whole_run_matches_plain_numpy(steps):
    layers = [each.copy() for each in steps[0]["old"]]
    greedy = {0: [], 1: []}
    for step in steps:
        hidden, banks = forward(layers, step["before"])
        greedy[step["still"].item()].append(
            np.array_equal([*map(np.argmax, banks)], step["chosen"])
        )
        if not step["still"]:
            errors = np.zeros(LAYERS["output_bias"])
            errors[range(3), step["chosen"]] = targets(layers, step) - expected(layers, step)
            back = np.einsum("mo,mou->u", errors, layers[2]) * hidden * (1 - hidden)
            slopes = [np.outer(step["before"], back), back, errors[..., None] * hidden, errors]
            layers = [layer + RATE * slope for layer, slope in zip(layers, slopes, strict=True)]
        for layer, new in zip(layers, step["new"], strict=True):
            np.testing.assert_allclose(new, layer, atol=1e-9)
    assert all(greedy[1]) and not all(greedy[0])


SINGLE = """
entity e[i in 1..2] {
  attribute cue: 0..2 = uniform(0..2)
  attribute right: bool = false
  motor answer: 0..2 = 0
  action { next right = answer == (cue + i) mod 3 }
}
gamma e = q_network(inputs: [cue == c for c in 0..2], reward: right, ARGUMENTS)
trial ask for 1 step or until true
protocol {
  phase learning for 3000 trials { trial ask }
  phase testing for 30 trials { freeze e  trial ask }
}
measure right = mean(e.right) per phase during testing
measure answers[a in 0..2] = mean(e[1].answer == a) per phase
measure same = mean(e[1].answer == e[2].answer) per phase during learning
"""


def test_instances_with_a_single_motor_each_learn_their_own_task():
    assert (measured(SINGLE.replace("ARGUMENTS", "explore: 0.3"), 5)["right"] == 1).all()


def test_ties_go_to_the_first_and_exploring_is_uniform_and_independent():
    found = measured(SINGLE.replace("ARGUMENTS", "rate: 0, spread: 0, explore: 0.3"), 5)
    learning, testing = found["answers"].reshape(5, 2, 3).mean(0)
    assert learning == pytest.approx([0.8, 0.1, 0.1], abs=0.015)
    assert testing.tolist() == [1, 0, 0]
    assert found["same"].mean() == pytest.approx(0.8**2 + 2 * 0.1**2, abs=0.02)


def test_divergence_is_a_fault():
    with pytest.raises(Fault, match="lower `rate`"):
        measured(WORLD.replace(f"rate: {RATE}", "rate: 1e100"))


DRAW = """
import ctypes, numpy as np, learner
from worldspec.mechanisms.compiled import hook
from worldspec.mechanisms.interface import Site
out = np.zeros(2, np.uint64)
made = hook(Site("", np.zeros(1, np.int64), {}, (1,), None, 1, ()), learner.respond, {}, out=out)
ctypes.CFUNCTYPE(*[ctypes.c_int64] * 7)(made.address)(0, made.context, 1, 0, 1234567, 0)
print(*out, bool(learner.respond.signatures))
"""
LEARNER = """
from worldspec.mechanisms.compiled import bits, kernel
from helper import AT
@kernel
def respond(m, event, detail):
    m.out[AT] = bits(m.random)
    m.out[1 - AT] = bits(m.random)
    return 1
"""


def test_kernels_draw_splitmix64_and_their_cache_is_safe(tmp_path):
    def start(cache="cache"):
        settings = os.environ | {"WORLDSPEC_CACHE": str(tmp_path / cache)}
        command = [sys.executable, "-B", "-c", DRAW]
        return subprocess.Popen(command, cwd=tmp_path, env=settings, stdout=subprocess.PIPE)

    def said(process):
        return process.communicate()[0].decode().split()

    # The first outputs of Vigna's splitmix64.c for the seed 1234567; then whether it compiled.
    vector = ["6457827717110365317", "3203168211198807973"]
    (tmp_path / "learner.py").write_text(LEARNER)
    (tmp_path / "helper.py").write_text("AT = 0")
    assert [said(each)[:2] for each in [start(), start()]] == [vector, vector]
    assert said(start()) == [*vector, "False"]
    [entry] = (tmp_path / "cache/kernels").iterdir()
    entry.write_bytes(entry.read_bytes()[:-100])
    assert said(start()) == [*vector, "True"]
    assert said(start(cache="helper.py/unwritable")) == [*vector, "True"]
    (tmp_path / "helper.py").write_text("AT = 1")
    assert said(start()) == [*reversed(vector), "True"]


def test_numba_is_imported_only_to_run_such_a_mechanism():
    script = """if True:
      import sys
      from worldspec.cli.main import main
      main(["check", "car_study"], standalone_mode=False)
      main(["run", "crib"], standalone_mode=False)
      sys.exit("numba" in sys.modules)"""
    assert subprocess.run([sys.executable, "-c", script], capture_output=True).returncode == 0
