"""Polynomials with exact coefficients, the constant term first."""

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
    columns = zip_longest(*terms, fillvalue=0)
    return polynomial(sum(rest, first) for first, *rest in columns)


def scaled(p: Polynomial, factor: Fraction | int) -> Polynomial:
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
    terms = list(p)
    if shift:
        for start in range(len(terms) - 1):
            for j in range(len(terms) - 2, start - 1, -1):
                terms[j] += shift * terms[j + 1]
    return polynomial(c * slope**j for j, c in enumerate(terms))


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
