"""Warnings: each kind is given where it should be, and near misses get none."""

from random import Random

import pytest

from worldspec.dsl.diagnosis import diagnose
from worldspec.dsl.loading import shipped, source_of
from worldspec.dsl.types import scalar
from worldspec.dsl.warnings.possibilities import Possibilities

from . import generated, oracle

FEEDER = """
param richness: real in 0..1 = 0.3
entity rat {
  motor press: bool = false
  senses smell
}
entity hopper {
  attribute pellets: 0..3 = 0
  rule eaten { next pellets = 0 }
  trigger pressed { next pellets = if chance(richness) then 1 else 0 }
  emit smell.food = pellets > 0
}
link lever: when rat.press -> hopper.pressed
gamma rat = operant(reward: food)
protocol { phase training for 200 steps }
"""


def warned(text, settings=None):
    found = diagnose(source_of(text, "spec.world"), settings=settings)
    assert found.valid, found.diagnostics
    return [(each.code, each.span.text) for each in found.diagnostics]


def changed(*edits):
    """The feeder with each old text replaced by the new one after it. An odd last one is added."""
    text = FEEDER
    for old, new in zip(edits[::2], edits[1::2], strict=False):
        assert old in text
        text = text.replace(old, new)
    return text + edits[-1] * (len(edits) % 2)


PROTOCOL = "protocol { phase training for 200 steps }"
START = ("0..3 = 0", "0..3 = load", "param load: 0..3 = 0\n")
MISTAKES = [
    (("emit", "emit sound.click = pellets == 1 emit"), "unsensed-signal", "click"),
    (("senses", "sense near = hopper.pellets senses"), "unsensed-signal", "near"),
    (("rule", "trigger jam { next pellets = 0 } rule"), "unfired-trigger", "jam"),
    (("senses", "motor groom: bool = false senses"), "idle-motor", "groom"),
    (("gamma rat = operant(reward: food)", ""), "no-mechanism", "press"),
    (("then 1 else 0", "then 0 else 0", "pellets > 0", "pellets >= 1"),
     "constant", "pellets >= 1", "food"),
    (("when rat.press", "when rat.press and hopper.pellets > 3"),
     "constant", "rat.press and hopper.pellets > 3", "food"),
    (("200 steps", "200 steps or until hopper.pellets == 2"), "constant", "hopper.pellets == 2"),
    (("200 steps", "200 steps or until hopper.pellets <= 1"), "constant", "hopper.pellets <= 1"),
    (("200 steps", "2 trials { trial for 5 steps or until hopper.pellets in 2..3 }"),
     "constant", "hopper.pellets in 2..3"),
    (("measure full = count(hopper.pellets == 3) per run",), "constant", "hopper.pellets == 3"),
    (("measure rich = count(richness > 1) per run",), "constant", "richness > 1"),
    (("param size: int = 1",), "unused", "size"),
    (("200 steps", "200 steps { set cue = true }", "param cue: bool = false"), "unused", "cue"),
    (("param cue: 0..3 = 0 sweep cue = 0..3",), "unused", "cue"),
    (("define twice(x: int) = 2 * x",), "unused", "twice"),
    (("rule", "define spare = 3 - pellets rule"), "unused", "spare"),
    (("trial extra for 3 steps",), "unused", "extra"),
    (("mechanism lazy { param p: bool = true choose false }",), "unused", "lazy"),
    (("factor group {treated, control}",), "unused", "group"),
    (("next pellets = 0", "let pellets = 0"), "unused", "pellets"),
    (("param x: int = 0 measure low = count(x<-1) per run",), "arrow", "<-"),
    (("200 steps", "200 steps { set load = 2 }", *START), "late-set", "set load = 2"),
    (("200 steps", "2 trials { trial for 3 steps { set load = 2 } }", *START),
     "late-set", "set load = 2"),
    (("200 steps", "200 steps { tie lever }"), "never-cut", "lever"),
]  # fmt: skip
HARMLESS = [
    (),
    ("emit", "emit sound.click = pellets == 1 emit",
     "measure clicks = count(seen(hopper.click)) per run"),
    ("senses", "motor groom: bool = false senses", "measure grooming = mean(rat.groom) per run"),
    ("gamma rat = operant(reward: food)", "", PROTOCOL, ""),
    ("reward: food", "reward: false"),
    ("measure some = count(hopper.pellets >= 0 and hopper.pellets < 1) per run",),
    ("200 steps", "200 steps { set hopper.pellets = 3 }",
     "measure full = count(hopper.pellets == 3) per run"),
    ("next pellets = 0", "next pellets = min(3, pellets + 1)",
     "measure full = count(hopper.pellets == 3) per run"),
    ("factor group {fed, starved { remove link lever }}",),
    ("factor group {plain, rich { entity hopper { rule eaten { next pellets = 3 } } }}"
     "measure full = count(hopper.pellets == 3) per run",),
    ("param x: int = 0 measure low = count(x < -1) per run",),
    ("200 steps", "200 steps { set load = 2 }", "next pellets = 0", "next pellets = load", *START),
    ("200 steps", "200 steps { cut lever } phase more for 5 steps { tie lever }"),
    ("define is(x: 0..3, n: 0..3) = x == n measure one = count(is(hopper.pellets, 1)) per run",),
    ("param n: 1..5 = 2 entity crowd[i in 1..n] {}",),
]  # fmt: skip


