"""Runs the jobs of an experiment on a Dask cluster, whose workers are sent the spec as text."""

import atexit
import logging
import pickle
import shutil
import tempfile
import threading
from collections import OrderedDict, deque
from collections.abc import Generator, Iterable, Mapping
from concurrent.futures import CancelledError
from dataclasses import dataclass
from hashlib import sha256
from pathlib import Path
from typing import Any

from .. import __version__
from ..dsl.diagnostics import SpecError, UsageError
from ..dsl.experiment import Experiment
from ..interpreter.machine import Fault
from ..interpreter.runner import Chunk, Job, Runner
from ..mechanisms import plugins
from .extras import extra
from .output.provenance import plugin_files
from .output.resolved import reload, resolve

_SECONDS_TO_CONNECT, _JOBS_PER_THREAD, _RUNNERS_KEPT = 10, 3, 4


@dataclass(frozen=True)
class _Order:
    """All that a worker needs to know of an experiment."""

    version: str
    files: Mapping[str, str]
    settings: Mapping[str, str]
    sweeps: Mapping[str, str]
    plugins: tuple[tuple[str, bytes], ...]
    seed: int
    keep_rows: bool


def require_dask() -> Any:
    return extra("distributed", "dask", "running on a cluster")


def chunks(runner: Runner, todo: Iterable[Job], address: str) -> Generator[Chunk, None, None]:
    """As `Runner.chunks`. Dask gives the jobs of a worker that dies to the others."""
    distributed, experiment = require_dask(), runner.experiment
    code = tuple((path.name, path.read_bytes()) for path in plugin_files(experiment))
    order = _Order(
        __version__,
        resolve(experiment),
        experiment.settings,
        experiment.sweeps,
        code,
        runner.seed,
        runner.keep_rows,
    )
    try:
        client = distributed.Client(address, timeout=_SECONDS_TO_CONNECT, set_as_default=False)
    except (OSError, ValueError) as problem:
        raise UsageError(f"no Dask scheduler answers at `{address}`: {problem}") from None
    # Dask logs a traceback when it loses the scheduler, of which the error below says enough.
    log = logging.getLogger("distributed.client")
    log.addFilter(_has_no_traceback)
    try:
        with client:
            yield from _gathered(client, pickle.dumps(order), runner, todo)
    except (CancelledError, OSError, distributed.client.ClosedClientError):
        raise UsageError(f"lost the Dask scheduler at `{address}`") from None
    except distributed.KilledWorker:
        raise UsageError("several workers died on one job; they may need more memory") from None
    finally:
        log.removeFilter(_has_no_traceback)


def _has_no_traceback(record: logging.LogRecord) -> bool:
    return not record.exc_info


def _gathered(
    client: Any, order: bytes, runner: Runner, todo: Iterable[Job]
) -> Generator[Chunk, None, None]:
    def threads() -> int:
        return sum(client.nthreads().values())

    def first() -> Chunk:
        job, future = pending.popleft()
        # A job that faulted is run again here, so that the message quotes the user's own files.
        return future.result() or runner.run(job)

    if not threads():
        logging.getLogger(__name__).warning("the cluster has no workers yet; waiting for one")
    # A task, unlike scattered data, is worked out again if the workers that hold it die.
    shared, key = client.submit(bytes, order), sha256(order).hexdigest()
    pending: deque[tuple[Job, Any]] = deque()
    for number, job in enumerate(todo):
        if number % 32 == 0:
            window = _JOBS_PER_THREAD * max(2, threads())
        pending.append((job, client.submit(_work, key, shared, job, pure=False)))
        while len(pending) > window:
            yield first()
    while pending:
        yield first()


_runners: OrderedDict[str, Runner] = OrderedDict()
_lock = threading.Lock()


def _work(key: str, order: bytes, job: Job) -> Chunk | None:
    """On a worker, which compiles each experiment once. A fault gives None."""
    with _lock:
        runner = _runners[key] = _runners.get(key) or _runner(pickle.loads(order))
        _runners.move_to_end(key)
        if len(_runners) > _RUNNERS_KEPT:
            _runners.popitem(last=False)
    try:
        return runner.run(job)
    except Fault:
        return None
    except SpecError as problem:
        raise UsageError(f"a worker could not run the spec: {problem}") from None


def _runner(order: _Order) -> Runner:
    if order.version != __version__:
        raise UsageError(f"a worker has worldspec {__version__}, and this is {order.version}")
    for name, content in order.plugins:
        if sha256(content).hexdigest() in plugins.files().values():
            continue
        path = Path(tempfile.mkdtemp(prefix="worldspec-"), name)
        atexit.register(shutil.rmtree, path.parent, ignore_errors=True)
        path.write_bytes(content)
        try:
            plugins.load(path)
        except UsageError as problem:
            advice = "If the plug-in has changed since an earlier run, restart the workers."
            raise UsageError(f"on a worker, {problem}\n{advice}") from None
    experiment = Experiment(reload(order.files), order.settings, order.sweeps)
    return Runner(experiment, order.seed, order.keep_rows)
