"""Data files read the same however they were saved, or are refused with their row and cell."""

import csv
import io

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from worldspec.dsl.data import read_columns
from worldspec.dsl.diagnostics import SpecError
from worldspec.dsl.experiment import Experiment
from worldspec.dsl.loading import decode, load
from worldspec.dsl.source import NOWHERE
from worldspec.dsl.types import BOOL, INT, REAL, Enum, Int, IntSet, Real
from worldspec.interpreter.testing import run_tests

COLUMNS = {"cue": Enum(("light", "left_hand")), "reward": BOOL, "delay": Real(0)}
CLEAN = "cue,reward,delay\nlight,true,0.5\nleft_hand,false,2\n"


def read(text, columns=COLUMNS):
    return read_columns(decode(text.encode(), "t.csv"), columns, NOWHERE)


def problems(text, columns=COLUMNS):
    with pytest.raises(SpecError) as caught:
        read(text, columns)
    return caught.value.diagnostics


@pytest.mark.parametrize(
    "text",
    [
        CLEAN,
        "\ufeff" + CLEAN.replace("\n", "\r\n"),
        CLEAN.replace("\n", "\r").strip(),
        CLEAN.replace(",", "\t"),
        CLEAN.replace(",", " , "),
        CLEAN.replace("\n", "\n\n,,\n"),
        CLEAN.replace("\n", ",,\n"),
        CLEAN.upper(),
        'My "first" schedule; cue, and so on,,\n\n' + CLEAN,
        "cue\n" + CLEAN,
        "sep=;\nCue;Reward;Delay\nLight;WAHR;0,5\nLeft hand;FALSCH;2,0\n;;\n",
        'delay,"a\nnote",reward,cue\n"0,5","x, ""y""\nz",1,light\n2E+00,,no,left-hand\n',
        ",cue,reward,delay,note\n0,light,1.0,.5\n1,left_hand,0.0,+2,late\n",
        "cue,reward,delay\nlight,true,0.5,\nleft_hand,false,2,\n",
    ],
)
def test_saved_forms_read_alike(text):
    assert read(text) == {"cue": (0, 1), "reward": (1, 0), "delay": (0.5, 2.0)}


@pytest.mark.parametrize(
    ("cells", "type", "values"),
    [
        (["1.234"], REAL, [1.234]),
        (["0,123", "1234,567"], REAL, [0.123, 1234.567]),
        (["1,234", "0,5"], REAL, [1.234, 0.5]),
        (["1,234.5", "1.234,5", "1\u202f234,5", "1'234.5"], REAL, [1234.5] * 4),
        (["1,234,567", "1.234.567", "\u22123", "4.0", "1E+03"], INT, [1234567] * 2 + [-3, 4, 1000]),
        (["9007199254740993"], INT, [2**53 + 1]),
        (["7%", "12,5 %"], Real(0, 1), [0.07, 0.125]),
        (["a", "A"], Enum(("A", "a")), [1, 0]),
    ],
)
def test_cells(cells, type, values):
    assert list(read("\n".join(["x", *cells]), {"x": type})["x"]) == values


