"""`worldspec check`: finds mistakes in specs."""

import os
from collections.abc import Iterable, Iterator, Mapping, Sequence
from pathlib import Path

import click

from ..dsl.diagnosis import diagnose
from ..dsl.diagnostics import Diagnostic, UsageError
from ..dsl.excerpts import as_data
from . import options, terminal


@click.command()
@click.argument("paths", metavar="PATH...", nargs=-1, required=True)
@click.option("--strict", is_flag=True, help="Exit with 1 on warnings too.")
@options.settings
@options.plugin
@options.output_format()
def command(paths: Sequence[str], strict: bool, settings: Mapping[str, str], output: str) -> None:
    """Find mistakes in specs, or in all the specs of folders, without running them."""
    report = _Report(output)
    for path in report.files(paths):
        try:
            report.add(diagnose(path, settings=settings).diagnostics)
            report.specs += 1
        except UsageError as problem:
            report.refuse(problem)
    raise SystemExit(report.finish(strict))


class _Report:
    """Shows each diagnostic once, however many specs reach its file."""

    def __init__(self, output: str) -> None:
        self.as_text = output == "text"
        self.found: dict[object, Diagnostic] = {}
        self.specs, self.trouble = 0, False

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

    def finish(self, strict: bool) -> int:
        errors = sum(each.severity == "error" for each in self.found.values())
        warnings = len(self.found) - errors
        if not self.as_text:
            terminal.show_json([as_data(each) for each in self.found.values()])
        elif self.specs:
            counts = [_counted(errors, "error"), *[_counted(warnings, "warning")] * bool(warnings)]
            click.echo(f"checked {_counted(self.specs, 'spec')}: {', '.join(counts)}")
        return 2 if self.trouble else int(bool(errors or (strict and warnings)))


def _counted(count: int, noun: str) -> str:
    return f"{count or 'no'} {noun}{'s' * (count != 1)}"
