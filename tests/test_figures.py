"""Figures show the right numbers in the right places, and `plot` writes them safely."""

import subprocess
import sys
from itertools import combinations
from xml.etree import ElementTree

import matplotlib
import numpy as np
import pytest
from matplotlib.backends.backend_agg import FigureCanvasAgg
from matplotlib.collections import LineCollection
from matplotlib.text import Text
from scipy import stats

from worldspec.analysis.figures.files import render
from worldspec.analysis.figures.gallery import plates
from worldspec.analysis.results import run
from worldspec.dsl.experiment import Experiment
from worldspec.dsl.loading import load
from worldspec.dsl.source import Source

from .running import call, contents, save

COUNTER = """
param gain: real = 1
param offset: real = 0
entity e { attribute x: real = 0  action { next x = x + gain } }
protocol { phase up for 6 steps  phase on for 4 steps }
measure level = e.x + offset per step
"""
SHAPES = """
type Odd = {_first, größe, a_very_long_label_that_goes_on_and_on_and_on_for_ever, dog}
entity e { attribute x: 0..19 = 10  action { next x = clamp(x + uniform(-1..1), 0, 19) } }
protocol { repeat 14 times { phase long_block for 30 steps } }
measure grid[x in 0..19, y in 0..11] = count(e.x == x + y) per run
measure profile[x in 0..19] = mean(e.x == x) per 5 steps during long_block_9
measure odd[o in Odd] = mean(e.x * rank(o)) per 3 steps
measure square[a in Odd, b in Odd] = last(rank(a) - rank(b)) per run
"""


def drawn(spec, *names, replicates=3, sweeps=None):
    document = load(Source("study.world", spec) if "\n" in spec else spec)
    experiment = Experiment(document, sweeps=sweeps).validated()
    results = run(experiment, 1, replicates, 1, keep_rows=True)
    return {plate.name: plate for plate in plates(experiment, results, names)}, results


def curves(axes):
    """Without the boundaries of phases, which are not in the data's coordinates."""
    return [line for line in axes.lines if line.get_transform() is axes.transData]


def diamonds(axes):
    return [y for line in axes.lines if line.get_marker() == "D" for y in line.get_ydata()]


def heights(axes):
    return [bar.get_height() for bar in axes.patches]


def test_a_curve_has_each_phase_apart_with_its_name():
    [axes] = drawn(COUNTER)[0]["level-curve"].draw().axes
    first, second = curves(axes)
    assert list(first.get_ydata()) == [1, 2, 3, 4, 5, 6]
    assert list(second.get_ydata()) == [7, 8, 9, 10]
    [boundary] = [line for line in axes.lines if line not in (first, second)]
    assert first.get_xdata()[-1] < boundary.get_xdata()[0] < second.get_xdata()[0]
    assert [text.get_text() for text in axes.texts] == ["up", "on"]
    ticks = dict(zip(axes.get_xticks(), axes.get_xticklabels(), strict=True))
    assert ticks[second.get_xdata()[2]].get_text() == "2"


def test_the_band_is_students_interval_of_the_rows():
    found, results = drawn(COUNTER.replace("x + gain", "x + normal(0, 1)"), replicates=7)
    [axes] = found["level-curve"].draw().axes
    values = np.asarray(results.rows["value"]).reshape(7, 10)[:, 2]
    outline = next(each for each in axes.collections if not isinstance(each, LineCollection))
    x, y = outline.get_paths()[0].vertices.T
    expected = stats.ttest_1samp(values, 0).confidence_interval()
    assert sorted(y[x == curves(axes)[0].get_xdata()[2]]) == pytest.approx(list(expected))


def test_a_curve_fades_and_stops_as_subjects_reach_a_criterion():
    spec = """
    param needs: 1..40 = uniform(1..40)
    entity e { attribute x: int = 0  action { next x = x + 1 } }
    protocol { phase training for 50 steps or until e.x == needs }
    measure level = e.x per step
    """
    found, results = drawn(spec, replicates=60)
    remaining = np.bincount(results.rows["period"])
    axes, strip = found["level-curve"].draw().axes
    firm, faint = curves(axes)
    assert firm.get_ydata()[-1] == (remaining >= 30).sum()
    assert faint.get_alpha() < 1 and faint.get_ydata()[-1] == (remaining >= 6).sum() < 40
    assert list(curves(strip)[0].get_ydata()) == list(remaining[remaining >= 6])
    assert "the slower ones" in found["level-curve"].caption


