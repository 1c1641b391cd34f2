"""Pairs of witnesses, and the distance between the two. Nothing here vouches for a bound."""

import numpy as np

from momentbounds.brackets.bounds import Member
from momentbounds.brackets.parts import Model
from momentbounds.metrics.discrete import Discrete, sorted_atoms
from momentbounds.numeric.floats import Floats

Pair = tuple[Member, Member]


def corners(member: Member) -> Floats:
    """The points between which the CDF is linear."""
    if isinstance(member, Discrete):
        return np.unique(member.points)
    return np.unique(np.r_[member.ends, member.mode])


def heaviest(member: Member, count: int) -> Floats:
    """The atoms, or the ends of the uniform parts, that have the most mass."""
    if isinstance(member, Discrete):
        return member.points[np.argsort(-member.masses)[:count]]
    return np.asarray(member.ends)[np.argsort(member.weights)[-count:]]


def levels(member: Member, points: Floats) -> Floats:
    """The CDF just before and at each point, in turn."""
    if isinstance(member, Discrete):
        atoms = sorted_atoms(member)
        before = atoms.cdf[np.searchsorted(atoms.points, points, "left")]
        at = atoms.cdf[np.searchsorted(atoms.points, points, "right")]
    else:
        at = np.asarray(member.cdf(points), dtype=float)
        atom = np.sum(member.weights, where=np.equal(member.ends, member.mode))
        before = at - atom * (points == member.mode)
    return np.column_stack([before, at]).ravel()


def measured(pair: Pair, metric: str) -> float:
    """The distance of `mb.distance`, for CDFs that are linear between their jumps."""
    points = np.union1d(*map(corners, pair))
    first, second = (levels(member, points) for member in pair)
    # Measured from the median, since a speck of mass may lie so far out that floats lose the rest.
    median = points[np.argmax(first[1::2] + second[1::2] >= 1)]
    gaps, x = first - second, np.repeat(points - median, 2)
    if metric == "kolmogorov":
        return float(np.abs(gaps).max())
    if metric == "tv":
        return min(1.0, float(np.abs(np.diff(gaps)).sum() / 2))
    if metric == "levy":
        # The largest difference in height between the graphs along a line x + y = constant.
        lines = np.r_[x + first, x + second]
        heights = np.interp(lines, x + first, first), np.interp(lines, x + second, second)
        return float(np.abs(heights[0] - heights[1]).max())
    sizes = np.abs(gaps[:-1]) + np.abs(gaps[1:])
    crossing = np.maximum(-gaps[:-1] * gaps[1:], 0) / np.where(sizes > 0, sizes, 1)
    return float(np.diff(x) @ (sizes / 2 - crossing))


def margin_of(model: Model) -> float:
    return 0.0 if model.population is None else float(model.population.margin)


def pulled_together(pair: Pair, models: tuple[Model, Model]) -> Pair:
    """Use each population's margin to move its member towards the other member."""
    members = list(pair)
    for own, model in enumerate(models):
        member, other = members[own], members[1 - own]
        if model.population and isinstance(member, Discrete):
            points = np.union1d(corners(member), corners(other))
            members[own] = _moved(member, model, points, levels(other, points)[1::2])
    return members[0], members[1]


def pushed(member: Member, model: Model, direction: int, reach: tuple[float, float]) -> Member:
    """Use the population's margin to raise (1) or lower (-1) the CDF within `reach`."""
    if model.population is None or not isinstance(member, Discrete):
        return member
    points = np.union1d(corners(member), reach)
    return _moved(member, model, points, np.full(len(points), direction > 0, dtype=float))


def _moved(member: Discrete, model: Model, points: Floats, target: Floats) -> Discrete:
    """The member of the population's band whose CDF is nearest to `target` at `points`."""
    assert model.population is not None
    support, margin = model.population.support, margin_of(model)
    own = levels(member, points)[1::2]
    cdf = np.clip(target, own - margin, own + margin)
    cdf[-1] = 1
    weights = np.diff(cdf, prepend=0)
    inside = np.clip(points, float(support.low), float(support.high))
    return Discrete(inside[weights > 0], weights[weights > 0])
