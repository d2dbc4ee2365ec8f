"""`worldspec lsp`: serves editors."""

import click

from ..analysis.extras import extra
from . import options


@click.command()
@click.option(
    "--stdio", is_flag=True, expose_value=False, help="The only transport; some editors pass it."
)
@options.plugin
def command() -> None:
    """Speak the Language Server Protocol on standard input and output. An editor starts this."""
    extra("pygls", "lsp", "the language server")
    from .language_server import server

    server.start_io()
