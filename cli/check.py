"""`worldspec check`: finds mistakes in specs."""

import math
import os
import textwrap
from collections.abc import Iterable, Iterator, Mapping, Sequence
from pathlib import Path

import click

from ..dsl.diagnosis import diagnose
from ..dsl.diagnostics import Diagnostic, UsageError
from ..dsl.excerpts import as_data, printable, short_path
from ..dsl.experiment import Experiment
from ..dsl.source import Span
from . import options, terminal


@click.command()
@click.argument("paths", metavar="PATH...", nargs=-1, required=True)
@click.option("--deep", is_flag=True, help="Also search all that can happen for run-time faults.")
@click.option(
    "--effort", type=click.FloatRange(0.001, 1000), default=1.0,
    help="With --deep: search so many times as long before settling for a sample.",
)  # fmt: skip
@click.option("--strict", is_flag=True, help="Exit with 1 on warnings too.")
@options.settings
@options.plugin
@options.output_format()
def command(
    paths: Sequence[str],
    deep: bool,
    effort: float,
    strict: bool,
    settings: Mapping[str, str],
    output: str,
) -> None:
    """Find mistakes in specs, or in all the specs of folders, without running them."""
    if math.isnan(effort):
        raise click.BadParameter("it must be a number", param_hint="--effort")
    report = _Report(output)
    for path in report.files(paths):
        try:
            found = diagnose(path, settings=settings)
        except UsageError as problem:
            report.refuse(problem)
            continue
        report.add(found.diagnostics)
        report.specs += 1
        if deep and found.valid and found.experiment:
            report.search(found.experiment, effort)
    raise SystemExit(report.finish(strict))


class _Report:
    """Shows each diagnostic once, however many specs reach its file."""

    def __init__(self, output: str) -> None:
        self.as_text = output == "text"
        self.found: dict[object, Diagnostic] = {}
        self.specs, self.trouble = 0, False
        self.verdicts: list[dict[str, object]] = []
        self.footnote = ""

    def files(self, paths: Sequence[str]) -> Iterator[Path]:
        seen = set()
        for path in paths:
            try:
                files = options.spec_files([path])
            except UsageError as problem:
                self.refuse(problem)
                continue
            for file in files:
                if (real := os.path.realpath(file)) not in seen:
                    seen.add(real)
                    yield file

    def refuse(self, problem: UsageError) -> None:
        terminal.complain(str(problem))
        self.trouble = True

    def add(self, diagnostics: Iterable[Diagnostic]) -> None:
        for each in diagnostics:
            key = (
                os.path.realpath(each.span.source.path),
                each.span.start,
                each.code,
                each.message,
            )
            if self.found.setdefault(key, each) is each and self.as_text:
                terminal.show_diagnostics([each], stderr=False)

    def search(self, experiment: Experiment, effort: float) -> None:
        """In JSON a verdict is one more entry, with the severity `note`."""
        from ..analysis.deep import safety

        found, source = safety.check_deeply(experiment, effort), experiment.document.source
        self.add(found.diagnostics)
        notes = (safety.COVERED,) * (found.outcome == "proved")
        verdict = Diagnostic(
            f"deep-{found.outcome}", found.summary, Span(source, 0, 0), notes=notes
        )
        extra = {"severity": "note", "states": found.states, "test": found.test}
        self.verdicts.append(as_data(verdict) | extra)
        self.footnote = self.footnote or "".join(notes)
        if self.as_text:
            _say(f"{short_path(source.path)}: {found.summary}.")

    def finish(self, strict: bool) -> int:
        errors = sum(each.severity == "error" for each in self.found.values())
        warnings = len(self.found) - errors
        if not self.as_text:
            terminal.show_json([*map(as_data, self.found.values()), *self.verdicts])
        elif self.specs:
            if self.footnote:
                _say(self.footnote)
            if errors:
                first = next(each for each in self.found.values() if each.severity == "error")
                click.echo(f"for more about an error, run `worldspec explain {first.code}`")
            counts = [_counted(errors, "error"), *[_counted(warnings, "warning")] * bool(warnings)]
            click.echo(f"checked {_counted(self.specs, 'spec')}: {', '.join(counts)}")
        return 2 if self.trouble else int(bool(errors or (strict and warnings)))


def _counted(count: int, noun: str) -> str:
    return f"{count or 'no'} {noun}{'s' * (count != 1)}"


def _say(text: str) -> None:
    click.echo(textwrap.fill(printable(text), 80, break_long_words=False, break_on_hyphens=False))
