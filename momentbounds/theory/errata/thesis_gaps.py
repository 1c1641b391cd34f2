"""Gaps in the thesis's proofs and in its worked example."""

import math

import numpy as np

from momentbounds.core.arrays import Floats
from momentbounds.core.bound import Bound
from momentbounds.metrics.atomic import levy_distance
from momentbounds.metrics.discrete import Discrete, sorted_atoms
from momentbounds.numeric.quadrature import legendre_basis
from momentbounds.symbolic.catalogue import statement
from momentbounds.symbolic.constants import class_limits
from momentbounds.symbolic.zolotarev import CMD_C_L, M_L, MOMENT_C_L, c_z
from momentbounds.theory.errata.finding import Evidence, evidence, finding, known
from momentbounds.theory.lemma_3_9 import verify_lemma_3_9

_EXAMPLE = {"m": 5, "r": 5, "c": 5, "c_r": 10, "delta": 0.2, "d": 5, "vc": 6, "k": 6.3e9}
_PRINTED_COEFFICIENT, _PRINTED_THRESHOLD = 2.96e8, 6.7e-12


def _worked_example(name: str = "theorem-3.2-example", /, **changes: float) -> Bound:
    """A form of Theorem 3.2 at the inputs of Section 4.4.1."""
    return statement(name).evaluate(**(_EXAMPLE | changes))


def _uniform_moment_errors(samples: int, k: int, m: int) -> Floats:
    """The Legendre moments of seeded uniform samples, a row each. Their true values are 0."""
    x = np.random.default_rng(0).random(samples * k)
    return np.asarray(legendre_basis(x, m).reshape(samples, k, m).mean(axis=1))


@finding(
    name="G1",
    where="Lemma 3.11",
    summary="delta is spent on each of two samples",
    printed="Eqs. 3.40 to 3.42 hold together with probability at least 1 - delta.",
    problem="The proof applies Corollary 2.3 to each sample with the whole of delta. That gives 1 "
    "- 2 delta, or (1 - delta)^2 for independent samples. Markov's inequality is generous here, "
    "and we know no counterexample.",
    repair="Put delta/2 for delta in the sample size and in Eqs. 3.40 and 3.41.",
    statements=("lemma-3.11", "lemma-3.11-printed", "lemma-3.11-fits"),
)
def two_samples() -> Evidence:
    delta, m, k = 0.2, 5, 100
    tight, halved = (1 - delta) ** 2, (1 - delta / 2) ** 2
    squared = np.sum(_uniform_moment_errors(2000, k, m) ** 2, axis=1)
    seen = float(np.mean(squared.reshape(-1, 2).max(axis=1) <= m / (k * delta)))
    return evidence(
        "delta = 0.2. First two independent errors at which Markov's inequality is tight, then "
        "1000 pairs of uniform samples with k = 100 and m = 5.",
        {
            "both errors small, if Markov is tight": tight,
            "the same with delta/2": halved,
            "both errors small, uniform samples": seen,
            "mean squared error over m/k": float(squared.mean()) * k / m,
        },
        {
            "the step used on each sample does not give 1 - delta": tight < 1 - delta,
            "with delta/2 it does": halved >= 1 - delta,
            "uniform samples are no counterexample": seen >= 1 - delta,
        },
    )


