"""The band that holds every CDF of a moment class."""

import math
from collections.abc import Mapping, Sequence
from fractions import Fraction

import numpy as np
from matplotlib.artist import Artist
from matplotlib.axes import Axes
from matplotlib.colors import to_rgb

from momentbounds.brackets.answers import Answers
from momentbounds.brackets.moment_class import MomentClass
from momentbounds.brackets.parts import Model
from momentbounds.core.errors import MomentBoundsError
from momentbounds.core.render import printable
from momentbounds.maxent.column import fit_column
from momentbounds.numeric.floats import Floats
from momentbounds.plots.gallery import Curve
from momentbounds.plots.style import (
    BLUE,
    MOST_PANELS,
    Panels,
    grid_shape,
    new_figure,
    one_or_array,
    panels,
    series,
)

_FIRST_POINTS = 17
#: Points of a band, and fewer where each needs its own linear programs.
_POINTS, _FEW_POINTS = 500, 60
_TAIL_LEFT_OUT = Fraction(1, 25)


def plot_class(known: MomentClass, ax: Axes | None) -> Axes:
    """The band of CDFs, with the maximum-entropy fit where there is one."""
    ax = ax or new_figure(6.4, 4).add_subplot()
    _draw_classes({"": known}, ax, _POINTS)
    ax.legend(*_entries([ax]), fontsize=8)
    ax.set_title(f"What {_moments(known.m)} of the CDF")
    return ax


