"""For one variable: a proved polynomial above a function, and atoms that show how sharp it is.

If r >= f on the support, then E f <= E r, and the moments limit E r. The least such r is the dual
polynomial of the Chebyshev-Markov problem (Karlin and Studden, Tchebycheff Systems, chapter XII).
For a step it has a closed form, through the canonical rule. Otherwise `search` finds it.
"""

import math
from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from fractions import Fraction
from functools import cached_property, partial
from itertools import pairwise

import numpy as np
from flint import arb, arb_poly, ctx, fmpq, fmpq_poly

from momentbounds.brackets.constraints import BITS, Constraints, Standardised
from momentbounds.brackets.exchange import Fault, Mass, search
from momentbounds.brackets.float_search import Basis, search_in_floats
from momentbounds.brackets.piecewise import (
    ONE,
    ZERO,
    Function,
    Piece,
    Polynomial,
    Span,
    X,
    binary_size,
    coefficients,
    constant,
    lies_above,
    midpoints,
    point_not_above,
    polynomial,
    restricted,
    substituted,
    value_at,
)
from momentbounds.core.arrays import Floats
from momentbounds.moments.known import Position
from momentbounds.moments.orthogonal import Recurrence, to_fmpq, to_fraction

_SHARP = 1e-9
_TIDY_DEGREE, _TIDY_BITS = 8, 160  # Up to these, a polynomial is sought that touches f exactly.
_RULE_LIFT = Fraction(1, 10**15)
_LARGEST = 10**8  # Further out, and with larger moments, floats lose the atoms.


@dataclass(frozen=True)
class Majorant:
    """`polynomial` lies above the function, whose mean is `reached` for the atoms `masses`."""

    polynomial: Polynomial
    masses: list[Mass]
    reached: Position


def least_majorant(constraints: Constraints, function: Function) -> Majorant | None:
    """None if the mean of `function` has no upper limit. A failed search raises NumericalError."""
    if not constraints.m and all(p.span.bounded and p.polynomial.degree() < 2 for p in function):
        return _highest_corner(function)
    known, on_edge = constraints.standard, constraints.atoms is not None
    if constraints.atoms is not None:
        function = restricted(function, *constraints.atoms)
        known = known.first(len(constraints.atoms) - 1)
    pieces = tuple(_standardised(piece, known) for piece in function)
    for _, least, most in _leading_ranges(known, pieces):
        if least > most or least == math.inf or most == -math.inf:
            return None
        if least or most:
            break
    prover = _Prover(known, pieces)
    by_rule = None if on_edge else _from_rule(known, pieces, prover)
    found = by_rule or (None if on_edge else _in_floats(known, pieces, prover))
    masses, reached = found or search(known, pieces, _lift(known)[0], prover.faults)
    r = substituted(prover.proved, -known.centre / known.scale, 1 / known.scale)
    if reached is not None and not by_rule and constraints.m <= _TIDY_DEGREE:
        r = _tidied(constraints, function, r, reached)
    return Majorant(
        r,
        [Mass(known.centre + known.scale * m.point, m.mass, m.nudge) for m in masses],
        -math.inf if reached is None else reached,
    )


def _highest_corner(function: Function) -> Majorant:
    """With no moments, all mass may go where a broken line is highest."""
    corners = (
        (value_at(piece.polynomial, end), -abs(nudge), Fraction(end), nudge)
        for piece in function
        for end, nudge in (
            (piece.span.low, piece.span.open_low),
            (piece.span.high, -piece.span.open_high),
        )
    )
    top, _, point, nudge = max(corners)
    return Majorant(constant(top), [Mass(point, 1.0, int(nudge))], top)


