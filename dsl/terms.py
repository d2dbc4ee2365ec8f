"""Checked expressions. Names are resolved, every term has a type, and most syntax is gone:
`and`, `or` and `match` are conditionals, and arithmetic on arrays is a comprehension."""

import math
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from typing import Literal

from . import types
from .records import record
from .source import Span
from .types import Number, Type

Kind = Literal[
    "param", "factor", "data", "attribute", "timer", "motor", "signal", "clock", "switch",
    "argument", "memory", "formal",
]  # fmt: skip


@dataclass(frozen=True, eq=False)
class Variable:
    """Something stored. The first `instances` dimensions of its type say whose it is."""

    name: str
    kind: Kind
    type: Type
    span: Span = field(repr=False)
    owner: str = ""
    instances: int = 0
    holding: int | None = None
    """For a sparse array: how many cells may be written, for each instance."""

    def cell_name(self, position: int) -> str:
        """As in `player[left].score[2]`."""
        domains = types.dimensions(self.type)
        return self.indexed(list(map(types.show, domains, types.unravel(domains, position))))

    def indexed(self, indices: Sequence[str]) -> str:
        whose, which = (
            f"[{', '.join(part)}]" if part else ""
            for part in (indices[: self.instances], indices[self.instances :])
        )
        return f"{self.owner}{whose}{self.name[len(self.owner) :]}{which}"


@dataclass(frozen=True, eq=False)
class Binder:
    """A name given by `let`, `for` or an argument list."""

    name: str
    type: Type


@record
class Term:
    type: Type
    span: Span = field(compare=False, repr=False)

    @cached_property
    def free(self) -> frozenset[Binder]:
        """The binders that it uses and does not bind."""
        if isinstance(self, Local):
            return frozenset([self.binder])
        found = frozenset[Binder]().union(*(part.free for part in children(self)))
        if isinstance(self, Let | Build):
            return found - {self.binder}
        return found - {over.binder for over in getattr(self, "over", ())}

    @cached_property
    def weight(self) -> int:
        """How many terms it has, with definitions written out."""
        own = self.definition.body.weight if isinstance(self, Call) else 1
        return own + sum(part.weight for part in children(self))

    @cached_property
    def rounds(self) -> int:
        """Of its largest nest of sums and the like. An inner one that uses no index counts once."""
        if isinstance(self, Call):
            return max(part.rounds for part in (self.definition.body, *self.arguments))
        parts = list(children(self))
        over = [each.binder for each in getattr(self, "over", ()) if not each.ends]
        own = combinations(over)
        return max([own, *(p.rounds * (own if over and p.free & {*over} else 1) for p in parts)])


Terms = tuple[Term, ...]


@dataclass(frozen=True, eq=False)
class Definition:
    name: str
    formals: tuple[Binder, ...]
    body: Term = field(repr=False)
    span: Span = field(repr=False)


@record
class Const(Term):
    value: Number


@record
class Table(Term):
    """A constant array."""

    cells: tuple[Number, ...]


@record
class Local(Term):
    binder: Binder


@record
class Read(Term):
    variable: Variable
    previous: bool = False


@record
class Index(Term):
    """`index` has a whole-number or the right label type, and may lie outside the array."""

    array: Term
    index: Term


@record
class Op(Term):
    """One of `dsl.operations.OPERATIONS`, on scalars that are all real or all not."""

    name: str
    operands: Terms


@record
class Within(Term):
    value: Term
    domain: Type


@record
class Rank(Term):
    """The position of a value in its finite domain, from 0."""

    value: Term


@record
class Fit(Term):
    """A value that must lie in this term's type, or else fault."""

    value: Term
    what: str = field(compare=False)
    code: str = "out-of-domain"


@record
class If(Term):
    condition: Term
    then: Term
    otherwise: Term


@record
class Let(Term):
    binder: Binder
    value: Term
    body: Term


@record
class Call(Term):
    definition: Definition
    arguments: Terms


@record
class Items(Term):
    """An array made of its items' cells, end to end."""

    items: Terms


@record
class Build(Term):
    binder: Binder
    body: Term


@record
class Pack(Term):
    parts: Terms


@record
class Part(Term):
    joint: Term
    position: int


@record
class Over:
    """A binder running through its type, or between ends that are known only at run time."""

    binder: Binder
    ends: tuple[Term, Term] | None = None


