"""The methods that SciPy's frozen distributions have, on bounded and unbounded fits."""

import math
from math import inf

import numpy as np
import pytest
from scipy import stats

import momentbounds as mb

TRUNCATED = stats.truncnorm(-1, 3, loc=12, scale=2)
PAIRS = {
    "interval": (TRUNCATED, 2, (10, 18)),
    "half-line": (stats.expon(1, 2), 1, (1, inf)),
    "line": (stats.norm(3, 2), 2, (-inf, inf)),
}


def fitted(name):
    true, m, support = PAIRS[name]
    return mb.fit_maxent([true.moment(k) for k in range(1, m + 1)], support=support), true


@pytest.mark.parametrize("name", PAIRS)
def test_they_agree_with_scipy(name):
    fit, true = fitted(name)
    levels = [0, 1e-9, 0.2, 0.9, 1]
    calls = [("var",), ("median",), ("isf", levels), ("interval", [0, 0.9]), ("expect", math.sin)]
    for method, *arguments in [*calls, ("expect",), *(("moment", k) for k in (0, 1, 4, 7))]:
        expected = getattr(true, method)(*arguments)
        np.testing.assert_allclose(getattr(fit, method)(*arguments), expected, rtol=1e-7)
    low, high = true.ppf([0.2, 0.7])
    for conditional in False, True:
        limits = {"lb": low, "ub": high, "conditional": conditional}
        assert fit.expect(math.sqrt, **limits) == pytest.approx(true.expect(math.sqrt, **limits))


def test_high_moments_and_growing_functions_follow_the_tail():
    fit = mb.fit_maxent([1], support=(0, inf))
    assert fit.moment(100) == pytest.approx(math.factorial(100), rel=1e-10)
    assert fit.expect(lambda x: math.exp(0.9 * x)) == pytest.approx(10, rel=1e-9)
    assert fit.expect(lb=500, conditional=True) == pytest.approx(501, rel=1e-10)
    assert fit.expect(math.log) == pytest.approx(-np.euler_gamma, rel=1e-8)
    assert fit.expect(lambda x: x > 1.234) == pytest.approx(math.exp(-1.234), rel=1e-7)
    assert fit.expect(ub=-1) == 0
    assert mb.fit_maxent([0.5]).moment(100) == pytest.approx(1 / 101, rel=1e-12)


@pytest.mark.parametrize(
    "function", [math.exp, lambda x: math.exp(0.999 * x - 60), lambda x: 1 / x]
)
def test_an_expectation_that_does_not_settle_is_refused(function):
    with pytest.raises(mb.NumericalError, match="`lb=`"):
        mb.fit_maxent([1], support=(0, inf)).expect(function)


@pytest.mark.parametrize(
    "call",
    [
        lambda fit: fit.isf(2),
        lambda fit: fit.interval(95),
        lambda fit: fit.moment(1.5),
        lambda fit: fit.expect("x"),
        lambda fit: fit.expect(lambda x: [x, x]),
        lambda fit: fit.expect(lb=1, ub=0),
        lambda fit: fit.expect(lb=2, conditional=True),
    ],
)
def test_bad_arguments_are_refused(call):
    with pytest.raises(mb.InputError):
        call(mb.fit_maxent([0.4]))
