"""Findings about the thesis: what is false as printed, and an aim that DIPALS misses."""

import math
from collections.abc import Callable
from fractions import Fraction
from itertools import count

import numpy as np
from scipy.optimize import brentq
from scipy.special import expit, softmax
from scipy.stats import binom

from momentbounds.core.arrays import Floats
from momentbounds.metrics.distributions import Factor, Law
from momentbounds.metrics.joint import coral, polynomial_metric, power_kernel_mmd
from momentbounds.theory.errata.finding import Evidence, evidence, finding, total


@finding(
    name="W1",
    where="Theorem 2.10",
    summary="The divergence is taken over the wrong class",
    printed="The target risk is at most the empirical source risk, plus half the empirical "
    "F-divergence of Eq. 2.53, plus lambda* and two sampling terms.",
    problem="The argument needs the divergence of the class of disagreements, F xor F. Two samples "
    "can look alike to each classifier of F and still differ in where two of them disagree. The "
    "thesis does not define F xor F, so the scan is unlikely to be the cause.",
    repair="Replace the divergence by the largest gap between the samples in how often two "
    "classifiers of F disagree, and the sampling terms by three times that of Theorem 2.7 at "
    "delta/3.",
    statements=("theorem-2.10", "theorem-2.10-printed"),
)
def wrong_divergence() -> Evidence:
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
    return evidence(
        "On [-1, 1]^2 let f = 1[x1 > 0], h = 1[x2 > 0] and F = {f, 1-f, h, 1-h}, of VC dimension "
        "2. p is uniform on quadrants I and III, q on II and IV, and h labels both. So f has "
        f"source risk 0, and lambda* = 0. We draw {draws} pairs of samples with k = {k:,} and "
        f"take delta = {delta}.",
        {
            "target risk of f": risk,
            "largest printed bound": printed,
            "smallest repaired bound": repaired,
        },
        {
            "the printed bound is exceeded in every draw": printed < risk,
            "the repaired bound holds in every draw": risk <= repaired,
        },
    )


def _sample_complexity(label: float, eps: float, delta: float) -> int:
    """Definition 2.14 for a constant classifier, under a fair choice of `label` or 1 - `label`."""
    for k in count(1):
        heads = np.arange(k + 1)
        risks = (heads * label + (k - heads) * (1 - label)) / k
        if binom.pmf(heads, k, 0.5) @ (np.abs(risks - 0.5) > eps + 1e-12) <= delta:
            break
    return k


@finding(
    name="W2",
    where="Theorem 2.8",
    summary="The lower bound holds only in the worst case",
    printed="For a given density p and labelling l, the sample complexity is at least C1 (VC + "
    "log(1/delta)) / eps^2.",
    problem="With l = 1/2, every binary classifier has loss 1/2 everywhere, so one row gives its "
    "exact risk for every eps. No positive C1 fits, and C1 = 0 says nothing. The upper bound is "
    "unaffected.",
    repair="State the lower bound for the worst case over p and l, with a positive real C1.",
    statements=("theorem-2.8-lower", "theorem-2.8-lower-printed"),
)
def fixed_distribution() -> Evidence:
    delta, coarse, fine = 0.05, 0.1, 0.05
    constant, balanced = (
        {eps: _sample_complexity(label, eps, delta) for eps in (coarse, fine)} for label in (0.5, 1)
    )
    growth = math.log(balanced[fine] / balanced[coarse], coarse / fine)
    return evidence(
        f"The two constant classifiers, p uniform on [-1, 1] and delta = {delta}. k is the exact "
        "sample complexity of Definition 2.14, from the binomial distribution.",
        {
            **{f"k for l = 1/2 at eps = {eps}": k for eps, k in constant.items()},
            **{f"k for l = 1[x > 0] at eps = {eps}": k for eps, k in balanced.items()},
        },
        {
            "for l = 1/2, one row is enough at each eps": set(constant.values()) == {1},
            "for the harder labels, k grows about as 1/eps^2": round(growth) == 2,
        },
    )


