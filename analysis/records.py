"""Results as plain lists and dictionaries, for JSON. What is not known is None, never NaN."""

from dataclasses import asdict
from typing import Any

import numpy as np

from .claims import Verdict
from .results import Results
from .summaries import Estimate, Group, Summary

Record = dict[str, Any]


def results_record(results: Results) -> Record:
    return {
        "name": results.name,
        "title": results.title,
        "seed": results.seed,
        "runs": results.runs,
        "settings": dict(results.settings),
        "factors": dict(results.factors),
        "sweeps": dict(results.sweeps),
        "conditions": list(map(_group, results.groups)),
        "claims": list(map(verdict_record, results.verdicts)),
    }


def verdict_record(verdict: Verdict) -> Record:
    record = asdict(verdict)
    comparisons = record.pop("comparisons")
    for each in comparisons:
        each |= each.pop("finding")
    return record | {
        "outcome": verdict.outcome,
        "passed": verdict.passed,
        "comparisons": comparisons,
    }


def _group(group: Group) -> Record:
    return {
        "condition": dict(group.labels),
        "replicates": group.replicates,
        "measures": list(map(_summary, group.measures.values())),
        "criteria": list(map(asdict, group.criteria.values())),
    }


def _summary(summary: Summary) -> Record:
    shape, phases = summary.shape, []
    for phase in shape.phases:
        record = {"phase": phase or None, **estimate_record(summary.mean(phase))}
        if shape.unit in ("step", "trial"):
            record["curve"] = estimate_record(summary.curve(phase))
        phases.append(record)
    return {
        "measure": shape.name,
        "per": shape.period,
        "cells": shape.labels,
        "short_blocks": summary.short_blocks,
        "phases": phases,
    }


def estimate_record(estimate: Estimate) -> Record:
    low, high = estimate.interval()
    reals = {"mean": estimate.mean, "se": estimate.se, "low": low, "high": high}
    record = {
        name: np.where(np.isfinite(each), each.astype(object), np.array(None)).tolist()
        for name, each in reals.items()
    }
    return record | {"n": estimate.n.tolist(), "missing": estimate.missing.tolist()}
