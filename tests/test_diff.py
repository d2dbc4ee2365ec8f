"""What the plain `diff` counts as a change, and what it says of each."""

import typing
from dataclasses import fields, replace

import pytest

from worldspec.dsl import tree
from worldspec.dsl.diffing.change_table import tabulate
from worldspec.dsl.diffing.changes import compare
from worldspec.dsl.diffing.edits import edits
from worldspec.dsl.diffing.normal_form import Normaliser
from worldspec.dsl.diffing.pairing import pairs
from worldspec.dsl.experiment import Experiment
from worldspec.dsl.loading import load, shipped
from worldspec.dsl.records import record
from worldspec.dsl.source import NOWHERE, Source

CRIB = shipped()["crib"].read_text()
FARM = """
type Crop = {oat, rye, hay}
param rain: real in 0..1 = 1
param hunger: real in 0..1 = 0.25
param spare: int = 3
define gap(high: int, low: int) = high - low

entity field {
  attribute growth: int = 0
  attribute sown: Crop = oat
  attribute weeds: bool = false
  rule grow {
    let gain = match sown {oat -> 1, {rye, hay} -> 2}
    next growth = growth + gap(gain, 0)
    next weeds = chance(0.50)
  }
  trigger doubled { next growth = min(99, growth * 2) }
  trigger cut(by: int) { next growth = growth - by }
}

entity cow {
  motor bite: bool = false
  motor moo: bool = false
  attribute bites: int = 0
  action { next bites = bites + bite }
}

link sun: when step mod 2 == 0 -> field.doubled
link scythe: when step mod 4 == 0 -> field.cut(1)
gamma cow = operant(reward: bites > 3, increase: hunger)

protocol {
  phase spring for 10 steps
  phase summer for 1 step
}

measure height = mean(field.growth) per 1 step
measure meals = last(cow.bites) per phase
"""


def experiment(text, path="spec.world", **more):
    return Experiment(load(Source(str(path), text)), **more).validated()


def changed(text, *swaps):
    new = text
    for old, fresh in zip(swaps[::2], swaps[1::2], strict=True):
        assert old in new
        new = new.replace(old, fresh)
    return compare(experiment(text), experiment(new))


def said(text, *swaps):
    return [each.summary for each in changed(text, *swaps)]


@pytest.mark.parametrize(
    "swaps",
    [
        ("0.50", "5e-1"),
        ("0..1 = 1", "0.0..1.0 = 1.00"),
        ("for 1 step", "for 1 steps {}"),
        ("per 1 step", "per 1 steps"),
        ("gap(gain, 0)", "gap(low: 0, high: gain)"),
        ("field.cut(1)", "field.cut(by: 1) after 1 step"),
        ("reward: bites > 3, increase: hunger", "bites > 3, floor: 0.010, increase: hunger"),
        ("oat -> 1, {rye, hay} -> 2", "{hay, rye} -> 2, oat -> (1)"),
        ("    next weeds = chance(0.50)\n", "", "let gain", "next weeds = chance(0.5) let gain"),
        ("protocol {", "replicates 10 protocol {"),
        ("type Crop", 'world farm "A title" use compass type Crop'),
    ],
)
def test_spelling_is_no_change(swaps):
    assert said(FARM, *swaps) == []


SUN, SCYTHE = (line + "\n" for line in FARM.split("\n") if line.startswith("link"))
SPRING = "phase spring for 10 steps"


@pytest.mark.parametrize(
    ("swaps", "summary"),
    [
        (("{oat, rye, hay}", "{rye, oat, hay}"),
         "type Crop: domain order {oat, rye, hay} -> {rye, oat, hay}"),
        ((SUN + SCYTHE, SCYTHE + SUN), "order of links onto field sun, scythe -> scythe, sun"),
        ((SPRING, "", "for 1 step", f"for 1 step {SPRING}"),
         "protocol: order spring, summer -> summer, spring"),
        (("motor bite: bool = false", "",
          "attribute bites", "motor bite: bool = false attribute bites"),
         "order of motors of cow bite, moo -> moo, bite"),
    ],
)  # fmt: skip
def test_order_that_has_meaning_is_a_change(swaps, summary):
    assert [(c.kind, c.summary) for c in changed(FARM, *swaps)] == [("reordered", summary)]


def test_arguments_in_order_follow_the_order_of_their_formals():
    assert said(FARM, "high: int, low: int", "low: int, high: int")


def test_a_let_that_hides_a_name_cannot_be_moved():
    text = "param x: int = 1 entity e { attribute a: int = 0 rule r { next a = x let x = 2 } }"
    assert said(text, "next a = x let x = 2", "let x = 2 next a = x")


def test_whole_numbers_and_reals_differ_in_arithmetic():
    assert said("define d = 3 ^ 40.0", "40.0", "4e1") == []
    assert said("define d = 3 ^ 2", "2", "2.0") == ["define d: value 3 ^ 2 -> 3 ^ 2.0"]


