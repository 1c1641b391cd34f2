"""Findings about the central moment discrepancy (Chapter 4 of the thesis)."""

import math
from fractions import Fraction

import numpy as np

from momentbounds.errata.finding import Check, Evidence, Finding
from momentbounds.metrics.factors import Factor, Law
from momentbounds.metrics.moment_metrics import coral, polynomial_metric, power_kernel_mmd

_Moments = list[Fraction]
"""The raw moments of order 0 to 4."""


def _affine(moments: _Moments, scale: Fraction, shift: Fraction) -> _Moments:
    """The moments of scale X + shift."""
    return [
        Fraction(
            sum(math.comb(n, j) * scale**j * moments[j] * shift ** (n - j) for j in range(n + 1))
        )
        for n in range(len(moments))
    ]


def _distances(p: _Moments, q: _Moments) -> dict[str, Fraction]:
    """The six distances of Section 4.6.1."""
    gaps = [abs(a - b) for a, b in zip(p, q, strict=True)]
    central_p, central_q = (_affine(each, Fraction(1), -each[1]) for each in (p, q))
    distances = {f"dP{n}": gaps[n] for n in (1, 2, 4)}
    for n in (2, 4):
        square = sum(math.comb(n, j) * gaps[j] ** 2 for j in range(n + 1))
        distances[f"MMD^2 of degree {n}"] = Fraction(square)
    central = sum(abs(a - b) for a, b in zip(central_p, central_q, strict=True))
    return distances | {"cmd4": gaps[1] + central}


def _over_penalisation() -> Evidence:
    shape, beta = Fraction("0.4"), [Fraction(1)]
    for n in range(4):
        beta.append(beta[-1] * (shape + n) / (2 * shape + n))
    normal = [Fraction(moment) for moment in (1, 0, 1, 0, 3)]
    source = _affine(beta, Fraction("0.8"), Fraction("0.1"))
    left = _distances(source, _affine(normal, Fraction("0.27"), Fraction("0.5")))
    right = _distances(source, _affine(beta, Fraction("0.8"), Fraction("0.12")))
    square, quartic = left["MMD^2 of degree 2"], left["MMD^2 of degree 4"]
    return Evidence(
        "p is the law of 0.8 Y + 0.1 with Y ~ Beta(0.4, 0.4), qR is p moved by 0.02, and qL is "
        "normal with mean 0.5 and standard deviation 0.27. The arithmetic is exact.",
        {
            f"{name} to {target}": float(distances[name])
            for name in left
            for target, distances in (("qL", left), ("qR", right))
        },
        (
            Check(
                "degree 2: MMD^2 to qL lies between 0.00025 and 0.00026",
                Fraction("0.00025") < square < Fraction("0.00026"),
            ),
            Check(
                "degree 4: MMD^2 to qL lies between 0.004 and 0.0043",
                Fraction("0.004") < quartic < Fraction("0.0043"),
            ),
            Check(
                "dP1 and cmd4 to qR are exactly 0.02",
                right["dP1"] == right["cmd4"] == Fraction("0.02"),
            ),
            Check(
                "cmd4 alone puts qR nearer, as the thesis says",
                [name for name in left if right[name] <= left[name]] == ["cmd4"]
                and right["cmd4"] < left["cmd4"],
            ),
        ),
    )


def _correlated_signs(correlation: float) -> Law:
    """Two fair signs, so the means are 0 and the variances 1."""
    corners = np.array([[1.0, 1], [-1, -1], [1, -1], [-1, 1]])
    return [Factor(corners, (1 + correlation * corners.prod(axis=1)) / 4)]


def _frobenius() -> Evidence:
    p, q = _correlated_signs(0), _correlated_signs(0.5)
    term, frobenius = polynomial_metric(p, q, 2, central=True), coral(p, q)
    weighted = power_kernel_mmd(p, q, 2)
    return Evidence(
        "Two coordinates with mean 0 and variance 1, with correlation 0 under p and 0.5 under q.",
        {
            "order-2 term of the CMD": term,
            "Frobenius norm": frobenius,
            "order-2 term with weighted monomials": weighted,
        },
        (
            Check("the term is not the Frobenius norm", not math.isclose(term, frobenius)),
            Check("the weighted term is", math.isclose(weighted, frobenius)),
        ),
    )


FINDINGS = (
    Finding(
        name="W5",
        paper="thesis",
        where="Section 4.6.1",
        summary="Four figures are slightly off; the conclusion stands",
        printed="MMD^2(p, qL) < 0.00025 for the kernel of degree 2 and < 0.004 for degree 4. "
        "Also dP1(p, qR) > 0.02 and cmd4(p, qR) < 0.02.",
        problem="Both MMD figures are rounded down, so they are not upper bounds. The other two "
        "distances equal 0.02; the scan may have turned weak signs into strict ones.",
        repair="Write < 0.00026, < 0.0043 and = 0.02. Every comparison of qL with qR stands, and "
        "so does the point of the example.",
        evidence=_over_penalisation,
    ),
    Finding(
        name="W6",
        paper="thesis",
        where="Remark on Theorem 4.1",
        summary="The CMD's second term is not the Frobenius norm",
        printed="The order-2 term of the CMD is the Frobenius norm of the difference between the "
        "covariance matrices.",
        problem="The vector of Eq. 4.1 lists each monomial once, whereas the Frobenius norm "
        "counts each covariance off the diagonal twice. The norm is between 1 and sqrt(2) times "
        "the term. Theorem 4.1 itself is unaffected.",
        repair="Weight each monomial by the root of its multinomial coefficient, which gives "
        "(x1^2, sqrt(2) x1 x2, x2^2) in two dimensions.",
        evidence=_frobenius,
    ),
)
