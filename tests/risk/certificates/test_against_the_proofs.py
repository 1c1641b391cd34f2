"""Each figure of a certificate, computed again from docs/certificate-proofs.md with SciPy alone.

A simulation cannot tell delta from delta / 3, because the limits have more slack than that.
"""

import math
from fractions import Fraction

import numpy as np
import pytest
from scipy import stats
from scipy.integrate import quad
from scipy.optimize import brentq

import momentbounds as mb
from momentbounds.core.ledger import Budget
from momentbounds.maxent.column import fit_column
from momentbounds.moments.unit_map import pilot_indices
from momentbounds.numeric.quadrature import legendre_basis
from momentbounds.risk.certificates import source_reference, uniform_reference
from momentbounds.risk.certificates import uniform_reference as moment_region
from momentbounds.risk.certificates.curve import Curve
from momentbounds.risk.certificates.uniform_reference import FittedColumn, box_radius, fit_radius

N, DELTA = 1200, 0.08
RNG = np.random.default_rng(0)
SOURCE, TARGET = RNG.random(N), RNG.beta(0.5, 0.4, N)
LOSSES = (RNG.random(N) < 0.05 + 0.1 * SOURCE) * 1.0
LABELS = np.r_[np.ones(60), np.zeros(40), np.full(N - 100, np.nan)]
WITH_GAPS = np.r_[TARGET, np.full(50, np.nan)]
PILOT = pilot_indices(N, 0)
REST = np.setdiff1d(np.arange(N), PILOT)


def close(value):
    return pytest.approx(value, rel=1e-6)


def kl(a, b):
    return stats.entropy([a, 1 - a], [b, 1 - b])


def up1(b, nats):
    return brentq(lambda a: kl(a, b) - nats, b, 1)


def up2(a, nats):
    return brentq(lambda b: kl(a, b) - nats, a, 1 - 1e-12)


def at_most(hits, trials, level):
    return stats.beta.isf(level, hits + 1, trials - hits)


def at_least(hits, trials, level):
    return stats.beta.ppf(level, hits, trials - hits + 1)


def betting(weights, weighted, level):
    bets = np.array([0.99, 0.75, *0.5 ** np.arange(1, 11)])[:, None]

    def wealth(t):
        logs = np.log(1 + bets * (t * weights - weighted) / (1 - t)).sum(axis=1)
        return np.exp(np.minimum(logs, 700)).mean()

    return brentq(lambda t: wealth(t) - 1 / level, 0, 0.99)


def near_the_ends(values):
    return (np.abs(values - 0.5) > 0.45) * 1.0


@pytest.fixture
def run(monkeypatch):
    """`certify` with a known event for the classifier's. It also gives what C2 made on the way."""
    seen = {}

    def known_event(real, *others):
        seen["taught"] = real[:, 0]
        return lambda rows: near_the_ends(rows[:, 0])

    def recorded(*fields, make=source_reference.TiltedSource):
        seen["tilted"] = make(*fields)
        return seen["tilted"]

    monkeypatch.setattr(
        "momentbounds.risk.certificates.source_reference.telling_event", known_event
    )
    monkeypatch.setattr(uniform_reference, "telling_event", known_event)
    monkeypatch.setattr(source_reference, "TiltedSource", recorded)

    def certify(target=TARGET, source=SOURCE, losses=LOSSES, **options):
        if options.get("reference") == "uniform":
            options["support"] = (0, 1)
        return mb.certify(source, target, losses, m=1, delta=DELTA, **options), seen

    return certify


def under_the_reference(seen, values, level):
    weights = seen["tilted"].weights[REST]
    return betting(weights, weights * values[REST], level)


def held_out(seen, target=TARGET):
    rows = target[~np.isin(target, seen["taught"])]
    assert len(rows) == N // 3
    return rows


def shares(result, claim, depth):
    totals = {}
    for path, share in result._ledger[claim].spends().items():
        totals[": ".join(path[:depth])] = totals.get(": ".join(path[:depth]), 0) + share
    return totals


def test_the_ledger_of_c2_with_labels_and_dropped_rows(run):
    labels = np.r_[LABELS, np.full(50, np.nan)]
    result, _ = run(WITH_GAPS, target_losses=labels, drop_missing=True, random=True)
    for claim in ("bound", "labelled"):
        assert shares(result, claim, 1) == {
            "dropped rows": Fraction(1, 10),
            "complete rows": Fraction(9, 10),
        }
    parts = ("unlabelled test", "curve", "labelled rows")
    assert shares(result, "floor", 1) == dict.fromkeys(parts, Fraction(1, 3))


def test_the_ledger_of_c1(run):
    result, _ = run(reference="uniform")
    parts = ("source risk", "source fit", "target fit")
    assert shares(result, "bound", 2) == {f"complete rows: {x}": Fraction(1, 3) for x in parts}
    assert shares(result, "floor", 2) == {
        "unlabelled test: source": Fraction(1, 4),
        "unlabelled test: target": Fraction(1, 4),
        **{f"curve: {part}": Fraction(1, 6) for part in parts},
    }


