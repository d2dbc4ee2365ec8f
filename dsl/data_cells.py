"""Turns the text of a cell in a data file into a value of its column's domain, without guessing."""

import math
import re
import unicodedata
from collections.abc import Callable, Iterable
from decimal import Decimal
from functools import partial

from . import types
from .diagnostics import listing, suggestion
from .types import Bool, Enum, Number, Real, Type

# Spreadsheets save truth values in their user's language.
_TRUE = ["true", "t", "yes", "y", "wahr", "vrai", "waar", "verdadero", "verdadeiro", "vero"]
_FALSE = ["false", "f", "no", "n", "falsch", "faux", "onwaar", "falso"]
_TRUTH = dict.fromkeys(_TRUE, 1) | dict.fromkeys(_FALSE, 0)

_NUMBER = re.compile(
    r"""(?P<sign>[-+\u2212]?)(?=[.,]?[0-9])
    (?P<whole>[0-9]*|[1-9][0-9]{0,2}(?P<group>[.,'\u2019\s])[0-9]{3}(?:(?P=group)[0-9]{3})*)
    (?:(?P<mark>[.,])(?P<fraction>[0-9]*))?
    (?P<power>[eE][-+]?[0-9]{1,4})?
    \s*(?P<percent>%)?""",
    re.VERBOSE,
)
_THOUSANDS_OR_DECIMAL = re.compile(r"[-+\u2212]?[1-9][0-9]{0,2}[.,][0-9]{3}")
_LONGEST_SHOWN = 40


class BadCell(Exception):
    def __init__(self, message: str, hint: str = "", label: str = "", code: str = "bad-data"):
        self.message, self.hint, self.label, self.code = message, hint, label, code


def plain(text: str) -> str:
    """What is left of a name without its letter case and spacing: `Left hand` is `left_hand`."""
    return re.sub(
        r"(?<=\w)[\s-]+(?=\w)", "_", unicodedata.normalize("NFC", text.strip()).casefold()
    )


def cell_reader(type: Type, column: Iterable[str], semicolons: bool) -> Callable[[str], Number]:
    """A reader for the cells of one column, which raises BadCell. `semicolons` says that these
    separate the file's cells, as they do in countries where a point marks thousands."""
    if isinstance(type, Enum):
        read = partial(_label, type)
    else:
        clear = (text for text in column if not _THOUSANDS_OR_DECIMAL.fullmatch(text))
        marks = {found["mark"] for found in map(_NUMBER.fullmatch, clear) if found} - {None}
        if not marks and isinstance(type, Real) and not semicolons:
            marks = {"."}
        decimal = marks.pop() if len(marks) == 1 else ""
        read = partial(_truth if isinstance(type, Bool) else partial(_number, type), decimal)

    def filled(text: str) -> Number:
        if not text:
            raise BadCell("the cell is empty", "give it a value, or delete the row")
        return read(text)

    return filled


def _quoted(text: str) -> str:
    return f"`{text[:_LONGEST_SHOWN]}{'...' * (len(text) > _LONGEST_SHOWN)}`"


def _label(type: Enum, text: str) -> Number:
    if text in type.labels:
        return type.labels.index(text)
    near = [label for label in type.labels if plain(label) == plain(text)]
    if len(near) > 1:
        message = f"{_quoted(text)} could be {listing(near, 'or')}"
        raise BadCell(message, "spell it as the spec does", code="ambiguous-data")
    if not near:
        message = f"{_quoted(text)} is not a label of {types.describe(type)}"
        hint = f"write {listing(type.labels, 'or')}"
        raise BadCell(message, hint, suggestion(text[:_LONGEST_SHOWN], type.labels))
    return type.labels.index(near[0])


def _truth(decimal: str, text: str) -> Number:
    if text.casefold() in _TRUTH:
        return _TRUTH[text.casefold()]
    try:
        return _number(types.Int(0, 1), decimal, text)
    except BadCell:
        hint = "write `true` or `false`, `yes` or `no`, or 1 or 0"
        raise BadCell(f"{_quoted(text)} is neither true nor false", hint) from None


def _number(type: Type, decimal: str, text: str) -> Number:
    """`decimal` is the column's decimal mark, if it is known."""
    found, shown = _NUMBER.fullmatch(text), _quoted(text)
    if not found or (found["mark"] and found["mark"] == found["group"]):
        hint = "write digits alone, with no unit or formula"
        if text.casefold() in ("na", "nan", "n/a", "null", "none", "."):
            hint = "no cell may be missing; fill it in, or delete its row"
        raise BadCell(f"{shown} is not a number", hint)
    whole, fraction = re.sub("[^0-9]", "", found["whole"]), found["fraction"] or ""
    sign = "-" if found["sign"] not in "+" else ""
    if _THOUSANDS_OR_DECIMAL.fullmatch(text) and found["mark"] != decimal:
        message = f"the `{found['mark']}` in {shown} could mark decimals or thousands"
        hint = f"write {sign}{whole}{fraction}, or {sign}{whole}.{fraction}0 with a fourth decimal"
        raise BadCell(message, hint, code="ambiguous-data")
    if found["percent"] and not (isinstance(type, Real) and -1 <= type.low <= type.high <= 1):
        message = f"{shown} could be a proportion or a number of percent"
        hint = "write it without `%`, or declare the column as `real in 0..1`"
        raise BadCell(message, hint, code="ambiguous-data")
    power = int((found["power"] or "e0")[1:]) - 2 * bool(found["percent"])
    exact = Decimal(f"{sign}0{whole}.{fraction}e{power}")
    if not isinstance(type, Real) and exact != exact.to_integral_value():
        raise BadCell(f"{shown} is not a whole number")
    if math.isinf(float(exact)):
        raise BadCell(f"{shown} is too large")
    value = float(exact) if isinstance(type, Real) else int(exact)
    if not types.contains(type, value):
        raise BadCell(f"{shown} is outside {types.describe(type)}")
    return value