def _affine(moments: list[Fraction], scale: Fraction, shift: Fraction) -> list[Fraction]:
    """The raw moments of scale X + shift, from those of X. Both start at order 0."""
    scaled = [scale**j * moment for j, moment in enumerate(moments)]
    return [
        Fraction(sum(math.comb(n, j) * scaled[j] * shift ** (n - j) for j in range(n + 1)))
        for n in range(len(moments))
    ]


def _distances(p: list[Fraction], q: list[Fraction]) -> dict[str, Fraction]:
    """The six distances of Section 4.6.1."""
    gaps = [abs(a - b) for a, b in zip(p, q, strict=True)]
    central_p, central_q = (_affine(each, Fraction(1), -each[1]) for each in (p, q))
    distances = {f"dP{n}": gaps[n] for n in (1, 2, 4)}
    for n in (2, 4):
        square = sum(math.comb(n, j) * gaps[j] ** 2 for j in range(n + 1))
        distances[f"MMD^2 of degree {n}"] = Fraction(square)
    central = sum(abs(a - b) for a, b in zip(central_p, central_q, strict=True))
    return distances | {"cmd4": gaps[1] + central}


@finding(
    name="W5",
    where="Section 4.6.1",
    summary="Four figures are slightly off; the conclusion stands",
    printed="MMD^2(p, qL) < 0.00025 for the kernel of degree 2 and < 0.004 for degree 4. Also "
    "dP1(p, qR) > 0.02 and cmd4(p, qR) < 0.02.",
    problem="Both MMD figures are rounded down, so they are not upper bounds. The other two "
    "distances equal 0.02; the scan may have turned weak signs into strict ones.",
    repair="Write < 0.00026, < 0.0043 and = 0.02. Every comparison of qL with qR stands, and so "
    "does the point of the example.",
)
def over_penalisation() -> Evidence:
    shape, beta = Fraction("0.4"), [Fraction(1)]
    for n in range(4):
        beta.append(beta[-1] * (shape + n) / (2 * shape + n))
    normal = [Fraction(moment) for moment in (1, 0, 1, 0, 3)]
    source = _affine(beta, Fraction("0.8"), Fraction("0.1"))
    left = _distances(source, _affine(normal, Fraction("0.27"), Fraction("0.5")))
    right = _distances(source, _affine(beta, Fraction("0.8"), Fraction("0.12")))
    square, quartic = left["MMD^2 of degree 2"], left["MMD^2 of degree 4"]
    return evidence(
        "p is the law of 0.8 Y + 0.1 with Y ~ Beta(0.4, 0.4), qR is p moved by 0.02, and qL is "
        "normal with mean 0.5 and standard deviation 0.27. The arithmetic is exact.",
        {
            f"{name} to {target}": float(distances[name])
            for name in left
            for target, distances in (("qL", left), ("qR", right))
        },
        {
            "degree 2: MMD^2 to qL lies between 0.00025 and 0.00026": (
                Fraction("0.00025") < square < Fraction("0.00026")
            ),
            "degree 4: MMD^2 to qL lies between 0.004 and 0.0043": (
                Fraction("0.004") < quartic < Fraction("0.0043")
            ),
            "dP1 and cmd4 to qR are exactly 0.02": (
                right["dP1"] == right["cmd4"] == Fraction("0.02")
            ),
            "cmd4 alone puts qR nearer, as the thesis says": (
                [name for name in left if right[name] <= left[name]] == ["cmd4"]
                and right["cmd4"] < left["cmd4"]
            ),
        },
    )


def _correlated_signs(correlation: float) -> Law:
    """Two fair signs, so the means are 0 and the variances 1."""
    corners = np.array([[1.0, 1], [-1, -1], [1, -1], [-1, 1]])
    return [Factor(corners, (1 + correlation * corners.prod(axis=1)) / 4)]


