"""`worldspec run`: its summaries, rows, faults and options."""

import re
import shlex
import subprocess
import sys

import numpy as np
import pytest

from worldspec.analysis import results
from worldspec.analysis.csv_text import field
from worldspec.dsl.experiment import Experiment
from worldspec.dsl.loading import load, locate

from .running import as_json, as_rows, call, save

COUNTER = """
param gain: real = 1
param flag: bool = false
param mode: {on, off, no} = on
param weights[1..2]: real = [1, 1]
entity clock {
  attribute x: real = 0
  rule tick { next x = x + gain }
}
protocol {
  phase one for 5 steps
  phase two for 2 steps
}
measure total = sum(clock.x) per 2 steps
measure never = mean(clock.x when clock.x < -100) per run
"""


def test_crib_matches_figure_14():
    """The means of an independent implementation of Merkus (2015), over both halves."""
    [condition] = as_json("run", "crib", "--replicates", 5000)["conditions"]
    means = [phase["mean"] for phase in condition["measures"][0]["phases"]]
    reference = [[2.303, 2.303, 2.303, 3.259], [3.232, 2.181, 2.181, 2.599]]
    assert np.abs(np.array(means) - reference).max() < 0.035


def test_rows_depend_neither_on_workers_nor_on_other_replicates():
    def text(replicates, workers):
        words = ["--replicates", replicates, "--workers", workers, "--format", "csv"]
        return call("run", "crib", *words).stdout_bytes

    assert text(300, 1) == text(300, 2) == text(300, 5)
    assert text(300, 1).startswith(text(71, 2))


def test_rows_are_as_derived(tmp_path):
    assert call("run", save(tmp_path, COUNTER), "--replicates", 1, "--format", "csv").stdout == (
        "replicate,measure,instance,index,phase,period,steps,value\n"
        "0,total,,,one,0,2,3\n"
        "0,total,,,one,1,2,7\n"
        "0,total,,,one,2,1,5\n"
        "0,total,,,two,0,2,13\n"
        "0,never,,,,0,7,\n"
    )


def test_short_blocks_and_missing_values_stay_out_of_the_means(tmp_path):
    spec = save(tmp_path, COUNTER)
    total, never = as_json("run", spec)["conditions"][0]["measures"]
    assert total["short_blocks"] == 10
    assert total["phases"][0]["mean"] == [5]
    assert total["phases"][0]["curve"]["mean"] == [[3], [7]]
    assert [never["phases"][0][key] for key in ("mean", "n", "missing")] == [[None], [0], [10]]
    text = call("run", spec).stdout
    assert "10 short last blocks" in text
    assert "missing" in text


def test_summaries_agree_with_the_rows():
    from scipy import stats

    found = results.run(Experiment(load("crib")).validated(), 3, 200, keep_rows=True)
    values = found.rows["value"].reshape(200, 2, 25, 4)
    summary = found.group().measures["movements"]
    for estimate, samples in [
        (summary.curve("reversal"), values[:, 1]),
        (summary.mean("acquisition"), values[:, 0].mean(axis=1)),
    ]:
        expected = stats.ttest_1samp(samples, 0).confidence_interval()
        np.testing.assert_allclose(estimate.mean, samples.mean(axis=0))
        np.testing.assert_allclose(estimate.interval(), expected)


def test_criteria_are_counted(tmp_path):
    spec = save(
        tmp_path,
        """
        entity coin {
          attribute heads: bool = false
          rule toss { next heads = chance(0.2) }
        }
        protocol {
          phase wait for 3 steps or until coin.heads else stop
          phase again for 3 steps or until coin.heads
        }
        measure took = length(wait) when reached(wait)
        """,
    )
    took = [float(r["value"]) for r in as_rows("run", spec, "--replicates", 99) if r["value"]]
    first, second = as_json("run", spec, "--replicates", 99)["conditions"][0]["criteria"]
    assert (first["reached"], first["missed"]) == (len(took), 99 - len(took))
    assert first["length"] == pytest.approx(np.mean(took))
    assert second["absent"] == first["missed"] > 0
    assert "not begun" in call("run", spec).stdout


def test_instances_have_their_own_column_and_names_do_not_clash(tmp_path):
    spec = save(
        tmp_path,
        """
        param value: -1..1 = 0
        factor index {a}
        entity bird[i in 1..2] {
          attribute wing[{-1, 1}, 1..1]: int = i
          define span = wing[1, 1]
        }
        protocol { phase p for 1 step }
        measure whole = last(bird.wing) per run
        measure defined[b in 1..2] = last(bird[b].span) per run
        measure doubled = 2 * whole
        measure plain[k in 1..2] = last(k) per run
        """,
    )
    rows = as_rows("run", spec, "--replicates", 1, "--sweep", "value=-1")
    assert list(rows[0].items())[:2] == [("factor_index", "a"), ("param_value", "-1")]
    found = [(r["measure"], r["instance"], r["index"], r["value"]) for r in rows]
    assert ("whole", "2", "'-1/1", "2") in found
    assert ("defined", "2", "", "2") in found
    assert ("doubled", "1", "1/1", "2") in found
    assert ("plain", "", "2", "2") in found


