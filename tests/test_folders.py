"""Output folders: repeating, loading, interrupting and resuming a run."""

import resource
import shutil
import signal
import subprocess
import sys

import numpy as np
import pytest
import yaml

from worldspec.analysis import results
from worldspec.analysis.output import folders, writing
from worldspec.analysis.records import results_record
from worldspec.dsl.diagnostics import UsageError
from worldspec.dsl.experiment import Experiment
from worldspec.dsl.loading import load

from .running import COMMAND, call, contents, save, start, wait_for_rows

FILES = {
    "library.world": "define twice(v: real) = 2 * v\ndefine scaled(v: real) = twice(v)",
    "items.csv": "size\n1.5\n2.5\n",
    "base.world": """
        world base extends crib
        use "library.world"
        data items from "items.csv" { size: real }
        define twice(v: real) = 100 * v
        entity noise {
          attribute x: real = 0
          rule vary { next x = normal(0,1) + scaled(sum(items.size)) }
        }
        measure level = mean(noise.x when noise.x > 8) per 40 steps
        measure overall = level
    """,
    "my study.world": """
        world study "A study" extends "base.world"
        factor arm {a, b {set tied = left_foot}, c}
        claim "=1+1": level*2 for a > level*2 for b by t test
    """,
}
CHOICES = ["--seed", 5, "--replicates", 70, "--sweep", "kick=2,3", "--only", "arm=a,b"]
LONG = ["run", "crib", "--replicates", 6000, "--workers", 1]
PLUGIN = """
from pathlib import Path
from worldspec.mechanisms.plugins import Plugin

Path("ran").touch()

class Dice(Plugin):
    declaration = "mechanism dice in python {}"

    def choose(self, m):
        return m.commands[m.random.integers(len(m.commands))]
"""


@pytest.fixture
def study(tmp_path):
    (tmp_path / "sources").mkdir()
    return [save(tmp_path / "sources", text, name) for name, text in FILES.items()][-1]


@pytest.fixture(scope="module")
def unbroken(tmp_path_factory):
    call(*LONG, "--out", folder := tmp_path_factory.mktemp("unbroken"))
    return contents(folder)


def interrupt(folder, experiment, after, **options):
    def progress(done, total):
        if done >= after:
            raise KeyboardInterrupt

    with pytest.raises(KeyboardInterrupt):
        writing.write(folder, experiment, 1, 300, progress=progress, **options)


@pytest.mark.parametrize("flags", [[], ["--parquet"]])
def test_a_run_is_repeated_from_its_folder_alone(tmp_path, study, flags):
    shown = call("run", study, *CHOICES, *flags, "--out", tmp_path / "first").stdout
    printed = call("run", study, *CHOICES, "--format", "csv").stdout_bytes
    shutil.rmtree(study.parent)
    moved = (tmp_path / "first").rename(tmp_path / "moved")
    assert call("run", moved, "--out", tmp_path / "second").stdout == shown
    assert call("run", moved, "--format", "csv").stdout_bytes == printed
    assert contents(tmp_path / "second") == contents(moved)
    manifest = yaml.safe_load((moved / "manifest.yaml").read_text())
    assert (manifest["format"], manifest["seed"]) == (1, 5)
    assert manifest["parameters"]["kick"] == [2, 3]
    assert manifest["versions"]["numpy"] == np.__version__
    assert ",'=1+1," in (moved / "claims.csv").read_text()


@pytest.mark.parametrize("change", [["--set", "kick=1"], ["--sweep", "kick=1,2"]])
def test_a_claim_about_an_overridden_sweep_survives(tmp_path, change):
    text = 'world w extends crib\nsweep kick = 3..4\nclaim "c" for kick = 3: movements > 0'
    assert "not run" in call("run", save(tmp_path, text), *change, "--out", tmp_path / "a").stdout
    call("run", tmp_path / "a", "--out", tmp_path / "b")
    assert contents(tmp_path / "a") == contents(tmp_path / "b")