@record
class Reduce(Term):
    """sum, product, mean, min, max, any, all, argmin or argmax."""

    name: str
    over: tuple[Over, ...]
    where: Term | None
    body: Term


@record
class Draw(Term):
    """chance(p), whole(low, high), uniform(low, high), normal(mean, sd) or exponential(mean)."""

    name: str
    operands: Terms
    key: str


@record
class Pick(Term):
    """A value of one binder, drawn as weighted, softmax or greedy."""

    name: str
    over: tuple[Over]
    where: Term | None
    body: Term
    key: str


# Terms of measures, criteria and claims. The last four may be missing.


@record
class Missing(Term):
    value: Term


@record
class Look(Term):
    """`seen(value)` or `outcome(value)`."""

    value: Term
    outcome: bool


@record
class Earlier(Term):
    value: Term
    steps: int


@record
class Aggregate(Term):
    """A summary of the samples in one period."""

    name: str
    value: Term
    when: Term | None

    @property
    def waits(self) -> bool:
        """Whether it reads an outcome, and so is sampled at the next look."""
        return any(isinstance(each, Look) and each.outcome for each in walk(self))


@record
class Series(Term):
    """A summary of one cell of a measure over periods, or its value in the `same` period, or
    `length` periods before that."""

    name: str
    measure: str
    cell: Terms
    phase: int | None = None
    window: Literal["first", "last", "same"] | None = None
    length: Term | None = None
    inside: int | None = None
    """Only the periods inside the reader's own: so many for each of those, or 0 for its phase."""


@record
class Progress(Term):
    """The `length` of a phase, or whether it `reached` its criterion."""

    name: str
    phase: int


@record
class Probed(Term):
    trial: str
    arguments: Terms
    result: Series


def children(term: Term) -> Iterator[Term]:
    names: tuple[str, ...] = term.__match_args__
    for name in names[2:]:
        value = getattr(term, name)
        if isinstance(value, Term):
            yield value
        elif isinstance(value, tuple) and not isinstance(term, Table):
            for item in value:
                yield from (item.ends or ()) if isinstance(item, Over) else (item,)


def walk(
    *terms: Term | None, stop: type[Term] | tuple[type[Term], ...] = (), definitions: bool = True
) -> Iterator[Term]:
    """The terms and all below them, through any `definitions` once, but not below `stop` terms."""
    stack = [term for term in reversed(terms) if term]
    visited: set[Definition] = set()
    while stack:
        yield (term := stack.pop())
        if definitions and isinstance(term, Call) and term.definition not in visited:
            visited.add(term.definition)
            stack.append(term.definition.body)
        if not isinstance(term, stop):
            stack.extend(reversed(list(children(term))))


def reads(*terms: Term | None) -> list[Read]:
    return [term for term in walk(*terms) if isinstance(term, Read)]


def draws(*terms: Term | None) -> bool:
    return any(isinstance(term, Draw | Pick) for term in walk(*terms))


def combinations(binders: Iterable[Binder]) -> int:
    """How many ways there are to give each binder a value."""
    return math.prod(types.size(binder.type) for binder in binders)


def local(binder: Binder, span: Span) -> Term:
    return Local(binder.type, span, binder)


def read(variable: Variable, span: Span, indices: Sequence[Term] = ()) -> Term:
    return index(Read(variable.type, span, variable), indices)


def index(array: Term, indices: Sequence[Term], span: Span | None = None) -> Term:
    for each in indices:
        assert isinstance(array.type, types.Array)
        array = Index(array.type.element, span or array.span, array, each)
    return array


def build(binders: Sequence[Binder], body: Term) -> Term:
    for binder in reversed(binders):
        body = Build(types.Array(binder.type, body.type), body.span, binder, body)
    return body


def place(term: Term) -> tuple[Read, Terms] | None:
    """The variable and indices of a term that only names stored cells."""
    if isinstance(term, Index) and (inner := place(term.array)):
        return inner[0], (*inner[1], term.index)
    return (term, ()) if isinstance(term, Read) else None


def uniform_value(term: Term) -> Const | None:
    """The constant that a term is, or that fills it."""
    if isinstance(term, Build):
        return uniform_value(term.body)
    return term if isinstance(term, Const) else None
