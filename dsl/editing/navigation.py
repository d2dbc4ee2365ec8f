"""For editors: what a name in a spec stands for, and where it is declared."""

from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass
from functools import cached_property, lru_cache
from itertools import islice
from pathlib import Path

from .. import catalogue, tree, types
from ..checking import functions, measures
from ..checking.scope import Reference
from ..diagnostics import SpecError
from ..experiment import Experiment
from ..loading import Document
from ..parser import parse
from ..source import NOWHERE, Source, Span
from ..variants import name_of

FUNCTIONS = measures.ABOUT | functions.ABOUT
BUILT_IN = {
    "step": "the steps of the run, counted from 0",
    "phase_step": "the steps of this phase, counted from 0",
    "trial_step": "the steps of this trial, counted from 0",
    "trial": "the trials of this phase, counted from 0",
    "phase": "the name of this phase, as a label",
    "time": "the time since the last reset, if there is a `time step`",
    "pi": "the ratio of a circle's circumference to its diameter",
    "bool": "`true` or `false`",
    "int": "whole numbers of 64 bits",
    "real": "real numbers, in double precision",
    "Phase": "the names of the phases",
}
IN_MECHANISMS = {
    "Choice": "the commands that the mechanism can give its motors",
    "Motor": "the cells of its motors, numbered from 0",
    "options": "how many values each motor has",
    "most_options": "the most values that any of its motors has",
    "last_choice": "the command whose outcome it now sees",
    "choice": "the command that it has just chosen",
    "first_look": "whether this is the first look since the start or a reset",
    "ended": "whether this is the closing look of a trial that met its `until`",
    "timed_out": "whether this is a closing look at the cap",
    "frozen": "whether its learning is switched off",
}
_NOT_DECLARATIONS = (
    tree.Field,
    tree.Named,
    tree.Trial,
    tree.Remove,
    tree.Condition,
    tree.Rate,
    tree.Sweep,
    tree.Senses,
)
_NOT_VALUES = (tree.Rule, tree.Action, tree.Trigger, tree.Link, tree.View, tree.Header)
_MOST_CONDITIONS = 64


@dataclass(frozen=True)
class Meaning:
    """`node` declares the name, at `place`. Something built in has neither."""

    about: str = ""
    node: tree.Node | None = None
    place: Span | None = None
    type: types.Type | None = None
    kind: str = ""
    """`function`, `label` or `file`, where no node says so."""


def declared(node: tree.Node) -> tree.Name | None:
    name = getattr(node, "name", None)
    return name if isinstance(name, tree.Name) and not isinstance(node, _NOT_DECLARATIONS) else None


def meaning_of(node: tree.Node, type: types.Type | None = None) -> Meaning:
    return Meaning(catalogue.about(node), node, (declared(node) or node).span, type)


def _built_in(text: str) -> Meaning | None:
    about = (BUILT_IN | IN_MECHANISMS).get(text)
    return Meaning(about) if about else None


@lru_cache(32)
def _declarations(source: Source) -> dict[int, tree.Node]:
    """By where their names start."""
    nodes = tree.walk(parse(source))
    return {name.span.start: node for node in nodes if (name := declared(node))}


def mechanism_of(gamma_name: str, document: Document | None) -> tree.Mechanism | None:
    own = (*document.declarations, *document.borrowed) if document else ()
    found = (n for n in own if isinstance(n, tree.Mechanism) and n.name.text == gamma_name)
    return next(found, None) or catalogue.mechanism(gamma_name)


def labels(document: Document) -> Iterator[tuple[tree.Name, tree.Node]]:
    """Each label that a domain lists, with the declaration that has that domain."""
    for node in tree.walk(*document.declarations, *document.borrowed):
        for domain in (getattr(node, "domain", None), *getattr(node, "dimensions", ())):
            if isinstance(domain, tree.SetOf) and declared(node):
                yield from ((each, node) for each in domain.items if isinstance(each, tree.Name))


