"""The `list` and `fmt` commands. The layout itself is tested in test_format.py."""

import os
import subprocess
import sys

import pytest
import yaml
from click.testing import CliRunner

from worldspec.cli.main import COMMANDS, main
from worldspec.dsl import catalogue
from worldspec.dsl.loading import read_file
from worldspec.mechanisms import registry
from worldspec.paths import GRAMMAR

UNTIDY, TIDY = "param  größe:int=1 # cm\n".encode(), "param größe: int = 1  # cm\n".encode()


def call(*words, stdin=None):
    words = list(map(str, words))
    return CliRunner().invoke(main, words, stdin, {"COLUMNS": "80"}, catch_exceptions=False)


def test_list_has_everything_that_is_shipped_with_a_title():
    lines = call("list").stdout.splitlines()
    titled = {line.split()[0] for line in lines if line[:2] == "  " and len(line.split()) > 1}
    assert titled >= {*catalogue.files(), *registry.names()}
    assert max(map(len, lines)) <= 80


def test_list_shows_one_in_full():
    assert call("list", "crib").stdout == read_file(catalogue.files()["crib"]).text
    operant = call("list", "operant").stdout
    assert "  reward: bool  (required)\n      Whether the last command was rewarded." in operant
    wrong = call("list", "operent")
    assert wrong.exit_code == 2 and "did you mean `operant`?" in wrong.stderr


@pytest.mark.parametrize("words", [["list"], ["fmt", "--check", "-"]])
def test_no_heavy_library_is_loaded(words):
    command = [sys.executable, "-X", "importtime", "-m", "worldspec", *words]
    done = subprocess.run(command, capture_output=True, text=True, input="", check=True)
    loaded = {line.rpartition("|")[2].strip() for line in done.stderr.splitlines()}
    assert loaded & {"lark", "numpy", "numba", "llvmlite", "scipy", "pygls"} == {"lark"}


def test_fmt_lays_out_a_folder_and_goes_on_past_a_bad_file(tmp_path):
    (tmp_path / "inner").mkdir()
    files = {"a.world": b"param ) 1", "inner/b.world": UNTIDY, "c.txt": UNTIDY, "d.world": b"\xff"}
    for name, content in files.items():
        (tmp_path / name).write_bytes(content)
    result = call("fmt", tmp_path)
    assert result.exit_code == 1
    assert "a.world:1:7" in result.stderr and "not UTF-8" in result.stderr
    after = {name: (tmp_path / name).read_bytes() for name in files}
    assert after == files | {"inner/b.world": TIDY}


def test_fmt_check_changes_nothing(tmp_path):
    (file := tmp_path / "a.world").write_bytes(UNTIDY)
    result = call("fmt", "--check", file)
    assert (result.exit_code, result.stdout) == (1, f"would change: {file}\n")
    assert file.read_bytes() == UNTIDY
    assert call("fmt", file).exit_code == 0
    written = file.stat()
    assert call("fmt", "--check", file).exit_code == call("fmt", file).exit_code == 0
    assert file.stat().st_ino == written.st_ino


@pytest.mark.parametrize("mark", [b"", b"\xef\xbb\xbf"])
@pytest.mark.parametrize("end", [b"\n", b"\r\n"])
def test_fmt_of_standard_input_keeps_the_mark_and_line_ends(mark, end):
    untidy, tidy = (mark + each.replace(b"\n", end) for each in (UNTIDY, TIDY))
    assert call("fmt", "-", stdin=untidy).stdout_bytes == tidy
    assert [call("fmt", "--check", "-", stdin=each).exit_code for each in (untidy, tidy)] == [1, 0]


def test_fmt_keeps_permissions_and_symbolic_links(tmp_path):
    (file := tmp_path / "a.world").write_bytes(UNTIDY)
    file.chmod(0o640)
    (link := tmp_path / "link.world").symlink_to(file)
    assert call("fmt", link).exit_code == 0
    assert (link.is_symlink(), file.read_bytes(), file.stat().st_mode & 0o777) == (
        True,
        TIDY,
        0o640,
    )


def test_a_failed_write_loses_nothing(tmp_path, monkeypatch):
    def full(handle):
        raise OSError(28, "No space left on device")

    (file := tmp_path / "a.world").write_bytes(UNTIDY)
    monkeypatch.setattr(os, "fsync", full)
    result = call("fmt", file)
    assert result.exit_code == 2 and "No space left" in result.stderr
    assert (list(tmp_path.iterdir()), file.read_bytes()) == ([file], UNTIDY)


def test_fmt_does_not_take_a_name_for_a_shipped_spec(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    assert call("fmt", "--check", "crib").exit_code == 2


def test_the_hooks_run_commands_that_exist():
    hooks = yaml.safe_load((GRAMMAR.parent / ".pre-commit-hooks.yaml").read_text())
    assert {hook["entry"].removeprefix("worldspec ") for hook in hooks} == {"check", "fmt"} & {
        *COMMANDS
    }