@finding(
    name="W6",
    where="Remark on Theorem 4.1",
    summary="The CMD's second term is not the Frobenius norm",
    printed="The order-2 term of the CMD is the Frobenius norm of the difference between the "
    "covariance matrices.",
    problem="The vector of Eq. 4.1 lists each monomial once, whereas the Frobenius norm counts "
    "each covariance off the diagonal twice. The norm is between 1 and sqrt(2) times the term. "
    "Theorem 4.1 itself is unaffected.",
    repair="Weight each monomial by the root of its multinomial coefficient, which gives (x1^2, "
    "sqrt(2) x1 x2, x2^2) in two dimensions.",
)
def frobenius() -> Evidence:
    p, q = _correlated_signs(0), _correlated_signs(0.5)
    term, frobenius = polynomial_metric(p, q, 2, central=True), coral(p, q)
    weighted = power_kernel_mmd(p, q, 2)
    return evidence(
        "Two coordinates with mean 0 and variance 1, with correlation 0 under p and 0.5 under q.",
        {
            "order-2 term of the CMD": term,
            "Frobenius norm": frobenius,
            "order-2 term with weighted monomials": weighted,
        },
        {
            "the term is not the Frobenius norm": not math.isclose(term, frobenius),
            "the weighted term is": math.isclose(weighted, frobenius),
        },
    )


def _central_differences(loss: Callable[[], float], weights: Floats) -> Floats:
    """The gradient of `loss`, which reads `weights`; each entry is moved and put back."""
    step, gradient = 1e-5, np.zeros_like(weights)
    for index, value in np.ndenumerate(weights):
        weights[index] = value + step
        above = loss()
        weights[index] = value - step
        gradient[index] = (above - loss()) / (2 * step)
        weights[index] = value
    return gradient


@finding(
    name="W3",
    where="Eq. 2.86",
    summary="Three gradients use the output, not the hidden layer",
    printed="The gradients for W1, b0 and W0 below Eq. 2.86 have the factors f(X) and f(X) (1 - "
    "f(X)), where f is the network's output. (The scan of the b0 line lacks the first f(X); we "
    "read it like the W0 line.)",
    problem="The chain rule puts the hidden layer h = sigm(W0 x + b0) in those places. The printed "
    "shapes fit only if there are as many hidden nodes as classes, and then the values differ. The "
    "gradient for b1 is right.",
    repair="With r = f - y and s = (W1' r) h (1 - h) entry by entry, the gradients for b1, W1, b0 "
    "and W0 are E[r], E[r h'], E[s] and E[s x'].",
)
def gradients() -> Evidence:
    rows, width = 20, 3
    rng = np.random.default_rng(0)
    x, y = rng.normal(size=(rows, 2)), np.eye(width)[rng.integers(width, size=rows)]
    w0, w1 = rng.normal(size=(width, 2)), rng.normal(size=(width, width))
    b0, b1 = rng.normal(size=(2, width))

    def layers() -> tuple[Floats, Floats]:
        hidden = expit(x @ w0.T + b0)
        return hidden, softmax(hidden @ w1.T + b1, axis=1)

    def loss() -> float:
        return float(-np.sum(y * np.log(layers()[1])) / rows)

    hidden, output = layers()
    weights = {"W1": w1, "b0": b0, "W0": w0}
    reference = {name: _central_differences(loss, each) for name, each in weights.items()}

    def errors(layer: Floats) -> dict[str, float]:
        residual = (output - y) / rows
        back = residual @ w1 * layer * (1 - layer)
        formulas = {"W1": residual.T @ layer, "b0": back.sum(axis=0), "W0": back.T @ x}
        return {name: float(np.abs(formulas[name] - reference[name]).max()) for name in weights}

    printed, repaired = errors(output), errors(hidden)
    return evidence(
        f"A random network with 2 inputs, {width} hidden nodes and {width} classes, on {rows} "
        "rows. Each error is the largest difference from central finite differences.",
        {
            **{f"error of the printed {name} gradient": error for name, error in printed.items()},
            "largest error of the repaired gradients": max(repaired.values()),
        },
        {
            "all three printed gradients are off": min(printed.values()) > 1e-3,
            "the repaired gradients agree": max(repaired.values()) < 1e-8,
        },
    )


