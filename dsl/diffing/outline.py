"""One condition of a spec as a flat list of declarations in normal form, ready to be compared.

Entities and mechanisms are split into their members. What the condition borrows from libraries and
from registered mechanisms is listed too.
"""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Literal

from ...mechanisms import registry
from .. import tree as t
from ..checking.checker import DEFAULT_REPLICATES
from ..checking.mechanisms import registered
from ..draws import name_draws
from ..experiment import Experiment
from ..model import Selection
from ..source import NOWHERE, Span
from ..variants import key_of, kind_of, name_of
from .normal_form import Normaliser, as_declared

Origin = Literal["own", "library", "hidden", "registered"]
"""`hidden` is from a library, with the name of one of the spec's own declarations."""
_LOCALS = t.Let | t.Binder | t.Formal
_NAME_SOMETHING_ELSE = t.Rate | t.Sweep | t.Senses


@dataclass(frozen=True)
class Key:
    kind: str
    name: str
    owner: "Key | None" = None
    hidden: bool = False

    @property
    def subject(self) -> str:
        """As in `mobile.speed`."""
        return ".".join(filter(None, [self.owner.name if self.owner else "", self.name]))

    def __str__(self) -> str:
        subject = f'"{self.name}"' if self.kind in ("claim", "published", "test") else self.subject
        return f"{self.kind} {subject}".strip()


@dataclass(frozen=True)
class Part:
    key: Key
    written: t.Node
    alone: t.Node
    """As written, but without its members or anything else that is compared apart from it."""
    origin: Origin
    normal: Normaliser

    @cached_property
    def node(self) -> t.Node:
        """In normal form. Most declarations are written alike on both sides, and never need it."""
        return self.normal(self.alone)


@dataclass
class Spellings:
    """Other names for things: by where each is declared, or by text for those such as labels."""

    declared: dict[tuple[Span, str], str] = field(default_factory=dict)
    loose: dict[str, str] = field(default_factory=dict)


