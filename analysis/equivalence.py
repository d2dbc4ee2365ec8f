"""Decides whether any sequence of motor choices tells two finite worlds apart."""

from collections.abc import Collection
from dataclasses import dataclass
from typing import Literal

from ..dsl.experiment import Experiment


@dataclass(frozen=True)
class Verdict:
    """`same` is a proof. `unknown` is a search that found no difference and proves nothing."""

    outcome: Literal["same", "different", "unknown"]
    summary: str
    witness: tuple[str, ...] = ()
    """A shortest sequence of choices that tells the two apart, a line for each step."""
    differences: tuple[tuple[str, str, str], ...] = ()
    """What then differs, with its value in the first and in the second."""
    left_out: tuple[str, ...] = ()
    """What was not compared."""
    states: int = 0

    def __str__(self) -> str:
        lines = [self.summary, *(f"  {line}" for line in self.witness)]
        lines += [f"{what}: {first} -> {second}" for what, first, second in self.differences]
        return "\n".join(lines + [f"Left out: {each}." for each in self.left_out])

    def as_data(self) -> dict[str, object]:
        """For JSON."""
        names = ("what", "first", "second")
        return {
            "outcome": self.outcome,
            "summary": self.summary,
            "witness": list(self.witness),
            "differences": [dict(zip(names, each, strict=True)) for each in self.differences],
            "left_out": list(self.left_out),
            "states": self.states,
        }


def compare(first: Experiment, second: Experiment, ignore: Collection[str] = ()) -> Verdict:
    """Compare two valid experiments, leaving out the attributes, signals and measures named."""
    raise NotImplementedError
