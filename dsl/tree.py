"""The syntax tree: one class for each rule of `grammar.lark`, with the rule's parts in order.

Nodes compare, hash and print without their spans, so equal trees mean equal text but for layout.
"""

from collections.abc import Iterator
from dataclasses import dataclass, field

from .source import Span


@dataclass(frozen=True)
class Node:
    span: Span = field(compare=False, repr=False, kw_only=True)


Nodes = tuple[Node, ...]


def children(node: Node) -> Iterator[Node]:
    for value in vars(node).values():
        if isinstance(value, Node):
            yield value
        elif isinstance(value, tuple):
            yield from value


def walk(*nodes: Node) -> Iterator[Node]:
    """The nodes and all below them, in source order."""
    stack = list(reversed(nodes))
    while stack:
        node = stack.pop()
        yield node
        stack.extend(reversed(list(children(node))))


# Expressions


@dataclass(frozen=True)
class Name(Node):
    text: str


@dataclass(frozen=True)
class Number(Node):
    text: str


@dataclass(frozen=True)
class Text(Node):
    text: str


@dataclass(frozen=True)
class Row(Node):
    text: str


@dataclass(frozen=True)
class Boolean(Node):
    word: str


@dataclass(frozen=True)
class Field(Node):
    owner: Node
    name: Name


@dataclass(frozen=True)
class Index(Node):
    array: Node
    indices: Nodes


@dataclass(frozen=True)
class Call(Node):
    function: Node
    arguments: Nodes


@dataclass(frozen=True)
class During(Node):
    measure: Node
    phase: Name


@dataclass(frozen=True)
class Unary(Node):
    operator: str
    operand: Node


@dataclass(frozen=True)
class Binary(Node):
    left: Node
    operator: str
    right: Node


@dataclass(frozen=True)
class Membership(Node):
    value: Node
    operator: str
    domain: Node


@dataclass(frozen=True)
class Conditional(Node):
    condition: Node
    then: Node
    otherwise: Node


@dataclass(frozen=True)
class Arm(Node):
    pattern: Node | str
    value: Node


@dataclass(frozen=True)
class Match(Node):
    subject: Node
    arms: tuple[Arm, ...]


@dataclass(frozen=True)
class Joint(Node):
    parts: Nodes


@dataclass(frozen=True)
class Array(Node):
    items: Nodes


@dataclass(frozen=True)
class Named(Node):
    name: Name
    value: Node


@dataclass(frozen=True)
class Sampled(Node):
    value: Node
    condition: Node


@dataclass(frozen=True)
class Binder(Node):
    name: Name
    domain: Node


@dataclass(frozen=True)
class Generator(Node):
    value: Node
    binders: tuple[Binder, ...]
    condition: Node | None


@dataclass(frozen=True)
class Key(Node):
    symbol: Text
    value: Node


@dataclass(frozen=True)
class Map(Node):
    rows: tuple[Row, ...]
    keys: tuple[Key, ...]


# Domains


@dataclass(frozen=True)
class Range(Node):
    low: Node
    high: Node


@dataclass(frozen=True)
class SetOf(Node):
    items: Nodes


@dataclass(frozen=True)
class Bounded(Node):
    base: Node
    range: Range


@dataclass(frozen=True)
class HalfBounded(Node):
    base: Node
    operator: str
    bound: Node


@dataclass(frozen=True)
class Formal(Node):
    name: Name
    dimensions: Nodes
    domain: Node


# Statements


@dataclass(frozen=True)
class Let(Node):
    name: Name
    value: Node


@dataclass(frozen=True)
class Next(Node):
    target: Node
    value: Node


@dataclass(frozen=True)
class If(Node):
    condition: Node
    then: Nodes
    otherwise: Nodes | None


@dataclass(frozen=True)
class For(Node):
    binders: tuple[Binder, ...]
    body: Nodes


@dataclass(frozen=True)
class Repeat(Node):
    count: Node
    body: Nodes


@dataclass(frozen=True)
class Set(Node):
    target: Node
    value: Node


@dataclass(frozen=True)
class Command(Node):
    verb: str
    targets: Nodes


@dataclass(frozen=True)
class Reset(Node):
    body: Nodes


@dataclass(frozen=True)
class Limit(Node):
    count: Node
    unit: str
    until: Node | None
    every: Node | None


@dataclass(frozen=True)
class Endless(Node):
    until: Node


@dataclass(frozen=True)
class Phase(Node):
    name: Name
    limit: Limit | Endless
    shuffled: str | None
    stop: str | None
    body: Nodes | None


@dataclass(frozen=True)
class Trial(Node):
    kind: str
    name: Name
    arguments: Nodes | None


@dataclass(frozen=True)
class InlineTrial(Node):
    kind: str
    name: Name | None
    limit: Limit | Endless
    body: Nodes | None


@dataclass(frozen=True)
class Given(Node):
    target: Node
    value: Node


@dataclass(frozen=True)
class Step(Node):
    givens: tuple[Given, ...]
    drawing: tuple[Number, ...] | None


@dataclass(frozen=True)
class Expect(Node):
    condition: Node
    within: Node | None


# The world


