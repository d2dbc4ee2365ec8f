"""Turns text into a syntax tree."""

import io
import re
import unicodedata
from collections.abc import Callable, Iterator
from functools import cache, partial
from itertools import pairwise
from typing import Any, cast

import lark
from lark import Lark, Token, Tree, UnexpectedInput
from lark.parsers.lalr_analysis import Shift
from lark.parsers.lalr_interactive_parser import InteractiveParser

from ..caching import cached
from ..paths import GRAMMAR
from . import limits, tree
from .diagnostics import SpecError, error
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
STACK_LIMIT = 10 * limits.NESTING
"""No level of nesting puts as many as ten symbols on the parser's stack."""
_WATCH_EVERY = 256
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
    """Parse a whole text as one `spec`, `expression` or `sweep`, or raise all its syntax errors."""
    parser = grammar().parse_interactive(source.text, start=start)
    accepted = partial(accepts, parser)
    try:
        for count, (token, following) in enumerate(pairwise(tokens(parser, source)), 1):
            kind = kind_as_read(token.type, token.value, following.value, accepted)
            parser.feed_token(token if kind == token.type else token.update(type=kind))
            if count % _WATCH_EVERY == 0 and _too_deep(parser):
                raise too_deep(Span(source, token.start_pos or 0, token.end_pos or 0))
        parsed = parser.feed_token(_end(source))
    except UnexpectedInput:
        from .syntax.errors import syntax_errors

        raise SpecError(*syntax_errors(source, start)) from None
    return _build(parsed, source)


def _end(source: Source) -> Token:
    size = len(source.text.rstrip())
    return Token("$END", "", start_pos=size, end_pos=size)


def tokens(parser: InteractiveParser, source: Source) -> Iterator[Token]:
    yield from parser.lexer_thread.lex(parser.parser_state)  # type: ignore[no-untyped-call]
    yield _end(source)


def kind_as_read(kind: str, text: str, following: str, accepted: Callable[[str], bool]) -> str:
    """A token's kind, or `NAME` for a keyword where it makes no sense."""
    if kind == "NAME" or not text.isidentifier() or text in RESERVED:
        return kind
    return "NAME" if accepted("NAME") and (following == "." or not accepted(kind)) else kind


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


def too_deep(span: Span) -> SpecError:
    message = f"this is nested or chained more than {limits.NESTING} deep"
    return error("limit", message, span, hint="give parts of it names, with `let` or `define`")


def _too_deep(parser: InteractiveParser) -> bool:
    """Whether what is read so far is surely past the limit, so that the rest need not be read."""
    stack = parser.parser_state.value_stack
    # A chain such as `a + b + c` keeps the stack short, and grows down its first children.
    firsts = stack
    for _ in range(2 * limits.NESTING):
        firsts = [part.children[0] for part in firsts if isinstance(part, Tree) and part.children]
        if not firsts:
            return len(stack) > STACK_LIMIT
    return True


def _build(root: Tree[Token], source: Source) -> tree.Node:
    """Lark's tree as ours, without recursion."""
    order = [(root, 0)]
    for parsed, depth in order:
        if depth > limits.NESTING:
            raise too_deep(_span(parsed, source))
        deeper = depth + (parsed.data in _CLASSES)
        order += [(part, deeper) for part in parsed.children if isinstance(part, Tree)]
    built: dict[int, Any] = {id(None): None}
    for parsed, _ in reversed(order):
        kind = _CLASSES.get(parsed.data)
        whole: object
        if parsed.children and isinstance(parsed.children[0], Token):
            whole = words = unicodedata.normalize("NFC", " ".join(map(str, parsed.children)))
            parts: list[Any] = [words[1:-1] if kind is tree.Text else words]
        else:
            parts = [built[id(part)] for part in parsed.children]
            whole = tuple(parts)
        built[id(parsed)] = kind(*parts, span=_span(parsed, source)) if kind else whole
    return cast(tree.Node, built[id(root)])


def _span(parsed: Tree[Token], source: Source) -> Span:
    meta = parsed.meta
    return Span(source, 0, 0) if meta.empty else Span(source, meta.start_pos, meta.end_pos)
