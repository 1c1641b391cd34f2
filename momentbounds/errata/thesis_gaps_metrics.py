"""G6 and G7: from the Levy distance to moments, and Theorem 5.2's change of variables."""

import math

import numpy as np

from momentbounds.errata.finding import Check, Evidence, Finding
from momentbounds.metrics.discrete import Discrete, sorted_atoms
from momentbounds.metrics.line.atomic import levy_distance
from momentbounds.symbolic.zolotarev import CMD_C_L, M_L, MOMENT_C_L, c_z


def _linear_bounds() -> Evidence:
    rng = np.random.default_rng(0)
    m, grid = 5, np.linspace(0, 1, 11)
    orders = np.arange(1, m + 1)
    ratios = []
    for masses in rng.dirichlet(np.full(len(grid), 0.2), size=(200, 2)):
        levy = levy_distance(*(sorted_atoms(Discrete(grid, each)) for each in masses))
        difference = masses[0] - masses[1]
        wasserstein = np.abs(np.cumsum(difference))[:-1] @ np.diff(grid)
        raw = np.abs(difference @ grid[:, None] ** orders)
        p, q = (each @ (grid - each @ grid)[:, None] ** orders[1:] for each in masses)
        cmd = raw[0] + np.abs(p - q).sum()
        shares = [wasserstein / 2, np.max(raw / (orders + 1)), cmd / (2 * (m**2 + m - 1))]
        ratios.append(np.array(shares) / levy)
    largest = np.max(ratios, axis=0)
    names = "Wasserstein distance", "raw moment gap", "cmd_5"
    return Evidence(
        "The constants derived along the printed proof; then 200 random pairs of distributions on "
        "11 points of [0, 1], with m = 5.",
        {f"largest {n} over its bound": float(x) for n, x in zip(names, largest, strict=True)},
        (
            Check(
                "C_L and M_L depend on the unknown C_Z",
                all(each.definition.has(c_z) for each in (MOMENT_C_L, CMD_C_L, M_L)),
            ),
            Check("the linear bounds hold for every pair", largest.max() <= 1),
        ),
    )


def _change_of_variables() -> Evidence:
    labels, prediction = np.array([0.0, 1.0]), 0.5
    latent = float(abs(prediction - labels.mean()))
    original = float(np.abs(prediction - labels).mean())

    # Axes: trial, then domain or function, then fibre, then point of the fibre.
    rng, trials = np.random.default_rng(0), 20_000
    masses = rng.dirichlet(np.full(6, 0.3), size=(trials, 2)).reshape(trials, 2, 3, 2)
    losses = np.abs(rng.beta(0.3, 0.3, (trials, 4, 3, 1)) - rng.beta(0.3, 0.3, (trials, 1, 3, 2)))
    source, target = np.einsum("tdab,tfab->dtf", masses, losses)
    tv = np.abs((masses[:, 0] - masses[:, 1]).sum(axis=2)).sum(axis=1) / 2
    margin = float(np.min(source + (tv + (source + target).min(axis=1))[:, None] - target))

    outside = math.erfc(math.sqrt(3 / 2))  # the uniform density ends sqrt(3) deviations out
    return Evidence(
        "f = 1/2 on a fibre of g whose labels are half 0 and half 1. Then 20,000 random problems "
        "with 3 fibres of 2 points and 4 functions. Last, a uniform p and its normal N.",
        {
            "risk against the averaged label": latent,
            "risk against the labels": original,
            "least margin of the repaired step": margin,
            "mass of N where p = 0": outside,
            "KL(p, N)": math.log(2 * math.pi * math.e / 12) / 2,
        },
        (
            Check("the two risks that the proof equates differ", latent < original),
            Check("the repaired step holds in every problem", margin >= 0),
            Check("N has mass where p has none, so KL(N, p) is infinite", outside > 0),
        ),
    )


FINDINGS = (
    Finding(
        name="G6",
        paper="thesis",
        where="Lemma 3.1, Corollary 4.1",
        summary="The constants C_L and M_L cannot be evaluated",
        printed="There are constants such that a Levy distance L <= M_L bounds the moment gap "
        "and the CMD by C_L L^(1/(2m+2)). The scan of Corollary 4.1 reads m+2 for 2m+2.",
        problem="The argument is sound, and claims only that the constants exist. Both rest on "
        "the constant C_Z of Theorem 2.5, which has no known value, so they give no number.",
        repair="On [0, 1], shifting the distribution function gives linear bounds without a "
        "threshold, which imply both statements: W <= 2L for the Wasserstein distance, (n+1) L "
        "for the n-th raw moments, and cmd_m <= 2 (m^2 + m - 1) L.",
        evidence=_linear_bounds,
    ),
    Finding(
        name="G7",
        paper="thesis",
        where="Theorem 5.2",
        summary="The change of variables needs a binary f",
        printed="The risk of f against the labels averaged over each fibre of g equals the risk "
        "of f(g) against the labels. Eq. 5.13 defines eps by KL(N, p).",
        problem="For f with values inside (0, 1), averaging the labels can lower the risk. Also, "
        "KL(N, p) is infinite whenever p has bounded support, which makes the bound vacuous there.",
        repair="The theorem stands. Compare f(g) with h(g) for the best h by the triangle "
        "inequality: risk_q <= risk_p + TV + lambda*, with the TV of the latent distributions. "
        "Pinsker's inequality allows either direction of the KL, so eps may use KL(p, N), the "
        "entropy gap.",
        evidence=_change_of_variables,
        statements=("theorem-5.2",),
    ),
)
