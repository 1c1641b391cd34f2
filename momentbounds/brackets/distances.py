"""The least and the greatest distance between a member of one class and a member of another."""

import math
from collections.abc import Iterator
from dataclasses import replace
from decimal import Decimal
from fractions import Fraction
from itertools import product
from math import inf

import numpy as np
from numpy.polynomial import chebyshev
from scipy.optimize import brentq

from momentbounds.brackets.distance_proofs import (
    ChebyshevProof,
    LevySeparation,
    Numbers,
    RangeProof,
    Separation,
    StaircaseProof,
    broken_line,
    cell_bounds,
    excesses,
    kinks,
    levy_tests,
    limits_at,
    outside,
    usable,
)
from momentbounds.brackets.distance_search import (
    Nearest,
    Pair,
    columns_on,
    corners,
    heaviest,
    hull,
    landmarks,
    levels,
    margin_of,
    measured,
    nearest,
    pulled_together,
    pushed,
)
from momentbounds.brackets.ends import Extreme, Member, extreme, witnessed
from momentbounds.brackets.model import Model
from momentbounds.brackets.piecewise import (
    IDENTITY,
    LINE,
    ZERO,
    Function,
    Piece,
    Span,
    X,
    chebyshev_polynomials,
    indicator,
)
from momentbounds.brackets.proofs import SIGNS, MeanProof, Question, Side
from momentbounds.brackets.result import Bracket
from momentbounds.core.arrays import LONG, Floats
from momentbounds.core.errors import InputError
from momentbounds.core.validate import one_of
from momentbounds.moments.orthogonal import to_fmpq

_FAST_POINTS, _AREA_POINTS, _SLOW_POINTS = 1500, 400, 90
_TOLERANCE = 1e-7  # The limits of the CDFs are no sharper than this.
_ROUNDS = 3
_NEGLIGIBLE = 1e-9
_LATTICE = 160
METRICS = {
    "kolmogorov": "Kolmogorov distance",
    "levy": "Levy distance",
    "wasserstein": "Wasserstein distance",
    "tv": "TV distance",
}
_GRID = 80
_Means = list[MeanProof | None]


def greatest(
    models: tuple[Model, Model], metric: str, grid: Floats, pairs: list[Pair], means: _Means
) -> Extreme:
    """The upper end. `pairs` are known pairs of members."""
    proof: RangeProof | StaircaseProof | ChebyshevProof = RangeProof("upper")
    remarks: tuple[str, ...] = ()
    if metric == "tv":
        remarks = (
            "The greatest TV is given as 1. Moments leave room for two distributions that share "
            "no point, unless they force an atom. A smaller bound needs smooth densities.",
        )
    elif metric == "wasserstein":
        proof = _wasserstein_proof(models, grid, means)
        pairs = pairs + _alternated(models, grid) + _interlaced(models)
    else:
        proof = _staircases(models, metric, grid)
        pairs = pairs + _at_widest_gap(proof)
    witness = max(pairs, key=lambda pair: measured(pair, metric), default=None)
    reached = 0.0 if witness is None else measured(witness, metric)
    bound = proof.bound
    if bound == math.inf:
        remark = "No finite bound was found: too little is known of how far out the mass can lie."
        return Extreme(bound, None, witness, reached, (remark,))
    return Extreme(bound, proof, witness, reached, remarks)


