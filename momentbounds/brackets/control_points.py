"""Bernstein control points, between which a polynomial stays and which cross zero as often."""

import math
from fractions import Fraction
from itertools import pairwise

from momentbounds.brackets.polynomials import Polynomial, substituted


def control_points(p: Polynomial, low: Fraction, high: Fraction) -> tuple[list[int], int]:
    """The control points on [low, high], as numerators and their common denominator."""
    local = substituted(p, low, high - low)
    degree = len(local) - 1
    weighted = [c / math.comb(degree, j) for j, c in enumerate(local)]
    denominator = math.lcm(*(c.denominator for c in weighted))
    row, points = [int(c * denominator) for c in weighted], []
    while row:
        points.append(row[0])
        row = [a + b for a, b in pairwise(row)]
    return points, denominator


def halves(points: list[int]) -> tuple[list[int], list[int]]:
    """The control points of the two halves, times 2**degree."""
    left, right = [], []
    for missing in reversed(range(len(points))):
        left.append(points[0] << missing)
        right.append(points[-1] << missing)
        points = [a + b for a, b in pairwise(points)]
    return left, right[::-1]
