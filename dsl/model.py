"""The checked model of one condition of a spec: all that the interpreter needs.

Instances have left few traces. What an entity stores is an array over its instances, and what it
does is a loop over them.
"""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field
from typing import Literal

from .records import record
from .source import Span
from .terms import Binder, Term, Terms, Variable, combinations
from .types import Number, Type


@record
class Statement:
    span: Span = field(compare=False, repr=False)


Block = tuple[Statement, ...]


@record
class Bind(Statement):
    binder: Binder
    value: Term


@record
class Write(Statement):
    """`next`: takes effect when the stage ends. The target may be an array."""

    variable: Variable
    indices: Terms
    value: Term


@record
class Set(Statement):
    """Takes effect at once. `cut`, `tie`, `freeze` and `thaw` set a switch."""

    variable: Variable
    indices: Terms
    value: Term


@record
class Branch(Statement):
    condition: Term
    then: Block
    otherwise: Block = ()


@record
class Loop(Statement):
    binder: Binder
    body: Block


@record
class Body:
    """A rule, action, trigger, update, briefing or reset. `name` is as in `rule mobile.swing`."""

    name: str
    statements: Block
    span: Span
    formals: tuple[Binder, ...] = ()


@record
class Value:
    """A term for the whole of a variable: a default, initial value, signal or argument."""

    variable: Variable
    term: Term


@record
class Rate:
    variable: Variable
    drift: Term
    noise: Term | None
    span: Span


@record
class Entity:
    name: str
    dimensions: tuple[Type, ...]
    variables: tuple[Variable, ...]
    sensed: frozenset[Variable]
    span: Span


@record
class Link:
    """`arguments` fill the trigger's formals, of which the first say which instance."""

    name: str
    binders: tuple[Binder, ...]
    condition: Term
    entity: str
    trigger: Body
    arguments: Terms
    delay: Term
    longest_delay: int
    tied: Variable
    span: Span


@record
class Briefing:
    name: str
    formals: tuple[Variable, ...]
    body: Body


@dataclass(frozen=True, eq=False)
class Gamma:
    """A mechanism as bound to some motors. There is one copy for each value of `copies`, and its
    memory, choices and own arguments are arrays over them."""

    name: str
    entity: str
    mechanism: str
    copies: tuple[Binder, ...]
    instance: Terms
    motors: tuple[tuple[Variable, Terms], ...]
    options: tuple[int, ...]
    """How many values each cell of those motors has."""
    choice: Type
    arguments: tuple[Value, ...]
    memory: tuple[Value, ...]
    definitions: tuple[Value, ...]
    """What it works out from memory alone, for showing. Nothing stores these."""
    last_choice: Variable
    new_choice: Variable
    frozen: Variable
    updates: Mapping[str, Body]
    choose: Term | None
    briefings: tuple[Briefing, ...]
    in_python: bool
    span: Span


@record
class Forget(Statement):
    gamma: Gamma
    instance: Terms
    memory: tuple[Value, ...]
    everything: bool = False


@record
class Brief(Statement):
    gamma: Gamma
    instance: Terms
    briefing: Briefing
    arguments: Terms


@record
class TrialType:
    name: str
    formals: tuple[Variable, ...]
    setup: Block
    cap: Term
    until: Term | None
    reset: Body
    forgetting: Block
    kept: frozenset[Variable]
    kept_entities: frozenset[str]


@record
class Entry:
    """Trials of one type in a phase's cycle: one for each value of the binders."""

    trial: str
    arguments: Terms
    probe: bool


@record
class Round:
    """Entries, all repeated for each value of a binder."""

    binder: Binder
    entries: tuple["Entry | Round", ...]


@record
class Phase(Statement):
    name: str
    number: int
    unit: Literal["step", "trial"]
    count: Term
    setup: Block = ()
    until: Term | None = None
    every: Term | None = None
    stop: bool = False
    shuffled: bool = False
    entries: tuple[Entry | Round, ...] = ()


@record
class Period:
    unit: Literal["step", "trial", "phase", "run"]
    length: int
    phases: frozenset[int]


@record
class Measure:
    """`value` is one cell, in terms of the binders, and is missing where `when` fails."""

    name: str
    binders: tuple[Binder, ...]
    value: Term
    when: Term | None
    period: Period
    span: Span

    @property
    def cells(self) -> int:
        return combinations(self.binders)


