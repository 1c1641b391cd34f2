import itertools
import math

import mpmath
import numpy as np
import pytest
from scipy.stats import binom, multinomial

import momentbounds as mb
from momentbounds.core.ledger import Budget
from momentbounds.risk.limits import (
    coin_kl,
    count_upper,
    largest_mean_under_p,
    largest_mean_under_q,
    mean_upper,
    ratio_upper,
)


@pytest.mark.parametrize("delta", [1e-12, 0.05, 0.9])
@pytest.mark.parametrize(("hits", "trials"), [(0, 1), (0, 50), (7, 50), (49, 50), (300, 10**7)])
def test_the_count_limit_inverts_the_binomial_tail(hits, trials, delta):
    limit = count_upper(hits, trials, Budget(delta))
    assert binom.cdf(hits, trials, limit) <= delta < binom.cdf(hits, trials, limit - 2e-9)


def exact_tail(hits, trials, p):
    """P(Binomial(trials, p) <= hits), term by term in 40 digits."""
    with mpmath.workdps(40):
        p = mpmath.mpf(p)
        total = term = (1 - p) ** trials
        for k in range(hits):
            term *= (trials - k) * p / ((k + 1) * (1 - p))
            total += term
        return total


def test_a_sweep_of_counts_and_sizes_against_the_plain_sum():
    rng = np.random.default_rng(0)
    cases = [(999, 70_081), (999, 10_108), (999, 1000), (0, 10**9), (40, 10**9)]
    cases += [(k, k + int(10 ** rng.uniform(0, 6))) for k in [*range(70), *range(100, 3000, 97)]]
    for (hits, trials), delta in zip(cases, itertools.cycle([0.05, 1e-3, 1e-12, 0.5])):
        limit = count_upper(hits, trials, Budget(delta))
        assert limit == 1 or exact_tail(hits, trials, limit) <= delta, (hits, trials)
        assert exact_tail(hits, trials, limit - 2e-9) > delta, (hits, trials)


@pytest.mark.parametrize(("rows", "limit"), [(70_081, 0.015013676), (10_108, 0.10385052)])
def test_the_count_at_which_scipys_inverse_fails(rows, limit):
    assert mb.audit(np.arange(rows) < 999, once=True).upper == pytest.approx(limit, abs=1e-8)


@pytest.mark.parametrize("hits", [3, 999])
def test_a_wrong_proposal_is_moved_until_it_holds(monkeypatch, hits):
    monkeypatch.setattr("momentbounds.risk.limits.brentq", lambda *_, **__: hits / 5000)
    limit = count_upper(hits, 5000, Budget(0.05))
    assert exact_tail(hits, 5000, limit) <= 0.05 < exact_tail(hits, 5000, (limit + hits / 5000) / 2)


def test_the_mean_limit_has_its_closed_form_and_covers_coins():
    assert mean_upper(0.0, 40, Budget(0.05)) == pytest.approx(1 - 0.05 ** (1 / 40))
    for hits in range(41):
        assert (
            mean_upper(hits / 40, 40, Budget(0.05)) >= count_upper(hits, 40, Budget(0.05)) - 1e-12
        )


def test_the_ratio_limit_fails_at_most_delta_of_the_time_by_enumeration():
    n, delta = 14, 0.2
    weights, losses = np.array([1.0, 1.0, 0.2]), np.array([1.0, 0.0, 0.1])
    counts = [(i, j, n - i - j) for i in range(n + 1) for j in range(n + 1 - i)]
    limits = np.array(
        [
            ratio_upper(np.repeat(weights, c), np.repeat(weights * losses, c), Budget(delta))
            for c in counts
        ]
    )
    failures = []
    for rare, heavy in itertools.product(np.linspace(0.01, 0.6, 30), (0.05, 0.2, 0.39)):
        chances = np.array([rare, heavy, 1 - rare - heavy])
        truth = np.average(losses, weights=chances * weights)
        failures.append(multinomial.pmf(counts, n, chances)[limits < truth].sum())
    assert delta / 50 < max(failures) <= delta


