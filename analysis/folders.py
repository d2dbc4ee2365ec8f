"""Reads output folders: the results of a finished run, and the experiment that gave them."""

import shlex
from collections.abc import Iterable, Mapping, Sequence
from contextlib import suppress
from dataclasses import replace
from pathlib import Path
from zipfile import BadZipFile

from ..dsl import limits
from ..dsl.diagnostics import SpecError, UsageError
from ..dsl.experiment import Experiment
from ..dsl.loading import load, locate, read_file
from ..dsl.source import Source
from . import manifest, storage
from .formats import FORMATS
from .manifest import Manifest
from .resolved import SPEC
from .results import Results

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


def resume_command(folder: Path, plugins: Iterable[Path]) -> str:
    return shlex.join(["worldspec", "run", str(folder), "--resume", *_plugin_words(plugins)])


def _plugin_words(plugins: Iterable[Path]) -> list[str]:
    return [word for path in plugins for word in ("--plugin", str(path))]


def is_finished(folder: Path) -> bool:
    return (folder / manifest.FILE).is_file()


def read_manifest(folder: Path) -> Manifest:
    """That of a run which may be unfinished."""
    if not is_output(folder):
        raise UsageError(f"`{folder}` is not a folder that `worldspec run --out` wrote")
    return manifest.read((folder if is_finished(folder) else folder / UNFINISHED) / manifest.FILE)


def load_results(folder: Path, rows: bool = False) -> Results:
    """Nothing is run, and no plug-in is needed."""
    record = read_manifest(folder)
    if not is_finished(folder):
        command = resume_command(folder, [folder / name for name in record.plugins])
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
    record, settings, sweeps = read_manifest(folder), settings or {}, sweeps or {}
    recorded = {folder / name: digest for name, digest in record.files.items()}

    def read(path: Path, most: int = limits.FILE_BYTES) -> Source:
        source = read_file(path, most)
        if manifest.digest(source.text.encode()) != recorded.get(path):
            raise UsageError(
                f"`{path}` has changed since the run; to use it as it is, name `{folder / SPEC}`"
            )
        return source

    def unchanged(old: Mapping[str, str]) -> dict[str, str]:
        return {name: text for name, text in old.items() if name not in {*settings, *sweeps}}

    try:
        return Experiment(
            replace(load(folder / SPEC, read), name=record.name),
            {**unchanged(record.settings), **settings},
            {**unchanged(record.sweeps), **sweeps},
            {k: v for k, v in record.only.items() if k not in {*settings, *sweeps}}
            | dict(only or {}),
        ).validated()
    except SpecError:
        if not record.plugins:
            raise
        raise _needs_plugins(folder, record) from None


def require_plugins(folder: Path, given: Sequence[Path]) -> None:
    """A stored plug-in is code, so it runs only if the user names it."""
    record = read_manifest(folder)
    if set(record.plugins.values()) - {manifest.digest(path.read_bytes()) for path in given}:
        raise _needs_plugins(folder, record)


def _needs_plugins(folder: Path, record: Manifest) -> UsageError:
    words = shlex.join(_plugin_words(folder / name for name in record.plugins))
    message = f"the run in `{folder}` used plug-ins, which are Python code"
    return UsageError(f"{message}; if you trust them, add `{words}`")
