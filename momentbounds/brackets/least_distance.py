"""The least distance between two classes: a search in floats, and then a proof."""

from collections.abc import Iterator
from fractions import Fraction

import numpy as np
from numpy.polynomial import chebyshev
from scipy.optimize import brentq

from momentbounds.brackets.bounds import Extreme, extreme
from momentbounds.brackets.distance_programs import Nearest, nearest
from momentbounds.brackets.member_grid import chebyshev_polynomials, columns_on, hull
from momentbounds.brackets.pairs import Pair, heaviest, levels, margin_of, measured, pulled_together
from momentbounds.brackets.parts import Model
from momentbounds.brackets.pieces import LINE, Function, Piece
from momentbounds.brackets.polynomials import add, scaled
from momentbounds.brackets.separation import (
    LevySeparation,
    RangeProof,
    Separation,
    broken_line,
    kinks,
    levy_tests,
)
from momentbounds.numeric.floats import Floats

_ROUNDS = 3
_NEGLIGIBLE = 1e-9
_LATTICE = 160


def least(models: tuple[Model, Model], metric: str, grid: Floats, pairs: list[Pair]) -> Extreme:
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
        proofs += _proofs(models, metric, _test_function(models, grid, np.sum(found.tests, axis=0)))
    if metric == "wasserstein":
        for slope in (Fraction(1), Fraction(-1)):
            proofs += _proofs(models, metric, (Piece(LINE, (Fraction(0), slope)),))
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
    for _ in range(_ROUNDS):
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


def _test_function(models: tuple[Model, Model], grid: Floats, values: Floats) -> Function:
    """The polynomial through the values if there is one, which loses nothing between them."""
    span, m = hull(models), min(model.parts[0].knowledge.m for model in models)
    values = values / (np.ptp(values) or 1)
    if span.bounded and m:
        low, high = Fraction(span.low), Fraction(span.high)
        basis = chebyshev.chebvander(2 * (grid - float(low)) / float(high - low) - 1, m)
        fitted = np.linalg.lstsq(basis, values)[0]
        if np.abs(basis @ fitted - values).max() < 1e-7:
            terms = map(scaled, chebyshev_polynomials(m, low, high), map(Fraction, fitted[1:]))
            return (Piece(span, add(*terms)),)
    return broken_line(kinks(grid, values))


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
