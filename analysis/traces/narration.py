"""Sorts the entries of a trace's records by the entity and instance that they are about."""

import math
import re
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import asdict, dataclass, field, replace
from functools import cache
from itertools import groupby
from typing import Any, Literal

import numpy as np

from ...dsl import model, terms, types
from ...dsl.diagnostics import UsageError, listing, suggestion
from ...dsl.source import Span
from ...dsl.terms import Variable
from ...dsl.types import Number, Type
from ...interpreter.tracing.records import Cells, Change, Firing, Reading, Record, Told
from ...interpreter.tracing.tracer import Tracer
from . import pictures

Kind = Literal[
    "state", "argument", "change", "sensed", "emitted", "given", "chosen", "fired", "told",
]  # fmt: skip


@dataclass(frozen=True)
class Quantity:
    """A variable, or one instance's part of it, by its bare name."""

    name: str
    type: Type
    value: Cells


@dataclass(frozen=True)
class Moved:
    """As in a Change, with positions counted within one instance."""

    name: str
    type: Type
    cells: list[tuple[int, Number | None, Number | None]]


@dataclass(frozen=True)
class Fact:
    """`who` is an entity or instance, as in `bird[3]`, and is empty for the experiment itself."""

    kind: Kind
    who: str
    cause: str
    """What made a change, the link that fired, or the command or mechanism concerned."""
    about: tuple[Quantity | Moved, ...] = ()
    target: str = ""
    """Of a link: the trigger, as in `bird[2].heard`."""
    delay: int = 1
    span: Span | None = None
    others: frozenset[str] = field(default_factory=frozenset)
    """Of a link: the entities that it watches."""

    @property
    def entity(self) -> str:
        return self.who.partition("[")[0]


class Narrator:
    """Keeps only facts about `entities` and `names`, if any are given.
    Raises UsageError for one that the spec does not have."""

    def __init__(self, tracer: Tracer, entities: Iterable[str] = (), names: Iterable[str] = ()):
        self.model = checked = tracer.model
        self.entities = {entity.name: entity for entity in checked.entities}
        self.private = tracer.private_senses
        self.mechanisms = {v.variable: g.mechanism for g in checked.gammas for v in g.arguments}
        self.chosen_motors = {motor for gamma in checked.gammas for motor, _ in gamma.motors}
        self.watched = {
            link.name: frozenset(read.variable.owner for read in terms.reads(link.condition))
            for link in checked.links
        }
        self.wanted = {self._known_entity(text) for text in entities}
        self.names = set(names)
        memory = [value.variable for gamma in checked.gammas for value in gamma.memory]
        derived = {_bare(v.variable) for gamma in checked.gammas for v in gamma.definitions}
        held = [variable for entity in checked.entities for variable in entity.variables]
        known = {_bare(v) for v in (*held, *memory, *self.mechanisms, *checked.params.values())}
        known |= {_bare(signal.variable) for signal in checked.signals} | set(self.watched)
        self.definitions = sorted(self.names & derived - known)
        """Those watched names that only a record of what has been learnt can hold."""
        known |= derived
        for name in sorted(self.names - known):
            advice = suggestion(name.partition(".")[2] or name, known)
            if name.partition(".")[2] in known:
                advice = f"write `--entity {name.replace('.', ' --watch ', 1)}`"
            advice = advice or f"it has {listing(sorted(known))}"
            raise UsageError(f"`{checked.name}` has nothing called `{name}` to watch; {advice}")
        self.watches_memory = any(_bare(variable) in self.names for variable in memory)

    def _known_entity(self, text: str) -> str:
        text = re.sub(r"\s", "", text).replace(",", ", ")
        name, bracket, _ = text.partition("[")
        if name not in self.entities:
            known = listing(self.entities) or "none"
            advice = suggestion(name, self.entities) or f"it has {known}"
            raise UsageError(f"`{self.model.name}` has no entity `{name}`; {advice}")
        instances = _instances(name, self.entities[name].dimensions)
        if bracket and text not in instances:
            raise UsageError(f"there is no `{text}`; there is {listing(instances)}")
        return text

    def facts(self, record: Record) -> list[Fact]:
        found: list[Fact] = []
        for entry in record.entries:
            match entry:
                case Change():
                    found += _changes(entry)
                case Reading():
                    found += self._readings(entry, record)
                case Firing():
                    found.append(self._firing(entry))
                case Told():
                    found.append(_told(entry))
        return [fact for fact in found if self._is_wanted(fact)]

    def _is_wanted(self, fact: Fact) -> bool:
        if fact.kind == "argument":
            return True
        whole = {text.partition("[")[0] for text in self.wanted if fact.who == fact.entity}
        concerned = {fact.who, fact.entity, *fact.others}
        if self.wanted and not concerned & (self.wanted | whole):
            return False
        named = {each.name.rpartition(".")[2] for each in fact.about} | {fact.cause}
        return not self.names or bool(self.names & (named | {each.name for each in fact.about}))

    def _readings(self, reading: Reading, record: Record) -> Iterator[Fact]:
        variable = reading.variable
        kind: Kind
        if record.event in ("state", "learnt"):
            kind = "state"
        elif variable.kind == "signal":
            kind = "sensed" if variable.name in self.private else "emitted"
            sensers = [each for each in self.model.entities if variable in each.sensed]
            for entity in sensers:
                whole = Quantity(variable.name, variable.type, reading.value)
                yield Fact("sensed", entity.name, "", (whole,))
            if sensers and not self.wanted:
                return
        elif variable.kind == "motor":
            kind = "chosen"
            if variable not in self.chosen_motors:
                return
        else:
            kind = "given" if variable in self.mechanisms else "argument"
        for who, quantity in _by_instance(reading):
            yield Fact(kind, who, self.mechanisms.get(variable, ""), (quantity,))

    def _firing(self, firing: Firing) -> Fact:
        link = firing.link
        given = [Quantity(f.name, f.type, value) for f, value in firing.arguments.items()]
        count = len(self.entities[link.entity].dimensions)
        whose = [types.show(f.type, v.item()) for f, v in list(firing.arguments.items())[:count]]
        who = link.entity + f"[{', '.join(whose)}]" * bool(whose)
        source = types.show_cell(link.tied.type, firing.source)
        target = f"{who}.{link.trigger.name.rpartition('.')[2]}"
        return Fact(
            "fired", who, link.name + source, tuple(given[count:]), target, firing.delay,
            link.span, self.watched[link.name],
        )  # fmt: skip


