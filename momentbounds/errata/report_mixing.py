"""Findings about the report's Theorem 3, on labelled rows from both domains."""

import math
from typing import Any

import numpy as np
from scipy.stats import binom

from momentbounds.errata.finding import Check, Evidence, Finding, mean_abs_sign_sum, total

_POINTS, _LABELS = 1000, 10**6


def _setting(alpha: float, m_target: int) -> dict[str, Any]:
    """Equal domains and a million labels, with beta as the target's share."""
    zeros = ("best_risk", "d_hat", "lambda_star", "rad_n", "rad_m", "rad_source", "rad_target")
    return dict.fromkeys(zeros, 0) | {
        "alpha": alpha,
        "m": _LABELS,
        "beta": m_target / _LABELS,
        "m_target": m_target,
        "m_source": _LABELS - m_target,
        "n": _LABELS,
        "delta": 0.05,
        "loss_range": 1,
    }


def _all_functions_complexity(rows: int) -> float:
    """The Rademacher complexity of all 0-1 functions: each point gives its sum's positive part."""
    visits = np.arange(1, min(rows, 2 * rows // _POINTS + 100) + 1)  # more have no weight
    per_point = binom.pmf(visits, rows, 1 / _POINTS) @ mean_abs_sign_sum(visits) / 2
    return float(_POINTS * per_point / rows)


def _few_target_labels() -> Evidence:
    few = 100
    setting = _setting(1, few) | {
        "rad_m": _all_functions_complexity(_LABELS),
        "rad_target": _all_functions_complexity(few),
    }
    least, most = 1 - few / _POINTS, 1 - 1 / _POINTS
    printed = [total(f"report-{x}-printed", **setting) for x in ("eq-3", "theorem-3")]
    repaired = [total(f"report-{x}", **setting) for x in ("eq-3", "theorem-3")]
    return Evidence(
        "Both domains are uniform on 1000 points, and the class holds every 0-1 function. Of a "
        "million labels, 100 are the target's; alpha = 1 and delta = 0.05. One empirical minimiser "
        "errs at every point outside the target sample.",
        {
            "complexity on all labels": setting["rad_m"],
            "complexity on the target's labels": setting["rad_target"],
            "least risk of that minimiser": least,
            "Eq. 3 as printed": printed[0],
            "Theorem 3 as printed": printed[1],
            "Eq. 3 repaired": repaired[0],
            "Theorem 3 repaired": repaired[1],
        },
        (
            Check("both printed bounds are exceeded on every sample", least > max(printed)),
            Check("both repaired bounds hold on every sample", most <= min(repaired)),
        ),
    )


def _swapped_shares() -> Evidence:
    setting = _setting(1, 100)
    literal = total("report-eq-3-printed", **setting | {"beta": 1 - setting["beta"]})
    repaired = total("report-eq-3", **setting)
    deviations = np.abs(np.arange(101) / 100 - 0.5)
    literal_failure, repaired_failure = (
        float(binom.pmf(np.arange(101), 100, 0.5) @ (deviations > bound))
        for bound in (literal, repaired)
    )
    return Evidence(
        "A single hypothesis errs with probability 1/2. Of a million labels, 100 are the "
        "target's; alpha = 1 and delta = 0.05. The probabilities are binomial sums.",
        {
            "deviation term, beta the source's share": literal,
            "deviation term, beta the target's share": repaired,
            "failure probability of the first": literal_failure,
            "failure probability of the second": repaired_failure,
        },
        (
            Check("the literal reading fails more often than delta", literal_failure > 0.05),
            Check("the repaired reading does not", repaired_failure <= 0.05),
        ),
    )


def _one_sided_loss() -> Evidence:
    mass, hypotheses = np.array([0.6, 0.4]), np.eye(2)
    source, target = hypotheses - [0, 0], hypotheses - [1, 0]

    def outcome(loss: Any, name: str) -> tuple[float, float]:
        """The excess target risk of the best hypothesis on the source, and its bound."""
        target_risks = loss(target) @ mass
        excess = target_risks[np.argmin(loss(source) @ mass)] - target_risks.min()
        setting = _setting(0, _LABELS // 2)
        # Massart's lemma: there are at most four loss functions.
        massart = math.sqrt(2 * math.log(4) / setting["m_source"])
        setting |= dict.fromkeys(("rad_m", "rad_n", "rad_source"), massart)
        setting["lambda_star"] = (loss(-source) @ mass + target_risks).min()
        return float(excess), total(name, **setting)

    excess, printed = outcome(lambda error: np.maximum(error, 0), "report-theorem-3-printed")
    symmetric_excess, repaired = outcome(np.abs, "report-theorem-3")
    return Evidence(
        "Both domains put mass 0.6 and 0.4 on two points, labelled (0, 0) on the source and (1, 0) "
        "on the target. The class is {(1, 0), (0, 1)} and alpha = 0. With half a million source "
        "labels the minimiser is all but surely (0, 1); d_hat is taken at its limit, 0.",
        {
            "excess risk, loss max(h - f, 0)": excess,
            "its printed bound": printed,
            "excess risk, loss |h - f|": symmetric_excess,
            "its repaired bound": repaired,
        },
        (
            Check("the one-sided loss exceeds the printed bound", excess > printed),
            Check("the symmetric loss meets the repaired bound", symmetric_excess <= repaired),
        ),
    )


FINDINGS = (
    Finding(
        name="W11",
        paper="report",
        where="Eq. 3, Theorem 3",
        summary="The complexity term ignores the split of the labels",
        printed="The weighted empirical risk has the complexity term 2 Rad_m, for m labels in all.",
        problem="At alpha = 1 only the target's labels are used, however many the source has.",
        repair="Use 2 alpha Rad_T + 2 (1 - alpha) Rad_S, each for the losses against that "
        "domain's labels at its own sample size, and scale the deviation term by the loss's range.",
        evidence=_few_target_labels,
        statements=("report-eq-3", "report-theorem-3"),
    ),
    Finding(
        name="W12",
        paper="report",
        where="Eq. 2, 3, Theorem 3",
        summary="alpha and beta change sides",
        printed="alpha weights the target in the empirical risk and the source in its expectation. "
        "beta m counts the target's labels there, and the source's in Theorem 3.",
        problem="Read literally, Eq. 2 at alpha = 1 equates the two risks, and Theorem 3 divides "
        "each weight by the other domain's count. This looks like a slip of notation.",
        repair="Let alpha and beta both refer to the target.",
        evidence=_swapped_shares,
        statements=("report-eq-2", "report-eq-3", "report-theorem-3"),
    ),
    Finding(
        name="W13",
        paper="report",
        where="Eq. 2, Theorem 3",
        summary="The loss must be symmetric",
        printed="Both hold for any bounded loss with the triangle inequality.",
        problem="Theorem 2 bounds the target risk by the source risk. Eq. 2 also needs the "
        "reverse, for which the arguments of the loss in lambda are in the wrong order.",
        repair="Require a symmetric loss, as both of the report's examples are.",
        evidence=_one_sided_loss,
        statements=("report-eq-2", "report-theorem-3"),
    ),
)
