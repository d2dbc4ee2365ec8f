"""Writes an experiment as a few texts that need no other file, and reads it back."""

import re
from collections.abc import Mapping
from dataclasses import replace
from pathlib import Path

from ..dsl import tree
from ..dsl.experiment import Experiment
from ..dsl.loading import Document, load
from ..dsl.parser import parse
from ..dsl.printer import unparse
from ..dsl.source import NOWHERE, Source

SPEC, INPUTS = "spec.world", "inputs"
_USED = f"{INPUTS}/used.world"


def resolve(experiment: Experiment) -> dict[str, str]:
    """Texts by relative path. In `SPEC` the bases, settings and sweeps have been worked in.

    What `use` brought in stays in a file of its own, because it cannot see the spec's names.
    """
    document, files = experiment.document, {_USED: ""}
    moved: dict[str, str] = {}

    def rehomed(node: tree.Node) -> tree.Node:
        match node:
            case tree.Data(file=file):
                if file.text not in moved:
                    moved[file.text] = free_name(INPUTS, Path(file.text), files)
                    files[moved[file.text]] = document.files[file.text].text
                return replace(node, file=replace(file, text=moved[file.text]))
            case tree.Factor(levels=levels):
                return replace(node, levels=tuple(map(rehomed, levels)))  # type: ignore[arg-type]
            case tree.Level(declarations=tuple(inner)):
                return replace(node, declarations=tuple(map(rehomed, inner)))
        return node

    declarations = tuple(map(rehomed, experiment.declarations()))
    if document.borrowed:
        files[_USED] = unparse(tree.Spec(None, document.borrowed, span=NOWHERE))
        declarations = (tree.Use(tree.Text(_USED, span=NOWHERE), span=NOWHERE), *declarations)
    else:
        del files[_USED]
    header = parse(document.source).header
    spec = tree.Spec(header and replace(header, base=None), declarations, span=NOWHERE)
    return {SPEC: unparse(spec), **files}


def free_name(folder: str, file: Path, taken: Mapping[str, object]) -> str:
    """A place for a copy of a file, which any file system can hold beside those taken."""
    name = re.sub(r"[^\w.-]", "_", file.name)
    while f"{folder}/{name}".casefold() in map(str.casefold, taken):
        name = f"_{name}"
    return f"{folder}/{name}"


def reload(files: Mapping[str, str]) -> Document:
    """The document of what `resolve` gave, with no file being read."""
    return load(
        Source(SPEC, files[SPEC]), lambda path, _: Source(str(path), files[path.as_posix()])
    )
