import math

import numpy as np
import pytest
import sympy
from scipy.optimize import minimize_scalar

from momentbounds import statement

LOG20, LOG40 = math.log(20), math.log(40)
SETTING = {
    "source_risk": 0.1, "disagreement": 0.02, "tv": 0.03, "loss_range": 0.5, "tolerance": 0.01,
    "d_hat": 0.04, "n": 10_000, "delta": 0.05, "rad_n": 0.005, "lambda_star": 0.06, "alpha": 0.25,
    "shift": 0.2, "m_target": 100, "m_source": 900, "rad_target": 0.03, "rad_source": 0.01,
    "m": 1000, "beta": 0.1, "rad_m": 0.008, "best_risk": 0.07, "radius": 0.4, "distance": 0.3,
    "d": 9,
}  # fmt: skip
LABELLED = math.sqrt(LOG40 * (1 / 1600 + 1 / 1600) / 2)
UNLABELLED, PRINTED_UNLABELLED = math.sqrt(LOG20) / 100, math.sqrt(2 * LOG40) / 100
BY_HAND = {
    "theorem-1": 0.125,
    "theorem-1-printed": 0.18,
    "theorem-1-lipschitz": 0.135,
    "theorem-1-lipschitz-printed": 0.19,
    "lemma-1": 0.04 + UNLABELLED / 2,
    "lemma-1-printed": 0.05 + PRINTED_UNLABELLED,
    "theorem-2": 0.2 + UNLABELLED / 2,
    "theorem-2-printed": 0.21 + PRINTED_UNLABELLED,
    "eq-2": 0.15,
    "eq-2-printed": 0.15,
    "eq-3": 0.03 + LABELLED / 2,
    "eq-3-printed": 0.016 + LABELLED,
    "theorem-3": 0.13 + LABELLED + 1.5 * (0.1 + UNLABELLED / 2),
    "theorem-3-printed": 0.102 + 2 * LABELLED + 1.5 * (0.11 + PRINTED_UNLABELLED),
    "example-lambda": 0.03989422804014327,
    "example-lambda-printed": 1 / 30,
    "example": 0.06 + 2 * LABELLED + 1.5 * (0.04 + UNLABELLED + 0.03989422804014327),
    "example-printed": 0.07
    + 1.6 / math.sqrt(1000)
    + 2 * LABELLED
    + 1.5 * (0.048 + PRINTED_UNLABELLED / 2 + 1 / 30),
}


def bound(name, **changes):
    record, setting = statement(f"report-{name}"), SETTING | changes
    return record.evaluate(**{key: setting[key] for key in record.parameters})


@pytest.mark.parametrize("name", BY_HAND)
def test_values_worked_out_by_hand(name):
    result = bound(name)
    assert result.total == pytest.approx(BY_HAND[name], rel=1e-12)
    assert result.applies != name.endswith("-printed")


def test_theorem_1_holds_and_is_nearly_attained_on_two_points():
    rng, ratios = np.random.default_rng(0), []
    for _ in range(100):
        p, q = rng.dirichlet([1, 1], size=2)
        source_loss, target_loss = rng.choice([-1, 1], size=(2, 2))
        differ = source_loss != target_loss
        total = bound(
            "theorem-1",
            source_risk=0,
            disagreement=min(p @ differ, q @ differ, 1),
            tv=abs(p - q)[0],
            loss_range=2,
        ).total
        ratios.append((q @ target_loss - p @ source_loss) / total)
    assert max(ratios) == pytest.approx(1)


def assert_holds_but_not_shrunken(observed, limit, failure, shrink):
    assert np.mean(observed > limit) <= failure < np.mean(observed > shrink * limit)


@pytest.mark.parametrize("name", ["lemma-1", "theorem-2"])
def test_the_unlabelled_term_covers_two_coins(name):
    # The loss is h - f = +-1, so the risks differ by exactly the distance 0.2, and lambda* = 0.
    counts = np.random.default_rng(1).binomial(10_000, [0.55, 0.45], size=(20_000, 2))
    d_hat = 2 * np.abs(counts[:, 0] - counts[:, 1]) / 10_000
    limit = bound(name, d_hat=0, source_risk=0, lambda_star=0, loss_range=2).total
    assert_holds_but_not_shrunken(0.2 - d_hat, limit, 0.05, 0.6)


def test_eq_3_covers_a_single_hypothesis():
    errors = np.random.default_rng(2).binomial([100, 900], 0.5, size=(20_000, 2)) / [100, 900]
    limit = bound("eq-3", rad_target=0, rad_source=0, loss_range=1).total
    assert_holds_but_not_shrunken(np.abs(errors @ [0.25, 0.75] - 0.5), limit, 0.05, 0.65)


