"""The report says what was run and what came of it, needs nothing else, and keeps text as text."""

import base64
import re
from html.parser import HTMLParser
from xml.etree import ElementTree

import pytest

from worldspec.analysis.report.diagram import Arrow, arrows, diagram
from worldspec.analysis.report.methods import methods
from worldspec.analysis.report.wording import condition
from worldspec.analysis.results import Results
from worldspec.analysis.summaries import Group
from worldspec.dsl.experiment import Experiment
from worldspec.dsl.loading import load, shipped
from worldspec.dsl.parser import parse_part
from worldspec.dsl.source import Source

from .running import call, save

TITLE = "</title><script>alert(1)</script> & $x_$"
SPEC = f"""
world study "{TITLE}"
factor speed {{ slow, fast }}
entity e {{ attribute x: 0..20 = 0  action {{ next x = x + 1 + rank(speed) }} }}
protocol {{ phase walking for 5 steps or until e.x == 8 }}
replicates 4
measure far = last(e.x) per run
view track[x in 0..9, y in 0..1] {{
  draw "<b" when x == 0 and y == 0
  trail "o" when x == e.x and y == 1
}}
claim "<img src=x onerror=alert(2)>": far for slow > far for fast
published "Table 1" for fast: far == 9.25 not reproduced
"""


class Page(HTMLParser):
    def __init__(self, text):
        super().__init__()
        self.tags, self.text, self.rows, self.in_row = [], "", [], False
        self.feed(text)

    def handle_starttag(self, tag, attrs):
        self.tags.append((tag, dict(attrs)))
        self.rows += [[]] * (tag == "tr")
        self.in_row |= tag == "tr"

    def handle_data(self, data):
        self.text += data
        if self.in_row:
            self.rows[-1].append(data)

    def handle_endtag(self, tag):
        self.in_row &= tag != "tr"


@pytest.fixture
def folder(tmp_path):
    call("run", save(tmp_path, SPEC), "--out", tmp_path / "run")
    return tmp_path / "run"


@pytest.fixture
def page(folder):
    call("report", folder)
    return Page((folder / "report.html").read_text(encoding="utf-8"))


def described(spec, **only):
    """The Methods of a spec, which need only the design and not a run."""
    document = load(Source("study.world", spec) if "\n" in spec else spec)
    experiment = Experiment(document, only=only).validated()
    crossing = experiment.crossing
    factors = {name: tuple(dict.fromkeys(each[name] for each in crossing)) for name in crossing[0]}
    sweeps = {name: tuple(values) for name, values in experiment.axes.items()}
    groups = tuple(Group(each.labels, 5, {}, {}) for each in experiment.conditions())
    found = methods(experiment, Results("study", "", 1, {}, factors, sweeps, groups, ()))
    return {heading: " ".join(paragraphs) for heading, paragraphs in found.items()}


def first_model(name):
    experiment = Experiment(load(name))
    return experiment.base_model(experiment.crossing[0])


def test_text_stays_text_and_nothing_is_fetched(page):
    assert page.text.count(TITLE) == 3  # The title, the heading and the spec.
    assert "<img src=x onerror=alert(2)>" in page.text
    assert not {tag for tag, _ in page.tags} & {"script", "link", "iframe", "object"}
    sources = [own["src"] for _, own in page.tags if "src" in own]
    assert len(sources) == 2 and all(each.startswith("data:image/svg+xml") for each in sources)
    path = ElementTree.fromstring(base64.b64decode(sources[1].partition(",")[2]))
    assert "<b" in path.itertext()
    anchors = {f"#{own['id']}" for _, own in page.tags if "id" in own}
    assert {own["href"] for _, own in page.tags if "href" in own} == anchors


def test_it_has_the_means_the_verdicts_and_the_missed_criteria(page, folder):
    assert ["slow", "5.00", "0.00", "5.00 to 5.00", "4"] in page.rows
    assert ["slow", "walking", "0", "4"] in page.rows
    assert ["fast", "walking", "4", "0", "4.0 steps"] in page.rows
    assert any(row[:1] == ["8.00"] and row[2:4] == ["9.25", "-1.25"] for row in page.rows)
    for line in ("Claims: 1 fails.", "Published results: 1 not reproduced.", "missed 4 times"):
        assert line in page.text
    for name in ("spec.world", "manifest.yaml"):
        assert (folder / name).read_text(encoding="utf-8") in page.text


def test_an_edited_report_is_kept_unless_asked(folder):
    call("report", folder)
    call("report", folder)
    (folder / "report.html").write_text("my notes")
    assert "--overwrite" in call("report", folder, status=2).stderr
    assert (folder / "report.html").read_text() == "my notes"
    call("report", folder, "--overwrite")
    assert (folder / "report.html").read_text(encoding="utf-8").startswith("<!DOCTYPE html>")


