"""worldspec: a declarative language for simulated experiments on learning agents.

The names of the Python API are imported at first use, so that the command starts quickly.
"""

from importlib import import_module
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from .api.displays import Check, Diff, Figures, Results, Table, Tested, Trace
    from .api.specs import Spec, check, diff, load, open_results, parse
    from .dsl.diagnostics import Diagnostic, SpecError, UsageError
    from .interpreter.driving.stepping import Subject
    from .interpreter.machine import Fault
    from .mechanisms.plugins import Plugin

__version__ = "0.1.0"
__all__ = [
    "Check", "Diagnostic", "Diff", "Fault", "Figures", "Plugin", "Results", "Spec", "SpecError",
    "Subject", "Table", "Tested", "Trace", "UsageError",
    "check", "diff", "load", "open_results", "parse",
]  # fmt: skip
_HOMES = {
    "Diagnostic": "dsl.diagnostics",
    "SpecError": "dsl.diagnostics",
    "UsageError": "dsl.diagnostics",
    "Plugin": "mechanisms.plugins",
    "Figures": "api.displays",
    "Table": "api.displays",
}
"""Of those that are not to come from `api.specs`."""

if not TYPE_CHECKING:

    def __getattr__(name: str) -> object:
        if name not in __all__:
            raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
        return getattr(import_module(f"{__name__}.{_HOMES.get(name, 'api.specs')}"), name)

    def __dir__() -> list[str]:
        return [*__all__, "__version__"]