def test_draws_that_trade_places_are_a_change():
    text = """define f(a: bool, b: bool) = a and not b
    entity e { attribute x: bool = false rule r { next x = f(a: chance(0.2), b: chance(0.7)) } }"""
    [change] = changed(text, "a: chance(0.2), b: chance(0.7)", "b: chance(0.7), a: chance(0.2)")
    assert change.draws and change.key.subject == "e.r"


@pytest.mark.parametrize(
    ("swaps", "summary", "marked"),
    [
        (("speed: 0..10", "speed: 0..12"), "mobile.speed: domain 0..10 -> 0..12", ("10", "12")),
        (("speed - 1", "speed - 2"),
         "rule mobile.friction: next speed = max(0, speed - 1) -> max(0, speed - 2)", ("1", "2")),
        (("Limb = right_foot", "Limb = left_hand"),
         "tied: ribbon retied from right_foot to left_hand", ("right_foot", "left_hand")),
        (("height[tied]", "height[left_hand]"),
         "ribbon retied from tied to left_hand", ("tied", "left_hand")),
        (("reversal for 150", "reversal for 99"),
         "protocol: phase reversal: length 150 -> 99", ("150", "99")),
        (("increase: 0.1", "increase: 0.2"), "gamma babybot: increase 0.1 -> 0.2", ("0.1", "0.2")),
    ],
)  # fmt: skip
def test_a_change_is_put_in_the_languages_terms_with_its_part_marked(swaps, summary, marked):
    [change] = changed(CRIB, *swaps)
    [difference] = change.differences
    assert change.summary == summary
    assert (difference.before_span.text, difference.after_span.text) == marked


@pytest.mark.parametrize(
    ("old", "new", "summary", "draws"),
    [
        ("growth", "size_now", "attribute field.growth renamed to size_now", False),
        ("weeds", "tares", "attribute field.weeds renamed to tares", True),
        ("rule grow", "rule ripen", "rule field.grow renamed to ripen", True),
        ("cow", "ox", "entity cow renamed to ox", True),
        ("hunger", "greed", "param hunger renamed to greed", False),
        ("Crop", "Seed", "type Crop renamed to Seed", False),
        ("oat", "corn", "type Crop: label oat renamed to corn", False),
        ("gain", "more", "rule field.grow: local gain renamed to more", False),
        ("high", "top", "define gap: argument high renamed to top", False),
        ("spring", "thaws", "protocol: phase spring renamed to thaws", False),
        ("doubled", "twice", "trigger field.doubled renamed to twice", False),
        ("scythe", "sickle", "link scythe renamed to sickle", False),
        ("meals", "feeds", "measure meals renamed to feeds", False),
    ],
)
def test_a_rename_is_one_change(old, new, summary, draws):
    assert [(c.kind, c.summary, c.draws) for c in changed(FARM, old, new)] == [
        ("renamed", summary, draws)
    ]


def test_a_rename_does_not_hide_another_change():
    assert said(FARM, "growth", "stalk", "stalk * 2", "stalk * 3") == [
        "attribute field.growth renamed to stalk",
        "trigger field.doubled: next stalk = min(99, growth * 2) -> min(99, stalk * 3)",
    ]


def test_a_rename_that_captures_other_uses_is_not_called_one():
    text = "param k: int = 5 entity e { attribute x: int = 0 rule r { next x = x + k } }"
    assert "renamed" not in [c.kind for c in changed(text, " x", " k")]


def test_another_function_is_not_a_rename():
    assert [c.kind for c in changed(FARM, "min(99", "max(99")] == ["changed"]


def test_renaming_a_level_gives_other_subjects_unless_the_factor_is_matched():
    for matched, draws in (("", True), ("matched", False)):
        [change] = changed(FARM + f"factor soil {matched} {{clay, sand}}", "clay", "loam")
        assert (change.summary, change.draws) == ("factor soil: level clay renamed to loam", draws)


@pytest.mark.parametrize(
    ("swaps", "group", "measures"),
    [
        (("growth * 2", "growth * 3"), "world", ("height",)),
        (("0.25", "0.5"), "learner", ("meals",)),
        (("spare: int = 3", "spare: int = 4"), "world", ()),
        (("bites + bite", "bites - bite"), "world", ("meals",)),
        (("for 10 steps", "for 11 steps"), "protocol", ("height", "meals")),
        (("last(cow", "max(cow"), "analysis", ("meals",)),
        ((SUN, ""), "world", ("height",)),
    ],
)
def test_a_change_has_a_group_and_the_measures_that_it_can_reach(swaps, group, measures):
    [change] = changed(FARM, *swaps)
    assert (change.group, change.measures) == (group, measures)


def test_what_ends_a_phase_reaches_every_measure():
    text = FARM.replace("for 10 steps", "for 10 steps or until field.weeds")
    assert changed(text, "0.50", "0.6")[0].measures == ("height", "meals")


