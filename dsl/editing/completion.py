"""For editors: what may be typed at a place. The text there need not parse."""

import re
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from functools import partial
from itertools import pairwise

from lark import UnexpectedInput

from ...mechanisms import registry
from .. import catalogue, tree
from ..checking.views import COLOURS
from ..loading import Document
from ..parser import accepts, grammar, kind_as_read, tokens
from ..source import Source
from ..variants import name_of
from . import navigation
from .highlighting import keywords, kind_of, words

_CLOSERS = {")": "(", "]": "[", "}": "{"}


@dataclass(frozen=True)
class Offer:
    """`kind` is one of `highlighting.KINDS`."""

    text: str
    kind: str
    heading: str = ""
    about: str = ""


def offers(source: Source, offset: int, document: Document | None) -> list[Offer]:
    """`document` may be of an earlier version of the text."""
    found = list(words(source.text[:offset]))
    line = [each for each in found if each.start() >= source.text.rfind("\n", 0, offset)]
    if any(each.lastgroup in ("COMMENT", "ROW") or each[0] == '"' for each in line):
        return []
    if found and found[-1].end() == offset and found[-1].lastgroup in ("NAME", "NUMBER"):
        if found[-1].lastgroup == "NUMBER":
            return []
        offset = found.pop().start()
    before = [each[0] for each in found if each.lastgroup != "COMMENT"]
    special = _after_word(_outline(before), document)
    if special is None:
        allowed = _allowed(replace(source, text=source.text[:offset]))
        special = [*_names(before, document)] if "NAME" in allowed else []
        special += [Offer(word, "keyword") for word, kind in keywords().items() if kind in allowed]
    unique: dict[str, Offer] = {}
    for offer in special:
        unique.setdefault(offer.text, offer)
    return list(unique.values())


def _outline(before: Sequence[str], closed: str = ")]}") -> list[str]:
    """The words without what is in closed brackets, so that any bracket left is still open."""
    kept: list[str] = []
    opened: list[int] = []
    for word in before:
        if word in _CLOSERS and opened:
            start = opened.pop()
            if word in closed:
                del kept[start:]
                kept += ["}"] * (word == "}")
        else:
            opened += [len(kept)] * (word in _CLOSERS.values())
            kept.append(word)
    return kept


def _declarations(nodes: Iterable[tree.Node], suffix: str = "") -> list[Offer]:
    return [
        Offer(
            name.text + suffix, kind_of(meaning, name.text), catalogue.heading(node), meaning.about
        )
        for node in nodes
        if (name := navigation.declared(node))
        for meaning in [navigation.meaning_of(node)]
    ]


def _after_word(outline: Sequence[str], document: Document | None) -> list[Offer] | None:
    """Where the last words leave only one kind of name."""
    top = (*document.declarations, *document.borrowed) if document else ()
    tail = " " + " ".join(outline[-400:])
    if member := re.search(r" (\S+) \.$", tail):
        return _declarations(navigation.members(member[1], document))
    if re.search(r" gamma \S+ =$", tail):
        own = [node for node in top if isinstance(node, tree.Mechanism)]
        return _declarations([*own, *filter(None, map(catalogue.mechanism, registry.names()))])
    if call := re.search(r" gamma \S+ = (\S+) \(([^(\[{]* ,)?$", tail):
        template = navigation.mechanism_of(call[1], document)
        params = [p for p in template.parts if isinstance(p, tree.Param)] if template else []
        return _declarations([p for p in params if f" {p.name.text} :" not in call[0]], ": ")
    if re.search(r' (draw|trail) "[^"]*" in$', tail):
        return [Offer(colour, "enumMember") for colour in COLOURS]
    match outline[-1:]:
        case ["extends" | "use"]:
            return [Offer(name, "class") for name in catalogue.files()]
        case ["during"]:
            return _declarations(n for n in tree.walk(*top) if isinstance(n, tree.Phase))
        case ["senses"]:
            emits = [node for node in tree.walk(*top) if isinstance(node, tree.Emit)]
            return [Offer(node.modality.text, "variable") for node in emits]
    return None


def _allowed(before: Source) -> set[str]:
    """The terminals that the grammar takes next; all of them, if there is a mistake before."""
    parser = grammar().parse_interactive(before.text, start="spec")
    accepted, kinds = partial(accepts, parser), {"NAME", *keywords().values()}
    try:
        for token, following in pairwise(tokens(parser, before)):
            kind = kind_as_read(token.type, token.value, following.value, accepted)
            parser.feed_token(token.update(type=kind))
    except UnexpectedInput:
        return kinds
    return set(filter(accepted, kinds))


def _names(before: Sequence[str], document: Document | None) -> Iterator[Offer]:
    """From the innermost outwards."""
    here = _outline(before, closed="}")
    here = here[_start_of_declaration(here) :]
    for first, second, third in zip(here, here[1:], [*here[2:], ""], strict=False):
        binds = first in ("for", "[", "(", ",") and third in ("in", ":") and here[0] != "gamma"
        if (first == "let" or binds) and second.isidentifier():
            yield Offer(second, "variable")
    if document:
        top = (*document.declarations, *document.borrowed)
        match here[:2]:
            case ["entity" | "gamma", owner]:
                yield from _declarations(_within(owner, top))
            case ["mechanism", name] if template := navigation.mechanism_of(name, document):
                yield from _declarations(template.parts)
                for text, about in navigation.IN_MECHANISMS.items():
                    yield Offer(text, kind_of(None, text), about=about)
        yield from _declarations(
            node for node in top if not isinstance(node, tree.Mechanism | tree.View)
        )
        yield from _declarations(
            n for n in tree.walk(*top) if isinstance(n, tree.Phase | tree.Level)
        )
        for label, node in navigation.labels(document):
            yield Offer(label.text, "enumMember", catalogue.heading(node))
    for text, about in navigation.FUNCTIONS.items():
        yield Offer(text, "function", about=about)
    for text, about in navigation.BUILT_IN.items():
        yield Offer(text, kind_of(None, text), about=about)


def _start_of_declaration(outline: Sequence[str]) -> int:
    """The last word that opens a declaration before the first block that is still open."""
    end = outline.index("{") if "{" in outline else len(outline)
    openers = (
        "entity",
        "gamma",
        "mechanism",
        "define",
        "measure",
        "link",
        "view",
        "param",
        "type",
        "test",
        "protocol",
        "claim",
        "}",
    )
    return max((at for at in range(end) if outline[at] in openers), default=0)


def _within(owner: str, top: tree.Nodes) -> Iterator[tree.Node]:
    """What an entity can call by a bare name: its own values, and the signals that it senses."""
    entities = [node for node in top if isinstance(node, tree.Entity)]
    own = [member for each in entities if each.name.text == owner for member in each.members]
    yield from (
        each for each in own if not isinstance(each, tree.Rule | tree.Action | tree.Trigger)
    )
    sensed = {name_of(each) for each in own if isinstance(each, tree.Senses)}
    for entity in entities:
        yield from (
            m for m in entity.members if isinstance(m, tree.Emit) and m.modality.text in sensed
        )
