"""Bound a model's risk on a target from its losses on a source."""

import csv
from collections.abc import Sequence
from dataclasses import replace
from typing import Any, Unpack

from momentbounds.certificates import warnings as signs
from momentbounds.certificates.assemble import assemble
from momentbounds.certificates.missing import with_gaps_as_values
from momentbounds.certificates.premises import sketched_target
from momentbounds.certificates.reading.columns import Choice, choose, sketch_columns
from momentbounds.certificates.reading.rows import Request, read_both, read_for_sketch
from momentbounds.certificates.result import Certificate
from momentbounds.certificates.samples import Sample
from momentbounds.certificates.settings import CertifySettings
from momentbounds.certificates.source_reference import refuse_too_many_moments
from momentbounds.certificates.uniform_reference import refuse_too_many_columns
from momentbounds.core.errors import InputError
from momentbounds.core.options import checked_options, no_effect
from momentbounds.losses.rules import LossRule
from momentbounds.moments.samples import is_sketch, load_sketch, source_name
from momentbounds.moments.unit_map import Support
from momentbounds.tables.inputs import ReadKeywords, ReadOptions, open_source
from momentbounds.tables.partitioned import is_dask
from momentbounds.tables.source import has_column
from momentbounds.tables.table import position_notes


@checked_options
def certify(
    source: Any,
    target: Any,
    losses: Any = None,
    *,
    m: int = 5,
    delta: float = 0.05,
    epsilon: float | None = None,
    tolerance: float | None = None,
    reference: str = "source",
    support: Support | None = None,
    seed: int = 0,
    loss_range: tuple[float, float] = (0, 1),
    label: str | None = None,
    prediction: str | None = None,
    error_above: float | None = None,
    target_losses: Any = None,
    group: Any = None,
    random: bool = False,
    exclude: str | Sequence[str] | None = None,
    keep_missing: bool = False,
    **reading: Unpack[ReadKeywords],
) -> Certificate:
    """An upper bound on the target risk, under an assumption of size `epsilon`.

    With probability 1 - `delta` the bound holds, if the rows are independent, the model saw
    neither sample, and the target is within `epsilon` of the reference. Data can refute an epsilon
    but never confirm one, so it has no default. docs/certificate-proofs.md has the proofs.

    Args:
        source: A table (path, array or frame) of held-out rows. Every column without another role
            is a feature. Text with at most 50 values is a category.
        target: A table with the same features, or a sketch made `like` the source's.
        losses: A column's name, or one value per source row.
        m: How many moments of each column to match.
        delta: The chance that the bound may fail.
        epsilon: The most that the reference misses of the change, in nats.
        tolerance: The largest acceptable risk; `certified` then says whether it is met.
            It needs `epsilon`, or else labelled target rows, which then decide alone.
        reference: "source", reweighted to the target's moments, or "uniform" for the thesis's own
            assumption, which needs `support`.
        support: One (low, high), or one per numeric feature.
        seed: Chooses how the rows are split.
        loss_range: The least and the largest loss that can occur.
        label: The column of true values, in place of `losses`.
        prediction: The column of the model's values. The loss is 1 where it misses `label`.
        error_above: For regression: only an error above this is a miss.
        target_losses: Like `losses`, for target rows drawn at random, with blanks or NaN for the
            rest. The target's own columns of losses, or of labels and predictions, serve too.
        group: A column's name or a pair of arrays. Groups then are the independent units.
        random: States that chance chose the labelled rows of both tables. Without it, labels for
            only some target rows, and rows whose order predicts their loss, can give no pass.
        exclude: Columns that are not features.
        keep_missing: Treat a missing feature as a value of its own, and keep its row.
        **reading: How tables are read; `fit` describes these options. With `drop_missing`,
            incomplete target rows count as the largest loss, unless theirs is known.

    >>> import numpy as np
    >>> rng = np.random.default_rng(0)
    >>> source, target = rng.normal(0, 1, 2000), rng.normal(0.2, 1, 2000)
    >>> certify(source, target, source > 2, epsilon=0.02, tolerance=0.2).certified
    True
    """
    settings = CertifySettings(
        m=m,
        delta=delta,
        epsilon=epsilon,
        tolerance=tolerance,
        reference=reference,
        support=support,
        loss_range=loss_range,
        seed=seed,
        random=random,
    )
    options = ReadOptions(**reading)
    rule = LossRule(loss_range=loss_range, error_above=error_above)
    rule.check_sources(losses, label, prediction)
    either = {"losses": losses, "target_losses": target_losses, "group": group}
    roles = {option: name for option, name in either.items() if isinstance(name, str)}
    if losses is None:
        roles |= {"label": str(label), "prediction": str(prediction)}
    groups = _group_arrays(group)
    _refuse_other_order(source, losses=losses, group=groups[0])
    _refuse_other_order(target, target_losses=target_losses, group=groups[1])
    if is_sketch(source):
        raise InputError("the source must be a table: a sketch does not hold each row's loss")

    table = open_source(source, "the source", options)
    sketch = load_sketch(target)
    if keep_missing and (sketch is not None or settings.reference == "uniform"):
        raise InputError(
            "`keep_missing=` suits neither a sketch nor the uniform reference; use `drop_missing=`"
        )
    if sketch is None:
        other = open_source(target, "the target", options)
    elif target_losses is None:
        other = sketch_columns(sketch, source_name(target, "the target's sketch"), table)
    else:
        raise InputError("`target_losses=` needs the target's rows, not a sketch")
    choice = Choice(roles, options.column_names, _excluded(exclude, (*table.names, *other.names)))
    ours, theirs = choose(table, other, choice, sketch)
    if settings.reference == "source":  # Text has a moment for each value, known only once read.
        refuse_too_many_moments(
            sum(1 if at in ours.contents else settings.m for at in ours.features)
        )
    else:
        refuse_too_many_columns(len(ours.features))
    request = Request(choice, rule, (losses, target_losses), groups, options, keep_missing)

    sample: Sample
    if sketch is None:
        rows, sample, columns, warnings = read_both(ours, theirs, request)
        if keep_missing:
            rows, sample, columns = with_gaps_as_values(rows, sample, columns, settings.seed)
        warnings += signs.shared_row_warnings(rows, sample)
    else:
        rows, columns = read_for_sketch(ours, theirs, request)
        sample, settings = sketched_target(other.name, sketch, theirs.features, rows, settings)
        warnings = signs.own_sketch_warnings(rows, sketch, theirs.features)
    warnings += signs.counter_warnings(columns.numbers, rows.numbers)
    if losses is not None and "losses" not in roles and table.has_header:
        warnings += signs.leak_warnings(columns.numbers, rows, settings.loss_range)
    if not set(other.names) <= set(table.names):
        warnings += position_notes(table, other)
    only_theirs = (name for name in theirs.left_out if not has_column(ours.table, name))
    left_out = ours.left_out | {name: theirs.left_out[name] for name in only_theirs}
    unused = options.unused([source, target] if sketch is None else [source])
    if settings.seed != seed:
        unused += no_effect(certify, "the sketch brings the seed of its pilot rows", seed=seed)
    if not columns.numbers:
        unused += no_effect(certify, "no feature is numeric", m=m, support=support)
    result = assemble(rows, sample, columns, settings, left_out=left_out, warnings=warnings)
    return replace(result, _unused_options=unused)


