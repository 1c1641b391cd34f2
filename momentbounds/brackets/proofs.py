"""The proofs of a bracket's ends, and their recheck, which is exact and uses no solver."""

import math
from dataclasses import dataclass
from fractions import Fraction
from functools import cached_property
from typing import Any, Literal, Protocol

import sympy

from momentbounds.brackets.model import Part, Population
from momentbounds.brackets.piecewise import (
    ONE,
    Function,
    Piece,
    Polynomial,
    Position,
    Span,
    ceiling,
    indicator,
    point_not_above,
    restricted,
    scaled,
    variation,
)

Side = Literal["lower", "upper"]
SIGNS: dict[Side, int] = {"lower": -1, "upper": 1}


class Proof(Protocol):
    def establishes(self, side: Side, value: Fraction) -> bool:
        """Whether the recheck shows that `value` is a limit on this side."""

    def to_dict(self) -> dict[str, Any]: ...


@dataclass(frozen=True)
class Term:
    """In the variable of `part`, the polynomial `coefficients` lies on one side of `function`."""

    part: Part
    function: Function
    coefficients: Polynomial

    def holds(self, sign: int) -> bool:
        known = self.part.knowledge
        pieces = restricted(ceiling(self.function, sign), *(known.atoms or [known.support]))
        r = scaled(self.coefficients, sign)
        return (
            len(r) <= known.m + 1
            and _covers(self.function, known.support)
            and all(point_not_above(r, piece) is None for piece in pieces)
        )

    def mean(self, sign: int) -> Fraction:
        """The polynomial's greatest mean for the sign 1, and its least for -1."""
        return sign * self.part.knowledge.mean_upper(scaled(self.coefficients, sign))

    def to_dict(self) -> dict[str, Any]:
        known, chart = self.part.knowledge, self.part.chart
        ranges = zip(known.features, known.values, known.radii, strict=True)
        return {
            "share": str(self.part.share),
            "variable": chart.name,
            "meaning": chart.meaning,
            "polynomial": _texts(self.coefficients),
            "function": [_piece_data(piece) for piece in self.function],
            "support": _span_text(known.support),
            "atoms": known.atoms and [_span_text(span) for span in known.atoms],
            "moments": [{"of": _texts(p), "mean": str(v), "error": str(r)} for p, v, r in ranges],
        }


@dataclass(frozen=True)
class MeanProof:
    """A limit of E f: for each part, a polynomial on that side of f, whose mean is known.

    For a population, `function` is f on its support, and the limit moves out by `allowance`.
    """

    side: Side
    terms: tuple[Term, ...]
    population: Population | None = None
    function: Function = ()

    @cached_property
    def allowance(self) -> Position:
        if self.population is None:
            return Fraction(0)
        return self.population.margin * variation(self.function, self.population.support)

    @cached_property
    def bound(self) -> Position:
        sign = SIGNS[self.side]
        if self.allowance == math.inf:
            return sign * math.inf
        return sum(t.part.share * t.mean(sign) for t in self.terms) + sign * self.allowance

    @property
    def polynomial(self) -> sympy.Poly:
        """The polynomial of the main part."""
        main = self.terms[0]
        return sympy.Poly(
            main.coefficients[::-1], sympy.Symbol(main.part.chart.name), domain=sympy.QQ
        )

    def establishes(self, side: Side, value: Fraction) -> bool:
        sign, shares = SIGNS[side], [term.part.share for term in self.terms]
        return (
            side == self.side
            and sum(shares) == 1
            and min(shares) >= 0
            and all(term.holds(sign) for term in self.terms)
            and sign * self.bound <= sign * value
        )

    def to_dict(self) -> dict[str, Any]:
        return {
            "side": self.side,
            "bound": str(self.bound),
            "allowance": str(self.allowance),
            "terms": [term.to_dict() for term in self.terms],
        }


@dataclass(frozen=True)
class QuantileProof:
    """P(X < point) < level puts each quantile at or above `point`; P(X <= point) > level, below."""

    point: Fraction
    level: Fraction
    probability: MeanProof

    @property
    def polynomial(self) -> sympy.Poly:
        """The polynomial that limits the probability."""
        return self.probability.polynomial

    def establishes(self, side: Side, value: Fraction) -> bool:
        sign, proof = SIGNS[side], self.probability
        event = Span(-math.inf, self.point, open_high=side == "lower")
        return (
            proof.side != side
            and all(term.function == term.part.function(indicator(event)) for term in proof.terms)
            and proof.establishes(proof.side, self.level)
            and proof.bound != self.level
            and sign * self.point <= sign * value
        )

    def to_dict(self) -> dict[str, Any]:
        probability = self.probability.to_dict()
        return {"point": str(self.point), "level": str(self.level), "probability": probability}


def _covers(function: Function, support: Span) -> bool:
    reached, included = support.low, isinstance(support.low, float)
    for piece in restricted(function, support):
        span = piece.span
        if span.low > reached or (span.low == reached and span.open_low and not included):
            return False
        reached, included = max((reached, included), (span.high, not span.open_high))
    return reached == support.high and (included or isinstance(reached, float))


def _texts(p: Polynomial) -> list[str]:
    return [str(c) for c in p]


def _span_text(span: Span) -> str:
    opening = "(" if span.open_low or span.low == -math.inf else "["
    closing = ")" if span.open_high or span.high == math.inf else "]"
    return f"{opening}{span.low}, {span.high}{closing}"


def _piece_data(piece: Piece) -> dict[str, Any]:
    divisor = {} if piece.divisor == ONE else {"divisor": _texts(piece.divisor)}
    return {"on": _span_text(piece.span), "polynomial": _texts(piece.polynomial), **divisor}