class Outline:
    """It serves all the conditions whose levels hold the same declarations."""

    def __init__(self, experiment: Experiment, conditions: Sequence[Selection]) -> None:
        self.experiment, self.conditions, levels = experiment, conditions, conditions[0]
        self.model = experiment.base_model(levels)
        own = experiment.declarations(levels)
        taken = set(map(key_of, own))
        if ("replicates", "") not in taken:
            own += (t.Replicates(t.Number(str(DEFAULT_REPLICATES), span=NOWHERE), span=NOWHERE),)
        self.written: list[tuple[t.Node, Origin]] = [(node, "own") for node in own]
        for node in experiment.document.borrowed:
            self.written.append((node, "hidden" if key_of(node) in taken else "library"))
            taken.add(key_of(node))
        levelled = [n for f in experiment.factors for v in f.levels for n in v.declarations or ()]
        gammas = [each for each in (*own, *levelled) if isinstance(each, t.Gamma)]
        for name in sorted({gamma.mechanism.text for gamma in gammas}):
            if ("mechanism", name) not in taken and (source := registry.declaration(name)):
                self.written.append((registered(source), "registered"))
        self._verbatim = Normaliser(lambda name: name.text, self.signature)
        self.swept = {name_of(node) for node in own if isinstance(node, t.Sweep)}

    @cached_property
    def references(self) -> dict[Span, Span]:
        """A test is checked only in the conditions that it is for, so some need their own look."""
        tests = {
            tuple(test.title for test in self.experiment.base_model(levels).tests): levels
            for levels in self.conditions
        }
        checked = map(self.experiment.checked, tests.values())
        return {use.span: use.declaration for each in checked for use in each.references}

    @cached_property
    def nodes(self) -> list[t.Node]:
        return list(t.walk(*(_bare(node) for node, _ in self.written)))

    @cached_property
    def signatures(self) -> dict[Span | str, Sequence[t.Formal | t.Param]]:
        return dict(self._signatures())

    def _signatures(self) -> Iterator[tuple[Span | str, Sequence[t.Formal | t.Param]]]:
        briefings = defaultdict(list)
        for node in (each for top, _ in self.written for each in (top, *_members(top))):
            match node:
                case t.Mechanism(name, _, parts):
                    yield name.span, [each for each in parts if isinstance(each, t.Param)]
                case t.Briefing(name, formals):
                    briefings[name.text].append(formals)
                case (
                    t.Define(name, formals) | t.Trigger(name, formals) | t.TrialType(name, formals)
                ):
                    yield name.span, formals
        yield from ((name, found[0]) for name, found in briefings.items() if len(found) == 1)

    def signature(self, called: t.Node) -> Sequence[t.Formal | t.Param] | None:
        name = called.name if isinstance(called, t.Field) else called
        if name.span in self.references:
            return self.signatures.get(self.references[name.span])
        return self.signatures.get(name_of(name)) if isinstance(called, t.Field) else None

    @cached_property
    def homes(self) -> dict[Span, Span]:
        """Where each name is declared. Labels, phases, modalities and functions have no home."""
        found = dict(self.references)
        for node, _ in self.written:
            for each in (node, *_members(node)):
                if (name := own_name(each)) and not isinstance(each, _NAME_SOMETHING_ELSE):
                    found[name.span] = name.span
            stored = {name_of(n): n.name.span for n in _members(node) if isinstance(n, t.Attribute)}
            rates = [each.name for each in _members(node) if isinstance(each, t.Rate)]
            found |= {name.span: stored[name.text] for name in rates}
        return found | {n.name.span: n.name.span for n in self.nodes if isinstance(n, _LOCALS)}

    @cached_property
    def draws(self) -> dict[Span, str]:
        names = name_draws(node for node, _ in self.written)
        return {node.span: names[id(node)] for node in self.nodes if id(node) in names}

    @cached_property
    def as_written(self) -> dict[tuple[Span, type], t.Node]:
        """The node that one in normal form came from."""
        return {(node.span, type(node)): node for node in self.nodes}

    @cached_property
    def parts(self) -> dict[Key, Part]:
        return self.respelt(None)

    def respelt(self, spellings: Spellings | None) -> dict[Key, Part]:
        def spelling(name: t.Name | t.Text) -> str:
            if spellings is None:
                return name.text
            if home := self.homes.get(name.span):
                return spellings.declared.get((home, name.text), name.text)
            return spellings.loose.get(name.text, name.text)

        normal = Normaliser(spelling, self.signature)
        found: dict[Key, Part] = {}

        def add(written: t.Node, origin: Origin, owner: Key | None) -> None:
            name = written.entity if isinstance(written, t.Gamma) else own_name(written)
            renamed = name and spellings and origin != "registered"
            called = name_of(normal(name) if name and renamed else written)
            key = Key(kind_of(written), called, owner, origin == "hidden")
            own = self._verbatim if origin == "registered" else normal
            found[key] = Part(key, written, _alone(written), origin, own)
            for member in _members(written):
                add(member, origin, key)

        for node, origin in self.written:
            add(node, origin, None)
        return found

    def idle(self, part: Part) -> bool:
        """Whether it is a declaration of a library that nothing here uses."""
        name = own_name(part.written)
        borrowed = part.origin in ("library", "hidden") and not part.key.owner
        return borrowed and name is not None and name.span not in self.references.values()

    def defaults(self, gamma: t.Gamma) -> dict[str, t.Node]:
        """Its mechanism's defaults that would mean the same if they were written in the `gamma`."""
        normal = self._verbatim
        return {
            param.name.text: t.Named(
                param.name, normal(as_declared(param.value, param.domain)), span=param.value.span
            )
            for param in self.signature(gamma.mechanism) or ()
            if isinstance(param, t.Param)
            and param.value
            and not any(each.span in self.references for each in t.walk(param.value))
        }


def own_name(node: t.Node) -> t.Name | t.Text | None:
    return getattr(node, "name", None) or getattr(node, "title", None)


def _members(node: t.Node) -> t.Nodes:
    if isinstance(node, t.Mechanism):
        return node.parts
    return node.members if isinstance(node, t.Entity) else ()


def _alone(node: t.Node) -> t.Node:
    """A declaration without what is compared apart from it, or does not count."""
    match node:
        case t.Entity():
            return replace(node, members=())
        case t.Mechanism():
            return replace(node, parts=())
        case t.Data(file=file):
            return replace(node, file=replace(file, text=""))
    return _bare(node)


def _bare(node: t.Node) -> t.Node:
    """A level's declarations are among those of its conditions already."""
    if not isinstance(node, t.Factor):
        return node
    return replace(node, levels=tuple(replace(each, declarations=None) for each in node.levels))
