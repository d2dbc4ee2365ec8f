"""Users' mechanisms in Python: their interface, their state, and how they can go wrong."""

import os
import re
import signal
import subprocess
import sys
import time
from hashlib import sha256
from pathlib import Path
from textwrap import dedent, indent

import numpy as np
import pytest

from worldspec.analysis.auditing import check_plugins
from worldspec.dsl.diagnostics import SpecError, UsageError
from worldspec.dsl.experiment import Experiment
from worldspec.dsl.loading import load
from worldspec.dsl.source import Source
from worldspec.interpreter.machine import Fault
from worldspec.interpreter.runner import Job, Runner
from worldspec.mechanisms import plugins, registry

from .test_learners import measured, passes

WORLD = """
entity rat {
  attribute food: real = 0
  motor lever: {left, right} = left
  action { next food = if lever == right then 1 else 0 }
}
gamma rat = mine(reward: food)
"""
STEPS = WORLD + "protocol { phase main for 30 steps }"


@pytest.fixture(autouse=True)
def own_registry(monkeypatch):
    monkeypatch.setattr(plugins, "_loaded", {})
    monkeypatch.setattr(plugins, "_files", {})
    monkeypatch.setattr(sys, "path", list(sys.path))
    yield
    plugins._installed.cache_clear()


@pytest.fixture
def write(tmp_path):
    def write(parts="", methods="", name="mine", file="mine.py"):
        (tmp_path / file).write_text(
            "import numpy as np\nfrom worldspec.mechanisms.plugins import Plugin\n"
            f'class Mine(Plugin):\n    declaration = """mechanism {name} in python {{\n'
            f'param reward: real {parts}\n}}"""\n'
            "    def choose(self, m): return m.commands[0]\n" + indent(dedent(methods), "    ")
        )
        return tmp_path / file

    return write


@pytest.fixture
def plug(write):
    return lambda *parts: plugins.load(write(*parts))


def worldspec(*arguments, cwd):
    command = [sys.executable, "-m", "worldspec", *arguments]
    return subprocess.Popen(
        command, cwd=cwd, text=True, stdout=subprocess.PIPE, stderr=subprocess.PIPE
    )


def test_the_documented_plug_in_learns_and_passes_its_own_test(tmp_path, monkeypatch):
    page = (Path(__file__).parent.parent / "docs/plugins.md").read_text(encoding="utf-8")
    for name, text in re.findall(r"# file: (\S+)\n(.*?)```", page, re.S):
        (tmp_path / name).write_text(text, encoding="utf-8")
    monkeypatch.chdir(tmp_path)
    exec((tmp_path / "test_averager.py").read_text() + "test_averager()", {})
    found = measured((tmp_path / "levers.world").read_text(), 10)
    # Once it knows the better lever, it takes the other on half of its tenth of random steps.
    assert found["correct"].reshape(10, 8)[:, 4:].mean() == pytest.approx(0.95, abs=0.02)
    assert found["expected"].mean(0) == pytest.approx([1, 2], abs=0.25)


def test_a_python_learner_matches_the_same_rule_in_the_language(plug):
    plug(
        "type State param state: State memory value[State, Choice]: real = 0",
        """
        def update(self, m):
            at = m.previous.rank("state"), m.rank("last_choice")
            ahead = 0 if m.ended else m.value[m.rank("state")].max()
            m.value[at] += 0.3 * (m.reward + 0.9 * ahead - m.value[at])
        def choose(self, m):
            return m.commands[m.random.integers(len(m.commands))]
        """,
    )
    steps = "".join(
        f"step a.m = {m}, b.m = {m}, a.n = {n}, b.n = {n} "
        for m, n in zip([3, -1, 3, 3, -1, 3] * 4, ["true", "false", "false"] * 8, strict=True)
    )
    body = """{ attribute room: 1..3 = 1  motor m: {-1, 3} = 3  motor n: bool = false
      action { next room = 1 + (room + n + m) mod 3 } }"""
    passes(
        f"""
      entity a {body} entity b {body}
      gamma a = mine(state: room, reward: room)
      gamma b = q_learning(state: room, reward: room, rate: 0.3)
      test "alike" with a, b {{
        {steps} expect a.value == b.value within 1e-12  expect sum(a.value) > 9
      }}
    """
    )


