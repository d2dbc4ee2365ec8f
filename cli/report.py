"""`worldspec report`: writes one HTML page about a finished run."""

import warnings
from pathlib import Path

import click

from ..dsl.excerpts import printable
from . import options
from .plot import plain_warnings


@click.command("report")
@click.argument("folder", metavar="DIR", type=click.Path(path_type=Path))
@click.option("--overwrite", is_flag=True, help="Replace a report that differs from the new one.")
@options.plugin
def command(folder: Path, overwrite: bool) -> None:
    """Write DIR/report.html, for a folder that `run --out` wrote."""
    from ..analysis.report.page import write_report

    with plain_warnings():
        # The browser draws the page's letters, with its own fonts.
        warnings.filterwarnings("ignore", "Glyph .* missing from")
        path = write_report(folder, overwrite)
    click.echo(printable(str(path)))
