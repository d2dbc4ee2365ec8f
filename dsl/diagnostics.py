"""The one type of message about a spec, used for mistakes, warnings and run-time faults alike."""

from collections.abc import Iterable
from dataclasses import dataclass
from typing import Literal

from .source import Span


@dataclass(frozen=True)
class Diagnostic:
    code: str
    message: str
    span: Span
    label: str = ""
    hint: str = ""
    related: tuple[tuple[Span, str], ...] = ()
    notes: tuple[str, ...] = ()
    severity: Literal["error", "warning"] = "error"

    def __str__(self) -> str:
        return f"{self.span}: {self.severity}[{self.code}]: {self.message}"


class SpecError(Exception):
    """A spec is invalid, or its run faulted.

    With no diagnostics it abandons a construct whose cause has been reported already.
    """

    def __init__(self, *diagnostics: Diagnostic) -> None:
        super().__init__(*diagnostics)
        self.diagnostics = diagnostics

    def __str__(self) -> str:
        from .excerpts import plain

        return "\n\n".join(map(plain, self.diagnostics))


class UsageError(Exception):
    """A call is wrong, or a file cannot be read or written."""


def error(
    code: str,
    message: str,
    span: Span,
    label: str = "",
    hint: str = "",
    related: Iterable[tuple[Span, str]] = (),
) -> SpecError:
    return SpecError(Diagnostic(code, message, span, label, hint, tuple(related)))


def suggestion(word: str, known: Iterable[str]) -> str:
    """`did you mean ...?` for the nearest known name, or nothing if none is near."""
    from difflib import get_close_matches

    by_case = {name.casefold(): name for name in sorted(known) if name != word}
    near = get_close_matches(word.casefold(), by_case, n=1, cutoff=0.7)
    return f"did you mean `{by_case[near[0]]}`?" if near else ""


def listing(words: Iterable[str], joint: str = "and") -> str:
    quoted = [f"`{word}`" for word in words]
    if len(quoted) > 12:
        quoted[11:] = [f"{len(quoted) - 11} more"]
    return f"{', '.join(quoted[:-1])} {joint} {quoted[-1]}" if len(quoted) > 1 else "".join(quoted)


def unknown(message: str, word: str, span: Span, known: Iterable[str]) -> SpecError:
    """An `unknown-name` error that offers the nearest name, or else lists them."""
    names = list(known)
    near = suggestion(word, names)
    hint = f"there {'are' if names[1:] else 'is'} {listing(names)}"
    hint = hint if not near and 0 < len(names) <= 12 else ""
    return error("unknown-name", message, span, near, hint)


def in_order(diagnostics: Iterable[Diagnostic]) -> tuple[Diagnostic, ...]:
    """Sorted by place, each once."""
    unique = {(d.span.source.path, d.span.start, d.code, d.message): d for d in diagnostics}
    return tuple(unique[key] for key in sorted(unique))
