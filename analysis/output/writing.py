"""Runs an experiment into an output folder.

Everything that marks a run as complete is made in `unfinished/` and moved out at the end, the
manifest last. A lock, which dies with its process, keeps other runs out.
"""

import os
import shutil
import sys
from collections.abc import Iterator, Mapping
from contextlib import closing, contextmanager
from itertools import chain
from pathlib import Path
from typing import Literal

from ...dsl.diagnostics import UsageError
from ...dsl.experiment import DEFAULT_SEED, Experiment
from ...interpreter.runner import jobs
from .. import cluster
from ..results import Progress, Results, Tally, chunks, count_runs
from ..tidy import Tidy
from . import folders, journal, manifest, storage
from .folders import UNFINISHED
from .formats import FORMATS, Csv, Parquet
from .manifest import Manifest
from .provenance import plugin_files, plugin_versions
from .resolved import INPUTS, SPEC, free_name, resolve

Existing = Literal["refuse", "resume", "overwrite"]
_LOCK, _PLUGINS, _PIECES, _JOURNAL = ".lock", "plugins", "rows.part", "journal"
_RESULTS = (*storage.TABLES, storage.ARCHIVE)
_OWN = (*FORMATS, *_RESULTS, "report.html", SPEC, INPUTS, _PLUGINS)
"""What overwriting removes. A report goes too, since it would describe the old run."""


def write(
    folder: Path,
    experiment: Experiment,
    seed: int = DEFAULT_SEED,
    replicates: int | None = None,
    workers: int | None = None,
    progress: Progress | None = None,
    *,
    existing: Existing = "refuse",
    parquet: bool = False,
    scheduler: str | None = None,
) -> Results:
    """As `results.run`. `existing` says what to do if the folder holds a run already."""
    encoding = (Parquet if parquet else Csv)(Tidy(experiment))
    if scheduler:
        cluster.require_dask()
    inputs = {name: text.encode() for name, text in resolve(experiment).items()}
    code: dict[str, bytes] = {}
    for path in plugin_files(experiment):
        code[free_name(_PLUGINS, path, code)] = path.read_bytes()
    record = Manifest(
        format=manifest.FORMAT,
        name=experiment.document.name,
        seed=seed,
        replicates=replicates,
        runs=count_runs(experiment, replicates),
        settings=experiment.settings,
        sweeps=experiment.sweeps,
        only=experiment.only,
        parameters=manifest.parameters(experiment),
        data=encoding.file,
        columns=encoding.tidy.kinds,
        files={name: manifest.digest(content) for name, content in inputs.items()},
        plugins={name: manifest.digest(content) for name, content in code.items()},
        versions=manifest.versions(*["pyarrow"] * parquet) | plugin_versions(experiment),
    )
    work, tally = folder / UNFINISHED, Tally(experiment, seed, replicates, progress)
    with _locked(folder):
        if not _prepare(folder, record, inputs | code, existing):
            return folders.load_results(folder)
        with journal.opened(work / _JOURNAL, work / _PIECES, experiment) as log:
            for chunk in log.replay(jobs(experiment, replicates)):
                tally.add(chunk)
            with closing(chunks(experiment, seed, log.todo, True, workers, scheduler)) as stream:
                for chunk in stream:
                    opening = [] if tally.done else [encoding.opening()]
                    log.append(chunk, chain(opening, encoding.pieces(chunk)))
                    tally.add(chunk)
        storage.save(results := tally.results(), work)
        made = {name: work / name for name in _RESULTS}
        made[record.data] = encoding.finish(work / _PIECES)
        _publish(folder, made | {manifest.FILE: work / manifest.FILE})
    return results


@contextmanager
def _locked(folder: Path) -> Iterator[None]:
    if folder.exists() and not folder.is_dir():
        raise UsageError(f"`{folder}` is a file; name a new folder")
    folder.mkdir(parents=True, exist_ok=True)
    if not folders.is_output(folder) and any(n[0] != "." for n in os.listdir(folder)):
        raise UsageError(f"`{folder}` holds files that are not from a run; name a new folder")
    with (folder / _LOCK).open("ab") as file:
        try:
            if sys.platform == "win32":
                import msvcrt

                msvcrt.locking(file.fileno(), msvcrt.LK_NBLCK, 1)
            else:
                import fcntl

                fcntl.flock(file, fcntl.LOCK_EX | fcntl.LOCK_NB)
        except (BlockingIOError, PermissionError):
            raise UsageError(f"another run is writing to `{folder}`") from None
        yield


def _prepare(
    folder: Path, record: Manifest, inputs: Mapping[str, bytes], existing: Existing
) -> bool:
    """Make the folder ready for the run, and say whether there is anything left to do."""
    work, finished = folder / UNFINISHED, folders.is_finished(folder)
    old = folders.read_manifest(folder) if folders.is_output(folder) else None
    if old and existing == "refuse":
        what = "the results of a run" if finished else "an unfinished run; --resume completes it"
        raise UsageError(f"`{folder}` holds {what}. Name a new folder, or add --overwrite")
    if old and existing == "resume":
        if reasons := manifest.differences(old, record):
            raise UsageError(f"cannot resume the run in `{folder}`: {'; '.join(reasons)}")
        if finished:
            _remove(work)
            return False
        if (folder / Csv.file).exists():
            (folder / Csv.file).replace(work / _PIECES)
    else:
        _begin(folder, record)
    for name, content in inputs.items():
        # A sound copy is left alone, since it may be the only one.
        if not (path := folder / name).is_file() or path.read_bytes() != content:
            path.parent.mkdir(exist_ok=True)
            path.write_bytes(content)
            _sync(path)
    return True


def _begin(folder: Path, record: Manifest) -> None:
    """At every moment the folder is empty, or is known by a manifest that fits its journal."""
    work, draft = folder / UNFINISHED, folder / f".{UNFINISHED}"
    draft.mkdir(exist_ok=True)
    (draft / manifest.FILE).write_bytes(record.text().encode())
    _sync(draft / manifest.FILE)
    if work.exists():
        _remove(work / _JOURNAL)
        (draft / manifest.FILE).replace(work / manifest.FILE)
        draft.rmdir()
    else:
        draft.replace(work)
    for name in (manifest.FILE, *_OWN):
        _remove(folder / name)


def _publish(folder: Path, made: Mapping[str, Path]) -> None:
    for path in made.values():
        _sync(path)
    for name, path in made.items():
        path.replace(folder / name)
    _remove(folder / UNFINISHED)


def _sync(path: Path) -> None:
    with path.open("ab") as file:
        os.fsync(file.fileno())


def _remove(path: Path) -> None:
    if path.is_dir() and not path.is_symlink():
        shutil.rmtree(path)
    else:
        path.unlink(missing_ok=True)
