"""Imports the libraries that come only with an extra."""

from importlib import import_module
from typing import Any

from ..dsl.diagnostics import UsageError


def extra(module: str, name: str, purpose: str) -> Any:
    try:
        return import_module(module)
    except ImportError:
        message = f"{purpose} needs the `{name}` extra: pip install 'worldspec[{name}]'"
        raise UsageError(message) from None
