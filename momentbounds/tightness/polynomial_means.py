"""Means of orthogonal polynomials over a piece of [-1, 1], in floats or in fractions."""

from typing import Any


def legendre_means(low: Any, high: Any, m: int) -> list[Any]:
    """The means of P_1 to P_m over [low, high], which may be a single point."""
    # `slopes` are the divided differences of the P_j, and (2j + 1) P_j = (P_(j+1) - P_(j-1))'.
    values, slopes = [1, low], [0, 1]
    for j in range(1, m + 1):
        slopes.append(((2 * j + 1) * (values[j] + high * slopes[j]) - j * slopes[j - 1]) / (j + 1))
        values.append(((2 * j + 1) * low * values[j] - j * values[j - 1]) / (j + 1))
    return [(slopes[j + 1] - slopes[j - 1]) / (2 * j + 1) for j in range(1, m + 1)]


def chebyshev_means(low: Any, high: Any, m: int) -> list[Any]:
    """Likewise for T_1 to T_m, where 2 T_j = (T_(j+1) / (j + 1) - T_(j-1) / (j - 1))'."""
    values, slopes = [1, low], [0 * low, 0 * low + 1]
    for j in range(1, m + 1):
        slopes.append(2 * (values[j] + high * slopes[j]) - slopes[j - 1])
        values.append(2 * low * values[j] - values[j - 1])
    return [(slopes[j + 1] / (j + 1) - slopes[j - 1] / max(j - 1, 1)) / 2 for j in range(1, m + 1)]