def test_the_c2_bound(run):
    result, seen = run()
    limit = under_the_reference(seen, LOSSES, DELTA)
    assert result.upper_at(0) == close(limit)
    assert result.upper_at(0.2) == close(up1(limit, 0.2))


@pytest.mark.parametrize("sketched", [False, True])
def test_dropped_rows_count_as_the_largest_loss(run, sketched):
    like = mb.sketch(SOURCE, m=1)
    target = mb.sketch(WITH_GAPS, like=like, drop_missing=True) if sketched else WITH_GAPS
    result, seen = run(target, drop_missing=True, losses=2 + 3 * LOSSES, loss_range=(2, 5))
    complete = up1(under_the_reference(seen, LOSSES, 0.9 * DELTA), 0.1)
    dropped = at_most(50, N + 50, DELTA / 10)
    assert result.upper_at(0.1) == close(2 + 3 * (dropped + (1 - dropped) * complete))


def test_groups_are_the_units_of_the_bound_and_of_the_dropped_share(run):
    groups = np.sort(
        np.random.default_rng(1).permutation(np.r_[np.arange(400), np.arange(800) % 50])
    )
    theirs = 1000 + np.arange(N + 50) % 250
    result, seen = run(WITH_GAPS, group=(groups, theirs), drop_missing=True)
    weights, outside = seen["tilted"].weights, np.setdiff1d(groups, pilot_indices(400, 0))
    means = [(weights[groups == g].mean(), (weights * LOSSES)[groups == g].mean()) for g in outside]
    complete = betting(*np.transpose(means), 0.9 * DELTA)
    dropped = up2(50 / (N + 50), math.log(10 / DELTA) / 250)
    assert result.upper_at(0) == close(dropped + (1 - dropped) * complete)


def test_no_row_of_a_limit_has_a_say_in_the_weights(run):
    result, seen = run()
    weights, tested = seen["tilted"].weights[PILOT], np.isin(TARGET, held_out(seen))
    source, losses = SOURCE.copy(), LOSSES.copy()
    source[REST], losses[PILOT] = 3 * source[REST] ** 2 - 1, 1
    run(np.where(tested, TARGET**3, TARGET), source)
    assert seen["tilted"].weights[PILOT].tolist() == weights.tolist()
    assert run(losses=losses)[0].upper_at(0) == result.upper_at(0)


@pytest.mark.parametrize(("labels", "level"), [(None, DELTA), (LABELS, DELTA / 3)])
def test_the_floor_from_target_rows(run, labels, level):
    target = np.clip(TARGET, *np.quantile(SOURCE[PILOT], [0.01, 0.99])) + 1e-9 * RNG.random(N)
    result, seen = run(target, target_losses=labels)
    tested = near_the_ends(held_out(seen, target))
    real = at_least(tested.sum(), len(tested), level / 2)
    reference = under_the_reference(seen, near_the_ends(SOURCE), level / 2)
    assert result.unlabelled_floor == close(kl(real, reference))


