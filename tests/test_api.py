"""The Python API gives what the commands give."""

import io
import json
import subprocess
import sys

import numpy as np
import pandas
import pyarrow.parquet
import pytest
from click.testing import CliRunner

import worldspec
from worldspec import Fault, SpecError, UsageError
from worldspec.cli.main import main

LEVER = """
world lever "A <script>alert(1)</script> [bold]lever"
param odds: real in 0..1 = 0.5
param pay[{left, right}]: real = [1, 2]
param lit: bool = false
entity rat {
  attribute food: real = 0
  motor press: {left, right} = left
  action { next food = if chance(odds) then pay[press] else 0 }
  sense fed = food > 1
}
gamma rat = q_learning(reward: food, explore: 0.3)
factor group { a, b }
protocol {
  phase first for 4 steps
  phase second for 3 trials { trial for 3 steps or until rat.food > 1 }
}
measure food = rat.food per step
measure best[p in {left, right}] = max(rat.food when rat.press == p) per phase
measure total = sum(rat.food) per run
claim "<b>some</b> food": total > 0
test "<i>rest</i> is left" { step expect rat.press == left }
"""
SPILL = "entity cup { attribute n: 0..2 = 0 rule fill { next n = n + 1 } }\n"
SPILL += "protocol { phase p for 5 steps }"


@pytest.fixture
def lever(tmp_path):
    (path := tmp_path / "lever.world").write_text(LEVER)
    return path


def command(*words):
    return CliRunner().invoke(main, list(map(str, words))).stdout


def read(source):
    text = dict.fromkeys(["group", "measure", "instance", "index", "phase"], "string")
    return pandas.read_csv(source, dtype=text, engine="python")


def test_importing_the_package_loads_nothing_else():
    code = "import sys, worldspec; print([m for m in sys.modules if 'worldspec.' in m], "
    code += "{'numpy', 'lark'} & sys.modules.keys()); worldspec.load('crib').run(); "
    code += "print({'pandas', 'gymnasium', 'rich', 'numba', 'click'} & sys.modules.keys())"
    printed = subprocess.run([sys.executable, "-c", code], capture_output=True, text=True).stdout
    assert printed == "[] set()\nset()\n"
    assert all(getattr(worldspec, name).__name__ == name for name in worldspec.__all__)


def test_rows_are_those_of_the_csv(lever):
    spec = worldspec.load(lever, sweeps={"odds": np.array([0.25, 1])}, settings={"pay": [0, 3]})
    found = spec.run(seed=3, replicates=2)
    words = ["run", lever, "--seed=3", "--replicates=2", "--sweep=odds=0.25,1", "--set=pay=[0, 3]"]
    expected = read(io.StringIO(command(*words, "--format=csv")))
    assert expected["value"].isna().any()
    pandas.testing.assert_frame_equal(found.to_pandas(), expected, check_exact=True)
    np.testing.assert_array_equal(found.to_numpy()["value"], expected["value"])
    assert found.to_numpy().dtype.names == tuple(expected)
    assert json.loads(json.dumps(found.to_dict())) == json.loads(command(*words, "--format=json"))


def test_a_folder_holds_the_same_tables(lever, tmp_path):
    spec, out = worldspec.load(lever, sweeps={"odds": "0.5..1 by 0.5"}), tmp_path / "out"
    held, written = spec.run(replicates=3), spec.run(replicates=3, out=out, parquet=True)
    assert held.to_arrow().equals(pyarrow.parquet.read_table(out / "data.parquet"))
    assert worldspec.open_results(out).to_arrow().equals(held.to_arrow())
    for name in ("summary", "curves"):
        for found in (held, written):
            table = getattr(found, name).to_pandas()
            pandas.testing.assert_frame_equal(table, read(out / f"{name}.csv"), check_exact=True)
    with pytest.raises(UsageError):
        spec.run(replicates=4, out=out)
    assert spec.run(replicates=4, out=out, existing="overwrite").data.runs == 16
    with pytest.raises(UsageError, match="now holds another run"):
        written.to_pandas()


def test_figures_and_reports_are_the_commands(lever, tmp_path):
    found = worldspec.load(lever).run(out=tmp_path / "run")
    [saved] = found.plot("total").save(tmp_path / "ours", "svg")
    command("plot", lever, "--measure=total", "--format=svg", "--out", tmp_path / "theirs")
    assert saved.read_bytes() == (tmp_path / "theirs" / saved.name).read_bytes()
    assert "data:image/png" in worldspec.load(lever).run().plot("total")._repr_html_()
    assert "&lt;script&gt;alert" in found.report().read_text(encoding="utf-8")


