"""What any record can do, on records that a user defines."""

import json
import math
from dataclasses import replace
from fractions import Fraction

import numpy as np
import pytest
import sympy

import momentbounds as mb
from momentbounds.symbolic.symbols import Summed

n = mb.Parameter("n", "rows", mb.Domain(1, integer=True), sample_size=True)
delta = mb.Parameter("delta", "failure", mb.Domain(0, 1, open_low=True, open_high=True))
mean = mb.Parameter("mean", "sample mean", mb.Domain(0, 1))
HOEFFDING = mb.Statement(
    name="hoeffding",
    title="Hoeffding",
    quantity=mb.Quantity("E X", "E X", trivial=1),
    terms={"mean": mean, "sampling": sympy.sqrt(sympy.log(1 / delta) / (2 * n))},
    conditions={"rows": mb.Requirement(n, ">=", 10)},
)


def formula(expression, relation="="):
    quantity = mb.Quantity("y", "y", relation=relation)
    return mb.Statement(name="y", title="y", quantity=quantity, terms={"y": expression})


def test_arrays_broadcast_and_agree_with_single_points():
    rows, deltas = np.array([[5], [100], [10**6]]), [0.01, 0.2]
    swept = HOEFFDING.evaluate(n=rows, delta=deltas, mean=0.1)
    expected = 0.1 + np.sqrt(np.log(1 / np.array(deltas)) / (2 * rows))
    np.testing.assert_allclose(swept.total, expected)
    np.testing.assert_allclose(swept.value, np.where(rows >= 10, expected, 1))
    assert swept.applies.tolist() == [[False] * 2, [True] * 2, [True] * 2]
    assert swept.value[1, 1] == HOEFFDING.evaluate(n=100, delta=0.2, mean=0.1).value
    assert "at 6 points" in str(swept)


def test_a_sweep_with_a_missing_term_has_a_slack_but_no_value():
    swept = HOEFFDING.evaluate(n=[50, 200], delta=math.exp(-1))
    assert swept.to_dict()["value"] == [None, None]
    np.testing.assert_allclose(swept.slack, [0.1, 0.05])


@pytest.mark.parametrize("rows", [[10, 0], [10, math.nan], np.ones(10**6), [10, 20, 30]])
def test_a_bad_sweep_is_refused(rows):
    with pytest.raises(mb.InputError):
        HOEFFDING.evaluate(n=rows, delta=[0.1, 0.2] if len(rows) == 3 else 0.1)


def test_solving_for_a_count():
    solution = HOEFFDING.solve("n", target=0.11, mean=0.1, delta=0.05)
    assert (solution.value, solution.largest) == (math.ceil(math.log(20) / 2e-4), None)
    assert HOEFFDING.solve("n", slack=0.01, delta=0.05).value == solution.value
    loose = HOEFFDING.solve("n", slack=0.9, delta=0.05)
    assert (loose.value, loose.reason) == (10, "a condition")


def test_solving_for_a_real_ends_on_the_safe_side():
    least = HOEFFDING.solve("delta", slack=0.1, n=200)
    assert least.value == pytest.approx(math.exp(-4), rel=1e-14)
    assert sympy.Rational(repr(least.value)) >= sympy.exp(-4)
    largest = HOEFFDING.solve("mean", target=0.5, n=200, delta=math.exp(-4))
    assert (largest.least, largest.largest) == (None, pytest.approx(0.4))


def test_solving_finds_both_ends_of_a_dip():
    solution = formula((mean - 0.5) ** 2, "<=").solve("mean", target=0.01)
    assert (solution.least, solution.largest) == pytest.approx((0.4, 0.6))


def test_solving_never_takes_a_missing_term_for_zero():
    with pytest.raises(mb.InputError, match="mean"):
        HOEFFDING.solve("n", target=0.1, delta=0.05)
    assert HOEFFDING.solve("n", target=0.1, mean=0.2, delta=0.05).value is None


def test_a_lower_bound_rounds_down_and_is_solved_from_below():
    lower = formula(n / 3, ">=")
    assert Fraction(lower.evaluate(n=1).value) < Fraction(1, 3)
    assert Fraction(formula(n / 3, "<=").evaluate(n=1).value) > Fraction(1, 3)
    assert lower.solve("n", target=5).value == 15


def test_a_false_statement_never_gives_a_figure_to_quote():
    printed = replace(HOEFFDING, false_as_printed=True, erratum="W0")
    bound = printed.evaluate(n=100, delta=0.5, mean=0)
    assert (bound.value, bound.applies) == (1, False)
    assert bound.total < 0.1
    assert "false as printed" in bound.verdict
    assert "false as printed" in bound.latex
    assert printed.evaluate(n=[100], delta=0.5, mean=0).value.tolist() == [1]


