"""Mistakes as researchers make them, with what each prints. See `transcripts` for how to update."""

from collections import Counter

import pytest

from worldspec.cli.explain import explanations

from . import slips
from .transcripts import FILES, WITHOUT_MISTAKE, cases, codes_in

CASES = [case for path in FILES for case in cases(path)]


@pytest.mark.parametrize("case", CASES, ids=lambda case: case.title)
def test_the_message_is_as_recorded(case):
    assert case.replayed().printed == case.printed


def test_each_case_has_a_message_and_each_code_a_case():
    found = [codes_in(case.printed) for case in CASES]
    assert len(found) >= 100 and all(found)
    assert set().union(*found) == set(explanations()) - WITHOUT_MISTAKE


def test_three_unrelated_mistakes_give_three_messages():
    counts = [case.printed.count("error[") for case in CASES if case.title.startswith("Three")]
    assert counts == [3, 3]


def test_slips_are_blamed_on_their_line_and_what_is_accepted_compiles():
    tally = Counter()
    for seed in range(300):
        made = slips.slip(seed)
        try:
            tally[slips.judged(made, slips.BUILDS * (tally["valid"] < 2))[0]] += 1
        except Exception as problem:
            problem.add_note(f"seed {seed}: {made}")
            raise
    assert tally["valid"] > 0
    assert tally["span"] >= 0.9 * (tally.total() - tally["valid"])
