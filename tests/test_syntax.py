"""Syntax errors: what they say, where they point, and that each mistake gives one."""

import random
import subprocess
import sys

import pytest

from worldspec.dsl import limits
from worldspec.dsl.diagnostics import SpecError
from worldspec.dsl.parser import grammar, parse, parse_part
from worldspec.dsl.source import Source
from worldspec.dsl.syntax.errors import MOST
from worldspec.paths import ROOT, SPECS

CRIB = (SPECS / "crib.world").read_text(encoding="utf-8")
WORLDS = sorted([*SPECS.rglob("*.world"), *(ROOT / "mechanisms").glob("*.world")])


def errors(text, start="spec"):
    try:
        parse_part(Source("x.world", text), start)
    except SpecError as problem:
        assert problem.diagnostics
        return problem.diagnostics
    return ()


def mutations(text, count, seed):
    """Texts with one token deleted, doubled, replaced or put in, each with that token's line."""
    rng = random.Random(seed)
    tokens = list(grammar().lex(text))
    for _ in range(count):
        token, other = rng.choice(tokens), rng.choice(tokens)
        new = rng.choice(["", f"{token} {token}", f" {other} ", f" {other} {token}"])
        before = text[: token.start_pos]
        new = new.lstrip() if before[-1:].isspace() else new
        yield before + new + text[token.end_pos :], token.line


NEXT = "next speed = max(0, speed - 1)"
KICK = "param kick: 0..10 = 3"
FOREIGN = "foreign-spelling"

