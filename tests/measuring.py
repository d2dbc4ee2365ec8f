"""Runs a spec's text, and gives what it measured."""

import numpy as np

from worldspec.dsl.experiment import Experiment
from worldspec.dsl.loading import load, source_of
from worldspec.interpreter.runner import Job, Runner


def experiment_of(text, **options):
    return Experiment(load(source_of(text, "spec.world")), **options).validated()


def chunk_of(experiment, replicates=1, seed=1, condition=None):
    """Replicates of one condition, which may be left out if it is the only one."""
    [condition] = [condition] if condition else experiment.conditions()
    return Runner(experiment, seed, keep_rows=True).run(Job(condition, 0, replicates))


def rows_of(experiment, *arguments, **options):
    chunk = chunk_of(experiment, *arguments, **options)
    return {name: measured.rows for name, measured in chunk.measures.items()}


def values_of(spec, replicates=1, **options):
    """Each measure's values, by replicate, period and cell. All replicates must be as long."""
    found = rows_of(experiment_of(spec) if isinstance(spec, str) else spec, replicates, **options)
    return {
        name: rows.values.reshape(replicates, -1, rows.values.shape[1])
        for name, rows in found.items()
    }


def series_of(text):
    """Each measure's values in one replicate, as a flat list with None for what is missing."""
    return {
        name: [None if np.isnan(value) else value for value in values.ravel().tolist()]
        for name, values in values_of(text).items()
    }
