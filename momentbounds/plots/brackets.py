"""A bracket's evidence: the polynomial that proves each end, and the witness that reaches it."""

import math
import textwrap
from fractions import Fraction
from typing import Any

import numpy as np
from matplotlib.axes import Axes

from momentbounds.brackets.pieces import Piece, Span
from momentbounds.brackets.polynomials import value_at
from momentbounds.brackets.proofs import MeanProof, QuantileProof, Term
from momentbounds.brackets.result import Bracket
from momentbounds.core.render import printable
from momentbounds.core.rounding import figure
from momentbounds.metrics.discrete import Discrete
from momentbounds.numeric.floats import Floats
from momentbounds.plots.style import (
    BLUE,
    GREY,
    ORANGE,
    Panels,
    figure_of,
    legend_below,
    new_figure,
    one_or_array,
    series,
)

_LEAST_SHOWN_MASS = 1e-6  # lighter atoms stand for mass that escapes to infinity


def plot_bracket(bracket: Bracket, ax: Axes | None) -> Panels:
    """A panel for each end, or the upper end alone on `ax`."""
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
        elif isinstance(proof, MeanProof | QuantileProof):
            _draw_proof(
                proof if isinstance(proof, MeanProof) else proof.probability, witness, panel
            )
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
    r = np.array([float(value_at(term.coefficients, Fraction(each))) for each in v])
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
        places = [term.part.chart.position(Fraction(x)) for x in witness.points]
        atoms, masses = np.array(places, dtype=float), witness.masses
    else:
        atoms, masses = np.asarray(witness.ends), np.asarray(witness.weights)
    span = term.part.knowledge.support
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
    span = term.part.knowledge.support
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
