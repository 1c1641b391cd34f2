"""What a bracket claims, and the proofs of its ends. checker.py checks them from their JSON."""

import math
from dataclasses import dataclass
from fractions import Fraction
from functools import cached_property
from typing import Any, Literal, Protocol

import sympy

from momentbounds.brackets.model import Model, Part, Population
from momentbounds.brackets.piecewise import (
    ONE,
    Function,
    Piece,
    Polynomial,
    Span,
    coefficients,
    lies_above,
    polynomial,
    polynomial_texts,
    restricted,
    signed_upper,
    variation,
)
from momentbounds.moments.known import Position

Side = Literal["lower", "upper"]
SIGNS: dict[Side, int] = {"lower": -1, "upper": 1}


class Proof(Protocol):
    def to_dict(self) -> dict[str, Any]: ...


@dataclass(frozen=True)
class Question:
    """What is asked of a class: `kind` at the points `at`, or the mean of `function`."""

    model: Model | None
    kind: str
    at: tuple[Position, ...] = ()
    function: Function = ()

    def to_dict(self) -> dict[str, Any]:
        asked: dict[str, Any] = {"kind": self.kind, "at": list(map(str, self.at))}
        if self.kind == "function":
            asked["pieces"] = [_piece_data(p) | {"error": str(p.error)} for p in self.function]
        return {"question": asked} | (self.model.to_dict() if self.model else {})


@dataclass(frozen=True)
class Term:
    """In the variable of `part`, `polynomial` lies on one side of `function`."""

    part: Part
    function: Function
    polynomial: Polynomial

    def holds(self, sign: int) -> bool:
        known = self.part.constraints
        pieces = restricted(signed_upper(self.function, sign), *(known.atoms or [known.support]))
        r = sign * self.polynomial
        return (
            r.degree() <= known.m
            and _covers(self.function, known.support)
            and lies_above(r, pieces)
        )

    def mean(self, sign: int) -> Position:
        """The polynomial's greatest mean for the sign 1, and its least for -1."""
        return sign * self.part.constraints.mean_upper(sign * self.polynomial)

    def to_dict(self) -> dict[str, Any]:
        known, chart = self.part.constraints, self.part.chart
        data: dict[str, Any] = self.part.to_dict() | {
            "variable": chart.name,
            "meaning": chart.meaning,
            "polynomial": polynomial_texts(self.polynomial),
            "function": [_piece_data(piece) for piece in self.function],
            "atoms": list(map(str, known.atoms)) if known.atoms else None,
        }
        if known.atoms and (edge := known.obstacle):
            signs = (1 if end == known.support.low else -1 for end in edge.ends)
            factors = (
                sign * polynomial([-end, 1]) for sign, end in zip(signs, edge.ends, strict=True)
            )
            data["weight"] = polynomial_texts(math.prod(factors, start=ONE))
            data["q"] = polynomial_texts(edge.polynomials()[-1])
        return data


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
            coefficients(main.polynomial)[::-1], sympy.Symbol(main.part.chart.name), domain=sympy.QQ
        )

    def negated(self) -> "MeanProof":
        """The same proof, as one of the other side of -f."""
        terms = (Term(t.part, signed_upper(t.function, -1), -t.polynomial) for t in self.terms)
        side: Side = "lower" if self.side == "upper" else "upper"
        return MeanProof(side, tuple(terms), self.population, signed_upper(self.function, -1))

    def establishes(self, side: Side, value: Fraction) -> bool:
        """The recheck of a step in a distance's proof, which is beyond checker.py."""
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
    def deciding(self) -> MeanProof:
        return self.probability

    @property
    def polynomial(self) -> sympy.Poly:
        """The polynomial that limits the probability."""
        return self.probability.polynomial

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


def _piece_data(piece: Piece) -> dict[str, Any]:
    divisor = {} if piece.divisor == ONE else {"divisor": polynomial_texts(piece.divisor)}
    return {"on": str(piece.span), "polynomial": polynomial_texts(piece.polynomial), **divisor}
