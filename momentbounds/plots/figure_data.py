"""The numbers behind the named figures, computed afresh and from fixed seeds."""

import math
from collections.abc import Sequence
from fractions import Fraction
from functools import partial
from typing import Any

import numpy as np
from scipy import stats

from momentbounds.brackets.moment_class import MomentClass
from momentbounds.certificates.entry import certify
from momentbounds.checks.findings import LABELS as FINDING_LABELS
from momentbounds.checks.population import population_findings
from momentbounds.checks.sweep import draw_pair as draw_pair
from momentbounds.learning_bound.plan import plan
from momentbounds.learning_bound.variants import VARIANTS
from momentbounds.maxent.fit import fit_maxent
from momentbounds.metrics.entry import distance
from momentbounds.numeric.legendre import gauss_rule
from momentbounds.plots.gallery import Curve

#: The setting of the thesis's Section 4.4.1.
M, D, DELTA = 5, 5, 0.2
_SOURCE_RISK = 0.05
_MOST_ROWS = 1e12
_FORMULAS = {
    "as_stated": "Theorem 3.2 as stated",
    "worked_example": "Theorem 3.2 with its example's constants",
    "sharper_repair": "Theorem 3.2 with the sharper repair",
    "s4": "S4",
}
#: Weight and shapes of each Beta density in the mixture whose fits are shown.
_TWO_PEAKS = ((Fraction(11, 20), 5, 14), (Fraction(7, 20), 14, 6), (Fraction(1, 10), 1, 1))


def rows_by_formula() -> list[Curve]:
    """Slack and rows. A curve is level where a condition on k asks for more than the slack."""
    least, curves = plan(m=M, d=D, delta=DELTA, slack=0.999), []
    for key, label in _FORMULAS.items():
        rows = np.ceil(np.geomspace(least[key].k or math.nan, _MOST_ROWS, 25))
        statement = VARIANTS[key]
        fixed = {name: x for name, x in least.setting.items() if name in statement.parameters}
        slacks = [statement.evaluate(**fixed, k=int(k)).slack or math.nan for k in rows]
        curves.append(Curve(label, [least.slack, *slacks], [rows[0], *rows]))
    return curves


def rows_by_certificate(sizes: Sequence[int]) -> Curve:
    """One run of C1 per size on uniform rows: its bound at epsilon = 0, less the source risk."""
    slacks = []
    for k in sizes:
        source, target = np.random.default_rng(k).random((2, k, D))
        losses = (np.arange(k) < _SOURCE_RISK * k).astype(float)
        run = certify(source, target, losses, m=M, delta=DELTA, reference="uniform", support=(0, 1))
        slacks.append(run.upper_at(0) - run.source_risk)
    label = f"C1, one run each: uniform rows, no shift,\none model with risk {_SOURCE_RISK}"
    return Curve(f"{label}, epsilon = 0", slacks, sizes)


def bounds_and_gaps(pairs: int) -> list[Curve]:
    """Gap and bound wherever a statement applies, on the pairs of `sweep(pairs, m=M, seed=0)`."""
    drawn = (draw_pair(np.random.default_rng([0, index]), M)[1] for index in range(pairs))
    findings = [finding for pair in drawn for finding in population_findings(pair)]
    clouds = []
    for name in ("theorem-3.1", "s1", "corollary-4.2", "s2"):
        points = [
            (each.measured.value, each.bound)
            for each in findings
            if each.name == name and each.measured and each.verdict != "does not apply"
        ]
        title, quantity = FINDING_LABELS[name]
        label = f"{title} ({quantity}): applies to {len(points)}"
        clouds.append(Curve(label, *np.array(points, dtype=float).reshape(-1, 2).T))
    return clouds


def fits_of_two_peaks() -> tuple[Curve, list[Curve], dict[int, float]]:
    """A mixture of Beta densities, three of its fits, and its entropy gap by order."""
    x, weights = gauss_rule(200)
    density = np.sum([float(w) * stats.beta.pdf(x, a, b) for w, a, b in _TWO_PEAKS], axis=0)
    moments = [
        sum(w * math.prod(Fraction(a + i, a + b + i) for i in range(j)) for w, a, b in _TWO_PEAKS)
        for j in range(1, 11)
    ]
    fits = {m: fit_maxent(moments[:m]) for m in range(1, len(moments) + 1)}
    gaps = {
        m: float(weights @ (density * (np.log(density) - p.logpdf(x)))) for m, p in fits.items()
    }
    shown = [Curve(f"m = {m}", x, fits[m].pdf(x)) for m in (2, 4, 8)]
    return Curve("true density", x, density), shown, gaps


def classes_of_beta() -> tuple[list[MomentClass], Curve]:
    """The classes of ever more moments of Beta(2, 5), and its CDF."""
    moments = [math.prod(Fraction(2 + i, 7 + i) for i in range(j)) for j in range(1, 25)]
    x = np.linspace(0, 1, 201)
    truth = Curve("Beta(2, 5)", x, stats.beta.cdf(x, 2, 5))
    return [MomentClass(moments[:m], support=(0, 1)) for m in (2, 5, 10, 24)], truth


def over_penalisation() -> tuple[Curve, tuple[Curve, Curve], dict[str, tuple[float, float]]]:
    """The source, two targets and their distances to it, from the thesis's Section 4.6.1."""
    source = stats.beta(0.4, 0.4, loc=0.1, scale=0.8)
    normal, shifted = stats.norm(0.5, 0.27), stats.beta(0.4, 0.4, loc=0.12, scale=0.8)
    to_source = {
        f"polynomial, degree {degree}": partial(distance, metric="polynomial", degree=degree)
        for degree in (1, 2, 4)
    }
    for degree in (2, 4):
        to_source[f"MMD, kernel of degree {degree}"] = partial(
            distance, metric="mmd", kernel="polynomial", degree=degree
        )
    # A support of length 1 gives each order the weight 1.
    to_source["CMD, order 4"] = partial(distance, metric="cmd", m=4, support=(0, 1))
    distances = {
        name: (float(measure(source, normal)), float(measure(source, shifted)))
        for name, measure in to_source.items()
    }
    # Midpoints, since the Beta densities are infinite at their ends.
    inside = (np.arange(400) + 0.5) / 400

    def curve(label: str, law: Any) -> Curve:
        low, high = np.clip(law.support(), 0, 1)
        x = low + (high - low) * inside
        return Curve(label, x, law.pdf(x))

    targets = curve("normal", normal), curve("shifted Beta", shifted)
    return curve("source Beta", source), targets, distances
