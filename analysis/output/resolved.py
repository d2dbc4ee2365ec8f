"""Writes an experiment as a few texts that need no other file, and reads it back."""

import re
from collections.abc import Mapping
from dataclasses import replace
from pathlib import Path

from ...dsl import tree
from ...dsl.checking.mechanisms import registered
from ...dsl.experiment import Experiment
from ...dsl.formatting.printer import unparse
from ...dsl.loading import Document, load
from ...dsl.parser import parse
from ...dsl.source import NOWHERE, Source
from ...dsl.variants import name_of
from ...mechanisms import registry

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

    worked_in, remarks = _worked_in(experiment)
    declarations = tuple(map(rehomed, worked_in))
    if borrowed := (*document.borrowed, *_shipped_mechanisms(document)):
        files[_USED] = unparse(tree.Spec(None, borrowed, span=NOWHERE))
        declarations = (tree.Use(tree.Text(_USED, span=NOWHERE), span=NOWHERE), *declarations)
    else:
        del files[_USED]
    header = parse(document.source).header
    spec = tree.Spec(header and replace(header, base=None), declarations, span=NOWHERE)
    return {SPEC: remarks + unparse(spec), **files}


def _shipped_mechanisms(document: Document) -> list[tree.Mechanism]:
    """Those in the language that it binds, so that a later release cannot change a stored run."""
    nodes = list(tree.walk(*document.declarations, *document.borrowed))
    own = {node.name.text for node in nodes if isinstance(node, tree.Mechanism)}
    bound = {node.mechanism.text for node in nodes if isinstance(node, tree.Gamma)}
    sources = filter(None, map(registry.declaration, sorted(bound - own)))
    found = [each for each in map(registered, sources) if not each.in_python]
    # Beside a library's `define softmax(...)`, say, a mechanism would call that by mistake.
    hiding = {
        node.name for node in document.borrowed if isinstance(node, tree.Define | tree.TypeName)
    }
    return [each for each in found if hiding.isdisjoint(tree.walk(each))]


def _worked_in(experiment: Experiment) -> tuple[tree.Nodes, str]:
    """The declarations, and comments on the changes that must still be given from outside.

    A claim about a swept value would be invalid if its sweep were written over, and a level of a
    factor would undo a setting.
    """
    nodes = tree.walk(*experiment.document.declarations)
    named = {node.name.text for node in nodes if isinstance(node, tree.Condition)}
    levels = tree.walk(*experiment.factors)
    named |= {name_of(node) for node in levels if isinstance(node, tree.Set | tree.Param)}
    given = {"set": experiment.settings, "sweep": experiment.sweeps}
    remarks = "".join(
        f"# Run with --{option} {name}={' '.join(changes[name].split())}\n"
        for option, changes in given.items()
        for name in sorted(named & changes.keys())
    )
    settings, sweeps = (
        {k: v for k, v in each.items() if k not in named} for each in given.values()
    )
    return Experiment(experiment.document, settings, sweeps).declarations(), remarks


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