@pytest.mark.parametrize(
    ("file", "message"),
    [("results.npz", "damaged"), ("manifest.yaml", "damaged"), ("spec.world", "has changed")],
)
def test_a_damaged_folder_is_refused(folder, file, message):
    (folder / file).write_bytes((folder / file).read_bytes()[:60].partition(b"\xff")[0])
    assert message in call("report", folder, status=2).stderr
    assert not (folder / "report.html").exists()


def test_an_unfinished_or_foreign_folder_is_refused(folder):
    assert "not a folder that" in call("report", folder.parent, status=2).stderr
    manifest = folder / "manifest.yaml"
    manifest.write_text(manifest.read_text().replace("seed: 1", "seed: 2"))
    assert "do not fit" in call("report", folder, status=2).stderr
    (folder / "unfinished").mkdir()
    manifest.rename(folder / "unfinished" / "manifest.yaml")
    assert "--resume" in call("report", folder, status=2).stderr


def test_the_methods_follow_the_spec():
    text = described("crib")
    link = "fires `mobile.pulled` in the next step whenever `babybot.height[tied]` changes."
    assert link in text["Model"]
    assert "Left at their defaults: `among` = `true`." in text["Model"]
    assert text["Procedure"] == (
        "The phase `acquisition` lasted 150 steps. The phase `reversal` lasted 150 steps."
        " At its start, `tied` was set to `left_hand`."
    )


def test_the_methods_leave_out_what_no_subject_met():
    text = described("merkus", learner=["causal"])
    assert "operant" not in " ".join(text.values())
    assert "`babbling` = 49" in text["Design"] and "4 conditions" in text["Design"]
    spec = """
    param size: int = 1
    protocol { phase unused for 1 step }
    factor plan matched {
      short { set size = 2  protocol { phase only for 3 steps } }
      long { set size = 3  protocol { phase only for 9 steps } }
    }
    """
    text = " ".join(described(spec).values())
    assert "unused" not in text and "`size` is 1" not in text and "within subjects" in text
    assert "`long`, `size` is 3. The phase `only` lasted 9 steps." in text


def test_a_mixture_of_and_and_or_keeps_its_brackets():
    def worded(text):
        return condition(parse_part(Source("test", text), "expression"))

    assert worded("a > 1 and not b") == "`a` is above 1 and `b` does not hold"
    assert worded("a and (b or c)") == "`a and (b or c)` holds"


def test_the_diagram_has_links_signals_and_direct_reads():
    assert list(arrows(first_model("crib"))) == [
        Arrow("link", "babybot", "mobile", "ribbon → pulled"),
        Arrow("signal", "mobile", "babybot", "movement"),
    ]
    assert list(arrows(first_model("car_study"))) == [Arrow("reads", "display", "eye", "frame")]


@pytest.mark.parametrize("name", shipped())
def test_every_shipped_spec_is_described_and_drawn(name):
    text, checked = described(name), first_model(name)
    labels = " ".join(diagram([checked]).itertext())
    for entity in checked.entities:
        assert f"The entity `{entity.name}`" in text["Model"] and entity.name in labels
    for phase in checked.phases:
        stem = re.sub(r"_\d+$", "", phase.name)
        assert f"The phase `{stem}` lasted" in " ".join(text.values())
    assert all(each.count("`") % 2 == 0 for each in text.values())


def test_methods_give_the_value_that_was_run_and_credit_a_shipped_mechanism(tmp_path):
    spec = """
        param k: 1..9 = 1
        entity a { attribute x: int = 0  motor m: bool = false  action { next x = x + k * m } }
        gamma a = q_learning(reward: x)
        protocol { phase p for 5 steps }
        factor dose { low, high { set k = 2 } }
        measure y = last(a.x) per run
    """
    call(
        "run", save(tmp_path, spec), "--only", "dose=high", "--set", "k=7", "--out", tmp_path / "o"
    )
    call("report", tmp_path / "o")
    text = Page((tmp_path / "o/report.html").read_text(encoding="utf-8")).text
    assert "k is 7" in text and "k is 2" not in text
    assert "Tabular Q-learning" in text


def test_methods_show_where_a_condition_inside_a_repeat_ends(tmp_path):
    spec = """
        param k: 1..9 = 1
        protocol { repeat 2 times { if k > 2 { phase bonus for 2 steps }  phase q for 3 steps } }
    """
    call("run", save(tmp_path, spec), "--out", tmp_path / "o")
    call("report", tmp_path / "o")
    text = Page((tmp_path / "o/report.html").read_text(encoding="utf-8")).text
    assert "[The phase bonus lasted 2 steps.] The phase q lasted 3 steps.]" in text
