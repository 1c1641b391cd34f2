"""The search for the least polynomial above a function, in floats. It proves nothing.

The linear program over atoms on a grid is solved, and the grid refined around them. Floats can do
that only in a good basis, which is found once for each class, in ball arithmetic:

- Its polynomials are the products p_k p_k and p_k p_(k+1) of the orthonormal ones. Divided by
  K = sum of p_k^2, they are at most 1 everywhere, infinity included.
- They are then mixed so that the program's rows are orthonormal. That includes the columns of the
  moments' ranges, which may be 1e15 times larger than the others.
"""

import math
from collections.abc import Callable
from dataclasses import dataclass
from fractions import Fraction
from typing import Self

import numpy as np
from flint import arb, arb_mat, arb_poly, ctx

from momentbounds.brackets.constraints import BITS, Standardised
from momentbounds.brackets.exchange import Fault, Mass
from momentbounds.brackets.piecewise import Function, Polynomial, midpoints, substituted
from momentbounds.core.arrays import Floats, Indices

_FAR = 1e12  # stands for infinity
_NEAR = 100
_ROUNDS, _MOST_PIVOTS, _MOST_COLUMNS = 14, 1500, 220
#: New points around an atom, in units of the width over which f is above the polynomial there.
_AROUND = np.array([-0.6, -0.2, -0.06, -0.016, -0.004, 0.004, 0.016, 0.06, 0.2, 0.6])
_PENALTY = 1e6
_ACCURACY, _SAME_ATOM = 2e-13, 2e-5
_BLURRED = 4  # p_k^2 has a mean of 1. Where the ranges allow more than this, it is not known.


