"""Traces: that they show the replicate that `run` ran, and how they show it."""

import json
import subprocess
import sys
import threading
from itertools import islice

import pytest
from click.testing import CliRunner

from worldspec.cli.main import main
from worldspec.dsl.experiment import Experiment
from worldspec.dsl.loading import load
from worldspec.dsl.source import Source
from worldspec.interpreter.runner import Job, Runner
from worldspec.interpreter.tracing.recorder import NEVER, Window
from worldspec.interpreter.tracing.records import Change
from worldspec.interpreter.tracing.tracer import Tracer

WALK = """
mechanism tally {
  param at: 0..9
  memory visits[0..9]: int = 0
  memory bonus: int = 0
  define share[i in 0..9] = visits[i] / sum(visits)
  update { next visits[at] = visits[at] + 1 }
  choose uniform(Choice)
  briefing gift(size: int) { next bonus = bonus + size }
}
param stride: 1..2 = 1
entity walker {
  attribute x: 0..9 = 0
  motor go: bool = false
  senses sound
  action { next x = min(9, x + stride) }
}
entity bell {
  attribute rings: int = 0
  trigger struck(force: 0..9) { next rings = rings + force }
  emit sound.ringing = rings > 0
}
link wire: walker.x -> bell.struck(walker.x)
gamma walker = tally(at: x)
trial walk(start: 0..9) for 3 steps { set walker.x = start }
protocol {
  phase warm for 2 steps
  brief walker.gift(4)
  phase train for 4 trials { trial walk(0)  probe walk(5) }
  forget walker.bonus
  phase cool for 2 steps { set stride = 2 }
}
view line[x in 0..9] {
  shade x == 9
  trail "." when x == walker.x
  draw "@" in red when x == walker.x
}
"""


@pytest.fixture
def trace(tmp_path):
    def invoke(text, *arguments):
        (tmp_path / "t.world").write_text(text, encoding="utf-8")
        words = ["trace", str(tmp_path / "t.world"), *arguments]
        return CliRunner().invoke(main, words, env={"COLUMNS": "80"}, catch_exceptions=False)

    return invoke


def tracer(text):
    experiment = Experiment(load(Source("t.world", text))).validated()
    return Tracer(experiment, next(experiment.conditions()))


def squeezed(result):
    return [" ".join(line.replace("─", " ").split()) for line in result.stdout.splitlines()]


