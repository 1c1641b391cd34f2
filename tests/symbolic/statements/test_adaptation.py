import itertools
import math

import numpy as np
import pytest

import momentbounds as mb

SAMPLES = {"k": 100_000, "vc": 2, "delta": 0.05}


def largest_disagreement(classifiers, p, q):
    differ = (classifiers[:, None] != classifiers[None]).reshape(-1, classifiers.shape[1])
    return np.abs((p - q) @ differ.T).max(axis=-1)


def test_known_values():
    risks = {"source_risk": 0.1, "lambda_star": 0.02}
    assert mb.statement("theorem-2.9").evaluate(l1=0.3, **risks).value == pytest.approx(0.42)
    log_growth = 2 * (1 + math.log(1e5))
    repaired = mb.statement("theorem-2.10").evaluate(disagreement=0.2, **risks, **SAMPLES)
    assert repaired.value == pytest.approx(0.32 + math.sqrt(72e-5 * (log_growth + math.log(120))))
    printed = mb.statement("theorem-2.10-printed").evaluate(divergence=0.4, **risks, **SAMPLES)
    assert printed.total == pytest.approx(
        0.32
        + math.sqrt(8e-5 * (log_growth + math.log(40)))
        + math.sqrt(16e-5 * math.log(40 * 2e5**4))
    )


def test_theorem_2_9_covers_random_domains_even_with_half_the_distance():
    rng = np.random.default_rng(0)
    classifiers = np.array(list(itertools.product([0, 1], repeat=3)))
    failures = {1: 0, 2: 0, 4: 0}
    for _ in range(20):
        p, q = rng.dirichlet(np.ones(3), size=2)
        labels = rng.choice([0, 0.02, 1], size=(2, 3), p=[0.7, 0.25, 0.05])
        source, target = np.abs(classifiers - labels[0]) @ p, np.abs(classifiers - labels[1]) @ q
        worst = np.argmax(target - source)
        for shrink in failures:
            bound = mb.statement("theorem-2.9").evaluate(
                source_risk=min(source[worst], 1),
                l1=np.abs(p - q).sum() / shrink,
                lambda_star=(source + target).min(),
            )
            failures[shrink] += target[worst] > bound.value + 1e-12
    assert failures[1] == failures[2] == 0 < failures[4]


def test_theorem_2_10_covers_sampling_noise():
    # All labelings of two cells. The labels are 0 in both domains, so lambda* = 0.
    rng, k, delta = np.random.default_rng(1), SAMPLES["k"], SAMPLES["delta"]
    classifiers = np.array(list(itertools.product([0, 1], repeat=2)))
    p, q = np.array([0.5, 0.5]), np.array([0.7, 0.3])
    p_hat, q_hat = (rng.multinomial(k, each, size=2000) / k for each in (p, q))
    excess = (classifiers @ q - p_hat @ classifiers.T).max(axis=1)
    excess -= largest_disagreement(classifiers, p_hat, q_hat)
    slack = mb.statement("theorem-2.10").evaluate(**SAMPLES).slack
    assert np.mean(excess > slack) <= delta
    assert np.mean(excess > slack / 100) > delta


def test_quadrants_break_the_printed_theorem_2_10_but_not_the_repair():
    rng, k = np.random.default_rng(2), SAMPLES["k"]
    right, upper = np.array([1, 0, 0, 1]), np.array([1, 1, 0, 0])
    classifiers = np.array([right, 1 - right, upper, 1 - upper])
    p, q = np.array([0.5, 0, 0.5, 0]), np.array([0, 0.5, 0, 0.5])
    p_hat, q_hat = (rng.multinomial(k, each) / k for each in (p, q))
    errs = right != upper
    given = {"source_risk": errs @ p_hat, "lambda_star": 0, **SAMPLES}
    printed = mb.statement("theorem-2.10-printed").evaluate(
        divergence=2 * np.abs(classifiers @ (p_hat - q_hat)).max(), **given
    )
    repaired = mb.statement("theorem-2.10").evaluate(
        disagreement=min(largest_disagreement(classifiers, p_hat, q_hat), 1), **given
    )
    assert printed.total < 0.15 < errs @ q <= repaired.total
    assert printed.value == 1
    assert not printed.applies
