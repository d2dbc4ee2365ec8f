"""Writes to the terminal. Results go to standard output, and messages to standard error.

Rich's markup is off, so that a user's text is printed as typed. Pass it through `printable` too.
"""

import json
from collections.abc import Iterable
from typing import TYPE_CHECKING

import click

from ..dsl.diagnostics import Diagnostic
from ..dsl.excerpts import pieces, printable

if TYPE_CHECKING:
    from rich.console import Console


def console(stderr: bool = False) -> "Console":
    from rich.console import Console

    class Screen(Console):
        def on_broken_pipe(self) -> None:
            """Rich would exit with 1, which here means a fault."""
            raise BrokenPipeError

    return Screen(stderr=stderr, markup=False, emoji=False, highlight=False)


def show_diagnostics(diagnostics: Iterable[Diagnostic], stderr: bool = True) -> None:
    from rich.text import Text

    screen = console(stderr)
    for diagnostic in diagnostics:
        screen.print(Text.assemble(*pieces(diagnostic)), soft_wrap=True)


def complain(message: str) -> None:
    from rich.text import Text

    lines = "\n".join(map(printable, message.split("\n")))
    console(stderr=True).print(Text.assemble(("error", "bold red"), f": {lines}"), soft_wrap=True)


def show_json(data: object) -> None:
    click.echo(json.dumps(data, indent=2, allow_nan=False))
