"""`worldspec list`: the shipped specs, libraries and mechanisms."""

import textwrap
from collections.abc import Mapping
from itertools import groupby
from pathlib import Path

import click
from rich.text import Text

from ..dsl import catalogue, tree
from ..dsl.diagnostics import UsageError, suggestion
from ..dsl.excerpts import printable
from ..dsl.loading import read_file
from ..dsl.variants import name_of
from ..mechanisms import registry
from ..paths import LIBRARY, SPECS
from . import options, terminal

_SECTIONS = {
    tree.Param: "Parameters", tree.TypeName: "Types", tree.Memory: "Memory",
    tree.Define: "Definitions", tree.Briefing: "Briefings",
}  # fmt: skip


@click.command()
@click.argument("name", required=False)
@options.plugin
def command(name: str | None) -> None:
    """List the shipped specs, libraries and mechanisms.

    With a NAME, print that spec or library, or describe that mechanism in full.
    """
    files = catalogue.files()
    if name is None:
        _overview(files)
    elif found := catalogue.mechanism(name):
        _mechanism(found)
    elif name in files:
        click.echo(read_file(files[name]).text, nl=False)
    else:
        advice = suggestion(name, [*files, *registry.names()]) or "`worldspec list` shows them all"
        raise UsageError(f"no spec or mechanism is called `{name}`; {advice}")


def _paragraph(text: str, indent: int, label: str = "") -> None:
    screen = terminal.console()
    room = max(20, min(screen.width, 100) - indent)
    lines = textwrap.wrap(printable(text), room, break_on_hyphens=False)
    margin = printable(label).ljust(indent if lines else 0)
    screen.print(Text.assemble((margin, "cyan"), f"\n{' ' * indent}".join(lines)), soft_wrap=True)


def _section(title: str) -> None:
    terminal.console().print(printable(title), style="bold")


def _overview(files: Mapping[str, Path]) -> None:
    indent = max(map(len, [*files, *registry.names()])) + 4
    in_order = sorted(files.values(), key=lambda path: (path.parent == LIBRARY, path.parent, path))
    for folder, paths in groupby(in_order, lambda path: path.parent):
        titles = {SPECS: "Specs", LIBRARY: "Libraries, for `use`"}
        _section(titles.get(folder, folder.name.capitalize()))
        for path in paths:
            _paragraph(catalogue.title(read_file(path)), indent, f"  {path.stem}")
        click.echo()
    _section("Mechanisms, for `gamma`")
    for found in filter(None, map(catalogue.mechanism, registry.names())):
        _paragraph(catalogue.first_sentence(found.span.comment), indent, f"  {found.name.text}")
        if params := [part.name.text for part in found.parts if isinstance(part, tree.Param)]:
            _paragraph(f"({', '.join(params)})", indent)
    click.echo("\n`worldspec list NAME` shows one in full.")


def _mechanism(found: tree.Mechanism) -> None:
    _section(catalogue.heading(found))
    _paragraph(found.span.comment, 0)
    for kind, title in _SECTIONS.items():
        parts = [part for part in found.parts if isinstance(part, kind)]
        if parts:
            click.echo()
            _section(title)
        for part in parts:
            text = " ".join(catalogue.heading(part).split()[1:])
            if isinstance(part, tree.Param) and not part.value:
                text += "  (required)"
            elif isinstance(part, tree.TypeName) and not part.domain:
                text += "  (taken from the arguments)"
            _paragraph(text[len(name_of(part)) :], 2 + len(name_of(part)), f"  {name_of(part)}")
            if about := catalogue.about(part):
                _paragraph(about, 6)
    click.echo(f"\nSource: {printable(found.span.source.path)}")