def _excluded(exclude: str | Sequence[str] | None, known: Sequence[str]) -> list[str]:
    """One text is a list with commas between, as messages show it, unless it is a column's name."""
    if isinstance(exclude, str) and exclude not in known:
        return next(csv.reader(exclude.splitlines(), skipinitialspace=True), [])
    if exclude is None:
        return []
    return [str(exclude)] if isinstance(exclude, str | int) else list(map(str, exclude))


def _group_arrays(group: Any) -> tuple[Any, Any]:
    if group is None or isinstance(group, str):
        return None, None
    is_pair = isinstance(group, tuple | list) and len(group) == 2
    if not is_pair or any(isinstance(ids, str) or not hasattr(ids, "__len__") for ids in group):
        raise InputError("`group=` must be a column's name, or a pair: (source IDs, target IDs)")
    return group[0], group[1]


def _is_dask_frame(values: Any) -> bool:
    return is_dask(values) and hasattr(values, "index")


def _refuse_other_order(frame: Any, **arrays: Any) -> None:
    """Values are matched to rows in order, where a pandas user may expect the index to count."""
    for option, values in arrays.items():
        if all(hasattr(each, "iloc") or _is_dask_frame(each) for each in (frame, values)):
            ours, theirs = (x.index.compute() if is_dask(x) else x.index for x in (frame, values))
            alike = len(ours) == len(theirs) and ours.isin(theirs).all() and theirs.isin(ours).all()
            if alike and not ours.equals(theirs):
                raise InputError(
                    f"`{option}=` has the table's index in another order; reindex it, or pass "
                    "its values to match the rows in order"
                )
