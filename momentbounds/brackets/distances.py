"""The least and the greatest distance between a member of one class and a member of another."""

from decimal import Decimal
from fractions import Fraction
from itertools import product

import numpy as np

from momentbounds.brackets.bounds import Member
from momentbounds.brackets.greatest_distance import cdf_witness, greatest
from momentbounds.brackets.least_distance import least
from momentbounds.brackets.member_grid import landmarks
from momentbounds.brackets.pairs import corners
from momentbounds.brackets.parts import Model
from momentbounds.brackets.result import Bracket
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
    grid = landmarks(models, _GRID)
    members = [_some_members(model) for model in models]
    # Near the edge of the moment space, a grid has no member unless it holds these atoms.
    grid = np.unique(np.concatenate([grid, *map(corners, members[0] + members[1])]))
    if len(grid) == 1:
        grid = np.r_[grid, grid + np.abs(grid) + 1]
    pairs = list(product(members[0], members[1]))
    low, high = least(models, metric, grid, pairs), greatest(models, metric, grid, pairs)
    given = f"{first.description}; against {second.description}"
    remarks = (*first.remarks, *second.remarks)
    if first.population and second.population:
        risk = Decimal(repr(first.population.delta)) + Decimal(repr(second.population.delta))
        remarks += (
            "A distance needs both populations to lie in their classes, so it holds except with "
            f"probability {min(risk, Decimal(1))}, the sum of the two deltas.",
        )
    return Bracket.between(METRICS[metric], given, low, high, remarks)


def _some_members(model: Model) -> list[Member]:
    points: Floats = np.quantile(landmarks((model, model), _GRID), [0.37, 0.58])
    found = (cdf_witness(model, Fraction(x), "upper") for x in points)
    return [member for member in found if member is not None]