def test_the_floor_from_target_rows_outside_the_source(run):
    target = np.where(np.arange(N) % 3, RNG.random(N), 1 + RNG.random(N))
    result, seen = run(target)

    def outside(values):
        return ((values < SOURCE[PILOT].min()) | (values > SOURCE[PILOT].max())) * 1.0

    real = at_least(outside(held_out(seen, target)).sum(), N // 3, DELTA / 20)
    reference = under_the_reference(seen, outside(SOURCE), DELTA / 20)
    assert result.unlabelled_floor == close(kl(real, reference))


def test_the_floor_from_a_sketchs_moment_holds_for_every_moment_and_sign(run):
    target = 1.5 + RNG.random(N) / 2
    result, seen = run(mb.sketch(target, m=1, support=(0, 2)))
    # The candidates are one moment with two signs, and one column's values off the map.
    real = 1 - up2(1 - target.mean() / 2, math.log(2 * 3 / DELTA) / N)
    reference = under_the_reference(seen, SOURCE / 2, DELTA / 2)
    assert result.unlabelled_floor == close(kl(real, reference))


def test_the_floor_from_a_sketchs_values_off_the_map(run):
    target = np.r_[RNG.random(800), np.full(200, -1.0), np.full(200, 2.0)]
    result, seen = run(mb.sketch(target, m=1, support=(0, 1)))
    reference = under_the_reference(seen, np.zeros(N), DELTA / 20)
    assert result.unlabelled_floor == close(kl(at_least(400, N, DELTA / 6), reference))


def test_the_limits_from_labels(run):
    result, seen = run(target_losses=LABELS, random=True)
    assert result.labelled_upper == close(at_most(60, 100, DELTA))
    reference = under_the_reference(seen, LOSSES, DELTA / 3)
    assert result.labelled_floor == close(kl(at_least(60, 100, DELTA / 3), reference))


def test_labelled_losses_between_0_and_1_take_the_best_bets_limit(run):
    result, _ = run(losses=LOSSES / 2, target_losses=LABELS / 2, random=True)
    # The nearest law with a larger mean reweights 0 and 1/2 here, and puts no mass on 1.
    assert result.labelled_upper == close(up2(0.6, math.log(1 / DELTA) / 100) / 2)


def test_the_chain_of_c1_takes_each_divergence_in_its_direction():
    curve = Curve(0.05, source_radius=0.02, fit_divergence=0.3, target_radius=0.04)
    assert curve.at(0.1) == close(up1(up1(up2(0.05, 0.12), 0.3), 0.14))


def exponential_with_mean(mean):
    """The slope and the log partition of the maximum-entropy density with this mean."""
    slope = brentq(lambda t: 1 / -math.expm1(-t) - 1 / t - mean, -50, 51)
    return slope, math.log(math.expm1(slope) / slope)


def kl_of_fits(mean, other):
    (slope, partition), (other_slope, other_partition) = map(exponential_with_mean, (mean, other))
    return (slope - other_slope) * mean - partition + other_partition


def column(values):
    moments = legendre_basis(values, 2).mean(axis=0)
    return FittedColumn(moments, fit_column(moments[:1].tolist(), "legendre"))


def test_the_c1_bound(run):
    target = TARGET[:700]
    result, _ = run(target, reference="uniform")
    p, q = [column(SOURCE)], [column(target)]
    limit = up2(LOSSES.mean(), math.log(3 / DELTA) / N)
    limit = up2(limit, 0.01 + fit_radius(p, q, N, Budget(DELTA / 3)))
    limit = up1(limit, kl_of_fits(target.mean(), SOURCE.mean()))
    assert result.upper_at(0.01) == close(
        up1(limit, 0.01 + fit_radius(q, p, 700, Budget(DELTA / 3)))
    )


def test_the_c1_floor(run, monkeypatch):
    counts = []

    def recorded(hits, trials, budget, limit=uniform_reference.count_upper):
        counts.append(hits)
        return limit(hits, trials, budget)

    monkeypatch.setattr(uniform_reference, "count_upper", recorded)
    result, seen = run(reference="uniform")
    tested = near_the_ends(TARGET[~np.isin(TARGET, seen["taught"])])
    assert len(tested) == N // 2
    slope, partition = exponential_with_mean(TARGET.mean())
    chance = 1 - quad(lambda x: math.exp(slope * x - partition), 0.05, 0.95)[0]
    assert counts[1] == pytest.approx(chance * N / 2, abs=25)
    gap = kl(at_least(tested.sum(), N // 2, DELTA / 8), at_most(counts[1], N // 2, DELTA / 8))
    radius = fit_radius([column(TARGET)], [column(SOURCE)], N, Budget(DELTA / 6))
    assert result.unlabelled_floor == close(gap - radius)


def maurer_pontil_radius(values, level):
    log, k = math.log(4 / level), len(values)
    width = math.sqrt(2 * values.var(ddof=1) * log / k) + 7 * log / (3 * (k - 1))
    return max(kl_of_fits(values.mean() + step, values.mean()) for step in (-width, width))


def test_the_box_for_one_moment():
    expected = maurer_pontil_radius(TARGET, DELTA)
    assert (
        expected <= box_radius(column(TARGET), column(SOURCE), N, Budget(DELTA)) < expected * 1.0001
    )


def test_the_boxes_of_several_columns_hold_together(monkeypatch):
    monkeypatch.setattr(moment_region, "ball_radius", lambda *arguments: math.inf)
    narrow = [np.random.default_rng(seed).beta(30, 40, N) for seed in range(3)]
    columns = list(map(column, narrow))
    expected = sum(maurer_pontil_radius(values, DELTA / 3) for values in narrow)
    assert expected <= fit_radius(columns, columns, N, Budget(DELTA)) < expected * 1.0001


def test_each_sample_takes_its_region_from_the_other(run, monkeypatch):
    means = []

    def recorded(own, other, rows, budget):
        means.append([side[0].fit.mean() for side in (own, other)])
        return fit_radius(own, other, rows, budget)

    monkeypatch.setattr(uniform_reference, "fit_radius", recorded)
    run(reference="uniform")
    p, q = SOURCE.mean(), TARGET.mean()
    np.testing.assert_allclose(means, [[p, q], [q, p]] * 2)


def test_the_limit_from_labels_allows_for_dropped_rows(run):
    labels = np.r_[LABELS, np.full(50, np.nan)]
    result, _ = run(WITH_GAPS, target_losses=labels, drop_missing=True, random=True)
    dropped = at_most(50, N + 50, DELTA / 10)
    assert result.labelled_upper == close(dropped + (1 - dropped) * at_most(60, 100, 0.9 * DELTA))
