"""SymPy's calculus on everything we return, against interval evaluation and finite differences."""

from fractions import Fraction
from functools import cache

import pytest
import sympy
from sympy import Rational, ceiling, floor, log, oo

import momentbounds as mb
from momentbounds.symbolic.enclosure import Encloser, rounded
from momentbounds.symbolic.legendre import OfOrder, notation
from momentbounds.symbolic.parameters import m
from momentbounds.symbolic.relations import RELATIONS, phi
from momentbounds.symbolic.symbols import Largest, parameters_in, written_out

RECORDS = [record for group in mb.statements().subjects.values() for record in group]
CHAINS = [
    ("cmd", "levy", {}),
    ("moment", "wasserstein", {}),
    ("moment", "levy", {"via": "Lemma 3.1"}),
    ("cmd", "levy", {"via": "Corollary 4.1"}),
    ("tv", "cmd", {"in_class": True}),
    ("hellinger", "moment", {"via": "Theorem 3.1"}),
]
STEP = Fraction(1, 10**12)


@cache
def formulas():
    found = [mb.chain(a, b, **options).expression for a, b, options in CHAINS]
    for record in [*RECORDS, *(edge.statement for edge in RELATIONS)]:
        found += [*record.terms.values(), *record.constants.values()]
        for each in [*record.conditions.values(), *record.caveats.values()]:
            found += [each.left, each.right]
    return [f for f in dict.fromkeys(found) if f.free_symbols and not f.has(phi)]


def scalar_formulas():
    return [f for f in formulas() if not any(p.listed for p in parameters_in(f))]


def inside(parameter):
    """An ordinary value, away from the kinks that equal parameters would meet."""
    if parameter.domain.integer:
        wanted = {"m": 5, "r": 3, "k": 1000}.get(parameter.name, 6)
        return Fraction(max(wanted, int(parameter.domain.low) + 1))
    return Fraction(max(parameter.domain.low, 0)) + Fraction(
        20 + sum(parameter.name.encode()) % 53, 101
    )


def point_of(formula):
    return {
        p: (inside(p), inside(p) * 2) if p.listed else inside(p) for p in parameters_in(formula)
    }


def in_floats(point):
    return {p: Rational(x) if x == int(x) else Rational(x).evalf(40) for p, x in point.items()}


def value(formula, point):
    return rounded(Encloser(point)(formula), "up").decimal


def agrees(expression, expected):
    return float(expression.evalf(20)) == pytest.approx(float(expected), rel=1e-9, abs=1e-15)


def is_discrete(formula, parameter):
    """Whether the parameter sets the length of a sum."""
    plain = written_out(formula)
    nodes = [*plain.atoms(OfOrder), *(each.limits[0] for each in plain.atoms(sympy.Sum))]
    return any(parameter in node.free_symbols for node in nodes)


def test_subs_and_doit_agree_with_interval_evaluation():
    assert len(scalar_formulas()) > 150
    for formula in scalar_formulas():
        point = point_of(formula)
        expected = value(formula, point)
        by_name = {p.name: Rational(x) for p, x in point.items()}
        assert agrees(formula.subs(by_name), expected), formula
        unfolded = formula.doit()
        assert not unfolded.atoms(mb.Constant, OfOrder), formula
        assert agrees(unfolded.subs({p: Rational(x) for p, x in point.items()}), expected), formula


def test_own_symbols_and_numbers_go_in_by_name():
    for formula in formulas():
        point = point_of(formula)
        theirs = {p.name: sympy.Symbol(f"my_{p.name}") for p in point if not p.listed}
        lists = {p.name: x for p, x in point.items() if p.listed}
        renamed = mb.substitute(formula, **theirs, **lists)
        assert renamed.free_symbols == {*theirs.values()}, formula
        numbers = {f"my_{p.name}": x for p, x in point.items() if not p.listed}
        assert agrees(mb.substitute(renamed, **numbers), value(formula, point)), formula


def test_derivatives_agree_with_finite_differences():
    compared = 0
    for formula in formulas():
        point = point_of(formula)
        by_name = {p.name: x for p, x in point.items()}
        for parameter in (p for p in point if not p.listed):
            slope = formula.diff(parameter)
            if is_discrete(formula, parameter):
                assert slope.has(sympy.Derivative), (formula, parameter)
                continue
            if any(step.has(parameter) for step in written_out(formula).atoms(floor, ceiling)):
                assert slope.has(sympy.Derivative), (formula, parameter)
                continue
            high, low = ({**point, parameter: point[parameter] + h} for h in (STEP, -STEP))
            # Interval arithmetic has factorials of whole numbers only.
            plain = written_out(formula)
            if parameter.domain.integer and plain.has(sympy.factorial, sympy.binomial):
                ends = [plain.xreplace(in_floats(each)) for each in (high, low)]
                rise = ends[0].evalf(40) - ends[1].evalf(40)
            else:
                rise = value(formula, high) - value(formula, low)
            if any(p.listed for p in point):
                at_point = mb.substitute(slope, **{n: by_name[n] for n in mb.symbols_of(slope)})
            else:
                at_point = slope.xreplace(in_floats(point))
            assert agrees(at_point, float(rise) / float(2 * STEP)), (formula, parameter)
            compared += 1
    assert compared > 400


