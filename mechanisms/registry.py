"""Finds mechanisms by name. Each is declared in the language, in a file of its own here."""

from functools import cache
from importlib import import_module

from ..dsl.source import Source
from ..paths import MECHANISMS
from .interface import Hook, Site


def names() -> list[str]:
    return sorted(path.stem for path in MECHANISMS.glob("*.world"))


@cache
def declaration(name: str) -> Source | None:
    if name not in names():
        return None
    path = MECHANISMS / f"{name}.world"
    return Source(str(path), path.read_text(encoding="utf-8"))


def attach(name: str, site: Site) -> Hook:
    """The code of a mechanism `in python`: its module's `attach`, imported only now."""
    hook: Hook = import_module(f"{__package__}.{name}").attach(site)
    return hook