def _bare(variable: Variable) -> str:
    return variable.name.removeprefix(f"{variable.owner}.")


@cache
def _instances(owner: str, domains: tuple[Type, ...]) -> list[str]:
    type = types.array(domains, types.BOOL)
    return [owner + types.show_cell(type, at) for at in range(types.cells(type))]


def _split(variable: Variable) -> tuple[list[str], Type]:
    """Whose the parts of a variable are, and the type of one part."""
    domains, count = types.dimensions(variable.type), variable.instances
    part = types.array(domains[count:], types.scalar(variable.type))
    return _instances(variable.owner, domains[:count]), part


def _by_instance(reading: Reading) -> Iterator[tuple[str, Quantity]]:
    owners, type = _split(reading.variable)
    parts: Iterable[Cells]
    if isinstance(reading.value, Mapping):
        parts = tables = [dict[int, Number]() for _ in owners]
        size = types.cells(type)
        for cell, value in sorted(reading.value.items()):
            tables[cell // size][cell % size] = value
    else:
        parts = map(np.asarray, reading.value.reshape(len(owners), *types.shape(type)))
    for who, part in zip(owners, parts, strict=True):
        yield who, Quantity(_bare(reading.variable), type, part)


def _changes(change: Change) -> Iterator[Fact]:
    owners, type = _split(change.variable)
    size = types.cells(type)
    cells = zip(change.cells, change.before, change.after, strict=True)
    for instance, own in groupby(cells, lambda each: each[0] // size):
        moved = Moved(_bare(change.variable), type, [(at % size, a, b) for at, a, b in own])
        yield Fact("change", owners[instance], change.cause, (moved,), span=change.span)


def _told(told: Told) -> Fact:
    command, gamma = told.command, told.command.gamma
    if isinstance(command, model.Brief):
        what = f"brief {command.briefing.name}"
    elif len(command.memory) == len(gamma.memory):
        what = "forget"
    else:
        what = f"forget {', '.join(_bare(each.variable) for each in command.memory)}"
    given = [
        Quantity(each.variable.name.rpartition(".")[2], each.variable.type, each.value)
        for each in told.arguments
    ]
    return Fact("told", gamma.name.partition(".")[0], what, tuple(given), span=command.span)


def merged(facts: Iterable[Fact]) -> list[Fact]:
    """One fact for each entity and cause. Commands and triggers keep their order."""
    found: dict[object, Fact] = {}
    last = Fact("state", "", "")
    for number, fact in enumerate(facts):
        key: object = (fact.kind, fact.who, fact.cause)
        if fact.kind in ("fired", "told"):
            key = number
        elif fact.cause == "set" or fact.cause.startswith("trigger"):
            same = (last.who, last.cause) == (fact.who, fact.cause)
            key = next(reversed(found)) if same else number
        last = fact
        first = found.setdefault(key, fact)
        if first is not fact:
            found[key] = replace(first, about=first.about + fact.about)
    return list(found.values())


def record_data(record: Record, facts: Iterable[Fact]) -> dict[str, Any]:
    """For JSON."""
    data = {"event": record.event, **asdict(record.moment), "name": record.name or None}
    data |= {"complete": record.complete, "facts": list(map(as_data, facts))}
    if record.pictures:
        data["views"] = {
            each.view.name: ["".join(text for text, _ in row) for row in pictures.rows(each)]
            for each in record.pictures
        }
    return data


def as_data(fact: Fact) -> dict[str, object]:
    """For JSON. Nothing is rounded or left out."""
    data: dict[str, object] = {"kind": fact.kind, "entity": fact.who or None}
    if fact.cause:
        data["cause"] = fact.cause
    if fact.span:
        data["line"] = fact.span.line
    if fact.kind == "fired":
        data |= {"trigger": fact.target, "delay": fact.delay}
    if fact.kind == "change":
        data["changes"] = [
            {
                "name": each.name + types.show_cell(each.type, at),
                "before": _plain(each.type, before),
                "after": _plain(each.type, after),
            }
            for each in fact.about
            if isinstance(each, Moved)
            for at, before, after in each.cells
        ]
    else:
        data["values"] = {e.name: _plain_cells(e) for e in fact.about if isinstance(e, Quantity)}
    return data


def _plain_cells(quantity: Quantity) -> object:
    type, value = quantity.type, quantity.value
    if isinstance(value, Mapping):
        return {types.show_cell(type, at): _plain(type, each) for at, each in value.items()}
    return _plain(type, value.tolist())


def _plain(type: Type, value: Any) -> object:
    if isinstance(value, list):
        return [_plain(type, each) for each in value]
    match types.scalar(type):
        case _ if value is None or not math.isfinite(value):
            return None
        case types.Bool():
            return bool(value)
        case types.Enum() | types.Joint() as labelled:
            return types.show(labelled, value)
    return value
