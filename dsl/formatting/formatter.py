"""Gives a spec the one layout, and keeps its comments, empty lines, line ends and parentheses."""

import re
from bisect import bisect_left
from collections.abc import Iterator
from itertools import groupby

from lark import Token

from .. import tree
from ..diagnostics import SpecError, error
from ..parser import grammar, parse
from ..source import Source, Span
from .layout import Gap, render
from .printer import document


def format_source(source: Source) -> str:
    """The text laid out. Raises a SpecError for bad syntax, or sooner than change its meaning."""
    spec = parse(source)
    author = _Author(source.text)
    text = render(document(spec, set(author.enclosed(spec))), author.gap_before)
    text += "\n" if text else ""
    try:
        same = _outline(parse(Source(source.path, text))) == _outline(spec)
    except SpecError:
        same = False
    if not same or _comments(text) != _comments(source.text):
        message = "laying this file out would change its meaning or its comments"
        hint = "this is a fault in worldspec, not in your spec; please report it"
        raise error("format-failed", message, Span(source, 0, 0), hint=hint)
    return text


def _outline(spec: tree.Spec) -> list[object]:
    """Equal for equal trees. `==` on the trees themselves would recurse."""

    def shape(part: object) -> object:
        return len(part) if isinstance(part, tuple) else isinstance(part, tree.Node) or part

    return [
        (type(node), [shape(part) for name, part in vars(node).items() if name != "span"])
        for node in tree.walk(spec)
    ]


def _comments(text: str) -> list[str]:
    tokens = grammar().lex(text, dont_ignore=True)
    return [token.rstrip() for token in tokens if token.type == "COMMENT"]


class _Author:
    """The choices in a text that its tree does not hold."""

    def __init__(self, text: str) -> None:
        self.text = text
        self.tokens = [*grammar().lex(text), Token("$END", "", len(text), end_pos=len(text))]
        self.starts = [token.start_pos or 0 for token in self.tokens]
        self.next = 0
        self.end = 0

    def at(self, offset: int) -> int:
        return bisect_left(self.starts, offset)

    def enclosed(self, spec: tree.Spec) -> Iterator[int]:
        """The `id` of each expression in parentheses, and of each `if` that opens a block."""
        calls = set()
        for node in tree.walk(spec):
            match node:
                case tree.Call(name) | tree.Trial(name=name) | tree.Gamma(mechanism=name):
                    calls.add(self.at(name.span.end))
            before = self.at(node.span.start) - 1
            around = self.tokens[before] + self.tokens[self.at(node.span.end)]
            if isinstance(node, tree.If):
                if around[:1] == "{":
                    yield id(node)
            elif around == "()" and before not in calls and not isinstance(node, tree.Formal):
                yield id(node)

    def gap_before(self, word: str) -> Gap:
        """Move on to the token that `word` stands for, past punctuation that is not printed."""
        while (token := self.tokens[self.next].value) != word and token in ("(", ")", ","):
            self.next += 1
        if word in ("(", ")") and token != word:
            return Gap()
        between = self.text[self.end : self.starts[self.next]]
        # Before the first token no comment can trail, and after the last each has its own line.
        lines = ("\n" * (self.end == 0) + between + "\n" * (word == "")).split("\n")
        self.end = self.tokens[self.next].end_pos or 0
        self.next += 1
        kept = [_comment(line) for line in lines[1:-1] if "#" in line or not line.strip()]
        single = [line for key, run in groupby(kept) for line in (run if key else [""])]
        return Gap(len(lines) > 1, _comment(lines[0]), tuple(single))


def _comment(line: str) -> str:
    return re.sub("^[^#]*", "", line).rstrip()
