"""Breaks a document of words, groups and possible line ends into lines, after Oppen and Wadler."""

import re
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from typing import TypeAlias

WIDTH = 100
INDENT = 2
_OPENERS = frozenset("([{")
_CLOSERS = frozenset(")]}")


@dataclass(frozen=True)
class Word:
    """One token. A plain string in a document is tokens with spaces between them."""

    text: str


@dataclass(frozen=True)
class Line:
    """A line end if its group is broken, and otherwise `flat`. With no `flat` it always is one."""

    flat: str | None
    blank: bool = False
    """Whether an empty line follows, when there is no author to ask."""
    optional: bool = False
    """It stays flat where an author, having broken the group by hand, left it so."""


@dataclass(frozen=True)
class Comma:
    """A list's last comma, which is there only if its group is broken."""


@dataclass(frozen=True)
class Indent:
    """Indents its lines if its group is broken."""

    body: "Doc"


@dataclass(eq=False)
class Group:
    """Stays on one line if it fits there, and otherwise breaks at all of its own `Line`s."""

    body: "Doc"
    roomy: bool = False
    """It breaks even if it fits, unless its author wrote it on one line."""
    hugs: bool = False
    """It need only fit as far as the first `Line` of a group inside it."""
    broken: bool = False
    by_hand: bool = False


Doc: TypeAlias = str | Word | Line | Comma | Indent | Group | Sequence["Doc"]
SPACE, SOFT, HARD = Line(" "), Line(""), Line(None)


@dataclass(frozen=True)
class Gap:
    """What an author left between two tokens."""

    newline: bool = False
    trailing: str = ""
    """The comment on the line of the first token."""
    lines: tuple[str, ...] = ()
    """The lines between, each a comment or empty."""

    @property
    def commented(self) -> bool:
        return bool(self.trailing) or any(self.lines)


@dataclass(frozen=True)
class _End:
    of: Group | Indent


@dataclass(frozen=True)
class _Token:
    text: str
    gap: Gap = Gap()


_Item: TypeAlias = str | _Token | Line | Comma | Indent | Group | _End


def render(doc: Doc, gap_before: Callable[[str], Gap] | None = None) -> str:
    """The text of a document, which is used up.

    `gap_before` is asked about each token but commas, in order, and then about the empty string.
    """
    items = list(_flattened([Group(doc, broken=True), Word("")], gap_before))
    _force_breaks(items, authored=gap_before is not None)
    page = _Page()
    groups: list[Group] = []
    margins = [0]
    for at, item in enumerate(items):
        match item:
            case Group():
                item.broken = item.broken or not _fits(items, at, WIDTH - page.column(), groups)
                groups.append(item)
            case Indent():
                margins.append(margins[-1] + INDENT * groups[-1].broken)
            case _End(of):
                (groups if isinstance(of, Group) else margins).pop()
            case Line(optional=True) if groups[-1].by_hand and _shares(items, at, page.column()):
                page.space = " "
            case Line() if groups[-1].broken:
                page.end_line(margins[-1], item.blank and gap_before is None)
            case Line(flat):
                page.space = flat or page.space
            case Comma() if groups[-1].broken:
                page.lines[-1] += ","
            case _Token():
                page.write(item, margins[-1])
            case str():
                page.space = item
    return "\n".join(page.lines).strip("\n")


def _flattened(doc: Doc, gap_before: Callable[[str], Gap] | None) -> Iterator[_Item]:
    stack: list[Doc | _End] = [doc]
    while stack:
        match part := stack.pop():
            case " " | Line() | Comma() | _End():
                yield part
            case str():
                pieces = re.findall(r" |,|[^ ,]+", part)
                stack += [piece if piece == " " else Word(piece) for piece in reversed(pieces)]
            case Word(text):
                yield _Token(text, gap_before(text)) if gap_before and text != "," else _Token(text)
            case Group() | Indent():
                yield part
                stack += [_End(part), part.body]
            case _:
                stack += reversed(part)


