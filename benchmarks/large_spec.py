"""A spec several times the size of the largest shipped one, to show how `check` scales.

Run it to print the time of checking at a few sizes, without the time of starting up.
"""

import re
import time

from worldspec.dsl import tree
from worldspec.dsl.diagnosis import diagnose
from worldspec.dsl.loading import read_file, shipped
from worldspec.dsl.parser import parse
from worldspec.dsl.source import Source

# There is one of each of these in a design, so that copies add no conditions.
_SHARED = (tree.Use, tree.Factor, tree.Sweep, tree.Replicates, tree.TimeStep)


def large_spec(times: int) -> str:
    """That many renamed copies of the largest spec, whose protocols run one after another."""
    source = read_file(max(shipped().values(), key=lambda path: path.stat().st_size))
    declarations = parse(source).declarations
    shared = [node for node in declarations if isinstance(node, _SHARED)]
    own = [node for node in declarations if not isinstance(node, (*_SHARED, tree.Protocol))]
    protocol = [s for node in declarations if isinstance(node, tree.Protocol) for s in node.body]
    phases = [node for node in tree.walk(*protocol) if isinstance(node, tree.Phase)]
    kept = {node.text for node in tree.walk(*shared) if isinstance(node, tree.Name)}
    names = {node.name.text for node in own + phases if hasattr(node, "name")} - kept
    # What a factor changes is declared once, and all the copies use it.
    shared += [node for node in own if hasattr(node, "name") and node.name.text in kept]
    own = [node for node in own if node not in shared]

    def copies(nodes: list[tree.Node]) -> list[str]:
        return [_renamed(node, names, copy) for copy in range(times) for node in nodes]

    parts = [*(node.span.text for node in shared), *copies(own), "protocol {", *copies(protocol)]
    return "\n".join([*parts, "}\n"])


def _renamed(node: tree.Node, names: set[str], copy: int) -> str:
    inner = list(tree.walk(node))
    # These belong to an entity, mechanism or definition, even if a declaration has the same name.
    foreign = {id(each.name) for each in inner if isinstance(each, tree.Named)}
    ends = {
        each.span.end
        for each in inner
        if isinstance(each, tree.Name) and each.text in names and id(each) not in foreign
    }
    ends |= {node.title.span.end - 1} if hasattr(node, "title") else set()
    return re.sub(
        r"\b|(?=\")",
        lambda at: f"_{copy}" * (node.span.start + at.start() in ends and copy > 0),
        node.span.text,
    )


def _seconds(text: str) -> float:
    start = time.process_time()
    found = diagnose(Source("large.world", text))
    assert found.valid, found.diagnostics[0]
    return time.process_time() - start


if __name__ == "__main__":
    for size in (1, 10, 30):
        spec = large_spec(size)
        print(f"{size:3} times, {len(spec):7,} characters: {min(map(_seconds, [spec] * 3)):.3f} s")
