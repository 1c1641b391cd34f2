"""A moment class's band of CDFs, and a bracket's polynomials and witnesses."""

import math
import textwrap
from collections.abc import Mapping, Sequence
from fractions import Fraction
from typing import Any

import numpy as np
from matplotlib.artist import Artist
from matplotlib.axes import Axes
from matplotlib.colors import to_rgb

from momentbounds.brackets.model import Model
from momentbounds.brackets.moment_class import Answers, MomentClass
from momentbounds.brackets.piecewise import (
    Piece,
    Span,
    value_at,
)
from momentbounds.brackets.proofs import MeanProof, QuantileProof, Term
from momentbounds.brackets.result import Bracket
from momentbounds.brackets.shortfall import ShortfallProof
from momentbounds.core.arrays import Floats
from momentbounds.core.errors import InputError, MomentBoundsError
from momentbounds.core.result import printable
from momentbounds.core.rounding import figure
from momentbounds.maxent.fit import fit_maxent
from momentbounds.metrics.discrete import Discrete
from momentbounds.moments.orthogonal import to_fraction
from momentbounds.plots.style import (
    BLUE,
    GREY,
    MOST_PANELS,
    ORANGE,
    Panels,
    figure_of,
    grid_shape,
    legend_below,
    new_figure,
    one_or_array,
    panels,
    series,
)

_LEAST_SHOWN_MASS = 1e-6  # lighter atoms stand for mass that escapes to infinity
_FIRST_POINTS = 17
#: Points of a band, and fewer where each needs its own linear programs.
_POINTS, _FEW_POINTS = 500, 60
_TAIL_LEFT_OUT = Fraction(1, 25)


def plot_bracket(bracket: Bracket, ax: Axes | None) -> Panels:
    """A panel for each end, or the upper end alone on `ax`."""
    if np.ndim(getattr(bracket.upper_witness, "points", ())) > 1:
        raise InputError("a bracket of several columns has nothing to draw; print it instead")
    axes = [ax] if ax else list(new_figure(9, 4.6).subplots(1, 2))
    for side, panel in zip(("lower", "upper")[-len(axes) :], axes, strict=True):
        proof, witness = (getattr(bracket, f"{side}_{part}") for part in ("proof", "witness"))
        end = figure(getattr(bracket, side), "down" if side == "lower" else "up", 6)
        claim = (
            f"{printable(bracket.quantity)} is at {'least' if side == 'lower' else 'most'} {end}"
        )
        panel.set_title(textwrap.fill(claim, 60, max_lines=2))
        if isinstance(witness, tuple):
            _draw_pair(witness, panel)
        elif isinstance(proof, MeanProof | QuantileProof | ShortfallProof):
            _draw_proof(proof if isinstance(proof, MeanProof) else proof.deciding, witness, panel)
        else:
            panel.set_axis_off()
            text = "This end has no polynomial or witness to draw."
            panel.text(0.5, 0.5, text, ha="center", color=GREY, transform=panel.transAxes)
            continue
        legend_below(panel, columns=1)
    return one_or_array(axes)


def _draw_proof(proof: MeanProof, witness: Any, ax: Axes) -> None:
    term = proof.terms[0]
    atoms, masses = _atoms(term, witness)
    window = _window(term, atoms)
    heights, label = [], "f"
    for piece in term.function:
        if (span := piece.span.meet(window)) is not None:
            v = np.linspace(float(span.low), float(span.high), 120)
            heights.append([_height(piece, Fraction(each)) for each in v])
            ax.plot(v, heights[-1], "k", linewidth=1.2, label=label)
            label = "_"
    v = np.union1d(np.linspace(float(window.low), float(window.high), 400), atoms)
    # Exact, because the coefficients of a high degree cancel.
    r = np.array([float(value_at(term.polynomial, Fraction(each))) for each in v])
    where = "above" if proof.side == "upper" else "below"
    ax.plot(v, r, color=BLUE, label=f"proof: a polynomial {where} f")
    if len(atoms):
        at, label = r[np.searchsorted(v, atoms)], "witness's atoms, area by mass"
        ax.scatter(atoms, at, 12 + 200 * masses, ORANGE, edgecolors="k", zorder=3, label=label)
    low, high = min(map(min, heights)), max(map(max, heights))
    reach = (high - low) or 1
    bottom, top = np.clip([r.min(), r.max()], low - reach, high + reach)
    ax.set_ylim(min(bottom, low) - 0.08 * reach, max(top, high) + 0.08 * reach)
    chart = term.part.chart
    ax.set_xlabel(chart.name)
    if chart.meaning:
        figure_of(ax).supxlabel(textwrap.fill(printable(chart.meaning), 120), size=8, color=GREY)


def _height(piece: Piece, v: Fraction) -> float:
    return float(value_at(piece.polynomial, v) / value_at(piece.divisor, v))