@finding(
    name="G2",
    where="Theorem 3.2",
    summary="delta is spent on 2d + 1 events",
    printed="The bound on the target risk holds with probability at least 1 - delta.",
    problem="The proof needs the VC event and one event for each of the 2d marginals, and allows "
    "each to fail with probability delta. That gives 1 - (2d + 1) delta. We know no "
    "counterexample.",
    repair="Use delta/(2d + 1) for each event, and keep Lemma 3.11's factor e^-c. Sharper: apply "
    "Markov's inequality once, to the sum of all squared moment errors. With G3, that proves the "
    "theorem as printed whenever 4d <= e^((3m-6)/2).",
    statements=("theorem-3.2", "theorem-3.2-example", "theorem-3.2-union", "theorem-3.2-sharper"),
)
def many_events() -> Evidence:
    printed = _worked_example()
    union, sharper = _worked_example("theorem-3.2-union"), _worked_example("theorem-3.2-sharper")
    spent = (2 * _EXAMPLE["d"] + 1) * _EXAMPLE["delta"]
    figures = {"failure probability that the proof spends": spent}
    for name, bound in {"printed": printed, "union bound": union, "sharper": sharper}.items():
        figures[f"sampling terms, {name}"] = known(bound.slack)
        figures[f"least k, {name}"] = known(bound.condition("sample size").right)
    for m in range(3, 7):
        figures[f"columns covered at m = {m}"] = math.floor(math.exp(class_limits(m)[0]) / 4)
    return evidence(
        "The example of Section 4.4.1: m = r = 5, c = 5, c_r = 10, 5 columns, VC dimension 6, "
        "k = 6.3e9 and delta = 0.2. The columns covered refer to the class of Definition 3.2.",
        figures,
        {
            "the printed proof leaves no probability here": spent >= 1,
            "both repairs apply": union.applies and sharper.applies,
            "both give less than the printed form, so the example stands": (
                known(sharper.slack) <= known(union.slack) <= known(printed.slack)
            ),
        },
    )


def _symmetrised_term(k: float, vc: float, delta: float) -> float:
    log_growth = vc * math.log(2 * math.e * k / vc)
    return 1 / (2 * math.sqrt(k)) + math.sqrt(2 * (log_growth + math.log(2 / delta)) / k)


@finding(
    name="G3",
    where="Theorem 3.2",
    summary="The VC term is not that of Theorem 2.7",
    printed="The VC term is sqrt(4 (V log(2ek/V) + log(4/delta))/k), by Theorem 2.7.",
    problem="Theorem 2.7 has the factor 8 under the root, so it does not give this term.",
    repair="The term is valid all the same. Symmetrising with Cantelli's inequality gives 1/(2 "
    "sqrt k) + sqrt(2 (log S(2k) + log(2/delta))/k) for labels in [0, 1], which is smaller even at "
    "delta/2.",
    statements=("theorem-2.7", "theorem-3.2", "theorem-3.2-example"),
)
def vc_terms() -> Evidence:
    def printed(**changes: float) -> float:
        return known(_worked_example(**changes).term("VC").value)

    cited = known(statement("theorem-2.7").evaluate(k=6.3e9, vc=6, delta=0.2).slack)
    largest = max(
        _symmetrised_term(k, vc, delta / 2) / printed(k=k, vc=vc, delta=delta)
        for vc in (1, 1000)
        for k in (vc, 1e12)
        for delta in (1e-9, 0.999)
    )
    return evidence(
        "k = 6.3e9, VC dimension 6 and delta = 0.2; then the corners of a grid with VC dimension "
        "1 to 1000, k from there to 1e12, and delta from 1e-9 to 0.999.",
        {
            "printed term": printed(),
            "term of Theorem 2.7": cited,
            "symmetrised term at delta/2": _symmetrised_term(6.3e9, 6, 0.1),
            "largest symmetrised over printed": largest,
        },
        {
            "the printed term is below the one that it cites": printed() < cited,
            "it is above the symmetrised term, and so valid": largest < 1,
        },
    )


