"""For editors: the kind of each word of a text, in the terms of the Language Server Protocol."""

import re
from collections.abc import Iterator
from functools import cache

from .. import tree
from ..parser import grammar
from ..source import Span
from .navigation import BUILT_IN, FUNCTIONS, IN_MECHANISMS, Index, Meaning

_TERMINALS = {"COMMENT": "comment", "TEXT": "string", "ROW": "string", "NUMBER": "number"}
_DECLARATIONS: dict[type, str] = {
    tree.TypeName: "type", tree.Entity: "class", tree.Mechanism: "class", tree.Data: "class",
    tree.Param: "parameter", tree.Factor: "parameter", tree.Formal: "parameter",
    tree.Attribute: "property", tree.Memory: "property", tree.Emit: "property",
    tree.Sense: "property", tree.Define: "function", tree.Rule: "method", tree.Action: "method",
    tree.Trigger: "method", tree.Briefing: "method", tree.TrialType: "method", tree.Link: "method",
    tree.Phase: "enumMember", tree.Level: "enumMember",
}  # fmt: skip
KINDS = sorted({*_TERMINALS.values(), *_DECLARATIONS.values(), "keyword", "variable"})


@cache
def keywords() -> dict[str, str]:
    """Each keyword, with its terminal in the grammar."""
    return {t.pattern.value: t.name for t in grammar().terminals if t.pattern.value.isidentifier()}


def words(text: str) -> Iterator[re.Match[str]]:
    """The grammar's terminals, named by `lastgroup`, and each other character. This cannot fail."""
    named = (
        f"(?P<{n}>{grammar().get_terminal(n).pattern.to_regexp()})" for n in (*_TERMINALS, "NAME")
    )
    return re.finditer("|".join([*named, r"\.\.|\S"]), text)


def kind_of(meaning: Meaning | None, text: str) -> str:
    if meaning and meaning.kind:
        return {"label": "enumMember", "file": "class"}.get(meaning.kind, meaning.kind)
    if meaning and meaning.node:
        return _DECLARATIONS.get(type(meaning.node), "variable")
    is_type = text in ("bool", "int", "real") or (
        text in BUILT_IN | IN_MECHANISMS and text.istitle()
    )
    return "type" if is_type else "variable"


def highlights(index: Index) -> Iterator[tuple[Span, str]]:
    """Only the tree can tell a keyword from a name that is spelt like one. Without it, a guess."""
    text = index.source.text
    for word in words(text):
        if word.lastgroup != "NAME":
            kind = _TERMINALS.get(word.lastgroup or "")
        elif index.names is not None:
            is_name = word.start() in index.names
            kind = kind_of(index.meaning(word.start()), word[0]) if is_name else "keyword"
        elif word[0] in FUNCTIONS and text.startswith("(", word.end()):
            kind = "function"
        elif word[0] in keywords() and not text.endswith(".", 0, word.start()):
            kind = "keyword"
        else:
            kind = kind_of(None, word[0])
        if kind:
            yield Span(index.source, *word.span()), kind
