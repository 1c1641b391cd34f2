import json
import math

import pytest
from sympy import E, exp

import momentbounds as mb
from momentbounds.symbolic.parameters import m
from momentbounds.theory import lemma_3_9
from momentbounds.theory.derivation import at_most_one_from


@pytest.fixture(scope="module")
def proof():
    return mb.verify_lemma_3_9()


def test_the_lemma_is_verified(proof):
    assert proof.verified
    assert {case.m for case in proof.cases} == set(range(2, 9))
    assert json.loads(json.dumps(proof.to_dict()))["verified"] is True


def test_the_ratios_match_plain_arithmetic(proof):
    root = math.sqrt(math.factorial(11))
    assert [case.ratio for case in proof.cases if case.m == 5 and case.claim != "h <= 1"] == (
        pytest.approx(
            [
                5 * math.exp(7) / root,
                math.exp(4.5) * 12 / (16 * math.exp(5)),
                4 * root / (1024 * 625 * math.exp(2)),
                567.5772607 / 2193.266317,
            ]
        )
    )


def test_the_printed_base_cases_stop_one_short(proof):
    assert 2 * math.e * 8 * math.sqrt(6) / (9 * math.sqrt(7)) < math.exp(1.5)
    assert proof.steps_failing_at_7 == ("Eq. 3.30",)
    step = E * (m + 2) ** 2 * m / (4 * (m + 1) ** 2 * (m - 1))
    assert at_most_one_from(step, 8)
    assert not at_most_one_from(step, 7)


def test_a_claim_that_fails_only_at_large_m_is_caught(monkeypatch):
    wrong = lemma_3_9._RATIOS["Eq. 3.30"] * exp(m - 8)
    monkeypatch.setitem(lemma_3_9._RATIOS, "Eq. 3.30", wrong)
    proof = mb.verify_lemma_3_9()
    assert all(case.holds for case in proof.cases)
    assert [step.holds for step in proof.induction] == [True, False, True]
    assert [step.holds for step in proof.deduction] == [True, False, True]
    assert "NOT verified" in str(proof)


def test_a_claim_that_fails_at_small_m_is_caught(monkeypatch):
    monkeypatch.setitem(lemma_3_9._RATIOS, "Eq. 3.29", 2 * lemma_3_9._RATIOS["Eq. 3.29"])
    assert "FAILS" in str(mb.verify_lemma_3_9())
