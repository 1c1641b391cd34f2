import math
import pickle

import pytest
import sympy

import momentbounds as mb
from momentbounds.symbolic.constants import CLASS_C, class_limits
from momentbounds.symbolic.parameters import m

EXAMPLE = {"m": 5, "k": 6.3e9, "d": 5, "vc": 6, "delta": 0.2, "c": 5, "c_r": 10}
NOTHING_ELSE = {"source_risk": 0, "epsilon": 0, "lambda_star": 0}


def nine_digits(value):
    return pytest.approx(value, rel=1e-9, abs=0)


@pytest.mark.parametrize(
    ("order", "constant", "factor", "threshold"),
    [
        (2, 24.36498792, 6.980685915, 6.840416552e-3),
        (3, 109.1963001, 14.77811220, 1.144727431e-3),
        (4, 489.3838645, 31.28526377, 2.043385719e-4),
        (5, 2193.266317, 66.23090392, 3.799508190e-5),
    ],
)
def test_theorem_3_1(order, constant, factor, threshold):
    bound = mb.statement("theorem-3.1").evaluate(m=order)
    assert bound.constants["C"] == nine_digits(constant)
    assert bound.term("moment gap").coefficient == nine_digits(factor)
    assert bound.condition("moment threshold").right == nine_digits(threshold)


def test_the_derived_class_constant_is_the_printed_one():
    assert sympy.simplify(CLASS_C.definition - 2 * sympy.exp((3 * m - 1) / 2)) == 0


@pytest.mark.parametrize("order", [2, 3, 4, 5, 8, 30, 100])
def test_lemma_3_8_is_within_the_class_constant(order):
    c, c_r = class_limits(order)
    lemma = mb.statement("lemma-3.8").evaluate(m=order, c=c, c_r=c_r)
    assert lemma.applies
    assert lemma.constants["C"] <= 2 * math.exp((3 * order - 1) / 2)


def test_corollaries():
    given = {"m": 3, "epsilon": 0.005}
    risk = mb.statement("corollary-3.1").evaluate(
        gap=1e-3, source_risk=0.1, lambda_star=0.02, **given
    )
    assert risk.value == nine_digits(0.1 + 2 * math.exp(2) * 1e-3 + 0.2 + 0.02)
    tv = mb.statement("corollary-4.2").evaluate(m=5, d=4, cmd=1e-12, epsilon=0.005)
    assert tv.value - 0.1 == nine_digits(2 * 1.157496765e8 * 1e-12)
    threshold = 1 / (4 * 2 * 3495337.363 * math.exp(7) * 6)
    assert tv.condition("moment threshold").right == nine_digits(threshold)


def test_s1_and_s2():
    s1 = mb.statement("s1").evaluate(m=5, c=5, c_r=10, gap_l2=0.01, epsilon=0.02)
    assert s1.value == nine_digits(0.1554911031 + 0.4)
    s2 = mb.statement("s2").evaluate(m=5, c=5, c_r=10, cmd=1e-6, epsilon=0.02)
    assert s2.constants["K_m"] == nine_digits(3566.105789)
    assert s2.value == nine_digits(15.54911031 * 3566.105789e-6 / 2 + 0.2)


def test_the_union_repair():
    bound = mb.statement("theorem-3.2-union").evaluate(**EXAMPLE)
    assert bound.condition("sample size").right == nine_digits(460992553.2)
    assert bound.slack == nine_digits(0.004353270532)


def test_the_value_is_just_above_the_exact_expression():
    values = EXAMPLE | NOTHING_ELSE | {"gap_l2": 1e-4}
    exact = mb.statement("s4").expression(**values)
    assert not exact.free_symbols
    assert not exact.atoms(sympy.Float)
    excess = sympy.Rational(mb.statement("s4").evaluate(**values).value) - exact.evalf(50)
    assert 0 <= excess < 1e-17


def test_a_reported_threshold_is_met_and_a_larger_gap_is_not():
    theorem = mb.statement("theorem-3.1")
    for order in range(2, 30):
        threshold = theorem.evaluate(m=order).condition("moment threshold").right
        assert theorem.evaluate(m=order, gap=threshold).applies
        beyond = theorem.evaluate(m=order, gap=threshold * (1 + 1e-15), epsilon=0)
        assert (beyond.applies, beyond.value) == (False, 2)


def test_an_overflowing_constant_gives_the_trivial_bound():
    bound = mb.statement("s1").evaluate(m=2, c=5, c_r=10, gap_l2=1e-300, epsilon=0)
    assert bound.constants["h"] == pytest.approx(1.16e11, rel=0.01)
    assert (bound.constants["C"], bound.value, bound.applies) == (math.inf, 2, False)
    assert bound.to_dict()["constants"]["C"] == "inf"


def test_a_term_is_finite_though_its_constant_overflows():
    bound = mb.statement("s1").evaluate(m=5, c=800, c_r=0, gap_l2=1e-175, epsilon=0)
    assert bound.constants["C"] == math.inf
    assert bound.value == nine_digits(math.exp(400) * 1e-175)


def test_a_missing_term_is_never_zero():
    bound = mb.statement("theorem-3.1").evaluate(m=5, gap=1e-6)
    assert (bound.value, bound.total) == (None, None)
    assert str(bound.term("entropy gap")) == "2.828428 sqrt(eps)"


def test_latex_has_the_condition_and_the_constant():
    latex = mb.statement("theorem-3.1").latex()
    assert r"\sqrt{8 \epsilon}" in latex
    assert r"\|\Delta\mu\|_1 \le \frac{1}{2 C \left(m + 1\right)}" in latex
    assert "C = 2 e^" in latex


def test_records_and_bounds_pickle():
    bound = mb.statement("s4").evaluate(**EXAMPLE)
    assert pickle.loads(pickle.dumps(mb.statement("s4"))).evaluate(**EXAMPLE) == bound
    assert str(pickle.loads(pickle.dumps(bound))) == str(bound)


def test_unknown_names_are_refused():
    with pytest.raises(mb.InputError, match=r"theorem-3\.1"):
        mb.statement("theorem-31")
    with pytest.raises(mb.InputError, match="epsilon"):
        mb.statement("theorem-3.1").evaluate(eps=0)
