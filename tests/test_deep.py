"""`check --deep`: proofs, shortest counterexamples, and the tests that replay them."""

from random import Random

import pytest

from worldspec.analysis.deep.safety import check_deeply
from worldspec.dsl.experiment import DEFAULT_SEED, Experiment
from worldspec.dsl.loading import load, source_of
from worldspec.interpreter.search.explorer import Explorer
from worldspec.interpreter.search.kernel import Kernel
from worldspec.interpreter.search.reduction import reduced
from worldspec.interpreter.testing import run_tests

from . import generated, oracle


def experiment(text):
    return Experiment(load(source_of(text, "spec.world"))).validated()


def explorer(text):
    return Explorer(Kernel([reduced(experiment(text).base_model({}))]), [{}])


def pasted_failures(text, found, seed=DEFAULT_SEED):
    outcomes = run_tests(experiment(f"{text}\n{found.test}"), seed)
    failures = [each.failure for each in outcomes if each.test.title in found.test]
    return [(each.code, each.span.start) for each in failures if each]


def assert_fault(text, when, replayed=True, effort=1.0):
    found = check_deeply(experiment(text), effort)
    assert found.summary == f"the world can fault {when}"
    [fault] = found.diagnostics
    if replayed:
        assert pasted_failures(text, found) == [(fault.code, fault.span.start)]
    else:
        assert found.test is None
    return fault


def test_the_crib_is_safe():
    found = check_deeply(experiment("world safe extends crib"))
    assert (found.outcome, found.diagnostics) == ("proved", ())


def test_the_swing_of_the_thesis_leaves_its_domain_on_the_fourth_step():
    """Two kicks give speeds of 3 and 5, which take the mobile from 5 to 8 and then 13."""
    text = "world t extends crib entity mobile { rule swing { next place = abs(place + speed) } }"
    fault = assert_fault(text, "on the 4th step")
    assert fault.message == "`mobile.place` would be 13, which is outside 0..10"
    assert "and no sooner" in fault.notes[0]


def test_a_fault_of_a_late_phase_is_found_in_a_large_world():
    """The last kick of the first phase arrives in the first step of the second."""
    text = """world late extends crib
    entity mobile {
      trigger pulled { next speed = min(if tied == left_hand then 99 else 10, speed + kick) }
    }"""
    assert assert_fault(text, "on the 151st step").notes[0].endswith("and no sooner")


COUNTER = """
param top: 0..999 = 999
entity e {
  motor go: bool = false
  attribute n: 0..LIMIT = 0
  action { next n = n + (if go then 1 else 0) }
}
"""
TRIAL = "trial t for 3 steps { reset { keep e } } trial idle for 2 steps { reset { next e.n = 0 } }"
PROTOCOLS = [
    # Each with the greatest count that it allows.
    ("phase a for 7 steps", 7),
    ("phase a for 4 steps phase b for 5 steps", 9),
    ("phase a for 4 steps phase b for 3 steps { set e.n = 0 }", 4),
    ("phase a for 50 steps or until e.n == 5", 5),
    ("phase a for 3 steps or until e.n == 9 else stop phase b for 9 steps", 3),
    ("phase a for 100 trials { trial for 6 steps }", 6),
    ("phase a for 100 trials { trial for 60 steps or until e.n == 4 }", 4),
    ("phase a for 4 trials { trial t }", 12),
    ("phase a for 99 trials or until e.n >= 4 { trial t }", 6),
    ("phase a for 99 trials or until e.n >= 1 every 3 trials { trial t }", 9),
    ("phase a for 30 trials { trial t trial t trial idle }", 8),
    ("phase a for 3 trials shuffled { trial t trial t trial idle }", 8),
    ("phase a for 30 trials shuffled { trial t trial t trial idle }", 14),
    ("phase a for 4 trials { trial t probe t }", 9),
    ("if top > 5 { phase a for 2 steps } else { phase b for 9 steps }", 2),
    ("if chance(0.001) { phase a for 8 steps } else { phase b for 2 steps }", 8),
]


