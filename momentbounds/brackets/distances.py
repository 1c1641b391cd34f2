"""The least and the greatest distance between a member of one class and a member of another."""

from dataclasses import replace
from decimal import Decimal
from fractions import Fraction
from itertools import product
from math import inf

import numpy as np

from momentbounds.brackets.bounds import Extreme, Member, witnessed
from momentbounds.brackets.greatest_distance import cdf_witness, greatest
from momentbounds.brackets.least_distance import least
from momentbounds.brackets.member_grid import landmarks
from momentbounds.brackets.pairs import corners
from momentbounds.brackets.parts import Model
from momentbounds.brackets.result import Bracket
from momentbounds.core.arrays import LONG
from momentbounds.core.errors import InputError
from momentbounds.core.validate import one_of
from momentbounds.numeric.floats import Floats

METRICS = {
    "kolmogorov": "Kolmogorov distance",
    "levy": "Levy distance",
    "wasserstein": "Wasserstein distance",
    "tv": "TV distance",
}

_GRID = 80


def distance_bracket(first: Model, second: Model, metric: str) -> Bracket:
    """Both ends for one of `METRICS`, with the conventions of `mb.distance`."""
    metric, models = one_of("metric", metric, METRICS), (first, second)
    slack = sum(map(_slack, models)) * (metric in ("levy", "wasserstein"))
    low, high = _ends(models, metric)
    if first.subclasses is not None or second.subclasses is not None:
        ones, others = (
            (model,) if model.subclasses is None else model.subclasses for model in models
        )
        # The least mean of each side meets the greatest of the other, and the middle the middle.
        pairs = {(len(ones) * k // 5, len(others) * (4 - k) // 5) for k in (0, 2, 4)}
        found = [_ends((ones[i], others[j]), metric) for i, j in sorted(pairs) if ones and others]
        low = witnessed(low, (each for each, _ in found), "lower")
        high = witnessed(high, (each for _, each in found), "upper")
    if slack:
        low = replace(low, bound=max(low.bound - slack, Fraction(0)))
        high = replace(
            high, bound=min(high.bound + slack, Fraction(1) if metric == "levy" else inf)
        )
    given = f"{first.description}; against {second.description}"
    remarks = (*first.remarks, *second.remarks)
    if first.population and second.population:
        risk = Decimal(repr(first.population.delta)) + Decimal(repr(second.population.delta))
        remarks += (
            "A distance needs both populations to lie in their classes, so it holds except with "
            f"probability {min(risk, Decimal(1))}, the sum of the two deltas.",
        )
    return Bracket.between(METRICS[metric], given, low, high, remarks)


def _ends(models: tuple[Model, Model], metric: str) -> tuple[Extreme, Extreme]:
    grid = landmarks(models, _GRID)
    members = [_some_members(model) for model in models]
    # Near the edge of the moment space, a grid has no member unless it holds these atoms.
    grid = np.unique(np.concatenate([grid, *map(corners, members[0] + members[1])]))
    if len(grid) == 1:
        grid = np.r_[grid, grid + np.abs(grid) + 1]
    pairs = list(product(members[0], members[1]))
    return least(models, metric, grid, pairs), greatest(models, metric, grid, pairs)


def _slack(model: Model) -> Fraction:
    """How far rounding to floats may have moved the rows."""
    if model.precision is None:
        return Fraction(0)
    size = max(-model.support.low, model.support.high)
    if size >= LONG and model.support.low == model.support.high:
        raise InputError(
            f"every row is about {float(size):g}, where floating point cannot tell whole numbers "
            "apart; subtract a common offset"
        )
    return model.precision.slack(size)


def _some_members(model: Model) -> list[Member]:
    points: Floats = np.quantile(landmarks((model, model), _GRID), [0.37, 0.58])
    found = (cdf_witness(model, Fraction(x), "upper") for x in points)
    return [member for member in found if member is not None]
