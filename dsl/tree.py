"""The syntax tree: one class for each rule of `grammar.lark`, with the rule's parts in order.

Nodes compare, hash and print without their spans, so equal trees mean equal text but for layout.
"""

from collections.abc import Iterator
from dataclasses import field

from .records import record
from .source import Span


@record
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


@record
class Name(Node):
    text: str


@record
class Number(Node):
    text: str


@record
class Text(Node):
    text: str


@record
class Row(Node):
    text: str


@record
class Boolean(Node):
    word: str


@record
class Field(Node):
    owner: Node
    name: Name


@record
class Index(Node):
    array: Node
    indices: Nodes


@record
class Call(Node):
    function: Node
    arguments: Nodes


@record
class During(Node):
    measure: Node
    phase: Name


@record
class Unary(Node):
    operator: str
    operand: Node


@record
class Binary(Node):
    left: Node
    operator: str
    right: Node


@record
class Membership(Node):
    value: Node
    operator: str
    domain: Node


@record
class Conditional(Node):
    condition: Node
    then: Node
    otherwise: Node


@record
class Arm(Node):
    pattern: Node | str
    value: Node


@record
class Match(Node):
    subject: Node
    arms: tuple[Arm, ...]


@record
class Joint(Node):
    parts: Nodes


@record
class Array(Node):
    items: Nodes


@record
class Named(Node):
    name: Name
    value: Node


@record
class Sampled(Node):
    value: Node
    condition: Node


@record
class Binder(Node):
    name: Name
    domain: Node


@record
class Generator(Node):
    value: Node
    binders: tuple[Binder, ...]
    condition: Node | None


@record
class Key(Node):
    symbol: Text
    value: Node


@record
class Map(Node):
    rows: tuple[Row, ...]
    keys: tuple[Key, ...]


# Domains


@record
class Range(Node):
    low: Node
    high: Node


@record
class SetOf(Node):
    items: Nodes


@record
class Bounded(Node):
    base: Node
    range: Range


@record
class HalfBounded(Node):
    base: Node
    operator: str
    bound: Node


@record
class Formal(Node):
    name: Name
    dimensions: Nodes
    domain: Node


# Statements


@record
class Let(Node):
    name: Name
    value: Node


@record
class Next(Node):
    target: Node
    value: Node


@record
class If(Node):
    condition: Node
    then: Nodes
    otherwise: Nodes | None


@record
class For(Node):
    binders: tuple[Binder, ...]
    body: Nodes


@record
class Repeat(Node):
    count: Node
    body: Nodes


@record
class Set(Node):
    target: Node
    value: Node


@record
class Command(Node):
    verb: str
    targets: Nodes


@record
class Reset(Node):
    body: Nodes


@record
class Limit(Node):
    count: Node
    unit: str
    until: Node | None
    every: Node | None


@record
class Endless(Node):
    until: Node


@record
class Phase(Node):
    name: Name
    limit: Limit | Endless
    shuffled: str | None
    stop: str | None
    body: Nodes | None


@record
class Trial(Node):
    kind: str
    name: Name
    arguments: Nodes | None


@record
class InlineTrial(Node):
    kind: str
    name: Name | None
    limit: Limit | Endless
    body: Nodes | None


@record
class Given(Node):
    target: Node
    value: Node


@record
class Step(Node):
    givens: tuple[Given, ...]
    drawing: tuple[Number, ...] | None


@record
class Expect(Node):
    condition: Node
    within: Node | None


# The world


@record
class Use(Node):
    file: Name | Text


@record
class TypeName(Node):
    name: Name
    dimensions: Nodes
    domain: Node | None


@record
class Param(Node):
    name: Name
    dimensions: Nodes
    domain: Node
    value: Node | None


@record
class Define(Node):
    name: Name
    formals: tuple[Formal, ...]
    dimensions: Nodes
    domain: Node | None
    value: Node


@record
class Data(Node):
    name: Name
    file: Text
    columns: tuple[Formal, ...]


@record
class TimeStep(Node):
    value: Node


@record
class Attribute(Node):
    kind: str
    name: Name
    dimensions: Nodes
    domain: Node
    value: Node


@record
class Rule(Node):
    name: Name
    body: Nodes


@record
class Action(Node):
    name: Name | None
    body: Nodes


@record
class Trigger(Node):
    name: Name
    formals: tuple[Formal, ...]
    body: Nodes


@record
class Emit(Node):
    modality: Name
    name: Name
    dimensions: Nodes
    domain: Node | None
    value: Node


@record
class Sense(Node):
    name: Name
    dimensions: Nodes
    domain: Node | None
    value: Node


@record
class Senses(Node):
    name: Name
    sources: Nodes | None


@record
class Rate(Node):
    name: Name
    dimensions: Nodes
    value: Node
    noise: Node | None


@record
class Entity(Node):
    name: Name
    dimensions: Nodes
    members: Nodes


@record
class Link(Node):
    name: Name
    dimensions: Nodes
    source: Node | None
    condition: Node | None
    target: Node
    delay: Node | None


@record
class Gamma(Node):
    entity: Node
    mechanism: Name
    arguments: Nodes | None
    per_motor: str | None


# Mechanisms


@record
class Memory(Node):
    name: Name
    dimensions: Nodes
    domain: Node
    value: Node
    holding: Node | None


@record
class Update(Node):
    kind: str
    body: Nodes


@record
class Choose(Node):
    value: Node


@record
class Briefing(Node):
    name: Name
    formals: tuple[Formal, ...]
    body: Nodes | None


@record
class Mechanism(Node):
    name: Name
    in_python: str | None
    parts: Nodes


# The experiment


@record
class Protocol(Node):
    body: Nodes


@record
class TrialType(Node):
    name: Name
    formals: tuple[Formal, ...]
    limit: Limit | Endless
    body: Nodes | None


@record
class Period(Node):
    count: Node | None
    unit: str
    phases: tuple[Name, ...] | None


@record
class Measure(Node):
    name: Name
    dimensions: Nodes
    value: Node
    condition: Node | None
    period: Period | None


@record
class Level(Node):
    name: Name
    declarations: Nodes | None


@record
class Factor(Node):
    name: Name
    matched: str | None
    levels: tuple[Level, ...]


@record
class Sweep(Node):
    name: Name
    values: Node
    step: Node | None


@record
class Replicates(Node):
    count: Node


@record
class Remove(Node):
    kind: Name
    name: Name | Text


@record
class Condition(Node):
    name: Name
    value: Node | None


@record
class Side(Node):
    value: Node
    conditions: tuple[Condition, ...]


@record
class Among(Node):
    value: Node
    conditions: tuple[Condition, ...]


@record
class Relation(Node):
    operator: str
    side: Side


@record
class Between(Node):
    range: Range


@record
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


@record
class Layer(Node):
    kind: str
    symbol: Text
    by: Node | None
    colour: Name | None
    condition: Node | None


@record
class Shade(Node):
    value: Node


@record
class View(Node):
    name: Name
    dimensions: Nodes
    layers: tuple[Layer | Shade, ...]


@record
class Test(Node):
    title: Text
    conditions: tuple[Condition, ...]
    using: tuple[Name, ...] | None
    fault: Text | None
    body: Nodes


@record
class Header(Node):
    name: Name
    title: Text | None
    base: Name | Text | None


@record
class Spec(Node):
    header: Header | None
    declarations: Nodes
