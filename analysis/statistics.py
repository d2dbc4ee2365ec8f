"""Compares two samples, or one with a constant. SciPy is imported only when it is needed.

Every question is put as one about a difference: that it lies above, below or apart from 0, or
between two bounds.
"""

import math
import operator
import warnings
from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Any, Literal

import numpy as np

from .summaries import Reals

Outcome = Literal["holds", "fails", "undecided", "not run"]
_ROUNDING = 1e-12
"""Numbers that differ by less than this share of their size are taken as equal."""
_LARGEST = 1e75
"""Welch's formula takes fourth powers, which must not overflow."""
_ORDERS = {
    ">": operator.gt,
    ">=": operator.ge,
    "<": operator.lt,
    "<=": operator.le,
    "!=": operator.ne,
}


@dataclass(frozen=True)
class Question:
    """`relation` is an ordering, or `in` with `bounds`."""

    relation: str
    bounds: tuple[float, float] = (0.0, 0.0)
    level: float = 0.05

    def met(self, difference: Any, slack: Any) -> Any:
        """Of a number, or of each in an array."""
        if self.relation == "in":
            return (self.bounds[0] - slack <= difference) & (difference <= self.bounds[1] + slack)
        return _ORDERS[self.relation](_snapped(difference, slack), 0)

    @property
    def confidence(self) -> float:
        """That of the interval which agrees with a test: two one-sided tests leave out twice."""
        return 1 - self.level * (2 if self.relation == "in" else 1)


@dataclass(frozen=True)
class Finding:
    """The estimate and its interval are of the left side less the right. Nothing here is NaN."""

    outcome: Outcome
    estimate: float | None = None
    low: float | None = None
    high: float | None = None
    confidence: float | None = None
    statistic: float | None = None
    df: float | None = None
    p: float | None = None
    note: str = ""


def finite(value: Any) -> float | None:
    return float(value) if value is not None and math.isfinite(value) else None


def compare(
    method: str, question: Question, left: Reals, right: Reals | float, paired: bool
) -> Finding:
    """`method` is that of `model.Claim`. Nothing is missing, and paired samples are aligned."""
    if not len(left) or not np.size(right):
        return Finding("undecided", note="there are no values to compare")
    if max(np.abs(left).max(), np.abs(right).max()) > _LARGEST:
        return Finding("undecided", note="the values are too large to compare")
    # SciPy warns of constant samples, which each method below deals with itself.
    with warnings.catch_warnings(), np.errstate(all="ignore"):
        warnings.simplefilter("ignore")
        found = _METHODS[method](question, _Samples(left, right, paired))
    numbers: dict[str, Any] = {
        name: finite(getattr(found, name))
        for name in ("estimate", "low", "high", "statistic", "df", "p")
    }
    if numbers["low"] is None or numbers["high"] is None:
        numbers |= {"low": None, "high": None, "confidence": None}
    return replace(found, **numbers)


def contrast(method: str, question: Question, groups: list[Reals], constant: float) -> Finding:
    """Compare the sum of independent groups' means with a constant, by `means` or `t`.

    This is Welch's test for any number of groups, with Satterthwaite's degrees of freedom.
    """
    from scipy.special import stdtr, stdtrit

    if min(map(len, groups)) < 2 or max(np.abs(each).max() for each in groups) > _LARGEST:
        return Finding("undecided", note="each group needs 2 or more values of moderate size")
    gap = float(sum(each.mean() for each in groups) - constant)
    slack = _ROUNDING * max(float(np.abs(each).mean()) for each in groups)
    variances, agrees = [each.var(ddof=1) / len(each) for each in groups], question.met(gap, slack)
    if (error := math.sqrt(sum(variances))) <= slack:
        outcome = "undecided" if agrees and method == "t" else _outcome(agrees)
        return Finding(outcome, gap, note="the values do not vary, so there is no t test")
    df = float(
        1 / sum((v / error**2) ** 2 / (len(g) - 1) for v, g in zip(variances, groups, strict=True))
    )
    confidence = question.confidence if method == "t" else 1 - question.level
    reach = float(stdtrit(df, (1 + confidence) / 2)) * error
    found = Finding(_outcome(agrees), gap, gap - reach, gap + reach, confidence)
    if method != "t":
        return found
    if question.relation == "in":
        above, below = ((gap - bound) / error for bound in question.bounds)
        p, statistic = max((stdtr(df, -above), above), (stdtr(df, below), below))
    else:
        p, statistic = 2 * stdtr(df, -abs(gap) / error), gap / error
    return replace(
        found,
        outcome=_outcome(agrees and p < question.level),
        statistic=statistic,
        df=df,
        p=float(p),
    )


