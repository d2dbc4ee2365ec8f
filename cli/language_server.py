"""The language server: connects pygls to the checker, the formatter and the index of names."""

import asyncio
import os
import re
from collections import defaultdict
from contextlib import suppress
from dataclasses import replace
from itertools import accumulate
from pathlib import Path
from urllib.parse import quote

from lsprotocol import types as lsp
from pygls.lsp.server import LanguageServer
from pygls.uris import from_fs_path, to_fs_path

from .. import __version__
from ..dsl import catalogue, limits, tree, types
from ..dsl.diagnosis import Diagnosis, diagnose
from ..dsl.diagnostics import Diagnostic, SpecError
from ..dsl.editing import completion, highlighting
from ..dsl.editing.navigation import Index
from ..dsl.formatting.reformatting import format_bytes
from ..dsl.loading import Document, decode, load, read_file, source_of
from ..dsl.source import Source, Span

_PAUSE = 0.2
"""Seconds without typing before a check."""
_ITEM_KINDS = {"type": "Struct", "parameter": "Constant", "enumMember": "EnumMember"}


class Server(LanguageServer):
    """Any edit may matter to any open spec, which may extend it, so all are checked afresh."""

    def __init__(self) -> None:
        super().__init__(
            "worldspec", __version__, text_document_sync_kind=lsp.TextDocumentSyncKind.Full
        )
        self.diagnoses: dict[str, Diagnosis] = {}
        self.indices: dict[str, Index] = {}
        self.documents: dict[str, Document] = {}
        """The last version of each text that could be loaded."""
        self.marked: set[str] = set()
        self.pending: asyncio.TimerHandle | None = None

    def source(self, uri: str) -> Source:
        # A space for a byte-order mark keeps the editor's columns.
        text = self.workspace.get_text_document(uri).source
        return source_of(" " + text[1:] if text[:1] == "\ufeff" else text, _path(uri))

    def versions(self) -> dict[str, int | None]:
        """Of the open texts, by URI as the editor spells it. pygls's own keys are unquoted."""
        return {each.uri: each.version for each in self.workspace.text_documents.values()}

    def open_uri(self, path: str) -> str | None:
        real = os.path.realpath(path)
        return next((u for u in self.versions() if os.path.realpath(_path(u)) == real), None)

    def uri(self, source: Source) -> str:
        return (
            self.open_uri(source.path) or from_fs_path(os.path.abspath(source.path)) or source.path
        )

    def read(self, path: Path, most: int) -> Source:
        """What is in the editor counts, saved or not."""
        uri = self.open_uri(str(path))
        if uri is None:
            return read_file(path, most)
        return decode(self.source(uri).text.encode(errors="replace"), str(path), most)

    def diagnosis(self, uri: str) -> Diagnosis:
        if uri not in self.diagnoses:
            try:
                found = diagnose(self.read(Path(_path(uri)), limits.FILE_BYTES), self.read)
            except SpecError as too_large:
                found = Diagnosis(too_large.diagnostics, None)
            self.diagnoses[uri] = found
            if found.experiment is not None:
                self.documents[uri] = found.experiment.document
        return self.diagnoses[uri]

    def index(self, uri: str) -> Index:
        if uri not in self.indices:
            self.indices[uri] = Index(self.source(uri), self.diagnosis(uri).experiment)
        return self.indices[uri]

    def changed(self) -> None:
        self.diagnoses.clear()
        self.indices.clear()
        if self.pending:
            self.pending.cancel()
        self.pending = asyncio.get_running_loop().call_later(_PAUSE, self.publish)

    def publish(self) -> None:
        """A mistake in another file is marked there, and also where this one names a file."""
        found: dict[str, list[lsp.Diagnostic]] = defaultdict(list)
        versions = self.versions()
        for uri in versions:
            for each in self.diagnosis(uri).diagnostics:
                home = self.uri(each.span.source)
                marks = [(home, each)] * (home == uri or each.severity == "error")
                if marks and home != uri:
                    marks.append((uri, self.pointer(uri, each)))
                for where, mark in marks:
                    if (shown := self.diagnostic(mark)) not in found[where]:
                        found[where].append(shown)
        for uri in {*found, *self.marked, *versions}:
            version = versions.get(uri)
            self.text_document_publish_diagnostics(
                lsp.PublishDiagnosticsParams(uri, found.get(uri, []), version)
            )
        self.marked = set(found)

    def pointer(self, uri: str, mistake: Diagnostic) -> Diagnostic:
        index, file = self.index(uri), Path(mistake.span.source.path)
        named = [
            name
            for name, parent in (index.names or {}).values()
            if name is getattr(parent, "base", None) or name is getattr(parent, "file", None)
        ]
        named.sort(key=lambda name: Path(name.text).stem != file.stem)
        span = named[0].span if named else Span(index.source, 0, 0)
        message = f"in {file.name}, line {mistake.span.line}: {mistake.message}"
        return replace(mistake, span=span, message=message, related=((mistake.span, "here"),))

    def diagnostic(self, found: Diagnostic) -> lsp.Diagnostic:
        lines = [found.message, found.label, found.hint and f"hint: {found.hint}", *found.notes]
        return lsp.Diagnostic(
            self.range(found.span),
            "\n".join(filter(None, lines)),
            lsp.DiagnosticSeverity[found.severity.title()],
            found.code,
            source="worldspec",
            related_information=[
                lsp.DiagnosticRelatedInformation(self.location(span), label)
                for span, label in found.related
                if span.source.text
            ],
        )

    def units(self, text: str) -> int:
        """The length of a text as the editor counts it, which is mostly in UTF-16."""
        return int(self.workspace.position_codec.client_num_units(text))

    def position(self, source: Source, offset: int) -> lsp.Position:
        line, column = source.position(offset)
        return lsp.Position(line - 1, self.units(source.lines[line - 1][: column - 1]))

    def range(self, span: Span) -> lsp.Range:
        return lsp.Range(*(self.position(span.source, at) for at in (span.start, span.end)))

    def location(self, span: Span) -> lsp.Location:
        return lsp.Location(self.uri(span.source), self.range(span))

    def offset(self, source: Source, position: lsp.Position) -> int:
        before, line = source.lines[: position.line], "".join(source.lines[position.line :][:1])
        column = sum(end <= position.character for end in accumulate(map(self.units, line)))
        return min(sum(map(len, before)) + len(before) + column, len(source.text))