@finding(
    name="G4",
    where="Section 4.4.1",
    summary="The CMD's coefficient and threshold lose sqrt(s)",
    printed="Eq. 4.17 has the term 2.96e8 cmd_5, provided that cmd_5 <= 6.7e-12.",
    problem="The section finds C_cmd <= 3.5e6 sqrt(s), but both figures use 3.5e6 alone, and the "
    "threshold is rounded upward. The scan could have lost one root, but the figure recurs where s "
    "= 5 is put in.",
    repair="The argument gives 2.955e8 sqrt(s) and 6.672e-12/sqrt(s). At s = 5 the printed figures "
    "are true even so: expanding each Legendre polynomial about the mean, as S2 does, gives a far "
    "smaller C_cmd.",
    statements=("eq-4.17", "eq-4.17-printed", "corollary-4.2", "s2"),
)
def lost_root() -> Evidence:
    example = _worked_example()
    slope = known(example.term("moment gap").coefficient)
    threshold = known(example.condition("moment threshold").right)
    one, five = (statement("corollary-4.2").evaluate(m=5, d=s).constants["C_cmd"] for s in (1, 5))
    # S2 bounds the l2 norm of the 25 moment differences, and Cauchy-Schwarz their l1 norm.
    direct = math.sqrt(25) * statement("s2").evaluate(m=5, r=5, c=5, c_r=10).constants["K_m"]
    return evidence(
        "The example's m = r = 5, c = 5 and c_r = 10, with s = 1 and with its own s = 5.",
        {
            "coefficient, s = 1": slope * one,
            "coefficient, s = 5": slope * five,
            "threshold, s = 1": threshold / one,
            "threshold, s = 5": threshold / five,
            "coefficient by S2, s = 5": slope * direct,
            "threshold by S2, s = 5": threshold / direct,
        },
        {
            "the printed coefficient covers s = 1, but not s = 5": (
                slope * one <= _PRINTED_COEFFICIENT < slope * five
            ),
            "the printed threshold is above both": threshold / one < _PRINTED_THRESHOLD,
            "the direct expansion justifies both printed figures": (
                slope * direct <= _PRINTED_COEFFICIENT and threshold / direct >= _PRINTED_THRESHOLD
            ),
        },
    )


def _expected_gap(k: float, moments: int) -> float:
    """Each difference of orthonormal moments is about normal, with variance 2/k."""
    return moments * math.sqrt(2 / k) * math.sqrt(2 / math.pi)


@finding(
    name="G5",
    where="Section 4.4.1",
    summary="g is fixed in advance, and the premise is rarely met",
    printed="Given a small enough moment gap, Eq. 4.17 holds with probability 0.8. The section "
    "offers this as an application to the method of Algorithm 4.1.",
    problem="The argument covers a g chosen before the samples, while the algorithm trains g on "
    "them. For a fixed g, sampling noise alone practically always exceeds the threshold at this k. "
    "The probability belongs to the whole implication, and is not conditional on the premise.",
    repair="Evaluate the bound on fresh samples, and take a larger k or a bound without a "
    "threshold, such as S4.",
    statements=("theorem-3.2-example", "s4"),
)
def rare_premise() -> Evidence:
    k, moments = 6.3e9, 25
    threshold = known(_worked_example().condition("moment threshold").right)
    expected = _expected_gap(k, moments)
    # The volume of the l1 ball times the peak of the normal density.
    chance = (2 * threshold / math.sqrt(4 * math.pi / k)) ** moments / math.factorial(moments)
    source, target = _uniform_moment_errors(2000, 100, 5).reshape(2, -1, moments)
    ratio = float(np.abs(source - target).sum(axis=1).mean()) / _expected_gap(100, moments)
    return evidence(
        "p = q uniform on 5 columns, m = 5 and k = 6.3e9, in the normal approximation. It is "
        "checked on 200 pairs of samples with k = 100.",
        {
            "moment threshold": threshold,
            "expected moment gap": expected,
            "approximate chance of the premise, at most": chance,
            "simulated over expected gap at k = 100": ratio,
        },
        {
            "the expected gap is over ten times the threshold": expected > 10 * threshold,
            "the approximation matches the simulation to 5%": abs(ratio - 1) < 0.05,
        },
    )


