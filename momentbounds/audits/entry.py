"""Decide from labelled rows alone whether a model's risk is acceptable."""

from dataclasses import replace
from typing import Any

from momentbounds.audits.compute import assemble
from momentbounds.audits.labels import array_losses, coded, compared
from momentbounds.audits.result import Audit
from momentbounds.audits.settings import AuditSettings
from momentbounds.core.errors import InputError
from momentbounds.core.options import checked_options, no_effect
from momentbounds.core.validate import checked_flag


@checked_options
def audit(
    losses: Any = None,
    *,
    tolerance: float | None = None,
    delta: float = 0.05,
    loss_range: tuple[float, float] = (0, 1),
    once: bool = False,
    by: Any = None,
    slices: int | None = None,
    groups: Any = None,
    largest_group: int | None = None,
    label: Any = None,
    prediction: Any = None,
    error_above: float | None = None,
    metric: str = "mean",
    binary: bool = False,
) -> Audit:
    """Limits for a model's risk from rows labelled at random, and a verdict at a tolerance.

    Each limit is wrong with probability at most `delta`, and so is the verdict, however often you
    add labels and look again. docs/audit-proofs.md has the proofs.

    Args:
        losses: One loss per row, with NaN where a row has no label.
        tolerance: The largest acceptable risk. The verdict is "pass", "fail" or "label more".
        delta: The chance that each limit may be wrong.
        loss_range: The least and the largest loss that can occur, not just those seen.
        once: Tighter limits, for a single look at a number of labels chosen in advance.
        by: One value per row, such as its month. Each value gets limits, and they hold together.
        slices: How many values `by` can ever take. This tightens their limits between looks.
        groups: One ID per row. Groups then are the independent units; the risk stays per row.
        largest_group: The most labelled rows that a group can ever have. By default the largest
            group given is assumed to be the largest there is.
        label: The true values, in place of `losses`. Classes get precision, recall and F1.
        prediction: The model's values. The loss is 1 where it misses `label`.
        error_above: For regression: only an error above this is a miss.
        metric: "mean" for the mean loss. "mae" and "rmse" take errors, from `losses` or from
            `label` and `prediction`; `loss_range` then bounds an error's size.
        binary: Declares that only the two ends of `loss_range` can occur, so that `once` gives
            Clopper and Pearson's limits. Misses, Booleans and integers in (0, 1) imply it.

    >>> result = audit([1] * 14 + [0] * 186, tolerance=0.2)
    >>> result.verdict, result.mean, f"{result.upper:.2f}"
    ('pass', 0.07, '0.14')
    """
    settings = AuditSettings(
        tolerance=tolerance,
        delta=delta,
        loss_range=loss_range,
        once=once,
        metric=metric,
        largest_group=largest_group,
        slices=slices,
    )
    if losses is None and label is not None and prediction is not None:
        labels = compared(label, prediction, error_above, settings)
    elif losses is not None and label is None and prediction is None and error_above is None:
        labels = array_losses(losses, settings)
    else:
        raise InputError(
            "pass either `losses=`, or `label=` and `prediction=` with any `error_above=`"
        )
    labels = replace(
        labels,
        binary=checked_flag("binary", binary) or labels.binary,
        groups=coded(groups, "groups"),
        by=coded(by, "by"),
    )
    unused: tuple[str, ...] = ()
    if labels.groups is None:
        unused += no_effect(audit, "there are no groups", largest_group=largest_group)
    if labels.by is None:
        unused += no_effect(audit, "there is no `by=`", slices=slices)
    return assemble(labels, settings, unused)
