"""`worldspec diff`: compares specs or variants."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import asdict

import click

from ..analysis.comparing.comparison import Comparison
from ..analysis.comparing.sides import Side, open_side, split_choices
from ..dsl.diagnostics import SpecError, UsageError
from ..dsl.diffing.change_table import tabulate
from ..dsl.excerpts import printable
from . import diff_page, diff_report, options, terminal
from .diff_page import Block, Heading, Line
from .progress import progress_bar


@click.command()
@click.argument("names", metavar="A B [C...]", nargs=-1, required=True)
@click.option("--run", is_flag=True, help="Run them on the same subjects, and compare the results.")
@click.option(
    "--deep", is_flag=True, help="Prove that two finite worlds act alike, or show how not."
)
@click.option(
    "--ignore", metavar="NAME", multiple=True,
    help="With --deep: leave out an attribute, signal or measure.",
)  # fmt: skip
@click.option("--git", is_flag=True, help="Take the arguments that git gives a diff command.")
@options.settings
@options.only
@options.seed
@options.replicates
@options.workers
@options.plugin
@options.output_format("markdown")
@click.pass_context
def command(
    context: click.Context,
    names: Sequence[str],
    run: bool,
    deep: bool,
    ignore: Sequence[str],
    git: bool,
    settings: Mapping[str, str],
    only: Mapping[str, list[str]],
    seed: int,
    replicates: int | None,
    workers: int | None,
    output: str,
) -> None:
    """Say what changed in meaning from A to B, or tabulate how several variants differ.

    \b
    Each side is one of:
      crib, mine.world          a shipped spec or a file
      crib:kick=4               with a parameter set
      merkus:causal,limbs=all   some of its conditions
      mine.world@HEAD~1         a git revision
      results/                  the output folder of a run
      :kick=4                   the first side's spec, with these choices

    --set and --only apply to every side. With only one side, they make the second.

    Exits with 0 if they are the same, 1 if they differ, and 2 on trouble.
    """
    given = {
        name
        for name in ("seed", "replicates", "workers")
        if context.get_parameter_source(name) != click.core.ParameterSource.DEFAULT
    }
    if given and not run:
        raise UsageError(f"`--{min(given)}` goes with `--run`")
    if ignore and not deep:
        raise UsageError("`--ignore` goes with `--deep`")
    if git:
        from .diff_git import git_page

        if run or deep or settings or only or output != "text":
            raise UsageError("`--git` shows only what changed, and as text")
        # Git stops at any exit code but 0.
        return diff_page.draw(git_page(names))
    try:
        first, *others = _sides(names, settings, only)
        for note in filter(None, (each.note for each in (first, *others))):
            click.echo(f"note: {printable(note)}", err=True)
        found = [Comparison(first, each) for each in others]
        for each in found if deep else ():
            each.search(ignore)
        for each in found if run else ():
            with progress_bar() as progress:
                each.run(seed if "seed" in given else None, replicates, workers, progress)
    except SpecError as problem:
        terminal.show_diagnostics(problem.diagnostics)
        raise SystemExit(2) from None
    if output == "json":
        terminal.show_json(comparison_data(found))
    elif output == "markdown":
        click.echo(diff_page.markdown(page(found)))
    else:
        diff_page.draw(page(found))
    raise SystemExit(int(not all(each.same for each in found)))


def _sides(
    names: Sequence[str], settings: Mapping[str, str], only: Mapping[str, list[str]]
) -> list[Side]:
    if len(names) == 1:
        if not settings and not only:
            raise UsageError("name two sides, as in `worldspec diff crib crib:kick=4`")
        return [open_side(names[0]), open_side(names[0], settings, only)]
    spec = split_choices(names[0])[0]
    return [open_side(spec * name.startswith(":") + name, settings, only) for name in names]


def page(found: Sequence[Comparison]) -> Iterator[Block]:
    first = found[0].first
    if len(found) == 1:
        yield from diff_report.changes_page(first, found[0].second, found[0].changes)
    else:
        sides = [first, *(each.second for each in found)]
        yield from diff_report.table_page(sides, [each.changes for each in found])
    for each in found:
        if each.paired:
            from .diff_results import run_page

            yield from run_page(first, each.second, each.paired)
        if each.verdict:
            yield Heading(f"Every sequence of choices: {first.label} and {each.second.label}")
            yield from map(Line, str(each.verdict).split("\n"))


def comparison_data(found: Sequence[Comparison]) -> dict[str, object]:
    if len(found) > 1:
        return {
            "same": all(each.same for each in found),
            "sides": [found[0].first.label, *(each.second.label for each in found)],
            "table": list(map(asdict, tabulate([each.changes for each in found]))),
            "comparisons": [comparison_data([each]) for each in found],
        }
    [only] = found
    sides = only.first, only.second
    data: dict[str, object] = {
        "same": only.same,
        "sides": [each.label for each in sides],
        "changes": [diff_report.change_data(*sides, each) for each in only.changes],
    }
    if only.paired:
        from .diff_results import run_data

        data["run"] = run_data(*sides, only.paired)
    if only.verdict:
        data["deep"] = only.verdict.as_data()
    return data
