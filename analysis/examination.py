"""Runs the inline tests of a spec and judges its claims."""

from dataclasses import dataclass
from pathlib import Path

from ..dsl.diagnostics import Diagnostic, SpecError
from ..dsl.excerpts import as_data, short_path
from ..dsl.experiment import DEFAULT_SEED, Experiment
from ..dsl.loading import load, shipped
from ..interpreter.machine import Fault
from ..interpreter.testing import Outcome, run_tests
from .claims import Verdict
from .records import Record, verdict_record
from .replay import explained
from .results import Progress, run


@dataclass(frozen=True)
class Examination:
    spec: str
    seed: int
    tests: tuple[Outcome, ...]
    verdicts: tuple[Verdict, ...]
    errors: tuple[Diagnostic, ...]
    """What makes the spec invalid, or the fault that stopped the run for its claims."""

    @property
    def passed(self) -> bool:
        failed = self.errors or any(each.failure for each in self.tests)
        return not failed and all(each.passed for each in self.verdicts)

    def record(self) -> Record:
        tests = [
            {
                "title": each.test.title,
                "condition": dict(each.condition.labels),
                "passed": each.failure is None,
                "failure": each.failure and as_data(each.failure),
            }
            for each in self.tests
        ]
        return {
            "spec": self.spec,
            "seed": self.seed,
            "passed": self.passed,
            "errors": list(map(as_data, self.errors)),
            "tests": tests,
            "claims": list(map(verdict_record, self.verdicts)),
        }


def examine(
    path: Path,
    seed: int = DEFAULT_SEED,
    replicates: int | None = None,
    workers: int | None = None,
    progress: Progress | None = None,
) -> Examination:
    """An invalid spec gives an examination with errors."""
    name = path.stem if shipped().get(path.stem) == path else short_path(str(path))
    try:
        experiment = Experiment(load(path)).validated()
    except SpecError as problem:
        return Examination(name, seed, (), (), problem.diagnostics)
    return examine_experiment(experiment, name, seed, replicates, workers, progress)


def examine_experiment(
    experiment: Experiment,
    name: str,
    seed: int = DEFAULT_SEED,
    replicates: int | None = None,
    workers: int | None = None,
    progress: Progress | None = None,
) -> Examination:
    """The protocol is run only if there are claims. `name` is the SPEC of a fault's replay."""
    tests: tuple[Outcome, ...] = ()
    verdicts: tuple[Verdict, ...] = ()
    errors: tuple[Diagnostic, ...] = ()
    try:
        tests = tuple(run_tests(experiment, seed))
        if any(experiment.base_model(levels).claims for levels in experiment.crossing):
            verdicts = run(experiment, seed, replicates, workers, progress).verdicts
    except Fault as fault:
        errors = explained(fault, name, experiment, seed).diagnostics
    except SpecError as problem:
        errors = problem.diagnostics
    return Examination(name, seed, tests, verdicts, errors)
