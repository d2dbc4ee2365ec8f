"""Says when a fault happened, and which command shows it again."""

import shlex

from ..dsl.excerpts import short_path
from ..dsl.experiment import Experiment
from ..interpreter.machine import Fault
from .output.provenance import plugin_files

_STEPS_BEFORE = 3


def explained(fault: Fault, spec: str, experiment: Experiment, seed: int) -> Fault:
    """The fault with notes on its condition, replicate and step, and a `trace` command."""
    moment, condition = fault.moment, fault.condition
    words = ["worldspec", "trace", f"./{spec}" if spec.startswith("-") else spec]
    words += ["--seed", str(seed), "--replicate", str(moment.replicate)]
    settings = dict(experiment.settings)
    if condition:
        for name, level in condition.levels.items():
            words += ["--only", f"{name}={level}"]
        settings |= {name: condition.labels[name] for name in condition.point}
    for name, value in settings.items():
        words += ["--set", f"{name}={value}"]
    for path in plugin_files(experiment):
        words += ["--plugin", short_path(str(path))]
    words += ["--steps", f"{max(0, moment.step - _STEPS_BEFORE)}..{moment.step}"]
    where = f"with {condition}, " if condition and condition.labels else ""
    return fault.noted(f"{where}in {moment}", f"to replay it: {shlex.join(words)}")
