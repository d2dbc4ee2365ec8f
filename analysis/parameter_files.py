"""Reads values and sweeps of parameters from YAML.

Only the file's structure is YAML's. Each value stays the text that was typed, and is read as a spec
would read it, so `no` and `on` are labels, `1e-3` is a number and `010` is not octal.
"""

import re
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

import yaml

from ..dsl import limits, tree
from ..dsl.diagnostics import SpecError, UsageError
from ..dsl.loading import Document, read_file
from ..dsl.parser import parse_part
from ..dsl.source import Source

_TRUTHS = {
    "true": "true",
    "yes": "true",
    "on": "true",
    "false": "false",
    "no": "false",
    "off": "false",
}
_DECIMAL_COMMAS = re.compile(r"^\[[^\[\]]*(\d,\d+, +-?\d|, +-?\d+,\d)")
"""As in `[0,5, 1,5]`, which YAML takes for four numbers."""
_SECTIONS = ("set", "sweep")


@dataclass(frozen=True)
class Parameters:
    """As `Experiment` takes them."""

    settings: dict[str, str]
    sweeps: dict[str, str]


def sweep_values(text: str) -> str:
    """A sweep as a spec would have it, where the braces of a set may have been left out."""
    inner = text[1:-1] if text.startswith("[") and text.endswith("]") else text
    return f"{{{inner}}}" if "," in inner and not inner.startswith("{") else inner


def read_parameters(path: Path, document: Document) -> Parameters:
    """Outside `set` and `sweep`, a list or range is swept and anything else is set."""
    try:
        root = yaml.compose(text := read_file(path).text, yaml.SafeLoader)
    except SpecError as problem:
        [found] = problem.diagnostics
        raise UsageError(f"{path}: {found.message}; {found.hint}".rstrip("; ")) from None
    except yaml.MarkedYAMLError as problem:
        line = f":{problem.problem_mark.line + 1}" if problem.problem_mark else ""
        reason = ", ".join(filter(None, (problem.context, problem.problem)))
        raise UsageError(f"{path}{line}: this is not valid YAML: {reason}") from None
    except (yaml.YAMLError, RecursionError):
        raise UsageError(f"{path}: this is not valid YAML") from None
    if root is None:
        raise UsageError(f"{path}: the file is empty; write lines such as `NAME: [1, 2, 3]`")
    return _Reader(path, text, document).read(root)


class _Reader:
    def __init__(self, path: Path, source: str, document: Document) -> None:
        self.path, self.source, self.room = path, source, limits.FILE_BYTES
        params = (node for node in document.declarations if isinstance(node, tree.Param))
        self.params = {node.name.text: node for node in params}

    def refuse(self, node: yaml.Node, message: str) -> UsageError:
        return UsageError(f"{self.path}:{node.start_mark.line + 1}: {message}")

    def pairs(self, node: yaml.Node) -> Iterator[tuple[str, yaml.Node]]:
        if not isinstance(node, yaml.MappingNode):
            raise self.refuse(node, "expected lines such as `NAME: [1, 2, 3]`")
        seen = set()
        for key, value in node.value:
            if not isinstance(key, yaml.ScalarNode):
                raise self.refuse(key, "expected the name of a parameter")
            if key.value in seen:
                raise self.refuse(key, f"`{key.value}` is given twice")
            seen.add(key.value)
            yield key.value, value

    def read(self, root: yaml.Node) -> Parameters:
        found = Parameters({}, {})
        for key, value in self.pairs(root):
            section = key if key in _SECTIONS and key not in self.params else None
            for name, node in self.pairs(value) if section else [(key, value)]:
                if name in found.settings or name in found.sweeps:
                    raise self.refuse(node, f"`{name}` is given twice")
                swept = section == "sweep" if section else self.is_swept(name, node)
                (found.sweeps if swept else found.settings)[name] = self.value(name, node, swept)
        return found

    def is_swept(self, name: str, node: yaml.Node) -> bool:
        if name in self.params and self.params[name].dimensions:
            return False
        if isinstance(node, yaml.ScalarNode):
            return ".." in node.value and "(" not in node.value
        return True

    def value(self, name: str, node: yaml.Node, swept: bool) -> str:
        domain = self.params[name].domain if name in self.params else None
        text = self.text(node, isinstance(domain, tree.Name) and domain.text == "bool", 0)
        if swept:
            text = (
                f"{{{text[1:-1]}}}" if isinstance(node, yaml.SequenceNode) else sweep_values(text)
            )
        try:
            part = (f"sweep x = {text}", "sweep") if swept else (text, "expression")
            parse_part(Source("", part[0]), part[1])
        except SpecError as problem:
            message = f"cannot read the value of `{name}`: {problem.diagnostics[0].message}"
            raise self.refuse(node, message) from None
        return text

    def text(self, node: yaml.Node, truth: bool, depth: int) -> str:
        # Aliases can make a small file stand for a huge value, or an endless one.
        self.room -= len(node.value)
        if self.room < 0 or depth > 20:
            raise self.refuse(node, "this value is too large")
        if not node.tag.startswith("tag:yaml.org,2002:") or "/" in node.tag:
            raise self.refuse(node, "tags are not read; write a plain value")
        if not node.value:
            raise self.refuse(node, "a value is missing")
        if isinstance(node, yaml.ScalarNode):
            word = node.value.strip()
            return str(_TRUTHS.get(word.lower(), word) if truth else word)
        if isinstance(node, yaml.SequenceNode):
            if _DECIMAL_COMMAS.search(self.source[node.start_mark.index : node.end_mark.index]):
                message = "write a decimal with a point, and a space after each comma of a list"
                raise self.refuse(node, message)
            return f"[{', '.join(self.text(each, truth, depth + 1) for each in node.value)}]"
        pairs = list(self.pairs(node))
        if all(value.value == "" for _, value in pairs):
            return f"{{{', '.join(key for key, _ in pairs)}}}"
        parts = {key: self.text(value, truth, depth + 1) for key, value in pairs}
        if parts.keys() - {"by"} == {"from", "to"}:
            return f"{parts['from']}..{parts['to']}" + f" by {parts.get('by')}" * ("by" in parts)
        return f"[{', '.join(f'{key}: {value}' for key, value in parts.items())}]"
