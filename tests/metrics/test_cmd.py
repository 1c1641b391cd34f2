import subprocess
import sys
from fractions import Fraction
from itertools import combinations_with_replacement

import numpy as np
import pandas as pd
import pytest
from scipy import stats

import momentbounds as mb

RNG = np.random.default_rng(0)
X, Y = RNG.random((40, 3)), RNG.beta(2, 5, (31, 3))


def by_scipy(x, y, m=5):
    gaps = [stats.moment(x, j) - stats.moment(y, j) for j in range(2, m + 1)]
    return np.linalg.norm([x.mean(0) - y.mean(0), *gaps], axis=1)


def by_listing_monomials(x, y, j):
    x, y = x - x.mean(0), y - y.mean(0)
    monomials = combinations_with_replacement(range(x.shape[1]), j)
    return np.linalg.norm([x[:, k].prod(1).mean() - y[:, k].prod(1).mean() for k in monomials])


@pytest.mark.parametrize("m", [1, 2, 5, 8, 32])
def test_terms_match_scipy(m):
    assert mb.cmd_terms(X, Y, m=m) == pytest.approx(by_scipy(X, Y, m), rel=1e-11, abs=0)
    assert type(mb.cmd(X, Y, m=m)) is np.float64


def test_support_and_weights():
    terms, weights = by_scipy(X, Y), [1, 0, 2, 3, 0.5]
    assert mb.cmd_terms(X, Y, support=(-1, 1)) == pytest.approx(terms / 2.0 ** np.arange(1, 6))
    assert mb.cmd(X, Y, weights=weights) == pytest.approx(terms @ weights)
    for scale in np.array([1, 10, 100]), np.array([1e-90, 1, 1e90]):
        support = [(0, width) for width in scale]
        assert mb.cmd_terms(X * scale, Y * scale, support=support) == pytest.approx(terms)


def test_cross_moments_count_each_monomial_once():
    marginal = by_scipy(X, Y, 7)
    mixed = [by_listing_monomials(X, Y, j) for j in range(2, 8)]
    assert mb.cmd_terms(X, Y, m=7, cross_moments=True) == pytest.approx([marginal[0], *mixed])
    expected = [marginal[0], mixed[0], *marginal[2:]]
    assert mb.cmd_terms(X, Y, m=7, cross_variances=True) == pytest.approx(expected)


@pytest.mark.parametrize("cross", [False, True])
def test_distance_agrees(cross):
    options = {"m": 4, "support": [(0, 1), (-1, 2), (0, 5)], "cross_moments": cross}
    assert mb.cmd(X, Y, **options) == pytest.approx(
        mb.distance(X, Y, "cmd", **options).value, 1e-12
    )


@pytest.mark.parametrize("d", [1, 7])
def test_limits_are_those_of_the_lemma(d):
    lemma = [mb.statement("lemma-4.1").evaluate(j=j, d=d).value for j in range(1, 7)]
    assert mb.cmd_limits(m=6, d=d) == pytest.approx(lemma, rel=1e-14)


def test_limits_round_up():
    for j, limit in enumerate(mb.cmd_limits(m=32, d=3), 1):
        half = Fraction(j**j, (j + 1) ** (j + 1)) + Fraction(1, 2 ** (j + 1))
        assert Fraction(limit) ** 2 >= 12 * half**2


@pytest.mark.parametrize(("offset", "dtype"), [(1.7e9, "f8"), (1.6e7, "f4"), (1.7e9, "i8")])
def test_a_large_offset_costs_no_digits(offset, dtype):
    x, y = (offset + np.arange(4)).astype(dtype), np.full(3, offset, dtype)
    assert mb.cmd_terms(x, y).tolist() == [1.5, 1.25, 0, 2.5625, 0]


def test_constant_columns_and_equal_samples_give_exactly_zero():
    assert mb.cmd(np.full((1001, 2), 0.7), np.full((7, 2), 0.7), cross_variances=True) == 0
    assert mb.cmd(X, X.copy()) == 0