def test_it_shows_the_replicate_that_run_ran():
    variant = "world v extends crib  factor group {a, b}  sweep kick = {2, 5}"
    experiment = Experiment(load(Source("v.world", variant))).validated()
    *_, condition = experiment.conditions()
    rows = Runner(experiment, 7, True).run(Job(condition, 0, 4)).measures["movements"].rows
    traced, seen = Tracer(experiment, condition, 7), []
    for replicate in (1, 3):
        blocks = [[0] * 4 for _ in range(50)]
        for record in traced.records(replicate):
            for entry in record.entries:
                if isinstance(entry, Change) and entry.variable.name == "babybot.height":
                    for limb in entry.cells:
                        blocks[record.moment.step // 6][limb] += 1
        assert blocks == rows.values[rows.replicate == replicate].tolist()
        seen.append(blocks)
    assert seen[0] != seen[1]


def test_each_change_has_its_cause(trace):
    assert squeezed(trace(WALK, "--steps", "1..2", "--trial", "0", "--draw", "never"))[1:] == [
        "before step 2",
        "has stride = 1",
        "walker has x = 2",
        "bell has rings = 1",
        "phase train",
        "train, trial 0: walk(start: 0)",
        "walker set x 2 -> 0",
        "2 bell trigger struck rings 1 -> 3 (link wire)",
        "walker senses bell.ringing = true",
        "is given at = 0",
        f"chooses go = {chosen_at(2)}",
        "action x 0 -> 1",
        "bell link wire fires bell.struck(force: 1)",
    ]


def chosen_at(step):
    experiment = Experiment(load(Source("t.world", WALK + "measure m = walker.go per step")))
    job = Job(next(experiment.conditions()), 0, 1)
    value = Runner(experiment, 1, True).run(job).measures["m"].rows.values[step, 0]
    return "true" if value else "false"


def test_boundaries_and_commands_are_shown(trace):
    lines = squeezed(trace(WALK))
    expected = [
        "start",
        "phase warm",
        "walker brief gift(size: 4)",
        "(5) closing look: timed out",
        "walker reset x 3 -> 0",
        "train, probe 1: walk(start: 5)",
        "end of the probe: all is as it was before",
        "train, trial 2: walk(start: 0)",
        "walker forget bonus",
        "set stride 1 -> 2",
        "8 walker senses bell.ringing = false",
        "action x 0 -> 2",
        "(10) closing look: end of the run",
    ]
    rest = iter(lines)
    assert [line for line in expected if line not in rest] == []


@pytest.mark.parametrize(
    "window",
    [Window(range(a, b)) for a, b in [(0, 1), (3, 4), (5, 6), (6, 8), (9, NEVER)]]
    + [Window(phase="cool"), Window(phase="train", trials=range(1, 3)), Window(trials=range(3, 4))],
)
def test_a_window_is_that_part_of_the_whole(window):
    def steps(records):
        return [
            (r.event, r.moment, repr(r.entries), [x.tolist() for x in r.pictures[0].layers])
            for r in records
            if r.pictures and r.moment.step in window.steps and window.covers_period(r.moment)
        ]

    traced = tracer(WALK)
    whole = steps(traced.records(memory=True, views=True))
    assert steps(traced.records(0, window, memory=True, views=True)) == whole
    assert traced.last_moment(0, window) == traced.learnt(0, window).moment == whole[-1][1]


def test_a_trail_lasts_through_its_trial(trace):
    drawn = [line for line in trace(WALK).stdout.splitlines() if line.startswith("│")]
    trial, probe = "│. . . @           ██│", "│          . . . @ ██│"
    assert drawn == ["│. . @             ██│", trial, probe, trial, probe, "│.   .   @         ██│"]


def test_a_wide_view_fits_the_screen_and_loses_no_mark(trace):
    spec = """protocol { phase p for 1 step }
    view v[x in 0..199, y in 0..5] { draw "@" when x == 199 and y == 5 }"""
    drawn = [line for line in trace(spec).stdout.splitlines() if line.startswith("│")]
    assert drawn == [f"│{' ' * 67}│", f"│{' ' * 66}@│"]


def test_play_in_a_pipe_draws_every_step(trace):
    assert trace(WALK, "--play", "--phase", "warm").stdout.count("┌ line, step") == 2


def test_what_has_been_learnt(trace):
    # Updates see x = 1 in `warm`, 0 to 3 in trial 0, 1 to 3 in trial 2, and 2 and 4 in `cool`.
    lines = squeezed(trace(WALK, "--learnt"))
    assert "visits = [1, 3, 3, 2, 1, 0, 0, 0, 0, 0]" in lines
    assert "share = [0.1, 0.3, 0.3, 0.2, 0.1, 0, 0, 0, 0, 0]" in lines
    assert "bonus = 4" in squeezed(trace(WALK, "--learnt", "--trial", "0"))
    assert "update visits[1] 0 -> 1" in squeezed(trace(WALK, "--memory", "--steps", "1"))
    first = trace(WALK, "--learnt", "--steps", "0")
    assert first.exit_code == 0 and "share" not in first.stdout and "visits" in first.stdout


MEMORIES = """
mechanism m {
  memory rare[0..999999, 0..999999]: real = 0 holding 10 cells
  memory seen[x in 0..20, y in 0..20]: bool = x in 3..4 and y == 7 or x == 3 and y == 8
  memory wide[a in 1..100, b in 1..100]: real = a - b / 1000
  update { next rare[5, 70000] = rare[5, 70000] + 0.5 }
  choose true
}
entity e[i in 1..2] { motor go: bool = false }
gamma e = m
protocol { phase p for 2 steps }
"""


def test_sparse_memory_maps_and_large_tables(trace):
    lines = squeezed(trace(MEMORIES, "--learnt", "--entity", "e[2]"))
    assert lines[2:12] == [
        "e[2]",
        "rare = 1 of 1,000,000,000,000 cells written",
        "[5, 70000] 1",
        "seen = a map, first index across: . false, # true",
        "3 4",
        "7 # #",
        "8 # .",
        "wide = 100 x 100 cells from 0.9 to 100, mean 50.45",
        "[100, 1] 100",
        "[100, 2] 100",
    ]
    assert lines[-1] == "[1, 100] 0.9"
    changes = squeezed(trace(MEMORIES, "--watch", "rare", "--entity", "e[1]"))
    assert "1 e[1] update rare[5, 70000] unset -> 0.5" in changes
    assert "e[1] update rare[5, 70000] 0.5 -> 1" in changes


CROWD = """entity bird[i in 1..30] { attribute x: int = i  rule fly { next x = x + 1 } }
entity rock { attribute y: int = 0 }
protocol { phase p for 2 steps }"""


def test_a_crowd_is_abridged_unless_asked_for(trace):
    assert "bird rule fly ... and 26 more" in squeezed(trace(CROWD))
    assert "bird[30] rule fly x 31 -> 32" in squeezed(trace(CROWD, "--full"))
    assert squeezed(trace(CROWD, "--entity", "bird[ 17 ]", "--steps", "1"))[2:] == [
        "bird[17] has x = 18",
        "1 bird[17] rule fly x 18 -> 19",
    ]


FAULTY = """entity a {
  attribute n: int = 0
  attribute x: 0..2 = 0
  rule tick { next n = n + 1 }
  action { next x = x + 1 }
}
protocol { phase p for 9 steps }"""


def test_a_fault_follows_the_part_of_its_step_that_ran(trace):
    result = trace(FAULTY)
    assert result.exit_code == 1
    assert squeezed(result)[-3:] == [
        "action x 1 -> 2",
        "2 a rule tick n 2 -> 3",
        "the run stops here",
    ]
    assert "out-of-domain" in result.stderr and "replicate 0, step 2" in result.stderr
    assert trace(FAULTY, "--steps", "..1").exit_code == 0
    assert "--steps 2" in trace(FAULTY, "--steps", "5..").stderr
    data = json.loads(trace(FAULTY, "--format", "json").stdout)
    assert [each["complete"] for each in data["records"][-2:]] == [True, False]
    assert (data["fault"]["line"], data["fault"]["moment"]["step"]) == (5, 2)


def test_json_has_plain_values(trace):
    data = json.loads(trace(WALK, "--format", "json", "--steps", "1", "--draw", "step").stdout)
    step = data["records"][-1]
    assert (step["event"], step["step"], step["phase"], data["fault"]) == ("step", 1, "warm", None)
    assert step["facts"][0]["changes"] == [{"name": "rings", "before": 0, "after": 1}]
    assert step["facts"][1] == {
        "kind": "sensed",
        "entity": "walker",
        "values": {"bell.ringing": True},
    }
    assert step["views"] == {"line": [". . @             ██"]}


@pytest.mark.parametrize(
    ("spec", "arguments", "code", "message"),
    [
        (WALK, "--steps 50..", 0, "no step matches: the run ends at step 10"),
        (WALK, "--phase train --trial 9", 0, "`train` ends at step 11, in train, probe 3"),
        (CROWD, "--entity rock", 0, "nothing happened to rock"),
        (CROWD, "--learnt", 0, "no mechanism has any memory"),
        (CROWD, "--play", 0, "declares no `view`"),
        (CROWD + " factor f {a, b}", "", 0, "first of 2 conditions"),
        (WALK, "--entity walkr", 2, "did you mean `walker`?"),
        (CROWD, "--entity bird[31]", 2, "there is no `bird[31]`"),
        (WALK, "--watch walker.x", 2, "--entity walker --watch x"),
        (WALK, "--watch share", 2, "only `--learnt` shows"),
        (FAULTY, "--learnt", 1, "replicate 0, step 2"),
        (WALK, "--phase trian", 2, "did you mean `train`?"),
        (WALK, "--phase warm --trial 0", 2, "`warm` has no trials"),
        (WALK, "--steps 5..2", 2, "write 2..5"),
        (WALK, "--steps 1-2", 2, "such as 10..20"),
        ("entity e {}", "", 2, "no protocol"),
    ],
    ids=lambda value: str(value)[:24],
)
def test_it_says_why_there_is_little_to_show(trace, spec, arguments, code, message):
    result = trace(spec, *arguments.split())
    assert (result.exit_code, message in result.stderr) == (code, True), result.stderr


ENDLESS = CROWD.replace("2 steps", "1000000000000 steps")


def test_closing_the_iterator_stops_the_run():
    threads, records = threading.active_count(), tracer(ENDLESS).records()
    assert [each.event for each in islice(records, 3)] == ["state", "phase", "step"]
    records.close()
    assert threading.active_count() == threads


def test_it_streams_into_a_pipe_that_closes(tmp_path):
    (tmp_path / "t.world").write_text(ENDLESS)
    command = [sys.executable, "-m", "worldspec", "trace", "t.world", "--steps", "5000000.."]
    pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE}
    with subprocess.Popen(command, cwd=tmp_path, **pipes) as process:
        lines = [process.stdout.readline() for _ in range(3)]
        process.stdout.close()
        assert (process.wait(60), process.stderr.read()) == (141, b"")
    assert b"x = 5000001" in lines[2]


def test_lines_fit_80_columns():
    result = CliRunner().invoke(main, ["trace", "crib", "--memory"], env={"COLUMNS": "80"})
    assert max(map(len, result.stdout.splitlines())) == 80
