import json
import math
from dataclasses import replace
from functools import cache

import pytest
import sympy
from numpy.polynomial import Legendre, Polynomial

import momentbounds as mb
from momentbounds.symbolic import constants
from momentbounds.symbolic.parameters import m
from momentbounds.theory.derivation import Step, by_algebra, by_induction, follows, holds_at, le
from momentbounds.theory.derivations import DERIVATIONS

derived = cache(mb.derive)
each_derivation = pytest.mark.parametrize("name", DERIVATIONS)
VALUES = {"delta": 0.2, "c": 5, "c_r": 10, "r": 2, "d": 3, "cmd": 1e-9, "epsilon": 1e-4}
VALUES |= {"c_z": 3, "levy": 1e-7, "x": 1e-7}


def number(formula, **given):
    values = VALUES | given
    names = mb.symbols_of(formula)
    return float(mb.substitute(formula, **{name: values[name] for name in names}).doit())


def rows(name):
    return mb.statement(name).conditions["sample size"].right


def bound(name):
    return sympy.Add(*mb.statement(name).terms.values())


def limit(name):
    (condition,) = mb.statement(name).conditions.values()
    return condition.right


RECORDS = [
    ("legendre-sums", "C_m", lambda: mb.statement("eq-4.21").constants["C_m"]),
    ("constant-c", "C", lambda: mb.statement("theorem-3.1").constants["C"]),
    ("sample-size", "printed", lambda: rows("theorem-3.2")),
    ("sample-size", "example", lambda: rows("theorem-3.2-example")),
    ("sample-size", "union", lambda: rows("theorem-3.2-union")),
    ("sample-size", "sharper", lambda: rows("theorem-3.2-sharper")),
    ("levy-chain", "cmd", lambda: bound("corollary-4.1")),
    ("levy-chain", "moment", lambda: bound("lemma-3.1")),
    ("levy-chain", "threshold", lambda: limit("lemma-3.1")),
    ("cmd-constant", "C_cmd", lambda: mb.statement("eq-4.21").constants["C_cmd"]),
    ("cmd-constant", "tv", lambda: bound("corollary-4.2")),
    ("cmd-constant", "threshold", lambda: limit("corollary-4.2")),
]


@pytest.mark.parametrize(("name", "label", "record"), RECORDS)
def test_results_agree_with_the_catalogue(name, label, record):
    smooth = {"c": 1, "c_r": 0.1}
    for order in (2, 5, 8):
        expected = pytest.approx(number(record(), m=order, **smooth), rel=1e-12, abs=0)
        assert number(derived(name).results[label], m=order, **smooth) == expected
    at_five = derived(name, m=5).results[label]
    assert "m" not in mb.symbols_of(at_five)
    assert number(at_five, **smooth) == pytest.approx(
        number(record(), m=5, **smooth), rel=1e-12, abs=0
    )


@pytest.mark.parametrize(("order", "r", "delta"), [(5, 5, 4.946205576e-5), (8, 2, 0.02809166094)])
def test_the_derived_tail_and_distance_are_those_of_s11(order, r, delta):
    assert number(derived("legendre-tail").result, m=order, r=r, L=10) == pytest.approx(delta)
    s11 = mb.statement("s11").evaluate(m=order, r=r, c=5, c_r=10, d=1, gap_l2=0)
    distance = derived("number-of-moments", m=order).results["l1"]
    assert number(distance, r=r) == pytest.approx(s11.value)


@pytest.mark.parametrize("r", [1, 2, 3, 6])
def test_the_closed_form_for_m_is_enough_and_close_to_the_least(r):
    given = {"l1": 0.01, "c": 1, "c_r": 0.5 * 10 ** (r - 1), "r": r}
    enough = math.ceil(number(derived("number-of-moments").result, **given))
    assert 0 <= enough - mb.plan(d=1, **given).m <= r


def test_the_steps_on_densities_are_tight_enough_to_notice_a_wrong_factor():
    steps = [s for s in derived("number-of-moments").steps if "step densities" in s.checked]
    assert len(steps) == 3
    assert not any(replace(s, claim=le(s.claim.lhs, s.claim.rhs * 0.7)).holds for s in steps)


def test_the_thesis_needs_6_3e9_rows():
    example = derived("sample-size", m=5).results["example"]
    assert 6.2e9 < number(example, r=5) <= 6.3e9  # the thesis rounds up


def test_the_sums_and_their_growth_agree_with_numpy():
    def sums(order):
        etas = (
            math.sqrt(2 * n + 1) * Legendre.basis(n, domain=[0, 1]).convert(kind=Polynomial)
            for n in range(1, order + 1)
        )
        return sum(Polynomial(abs(eta.coef)) for eta in etas).coef[1:]

    table = derived("legendre-sums", m=5).table
    assert [float(row["r_t"]) for row in table] == pytest.approx(sums(5), rel=1e-6)
    general = derived("legendre-sums")
    assert float(general.table[-1]["C_m"]) == pytest.approx(max(sums(10)), rel=1e-6)
    assert float(general.result.subs("m", 4)) == pytest.approx(max(sums(4)))
    # By Stirling's formula, C_m is a power over sqrt(m) in the long run.
    growth = (math.sqrt(2) * max(sums(60)) / max(sums(30))) ** (1 / 30)
    assert float(general.results["growth"]) == pytest.approx(growth, rel=0.001)


