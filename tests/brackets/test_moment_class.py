import dataclasses
import json
import math
import pickle
from fractions import Fraction

import mpmath
import numpy as np
import pytest
import sympy
from flint import fmpq_poly
from scipy.optimize import linprog

import momentbounds as mb

LINE = (-math.inf, math.inf)


def beta_moments(m, a=2, b=5):
    return [math.prod(Fraction(a + i, a + b + i) for i in range(j)) for j in range(1, m + 1)]


def moments_of(points, weights, m):
    return [sum(w * x**j for x, w in zip(points, weights, strict=True)) for j in range(1, m + 1)]


def random_atoms(rng, count, centre, width):
    points = [centre + width * Fraction(int(k), 1000) for k in rng.choice(1001, count, False)]
    sizes = [int(k) for k in rng.integers(1, 50, count)]
    return points, [Fraction(k, sum(sizes)) for k in sizes]


@pytest.mark.parametrize(
    ("m", "lower", "upper"),
    [
        (2, 0, 0.205254516),
        (4, 0, 0.147824030),
        (5, 0.000673186, 0.136306866),
        (10, 0.008883534, 0.097296268),
        (16, 0.014995125, 0.080102742),
        (24, 0.021247053, 0.067396419),
    ],
)
def test_tails_of_beta_match_the_reference(m, lower, upper):
    tail = mb.MomentClass(beta_moments(m), support=(0, 1)).sf("0.6")
    assert (tail.lower, tail.upper) == pytest.approx((lower, upper), abs=1e-9)
    assert tail.gap < 1e-8
    assert tail.verify()


def test_a_quantile_of_beta_matches_the_reference():
    found = mb.MomentClass(beta_moments(5), support=(0, 1)).quantile(0.9)
    assert (found.lower, found.upper) == pytest.approx((0.343, 0.637), abs=1e-3)
    assert found.gap < 1e-8
    assert found.verify()


@pytest.mark.parametrize(
    ("moments", "options", "interval", "side", "value"),
    [
        ([1], {"support": (0, math.inf)}, (4, math.inf), "upper", 1 / 4),  # Markov
        ([0, 1], {"support": LINE}, (3, math.inf), "upper", 1 / 10),  # Cantelli
        ([0, 1], {"support": LINE}, (-2, 2), "lower", 3 / 4),  # Chebyshev
        ([0, 1], {"support": LINE, "mode": 0}, (-2, 2), "lower", 8 / 9),  # Gauss
        ([0, 1], {"support": LINE, "mode": 0}, (-1, 1), "lower", 3**-0.5),  # Gauss, near the mode
        ([1, "1/4"], {"support": (0, 5), "basis": "central"}, (4, 5), "upper", 1 / 37),
        ([0, 1, 0, 3], {"support": LINE}, (2, math.inf), "upper", 2 / 19),
    ],
)
def test_classical_inequalities_come_out(moments, options, interval, side, value):
    found = mb.MomentClass(moments, **options).probability(*interval)
    end = getattr(found, side)
    assert end == pytest.approx(value, abs=1e-8)
    assert end >= value if side == "upper" else end <= value
    assert found.verify()


@pytest.mark.parametrize(
    ("count", "centre", "width", "support"),
    [
        (9, 0, 1, (0, 1)),
        (2, 0, 1, (0, 1)),
        (7, Fraction(1, 2), Fraction(1, 10**6), (0, 1)),
        (7, 10**9, 1, (10**9, 10**9 + 1)),
        (7, 1000, 5, (0, math.inf)),
        (3, -7, 20, LINE),
    ],
    ids=["spread", "two-point", "narrow", "far", "half-line", "line"],
)
@pytest.mark.parametrize("seed", [0, 1])
def test_truth_lies_within_and_more_moments_never_widen(count, centre, width, support, seed):
    rng = np.random.default_rng(seed)
    points, weights = random_atoms(rng, count, centre, width)
    atoms, x, level = sorted(zip(points, weights, strict=True)), points[0], Fraction(37, 100)
    a, b = sorted(points[:2])
    below = np.cumsum([w for _, w in atoms])
    truths = [
        sum(w for t, w in atoms if t <= x),
        sum(w for t, w in atoms if a <= t <= b),
        atoms[np.argmax(below >= level)][0],
    ]
    previous = [(-math.inf, math.inf)] * 3
    for m in (2, 3, 6):
        known = mb.MomentClass(moments_of(points, weights, m), support=support)
        found = [known.cdf(x), known.probability(a, b), known.quantile(level)]
        for bracket, truth, (low, high) in zip(found, truths, previous, strict=True):
            slack = 1e-8 * max(1, abs(truth))
            assert Fraction(bracket.lower) <= truth <= Fraction(bracket.upper)
            assert low - slack <= bracket.lower <= bracket.upper <= high + slack
            assert bracket.verify()
        previous = [(bracket.lower, bracket.upper) for bracket in found]