def test_python_values_become_choices():
    spec = worldspec.parse(LEVER, sweeps={"odds": [1e-5, 1]}, only={"group": "b"})
    assert spec.conditions == [{"group": "b", "odds": "1e-05"}, {"group": "b", "odds": "1.0"}]
    other = spec.vary(settings={"odds": 0.75, "lit": np.True_, "pay": {"left": -4, "right": 0}})
    subject = other.subject()
    assert (subject["odds"], subject["lit"], subject["pay"].tolist()) == (0.75, True, [-4, 0])
    assert spec.vary(only={"odds": 1.0}).subject()["odds"] == 1
    kicks = worldspec.load("crib", sweeps={"kick": range(1, 8, 3)}).conditions
    assert [each["kick"] for each in kicks] == ["1", "4", "7"]
    with pytest.warns(UserWarning, match="2 conditions, and this is the first"):
        spec.subject()


@pytest.mark.parametrize(
    ("call", "words"),
    [
        (lambda s: s.vary(settings={"odd": 1}), "did you mean `odds`"),
        (lambda s: s.vary(settings={"odds": None}), "cannot be a value"),
        (lambda s: s.vary(settings={"odds": np.nan}), "cannot be a value"),
        (lambda s: s.vary(only={"group": []}), "keeps no level"),
        (lambda s: s.run(seed=1.0), "whole number"),
        (lambda s: s.run(workers=0), "from 1 to"),
        (lambda s: s.run(parquet=True), "go with `out`"),
        (lambda s: s.run(rows=False).to_pandas(), "kept no rows"),
        (lambda s: s.run().report(), "with `out=`"),
        (lambda s: s.run().rows["vale"], "did you mean `value`"),
        (lambda s: s.trace(steps=range(0, 9, 2)), "must be a range"),
        (lambda s: s.trace(phase="third"), "no phase `third`"),
        (lambda s: s.subject()["rat.fod"], "did you mean `rat.food`"),
        (lambda s: s.subject()["rat.fed"], "before the first"),
        (lambda s: s.subject()["pay[up]"], "outside"),
        (lambda s: s.subject().step({"rat.press": "up"}), "`left` or `right`"),
        (lambda s: s.subject().step({"rat.press": ["left"] * 2}), "shape"),
        (lambda s: s.subject().step({"rat.food": 1}), "only motors"),
        (lambda s: s.subject().__setitem__("rat.food", np.inf), "cannot be inf"),
        (lambda s: worldspec.diff(s, s, seed=2), "go with `run=True`"),
        (lambda s: worldspec.load(LEVER), "use `parse`"),
        (lambda s: worldspec.load("crib", plugins="absent.py"), "no plug-in file"),
        (lambda s: worldspec.open_results("absent"), "is not a folder that"),
    ],
)
def test_a_wrong_call_says_what_is_wrong(call, words):
    with pytest.raises(UsageError, match=words):
        call(worldspec.parse(LEVER, only={"group": "a"}))


def test_errors_are_the_commands_diagnostics(tmp_path):
    (path := tmp_path / "bad.world").write_text(SPILL.replace("n + 1", "m + 1"))
    with pytest.raises(SpecError) as raised:
        worldspec.load(path)
    checked = worldspec.check(path)
    assert not checked and checked.errors == raised.value.diagnostics
    assert "next n = m + 1" in str(raised.value)
    assert str(raised.value) in command("check", path) and str(raised.value) in repr(checked)


def test_a_fault_can_be_found_replayed_and_traced(tmp_path):
    (path := tmp_path / "spill.world").write_text(SPILL)
    spec = worldspec.load(path)
    assert worldspec.check(path) and worldspec.check(path, deep=True).safety.outcome == "fault"
    assert not spec.check(deep=True)
    with pytest.raises(Fault, match=r"worldspec trace \S+spill\.world --seed 1") as raised:
        spec.run()
    assert raised.value.moment.step == 2
    with pytest.raises(Fault, match="out-of-domain"):
        list(spec.trace())
    assert "out-of-domain" in repr(spec.trace())
    subject = spec.subject()
    assert subject.step() and subject.step()
    for _ in range(2):
        with pytest.raises(Fault, match="step 2"):
            subject.step()


