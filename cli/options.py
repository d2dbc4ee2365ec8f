"""Options that several commands share."""

from collections.abc import Callable, Iterable, Mapping, Sequence
from pathlib import Path
from typing import Any, TypeVar

import click

from ..dsl.diagnostics import UsageError
from ..dsl.experiment import DEFAULT_SEED
from ..dsl.limits import REPLICATES
from ..dsl.loading import Document, locate

F = TypeVar("F", bound=Callable[..., Any])


def _pairs(texts: Iterable[str], option: click.Parameter) -> list[tuple[str, str]]:
    found = []
    for text in texts:
        name, _, value = (part.strip() for part in text.partition("="))
        if not name or not value:
            raise click.BadParameter(f"write {option.metavar}, not {text!r}")
        found.append((name, value))
    return found


def once_each(ctx: click.Context, option: click.Parameter, texts: Sequence[str]) -> dict[str, str]:
    """A callback that turns repeated `NAME=TEXT` into a mapping."""
    found: dict[str, str] = {}
    for name, value in _pairs(texts, option):
        if found.setdefault(name, value) != value:
            raise click.BadParameter(f"`{name}` is given twice")
    return found


def _levels(
    ctx: click.Context, option: click.Parameter, texts: Sequence[str]
) -> dict[str, list[str]]:
    found: dict[str, list[str]] = {}
    for name, value in _pairs(texts, option):
        found.setdefault(name, []).extend(level.strip() for level in value.split(","))
    return found


def _load_plugins(ctx: click.Context, option: click.Parameter, paths: Sequence[Path]) -> None:
    for path in paths:
        from ..mechanisms import plugins

        plugins.load(path)


seed = click.option(
    "--seed", type=int, default=DEFAULT_SEED, show_default=True, help="The random seed."
)
settings = click.option(
    "--set", "settings", metavar="NAME=VALUE", multiple=True, callback=once_each,
    help="Start a parameter at another value.",
)  # fmt: skip
sweeps = click.option(
    "--sweep", "sweeps", metavar="NAME=VALUES", multiple=True, callback=once_each,
    help="Run at each of these values: 1..5, or 0.1..0.5 by 0.1, or 1,2,4.",
)  # fmt: skip
sweep_file = click.option(
    "--sweep-file", "--params", type=click.Path(exists=True, dir_okay=False, path_type=Path),
    help="Read values and sweeps of parameters from a YAML file.",
)  # fmt: skip
only = click.option(
    "--only", metavar="FACTOR=LEVEL", multiple=True, callback=_levels,
    help="Keep only this level, or these levels (with commas), of a factor.",
)  # fmt: skip
plugin = click.option(
    "--plugin", metavar="FILE", multiple=True, expose_value=False, callback=_load_plugins,
    type=click.Path(exists=True, dir_okay=False, path_type=Path),
    help="Load mechanisms from a Python file.",
)  # fmt: skip
replicates = click.option(
    "--replicates", type=click.IntRange(1, REPLICATES),
    help="Subjects in each condition. [default: as the spec says, or 10]",
)  # fmt: skip
workers = click.option(
    "--workers", type=click.IntRange(1, 1024), help="Threads. [default: one for each core]"
)


def output_format(*others: str) -> Callable[[F], F]:
    choices = click.Choice(["text", "json", *others])
    return click.option("--format", "output", type=choices, default="text", show_default=True)


def changes(
    document: Document, set: Mapping[str, str], swept: Mapping[str, str], file: Path | None
) -> tuple[dict[str, str], dict[str, str]]:
    """The settings and sweeps. Those on the command line replace the file's."""
    settings, sweeps = dict(set), dict(swept)
    if sweeps or file:
        from ..analysis.parameter_files import read_parameters, sweep_values

        sweeps = {name: sweep_values(text) for name, text in sweeps.items()}
    if file:
        filed, given = read_parameters(file, document), {*settings, *sweeps}
        settings |= {name: text for name, text in filed.settings.items() if name not in given}
        sweeps |= {name: text for name, text in filed.sweeps.items() if name not in given}
    return settings, sweeps


def spec_files(specs: Iterable[str]) -> list[Path]:
    """Paths, shipped names, and all the specs in folders."""
    found: list[Path] = []
    for spec in specs:
        inside = (
            sorted(p for p in Path(spec).rglob("*.world") if p.is_file())
            if Path(spec).is_dir()
            else []
        )
        try:
            found += inside or [locate(spec)]
        except UsageError:
            if Path(spec).is_dir():
                raise UsageError(f"there is no .world file in `{spec}`") from None
            raise
    return list(dict.fromkeys(found))