def test_rounded_moments_widen_and_never_mislead():
    points, weights = random_atoms(np.random.default_rng(3), 12, 100, 1)
    floats = [float(value) for value in moments_of(points, weights, 10)]
    known = mb.MomentClass(floats, support=(100, 101))
    for x in points[:3]:
        truth = sum(w for t, w in zip(points, weights, strict=True) if t <= x)
        found = known.cdf(x)
        assert found.lower <= truth <= found.upper


def test_errors_give_markov_at_the_largest_mean():
    found = mb.MomentClass(["0.2"], errors="0.1", support=(0, 1)).sf("0.6")
    assert found.upper == pytest.approx(0.5, abs=1e-8)


def test_witnesses_have_the_moments_and_reach_the_ends():
    moments = beta_moments(6)
    found = mb.MomentClass(moments, support=(0, 1)).probability("0.2", "0.5")
    for witness, end in ((found.lower_witness, found.lower), (found.upper_witness, found.upper)):
        x, w = witness.points.ravel(), witness.weights
        assert moments_of(x, w, 6) == pytest.approx([float(v) for v in moments], abs=1e-10)
        assert w[(x >= 0.2) & (x <= 0.5)].sum() == pytest.approx(end, abs=1e-8)


def test_the_envelope_agrees_with_a_linear_program_on_a_grid():
    moments, points = beta_moments(4), [0.1, 0.3, 0.55]
    grid = np.linspace(0, 1, 2001)
    equations = {"A_eq": np.vander(grid, 5, True).T, "b_eq": [1, *map(float, moments)]}
    lower, upper = mb.MomentClass(moments, support=(0, 1)).envelope(points)
    for x, low, high in zip(points, lower, upper, strict=True):
        assert 0 <= linprog(grid < x - 1e-9, **equations).fun - low + 1e-8 < 1e-4
        assert 0 <= linprog(-1.0 * (grid < x + 1e-9), **equations).fun + high + 1e-8 < 1e-4


@pytest.mark.parametrize("error", [Fraction(1, 10**10), Fraction(1, 1000)])
def test_the_envelope_covers_every_mean_within_its_error(error):
    mean = Fraction(1, 10)
    lower, upper = mb.MomentClass([mean], errors=error, support=(0, 1)).envelope(
        [Fraction(1, 20), Fraction(1, 2)]
    )
    # Markov's inequality, from either end of the support, is attained.
    assert 0 <= upper[0] - (1 - mean + error) / Fraction(19, 20) < 1e-6
    assert 0 <= 1 - 2 * (mean + error) - lower[1] < 1e-6


def test_at_the_edge_one_distribution_is_left():
    known = mb.MomentClass(moments_of([Fraction(1, 4), Fraction(3, 4)], [Fraction(1, 2)] * 2, 4))
    for x, truth in (("0.2", 0), ("1/4", 0.5), ("0.5", 0.5), ("3/4", 1)):
        found = known.cdf(x)
        assert (found.lower, found.upper) == pytest.approx((truth, truth), abs=1e-9)
        assert found.verify()


@pytest.mark.parametrize(
    ("moments", "options"),
    [
        (["1/2", "1/5"], {"support": (0, 1)}),
        ([2], {"support": (0, 1)}),
        ([0, 1, 0, "1/2"], {"support": LINE}),
        (["0.9"], {"mode": 0, "support": (0, 1)}),
        ([0, -1], {"basis": "central", "errors": [2, 0]}),
    ],
)
def test_impossible_moments_are_refused(moments, options):
    with pytest.raises(mb.ImpossibleMomentsError):
        mb.MomentClass(moments, **options)


