"""Theorem 3.2 term by term, in each variant."""

from collections.abc import Mapping
from fractions import Fraction

from momentbounds.core.bound import Bound
from momentbounds.core.errors import InputError
from momentbounds.core.validate import Number
from momentbounds.guarantees.evaluation import Evaluation
from momentbounds.guarantees.variants import (
    VARIANTS,
    complete_setting,
    in_terms_of,
    shown_setting,
    values_for,
)
from momentbounds.symbolic import parameters
from momentbounds.symbolic.symbols import Parameter

#: Norms that were rounded may break their inequalities by this factor.
_ROUNDING_ALLOWANCE = Fraction(101, 100)


def evaluate(
    *,
    m: int,
    k: float,
    d: int = 5,
    vc: int = 6,
    delta: Number = 0.2,
    c: Number | None = None,
    c_r: Number | None = None,
    r: int | None = None,
    source_risk: Number | None = None,
    gap: Number | None = None,
    gap_l2: Number | None = None,
    cmd: Number | None = None,
    epsilon: Number | None = None,
    lambda_star: Number | None = None,
) -> Evaluation:
    """The thesis's learning bound, Theorem 3.2, in four variants.

    The defaults are those of its Section 4.4.1. A term that is not given stays a symbol, and
    each bound's `value` is None until all are given. Figures are rounded to the safe side.

    Args:
        m: Highest moment order.
        k: Rows in each sample.
        d: Number of columns.
        vc: VC dimension of the classifiers.
        delta: Probability that the bound fails.
        c: Limit on sup|log p| of every marginal: 5, or Definition 3.2's for m <= 4.
        c_r: Limit on the L2 norm of the r-th derivative of log p: 10, or Definition 3.2's.
        r: Order of that derivative; m by default.
        source_risk: Risk on the source sample.
        gap: l1 norm of the difference between the samples' Legendre moments.
        gap_l2: Its l2 norm, which S4 uses. Either norm alone bounds the other.
        cmd: The samples' central moment discrepancy, in place of the norms.
        epsilon: Limit on each density's entropy gap, in nats.
        lambda_star: Least sum of source and target risk in the class.

    >>> result = evaluate(m=5, k=6.3e9)
    >>> result.as_stated.applies, round(result.worked_example.slack, 5)
    (False, 0.01474)
    """
    setting = complete_setting(
        {"m": m, "k": k, "d": d, "vc": vc, "delta": delta, "c": c, "c_r": c_r, "r": r}
        | {"source_risk": source_risk, "gap": gap, "gap_l2": gap_l2, "cmd": cmd}
        | {"epsilon": epsilon, "lambda_star": lambda_star}
    )
    measures = [getattr(parameters, name) for name in ("gap", "gap_l2", "cmd") if name in setting]
    if cmd is not None and len(measures) > 1:
        raise InputError("give the moment gap either as `cmd=` or as `gap=` and `gap_l2=`")
    if gap is not None and gap_l2 is not None:
        _check_norms_agree(setting)

    def bounds(measures: list[Parameter]) -> dict[str, Bound]:
        # With both norms, or with none, each variant keeps the one that it is stated in.
        restated = {
            key: in_terms_of(statement, measures[0]) if len(measures) == 1 else statement
            for key, statement in VARIANTS.items()
        }
        return {key: each.evaluate(**values_for(each, setting)) for key, each in restated.items()}

    with_cmd = {} if measures else bounds([parameters.cmd])
    return Evaluation(shown_setting(setting), bounds(measures), with_cmd)


def _check_norms_agree(setting: Mapping[str, Fraction]) -> None:
    """If no vector has both norms, one is too small, and so is the bound that uses it."""
    l1, l2, entries = setting["gap"], setting["gap_l2"], setting["d"] * setting["m"]
    if l2 > _ROUNDING_ALLOWANCE * l1 or l1**2 > entries * (_ROUNDING_ALLOWANCE * l2) ** 2:
        raise InputError(
            f"no moment gap has both norms: `gap=` must be 1 to sqrt({entries}) times `gap_l2=`; "
            "check that they are not swapped, or give only one"
        )
