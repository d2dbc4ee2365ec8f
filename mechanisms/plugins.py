"""Loads users' mechanisms written in Python, from files that they name and from installed packages.

A spec can name a plug-in, but never a file or a module, so it cannot cause other code to run.
"""

import sys
import traceback
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass
from functools import cache
from hashlib import sha256
from importlib.util import decode_source
from pathlib import Path
from types import ModuleType
from typing import TYPE_CHECKING, ClassVar

from ..dsl import tree
from ..dsl.diagnostics import UsageError, error
from ..dsl.parser import parse
from ..dsl.source import Source
from ..paths import MECHANISMS

if TYPE_CHECKING:
    from importlib.metadata import EntryPoint

    from .situation import Situation

GROUP = "worldspec.mechanisms"
_SITUATION = {"commands", "domain", "labels", "previous", "random", "rank"}
_SITUATION |= {"choice", "ended", "first_look", "frozen", "last_choice", "options", "timed_out"}
_METHODS = {"choose", "declaration", "observe", "start", "update"}


class Plugin:
    """A learner. Each subject, instance and `forget` gets a new one, made with no arguments.

    Each briefing calls the method of its name, with `m` and then its arguments.
    """

    declaration: ClassVar[str]
    """`mechanism NAME in python { ... }`, with its parameters, memory and briefings."""

    def start(self, m: "Situation") -> None:
        """Its memory has just been given its initial values."""

    def observe(self, m: "Situation") -> None:
        """At every look, frozen or not."""

    def update(self, m: "Situation") -> None:
        """Learn from the outcome of `m.last_choice`. Not at a first look, and not when frozen."""

    def choose(self, m: "Situation") -> object:
        """One of `m.commands`. Not at a closing look."""
        if len(m.commands) > 1:
            raise NotImplementedError(f"{type(self).__name__} has no `choose` method")
        return m.commands[0]


@dataclass(frozen=True)
class Loaded:
    """A plug-in, and where its code came from."""

    name: str
    learner: type[Plugin]
    declaration: Source
    path: Path | None
    """The file, if there is one."""
    sha256: str | None
    package: str | None = None
    """The name and version of the distribution, for an entry point."""


_loaded: dict[str, Loaded] = {}
_files: dict[Path, str] = {}


def loaded() -> list[Loaded]:
    """The plug-ins of this process. An installed one is here once a spec has named it."""
    return [_loaded[name] for name in sorted(_loaded)]


def files() -> dict[Path, str]:
    """The files given to `load`, which another process must load too, and their SHA-256 hashes."""
    return dict(_files)


def names() -> list[str]:
    return sorted({*_loaded, *_installed()})


@cache
def shipped() -> Mapping[str, Path]:
    """The names that no plug-in may take, and the files that declare them."""
    return {path.stem: path for path in MECHANISMS.glob("*.world")}


def load(path: str | Path) -> list[str]:
    """Run a Python file, and register each `Plugin` that it declares. Returns their names."""
    path = Path(path).resolve()
    content = path.read_bytes()
    digest = sha256(content).hexdigest()
    if _files.get(path) != digest:
        # A name of its own, since the file may be called `random.py`.
        module = ModuleType(f"worldspec_plugin_{sha256(bytes(path)).hexdigest()[:12]}")
        module.__file__, sys.modules[module.__name__] = str(path), module
        if str(path.parent) not in sys.path:
            sys.path.append(str(path.parent))
        with _reported(f"the plug-in file `{path}`"):
            exec(compile(content, path, "exec", dont_inherit=True), vars(module))
        learners = dict.fromkeys(filter(_declares, vars(module).values()))
        own = [each for each in learners if each.__module__ == module.__name__]
        if not own:
            raise UsageError(f"`{path}` defines no subclass of `Plugin` with a `declaration`")
        found = [_described(each, path, content) for each in own]
        _admit(found, replacing=[each for each in loaded() if each.path == path])
        _files[path] = digest
    return [each.name for each in loaded() if each.path == path]


def register(learner: type[Plugin]) -> type[Plugin]:
    """Register a class of a script or notebook, in place of its earlier self. A decorator."""
    found = _imported(learner)
    earlier = [each for each in loaded() if repr(each.learner) == repr(learner)]
    _admit([found], replacing=earlier)
    return learner


