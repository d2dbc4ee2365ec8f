"""Reads output folders: the results of a finished run, and the experiment that gave them."""

import shlex
from collections.abc import Iterable, Mapping
from contextlib import suppress
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING
from zipfile import BadZipFile

from ...dsl import limits
from ...dsl.diagnostics import UsageError
from ...dsl.experiment import Experiment
from ...dsl.loading import load, locate, read_file
from ...dsl.source import Source
from ...mechanisms import plugins
from . import manifest
from .manifest import Manifest
from .resolved import SPEC

if TYPE_CHECKING:
    from ..results import Results

UNFINISHED = "unfinished"
"""Holds the manifest and the rows until the run is complete."""


def is_output(folder: Path) -> bool:
    """Whether a run, finished or not, was written here."""
    return any((each / manifest.FILE).is_file() for each in (folder, folder / UNFINISHED))


def names_output(spec: str) -> bool:
    """Whether a SPEC means an output folder. A spec called `NAME` hides `NAME`, but not `NAME/`."""
    with suppress(UsageError):
        locate(spec)
        return False
    return is_output(Path(spec))


def resume_command(folder: Path) -> str:
    words = _plugin_words(folder, read_manifest(folder))
    return shlex.join(["worldspec", "run", str(folder), "--resume", *words])


def _plugin_words(folder: Path, record: Manifest) -> list[str]:
    return [word for name in record.plugins for word in ("--plugin", str(folder / name))]


def is_finished(folder: Path) -> bool:
    return (folder / manifest.FILE).is_file()


def read_manifest(folder: Path) -> Manifest:
    """That of a run which may be unfinished."""
    if not is_output(folder):
        raise UsageError(f"`{folder}` is not a folder that `worldspec run --out` wrote")
    return manifest.read((folder if is_finished(folder) else folder / UNFINISHED) / manifest.FILE)


def load_results(folder: Path, rows: bool = False) -> "Results":
    """Nothing is run, and no plug-in is needed."""
    from . import storage
    from .formats import FORMATS

    record = read_manifest(folder)
    if not is_finished(folder):
        command = resume_command(folder)
        raise UsageError(f"the run in `{folder}` is not finished; `{command}` completes it")
    try:
        results = storage.restore(folder)
        if not rows:
            return results
        return replace(
            results, rows=FORMATS[record.data].read(folder / record.data, record.columns)
        )
    except (BadZipFile, EOFError, LookupError, TypeError, ValueError):
        raise UsageError(f"the results in `{folder}` are damaged; run it again") from None


def open_experiment(
    folder: Path,
    settings: Mapping[str, str] | None = None,
    sweeps: Mapping[str, str] | None = None,
    only: Mapping[str, Iterable[str]] | None = None,
) -> Experiment:
    """The validated experiment of a folder, with any changes laid over it.

    Its seed and replicates are in `read_manifest`. Its plug-ins must have been loaded already.
    """
    record = read_manifest(folder)
    recorded = {folder / name: digest for name, digest in record.files.items()}

    def read(path: Path, most: int = limits.FILE_BYTES) -> Source:
        source = read_file(path, most)
        if manifest.digest(source.text.encode()) != recorded.get(path):
            raise UsageError(
                f"`{path}` has changed since the run; to use it as it is, name `{folder / SPEC}`"
            )
        return source

    # A stored plug-in is code, so it runs only if the user has named it.
    if set(record.plugins.values()) - set(plugins.files().values()):
        words = shlex.join(_plugin_words(folder, record))
        message = f"the run in `{folder}` used plug-ins, which are Python code"
        raise UsageError(f"{message}; if you trust them, add `{words}`")
    document = replace(load(folder / SPEC, read), name=record.name)
    stored = Experiment(document, record.settings, record.sweeps, record.only)
    return stored.varied(settings, sweeps, only).validated()