def _descend(sign: int, steps: int) -> tuple[float, list[float]]:
    """Where Eq. 2.88 ends on x^2/2, with this sign before the squared step, and each v."""
    decay, eps = 0.95, 1e-6
    x, z, v = 10.0, 0.0, [0.0]
    for _ in range(steps):
        z = decay * z + (1 - decay) * x**2
        step = x * math.sqrt((v[-1] + eps) / (z + eps))
        v.append(decay * v[-1] + sign * (1 - decay) * step**2)
        x -= step
    return x, v[1:]


@finding(
    name="W4",
    where="Eq. 2.88",
    summary="Adadelta subtracts the squared step",
    printed="Adadelta updates its second accumulator by v <- w v - (1 - w) step^2.",
    problem="v is a running mean of squared steps, yet the minus makes it negative from the first "
    "step, so the steps cannot grow. This is one character, and the scan may be at fault. It says "
    "nothing about the code behind the thesis's experiments.",
    repair="v <- w v + (1 - w) step^2, where step = g sqrt(v + eps) / sqrt(z + eps) for the "
    "gradient g, and z <- w z + (1 - w) g^2 as printed.",
)
def adadelta() -> Evidence:
    steps = 2000
    (printed_end, printed_v), (repaired_end, repaired_v) = _descend(-1, steps), _descend(1, steps)
    return evidence(
        f"{steps} steps on x^2/2 from x = 10, with w = 0.95 and eps = 1e-6. The minimum is at 0.",
        {
            "first v with the minus": printed_v[0],
            "last x with the minus": printed_end,
            "last x with a plus": repaired_end,
        },
        {
            "with the minus, the mean of squares is always negative": max(printed_v) < 0,
            "with a plus, it is always positive": min(repaired_v) > 0,
            "the plus ends nearer to the minimum": abs(repaired_end) < abs(printed_end),
        },
    )


def _cross(first: float, second: float) -> Floats:
    """The centred sample with rows +-(first, 0) and +-(0, second)."""
    return np.array([[first, 0], [-first, 0], [0, second], [0, -second]], dtype=np.float64)


def _penalty(source: Floats, target: Floats) -> Floats:
    """Lambda of Eq. 5.16."""
    values, vectors = np.linalg.eigh(np.cov(source.T) - np.cov(target.T))
    return np.asarray(vectors * np.abs(values) @ vectors.T)


def _printed_direction(source: Floats, y: Floats, penalty: Floats, gamma: float) -> Floats:
    """Eq. 5.18, scaled to length 1."""
    w = np.linalg.solve(np.eye(len(penalty)) + gamma * penalty / (y @ y), source.T @ y)
    return np.asarray(w / np.linalg.norm(w))


@finding(
    name="W7",
    where="Eq. 5.18",
    summary="The DIPALS direction does not minimise Eq. 5.15",
    printed="Eq. 5.18, divided by its length, is the unique minimiser of |Xp - y w'|^2 + gamma w' "
    "Lambda w over unit vectors w (Eq. 5.15).",
    problem="Eq. 5.18 is the minimiser without the constraint. Scaling it to length 1 does not in "
    "general give the minimiser on the sphere.",
    repair="Take w = (gamma Lambda + nu I)^-1 Xp' y, with nu > -gamma lambda_min(Lambda) such that "
    "|w| = 1. If there is no such nu, take the limit at that end and add an eigenvector of "
    "lambda_min to reach length 1. Or keep Eq. 5.18 as the definition of the method, without the "
    "claim that it is optimal.",
)
def not_the_minimiser() -> Evidence:
    source, y, gamma = _cross(1, 1), np.array([3.0, -3, 3, -3]), 10
    penalty = _penalty(source, _cross(1, 2))

    def objective(w: Floats) -> float:
        return float(np.sum((source - np.outer(y, w)) ** 2) + gamma * w @ penalty @ w)

    def stationary(nu: float) -> Floats:
        return np.asarray(np.linalg.solve(gamma * penalty + nu * np.eye(2), source.T @ y))

    # Lambda is singular here, so the length falls from infinity at nu = 0 to at most 1 at |X'y|.
    nu = brentq(lambda nu: np.linalg.norm(stationary(nu)) - 1, 1e-6, np.linalg.norm(source.T @ y))
    printed = objective(_printed_direction(source, y, penalty, gamma))
    repaired = objective(stationary(nu))
    angles = np.linspace(0, 2 * np.pi, 3600, endpoint=False)
    searched = min(map(objective, np.column_stack([np.cos(angles), np.sin(angles)])))
    return evidence(
        "Xp has the rows +-(1, 0) and +-(0, 1), Xq has +-(1, 0) and +-(0, 2), y = (3, -3, 3, -3) "
        f"and gamma = {gamma}.",
        {
            "objective at Eq. 5.18": printed,
            "objective at the repaired direction": repaired,
            f"least objective over {len(angles)} unit vectors": searched,
        },
        {
            "another unit vector beats Eq. 5.18": searched < printed - 1e-9,
            "none beats the repaired direction": repaired <= searched + 1e-9,
        },
    )


