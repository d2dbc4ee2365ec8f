"""`worldspec run`: runs an experiment, and prints or writes its results."""

import sys
from collections.abc import Mapping

import click

from ..analysis import results
from ..analysis.replay import explained
from ..analysis.tidy import Tidy
from ..dsl.excerpts import printable
from ..dsl.experiment import Experiment
from ..dsl.loading import load
from ..interpreter.machine import Fault
from . import options, terminal
from .numbers import counted
from .progress import progress_bar


@click.command("run")
@click.argument("spec")
@options.seed
@options.replicates
@options.settings
@click.option(
    "--sweep", "sweeps", metavar="NAME=VALUES", multiple=True, callback=options.once_each,
    help="Run at each of these values.",
)  # fmt: skip
@options.only
@options.workers
@options.plugin
@options.output_format("csv")
def command(
    spec: str,
    seed: int,
    replicates: int | None,
    settings: Mapping[str, str],
    sweeps: Mapping[str, str],
    only: Mapping[str, list[str]],
    workers: int | None,
    output: str,
) -> None:
    """Run an experiment."""
    experiment = Experiment(load(spec), settings, sweeps, only).validated()
    runs = results.count_runs(experiment, replicates)
    click.echo(printable(f"{spec}: {counted(runs, 'run')}, seed {seed}"), err=output != "text")
    tidy, out = Tidy(experiment), sys.stdout.buffer
    if output == "csv":
        out.write(tidy.csv_header())
    try:
        with progress_bar() as progress:
            each = (lambda chunk: out.writelines(tidy.csv(chunk))) if output == "csv" else None
            found = results.run(experiment, seed, replicates, workers, progress, each_chunk=each)
    except Fault as fault:
        raise explained(fault, spec, experiment, seed) from None
    if output == "json":
        from ..analysis.records import results_record

        terminal.show_json(results_record(found))
    elif output == "text":
        from .summary import show_summary
        from .verdicts import show_verdict

        screen = terminal.console()
        show_summary(screen, found)
        for verdict in found.verdicts:
            screen.print()
            show_verdict(screen, verdict)