def test_tests_traces_and_diffs_are_the_commands(lever):
    def printed(*words):
        return json.loads(command(*words, "--format=json"))

    def plain(data):
        return json.loads(json.dumps(data))

    spec = worldspec.load(lever)
    assert spec.test() and [plain(spec.test().to_dict())] == printed("test", lever)
    assert not spec.vary(settings={"odds": 0}).test()
    trace = spec.vary(only={"group": "b"}).trace(replicate=2, steps=range(3, 7))
    expected = printed("trace", lever, "--only=group=b", "--replicate=2", "--steps=3..6")
    assert plain(list(trace)) == expected["records"]
    found = worldspec.diff(spec, spec.vary(settings={"odds": 0.9}), run=True)
    assert plain(found.to_dict()) == printed("diff", lever, ":odds=0.9", "--run")
    assert not found.same and worldspec.diff(lever, worldspec.parse(LEVER)).same


def test_what_is_shown_keeps_users_text_as_text(tmp_path):
    spec = worldspec.parse(LEVER, only={"group": "a"})
    (path := tmp_path / "bad.world").write_text("param x: bool = 3 # <script>")
    other = worldspec.parse(LEVER.replace("<b>some", "<u>some"), only={"group": "a"})
    for shown, words in [
        (spec.run(), "<script>alert(1)</script> [bold]lever"),
        (spec.test(), "<i>rest</i>"),
        (worldspec.check(path), "# <script>"),
        (worldspec.diff(spec, other), "<u>some"),
        (spec.trace(), "->"),
        (spec.run().rows, "rows in all"),
    ]:
        page = shown._repr_html_()
        assert words in repr(shown) and words.replace("<", "&lt;").replace(">", "&gt;") in page
        assert not any(tag in page for tag in ("<script", "<b>", "<i>", "<u>", "\x1b"))


def test_a_subject_left_alone_does_what_it_does_in_a_run():
    spec = worldspec.parse(LEVER, only={"group": "b"})
    rows = spec.run(seed=5, replicates=4).rows
    for replicate in range(4):
        subject, food = spec.subject(seed=5, replicate=replicate), []
        while subject.step():
            food.append(subject["rat.food"])
        own = (rows["measure"] == "food") & (rows["replicate"] == replicate)
        assert food == rows["value"][own].tolist()
        assert subject.look() == "over"


def test_a_look_shows_signals_and_endings_before_the_reset():
    subject = worldspec.parse(LEVER, only={"group": "a"}, settings={"odds": 1}).subject()
    for _ in range(5):
        subject.step({"rat.press": "left"})
    assert (subject.look(), subject.look(), subject["rat.fed"]) == ("choose", "choose", False)
    subject.step({"rat.press": "right"})
    assert (subject.look(), subject["rat.fed"], subject.moment.trial) == ("ended", True, 0)
    assert (subject.look(), subject["rat.food"], subject.moment.trial) == ("choose", 0, 1)


def test_stepping_the_crib_by_hand_gives_its_tested_values():
    subject = worldspec.load("crib").subject(mechanisms=False, protocol=False)
    speeds = []
    for move in ["up", "up", "down", "down", "up", "down", "up", "still", "still"]:
        subject.step({"babybot.move[right_foot]": move})
        speeds.append(subject["mobile.speed"])
    assert speeds == [0, 3, 2, 4, 6, 8, 10, 10, 9]
    subject["mobile.speed"] = 4
    subject.step()
    assert (subject["mobile.speed"], subject["mobile.movement"]) == (3, "slower")
    assert subject["babybot.height"].tolist() == ["middle"] * 3 + ["middle"]

    learner = worldspec.load("crib").subject()
    learner.step({"babybot.move": ["still", "still", "still", "up"]})
    learner.step()
    chance = learner["babybot.weight[(still, still, still, up)]"] / learner["babybot.weight"].sum()
    assert chance == pytest.approx(0.102132, abs=1e-6)


def test_instances_are_named_as_in_a_spec():
    subject = worldspec.load("prisoners_dilemma", only={"opponent": "twin"}).subject()
    subject.step({"player[2].move": "defect"})
    assert (subject["player.gain"].tolist(), subject["player[2].gain"]) == ([0, 5], 5)
    subject.step()
    assert subject["player.move"].tolist() == ["defect", "cooperate"]


def test_a_class_is_a_plug_in():
    code = """
import worldspec
class Last(worldspec.Plugin):
    declaration = "mechanism last_command in python { param reward: real }"
    def choose(self, m):
        return m.commands[-1]
text = "entity e { motor m: 0..4 = 0 } gamma e = last_command(reward: 0)"
text += " protocol { phase p for 2 steps } measure m = sum(e.m) per run"
print(worldspec.parse(text, plugins=[Last]).run().summary["mean"])
"""
    done = subprocess.run([sys.executable, "-c", code], capture_output=True, text=True)
    assert done.stdout == "[8.]\n", done.stderr
