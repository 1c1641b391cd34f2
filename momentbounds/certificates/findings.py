"""The figures of a certificate, and the assumptions that they rest on."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from fractions import Fraction
from typing import ClassVar

from momentbounds.certificates.curve import Curve, largest_epsilon
from momentbounds.certificates.power import is_weak, overlooked
from momentbounds.certificates.samples import SampleCount
from momentbounds.certificates.shifts import ColumnShift
from momentbounds.certificates.warnings import SAME_ROWS, Doubt
from momentbounds.confidence.ledger import Budget
from momentbounds.core.result import Result
from momentbounds.core.rounding import Rounded, decimal_context
from momentbounds.core.validate import real_number
from momentbounds.numeric.floats import Floats

_SHOWN_EPSILONS = (0.0, 0.01, 0.03, 0.1, 0.3, 1.0)


@dataclass(frozen=True)
class Scenario:
    """The bound if epsilon had this value, and whether the data refute that value."""

    epsilon: float
    upper: float
    refuted: bool


@dataclass(frozen=True, eq=False)
class Findings(Result):
    """The fields of a `Certificate`, which describes them, and what follows from them."""

    reference: str
    m: int
    delta: float
    seed: int
    epsilon: float | None
    tolerance: float | None
    loss_range: tuple[float, float]
    source: SampleCount
    target: SampleCount
    columns: tuple[str, ...]
    left_out: Mapping[str, str]
    source_risk: float
    estimate: float | None
    effective_rows: float | None
    divergence: float | None
    unlabelled_floor: float | None
    labelled_rows: int
    labelled_floor: float | None
    labelled_upper: float | None
    shifts: tuple[ColumnShift, ...]
    warnings: tuple[str, ...]
    reason: str | None
    _curve: Curve = field(repr=False)
    _dropped_share: float = field(repr=False)
    labelled_mean: float | None = None
    labelled_group_mean: float | None = None
    _noise: float | None = field(repr=False, default=None)
    _weights: Floats | None = field(repr=False, default=None)
    _ledger: Mapping[str, Budget] = field(repr=False, default_factory=dict)
    _label_doubt: str | None = field(repr=False, default=None)
    _unused_options: tuple[str, ...] = field(repr=False, default=())

    _derived: ClassVar = (
        "epsilon_floor",
        "refuted",
        "upper",
        "certified",
        "withheld",
        "labels_pass",
        "labels_veto",
        "overlooked_epsilon",
        "low_power",
        "break_even",
        "curve",
        "assumptions",
        "unseen",
    )

    def upper_at(self, epsilon: float) -> float:
        """The bound if epsilon had this value, whether or not the data refute it."""
        complete = self._curve.at(real_number("epsilon", epsilon))
        return in_units(complete, self._dropped_share, self.loss_range)

    @property
    def epsilon_floor(self) -> float:
        return max(self.unlabelled_floor or 0.0, self.labelled_floor or 0.0)

    @property
    def refuted(self) -> bool | None:
        """Whether the given epsilon is below the floor. None without one."""
        return None if self.epsilon is None else self.epsilon < self.epsilon_floor

    @property
    def upper(self) -> float | None:
        """The bound at the given epsilon: None without one, and the largest loss if refuted."""
        if self.epsilon is None:
            return None
        return self.loss_range[1] if self.refuted else self.upper_at(self.epsilon)

    @property
    def certified(self) -> bool | None:
        """The gate, or None without a tolerance.

        `upper` must be within it, the labels must not veto, and nothing may be `withheld`. Without
        an epsilon the labels decide alone.
        """
        upper = self.upper
        if upper is None or self.tolerance is None:
            return self.labels_pass
        return upper <= self.tolerance and not self.labels_veto and not self.withheld

    @property
    def withheld(self) -> tuple[str, ...]:
        """The warnings that distrust the deciding bound, and so keep the gate from passing."""
        doubts = (str(warning) for warning in self.warnings if isinstance(warning, Doubt))
        return tuple(doubt for doubt in doubts if doubt == SAME_ROWS or not labels_decide(self))

    @property
    def labels_pass(self) -> bool | None:
        """Whether the labelled rows alone meet the tolerance. None without either."""
        if self.labelled_upper is None or self.tolerance is None:
            return None
        is_new = SAME_ROWS not in self.warnings
        return self.labelled_upper <= self.tolerance and not self.labels_veto and is_new

    @property
    def labels_veto(self) -> bool | None:
        """Whether the labels' mean, by row or by group, exceeds the tolerance."""
        mean = largest_labelled_mean(self)
        return None if mean is None or self.tolerance is None else mean > self.tolerance

    @property
    def overlooked_epsilon(self) -> float | None:
        """An estimate: the true epsilon could be this large, and sampling noise hide it."""
        return None if self._noise is None else overlooked(self.epsilon or 0.0, self._noise)

    @property
    def low_power(self) -> bool:
        """Whether the run had too few independent units to test epsilon, or no test."""
        return self._noise is None or is_weak(self.epsilon or 0.0, self._noise)

    @property
    def source_weights(self) -> Floats | None:
        """One weight per row of the source table, with mean 1. A dropped row has 0.

        They give the source about the target's moments. None if no weights could be fitted.
        """
        return None if self._weights is None else self._weights.copy()

    @property
    def break_even(self) -> float | None:
        """The largest epsilon whose bound is within the tolerance, if any. It may be refuted."""
        return None if self.tolerance is None else largest_epsilon(self.upper_at, self.tolerance)

    @property
    def curve(self) -> tuple[Scenario, ...]:
        """The bound at several values of epsilon, the given one included."""
        epsilons = sorted({*_SHOWN_EPSILONS, self.epsilon or 0.0})
        return tuple(Scenario(e, self.upper_at(e), e < self.epsilon_floor) for e in epsilons)

    @property
    def assumptions(self) -> tuple[str, ...]:
        """What must be true for the bound to hold."""
        return assumptions_of(self)

    @property
    def unseen(self) -> tuple[str, ...]:
        """The changes that this run had no way to notice."""
        return unseen_by(self)


