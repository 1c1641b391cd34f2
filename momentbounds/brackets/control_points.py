"""Bernstein control points, between which a polynomial stays and which cross zero as often."""

import math
from fractions import Fraction
from operator import add

from momentbounds.brackets.polynomials import Polynomial, integer_substituted


def control_points(p: Polynomial, low: Fraction, high: Fraction) -> tuple[list[int], int]:
    """The control points on [low, high], as numerators and their common denominator."""
    row, denominator = ray_points(p, low, high - low)
    points = []
    while row:
        points.append(row[0])
        row = list(map(add, row, row[1:]))
    return points, denominator


def ray_points(p: Polynomial, start: Fraction, step: Fraction) -> tuple[list[int], int]:
    """The same for (1 - u)^degree p(start + step u / (1 - u)), which covers a half-line."""
    terms, denominator = integer_substituted(p, start, step)
    while len(terms) > 1 and not terms[-1]:
        terms.pop()
    binomials = [math.comb(len(terms) - 1, j) for j in range(len(terms))]
    common = math.lcm(*binomials)
    return [c * (common // b) for c, b in zip(terms, binomials, strict=True)], denominator * common


def halves(points: list[int]) -> tuple[list[int], list[int]]:
    """The control points of the two halves, times 2**degree."""
    left, right = [], []
    for missing in reversed(range(len(points))):
        left.append(points[0] << missing)
        right.append(points[-1] << missing)
        points = list(map(add, points, points[1:]))
    return left, right[::-1]
