"""The printer and the formatter, on shipped specs and on texts drawn from the grammar itself."""

import random
from collections import defaultdict
from functools import cache

import pytest

from worldspec.dsl import tree
from worldspec.dsl.diagnostics import SpecError
from worldspec.dsl.formatting import formatter
from worldspec.dsl.formatting.formatter import format_source
from worldspec.dsl.formatting.layout import WIDTH
from worldspec.dsl.formatting.printer import unparse
from worldspec.dsl.parser import grammar, parse, parse_part
from worldspec.dsl.source import Source
from worldspec.paths import ROOT, SPECS

CRIB = (SPECS / "crib.world").read_text(encoding="utf-8")
WORLDS = sorted(
    path for folder in ("specs", "mechanisms", "tests") for path in (ROOT / folder).rglob("*.world")
)
SAMPLES = {
    "NAME": ["a", "b", "größe", "a_rather_long_name_for_a_thing"] * 8 + ["trials", "rate", "step"],
    "NUMBER": ["1", "20", "0.5", "1e-3"],
    "TEXT": ['"x"', '"a # b,  (c)"', '""'],
    "ROW": ["|#. #\n", "| a \n"],
}
PLACES = [
    ("", "spec", ""),
    *[("", "_declaration", "")] * 4,
    *[("protocol {", "_statement", "}")] * 2,
    ("entity e {", "members", "}"),
    ("mechanism m {", "parts", "}"),
    ("view v {", "layers", "}"),
    ("define d = f (", "arguments", ")"),
]


def spec(text):
    return parse(Source("x.world", text))


def fmt(text):
    return format_source(Source("x.world", text))


@cache
def generated(count=600, seed=0):
    """Lists of tokens that are valid specs."""
    rng = random.Random(seed)
    spellings = {each.name: [each.pattern.value] for each in grammar().terminals} | SAMPLES
    options = defaultdict(list)
    for rule in grammar().rules:
        options[rule.origin.name].append([symbol.name for symbol in rule.expansion])
    size = defaultdict(lambda: 999, dict.fromkeys(spellings, 1))

    def least(option):
        return sum(size[symbol] for symbol in option)

    for _ in range(30):
        size.update({name: min(map(least, choices)) for name, choices in options.items()})

    def derive(symbol, depth):
        if symbol in spellings:
            return [rng.choice(spellings[symbol])]
        choices = options[symbol]
        # Each level of precedence is a chance to grow, so expressions must mostly decline it.
        operator = size[symbol] == 1 and any(len(option) == 1 for option in choices)
        if depth > 6 or (operator and rng.random() < 0.65 + 0.04 * depth):
            choices = [option for option in choices if least(option) == size[symbol]]
        option = rng.choice(choices)
        return [word for part in option for word in derive(part, depth + (len(option) > 1))]

    found = []
    while len(found) < count:
        before, symbol, after = rng.choice(PLACES)
        words = [*before.split(), *derive(symbol, 0)]
        words += derive(symbol, 0) if symbol.startswith("_") else []
        words += after.split()
        try:
            spec(" ".join(words))
        except SpecError:
            continue  # A keyword drawn as a name can be read as the keyword.
        found.append(words)
    return found


def test_the_generated_specs_have_every_kind_of_node():
    seen = {type(node) for words in generated() for node in tree.walk(spec(" ".join(words)))}
    assert seen == set(tree.Node.__subclasses__())


def test_printed_trees_parse_back_and_are_laid_out_already():
    for words in generated():
        original = spec(" ".join(words))
        text = unparse(original)
        assert spec(text) == original, text
        assert fmt(text) == text


def test_every_node_prints_by_itself():
    for words in generated()[:60]:
        for node in tree.walk(spec(" ".join(words))):
            text = unparse(node)
            if isinstance(node, tree.Binary | tree.Conditional | tree.Call | tree.Map):
                assert parse_part(Source("x", text), "expression") == node