def test_an_irrational_break_point_leaves_no_gap():
    x = sympy.Symbol("x")
    found = mb.MomentClass([1], support=(0, 4)).expect(sympy.Piecewise((1, x**2 > 2), (0, True)))
    assert found.upper == pytest.approx(2**-0.5, abs=1e-8)
    assert found.gap < 1e-8


@pytest.fixture(scope="module")
def tail():
    return mb.MomentClass(beta_moments(5), support=(0, 1)).sf("0.6")


def with_term(bracket, **changes):
    proof = bracket.upper_proof
    terms = (dataclasses.replace(proof.terms[0], **changes),)
    return dataclasses.replace(bracket, upper_proof=dataclasses.replace(proof, terms=terms))


@pytest.mark.parametrize("index", range(6))
def test_a_lowered_polynomial_fails_the_recheck(tail, index):
    lowered = tail.upper_proof.terms[0].polynomial - fmpq_poly([0] * index + [1], 10**9)
    assert not with_term(tail, polynomial=lowered).verify()


def test_other_tampering_fails_the_recheck(tail):
    assert not dataclasses.replace(tail, upper=tail.upper - 1e-9).verify()
    assert not dataclasses.replace(tail, lower=tail.lower + 1e-9).verify()
    assert not dataclasses.replace(tail, upper_proof=tail.lower_proof).verify()
    assert not dataclasses.replace(tail, upper_proof=None).verify()
    # This polynomial lies above what is left of f, but the checker rebuilds all of f.
    left = tail.upper_proof.terms[0].function[:1]
    assert not with_term(tail, function=left, polynomial=fmpq_poly([])).verify()


def test_a_moved_quantile_fails_the_recheck():
    found = mb.MomentClass(beta_moments(4), support=(0, 1)).quantile("0.9")
    proof = dataclasses.replace(found.upper_proof, point=Fraction(1, 2))
    assert not dataclasses.replace(found, upper=0.5, upper_proof=proof).verify()


def test_the_proof_in_the_json_can_be_checked_with_sympy_alone(tail):
    (term,) = json.loads(json.dumps(tail.to_dict()))["upper_proof"]["terms"]
    coefficients = [sympy.Rational(text) for text in term["polynomial"]]
    r = sympy.Poly(coefficients[::-1], sympy.Symbol("x"))
    cut = sympy.Rational(3, 5)
    assert r == tail.upper_proof.polynomial
    for room, low, high in (r, 0, cut), (r - 1, cut, 1):
        crossings = [x for x, count in room.real_roots(multiple=False) if count % 2]
        assert not any(low < x < high for x in crossings)
        assert room((low + high) / 2) > 0
    mean = sum(c * value for c, value in zip(coefficients, [1, *beta_moments(5)], strict=True))
    assert mean <= sympy.Rational(float(tail.upper))


def test_a_failed_check_gives_the_trivial_bound_and_says_so(monkeypatch):
    for module in "majorants", "piecewise":
        monkeypatch.setattr(
            f"momentbounds.brackets.{module}.point_not_above", lambda r, piece, **_: piece.span.low
        )
    found = mb.MomentClass(beta_moments(2), support=(0, 1)).sf("0.6")
    assert (found.lower, found.upper) == (0, 1)
    assert "trivial bound" in str(found)


def test_the_envelope_takes_exact_points_as_they_are():
    lower, upper = mb.MomentClass(["1/3", "1/9"], support=(0, 1)).envelope([Fraction(1, 3)])
    assert (lower[0], upper[0]) == pytest.approx((1, 1))


def test_mass_escapes_on_a_half_line():
    moments = [math.factorial(j) for j in range(1, 25)]
    for x in (4, 5, 6):
        found = mb.MomentClass(moments, support=(0, math.inf)).sf(x)
        assert found.lower < math.exp(-x) < found.upper
        assert found.gap < 1e-8
        assert found.verify()


