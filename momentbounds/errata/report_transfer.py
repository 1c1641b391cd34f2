"""Findings about the report's Theorems 1 and 2: both take the loss's range to be 1."""

import math

import numpy as np
from scipy.stats import binom

from momentbounds.errata.finding import Check, Evidence, Finding, mean_abs_sign_sum, total


def _signed_loss() -> Evidence:
    setting = {"source_risk": -1, "disagreement": 1, "tv": 0, "loss_range": 2, "tolerance": 0.5}
    risk = 1
    printed, repaired = (total(f"report-theorem-1{x}", **setting) for x in ("-printed", ""))
    printed_variant, repaired_variant = (
        total(f"report-theorem-1-lipschitz{x}", **setting) for x in ("-printed", "")
    )
    return Evidence(
        "The inputs have one distribution. The labels are 0 on the source and 1 on the target, "
        "and the loss is 2 |h - f| - 1 at h = 0. The variant's tolerance is 0.5.",
        {
            "target risk": risk,
            "printed bound": printed,
            "repaired bound": repaired,
            "printed variant": printed_variant,
            "repaired variant": repaired_variant,
        },
        (
            Check("both printed bounds are exceeded", risk > max(printed, printed_variant)),
            Check("both repaired bounds hold", risk <= min(repaired, repaired_variant)),
        ),
    )


_ROWS, _HIGH, _LOW = 10_000, 0.55, 0.45


def _failure_probability(slack: float) -> float:
    """P(d > d_hat + slack), from the two binomial counts of g = 1."""
    reach = _ROWS * (_HIGH - _LOW - slack / 2)
    largest, counts = math.ceil(reach) - 1, np.arange(_ROWS + 1)
    within = binom.cdf(counts + largest, _ROWS, _HIGH) - binom.cdf(
        counts - largest - 1, _ROWS, _HIGH
    )
    return float(binom.pmf(counts, _ROWS, _LOW) @ within)


def _two_coins() -> Evidence:
    zeros = dict.fromkeys(("d_hat", "source_risk", "lambda_star"), 0)
    cases = {
        "Lemma 1": ("report-lemma-1", 1e-3, 0),
        "Theorem 2": ("report-theorem-2", 1e-12, mean_abs_sign_sum(_ROWS) / _ROWS),
    }
    figures: dict[str, float] = {}
    checks: list[Check] = []
    for title, (name, delta, rad_n) in cases.items():
        printed, repaired = (
            _failure_probability(
                total(name + x, **zeros, n=_ROWS, loss_range=2, delta=delta, rad_n=rad_n)
            )
            for x in ("-printed", "")
        )
        figures |= {
            f"{title}: delta": delta,
            f"{title}: failure probability as printed": printed,
            f"{title}: failure probability repaired": repaired,
        }
        checks += [
            Check(f"{title} as printed fails more often than delta", printed > delta),
            Check(f"{title} repaired does not", repaired <= delta),
        ]
    return Evidence(
        "g is 1 or -1, and is 1 with probability 0.45 on the source and 0.55 on the target; "
        "n = 10000. Lemma 1 takes the class {g}. Theorem 2 takes the loss h - f, and two opposite "
        "classifiers with difference g, one of which labels both domains. The probabilities are "
        "binomial sums, not simulated.",
        figures,
        tuple(checks),
    )


FINDINGS = (
    Finding(
        name="W9",
        paper="report",
        where="Theorem 1",
        summary="A signed loss can change by 2, not 1",
        printed="For |loss| <= 1, risk_T <= risk_S + min P(f_S != f_T) + 2 TV, and likewise for a "
        "Lipschitz loss.",
        problem="Where the labels differ, a loss in [-1, 1] can change by 2, and the proof allows "
        "1. Both forms are true for a loss in [0, 1].",
        repair="With R the length of the loss's range, risk_T <= risk_S + R min P(f_S != f_T) + "
        "R TV. The variant takes the same two factors.",
        evidence=_signed_loss,
        statements=("report-theorem-1", "report-theorem-1-lipschitz"),
    ),
    Finding(
        name="W10",
        paper="report",
        where="Lemma 1, Theorem 2",
        summary="The deviation term is too small for a signed loss",
        printed="With probability 1 - delta, d <= d_hat + 2 Rad_n + sqrt(2 log(2/delta)/n).",
        problem="If |g| <= 1, one pair of points moves the mean by up to 4/n, not 2/n. The proof "
        "also needs a complexity for each domain. Both results are true for a loss in [0, 1].",
        repair="Hoeffding's inequality at the function that attains d gives d <= d_hat + "
        "R sqrt(log(1/delta)/n), with no complexity term. R is the length of the range.",
        evidence=_two_coins,
        statements=("report-lemma-1", "report-theorem-2"),
    ),
)