@pytest.mark.parametrize(("protocol", "most"), PROTOCOLS)
def test_the_protocol_is_followed_exactly(protocol, most):
    def text(limit):
        return f"{COUNTER.replace('LIMIT', str(limit))} {TRIAL} protocol {{ {protocol} }}"

    assert check_deeply(experiment(text(most))).outcome == "proved"
    tight = text(most - 1)
    found = check_deeply(experiment(tight))
    assert [code for code, _ in pasted_failures(tight, found)] == ["out-of-domain"]
    search = explorer(tight)
    loose, exact = search.explore(10**7, loose=True), search.explore(10**7)
    assert loose.end == exact.end == "hit"
    assert loose.time <= exact.time


def test_a_fault_that_needs_a_phase_to_end_early_is_not_reported():
    text = """param last: bool = false
    entity e {
      motor m: 0..99 = 0
      attribute odd: bool = false
      attribute x: 0..99 = 0
      attribute y: 0..1 = 0
      action { next x = m mod 3  next odd = not odd  if last and odd { next y = 2 - y } }
    }
    protocol { phase a for COUNT steps phase b for 1 step { set last = true } }"""
    assert explorer(text.replace("COUNT", "2000")).explore(10**7, loose=True).end == "hit"
    assert check_deeply(experiment(text.replace("COUNT", "2000"))).outcome == "proved"
    assert_fault(text.replace("COUNT", "2001"), "on the 2,002nd step")


@pytest.mark.parametrize(
    ("condition", "when"),
    [
        ("step == 40", "on the 41st step"),
        ("phase == b and phase_step == 2", "on the 33rd step"),
        ("trial == 3 and trial_step == 1", "on the 44th step"),
    ],
)
def test_clocks_that_the_world_reads_are_part_of_its_state(condition, when):
    text = f"""entity e {{
      attribute x: 0..1 = 1
      action {{ if {condition} {{ next x = x + 1 }} }}
    }}
    protocol {{ phase a for 30 steps phase b for 9 trials {{ trial for 4 steps }} }}"""
    assert_fault(text, when)
    assert explorer(text).explore(10**6, loose=True).end == "hit"


def test_a_motor_that_is_read_in_the_next_step_is_part_of_the_state():
    text = "entity e { motor m: 0..2 = 0 attribute x: 0..1 = 0 rule r { next x = m } }"
    assert_fault(text, "on the 2nd step")


def test_draws_for_each_subject_and_of_initial_values_count():
    text = """param gain: 1..3 = uniform(1..3)
    entity e { attribute x: 0..5 = uniform(0..2) attribute y: 0..5 = 0
      rule r { next y = x * gain } }"""
    assert_fault(text, "on the 1st step")
    assert check_deeply(experiment(text.replace("y: 0..5", "y: 0..6"))).outcome == "proved"


def test_the_condition_and_swept_value_go_into_the_test():
    text = """param gain: 1..3 = 1 sweep gain = 1..3 factor mood {calm, wild}
    entity e { attribute y: 0..2 = 0 rule r { next y = if mood == wild then gain else 0 } }"""
    assert "when mood = wild, gain = 3" in assert_fault(text, "on the 1st step").notes


def test_a_cut_link_and_a_queued_trigger_are_followed():
    text = """entity e { motor m: bool = false attribute x: 0..1 = 0 trigger t { next x = x + 1 } }
    link l: when e.m -> e.t after 3 steps
    protocol { phase a for COUNT steps phase b for 9 steps { cut l } }"""
    assert check_deeply(experiment(text.replace("COUNT", "1"))).outcome == "proved"
    assert_fault(text.replace("COUNT", "2"), "on the 5th step")


