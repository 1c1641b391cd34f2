"""A bracket: two proved ends, each with a witness."""

import math
from dataclasses import dataclass
from decimal import Decimal
from fractions import Fraction
from typing import ClassVar

from momentbounds.brackets.ends import Extreme, Witness
from momentbounds.brackets.proofs import Proof, Side
from momentbounds.core.result import Block, Heading, Paragraph, Result, Table, remark_blocks
from momentbounds.core.rounding import Direction, Rounded, decimal_context, figure
from momentbounds.core.validate import checked_options
from momentbounds.moments.known import Position

HEADER = ("Quantity", "At least", "At most", "Gap")
GAP_MEANING = (
    "Both ends are proved. Gap: how far an end may lie beyond the best possible one, as a witness "
    "with these moments shows."
)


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
    _remarks: tuple[str, ...] = ()

    _derived: ClassVar[tuple[str, ...]] = ("gap",)

    @classmethod
    def between(
        cls, quantity: str, given: str, low: Extreme, high: Extreme, remarks: tuple[str, ...] = ()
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
            tuple(dict.fromkeys((*remarks, *low.remarks, *high.remarks))),
        )

    @property
    def gap(self) -> float:
        """How far either end may be from the sharp one."""
        return max(self.lower_gap, self.upper_gap)

    @checked_options
    def verify(self) -> bool:
        """Rechecks both ends in exact arithmetic, without the solver.

        A proof holds the moments and the function that it is about. `to_dict()` shows them.
        """
        ends: tuple[tuple[Side, float, Proof | None, float], ...] = (
            ("lower", self.lower, self.lower_proof, -math.inf),
            ("upper", self.upper, self.upper_proof, math.inf),
        )
        return all(
            end == trivial
            or (math.isfinite(end) and proof is not None and proof.establishes(side, Fraction(end)))
            for side, end, proof, trivial in ends
        )

    def row(self) -> tuple[str, ...]:
        """The cells under `HEADER`, with enough digits to tell the ends apart."""
        width, size = self.upper - self.lower, max(abs(self.lower), abs(self.upper))
        digits = min(max(7, 4 + int(math.log10(size / width))), 15) if 0 < width < math.inf else 7
        ends = figure(self.lower, "down", digits), figure(self.upper, "up", digits)
        return (
            self.quantity,
            *ends,
            "unknown" if self.gap == math.inf else figure(self.gap, "up", 1),
        )

    def report(self) -> list[Block]:
        return [
            Heading(f"Given {self.given}"),
            Table(HEADER, [self.row()], "lrrr"),
            Paragraph(GAP_MEANING),
            *remark_blocks(*self._remarks),
        ]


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
