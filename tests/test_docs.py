"""Every spec, command and Python example in the README and docs is run, page by page.

A `world` block is a whole spec, an `sh` block holds commands, and a `python` block is a script. A
block whose first line is `# file: NAME` is saved under that name for the page's later blocks.
Commands that install or measure are in `bash` blocks, which `.ci/run` and the benchmark cover.
"""

import os
import re
import subprocess
import sys
from pathlib import Path

import pytest

from worldspec.dsl.experiment import Experiment
from worldspec.dsl.loading import load
from worldspec.interpreter.testing import run_tests

ROOT = Path(__file__).parent.parent
PAGES = sorted([ROOT / "README.md", *ROOT.glob("docs/**/*.md")])
BLOCK = re.compile(r"^(?:<!-- file: (\S+) -->\n)?```(\w+)\n(.*?)^```", re.DOTALL | re.MULTILINE)


def follow(page, folder, programs):
    """Do what a page says, in a folder, with the Python and worldspec in `programs`."""
    environment = {**os.environ, "PATH": f"{programs}{os.pathsep}{os.environ['PATH']}"}
    for number, (name, kind, text) in enumerate(BLOCK.findall(page.read_text(encoding="utf-8"))):
        name = name or "".join(re.findall(r"\A# file: (\S+)", text))
        if name:
            (folder / name).write_text(text, encoding="utf-8")
        elif kind == "world":
            (folder / f"example{number}.world").write_text(text, encoding="utf-8")
            experiment = Experiment(load(folder / f"example{number}.world")).validated()
            assert [each.failure for each in run_tests(experiment, 1) if each.failure] == []
        elif kind in ("sh", "python"):
            command = ["bash", "-euc", text] if kind == "sh" else [programs / "python", "-c", text]
            done = subprocess.run(
                command, cwd=folder, env=environment, capture_output=True, text=True
            )
            assert done.returncode == 0, f"{text}\n{done.stdout[-2000:]}\n{done.stderr[-2000:]}"


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.stem)
def test_the_page_works_as_written(page, tmp_path):
    follow(page, tmp_path, Path(sys.executable).parent)


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.stem)
def test_links_lead_somewhere(page):
    prose = BLOCK.sub("", page.read_text(encoding="utf-8"))
    for path, heading in re.findall(
        r"\]\((?!\w+:)([^)#\s]*)#?([^)\s]*)\)", re.sub(r"`[^`]*`", "", prose)
    ):
        target = page.parent / path if path else page
        assert target.exists(), path
        if heading:
            titles = re.findall(r"^#+ (.*)", target.read_text(encoding="utf-8"), re.MULTILINE)
            assert heading in [re.sub(r"[^\w -]", "", t.lower()).replace(" ", "-") for t in titles]