@pytest.mark.parametrize(
    ("text", "written"),
    [("=1+1", "'=1+1"), ("@x", "'@x"), ("-1/2", "'-1/2"), ("-1e-05", "-1e-05"), ('a,"', '"a,"""')],
)
def test_text_stays_text(text, written):
    assert field(text) == written


def test_a_fault_says_where_and_how_to_replay(tmp_path):
    text = locate("crib").read_text().replace("min(10, speed + kick)", "speed + kick")
    line = text[: text.index("speed + kick")].count("\n") + 1
    spec = save(tmp_path, text + "factor arm {a, b}\n", "it's broken.world")
    words = [
        "--seed",
        7,
        "--sweep",
        "kick=0,4",
        "--set",
        "tied=if true then left_foot else left_hand",
    ]
    message = call("run", spec, *words, status=1).stderr
    assert f"broken.world:{line}:" in message
    assert re.search(r"mobile.speed.* 1[1-3]\b", message.splitlines()[0])
    assert "arm = a, kick = 4, in replicate 0, step " in message
    replay = shlex.split(message.partition("to replay it: ")[2])
    assert replay[:3] == ["worldspec", "trace", str(spec)]
    assert message.splitlines()[0] in call(*replay[1:], status=1).output


def test_a_spec_without_a_protocol_is_refused(tmp_path):
    spec = save(tmp_path, "entity e { attribute x: bool = true }")
    assert "has no protocol" in call("run", spec, status=1).stderr


def test_a_plain_run_loads_no_heavy_library():
    script = (
        "import sys; from worldspec.cli.main import main;"
        "main(['run', 'crib'], standalone_mode=False);"
        "print(sorted({'numba', 'scipy', 'yaml', 'matplotlib'} & set(sys.modules)))"
    )
    output = subprocess.run([sys.executable, "-c", script], capture_output=True, text=True).stdout
    assert "10 runs, seed 1" in output
    assert output.endswith("[]\n")


def test_large_results_are_abridged_and_fit_the_screen(tmp_path):
    spec = save(tmp_path, COUNTER + "measure wide[i in 1..3000] = last(i * clock.x) per step")
    lines = call("run", spec, "--sweep", "gain=1..9 by 1", "--replicates", 2).stdout.splitlines()
    assert lines[1] == "18 runs in 9 conditions, seed 1"
    assert any("8 of 9 conditions and 6 of 3,000 cells" in line for line in lines)
    assert len(lines) < 300
    assert max(map(len, lines)) <= 80


@pytest.mark.parametrize(
    ("text", "settings", "sweeps"),
    [
        ("gain: 1e-3\nmode: no\nflag: on", {"gain": "1e-3", "mode": "no", "flag": "true"}, {}),
        (
            "mode: [on, off]\ngain: [1e-3, 010]",
            {},
            {"mode": ["on", "off"], "gain": ["0.001", "10.0"]},
        ),
        ("gain: 0.1..0.3 by 0.1", {}, {"gain": ["0.1", "0.2", "0.3"]}),
        ("gain: {from: 1, to: 2, by: 1}", {}, {"gain": ["1.0", "2.0"]}),
        ("gain: {1, 2}", {}, {"gain": ["1.0", "2.0"]}),
        ("weights: [2, 3]", {"weights": "[2, 3]"}, {}),
        (
            "\ufeffset:\r\n  gain: 2\r\nsweep:\r\n  flag: bool",
            {"gain": "2"},
            {"flag": ["false", "true"]},
        ),
    ],
)
def test_parameter_files(tmp_path, text, settings, sweeps):
    found = as_json("run", save(tmp_path, COUNTER), "--sweep-file", save(tmp_path, text, "p.yaml"))
    assert (found["settings"], found["sweeps"]) == (settings, sweeps)


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("gain: 1\ngain: 2", "p.yaml:2: `gain` is given twice"),
        ("set: {gain: 1}\nsweep: {gain: [1, 2]}", "given twice"),
        ("gain: !!python/object/apply:print [1]", "tags are not read"),
        ("gain: &a [*a]", "too large"),
        ("gain:", "a value is missing"),
        ("gain: 0,5", "cannot read the value of `gain`"),
        ("gain: [0,5, 1,5]", "decimal"),
        ("gain: [1, 2", "not valid YAML"),
        ("- 1", "expected lines"),
        ("", "empty"),
        ("gian: 1", "did you mean `gain`"),
    ],
)
def test_bad_parameter_files(tmp_path, text, message):
    words = ["run", save(tmp_path, COUNTER), "--sweep-file", save(tmp_path, text, "p.yaml")]
    assert message in call(*words, status=2).stderr


def test_the_command_line_outranks_the_file(tmp_path):
    file = save(tmp_path, "gain: [1, 2]\nmode: off", "p.yaml")
    found = as_json("run", save(tmp_path, COUNTER), "--params", file, "--set", "gain=5")
    assert (found["settings"], found["sweeps"]) == ({"gain": "5", "mode": "off"}, {})
