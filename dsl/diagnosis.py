"""Everything that is wrong with a spec: its errors, or if it has none its warnings."""

from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path

from .diagnostics import Diagnostic, SpecError
from .experiment import Experiment
from .loading import Reader, load, read_file
from .source import Source
from .warnings.finding import warnings


@dataclass(frozen=True)
class Diagnosis:
    """`experiment` is there whenever the spec could be read, so that editors can look up names."""

    diagnostics: tuple[Diagnostic, ...]
    experiment: Experiment | None

    @property
    def valid(self) -> bool:
        return all(each.severity != "error" for each in self.diagnostics)


def diagnose(
    spec: str | Path | Source,
    read: Reader = read_file,
    settings: Mapping[str, str] | None = None,
) -> Diagnosis:
    """Check every condition of a path, a shipped spec or a text.

    Raises UsageError if the spec cannot be read, or a setting names no parameter of it.
    """
    experiment = None
    try:
        experiment = Experiment(load(spec, read), settings)
        experiment.validated()
    except SpecError as problem:
        return Diagnosis(problem.diagnostics, experiment)
    return Diagnosis(warnings(experiment), experiment)
