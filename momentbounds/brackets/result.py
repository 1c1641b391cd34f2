"""A bracket: two proved ends, each with a witness."""

import math
from collections.abc import Callable
from dataclasses import dataclass
from decimal import Decimal
from fractions import Fraction
from functools import partial
from typing import Any, ClassVar

import numpy as np

from momentbounds.brackets import checker
from momentbounds.brackets.ends import Extreme, Member, Witness
from momentbounds.brackets.proofs import SIGNS, Proof
from momentbounds.brackets.shortfall import ShortfallProof
from momentbounds.core.errors import InputError
from momentbounds.core.result import (
    Block,
    Heading,
    Paragraph,
    Result,
    Table,
    first_few,
    remark_blocks,
)
from momentbounds.core.rounding import Direction, Rounded, decimal_context, figure
from momentbounds.core.validate import checked_options
from momentbounds.metrics.discrete import Discrete
from momentbounds.moments.known import Position

HEADER = ("Quantity", "At least", "At most", "Gap")
GAP_MEANING = (
    "Both ends are proved. Gap: how far an end may lie beyond the best possible one, as a witness "
    "with these moments shows."
)
_BEYOND_CHECKER = "the package's own exact recheck, as a distance is beyond the checker"


@dataclass(frozen=True, eq=False)
class Bracket(Result):
    """For every distribution of a class, `quantity` lies between `lower` and `upper`.

    A witness is a member, up to rounding, whose value is within that end's gap. An infinite end has
    no witness and no proof. Except for a distance, a proof's `polynomial` is in SymPy.
    """

    quantity: str
    lower: Rounded
    upper: Rounded
    lower_witness: Witness
    upper_witness: Witness
    lower_gap: float
    upper_gap: float
    lower_proof: Proof | None
    upper_proof: Proof | None
    given: str
    _claim: Callable[[], dict[str, Any]]
    _remarks: tuple[str, ...] = ()

    _derived: ClassVar[tuple[str, ...]] = ("gap", "trusted")

    @classmethod
    def between(
        cls,
        quantity: str,
        given: str,
        question: Proof,
        low: Extreme,
        high: Extreme,
        remarks: tuple[str, ...] = (),
    ) -> "Bracket":
        return cls(
            quantity,
            rounded(low.bound, "down"),
            rounded(high.bound, "up"),
            low.witness,
            high.witness,
            _gap(low.bound, low.reached),
            _gap(high.reached, high.bound),
            low.proof,
            high.proof,
            given,
            partial(_claim, question, quantity, given),
            tuple(dict.fromkeys((*remarks, *low.remarks, *high.remarks))),
        )

    @property
    def gap(self) -> float:
        """How far either end may be from the sharp one."""
        return max(self.lower_gap, self.upper_gap)

    @property
    def trusted(self) -> tuple[str, ...]:
        """What `verify` takes on trust, beyond exact arithmetic."""
        claim = self._claim()
        return (_BEYOND_CHECKER,) if _is_distance(claim) else tuple(checker.trusted(claim))

    @checked_options
    def verify(self) -> bool:
        """Whether both proofs establish this bracket, by a checker that is apart from the solver.

        It reads the claim in `to_dict()`, and rebuilds f from the question. See `trusted` for what
        it leaves. It does not show that any distribution has the moments.
        """
        data = self.to_dict()
        if _is_distance(data["claim"]):
            return [self.quantity, self.given] == data["claim"]["words"] and self._rechecked()
        try:
            return bool(checker.check(data))
        except (checker.FalseClaimError, LookupError, TypeError):  # as for another kind of proof
            return False
        except ValueError as error:
            raise InputError(f"this bracket cannot be checked: {error}") from None

    def _rechecked(self) -> bool:
        ends: list[Any] = [(self.lower, self.lower_proof), (self.upper, self.upper_proof)]
        return all(
            end == sign * math.inf
            or (math.isfinite(end) and proof is not None and proof.establishes(side, Fraction(end)))
            for (side, sign), (end, proof) in zip(SIGNS.items(), ends, strict=True)
        )

    def to_dict(self) -> dict[str, Any]:
        """The fields as strict JSON. The bracket and each proof state the whole claim."""
        data = super().to_dict() | {"claim": self._claim()}
        for side in SIGNS:
            if proof := data[f"{side}_proof"]:
                proof["claim"] = self._claim()
        return data

    def row(self) -> tuple[str, ...]:
        """The cells under `HEADER`, with enough digits to tell the ends apart."""
        width, size = self.upper - self.lower, max(abs(self.lower), abs(self.upper))
        digits = min(max(7, 4 + int(math.log10(size / width))), 15) if 0 < width < math.inf else 7
        ends = figure(self.lower, "down", digits), figure(self.upper, "up", digits)
        # A smaller gap is the witness's own rounding, and differs between machines.
        gap = max(self.gap, 1e-14 * size) if self.gap and size < math.inf else self.gap
        return self.quantity, *ends, "unknown" if gap == math.inf else figure(gap, "up", 1)

    def report(self) -> list[Block]:
        return [
            Heading(f"Given {self.given}"),
            Table(HEADER, [self.row()], "lrrr"),
            Paragraph(GAP_MEANING),
            *remark_blocks(*self._remarks),
        ]

    def full_report(self) -> list[Block]:
        return [*self.report(), *self.evidence()]

    def evidence(self) -> list[Block]:
        """The moments, and each end's polynomial and witness. Long numbers are shortened."""
        blocks: list[Block] = []
        if parts := self._claim().get("parts"):
            name = "u" if parts[0]["map"] else "X"
            rows = [
                (
                    _polynomial_text(each["of"], name),
                    _short(each["lower"], "down"),
                    _short(each["upper"], "up"),
                )
                for each in parts[0]["moments"]
            ]
            blocks += [Table(("The mean of", "At least", "At most"), rows, "lrr")] * bool(rows)
        ends = []
        for side in SIGNS:
            proof, witness = getattr(self, f"{side}_proof"), getattr(self, f"{side}_witness")
            r = getattr(proof, "polynomial", None)
            terms = [] if r is None else list(map(str, r.all_coeffs()[::-1]))
            text = "none" if r is None else _polynomial_text(terms, str(r.gen))
            if isinstance(proof, ShortfallProof):
                text += f", for the excess over {_short(str(proof.split))}"
            members = witness if isinstance(witness, tuple) else (witness,)
            ends.append((side, text, "\n".join(map(_witness_text, members))))
        return [*blocks, Table(("End", "Polynomial of the proof", "Witness: mass at point"), ends)]


