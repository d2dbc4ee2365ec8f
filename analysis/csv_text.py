"""Makes CSV text quickly, from arrays.

Each distinct piece of text is made once. Lines are laid out at a fixed width from those pieces, and
the padding is then dropped.
"""

import re
from collections.abc import Iterable
from typing import Any

import numpy as np
from numpy.typing import NDArray

Texts = NDArray[np.bytes_]
_NUMBER = re.compile(r"-?\d+(\.\d+)?(e[-+]?\d+)?")


def field(value: str | float | None) -> str:
    """Quoted if need be. A spreadsheet takes what starts with `'` as text, not as a formula."""
    if not isinstance(value, str):
        return _number(value)
    if value.lstrip(" ").startswith(tuple("=+-@\t\r")) and not _NUMBER.fullmatch(value):
        value = f"'{value}"
    return '"{}"'.format(value.replace('"', '""')) if re.search('[",;\t\r\n]', value) else value


def _number(value: float | None) -> str:
    """The shortest text that reads back as the same number."""
    return "" if value is None or value != value else repr(value).removesuffix(".0")


def line(values: Iterable[str | float | None]) -> bytes:
    return (",".join(map(field, values)) + "\n").encode()


def lead(values: Iterable[str]) -> str:
    """Fields that others will follow."""
    return "".join(f"{field(each)}," for each in values)


def texts(pieces: Iterable[str]) -> Texts:
    return np.array([each.encode() for each in pieces], np.bytes_)


def spelt(numbers: NDArray[Any], after: str = ",", before: str = "") -> Texts:
    distinct, places = np.unique(numbers.ravel(), return_inverse=True)
    return texts(before + _number(each) + after for each in distinct.tolist()).take(places)


def joined(*parts: Texts) -> Texts:
    lines = np.empty(len(parts[0]), [(f"f{at}", part.dtype) for at, part in enumerate(parts)])
    for at, part in enumerate(parts):
        lines[f"f{at}"] = part
    return lines.view(f"S{lines.itemsize}")


def packed(*parts: Texts) -> bytes:
    return joined(*parts).tobytes().translate(None, b"\0")
