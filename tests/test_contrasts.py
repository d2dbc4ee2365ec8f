"""Claims that add up parts from several conditions."""

import numpy as np
import pytest
from scipy import stats

from worldspec.analysis.statistics import Question, contrast

from .running import as_json, as_rows, call, save

STUDY = """
factor drug {drug_matched} {{ given, withheld }}
factor age {age_matched} {{ old, young }}
entity subject {{
  attribute x: real = normal(if drug == given and age == old then 1 else 0, 1)
  attribute y: real = normal(0, 1)
}}
protocol {{ phase only for 1 step }}
measure m = last(subject.x * (1 + rank(drug)) + subject.y * rank(age) * rank(drug)) per run
replicates 30
claim "c": {claim}
"""
INTERACTION = """(m for given and old) - (m for withheld and old)
  > (m for given and young) - (m for withheld and young) by """


def study(tmp_path, claim, drug="", age=""):
    return save(tmp_path, STUDY.format(claim=claim, drug_matched=drug, age_matched=age))


def judged(spec):
    """The claim's finding, and the data by drug, age and replicate."""
    data = np.array([float(row["value"]) for row in as_rows("run", spec)]).reshape(2, 2, 30)
    [verdict] = as_json("run", spec)["claims"]
    [comparison] = verdict["comparisons"]
    return comparison, data


def test_a_balanced_interaction_has_the_t_of_a_regression(tmp_path):
    found, data = judged(study(tmp_path, INTERACTION + "t test"))
    drug, age, _ = np.indices(data.shape).reshape(3, -1)
    design = np.column_stack([np.ones(120), drug, age, drug * age])
    weights, [residual], *_ = np.linalg.lstsq(design, data.ravel())
    error = np.sqrt(residual / 116 * np.linalg.inv(design.T @ design)[3, 3])
    assert found["estimate"] == pytest.approx(weights[3])
    assert found["statistic"] == pytest.approx(weights[3] / error)
    assert 29 < found["df"] < 116


def test_a_mixed_design_compares_each_subjects_difference(tmp_path):
    found, data = judged(study(tmp_path, INTERACTION + "t test", drug="matched"))
    assert found["p"] == pytest.approx(
        stats.ttest_ind(*(data[0] - data[1]), equal_var=False).pvalue
    )


def test_a_design_within_subjects_is_paired(tmp_path):
    found, data = judged(study(tmp_path, INTERACTION + "paired t test", "matched", "matched"))
    assert found["p"] == pytest.approx(stats.ttest_rel(*(data[0] - data[1])).pvalue)


def test_levels_can_be_averaged(tmp_path):
    claim = "((m for given and old) + (m for given and young)) / 2 in -9..9"
    found, data = judged(study(tmp_path, claim))
    assert found["estimate"] == pytest.approx(data[0].mean())


def test_a_contrast_of_two_groups_is_welchs_test():
    a, b = np.random.default_rng(1).normal(0, [[1], [3]], (2, 20))
    found = contrast("t", Question("!="), [a, -b[:12]], 0.0)
    expected = stats.ttest_ind(a, b[:12], equal_var=False)
    assert (found.p, found.df) == pytest.approx((expected.pvalue, expected.df))
    assert (found.low, found.high) == pytest.approx(expected.confidence_interval())


@pytest.mark.parametrize(
    ("claim", "message"),
    [
        (INTERACTION + "paired t test", "cannot be paired"),
        (INTERACTION + "rank test", "no ranks"),
        ("(m for given) / (m for withheld) > 2", "added, subtracted and scaled"),
        ("(m for given) - m > 0", "added, subtracted and scaled"),
        ("(m for given) - (m for old) > 0", "same factors"),
    ],
)
def test_what_has_no_test_is_refused(tmp_path, claim, message):
    assert message in call("check", study(tmp_path, claim), status=1).output