def _atoms(term: Term, witness: Any) -> tuple[Floats, Floats]:
    """The witness in the variable of the proof's main part."""
    if witness is None:
        return np.empty(0), np.empty(0)
    if isinstance(witness, Discrete):
        place = term.part.chart.position if term.part.chart.corners() else float
        places = [place(Fraction(x)) for x in witness.points]
        atoms, masses = np.array(places, dtype=float), witness.masses
    else:
        atoms, masses = np.asarray(witness.ends), np.asarray(witness.weights)
    span = term.part.constraints.support
    shown = (masses > _LEAST_SHOWN_MASS) & (atoms >= float(span.low)) & (atoms <= float(span.high))
    # A sketch's few values beyond its map are mapped to the ends, and have their own proofs.
    at_end = np.isin(atoms, [float(span.low), float(span.high)])
    shown &= ~at_end | (masses > float(1 - term.part.share) + _LEAST_SHOWN_MASS)
    return atoms[shown], masses[shown]


def _window(term: Term, atoms: Floats) -> Span:
    """The support, cut where it is unbounded to a little beyond the atoms and the breaks of f."""
    ends = [end for piece in term.function for end in (piece.span.low, piece.span.high)]
    marks = [Fraction(mark) for mark in (*ends, *atoms) if math.isfinite(mark)] or [Fraction(0)]
    margin = (max(marks) - min(marks)) / 4 or Fraction(1)
    span = term.part.constraints.support
    return Span(
        span.low if math.isfinite(span.low) else min(marks) - margin,
        span.high if math.isfinite(span.high) else max(marks) + margin,
    )


def _draw_pair(pair: tuple[Any, ...], ax: Axes) -> None:
    marks = []
    for witness in pair:
        if isinstance(witness, Discrete):
            marks += [*witness.points[witness.masses > _LEAST_SHOWN_MASS]]
        else:
            marks += [witness.mode, *np.asarray(witness.ends)]
    margin = 0.05 * (np.ptp(marks) or 1)
    x = np.union1d([min(marks) - margin, max(marks) + margin], marks)
    x = np.union1d(x, np.nextafter(x, -np.inf))
    cdfs = []
    for index, (witness, name) in enumerate(zip(pair, ("first", "second"), strict=True)):
        if isinstance(witness, Discrete):
            cdf = np.greater_equal.outer(x, witness.points) @ witness.masses
        else:
            cdf = witness.cdf(x)
        ax.plot(x, cdf, label=f"witness of the {name} class", **series(index))
        cdfs.append(cdf)
    # Two atoms a hair apart would otherwise look like one curve.
    apart = np.abs(cdfs[0] - cdfs[1])
    if apart[at := apart.argmax()] > _LEAST_SHOWN_MASS:
        label = f"widest gap between the two CDFs: {apart[at]:.3g}"
        ax.vlines(x[at], cdfs[0][at], cdfs[1][at], "k", linewidth=6, alpha=0.35, label=label)
    ax.set(xlabel="x", ylabel="P(X <= x)")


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


def plot_narrowing(classes: Sequence[MomentClass], truth: Any, label: str, ax: Axes | None) -> Axes:
    """Nested bands, the widest first, around the CDF that gave their moments."""
    ax = ax or new_figure(6.4, 4).add_subplot()
    for known, strength in zip(classes, np.linspace(0.15, 0.9, len(classes)), strict=True):
        shade = 1 - strength * (1 - np.array(to_rgb(BLUE)))
        x, lower, upper = band(known, known.support, _POINTS)
        ax.fill_between(x, lower, upper, color=shade, linewidth=0, label=f"m = {known.m}")
    x = np.linspace(*classes[0].support, 201)
    ax.plot(x, truth.cdf(x), "k", linewidth=1.2, label=label)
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
    windows = np.array([_bands_window(known) for known in classes.values()])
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
    return not model.has_shape and model.parts[0].constraints.is_tight


def _bands_window(known: MomentClass) -> tuple[float, float]:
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
    """The maximum-entropy member. A fit needs an interval, and would not respect a shape."""
    main, *others = model.parts
    constraints = main.constraints
    if model.has_shape or not constraints.support.bounded or not constraints.is_complete:
        return None
    try:
        raw, ends = map(to_fraction, constraints.powers[1:]), constraints.support.ends
        density: Any = fit_maxent(list(raw), support=ends)
    except MomentBoundsError:
        return None
    v = np.union1d(
        np.linspace(density.support[0], density.support[1], 301),
        density.ppf(np.linspace(0, 1, 301)),
    )
    x = np.array([float(main.chart.point(Fraction(each))) for each in v])
    cdf = float(main.share) * density.cdf(v)
    for part in others:
        # Values beyond a sketch's map: any point of their range serves.
        span = part.constraints.support
        point = part.chart.point(Fraction(span.low if math.isfinite(span.low) else span.high))
        cdf += float(part.share) * ((x > point) | (x[0] >= point))
    return x, cdf


def _moments(m: int) -> str:
    return "1 moment says" if m == 1 else f"{m} moments say"