def _force_breaks(items: list[_Item], authored: bool) -> None:
    """Break the groups that hold a comment, a hard line end or one of the author's."""
    groups: tuple[Group, ...] = ()
    lines: list[tuple[Group, ...]] = []  # The groups around each `Line` since the last token.
    shared = 0  # How many of the open groups hold the last token.

    def force(around: tuple[Group, ...], own: bool = True) -> None:
        for group in around:
            group.broken |= not group.hugs or (own and group is around[-1])

    for item in items:
        match item:
            case Group():
                groups += (item,)
                if item.roomy and not authored:
                    force(groups)
            case _End(Group()):
                groups = groups[:-1]
                shared = min(shared, len(groups))
            case Line(None):
                force(groups)
            case Line():
                lines.append(groups)
            case _Token(text, gap) if text != ",":
                if gap.commented:
                    force(groups[:shared], own=False)
                for around in lines if gap.newline else ():
                    force(around)
                    around[-1].by_hand = True
                lines, shared = [], len(groups)


def _fits(items: list[_Item], start: int, room: int, around: list[Group]) -> bool:
    """Whether the group at `start`, and what must follow it on its line, has room."""
    group = items[start]
    assert isinstance(group, Group)
    depth, inside, outer, begun = 0, True, len(around) - 1, False
    for at in range(start, len(items)):
        match items[at]:
            case Group():
                depth += 1
            case _End(Group()) if depth:
                depth -= 1
                inside = inside and depth > 0
            case _End(Group()):
                outer -= 1
            case Line() if not inside or (group.hugs and depth > 1):
                break
            case _Token(gap=gap) if gap.commented and begun:
                break
            case Line(text) | _Token(text) | str(text):
                room -= len(text or "")
                begun = begun or isinstance(items[at], _Token)
            case Comma() if not depth:
                room -= around[outer].broken
        if room < 0:
            return False
    return True


def _shares(items: list[_Item], start: int, column: int) -> bool:
    """Whether the item after the `Line` at `start` was on the same line, and has room there."""
    depth, column = 0, column + len(" ")
    for item in map(items.__getitem__, range(start + 1, len(items))):
        match item:
            case Group(broken=True) | _Token(gap=Gap(newline=True)):
                return False
            case Line() | _End(Group()) if not depth:
                break
            case Group() | _End(Group()):
                depth += 1 if isinstance(item, Group) else -1
            case Line(text) | _Token(text) | str(text):
                column += len(text or "")
            case Comma() if not depth:
                column += len(",")
    return column <= WIDTH


class _Page:
    """Lines of text. Space is held back until the next token, as comments may come first."""

    def __init__(self) -> None:
        self.lines = [""]
        self.space = ""
        self.margin: int | None = 0
        """The indent of the new line that is due, if one is."""
        self.blank = False
        self.last = "{"

    def column(self) -> int:
        return len(self.lines[-1] + self.space) if self.margin is None else self.margin

    def end_line(self, margin: int, blank: bool) -> None:
        self.margin, self.blank = margin, blank

    def write(self, token: _Token, margin: int) -> None:
        gap, closes = token.gap, token.text in _CLOSERS
        if gap.commented and self.margin is None:
            self.margin = margin + INDENT * (not closes and token.text != "")
        if self.margin is None:
            self.lines[-1] += self.space + token.text
        else:
            self.lines[-1] += f"  {gap.trailing}" if gap.trailing else ""
            between = [""] if self.blank else list(gap.lines)
            if between[:1] == [""] and self.last in _OPENERS:
                del between[0]
            if between[-1:] == [""] and closes:
                del between[-1]
            inset = " " * (self.margin + INDENT * closes)
            self.lines += [line and inset + line for line in between]
            self.lines.append(" " * self.margin + token.text)
        self.space, self.margin, self.blank, self.last = "", None, False, token.text