# A piece of crib, a mistake in its place, the code, and words that the message must have.
MISTAKES = [
    ("if speed == 0", "if speed = 0", FOREIGN, "write `==`"),
    (NEXT, "next speed == 1", FOREIGN, "write `=`"),
    (NEXT, "speed = 1", FOREIGN, "write `next speed =`"),
    (NEXT, "speed <- speed - 1", FOREIGN, "write `next speed =`"),
    (NEXT, "next speed <- 1", FOREIGN, "write `=`"),
    (NEXT, "speed += 1", FOREIGN, "write `next speed = speed +`"),
    (NEXT, "next speed -= 1", FOREIGN, "write `speed = speed -`"),
    ("next heading =", "heading =", FOREIGN, "write `next heading =`"),
    ("set tied", "tied", FOREIGN, "write `set tied =`"),
    ("3 and mobile", "3 && mobile", FOREIGN, "write `and`"),
    ("3 and mobile", "3 || mobile", FOREIGN, "write `or`"),
    ("if speed == 0", "if speed == 0 | place == 0", FOREIGN, "write `or`"),
    ("if speed == 0", "if !moving", FOREIGN, "write `not`"),
    ("if speed == 0", "if speed <> 0", FOREIGN, "write `!=`"),
    ("if speed == 0", "if speed => 0", FOREIGN, "write `>=`"),
    ("up -> above", "up => above", FOREIGN, "write `->`"),
    ("speed - 1", "speed ** 2", FOREIGN, "write `^`"),
    ("speed - 1", "speed % 2", FOREIGN, "write `mod`"),
    ("speed - 1", "speed // 2", FOREIGN, "write `div`"),
    ("speed - 1", "speed − 1", FOREIGN, "write `-`"),
    ("speed - 1", "2speed", FOREIGN, "write `2 * speed`"),
    ("else if speed", "elif speed", FOREIGN, "write `else if`"),
    (NEXT, "if a { next b = 1 } elif c { next b = 2 }", FOREIGN, "write `else if`"),
    (NEXT, "if speed > 0:\n      next speed = 0", FOREIGN, "between `{` and `}`"),
    (NEXT, "if speed > 0 then next speed = 0", FOREIGN, "between `{` and `}`"),
    ("rule friction {\n    " + NEXT + "\n  }", "rule friction:\n    " + NEXT, FOREIGN, "`{`"),
    (NEXT, NEXT + ";", FOREIGN, "`;`"),
    (NEXT, "let a = 1; let b = 2; next speed = a", FOREIGN, "`;`"),
    (NEXT, NEXT + " // it's slowing down", FOREIGN, "write `# it's slowing down`"),
    (KICK, "// the kick\n" + KICK, FOREIGN, "write `# the kick`"),
    (KICK, "; the kick\n" + KICK, FOREIGN, "write `# the kick`"),
    (KICK, "param kick: real = 0,5", FOREIGN, "write `0.5`"),
    (KICK, "param kick: real = .5", FOREIGN, "write `0.5`"),
    (KICK, "param kick: 1...5 = 3", FOREIGN, "write `..`"),
    (KICK, "param kick: 1:5 = 3", FOREIGN, "write `..`"),
    (KICK, "param kick = 3", "syntax", "which values"),
    (KICK, "param kick-size: 0..10 = 3", FOREIGN, "write `kick_size`"),
    ("increase: 0.1", "increase = 0.1", FOREIGN, "write `increase:`"),
    ("if target in 0..10", "if 0 <= target <= 10", FOREIGN, "`<= target and target <=`"),
    ('"a kick reaches the mobile one step later"', "“a kick”", FOREIGN, 'write `"a kick"`'),
    ('"a kick reaches the mobile one step later"', "'a kick'", FOREIGN, 'write `"a kick"`'),
    ('later"', "later", "unclosed", '`"`'),
    ('"a kick', "a kick", "unclosed", '`"`'),
    ("{down, middle, up}", "{'down', 'middle', 'up'}", FOREIGN, "write `down`"),
    (NEXT, "next speed = 1 if a else 2", FOREIGN, "write `= if a then 1 else`"),
    (NEXT, "next speed = a ? 1 : 2", FOREIGN, "write `= if a then 1 else`"),
    (NEXT, "next speed = if (a) { 1 } else { 2 }", FOREIGN, "write `then 1 else 2`"),
    (NEXT, "speed++", FOREIGN, "write `next speed = speed + 1`"),
    ("for limb in Limb", "for (limb in Limb)", FOREIGN, "write `for limb in Limb`"),
    ("for limb in Limb", "for (i in 1:5)", FOREIGN, "write `for i in 1..5`"),
    ("10 then 20", "10 20", "syntax", "`then` is missing"),
    (" else abs(target)", "", "syntax", "`else` with its value is missing"),
    ("heading * speed", "heading *", "syntax", "a value is missing after `*`"),
    ("speed - 1)", "speed - 1", "unclosed", "this `(` is never closed"),
    ("speed - 1)", "speed - 1))", "unclosed", "this `)` has no `(`"),
    ("speed - 1)", "speed - 1]", "unclosed", "closed by `)`, not `]`"),
    ("rule swing {", "rule swing", "syntax", "`{` is missing after `swing`"),
    ("above(height[limb]),", "above(height[limb])", "syntax", "`,` is missing"),
    ("speed: 0..10 = 0", "speed: 0..10", "syntax", "`=` with its value is missing"),
    ("attribute place", "atribute place", "syntax", "did you mean `attribute`?"),
    ("entity mobile", "Entity mobile", "syntax", "did you mean `entity`?"),
    ("10 then 20", "10 tehn 20", "syntax", "did you mean `then`?"),
    ("per 6 steps", "per 6 stpes", "syntax", "did you mean `steps`?"),
    ("attribute place", "attribute match", "reserved-word", "`match` is a reserved word"),
    ("let target", "let where", "reserved-word", "`where` is a reserved word"),
    ("{down, middle, up}", "{in, out}", "reserved-word", "`in` is a reserved word"),
    ("move[Limb]:", "move[Limb:", "unclosed", "this `[` is never closed"),
    ("[right_foot] = up", "[right_foot = up", "unclosed", "this `[` is never closed"),
    ("Limb]: Command", "Limb]: : Command", "syntax", "`:` cannot stand here"),
    ("= match", "= match match", "syntax", "`match` cannot stand here"),
    ("else slower", "slower", "syntax", "`else` is missing before `slower`"),
    (KICK, "attribute kick: 0..10 = 3", "syntax", "inside an `entity`"),
    ("senses sight", "next height = 1", "syntax", "among the statements"),
    (NEXT, "while speed > 0 {\n      next speed = 0\n    }", "syntax", "`while`"),
    (KICK, KICK + "\u200b", "syntax", "zero width space"),
    (KICK, KICK + "\x1b", "syntax", "invisible character"),
]


@pytest.mark.parametrize(("right", "wrong", "code", "words"), MISTAKES)
def test_a_mistake_gives_one_message_on_its_line(right, wrong, code, words):
    line = CRIB[: CRIB.index(right)].count("\n") + 1
    (found,) = errors(CRIB.replace(right, wrong, 1))
    assert words in f"{found.message} {found.label} {found.hint}"
    assert (found.code, found.span.line) == (code, line)