def plot_answers(answers: Answers, ax: Axes | None) -> Panels:
    """One panel per column, with the band of each source."""
    groups = answers.by_column()
    if ax is None:
        rows, columns = grid_shape(len(groups))
        figure = new_figure(3.2 + 3.2 * columns, 1 + 3 * rows)
        shown = f", first {MOST_PANELS} of {len(groups)} columns" * (len(groups) > MOST_PANELS)
        figure.suptitle(f"Proved limits of the CDF{shown}")
    axes = panels(figure, len(groups)) if ax is None else [ax]
    for panel, group in zip(axes, groups, strict=False):
        named = len(group) > 1
        classes = {f"{printable(each.source)[-30:]}: " * named: each.classes[0] for each in group}
        _draw_classes(classes, panel, _POINTS // min(len(axes), 3))
        panel.set_xlabel(printable(group[0].column or "x"))
    if ax is None:
        figure.legend(*_entries(axes), loc="outside lower center", ncols=2, fontsize=8)
    else:
        ax.legend(*_entries(axes), fontsize=8)
    return one_or_array(axes)


def plot_narrowing(classes: Sequence[MomentClass], truth: Curve, ax: Axes | None) -> Axes:
    """Nested bands, the widest first, around the CDF that gave their moments."""
    ax = ax or new_figure(6.4, 4).add_subplot()
    for known, strength in zip(classes, np.linspace(0.15, 0.9, len(classes)), strict=True):
        shade = 1 - strength * (1 - np.array(to_rgb(BLUE)))
        x, lower, upper = band(known, known.support, _POINTS)
        ax.fill_between(x, lower, upper, color=shade, linewidth=0, label=f"m = {known.m}")
    ax.plot(truth.x, truth.y, "k", linewidth=1.2, label=truth.label)
    ax.set(title="Every CDF with the same first m moments lies in the band")
    ax.set(xlabel="x", ylabel="P(X <= x)", xlim=classes[0].support, ylim=(0, 1))
    ax.legend(loc="lower right")
    return ax


def band(
    known: MomentClass, window: tuple[float, float], count: int
) -> tuple[Floats, Floats, Floats]:
    """The corners of two staircases, with every CDF of the class between them at every x."""
    x = np.unique(np.linspace(*window, _FIRST_POINTS))
    limits = np.array(known.envelope(x))
    while len(x) < count:
        # Halve the cells where the steps add the most area.
        area = np.diff(limits.sum(axis=0)) * np.diff(x)
        cells = np.argsort(-area, kind="stable")[: min(len(x) // 2, count - len(x))]
        new = np.setdiff1d((x[cells] + np.diff(x)[cells] / 2)[area[cells] > 0], x)
        if not len(new):
            break
        x, limits = np.r_[x, new], np.c_[limits, np.array(known.envelope(new))]
        order = np.argsort(x)
        x, limits = x[order], limits[:, order]
    # A CDF rises, so in a cell it is above the left end's lower limit and below the right's upper.
    lower, upper = np.repeat(limits[0, :-1], 2), np.repeat(limits[1, 1:], 2)
    return np.repeat(x, 2)[1:-1], lower, upper


def _draw_classes(classes: Mapping[str, MomentClass], ax: Axes, count: int) -> None:
    windows = np.array([_window(known) for known in classes.values()])
    low, high = windows[:, 0].min(), windows[:, 1].max()
    margin = 0.03 * ((high - low) or max(abs(low), 1))
    window = low - margin, high + margin
    for index, (name, known) in enumerate(classes.items()):
        look = series(index)
        x, lower, upper = band(known, window, count if _is_quick(known.model) else _FEW_POINTS)
        label = f"{name}every CDF, m = {known.m}"
        ax.fill_between(x, lower, upper, color=look["color"], alpha=0.25, lw=0, label=label)
        if (fit := _fitted_cdf(known.model)) is not None:
            ax.plot(*fit, label=f"{name}maximum-entropy fit (a guess)", **look)
    ax.set(xlabel="x", ylabel="P(X <= x)", xlim=window, ylim=(-0.01, 1.01))


def _entries(axes: Sequence[Axes]) -> tuple[list[Artist], list[str]]:
    """A legend's handles and labels. An automatic one leaves out names that start with _."""
    drawn: list[Artist] = [each for ax in axes for each in ax.collections]
    drawn += [each for ax in axes for each in ax.lines]
    by_label = {str(each.get_label()): each for each in drawn}
    return [*by_label.values()], [*by_label]


def _is_quick(model: Model) -> bool:
    return model.mode is None and all(r < 1e-9 for r in model.parts[0].knowledge.radii)


def _window(known: MomentClass) -> tuple[float, float]:
    """The support, cut where it is unbounded to what must hold most of the mass."""
    low, high = known.support
    if math.isinf(low):
        low = known.quantile(_TAIL_LEFT_OUT).lower
    if math.isinf(high):
        high = known.quantile(1 - _TAIL_LEFT_OUT).upper
    finite = [float(end) for end in (low, high) if math.isfinite(end)] or [0.0]
    reach = max(abs(finite[0]), 1)
    return (
        low if math.isfinite(low) else finite[0] - reach,
        high if math.isfinite(high) else finite[0] + reach,
    )


def _fitted_cdf(model: Model) -> tuple[Floats, Floats] | None:
    """The maximum-entropy member. A fit needs an interval, and would not respect a mode."""
    main, *others = model.parts
    knowledge = main.knowledge
    if model.mode is not None or not knowledge.support.bounded or not knowledge.m:
        return None
    raw = [Fraction(1)]
    for feature, value in zip(knowledge.features, knowledge.values, strict=True):
        raw.append((value - sum(map(Fraction.__mul__, feature, raw))) / feature[-1])
    try:
        density = fit_column(raw[1:], "raw", (knowledge.support.low, knowledge.support.high))
    except MomentBoundsError:
        return None
    v = np.union1d(np.linspace(*density.support, 301), density.ppf(np.linspace(0, 1, 301)))
    x = np.array([float(main.chart.point(Fraction(each))) for each in v])
    cdf = float(main.share) * density.cdf(v)
    for part in others:
        # Values beyond a sketch's map: any point of their range serves.
        span = part.knowledge.support
        point = part.chart.point(Fraction(span.low if math.isfinite(span.low) else span.high))
        cdf += float(part.share) * ((x > point) | (x[0] >= point))
    return x, cdf


def _moments(m: int) -> str:
    return "1 moment says" if m == 1 else f"{m} moments say"
