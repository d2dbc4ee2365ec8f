"""`worldspec diff` as a user calls it: sides, formats, git, `--run` and `--deep`."""

import json
import math
import os
import shutil
import statistics
import subprocess
import sys
from pathlib import Path

import pytest
from click.testing import CliRunner

from worldspec.cli.main import main
from worldspec.dsl.experiment import Experiment
from worldspec.dsl.loading import load, shipped
from worldspec.interpreter.tracing.records import Change
from worldspec.interpreter.tracing.tracer import Tracer

CRIB = shipped()["crib"].read_text()
COIN = """
param bias: real in 0..1 = 0.5
param wait: int = 20
entity coin {
  attribute heads: bool = false
  attribute tosses: int = 0
  rule toss { next heads = chance(bias) }
  rule tally { next tosses = tosses + 1 }
}
protocol { phase play for wait steps }
measure share = mean(coin.heads) per phase
measure total = last(coin.tosses) per phase
claim "mostly heads": share > 0.7
"""
needs_git = pytest.mark.skipif(not shutil.which("git"), reason="git is not installed")


@pytest.fixture(autouse=True)
def in_empty_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def call(*arguments):
    return CliRunner().invoke(main, arguments, catch_exceptions=False)


def diff(*arguments):
    return call("diff", *arguments)


def data(*arguments):
    return json.loads(diff(*arguments, "--format", "json").stdout)


def summaries(*arguments):
    return [each["summary"] for each in data(*arguments)["changes"]]


def write(name, text):
    Path(name).parent.mkdir(exist_ok=True)
    Path(name).write_text(text)
    return name


def git(*arguments):
    who = ["-c", "user.name=Test", "-c", "user.email=test@example.invalid"]
    env = {"PATH": os.environ["PATH"], "GIT_CONFIG_NOSYSTEM": "1", "HOME": os.getcwd()}
    env |= {name: os.environ[name] for name in ["PYTHONPATH"] if name in os.environ}
    done = subprocess.run(["git", *who, *arguments], capture_output=True, text=True, env=env)
    assert done.returncode == 0, done.stderr
    return done.stdout


def test_exit_codes_are_those_of_diff():
    assert diff("crib", write("copy.world", CRIB)).exit_code == 0
    assert diff("crib", "crib:kick=4").exit_code == 1
    invalid = diff("crib", write("bad.world", "param x: bool = 3"))
    assert (invalid.exit_code, invalid.stdout) == (2, "")
    assert "in bad.world" in invalid.stderr


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["crib"], "name two sides"),
        (["crib", "nothing"], "neither a file nor"),
        (["crib", "crib:kik=4"], "did you mean `kick`"),
        (["crib", "crib:kick"], "give `kick` a value"),
        (["crib", "crib:kick=11"], "in crib:kick=11"),
        (["crib", "crib:kick=1,kick=2"], "given twice"),
        (["merkus", ":cousal"], "did you mean `causal`"),
        ([":kick=4", "crib"], "name a spec before the colon"),
        (["crib", "."], "folder"),
        (["crib", "crib", "--seed", "2"], "goes with `--run`"),
        (["crib", "crib", "--ignore", "x"], "goes with `--deep`"),
        (["--git", "crib", "crib"], "for git to call"),
    ],
)
def test_a_wrong_call_is_explained(arguments, message):
    result = diff(*arguments)
    assert result.exit_code == 2 and message in result.stderr


def test_ways_to_set_a_parameter_on_one_side():
    variant = write("a:b@c.world", "world strong extends crib set kick = 4")
    for sides in (["crib", "crib:kick=4"], ["crib", ":kick=4"], ["crib", "--set", "kick=4"]):
        assert summaries(*sides) == summaries("crib", variant) == ["kick: value 3 -> 4"]
    assert summaries("crib:kick=4", f"{variant}:tied=right_foot") == []
    assert summaries("crib", variant, "--set", "kick=5") == []


def test_an_output_folder_is_a_side_with_its_settings_and_seed():
    spec = write("coin.world", COIN)
    call("run", spec, "--set", "bias=0.9", "--seed", "7", "--replicates", "3", "--out", "first")
    write(spec, COIN.replace("int = 20", "int = 25"))
    assert summaries("first", f"{spec}:bias=0.9") == ["wait: value 20 -> 25"]
    found = data("first", ":bias=0.1", "--run")
    assert [each["summary"] for each in found["changes"]] == ["bias: value 0.9 -> 0.1"]
    assert (found["run"]["seed"], found["run"]["measures"][0]["n"]) == (7, 3)


def test_a_value_may_hold_commas():
    spec = write("a.world", "param p[0..1]: int = 0 param q: int = 0")
    assert summaries(spec, ":p=[1, 2],q=3") == ["p: value 0 -> [1, 2]", "q: value 0 -> 3"]


