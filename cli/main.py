"""The `worldspec` command. A command's module is imported only when it is called."""

import atexit
import gc
import io
import os
import sys
from importlib import import_module
from typing import Any

import click

from .. import __version__
from ..dsl.diagnostics import SpecError, UsageError
from . import terminal

COMMANDS = {
    "check": "Find mistakes in specs.",
    "run": "Run an experiment.",
    "trace": "Show one replicate, step by step.",
    "test": "Run the inline tests and claims of specs.",
    "diff": "Compare specs or variants.",
    "plot": "Draw the figures of a run.",
    "report": "Write an HTML page about a finished run.",
    "fmt": "Lay specs out in the standard way.",
    "new": "Start a spec from a template.",
    "list": "List the shipped specs and mechanisms.",
    "explain": "Explain an error code.",
    "lsp": "Serve editors, as a language server.",
}


class _Commands(click.Group):
    def list_commands(self, ctx: click.Context) -> list[str]:
        return list(COMMANDS)

    def get_command(self, ctx: click.Context, cmd_name: str) -> click.Command | None:
        return import_module(f"{__package__}.{cmd_name}").command if cmd_name in COMMANDS else None

    def format_commands(self, ctx: click.Context, formatter: click.HelpFormatter) -> None:
        with formatter.section("Commands"):
            formatter.write_dl(list(COMMANDS.items()))

    def invoke(self, ctx: click.Context) -> Any:
        """A user's mistake never shows a traceback."""
        # Nearly all that start-up makes lasts to the end, so collecting often only costs time.
        gc.set_threshold(200_000)
        atexit.register(gc.freeze)
        # Replicates are what runs in parallel. NumPy's own idle threads would spin at its import.
        os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")
        for stream in (sys.stdout, sys.stderr):
            if isinstance(stream, io.TextIOWrapper):
                stream.reconfigure(errors="backslashreplace")
        try:
            return super().invoke(ctx)
        except SpecError as problem:
            terminal.show_diagnostics(problem.diagnostics)
            ctx.exit(1)
        except UsageError as problem:
            terminal.complain(str(problem))
            ctx.exit(2)
        except BrokenPipeError:
            os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
            ctx.exit(141)
        except OSError as problem:
            terminal.complain(
                f"{problem.strerror}" + f": {problem.filename}" * bool(problem.filename)
            )
            ctx.exit(2)
        except KeyboardInterrupt:
            terminal.complain("interrupted")
            ctx.exit(130)


@click.group(cls=_Commands, context_settings={"help_option_names": ["-h", "--help"]})
@click.version_option(__version__, prog_name="worldspec")
def main() -> None:
    """Describe a world, its learners and an experiment in one text; check, run and compare it.

    SPEC is a path, or the name of a shipped spec.
    """