def find(name: str) -> Loaded | None:
    """An installed plug-in is imported only now."""
    if name in _loaded or name not in _installed():
        return _loaded.get(name)
    point, *others = _installed()[name]
    where = f"the entry point `{name} = {point.value}` of {_package(point)}"
    if others or name in shipped():
        rival = _package(others[0]) if others else "worldspec itself"
        raise UsageError(f"{where} has the name of a mechanism of {rival}; rename or remove it")
    with _reported(where):
        learner = point.load()
    found = _imported(learner, _package(point))
    if found.name != name:
        raise UsageError(f"{where} declares `{found.name}`; the two names must be the same")
    _loaded[name] = found
    return found


def own_traceback(problem: BaseException) -> str:
    """As Python prints it, without the frames that only led to the user's code or checked it."""
    report = traceback.TracebackException.from_exception(problem)
    ours = (str(Path(__file__).parent), "<frozen importlib")
    report.stack[:] = [each for each in report.stack if not each.filename.startswith(ours)]
    return "".join(report.format()).rstrip()


@contextmanager
def _reported(what: str) -> Iterator[None]:
    try:
        yield
    except (Exception, SystemExit) as problem:
        raise UsageError(f"{what} could not be loaded\n{own_traceback(problem)}") from None


@cache
def _installed() -> "Mapping[str, list[EntryPoint]]":
    from importlib.metadata import entry_points

    points = entry_points(group=GROUP)
    return {name: list(points.select(name=name)) for name in points.names}


def _package(point: "EntryPoint") -> str:
    return f"{point.dist.name} {point.dist.version}" if point.dist else point.module


def _declares(thing: object) -> bool:
    return isinstance(thing, type) and issubclass(thing, Plugin) and "declaration" in vars(thing)


def _imported(learner: type[Plugin], package: str | None = None) -> Loaded:
    if not _declares(learner):
        raise UsageError(f"{learner!r} is not a subclass of `Plugin` with a `declaration`")
    path = Path(getattr(sys.modules.get(learner.__module__), "__file__", None) or "")
    if path.suffix == ".py" and path.is_file():
        return _described(learner, path.resolve(), path.read_bytes(), package)
    return _described(learner, None, b"", package)


def _described(
    learner: type[Plugin], path: Path | None, content: bytes, package: str | None = None
) -> Loaded:
    text = learner.declaration
    if not isinstance(text, str):
        raise UsageError(f"the `declaration` of `{learner.__name__}` must be a string")
    # Padding makes messages about the declaration point at its place in the Python file.
    before, written, _ = decode_source(content).partition(text or "\0")
    padding = "\n" * before.count("\n") + " " * len(before.rpartition("\n")[2])
    source = Source(str(path), padding + text) if written else Source(f"<{learner.__name__}>", text)
    digest = sha256(content).hexdigest() if path else None
    return Loaded(_checked(learner, source), learner, source, path, digest, package)


def _checked(learner: type[Plugin], source: Source) -> str:
    """The mechanism's name. The rest of its declaration is checked where a `gamma` binds it."""
    spec = parse(source)
    match spec.declarations:
        case [tree.Mechanism(name, in_python, parts)] if in_python:
            pass
        case _:
            message = f"`{learner.__name__}` must declare one `mechanism NAME in python`"
            raise error("misplaced", message, spec.span)
    for part in parts:
        if not isinstance(part, tree.Param | tree.Memory | tree.Briefing):
            continue
        word, briefing = part.name.text, isinstance(part, tree.Briefing)
        if word in (_METHODS if briefing else _SITUATION) or word.startswith("_"):
            raise error("duplicate-name", f"`{word}` is reserved in a plug-in", part.name.span)
        if isinstance(part, tree.Briefing) and part.body is None and not hasattr(learner, word):
            message = f"`{learner.__name__}` has no method `{word}` to receive this briefing"
            raise error("missing-value", message, part.name.span)
    return name.text


def _admit(found: list[Loaded], replacing: list[Loaded]) -> None:
    """Register all or none."""
    kept = {name: each for name, each in _loaded.items() if each not in replacing}
    for each in found:
        if each.name in shipped():
            rival = "one that ships with worldspec"
        elif each.name in _installed():
            rival = f"one installed by {_package(_installed()[each.name][0])}"
        elif each.name in kept:
            rival = f"the one of {_place(kept[each.name])}"
        else:
            kept[each.name] = each
            continue
        raise UsageError(
            f"the mechanism `{each.name}` of {_place(each)} has the same name as {rival}; rename it"
        )
    _loaded.clear()
    _loaded.update(kept)


def _place(plugin: Loaded) -> str:
    return f"class `{plugin.learner.__name__}`" + f" in `{plugin.path}`" * bool(plugin.path)
