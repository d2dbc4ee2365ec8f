"""The three builds that `run` chooses between give the same results, to the last bit."""

import numpy as np
import pytest

from worldspec.dsl.experiment import Experiment
from worldspec.dsl.loading import load, shipped
from worldspec.dsl.source import Source
from worldspec.interpreter.engine import LOCKSTEP, PLAIN, QUICK
from worldspec.interpreter.machine import Fault
from worldspec.interpreter.runner import Job, Runner, jobs


def everything(chunk):
    found = [chunk.quantities, *chunk.criteria.values()]
    for measured in chunk.measures.values():
        found += [measured.curve.stacked(), measured.means.stacked(), measured.short_blocks]
        found += vars(measured.rows).values()
    return found


def assert_builds_agree(experiment, builds=(QUICK, LOCKSTEP)):
    *_, condition = experiment.conditions()
    runner, job = Runner(experiment, seed=3, keep_rows=True), Job(condition, 5, 16, lanes=8)
    first, *others = (everything(runner.run(job, build)) for build in builds)
    for other in others:
        for expected, found in zip(first, other, strict=True):
            np.testing.assert_array_equal(found, expected, strict=True)


def in_the_language(name):
    experiment = Experiment(load(name))
    return not any(
        gamma.in_python for gamma in experiment.base_model(experiment.crossing[-1]).gammas
    )


@pytest.mark.parametrize("name", [name for name in shipped() if name != "merkus_control"])
def test_shipped_specs_in_lock_step(name):
    if not in_the_language(name):
        assert all(job.lanes == 1 for job in jobs(Experiment(load(name)), 1000))
    else:
        assert_builds_agree(Experiment(load(name)))


def test_dealing_replicates_to_lanes_changes_only_rounding():
    experiment = Experiment(load("crib"))
    [condition], runner = experiment.conditions(), Runner(experiment, seed=1, keep_rows=True)
    single, dealt = (everything(runner.run(Job(condition, 0, 64, n), PLAIN)) for n in (1, 8))
    for expected, found in zip(single, dealt, strict=True):
        np.testing.assert_allclose(found, expected, rtol=1e-12)


def test_jobs_cover_each_replicate_once():
    found = list(jobs(Experiment(load("crib")), 100_003))
    assert [job.first for job in found] == [0, *np.cumsum([job.count for job in found])[:-1]]
    assert found[-1].first + found[-1].count == 100_003
    assert {job.lanes for job in found[:-1]} == {8}
    assert all(job.count % job.lanes == 0 for job in found)


@pytest.mark.parametrize("build", [PLAIN, LOCKSTEP], ids=["plain", "lockstep"])
def test_a_fault_is_that_of_the_first_replicate_to_have_one(build):
    text = """
        entity a { attribute x: 0..9 = 0  rule r { next x = if chance(0.01) then x + 10 else x } }
        protocol { phase p for 20 steps }
    """
    experiment = Experiment(load(Source("spec.world", text)))
    [condition], runner = experiment.conditions(), Runner(experiment, seed=1)
    moments = []
    for job, each in ((Job(condition, 0, 64), QUICK), (Job(condition, 0, 64, 8), build)):
        with pytest.raises(Fault) as raised:
            runner.run(job, each)
        moments.append((raised.value.moment, raised.value.diagnostic.message))
    assert moments[0] == moments[1]
