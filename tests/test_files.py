"""Specs as editors save them, text that could control a terminal, and input past the limits."""

import os
import subprocess
import unicodedata

import pytest

from worldspec.dsl import limits
from worldspec.dsl.diagnosis import diagnose
from worldspec.dsl.source import Source

from .running import COMMAND, as_json, as_rows, call, save

CLEAN = """\
# Müller's café
world café "Größe, 猫"

type Côté = {gauche, über}

param größe: real in 0..1 = 0.25

define wall[0..1, 0..0] =
  | é .
  legend {"é" -> true, "." -> false}

entity bébé {
  attribute côté: Côté = gauche

  rule tourné {
    next côté = if chance(größe) and wall[0, 0] then über else gauche
  }
}

protocol {
  phase début for 50 steps
}

measure häufig = mean(bébé.côté == über) per phase
"""
SAVED = {
    "byte-order mark": lambda text: "\ufeff" + text,
    "CRLF": lambda text: text.replace("\n", "\r\n"),
    "CR": lambda text: text.replace("\n", "\r"),
    "tabs": lambda text: text.replace("  ", "\t"),
    "no final newline": str.rstrip,
    "decomposed accents": lambda text: unicodedata.normalize("NFD", text),
    "non-breaking spaces": lambda text: text.replace("  ", "\xa0\xa0").replace("é .", "é\xa0."),
}
LOUD = """\
world loud "[red]title \x1b[31m"
entity é {
  attribute x: 0..1 = 0
  emit sight.猫 = x  # [red]comment \x1b[2J
}
protocol { phase p for 2 steps }
measure 猫 = mean(é.x) per run
claim "[red]claim \x1b]0;x\x07": 猫 >= 0
test "[red]test \x1b[31m" { expect é.x == 1 }
"""


def written(folder, text):
    path = folder / "étude 猫" / "größe.world"
    path.parent.mkdir(exist_ok=True)
    path.write_bytes(text.encode())
    return path


@pytest.mark.parametrize("how", SAVED)
def test_a_spec_means_the_same_however_it_is_saved(how, tmp_path):
    expected = as_rows("run", clean := save(tmp_path, CLEAN))
    path = written(tmp_path, SAVED[how](CLEAN))
    assert as_json("check", path) == []
    assert as_rows("run", path) == expected
    call("fmt", path, clean)
    laid_out = unicodedata.normalize("NFC", path.read_text("utf-8-sig"))
    assert laid_out.replace("é\xa0.", "é .") == clean.read_text("utf-8")
    assert as_rows("run", path) == expected


@pytest.mark.parametrize("how", SAVED)
@pytest.mark.parametrize("slip", ["chanse(", "chance(("])
def test_a_mistake_keeps_its_line(how, slip, tmp_path):
    path = written(tmp_path, SAVED[how](CLEAN.replace("chance(", slip)))
    assert [each["line"] for each in as_json("check", path, status=1)] == [16]


@pytest.mark.parametrize("encoding", ["utf-16", "utf-16-le", "utf-32", "cp1252"])
@pytest.mark.parametrize("command", ["check", "run", "fmt"])
def test_another_encoding_is_named_as_the_cause(encoding, command, tmp_path):
    content = CLEAN.encode(encoding, "replace")
    (path := tmp_path / "study.world").write_bytes(content)
    assert "not UTF-8" in call(command, path, status=1).output
    assert path.read_bytes() == content


@pytest.mark.parametrize(
    ("command", "status", "word"),
    [("check", 0, "comment"), ("run", 0, "title"), ("run", 0, "claim"), ("test", 1, "test")],
)
def test_text_is_printed_as_typed_and_controls_nothing(command, status, word, tmp_path):
    shown = call(command, save(tmp_path, LOUD), status=status).output
    assert f"[red]{word}" in shown
    assert not {"\x1b", "\x07"} & set(shown)


@pytest.mark.parametrize(("encoding", "command"), [("ascii", "check"), ("latin-1", "run")])
def test_a_terminal_that_lacks_a_letter_gets_its_number(encoding, command, tmp_path):
    environment = os.environ | {"PYTHONIOENCODING": encoding}
    words = [*COMMAND, command, save(tmp_path, LOUD)]
    assert b"\\u732b" in subprocess.run(words, env=environment, capture_output=True).stdout


def lines(template, count):
    return "\n".join(template.format(n=n, m=n + 1) for n in range(count))


RULE = "entity e {{ attribute x: int = 0 rule r {{ next x = {} }} }}".format
PAST = {
    "brackets": RULE("(" * 100_000 + "x" + ")" * 100_000),
    "a chain": RULE("x" + " + x" * 200_000),
    "an array": "param grid[0..99999, 0..99999]: bool = false",
    "instances": "entity bird[i in 1..100000000] { attribute x: int = 0 }",
    "state": f"entity e {{ {lines('attribute a{n}[1..19000000]: real = 0', 30)} }}",
    "parameters": lines("param p{n}[1..19000000]: real = 0", 30),
    "sums in sums": RULE("sum(sum(a * b * x for a in 1..9999) for b in 1..9999)"),
    "sums in definitions": "define f0(a: int) = a\n"
    + lines("define f{m}(a: int) = sum(f{n}(a + k) for k in 1..1000)", 3),
    "doubling": "param d0: int = 1\n" + lines("define d{m} = d{n} + d{n}", 60),
    "factors": lines("factor f{n} {{ a{n}, b{n} }}", 40),
    "a sweep": "param k: real = 0 sweep k = 0..1 by 1e-300",
    "crossed sweeps": lines("param k{n}: int = 0 sweep k{n} = 1..1000", 7),
    "a delay": "entity e { trigger t(a[1..1000]: int) {} }"
    " link l: when step == 0 -> e.t(3) after 19000000 steps",
    "holding": "mechanism m { memory v[0..10^12]: real = 0 holding 10^11 cells }"
    " entity e {} gamma e = m",
    "a measure": "measure m[i in 1..1000] = step per step protocol { phase p for 10^9 steps }",
    "a cycle": "protocol { phase p for 5 trials {"
    " repeat 100000 times { repeat 100000 times { trial for 1 step } } } }",
}


@pytest.mark.parametrize("what", PAST)
def test_input_past_a_limit_is_refused(what):
    assert {each.code for each in diagnose(Source("x.world", PAST[what])).diagnostics} == {"limit"}


def test_a_file_may_be_as_large_as_the_limit_and_no_larger(tmp_path):
    assert as_json("check", save(tmp_path, "#" * limits.FILE_BYTES)) == []
    [found] = as_json("check", save(tmp_path, "#" * (limits.FILE_BYTES + 1)), status=1)
    assert found["code"] == "limit"


def test_files_may_be_as_deep_as_the_limit_and_no_deeper(tmp_path):
    save(tmp_path, "", "1.world")
    for depth in range(2, limits.FILE_DEPTH + 2):
        last = save(tmp_path, f'world w extends "{depth - 1}.world"', f"{depth}.world")
    assert as_json("check", tmp_path / f"{limits.FILE_DEPTH}.world") == []
    assert as_json("check", last, status=1)[0]["code"] == "limit"
