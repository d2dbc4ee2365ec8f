"""The manifest of an output folder: what was run, from which files, and with which versions."""

import platform
from collections.abc import Mapping
from contextlib import suppress
from dataclasses import asdict, dataclass
from hashlib import sha256
from importlib import metadata
from pathlib import Path
from typing import Any, get_args, get_origin, get_type_hints

import yaml

from ... import __version__
from ...dsl import tree
from ...dsl.diagnostics import UsageError
from ...dsl.experiment import Experiment
from ...dsl.formatting.printer import unparse

FILE, FORMAT = "manifest.yaml", 1
_LIBRARIES = ("lark", "llvmlite", "numba", "numpy", "scipy")
_LONGEST_VALUE = 100


@dataclass(frozen=True)
class Manifest:
    """It holds no date or path, so that the same run always gives the same bytes."""

    format: int
    name: str
    seed: int
    replicates: int | None
    """As asked for. With none, each condition has what the spec says."""
    runs: int
    settings: dict[str, str]
    sweeps: dict[str, str]
    only: dict[str, list[str]]
    parameters: dict[str, object]
    data: str
    columns: dict[str, str]
    files: dict[str, str]
    """The SHA-256 of the spec and of each file that it reads."""
    plugins: dict[str, str]
    versions: dict[str, str]

    def text(self) -> str:
        return yaml.safe_dump(asdict(self), sort_keys=False, allow_unicode=True)


def read(path: Path) -> Manifest:
    damaged = UsageError(f"`{path}` is not a manifest of worldspec, or is damaged")
    try:
        data = yaml.safe_load(path.read_bytes())
    except (yaml.YAMLError, ValueError, RecursionError):
        raise damaged from None
    if isinstance(data, dict) and isinstance(data.get("format"), int) and data["format"] != FORMAT:
        raise UsageError(f"`{path}` has format {data['format']}; this worldspec reads {FORMAT}")
    kinds = get_type_hints(Manifest)
    if not isinstance(data, dict) or not all(_is(data.get(n, ...), k) for n, k in kinds.items()):
        raise damaged
    return Manifest(**{name: data[name] for name in kinds})


def _is(value: Any, kind: Any) -> bool:
    parts = get_args(kind)
    if get_origin(kind) is dict:
        pairs = value.items() if isinstance(value, dict) else [(None, None)]
        return all(_is(key, parts[0]) and _is(item, parts[1]) for key, item in pairs)
    if get_origin(kind) is list:
        return isinstance(value, list) and all(_is(item, parts[0]) for item in value)
    return isinstance(value, kind)


def digest(content: bytes) -> str:
    return sha256(content).hexdigest()


def versions(*libraries: str) -> dict[str, str]:
    own = {"worldspec": __version__, "python": platform.python_version()}
    others = {name: metadata.version(name) for name in (*_LIBRARIES, *libraries)}
    return own | others | {"platform": f"{platform.system()} {platform.machine()}"}


def parameters(experiment: Experiment) -> dict[str, object]:
    """The starting value of each parameter, for a reader. Runs are repeated from the spec."""
    found: dict[str, dict[str, None]] = {}
    for levels in experiment.crossing:
        for node in experiment.declarations(levels):
            if isinstance(node, tree.Param) and node.value:
                found.setdefault(node.name.text, {})[" ".join(unparse(node.value).split())] = None
    values: dict[str, object] = {
        name: _plain(*texts) if len(texts) == 1 else list(map(_plain, texts))
        for name, texts in found.items()
    }
    return values | {name: list(map(_plain, labels)) for name, labels in experiment.axes.items()}


def _plain(text: str) -> object:
    """Numbers and truth values as YAML's own."""
    if len(text) > _LONGEST_VALUE:
        return "(see the spec)"
    if text.removeprefix("-")[:1].isdigit():
        for kind in (int, float):
            with suppress(ValueError):
                return kind(text)
    return {"true": True, "false": False}.get(text, text)


def differences(old: Manifest, new: Manifest) -> list[str]:
    """Why a run that began as one cannot go on as the other."""
    found = []
    for name in ("seed", "replicates", "settings", "sweeps", "only", "data"):
        before, now = getattr(old, name), getattr(new, name)
        if before != now:
            found.append(f"`{name}` was {_shown(before)}, and is {_shown(now)}")
    if (old.name, old.files) != (new.name, new.files) and not found:
        found.append("the spec, or a file that it reads, has changed")
    if old.plugins != new.plugins:
        found.append("the plug-ins have changed")
    return found + changed_versions(old.versions, new.versions)


def _shown(value: object) -> str:
    if isinstance(value, dict):
        return " ".join(f"{name}={each}" for name, each in value.items()) or "not given"
    return "not given" if value is None else str(value)


def changed_versions(old: Mapping[str, str], new: Mapping[str, str]) -> list[str]:
    changed = (name for name in new if old.get(name, new[name]) != new[name])
    return [f"{name} was {old[name]}, and is {new[name]}" for name in changed]