@pytest.mark.parametrize("parquet", [False, True])
def test_results_load_as_they_were(tmp_path, study, parquet):
    experiment = Experiment(load(study), sweeps={"kick": "2..3"}).validated()
    fresh = results.run(experiment, 4, 3, keep_rows=True)
    writing.write(tmp_path / "out", experiment, 4, 3, parquet=parquet)
    loaded = folders.load_results(tmp_path / "out", rows=True)
    assert results_record(loaded) == results_record(fresh)
    assert loaded.verdicts == fresh.verdicts
    assert list(loaded.rows) == list(fresh.rows)
    for name, column in fresh.rows.items():
        np.testing.assert_array_equal(loaded.rows[name], column, strict=True)


def test_the_tables_agree_with_the_rows(tmp_path, study):
    pandas = pytest.importorskip("pandas")
    call("run", study, "--out", out := tmp_path / "out")
    data, summary, curves = (
        pandas.read_csv(out / f"{name}.csv").query("measure == 'movements'")
        for name in ("data", "summary", "curves")
    )
    keys = ["arm", "phase", "index"]
    subjects = data.groupby([*keys, "replicate"]).value.mean().reset_index()
    for table, rows, by in [(summary, subjects, keys), (curves, data, [*keys, "period"])]:
        expected = rows.groupby(by).value.agg(["mean", "sem", "count"])
        np.testing.assert_allclose(table.set_index(by).sort_index()[["mean", "se", "n"]], expected)


def test_nothing_is_overwritten_unasked(tmp_path):
    call("run", "crib", "--out", out := tmp_path / "out")
    save(out, "mine", "notes.txt")
    before = contents(out)
    assert "--overwrite" in call("run", "crib", "--seed", 2, "--out", out, status=2).stderr
    assert "seed" in call("run", "crib", "--seed", 2, "--out", out, "--resume", status=2).stderr
    call("run", "crib", "--out", out, "--resume")
    assert contents(out) == before
    call("run", "crib", "--seed", 2, "--out", out, "--overwrite", "--parquet")
    assert contents(out).keys() ^ before.keys() == {"data.csv", "data.parquet"}
    save(tmp_path, "mine", "data.csv")
    assert (
        "not from a run" in call("run", "crib", "--out", tmp_path, "--overwrite", status=2).stderr
    )
    assert (tmp_path / "data.csv").read_text() == "mine"


