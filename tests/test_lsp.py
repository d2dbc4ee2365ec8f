"""The language server, through a real client over standard input and output."""

import asyncio
import sys
from collections import defaultdict
from pathlib import Path

import pytest
from click.testing import CliRunner
from lsprotocol import types as lsp
from pygls.lsp.client import LanguageClient

from worldspec.cli.main import main

SPEC = """use compass
type Mood = {calm, cross}
# How hard it <b>pushes</b>.
param force: 0..9 = 3

entity rat {
  attribute mood: Mood = calm
  attribute phase: int = 0
  motor press: bool = false
  senses smell
  action { let gain = abs(force)  next phase = phase + gain * press }
}
entity hopper { emit smell.food = rat.mood == cross }
gamma rat = operant(reward: food)
protocol { phase training for 9 steps }
measure presses = sum(rat.press) per phase during training
"""


def position(text, marked):
    """Where the `‸` of `marked` is in a text, in UTF-16."""
    before = text[: text.index(marked.replace("‸", "")) + marked.index("‸")]
    return lsp.Position(before.count("\n"), len(before.split("\n")[-1].encode("utf-16-le")) // 2)


class Editor:
    def __init__(self):
        self.loop, self.client = asyncio.new_event_loop(), LanguageClient("test", "1")
        self.complaints = []
        self.texts, self.versions, self.published = {}, defaultdict(int), {}

        @self.client.feature(lsp.TEXT_DOCUMENT_PUBLISH_DIAGNOSTICS)
        def receive(params):
            self.published[params.uri] = params

        @self.client.feature(lsp.WINDOW_SHOW_MESSAGE)
        def complain(params):
            self.complaints.append(params.message)

        self.wait(self.client.start_io(sys.executable, "-m", "worldspec", "lsp", "--stdio"))
        started = self.ask("initialize", lsp.InitializeParams(lsp.ClientCapabilities()))
        self.legend = started.capabilities.semantic_tokens_provider.legend.token_types
        self.tell("initialized", lsp.InitializedParams())

    def wait(self, work):
        return self.loop.run_until_complete(asyncio.wait_for(work, 20))

    def ask(self, method, params):
        return self.wait(getattr(self.client, f"{method}_async")(params))

    def tell(self, method, params):
        async def send():
            getattr(self.client, method)(params)

        self.wait(send())

    def type(self, uri, text):
        self.versions[uri] += 1
        if uri in self.texts:
            file = lsp.VersionedTextDocumentIdentifier(version=self.versions[uri], uri=uri)
            whole = lsp.TextDocumentContentChangeWholeDocument(text)
            self.tell("text_document_did_change", lsp.DidChangeTextDocumentParams(file, [whole]))
        else:
            item = lsp.TextDocumentItem(uri, "world", self.versions[uri], text)
            self.tell("text_document_did_open", lsp.DidOpenTextDocumentParams(item))
        self.texts[uri] = text

    def close(self, uri):
        del self.texts[uri]
        file = lsp.TextDocumentIdentifier(uri)
        self.tell("text_document_did_close", lsp.DidCloseTextDocumentParams(file))

    def errors(self, uri, text):
        """Those of each file, once this text has been checked."""
        self.type(uri, text)

        async def checked():
            while getattr(self.published.get(uri), "version", None) != self.versions[uri]:
                assert self.complaints == []
                await asyncio.sleep(0.01)

        self.wait(checked())
        self.tokens(uri)  # The rest of that round's notices come before any answer.
        found = {
            where: [d for d in each.diagnostics if d.severity == lsp.DiagnosticSeverity.Error]
            for where, each in self.published.items()
        }
        return {where: each for where, each in found.items() if each}

    def at(self, method, kind, uri, marked):
        where = position(self.texts[uri], marked)
        params = kind(text_document=lsp.TextDocumentIdentifier(uri), position=where)
        return self.ask(f"text_document_{method}", params)

    def tokens(self, uri):
        params = lsp.SemanticTokensParams(lsp.TextDocumentIdentifier(uri))
        data = self.ask("text_document_semantic_tokens_full", params).data
        lines, row, column, found = self.texts[uri].split("\n"), 0, 0, []
        for down, right, length, kind, _ in zip(*[iter(data)] * 5, strict=True):
            row, column = row + down, right + column * (not down)
            word = lines[row].encode("utf-16-le")[2 * column : 2 * (column + length)]
            found.append((word.decode("utf-16-le"), self.legend[kind]))
        return found


@pytest.fixture(scope="module")
def running():
    editor = Editor()
    yield editor
    editor.ask("shutdown", None)
    editor.tell("exit", None)
    editor.wait(editor.client.stop())
    editor.loop.close()


@pytest.fixture
def editor(running):
    yield running
    for uri in list(running.texts):
        running.close(uri)


@pytest.fixture
def uri(tmp_path):
    return (tmp_path / "größe a.world").as_uri()


@pytest.mark.parametrize("end", ["\n", "\r\n"])
def test_a_mistake_is_marked_in_utf16_and_cleared_when_mended(editor, uri, end):
    text = f'{end}world w "🐀🐀" param speed: int = 1 define twice = 2 * sped{end}'
    [mistake] = editor.errors(uri, text)[uri]
    assert mistake.range == lsp.Range(position(text, "‸sped"), position(text, "sped‸"))
    assert mistake.code == "unknown-name" and "did you mean `speed`?" in mistake.message
    assert editor.errors(uri, text.replace("sped", "speed")) == {}
    assert editor.at("hover", lsp.HoverParams, uri, "* ‸speed").range.start == mistake.range.start


def test_a_buffer_with_no_file_gets_warnings(editor):
    editor.errors(name := "untitled:Untitled-1", SPEC + "param idle: int = 1")
    [warning] = [d for d in editor.published[name].diagnostics if "`idle`" in d.message]
    assert warning.severity == lsp.DiagnosticSeverity.Warning


def test_a_variant_follows_its_base_saved_or_not(editor, uri, tmp_path):
    (base := tmp_path / "base.world").write_text("param a: int = missing")
    variant = 'world v extends "base.world"\ndefine b = a'
    found = editor.errors(uri, variant)
    assert found[base.as_uri()][0].range.start == lsp.Position(0, 15)
    assert found[uri][0].range.start == position(variant, '‸"base')
    assert "in base.world, line 1" in found[uri][0].message
    assert editor.errors(base.as_uri(), "\nparam a: int = 1") == {}
    declared = editor.at("definition", lsp.DefinitionParams, uri, "= ‸a")
    assert (declared.uri, declared.range.start) == (base.as_uri(), lsp.Position(1, 6))
    assert list(editor.errors(base.as_uri(), "param renamed: int = 1")) == [uri]


@pytest.mark.parametrize(
    ("marked", "shown"),
    [
        ("abs(fo‸rce)", "param force: 0..9 = 3\n````\n\nHow hard it \\<b\\>pushes"),
        ("= ‸abs", "abs"),
        ("* ‸press", "motor press: bool = false"),
        ("+ ‸gain", "Domain: `int`"),
        ("‸reward:", "Whether the last command was rewarded."),
        ("= ‸operant", "mechanism operant\n````\n\nOperant conditioning"),
        ("== ‸cross", "type Mood = {calm, cross}"),
        ("during ‸training", "phase training for 9 steps\n"),
    ],
)
def test_hover(editor, uri, marked, shown):
    editor.type(uri, SPEC)
    assert shown in editor.at("hover", lsp.HoverParams, uri, marked).contents.value


@pytest.mark.parametrize(
    ("use", "declaration"),
    [
        ("rat.‸mood", "attribute ‸mood"),
        ("‸rat.mood", "entity ‸rat"),
        (": ‸food", "smell.‸food"),
        (": ‸Mood", "type ‸Mood"),
        ("= ‸calm", "{‸calm"),
        ("+ gain‸", "let ‸gain"),
        ("next ‸phase", "attribute ‸phase"),
        ("senses ‸smell", "emit ‸smell"),
        ("‸reward:", "operant.world"),
        ("use ‸compass", "compass.world"),
    ],
)
def test_definition(editor, uri, use, declaration):
    editor.type(uri, SPEC)
    found = editor.at("definition", lsp.DefinitionParams, uri, use)
    if "‸" in declaration:
        assert (found.uri, found.range.start) == (uri, position(SPEC, declaration))
    else:
        assert Path(found.uri).name == declaration


@pytest.mark.parametrize(
    ("old", "typed", "offered", "withheld"),
    [
        ("sum(rat.press)", "sum(rat.‸", {"mood", "press", "probability"}, {"force", "if"}),
        (
            "gain * press }",
            "ga‸",
            {"gain", "mood", "food", "force", "calm", "abs", "match"},
            {"rule"},
        ),
        ("operant(reward: food)", "‸", {"operant", "random"}, {"force"}),
        ("reward: food)", "reward: min(1, 2), ‸", {"floor"}, {"reward", "force"}),
        ("reward: food)", "reward: ‸", {"food", "mood"}, {"increase"}),
        ("motor press: bool = false", "motor press: bool = false mo‸", {"motor"}, {"protocol"}),
        ("during training", "during ‸", {"training"}, {"force"}),
        ("use compass", "use ‸", {"compass"}, {"force"}),
        ("# How", "# rat.‸", set(), {"mood", "force"}),
    ],
)
def test_completion_in_text_that_does_not_parse(editor, uri, old, typed, offered, withheld):
    editor.errors(uri, SPEC)
    text = SPEC.replace(old, typed)
    editor.type(uri, text.replace("‸", ""))
    items = editor.at("completion", lsp.CompletionParams, uri, text)
    labels = {item.label for item in items or ()}
    assert (offered - labels, withheld & labels) == (set(), set())


def test_names_are_found_in_a_mechanism_that_nothing_uses(editor, uri):
    text = "mechanism m { memory w: int = 0  update { next w = w + first_look } }"
    editor.type(uri, text)
    found = editor.at("definition", lsp.DefinitionParams, uri, "next ‸w")
    assert found.range.start == position(text, "memory ‸w")
    assert "first look" in editor.at("hover", lsp.HoverParams, uri, "‸first").contents.value


def test_highlighting_tells_keywords_from_names_spelt_alike(editor, uri):
    editor.type(uri, 'world w "🐀" ' + SPEC)
    found = editor.tokens(uri)
    assert found[:4] == [
        ("world", "keyword"),
        ("w", "variable"),
        ('"🐀"', "string"),
        ("use", "keyword"),
    ]
    assert [kind for word, kind in found if word == "phase"] == ["property"] * 3 + ["keyword"] * 2
    assert {("Mood", "type"), ("calm", "enumMember"), ("abs", "function"), ("9", "number")} <= {
        *found
    }
    editor.type(uri, "param $ x # why")
    assert editor.tokens(uri) == [("param", "keyword"), ("x", "variable"), ("# why", "comment")]


def test_formatting(editor, uri):
    def edits(text):
        editor.type(uri, text)
        params = lsp.DocumentFormattingParams(
            lsp.TextDocumentIdentifier(uri), lsp.FormattingOptions(2, True)
        )
        return list(editor.ask("text_document_formatting", params) or ())

    whole = lsp.Range(lsp.Position(0, 0), lsp.Position(1, 10))
    assert edits('world\r\n w    "🐀"') == [lsp.TextEdit(whole, 'world w "🐀"\r\n')]
    assert edits('world w "🐀"\n') == edits("param = ") == []


def test_a_missing_extra_is_one_line(monkeypatch):
    monkeypatch.setitem(sys.modules, "pygls", None)
    result = CliRunner().invoke(main, ["lsp"])
    assert result.exit_code == 2
    assert "pip install" in result.stderr and result.stderr.count("\n") == 1