def test_the_ratio_limit_is_a_few_standard_errors_above_the_ratio():
    rng = np.random.default_rng(0)
    weights = rng.random(10_000)
    losses = rng.random(10_000) < weights / 2
    ratio = np.average(losses, weights=weights)
    error = np.linalg.norm(weights * (losses - ratio)) / weights.sum()
    assert 2 < (ratio_upper(weights, weights * losses, Budget(0.05)) - ratio) / error < 3.5


def test_no_evidence_gives_the_trivial_limit():
    ones, zeros = np.ones(100), np.zeros(100)
    assert count_upper(0, 0, Budget(0.1)) == count_upper(5, 5, Budget(0.1)) == 1
    assert (
        mean_upper(0.0, 0, Budget(0.1))
        == mean_upper(1.0, 9, Budget(0.1))
        == mean_upper(np.nan, 9, Budget(0.1))
        == 1
    )
    for weights, weighted in (ones, ones), (zeros, zeros), (ones[:0], ones[:0]):
        assert ratio_upper(weights, weighted, Budget(0.1)) == 1
    assert (
        ratio_upper(ones, ones * np.nan, Budget(0.1))
        == ratio_upper(ones * 1e-300, zeros, Budget(0.1))
        == 1
    )


def test_no_loss_at_all_leaves_at_least_the_exact_limit():
    odds = ((12 / 0.05) ** 0.01 - 1) / 0.99  # Here the boldest of the 12 bets is enough alone.
    assert (
        1 - 0.05**0.01 < ratio_upper(np.ones(100), np.zeros(100), Budget(0.05)) < odds / (1 + odds)
    )


@pytest.mark.parametrize(("hits", "trials"), [(3, 20), (40, 200), (999, 5000)])
def test_a_proposal_that_is_only_just_too_small_is_not_accepted(monkeypatch, hits, trials):
    short = count_upper(hits, trials, Budget(0.05)) - 1e-8
    monkeypatch.setattr("momentbounds.risk.limits.brentq", lambda *_, **__: short)
    assert exact_tail(hits, trials, count_upper(hits, trials, Budget(0.05))) <= 0.05


CHANCES = (1e-300, 3e-300, 1e-12, 0.01, 0.3, 0.3 + 1e-9, 0.5, 0.99, 1 - 1e-12)


def exact_kl(a, b):
    with mpmath.workdps(400):
        a, b = mpmath.mpf(a), mpmath.mpf(b)
        return sum(x * mpmath.log(x / y) for x, y in ((a, b), (1 - a, 1 - b)) if x)


def test_the_divergence_is_rounded_down_and_not_by_much():
    for a, b in itertools.product((0.0, *CHANCES, 1.0), CHANCES):
        assert exact_kl(a, b) * (1 - 1e-4) <= coin_kl(a, b) <= exact_kl(a, b)


def test_the_divergence_stays_below_the_exact_one_for_tiny_chances():
    for a, factor in itertools.product((1e-300, 1e-250, 1e-200), (1.6, 2.1, 2.7, 3.3)):
        assert coin_kl(a * factor, a) <= exact_kl(a * factor, a)
    assert coin_kl(1.0, 5e-324) == pytest.approx(1074 * math.log(2))


@pytest.mark.parametrize("nats", [1e-10, 0.01, 2.0])
@pytest.mark.parametrize("start", [1e-12, 0.01, 0.1])
def test_inverses_lie_just_above_the_exact_ones(start, nats):
    assert nats <= exact_kl(largest_mean_under_p(start, nats), start) <= nats * (1 + 1e-6)
    assert nats <= exact_kl(start, largest_mean_under_q(start, nats)) <= nats * (1 + 1e-6)


def test_ends():
    assert coin_kl(0.5, 0.0) == coin_kl(0.5, 1.0) == math.inf
    assert largest_mean_under_q(0.0, 0.3) == pytest.approx(-math.expm1(-0.3))
    assert largest_mean_under_p(0.5, math.log(2) + 1e-9) == largest_mean_under_p(1.0, 0.1) == 1
    assert largest_mean_under_p(0.2, 0.0) == largest_mean_under_q(0.2, 0.0) == 0.2


@pytest.mark.parametrize("raised", [largest_mean_under_p, largest_mean_under_q])
def test_trouble_gives_the_trivial_bound(raised):
    assert raised(0.0, math.inf) == raised(0.2, math.nan) == raised(math.nan, 0.1) == 1
