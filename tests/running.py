"""Calls the command line, in this process or in another, for the tests of `run` and `test`."""

import csv
import io
import json
import subprocess
import sys
import time

from click.testing import CliRunner

from worldspec.cli.main import main

COMMAND = [sys.executable, "-m", "worldspec"]


def call(*words, status=0):
    result = CliRunner(env={"COLUMNS": "80"}).invoke(
        main, list(map(str, words)), catch_exceptions=False
    )
    assert result.exit_code == status, result.output
    return result


def as_json(*words, status=0):
    def refuse(constant):
        raise AssertionError(f"{constant} is not JSON")

    return json.loads(call(*words, "--format", "json", status=status).stdout, parse_constant=refuse)


def as_rows(*words):
    return list(csv.DictReader(io.StringIO(call(*words, "--format", "csv").stdout)))


def save(folder, text, name="study.world"):
    (folder / name).write_text(text, encoding="utf-8")
    return folder / name


def contents(folder):
    return {str(p.relative_to(folder)): p.read_bytes() for p in folder.rglob("*") if p.is_file()}


def start(*words, **options):
    pipes = {"stdout": subprocess.DEVNULL, "stderr": subprocess.PIPE, "text": True}
    return subprocess.Popen([*COMMAND, *map(str, words)], **pipes | options)


def wait_for_rows(process, folder):
    """Until a run that another process is writing has some chunks on disk."""
    journal = folder / "unfinished" / "journal"
    while not (journal.exists() and journal.stat().st_size):
        assert process.poll() is None, process.stderr.read()
        time.sleep(0.002)