def test_lists_sums_and_large_counts():
    a, b = (mb.Parameter(name, "list", listed=True) for name in "ab")
    dot = formula(Summed(a * b) / n)
    assert dot.evaluate(a=[1, 2], b=np.array([3, 4]), n=2).value == 5.5
    assert dot.expression(a=[1, 2], b=[3, 4]) == 11 / n
    with pytest.raises(mb.InputError, match="same length"):
        dot.evaluate(a=[1], b=[3, 4], n=2)
    i = sympy.Dummy("i")
    assert formula(sympy.Sum(sympy.binomial(n, i), (i, 0, n))).evaluate(n=20).value == 2**20
    stirling = formula(sympy.log(sympy.binomial(2 * n, n))).evaluate(n=10**9).value
    assert stirling == pytest.approx(1e9 * math.log(4) - math.log(math.pi * 1e9) / 2, rel=1e-14)
    assert formula(sympy.ceiling(sympy.sqrt(n))).evaluate(n=17).value == 5


@pytest.mark.parametrize("term", [sympy.Symbol("z"), n + mb.Parameter("n", "another n")])
def test_a_record_with_undeclared_or_clashing_symbols_is_refused(term):
    with pytest.raises(mb.InputError):
        formula(term)


def test_an_expression_can_be_lambdified():
    theorem = mb.statement("theorem-3.1")
    function = sympy.lambdify([theorem.parameters["gap"]], theorem.expression(m=5, epsilon=0))
    assert function(1e-5) == pytest.approx(66.23090392e-5)


def test_every_record_in_the_catalogue_is_complete_and_prints():
    names = [name for record in mb.statements() for name in (record.name, *record.aliases)]
    assert len(names) == len(set(names))
    for record in mb.statements():
        assert mb.statement(record.name) is record
        assert record.about, record.name
        assert record.source, record.name
        assert record.false_as_printed <= (
            record.name.endswith("-printed") and bool(record.erratum)
        )
        assert max(map(len, str(record).splitlines() + str(record.evaluate()).splitlines())) <= 100
        json.dumps(record.to_dict(), allow_nan=False)


def test_a_strict_or_misspelt_relation_is_refused_and_not_read_as_its_opposite():
    with pytest.raises(mb.InputError, match="choose from <=, >="):
        mb.Requirement(n, "<", 10)
    with pytest.raises(mb.InputError, match="choose from <=, >=, ="):
        mb.Quantity("y", "y", relation="<")


@pytest.mark.parametrize("digits", ["1e-400", "1e400", "0.10000000000000000001"])
def test_a_constant_that_no_python_float_holds_is_not_rounded_down(digits):
    constant = sympy.Float(digits, 25)
    total = Fraction(formula(constant * n, "<=").evaluate(n=1).total.decimal)
    exact = Fraction(sympy.Rational(constant))
    assert exact <= total <= exact * (1 + Fraction(1, 10**25))


def test_a_python_float_in_a_term_is_read_as_it_prints():
    assert formula(0.1 * n, "<=").evaluate(n=10).total.decimal == 1


def test_sums_run_upwards_between_whole_numbers():
    i = sympy.Dummy("i", integer=True)
    backwards = formula(sympy.Sum(-i, (i, 5, n)), "<=")
    assert backwards.evaluate(n=4).total == 0
    # At n = 1 SymPy's value is 2 + 3 + 4, so 0 would be too small.
    for record in backwards, formula(sympy.Sum(i, (i, 1, n / 2))):
        with pytest.raises(mb.InputError, match="upwards over one index"):
            record.evaluate(n=1)


@pytest.mark.parametrize("rows", [2, 4])
def test_a_default_must_be_a_rational_in_its_domain(rows):
    share = mb.Parameter("share", "share", mb.Domain(0, 1), default=sympy.sqrt(n))
    with pytest.raises(mb.InputError, match="give `share=`"):
        formula(n * share).evaluate(n=rows)


def test_a_target_is_reached_only_where_the_proof_covers_the_value():
    proved_from_1000 = replace(HOEFFDING, caveats={"proof": mb.Requirement(n, ">=", 1000)})
    given = {"target": 0.5, "delta": 0.05, "mean": 0}
    assert HOEFFDING.solve("n", **given).value == 10
    solution = proved_from_1000.solve("n", **given)
    assert solution.value == 1000
    assert solution.bound.value <= 0.5


@pytest.mark.parametrize("goal", ["target", "slack"])
def test_a_false_statement_gives_no_sample_size(goal):
    false = replace(HOEFFDING, false_as_printed=True)
    solution = false.solve("n", delta=0.05, mean=0, **{goal: 0.5})
    assert solution.value is None
    assert "false as printed" in str(solution)


def test_an_open_factor_keeps_its_brackets():
    assert str(formula(n * (1 - mean)).evaluate(n=3).terms[0]) == "3 (1 - mean)"
    assert str(formula(n / delta).evaluate(n=3).terms[0]) == "3 (1/delta)"


def test_only_exact_short_decimals_print_with_a_power_of_ten():
    printed = mb.statement("eq-4.17-printed")
    assert "2.96e8*cmd" in str(printed)
    assert "cmd <= 6.7e-12" in str(printed)
    assert r"6.7 \cdot 10^{-12}" in printed.latex()
    assert "n/300000" in str(formula(n / 300_000))


def test_a_failed_condition_on_a_list_is_put_in_words():
    bound = mb.statement("theorem-2.15-widths").evaluate(fan_in=[3, 4], fan_out=[4, 2])
    assert bound.verdict == "does not apply: it needs layers of one unit >= 1 (it is 0)"
