"""`worldspec run`: runs an experiment, and prints or writes its results."""

import shutil
import sys
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import click

from ..analysis import results
from ..analysis.numbers import counted
from ..analysis.replay import explained
from ..analysis.results import Results
from ..analysis.summaries import describe
from ..analysis.tidy import Tidy
from ..dsl.diagnostics import UsageError
from ..dsl.excerpts import printable
from ..dsl.experiment import Experiment
from ..dsl.loading import Document, load
from ..interpreter.machine import Fault
from ..interpreter.runner import Chunk
from . import options, terminal
from .progress import progress_bar


@dataclass(frozen=True)
class _Call:
    spec: str
    seed: int
    replicates: int | None
    settings: Mapping[str, str]
    sweeps: Mapping[str, str]
    sweep_file: Path | None
    only: Mapping[str, list[str]]
    workers: int | None
    scheduler: str | None
    output: str
    out: Path | None
    parquet: bool
    resume: bool
    overwrite: bool


@click.command("run")
@click.argument("spec")
@options.seed
@options.replicates
@options.settings
@options.sweeps
@options.sweep_file
@options.only
@options.plugin
@options.workers
@click.option("--scheduler", metavar="ADDRESS", help="Run on this Dask cluster.")
@options.output_format("csv")
@click.option(
    "--out", metavar="DIR", type=click.Path(path_type=Path),
    help="Write the rows, the summaries and all that repeats the run to a new folder.",
)  # fmt: skip
@click.option("--parquet", is_flag=True, help="Write the folder's rows as Parquet, not CSV.")
@click.option("--resume", is_flag=True, help="Complete an interrupted run.")
@click.option("--overwrite", is_flag=True, help="Replace the run that the folder holds.")
@click.pass_context
def command(ctx: click.Context, /, **given: Any) -> None:
    """Run an experiment.

    SPEC may also be a folder that --out wrote, whose run is then repeated.
    """
    call = _Call(**given)
    own_seed = ctx.get_parameter_source("seed") is not click.core.ParameterSource.DEFAULT
    call, experiment = (
        _open_folder(call, own_seed) if _is_folder(call) else (call, _open_spec(call))
    )
    _check(call)
    _announce(call, experiment)
    try:
        found = _write(call, experiment, call.out) if call.out else _run(call, experiment)
    except Fault as fault:
        raise explained(fault, call.spec, experiment, call.seed) from None
    if call.output == "json":
        from ..analysis.records import results_record

        terminal.show_json(results_record(found))
    elif call.output == "text":
        from .summary import show_results

        show_results(terminal.console(), found)
    if call.out:
        _say(f"The results are in {call.out}.")


def _say(message: str) -> None:
    click.echo(printable(message), err=True)


def _is_folder(call: _Call) -> bool:
    if not Path(call.spec).is_dir():
        return False
    from ..analysis.output.folders import names_output

    return (call.resume and not call.out) or names_output(call.spec)


def _open_spec(call: _Call) -> Experiment:
    document = load(call.spec)
    return Experiment(document, *_changes(call, document), call.only).validated()


def _open_folder(call: _Call, own_seed: bool) -> tuple[_Call, Experiment]:
    """A folder supplies whatever the command line leaves out."""
    from ..analysis.output import folders, manifest
    from ..analysis.output.resolved import SPEC

    folder = Path(call.spec)
    record = folders.read_manifest(folder)
    changes = _changes(call, folders.open_experiment(folder).document)
    if changed := manifest.changed_versions(record.versions, manifest.versions()):
        _say(f"warning: the results may differ from those stored, since {'; '.join(changed)}")
    out = call.out or (folder if call.resume else None)
    return replace(
        call,
        spec=str(folder / SPEC),
        seed=call.seed if own_seed else record.seed,
        replicates=call.replicates or record.replicates,
        out=out,
        parquet=call.parquet or bool(out and record.data.endswith("parquet")),
    ), folders.open_experiment(folder, *changes, call.only)


def _changes(call: _Call, document: Document) -> tuple[dict[str, str], dict[str, str]]:
    return options.changes(document, call.settings, call.sweeps, call.sweep_file)


def _check(call: _Call) -> None:
    for flag in ("parquet", "resume", "overwrite"):
        if getattr(call, flag) and not call.out:
            raise UsageError(f"--{flag} goes with --out DIR")
    if call.resume and call.overwrite:
        raise UsageError("choose either --resume or --overwrite")
    if call.parquet and call.output == "csv":
        raise UsageError("choose either Parquet or --format csv")
    if call.scheduler and call.workers:
        raise UsageError("with --scheduler, the cluster decides the number of workers")


def _announce(call: _Call, experiment: Experiment) -> None:
    runs, conditions = results.count_runs(experiment, call.replicates), len(experiment)
    document = experiment.document
    lines = [document.name + f": {document.title}" * bool(document.title)]
    lines.append(counted(runs, "run") + f" in {conditions:,} conditions" * (conditions > 1))
    lines[-1] += f", seed {call.seed}"
    fixed = {name: levels[0] for name, levels in experiment.only.items() if len(levels) == 1}
    fixed |= {name: next(iter(axis)) for name, axis in experiment.axes.items() if len(axis) == 1}
    if given := describe(fixed | experiment.settings):
        lines[-1] += f", with {given}"
    for line in lines:
        click.echo(printable(line), err=call.output != "text")


def _run(call: _Call, experiment: Experiment) -> Results:
    tidy, rows = Tidy(experiment), call.output == "csv"

    def print_rows(chunk: Chunk) -> None:
        sys.stdout.buffer.writelines(tidy.csv(chunk))

    if rows:
        sys.stdout.buffer.write(tidy.csv_header())
    with progress_bar(not (rows and sys.stdout.isatty())) as progress:
        found = results.run(
            experiment, call.seed, call.replicates, call.workers, progress,
            scheduler=call.scheduler, each_chunk=print_rows if rows else None,
        )  # fmt: skip
    sys.stdout.buffer.flush()
    return found


def _write(call: _Call, experiment: Experiment, folder: Path) -> Results:
    from ..analysis.output.formats import Csv
    from ..analysis.output.writing import write

    with _advice_on_resuming(folder), progress_bar() as progress:
        found = write(
            folder, experiment, call.seed, call.replicates, call.workers, progress,
            existing="resume" if call.resume else "overwrite" if call.overwrite else "refuse",
            parquet=call.parquet, scheduler=call.scheduler,
        )  # fmt: skip
    if call.output == "csv":
        with (folder / Csv.file).open("rb") as rows:
            shutil.copyfileobj(rows, sys.stdout.buffer)
    return found


@contextmanager
def _advice_on_resuming(folder: Path) -> Iterator[None]:
    from ..analysis.output import folders

    try:
        yield
    except (KeyboardInterrupt, OSError):
        if folders.is_output(folder) and not folders.is_finished(folder):
            again = folders.resume_command(folder)
            _say(f"The run is unfinished. To complete it: {again}")
        raise
