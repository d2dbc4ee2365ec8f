"""`diff --git`: serves as git's external diff command for one file."""

import difflib
from collections.abc import Iterator, Sequence
from pathlib import Path

from ..analysis.comparing.sides import Side
from ..dsl.diagnostics import SpecError, UsageError
from ..dsl.diffing.changes import compare
from ..dsl.experiment import Experiment
from ..dsl.loading import decode, load
from .diff_page import Block, Line
from .diff_report import changes_page


def git_page(arguments: Sequence[str]) -> Iterator[Block]:
    """Git gives a path; then each side's temporary file, hash and mode; then any new path.

    It does not say which revisions these are, so the files that they name are read as they are now.
    """
    if len(arguments) == 1:
        yield Line(f"{arguments[0]} is unmerged", style="bold")
        return
    if len(arguments) not in (7, 9):
        raise UsageError("`--git` is for git to call; to compare revisions, write `SPEC@REVISION`")
    paths = arguments[0], arguments[7 if len(arguments) == 9 else 0]
    contents = [Path(each).read_bytes() for each in (arguments[1], arguments[4])]
    labels = f"a/{paths[0]}", f"b/{paths[1]}"
    try:
        first, second = (
            Side(label, Experiment(load(decode(content, path))).validated(), path)
            for label, content, path in zip(labels, contents, paths, strict=True)
        )
    except SpecError as problem:
        reason = problem.diagnostics[0].message
        yield Line(f"{paths[1]}: compared as text, since a side is invalid: {reason}", style="bold")
        old, new = (each.decode(errors="replace").splitlines() for each in contents)
        for line in difflib.unified_diff(old, new, *labels, lineterm=""):
            yield Line(line.expandtabs(), style={"-": "red", "+": "green"}.get(line[:1], ""))
    else:
        yield from changes_page(first, second, compare(first.experiment, second.experiment))
    yield Line("")