def test_published_values_stand_at_their_own_condition_phase_and_cell():
    spec = """
    type Side = {left, right}
    factor group { a, b }
    entity e { attribute x: real = 0  action { next x = x + 1 + rank(group) } }
    protocol { phase early for 2 steps  phase late for 4 steps }
    measure m[s in Side] = e.x * (1 + rank(s)) per step
    published "one" for b: m[right] during late == 17 within 2
    published "all" for a: m == [3.25, 7.5] within 1
    published "bound": m[left] during early < 99
    published "median" for a: m[left] during early == 98 by medians not reproduced
    published "derived" for a: 2 * m[left] during early == 97 not reproduced
    claim "ours" for a: m[left] during early == 1.5 within 1
    """
    a, b = drawn(spec)[0]["m-means"].draw().axes
    assert [label.get_text() for label in a.get_xticklabels()] == ["early", "late", "all phases"]
    # The mean over all six steps is not the mean of the two phases' means.
    assert heights(a) == [1.5, 4.5, 3.5, 3, 9, 7]
    assert diamonds(a) == [3.25, 7.5]
    assert heights(b) == [3, 9, 6, 18] and diamonds(b) == [17]
    [mark] = [line for line in b.lines if line.get_marker() == "D"]
    assert b.patches[3].get_bbox().containsx(mark.get_xdata()[0])


def test_a_missing_mean_is_not_drawn_as_zero():
    spec = COUNTER + "measure m[i in {none, zero, one}] = last(rank(i) - 1 when i != none) per run"
    [axes] = drawn(spec, "m")[0]["m-means"].draw().axes
    assert {t.get_text().strip(): getattr(t, "xy", t.get_position())[0] for t in axes.texts} == {
        "no value": 0,
        "0": 1,
    }


def test_sweeps_are_drawn_in_order_of_value():
    spec = COUNTER + "measure end = last(e.x + offset) per run"
    sweeps = {"gain": "{4, 1, 2, 3, 5}", "offset": "{300, 0, 100, 200}"}
    found, _ = drawn(spec, "end", sweeps=sweeps, replicates=1)
    line = found["end-sweep"].draw().axes[0].containers[0].lines[0]
    assert line.get_xydata().tolist() == [[gain, 10 * gain + 300] for gain in range(1, 6)]
    axes = found["end-map"].draw().axes[0]
    assert [label.get_text() for label in axes.get_yticklabels()] == ["0", "100", "200", "300"]
    expected = 10 * np.arange(1, 6) + np.arange(0, 400, 100)[:, None]
    colours = matplotlib.colormaps["viridis"]((expected - 10) / 340)
    assert np.allclose(axes.images[0].get_array(), colours, atol=0.01)


def test_a_network_has_arrows_from_its_first_index():
    spec = """
    type Node = {rain, wet, slip}
    protocol { phase only for 1 step }
    measure net[a in Node, b in Node] = last(rank(b) == rank(a) + 1) per run
    """
    [axes] = drawn(spec)[0]["net-graph"].draw().axes
    names = {t.get_position()[1]: t.get_text() for t in axes.texts}
    ends = [arrow.get_path().vertices[[0, 2], 1].round() for arrow in axes.patches]
    assert [(names[a], names[b]) for a, b in ends] == [("rain", "wet"), ("wet", "slip")]


def test_a_path_keeps_its_start_its_order_and_its_returns_but_not_a_criterions_probe():
    spec = """
    define route[0..3] = [1, 2, 1, 3]
    entity e { attribute x: 0..3 = 0  action { next x = route[trial_step] } }
    trial walk for 4 steps
    protocol { phase training for 9 trials or until probe(walk, far) > 0 { trial walk } }
    measure far = max(e.x) per trial
    view map[x in 0..3, y in 0..1] {
      draw "$$" when x == 3 and y == 0
      trail "o" when x == e.x and y == 1
    }
    """
    figure = drawn(spec, "map")[0]["map-path"].draw()
    segments = figure.axes[0].collections[0].get_segments()
    assert [each[:, 0].tolist() for each in segments] == [[0, 1], [1, 2], [2, 1], [1, 3]]
    assert figure.axes[0].get_title() == "training\ntrial 0, 4 steps"
    with matplotlib.rc_context({"text.usetex": True}):
        page = ElementTree.fromstring(render(figure, "svg"))
        assert matplotlib.rcParams["text.usetex"]
    assert "$$" in page.itertext()


