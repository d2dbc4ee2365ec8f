"""`worldspec plot`: draws the figures of an experiment, or of a finished run."""

import textwrap
import warnings
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path

import click

from ..analysis import results
from ..analysis.output import folders
from ..analysis.output.resolved import SPEC
from ..analysis.replay import explained
from ..dsl.diagnostics import UsageError
from ..dsl.excerpts import printable
from ..dsl.experiment import Experiment
from ..dsl.loading import load
from ..interpreter.machine import Fault
from . import options
from .progress import progress_bar


@click.command("plot")
@click.argument("spec")
@click.option(
    "--out", metavar="DIR", type=click.Path(file_okay=False, path_type=Path),
    help="The folder for the figures. [default: NAME-figures]",
)  # fmt: skip
@click.option(
    "--format", "output", type=click.Choice(["png", "svg", "pdf"]), default="png",
    show_default=True,
)  # fmt: skip
@click.option(
    "--measure", "names", metavar="NAME", multiple=True,
    help="Draw only this measure, or this view's paths.",
)  # fmt: skip
@click.option("--overwrite", is_flag=True, help="Replace figures of the same names.")
@options.seed
@options.replicates
@options.settings
@options.sweeps
@options.sweep_file
@options.only
@options.plugin
@options.workers
@click.pass_context
def command(
    ctx: click.Context,
    spec: str,
    out: Path | None,
    output: str,
    names: tuple[str, ...],
    overwrite: bool,
    seed: int,
    replicates: int | None,
    settings: Mapping[str, str],
    sweeps: Mapping[str, str],
    sweep_file: Path | None,
    only: Mapping[str, list[str]],
    workers: int | None,
) -> None:
    """Run an experiment and draw its figures. Prints each file's name and caption.

    SPEC may also be a folder that `run --out` wrote. Its stored results are then drawn, unless an
    option changes the run.
    """
    from ..analysis.figures import files, gallery

    found = None
    if folders.names_output(spec):
        folder, spec = Path(spec), str(Path(spec) / SPEC)
        record = folders.read_manifest(folder)
        own_seed = ctx.get_parameter_source("seed") is not click.core.ParameterSource.DEFAULT
        document = folders.open_experiment(folder).document
        settings, sweeps = options.changes(document, settings, sweeps, sweep_file)
        if not (own_seed or replicates or settings or sweeps or only):
            found = folders.load_results(folder)
        seed, replicates = seed if own_seed else record.seed, replicates or record.replicates
        experiment = folders.open_experiment(folder, settings, sweeps, only)
    else:
        document = load(spec)
        settings, sweeps = options.changes(document, settings, sweeps, sweep_file)
        experiment = Experiment(document, settings, sweeps, only).validated()
    name = experiment.document.name
    out = out or Path(f"{gallery.file_name(name)}-figures")
    if not (subjects := gallery.choose(experiment, names)):
        raise UsageError(f"`{name}` has no measure, and no view with a trail, to draw")
    # Before the run, which may be long.
    stems = map(gallery.file_name, subjects)
    files.check_free([p for s in stems for p in sorted(out.glob(f"{s}-*.{output}"))], overwrite)
    try:
        if not found:
            with progress_bar() as progress:
                found = results.run(experiment, seed, replicates, workers, progress)
        plates = gallery.plates(experiment, found, names)
        with plain_warnings():
            paths = files.save(plates, out, output, overwrite)
    except Fault as fault:
        raise explained(fault, spec, experiment, seed) from None
    for path, plate in zip(paths, plates, strict=True):
        click.echo(printable(str(path)))
        click.echo(textwrap.indent(textwrap.fill(plate.caption, 78), "  "))
    for subject in subjects:
        if not any(each.name.startswith(f"{gallery.file_name(subject)}-") for each in plates):
            click.echo(f"`{subject}` has no value in any replicate, so it is not drawn.", err=True)
    click.echo(f"Drawn from {found.runs:,} runs with seed {seed}.", err=True)


@contextmanager
def plain_warnings() -> Iterator[None]:
    """Matplotlib warns of each letter that its font lacks, with a line of our source."""
    with warnings.catch_warnings(record=True) as caught:
        yield
    lacking = "the font lacks some letters, which only SVG leaves to the viewer to draw"
    texts = (str(each.message) for each in caught)
    for text in dict.fromkeys(lacking if "missing from" in each else each for each in texts):
        click.echo(f"warning: {printable(text)}", err=True)
