import math

import numpy as np
import pytest

import momentbounds as mb


@pytest.mark.parametrize("k", [1, 2, 5, 12])
def test_intervals_attain_the_binomial_sum(k):
    labelings = {tuple(a <= x < b for x in range(k)) for a in range(k + 1) for b in range(k + 1)}
    assert mb.statement("eq-2.44").evaluate(k=k, vc=2).value == len(labelings)


def test_closed_form_covers_the_sum_and_needs_k_at_least_vc():
    closed, summed = mb.statement("lemma-2.2"), mb.statement("lemma-2.2-sum")
    assert closed.evaluate(k=30, vc=3).value == pytest.approx(1000 * math.e**3)
    for k, vc in [(1, 1), (7, 7), (20, 3), (10**6, 10)]:
        assert summed.evaluate(k=k, vc=vc).value <= closed.evaluate(k=k, vc=vc).value
    too_few = closed.evaluate(k=2, vc=10)
    assert too_few.total < 2**2
    assert too_few.value == math.inf


def test_learning_bounds_at_known_values():
    finite = mb.statement("theorem-2.6").evaluate(k=800, growth=50, delta=0.1, source_risk=0.1)
    assert finite.value == pytest.approx(0.1 + math.sqrt(math.log(1000)) / 10)
    example = mb.statement("theorem-2.7").evaluate(k=6.3e9, vc=6, delta=0.2, source_risk=0)
    assert example.value == pytest.approx(4.172377864e-4, rel=1e-9)
    assert not mb.statement("theorem-2.7").evaluate(k=5, vc=6).applies


@pytest.mark.parametrize(
    ("name", "size", "shrink"),
    [("theorem-2.6", {"growth": 2**50}, 8), ("theorem-2.7", {"vc": 50}, 25)],
)
def test_learning_bounds_cover_a_class_that_fits_noise(name, size, shrink):
    # All labelings of 50 cells, each half positive. Every classifier has risk 1/2.
    k, delta = 20_000, 0.05
    counts = np.random.default_rng(0).multinomial(k, np.full(100, 0.01), size=2000)
    least_sample_risk = counts.reshape(-1, 50, 2).min(axis=2).sum(axis=1) / k
    slack = mb.statement(name).evaluate(k=k, delta=delta, source_risk=0, **size).value
    assert slack < 0.5
    assert np.mean(least_sample_risk + slack < 0.5) <= delta
    assert np.mean(least_sample_risk + slack / shrink < 0.5) > delta


@pytest.mark.parametrize(
    ("name", "rows"),
    [
        ("eq-2.48", 100 * (5 * math.log(50) + math.log(20))),
        ("theorem-2.8", 100 * (5 + math.log(20))),
        ("theorem-2.8-lower", 100 * (5 + math.log(20))),
    ],
)
def test_sample_complexity_gives_no_figure_without_its_constant(name, rows):
    given = {"vc": 5, "epsilon": 0.1, "delta": 0.05}
    assert mb.statement(name).evaluate(**given).value is None
    assert mb.statement(name).evaluate(constant=3, **given).value == pytest.approx(3 * rows)


def test_printed_lower_bound_is_never_quoted():
    # With the label 1/2 everywhere, every loss is 1/2 and one row is enough.
    printed = mb.statement("theorem-2.8-printed").evaluate(
        vc=5, epsilon=0.1, delta=0.05, constant=1
    )
    assert printed.total > 1
    assert printed.value == 1