@pytest.mark.parametrize(
    ("spec", "names"),
    [
        ("merkus", ["movements-curve", "movements-means"]),
        ("cliff_walking", ["earned-curve", "earned-means", "grid-path"]),
        ("reversal_bandit", ["correct-curve"]),
        (SHAPES, ["grid-map", "profile-curve", "odd-curve", "odd-means", "square-graph"]),
        (SHAPES, ["square-map"]),
    ],
    ids=["merkus", "cliff", "reversals", "shapes", "long labels"],
)
def test_no_text_is_cut_off_or_covers_another(spec, names, monkeypatch):
    found, _ = drawn(spec)
    painted, paint = [], Text.draw
    monkeypatch.setattr(Text, "draw", lambda text, r: (painted.append(text), paint(text, r)))
    for name in names:
        figure = found[name].draw()
        painted.clear()
        FigureCanvasAgg(figure).draw()
        shown = [text for text in dict.fromkeys(painted) if text.get_visible() and text.get_text()]
        boxes = {text: text.get_window_extent().padded(-1) for text in shown}
        assert len(boxes) > 5
        for text, box in boxes.items():
            assert all(figure.bbox.contains(*corner) for corner in box.corners()), (name, text)
        # A slanted label's box is mostly empty, and a view's symbols are meant to be layered.
        level = [t for t in boxes if t.get_rotation() % 90 == 0 and t.get_zorder() > 2]
        assert [p for p in combinations(level, 2) if boxes[p[0]].overlaps(boxes[p[1]])] == [], name


@pytest.mark.parametrize(
    ("kind", "start"), [("png", b"\x89PNG"), ("svg", b"<?xml"), ("pdf", b"%PDF")]
)
def test_a_folder_gives_the_same_bytes_as_its_spec(kind, start, tmp_path):
    spec = save(tmp_path, COUNTER.replace("x + gain", "x + normal(gain, 1)"))
    options = ["--seed", 5, "--set", "gain=2", "--replicates", 4]
    call("run", spec, *options, "--out", tmp_path / "run")
    call("plot", spec, *options, "--out", tmp_path / "a", "--format", kind)
    call("plot", tmp_path / "run", "--out", tmp_path / "b", "--format", kind)
    assert contents(tmp_path / "a") == contents(tmp_path / "b")
    assert contents(tmp_path / "a")[f"level-curve.{kind}"].startswith(start)


def test_options_change_a_stored_run(tmp_path):
    call("run", save(tmp_path, COUNTER), "--seed", 5, "--out", tmp_path / "run")
    result = call("plot", tmp_path / "run", "--replicates", 2, "--out", tmp_path / "out")
    assert "2 runs with seed 5" in result.stderr


def test_nothing_is_overwritten_unasked(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    spec, mine = save(tmp_path, COUNTER), tmp_path / "study-figures" / "level-means.png"
    mine.parent.mkdir()
    mine.write_text("mine")
    assert "--overwrite" in call("plot", spec, status=2).stderr
    assert contents(mine.parent) == {mine.name: b"mine"}
    call("plot", spec, "--overwrite")
    assert mine.read_bytes().startswith(b"\x89PNG")


def test_names_that_differ_in_case_get_files_of_their_own():
    found, _ = drawn(COUNTER + "measure m = level\nmeasure M = level", "m", "M")
    assert list(found) == ["m-means", "M-means-2"]


def test_what_cannot_be_drawn_is_explained(tmp_path):
    spec, out = save(tmp_path, COUNTER + "measure m = level when false"), ["--out", tmp_path / "o"]
    assert "did you mean `level`" in call("plot", spec, "--measure", "levl", status=2).stderr
    assert "`m` has no value" in call("plot", spec, "--measure", "m", *out).stderr
    bare = save(tmp_path, "protocol { phase only for 1 step }", "bare.world")
    assert "has no measure" in call("plot", bare, *out, status=2).stderr


def test_matplotlib_is_loaded_only_to_draw_and_pyplot_never(tmp_path):
    script = f"""
import sys
from worldspec.cli.main import main
main(["run", "crib"], standalone_mode=False)
assert "matplotlib" not in sys.modules
main(["plot", "crib", "--out", {str(tmp_path)!r}], standalone_mode=False)
assert "matplotlib" in sys.modules and "matplotlib.pyplot" not in sys.modules
"""
    subprocess.run([sys.executable, "-c", script], check=True, capture_output=True)
