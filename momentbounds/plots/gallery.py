"""The figures that compare curves, computed afresh from fixed seeds."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from fractions import Fraction
from functools import partial
from typing import Any

import numpy as np
from matplotlib.axes import Axes
from numpy.typing import ArrayLike
from scipy import stats

from momentbounds.brackets.moment_class import MomentClass
from momentbounds.checks.checking import draw_pair as draw_pair
from momentbounds.checks.theorems import LABELS as FINDING_LABELS
from momentbounds.checks.theorems import population_findings
from momentbounds.maxent.fit import fit_maxent
from momentbounds.metrics.compare import distance
from momentbounds.numeric.quadrature import gauss_rule
from momentbounds.plots.style import (
    BLUE,
    GREY,
    MARKERS,
    ORANGE,
    PALETTE,
    Panels,
    legend_below,
    log_scale,
    new_figure,
    one_or_array,
    power_ticks,
    series,
)
from momentbounds.risk.certificates.certifying import certify
from momentbounds.theory.learning_bound import VARIANTS, plan


@dataclass(frozen=True)
class Curve:
    label: str
    x: ArrayLike
    y: ArrayLike


def plot_rows_needed(formulas: Sequence[Curve], runs: Curve, setting: str, ax: Axes | None) -> Axes:
    """Rows against the slack: formulas as lines, and runs on data as points."""
    ax = ax or new_figure(7.6, 5).add_subplot()
    for index, curve in enumerate(formulas):
        ax.plot(curve.x, curve.y, label=curve.label, **series(index))
    ax.plot(runs.x, runs.y, "ko", markersize=5, label=runs.label)
    log_scale(ax, "xy")
    power_ticks(ax)
    ax.set(title=f"Rows needed at {setting}", xlim=(0.002, 1), ylim=(1e3, 1e12))
    ax.set(xlabel="slack: the part of the bound that shrinks with more rows")
    ax.set_ylabel("rows per sample")
    ax.grid(color="0.92")
    legend_below(ax)
    return ax


def plot_bound_vs_gap(statements: Sequence[Curve], title: str, ax: Axes | None) -> Axes:
    """Each statement's bounds against the gaps that they bound."""
    ax = ax or new_figure(6.4, 5.6).add_subplot()
    for cloud, marker, colour in zip(statements, MARKERS, PALETTE, strict=False):
        ax.plot(cloud.x, cloud.y, marker, color=colour, mfc="none", ms=5, label=cloud.label)
    log_scale(ax, "xy")
    power_ticks(ax)
    ends = ax.get_xlim()
    ax.plot(ends, ends, color=GREY, linewidth=1, label="bound = gap; below it, a violation")
    ax.set(title=title, xlabel="measured gap", ylabel="bound", xlim=ends)
    ax.grid(color="0.92")
    ax.legend(loc="lower right")
    return ax


def plot_maxent_fits(
    truth: Curve, fits: Sequence[Curve], gaps: Mapping[int, float], ax: Axes | None
) -> Panels:
    """A density with its fits and, in a new figure, the entropy gap at each order."""
    axes = [ax] if ax else list(new_figure(8.4, 3.4).subplots(1, 2, width_ratios=(5, 3)))
    axes[0].fill_between(truth.x, truth.y, color="0.87", linewidth=0, label=truth.label)
    for index, fit in enumerate(fits):
        axes[0].plot(fit.x, fit.y, label=fit.label, **series(index))
    axes[0].set(title="Maximum-entropy fits to m moments", xlabel="x", ylabel="density")
    axes[0].set(xlim=(0, 1), ylim=(0, None))
    axes[0].legend(loc="upper right", ncols=2)
    if ax is None:
        axes[1].plot([*gaps], [*gaps.values()], "o-", color=BLUE)
        log_scale(axes[1], "y")
        axes[1].set(title="What the moments leave out", xlabel="m", xticks=[*gaps])
        axes[1].set_ylabel("entropy gap in nats")
    return one_or_array(axes)


def plot_over_penalisation(
    source: Curve,
    targets: tuple[Curve, Curve],
    distances: Mapping[str, tuple[float, float]],
    ax: Axes | None = None,
) -> Panels:
    """Draw the densities and, in a new figure, a table of each target's distance to the source."""
    axes = [ax] if ax else list(new_figure(8.4, 3.2).subplots(1, 2, width_ratios=(5, 4)))
    densities = axes[0]
    densities.plot(source.x, source.y, "k--", linewidth=1.2, label=source.label, zorder=3)
    for target, colour, dashes in zip(targets, (ORANGE, BLUE), ("-.", "-"), strict=True):
        densities.plot(target.x, target.y, dashes, color=colour, label=target.label)
    densities.set(xlim=(0, 1), ylim=(0, 3), xlabel="x", ylabel="density")
    densities.set_title("A source and two targets")
    densities.legend(loc="upper center")
    if ax is None:
        _tabulate(axes[1], targets, distances)
    return one_or_array(axes)


def _tabulate(
    ax: Axes, targets: tuple[Curve, Curve], distances: Mapping[str, tuple[float, float]]
) -> None:
    ax.set(xlim=(0, 1), ylim=(len(distances) + 0.5, -0.5))
    ax.set_axis_off()
    ax.set_title("Distance to the source (nearer in bold)")
    ax.axhline(0.5, color=GREY, linewidth=0.6)
    for row, name in enumerate(distances, start=1):
        ax.text(0, row, name, va="center")
    for column, x in enumerate((0.72, 1.0)):
        ax.text(x, 0, targets[column].label, ha="right", va="center")
        for row, pair in enumerate(distances.values(), start=1):
            weight = "bold" if pair[column] < pair[1 - column] else "normal"
            ax.text(x, row, f"{pair[column]:.6f}", ha="right", va="center", weight=weight)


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
