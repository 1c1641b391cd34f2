"""The results of `classifier_divergence`, `rademacher_*` and `gaussian_kl`."""

import math
from dataclasses import dataclass

from momentbounds.core.report import Block, Heading, Table, remark_blocks
from momentbounds.core.result import Result
from momentbounds.core.rounding import figure


@dataclass(frozen=True, kw_only=True)
class _Quantity(Result):
    value: float
    #: What was left out of the inputs, and which options had no effect.
    notes: tuple[str, ...]

    def __float__(self) -> float:
        return self.value

    def _blocks(self, title: str, rows: list[tuple[str, str]], *remarks: str) -> list[Block]:
        return [Heading(title), Table((), rows), *remark_blocks(*remarks, *self.notes)]


@dataclass(frozen=True, kw_only=True)
class ClassifierDivergence(_Quantity):
    """A lower estimate of the empirical F-divergence, which lies in [0, 2].

    Attributes:
        value: What the classifier reaches on the rows that it was trained on.
        held_out: What it reaches on one half of the rows when trained on the other. It can be
            negative by chance.
        standard_error: That of `held_out`.
    """

    held_out: float
    standard_error: float
    classifier: str
    rows: tuple[int, int]
    kind: str = "lower estimate"

    def report(self) -> list[Block]:
        held_out = figure(self.held_out, digits=4), figure(self.standard_error, "up", 2)
        return self._blocks(
            "Classifier divergence (Eq. 2.53): a lower estimate",
            [
                ("on the training rows", figure(self.value, "down", 4)),
                ("on held-out rows", f"{held_out[0]} (standard error {held_out[1]})"),
                ("rows", f"{self.rows[0]:,} source, {self.rows[1]:,} target"),
                ("classifier", self.classifier),
            ],
            "Not safe to put in an upper bound: another classifier of the class may do better.",
        )


@dataclass(frozen=True, kw_only=True)
class RademacherComplexity(_Quantity):
    """An empirical Rademacher complexity.

    Attributes:
        value: The mean over `draws` sign patterns: all of them if `exact`, else random ones.
        upper_bound: The closed form, which the complexity on this sample never exceeds.
    """

    standard_error: float
    upper_bound: float
    exact: bool
    draws: int
    rows: int
    functions: str

    def report(self) -> list[Block]:
        if self.exact:
            row = "exact", f"{figure(self.value, 'up')} (all {self.draws:,} sign patterns)"
        else:
            error = f"standard error {figure(self.standard_error, 'up', 2)}, {self.draws:,} draws"
            row = "estimate", f"{figure(self.value, digits=4)} ({error})"
        return self._blocks(
            f"Empirical Rademacher complexity of {self.functions} on {self.rows:,} rows",
            [row, ("upper bound", figure(self.upper_bound, "up"))],
            *["The estimate may be too small; in a bound, use the upper bound."] * (not self.exact),
            "Both figures concern this sample. The expected complexity needs a deviation term too.",
        )


@dataclass(frozen=True, kw_only=True)
class GaussianKL(_Quantity):
    """KL(N_source, N_target) in nats.

    Attributes:
        ranks: Those of the two covariances, to working precision.
        estimated: The means and covariances come from samples.
    """

    dimension: int
    ranks: tuple[int, int]
    estimated: bool

    def report(self) -> list[Block]:
        remarks = ["Theorem 5.2 also needs eps, the distance of each distribution from its normal."]
        if self.estimated:
            remarks.append("This is an estimate from the samples, and may be too small.")
        if min(self.ranks) < self.dimension:
            remarks.append(
                "Computed within the subspace that both distributions are taken to share."
                if math.isfinite(self.value)
                else "A covariance is singular to working precision, and the supports differ."
            )
        ranks = f"{self.ranks[0]} source, {self.ranks[1]} target, of {self.dimension}"
        return self._blocks(
            "KL divergence between normal distributions (Theorem 5.2)",
            [("KL(N_source, N_target)", figure(self.value, "up")), ("covariance ranks", ranks)],
            *remarks,
        )
