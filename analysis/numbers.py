"""Writes numbers, and small charts of them, for the terminal."""

import math
from collections.abc import Iterable

import numpy as np

from .summaries import Reals

MISSING = "-"
_BARS, _PLAIN_BARS = "▁▂▃▄▅▆▇█", "_.:-=+*#"


def counted(count: int, noun: str, plural: str = "") -> str:
    return f"{count:,} {noun if count == 1 else plural or noun + 's'}"


def decimals(values: Iterable[float | None], errors: Iterable[float | None] = ()) -> int:
    """Enough places for three figures of the largest value and, within reason, for two of the
    smallest and one of the largest error."""

    def needs(numbers: Iterable[float | None]) -> list[int]:
        return [-math.floor(math.log10(abs(v))) for v in numbers if v and math.isfinite(v)]

    if not (own := needs(values)):
        return 2
    least = max(0, min(own) + 2)
    for_errors = min(needs(errors), default=0)
    return max(least, min(max(own) + 1, max(least, 2)), min(for_errors, least + 3, 6))


def number(value: float | None, places: int) -> str:
    """A value that is not 0 is never shown as 0."""
    if value is None or not math.isfinite(value):
        return MISSING
    value = float(f"{value:.12g}")  # So that a mean prints alike, in whatever order it was summed.
    if places > 6 or abs(value) >= 1e9:
        return f"{value:.2e}" if value else "0"
    if value and not round(value, places):
        return f"{value:.1g}"
    return f"{value + 0.0:.{places}f}"


def p_value(p: float | None) -> str:
    if p is None:
        return ""
    return "<0.0001" if p < 0.0001 else f"{p:.4f}"


def binned(values: Reals, most: int) -> Reals:
    """The means of at most so many runs of neighbours, passing over what is missing."""
    if len(values) <= most:
        return values
    starts, known = np.arange(most) * len(values) // most, np.isfinite(values)
    counts = np.add.reduceat(known.astype(np.int64), starts)
    totals: Reals = np.add.reduceat(np.where(known, values, 0), starts)
    return totals / np.where(counts, counts, np.nan)


def sparkline(values: Reals, low: float, high: float, plain: bool) -> str:
    """A gap stands for a missing value."""
    bars = _PLAIN_BARS if plain else _BARS
    span = (high - low) or 1.0
    return "".join(
        bars[min(len(bars) - 1, int(share * len(bars)))] if math.isfinite(share) else " "
        for share in ((values - low) / span).tolist()
    )