def test_a_spec_hides_a_folder_of_its_name(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    call("run", "crib", "--seed", 9, "--out", "crib")
    assert "seed 1" in call("run", "crib").stdout
    assert "seed 9" in call("run", "crib/").stdout


@pytest.mark.parametrize(
    ("name", "text", "message"),
    [
        ("spec.world", "world other extends crib", "has changed"),
        ("manifest.yaml", "format: 2", "format 2"),
        ("manifest.yaml", "format: 1\nseed: []", "damaged"),
    ],
)
def test_an_edited_folder_is_not_repeated(tmp_path, name, text, message):
    call("run", "crib", "--out", tmp_path)
    save(tmp_path, text, name)
    assert message in call("run", tmp_path, status=2).stderr


@pytest.mark.parametrize("parquet", [False, True])
@pytest.mark.parametrize("damage", [None, "journal", "rows.part"])
def test_resuming_gives_the_same_bytes(tmp_path, study, parquet, damage):
    experiment, whole, out = Experiment(load(study)).validated(), tmp_path / "a", tmp_path / "b"
    writing.write(whole, experiment, 1, 300, parquet=parquet)
    interrupt(out, experiment, 500, parquet=parquet)
    assert {path.name for path in out.iterdir()} == {".lock", "spec.world", "inputs", "unfinished"}
    with pytest.raises(UsageError, match="not finished"):
        folders.load_results(out)
    if damage:
        with (out / "unfinished" / damage).open("r+b") as file:
            file.seek(file.seek(0, 2) // 2)
            file.write(b"\xff" * 9)
    call("run", out, "--resume")
    assert contents(out) == contents(whole)


def test_resuming_does_no_job_twice(tmp_path, monkeypatch):
    experiment, ran, run = Experiment(load("crib")).validated(), [], results.Runner.run
    interrupt(tmp_path, experiment, 150)
    monkeypatch.setattr(
        results.Runner, "run", lambda self, job, build: ran.append(job) or run(self, job)
    )
    writing.write(tmp_path, experiment, 1, 300, existing="resume")
    assert 0 < sum(job.count for job in ran) <= 150


@pytest.mark.parametrize("name", ["library.world", "items.csv"])
def test_resuming_refuses_a_changed_spec(tmp_path, study, name):
    interrupt(out := tmp_path / "out", Experiment(load(study)).validated(), 1)
    before = contents(out)
    save(study.parent, FILES[name].replace("2", "3"), name)
    refusal = call("run", study, "--replicates", 300, "--out", out, "--resume", status=2)
    assert "has changed" in refusal.stderr
    assert contents(out) == before


@pytest.mark.parametrize(("sent", "status"), [(signal.SIGINT, 130), (signal.SIGKILL, -9)])
def test_a_signal_and_a_second_process_do_no_harm(tmp_path, unbroken, sent, status):
    # A shell's background jobs inherit an ignored SIGINT.
    hear = lambda: signal.signal(signal.SIGINT, signal.SIG_DFL)  # noqa: E731
    with start(*LONG, "--out", tmp_path, preexec_fn=hear) as process:
        wait_for_rows(process, tmp_path)
        process.send_signal(signal.SIGSTOP)
        try:
            for flag in ("--resume", "--overwrite"):
                assert "another run" in call(*LONG, "--out", tmp_path, flag, status=2).stderr
        finally:
            process.send_signal(sent)
            process.send_signal(signal.SIGCONT)
        assert process.wait() == status
    assert not folders.is_finished(tmp_path)
    call("run", "crib", "--replicates", 6000, "--out", tmp_path, "--resume")
    assert contents(tmp_path) == unbroken


def test_running_out_of_room_does_no_harm(tmp_path, unbroken):
    def limit():
        resource.setrlimit(resource.RLIMIT_FSIZE, (5_000_000, 5_000_000))

    with start(*LONG, "--out", tmp_path, preexec_fn=limit) as process:
        assert "--resume" in process.stderr.read()
        assert process.wait() == 2
    call("run", tmp_path, "--resume")
    assert contents(tmp_path) == unbroken


def test_a_stored_plugin_runs_only_when_named(tmp_path):
    def run(*words):
        return subprocess.run([*COMMAND, "run", *words], cwd=tmp_path, capture_output=True)

    save(tmp_path, PLUGIN, "dice.py")
    save(tmp_path, "world w extends crib\ngamma babybot = dice\nreplicates 2")
    assert run("study.world", "--plugin", "dice.py", "--out", "a").returncode == 0
    for name in ("ran", "dice.py", "study.world"):
        (tmp_path / name).unlink()
    assert b"--plugin a/plugins/dice.py" in run("a").stderr
    assert folders.load_results(tmp_path / "a").runs == 2
    assert not (tmp_path / "ran").exists()
    run("a", "--plugin", "a/plugins/dice.py", "--out", "b")
    assert contents(tmp_path / "a") == contents(tmp_path / "b")


@pytest.mark.parametrize(
    ("module", "words", "extra"),
    [("pyarrow.parquet", ["--parquet"], "parquet"), ("distributed", ["--scheduler", "x"], "dask")],
)
def test_a_missing_extra_is_named(tmp_path, monkeypatch, module, words, extra):
    monkeypatch.setitem(sys.modules, module, None)
    [line] = call("run", "crib", "--out", tmp_path / "out", *words, status=2).stderr.splitlines()
    assert f"worldspec[{extra}]" in line
    assert not (tmp_path / "out").exists()
