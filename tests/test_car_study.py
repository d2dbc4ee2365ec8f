"""The car study, against a display drawn in NumPy and the figures of an independent simulation."""

import numpy as np
import pytest

from worldspec.analysis.results import run
from worldspec.dsl.experiment import Experiment
from worldspec.dsl.loading import load

from .test_learners import measured, passes

LANES = {"one": (11, 3), "two": (3, 11)}
# Control, possible and impossible: the means of 500 networks in an independent implementation.
REFERENCE = {"one": [33.8, 28.9, 25.7], "two": [34.2, 29.1, 25.9]}


def variant(study, text):
    return f"""world variant extends car_study
      remove every claim  remove every published
      remove factor study  param study: {{one, two}} = {study} {text}"""


def picture(frame, lane, box_lane):
    pixels = np.zeros((60, 20))
    if box_lane:
        pixels[26:34, box_lane : box_lane + 6] = 0.5
    pixels[max(0, frame - 23) : max(0, frame - 17), lane : lane + 6] = 1
    lift = 8 if frame in (2, 16) else 16 if 3 <= frame <= 15 else 0
    pixels[20:40, max(0, 2 - lift) : 18 - lift] = 0.2
    return pixels


@pytest.mark.parametrize("study", LANES)
def test_inputs_and_rewards_match_a_display_drawn_in_numpy(study):
    text = """
      gamma eye = q_network(
        inputs: join(periphery, fovea, x / 60, y / 20), reward: reward, explore: 1)
      protocol { phase testing for 3 trials { for shown in Event { trial show(shown) } } }
      remove every measure
      measure inputs = outcome(eye.sensed) per step
      measure reward = outcome(eye.reward) per step
      measure moves = [eye.horizontal, eye.vertical] per step"""
    found = {
        name: each.reshape(4, 3, 81, -1) for name, each in measured(variant(study, text), 4).items()
    }
    lane, other = LANES[study]
    assert found["reward"].any()
    for subject, event in np.ndindex(4, 3):
        x, y = 30, 10
        for step, (across, down) in enumerate(found["moves"][subject, event].astype(int)):
            x, y = np.clip(x + across, 6, 54), np.clip(y + down, 6, 14)
            pixels = picture(step + 2, lane, (None, other, lane)[event])
            fields = [pixels[5 * i :, 5 * j :][:10, :10].sum() / 36 for i, j in np.ndindex(11, 3)]
            fovea = pixels[x - 6 : x + 6, y - 6 : y + 6].ravel()
            inputs = [*fields, *fovea, x / 60, y / 20]
            np.testing.assert_allclose(found["inputs"][subject, event, step], inputs, atol=1e-12)
            assert found["reward"][subject, event, step] == (fovea == 1).sum() / 36


def test_an_eye_that_follows_the_car_scores_40_in_the_protocol():
    moves = [-6] * 4 + [0] * 21 + [3, 0, 0] * 16 + [0] * 8
    script = ", ".join(f"({move}, {3 * (at == 0)})" for at, move in enumerate(moves))
    found = measured(variant("one", f"gamma eye = scripted(script: [{script}])"))
    assert found["tracking"].ravel() == pytest.approx([40, 40, 40])
    assert found["trials"].item() == 3


def test_the_inline_tests_pass():
    passes("world variant extends car_study")
    passes("world variant extends reaching")


def holds(results):
    return all(each.passed for each in results.verdicts)


def test_both_studies_match_the_reference():
    results = run(Experiment(load("car_study")).validated())
    assert holds(results)
    for study, means in REFERENCE.items():
        group = results.group(study=study)
        assert group.measures["tracking"].mean("testing").mean == pytest.approx(means, abs=2)
        assert group.replicates == 200 and group.criteria["training"].missed <= 10


@pytest.mark.parametrize("spec", ["car_study_left", "reaching"])
def test_the_claims_of_the_other_worlds_hold(spec):
    assert holds(run(Experiment(load(spec)).validated()))