def test_limits_agree_with_values_far_out_and_near_zero():
    compared = 0
    for formula in scalar_formulas():
        if written_out(formula).has(sympy.Min):
            continue  # SymPy takes seconds to decline the limit of a minimum
        point = point_of(formula)
        for parameter in point:
            vanishing = parameter.name in ("x", "c_r", "cmd")
            if not (parameter.sample_size or vanishing) or is_discrete(formula, parameter):
                continue
            others = {p: Rational(x) for p, x in point.items() if p != parameter}
            try:
                limit = sympy.limit(formula.subs(others), parameter, 0 if vanishing else oo)
            except NotImplementedError:
                assert written_out(formula).has(sympy.Max, sympy.Sum), formula  # SymPy declines
                continue
            far = value(formula, {**point, parameter: Fraction(10) ** (-600 if vanishing else 600)})
            assert far > 1000 if limit == oo else agrees(limit, far), (formula, parameter)
            compared += 1
    assert compared > 80


def test_the_rows_of_theorem_3_2_grow_like_exp_3m():
    theorem = mb.statement("theorem-3.2")
    rows = theorem.conditions["sample size"].right
    assert sympy.limit(log(rows) / m, theorem.parameters["m"], oo) == 3
    assert sympy.limit(log(theorem.constants["C"]) / m, m, oo) == Rational(3, 2)


def test_a_sum_of_order_m_has_no_guessed_limit():
    for constant in {
        each for formula in formulas() for each in written_out(formula).atoms(OfOrder)
    }:
        with pytest.raises(NotImplementedError):
            sympy.limit(constant / m, m, oo)


def test_a_derivative_in_the_order_takes_no_number():
    with pytest.raises(mb.InputError, match="m must stay a symbol"):
        mb.substitute(mb.chain("moment", "wasserstein").expression.diff(m), m=5)


def test_a_chain_takes_its_setting_into_its_expression():
    chain = mb.chain("moment", "wasserstein", m=5, support=(0, 1), value=0.001)
    assert list(mb.symbols_of(chain.expression)) == ["x"]
    assert agrees(chain.expression.subs("x", 0.001), chain.value)


def test_legendre_sums_add_up_the_polynomials_coefficients():
    order, t, z = sympy.symbols("order t z")
    general = mb.legendre_sum(order, t)
    assert isinstance(general, sympy.Sum)
    polynomials = [mb.legendre_polynomial(i, x=z).expand() for i in range(1, 7)]
    for power in range(1, 8):
        expected = sum(abs(each.coeff(z, power)) for each in polynomials)
        assert general.subs({"order": 6, "t": power}).doit() == expected
        assert mb.legendre_sum(6, power) == expected
    x = sympy.Symbol("x")
    assert mb.legendre_polynomial(1).diff(x) == 2 * sympy.sqrt(3)


@pytest.mark.parametrize("order", [2, 3, 9, 30])
def test_c_m_is_the_largest_of_all_the_sums(order):
    constant = mb.statement("eq-4.21").constants["C_m"]
    assert isinstance(constant.doit(), Largest)
    assert constant.subs("m", order) == max(mb.legendre_sum(order, t + 1) for t in range(order))


def test_show_defines_what_the_constants_mention():
    assert "where r_t = sum" in str(mb.statement("eq-4.21"))
    assert r"b_t = \frac" in mb.statement("s2").latex()
    assert not notation([mb.statement("theorem-3.1").constants["C"].definition])


def test_a_requirement_is_typeset_and_takes_symbols():
    requirement = mb.statement("theorem-3.2").conditions["sample size"]
    assert sympy.latex(requirement) == rf"k \geq {sympy.latex(requirement.right)}"
    n = sympy.Symbol("n")
    assert requirement.expression(m=n, delta=0.2).rhs == 80 * n * (n + 1) ** 2 * sympy.exp(
        3 * n - 1
    )


def test_theorem_2_5_at_a_value_worked_out_by_hand():
    theorem = mb.statement("theorem-2.5")
    # 2^3 (1e-9)^(1/3) = 0.008, and the condition asks for T_0 >= 2 * 2^3 (1e-9)^(2/3) = 1.6e-5.
    assert theorem.evaluate(n=2, epsilon=1e-9, c_z=1, t0=2e-5).value == pytest.approx(0.008)
    assert not theorem.evaluate(n=2, epsilon=1e-9, c_z=1, t0=1e-5).applies
