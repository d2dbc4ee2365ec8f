"""Runs the inline tests of the specs in `tests/specs`, which state the rules of the language."""

from pathlib import Path

import pytest

from worldspec.dsl.excerpts import plain
from worldspec.dsl.experiment import DEFAULT_SEED, Experiment
from worldspec.dsl.loading import load
from worldspec.interpreter.testing import run_tests

SPECS = sorted(Path(__file__).with_name("specs").glob("*.world"))


@pytest.mark.parametrize("path", SPECS, ids=lambda path: path.stem)
def test_inline_tests_pass(path):
    outcomes = list(run_tests(Experiment(load(path)).validated(), DEFAULT_SEED))
    failures = [plain(each.failure) for each in outcomes if each.failure]
    assert outcomes
    assert not failures, "\n\n".join(failures)