def test_defaults_and_bodies_of_mechanisms_count():
    own = (shipped()["crib"].parents[1] / "mechanisms" / "operant.world").read_text()
    base = experiment(FARM)
    for old, new, subject in [("= 0.05", "= 0.06", "operant.decrease"), ("1e6", "1e5", "operant")]:
        [change] = compare(base, experiment(FARM + own.replace(old, new)))
        assert (change.key.subject, change.group, change.measures) == (
            subject,
            "learner",
            ("meals",),
        )


def test_data_counts_by_its_values_and_not_by_its_file(tmp_path):
    def reading(name, content):
        (tmp_path / name).write_text(content)
        text = f'data d from "{name}" {{ x: real }} measure m = d.x[0]'
        return experiment(text, tmp_path / "spec.world")

    first = reading("a.csv", "x\n1\n2\n3\n")
    assert compare(first, reading("b.csv", "note,x\na,1.0\nb,2\nc,3\n")) == []
    [change] = compare(first, reading("c.csv", "x\n1\n5\n6\n"))
    assert change.summary == "data d: x[1] 2.0 -> 5.0 (and 1 more of its rows)"
    assert change.measures == ("m",)
    assert "rows of x 3 -> 4" in compare(first, reading("e.csv", "x\n1\n2\n3\n4\n"))[0].summary


def test_a_change_in_one_level_says_where():
    text = FARM + "factor soil {clay {set spare = 1}, sand} factor year {wet, dry}"
    [change] = changed(text, "spare = 1", "spare = 2")
    assert (change.summary, change.where) == ("spare: value 1 -> 2", "soil = clay")


def test_what_every_level_overrides_does_not_count():
    text = FARM + "factor soil {clay {set spare = 1}, sand {set spare = 2}}"
    assert said(text, "spare: int = 3", "spare: int = 4") == []


def test_a_sweep_stands_in_for_the_value():
    assert said(FARM, "protocol {", "set spare = 9 sweep spare = 1..2 protocol {") == [
        "sweep spare added"
    ]


def test_the_changed_cell_of_a_map_is_marked():
    text = 'define wall =\n| # . .\n| # # #\nlegend {"#" -> true, "." -> false}'
    assert said(text, "| # . .", "|#..") == []
    [[difference]] = [each.differences for each in changed(text, "# . .", "# # .")]
    assert (difference.before_span.text, difference.after_span.column) == (".", 5)


def test_two_conditions_of_one_spec():
    text = FARM + "factor soil {clay {set spare = 1}, sand}"
    sides = [experiment(text, only={"soil": [level]}) for level in ("clay", "sand")]
    assert [c.summary for c in compare(*sides)] == [
        "spare: value 1 -> 3",
        "factor soil: chosen clay -> sand",
    ]


@pytest.mark.parametrize(
    "second", [{}, {"a": ["x", "z", "w"]}, {"c": ["x", "y"]}, {"b": ["q"], "d": ["1", "2", "3"]}]
)
def test_every_condition_of_either_side_is_in_a_pair(second):
    first = {"a": ["x", "y"], "b": ["p", "q"]}
    found = pairs(first, second)
    for side, design in (("first", first), ("second", second)):
        everything = {frozenset(each.first.items()) for each in pairs(design, design)}
        assert {frozenset(getattr(each, side).items()) for each in found} == everything


def test_a_table_has_only_what_differs():
    variants = [
        ("spare: int = 3", "spare: int = 4"),
        ("0.25", "0.5"),
        ("spare: int = 3", "spare: int = 5"),
    ]
    rows = tabulate([changed(FARM, *each) for each in variants])
    assert [(row.what, *row.cells) for row in rows] == [
        ("spare", "3", "4", "3", "5"),
        ("hunger", "0.25", "0.25", "0.5", "0.25"),
    ]


@record
class Novel(tree.Shade):
    """Not directly a Node, so that other tests do not find it among the language's own."""

    word: str
    part: tree.Node
    items: tree.Nodes
    optional: tree.Node | None


def filler(hint, word):
    options = typing.get_args(hint) if typing.get_origin(hint) is not tuple else ()
    hint = options[0] if options else hint
    if typing.get_origin(hint) is tuple:
        return (filler(typing.get_args(hint)[0], word),)
    if hint is str:
        return word
    return example(tree.Name if hint is tree.Node else hint, word)


def example(kind, word):
    hints = typing.get_type_hints(kind)
    word = {"one": "1", "two": "2"}[word] if kind is tree.Number else word
    return kind(**{f.name: filler(hints[f.name], word) for f in fields(kind)[1:]}, span=NOWHERE)


@pytest.mark.parametrize(
    "kind", [*tree.Node.__subclasses__(), Novel], ids=lambda kind: kind.__name__
)
def test_every_field_of_every_kind_of_node_is_seen_even_of_a_new_kind(kind):
    normal = Normaliser(lambda name: name.text, lambda called: None)
    first, other = example(kind, "one"), example(kind, "two")
    for field in fields(kind)[1:]:
        second = replace(first, **{field.name: getattr(other, field.name)})
        assert list(edits(normal(first), normal(second))), field.name