class Index:
    """The names of one text. It knows less if the spec has mistakes, and nothing if it does not
    parse. `experiment` is that of the text's diagnosis."""

    def __init__(self, source: Source, experiment: Experiment | None) -> None:
        self.source, self.experiment = source, experiment
        self.document = None if experiment is None else experiment.document
        self.names: dict[int, tuple[tree.Name | tree.Text, tree.Node]] | None = None
        """Each name and text by its start, with the node around it."""
        self._parents: dict[int, tree.Node] = {}
        with suppress(SpecError):
            nodes, self.names = list(tree.walk(parse(source))), {}
            for node in nodes:
                for child in tree.children(node):
                    if isinstance(child, tree.Name | tree.Text):
                        self.names[child.span.start] = child, node
                    self._parents[id(child)] = node

    @cached_property
    def _references(self) -> dict[int, Reference]:
        found: dict[int, Reference] = {}
        if self.experiment is not None:
            for levels in islice(self.experiment.crossing, _MOST_CONDITIONS):
                with suppress(SpecError):
                    for each in self.experiment.checked(levels).references:
                        if each.span.source.path == self.source.path:
                            found.setdefault(each.span.start, each)
        return found

    @cached_property
    def _by_text(self) -> dict[str, Meaning]:
        """For names whose uses the checker does not note: labels, phases, levels and modalities."""
        found: dict[str, Meaning] = {}
        if self.document:
            for label, node in labels(self.document):
                found.setdefault(label.text, Meaning("", node, label.span, kind="label"))
            nodes = list(tree.walk(*self.document.declarations, *self.document.borrowed))
            for node in nodes:
                if isinstance(node, tree.Phase | tree.Level):
                    found.setdefault(node.name.text, meaning_of(node))
                elif isinstance(node, tree.Emit):
                    found.setdefault(node.modality.text, Meaning("", node, node.modality.span))
            for node in (*self.document.declarations, *self.document.borrowed):
                if name := declared(node):
                    found.setdefault(name.text, meaning_of(node))
        return found

    def at(self, offset: int) -> tuple[Span, Meaning] | None:
        for name, _ in (self.names or {}).values():
            if name.span.start <= offset <= name.span.end:
                found = self.meaning(name.span.start)
                return (name.span, found) if found else None
        return None

    def meaning(self, start: int) -> Meaning | None:
        """Of the name that starts there."""
        name, parent = (self.names or {})[start]
        if isinstance(parent, tree.Use | tree.Header | tree.Data) and name is not declared(parent):
            return self._file(name) if name is not getattr(parent, "title", None) else None
        if isinstance(name, tree.Text):
            return None
        if name is declared(parent):
            return meaning_of(parent)
        if isinstance(parent, tree.Named) and name is parent.name:
            if (found := self._argument(parent)) or name.text not in self._by_text:
                return found
        elif reference := self._references.get(start):
            place = reference.declaration
            node = None if place == NOWHERE else _declarations(place.source).get(place.start)
            if node and name_of(node) == name.text:
                return meaning_of(node, reference.type)
            about = (BUILT_IN | IN_MECHANISMS).get(name.text, "")
            return Meaning(about, type=reference.type)
        if isinstance(parent, tree.Call) and name is parent.function and name.text in FUNCTIONS:
            return Meaning(FUNCTIONS[name.text], kind="function")
        if isinstance(parent, tree.Field) and name is parent.name:
            return self._member(parent, name)
        known = self._by_text.get(name.text)
        if known and (known.kind == "label" or isinstance(parent, tree.Senses | tree.Emit)):
            return known
        return self._nearest(name) or known or _built_in(name.text)

    def _nearest(self, name: tree.Name) -> Meaning | None:
        """By the tree alone, for what was not checked: a mistaken rule, or an unbound mechanism."""
        node: tree.Node = name
        while around := self._parents.get(id(node)):
            for each in tree.children(node := around):
                if (own := declared(each)) and own == name and not isinstance(each, _NOT_VALUES):
                    return meaning_of(each)
        return None

    def _member(self, field: tree.Field, name: tree.Name) -> Meaning | None:
        found = members(name_of(field.owner).partition("[")[0], self.document)
        return next((meaning_of(each) for each in found if name_of(each) == name.text), None)

    def _argument(self, named: tree.Named) -> Meaning | None:
        match self._parents[id(named)]:
            case tree.Gamma(mechanism=name):
                template = mechanism_of(name.text, self.document)
                formals: tree.Nodes = template.parts if template else ()
            case tree.Trial(name=name) | tree.Call((tree.Name() as name) | tree.Field(name=name)):
                called = self.meaning(name.span.start)
                formals = getattr(called and called.node, "formals", ())
            case _:
                return None
        fitting = (each for each in formals if isinstance(each, tree.Param | tree.Formal))
        return next((meaning_of(e) for e in fitting if e.name.text == named.name.text), None)

    def _file(self, name: tree.Name | tree.Text) -> Meaning | None:
        if isinstance(name, tree.Text):
            path: Path | None = Path(self.source.path).parent / name.text
        else:
            path = catalogue.files().get(name.text)
        source = self.document.files.get(str(path)) if self.document else None
        return Meaning(place=Span(source, 0, 0), kind="file") if source else None


def members(owner: str, document: Document | None) -> list[tree.Node]:
    """What can follow the name of an entity or a table, and a dot."""
    found: list[tree.Node] = []
    for node in document.declarations if document else ():
        match node:
            case tree.Entity(name, _, parts) | tree.Data(name, _, parts) if name.text == owner:
                found += [each for each in parts if not isinstance(each, tree.Rule | tree.Action)]
            case tree.Gamma(entity, name) if name_of(entity).partition("[")[0] == owner:
                template = mechanism_of(name.text, document)
                found += (
                    [p for p in template.parts if not isinstance(p, tree.TypeName)]
                    if template
                    else []
                )
    return [each for each in found if declared(each)]
