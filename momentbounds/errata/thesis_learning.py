"""Findings about the learning bounds in Chapter 2 of the thesis."""

import math
from itertools import count

import numpy as np
from scipy.stats import binom

from momentbounds.errata.finding import Check, Evidence, Finding, total


def _wrong_divergence() -> Evidence:
    k, delta, draws = 100_000, 0.05, 200
    # Every classifier is constant on each of the quadrants I to IV, so counts describe a sample.
    f, h = np.array([1, 0, 0, 1]), np.array([1, 1, 0, 0])
    classifiers = np.array([f, 1 - f, h, 1 - h])
    p, q = np.array([0.5, 0, 0.5, 0]), np.array([0, 0.5, 0, 0.5])
    rng = np.random.default_rng(0)
    source, target = (rng.multinomial(k, law, size=draws) for law in (p, q))
    pairs = np.array([first != second for first in classifiers for second in classifiers])
    gaps = source - target
    # Eq. 2.53 equals twice the largest gap, because the class is symmetric.
    divergence = 2 * np.abs(gaps @ classifiers.T).max(axis=1) / k
    disagreement = np.abs(gaps @ pairs.T).max(axis=1) / k
    given = {
        "k": k,
        "vc": 2,
        "delta": delta,
        "source_risk": float(p @ (f != h)),  # 0, so it is also the risk on every sample
        "lambda_star": float(((classifiers != h) @ (p + q)).min()),
    }
    printed = total("theorem-2.10-printed", **given, divergence=float(divergence.max()))
    repaired = total("theorem-2.10", **given, disagreement=float(disagreement.min()))
    risk = float(q @ (f != h))
    return Evidence(
        "On [-1, 1]^2 let f = 1[x1 > 0], h = 1[x2 > 0] and F = {f, 1-f, h, 1-h}, of VC dimension "
        "2. p is uniform on quadrants I and III, q on II and IV, and h labels both. So f has "
        f"source risk 0, and lambda* = 0. We draw {draws} pairs of samples with k = {k:,} and "
        f"take delta = {delta}.",
        {
            "target risk of f": risk,
            "largest printed bound": printed,
            "smallest repaired bound": repaired,
        },
        (
            Check("the printed bound is exceeded in every draw", printed < risk),
            Check("the repaired bound holds in every draw", risk <= repaired),
        ),
    )


def _sample_complexity(label: float, eps: float, delta: float) -> int:
    """Definition 2.14 for a constant classifier, under a fair choice of `label` or 1 - `label`."""
    for k in count(1):
        heads = np.arange(k + 1)
        risks = (heads * label + (k - heads) * (1 - label)) / k
        if binom.pmf(heads, k, 0.5) @ (np.abs(risks - 0.5) > eps + 1e-12) <= delta:
            break
    return k


def _fixed_distribution() -> Evidence:
    delta, coarse, fine = 0.05, 0.1, 0.05
    constant, balanced = (
        {eps: _sample_complexity(label, eps, delta) for eps in (coarse, fine)} for label in (0.5, 1)
    )
    growth = math.log(balanced[fine] / balanced[coarse], coarse / fine)
    return Evidence(
        f"The two constant classifiers, p uniform on [-1, 1] and delta = {delta}. k is the exact "
        "sample complexity of Definition 2.14, from the binomial distribution.",
        {
            **{f"k for l = 1/2 at eps = {eps}": k for eps, k in constant.items()},
            **{f"k for l = 1[x > 0] at eps = {eps}": k for eps, k in balanced.items()},
        },
        (
            Check("for l = 1/2, one row is enough at each eps", set(constant.values()) == {1}),
            Check("for the harder labels, k grows about as 1/eps^2", round(growth) == 2),
        ),
    )


FINDINGS = (
    Finding(
        name="W1",
        paper="thesis",
        where="Theorem 2.10",
        summary="The divergence is taken over the wrong class",
        printed="The target risk is at most the empirical source risk, plus half the empirical "
        "F-divergence of Eq. 2.53, plus lambda* and two sampling terms.",
        problem="The argument needs the divergence of the class of disagreements, F xor F. Two "
        "samples can look alike to each classifier of F and still differ in where two of them "
        "disagree. The thesis does not define F xor F, so the scan is unlikely to be the cause.",
        repair="Replace the divergence by the largest gap between the samples in how often two "
        "classifiers of F disagree, and the sampling terms by three times that of Theorem 2.7 at "
        "delta/3.",
        evidence=_wrong_divergence,
        statements=("theorem-2.10", "theorem-2.10-printed"),
    ),
    Finding(
        name="W2",
        paper="thesis",
        where="Theorem 2.8",
        summary="The lower bound holds only in the worst case",
        printed="For a given density p and labelling l, the sample complexity is at least "
        "C1 (VC + log(1/delta)) / eps^2.",
        problem="With l = 1/2, every binary classifier has loss 1/2 everywhere, so one row gives "
        "its exact risk for every eps. No positive C1 fits, and C1 = 0 says nothing. The upper "
        "bound is unaffected.",
        repair="State the lower bound for the worst case over p and l, with a positive real C1.",
        evidence=_fixed_distribution,
        statements=("theorem-2.8-lower", "theorem-2.8-lower-printed"),
    ),
)
