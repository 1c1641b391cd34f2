"""Decide from labelled rows alone whether a model's risk is acceptable."""

import os
from dataclasses import replace
from typing import Any, Unpack

from momentbounds.audits.compute import assemble
from momentbounds.audits.from_table import audit_table
from momentbounds.audits.labels import array_losses, coded, compared
from momentbounds.audits.result import Audit
from momentbounds.audits.settings import AuditSettings
from momentbounds.core.errors import InputError
from momentbounds.core.options import checked_options, no_effect
from momentbounds.core.validate import checked_flag
from momentbounds.tables.inputs import ReadKeywords, ReadOptions


@checked_options
def audit(
    losses: Any = None,
    *,
    table: Any = None,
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
    **reading: Unpack[ReadKeywords],
) -> Audit:
    """Limits for a model's risk from rows labelled at random, and a verdict at a tolerance.

    Each limit is wrong with probability at most `delta`, and so is the verdict, however often you
    add labels and look again. docs/audit-proofs.md has the proofs.

    Args:
        losses: One loss per row, with NaN where a row has no label.
        table: A file or a frame, such as one from `draw_rows`. `losses`, `label`, `prediction`,
            `by` and `groups` then name its columns. With `label`, it may be the first argument.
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
        **reading: How `table` is read; `fit` describes these options.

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
    if table is None and isinstance(label, str):
        table, losses = losses, None
    compares = losses is None and label is not None and prediction is not None
    if not compares and (
        losses is None or any(x is not None for x in (label, prediction, error_above))
    ):
        raise InputError(
            "pass either `losses=`, or `label=` and `prediction=` with any `error_above=`"
        )
    binary, options = checked_flag("binary", binary), ReadOptions(**reading)
    if table is not None:
        names = {"losses": losses, "label": label, "prediction": prediction}
        names |= {"groups": groups, "by": by}
        result = audit_table(table, names, error_above, binary, settings, options)
    elif any(isinstance(x, str | os.PathLike) for x in (losses, label, prediction, groups, by)):
        raise InputError("to name columns, pass their file or frame as `table=`")
    else:
        options.refuse_without_tables()
        if compares:
            labels = compared(label, prediction, error_above, settings)
        else:
            labels = array_losses(losses, settings)
        labels = replace(
            labels,
            binary=binary or labels.binary,
            groups=coded(groups, "groups"),
            by=coded(by, "by"),
        )
        result = assemble(labels, settings)
    unused: tuple[str, ...] = ()
    if result.groups is None:
        unused += no_effect(audit, "there are no groups", largest_group=largest_group)
    if by is None:
        unused += no_effect(audit, "there is no `by=`", slices=slices)
    return replace(result, _notes=(*unused, *result._notes))