def test_the_gap_of_a_rare_quantile_covers_the_distance_to_cantelli():
    found = mb.MomentClass([0, 1], support=LINE).quantile("1e-9")
    assert 0 <= -math.sqrt(1e9 - 1) - found.lower <= found.lower_gap < 400


def test_a_mean_near_one_end_of_a_long_support_gives_markov():
    found = mb.MomentClass([1], support=(0, 10**12)).quantile(0.9)
    assert found.upper == pytest.approx(10, rel=1e-6)


def test_a_tiny_class_on_the_edge_is_resolved():
    found = mb.MomentClass([0, "2e-140", 0, "4e-280"], support=LINE).cdf(0)
    assert (found.lower, found.upper) == pytest.approx((0.5, 0.5))


@pytest.mark.parametrize(
    "options", [{"support": np.array(1)}, {"errors": [[1], [1, 2]]}, {"errors": True}]
)
def test_bad_options_are_refused(options):
    with pytest.raises(mb.InputError):
        mb.MomentClass([0.5, 0.3], **options)


def test_without_a_support_it_is_the_line_and_a_remark_says_so():
    known = mb.MomentClass(["0.08", "0.04"], basis="central")
    found = known.quantile(0.05)
    assert known.support == LINE
    assert found.lower == pytest.approx(0.08 - 0.2 * math.sqrt(19), abs=1e-8)  # Cantelli
    assert "anywhere on the line" in found.remarks[0]
    legendre = mb.MomentClass([0, 0], basis="legendre")
    assert legendre.support == (0, 1)
    assert "[0, 1]" in legendre.remarks[0]
    assert not mb.MomentClass([0, 1], support=LINE).remarks


def test_every_report_repeats_the_moments_and_their_errors():
    known = mb.MomentClass(["1/2", 0.3], errors=[0, 0.01], support=(0, 1))
    for result in known, known.sf(0.9), known.distance(known, "tv"):
        for text in str(result), result._repr_html_(), result.to_dict()["given"]:
            assert "2 raw moments (1/2, 0.3 +/- 0.01) on [0, 1]" in text


def has_central_moments(witness, mean, error, variance):
    if isinstance(witness, mb.Discrete):
        x, w = witness.points.ravel(), witness.masses
        first, second = w @ x, w @ x**2
    else:
        a, b, w = witness.mode, witness.ends, witness.weights
        first, second = w @ (a + b) / 2, w @ (a * a + a * b + b * b) / 3
    return abs(first - mean) <= error + 1e-6 and abs(second - first**2 - variance) < 1e-6


def test_with_an_error_on_the_mean_the_gap_admits_the_sharp_end():
    known = mb.MomentClass([10, 1], basis="central", errors=[2, 0], support=LINE)
    # Cantelli's inequality at the mean 12.
    for found, sharp in (known.sf(15), 0.1), (known.quantile(0.9), 15):
        assert found.upper - found.upper_gap == pytest.approx(sharp, abs=1e-6)
        assert found.upper >= sharp
        assert found.verify()


@pytest.mark.parametrize("options", [{}, {"support": (9, 20)}, {"mode": 10}])
def test_with_an_error_on_the_mean_witnesses_have_the_central_moments(options):
    known = mb.MomentClass([10, 1], basis="central", errors=[2, 0], **options)
    found = known.probability(9.5, 13)
    assert has_central_moments(found.lower_witness, 10, 2, 1)
    assert has_central_moments(found.upper_witness, 10, 2, 1)


def test_with_an_error_on_the_mean_the_witnesses_of_a_distance_are_members():
    known = mb.MomentClass([10, 1], basis="central", errors=[2, 0], support=(0, 20))
    other = mb.MomentClass([10, 5], basis="central", support=(0, 20))
    found = known.distance(other, "kolmogorov")
    for first, second in found.lower_witness, found.upper_witness:
        assert has_central_moments(first, 10, 2, 1)
        assert has_central_moments(second, 10, 0, 5)


@pytest.mark.parametrize("options", [{"support": (0, math.inf)}, {}, {"mode": 0}])
@pytest.mark.parametrize("x", [0, 0.5])
def test_mass_that_escapes_from_a_lone_mean_empties_a_tail(options, x):
    found = mb.MomentClass([1], **options).sf(x)
    assert (found.lower, found.upper) == (0, 1)
    assert found.gap < 1e-7
    assert "trivial" not in str(found)