def test_a_result_follows_its_steps(monkeypatch):
    before = derived("constant-c").result
    monkeypatch.setattr(constants, "CLASS_LOG_LIMIT", (3 * m - 5) / 2)
    changed = mb.derive("constant-c")
    assert changed.result != before
    assert not changed.verified


@each_derivation
def test_each_step_says_whether_it_was_checked(name):
    assert derived(name).verified
    for step in derived(name).steps:
        assert step.claim.is_Relational
        by_machine = step.kind in ("proved", "range")
        assert step.holds is (True if by_machine else None)
        assert step.checked.startswith(("proved by", "checked by")) == by_machine


def falsified(step):
    """The step with its right side a thousand times smaller."""
    claim = step.claim
    return replace(step, claim=claim.func(claim.lhs, claim.rhs / 1000, evaluate=False))


@each_derivation
def test_every_checked_step_fails_once_falsified(name):
    checked = [step for step in derived(name).steps if step.holds]
    assert len(checked) >= 7
    assert [step.text for step in map(falsified, checked) if step.holds is not False] == []


def test_a_failed_check_shows_in_the_report_and_the_exit_status(cli, monkeypatch):
    good = derived("constant-c")
    bad = replace(good, steps=(*good.steps[:-1], falsified(good.steps[-1])))
    monkeypatch.setattr("momentbounds.derive", lambda name, m: bad)
    run = cli("derive", "constant-c")
    assert run.status == 1
    assert "FAILED" in run.out
    assert "NOT verified. The check fails at step 16." in run.out


def test_a_proof_for_all_m_refuses_what_fails_only_at_large_m():
    for claim in (le(m, 1000), le(2**m, 10**9 * m)):
        assert holds_at([{m: order} for order in range(2, 11)], [], claim)
        assert not by_algebra().confirms(claim)
        assert not by_induction(8).confirms(claim)


def test_a_limit_is_put_in_only_where_the_formula_rises_with_it():
    a, b = sympy.symbols("a b", positive=True)
    assert follows([le(a, b)], le(a**2 + 1, b**2 + 1))
    for falling in (1 / a, 1 - a, sympy.exp(-a), (m - 3) * a, 2 ** (-a), (a - 1) ** 2):
        assert not follows([le(a, b)], le(falling, falling.subs(a, b)))


def test_the_order_asked_for_joins_the_checked_range():
    (step,) = (s for s in mb.derive("cmd-constant", m=12).steps if s.kind == "range")
    assert step.checked.endswith("m = 2 to 10 and m = 12")


def test_a_double_sum_prints_both_ranges():
    text = derived("levy-chain").steps[-1].text
    assert "j=2..m" in text
    assert "n=0..j" in text


def test_printed_results_are_rounded_to_the_safe_side():
    assert "C <= 2193.27" in str(derived("constant-c", m=5))  # 2 e^7 = 2193.2663
    assert "M_L = 1.56862e-5" in str(derived("levy-chain", m=5))  # 1/(102 * 5^4) = 1.568627e-5


@each_derivation
def test_every_form_shows_every_step(name):
    result = derived(name)
    data = json.loads(json.dumps(result.to_dict(), allow_nan=False))
    assert [step["checked"] for step in data["steps"]] == [step.checked for step in result.steps]
    assert all(step.latex in result.latex() for step in result.steps)
    assert all(step.kind != "cited" or "cited" in step._repr_html_() for step in result.steps)
    assert f"{len(result.steps)}. {result.steps[-1].source}" in result._repr_html_()


def test_command(cli):
    data = json.loads(cli("derive", "constant-c", "--m", 5, "--json").out)
    assert (data["result"], data["verified"]) == ("2*exp(7)", True)
    assert cli("derive", "sample-size", "--latex").out.startswith(r"\subsection*")


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["constant"], "constant-c"),
        (["constant-c", "--m", 1], "2"),
        (["constant-c", "--m", 101], "100"),
    ],
)
def test_bad_input(cli, arguments, message):
    run = cli("derive", *arguments)
    assert run.status == 2
    assert message in run.err


def test_chains_and_the_lemma_share_the_step_type():
    chain = mb.chain("cmd", "levy")
    steps = (*chain.steps, *chain.zolotarev, *mb.verify_lemma_3_9().steps)
    assert all(isinstance(step, Step) and step.claim.is_Relational for step in steps)
    assert {step.kind for step in chain.steps} == {"cited"}
    assert not any(falsified(step).holds for step in mb.verify_lemma_3_9().steps)


@pytest.mark.parametrize("bounded", ["cmd", "moment"])
def test_a_chains_expression_depends_on_m(bounded):
    general = mb.chain(bounded, "levy").expression
    at_five = mb.chain(bounded, "levy", m=5, value=1e-7)
    assert set(mb.symbols_of(at_five.expression)) == {"x"}
    assert number(at_five.expression) == pytest.approx(at_five.value, rel=1e-9)
    assert number(general.subs("m", 5)) == pytest.approx(at_five.value, rel=1e-9)
    assert general.diff(mb.symbols_of(general)["m"]) != 0