def test_methods_are_called_in_order_with_the_right_flags(plug):
    plug(
        "",
        """
        log = []
        def start(self, m): self.log.append("start")
        def observe(self, m):
            flags = ("first_look", "ended", "timed_out", "frozen")
            self.log.append("look " + "".join(flag[:2] for flag in flags if getattr(m, flag)))
        def update(self, m): self.log.append(f"{m.last_choice} {m.previous.reward} {m.reward}")
        def choose(self, m):
            self.log.append("choose")
            return "right"
        """,
    )
    measured(
        WORLD
        + """protocol { phase main for 3 trials {
      trial for 5 steps or until rat.food > 0  probe for 1 step  trial for 1 step } }"""
    )
    assert plugins.loaded()[0].learner.log == [
        *("start", "look fi", "choose", "look en", "right 0.0 1.0"),
        *("look fifr", "choose", "look tifr"),
        *("look fi", "choose", "look ti", "right 0.0 1.0"),
    ]


def test_values_labels_and_briefings(plug):
    plug(
        """param side: {near, far} param pair[{a, b}, 2..4]: bool
        memory plan: Choice = uniform(Choice) memory told: {near, far} = near memory total: int = 0
        briefing tell(where_to: {near, far}, amounts[1..2]: int)""",
        """
        def tell(self, m, where_to, amounts):
            m.told, m.total = where_to, amounts.sum()
        def choose(self, m):
            assert m.side == "far" and m.rank("side") == 1 and m.options == (2, 3)
            assert list(m.labels("pair")) == ["a", "b"] and list(m.labels("pair", 1)) == [2, 3, 4]
            assert list(m.domain("side")) == ["near", "far"] and m.pair.shape == (2, 3)
            assert m.commands.index((True, 0)) == 4 and m.commands[:2] == [(False, -5), (False, 0)]
            m.plan = (np.True_, np.int64(5))
            return m.plan
        """,
    )
    passes("""
      entity e { motor on: bool = false  motor by: {-5, 0, 5} = 0 }
      gamma e = mine(reward: 0, side: far, pair: true)
      test "t" with e {
        brief e.tell(far, [3, 4])
        step
        expect e.on and e.by == 5 and e.plan == (true, 5) and e.told == far and e.total == 7
      }""")


COUNTER = (
    "memory shown: int = 0 memory drawn[0..0]: real = 0",
    """
    def start(self, m):
        self.lessons, self.m, self.generator, self.drawn = [], m, m.random, m.drawn
    def update(self, m): self.lessons.append(m.reward)
    def choose(self, m):
        self.m.shown, self.drawn[0] = len(self.lessons), self.generator.random()
        return "left"
    """,
)


def test_own_state_under_probes_freezing_and_forgetting(plug):
    plug(*COUNTER)
    trials = """trial for 4 steps
      probe for 4 steps { thaw rat }  probe for 4 steps { forget rat }  trial for 4 steps
      trial for 4 steps { freeze rat }  trial for 4 steps { thaw rat  forget rat.shown }
      trial for 4 steps { forget rat }"""
    found = measured(
        WORLD + f"protocol {{ phase main for 7 trials {{ {trials} }} }}"
        "measure n = last(outcome(rat.shown)) per trial measure d = outcome(rat.drawn) per step",
        2,
    )
    assert found["n"].ravel().tolist() == [3, 7, 0, 7, 8, 11, 3] * 2
    assert len(np.unique(found["d"].reshape(-1, 4)[:, :3])) == 2 * 7 * 3


def test_instances_and_subjects_are_apart_whatever_the_workers(plug):
    plug(*COUNTER)
    text = """entity rat[i in 1..3] { motor lever: {left, right} = left }
      gamma rat = mine(reward: 0)
      protocol { phase a for 5 steps  phase b for 5 steps { forget rat[2] } }
      measure n[i in 1..3] = last(outcome(rat[i].shown)) per phase during b
      measure d[i in 1..3] = outcome(rat[i].drawn) per step during a"""
    whole = measured(text, 12)
    assert whole["n"].tolist() == [[9, 5, 9]] * 12
    assert len(np.unique(whole["d"])) == whole["d"].size
    experiment = Experiment(load(Source("test.world", text))).validated()
    jobs = [Job(next(iter(experiment.conditions())), first, 1) for first in range(12)]
    chunks = Runner(experiment, 1, keep_rows=True).chunks(jobs, workers=3)
    assert np.array_equal(np.vstack([c.measures["d"].rows.values for c in chunks]), whole["d"])