def test_eq_3_and_theorem_3_cover_a_class_that_memorises():
    rng, points, rows = np.random.default_rng(3), 2000, 400
    draws = rng.integers(points, size=(200, rows))
    risks = np.array([1 - len(set(draw)) / points for draw in draws])
    sums = [np.bincount(draw, rng.choice([-1, 1], rows)) for draw in draws]
    rad = np.mean([each.clip(0).sum() / rows for each in sums])
    setting = {"alpha": 1, "m_target": rows, "rad_target": rad, "loss_range": 1, "best_risk": 0}
    assert_holds_but_not_shrunken(risks, bound("eq-3", **setting).total, 0.05, 0.8)
    assert_holds_but_not_shrunken(risks, bound("theorem-3", **setting).total, 0.1, 0.4)


def test_the_example_covers_a_fit_to_the_wrong_domain():
    # In one dimension the clipped loss grows with |w - w'|, so the source's minimiser is w_S.
    rng, rows, risks, limits = np.random.default_rng(4), 20_000, [], []
    gaps = np.linspace(0, 0.2, 11)[:, None]
    for _ in range(10):
        source, target, fresh = np.abs(rng.normal(size=(3, rows))) * [[1], [0.5], [0.5]]
        means = [np.minimum(gaps * x, 1).mean(axis=1) for x in (source, target)]
        setting = {"alpha": 0, "m_source": rows, "n": rows, "radius": 0.1, "distance": 0.2, "d": 1}
        limits.append(bound("example", d_hat=np.abs(means[0] - means[1]).max(), **setting).total)
        risks.append(np.minimum(0.2 * fresh, 1).mean())
    assert_holds_but_not_shrunken(np.array(risks), np.array(limits), 0.1, 0.2)


def test_the_best_weight_minimises_theorem_3():
    theorem, rng, found = statement("report-theorem-3"), np.random.default_rng(5), []
    total = sympy.lambdify(list(theorem.parameters.values()), theorem.expression(), dummify=True)
    for _ in range(80):
        setting = SETTING | {
            "m_target": int(10 ** rng.uniform(0, 4)),
            "m_source": int(10 ** rng.uniform(0, 4)),
            "rad_target": rng.uniform(0, 0.2),
            "rad_source": rng.uniform(0, 0.1),
            "shift": 0.1 + UNLABELLED / 2,
        }
        numerical = minimize_scalar(
            lambda a, s=setting: total(*((s | {"alpha": a})[key] for key in theorem.parameters)),
            bounds=(0, 1),
            options={"xatol": 1e-9},
        )
        found.append(bound("best-alpha", **setting).value)
        assert found[-1] == pytest.approx(numerical.x, abs=1e-5)
    assert {0, 1} < set(found)


def test_equal_domains_are_pooled():
    assert bound("best-alpha", shift=0, rad_target=0, rad_source=0).value == pytest.approx(0.1)


@pytest.mark.parametrize("complexity", [0, 0.5, 3])
@pytest.mark.parametrize("shift", [0.01, 0.2])
def test_the_source_is_dropped_from_exactly_that_many_labels(complexity, shift):
    enough = int(bound("enough-target-labels", complexity=complexity, shift=shift).value)
    before, at = (
        bound("best-alpha", shift=shift, m_target=m, rad_target=complexity / math.sqrt(m)).value
        for m in (enough - 1, enough)
    )
    assert before < at == 1


def test_a_source_that_costs_nothing_never_stops_helping():
    assert bound("enough-target-labels", complexity=1, shift=0, rad_source=0).value == math.inf


def test_ridge_formulas_match_the_hat_matrix():
    rng = np.random.default_rng(6)
    design, truth = rng.normal(size=(12, 3)), rng.normal(size=3)
    hat = design @ np.linalg.solve(design.T @ design + 4 * np.eye(3), design.T)
    bias = np.sum((hat @ design @ truth - design @ truth) ** 2)
    values, basis = np.linalg.eigh(design.T @ design)
    setting = {"eigenvalues": values, "coefficients": basis.T @ truth, "penalty": 4, "n": 12}
    assert bound("ridge-bias", **setting).value == pytest.approx(bias / 12)
    assert bound("ridge-bias-printed", **setting).total == pytest.approx(bias)
    variance = bound("ridge-variance", **setting, sigma=2).value
    assert variance == pytest.approx(4 * np.sum(hat**2) / 12)
