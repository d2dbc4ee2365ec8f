"""A whole spec as a design: its conditions and sweeps, and the checked model of each."""

import math
import sys
from collections.abc import Iterable, Iterator, Mapping
from copy import copy
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import product
from typing import TypeVar

from . import limits, tree, types
from .checking.checker import Checked, check
from .checking.overwriting import overwritten
from .diagnostics import Diagnostic, SpecError, UsageError, error, in_order, listing, suggestion
from .loading import Document
from .model import Model, Selection
from .parser import parse_part
from .source import Source
from .types import Number
from .variants import Key, key_of, kind_of, name_of, overlay

T = TypeVar("T")
DEFAULT_SEED = 1
_DEEPEST_CALLS = 20_000


@dataclass(frozen=True)
class Condition:
    """One level of each factor and one value of each swept parameter."""

    levels: Selection
    point: Mapping[str, Number]
    labels: Selection
    """The levels and the point, as text."""

    def __str__(self) -> str:
        return ", ".join(f"{name} = {label}" for name, label in self.labels.items())


class Experiment:
    """`settings` and `sweeps` map parameters to text as a spec would have it, and `only` maps
    factors, or swept parameters, to the levels to keep. Mistakes in these raise UsageError."""

    def __init__(
        self,
        document: Document,
        settings: Mapping[str, str] | None = None,
        sweeps: Mapping[str, str] | None = None,
        only: Mapping[str, Iterable[str]] | None = None,
    ) -> None:
        sys.setrecursionlimit(max(sys.getrecursionlimit(), _DEEPEST_CALLS))
        self.document = document
        self.settings, self.sweeps = dict(settings or {}), dict(sweeps or {})
        self.only = {name: list(levels) for name, levels in (only or {}).items()}
        self.factors = [node for node in document.declarations if isinstance(node, tree.Factor)]
        self._checked: dict[object, Checked] = {}
        self._subjects: str | None = None
        self._check_factors()
        self.overrides = self._overrides()

    def _check_factors(self) -> None:
        problems: list[Diagnostic] = []
        changers: dict[Key, tuple[str, tree.Node]] = {}
        for node in self.document.declarations:
            if isinstance(node, tree.Sweep):
                changers["param", node.name.text] = "a sweep", node
        for factor in self.factors:
            overlay((), factor.levels, problems)
            if not factor.levels:
                problems += error(
                    "empty-range", "this factor has no levels", factor.name.span
                ).diagnostics
            for node in (each for level in factor.levels for each in level.declarations or ()):
                if isinstance(node, tree.Factor | tree.Sweep | tree.Claim | tree.Use):
                    message = f"a level cannot hold `{kind_of(node)}`"
                    problems += error("misplaced", message, node.span).diagnostics
                for key, part in _changes(node):
                    by, first = changers.setdefault(key, (f"factor `{factor.name.text}`", part))
                    if by != f"factor `{factor.name.text}`":
                        message = f"`{key[1] or key[0]}` is changed by this factor and by {by}"
                        hint = "let it depend on both, as in `if FACTOR == LEVEL then ... else ...`"
                        related = [(first.span, "also changed here")]
                        problems += error(
                            "duplicate-name", message, part.span, "", hint, related
                        ).diagnostics
        if (count := math.prod(len(factor.levels) for factor in self.factors)) > limits.CONDITIONS:
            message = (
                f"these factors make {count:,} conditions, and the limit is {limits.CONDITIONS:,}"
            )
            problems += error("limit", message, self.factors[-1].name.span).diagnostics
        if problems:
            raise SpecError(*in_order(problems))
        self._changers = changers

    def _overrides(self) -> tree.Nodes:
        """The settings and sweeps, as declarations."""
        found: list[tree.Node] = []
        params = [
            name_of(node) for node in self.document.declarations if isinstance(node, tree.Param)
        ]
        for name in [*self.settings, *self.sweeps]:
            if name in [factor.name.text for factor in self.factors]:
                raise UsageError(f"`{name}` is a factor; choose a level with `--only {name}=LEVEL`")
            by = self._changers.get(("param", name), ("a sweep",))[0]
            single = [f"factor `{each}`" for each, kept in self.only.items() if len(set(kept)) == 1]
            if by not in ("a sweep", *single):
                raise UsageError(f"`{name}` is what {by} varies; choose one level with `--only`")
            if name not in params:
                advice = suggestion(name, params) or f"it has {listing(params) or 'none'}"
                raise UsageError(f"`{self.document.name}` has no parameter `{name}`; {advice}")
            if name in self.settings and name in self.sweeps:
                raise UsageError(f"`{name}` is both set and swept")
            if name in self.sweeps:
                found.append(
                    parse_part(Source("--sweep", f"sweep {name} = {self.sweeps[name]}"), "sweep")
                )
                continue
            value = parse_part(Source(f"--set {name}", self.settings[name]), "expression")
            target = tree.Name(name, span=value.span)
            found.append(tree.Set(target, value, span=value.span))
            if self._changers.get(("param", name), ("",))[0] == "a sweep":
                found.append(tree.Remove(replace(target, text="sweep"), target, span=value.span))
        return tuple(found)

    def declarations(self, levels: Selection | None = None) -> tree.Nodes:
        """The spec's declarations with the overrides, and those of any levels, laid over them."""
        problems: list[Diagnostic] = []
        found = self.document.declarations
        for factor in self.factors:
            for level in factor.levels:
                if levels and level.name.text == levels[factor.name.text]:
                    found = overlay(found, level.declarations or (), problems)
        found = overlay(found, self.overrides, problems)
        if problems:
            raise SpecError(*problems)
        return found

    @cached_property
    def crossing(self) -> list[Selection]:
        """Each combination of the factors' levels."""
        kept = [
            self._kept(factor.name.text, [level.name.text for level in factor.levels])
            for factor in self.factors
        ]
        names = [factor.name.text for factor in self.factors]
        return [dict(zip(names, levels, strict=True)) for levels in product(*kept)]

    def _kept(self, name: str, labels: list[str]) -> list[str]:
        for label in self.only.get(name, ()):
            if label not in labels:
                advice = suggestion(label, labels) or f"it has {listing(labels)}"
                raise UsageError(f"`{name}` has no level `{label}`; {advice}")
        return [label for label in labels if label in self.only.get(name, [label])]

    def checked(self, levels: Selection, point: Mapping[str, Number] | None = None) -> Checked:
        key = (tuple(levels.values()), tuple((point or {}).items()))
        if key not in self._checked:
            self._checked[key] = check(
                self.document, self.declarations(levels), levels, point or {}
            )
        return self._checked[key]

    def base_model(self, levels: Selection, point: Mapping[str, Number] | None = None) -> Model:
        """The model of some levels. Swept parameters that are not given take their first values."""
        found = self.checked(levels, point)
        if found.model is None:
            raise SpecError(*found.problems)
        return found.model

    @cached_property
    def axes(self) -> dict[str, dict[str, Number]]:
        """The values of each swept parameter, by their labels."""
        found = {}
        for sweep in self.base_model(self.crossing[0]).sweeps:
            values = {types.show(sweep.variable.type, value): value for value in sweep.values}
            found[sweep.variable.name] = {
                k: values[k] for k in self._kept(sweep.variable.name, list(values))
            }
        for name in self.only.keys() - self.crossing[0].keys() - found.keys():
            known = [*self.crossing[0], *found]
            advice = suggestion(name, known) or f"it has {listing(known) or 'none'}"
            raise UsageError(f"`{self.document.name}` has no factor `{name}`; {advice}")
        return found

    def __len__(self) -> int:
        return len(self.crossing) * math.prod(map(len, self.axes.values()))

    def conditions(self) -> Iterator[Condition]:
        for levels in self.crossing:
            for labels in product(*self.axes.values()):
                named = dict(zip(self.axes, labels, strict=True))
                point = {name: self.axes[name][label] for name, label in named.items()}
                yield Condition(levels, point, {**levels, **named})

    def model(self, condition: Condition) -> Model:
        """The model whose code runs a condition. Its `inputs` still need the condition's point."""
        found = self.base_model(condition.levels)
        fixed: dict[str, Number] = {}
        while more := {
            n: v for n, v in condition.point.items() if n in found.shaping and n not in fixed
        }:
            fixed |= more
            found = self.base_model(condition.levels, fixed)
        return found

    def subjects(self, condition: Condition) -> str:
        """What makes this condition's subjects differ from another's."""
        if self._subjects is not None:
            return self._subjects
        apart = sorted(factor.name.text for factor in self.factors if not factor.matched)
        return ",".join(f"{name}={condition.levels[name]}" for name in apart)

    def varied(
        self,
        settings: Mapping[str, str] | None = None,
        sweeps: Mapping[str, str] | None = None,
        only: Mapping[str, Iterable[str]] | None = None,
    ) -> "Experiment":
        """With further choices. One about a parameter replaces all earlier ones about it."""
        new = {*(settings or ()), *(sweeps or ())}

        def laid(old: Mapping[str, T], over: Mapping[str, T] | None) -> dict[str, T]:
            return {name: each for name, each in old.items() if name not in new} | dict(over or {})

        return Experiment(
            self.document,
            laid(self.settings, settings),
            laid(self.sweeps, sweeps),
            laid(self.only, only),
        )

    def on_subjects(self, subjects: str) -> "Experiment":
        """The same experiment, with these subjects in every condition."""
        other = copy(self)
        other._subjects = subjects
        return other

    def problems(self) -> tuple[Diagnostic, ...]:
        """The mistakes in every condition. One that only some conditions have names the first."""
        found: dict[Diagnostic, list[str]] = {}
        tried = 0
        for condition in self.distinct():
            tried += 1
            try:
                self.model(condition)
            except SpecError as problem:
                for each in problem.diagnostics:
                    found.setdefault(each, []).append(str(condition))
        return in_order(
            each if len(where) == tried else replace(each, notes=(*each.notes, f"when {where[0]}"))
            for each, where in found.items()
        )

    def distinct(self) -> Iterator[Condition]:
        """A condition for each model that is needed."""
        for levels in self.crossing:
            try:
                base = self.base_model(levels)
            except SpecError:
                yield Condition(levels, {}, levels)
                continue
            shaping = [sweep for sweep in base.sweeps if sweep.variable.name in base.shaping]
            if math.prod(len(sweep.values) for sweep in shaping) > limits.CONDITIONS:
                message = f"sweeping what fixes a size makes over {limits.CONDITIONS:,} models"
                raise error("limit", message, shaping[0].variable.span)
            for values in product(*(sweep.values for sweep in shaping)):
                pairs = [(sweep.variable, v) for sweep, v in zip(shaping, values, strict=True)]
                labels = {variable.name: types.show(variable.type, v) for variable, v in pairs}
                yield Condition(levels, {each.name: v for each, v in pairs}, {**levels, **labels})

    def validated(self) -> "Experiment":
        if problems := self.problems():
            raise SpecError(*problems)
        if (count := self.__len__()) > limits.REPLICATES:
            message = f"sweeps make {count:,} conditions, and the limit is {limits.REPLICATES:,}"
            last = self.base_model(self.crossing[0]).sweeps[-1]
            raise error("limit", message, last.variable.span)
        self._check_overrides()
        return self

    def _check_overrides(self) -> None:
        models = [self.base_model(levels) for levels in self.crossing]
        for name in [*self.settings, *self.sweeps]:
            if all(places := [overwritten(each).get(name) for each in models]):
                message = f"the protocol sets `{name}` before anything reads it, at {places[0]}"
                raise UsageError(f"{message}, so giving it another starting value changes nothing")


def _changes(node: tree.Node) -> list[tuple[Key, tree.Node]]:
    """What a declaration in a level changes."""
    match node:
        case tree.Entity(name, _, members):
            return [
                ((k[0], f"{name.text}.{k[1]}"), part) for m in members for k, part in _changes(m)
            ]
        case tree.Set(target):
            return [(("param", name_of(target)), node)]
        case tree.Remove(kind, name):
            return [((kind.text, name.text), node)]
    return [(key_of(node), node)]