def _snapped(difference: Any, slack: Any) -> Any:
    return np.where(np.abs(difference) <= slack, 0.0, difference)


def _outcome(holds: Any) -> Outcome:
    return "holds" if holds else "fails"


class _Samples:
    """One sample of `differences` where there is one, and else two that are independent."""

    def __init__(self, left: Reals, right: Reals | float, paired: bool) -> None:
        self.left, self.right = left, np.atleast_1d(right)
        self.constant = not isinstance(right, np.ndarray)
        self.slack = _ROUNDING * float(max(np.abs(left).mean(), np.abs(right).mean()))
        self.differences: Reals | None = None
        if paired or self.constant:
            self.slacks = _ROUNDING * np.maximum(np.abs(left), np.abs(right))
            self.differences = _snapped(left - right, self.slacks)
        self.groups = [left, self.right] if self.differences is None else [self.differences]
        self.few = min(map(len, self.groups)) < 2
        self.flat = all(np.ptp(each) <= self.slack for each in self.groups)
        self.gap = float(_snapped(left.mean() - self.right.mean(), self.slack))

    def t_test(self, shift: float = 0.0, alternative: str = "two-sided") -> Any:
        from scipy import stats

        if self.differences is not None:
            return stats.ttest_1samp(self.differences, shift, alternative=alternative)
        left = self.left - shift
        return stats.ttest_ind(left, self.right, equal_var=False, alternative=alternative)

    def rank_test(self, shift: float = 0.0, alternative: str = "two-sided") -> tuple[float, float]:
        """The statistic and p. With nothing but ties there is no evidence either way."""
        from scipy import stats

        if self.differences is None:
            found = stats.mannwhitneyu(self.left - shift, self.right, alternative=alternative)
        elif (shifted := _snapped(self.differences - shift, self.slacks)).any():
            found = stats.wilcoxon(shifted, alternative=alternative)
        else:
            return 0.0, 1.0
        return found.statistic, 1.0 if math.isnan(found.pvalue) else found.pvalue

    def interval(self, confidence: float) -> tuple[float, float]:
        """For the difference of the means."""
        if self.few:
            return math.nan, math.nan
        if self.flat:
            return self.gap, self.gap
        if self.differences is None:
            low, high = self.t_test().confidence_interval(confidence)
            return low, high
        # A table of published figures needs no more than this, which loads four times faster.
        from scipy.special import stdtrit

        n = len(self.differences)
        reach = stdtrit(n - 1, (1 + confidence) / 2) * self.differences.std(ddof=1) / math.sqrt(n)
        return self.gap - reach, self.gap + reach


def _means(question: Question, samples: _Samples) -> Finding:
    confidence = 1 - question.level
    outcome = _outcome(question.met(samples.gap, samples.slack))
    return Finding(outcome, samples.gap, *samples.interval(confidence), confidence)


def _medians(question: Question, samples: _Samples) -> Finding:
    gap = float(np.median(samples.left) - np.median(samples.right))
    found = Finding(_outcome(question.met(gap, samples.slack)), gap)
    if not samples.constant:
        return found
    from scipy import stats

    confidence = 1 - question.level
    low, high = stats.quantile_test(samples.differences).confidence_interval(confidence)
    return replace(found, low=low, high=high, confidence=confidence)


