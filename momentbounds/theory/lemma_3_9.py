"""A machine check of the thesis's Lemma 3.9, for every order m >= 2."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from fractions import Fraction
from typing import ClassVar

from sympy import E, Rational, exp, factorial, sqrt

from momentbounds.core.result import Block, Heading, Paragraph, Result, Table, remark_blocks
from momentbounds.core.rounding import figure
from momentbounds.core.validate import checked_options
from momentbounds.symbolic.constants import (
    CLASS_C,
    CLASS_DERIVATIVE_LIMIT,
    CLASS_LOG_LIMIT,
    SMOOTH_C,
    gamma,
    h,
)
from momentbounds.symbolic.enclosure import Encloser, at_most, rounded
from momentbounds.symbolic.parameters import c, c_r, m, r
from momentbounds.symbolic.symbols import Expr, written_out
from momentbounds.symbolic.typeset import plain_text
from momentbounds.theory.derivation import (
    Method,
    Step,
    at_most_one_from,
    by_algebra,
    eq,
    growth,
    growth_limit,
    le,
)

FIRST_STEP = 8
_DERIVATIVE_ROOM = sqrt(factorial(2 * m + 1)) * sqrt(m - 1) / (2 * exp(m + 2))

#: Eq. 3.30 is exponentiated.
INEQUALITIES = {
    "Eq. 3.29": le(CLASS_DERIVATIVE_LIMIT, _DERIVATIVE_ROOM),
    "Eq. 3.30": le(exp(CLASS_LOG_LIMIT), exp(m) * 2 ** (m - 1) / ((m + 1) * sqrt(m - 1))),
    "Eq. 3.31": le(sqrt(factorial(2 * m + 1)) / (4**m * m ** (m - 1) * E**2), Rational(1, 4)),
}
_RATIOS = {source: claim.lhs / claim.rhs for source, claim in INEQUALITIES.items()}
_AT_LIMITS = {r: m, c: CLASS_LOG_LIMIT, c_r: CLASS_DERIVATIVE_LIMIT}
_CONCLUSIONS = {
    "h <= 1": written_out(h).xreplace(_AT_LIMITS),
    "C <= its limit": written_out(SMOOTH_C / CLASS_C).xreplace(_AT_LIMITS),
}


@dataclass(frozen=True)
class _Case:
    """A claim at one order, with its left side over its right rounded up."""

    claim: str
    m: int
    ratio: float
    holds: bool


@dataclass(frozen=True)
class LemmaVerification(Result):
    """The parts of a proof, each with whether the machine could confirm it.

    Attributes:
        cases: The claims at small m, in interval arithmetic.
        induction: The steps from m to m + 1, for all m >= 8.
        deduction: The identities that lead from the three inequalities to the lemma.
        steps_failing_at_7: The inequalities whose step cannot reach m = 8 from m = 7.
    """

    cases: tuple[_Case, ...]
    induction: tuple[Step, ...]
    deduction: tuple[Step, ...]
    steps_failing_at_7: tuple[str, ...]

    _derived: ClassVar[tuple[str, ...]] = ("steps", "verified")

    @property
    def steps(self) -> tuple[Step, ...]:
        """The induction and the deduction, with their claims in SymPy."""
        return self.induction + self.deduction

    @property
    def verified(self) -> bool:
        """Whether every part holds, and so the lemma for all m >= 2."""
        parts: tuple[_Case | Step, ...] = (*self.cases, *self.steps)
        return all(part.holds for part in parts)

    def report(self) -> list[Block]:
        claims = list(dict.fromkeys(case.claim for case in self.cases))
        rows: dict[int, list[str]] = {}
        for case in self.cases:
            cell = figure(case.ratio, digits=4) + ("" if case.holds else " FAILS")
            rows.setdefault(case.m, [str(case.m)]).append(cell)
        blocks: list[Block] = [
            Heading(f"Lemma 3.9 is {'' if self.verified else 'NOT '}verified for all m >= 2"),
            Paragraph("Left side over right side, rounded up. Eq. 3.30 is exponentiated first."),
            Table(("m", *claims), list(rows.values())),
            Paragraph(
                f"From m to m + 1, for all m >= {FIRST_STEP}, the squared ratio changes by a "
                "factor of at most 1."
            ),
            _table(self.induction, "the factor is at most", lambda s: plain_text(s.claim.lhs)),
            Paragraph("The lemma follows, since gamma, h and C grow with c and c_r."),
            _table(self.deduction, "identity", lambda s: s.reason),
        ]
        if self.steps_failing_at_7:
            gap = (
                "The printed proof checks m = 2 to 7 and starts its induction at m = 8. The step "
                f"from 7 to 8 fails for {' and '.join(self.steps_failing_at_7)}, so m = 8 must be "
                "checked too, as it is here."
            )
            blocks += remark_blocks(gap)
        return blocks


@checked_options
def verify_lemma_3_9() -> LemmaVerification:
    """Check by machine that h <= 1 and C <= 2 e^((3m-1)/2) on the class of Definition 3.2.

    The thesis's Eqs. 3.29-3.31 and the conclusion are enclosed in intervals for m = 2 to 8. The
    induction steps for all m >= 8, and the way to the conclusion, are checked symbolically.

    >>> verify_lemma_3_9().verified
    True
    """
    return LemmaVerification(
        cases=tuple(
            _case(claim, ratio, order)
            for order in range(2, FIRST_STEP + 1)
            for claim, ratio in (_RATIOS | _CONCLUSIONS).items()
        ),
        induction=tuple(_induction()),
        deduction=tuple(_deduction()),
        steps_failing_at_7=tuple(
            claim for claim, ratio in _RATIOS.items() if not _case(claim, growth(ratio), 7).holds
        ),
    )


def _table(steps: tuple[Step, ...], column: str, cell: Callable[[Step], str]) -> Table:
    rows = [(step.source, cell(step), "yes" if step.holds else "NO") for step in steps]
    return Table(("Claim", column, "proved"), rows)


def _does_not_grow(claim: Expr) -> bool:
    return at_most_one_from(claim.lhs / claim.rhs, FIRST_STEP)


def _induction() -> Iterator[Step]:
    method = Method("proved", f"proved by machine for all m >= {FIRST_STEP}", _does_not_grow)
    reason = "From m to m + 1, the squared ratio of its sides changes by at most this factor."
    for source, ratio in _RATIOS.items():
        yield Step(le(growth_limit(ratio), 1), reason, source, method)


def _deduction() -> Iterator[Step]:
    first, second, third = _RATIOS.values()
    quarter = Rational(1, 4)
    identities = [
        ("gamma <= 1/4", "4 gamma = ratio 3.29 * ratio 3.31", 4 * gamma, first * third),
        (
            "h <= 1",
            "at gamma = 1/4, h = ratio 3.29 * ratio 3.30",
            h.definition.xreplace({gamma: quarter}),
            first * second,
        ),
        (
            "C <= its limit",
            "at gamma = 1/4 and h = 1, C = 2 e^((3m-1)/2)",
            SMOOTH_C.definition.xreplace({gamma: quarter, h: 1}),
            2 * exp((3 * m - 1) / 2),
        ),
    ]
    for source, reason, left, right in identities:
        yield Step(eq(written_out(left).xreplace(_AT_LIMITS), right), reason, source, by_algebra())


def _case(claim: str, ratio: Expr, order: int) -> _Case:
    enclosure = Encloser({m: Fraction(order)})(ratio)
    return _Case(claim, order, rounded(enclosure, "up"), at_most(enclosure, Fraction(1)) is True)
