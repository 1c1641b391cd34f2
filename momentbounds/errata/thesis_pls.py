"""Findings about domain-invariant partial least squares, DIPALS (Section 5.2 of the thesis)."""

import numpy as np
from scipy.optimize import brentq

from momentbounds.errata.finding import Check, Evidence, Finding
from momentbounds.numeric.floats import Floats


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


def _not_the_minimiser() -> Evidence:
    source, y, gamma = _cross(1, 1), np.array([3.0, -3, 3, -3]), 10
    penalty = _penalty(source, _cross(1, 2))

    def objective(w: Floats) -> float:
        return float(np.sum((source - np.outer(y, w)) ** 2) + gamma * w @ penalty @ w)

    def stationary(nu: float) -> Floats:
        return np.asarray(np.linalg.solve(gamma * penalty + nu * np.eye(2), source.T @ y))

    # Lambda is singular here, so the length falls from infinity at nu = 0 to at most 1 at |X'y|.
    nu = brentq(lambda nu: np.linalg.norm(stationary(nu)) - 1, 1e-6, np.linalg.norm(source.T @ y))
    printed, repaired = (
        objective(_printed_direction(source, y, penalty, gamma)),
        objective(stationary(nu)),
    )
    angles = np.linspace(0, 2 * np.pi, 3600, endpoint=False)
    searched = min(map(objective, np.column_stack([np.cos(angles), np.sin(angles)])))
    return Evidence(
        "Xp has the rows +-(1, 0) and +-(0, 1), Xq has +-(1, 0) and +-(0, 2), y = (3, -3, 3, -3) "
        f"and gamma = {gamma}.",
        {
            "objective at Eq. 5.18": printed,
            "objective at the repaired direction": repaired,
            f"least objective over {len(angles)} unit vectors": searched,
        },
        (
            Check("another unit vector beats Eq. 5.18", searched < printed - 1e-9),
            Check("none beats the repaired direction", repaired <= searched + 1e-9),
        ),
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


def _not_orthogonal() -> Evidence:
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
    return Evidence(
        "Xp has the rows +-(1, 0) and +-(0, 2), Xq has +-(2, 0) and +-(0, 1), y = (1, -1, 1, -1) "
        "and gamma = 1. A has the columns a1 and a2. The variances are those of component 2.",
        {
            "|a1' a2|": overlap,
            "variance gap of the deflated scores": deflated,
            "regulariser w' Lambda w": regulariser,
            "variance gap of Xp a2 and Xq a2": projected,
            "repaired bound a2' Lambda a2": repaired,
        },
        (
            Check("A is not orthogonal", overlap > 1e-9),
            Check("Xp A gives the source scores", np.allclose(source @ a, source_scores)),
            Check(
                "Xq A does not give the target scores", not np.allclose(target @ a, target_scores)
            ),
            Check(
                "the regulariser bounds only the deflated gap",
                deflated - 1e-9 <= regulariser < projected - 1e-9,
            ),
            Check("the repaired bound holds", projected <= repaired),
        ),
    )


FINDINGS = (
    Finding(
        name="W7",
        paper="thesis",
        where="Eq. 5.18",
        summary="The DIPALS direction does not minimise Eq. 5.15",
        printed="Eq. 5.18, divided by its length, is the unique minimiser of "
        "|Xp - y w'|^2 + gamma w' Lambda w over unit vectors w (Eq. 5.15).",
        problem="Eq. 5.18 is the minimiser without the constraint. Scaling it to length 1 does "
        "not in general give the minimiser on the sphere.",
        repair="Take w = (gamma Lambda + nu I)^-1 Xp' y, with nu > -gamma lambda_min(Lambda) such "
        "that |w| = 1. If there is no such nu, take the limit at that end and add an eigenvector "
        "of lambda_min to reach length 1. Or keep Eq. 5.18 as the definition of the method, "
        "without the claim that it is optimal.",
        evidence=_not_the_minimiser,
    ),
    Finding(
        name="G10",
        aliases=("W8",),
        paper="thesis",
        where="Eq. 5.22",
        summary="DIPALS aims at an orthogonal A, and need not reach one",
        printed="Sections 5.2.3 and 5.2.4 aim at an orthogonal A under which Xp A and Xq A have "
        "similar covariances, and Eq. 5.22 gives A = W (P'W)^-1.",
        problem="Eq. 5.22 is a correct formula, but nothing shows that it meets the aim. The "
        "source scores Xp A are orthogonal, and the columns of A need not be. The target is also "
        "deflated with its own loadings, so from component 2 on its scores are not Xq A. The "
        "bound on Eq. 5.24 is true, but it covers the deflated scores, not Xq A.",
        repair="Where orthogonality matters, take an orthonormal basis of the columns of A, "
        "which allows the same linear predictors. For a column a, bound the variance gap of "
        "Xp a and Xq a by a' Lambda a, with Lambda from the data before deflation.",
        evidence=_not_orthogonal,
    ),
)
