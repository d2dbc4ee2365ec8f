"""`explain`: every code has a section, and the examples do what their sections say."""

import ast
import re
from pathlib import Path

import pytest

from worldspec.cli.explain import explanations
from worldspec.dsl.faults import FAULTS
from worldspec.paths import ROOT

from .running import call, save
from .transcripts import WITHOUT_MISTAKE, codes_in, invoked

EXAMPLES = {code: text for code, text in explanations().items() if code not in WITHOUT_MISTAKE}
BLOCK = r"\n\n```text\n(.*?)```"


def emitted():
    """The text that the product's code passes, or has as a default, for a parameter `code`."""
    folders = ("dsl", "interpreter", "analysis", "mechanisms", "cli")
    paths = [*ROOT.glob("*.py"), *(p for each in folders for p in (ROOT / each).rglob("*.py"))]
    nodes = [(p.stem, node) for p in paths for node in ast.walk(ast.parse(p.read_bytes()))]
    places, homes, given = {("diagnostics", "Diagnostic", 0)}, {}, []
    for module, node in nodes:
        match node:
            case ast.ImportFrom(module=str(home), names=names):
                homes |= {(module, each.name): home.rpartition(".")[2] for each in names}
            case ast.AnnAssign(target=ast.Name("code")):
                given.append(node.value)
            case ast.FunctionDef(args=ast.arguments(args=formals, defaults=defaults)):
                names = [each.arg for each in formals if each.arg != "self"]
                if "code" in names:
                    home = module if len(names) == len(formals) else "a method"
                    places.add((home, node.name, names.index("code")))
                    given.append(dict(zip(names[::-1], defaults[::-1], strict=False)).get("code"))
    for module, node in nodes:
        if isinstance(node, ast.Call):
            owner, _, name = ast.unparse(node.func).rpartition(".")
            options = (owner, "a method") if owner else (homes.get((module, name), module),)
            given += [
                v for at, v in enumerate(node.args) for o in options if (o, name, at) in places
            ]
            given += [each.value for each in node.keywords if each.arg == "code"]
    texts = (each.value for each in given if isinstance(each, ast.Constant))
    return {text for text in texts if text and isinstance(text, str)}


def test_no_code_is_missing_or_stale():
    verdicts = {"deep-proved", "deep-fault", "deep-unknown"}
    assert set(explanations()) == emitted() | set(FAULTS) | verdicts


@pytest.mark.parametrize("code", EXAMPLES)
def test_the_wrong_example_gives_the_code_and_the_mended_one_is_clean(code, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    for name, text in re.findall(rf"The file `(\S+)` holds:{BLOCK}", EXAMPLES[code], re.DOTALL):
        save(tmp_path, text, name)
    pattern = rf"Wrong(?: if saved as (\S+))?, as `(.*?)` shows:{BLOCK}\n\nMended.*?:{BLOCK}"
    encoding, command, wrong, mended = re.search(pattern, EXAMPLES[code], re.DOTALL).groups()

    def attempt(text, encoding):
        name, text = re.fullmatch(r"(?:# file: (\S+)\n)?(.*)", text, re.DOTALL).groups()
        Path(name or "study.world").write_text(text, encoding=encoding or "utf-8")
        return invoked([*command.split(), "study.world"])

    assert code in codes_in(attempt(wrong, encoding).output)
    result = attempt(mended, None)
    assert (result.exit_code, codes_in(result.output) - {"deep-proved"}) == (0, set())


def test_with_no_code_all_are_listed():
    assert set(explanations()) <= set(re.findall(r"[\w-]+", call("explain").stdout))


def test_every_section_is_printed_whole_within_80_columns():
    for code, text in explanations().items():
        shown = call("explain", code).stdout
        assert shown.split() == [code, *re.sub(r"```\w*", "", text).split()]
        assert max(map(len, shown.splitlines())) <= 80, code


def test_a_code_may_be_pasted_with_its_brackets():
    assert call("explain", "error[cycle]:").stdout == call("explain", "cycle").stdout


def test_an_unknown_code_gets_a_suggestion():
    assert "did you mean `double-write`?" in call("explain", "doublewrite", status=2).stderr
    assert "lists them all" in call("explain", "E0308", status=2).stderr


def test_check_mentions_explain_once_after_its_errors(tmp_path):
    shown = call("check", save(tmp_path, "define a = b\ndefine c = 1 / 0"), status=1).stdout
    assert shown.count("worldspec explain") == 1
    assert shown.index("worldspec explain unknown-name") > shown.rindex("error[")
