"""A page of headings, lines, excerpts and tables, drawn by Rich or written as Markdown."""

import re
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING
from unicodedata import east_asian_width

from ..dsl.excerpts import printable
from ..dsl.source import Span
from . import terminal

if TYPE_CHECKING:
    from rich.console import Console

_MOST_LINES = 6
_WIDEST, _CONTEXT = 100, 30


@dataclass(frozen=True)
class Heading:
    text: str


@dataclass(frozen=True)
class Line:
    """At depth 1 it is an item of a list, and at depth 2 a remark on that item."""

    text: str
    depth: int = 0
    style: str = ""


@dataclass(frozen=True)
class Excerpt:
    """Source lines of the first side (`-`) or the second (`+`), each with a part marked."""

    spans: Sequence[tuple[str, Span]]


@dataclass(frozen=True)
class Table:
    heads: Sequence[str]
    rows: Sequence[Sequence[str]]
    numeric: int = 0
    """How many of the last columns hold numbers."""


Block = Heading | Line | Excerpt | Table


def _marked(excerpt: Excerpt) -> Iterator[tuple[str, str, str, str]]:
    """Each line's sign, and its text before, in and after the mark."""
    for sign, span in excerpt.spans:
        last, end = span.source.position(span.end)
        lines = span.source.lines[span.line - 1 : last]
        margin = min(len(line) - len(line.lstrip()) for line in lines if line.strip())
        for at, line in enumerate(lines[:_MOST_LINES]):
            start = span.column - 1 if at == 0 else len(line) - len(line.lstrip())
            stop = end - 1 if at == len(lines) - 1 else len(line)
            before, marked, after = line[margin:start], line[start:stop], line[stop:].rstrip()
            if len(line) > _WIDEST:
                before = before if len(before) <= _CONTEXT else "..." + before[-_CONTEXT:]
                after = after if len(after) <= _CONTEXT else after[:_CONTEXT] + "..."
                marked = marked if len(marked) <= _WIDEST else marked[:_WIDEST] + "..."
            before, marked, after = (
                printable(each.replace("\t", "  ")) for each in (before, marked, after)
            )
            yield sign, before, marked, after
            if len(lines) == 1 and (before or after):
                yield " ", " " * _width(before), "^" * _width(marked), ""
        if len(lines) > _MOST_LINES:
            yield sign, f"... and {len(lines) - _MOST_LINES} more lines", "", ""


def _width(text: str) -> int:
    return len(text) + sum(east_asian_width(each) in "WF" for each in text)


def draw(page: Iterable[Block], screen: "Console | None" = None) -> None:
    from rich.text import Text

    screen, colours = screen or terminal.console(), {"-": "red", "+": "green"}
    for block in page:
        match block:
            case Heading(text):
                screen.print(Text(f"\n{printable(text)}", "bold underline"), soft_wrap=True)
            case Line(text, depth, style):
                screen.print(Text("  " * depth + printable(text), style), soft_wrap=True)
            case Excerpt():
                colour = ""
                for sign, before, marked, after in _marked(block):
                    colour = colours.get(sign, colour)
                    parts = (f"    {sign} ", colour), before, (marked, f"bold {colour}"), after
                    screen.print(Text.assemble(*parts), soft_wrap=True)
            case Table(heads, rows, numeric):
                from rich import box, table

                grid = table.Table(box=box.SIMPLE_HEAD, show_edge=False, pad_edge=False)
                for at, head in enumerate(heads):
                    right = at >= len(heads) - numeric
                    title = Text(printable(head))
                    grid.add_column(title, justify="right" if right else "left", overflow="fold")
                for row in rows:
                    grid.add_row(*(Text(printable(cell)) for cell in row))
                screen.print()
                screen.print(grid)


def markdown(page: Iterable[Block]) -> str:
    parts = []
    for block in page:
        match block:
            case Heading(text):
                parts.append(f"## {_escaped(text)}")
            case Line(text, depth):
                line = re.sub(r"^(\d+(?=[.)])|(?=[-+>=]))", r"\1\\", _escaped(text))
                parts.append(["", "- ", "  "][depth] + line)
            case Excerpt():
                # Each line starts with a sign or holds only carets, so none can end the fence.
                lines = [f"{sign} {''.join(rest)}" for sign, *rest in _marked(block)]
                parts.append("\n".join(f"  {line}" for line in ["```diff", *lines, "```"]))
            case Table(heads, rows, numeric):
                rule = ["---"] * (len(heads) - numeric) + ["--:"] * numeric
                head, *body = ([_escaped(cell) for cell in row] for row in (heads, *rows))
                parts.append("\n".join(f"| {' | '.join(row)} |" for row in (head, rule, *body)))
    return "\n\n".join(filter(None, parts))


def _escaped(text: str) -> str:
    """Text that Markdown shows as it is. An underscore inside a word has no power."""
    special = r"[\\`*\[\]<|~&$@#!]|(?<![^\W_])_|_(?![^\W_])|(?<=\w):(?=//)|(?<=www)\."
    return re.sub(special, lambda found: "\\" + found[0], printable(text).strip())
