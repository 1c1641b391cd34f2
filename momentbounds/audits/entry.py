"""Decide from labelled rows alone whether a model's risk is acceptable."""

import os
from collections.abc import Mapping
from dataclasses import replace
from itertools import combinations
from typing import Any, Unpack

from momentbounds.audits.compute import assemble
from momentbounds.audits.drawing.sheet import Order, is_draw, without_apostrophes
from momentbounds.audits.result import Audit
from momentbounds.audits.sample import read_sample
from momentbounds.audits.settings import AuditSettings
from momentbounds.core.errors import InputError
from momentbounds.core.options import checked_options, no_effect
from momentbounds.losses.columns import Column
from momentbounds.losses.rules import LossRule
from momentbounds.tables.inputs import ReadKeywords, ReadOptions, open_source
from momentbounds.tables.source import Source, find_column


@checked_options
def audit(
    losses: Any = None,
    *,
    table: Any = None,
    tolerance: float | None = None,
    delta: float = 0.05,
    loss_range: tuple[float, float] = (0, 1),
    once: bool = False,
    random: bool = False,
    by: Any = None,
    slices: int | None = None,
    slice_tolerance: float | None = None,
    groups: Any = None,
    largest_group: int | None = None,
    label: Any = None,
    prediction: Any = None,
    against: Any = None,
    least_recall: float | None = None,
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
        random: States that chance chose the labelled rows. Without it or a draw, a row with no
            label counts as any loss, and rows whose order predicts their loss cannot pass.
        by: One value per row, such as its month. Each value gets limits, and they hold together.
        slices: How many values `by` can ever take. This tightens their limits between looks.
        slice_tolerance: The largest acceptable risk of any one slice. It joins the verdict.
        groups: One ID per row. Groups then are the independent units; the risk stays per row.
        largest_group: The most labelled rows that a group can ever have. A pass needs it, unless
            whole groups were drawn with `draw_rows`.
        label: The true values, in place of `losses`. Classes get precision, recall and F1.
        prediction: The model's values. The loss is 1 where it misses `label`.
        against: Another model's predictions, or with `losses` its losses. The figures and the
            tolerance are then this model's risk less the other's, so 0 asks "no worse?".
        least_recall: The least acceptable recall of any one class. It joins the verdict.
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
    rule = LossRule(loss_range=loss_range, error_above=error_above, metric=metric, binary=binary)
    settings = AuditSettings(
        rule=rule,
        paired=against is not None,
        tolerance=tolerance,
        slice_tolerance=slice_tolerance,
        least_recall=least_recall,
        delta=delta,
        once=once,
        random=random,
        largest_group=largest_group,
        slices=slices,
    )
    if table is None and isinstance(label, str):
        table, losses = losses, None
    rule.check_sources(losses, label, prediction)
    if slice_tolerance is not None and by is None:
        raise InputError("`slice_tolerance=` needs `by=`, which says what the slices are")
    if least_recall is not None and not (label is not None and rule.compares_classes):
        raise InputError("`least_recall=` needs classes, given as `label=` and `prediction=`")
    given = {"losses": losses, "label": label, "prediction": prediction, "against": against}
    given = {k: v for k, v in (given | {"groups": groups, "by": by}).items() if v is not None}
    options, order, unused = ReadOptions(**reading), None, tuple[str, ...]()
    if table is not None:
        source = open_source(table, "the table", options)
        if is_draw(source):
            source = without_apostrophes(source)
            order = Order.read(source)
        elif (gap := getattr(source, "hidden_gap", None)) and not random and (line := gap()):
            raise InputError(
                f"{source.name}: line {line} is blank, and could be a row without a label; write "
                "NA there, or remove the line"
            )
        columns = _named_columns(source, given, options)
        unused += options.unused([table])
        unused += no_effect(ReadOptions, "only the named columns are read", columns=options.columns)
        unused += no_effect(
            ReadOptions, "a blank label is not yet labelled", drop_missing=options.drop_missing
        )
    elif any(isinstance(value, str | os.PathLike) for value in given.values()):
        raise InputError("to name columns, pass their file or frame as `table=`")
    else:
        options.refuse_without_tables()
        columns = {option: Column.of(values, option) for option, values in given.items()}
    if order is not None:
        settings = _settings_of_draw(settings, order, given)
        unused += no_effect(audit, "a draw says itself which rows count", random=random)
    result = assemble(read_sample(columns, settings, order), settings)
    if result.groups is None:
        unused += no_effect(audit, "there are no groups", largest_group=largest_group)
    if by is None:
        unused += no_effect(audit, "there is no `by=`", slices=slices)
    return replace(result, _notes=(*result._notes, *unused))


def _named_columns(
    table: Source, names: Mapping[str, object], options: ReadOptions
) -> dict[str, Column]:
    """The column that each option names. No other is parsed."""
    columns = {}
    for option, name in names.items():
        if not isinstance(name, str):
            raise InputError(f"with a table, `{option}=` must be the name of one of its columns")
        columns[option] = Column(table, find_column(table, name, option), options)
    for (option, column), (other, second) in combinations(columns.items(), 2):
        if column.position == second.position and other != "by":
            raise InputError(
                f"`{option}=` and `{other}=` both name {table.names[column.position]!r}; name two "
                "columns"
            )
    return columns


def _settings_of_draw(
    settings: AuditSettings, order: Order, names: Mapping[str, str]
) -> AuditSettings:
    """A draw knows its table's largest group, and whether it holds only disagreements."""
    stamp = order.stamp
    if stamp.largest_group is not None:
        return replace(
            settings, largest_group=max(stamp.largest_group, settings.largest_group or 0)
        )
    if stamp.disagreement is None:
        return settings
    only = "this draw holds only rows where two models disagree"
    if not stamp.disagreement.is_between(names.get("prediction"), names.get("against")):
        raise InputError(f"{only}; pass the `prediction=` and `against=` that it was drawn with")
    if "by" in names or "groups" in names or settings.least_recall is not None:
        raise InputError(
            f"{only}, so it shows no slices, groups or recall; for those, draw without `against=`"
        )
    return replace(settings, share=stamp.disagreement.share)