def _every(question: Question, samples: _Samples) -> Finding:
    assert samples.differences is not None
    against = np.count_nonzero(~question.met(samples.differences, samples.slacks))
    note = f"not so in {against:,} of {len(samples.left):,} replicates" if against else ""
    return Finding(_outcome(not against), samples.gap, note=note)


def _t(question: Question, samples: _Samples) -> Finding:
    agrees = question.met(samples.gap, samples.slack)
    if samples.few:
        return Finding("undecided", samples.gap, note="a t test needs 2 or more values a side")
    if samples.flat:
        note = "the values do not vary, so there is no t test; use a rank test or `every replicate`"
        return Finding("undecided" if agrees else "fails", samples.gap, note=note)
    if question.relation == "in":
        sides = map(samples.t_test, question.bounds, ("greater", "less"))
        test = max(sides, key=lambda each: each.pvalue)
    else:
        test = samples.t_test()
    return Finding(
        _outcome(agrees and test.pvalue < question.level),
        samples.gap,
        *samples.interval(question.confidence),
        question.confidence,
        test.statistic,
        test.df,
        test.pvalue,
    )


def _rank(question: Question, samples: _Samples) -> Finding:
    if question.relation == "in":
        sides = map(samples.rank_test, question.bounds, ("greater", "less"))
        (statistic, p), agrees = max(sides, key=lambda each: each[1]), True
    else:
        statistic, p = samples.rank_test()
        lean = samples.rank_test(0, "less")[1] - samples.rank_test(0, "greater")[1]
        agrees = question.met(lean, 0)
    return Finding(
        _outcome(agrees and p < question.level),
        *_hodges_lehmann(samples, question.confidence),
        question.confidence,
        statistic,
        p=p,
    )


def _hodges_lehmann(samples: _Samples, confidence: float) -> tuple[float, float, float]:
    """The shift that goes with a rank test, and its interval by the normal approximation.

    It is the median of all differences between two samples, or of all averages of two values of
    one sample. SciPy has no function for it.
    """
    from scipy.special import ndtri

    if samples.differences is None:
        rows, columns = np.sort(samples.left), np.sort(-samples.right)
        starts = np.zeros(len(rows), np.int64)
        variance = len(rows) * len(columns) * (len(rows) + len(columns) + 1) / 12
    else:
        rows = columns = np.sort(samples.differences) / 2
        starts = np.arange(n := len(rows))
        variance = n * (n + 1) * (2 * n + 1) / 24
    count = int((len(columns) - starts).sum())

    def at(rank: int) -> float:
        return _ranked_sum(rows, columns, starts, rank) if 0 <= rank < count else math.nan

    outside = math.floor(count / 2 - 0.5 - ndtri((1 + confidence) / 2) * math.sqrt(variance))
    return (at((count - 1) // 2) + at(count // 2)) / 2, at(outside), at(count - 1 - outside)


def _ranked_sum(rows: Reals, columns: Reals, starts: Any, rank: int) -> float:
    """The sum at a rank among all `rows[i] + columns[j]` with `j >= starts[i]`, by bisection."""

    def reached(bound: float) -> Any:
        return np.maximum(np.searchsorted(columns, bound - rows, side="right"), starts)

    low, high = rows[0] + columns[0], rows[-1] + columns[-1]
    margin = _ROUNDING * max(np.abs(rows).max(), np.abs(columns).max())
    low, high = low - 2 * margin, high + 2 * margin
    while high - low > margin and low < (middle := (low + high) / 2) < high:
        low, high = (low, middle) if (reached(middle) - starts).sum() > rank else (middle, high)
    ends = reached(high)
    return float((rows + columns[ends - 1])[ends > starts].max(initial=-math.inf))


_METHODS: dict[str, Callable[[Question, _Samples], Finding]] = {
    "means": _means,
    "medians": _medians,
    "every": _every,
    "t": _t,
    "rank": _rank,
}
