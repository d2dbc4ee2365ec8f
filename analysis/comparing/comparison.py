"""All that is known of how two sides differ. Running and searching are loaded only if asked for."""

from collections.abc import Collection
from typing import TYPE_CHECKING

from ...dsl.diffing.changes import compare
from .sides import Side

if TYPE_CHECKING:
    from ..deep.equivalence import Verdict
    from ..results import Progress
    from .paired import PairedRun


class Comparison:
    def __init__(self, first: Side, second: Side) -> None:
        self.first, self.second = first, second
        self.changes = compare(first.experiment, second.experiment)
        self.paired: PairedRun | None = None
        self.verdict: Verdict | None = None

    def run(
        self,
        seed: int | None = None,
        replicates: int | None = None,
        workers: int | None = None,
        progress: "Progress | None" = None,
    ) -> "PairedRun":
        from .paired import run_paired

        sides = self.first, self.second
        self.paired = run_paired(*sides, self.changes, seed, replicates, workers, progress)
        return self.paired

    def search(self, ignore: Collection[str] = ()) -> "Verdict":
        from ..deep import equivalence

        self.verdict = equivalence.compare(self.first.experiment, self.second.experiment, ignore)
        return self.verdict

    @property
    def same(self) -> bool:
        """Equal results in some runs excuse no change. A proof excuses those that it covers."""
        outcome = self.verdict and self.verdict.outcome
        if outcome == "different" or (self.paired and self.paired.differs):
            return False
        return all(outcome == "same" and each.in_world for each in self.changes)