def test_rows_whose_period_misleads_the_pilot():
    x = np.zeros(256 * 1001)
    x[::1001] = 1
    p = 1 / 1001
    exact = [p, *(p * (1 - p) ** j + (1 - p) * (-p) ** j for j in range(2, 13))]
    assert mb.cmd_terms(x, np.zeros(1), m=12) == pytest.approx(exact, rel=1e-12, abs=0)


def test_frames_are_matched_by_name():
    x, y = pd.DataFrame(X, columns=list("abc")), pd.DataFrame(Y, columns=list("abc"))
    assert mb.cmd(x, y[["c", "a", "b"]]) == pytest.approx(by_scipy(X, Y).sum())
    for other, name in (y.assign(e=1.0), "'e'"), (y.rename(columns={"b": "z"}), "'b'"):
        with pytest.raises(mb.InputError, match=name):
            mb.cmd(x, other)
    expected = by_scipy(X[:, :1], Y[:, :1]).sum()
    assert mb.cmd(x.assign(id="k"), y, columns=["a"]) == pytest.approx(expected)


def test_missing_rows_can_be_dropped():
    assert mb.cmd(np.array([0.2, np.nan, 0.6]), np.array([0.2, 0.6]), drop_missing=True) == 0


@pytest.mark.parametrize(
    ("x", "y", "options", "message"),
    [
        (np.array([0.2, np.nan, 0.6]), Y[:, 0], {}, "x: column 'x1', data row 2.*drop_missing"),
        (X[:, 0], np.array([0, np.inf]), {"m": 1}, "y: .* is infinite"),
        (np.ma.masked_equal([1.0, 2.0], 2), Y[:, 0], {}, "row 2 is missing"),
        (X, Y[:0], {}, "y has no rows"),
        (X, Y[:, :1], {}, "3 numeric columns"),
        (X[None], Y[None], {}, "shape"),
        (X + 0j, Y, {}, "real numbers"),
        (X * 1e100, Y, {}, "overflows"),
        (X, Y, {"m": 0}, "`m=`"),
        (X, Y, {"m": 2.5}, "`m=`"),
        (X, Y, {"support": (1, 1)}, "`support=`"),
        (X, Y, {"support": [(0, 1)] * 2}, "2 intervals for 3"),
        (X, Y, {"support": None}, "`support=`"),
        (X, Y, {"weights": [1, 1]}, "5 finite numbers"),
        (X, Y, {"m": 2, "weights": [1, -1]}, "none negative"),
        (np.ones((2, 50)), np.ones((2, 50)), {"cross_moments": True}, "3,162,510 monomials"),
        (np.ones((2, 5001)), np.ones((2, 5001)), {"cross_variances": True}, "5,000 columns"),
    ],
)
def test_bad_input_is_named(x, y, options, message):
    with pytest.raises(mb.MomentBoundsError, match=message):
        mb.cmd(x, y, **options)


def test_arrays_load_no_slow_library():
    code = (
        "import sys, numpy, momentbounds as mb; mb.cmd(numpy.ones(2), numpy.ones(2)); "
        "mb.cmd_limits(); print({'sympy', 'torch', 'jax', 'pyarrow'} & set(sys.modules))"
    )
    assert subprocess.check_output([sys.executable, "-c", code], text=True).strip() == "set()"


def test_the_path_of_a_sketch_points_to_distance(tmp_path):
    mb.sketch([1, 2, 3]).save(tmp_path / "x.json")
    with pytest.raises(mb.InputError, match="for a sketch, use distance"):
        mb.cmd(tmp_path / "x.json", [1, 2])


@pytest.mark.parametrize("support", ["-1:1", "-1:1,0:2,1:3", ("-1/2", "3/2"), np.array([0, 2])])
def test_every_spelling_of_a_support_is_read(support):
    expected = mb.cmd(X, Y, support=(0, 2))
    assert mb.cmd(X, Y, support=support) == expected
    assert mb.distance(X, Y, "cmd", support=support).value == pytest.approx(expected)
