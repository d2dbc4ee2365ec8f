"""`worldspec test`: runs the inline tests and claims of specs."""

from collections.abc import Sequence

import click
from rich.console import Console
from rich.text import Text

from ..analysis.examination import Examination, examine
from ..analysis.numbers import counted
from ..dsl.excerpts import printable
from . import options, terminal
from .progress import progress_bar
from .verdicts import show_verdict


@click.command("test")
@click.argument("specs", metavar="SPEC...", nargs=-1, required=True)
@options.seed
@options.replicates
@options.workers
@options.plugin
@options.output_format()
def command(
    specs: Sequence[str], seed: int, replicates: int | None, workers: int | None, output: str
) -> None:
    """Run the inline tests and claims of specs, or of folders of them.

    Exits with 1 if a spec is invalid, or a test or claim does not pass.
    """
    screen, found = terminal.console(), []
    for path in options.spec_files(specs):
        with progress_bar() as progress:
            found.append(examine(path, seed, replicates, workers, progress))
        if output == "text":
            show_examination(screen, found[-1])
    if output == "text":
        show_totals(screen, found, seed)
    else:
        terminal.show_json([each.record() for each in found])
    if not all(each.passed for each in found):
        raise SystemExit(1)


def show_examination(screen: Console, examination: Examination) -> None:
    screen.print(Text(printable(examination.spec), "bold underline"), soft_wrap=True)
    for title in dict.fromkeys(each.test.title for each in examination.tests):
        own = [each for each in examination.tests if each.test.title == title]
        failed = [each for each in own if each.failure]
        outcome = ("fails", "bold red") if failed else ("passes", "green")
        where = f" in {len(failed) or len(own)} of {len(own)} conditions" * (len(own) > 1)
        screen.print(Text.assemble("test ", (printable(title), "bold"), ": ", outcome, where))
        if failed and failed[0].failure:
            if failed[0].condition.labels:
                screen.print(f"with {failed[0].condition}:")
            terminal.show_diagnostics([failed[0].failure], stderr=False)
    for verdict in examination.verdicts:
        show_verdict(screen, verdict)
    terminal.show_diagnostics(examination.errors, stderr=False)
    if not (examination.tests or examination.verdicts or examination.errors):
        screen.print("no tests or claims")
    screen.print()


def show_totals(screen: Console, found: Sequence[Examination], seed: int) -> None:
    tests: dict[tuple[str, str], bool] = {}
    for examination in found:
        for each in examination.tests:
            key = examination.spec, each.test.title
            tests[key] = tests.get(key, True) and not each.failure
    verdicts = [verdict for each in found for verdict in each.verdicts]
    binding = [each.passed for each in verdicts if each.reproduced]
    parts = [f"{sum(tests.values())} of {counted(len(tests), 'test')} passed"]
    if binding:
        parts.append(f"{sum(binding)} of {counted(len(binding), 'claim')} held")
    if excused := len(verdicts) - len(binding):
        parts.append(f"{excused} marked as not reproduced")
    if broken := sum(bool(each.errors) for each in found):
        parts.append(f"{counted(broken, 'spec')} with errors")
    style = "bold green" if all(each.passed for each in found) else "bold red"
    screen.print(Text.assemble((", ".join(parts), style), f" (seed {seed})"))