@dataclass(frozen=True)
class Use(Node):
    file: Name | Text


@dataclass(frozen=True)
class TypeName(Node):
    name: Name
    dimensions: Nodes
    domain: Node | None


@dataclass(frozen=True)
class Param(Node):
    name: Name
    dimensions: Nodes
    domain: Node
    value: Node | None


@dataclass(frozen=True)
class Define(Node):
    name: Name
    formals: tuple[Formal, ...]
    dimensions: Nodes
    domain: Node | None
    value: Node


@dataclass(frozen=True)
class Data(Node):
    name: Name
    file: Text
    columns: tuple[Formal, ...]


@dataclass(frozen=True)
class TimeStep(Node):
    value: Node


@dataclass(frozen=True)
class Attribute(Node):
    kind: str
    name: Name
    dimensions: Nodes
    domain: Node
    value: Node


@dataclass(frozen=True)
class Rule(Node):
    name: Name
    body: Nodes


@dataclass(frozen=True)
class Action(Node):
    name: Name | None
    body: Nodes


@dataclass(frozen=True)
class Trigger(Node):
    name: Name
    formals: tuple[Formal, ...]
    body: Nodes


@dataclass(frozen=True)
class Emit(Node):
    modality: Name
    name: Name
    dimensions: Nodes
    domain: Node | None
    value: Node


@dataclass(frozen=True)
class Sense(Node):
    name: Name
    dimensions: Nodes
    domain: Node | None
    value: Node


@dataclass(frozen=True)
class Senses(Node):
    name: Name
    sources: Nodes | None


@dataclass(frozen=True)
class Rate(Node):
    name: Name
    dimensions: Nodes
    value: Node
    noise: Node | None


@dataclass(frozen=True)
class Entity(Node):
    name: Name
    dimensions: Nodes
    members: Nodes


@dataclass(frozen=True)
class Link(Node):
    name: Name
    dimensions: Nodes
    source: Node | None
    condition: Node | None
    target: Node
    delay: Node | None


@dataclass(frozen=True)
class Gamma(Node):
    entity: Node
    mechanism: Name
    arguments: Nodes | None
    per_motor: str | None


# Mechanisms


@dataclass(frozen=True)
class Memory(Node):
    name: Name
    dimensions: Nodes
    domain: Node
    value: Node
    holding: Node | None


@dataclass(frozen=True)
class Update(Node):
    kind: str
    body: Nodes


@dataclass(frozen=True)
class Choose(Node):
    value: Node


@dataclass(frozen=True)
class Briefing(Node):
    name: Name
    formals: tuple[Formal, ...]
    body: Nodes | None


@dataclass(frozen=True)
class Mechanism(Node):
    name: Name
    in_python: str | None
    parts: Nodes


# The experiment


@dataclass(frozen=True)
class Protocol(Node):
    body: Nodes


@dataclass(frozen=True)
class TrialType(Node):
    name: Name
    formals: tuple[Formal, ...]
    limit: Limit | Endless
    body: Nodes | None


@dataclass(frozen=True)
class Period(Node):
    count: Node | None
    unit: str
    phases: tuple[Name, ...] | None


@dataclass(frozen=True)
class Measure(Node):
    name: Name
    dimensions: Nodes
    value: Node
    condition: Node | None
    period: Period | None


@dataclass(frozen=True)
class Level(Node):
    name: Name
    declarations: Nodes | None


@dataclass(frozen=True)
class Factor(Node):
    name: Name
    matched: str | None
    levels: tuple[Level, ...]


@dataclass(frozen=True)
class Sweep(Node):
    name: Name
    values: Node
    step: Node | None


@dataclass(frozen=True)
class Replicates(Node):
    count: Node


@dataclass(frozen=True)
class Remove(Node):
    kind: Name
    name: Name | Text


@dataclass(frozen=True)
class Condition(Node):
    name: Name
    value: Node | None


@dataclass(frozen=True)
class Side(Node):
    value: Node
    conditions: tuple[Condition, ...]


@dataclass(frozen=True)
class Relation(Node):
    operator: str
    side: Side


@dataclass(frozen=True)
class Between(Node):
    range: Range


@dataclass(frozen=True)
class Claim(Node):
    kind: str
    title: Text
    conditions: tuple[Condition, ...]
    first: Side
    relations: tuple[Relation | Between, ...]
    within: Node | None
    method: str | None
    level: Node | None
    not_reproduced: str | None


@dataclass(frozen=True)
class Layer(Node):
    kind: str
    symbol: Text
    colour: Name | None
    condition: Node | None


@dataclass(frozen=True)
class Shade(Node):
    value: Node


@dataclass(frozen=True)
class View(Node):
    name: Name
    dimensions: Nodes
    layers: tuple[Layer | Shade, ...]


@dataclass(frozen=True)
class Test(Node):
    title: Text
    conditions: tuple[Condition, ...]
    using: tuple[Name, ...] | None
    fault: Text | None
    body: Nodes


@dataclass(frozen=True)
class Header(Node):
    name: Name
    title: Text | None
    base: Name | Text | None


@dataclass(frozen=True)
class Spec(Node):
    header: Header | None
    declarations: Nodes