def test_comments_and_line_ends_anywhere_keep_their_place():
    rng = random.Random(1)
    gaps = [" "] * 24 + ["\n", "\n\n\n", "\t", " # one, (two)\n", "\n#three\n", " #\n\n# a\n\n"]

    def order(text):
        """Comments among the tokens that the layout never adds, drops or respells."""
        tokens = grammar().lex(text, dont_ignore=True)
        return [t.rstrip("s") for t in tokens if t.type != "SPACE" and t not in ("(", ")", ",")]

    for words in generated():
        text = "".join(rng.choice(gaps) + word for word in [*words, ""])
        once = fmt(text)
        assert spec(once) == spec(text)
        assert order(once) == order(text)
        assert fmt(once) == once, text


@pytest.mark.parametrize("path", WORLDS, ids=lambda path: path.stem)
def test_shipped_specs(path):
    text = path.read_text(encoding="utf-8")
    once = fmt(text)
    assert fmt(once) == once
    assert spec(unparse(spec(text))) == spec(text)


def test_crib_sets_the_style():
    assert fmt(CRIB) == CRIB
    assert unparse(spec(CRIB)) == CRIB[CRIB.index("world crib") :]
    untidy = CRIB.replace("\n  ", "\n\t ").replace(" = ", "=").replace("\n\n", "  \n\n\n").rstrip()
    assert fmt(untidy) == CRIB


@pytest.mark.parametrize(
    ("text", "tidy"),
    [
        ("", ""),
        ("\n\n# only", "# only\n"),
        ("use a use b", "use a\nuse b\n"),
        ("define x=((a*b))+f((c),)", "define x = (a * b) + f((c))\n"),
        ("define x = f(\na, g(b),\nc)", "define x = f(\n  a, g(b),\n  c,\n)\n"),
        ("define x = [\n1, 2,\n3, 4]", "define x = [\n  1, 2,\n  3, 4,\n]\n"),
        ("define x = f(a # why\n, b)", "define x = f(\n  a,  # why\n  b,\n)\n"),
        ("protocol {\n\n# nothing\n\n}", "protocol {\n  # nothing\n}\n"),
        ("protocol {step step}", "protocol {\n  step\n  step\n}\n"),
        ("protocol {step}", "protocol { step }\n"),
        ("link l:a->b after 1 steps", "link l: a -> b after 1 step\n"),
        (
            'define m = |#. \n|.#\nlegend{"#"->1}',
            'define m =\n  |#. \n  |.#\n  legend { "#" -> 1 }\n',
        ),
    ],
)
def test_layout(text, tidy):
    assert fmt(text) == tidy


@pytest.mark.parametrize(
    "text",
    ["a - (b - c)", "(a ^ b) ^ c", "(-a) ^ b", "-a ^ -b", "(a == b) == c", "not (a and b) or c"],
)
def test_only_the_parentheses_that_matter_are_printed(text):
    assert unparse(parse_part(Source("x", f"(({text}))"), "expression")) == text


@pytest.mark.parametrize(
    "value",
    [
        " + ".join(["weight * height"] * 150),
        "if speed == 0 then none else " * 190 + "slower",
        "[" + "0.125, " * 300 + "]",
        "f(" + "first: some_value, " * 20 + ")",
    ],
    ids=["sum", "conditional", "array", "call"],
)
def test_long_values_are_wrapped(value):
    assert max(map(len, fmt(f"define x = {value}").split("\n"))) <= WIDTH


def test_the_deepest_trees_need_no_recursion():
    text = "define x = " + "f(" * 195 + "1" + ")" * 195
    assert fmt(text).count("f(") == unparse(spec(text)).count("f(") == 195


@pytest.mark.parametrize("output", ["use b  # note", "use a", "use ("])
def test_a_layout_that_changes_anything_is_refused(monkeypatch, output):
    monkeypatch.setattr(formatter, "render", lambda *_: output)
    with pytest.raises(SpecError, match="format-failed"):
        fmt("use a # note")