def _path(uri: str) -> str:
    """A buffer that has never been saved lies in the working folder."""
    return str(Path(to_fs_path(uri) or quote(uri, safe="")))


server = Server()


def _changed(ls: Server, params: object) -> None:
    ls.changed()


for _event in (
    lsp.TEXT_DOCUMENT_DID_OPEN, lsp.TEXT_DOCUMENT_DID_CHANGE, lsp.TEXT_DOCUMENT_DID_SAVE,
    lsp.WORKSPACE_DID_CHANGE_WATCHED_FILES,
):  # fmt: skip
    server.feature(_event)(_changed)


@server.feature(lsp.TEXT_DOCUMENT_DID_CLOSE)
def _closed(params: lsp.DidCloseTextDocumentParams) -> None:
    server.documents.pop(params.text_document.uri, None)
    server.changed()


@server.feature(lsp.TEXT_DOCUMENT_HOVER)
def _hover(params: lsp.HoverParams) -> lsp.Hover | None:
    index = server.index(params.text_document.uri)
    if not (found := index.at(server.offset(index.source, params.position))):
        return None
    span, meaning = found
    heading = catalogue.heading(meaning.node) if meaning.node else span.text
    parts = [
        f"````world\n{heading}\n````",
        _as_text(meaning.about) if meaning.node else meaning.about,
    ]
    if meaning.type and not isinstance(meaning.node, tree.TypeName):
        domain = types.describe(meaning.type)
        parts += [f"Domain: `{domain}`"] * (f": {domain}" not in heading)
    text = "\n\n".join(filter(None, parts))
    return lsp.Hover(lsp.MarkupContent(lsp.MarkupKind.Markdown, text), server.range(span))


def _as_text(comment: str) -> str:
    """A comment may quote code, but is no other Markdown: no link, image or HTML."""
    return re.sub(
        r"(?<!`)`[^`]+`(?!`)|([\\`*_\[\]<>#!&])", lambda m: "\\" * bool(m[1]) + m[0], comment
    )


@server.feature(lsp.TEXT_DOCUMENT_DEFINITION)
def _definition(params: lsp.DefinitionParams) -> lsp.Location | None:
    index = server.index(params.text_document.uri)
    found = index.at(server.offset(index.source, params.position))
    return server.location(found[1].place) if found and found[1].place else None


@server.feature(lsp.TEXT_DOCUMENT_COMPLETION, lsp.CompletionOptions(trigger_characters=["."]))
def _completion(params: lsp.CompletionParams) -> list[lsp.CompletionItem]:
    uri = params.text_document.uri
    source, document = server.source(uri), server.documents.get(uri)
    # The line being typed is the likeliest not to parse.
    others = [line for at, line in enumerate(source.lines) if at != params.position.line]
    for text in ("\n".join(others), source.text):
        with suppress(SpecError):
            document = load(replace(source, text=text), server.read)
    return [
        lsp.CompletionItem(
            offer.text.removesuffix(": "),
            kind=lsp.CompletionItemKind[_ITEM_KINDS.get(offer.kind, offer.kind.title())],
            detail=offer.heading or None,
            documentation=offer.about or None,
            insert_text=offer.text,
            sort_text=f"{rank:05}",
        )
        for rank, offer in enumerate(
            completion.offers(source, server.offset(source, params.position), document)
        )
    ]


@server.feature(
    lsp.TEXT_DOCUMENT_SEMANTIC_TOKENS_FULL, lsp.SemanticTokensLegend(highlighting.KINDS, [])
)
def _tokens(params: lsp.SemanticTokensParams) -> lsp.SemanticTokens:
    data, last = list[int](), lsp.Position(0, 0)
    for span, kind in highlighting.highlights(server.index(params.text_document.uri)):
        at = server.position(span.source, span.start)
        column = at.character - last.character * (at.line == last.line)
        data += [
            at.line - last.line,
            column,
            server.units(span.text),
            highlighting.KINDS.index(kind),
            0,
        ]
        last = at
    return lsp.SemanticTokens(data)


@server.feature(lsp.TEXT_DOCUMENT_FORMATTING)
def _formatting(params: lsp.DocumentFormattingParams) -> list[lsp.TextEdit] | None:
    uri = params.text_document.uri
    source, old = server.source(uri), server.workspace.get_text_document(uri).source
    try:
        new = format_bytes(old.encode(), source.path).decode()
    except (SpecError, UnicodeEncodeError):
        return None
    return [lsp.TextEdit(server.range(Span(source, 0, len(source.text))), new)] * (new != old)
