"""Tests that the plug-ins of an experiment draw only from their seeds, and learn nothing frozen."""

import io
import pickle
import random
from collections.abc import Collection, Iterator, Sequence
from pathlib import Path
from types import FunctionType, ModuleType

import numpy as np

from ..dsl.diagnostics import UsageError, listing
from ..dsl.experiment import DEFAULT_SEED, Condition, Experiment
from ..dsl.loading import load
from ..dsl.source import Source
from ..interpreter.machine import Machine
from ..interpreter.program import Program
from ..mechanisms.hosting import Copy, Host
from ..mechanisms.interface import Event, Look
from ..mechanisms.situation import Values
from .results import count_runs

_GENERATORS = (np.random.Generator, np.random.RandomState, random.Random)


def check_plugins(
    spec: str | Path | Source, *, working: Collection[str] = (), seed: int = DEFAULT_SEED
) -> None:
    """Run a few subjects in each condition, and raise AssertionError if a plug-in misbehaves.

    `working` names the memories and attributes that may change while the learner is frozen.
    """
    experiment = Experiment(load(spec)).validated()
    count_runs(experiment)
    audits = [_Audit(experiment, condition, seed) for condition in experiment.conditions()]
    problems = [found for each in audits for found in (*each.seeding(), *each.freezing(working))]
    if not any(each.looked for each in audits):
        raise UsageError(f"`{experiment.document.name}` runs no plug-in")
    if problems:
        raise AssertionError("\n".join(dict.fromkeys(problems)))


class _Watcher:
    """Stands between a copy and the interpreter for one replicate, and may freeze some looks."""

    def __init__(self, mechanism: str, copy: Copy, freezing: bool) -> None:
        self.mechanism, self.copy, self.freezing = mechanism, copy, freezing
        self.record: list[int] = []
        self.generators: dict[str, bytes] = {}
        self.changed: set[str] = set()

    def handle(self, event: int, key: int, detail: int) -> None:
        frozen = self.freezing and event == Event.LOOK and bool(self.record) and key % 3 == 0
        before = self._state() if frozen else {}
        Copy.handle(self.copy, event, key, detail | Look.FROZEN.value * frozen)
        if frozen:
            after = self._state()
            self.changed |= {name for name in before | after if before.get(name) != after.get(name)}
        if event == Event.START:
            self.generators = {
                name: self._pickled(each)
                for name, each in vars(self.copy.learner).items()
                if isinstance(each, _GENERATORS) and each is not self.copy.call.made
            }
        if event == Event.LOOK:
            cells = [self.copy.cells[name].tobytes() for name in ("choice", *self.copy.memory)]
            self.record.append(hash(tuple(cells)))

    def _state(self) -> dict[str, bytes]:
        """Generators are left out, since a frozen learner may still draw."""
        held = vars(self.copy.learner) | {name: self.copy.cells[name] for name in self.copy.memory}
        return {
            name: self._pickled(each)
            for name, each in held.items()
            if not isinstance(each, _GENERATORS)
        }

    def _pickled(self, thing: object) -> bytes:
        shared, generator = (type, FunctionType, ModuleType, Values), self.copy.call.generator()

        class Pickler(pickle.Pickler):
            def persistent_id(self, part: object) -> str | None:
                return str(id(part)) if isinstance(part, shared) or part is generator else None

        Pickler(written := io.BytesIO()).dump(thing)
        return written.getvalue()


class _Audit:
    def __init__(self, experiment: Experiment, condition: Condition, seed: int) -> None:
        self.program = Program(experiment.model(condition))
        self.arguments = (seed, experiment.subjects(condition), condition.point)
        self.looked = False

    def _run(self, replicates: Sequence[int], freezing: bool = False) -> list[list[_Watcher]]:
        """For each replicate in turn, on one worker, what each copy of a plug-in did."""
        machine, found = Machine(self.program, *self.arguments), []
        hosts = [(g.mechanism, hook) for g, hook in machine.hooks.items() if isinstance(hook, Host)]
        for replicate in replicates if hosts else ():
            watchers = [
                _Watcher(name, copy, freezing) for name, host in hosts for copy in host.copies
            ]
            for each in watchers:
                each.copy.handle = each.handle  # type: ignore[method-assign]
            machine.call_patiently("run", replicate, 1)
            self.looked |= any(each.record for each in watchers)
            found.append(watchers)
        return found or [[] for _ in replicates]

    def seeding(self) -> Iterator[str]:
        [alone], [other, again] = self._run([0]), self._run([1, 0])
        for first, between, second in zip(alone, other, again, strict=True):
            if first.record != second.record:
                yield (
                    f"`{first.mechanism}` behaves differently when the same subject is run again; "
                    "draw only from `m.random`, and keep no state in the class or the module"
                )
            for name, state in first.generators.items():
                if state == between.generators.get(name):
                    yield (
                        f"`{first.mechanism}` gives its generator `{name}` the same seed in every "
                        "subject; use `m.random`"
                    )

    def freezing(self, working: Collection[str]) -> Iterator[str]:
        [watchers] = self._run([0], freezing=True)
        for each in watchers:
            if changed := sorted(each.changed - set(working)):
                yield (
                    f"`{each.mechanism}` changes {listing(changed)} while frozen; learn in "
                    "`update`, or name what may change in `working`"
                )