@pytest.mark.parametrize("case", MISTAKES, ids=lambda case: f"{case[1]} {case[2]}")
def test_a_mistake_gets_its_warning_and_no_other(case):
    edits, code, *places = case
    assert warned(changed(*edits)) == [(code, place) for place in places]


@pytest.mark.parametrize("edits", HARMLESS)
def test_a_near_miss_gets_none(edits):
    assert warned(changed(*edits) if edits else FEEDER) == []


@pytest.mark.parametrize("name", shipped())
def test_shipped_specs_get_none(name):
    assert diagnose(name).diagnostics == ()


def test_a_reward_that_cannot_occur_says_what_can():
    text = """world flat extends crib
    entity mobile { emit sight.movement: {none, slower, faster} =
      if speed == 0 then none else slower }
    gamma babybot = operant(reward: movement == faster)"""
    [found] = diagnose(source_of(text, "flat.world")).diagnostics
    assert found.message == "the `reward` of `babybot` is never true"
    assert [label for _, label in found.related] == ["this can only be `none` or `slower`"]


def test_a_variant_is_not_blamed_for_its_base():
    assert warned("world loose extends crib remove link ribbon remove every test") == []


def test_a_library_need_not_use_its_definitions():
    assert warned("define twice(x: int) = 2 * x") == []


def test_a_setting_does_not_make_a_parameter_unused():
    text = changed("= 0.3", "= half / 2", "param half: real in 0..1 = 0.5")
    assert warned(text, {"richness": "0.1"}) == []


@pytest.mark.parametrize("number", range(16))
def test_no_value_that_the_oracle_reaches_is_thought_impossible(number):
    text, random = generated.spec(Random(number), small=number % 2), Random(number)
    checked = diagnose(source_of(text, "spec.world")).experiment.base_model({})
    held = {v.name: (v, possible) for v, possible in Possibilities(checked).held.items()}
    world = oracle.World(text, patience=30_000)
    try:
        state = world.start()
        for _ in range(12):
            for (name, _), value in (state.cells | state.signals).items():
                if name in held:
                    variable, possible = held[name]
                    element = generated.ENUMS.get(getattr(scalar(variable.type), "name", ""))
                    assert (element.values.index(value) if element else value) in possible
            motors = {cell: random.choice(world.domains[cell].values) for cell in world.motors()}
            state = random.choice(world.successors(state, motors, most=50))
            if isinstance(state, oracle.Fault):
                break
    except (oracle.Fault, oracle.TooSlow):
        pass