def _dipals(source: Floats, target: Floats, y: Floats, gamma: float) -> tuple[Floats, ...]:
    """Algorithm 5.2 on centred data: A, the scores of each domain, and each w' Lambda w."""
    steps = []
    for _ in range(source.shape[1]):
        penalty = _penalty(source, target)
        w = _printed_direction(source, y, penalty, gamma)
        t, u = source @ w, target @ w
        loading = t @ source / (t @ t)
        steps.append((w, loading, t, u, w @ penalty @ w))
        source = source - np.outer(t, loading)
        target = target - np.outer(u, u @ target / (u @ u))
        y = y - t * (t @ y) / (t @ t)
    weights, loadings, *rest = (np.array(each).T for each in zip(*steps, strict=True))
    return weights @ np.linalg.inv(loadings.T @ weights), *rest


@finding(
    name="G10",
    where="Eq. 5.22",
    summary="DIPALS aims at an orthogonal A, and need not reach one",
    printed="Sections 5.2.3 and 5.2.4 aim at an orthogonal A under which Xp A and Xq A have "
    "similar covariances, and Eq. 5.22 gives A = W (P'W)^-1.",
    problem="Eq. 5.22 is a correct formula, but nothing shows that it meets the aim. The source "
    "scores Xp A are orthogonal, and the columns of A need not be. The target is also deflated "
    "with its own loadings, so from component 2 on its scores are not Xq A. The bound on Eq. 5.24 "
    "is true, but it covers the deflated scores, not Xq A.",
    repair="Where orthogonality matters, take an orthonormal basis of the columns of A, which "
    "allows the same linear predictors. For a column a, bound the variance gap of Xp a and Xq a by "
    "a' Lambda a, with Lambda from the data before deflation.",
)
def not_orthogonal() -> Evidence:
    source, target = _cross(1, 2), _cross(2, 1)
    a, source_scores, target_scores, regularisers = _dipals(
        source, target, np.array([1.0, -1, 1, -1]), gamma=1
    )

    def variance_gap(first: Floats, second: Floats) -> float:
        return float(abs(first.var(ddof=1) - second.var(ddof=1)))

    second, regulariser = a[:, 1], float(regularisers[1])
    overlap = float(abs(a[:, 0] @ second))
    deflated = variance_gap(source_scores[:, 1], target_scores[:, 1])
    projected = variance_gap(source @ second, target @ second)
    repaired = float(second @ _penalty(source, target) @ second)
    return evidence(
        "Xp has the rows +-(1, 0) and +-(0, 2), Xq has +-(2, 0) and +-(0, 1), y = (1, -1, 1, -1) "
        "and gamma = 1. A has the columns a1 and a2. The variances are those of component 2.",
        {
            "|a1' a2|": overlap,
            "variance gap of the deflated scores": deflated,
            "regulariser w' Lambda w": regulariser,
            "variance gap of Xp a2 and Xq a2": projected,
            "repaired bound a2' Lambda a2": repaired,
        },
        {
            "A is not orthogonal": overlap > 1e-9,
            "Xp A gives the source scores": np.allclose(source @ a, source_scores),
            "Xq A does not give the target scores": not np.allclose(target @ a, target_scores),
            "the regulariser bounds only the deflated gap": (
                deflated - 1e-9 <= regulariser < projected - 1e-9
            ),
            "the repaired bound holds": projected <= repaired,
        },
    )
