"""Findings about the report, each with evidence that recomputes."""

import math
from typing import Any

import numpy as np
from scipy.stats import binom, norm

from momentbounds.theory.errata.finding import Evidence, both_totals, evidence, finding, total

_ROWS, _HIGH, _LOW = 10_000, 0.55, 0.45
_POINTS, _LABELS = 1000, 10**6
_DRAWS = 200_000


@finding(
    name="W9",
    where="Theorem 1",
    summary="A signed loss can change by 2, not 1",
    printed="For |loss| <= 1, risk_T <= risk_S + min P(f_S != f_T) + 2 TV, and likewise for a "
    "Lipschitz loss.",
    problem="Where the labels differ, a loss in [-1, 1] can change by 2, and the proof allows 1. "
    "Both forms are true for a loss in [0, 1].",
    repair="With R the length of the loss's range, risk_T <= risk_S + R min P(f_S != f_T) + R TV. "
    "The variant takes the same two factors.",
    statements=("report-theorem-1", "report-theorem-1-lipschitz"),
)
def signed_loss() -> Evidence:
    setting = {"source_risk": -1, "disagreement": 1, "tv": 0, "loss_range": 2, "tolerance": 0.5}
    risk = 1
    printed, repaired = both_totals("report-theorem-1", **setting)
    printed_variant, repaired_variant = both_totals("report-theorem-1-lipschitz", **setting)
    return evidence(
        "The inputs have one distribution. The labels are 0 on the source and 1 on the target, "
        "and the loss is 2 |h - f| - 1 at h = 0. The variant's tolerance is 0.5.",
        {
            "target risk": risk,
            "printed bound": printed,
            "repaired bound": repaired,
            "printed variant": printed_variant,
            "repaired variant": repaired_variant,
        },
        {
            "both printed bounds are exceeded": risk > max(printed, printed_variant),
            "both repaired bounds hold": risk <= min(repaired, repaired_variant),
        },
    )


