"""Finds mechanisms by name: those declared in files of their own here, and plug-ins."""

from functools import cache
from importlib import import_module

from ..dsl.source import Source
from . import plugins
from .interface import Hook, Site


def names() -> list[str]:
    return sorted({*plugins.shipped(), *plugins.names()})


def declaration(name: str) -> Source | None:
    plugin = plugins.find(name)
    return plugin.declaration if plugin else _shipped(name)


@cache
def _shipped(name: str) -> Source | None:
    path = plugins.shipped().get(name)
    return Source(str(path), path.read_text(encoding="utf-8")) if path else None


def attach(name: str, site: Site) -> Hook:
    """The code of a mechanism `in python`. What it needs is imported only now."""
    if plugin := plugins.find(name):
        from .hosting import Host

        return Host(plugin.learner, site)
    hook: Hook = import_module(f"{__package__}.{name}").attach(site)
    return hook
