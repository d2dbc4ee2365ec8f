"""Runs on a real Dask scheduler with two workers, all on the loopback interface."""

import json
import subprocess
import sys
import time

import pytest

from worldspec.analysis.output import writing
from worldspec.dsl.experiment import Experiment
from worldspec.dsl.loading import load, locate

from .running import COMMAND, call, contents, save
from .test_folders import FILES, PLUGIN

distributed = pytest.importorskip("distributed")


@pytest.fixture(scope="module")
def cluster(tmp_path_factory):
    """The address and the workers' processes."""
    home, processes = tmp_path_factory.mktemp("cluster"), []

    def start(*words):
        local = ["--host", "127.0.0.1", "--dashboard-address", "127.0.0.1:0", "--no-dashboard"]
        command = [sys.executable, "-m", "dask", *words, *local]
        processes.append(subprocess.Popen(command, cwd=home, stderr=subprocess.DEVNULL))

    try:
        start("scheduler", "--port", "0", "--scheduler-file", file := home / "scheduler.json")
        while not (file.exists() and file.read_text().endswith("}")):
            assert processes[0].poll() is None
            time.sleep(0.05)
        address = json.loads(file.read_text())["address"]
        for _ in range(2):
            start("worker", address, "--nthreads", "1", "--no-nanny", "--local-directory", home)
        with distributed.Client(address, set_as_default=False) as client:
            client.wait_for_workers(2, timeout=120)
        yield address, processes[1:]
    finally:
        for process in processes:
            process.kill()
            process.wait()


def test_killing_a_worker_changes_nothing(tmp_path, cluster):
    address, workers = cluster
    spec = [save(tmp_path, text, name) for name, text in FILES.items()][-1]
    experiment = Experiment(load(spec), sweeps={"kick": "2..3"}).validated()
    for name in FILES:
        (tmp_path / name).unlink()

    def progress(done, total):
        if done > total // 3:
            workers[0].kill()

    writing.write(tmp_path / "far", experiment, 1, 600, progress=progress, scheduler=address)
    writing.write(tmp_path / "near", experiment, 1, 600)
    assert workers[0].wait() == -9
    assert contents(tmp_path / "far") == contents(tmp_path / "near")


def test_a_fault_reads_as_it_does_locally(tmp_path, cluster):
    spec = save(
        tmp_path, locate("crib").read_text().replace("min(10, speed + kick)", "speed + kick")
    )
    far = call("run", spec, "--scheduler", cluster[0], status=1)
    assert far.stderr == call("run", spec, status=1).stderr


def test_workers_are_sent_the_plugin(tmp_path, cluster):
    save(tmp_path, PLUGIN, "dice.py")
    save(tmp_path, "world w extends crib\ngamma babybot = dice\nreplicates 2")
    words = [*COMMAND, "run", "study.world", "--plugin", "dice.py", "--format", "csv"]
    far = subprocess.check_output([*words, "--scheduler", cluster[0]], cwd=tmp_path)
    assert far == subprocess.check_output(words, cwd=tmp_path)
