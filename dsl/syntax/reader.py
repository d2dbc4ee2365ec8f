"""Follows the grammar over faulty text, in states that are cheap to keep and return to.

The grammar ignores line ends and indents, but authors do not. So a state also counts how odd the
layout would be if the text meant what it is being read as.
"""

import re
from functools import cache
from typing import NamedTuple

from lark.parsers.lalr_analysis import Shift

from ..parser import grammar, kind_as_read
from ..source import Source, Span

END, STRAY = "$END", "?"
CLOSER = {"(": ")", "[": "]", "{": "}"}
PLACES = {
    "entity": "at the top level of the file",
    "attribute": "inside an `entity`",
    "memory": "inside a `mechanism`",
    "layer": "inside a `view`",
    "let": "among the statements of a rule, action, trigger, protocol or test",
}
"""Each list of declarations or statements, by a rule of the grammar that only it can hold."""
ODD = 6
"""What one piece of misleading layout counts for, on the scale of the cost of a repair."""


@cache
def kinds() -> dict[str, str]:
    """The kind of each keyword and sign, by its spelling."""
    return {t.pattern.value: t.name for t in grammar().terminals if t.pattern.type == "str"}


@cache
def _pattern() -> re.Pattern[str]:
    classes = {t.name: t.pattern.value for t in grammar().terminals if t.pattern.type == "re"}
    ignored = "|".join(classes.pop(name) for name in grammar().lexer_conf.ignore)
    signs = "|".join(map(re.escape, sorted(kinds(), key=len, reverse=True)))
    named = "|".join(f"(?P<{name}>{value})" for name, value in classes.items())
    return re.compile(rf"(?:{ignored})*+(?:{named}|(?P<OTHER>{signs}|.)|(?P<END>))")


class Token(NamedTuple):
    kind: str
    text: str
    start: int
    end: int
    line: int
    indent: int
    supplied: bool = False
    """Whether a repair put it in."""


def _scan(text: str, offset: int) -> tuple[str, str, int, int]:
    found = _pattern().match(text, offset)
    assert found and found.lastgroup
    group = found.lastgroup
    kind = kinds().get(found[group]) or {"OTHER": STRAY, "END": END}.get(group, group)
    return kind, found[group], *found.span(group)


def supplied(text: str, at: int, line: int, indent: int) -> tuple[Token, ...]:
    """The tokens of a repair."""
    found: list[Token] = []
    offset = 0
    while (scanned := _scan(text, offset))[0] != END:
        kind, word, _, offset = scanned
        found.append(Token(kind, word, at, at, line, indent, True))
    return tuple(found)


class Lexer:
    """Reads from any offset, since a repair may change where a comment or a quote starts."""

    def __init__(self, source: Source) -> None:
        self.source = source
        self.at = cache(self._at)
        self.indent = cache(self._indent)

    def _at(self, offset: int) -> Token:
        kind, text, start, end = _scan(self.source.text, offset)
        if kind == END:
            return Token(END, "", start, end, len(self.source.lines) + 1, 0)
        line = self.source.position(start)[0]
        return Token(kind, text, start, end, line, self.indent(line))

    def _indent(self, line: int) -> int:
        # Halved, so that one stray space means nothing.
        text = self.source.lines[line - 1]
        return len(text[: len(text) - len(text.lstrip())].expandtabs(4)) // 2

    def line_end(self, offset: int) -> int:
        found = self.source.text.find("\n", offset)
        return len(self.source.text) if found < 0 else found

    def span(self, token: Token) -> Span:
        return Span(self.source, token.start, token.end)


