"""`worldspec new`: starts a spec from a template."""

import shlex
from pathlib import Path

import click

from ..dsl import templates
from ..dsl.excerpts import printable


class _Command(click.Command):
    def format_epilog(self, ctx: click.Context, formatter: click.HelpFormatter) -> None:
        with formatter.section("Templates"):
            formatter.write_dl(list(templates.titles().items()))


@click.command("new", cls=_Command)
@click.argument("words", nargs=-1, metavar="[TEMPLATE] FILE")
def command(words: tuple[str, ...]) -> None:
    """Start a spec from a commented template, which is `basic` unless you name one.

    FILE gets the ending .world if it lacks it. Nothing is ever overwritten.
    """
    names = templates.titles()
    if len(words) == 1 and words[0] in names:
        raise click.UsageError(f"name the file too, as in `worldspec new {words[0]} mine.world`")
    if len(words) not in (1, 2):
        raise click.UsageError(f"name one file, after any of the templates {', '.join(names)}")
    written = templates.create(words[0] if len(words) == 2 else templates.DEFAULT, words[-1])
    for path in written:
        click.echo(printable(f"wrote {path}"))
    click.echo(printable(f"next: worldspec run {_argument(written[0])}"), err=True)


def _argument(path: Path) -> str:
    return shlex.quote(f"./{path}" if str(path).startswith("-") else str(path))
