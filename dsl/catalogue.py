"""What is shipped, and what its comments say about it."""

import re
from itertools import islice, takewhile
from pathlib import Path

from ..mechanisms import registry
from ..paths import LIBRARY
from . import tree
from .checking.mechanisms import registered
from .loading import shipped
from .parser import grammar
from .source import Source

_WITH_BLOCKS = (
    tree.Entity, tree.Rule, tree.Action, tree.Trigger, tree.Mechanism, tree.Briefing, tree.Phase,
    tree.TrialType, tree.View, tree.Level,
)  # fmt: skip
_MOST_LINES = 6


def files() -> dict[str, Path]:
    """The shipped specs and libraries, by name."""
    return shipped() | {path.stem: path for path in sorted(LIBRARY.glob("*.world"))}


def title(source: Source) -> str:
    """That of the header, or else the first sentence of the opening comment. Reads no further."""
    first = [*islice(grammar().lex(source.text), 3)]
    if len(first) == 3 and first[0] == "world" and first[2].type == "TEXT":
        return first[2][1:-1]
    opening = takewhile(lambda line: line.startswith("#"), source.lines)
    return first_sentence(" ".join(line[1:].strip() for line in opening))


def first_sentence(text: str) -> str:
    return re.split(r"(?<!\bal)\. ", text, maxsplit=1)[0].removesuffix(".")


def mechanism(name: str) -> tree.Mechanism | None:
    source = registry.declaration(name)
    return registered(source) if source else None


def heading(node: tree.Node) -> str:
    """A declaration as it is written, without its block, and cut short if it is long."""
    span, text = node.span, node.span.text
    if isinstance(node, _WITH_BLOCKS):
        named = getattr(node, "name", None) or node
        parts = [*getattr(node, "dimensions", ()), *getattr(node, "formals", ()), named]
        parts += [getattr(node, "limit", named)]
        end = max(part.span.end for part in parts) - span.start if named is not node else 0
        return (text[:end] + text[end:].partition("{")[0]).strip()
    lines = [line.removeprefix(" " * (span.column - 1)) for line in text.split("\n")]
    return "\n".join(lines[:_MOST_LINES] + ["  ..."] * (len(lines) > _MOST_LINES))


def about(node: tree.Node) -> str:
    """The comment above a declaration that starts its line, or else the one after it."""
    span = node.span
    line = span.source.lines[span.line - 1]
    if line[: span.column - 1].strip():
        return ""
    rest = line[span.column - 1 + span.end - span.start :].strip()
    return rest[1:].strip() if rest.startswith("#") else span.comment
