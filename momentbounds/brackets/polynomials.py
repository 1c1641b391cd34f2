"""Polynomials with exact coefficients, the constant term first."""

import math
from collections.abc import Iterable, Sequence
from fractions import Fraction
from itertools import zip_longest
from typing import TypeVar

Polynomial = tuple[Fraction, ...]
_Number = TypeVar("_Number")

ZERO: Polynomial = (Fraction(0),)
ONE: Polynomial = (Fraction(1),)


def polynomial(coefficients: Iterable[Fraction | int]) -> Polynomial:
    """These coefficients without leading zeros, so that the length tells the degree."""
    terms = [c if type(c) is Fraction else Fraction(c) for c in coefficients]
    while len(terms) > 1 and not terms[-1]:
        terms.pop()
    return tuple(terms) or ZERO


def monomial(degree: int) -> Polynomial:
    return ZERO * degree + ONE


def add(*terms: Polynomial) -> Polynomial:
    columns = zip_longest(*terms, fillvalue=ZERO[0])
    return polynomial(sum(filter(None, rest), first) for first, *rest in columns)


def scaled(p: Polynomial, factor: Fraction | int) -> Polynomial:
    if factor == -1:
        return tuple(-c for c in p)
    return p if factor == 1 else polynomial(c * factor for c in p)


def multiply(p: Polynomial, q: Polynomial) -> Polynomial:
    if q == ONE:
        return p
    product = [Fraction(0)] * (len(p) + len(q) - 1)
    for i, a in enumerate(p):
        if a:
            for j, b in enumerate(q):
                product[i + j] += a * b
    return polynomial(product)


def substituted(p: Polynomial, shift: Fraction, slope: Fraction) -> Polynomial:
    """The polynomial p(shift + slope t) in t."""
    if len(p) == 1 or (not shift and slope == 1):
        return polynomial(p)
    terms, denominator = integer_substituted(p, shift, slope)
    return polynomial(Fraction(c, denominator) for c in terms)


def integer_substituted(p: Polynomial, shift: Fraction, slope: Fraction) -> tuple[list[int], int]:
    """The same as numerators and one denominator. Integers spare a gcd at every step."""
    numerators, denominator = over_one_denominator(p)
    (a, b), unit = over_one_denominator((shift, slope))
    terms = [numerators.pop()]
    scale = 1
    for c in reversed(numerators):
        scale *= unit
        terms = [a * x + b * y for x, y in zip([*terms, 0], [0, *terms], strict=True)]
        terms[0] += c * scale
    return terms, denominator * scale


def over_one_denominator(values: Sequence[Fraction]) -> tuple[list[int], int]:
    denominator = math.lcm(*(c.denominator for c in values))
    return [c.numerator * (denominator // c.denominator) for c in values], denominator


def derivative(p: Polynomial) -> Polynomial:
    return polynomial(j * c for j, c in enumerate(p) if j)


def antiderivative(p: Polynomial) -> Polynomial:
    return polynomial([0, *(c / j for j, c in enumerate(p, 1))])


def value_at(p: Sequence[_Number], x: _Number) -> _Number:
    """Horner's rule, in the arithmetic of the arguments."""
    total = p[-1]
    for c in p[-2::-1]:
        total = total * x + c  # type: ignore[operator]
    return total
