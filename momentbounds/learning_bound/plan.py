"""The least sample size at which each variant of Theorem 3.2 reaches a slack."""

from collections.abc import Mapping
from dataclasses import dataclass
from fractions import Fraction

from momentbounds.core.bound import Bound
from momentbounds.core.options import checked_options
from momentbounds.core.report import Block, Heading, Table, remark_blocks
from momentbounds.core.rounding import count_or_figure, figure
from momentbounds.core.validate import PROBABILITY, Number
from momentbounds.learning_bound.variants import (
    LABELS,
    VARIANTS,
    ByVariant,
    complete_setting,
    risk_formula,
    shown_setting,
    values_for,
)
from momentbounds.symbolic.statement import Statement


@dataclass(frozen=True)
class SampleSize:
    """The least rows per sample for one variant.

    Attributes:
        k: None where no sample size will do.
        reason: What sets k, or why there is none.
        bound: The variant evaluated afresh at k, as a check.
    """

    k: int | None
    reason: str
    bound: Bound | None


@dataclass(frozen=True)
class Plan(ByVariant[SampleSize]):
    """A `SampleSize` per variant of Theorem 3.2."""

    slack: float

    def __repr__(self) -> str:
        sizes = ", ".join(f"{key}: k={size.k}" for key, size in self.variants.items())
        return f"Plan(slack={self.slack}, {sizes})"

    def report(self) -> list[Block]:
        rows, remarks = [], []
        for key, size in self.variants.items():
            if size.k is None or size.bound is None or size.bound.slack is None:
                rows.append([LABELS[key], "none", "", ""])
                remarks.append(f"{LABELS[key]}: {size.reason}.")
            else:
                rows.append(
                    [
                        LABELS[key],
                        count_or_figure(size.k, "up"),
                        figure(size.bound.slack),
                        size.reason,
                    ]
                )
                remarks.append(f"{LABELS[key]}: {size.bound.verdict}.")
        meaning = (
            "The slack is the part of the bound that shrinks with k. The source risk, lambda* and "
            "the terms in the moment gap and eps come on top."
        )
        return [
            Heading(
                f"Rows per sample for a slack of {figure(self.slack, digits=15)}, "
                f"at {self._setting_text()}"
            ),
            Table(("", "least k", "slack there", "set by"), rows, "lrrl"),
            *remark_blocks(*remarks),
            risk_formula(["source risk", "joint risk", "moment gap", "entropy gap", "slack"]),
            *remark_blocks(meaning, *self._assumption_lines()),
        ]


def _least_rows(
    statement: Statement, setting: Mapping[str, Fraction], slack: Fraction
) -> SampleSize:
    values = values_for(statement, setting)
    without_k = statement.evaluate(**values)
    if not without_k.applies:
        return SampleSize(None, without_k.verdict, None)
    solution = statement.solve("k", slack=slack, **values)
    k = None if solution.value is None else int(solution.value)
    return SampleSize(k, solution.reason, solution.bound)


@checked_options
def plan(
    *,
    m: int,
    slack: Number,
    d: int = 5,
    vc: int = 6,
    delta: Number = 0.2,
    c: Number | None = None,
    c_r: Number | None = None,
    r: int | None = None,
) -> Plan:
    """The least sample size k at which each variant of Theorem 3.2 applies with at most this slack.

    Each answer is checked by evaluating the variant at that k. The variants also need a small gap
    between the samples' moments, which no choice of k can promise.

    Args:
        m: The highest moment order.
        slack: The most that the terms which shrink with k may add to the risk.
        d: The number of columns.
        vc: The VC dimension of the classifiers.
        delta: The probability that the bound fails.
        c: A limit on sup|log p| for every marginal density p. By default 5, or for m <= 4 the
            limit of Definition 3.2.
        c_r: A limit on the L2 norm of the r-th derivative of log p. By default 10, or for m <= 4
            the limit of Definition 3.2.
        r: The order of that derivative; m by default.

    >>> plan(m=5, slack=0.05).worked_example.k
    6219760105
    """
    target = PROBABILITY.exact("slack", slack)
    setting = complete_setting(
        {"m": m, "d": d, "vc": vc, "delta": delta, "c": c, "c_r": c_r, "r": r}
    )
    sizes = {key: _least_rows(each, setting, target) for key, each in VARIANTS.items()}
    return Plan(shown_setting(setting), sizes, float(target))