def test_start_and_briefings_see_present_parameters(plug):
    plug(
        "param rate: real memory got[0..2]: real = 0 briefing look()",
        """
        def start(self, m): m.got[:2] = m.rate, m.reward
        def look(self, m): m.got[2] = m.rate
        def choose(self, m): return "right"
        """,
    )
    found = measured(
        WORLD.replace("food)", "food, rate: r)")
        + """param r: real = 0.5
        protocol { phase a for 2 steps  phase b for 2 steps { set r = 0.1  brief rat.look() } }
        measure got = last(outcome(rat.got)) per run""",
        2,
    )
    assert found["got"].tolist() == [[0.5, 0, 0.1]] * 2


@pytest.mark.parametrize(
    ("line", "message"),
    [
        ("return 1", "must return one of `m.commands`, but 1 is not in {left, right}"),
        ("pass", "but None is not in"),
        ("m.reward = 1", "`reward` is not a memory"),
        ("m.fixed[0] = 1", "read-only"),
        ("m.rewrad", "no parameter or memory `rewrad`; did you mean `reward`?"),
        ("m.n = 4", "the memory `n` cannot hold this: 4 is not in 0..3"),
        ("m.n = 1.5", "1.5 is not in 0..3"),
        ("m.odd = 1.5", "Cannot cast"),
        ("m.w[1] = np.nan; return 'left'", "it left nan in `w[2]`, which is not in real"),
        ("m.w[0] = np.inf; return 'left'", "it left inf in `w[1]`"),
        ("m.odd[0] = 2; return 'left'", "it left 2 in `odd[0]`, which is not in {1, 3}"),
        ("m.random.spawn(1)", "does not implement spawning"),
        ("raise SystemExit", "SystemExit"),
    ],
)
def test_a_breach_of_the_interface_stops_the_run(plug, line, message):
    plug(
        "param fixed[0..1]: real = 0 memory n: 0..3 = 0 memory w[1..2]: real = 0 "
        "memory odd[0..1]: {1, 3} = 1",
        f"def choose(self, m): {line}",
    )
    with pytest.raises(Fault, match=re.escape(message)):
        measured(STEPS)


def test_a_learner_that_cannot_be_copied_cannot_be_probed(plug):
    plug("", "def start(self, m): self.lazy = (n for n in range(3))")
    with pytest.raises(Fault, match="a probe needs a copy of the learner"):
        measured(WORLD + "protocol { phase main for 1 trial { probe for 1 step } }")


def test_an_exception_shows_the_step_and_only_the_plug_ins_traceback(write, tmp_path):
    write("memory n: int = 0", "def update(self, m):\n    m.n += 1\n    1 / (3 - m.n)")
    (tmp_path / "a.world").write_text(STEPS)
    run = worldspec("run", "a.world", "--plugin", "mine.py", cwd=tmp_path)
    said = run.communicate()[1]
    assert run.returncode == 1
    assert "`mine` failed: ZeroDivisionError" in said and "replicate 0, step 3" in said
    assert re.findall(r'File ".*?(\w+\.py)", line (\d+)', said) == [("mine.py", "10")]
    assert re.search(r"worldspec trace .*--plugin", said)


@pytest.mark.skipif(os.name == "nt", reason="needs SIGINT")
@pytest.mark.parametrize("command", ["run", "trace"])
def test_ctrl_c_ends_an_endless_loop(write, tmp_path, command):
    write("", "def update(self, m):\n    open('stuck', 'w').close()\n    while True: pass")
    (tmp_path / "a.world").write_text(STEPS)
    run = worldspec(command, "a.world", "--plugin", "mine.py", cwd=tmp_path)
    try:
        while run.poll() is None and not (tmp_path / "stuck").exists():
            time.sleep(0.02)
        run.send_signal(signal.SIGINT)
        said = run.communicate(timeout=60)[1]
    finally:
        run.kill()
    assert run.returncode == 130 and "Traceback" not in said


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (b"def (", "SyntaxError"),
        (b"\xff\xfe\0", "could not be loaded"),
        (b"import no_such_module", "line 1.*No module named"),
        (b"raise SystemExit(0)", "could not be loaded"),
        (b"x = 1", "defines no subclass of `Plugin`"),
    ],
)
def test_a_bad_file_is_refused(tmp_path, content, message):
    (tmp_path / "bad.py").write_bytes(content)
    with pytest.raises(UsageError, match=re.compile(message, re.S)):
        plugins.load(tmp_path / "bad.py")
    assert plugins.files() == {}


