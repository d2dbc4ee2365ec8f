"""`worldspec lsp`: serves editors."""

from importlib.util import find_spec

import click

from ..dsl.diagnostics import UsageError
from . import options


@click.command()
@click.option(
    "--stdio", is_flag=True, expose_value=False, help="The only transport; some editors pass it."
)
@options.plugin
def command() -> None:
    """Speak the Language Server Protocol on standard input and output. An editor starts this."""
    if not find_spec("pygls"):
        raise UsageError('the language server needs pygls: pip install "pygls>=2"')
    from .language_server import server

    server.start_io()