def _short(text: str, side: Direction = "nearest") -> str:
    return text if len(text) <= 12 else figure(rounded(Fraction(text), side), digits=10)


def _polynomial_text(coefficients: list[str], name: str) -> str:
    powers = ["", name, *(f"{name}^{j}" for j in range(2, len(coefficients)))]
    terms = [
        f"{_short(c)} {x}".strip() for c, x in zip(coefficients, powers, strict=False) if c != "0"
    ]
    return " + ".join(t.removeprefix("1 ") for t in terms[::-1]).replace("+ -", "- ") or "0"


def _witness_text(member: Member | None) -> str:
    if member is None:
        return "none"
    is_discrete = isinstance(member, Discrete)
    points, masses = (
        (member.points, member.masses)
        if isinstance(member, Discrete)
        else (member.ends, member.weights)
    )
    atoms = [
        f"{mass:.6g} at {np.array2string(x, formatter={'all': '{:.6g}'.format})}"
        for x, mass in zip(points, masses, strict=True)
        if mass
    ]
    return first_few(atoms, 26) + (" (each spread evenly to the mode)" * (not is_discrete))


def _claim(question: Proof, *words: str) -> dict[str, Any]:
    return question.to_dict() | {"words": list(words)}


def _is_distance(claim: dict[str, Any]) -> bool:
    return bool(claim["question"]["kind"] == "distance")


def rounded(value: Position, side: Direction) -> Rounded:
    """The nearest float on one side of an exact value."""
    if isinstance(value, float):
        return Rounded(Decimal(value), side)
    return Rounded(decimal_context(side, 60).divide(value.numerator, value.denominator), side)


def _gap(low: Position, high: Position) -> float:
    """A witness beyond its proved end by more than rounding is no member, and shows nothing."""
    if low >= high:
        return 0.0 if low == high or low - high <= 1e-9 * max(1, abs(float(high))) else math.inf
    return (
        math.inf
        if -math.inf in (low, -high)
        else float(rounded(Fraction(high) - Fraction(low), "up"))
    )
