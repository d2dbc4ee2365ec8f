"""The `check` command: exit codes, JSON, and several files at once."""

import subprocess
import sys

from .running import as_json, call, save

WRONG = "entity e { attribute x: 0..1 = 0 rule r { next x = y } }"
IDLE = "param spare: int = 0 entity e { attribute x: 0..1 = 0 }"
RISKY = "param top: 0..9 = 1 entity e { attribute x: 0..1 = 0 rule r { next x = top } }"


def test_a_sound_spec_passes():
    assert call("check", "crib").stdout == "checked 1 spec: no errors\n"
    assert as_json("check", "crib") == []


def test_an_error_has_its_place_in_json(tmp_path):
    path = save(tmp_path, f"\n{WRONG}")
    [found] = as_json("check", path, status=1)
    expected = {"severity": "error", "code": "unknown-name", "file": str(path), "line": 2}
    assert found.items() >= (expected | {"column": WRONG.rindex("y") + 1}).items()


def test_a_warning_fails_only_a_strict_check(tmp_path):
    assert "no errors, 1 warning" in call("check", save(tmp_path, IDLE)).stdout
    call("check", "--strict", tmp_path, status=1)


def test_one_bad_file_does_not_hide_the_others(tmp_path):
    save(tmp_path, "entity {", "a.world")
    (tmp_path / "b.world").write_bytes(b"\xff")
    save(tmp_path, IDLE, "c.world")
    found = as_json("check", tmp_path / "absent.world", tmp_path, status=2)
    assert [each["file"][-7:] for each in found] == ["a.world", "b.world", "c.world"]


def test_a_file_that_several_specs_reach_reports_once(tmp_path):
    save(tmp_path, WRONG, "base.world")
    (tmp_path / "more").mkdir()
    save(tmp_path, 'world a extends "base.world"', "a.world")
    save(tmp_path, 'world b extends "../base.world"', "more/b.world")
    assert call("check", tmp_path, status=1).stdout.endswith("checked 3 specs: 1 error\n")


def test_settings_are_checked(tmp_path):
    assert as_json("check", "crib", "--set", "kick=11", status=1)[0]["code"] == "out-of-domain"
    assert "did you mean `kick`" in call("check", "crib", "--set", "kik=1", status=2).stderr


def test_a_deep_check_gives_its_verdict_and_test(tmp_path):
    path = save(tmp_path, RISKY)
    assert "does not cover mechanisms" in " ".join(call("check", "--deep", path).stdout.split())
    fault, verdict = as_json("check", "--deep", path, "--set", "top=2", status=1)
    assert (fault["code"], verdict["code"]) == ("out-of-domain", "deep-fault")
    save(tmp_path, f"{RISKY}\n{verdict['test']}")
    assert "out-of-domain" in call("test", path, status=1).output


def test_a_plain_check_loads_no_heavy_library():
    command = [sys.executable, "-X", "importtime", "-m", "worldspec", "check", "merkus"]
    loaded = subprocess.run(command, capture_output=True, text=True, check=True).stderr
    assert "worldspec.dsl.warnings" in loaded
    assert not [name for name in ("numpy", "llvmlite", "numba", "rich") if f" {name}" in loaded]