@pytest.mark.parametrize(
    ("parts", "message"),
    [
        ("param random: int", "`random` is reserved"),
        ("briefing moved(dx: int)", "no method `moved`"),
        ("memory x: real = 0 ]", "error"),
        ("memory x: rael = 0", "rael"),
    ],
)
def test_a_bad_declaration_points_into_the_python_file(plug, parts, message):
    with pytest.raises(SpecError, match=message) as raised:
        plug(parts)
        measured(STEPS)
    assert re.search(r"mine\.py:5:\d+", str(raised.value))


def test_names_cannot_clash_but_a_file_can_be_loaded_again(write):
    with pytest.raises(UsageError, match="ships with worldspec"):
        plugins.load(write(name="operant"))
    path = write()
    assert plugins.load(path) == plugins.load(path) == ["mine"]
    with pytest.raises(UsageError, match=r"other\.py.*same name.*mine\.py"):
        plugins.load(write(file="other.py"))
    assert plugins.load(write(name="renamed")) == ["renamed"]
    assert "mine" not in registry.names()
    assert plugins.files() == {path.resolve(): sha256(path.read_bytes()).hexdigest()}


def test_a_class_can_be_registered_again():
    for side in ("left", "right"):

        @plugins.register
        class Mine(plugins.Plugin):
            declaration = "mechanism mine in python { param reward: real }"
            always = side

            def choose(self, m):
                return self.always

    assert measured(STEPS + "measure fed = mean(rat.food) per run")["fed"].item() == 1


def test_an_installed_plug_in_is_imported_only_when_named(write, tmp_path, monkeypatch):
    write(file="lab_learners.py")
    (info := tmp_path / "lab-1.0.dist-info").mkdir()
    (info / "METADATA").write_text("Name: lab\nVersion: 1.0\n")
    points = [f"{name} = lab_learners:Mine" for name in ("mine", "misnamed", "operant")]
    points += ["broken = lab_learners:Gone"]
    (info / "entry_points.txt").write_text("\n".join(["[worldspec.mechanisms]", *points]))
    monkeypatch.syspath_prepend(tmp_path)
    plugins._installed.cache_clear()
    assert "mine" in registry.names() and "lab_learners" not in sys.modules
    assert measured(STEPS + "measure fed = mean(rat.food) per run")["fed"].item() == 0
    assert [(each.name, each.package) for each in plugins.loaded()] == [("mine", "lab 1.0")]
    for name, message in [
        ("misnamed", "must be the same"),
        ("operant", "worldspec itself"),
        ("broken", "has no attribute 'Gone'"),
    ]:
        with pytest.raises(UsageError, match=message):
            registry.declaration(name)
    del sys.modules["lab_learners"]


@pytest.mark.parametrize("name", ["mine", "q_network", "operant", "hosting"])
def test_a_spec_alone_cannot_reach_python(write, tmp_path, monkeypatch, name):
    write("", "open('ran', 'w').close()")
    monkeypatch.chdir(tmp_path)
    declared = f"mechanism {name} in python {{ param reward: real }}"
    with pytest.raises(SpecError):
        measured(declared + STEPS.replace("mine", name))
    assert not (tmp_path / "ran").exists()


@pytest.mark.parametrize(
    ("methods", "message"),
    [
        ("def choose(self, m): return m.commands[np.random.randint(2)]", "behaves differently"),
        (
            "seen = []\ndef update(self, m): self.seen.append(1); m.n = len(self.seen)",
            "differently",
        ),
        ("def start(self, m): self.own = np.random.default_rng(0)", "`own` the same seed"),
        ("def observe(self, m): m.n += 1", "changes `n` while frozen"),
        (
            "def start(self, m): self.log = {'all': []}\n"
            "def observe(self, m): self.log['all'].append(1)",
            "changes `log` while frozen",
        ),
    ],
)
def test_the_helper_finds_bad_seeding_and_freezing(plug, methods, message):
    plug("memory n: int = 0", methods)
    with pytest.raises(AssertionError, match=message):
        check_plugins(Source("test.world", STEPS))


def test_the_helper_allows_working_memory_and_needs_a_plug_in(plug):
    plug(*COUNTER)
    check_plugins(Source("test.world", STEPS), working=["shown", "drawn"])
    with pytest.raises(UsageError, match="runs no plug-in"):
        check_plugins("crib")
