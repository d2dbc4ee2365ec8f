"""`worldspec explain`: prints the section of docs/errors.md about a code."""

import re
import textwrap
from collections.abc import Iterator

import click

from ..dsl.diagnostics import UsageError, suggestion
from ..paths import EXPLANATIONS

_WIDTH = 80


@click.command()
@click.argument("code", required=False)
def command(code: str | None) -> None:
    """Explain a code such as unknown-name, with an example. With no CODE, list them all."""
    if code is None:
        for title, texts in groups().items():
            click.echo(f"{title}\n{_filled(', '.join(texts), '  ')}\n")
        click.echo("For more about one, run `worldspec explain CODE`.")
        return
    known = explanations()
    # The code may be pasted with its brackets, as in `error[syntax]:`.
    code = re.sub(r".*\[|\].*", "", code).strip().lower().replace("_", "-")
    if code not in known:
        advice = suggestion(code, known) or "`worldspec explain` lists them all"
        raise UsageError(f"there is no code `{code}`; {advice}")
    click.echo("\n\n".join([code, *_paragraphs(known[code])]))


def groups() -> dict[str, dict[str, str]]:
    """The Markdown about each code, under the page's headings."""
    page = EXPLANATIONS.read_text(encoding="utf-8")
    return {title: _sections("###", text) for title, text in _sections("##", page).items()}


def explanations() -> dict[str, str]:
    return {code: text for group in groups().values() for code, text in group.items()}


def _sections(mark: str, text: str) -> dict[str, str]:
    parts = re.split(rf"(?m)^{mark} (.*)\n", text)
    return dict(zip(parts[1::2], parts[2::2], strict=True))


def _paragraphs(markdown: str) -> Iterator[str]:
    for at, part in enumerate(re.split(r"(?m)^```\w*\n", markdown)):
        if at % 2:
            yield textwrap.indent(part.rstrip(), "    ")
        else:
            yield from (_filled(each.strip()) for each in part.split("\n\n") if each.strip())


def _filled(text: str, indent: str = "") -> str:
    return textwrap.fill(
        text, _WIDTH, initial_indent=indent, subsequent_indent=indent, break_on_hyphens=False
    )
