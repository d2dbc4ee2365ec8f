"""Turns text into a syntax tree."""

import io
import re
import unicodedata
from collections.abc import Iterator
from functools import cache
from itertools import pairwise
from typing import Any, cast

import lark
from lark import Lark, Token, Tree, UnexpectedInput
from lark.parsers.lalr_analysis import Shift
from lark.parsers.lalr_interactive_parser import InteractiveParser

from ..caching import cached
from ..paths import GRAMMAR
from . import limits, tree
from .diagnostics import error
from .source import Source, Span

RESERVED = frozenset(
    [
        "and",
        "else",
        "false",
        "for",
        "if",
        "in",
        "match",
        "not",
        "or",
        "then",
        "true",
        "when",
        "where",
    ]
)
_STARTS = ["spec", "expression", "sweep"]
_CLASSES = {
    re.sub(r"(?<=.)([A-Z])", r"_\1", kind.__name__).lower(): kind
    for kind in tree.Node.__subclasses__()
}


@cache
def grammar() -> Lark:
    text = GRAMMAR.read_text(encoding="utf-8")

    def build() -> bytes:
        saved = io.BytesIO()
        Lark(text, parser="lalr", lexer="basic", start=_STARTS, propagate_positions=True).save(
            saved
        )
        return saved.getvalue()

    return Lark.load(io.BytesIO(cached("grammar", f"{lark.__version__}{_STARTS}{text}", build)))


def parse(source: Source) -> tree.Spec:
    return cast(tree.Spec, parse_part(source, "spec"))


def parse_part(source: Source, start: str) -> tree.Node:
    """Parse a whole text as one `spec`, `expression` or `sweep`."""
    parser = grammar().parse_interactive(source.text, start=start)
    try:
        for token, following in pairwise(tokens(parser, source)):
            parser.feed_token(as_read(token, following, parser))
        parsed = parser.feed_token(_end(source))
    except UnexpectedInput as problem:
        at = problem.pos_in_stream or 0
        raise error("syntax", "this cannot stand here", Span(source, at, at + 1)) from None
    return cast(tree.Node, _build(parsed, source, 0))


def _end(source: Source) -> Token:
    size = len(source.text.rstrip())
    return Token("$END", "", start_pos=size, end_pos=size)


def tokens(parser: InteractiveParser, source: Source) -> Iterator[Token]:
    yield from parser.lexer_thread.lex(parser.parser_state)
    yield _end(source)


def as_read(token: Token, following: Token, parser: InteractiveParser) -> Token:
    """The token, or a name in its place where a keyword makes no sense."""
    if token.type == "NAME" or not token.isidentifier() or token.value in RESERVED:
        return token
    if accepts(parser, "NAME") and (following == "." or not accepts(parser, token.type)):
        return token.update(type="NAME")
    return token


def accepts(parser: InteractiveParser, kind: str) -> bool:
    """Whether a token of this kind would be shifted. LALR's own look-ahead sets say too much."""
    table = parser.parser_state.parse_conf.states
    stack = list(parser.parser_state.state_stack)
    while kind in table[stack[-1]]:
        action, rule = table[stack[-1]][kind]
        if action is Shift:
            return True
        del stack[len(stack) - len(rule.expansion) :]
        stack.append(table[stack[-1]][rule.origin.name][1])
    return False


def _build(parsed: Tree[Token] | None, source: Source, depth: int) -> Any:
    if parsed is None:
        return None
    meta = parsed.meta
    span = Span(source, 0, 0) if meta.empty else Span(source, meta.start_pos, meta.end_pos)
    if depth > limits.NESTING:
        message = f"this is nested more than {limits.NESTING} deep"
        raise error("limit", message, span, hint="give parts of it names, with `let` or `define`")
    kind = _CLASSES.get(parsed.data)
    if parsed.children and isinstance(parsed.children[0], Token):
        words = unicodedata.normalize("NFC", " ".join(map(str, parsed.children)))
        parts: list[Any] = [words[1:-1] if kind is tree.Text else words]
        if kind is None:
            return words
    else:
        deeper = depth + (kind is not None)
        parts = [_build(cast(Tree[Token], part), source, deeper) for part in parsed.children]
    return kind(*parts, span=span) if kind else tuple(parts)