def largest_labelled_mean(result: Findings) -> float | None:
    """The larger of the labels' means by row and by group."""
    means = result.labelled_mean, result.labelled_group_mean
    return max((mean for mean in means if mean is not None), default=None)


def labels_decide(result: Findings) -> bool:
    return result.epsilon is None and result.labels_pass is not None


def assumptions_of(result: Findings, epsilon: str = "epsilon") -> tuple[str, ...]:
    """The conditions of the bound, as clauses that call its size `epsilon`."""
    if result.reference == "uniform":
        clauses = [
            f"both entropy gaps are at most {epsilon}",
            "the expected loss given the columns is the same in both domains (no test covers that)",
        ]
    else:
        clauses = [f"the target is within {epsilon} of the reweighted source"]
    units = "rows" if result.source.groups is None else "groups"
    return (*clauses, f"{units} are independent", "the model saw neither sample")


def unseen_by(result: Findings) -> tuple[str, ...]:
    """Changes that could break the assumption and leave no trace in the result."""
    changes = [
        "a change in the labelling too small for the labelled rows to show"
        if result.labelled_rows
        else "a change in the labelling (no target row has a loss)"
    ]
    if result.target.is_sketch:
        changes.append("changes between columns (a sketch hides them)")
        if result.reference == "uniform":
            changes.append("the target's entropy gap and its tied values")
    if result.left_out:
        changes.append("shifts in the columns left out")
    return tuple(changes)


def in_units(complete: float, dropped_share: float, loss_range: tuple[float, float]) -> float:
    """A limit in [0, 1] for complete rows as a limit for all rows, rounded up in loss units."""
    low, high = map(Fraction, loss_range)
    exact = high - (high - low) * (1 - Fraction(complete)) * (1 - Fraction(dropped_share))
    if exact == high:
        return loss_range[1]
    return Rounded(decimal_context("up", 40).divide(exact.numerator, exact.denominator), "up")
