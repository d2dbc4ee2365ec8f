"""Generated specs give the same states and faults in the compiled code as in the oracle."""

from dataclasses import replace

import numpy as np
from hypothesis import HealthCheck, Phase, given, settings, strategies

from worldspec.dsl import tree
from worldspec.dsl.formatting.printer import unparse
from worldspec.dsl.loading import source_of
from worldspec.dsl.parser import parse
from worldspec.interpreter.machine import Fault

from .comparison import compare_builds, compare_runs, compare_steps, measured
from .generated import specs
from .measuring import experiment_of, rows_of
from .oracle import World

RANDOMS = strategies.randoms(use_true_random=True)


def examples(count):
    return settings(
        max_examples=count,
        derandomize=True,
        deadline=None,
        database=None,
        phases=[Phase.generate],
        suppress_health_check=list(HealthCheck),
    )


@examples(40)
@given(specs(small=True), RANDOMS)
def test_steps_of_small_worlds(text, random):
    compare_steps(text, random)


@examples(25)
@given(specs(), RANDOMS)
def test_steps(text, random):
    compare_steps(text, random)


@examples(6)
@given(specs(small=True) | specs(), strategies.integers(0, 99))
def test_whole_runs(text, seed):
    compare_runs(text, seed)


@examples(5)
@given(specs(small=True), strategies.integers(0, 99))
def test_lock_step(text, seed):
    compare_builds(measured(text, World(text)), seed)


def reordered(text, random):
    """Links keep their order, since their triggers run in it."""

    def shuffled(nodes):
        return tuple(random.sample(nodes, len(nodes)))

    spec = parse(source_of(text, "spec.world"))
    links = tuple(node for node in spec.declarations if isinstance(node, tree.Link))
    others = [
        replace(node, members=shuffled(node.members)) if isinstance(node, tree.Entity) else node
        for node in spec.declarations
        if not isinstance(node, tree.Link)
    ]
    return unparse(replace(spec, declarations=links + shuffled(others)))


def results(text):
    try:
        return {name: rows.values for name, rows in rows_of(experiment_of(text), 3).items()}
    except Fault as fault:
        return fault.moment


@examples(6)
@given(specs(small=True), RANDOMS)
def test_the_order_of_declarations_changes_nothing(text, random):
    text = measured(text, World(text))
    np.testing.assert_equal(results(reordered(text, random)), results(text))
