import itertools
import math
from fractions import Fraction

import mpmath
import numpy as np
import pytest
from scipy.special import betainc, betaln, rel_entr
from scipy.stats import beta, hypergeom, multinomial

from momentbounds.core.ledger import Budget
from momentbounds.risk.limits import Units, risk_lower, risk_upper, units_to_reach


def coins(hits, n):
    return Units.of(np.ones(n), np.arange(n) < hits)


@pytest.mark.parametrize(("hits", "n"), [(0, 10), (0, 300), (14, 200), (90, 100), (900, 3000)])
def test_the_anytime_limit_is_the_uniform_mixture_in_closed_form(hits, n):
    t = risk_upper(coins(hits, n), Budget(0.05), once=False)
    integral = betaln(hits + 1, n - hits + 1) + math.log(betainc(hits + 1, n - hits + 1, t) / t)
    wealth = integral - hits * math.log(t) - (n - hits) * math.log(1 - t)
    assert wealth == pytest.approx(math.log(20), abs=0.02)


@pytest.mark.parametrize("delta", [1e-12, 0.05])
@pytest.mark.parametrize(("hits", "n"), [(0, 10), (14, 200), (90, 1000)])
def test_the_best_bet_on_coins_gives_chernoffs_limit(hits, n, delta):
    t = risk_upper(coins(hits, n), Budget(delta), once=True)
    nats = n * (rel_entr(hits / n, t) + rel_entr(1 - hits / n, 1 - t))
    assert 0 <= nats + math.log(delta) < 1e-5


def test_declared_events_give_both_of_clopper_and_pearsons_ends():
    units, options = coins(14, 200), {"once": True, "binary": True}
    assert 0 < risk_upper(units, Budget(0.05), **options) - beta.ppf(0.95, 15, 186) < 2e-9
    assert 0 < beta.ppf(0.05, 14, 187) - risk_lower(units, Budget(0.05), **options) < 2e-9


def test_the_wealth_is_rounded_down():
    rng = np.random.default_rng(0)
    for t, bet in itertools.product((1e-7, 0.3, 1 - 1e-6), (1e-5, 0.5, 0.997)):
        weights = rng.random(5)
        units = Units(weights, weights * rng.random(5), 10.0 ** rng.integers(7, size=5))
        with mpmath.workdps(60):
            exact = sum(
                count * mpmath.log(1 + bet * (mpmath.mpf(t) * w - y) / (1 - mpmath.mpf(t)))
                for w, y, count in np.c_[units.weights, units.weighted, units.counts].tolist()
            )
        assert exact - 1e-5 < units.mixed_wealth(t, np.array([bet]), np.ones(1)) < exact


@pytest.mark.parametrize(("weights", "losses"), [((1, 1), (0, 1)), ((0.2, 1), (0.05, 0.7))])
def test_a_look_after_every_unit_fails_at_most_delta_by_enumeration(weights, losses):
    weights, losses, chance, delta = np.array(weights), np.array(losses), 0.3, 0.2
    truth = np.average(losses, weights=weights * [1 - chance, chance])
    alive, last_rejected = np.ones(1), -1
    for n in range(1, 151):
        alive = np.convolve(alive, [1 - chance, chance])
        counts = np.array([n - last_rejected - 1.0, last_rejected + 1])
        units = Units(weights, weights * losses, counts)
        last_rejected += risk_upper(units, Budget(delta), once=False) < truth
        alive[: last_rejected + 1] = 0
    assert delta / 2 < 1 - alive.sum() <= delta


@pytest.mark.parametrize("n", [1, 3, 14])
def test_one_look_fails_at_most_delta_by_enumeration(n):
    weights, losses, delta = np.array([1.0, 1.0, 0.4]), np.array([1.0, 0.0, 0.1]), 0.2
    counts = np.array([(i, j, n - i - j) for i in range(n + 1) for j in range(n + 1 - i)])
    limits = np.array(
        [risk_upper(Units(weights, weights * losses, c), Budget(delta), once=True) for c in counts]
    )
    failures = []
    for bad, light in itertools.product(np.linspace(0.01, 0.95, 95), (0.001, 0.1, 0.5, 0.9)):
        chances = np.array([bad, (1 - bad) * (1 - light), (1 - bad) * light])
        truth = np.average(losses, weights=chances * weights)
        failures.append(multinomial.pmf(counts, n, chances)[limits < truth].sum())
    assert 0.8 * delta < max(failures) <= delta


def test_the_levels_without_replacement_by_enumeration():
    longest, delta = 22, 0.2
    anytime, once = (
        [
            np.array([risk_upper(coins(k, n), Budget(delta), **way) for k in range(n + 1)])
            for n in range(1, longest + 1)
        ]
        for way in ({"once": False}, {"once": True, "binary": True})
    )
    ever, at_one_look = [], []
    for size, bad in ((m, k) for m in (5, 12, 30, 100) for k in range(1, m)):
        alive = np.ones(1)
        for n in range(1, min(size, longest) + 1):
            hit = alive * np.clip((bad - np.arange(n)) / (size - n + 1), 0, 1)
            alive = (np.r_[alive - hit, 0] + np.r_[0, hit]) * (anytime[n - 1] >= bad / size)
            most_hits = np.count_nonzero(once[n - 1] < bad / size) - 1
            at_one_look.append((most_hits, size, bad, n))
        ever.append(1 - alive.sum())
    assert delta / 2 < max(ever) <= delta
    assert delta / 2 < hypergeom.cdf(*np.transpose(at_one_look)).max() <= delta


def test_coarse_units_earn_a_little_less():
    units = Units.of(np.ones(9000), np.random.default_rng(0).beta(1, 9, 9000))
    few = units.coarsened()
    assert len(few.counts) < 3000
    assert few.counts.sum() == 9000
    for wealth in Units.mixed_wealth, Units.best_wealth:
        assert 0 < wealth(units, 0.104) - wealth(few, 0.104) < 1e-3


def test_the_limit_is_never_below_the_mean():
    assert risk_upper(coins(50, 100), Budget(0.99), once=True, binary=True) >= 0.5


@pytest.mark.parametrize(("once", "binary"), [(False, False), (True, False), (True, True)])
def test_the_estimated_units_reach_the_target(once, binary):
    options = {"once": once, "binary": binary}
    times = units_to_reach(coins(3, 20), 0.17, Budget(0.05), **options)
    fewer, more = (coins(3 * k, 20 * k) for k in (math.floor(times), math.ceil(times)))
    assert risk_upper(more, Budget(0.05), **options) < 0.17
    assert risk_upper(fewer, Budget(0.05), **options) > 0.17
    assert units_to_reach(coins(3, 20), 0.15 + 1e-7, Budget(0.05), **options) is None


def test_names_that_arrive_one_by_one_never_overdraw():
    owed = []
    for seen in range(1, 30):
        claim = Budget(0.1)
        levels = [part.spend() for part in claim.split_so_far(*map(str, range(seen)))]
        assert levels == [0.1 / (seen * (seen + 1))] * seen
        owed.append(max(claim.spends().values()))
    assert sum(owed) == 1 - Fraction(1, 30)
    with pytest.raises(RuntimeError, match="overdrawn"):
        Budget(0.1).split("a", "b", "c", among=2)
