"""Runs the inline tests of a spec, in each condition that they are for."""

from collections.abc import Iterator
from dataclasses import dataclass

from ..dsl import model
from ..dsl.diagnostics import Diagnostic
from ..dsl.experiment import Condition, Experiment
from .lowering.unit import Build
from .machine import Fault, Machine
from .program import Program


@dataclass(frozen=True)
class Outcome:
    test: model.Test
    condition: Condition
    failure: Diagnostic | None


def run_tests(experiment: Experiment, seed: int) -> Iterator[Outcome]:
    """Swept parameters have their first values."""
    for levels in experiment.crossing:
        checked, condition = experiment.base_model(levels), Condition(levels, {}, levels)
        program = Program(checked, Build(driven=True, tests=True)) if checked.tests else None
        for number, test in enumerate(checked.tests):
            assert program
            machine = Machine(program, seed, experiment.subjects(condition))
            for gamma in checked.gammas:
                machine.set(("off", gamma), gamma.entity not in test.mechanisms)
            yield Outcome(test, condition, _failure(test, number, machine))


def _failure(test: model.Test, number: int, machine: Machine) -> Diagnostic | None:
    try:
        machine.call_patiently(f"test{number}")
    except Fault as fault:
        steps = fault.moment.step
        return (
            None
            if fault.diagnostic.code == test.fault
            else fault.noted(
                f'in test "{test.title}", after {steps} step{"s" * (steps != 1)}'
            ).diagnostic
        )
    if test.fault:
        return Diagnostic(
            "expectation",
            f"this test should fail with `{test.fault}`, but nothing went wrong",
            test.span,
        )
    return None
