"""`diff` on every shipped spec: copies are the same, and no mutant that matters is missed.

Set WORLDSPEC_MUTANTS to try more mutants of each spec.
"""

import os
import random
from itertools import islice

import pytest

from worldspec.analysis import results
from worldspec.dsl.diagnostics import SpecError, UsageError
from worldspec.dsl.diffing.changes import compare
from worldspec.dsl.experiment import Experiment
from worldspec.dsl.loading import load, read_file, shipped
from worldspec.interpreter.machine import Fault

from .mutants import disguised, flattened, mutants

SPECS = sorted(shipped())
MUTANTS = int(os.environ.get("WORLDSPEC_MUTANTS", 6))


@pytest.mark.parametrize("name", SPECS)
def test_a_disguised_or_flattened_copy_is_the_same(name):
    original = Experiment(load(name))
    copies = disguised(read_file(shipped()[name]), 1), disguised(flattened(name, True), 2)
    for copy in copies:
        assert [each.summary for each in compare(original, Experiment(load(copy)))] == []


def one_condition(source, rng):
    """The levels to keep, so that each mutant needs only one model."""
    experiment = Experiment(load(source))
    labels = rng.choice(list(experiment.conditions())).labels
    return {name: [label] for name, label in labels.items()}


def outcome(experiment):
    """Every value of each measure in two replicates, or else the fault."""
    found = {}

    def keep(chunk):
        for name, measured in chunk.measures.items():
            found.setdefault(name, []).extend(
                each.tobytes() for each in vars(measured.rows).values()
            )

    try:
        results.run(experiment, replicates=2, workers=1, each_chunk=keep)
    except Fault as fault:
        return fault.diagnostic.code
    return found


def valid_mutants(name):
    """The original, a valid mutant of it, the changes, and whether one is where it should be."""
    source = flattened(name, mechanisms=True)
    only = one_condition(source, random.Random(name))
    original = Experiment(load(source), only=only)
    for mutant in islice(mutants(source, name), 100 * MUTANTS):
        try:
            mutated = Experiment(load(mutant.source), only=only).validated()
        except (SpecError, UsageError):
            continue
        changes, (start, end) = compare(original, mutated), mutant.declaration
        spans = [c.before for c in changes] + [
            d.before_span for c in changes for d in c.differences
        ]
        placed = any(s and s.source == source and s.start < end and start < s.end for s in spans)
        yield original, mutated, mutant, changes, placed


@pytest.mark.parametrize("name", SPECS)
def test_a_mutant_changes_only_the_measures_that_are_reported_at_its_declaration(name):
    """One that is not reported there must leave every result as it was."""
    tried, reaches, expected = 0, 0, None
    for original, mutated, mutant, changes, placed in islice(valid_mutants(name), MUTANTS):
        tried += 1
        model = original.base_model(original.crossing[0])
        reached = {measure for each in changes for measure in each.measures} if placed else set()
        spared = {each.name for each in model.measures} - reached
        renamed = any(each.kind == "renamed" for each in changes)
        if not model.phases or (placed and (renamed or not spared or reaches >= MUTANTS // 6)):
            continue
        reaches += placed
        expected, found = expected or outcome(original), outcome(mutated)
        about = mutant.note, [each.summary for each in changes]
        if not placed:
            assert found == expected, about
        elif isinstance(found, dict):
            assert {name for name in spared if found[name] != expected[name]} == set(), about
    assert tried == MUTANTS
