"""The least or greatest mean of a function over a class, with its proof and its witness."""

import math
from collections.abc import Iterable
from dataclasses import dataclass, replace
from fractions import Fraction

import numpy as np

from momentbounds.brackets.exchange import Mass
from momentbounds.brackets.knowledge import Knowledge
from momentbounds.brackets.majorants import Majorant, least_majorant
from momentbounds.brackets.parts import Model, Part
from momentbounds.brackets.pieces import Function, Position, ceiling, restricted
from momentbounds.brackets.polynomials import scaled
from momentbounds.brackets.positivity import constant_above
from momentbounds.brackets.precision import Precision
from momentbounds.brackets.proofs import SIGNS, MeanProof, Proof, Side, Term
from momentbounds.brackets.unimodal import UniformMixture
from momentbounds.core.errors import NumericalError
from momentbounds.metrics.discrete import Discrete

_SLIVER = Fraction(1, 2**46)

Member = Discrete | UniformMixture
Witness = Member | tuple[Member, Member] | None


@dataclass(frozen=True)
class Extreme:
    """One end of a bracket: `bound` is proved, and the witness has the value `reached`."""

    bound: Position
    proof: Proof | None
    witness: Witness
    reached: Position
    remarks: tuple[str, ...] = ()


@dataclass(frozen=True)
class MeanExtreme(Extreme):
    proof: MeanProof | None
    witness: Member | None


def witnessed(found: Extreme, others: Iterable[Extreme], side: Side) -> Extreme:
    """This limit, with the best witness of the others in place of its own."""
    sign = SIGNS[side]
    nothing = replace(found, witness=None, reached=-sign * math.inf)
    best = max(others, key=lambda each: sign * each.reached, default=nothing)
    return replace(found, witness=best.witness, reached=best.reached)


def extreme(
    model: Model, function: Function, side: Side, precision: Precision | None = None
) -> MeanExtreme:
    """The limit of E f on one side. If the search or its check fails, it is the trivial limit.

    With the rows' `precision`, it also holds for the numbers that were rounded to them.
    """
    sign = SIGNS[side]
    exact = ceiling(function, sign)
    above = precision.above(exact) if precision else exact
    trivial = _trivial_proof(model, above, side)
    fallback = sign * math.inf if trivial is None else trivial.bound
    functions = [part.function(above) for part in model.parts]
    try:
        found = [
            least_majorant(p.knowledge, f) for p, f in zip(model.parts, functions, strict=True)
        ]
    except NumericalError as error:
        remark = f"The {side} end is the trivial bound, because {error}."
        return MeanExtreme(fallback, trivial, None, -sign * math.inf, (remark,))
    majorants = [each for each in found if each is not None]
    if len(majorants) < len(found):
        remark = f"The {side} end is infinite: the moments do not limit f on rare, far values."
        return MeanExtreme(fallback, trivial, None, fallback, (remark,))
    terms = tuple(
        Term(part, ceiling(f, sign), scaled(each.polynomial, sign))
        for part, f, each in zip(model.parts, functions, majorants, strict=True)
    )
    proof = MeanProof(
        side, terms, model.population, ceiling(exact, sign) if model.population else ()
    )
    witness, reached = _witness(model, majorants), -math.inf * sign
    if witness is not None:
        mean = sum(p.share * each.reached for p, each in zip(model.parts, majorants, strict=True))
        raised = precision.excess(exact) if precision else 0
        reached = sign * (mean - 2 * _widest_error(function) - raised)
    if sign * proof.bound < sign * fallback:
        return MeanExtreme(proof.bound, proof, witness, reached)
    return MeanExtreme(fallback, trivial, witness, reached)


def _widest_error(function: Function) -> Fraction:
    """Slivers around irrational break points do not count: rounding moves an atom out of them."""
    return max(
        (
            piece.error
            for piece in function
            if not piece.span.bounded
            or piece.span.high - piece.span.low > abs(Fraction(piece.span.high)) * _SLIVER
        ),
        default=Fraction(0),
    )


def _trivial_proof(model: Model, above: Function, side: Side) -> MeanProof | None:
    """A constant beyond the function, which needs no moments."""
    part = Part(Fraction(1), Knowledge((), (), (), model.whole_support))
    pieces = restricted(above, model.whole_support)
    top, sign = constant_above(pieces), SIGNS[side]
    if isinstance(top, float):
        return None
    return MeanProof(side, (Term(part, ceiling(pieces, sign), (sign * top,)),))


def _witness(model: Model, majorants: list[Majorant]) -> Member | None:
    if any(each.reached == -math.inf for each in majorants):
        return None
    atoms = [
        (part, mass)
        for part, each in zip(model.parts, majorants, strict=True)
        for mass in each.masses
    ]
    try:
        points, index = np.unique([_place(*atom) for atom in atoms], return_inverse=True)
    except OverflowError:
        return None
    weights = np.bincount(index, [float(part.share) * mass.mass for part, mass in atoms])
    if model.mode is None:
        return Discrete(points, weights)
    return UniformMixture(float(model.mode), points, weights / weights.sum())


def _place(part: Part, mass: Mass) -> float:
    x = float(part.chart.point(mass.point))
    return math.nextafter(x, mass.nudge * math.inf) if mass.nudge else x
