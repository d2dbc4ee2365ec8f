"""`worldspec fmt`: lays specs out in the standard way."""

import sys
from collections import Counter
from collections.abc import Sequence
from pathlib import Path

import click

from ..dsl import limits
from ..dsl.diagnostics import SpecError, UsageError
from ..dsl.excerpts import printable
from ..dsl.formatting.reformatting import format_bytes, format_file
from . import options, terminal


@click.command()
@click.argument("paths", metavar="PATH...", nargs=-1, required=True)
@click.option("--check", is_flag=True, help="Change nothing; exit with 1 if a file would change.")
def command(paths: Sequence[str], check: bool) -> None:
    """Lay out specs, or all the specs of folders, in place. Comments are kept.

    The PATH `-` reads standard input and writes standard output.
    """
    if "-" in paths:
        if len(paths) > 1:
            raise UsageError("`-` cannot be given together with other paths")
        content = sys.stdin.buffer.read(limits.FILE_BYTES + 1)
        laid_out = format_bytes(content, "<stdin>")
        if not check:
            click.echo(laid_out, nl=False)
        raise SystemExit(int(check and laid_out != content))
    # A bare name is never a shipped spec here: those are not the user's to rewrite.
    files = [
        file
        for path in paths
        for file in (options.spec_files([path]) if Path(path).is_dir() else [Path(path)])
    ]
    changed = "would change" if check else "changed"
    counts, status = Counter[str](), 0
    for file in dict.fromkeys(files):
        outcome = "failed"
        try:
            outcome = changed if format_file(file, write=not check) else "already laid out"
        except SpecError as problem:
            terminal.show_diagnostics(problem.diagnostics)
            status = max(status, 1)
        except OSError as problem:
            terminal.complain(f"cannot lay out `{file}`: {problem.strerror}")
            status = 2
        counts[outcome] += 1
        if outcome == changed:
            click.echo(f"{changed}: {printable(str(file))}")
            status = max(status, int(check))
    click.echo(", ".join(f"{count} {what}" for what, count in sorted(counts.items())), err=True)
    raise SystemExit(status)
