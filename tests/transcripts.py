"""Reads the corpus in tests/mistakes/, and replays its cases.

A case is a line `=== TITLE`, a spec, any other files each after a line `--- NAME [ENCODING]`, a
line `$ worldspec ...`, and what that command prints. The spec is saved as `study.world`. A new
case needs only its title and spec, and is then given to `check`.

To update the snapshots, run `python -m tests.transcripts [FILE...]`, and read the diff.
"""

import os
import re
import sys
import tempfile
from contextlib import chdir
from dataclasses import dataclass, replace
from pathlib import Path
from unittest.mock import patch

from click.testing import CliRunner

from worldspec.cli.main import main
from worldspec.mechanisms import plugins
from worldspec.paths import SPECS

FILES = sorted((Path(__file__).parent / "mistakes").glob("*.txt"))
CHECK = "worldspec check study.world"
WITHOUT_MISTAKE = {"deep-proved", "deep-unknown", "format-failed"}
"""Two verdicts, and a fault in worldspec itself."""


@dataclass(frozen=True)
class Case:
    title: str
    files: str
    command: str
    printed: str

    def __str__(self):
        return f"=== {self.title}\n{self.files}\n\n$ {self.command}\n{self.printed}\n"

    def replayed(self):
        _, *parts = re.split(r"(?m)^--- (\S+) ?(.*)\n", f"--- study.world\n{self.files}\n")
        with tempfile.TemporaryDirectory() as folder, chdir(folder):
            for name, encoding, text in zip(parts[::3], parts[1::3], parts[2::3], strict=True):
                Path(name).write_text(text, encoding=encoding or "utf-8")
            return replace(self, printed=printed_by(self.command))


def invoked(words):
    """As in a process of its own, which would forget any plug-in."""
    with patch.multiple(plugins, _loaded={}, _files={}), patch.object(sys, "path", [*sys.path]):
        return CliRunner(env={"COLUMNS": "80"}).invoke(main, words, catch_exceptions=False)


def printed_by(command):
    """Without the closing lines of `check`, which say the same in every case."""
    output = (
        invoked(command.split()[1:])
        .output.replace(f"{SPECS}{os.sep}", "")
        .replace(f"{os.getcwd()}{os.sep}", "")
    )
    return re.sub(r"(?m)^(checked \d+ spec|.*`worldspec explain ).*", "", output).strip()


def codes_in(printed):
    return set(re.findall(r'(?:error\[|warning\[|"code": ")([\w-]+)', printed))


def cases(path):
    for text in re.split(r"(?m)^=== ", path.read_text(encoding="utf-8"))[1:]:
        title, _, rest = text.partition("\n")
        files, _, transcript = rest.partition("\n$ ")
        command, _, printed = transcript.partition("\n")
        yield Case(title, files.rstrip(), command or CHECK, printed.strip())


if __name__ == "__main__":
    for path in map(Path, sys.argv[1:] or FILES):
        path.write_text("\n".join(str(case.replayed()) for case in cases(path)), encoding="utf-8")