@dataclass(frozen=True, eq=False)
class Basis:
    """Members have sum of v_i `columns`(t_i) + `slacks` s = `means`, for v = mass K, |s| <= 1.

    Row j belongs to the polynomial in row j of `polynomials`. `lift` is about K, with a mean of 1.
    """

    centres: Floats
    links: Floats
    mix: Floats
    polynomials: arb_mat
    means: Floats
    slacks: Floats
    lift: Polynomial
    lift_weights: Floats
    grid: Floats
    end: float | None  # K has the factor 1 + |t - end| if the last moment is odd and escapes

    @classmethod
    def of(cls, known: Standardised) -> Self | None:
        """None where floats cannot do it: at the edge of the moment space, or with open ranges."""
        m, support = known.m, known.support
        if not m or not known.is_complete or known.atoms or (m % 2 and not support.ends):
            return None
        if any(abs(end) > 10**6 for end in support.ends) or max(map(abs, known.powers)) > 10**100:
            return None
        with ctx.workprec(BITS):
            return cls._found(known)

    @classmethod
    def _found(cls, known: Standardised) -> Self | None:
        m, support, (plain, *_) = known.m, known.support, known.recurrences
        low, high = max(float(support.low), -_FAR), min(float(support.high), _FAR)
        centres, links, p = list[float](), list[float](), [arb_poly([]), arb_poly([1])]
        usual = ((low + high) / 2, (high - low) / 4) if support.bounded else (0.0, 1.0)
        for k in range((m + 1) // 2):
            known_here = k + 1 < len(plain.norms) and plain.norms[k + 1] > 0
            step = usual
            if known_here and known.mean_of_ball(p[-1] ** 2) < _BLURRED:
                step = float(plain.centres[k]), math.sqrt(plain.norms[k + 1] / plain.norms[k])
                usual = usual if support.bounded else step
            if not step[1] > 1e-4:
                return None
            p.append(
                (arb_poly([-step[0], 1]) * p[-1] - p[-2] * (links or [0])[-1]) * (1 / arb(step[1]))
            )
            centres.append(step[0])
            links.append(step[1])
        products = [p[1 + j // 2] * p[1 + (j + 1) // 2] for j in range(m + 1)]
        end = None if support.bounded or m % 2 == 0 else low if high == _FAR else high
        growing = products[::2]
        if end is not None:
            growing.append(products[-2] * arb_poly([-end, 1]) * (1 if end == low else -1))
        sizes = [max(float(known.mean_of_ball(each)), 1) * len(growing) for each in growing]
        weights = 1 / np.array(sizes)
        lift = midpoints(
            sum((w * each for w, each in zip(weights.tolist(), growing, strict=True)), arb_poly([]))
        )
        draft = cls(
            np.array(centres),
            np.array(links),
            np.eye(m + 1),
            arb_mat([[each[j] for j in range(m + 1)] for each in products]),
            np.empty(0),
            np.empty(0),
            lift,
            weights,
            _grid(low, high, centres, links, m),
            end,
        )
        columns, mix = (
            draft.columns(draft.grid)[0] / math.sqrt(len(draft.grid)),
            arb_mat(np.eye(m + 1).tolist()),
        )
        ranges = draft.polynomials * known.mean_rows.transpose()
        for _ in range(2):  # One step loses 16 digits of a wide range.
            rows = np.hstack([_floats(mix) @ columns, _floats(mix * ranges)[:, 1:]])
            mix = (
                arb_mat(np.linalg.inv(np.transpose(np.linalg.qr(rows.T, mode="r"))).tolist()) * mix
            )
        ranges_now = _floats(mix * ranges)
        return cls(
            draft.centres,
            draft.links,
            _floats(mix),
            mix * draft.polynomials,
            ranges_now[:, 0],
            ranges_now[:, 1:],
            lift,
            weights,
            draft.grid,
            end,
        )

    def columns(self, t: Floats) -> tuple[Floats, Floats, Floats]:
        """The basis over K at these points; K; and the lift over K."""
        p, m = np.empty((len(self.links) + 1, len(t))), len(self.mix) - 1
        p[0] = 1
        for k, (centre, link) in enumerate(zip(self.centres, self.links, strict=True)):
            p[k + 1] = ((t - centre) * p[k] - (self.links[k - 1] * p[k - 1] if k else 0)) / link
        orders = np.arange(m + 1)
        products = p[orders // 2] * p[(orders + 1) // 2]
        growing = products[::2]
        if self.end is not None:
            growing = np.vstack([growing, products[-2] * np.abs(t - self.end)])
        size = growing.sum(axis=0)
        return self.mix @ (products / size), size, self.lift_weights @ growing / size


def _floats(matrix: arb_mat) -> Floats:
    return np.array(list(map(float, matrix.entries()))).reshape(matrix.nrows(), -1)


def _grid(low: float, high: float, centres: list[float], links: list[float], m: int) -> Floats:
    """Points that crowd like the Gauss nodes and towards the ends, and thin out far away."""
    reach = 3 * max(links)
    a, b = max(low, min(centres) - reach), min(high, max(centres) + reach)
    shares = np.sin(np.linspace(0, np.pi / 2, 4 * m + 14)) ** 2
    far = (b - a) * np.r_[0.05, 0.1, 0.2, 0.35, 0.6, 2.0 ** np.arange(5), 10.0 ** np.arange(2, 7)]
    points = np.r_[low, high, a + (b - a) * shares, a - far, b + far]
    if high - low < _FAR / 2:
        points = np.r_[points, low + (high - low) * shares[1::3]]
    return np.unique(points[(points >= low) & (points <= high)])


def search_in_floats(
    basis: Basis, function: Function, faults_of: Callable[[Polynomial, Fraction], list[Fault]]
) -> tuple[list[Mass], Fraction, float] | None:
    """Atoms with nearly the greatest mean of `function`, that mean, and the function's size.

    As in `exchange.search`, it ends when `faults_of` finds no fault in a polynomial.
    """
    ends = np.array(
        [[float(min(max(e, -_FAR), _FAR)) for e in (p.span.low, p.span.high)] for p in function]
    )
    origins = np.clip(0, *ends.T)
    tables = [
        [
            substituted(p, Fraction(origin), Fraction(1)).coeffs()
            for p in (piece.polynomial, piece.divisor)
        ]
        for piece, origin in zip(function, origins, strict=True)
    ]
    terms = np.zeros((max(len(c) for pair in tables for c in pair), 2, len(function)))
    for i, pair in enumerate(tables):
        for j, coefficients in enumerate(pair):
            terms[: len(coefficients), j, i] = list(map(float, coefficients))
    inner = np.array([len(p.polynomial) + 2 if p.span.bounded else 2 for p in function])
    piece = np.repeat(np.arange(len(function)), inner)
    shares = (np.arange(len(piece)) - (np.cumsum(inner) - inner)[piece]) / (inner[piece] - 1)
    t = np.clip(ends[piece, 0] * (1 - shares) + ends[piece, 1] * shares, *ends[piece].T)
    owners, at = np.nonzero((basis.grid > ends[:, :1]) & (basis.grid < ends[:, 1:]))
    t, piece = np.r_[t, basis.grid[at]], np.r_[piece, owners]
    program, scale = Program(basis.means, basis.slacks), 0.0
    held = np.zeros(len(t), np.intp)
    for _ in range(_ROUNDS):
        order = np.lexsort((-held, t, piece))
        order = order[np.r_[True, (np.diff(t[order]) != 0) | (np.diff(piece[order]) != 0)]]
        t, piece, held = t[order], piece[order], held[order]
        columns, size, lift = basis.columns(t)
        above, below = np.polynomial.polynomial.polyval(
            t - origins[piece], terms[:, :, piece], tensor=False
        )
        payoffs = above / below / size
        # A function may fall far faster than K grows, and there its size says nothing.
        sizes = np.where(np.abs(t) < _NEAR, np.abs(payoffs), payoffs)
        scale = scale or float(sizes.max(initial=0)) or 1.0
        if not np.isfinite(payoffs).all() or not program.solve(columns, payoffs / scale, held):
            return None
        gains = payoffs / scale - program.duals @ columns
        at, peaks, widths, lack = _peaks(t, piece, gains, lift)
        if len(at) > 2 * (inner.sum() + len(basis.means)):
            return None  # The degrees allow fewer peaks, so these are noise, and would multiply.
        places, levels = program.atoms()
        owners = piece[at]
        if not len(at):
            if program.fine > 1e-13:
                return None
            with ctx.workprec(BITS):
                duals = arb_mat([(program.duals * scale).tolist()])
                r = midpoints(arb_poly((duals * basis.polynomials).entries()))
            room = Fraction((lack + 1e-14) * scale)
            if not (faults := faults_of(r, room) and faults_of(r, 100 * room)):
                masses = _masses(function, t[places], piece[places], levels / size[places], ends)
                return masses, Fraction(payoffs[places] @ levels), scale
            owners, peaks = (
                np.array([i for i, _ in faults]),
                np.array([float(x) for _, x in faults]),
            )
            widths = np.minimum(np.diff(ends[owners]).ravel(), 1) / 20
        # A peak lies midway between two atoms, but their centre of mass is far nearer the best one.
        near = (np.abs(t[places] - peaks[:, None]) < 2 * widths[:, None]) * levels
        centres = near @ t[places] / near.sum(axis=1)
        centres = np.where(np.isfinite(centres), centres, peaks)
        owners = owners.repeat(len(_AROUND) + 1)
        new = np.column_stack([centres[:, None] + widths[:, None] * _AROUND, peaks])
        new = np.clip(new.ravel(), *ends[owners].T)
        held = np.concatenate([program.held(len(t)), np.zeros(len(new), np.intp)])
        t, piece = np.concatenate([t, new]), np.concatenate([piece, owners])
    return None


def _peaks(
    t: Floats, piece: Indices, gains: Floats, lift: Floats
) -> tuple[Indices, Floats, Floats, float]:
    """Where the function may exceed the polynomial, by parabolas through three points.

    It gives their middle points, their peaks and their widths above 0, and the multiple of the
    lift that should cover them all.
    """
    at = 1 + np.flatnonzero((piece[2:] == piece[:-2]) & (t[2:] - t[:-2] < _FAR / 2))
    left, right = t[at - 1] - t[at], t[at + 1] - t[at]
    before, after = (gains[at - 1] - gains[at]) / left, (gains[at + 1] - gains[at]) / right
    bend = (before - after) / (right - left)
    offset = (after + bend * right) / (2 * bend)
    height = gains[at] + bend * offset**2
    # A peak is beside a point that is above its neighbours, or in the cell at an end of a piece.
    edges = np.concatenate([[True], piece[1:] != piece[:-1], [True]])
    real = ((before >= 0) | edges[at - 1]) & ((after < 0) | edges[at + 2])
    real &= (offset > left) & (offset < right) & (bend > 0) & (height > 0)
    real &= bend * (right - left) ** 2 > _ACCURACY / 10  # Less than that is rounding.
    lack = max((2 * height / lift[at])[real].max(initial=0), (gains / lift).max(), 0)
    real &= height > _ACCURACY
    return at[real], (t[at] + offset)[real], np.sqrt(height / bend)[real], float(lack)


def _masses(
    function: Function, t: Floats, piece: Indices, weights: Floats, ends: Floats
) -> list[Mass]:
    masses: list[Mass] = []
    loose = None  # the piece of the last atom, unless that is at one of its ends
    for point, i, weight in zip(t.tolist(), piece.tolist(), weights.tolist(), strict=True):
        span, is_end = function[i].span, point in ends[i] and abs(point) < _FAR
        if is_end:
            is_low = point == ends[i, 0]
            nudge = int(span.open_low) if is_low else -int(span.open_high)
            masses.append(Mass(Fraction(span.low if is_low else span.high), weight, nudge))
        elif loose == i and point - masses[-1].point < _SAME_ATOM:
            last = masses.pop()
            mean = (float(last.point) * last.mass + point * weight) / (last.mass + weight)
            masses.append(Mass(Fraction(mean), last.mass + weight))
        else:
            masses.append(Mass(Fraction(point), weight))
        loose = None if is_end else i
    return masses


class Program:
    """The bounded simplex method on a tableau, with the steepest edge.

    Its variables are the slacks, in [0, 2] after a shift; one for each row and sign, at a penalty,
    which give it a start; and the atoms. A solve starts from the basis of the one before.
    """

    def __init__(self, means: Floats, slacks: Floats) -> None:
        rows, count = slacks.shape
        self._fixed = np.hstack([slacks, np.eye(rows), -np.eye(rows)])
        self._totals, self._count = means + slacks.sum(axis=1), count
        self._costs = np.r_[np.zeros(count), np.full(2 * rows, -_PENALTY)]
        self._basis = count + np.arange(rows) + rows * (self._totals < 0)
        self._raised = np.zeros(count, bool)
        self.duals = self._levels = np.zeros(rows)

    def held(self, points: int) -> Indices:
        """For each point, its row of the basis plus 1, or 0."""
        held, rows = np.zeros(points, np.intp), np.flatnonzero(self._basis >= len(self._costs))
        held[self._basis[rows] - len(self._costs)] = rows + 1
        return held

    def atoms(self) -> tuple[Indices, Floats]:
        rows = np.flatnonzero((self._basis >= len(self._costs)) & (self._levels > 0))
        rows = rows[np.argsort(self._basis[rows])]
        return self._basis[rows] - len(self._costs), self._levels[rows]

    @property
    def fine(self) -> float:
        """How far the atoms are from having the moments."""
        is_penalised = (self._basis >= self._count) & (self._basis < len(self._costs))
        return float(np.abs(self._levels[is_penalised]).sum() - 1e-4 * min(self._levels.min(), 0))

    def solve(self, columns: Floats, payoffs: Floats, held: Indices) -> bool:
        basis, count = self._basis, self._count
        basis[held[held > 0] - 1] = len(self._costs) + np.flatnonzero(held)
        matrix, costs = np.hstack([self._fixed, columns]), np.concatenate([self._costs, payoffs])
        signs = np.ones(len(costs))
        signs[:count] = np.where(self._raised, -1, 1)
        for _ in range(_MOST_PIVOTS // 40):  # A fresh start clears the rounding that has built up.
            totals = self._totals - 2 * matrix[:, :count] @ (signs[:count] < 0)
            self.duals = np.linalg.solve(matrix[:, basis].T, costs[basis])
            self._levels = levels = np.linalg.solve(matrix[:, basis], totals)
            gains = costs - self.duals @ matrix
            least = max(_ACCURACY / 10, 1e-15 * np.abs(self.duals).max())
            gains[basis] = 0
            if (gains * signs).max() <= least:
                self._raised = signs[:count] < 0
                return True
            likely = np.argsort(-gains * signs)[:_MOST_COLUMNS]
            inverse = np.linalg.inv(matrix[:, basis])
            used = np.union1d(np.concatenate([likely, basis]), np.arange(count))
            if not self._pivot(inverse @ matrix[:, used], gains[used], levels, used, signs, least):
                break
        return False

    def _pivot(
        self,
        tableau: Floats,
        gains: Floats,
        levels: Floats,
        used: Indices,
        signs: Floats,
        least: float,
    ) -> bool:
        """Up to 40 steps among the columns `used`. False if the program is unbounded."""
        basis, count = self._basis, self._count
        tops, own = np.where(basis < count, 2, np.inf), signs[used]
        for _ in range(40):
            slopes = np.maximum(gains * own - least, 0)
            new = int((slopes * slopes / (1 + np.einsum("ij,ij->j", tableau, tableau))).argmax())
            if not slopes[new]:
                break
            rates = tableau[:, new] * own[new]
            speeds = np.abs(rates)
            steps = (np.maximum(np.where(rates > 0, levels, tops - levels), 0) + 1e-16) / speeds
            steps[speeds < 1e-11] = np.inf
            row, top = int(steps.argmin()), 2 if new < count else np.inf
            if (step := min(steps[row], top)) == np.inf:
                return False
            levels = levels - step * rates
            if step == top:
                own[new] *= -1
                continue
            if basis[row] < count:
                own[basis[row]] = 1 if rates[row] > 0 else -1
            levels[row] = step if own[new] > 0 else 2 - step
            own[new], basis[row], tops[row] = 1, used[new], top
            lead = tableau[row] / tableau[row, new]
            gains -= gains[new] * lead
            tableau -= tableau[:, new, None] * lead
            tableau[row] = lead
        signs[:count] = own[:count]
        return True