def test_a_kink_far_from_a_lone_mean_gives_jensen():
    found = mb.MomentClass(["1e-6"]).expect(abs(sympy.Symbol("x") - 2))
    assert found.lower == pytest.approx(2 - 1e-6, abs=1e-9)


@pytest.mark.parametrize("third", [mpmath.mpf(1) / 3, np.longdouble(1) / 3, sympy.sqrt(3) ** -1])
def test_any_rounded_kind_of_number_is_widened(third):
    exact = Fraction(1, 3) if third < 0.5 else Fraction(str(sympy.N(third, 40)))
    (term,) = mb.MomentClass([third]).expect(sympy.Symbol("x")).upper_proof.to_dict()["terms"]
    (moment,) = term["moments"]
    assert abs(Fraction(moment["mean"]) - exact) <= Fraction(moment["error"]) < 1e-15


@pytest.mark.parametrize("moments", [["1e390"], [0, "1e390"], [10**390], [0, 10**390]])
def test_moments_beyond_floats_are_refused(moments):
    with pytest.raises(mb.InputError, match="rescale"):
        mb.MomentClass(moments)


def test_a_proof_does_not_vouch_for_more_than_its_bound():
    found = mb.MomentClass([0, 1], support=LINE).quantile("0.8")
    # Cantelli's limit is 2, where the probability is 0.8 and no more.
    for level in Fraction(9, 10), found.upper_proof.probability.bound:
        proof = dataclasses.replace(found.upper_proof, level=level)
        assert not dataclasses.replace(found, upper_proof=proof).verify()
    assert not dataclasses.replace(found, upper=1.99).verify()
    assert not dataclasses.replace(found, lower=-0.49).verify()


@pytest.mark.parametrize("moments", [[0, 1], {1: 0, 2: "1"}, np.array([0, 1]), [0, (1, 1), None]])
@pytest.mark.parametrize("support", [(-math.inf, math.inf), ("-oo", sympy.oo), "-inf:inf"])
def test_every_spelling_gives_cantellis_bound(moments, support):
    assert mb.MomentClass(moments, support=support, errors={2: 0}).sf(2).upper == pytest.approx(0.2)


@pytest.mark.parametrize(
    ("moments", "options", "greatest"),
    [
        ({2: 1}, {}, 1 / 4),  # Markov's inequality for X^2
        ({3: 1}, {"support": "0:oo"}, 1 / 8),
        ([0, 1, None, 3], {}, 2 / 11),
        ([0, 1, None, (None, 3)], {}, 2 / 11),
        ([0.5, 1, None, (None, 3)], {"basis": "central"}, None),
        ([0, 1, None, (3, None)], {}, 1 / 5),
        ([0, (None, 1)], {}, 1 / 5),
        ([(None, 1)], {"support": "0:oo"}, 1 / 2),
        ([0, (1, None)], {}, 1),
    ],
)
def test_orders_that_are_unknown_or_limited_on_one_side(moments, options, greatest):
    tail = mb.MomentClass(moments, **options).sf(2 if greatest else 2.5)
    assert tail.upper == pytest.approx(greatest or 2 / 11, abs=1e-9)
    assert (tail.verify(), tail.gap < 1e-8) == (True, True)


def test_ranges_that_no_distribution_has_are_refused():
    with pytest.raises(mb.ImpossibleMomentsError):
        mb.MomentClass([0, 1, None, (None, "0.9")])


def test_a_bracket_can_be_pickled(tail):
    assert pickle.loads(pickle.dumps(tail)).verify()


def test_a_threshold_is_never_rounded_across_an_atom_in_a_report():
    coin = mb.MomentClass([0, 1, 0, 1])
    found = coin.cdf("0.99999999999999999999")
    assert (found.quantity, found.upper) == ("P(X <= 0.99999999999999999999)", 0.5)
    assert found.verify()
    assert coin.sf("1e-400").verify()
    assert coin.cdf("1/1001").quantity == "P(X <= 1/1001)"
