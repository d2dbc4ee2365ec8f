"""Lays out a diagnostic with its source lines, as pieces of text that each have a style."""

import os
import unicodedata
from collections.abc import Iterator

from .diagnostics import Diagnostic
from .source import Span

Piece = tuple[str, str]
"""Some text, and a style in Rich's words."""
_GUTTER = "bold blue"
_WIDEST = 110


def printable(text: str) -> str:
    """Text that cannot control a terminal: each control character becomes a visible one."""
    return "".join("\ufffd" if unicodedata.category(c) in ("Cc", "Cf", "Cs") else c for c in text)


def short_path(path: str) -> str:
    """A path as from the working folder, if it lies there."""
    return path.removeprefix(os.getcwd() + os.sep)


def plain(diagnostic: Diagnostic) -> str:
    return "".join(text for text, _ in pieces(diagnostic)).rstrip()


def pieces(diagnostic: Diagnostic) -> Iterator[Piece]:
    colour = "bold red" if diagnostic.severity == "error" else "bold yellow"
    yield f"{diagnostic.severity}[{diagnostic.code}]", colour
    yield f": {printable(diagnostic.message)}\n", "bold"
    marks = [(diagnostic.span, diagnostic.label, "^", colour)]
    marks += [(span, label, "-", _GUTTER) for span, label in diagnostic.related if span.source.text]
    margin = " " * max(len(str(span.line)) for span, *_ in marks)
    shown = None
    for number, (span, label, mark, style) in enumerate(marks):
        if not number or span.source.path != marks[number - 1][0].source.path:
            yield f"{margin}{':::' if number else '-->'} ", _GUTTER
            yield printable(f"{short_path(span.source.path)}:{span.line}:{span.column}") + "\n", ""
        if span.source.text:
            before, marked, after = _split(span)
            line = f"{before}{marked}{after}".rstrip()
            if shown != (shown := (span.source.path, span.line, line)):
                yield f"{margin} |\n{span.line:>{len(margin)}} | ", _GUTTER
                yield line + "\n", ""
            yield f"{margin} | ", _GUTTER
            underline = " " * _width(before) + mark * max(1, _width(marked))
            yield f"{underline} {printable(label)}".rstrip() + "\n", style
    remarks = [("hint: ", diagnostic.hint)] * bool(diagnostic.hint) + [
        ("", n) for n in diagnostic.notes
    ]
    for word, remark in remarks:
        yield f"{margin} = {word}", _GUTTER
        yield f"\n{margin}   ".join(map(printable, remark.split("\n"))) + "\n", ""


def _split(span: Span) -> tuple[str, str, str]:
    """The span's first line: before, in and after the span. A very long line is cut."""
    line, start = span.source.lines[span.line - 1], span.column - 1
    end = start + span.end - span.start
    before, marked, after = line[:start], line[start:end], line[end:]
    if len(line) > _WIDEST:
        third = _WIDEST // 3
        before = before if len(before) <= third else "..." + before[-third:]
        marked, after = (marked, after) if len(marked) <= third else (marked[:third], "...")
        after = after if len(after) <= third else after[:third] + "..."
    first, second, last = (printable(each.replace("\t", "  ")) for each in (before, marked, after))
    return first, second, last


def _width(text: str) -> int:
    wide = sum(unicodedata.east_asian_width(c) in "WF" for c in text)
    return len(text) + wide - sum(unicodedata.combining(c) > 0 for c in text)


def as_data(diagnostic: Diagnostic) -> dict[str, object]:
    """For JSON."""

    def place(span: Span) -> dict[str, object]:
        end_line, end_column = span.source.position(span.end)
        return {
            "file": short_path(span.source.path),
            "line": span.line,
            "column": span.column,
            "end_line": end_line,
            "end_column": end_column,
        }

    return {
        "severity": diagnostic.severity,
        "code": diagnostic.code,
        "message": diagnostic.message,
        **place(diagnostic.span),
        "label": diagnostic.label,
        "hint": diagnostic.hint,
        "notes": list(diagnostic.notes),
        "related": [{**place(span), "label": label} for span, label in diagnostic.related],
    }