def _mean_abs_sign_sum(count: Any) -> Any:
    """E|s_1 + ... + s_count| for fair signs."""
    return count * binom.pmf((count - 1) // 2, count - 1, 0.5)


def _failure_probability(slack: float) -> float:
    """P(d > d_hat + slack), from the two binomial counts of g = 1."""
    reach = _ROWS * (_HIGH - _LOW - slack / 2)
    largest, counts = math.ceil(reach) - 1, np.arange(_ROWS + 1)
    target = binom(_ROWS, _HIGH)
    within = target.cdf(counts + largest) - target.cdf(counts - largest - 1)
    return float(binom.pmf(counts, _ROWS, _LOW) @ within)


@finding(
    name="W10",
    where="Lemma 1, Theorem 2",
    summary="The deviation term is too small for a signed loss",
    printed="With probability 1 - delta, d <= d_hat + 2 Rad_n + sqrt(2 log(2/delta)/n).",
    problem="If |g| <= 1, one pair of points moves the mean by up to 4/n, not 2/n. The proof also "
    "needs a complexity for each domain. Both results are true for a loss in [0, 1].",
    repair="Hoeffding's inequality at the function that attains d gives d <= d_hat + R "
    "sqrt(log(1/delta)/n), with no complexity term. R is the length of the range.",
    statements=("report-lemma-1", "report-theorem-2"),
)
def two_coins() -> Evidence:
    zeros = dict.fromkeys(("d_hat", "source_risk", "lambda_star"), 0)
    cases = {
        "Lemma 1": ("report-lemma-1", 1e-3, 0),
        "Theorem 2": ("report-theorem-2", 1e-12, _mean_abs_sign_sum(_ROWS) / _ROWS),
    }
    figures: dict[str, float] = {}
    checks: dict[str, bool] = {}
    for title, (name, delta, rad_n) in cases.items():
        slacks = both_totals(name, **zeros, n=_ROWS, loss_range=2, delta=delta, rad_n=rad_n)
        printed, repaired = map(_failure_probability, slacks)
        figures |= {
            f"{title}: delta": delta,
            f"{title}: failure probability as printed": printed,
            f"{title}: failure probability repaired": repaired,
        }
        checks[f"{title} as printed fails more often than delta"] = printed > delta
        checks[f"{title} repaired does not"] = repaired <= delta
    return evidence(
        "g is 1 or -1, and is 1 with probability 0.45 on the source and 0.55 on the target; "
        "n = 10000. Lemma 1 takes the class {g}. Theorem 2 takes the loss h - f, and two opposite "
        "classifiers with difference g, one of which labels both domains. The probabilities are "
        "binomial sums, not simulated.",
        figures,
        checks,
    )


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
    per_point = binom.pmf(visits, rows, 1 / _POINTS) @ _mean_abs_sign_sum(visits) / 2
    return float(_POINTS * per_point / rows)


@finding(
    name="W11",
    where="Eq. 3, Theorem 3",
    summary="The complexity term ignores the split of the labels",
    printed="The weighted empirical risk has the complexity term 2 Rad_m, for m labels in all.",
    problem="At alpha = 1 only the target's labels are used, however many the source has.",
    repair="Use 2 alpha Rad_T + 2 (1 - alpha) Rad_S, each for the losses against that domain's "
    "labels at its own sample size, and scale the deviation term by the loss's range.",
    statements=("report-eq-3", "report-theorem-3"),
)
def few_target_labels() -> Evidence:
    few = 100
    setting = _setting(1, few) | {
        "rad_m": _all_functions_complexity(_LABELS),
        "rad_target": _all_functions_complexity(few),
    }
    least, most = 1 - few / _POINTS, 1 - 1 / _POINTS
    printed = [total(f"report-{x}-printed", **setting) for x in ("eq-3", "theorem-3")]
    repaired = [total(f"report-{x}", **setting) for x in ("eq-3", "theorem-3")]
    return evidence(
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
        {
            "both printed bounds are exceeded on every sample": least > max(printed),
            "both repaired bounds hold on every sample": most <= min(repaired),
        },
    )


@finding(
    name="W12",
    where="Eq. 2, 3, Theorem 3",
    summary="alpha and beta change sides",
    printed="alpha weights the target in the empirical risk and the source in its expectation. "
    "beta m counts the target's labels there, and the source's in Theorem 3.",
    problem="Read literally, Eq. 2 at alpha = 1 equates the two risks, and Theorem 3 divides each "
    "weight by the other domain's count. This looks like a slip of notation.",
    repair="Let alpha and beta both refer to the target.",
    statements=("report-eq-2", "report-eq-3", "report-theorem-3"),
)
def swapped_shares() -> Evidence:
    setting = _setting(1, 100)
    literal = total("report-eq-3-printed", **setting | {"beta": 1 - setting["beta"]})
    repaired = total("report-eq-3", **setting)
    deviations = np.abs(np.arange(101) / 100 - 0.5)
    literal_failure, repaired_failure = (
        float(binom.pmf(np.arange(101), 100, 0.5) @ (deviations > bound))
        for bound in (literal, repaired)
    )
    return evidence(
        "A single hypothesis errs with probability 1/2. Of a million labels, 100 are the "
        "target's; alpha = 1 and delta = 0.05. The probabilities are binomial sums.",
        {
            "deviation term, beta the source's share": literal,
            "deviation term, beta the target's share": repaired,
            "failure probability of the first": literal_failure,
            "failure probability of the second": repaired_failure,
        },
        {
            "the literal reading fails more often than delta": literal_failure > 0.05,
            "the repaired reading does not": repaired_failure <= 0.05,
        },
    )


@finding(
    name="W13",
    where="Eq. 2, Theorem 3",
    summary="The loss must be symmetric",
    printed="Both hold for any bounded loss with the triangle inequality.",
    problem="Theorem 2 bounds the target risk by the source risk. Eq. 2 also needs the reverse, "
    "for which the arguments of the loss in lambda are in the wrong order.",
    repair="Require a symmetric loss, as both of the report's examples are.",
    statements=("report-eq-2", "report-theorem-3"),
)
def one_sided_loss() -> Evidence:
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
    return evidence(
        "Both domains put mass 0.6 and 0.4 on two points, labelled (0, 0) on the source and (1, 0) "
        "on the target. The class is {(1, 0), (0, 1)} and alpha = 0. With half a million source "
        "labels the minimiser is all but surely (0, 1); d_hat is taken at its limit, 0.",
        {
            "excess risk, loss max(h - f, 0)": excess,
            "its printed bound": printed,
            "excess risk, loss |h - f|": symmetric_excess,
            "its repaired bound": repaired,
        },
        {
            "the one-sided loss exceeds the printed bound": excess > printed,
            "the symmetric loss meets the repaired bound": symmetric_excess <= repaired,
        },
    )


@finding(
    name="W14",
    where="Section 2.3",
    summary="The example's constants are too small",
    printed="lambda <= D/(3 sqrt(d)) for D = |w_S - w_T|, and a bound with 4 B_w/sqrt(m), 2 "
    "B_w/sqrt(n) and sqrt(log(2/delta)/(2n)).",
    problem="The infimum in the line before is D/(2 sqrt(d)). The three terms are half of what "
    "Theorem 3 gives with Rad <= 2 B_w/sqrt(n), and the bound inherits W11 and W12. The scan puts "
    "lambda under a root, which we take for a fault of scanning.",
    repair="lambda is exactly D/sqrt(2 pi d). Put it into the repaired Theorem 3, with Rad_S <= "
    "B_w/sqrt(m_S) and Rad_T <= B_w/(2 sqrt(m_T)).",
    statements=("report-example-lambda", "report-example"),
)
def joint_risk() -> Evidence:
    columns = 2
    inputs = np.random.default_rng(14).normal(scale=columns**-0.5, size=(2, _DRAWS))
    source, target = np.abs(inputs[0]).mean(), np.abs(inputs[1] / 2).mean()
    # Both risks grow with the distance from w, so the best w lies between w_S and w_T.
    simulated = min(share * source + (1 - share) * target for share in np.linspace(0, 1, 11))
    printed, repaired = both_totals("report-example-lambda", distance=1, d=columns)

    # One target label leaves the direction at right angles to its row free.
    free_risk = float(np.minimum(np.abs(inputs[1] / 2) * 0.5, 1).mean())
    setting = {"alpha": 1, "delta": 0.05, "radius": 0.5, "distance": 0, "d": columns, "d_hat": 0}
    setting |= {"m_target": 1, "m_source": 10**6 - 1, "m": 10**6, "beta": 1 - 1e-6, "n": 10**6}
    printed_bound, repaired_bound = both_totals("report-example", **setting, best_risk=0)
    return evidence(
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
        {
            "lambda exceeds its printed bound": simulated > 1.01 * printed,
            "it is within 1% of the repaired value": abs(simulated / repaired - 1) < 0.01,
            "only the repaired final bound holds": printed_bound < free_risk <= repaired_bound,
        },
    )


@finding(
    name="G8",
    where="Section 2.3",
    summary="Gaussian inputs make the loss unbounded",
    printed="Theorem 3 is applied to the loss |w'x - y|/B on Gaussian inputs.",
    problem="Its proof uses McDiarmid's inequality, which needs a bounded loss.",
    repair="Clip the loss at 1, as our record does, or require |x| <= B and recompute lambda.",
    statements=("report-example",),
)
def unbounded_loss() -> Evidence:
    columns = 2
    losses = np.abs(np.random.default_rng(8).normal(scale=columns**-0.5, size=_DRAWS))
    share, exact = float(np.mean(losses > 1)), float(2 * norm.sf(math.sqrt(columns)))
    return evidence(
        "The loss between two opposite weights of norm 1/2, on 200000 source rows with d = 2.",
        {"share of losses above 1": share, "its probability": exact, "largest loss": losses.max()},
        {
            "the loss leaves even a range of length 2": losses.max() > 2,
            "the share is within 0.005 of the Gaussian tail": abs(share - exact) < 0.005,
        },
    )


@finding(
    name="W15",
    where="Eq. 5",
    summary="The squared bias lacks the variance's 1/n",
    printed="Bias^2 = sum tau_i lambda^2 gamma_i^2/(tau_i + lambda)^2, for the eigenvalues tau of "
    "X'X.",
    problem="This sums over the rows, while Eq. 6 averages. Both would be right if Eq. 4 averaged "
    "its squared errors and tau belonged to X'X/n.",
    repair="Divide by n, and take the coefficients in the eigenbasis of X'X.",
    statements=("report-eq-5", "report-eq-6"),
)
def ridge_error() -> Evidence:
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
    return evidence(
        "One Gaussian design of 50 rows and 5 columns, lambda = 10, and 20000 draws of unit noise.",
        {"error, simulated": simulated, "printed sum": printed, "repaired sum": repaired},
        {
            "the printed sum is over ten times the error": printed > 10 * simulated,
            "the repaired sum is within 2% of it": abs(repaired / simulated - 1) < 0.02,
        },
    )
