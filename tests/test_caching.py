"""The cache of parsers and machine code may be shared, damaged, read-only or missing."""

import os
import subprocess
import sys
from pathlib import Path

import pytest

from worldspec import caching
from worldspec.caching import cached

SPEC = """entity e { attribute x: int = 1  rule double { next x = 2 * x } }
protocol { phase a for 10 steps }
measure x = last(e.x) per run"""
SCRIPT = "import sys, measuring; print(measuring.series_of(sys.argv[1])['x'])"


def run_at_once(folder, count=1):
    """Each in a process of its own, since one that has loaded some code does not look again."""
    processes = [
        subprocess.Popen(
            [sys.executable, "-c", SCRIPT, SPEC],
            cwd=Path(__file__).parent,
            env={**os.environ, "WORLDSPEC_CACHE": str(folder)},
            stdout=subprocess.PIPE,
            stderr=subprocess.STDOUT,
            text=True,
        )
        for _ in range(count)
    ]
    assert [each.communicate()[0] for each in processes] == ["[1024.0]\n"] * count


def entries(folder):
    return {path: path.read_bytes() for path in folder.rglob("*") if path.is_file()}


def test_processes_share_a_new_cache_and_mend_a_damaged_one(tmp_path):
    folder = tmp_path / "not" / "there"
    run_at_once(folder, 2)
    sound = entries(folder)
    assert len(sound) == 2, "the parser and the code, and no drafts"
    for path, content in sound.items():
        path.write_bytes(content[:100] + bytes(len(content) - 100))
    run_at_once(folder, 2)
    assert all(any(content[100:]) for content in entries(folder).values())
    written = {path: path.stat().st_mtime_ns for path in sound}
    run_at_once(folder)
    assert {path: path.stat().st_mtime_ns for path in entries(folder)} == written


def test_a_run_needs_no_cache(tmp_path):
    (tmp_path / "file").touch()
    run_at_once(tmp_path / "file" / "cache")


@pytest.fixture
def folder(tmp_path, monkeypatch):
    monkeypatch.setenv("WORLDSPEC_CACHE", str(tmp_path))
    assert cached("kind", "key", lambda: b"first") == b"first"
    return tmp_path


def test_an_entry_is_found_by_its_kind_and_key(folder):
    assert cached("kind", "key", lambda: b"second") == b"first"
    assert cached("kind", "other", lambda: b"second") == b"second"
    assert cached("other", "key", lambda: b"third") == b"third"


@pytest.mark.parametrize(
    "damage",
    [lambda old: b"", lambda old: old[:32], lambda old: old[:-1] + b"?", lambda old: old + b"!"],
    ids=["emptied", "cut short", "changed", "lengthened"],
)
def test_a_damaged_entry_is_built_again(folder, damage):
    [(path, content)] = entries(folder).items()
    path.write_bytes(damage(content))
    assert cached("kind", "key", lambda: b"second") == b"second"
    assert cached("kind", "key", lambda: b"third") == b"second"


def test_a_read_only_cache_is_read_and_left_alone(folder, monkeypatch):
    def refuse(*_):
        raise PermissionError

    # File modes would not stop a test that runs as root.
    monkeypatch.setattr(Path, "write_bytes", refuse)
    assert cached("kind", "key", lambda: b"second") == b"first"
    assert cached("kind", "other", lambda: b"second") == b"second"
    assert len(entries(folder)) == 1


def test_the_cache_does_not_grow_without_end(folder, monkeypatch):
    monkeypatch.setattr(caching, "_KEPT", 3)
    for number in range(20):
        cached("kind", str(number), lambda: b"content")
        assert 1 <= len(entries(folder)) <= 6