@finding(
    name="G6",
    where="Lemma 3.1, Corollary 4.1",
    summary="The constants C_L and M_L cannot be evaluated",
    printed="There are constants such that a Levy distance L <= M_L bounds the moment gap and the "
    "CMD by C_L L^(1/(2m+2)). The scan of Corollary 4.1 reads m+2 for 2m+2.",
    problem="The argument is sound, and claims only that the constants exist. Both rest on the "
    "constant C_Z of Theorem 2.5, which has no known value, so they give no number.",
    repair="On [0, 1], shifting the distribution function gives linear bounds without a threshold, "
    "which imply both statements: W <= 2L for the Wasserstein distance, (n+1) L for the n-th raw "
    "moments, and cmd_m <= 2 (m^2 + m - 1) L.",
)
def linear_bounds() -> Evidence:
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
    return evidence(
        "The constants derived along the printed proof; then 200 random pairs of distributions on "
        "11 points of [0, 1], with m = 5.",
        {f"largest {n} over its bound": float(x) for n, x in zip(names, largest, strict=True)},
        {
            "C_L and M_L depend on the unknown C_Z": (
                all(each.definition.has(c_z) for each in (MOMENT_C_L, CMD_C_L, M_L))
            ),
            "the linear bounds hold for every pair": largest.max() <= 1,
        },
    )


@finding(
    name="G7",
    where="Theorem 5.2",
    summary="The change of variables needs a binary f",
    printed="The risk of f against the labels averaged over each fibre of g equals the risk of "
    "f(g) against the labels. Eq. 5.13 defines eps by KL(N, p).",
    problem="For f with values inside (0, 1), averaging the labels can lower the risk. Also, KL(N, "
    "p) is infinite whenever p has bounded support, which makes the bound vacuous there.",
    repair="The theorem stands. Compare f(g) with h(g) for the best h by the triangle inequality: "
    "risk_q <= risk_p + TV + lambda*, with the TV of the latent distributions. Pinsker's "
    "inequality allows either direction of the KL, so eps may use KL(p, N), the entropy gap.",
    statements=("theorem-5.2",),
)
def change_of_variables() -> Evidence:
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
    return evidence(
        "f = 1/2 on a fibre of g whose labels are half 0 and half 1. Then 20,000 random problems "
        "with 3 fibres of 2 points and 4 functions. Last, a uniform p and its normal N.",
        {
            "risk against the averaged label": latent,
            "risk against the labels": original,
            "least margin of the repaired step": margin,
            "mass of N where p = 0": outside,
            "KL(p, N)": math.log(2 * math.pi * math.e / 12) / 2,
        },
        {
            "the two risks that the proof equates differ": latent < original,
            "the repaired step holds in every problem": margin >= 0,
            "N has mass where p has none, so KL(N, p) is infinite": outside > 0,
        },
    )


@finding(
    name="G9",
    where="Lemma 3.9",
    summary="The induction leaves m = 8 unchecked",
    printed="Eqs. 3.29-3.31 are checked for m = 2 to 7. The induction then assumes them at some m "
    ">= 8 and derives them at m + 1.",
    problem="Neither part establishes m = 8, on which all later orders rest. The induction cannot "
    "start at 7 instead: its step for Eq. 3.30 needs 2e (m+1) sqrt(m-1) / ((m+2) sqrt(m)) >= "
    "e^(3/2), which narrowly fails there.",
    repair="The lemma is true and no constant changes. Check m = 8 directly, along with m = 2 to "
    "7.",
    statements=("lemma-3.9",),
)
def missing_base_case() -> Evidence:
    proof = verify_lemma_3_9()
    ratios = {(case.claim, case.m): case.ratio for case in proof.cases}
    at_8 = [case for case in proof.cases if case.m == 8 and case.claim.startswith("Eq.")]
    return evidence(
        "Each inequality as its left side over its right, with Eq. 3.30 exponentiated first: in "
        "interval arithmetic for m = 2 to 8, then symbolically from m to m + 1 for all m >= 8.",
        {
            "growth of Eq. 3.30's ratio from m = 7 to 8": (
                ratios["Eq. 3.30", 8] / ratios["Eq. 3.30", 7]
            ),
            **{f"ratio of {case.claim} at m = 8": case.ratio for case in at_8},
        },
        {
            "the step from 7 to 8 fails for Eq. 3.30": "Eq. 3.30" in proof.steps_failing_at_7,
            "the three inequalities hold at m = 8": all(case.holds for case in at_8),
            "with that case added, the lemma holds for all m >= 2": proof.verified,
        },
    )
