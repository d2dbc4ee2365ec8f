"""Clocks for whole processes and for calls. Machines are noisy, so each takes the best of a few."""

import os
import subprocess
import sys
import time
from dataclasses import dataclass

# An installed package has its bytecode, so a checkout must be allowed to keep its own.
ENVIRONMENT = {
    name: value for name, value in os.environ.items() if name != "PYTHONDONTWRITEBYTECODE"
}
WORLDSPEC = [sys.executable, "-m", "worldspec"]


@dataclass(frozen=True)
class Cost:
    wall: float
    cpu: float
    megabytes: float
    output: str


def once(words):
    started = time.perf_counter()
    child = subprocess.Popen(
        list(map(str, words)),
        stdout=subprocess.PIPE,
        stderr=subprocess.DEVNULL,
        env=ENVIRONMENT,
        text=True,
    )
    with child.stdout:
        output = child.stdout.read()
    _, status, usage = os.wait4(child.pid, 0)
    child.returncode = os.waitstatus_to_exitcode(status)
    if child.returncode and "diff" not in words:
        raise SystemExit(f"failed: {' '.join(map(str, words))}")
    kilobytes = usage.ru_maxrss / (1024 if sys.platform == "darwin" else 1)
    return Cost(
        time.perf_counter() - started, usage.ru_utime + usage.ru_stime, kilobytes / 1024, output
    )


def best(words, times=3, before=lambda: None):
    costs = [(before(), once(words))[1] for _ in range(times)]
    return Cost(
        *(min(getattr(c, part) for c in costs) for part in ("wall", "cpu", "megabytes")),
        costs[0].output,
    )


def command(*words, **options):
    return best([*WORLDSPEC, *words], **options)


def cpu_of(call, times=3):
    """After one call to load and compile what it needs."""
    call()
    spent = []
    for _ in range(times):
        started = time.process_time()
        call()
        spent.append(time.process_time() - started)
    return min(spent)