def test_a_criterion_may_be_met_at_any_time_and_its_probes_run():
    text = """param hard: bool = false
    entity e { attribute x: 0..1 = 1 action { if hard { next x = x + 1 } } }
    trial exam for 1 step { set hard = true }
    measure score = last(e.x) per trial
    protocol { phase a for 5 trials or until mean(last(score, 2)) > 0 and probe(exam, score) > 0 {
      trial for 1 step
    } }"""
    fault = assert_fault(text, "on the 2nd step")
    assert any("assumes that `mean(last(score, 2)) > 0`" in note for note in fault.notes)


def test_a_fault_in_the_protocol_is_found():
    text = COUNTER.replace("LIMIT", "9") + "protocol { phase a for 3 steps set top = 999 + e.n }"
    fault = assert_fault(text, "after 3 steps", replayed=False)
    assert "step 2: e.go = true" in fault.notes[1]


def test_a_fault_in_an_argument_of_a_mechanism_is_found():
    text = COUNTER.replace("LIMIT", "9") + "gamma e = operant(reward: true, increase: n / 2)"
    assert_fault(text, "on the 4th step")


def test_what_never_occurs_is_named():
    text = """entity e {
      motor m: bool = false
      attribute x: 0..9 = 0
      rule odd { if x mod 2 == 1 { next x = 0 } }
      trigger t { next x = 0 }
      action { if m { next x = (x + 2) mod 10 } else if x == 5 { next x = 1 } }
      emit sight.s: {low, three, high} = if x < 3 then low else if x == 3 then three else high
    }
    link l: when e.x == 7 -> e.t"""
    assert [each.message for each in check_deeply(experiment(text)).diagnostics] == [
        "rule `e.odd` never writes anything",
        "the action of `e` never makes this write",
        "signal `e.s` is never `three`",
        "link `l` never fires, so trigger `e.t` never runs",
    ]


NOISY = "entity e { attribute x: real in -LIMIT..LIMIT = 0 rule r { next x = normal(0, 1) } }"


def test_a_continuous_world_is_sampled_and_not_proved():
    found = check_deeply(experiment(NOISY.replace("LIMIT", "50")), effort=0.01)
    assert found.outcome == "unknown"
    assert found.summary.startswith("no proof, as some draws are continuous")


def test_a_sampled_fault_is_replayed_with_its_seed():
    text = NOISY.replace("LIMIT", "3")
    found = check_deeply(experiment(text), effort=0.01)
    seed = found.diagnostics[0].notes[-1].partition("--seed ")[2].partition("`")[0] or DEFAULT_SEED
    assert [code for code, _ in pasted_failures(text, found, int(seed))] == ["out-of-domain"]


@pytest.mark.parametrize(
    "text",
    [
        "entity e { attribute n: int = 0 rule r { next n = n + 1 } }",
        "entity e { motor m: real = 0 attribute x: real in 0..1 = 0 action { next x = m } }",
        "entity e { attribute x[0..4999]: bool = chance(0.5) }",
        """param p: real = 0 entity e { motor m: bool = false } gamma e = operant(reward: true)
        protocol { phase a for 2 steps set p = e.total }""",
    ],
)
def test_what_cannot_be_searched_is_not_proved(text):
    assert check_deeply(experiment(text), effort=0.01).outcome == "unknown"


def brute_force(text, depth):
    """The first step at which the oracle can fault, with the codes; None if it cannot."""
    world = oracle.World(text, patience=25_000)
    commands, layer, seen = list(world.commands()), world.starts(), set()
    for step in range(depth + 1):
        if faults := [each for each in layer if isinstance(each, oracle.Fault)]:
            return step, frozenset().union(*(each.codes for each in faults))
        fresh = set(layer) if "step" in text.replace("steps", "") else set(layer) - seen
        seen |= fresh
        layer = (
            [n for s in fresh for c in commands for n in world.successors(s, c)]
            if step < depth
            else []
        )
    return None