Selection = Mapping[str, str]
"""Some factors or swept parameters, each with one level or value, as text."""


@record
class Side:
    """A side of a claim, cell by cell: constants, or else columns of `Model.quantities`."""

    text: str
    selection: Selection
    labels: tuple[str, ...] = ()
    columns: tuple[int, ...] = ()
    constants: tuple[float, ...] = ()
    parts: tuple[tuple[float, "Side"], ...] = ()
    """In a contrast: what is added up from several conditions, each with its weight."""

    @property
    def weighted(self) -> tuple[tuple[float, "Side"], ...]:
        return self.parts or ((1.0, self),)


@record
class Claim:
    title: str
    published: bool
    selection: Selection
    sides: tuple[Side, ...]
    operators: tuple[str, ...]
    between: tuple[float, float] | None
    within: float | None
    method: Literal["means", "medians", "t", "rank", "every"]
    paired: bool
    level: float
    reproduced: bool
    span: Span


@record
class Sweep:
    variable: Variable
    values: tuple[Number, ...]


@record
class Step(Statement):
    givens: tuple[Set, ...]
    drawing: tuple[int, ...]


@record
class Expect(Statement):
    condition: Term
    shown: Terms


@record
class Test:
    title: str
    mechanisms: frozenset[str]
    protocol: bool
    fault: str | None
    starts: Mapping[Variable, Term]
    body: Block
    span: Span


@record
class Layer:
    """`term` is an array over the view: a darkness to shade by, or where to draw."""

    kind: str
    symbol: str
    colour: str
    term: Term


@record
class View:
    name: str
    dimensions: tuple[Type, ...]
    layers: tuple[Layer, ...]


@record
class Clocks:
    step: Variable
    phase_step: Variable
    trial_step: Variable
    trial: Variable
    phase: Variable
    ticks: Variable
    """Rules stages since the last reset. `time` is this times the time step."""
    part_tick: Variable
    first_look: Variable
    ended: Variable
    timed_out: Variable


@record
class Model:
    name: str
    title: str
    levels: Selection
    clocks: Clocks
    inputs: Mapping[Variable, tuple[Number, ...]]
    """Factors, data and constant parameters. The compiled code does not depend on their values."""
    computed: tuple[Value, ...]
    """The other parameters, each after those it reads."""
    shaping: frozenset[str]
    """Parameters whose values the checker used, so that another value needs another model."""
    entities: tuple[Entity, ...]
    initial: tuple[Value, ...]
    rules: tuple[Body, ...]
    rates: tuple[Rate, ...]
    time_step: Term | None
    links: tuple[Link, ...]
    signals: tuple[Value, ...]
    gammas: tuple[Gamma, ...]
    actions: tuple[Body, ...]
    protocol: Block
    trials: Mapping[str, TrialType]
    measures: tuple[Measure, ...]
    """Each after those it reads."""
    claims: tuple[Claim, ...]
    quantities: Terms
    tests: tuple[Test, ...]
    views: tuple[View, ...]
    sweeps: tuple[Sweep, ...]
    replicates: int

    @property
    def phases(self) -> list[Phase]:
        return [each for each in statements(self.protocol) if isinstance(each, Phase)]

    @property
    def params(self) -> dict[str, Variable]:
        found = [*self.inputs, *(value.variable for value in self.computed)]
        return {variable.name: variable for variable in found if variable.kind == "param"}


def statements(block: Block) -> Iterator[Statement]:
    """The statements of a block and of all blocks within it."""
    for statement in block:
        yield statement
        match statement:
            case Branch(then=then, otherwise=otherwise):
                yield from statements(then + otherwise)
            case Loop(body=body) | Phase(setup=body):
                yield from statements(body)


def entries(cycle: tuple[Entry | Round, ...]) -> Iterator[Entry]:
    for entry in cycle:
        yield from entries(entry.entries) if isinstance(entry, Round) else [entry]


def terms_in(part: object) -> Iterator[Term]:
    """The outermost terms anywhere in a model, or in any part of one."""
    if isinstance(part, Term):
        yield part
    elif isinstance(part, tuple | list | Mapping):
        for item in part.values() if isinstance(part, Mapping) else part:
            yield from terms_in(item)
    elif type(part).__module__ == __name__:
        skipped = ("inputs", "gamma", "briefing", "definitions") + ("memory",) * isinstance(
            part, Forget
        )
        yield from terms_in([value for name, value in vars(part).items() if name not in skipped])