class Stack:
    """A stack of the parser's states. Equal stacks are one object, which remembers its moves."""

    def __init__(self, state: int, below: "Stack | None", start: str) -> None:
        self.below, self.start = below, start
        self.depth: int = below.depth + 1 if below else 0
        table = grammar().parser.parser._parse_table
        self.moves = table.states[state]
        self.final = state == table.end_states[start]
        self.place = next((rule for rule in PLACES if rule in self.moves), "")
        self.place = self.place or ("entity" if "header" in self.moves else "")
        self.above: dict[int, Stack] = {}
        self.known: dict[str, Stack | None] = {}

    def push(self, state: int) -> "Stack":
        if state not in self.above:
            self.above[state] = Stack(state, self, self.start)
        return self.above[state]

    def after(self, kind: str) -> "Stack | None":
        if kind not in self.known:
            self.known[kind] = self._after(kind)
        return self.known[kind]

    def _after(self, kind: str) -> "Stack | None":
        top = self
        while kind in top.moves:
            action, rule = top.moves[kind]
            if action is Shift:
                return top.push(rule)
            for _ in rule.expansion:
                top = top.below or top
            top = top.push(top.moves[rule.origin.name][1])
            if kind == END and top.final:
                return top
        return None

    def accepts(self, kind: str) -> bool:
        return self.after(kind) is not None

    def begins(self, kind: str) -> str:
        """The list in which this kind of token would begin an item here, if any."""
        top = self.after(kind)
        return top.below.place if top and top.below and kind != kinds()["}"] else ""

    def expected(self) -> list[str]:
        """The spellings of the keywords and signs that can come next."""
        return [text for text, kind in kinds().items() if kind in self.moves and self.accepts(kind)]


class Frame(NamedTuple):
    """An open bracket, or the file itself."""

    opener: Token | None
    margin: int
    """The indent at which the bracket should close."""
    outer: "Frame | None"
    tall: bool = False
    """Whether its contents start on a new line."""
    first: Token | None = None
    """The word that began the statement being read, if it holds statements."""
    between: Stack | None = None
    """The stack before that statement."""

    def outwards(self) -> list["Frame"]:
        frames = [self]
        while frames[-1].outer:
            frames.append(frames[-1].outer)
        return frames

    def words(self) -> list[str]:
        """The first words of the statements that are open, innermost first."""
        return [frame.first.text for frame in self.outwards() if frame.first]


class State(NamedTuple):
    stack: Stack
    frame: Frame
    last: Token
    oddness: int = 0

    @property
    def complete(self) -> bool:
        """Whether the file, or the braces that it is in, could end here."""
        return self.stack.accepts(END) or self.stack.accepts(kinds()["}"])


def beginning(start: str) -> State:
    stack = Stack(grammar().parser.parser._parse_table.start_states[start], None, start)
    frame = Frame(None, -1, None, between=stack if stack.place else None)
    return State(stack, frame, Token("", "", 0, 0, 0, 0))


def read(state: State, token: Token, following: Token) -> State | None:
    """The state after one more token, or None if it cannot stand there."""
    stack, frame, last, oddness = _with_braces_closed(state, token)
    kind = kind_as_read(token.kind, token.text, following.text, stack.accepts)
    if (top := stack.after(kind)) is None:
        return None
    leads = token.line != last.line
    oddness += kind != token.kind
    if last is frame.opener and leads:
        frame = frame._replace(tall=True)
    if token.text in (")", "]", "}") and frame.outer:
        odd = token.indent != frame.margin if leads else frame.tall and token.text == "}"
        frame = frame.outer
    elif top.below and top.below.place and kind != END:
        sibling = frame.first.indent if frame.first else token.indent
        odd = token.indent <= frame.margin or token.indent != sibling
        odd = odd if leads else last is not frame.opener
        if frame.first and odd and leads:
            # Keep to the first indent, so that all of a block that lost its brace counts.
            token = token._replace(indent=sibling)
        frame = frame._replace(first=token, between=stack)
    else:
        margin = frame.first.indent if frame.first else frame.margin
        odd = leads and token.indent <= margin and token.text not in ("else", "{", "")
    if token.text in CLOSER:
        margin = frame.first.indent if frame.first and top.place else token.indent
        frame = Frame(token, margin, frame, between=top if top.place else None)
    return State(top, frame, token, oddness + ODD * odd)


def _with_braces_closed(state: State, token: Token) -> State:
    """An author who left out a `{` may have left out its `}` too, which is no second mistake."""
    while (opener := state.frame.opener) and opener.supplied and opener.text == "{":
        stack, frame, last, oddness = state
        ended = token.line != last.line and token.indent + (token.text == "}") <= frame.margin
        if not (ended and frame.outer and (top := stack.after(kinds()["}"]))):
            break
        state = State(top, frame.outer, last, oddness + 1)
    return state