@pytest.mark.parametrize(
    ("text", "type", "code", "marked"),
    [
        ('x,y\n"1,234",1', REAL, "ambiguous-data", '"1,234"'),
        ('x,y\n0.5,1\n"1,234",1', REAL, "ambiguous-data", '"1,234"'),
        ("y;x\n1;1.234", REAL, "ambiguous-data", "1.234"),
        ("x\n0,5\n1.234", REAL, "ambiguous-data", "1.234"),
        ("x\n1.000", INT, "ambiguous-data", "1.000"),
        ("x\n50%", Real(0, 100), "ambiguous-data", "50%"),
        ("x\nAB", Enum(("Ab", "aB")), "ambiguous-data", "AB"),
        ("y,x\n1,0,5", REAL, "ambiguous-data", "5"),
        ("x,note\n1,\n0,5,", REAL, "ambiguous-data", ""),
        ("x,X\n1,2", REAL, "ambiguous-data", "X"),
        ("x\n1\n\n2", REAL, "ambiguous-data", ""),
        ("x\n\n2", REAL, "ambiguous-data", ""),
        ("trial,x\n1,2\nTotal,2", REAL, "ambiguous-data", "Total"),
        ("y,x\n,nan", REAL, "bad-data", "nan"),
        ("y,x\n1,1e999", REAL, "bad-data", "1e999"),
        ("y,x\n1,1_0", INT, "bad-data", "1_0"),
        ("y,x\n1,1.2.3", REAL, "bad-data", "1.2.3"),
        ("y,x\n1,2.5", INT, "bad-data", "2.5"),
        ("y,x\n1,9223372036854775808", INT, "bad-data", "9223372036854775808"),
        ("y,x\n1,4", Int(0, 3), "bad-data", "4"),
        ("y,x\n1,0", IntSet((-1, 1)), "bad-data", "0"),
        ('y,x\n"a,\n""b""", 2', BOOL, "bad-data", "2"),
        ("y,x\n1,", REAL, "bad-data", ""),
        ("y,x\n1", REAL, "bad-data", ""),
        ('x,y\n1,"open\n2,b', REAL, "bad-data", '1,"open'),
        ("title\ny,z\n1,2", REAL, "bad-data", "title"),
        ("x,y\n", REAL, "bad-data", "x,y"),
        ("", REAL, "bad-data", ""),
    ],
)
def test_refusals_point_at_their_cell(text, type, code, marked):
    [problem] = problems(text, {"x": type})
    assert (problem.code, problem.span.text, problem.span.source.path) == (code, marked, "t.csv")


def test_rows_are_numbered_as_a_spreadsheet_shows_them():
    text = 'Title\n\ncue,reward,delay,note\nlight,1,1,"a\nb"\nlihgt,1,-1,\nlihgt,1,1,\n'
    label, number = problems(text)
    assert label.message == "row 5, column `cue`: `lihgt` is not a label of {light, left_hand}"
    assert (label.label, label.notes) == (
        "did you mean `light`?",
        ("the column has 1 more like it",),
    )
    assert number.message == "row 5, column `delay`: `-1` is outside real >= 0"
    assert (number.span.line, number.span.column) == (6, 9)


def test_a_missing_column_is_shown_on_the_header():
    [problem] = problems("Title\ncue;rewards;delay\nlight;1;1")
    assert (problem.span.line, problem.label) == (2, "did you mean `rewards`?")


def test_a_column_of_mistakes_gives_ten_messages():
    assert len(problems("x\n" + "".join(f"a{n}\n" for n in range(5000)), {"x": INT})) == 10


@settings(derandomize=True, max_examples=100, deadline=None)
@given(
    st.lists(st.tuples(st.text('ab ,;"\n\t'), st.floats(-1e30, 1e30)), min_size=1, max_size=5),
    st.sampled_from(",;\t"),
)
def test_what_a_csv_writer_saves_is_read_back(rows, separator):
    file = io.StringIO()
    csv.writer(file, delimiter=separator).writerows([("note", "x"), ("", 0.5), *rows])
    assert read(file.getvalue(), {"x": REAL})["x"] == (0.5, *(x for _, x in rows))


@settings(derandomize=True, max_examples=300, deadline=None)
@given(st.text('x1,;."\n e-%\0', max_size=30))
def test_any_text_gives_values_or_a_message_within_the_file(text):
    try:
        assert read(f"x,y\n{text}", {"x": INT})["x"]
    except SpecError as problem:
        assert all(0 <= d.span.start <= d.span.end <= len(text) + 4 for d in problem.diagnostics)
        assert "error[" in str(problem)


def test_a_spec_reads_the_file_beside_it(tmp_path):
    (tmp_path / "t.csv").write_text(CLEAN)
    (tmp_path / "s.world").write_text("""
        type Cue = {light, left_hand}
        data schedule from "t.csv" {cue: Cue, reward: bool}
        test "rows" {
          expect size(schedule) == 2 and schedule.cue[1] == left_hand
          expect count(schedule.reward[row] for row in schedule) == 1
        }
    """)
    [outcome] = run_tests(Experiment(load(tmp_path / "s.world")).validated(), 1)
    assert outcome.failure is None
