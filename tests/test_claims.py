"""Verdicts on claims, their statistics, and `worldspec test`."""

from itertools import combinations_with_replacement, product

import numpy as np
import pytest
from scipy import stats

from worldspec.analysis import results
from worldspec.analysis.statistics import Question, compare
from worldspec.dsl.experiment import Experiment
from worldspec.dsl.loading import load

from .running import as_json, as_rows, call, save

STUDY = """
param effect: real = 0.5
factor group {treated, control}
entity subject {
  attribute x: real = 0
  attribute y: real = 0
  rule vary {
    next x = normal(if group == treated then effect else 0, if group == treated then 2 else 1)
    next y = normal(0, 1)
  }
}
protocol { phase only for 1 step }
measure a = last(subject.x) per run
measure b = last(subject.y when subject.y > -1) per run
measure three = last(3) per run
measure tenths = last(0.1 + 0.2) per run
measure none = last(1 when subject.x > 1000) per run
measure huge = last(1e307 * min(9, abs(subject.x))) per run
replicates 30
"""


def judged(tmp_path, *claims, words=()):
    text = STUDY + "\n".join(f'claim "{at}" {each}' for at, each in enumerate(claims))
    return as_json("run", save(tmp_path, text), *words)["claims"]


def test_statistics_agree_with_scipy_on_the_exported_rows(tmp_path):
    verdicts = judged(
        tmp_path,
        ": a for treated > a for control by t test",
        "for treated: a > b by paired t test",
        "for treated: a > 0.1 by t test at 0.01",
        ": a for treated != a for control by rank test",
        "for treated: a > b by paired rank test",
        ": a for treated == a for control within 2 by t test",
        "for control: a in -0.2..1 by t test",
        "for control: a == b within 1 by paired rank test",
    )
    rows = as_rows("run", tmp_path / "study.world")
    ta, tb, ca, cb = (
        np.array([float(r["value"] or "nan") for r in rows if (r["group"], r["measure"]) == key])
        for key in product(["treated", "control"], "ab")
    )
    welch, paired, single, u, w, tost, band, near = (each["comparisons"][0] for each in verdicts)
    for found, expected, confidence, shift in [
        (welch, stats.ttest_ind(ta, ca, equal_var=False), 0.95, 0),
        (paired, stats.ttest_rel(ta, tb, nan_policy="omit"), 0.95, 0),
        (single, stats.ttest_1samp(ta, 0.1), 0.99, 0.1),
    ]:
        low, high = np.array(expected.confidence_interval(confidence)) - shift
        assert [found[key] for key in ("statistic", "df", "p", "low", "high")] == pytest.approx(
            [expected.statistic, expected.df, expected.pvalue, low, high]
        )
    assert paired["left"]["missing"] == np.isnan(tb).sum() > 0
    assert paired["left"]["n"] == 30 - np.isnan(tb).sum()
    assert u["p"] == pytest.approx(stats.mannwhitneyu(ta, ca).pvalue)
    assert w["p"] == pytest.approx(stats.wilcoxon(ta, tb, nan_policy="omit").pvalue)
    gaps = (ca - cb)[~np.isnan(cb)]
    for found, test, low, high in [
        (tost, lambda s, **k: stats.ttest_ind(ta, ca + s, equal_var=False, **k), -2, 2),
        (band, lambda s, **k: stats.ttest_1samp(ca, s, **k), -0.2, 1),
        (near, lambda s, **k: stats.wilcoxon(gaps - s, **k), -1, 1),
    ]:
        p = max(test(low, alternative="greater").pvalue, test(high, alternative="less").pvalue)
        assert found["p"] == pytest.approx(p)
        assert (found["confidence"], found["outcome"]) == (0.9, "holds" if p < 0.05 else "fails")


def test_a_true_null_is_rejected_at_the_stated_rate(tmp_path):
    text = STUDY[: STUDY.index("measure b")]
    text += 'claim "null": a for treated != a for control by t test'
    experiment = Experiment(load(save(tmp_path, text)), {"effect": "0"}).validated()
    held = sum(results.run(experiment, seed, 30, 1).verdicts[0].passed for seed in range(2000))
    assert 0.035 <= held / 2000 <= 0.065