def _staircases(models: tuple[Model, Model], metric: str, grid: Floats) -> StaircaseProof:
    """Split the cells that hold the bound up, until it is sharp or the points are used up."""
    most = _AREA_POINTS if metric == "wasserstein" else _FAST_POINTS
    span, budget = hull(models), most if all(map(_has_quick_envelope, models)) else _SLOW_POINTS
    start = np.linspace(0, len(grid) - 1, min(budget // 3, 65)).round().astype(int)
    points = np.unique(grid[start])
    limits, evidence = limits_at(models, _exact(points, span))
    rounded = limits.astype(float)
    while len(points) < budget:
        share = max(len(points) // 4, 4) if metric == "wasserstein" else max(budget // 24, 4)
        cells = _cells_to_split(metric, points, rounded, min(share, budget - len(points)))
        new = np.setdiff1d((points[cells] + points[cells + 1]) / 2, points)
        if not len(new):
            break
        at = np.searchsorted(points, new)
        found, reasons = limits_at(models, list(map(Fraction, new)))
        points, limits = np.insert(points, at, new), np.insert(limits, at, found, axis=2)
        evidence = np.insert(evidence, at, reasons, axis=2)
        rounded = np.insert(rounded, at, found.astype(float), axis=2)
    return StaircaseProof(models, metric, _exact(points, span), limits, evidence)


def _has_quick_envelope(model: Model) -> bool:
    """Whether the canonical rules are likely to give the limits, with no linear program."""
    known = model.parts[0].constraints
    return known.is_tight and model.support.bounded and not model.has_shape and not known.obstacle


def _exact(points: Floats, span: Span) -> tuple[Fraction, ...]:
    """The points as fractions, with the support's own ends in place of their floats."""
    ends = {float(end): end for end in span.ends}
    return tuple(ends.get(x, Fraction(x)) for x in points)


def _cells_to_split(metric: str, points: Floats, limits: Floats, count: int) -> Numbers:
    points = points - points[0]
    priority = np.zeros(len(points))
    if metric == "wasserstein":
        priority[:-1] = np.diff(points) * np.abs(np.diff(limits)).sum(axis=(0, 1))
    else:
        reached = max(gaps.max() for gaps, _ in _attained(metric, points, limits))
        for bounds, partners in cell_bounds(metric, points, limits):
            spare = np.where(bounds > reached + _TOLERANCE, bounds - reached, 0)
            np.maximum.at(priority, np.maximum(partners, 0), spare)
            priority = np.maximum(priority, spare)
    cells = np.argsort(-priority[:-1], kind="stable")[:count]
    return cells[priority[cells] > 0]


def _attained(metric: str, points: Floats, limits: Floats) -> list[tuple[Floats, Numbers]]:
    """Like `cell_bounds`, but with every doubt about a cell settled for the smaller gap."""
    found = []
    for own in (0, 1):
        floor = np.maximum.accumulate(limits[1 - own, 0])
        if metric == "levy":
            floor = np.r_[floor[1:], 1]
        found.append(excesses(metric, points, limits[own, 1], points, floor))
    return found


def _at_widest_gap(proof: StaircaseProof) -> list[Pair]:
    """One member with the most mass up to a point, and one with the least."""
    points = np.array(proof.points, dtype=float)
    gaps = [
        gap for gap, _ in _attained(proof.metric, points - points[0], proof.limits.astype(float))
    ]
    own, cell = divmod(int(np.argmax(gaps)), len(points))
    x = proof.points[cell]
    shifted = x + Fraction(max(gaps[own][cell], 0)) if proof.metric == "levy" else x
    reach = min(points[0], float(x)), max(points[-1], float(shifted))
    members = {}
    asked: list[tuple[int, Fraction, Side]] = [(own, x, "upper"), (1 - own, shifted, "lower")]
    for index, at, side in asked:
        if (member := cdf_witness(proof.models[index], at, side)) is None:
            return []
        members[index] = pushed(member, proof.models[index], 1 if side == "upper" else -1, reach)
    return [(members[0], members[1])]


def cdf_witness(model: Model, x: Fraction, side: Side) -> Member | None:
    return extreme(model, indicator(Span(-math.inf, x)), side).witness


def _wasserstein_proof(
    models: tuple[Model, Model], grid: Floats, means: _Means
) -> StaircaseProof | ChebyshevProof:
    span, areas = hull(models), [_staircases(models, "wasserstein", grid)]
    if not span.bounded:
        # With one point c and no area, the bound is E|X - c| + E|Y - c|.
        middles = np.mean(areas[0].limits.astype(float), axis=(0, 1))
        centre = areas[0].points[np.argmin(np.abs(middles - 0.5))]
        for c in (centre, *span.ends):
            areas.append(StaircaseProof(models, "wasserstein", (c,), *limits_at(models, [c])))
        for i, area in enumerate(areas):
            beyond = outside(area.points[0], area.points[-1])
            areas[i] = replace(area, tails=_finite(_means(models, beyond, "upper")))
    areas[0] = replace(areas[0], means=_finite(means))
    by_moments = [ChebyshevProof(models, m) for m in range(1, usable(models) + 1)]
    proofs: list[StaircaseProof | ChebyshevProof] = [*areas, *by_moments]
    return min(proofs, key=lambda proof: proof.bound)


def _means(models: tuple[Model, Model], function: Function, *sides: Side) -> _Means:
    """A proof for each class and side."""
    return [extreme(model, function, side).proof for model in models for side in sides]


def _finite(proofs: _Means) -> tuple[MeanProof, ...]:
    """All of them, or none if a limit is infinite."""
    finite = tuple(proof for proof in proofs if proof and isinstance(proof.bound, Fraction))
    return finite if len(finite) == len(proofs) else ()


def _interlaced(models: tuple[Model, Model]) -> list[Pair]:
    """The members with the least and the greatest next moment, such as Gauss and Lobatto rules."""
    if not (m := usable(models)) or not hull(models).bounded:
        return []
    power = (Piece(LINE, X ** (m + 1)),)
    first, second = ([extreme(model, power, side).witness for side in SIGNS] for model in models)
    pairs = zip(first, reversed(second), strict=True)
    return [(one, other) for one, other in pairs if one is not None and other is not None]


def _alternated(models: tuple[Model, Model], grid: Floats) -> list[Pair]:
    """Far pairs. The sign of F - G gives a test function, and that gives a pair at least as far.

    The problem is not convex, so the search starts from zigzags with different numbers of turns.
    """
    columns = columns_on(models[0], grid), columns_on(models[1], grid)
    middles, widths = (grid[:-1] + grid[1:]) / 2, np.diff(grid)
    m = max(model.parts[0].constraints.m for model in models)
    angles = np.arccos(np.linspace(-1, 1, len(widths)))
    found: list[tuple[float, Pair]] = []
    for turns, sign in product({0, 1, max(m - 1, 0), m}, (1, -1)):
        slopes, reached = sign * np.sign(np.sin((turns + 1) * angles)), -1.0
        for _ in range(6):
            values = np.r_[0, np.cumsum(slopes * widths)]
            values /= np.ptp(values) or 1
            first, second = columns[0].greatest(grid, values), columns[1].greatest(grid, -values)
            if first is None or second is None:
                break
            distance = measured((first, second), "wasserstein")
            if distance <= reached * (1 + 1e-6):
                break
            reached = distance
            found.append((distance, (first, second)))
            slopes = np.sign(levels(second, middles) - levels(first, middles))[::2]
    if not found:
        return []
    pair = _polished(models, max(found, key=lambda each: each[0])[1])
    reach = grid[0], grid[-1]
    apart = [
        (pushed(pair[0], models[0], sign, reach), pushed(pair[1], models[1], -sign, reach))
        for sign in (1, -1)
    ]
    return [pair, *apart]


def _polished(models: tuple[Model, Model], pair: Pair) -> Pair:
    """One more step of the search, off the grid."""
    points = np.union1d(*map(corners, pair))
    if len(points) < 2:
        return pair
    middles = (points[:-1] + points[1:]) / 2
    slopes = np.sign(levels(pair[1], middles) - levels(pair[0], middles))[::2]
    values = np.r_[0, np.cumsum(slopes * np.diff(points))]
    test = broken_line(kinks(points, values))
    first, second = extreme(models[0], test, "upper"), extreme(models[1], test, "lower")
    if first.witness is None or second.witness is None:
        return pair
    return max(pair, (first.witness, second.witness), key=lambda p: measured(p, "wasserstein"))


def least(
    models: tuple[Model, Model], metric: str, grid: Floats, pairs: list[Pair], means: _Means
) -> Extreme:
    """The lower end. `pairs` are known pairs of members, for a witness if the search fails."""
    proofs: list[RangeProof | Separation | LevySeparation] = [RangeProof("lower")]
    remarks: tuple[str, ...] = ()
    grid, found = _refined(models, "kolmogorov" if metric == "levy" else metric, grid)
    pairs = [*pairs, found.pair] if found else list(pairs)
    if found is None:
        remarks = ("The search for the nearest pair failed, so the lower end may be far too low.",)
    elif found.value > _NEGLIGIBLE and metric == "levy":
        shift = _levy_shift(models, grid, found.value)
        # A lattice blurs forced atoms. The second try leaves room around them.
        for points, tried in ((_lattice(grid, shift, found.pair), shift), (grid, 0.95 * shift)):
            if found := _solved(models, points, metric, tried):
                pairs.append(found.pair)
                proofs += _levy_proofs(models, points, found, Fraction(tried))
            if proofs[-1].bound > 0.9 * shift:
                break
    elif found.value > _NEGLIGIBLE:
        proofs += _proofs(models, metric, _test_function(models, grid, found))
    if means and means[0] and means[3]:
        proofs.append(Separation(models, metric, IDENTITY, means[0], means[3]))
    if means and means[1] and means[2]:
        falling = (Piece(LINE, -X),)
        proofs.append(Separation(models, metric, falling, means[1].negated(), means[2].negated()))
    pairs += [pulled_together(pair, models) for pair in pairs]
    witness = min(pairs, key=lambda pair: measured(pair, metric), default=None)
    reached = np.inf if witness is None else measured(witness, metric)
    proof = max(proofs, key=lambda each: each.bound)
    return Extreme(proof.bound, proof, witness, reached, remarks)


def _solved(
    models: tuple[Model, Model], grid: Floats, metric: str, shift: float = 0
) -> Nearest | None:
    # The shifted test functions bend at other points, where the second class may put its mass.
    bends = np.r_[grid - shift, grid + shift]
    places = np.interp(bends, grid, np.arange(len(grid)))
    others = np.union1d(grid, bends[np.abs(places - places.round()) > 1e-6])
    columns = columns_on(models[0], grid), columns_on(models[1], others)
    return nearest(columns, grid, sum(map(margin_of, models)), metric, shift)


def _refined(
    models: tuple[Model, Model], metric: str, grid: Floats
) -> tuple[Floats, Nearest | None]:
    """Split the cells beside the heaviest atoms of the nearest pair, a few times."""
    found = _solved(models, grid, metric)
    for _ in range(0 if _has_map(models) else _ROUNDS):
        if found is None or found.value <= _NEGLIGIBLE:
            break
        atoms = np.concatenate([heaviest(member, 16) for member in found.pair])
        places = np.searchsorted(grid, atoms)[:, None] + np.array([-2, -1, 1, 2]) / 3
        finer = np.union1d(grid, np.interp(np.unique(places), np.arange(len(grid)), grid))
        better = _solved(models, finer, metric)
        if better is None:
            break
        grid, found = finer, better
    return grid, found


def _has_map(models: tuple[Model, Model]) -> bool:
    """A sketch's map bends everywhere, so a finer grid gains more than refining it by the atoms."""
    return any(model.parts[0].chart.corners() for model in models)


def _levy_shift(models: tuple[Model, Model], grid: Floats, kolmogorov: float) -> float:
    """The shift at which the least vertical gap equals the shift."""
    columns = columns_on(models[0], grid), columns_on(models[1], grid)
    margin = sum(map(margin_of, models))
    gaps = {0.0: kolmogorov}

    def excess(shift: float) -> float:
        if shift not in gaps:
            found = nearest(columns, grid, margin, "levy", shift)
            gaps[shift] = found.value if found else 0
        return gaps[shift] - shift

    if excess(kolmogorov) < 0:
        brentq(excess, 0, kolmogorov, xtol=1e-4 * kolmogorov, maxiter=10, disp=False)
    # Forced atoms make the gap jump, and a root just past the jump would prove nothing.
    return max(gaps, key=lambda shift: (min(shift, gaps[shift]), -shift)) or min(gaps.keys() - {0})


def _lattice(grid: Floats, shift: float, pair: Pair) -> Floats:
    """Where the mass is, points that the shift maps to each other, so that no gap hides between."""
    cdfs = np.mean([levels(member, grid)[1::2] for member in pair], axis=0)
    low, high = grid[np.searchsorted(cdfs, [0.002, 0.998])] + [-shift, shift]
    low, high = max(low, grid[0]), min(high, grid[-1])
    if not 0 < high - low <= _LATTICE * shift:
        return grid
    lattice = np.arange(low, high, shift / int(_LATTICE * shift / (high - low)))
    atoms = np.concatenate([heaviest(member, 8) for member in pair])
    return np.unique(np.r_[grid[grid < low], lattice, grid[grid >= high], atoms])


def _test_function(models: tuple[Model, Model], grid: Floats, found: Nearest) -> Function:
    """The polynomial through the values if there is one, which loses nothing between them."""
    span, m = hull(models), min(model.parts[0].constraints.m for model in models)
    values = np.sum(found.tests, axis=0)
    size = np.ptp(values) or 1
    values = values / size
    if span.bounded and m:
        low, high = Fraction(span.low), Fraction(span.high)
        basis = chebyshev.chebvander(2 * (grid - float(low)) / float(high - low) - 1, m)
        fitted = np.linalg.lstsq(basis, values)[0]
        if np.abs(basis @ fitted - values).max() < 1e-7:
            terms = zip(chebyshev_polynomials(m, low, high), fitted[1:].tolist(), strict=True)
            return (Piece(span, sum((to_fmpq(c) * p for p, c in terms), ZERO)),)
    return broken_line(kinks(grid, values, found.room / size / 2))


def _proofs(models: tuple[Model, Model], metric: str, test: Function) -> Iterator[Separation]:
    above, below = extreme(models[0], test, "lower").proof, extreme(models[1], test, "upper").proof
    if above and below:
        yield Separation(models, metric, test, above, below)


def _levy_proofs(
    models: tuple[Model, Model], grid: Floats, found: Nearest, shift: Fraction
) -> Iterator[LevySeparation]:
    rising = kinks(grid, np.maximum.accumulate(found.tests[0]))
    falling = kinks(grid, np.minimum.accumulate(found.tests[1]))
    own, shifted = levy_tests(rising, falling, shift)
    above = extreme(models[0], own, "lower").proof
    below = extreme(models[1], shifted, "upper").proof
    if above and below:
        yield LevySeparation(models, rising, falling, shift, above, below)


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
    return Bracket.between(METRICS[metric], given, Question(None, "distance"), low, high, remarks)


def _ends(models: tuple[Model, Model], metric: str) -> tuple[Extreme, Extreme]:
    grid = landmarks(models, 2 * _GRID if _has_map(models) and metric != "levy" else _GRID)
    members = [_some_members(model) for model in models]
    # Near the edge of the moment space, a grid has no member unless it holds these atoms.
    grid = np.unique(np.concatenate([grid, *map(corners, members[0] + members[1])]))
    if len(grid) == 1:
        grid = np.r_[grid, grid + np.abs(grid) + 1]
    pairs = list(product(members[0], members[1]))
    means = _means(models, IDENTITY, *SIGNS) if metric == "wasserstein" else []
    return least(models, metric, grid, pairs, means), greatest(models, metric, grid, pairs, means)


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
    points: Floats = np.quantile(landmarks((model,), _GRID), [0.37, 0.58])
    found = (cdf_witness(model, Fraction(x), "upper") for x in points)
    return [member for member in found if member is not None]