def test_three_variants_give_a_table():
    lines = diff("crib", ":kick=4", ":kick=5", "--format", "markdown").stdout.split("\n")
    assert [line for line in lines if line.startswith("| kick")] == ["| kick | 3 | 4 | 5 |"]


def test_users_text_stays_text():
    title = "[red]<b>*a*|`b`\x1b[2J"
    spec = write("a.world", f'world a extends crib test "{title}" {{ step }}')
    assert "[red]<b>*a*|`b`\ufffd[2J" in diff("crib", spec).stdout
    page = diff("crib", spec, "--format", "markdown").stdout
    assert '- test "\\[red\\]\\<b>\\*a\\*\\|\\`b\\`\ufffd\\[2J" added' in page
    assert data("crib", spec)["changes"][0]["name"] == title


def test_a_plain_diff_loads_no_heavy_library():
    code = """import sys
from worldspec.cli.main import main
try: main(["diff", "crib", "crib:kick=4"])
except SystemExit: print({"numpy", "llvmlite", "scipy", "numba"} & set(sys.modules))"""
    done = subprocess.run([sys.executable, "-c", code], capture_output=True, text=True)
    assert "1 change" in done.stdout and done.stdout.endswith("set()\n")


@needs_git
def test_a_revision_brings_its_own_base_and_data():
    write("lab/base.world", 'param k: int = 1 data d from "d.csv" { x: int }')
    write("lab/d.csv", "x\n1\n")
    spec = write("lab/top.world", 'world top extends "base.world"')
    git("init"), git("add", "."), git("commit", "-m", "First")
    assert diff(f"{spec}@HEAD", spec).exit_code == 0
    write("lab/base.world", 'param k: int = 2 data d from "d.csv" { x: int }')
    write("lab/d.csv", "x\n7\n")
    found = data(f"{spec}@HEAD@{{0}}", spec)["changes"]
    assert [each["summary"] for each in found] == ["k: value 1 -> 2", "data d: x[0] 1 -> 7"]
    assert found[0]["first"]["file"] == "lab/base.world@HEAD@{0}"
    assert summaries(f"{spec}@HEAD:k=2", spec) == ["data d: x[0] 1 -> 7"]
    assert "no revision `--help`" in diff(f"{spec}@--help", spec).stderr
    assert "not in revision HEAD" in diff("lab/new.world@HEAD", spec).stderr


@needs_git
def test_git_diff_can_use_it():
    write(".gitattributes", "*.world diff=worldspec\n")
    write("a.world", CRIB), write("b.world", COIN), write("c.world", "param gone: int = 1")
    git("init"), git("add", "."), git("commit", "-m", "First")
    git("config", "diff.worldspec.command", f'"{sys.executable}" -m worldspec diff --git --')
    write("a.world", CRIB.replace("speed: 0..10", "speed: 0..12"))
    write("b.world", COIN + "param broken\n")
    os.remove("c.world")
    shown = git("diff")
    assert "mobile.speed: domain 0..10 -> 0..12" in shown
    assert "compared as text" in shown and "+param broken" in shown
    assert "param gone removed" in shown


@pytest.mark.parametrize("seed", [1, 2, 3])
def test_a_harder_kick_parts_at_the_mobile_one_step_after_the_tied_foot_moves(seed):
    crib = Experiment(load("crib"))
    moved = next(
        record.moment.step
        for record in Tracer(crib, next(crib.conditions()), seed).records()
        for entry in record.entries
        if isinstance(entry, Change)
        and entry.variable.name == "babybot.height"
        and 3 in entry.cells
    )
    found = data("crib", "crib:kick=4", "--run", "--seed", str(seed), "--replicates", "2")
    parting = found["run"]["parting"]
    [gap] = parting["differences"]
    assert len(found["changes"]) == 1
    assert (parting["step"], parting["stage"], gap["what"]) == (
        moved + 1,
        "triggers",
        "mobile.speed",
    )
    assert (gap["first"]["value"], gap["second"]["value"]) == ("3", "4")
    assert gap["second"]["cause"].startswith("trigger mobile.pulled")
    assert parting["responsible"] == ["kick: value 3 -> 4"]


def test_a_spec_against_itself_differs_by_exactly_nothing():
    found = data("crib", "crib", "--run")
    assert found["same"] and found["run"]["parting"] is None
    rows = found["run"]["measures"]
    assert [(r["difference"], r["low"], r["high"], r["n"]) for r in rows] == [(0, 0, 0, 10)] * 8