def test_mistakes_are_found_together():
    text = CRIB
    for right, wrong in [
        (KICK, "param kick: real = 0,5"),
        ("motor move", "motr move"),
        ("heading * speed", "heading *"),
        ("abs(target)", "abs(target"),
        (NEXT, "speed = speed ** 2"),
        ("if speed == 0", "if speed = 0"),
        ('later"', "later"),
    ]:
        text = text.replace(right, wrong)
    changed = [
        n
        for n, (a, b) in enumerate(zip(CRIB.split("\n"), text.split("\n"), strict=True), 1)
        if a != b
    ]
    assert [found.span.line for found in errors(text)] == sorted([*changed, changed[4]])


def test_a_spec_written_as_python():
    text = (
        "entity baby:\n"
        "    rule grow:\n"
        "        if x < 10 && !tired:\n"
        "            x += 1\n"
        "        elif x = 3:\n"
        "            x = 2\n"
        "param k: real = 1\n"
    )
    marked = [":", ":", "&&", "!", ":", "x +=", "elif", "=", ":", "x ="]
    assert [found.span.text for found in errors(text)] == marked


def test_a_lost_brace_is_placed_by_the_indents():
    (found,) = errors(CRIB.replace(f"{NEXT}\n  }}\n", f"{NEXT}\n"))
    ((opener, _),) = found.related
    assert CRIB.split("\n")[opener.line - 1] == "  rule friction {"
    assert (found.code, found.span.line) == ("unclosed", opener.line + 2)


def test_a_reserved_name_is_reported_once():
    (found,) = errors(CRIB.replace("target", "where"))
    assert found.code == "reserved-word"


@pytest.mark.parametrize(
    ("start", "text", "words"),
    [
        ("expression", "", "a value"),
        ("expression", "1 +", "a value is missing after `+`"),
        ("expression", "0,5", "write `0.5`"),
        ("expression", "max(1, 2", "never closed"),
        ("sweep", "sweep kick = 1:5", "write `..`"),
    ],
)
def test_parts(start, text, words):
    (found,) = errors(text, start)
    assert words in f"{found.message} {found.label}"


def test_mutations_are_blamed_on_their_line():
    right = single = total = 0
    for path in WORLDS:
        text = path.read_text(encoding="utf-8")
        for mutant, line in mutations(text, 300 // len(WORLDS) + 1, seed=path.name):
            if found := errors(mutant):
                total += 1
                right += found[0].span.line == line
                single += len(found) == 1
    assert total > 150
    assert right >= 0.95 * total
    assert single >= 0.95 * total


def test_any_text_gives_a_tree_or_messages_within_it():
    rng = random.Random(0)
    pieces = [*CRIB.split(), *"\n\n\n{}()[]\"'|;:!?\\#é\0", "\n  ", "//", "/*"]
    for _ in range(150):
        text = " ".join(rng.choices(pieces, k=rng.randrange(1, 20)))
        for found in errors(text, rng.choice(["spec", "spec", "expression", "sweep"])):
            assert 0 <= found.span.start <= found.span.end <= len(text)


@pytest.mark.parametrize("piece", ["(", "1 + ", "-", "a.", "f(", "if a then 1 else ", "2 ^ "])
@pytest.mark.parametrize("count", [10 * limits.NESTING + 300, 50_000])
def test_depth_past_the_limit_is_refused(piece, count):
    assert [found.code for found in errors(f"define x = {piece * count}a")] == ["limit"]


def test_the_limit_holds_after_a_syntax_error():
    found = errors("use ?a\ndefine x = " + "1 + " * 50_000 + "1")
    assert [each.code for each in found] == ["syntax", "limit"]
    assert len(errors("use ?a\ndefine x = [" + "1 + 1, " * 500 + "]")) == 1


@pytest.mark.parametrize(
    "text",
    [
        "define x = " + "1 + " * 190 + "1",
        "define x = " + "if a then 1 else " * 190 + "1",
        "define x = " + "f(" * 190 + "1" + ")" * 190,
        "protocol { " + "if a { step } else " * 190 + "{} }",
        "define x = [" + "1, " * 5000 + "]",
    ],
    ids=["sum", "conditional", "calls", "statements", "wide"],
)
def test_long_chains_within_the_limit_are_accepted(text):
    assert len(parse(Source("x.world", text)).declarations) == 1


def test_a_flood_of_errors_is_cut_short():
    found = errors("param x: real = 0,5\n" * 5000)
    assert [each.span.line for each in found] == list(range(1, MOST + 1))
    assert "more syntax errors" in found[-1].notes[0]


def test_valid_specs_do_not_load_the_error_modules():
    code = (
        "import sys; from worldspec.dsl.loading import load; load('crib');"
        "sys.exit(any('syntax_' in name for name in sys.modules))"
    )
    assert subprocess.run([sys.executable, "-c", code]).returncode == 0
