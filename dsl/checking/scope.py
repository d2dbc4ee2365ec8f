"""Names and what they stand for, and the state that one check of a spec shares."""

import re
from collections import defaultdict
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from copy import copy
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Generic, TypeVar

from .. import terms, tree, types
from ..diagnostics import Diagnostic, SpecError, error, unknown
from ..source import Span
from ..terms import Binder, Term, Terms, Variable
from ..types import Enum, Type
from ..variants import duplicate

if TYPE_CHECKING:
    from .measures import Summary

T = TypeVar("T", covariant=True)


class Symbol:
    """What a name stands for when that is not a plain value: an entity, a measure, a function."""

    noun: str

    def value(self, span: Span, scope: "Scope") -> Term:
        raise error("type-mismatch", f"`{span.text}` is {self.noun}, not a value", span)

    def field(self, node: tree.Field, scope: "Scope") -> "Symbol | Term":
        raise error("type-mismatch", f"{self.noun} has no parts", node.name.span)

    def index(self, node: tree.Index, scope: "Scope") -> "Symbol | Term":
        hint = "arguments go in round brackets"
        raise error("type-mismatch", f"{self.noun} takes no index", node.span, hint=hint)

    def call(self, node: tree.Call, scope: "Scope") -> "Symbol | Term":
        hint = "indices go in square brackets"
        raise error("type-mismatch", f"{self.noun} takes no arguments", node.span, hint=hint)

    def during(self, node: tree.During, scope: "Scope") -> "Symbol":
        raise error("type-mismatch", "`during` follows the name of a measure", node.measure.span)


@dataclass(frozen=True)
class Reference:
    """A use of a name, for editors and for finding what is unused."""

    span: Span
    declaration: Span
    type: Type | None


@dataclass
class Context:
    draws: dict[int, str]
    varied: Mapping[str, Span]
    """Names that the protocol sets."""
    problems: list[Diagnostic] = field(default_factory=list)
    references: list[Reference] = field(default_factory=list)
    enums: dict[str, list[Enum]] = field(default_factory=lambda: defaultdict(list))
    values: dict[Variable, Term] = field(default_factory=dict)
    """The terms of parameters, factors, data and arguments."""
    shaping: set[str] = field(default_factory=set)
    written: dict[str, int] = field(default_factory=dict)
    """The first stage that can write each attribute or motor."""
    per_motor: dict[Variable, Callable[[tree.Field, Terms, "Scope"], Symbol | Term]] = field(
        default_factory=dict
    )
    """For a motor with a mechanism of its own: finds its members, as in `arm.grip.weight`."""
    phases: Enum = field(default_factory=lambda: Enum(()))
    round: str = ""
    """What ends the names of phases in the round of a `repeat` that is being checked."""
    criteria: set[int] = field(default_factory=set)
    """The phases that have an `until`."""

    @contextmanager
    def attempt(self) -> Iterator[None]:
        """Note a mistake, and carry on after the block."""
        try:
            yield
        except SpecError as problem:
            self.problems += problem.diagnostics

    def learn(self, enum: Enum) -> None:
        for label in enum.labels:
            if enum not in self.enums[label]:
                self.enums[label].append(enum)


class Lazy(Generic[T]):
    """A declaration, checked when first needed so that the order of declarations is free."""

    def __init__(
        self,
        context: Context,
        name: tree.Name,
        make: Callable[[], T],
        declared: Callable[[], Type | None] = lambda: None,
    ) -> None:
        self.context, self.name, self.make, self.declared = context, name, make, declared
        self.made: list[T] = []
        self.started = self.failed = self.takes_arguments = self.is_measure = False

    @property
    def busy(self) -> bool:
        return self.started and not self.made and not self.failed

    def get(self, use: Span | None = None) -> T:
        if self.busy:
            related = [(use, "used here")] if use else []
            message = f"`{self.name.text}` depends on itself"
            raise error("cycle", message, self.name.span, related=related)
        if not self.started:
            self.started = True
            with self.context.attempt():
                self.made.append(self.make())
            self.failed = not self.made
        if self.failed:
            raise SpecError
        return self.made[0]


Function = Callable[[tree.Call, "Scope", Type | None], Term]


@dataclass
class Scope:
    context: Context
    functions: Mapping[str, Function]
    parent: "Scope | None" = None
    names: dict[str, Lazy[Symbol | Term]] = field(default_factory=dict)
    domains: dict[str, Lazy[Type]] = field(default_factory=dict)
    owner: str = ""
    """The entity or bound mechanism whose code this is."""
    entity: bool = False
    borrowed: bool = True
    """Whether this code is from a library, whose names the spec's labels must not capture."""
    summary: "Summary | None" = None
    """Set where measures can be read."""
    unsensed: Callable[[tree.Name], SpecError | None] | None = None
    """In an entity: why a name that is unknown here cannot be used, if it is a signal's."""

    def child(self) -> "Scope":
        inner = copy(self)
        inner.parent, inner.names, inner.domains = self, {}, {}
        return inner

    def chain(self) -> Iterator["Scope"]:
        scope: Scope | None = self
        while scope:
            yield scope
            scope = scope.parent

    def find(self, name: str) -> Lazy[Symbol | Term] | None:
        return next((scope.names[name] for scope in self.chain() if name in scope.names), None)

    def find_domain(self, name: str) -> Lazy[Type] | None:
        return next((scope.domains[name] for scope in self.chain() if name in scope.domains), None)

    def add(self, lazy: Lazy[Symbol | Term]) -> None:
        with self.context.attempt():
            if first := self.names.get(lazy.name.text):
                raise duplicate(f"`{lazy.name.text}`", lazy.name.span, first.name.span)
            self.names[lazy.name.text] = lazy

    def give(self, name: tree.Name, symbol: Symbol | Term) -> None:
        declared = symbol.type if isinstance(symbol, Term) else None
        self.add(Lazy(self.context, name, lambda: symbol, lambda: declared))

    def bind(self, name: tree.Name, type: Type) -> Binder:
        binder = Binder(name.text, type)
        self.give(name, terms.local(binder, name.span))
        return binder

    def use(self, lazy: Lazy[T], span: Span) -> T:
        found = lazy.get(span)
        type = found.type if isinstance(found, Term) else None
        if isinstance(found, types.Type):
            type = found
        self.context.references.append(Reference(span, lazy.name.span, type))
        return found

    def rounds(self, name: tree.Name) -> list[int]:
        """A phase, or every round of a repeated one."""
        labels, pattern = self.context.phases.labels, re.escape(name.text) + r"_\d+"
        found = [at for at, label in enumerate(labels) if re.fullmatch(pattern, label)]
        return found if found and name.text not in labels else [self.phase(name)]

    def phase(self, name: tree.Node) -> int:
        labels = self.context.phases.labels
        text = name.text if isinstance(name, tree.Name) else name.span.text
        text += self.context.round * (text + self.context.round in labels)
        if text not in labels and f"{text}_1" in labels:
            message = f"phase `{text}` is repeated; say which round"
            raise error("unknown-name", message, name.span, f"did you mean `{text}_1`?")
        if text not in labels:
            raise unknown(f"there is no phase `{text}`", text, name.span, labels)
        return labels.index(text)