def test_paired_differences_are_those_of_two_runs_and_a_claim_flips():
    spec = write("coin.world", COIN)

    def shares(bias):
        rows = call("run", spec, "--set", f"bias={bias}", "--format", "csv").stdout.split()
        return [float(row.split(",")[-1]) for row in rows if ",share," in row]

    gaps = [b - a for a, b in zip(shares(0.5), shares(0.9), strict=True)]
    mean, reach = statistics.mean(gaps), 2.262157 * statistics.stdev(gaps) / math.sqrt(10)
    found = data(spec, ":bias=0.9", "--run")["run"]
    share, total = found["measures"]
    assert [share[k] for k in ("difference", "low", "high")] == pytest.approx(
        [mean, mean - reach, mean + reach]
    )
    assert total["differing"] == 0
    assert found["flips"] == [
        {"title": "mostly heads", "where": "", "first": "fails", "second": "holds"}
    ]
    assert '"mostly heads": fails -> holds' in diff(spec, ":bias=0.9", "--run").stdout


def test_unmatched_levels_run_on_the_first_sides_subjects():
    spec = write("coin.world", COIN + "factor room {north, south}")
    found = data(f"{spec}:north", ":south", "--run")["run"]
    assert found["parting"] is None
    assert [each["differing"] for each in found["measures"]] == [0, 0]


def test_only_the_change_behind_the_parting_is_held_responsible():
    other = COIN.replace("tosses + 1", "tosses + 2").replace("int = 20", "int = 30")
    parting = data(write("a.world", COIN), write("b.world", other), "--run")["run"]["parting"]
    assert parting["responsible"] == ["rule coin.tally: next tosses = tosses + 1 -> tosses + 2"]


def test_a_longer_phase_parts_in_the_protocol():
    parting = data(write("a.world", COIN), ":wait=30", "--run")["run"]["parting"]
    assert (parting["step"], parting["stage"]) == (20, "protocol")
    assert parting["responsible"] == ["wait: value 20 -> 30"]


def test_renamed_things_are_still_compared():
    other = COIN.replace("total", "many").replace("play", "game").replace("tosses", "turns")
    found = data(write("a.world", COIN), write("b.world", other.replace("+ 1", "+ 2")), "--run")
    assert found["run"]["parting"]["differences"][0]["what"] == "coin.turns"
    assert {r["measure"]: r["difference"] for r in found["run"]["measures"]} == {
        "share": 0,
        "many": 20,
    }


def test_subjects_with_a_value_on_one_side_only_are_counted():
    spec = write("a.world", COIN + "measure first_head = latency(coin.heads) per phase")
    row = data(f"{spec}:bias=1", ":bias=0", "--run")["run"]["measures"][-1]
    assert (row["n"], row["unpaired"], row["difference"]) == (0, 10, None)


def test_a_fault_is_trouble():
    result = diff(
        write("a.world", COIN), write("b.world", COIN.replace("int = 0", "0..3 = 0")), "--run"
    )
    assert result.exit_code == 2 and "worldspec trace b.world" in result.stderr


SWING = CRIB[CRIB.index("let target") : CRIB.index("  }\n\n  rule friction")]
BOUNCE = """let free = place + heading * speed
    if free > 10 { next place = 20 - free  next heading = -heading }
    else if free < 0 { next place = -free  next heading = -heading }
    else { next place = free }
"""


def test_deep_proves_two_swing_rules_equal():
    spec = write("b.world", CRIB.replace(SWING, BOUNCE))
    found = data("crib", spec, "--deep")
    assert (found["deep"]["outcome"], found["same"]) == ("same", True)
    assert diff("crib", spec).exit_code == 1


def test_a_proof_about_the_world_does_not_excuse_another_learner():
    found = data("crib", write("b.world", CRIB.replace("floor: 0.01", "floor: 0.02")), "--deep")
    assert (found["deep"]["outcome"], found["same"]) == ("same", False)


def test_deep_finds_the_shortest_way_to_top_speed():
    spec = write("b.world", CRIB.replace("heading * speed", "heading * min(speed, 9)"))
    found = data("crib", spec, "--deep")
    # Kicks from step 0 give speeds of 3, 5, 7, 9 and 10 in steps 1 to 5. Step 6 swings by it.
    assert (found["deep"]["outcome"], len(found["deep"]["witness"])) == ("different", 7)
    assert not found["same"]


def test_trials_and_probes_part_at_a_reset_and_not_before():
    text = """entity box { attribute x: int = 0  action { next x = x + 1 } }
    protocol { phase p for 4 trials {
      probe for 2 steps { reset { next box.x = 7 } }
      trial for 3 steps { reset { next box.x = 1 } }
    } }
    measure end = last(box.x) per trial"""
    other = write("b.world", text.replace("= 7", "= 8").replace("x = 1", "x = 2"))
    parting = data(write("a.world", text), other, "--run")["run"]["parting"]
    [gap] = parting["differences"]
    assert (parting["step"], parting["trial"], parting["stage"]) == (3, 2, "between steps")
    assert (gap["what"], gap["first"]["value"], gap["second"]["value"]) == ("box.x", "1", "2")
