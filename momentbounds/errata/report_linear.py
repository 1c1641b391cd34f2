"""Findings about the report's linear example and its ridge regression."""

import math

import numpy as np
from scipy.stats import norm

from momentbounds.errata.finding import Check, Evidence, Finding, total

_DRAWS = 200_000


def _joint_risk() -> Evidence:
    columns = 2
    inputs = np.random.default_rng(14).normal(scale=columns**-0.5, size=(2, _DRAWS))
    source, target = np.abs(inputs[0]).mean(), np.abs(inputs[1] / 2).mean()
    # Both risks grow with the distance from w, so the best w lies between w_S and w_T.
    simulated = min(share * source + (1 - share) * target for share in np.linspace(0, 1, 11))
    printed, repaired = (
        total(f"report-example-lambda{x}", distance=1, d=columns) for x in ("-printed", "")
    )

    # One target label leaves the direction at right angles to its row free.
    free_risk = float(np.minimum(np.abs(inputs[1] / 2) * 0.5, 1).mean())
    setting = {"alpha": 1, "delta": 0.05, "radius": 0.5, "distance": 0, "d": columns, "d_hat": 0}
    setting |= {"m_target": 1, "m_source": 10**6 - 1, "m": 10**6, "beta": 1 - 1e-6, "n": 10**6}
    printed_bound, repaired_bound = (
        total(f"report-example{x}", **setting, best_risk=0) for x in ("-printed", "")
    )
    return Evidence(
        "d = 2 and B_w = 1/2. For lambda, |w_S - w_T| = 1. For the final bound, w_S = w_T = 0, "
        "alpha = 1, one of a million labels is the target's, and beta is the source's share, as "
        "Theorem 3 has it.",
        {
            "lambda, simulated": simulated,
            "lambda as printed": printed,
            "lambda repaired": repaired,
            "risk of an empirical minimiser": free_risk,
            "final bound as printed": printed_bound,
            "final bound repaired": repaired_bound,
        },
        (
            Check("lambda exceeds its printed bound", simulated > 1.01 * printed),
            Check("it is within 1% of the repaired value", abs(simulated / repaired - 1) < 0.01),
            Check(
                "only the repaired final bound holds", printed_bound < free_risk <= repaired_bound
            ),
        ),
    )


def _unbounded_loss() -> Evidence:
    columns = 2
    losses = np.abs(np.random.default_rng(8).normal(scale=columns**-0.5, size=_DRAWS))
    share, exact = float(np.mean(losses > 1)), float(2 * norm.sf(math.sqrt(columns)))
    return Evidence(
        "The loss between two opposite weights of norm 1/2, on 200000 source rows with d = 2.",
        {"share of losses above 1": share, "its probability": exact, "largest loss": losses.max()},
        (
            Check("the loss leaves even a range of length 2", losses.max() > 2),
            Check("the share is within 0.005 of the Gaussian tail", abs(share - exact) < 0.005),
        ),
    )


def _ridge_error() -> Evidence:
    rng = np.random.default_rng(15)
    rows, columns, penalty = 50, 5, 10
    design, truth = rng.normal(size=(rows, columns)), rng.normal(size=columns)
    gram, signal = design.T @ design, design @ truth
    noisy = signal[:, None] + rng.normal(size=(rows, 20_000))
    fitted = design @ np.linalg.solve(gram + penalty * np.eye(columns), design.T @ noisy)
    simulated = float(np.mean((fitted - signal[:, None]) ** 2))

    eigenvalues, basis = np.linalg.eigh(gram)
    setting = {"eigenvalues": eigenvalues, "coefficients": basis.T @ truth, "penalty": penalty}
    variance, printed, repaired = (
        total(f"report-{name}", **setting, n=rows, sigma=1)
        for name in ("eq-6", "eq-5-printed", "eq-5")
    )
    printed, repaired = printed + variance, repaired + variance
    return Evidence(
        "One Gaussian design of 50 rows and 5 columns, lambda = 10, and 20000 draws of unit noise.",
        {"error, simulated": simulated, "printed sum": printed, "repaired sum": repaired},
        (
            Check("the printed sum is over ten times the error", printed > 10 * simulated),
            Check("the repaired sum is within 2% of it", abs(repaired / simulated - 1) < 0.02),
        ),
    )


FINDINGS = (
    Finding(
        name="W14",
        paper="report",
        where="Section 2.3",
        summary="The example's constants are too small",
        printed="lambda <= D/(3 sqrt(d)) for D = |w_S - w_T|, and a bound with 4 B_w/sqrt(m), "
        "2 B_w/sqrt(n) and sqrt(log(2/delta)/(2n)).",
        problem="The infimum in the line before is D/(2 sqrt(d)). The three terms are half of what "
        "Theorem 3 gives with Rad <= 2 B_w/sqrt(n), and the bound inherits W11 and W12. The "
        "scan puts lambda under a root, which we take for a fault of scanning.",
        repair="lambda is exactly D/sqrt(2 pi d). Put it into the repaired Theorem 3, with "
        "Rad_S <= B_w/sqrt(m_S) and Rad_T <= B_w/(2 sqrt(m_T)).",
        evidence=_joint_risk,
        statements=("report-example-lambda", "report-example"),
    ),
    Finding(
        name="W15",
        paper="report",
        where="Eq. 5",
        summary="The squared bias lacks the variance's 1/n",
        printed="Bias^2 = sum tau_i lambda^2 gamma_i^2/(tau_i + lambda)^2, for the eigenvalues tau "
        "of X'X.",
        problem="This sums over the rows, while Eq. 6 averages. Both would be right if Eq. 4 "
        "averaged its squared errors and tau belonged to X'X/n.",
        repair="Divide by n, and take the coefficients in the eigenbasis of X'X.",
        evidence=_ridge_error,
        statements=("report-eq-5", "report-eq-6"),
    ),
    Finding(
        name="G8",
        paper="report",
        where="Section 2.3",
        summary="Gaussian inputs make the loss unbounded",
        printed="Theorem 3 is applied to the loss |w'x - y|/B on Gaussian inputs.",
        problem="Its proof uses McDiarmid's inequality, which needs a bounded loss.",
        repair="Clip the loss at 1, as our record does, or require |x| <= B and recompute lambda.",
        evidence=_unbounded_loss,
        statements=("report-example",),
    ),
)
