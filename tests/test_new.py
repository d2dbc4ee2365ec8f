"""`worldspec new` writes specs that work, and never overwrites."""

from pathlib import Path

import pytest
from click.testing import CliRunner

from worldspec.cli.main import main
from worldspec.dsl import templates
from worldspec.dsl.loading import load


@pytest.fixture(autouse=True)
def in_an_empty_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def worldspec(*arguments):
    return CliRunner().invoke(main, arguments, catch_exceptions=False)


@pytest.mark.parametrize("template", templates.titles())
def test_each_template_checks_tests_and_runs(template):
    assert worldspec("new", template, "study/first try").exit_code == 0
    for command in ("check", "test", "run"):
        result = worldspec(command, "study/first try.world")
        assert result.exit_code == 0, result.output
    assert load("study/first try.world").name == "first_try"
    assert template in worldspec("new", "--help").output


@pytest.mark.parametrize(
    ("file", "name"),
    [("größe.world", "größe"), ("2-back.world", "my_2_back"), ("if.world", "my_if")],
)
def test_the_world_is_named_after_its_file(file, name):
    assert worldspec("new", file).stdout == f"wrote {file}\n"
    assert load(file).name == name


@pytest.mark.parametrize("existing", ["mine.world", "mine.csv"])
def test_nothing_is_written_if_any_file_exists(existing):
    Path(existing).write_text("precious")
    result = worldspec("new", "schedule", "mine.world")
    assert (result.exit_code, "exists already" in result.stderr) == (2, True)
    assert {path.name: path.read_text() for path in Path().iterdir()} == {existing: "precious"}


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ([], "name one file"),
        (["maze"], "name the file too"),
        (["mace", "a.world"], "did you mean `maze`?"),
        (["folder/"], "not the name of a file"),
    ],
)
def test_wrong_calls(arguments, message):
    result = worldspec("new", *arguments)
    assert (result.exit_code, message in result.stderr) == (2, True)
    assert list(Path().iterdir()) == []
