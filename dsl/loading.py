"""Reads a spec with the files that it names, and resolves `extends` and `use`."""

import os
import stat
from collections.abc import Callable, Mapping
from dataclasses import dataclass, replace
from pathlib import Path

from ..paths import LIBRARY, SPECS, TEMPLATES
from . import limits, tree
from .diagnostics import Diagnostic, SpecError, UsageError, error, listing, suggestion
from .parser import parse
from .source import Source, Span
from .variants import key_of, name_of, overlay

Reader = Callable[[Path, int], Source]
"""Reads a file of at most so many bytes, or raises OSError."""


@dataclass(frozen=True)
class Document:
    """A spec with nothing left to read: it has no `extends`, `use`, `remove` or top-level `set`."""

    name: str
    title: str
    source: Source
    declarations: tree.Nodes
    borrowed: tree.Nodes
    """What `use` brought in. The spec's own declarations of the same names hide these."""
    files: Mapping[str, Source]
    """Every file read, by the path that its declarations' `file` fields now hold."""


def shipped() -> dict[str, Path]:
    """The specs that come with worldspec, by name."""
    paths = [
        path for path in sorted(SPECS.rglob("*.world")) if path.parent not in (LIBRARY, TEMPLATES)
    ]
    return {path.stem: path for path in paths}


def locate(spec: str | Path) -> Path:
    """The file that a path or a shipped spec's name means."""
    for path in (Path(spec), Path(f"{spec}.world")):
        if path.exists() and not path.is_dir():
            return path
    if str(spec) in (known := shipped()):
        return known[str(spec)]
    if Path(spec).is_dir():
        raise UsageError(f"`{spec}` is a folder; name one spec in it")
    near = suggestion(str(spec), [*known, *map(str, Path(spec).parent.glob("*.world"))])
    advice = near or "`worldspec list` shows what is shipped"
    raise UsageError(f"`{spec}` is neither a file nor a shipped spec; {advice}")


def read_file(path: Path, most: int = limits.FILE_BYTES) -> Source:
    with path.open("rb") as file:
        return decode(file.read(most + 1), str(path), most)


def decode(content: bytes, path: str, most: int = limits.FILE_BYTES) -> Source:
    if len(content) > most:
        message = f"the file is larger than {most:,} bytes"
        raise error("limit", message, Span(Source(path, ""), 0, 0))
    try:
        return source_of(content.decode("utf-8-sig"), path)
    except UnicodeDecodeError as problem:
        before = source_of(problem.object[: problem.start].decode(), path)
        span = Span(before, len(before.text), len(before.text))
        hint = "save it again with the encoding UTF-8"
        raise error("not-utf8", "this file is not UTF-8 text", span, hint=hint) from None


def source_of(text: str, path: str) -> Source:
    return Source(path, text.removeprefix("\ufeff").replace("\r\n", "\n").replace("\r", "\n"))


def load(spec: str | Path | Source, read: Reader = read_file) -> Document:
    """Load a path, a shipped spec, or a text whose files lie beside its `path`."""
    if not isinstance(spec, Source):
        path = locate(spec)
        try:
            spec = read(path, limits.FILE_BYTES)
        except OSError as problem:
            raise UsageError(f"cannot read `{path}`: {problem.strerror}") from None
    loader = _Loader(read)
    header, declarations = loader.resolve(spec, ())
    if loader.problems:
        raise SpecError(*loader.problems)
    own = tuple(node for node in declarations if not isinstance(node, tree.Use))
    name = header.name.text if header else Path(spec.path).stem
    title = header.title.text if header and header.title else ""
    return Document(name, title, spec, own, tuple(loader.borrowed.values()), loader.files)


class _Loader:
    def __init__(self, read: Reader) -> None:
        self.read = read
        self.problems: list[Diagnostic] = []
        self.files: dict[str, Source] = {}
        self.borrowed: dict[tuple[str, str], tree.Node] = {}
        self.used: set[str] = set()

    def resolve(
        self, source: Source, chain: tuple[str, ...]
    ) -> tuple[tree.Header | None, tree.Nodes]:
        self.files[source.path] = source
        chain += (os.path.realpath(source.path),)
        spec = parse(source)
        base: tree.Nodes = ()
        if spec.header and spec.header.base:
            _, base = self.resolve(self.open(spec.header.base, chain), chain)
        own = [self.with_files(node, chain) for node in spec.declarations]
        return spec.header, overlay(base, own, self.problems)

    def with_files(self, node: tree.Node, chain: tuple[str, ...]) -> tree.Node:
        match node:
            case tree.Use(file):
                self.use(file, chain)
            case tree.Data(file=file):
                source = self.fetch(self.beside(file, file.text), file, limits.DATA_BYTES)
                self.files[source.path] = source
                return replace(node, file=replace(file, text=source.path))
            case tree.Factor(levels=levels):
                return replace(node, levels=tuple(self.with_files(each, chain) for each in levels))  # type: ignore[misc]
            case tree.Level(declarations=tuple(inner)):
                return replace(node, declarations=tuple(self.with_files(n, chain) for n in inner))
        return node

    def use(self, file: tree.Name | tree.Text, chain: tuple[str, ...]) -> None:
        source = self.open(file, chain)
        if (path := os.path.realpath(source.path)) in self.used:
            return
        self.used.add(path)
        for node in self.resolve(source, chain)[1]:
            if isinstance(node, tree.TypeName | tree.Define | tree.Mechanism):
                first = self.borrowed.setdefault(key_of(node), node)
                if first != node:
                    message = f"two files that this spec uses both declare `{name_of(node)}`"
                    related = [(first.span, "here"), (node.span, "and here")]
                    raise error("duplicate-name", message, file.span, related=related)

    def open(self, file: tree.Name | tree.Text, chain: tuple[str, ...]) -> Source:
        """A quoted name is a path from the naming file. A bare one is a shipped file."""
        if isinstance(file, tree.Text):
            path = self.beside(file, file.text)
        else:
            known = shipped() | {path.stem: path for path in LIBRARY.glob("*.world")}
            if file.text not in known:
                hint = f'for a file of your own, write its path in quotes: "{file.text}.world"'
                message = f"no spec called `{file.text}` is shipped"
                raise error("missing-file", message, file.span, suggestion(file.text, known), hint)
            path = known[file.text]
        if os.path.realpath(path) in chain:
            names = listing(
                Path(each).name for each in chain[chain.index(os.path.realpath(path)) :]
            )
            raise error("cycle", f"these files build on each other in a circle: {names}", file.span)
        if len(chain) >= limits.FILE_DEPTH:
            message = f"`extends` and `use` go more than {limits.FILE_DEPTH} files deep"
            raise error("limit", message, file.span)
        return self.fetch(path, file, limits.FILE_BYTES)

    def beside(self, file: tree.Node, name: str) -> Path:
        if "\0" in name:
            raise error("missing-file", "this is not a file name", file.span)
        return Path(file.span.source.path).parent / name.replace("\\", "/")

    def fetch(self, path: Path, file: tree.Node, most: int) -> Source:
        try:
            if path.exists() and not stat.S_ISREG(path.stat().st_mode):
                raise OSError(0, "Not an ordinary file")
            return self.read(path, most)
        except OSError as problem:
            message = f"cannot read `{path}`: {problem.strerror}"
            raise error("missing-file", message, file.span) from None