def _tidied(known: Constraints, function: Function, r: Polynomial, reached: Fraction) -> Polynomial:
    """A polynomial near r whose coefficients are short fractions, if one is proved and as good."""
    if not known.exact_orders or len(function) > 2 * _TIDY_DEGREE:
        return r
    if not reached and lies_above(ZERO, function):
        return ZERO
    (mean, square), limit = known.centre_and_square, known.mean_upper(r)
    unit = Fraction(2) ** (binary_size(square) // 2)
    local = coefficients(substituted(r, mean, Fraction(1)))
    size = max(abs(c) * unit**j for j, c in enumerate(local)) or 1
    for tolerance in (Fraction(size, 10**digits) for digits in (4, 6, 9)):
        short = polynomial(_shortest(c, tolerance / unit**j) for j, c in enumerate(local))
        short = substituted(short, -mean, Fraction(1))
        is_sharp = reached - size / 10**9 <= known.mean_upper(short) <= limit
        if is_sharp and lies_above(short, function):
            return short
    return r


def _shortest(x: Fraction, tolerance: Fraction) -> Fraction:
    """The first convergent of the continued fraction of x that is this close to it."""
    (p, q), (last_p, last_q), (above, below) = (1, 0), (0, 1), abs(x).as_integer_ratio()
    while not q or abs(p * x.denominator - q * abs(x.numerator)) > tolerance * (q * x.denominator):
        (whole, below), above = divmod(above, below), below
        p, q, last_p, last_q = whole * p + last_p, whole * q + last_q, p, q
    return Fraction(p if x > 0 else -p, q)


def _standardised(piece: Piece, known: Standardised) -> Piece:
    low, high = known.position(piece.span.low), known.position(piece.span.high)
    above, below = (
        substituted(p, known.centre, known.scale) for p in (piece.polynomial, piece.divisor)
    )
    return Piece(replace(piece.span, low=low, high=high), above, divisor=below)


def _leading_ranges(
    known: Standardised, pieces: Function
) -> Iterator[tuple[int, Position, Position]]:
    """Each degree from m down, with the range that its coefficient needs if it is the leading one.

    The polynomial must stay above the function far out, and its mean must have an upper limit.
    """
    for degree in range(known.m, -1, -1):
        least, most = _allowed(known, degree)
        for piece, direction in ((pieces[0], -1), (pieces[-1], 1)):
            if (piece.span.high if direction > 0 else piece.span.low) == direction * math.inf:
                growth = piece.polynomial.degree() - piece.divisor.degree()
                lead = coefficients(piece.polynomial)[-1] / coefficients(piece.divisor)[-1]
                lead *= direction ** abs(growth)
                needed = lead * math.inf if growth > degree else lead * (growth == degree)
                if direction**degree > 0:
                    least = max(least, needed)
                else:
                    most = min(most, -needed)
        yield degree, least, most


def _allowed(known: Constraints, order: int) -> tuple[Position, Position]:
    """The multiples of a feature whose mean has an upper limit."""
    low, high = known.limits[order - 1] if order else (0, 0)
    return Fraction(0) if low is None else -math.inf, Fraction(0) if high is None else math.inf


class _Prover:
    """Turns a near miss into a proof: shortens the coefficients, raises the polynomial, checks it.

    Only a polynomial that passes becomes `proved`.
    """

    def __init__(self, known: Standardised, pieces: Function) -> None:
        self._known, self._pieces = known, pieces
        self.proved: Polynomial

    def faults(self, r: Polynomial, raise_by: Fraction, lift: Polynomial = ZERO) -> list[Fault]:
        """Where r, raised by this multiple of the lift, may still lie below the function."""
        known, (own_lift, shortening) = self._known, _lift(self._known)
        raised = r + to_fmpq(raise_by) * (own_lift + lift)
        exponent = math.floor(math.log10(raise_by.numerator) - math.log10(raise_by.denominator))
        unit = fmpq(10) ** (exponent - len(str(shortening)))
        # The lift cannot mend what shortening would cost in a term beyond its own degree.
        terms = enumerate(raised.coeffs())
        p = fmpq_poly([c if j > own_lift.degree() else (c / unit).floor() * unit for j, c in terms])
        features = (ONE, *known.features)
        for order, y in enumerate(() if known.is_complete else known.multipliers(p)):
            p += (_clipped(y, *_allowed(known, order)) - y) * features[order]
        for degree, least, most in _leading_ranges(known, self._pieces):
            # Any other polynomial would bring in orders that are not known.
            term = X**degree if known.is_complete else features[degree]
            p += (_clipped(p[degree], least, most) - p[degree]) * term
            if p[degree]:
                break
        points = (point_not_above(p, piece) for piece in self._pieces)
        if not (faults := [(i, point) for i, point in enumerate(points) if point is not None]):
            self.proved = p
        return faults

    def accepts(self, r: Polynomial) -> bool:
        """Whether r lies above the function as it is. It may touch."""
        if is_above := lies_above(r, self._pieces):
            self.proved = r
        return is_above


def _clipped(value: fmpq, least: Position, most: Position) -> fmpq:
    clipped = min(max(to_fraction(value), least), most)
    return value if isinstance(clipped, float) else to_fmpq(clipped)


def _lift(known: Standardised) -> tuple[Polynomial, int]:
    """The lift, and the factor by which coefficients must be finer than its multiple.

    It is at least 1 and has a mean of at most 3. It grows as fast as the moments allow, so a small
    multiple also mends a polynomial far out.
    """
    if "lift" not in known.cache:
        growing = _growing(known)
        sizes = [10 ** len(str(abs(math.ceil(known.mean_upper(p))))) for p in growing]
        lift = sum((p / size for p, size in zip(growing, sizes, strict=True)), ONE)
        known.cache["lift"] = lift, 1000 * max(sizes, default=1) * (known.m + 1)
    found: tuple[Polynomial, int] = known.cache["lift"]
    return found


def _growing(known: Standardised) -> list[Polynomial]:
    """Polynomials that are not negative on the support, have a limited mean, and grow fastest."""
    support = known.support
    if not known.is_complete:
        # Raw and central features are powers of t - a, which are least at a or at an end.
        for feature in reversed(() if support.bounded else known.features):
            for p in (feature, -feature):
                is_even = p == feature and p.degree() % 2 == 0
                rises = (support.high == math.inf) == (p == feature) and p.degree() % 2 == 1
                if known.mean_upper(p) < math.inf and (is_even or (support.ends and rises)):
                    return [p if is_even else p - p(to_fmpq(support.ends[0]))]
        return []
    even = X ** (known.m // 2 * 2)
    ends = ((support.low, 1), (support.high, -1))
    distances = [(-sign * end, sign) for end, sign in ends if isinstance(end, Fraction)]
    odd = [even * polynomial(min(distances))] if known.m % 2 and distances else []
    return [even] * (known.m > 1) + odd


@dataclass(frozen=True)
class CanonicalRule:
    """The distribution with an atom at `t`, at each of `free` and at each of `ends`.

    Among those with given moments, one with an atom at t and as few others as possible has both
    the most mass up to t and the least mass below t (the Chebyshev-Markov-Stieltjes inequalities).
    """

    t: Fraction
    free: list[float]
    ends: tuple[Fraction, ...]
    masses: list[float]

    @cached_property
    def points(self) -> list[float]:
        return [float(self.t), *self.free, *map(float, self.ends)]

    def mass(self, direction: int) -> float:
        """The mass at t and beyond it: to the left for -1, to the right for 1."""
        t, pairs = self.points[0], zip(self.points, self.masses, strict=True)
        return sum(mass for point, mass in pairs if (point - t) * direction >= 0)

    def majorants(self, support: Span) -> dict[int, arb_poly]:
        """By direction, a polynomial above the indicator of t and all beyond. Empty if atoms meet.

        It is 1 at t and at the atoms beyond, 0 at the others, and flat at each atom but t and the
        ends of the support. Rolle's theorem puts a turning point between each two neighbours on
        one side. With the flat ones, those are all that its degree allows. So it lies above the
        step however wrong the atoms are (Markov's and Stieltjes's proof of their inequalities).
        """
        free, (t, *others) = self.free, self.points
        if len({t, *others}) <= len(others):
            return {}
        # Rounding keeps the order, so numbers that differ as floats differ in the same way.
        low, high = support.floats
        if free and not low < min(free) <= max(free) < high:
            return {}
        with ctx.workprec(BITS):
            at, sides = arb(to_fmpq(self.t)), {-1: list[arb](), 1: list[arb]()}
            for x, end in zip(others[len(free) :], self.ends, strict=True):
                sides[1 if x > t else -1].append(arb(to_fmpq(end)))
            for x in free:
                sides[1 if x > t else -1] += [arb(x)] * 2
            few = -1 if len(sides[-1]) < len(sides[1]) else 1
            beyond = _hermite(sides[few], [at, *sides[-few]])
            peak = arb_poly.from_roots(sides[-1] + sides[1])
            return {few: beyond + peak * (1 / peak(at)), -few: 1 - beyond}

    def mass_uppers(self, known: Constraints) -> dict[int, float]:
        """By direction, a proved limit of `mass` for every member, over the whole ranges."""
        limits = {-1: math.inf, 1: math.inf}
        for direction, majorant in self.majorants(known.support).items():
            if (top := float(known.mean_of_ball(majorant))) < 2:
                limits[direction] = math.nextafter(top, math.inf)
        return limits


def _hermite(ones: list[arb], zeros: list[arb]) -> arb_poly:
    """The polynomial of least degree with these values, flat where one node is listed twice.

    It is a multiple of the product over its zeros, and Newton's form gives the rest. That costs
    the square of the number of ones.
    """
    vanishing, r = arb_poly.from_roots(zeros), arb_poly([])
    slope, column = vanishing.derivative(), [1 / vanishing(z) for z in ones]
    differences = column[:1]  # of 1 / vanishing, which r / vanishing interpolates
    for k in range(1, len(ones)):
        steps = zip(pairwise(column), ones, ones[k:], strict=False)
        column = [
            -slope(left) * a * a if left is right else (b - a) / (right - left)
            for (a, b), left, right in steps
        ]
        differences.append(column[0])
    for z, difference in zip(ones[::-1], differences[::-1], strict=True):
        r = r * arb_poly([-z, 1]) + difference
    return r * vanishing


def canonical_rules(known: Standardised, points: Sequence[Fraction]) -> list[CanonicalRule | None]:
    """For the middle of the ranges: the rule through each point, or None if floats find none."""
    found: list[CanonicalRule | None] = [None] * len(points)
    if not known.is_complete or known.obstacle or max(map(abs, known.powers)) > _LARGEST**4:
        return found
    low, high = known.support.floats
    ts = np.array([float(t) if binary_size(t) < 99 else np.nan for t in points])
    ts[(ts <= max(low, -_LARGEST)) | (ts >= min(high, _LARGEST))] = np.nan
    for recurrence in known.recurrences:
        if all(found):
            break
        if recurrence.order == known.m and all(abs(e) < _LARGEST for e in recurrence.ends):
            with np.errstate(all="ignore"):
                atoms, weights = _radau_rules(recurrence, ts, float(known.powers[1]))
            for i, (free, masses) in enumerate(zip(atoms.tolist(), weights.tolist(), strict=True)):
                if all(low < x < high for x in free) and all(mass > -1e-13 for mass in masses):
                    found[i] = found[i] or CanonicalRule(points[i], free, recurrence.ends, masses)
    return found


def _radau_rules(recurrence: Recurrence, ts: Floats, mean: float) -> tuple[Floats, Floats]:
    """For each t, the free atoms and the masses, by Golub and Welsch. NaN marks a failure."""
    centres = [float(c) for c in recurrence.centres]
    links = [math.sqrt(b / a) for a, b in pairwise(recurrence.norms)]
    n, last = len(centres), np.zeros(len(ts))
    for centre, link in zip(centres, links, strict=True):
        last = link**2 / (ts - centre - last)
    usable = np.isfinite(ts - last)
    jacobi = np.zeros((len(ts), (n + 1) ** 2))
    jacobi[:, : -1 : n + 2], jacobi[:, n + 1 :: n + 2] = centres, links
    jacobi[:, -1] = np.where(usable, ts - last, 0)
    nodes = np.linalg.eigvalsh(jacobi.reshape(-1, n + 1, n + 1)).astype(float, copy=False)
    nodes = nodes[np.arange(len(ts))[:, None], np.abs(nodes - ts[:, None]).argsort()]
    nodes[:, 0] = np.where(usable, ts, np.nan)
    # Christoffel's sum keeps the digits of tiny masses, which eigenvectors lose.
    before, q, total = 0 * nodes, 1 + 0 * nodes, 1 + 0 * nodes
    for centre, link, previous in zip(centres, links, [0.0, *links], strict=False):
        before, q = q, ((nodes - centre) * q - previous * before) / link
        total += q**2
    ends = [float(end) for end in recurrence.ends]
    masses = float(recurrence.norms[0]) / total / math.prod(np.abs(nodes - end) for end in ends)
    rest = [1 - masses.sum(axis=1)][: len(ends)]
    if len(ends) == 2:
        top = (mean - (masses * nodes).sum(axis=1) - rest[0] * ends[0]) / (ends[1] - ends[0])
        rest = [rest[0] - top, top]
    return nodes[:, 1:], np.column_stack([masses, *rest])


def _from_rule(
    known: Standardised, pieces: Function, prover: _Prover
) -> tuple[list[Mass], Fraction] | None:
    """The answer for a single step, where the canonical rule through it is sharp."""
    if not known.m or len(pieces) != 2 or not all(piece.is_constant for piece in pieces):
        return None
    direction = 1 if pieces[1].polynomial[0] > pieces[0].polynomial[0] else -1
    lower, upper = pieces[::direction]
    floor, height = lower.polynomial[0], upper.polynomial[0] - lower.polynomial[0]
    rule, far = _member_through(known, Fraction(pieces[0].span.high))
    if rule is None or not height:
        return None
    exact = _exact_majorant(known, rule, direction)
    if exact is None or not prover.accepts(floor + height * exact):
        majorant = rule.majorants(known.support).get(direction)
        # With ranges the rule is often not sharp, which is far quicker to see than to prove.
        if majorant is None or not known.mean_of_ball(majorant) < rule.mass(direction) + _SHARP:
            return None
        if prover.faults(floor + height * midpoints(majorant), to_fraction(height) * _RULE_LIFT):
            return None
    reached = to_fraction(floor + height * to_fmpq(rule.mass(direction)))
    if known.mean_upper(prover.proved) - reached > _SHARP * to_fraction(height):
        return None
    points = [rule.t, *map(Fraction, rule.free), *rule.ends]
    nudge = 0 if rule.t in upper.span else direction
    masses = zip(points, rule.masses, strict=True)
    return [Mass(t, mass, nudge * (t == rule.t)) for t, mass in masses if mass > 0] + far, reached


def _member_through(known: Standardised, t: Fraction) -> tuple[CanonicalRule | None, list[Mass]]:
    """The rule through t if it has the moments, with a far atom if the last moment needs one."""
    if known.cache.get("step") != t:  # Both ends have the same rule.
        known.cache.update(step=t, rule=canonical_rules(known, [t])[0])
    rule, powers, far = known.cache["rule"], known.powers, []
    if rule is None and known.m > 1 and known.is_complete and not known.support.bounded:
        (rule,), powers = canonical_rules(known.first(known.m - 1), [t]), powers[:-1]
        if rule is None or not (far := _escaping(known, rule)):
            return None, []
    if rule is None:
        return None, []
    atoms = [(x, max(mass, 0.0)) for x, mass in zip(rule.points, rule.masses, strict=True)]
    for j, power in enumerate(map(float, powers)):
        terms = [mass * x**j for x, mass in atoms]
        if abs(sum(terms) - power) > _SHARP / 100 * sum(map(abs, terms)):
            return None, []
    return rule, far


def _exact_majorant(known: Standardised, rule: CanonicalRule, direction: int) -> Polynomial | None:
    """One of `rule.majorants` for the exact atoms, where that is rational and short.

    The free atoms are the roots of the kernel, the sum of q_k(t) q_k(x) / norm_k. If it splits
    into A with the roots beyond t and B with the others, r - 1 is a multiple of A^2 and r of B^2.
    """
    if not known.exact_orders == known.m <= _TIDY_DEGREE:
        return None
    t = to_fmpq(rule.t)
    if known.cache.get("factors of") is not rule:  # Both ends have the same kernel.
        (recurrence,) = (each for each in known.recurrences if each.ends == rule.ends)
        terms = list(zip(recurrence.polynomials(), recurrence.norms, strict=True))
        kernel = sum((q * (q(t) / norm) for q, norm in terms[: len(rule.free) + 1]), ZERO)
        known.cache.update({"factors of": rule, "factors": kernel.factor()[1]})
    sides = {True: X - t, False: ONE}
    for factor, _ in known.cache["factors"]:
        own = rule.free
        if factor.degree() < len(own):
            own = sorted(own, key=lambda x: abs(factor(to_fmpq(x))))[: factor.degree()]
        if len(beyond := {(x - float(t)) * direction > 0 for x in own}) != 1:
            return None
        sides[beyond.pop()] *= factor**2
    for end in rule.ends:
        sides[(end - rule.t) * direction > 0] *= X - to_fmpq(end)
    common, _, multiplier = sides[True].xgcd(sides[False])
    r = multiplier * sides[False]
    return r if common == ONE and r.numer().height_bits() < _TIDY_BITS else None


def _in_floats(
    known: Standardised, pieces: Function, prover: _Prover
) -> tuple[list[Mass], Fraction] | None:
    """The answer of the quick search, if it can be proved and its own atoms show it to be sharp."""
    with np.errstate(all="ignore"), suppress(np.linalg.LinAlgError, OverflowError):
        if "basis" not in known.cache:
            known.cache["basis"] = None  # in case it fails
            known.cache["basis"] = Basis.of(known)
        basis: Basis | None = known.cache["basis"]
        if basis and (
            found := search_in_floats(basis, pieces, partial(prover.faults, lift=basis.lift))
        ):
            masses, reached, scale = found
            gap = float(known.mean_upper(prover.proved) - reached)
            if abs(gap) <= max(_SHARP * abs(float(reached)), 2e-13 * scale):
                return masses, reached
    return None


def _escaping(known: Standardised, rule: CanonicalRule) -> list[Mass]:
    """A far atom, if one can carry what the rule lacks of the highest moment."""
    atoms = zip(rule.points, rule.masses, strict=True)
    lacking = to_fraction(known.powers[-1]) - sum(
        Fraction(mass) * Fraction(t) ** known.m for t, mass in atoms
    )
    for end, sign in ((known.support.high, 1), (known.support.low, -1)):
        if isinstance(end, float) and lacking * sign**known.m > 0:
            far = sign * Fraction(10) ** min(16, 300 // known.m)  # its mass must be a float
            return [Mass(far, float(lacking / far**known.m))]
    return []