OUTCOMES = {
    "a for treated > a for control by t test": "holds",
    "a for treated < a for control by t test": "fails",
    "a for treated > a for control by rank test": "holds",
    "a for treated < a for control by rank test": "fails",
    "a for treated > a for control > -5": "holds",
    "a for treated > a for control > 5": "fails",
    "5 < a for treated": "holds",
    "a > 5 for treated": "holds",
    "a > 5": "fails",
    "a for treated == a for control within 1 by t test": "fails",
    "a for control in -1..1 by medians": "holds",
    "three > 2 by t test": "undecided",
    "three < 2 by t test": "fails",
    "three > 3 by t test": "fails",
    "three == 3 within 1 by t test": "undecided",
    "three > 2 by rank test": "holds",
    "three != 3 by rank test": "fails",
    "three for treated != three for control by rank test": "fails",
    "three == 3 by every replicate": "holds",
    "three == 2.9 within 0.1": "holds",
    "tenths > 0.3": "fails",
    "tenths > 0.3 by rank test": "fails",
    "a < 0 for control by every replicate": "fails",
    "b > -1 by every replicate": "undecided",
    "b > -1": "holds",
    "none < 5": "undecided",
    "none == a within 99 by paired t test": "undecided",
    "huge > 0 by t test": "undecided",
}


def test_outcomes(tmp_path):
    verdicts = judged(tmp_path, *(f": {each}" for each in OUTCOMES), words=["--set", "effect=10"])
    assert dict(zip(OUTCOMES, (each["outcome"] for each in verdicts), strict=True)) == OUTCOMES
    shown = call("run", tmp_path / "study.world").stdout
    assert "nan" not in shown
    assert max(map(len, shown.splitlines())) <= 80


def test_one_replicate_decides_no_test(tmp_path):
    claims = ": a > -99 by t test", ": a > -99 by rank test", ": a > -99"
    verdicts = judged(tmp_path, *claims, words=["--replicates", 1])
    assert [each["outcome"] for each in verdicts] == ["undecided", "fails", "holds"]
    assert [each["comparisons"][0]["low"] for each in verdicts] == [None] * 3


def test_claims_about_conditions_left_out_are_not_run(tmp_path):
    claims = ": a for treated > a for control", ": three > 0"
    left_out, kept = judged(tmp_path, *claims, words=["--only", "group=control"])
    assert (left_out["outcome"], left_out["passed"]) == ("not run", False)
    assert [each["where"] for each in kept["comparisons"]] == [{"group": "control"}]


def test_swept_values_are_compared_on_the_same_subjects(tmp_path):
    claim = "for treated: a for effect = 1 == a + 1 for effect = 0 by every replicate"
    assert judged(tmp_path, claim, words=["--sweep", "effect=0,1"])[0]["outcome"] == "holds"


@pytest.mark.parametrize("tied", [False, True])
def test_the_shift_of_a_rank_test_is_hodges_and_lehmanns(tied):
    """Tables of critical values at .05 give U = 37 for 12 and 12, and T = 13 for 12 pairs."""
    x, y = np.random.default_rng(0).normal(size=(2, 12)).round(0 if tied else 9)
    gaps = np.sort([a - b for a, b in product(x, y)])
    walsh = np.sort([(a + b) / 2 for a, b in combinations_with_replacement(x - y, 2)])
    for paired, every, critical in [(False, gaps, 37), (True, walsh, 13)]:
        found = compare("rank", Question("!="), x, y, paired)
        expected = np.median(every), every[critical], every[-1 - critical]
        assert (found.estimate, found.low, found.high) == pytest.approx(expected)


@pytest.mark.parametrize(
    ("addition", "status", "shown"),
    [
        ('claim "c": three > 2', 0, "claim c: holds"),
        ('claim "c": three > 4', 1, "claim c: fails"),
        ('claim "c": none > 4', 1, "claim c: undecided"),
        ('published "p": three == 4.125 within 0.5 not reproduced', 0, "4.125"),
        ('test "t" { expect subject.x == 0 }', 0, "test t: passes in 2 of 2 conditions"),
        ('test "t" { expect group == treated }', 1, "fails in 1 of 2 conditions"),
        ("measure bad = nothing", 1, "unknown-name"),
        ('measure bad = last(1 / (effect - 0.5 + step)) per run\nclaim "c": bad > 0', 1, "trace"),
    ],
)
def test_the_test_command(tmp_path, addition, status, shown):
    save(tmp_path, STUDY + addition)
    assert shown in call("test", tmp_path, "crib", "--replicates", 3, status=status).stdout
    found = as_json("test", tmp_path, "crib", status=status)
    assert [each["passed"] for each in found] == [not status, True]


def test_run_reports_a_failed_claim_without_failing(tmp_path):
    assert "claim c: fails" in call("run", save(tmp_path, STUDY + 'claim "c": three > 4')).stdout