def test_small_worlds_agree_with_brute_force(numbers=range(16)):
    verdicts = []
    for number in numbers:
        text = generated.spec(Random(number), small=True)
        try:
            expected = brute_force(text, 6)
        except oracle.TooSlow:
            continue
        verdicts.append(expected)
        # A seventh step keeps the closing look, which the oracle lacks, out of the first six.
        search = explorer(text + "protocol { phase only for 7 steps }")
        for loose in (False, True):
            found = search.explore(10**7, loose)
            first = found.time if found.end == "hit" and found.time <= 6 else None
            assert found.end in ("hit", "exhausted")
            assert first == (expected and expected[0]), text
        if expected and expected[0]:
            safety = check_deeply(experiment(text))
            [(code, _)] = pasted_failures(text, safety)
            assert code in expected[1], text
    assert verdicts.count(None) >= 3
    assert len(verdicts) - verdicts.count(None) >= 2


MIXER = """
param gain: 1..3 = uniform(1..2)
entity a {
  attribute x: 0..6 = gain
  attribute y: 0..2 = 0
  motor m: bool = false
  rule r { next x = (3 * x + gain + CLOCK) mod 7 }
  trigger hit(by: 0..6) { next y = (y + by) mod 3 }
  action { if m and x == 2 { next x = uniform(4..5) } }
  sense code[0..0]: 0..62 = x + 7 * y + 21 * (gain - 1)
}
link l: a.x when a.x > 4 -> a.hit(a.x) after 2 steps
protocol { PHASES }
"""


def mixer(random):
    """A world whose one signal shows its state, under a protocol made at random."""
    pick = random.choice

    def command():
        return pick(["", "", "cut l", "tie l", "set gain = gain mod 3 + 1", "set a.y = a.x mod 3"])

    def until():
        return pick(["", "", f"or until a.x == {pick(range(7))}"])

    def trial():
        reset = pick(["", "keep a", "keep a.y", "next a.y = a.x mod 3", "next a.y = a.m + 1"])
        kind = pick(["trial", "trial", "probe"])
        return f"{kind} for {pick([1, 2, 4])} steps {until()} {{ {command()} reset {{ {reset} }} }}"

    def phase(name):
        if pick([True, False]):
            return f"phase {name} for {pick([1, 2, 5])} steps {until()} {{ {command()} }}"
        trials = " ".join(trial() for _ in range(pick([1, 2, 3])))
        return f"phase {name} for {pick([1, 2, 4])} trials {pick(['', 'shuffled'])} {{ {trials} }}"

    clock = pick(["0", "0", "0", "m", "step", "trial", "trial_step", "phase_step"])
    return MIXER.replace("CLOCK", clock).replace("PHASES", " ".join(map(phase, "pqr")))


@pytest.mark.parametrize("number", range(4))
def test_a_search_reaches_what_walks_do_and_a_loose_one_no_less(number):
    """Walks neither pack nor compare states, so they show up any that a search wrongly merges."""
    search = explorer(mixer(Random(number)))
    [flags] = search.kernel.worlds[0].emitted.values()
    for seed in range(1, 3000):
        search.walk(seed, 1000)
    reached = [search.cells(flags).copy()]
    for loose in (False, True):
        assert search.explore(10**8, loose).end == "exhausted"
        reached.append(search.cells(flags).copy())
    assert (reached[0] <= reached[1]).all()
    assert (reached[1] <= reached[2]).all()
    assert reached[0].sum() >= 0.8 * reached[1].sum()


def test_closing_looks_do_not_count_towards_the_shortest():
    """Three trials of one step each are sooner than one of four, though they take more looks."""
    text = """entity e {
      motor quit: bool = false
      attribute n: 0..3 = 0
      action { next n = n + (if quit and trial == 2 then 2 else 1) }
    }
    protocol { phase p for 9 trials { trial for 9 steps or until e.quit { reset { keep e } } } }"""
    assert_fault(text, "on the 3rd step")
