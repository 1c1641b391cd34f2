"""The audit of a file or a frame. A file from `draw_rows` is also checked against its draw."""

from collections.abc import Mapping
from dataclasses import replace
from typing import Any

import numpy as np

from momentbounds.audits.columns import find_roles, read_rows
from momentbounds.audits.compute import assemble, verdict_of
from momentbounds.audits.drawing.order import Order, is_draw, read_order
from momentbounds.audits.drawing.sheet import ORDER, without_apostrophes
from momentbounds.audits.labels import Coded, Labels
from momentbounds.audits.result import Audit
from momentbounds.audits.settings import AuditSettings
from momentbounds.core.errors import InputError
from momentbounds.core.options import no_effect
from momentbounds.core.wording import counted, first_few
from momentbounds.numeric.floats import Indices
from momentbounds.tables.inputs import ReadOptions, open_source


def audit_table(
    given: Any,
    names: Mapping[str, object],
    error_above: float | None,
    binary: bool,
    settings: AuditSettings,
    options: ReadOptions,
) -> Audit:
    """`names` maps the options of `audit` to the columns that they name."""
    table = open_source(given, "the table", options)
    if drawn := is_draw(table):
        table = without_apostrophes(table)
    roles = find_roles(table, names)
    labels, notes = read_rows(table, roles, error_above, binary, settings, options)
    if np.isnan(labels.losses).all():
        column = names["losses"] or names["label"]
        raise InputError(f"{table.name}: no row has a label yet; fill in column {column!r}")
    notes += options.unused([given])
    notes += no_effect(ReadOptions, "only the named columns are read", columns=options.columns)
    notes += no_effect(
        ReadOptions, "a blank label is not yet labelled", drop_missing=options.drop_missing
    )
    if not drawn:
        return assemble(labels, settings, tuple(notes))
    return _audit_draw(labels, read_order(table, options), settings, notes)


def _audit_draw(labels: Labels, order: Order, settings: AuditSettings, notes: list[str]) -> Audit:
    labelled = ~np.isnan(labels.losses)
    lacking = order.lacking(labelled)
    if order.largest_group is not None:
        labels = _with_drawn_groups(labels, order)
        largest = max(order.largest_group, settings.largest_group or 0)
        settings = replace(settings, largest_group=largest)
        if lacking[-1]:  # Its first rows are no random sample of it.
            notes.append(f"The group with {ORDER} {len(lacking)} counts once it is fully labelled.")
            labelled &= order.turns < len(lacking) - 1
            if not labelled.any():
                raise InputError("no group is fully labelled yet; label every row of the first")
            lacking = order.lacking(labelled)
    elif labels.groups is not None and not settings.once:
        raise InputError(
            "these rows were drawn one by one, so their table's risk needs no `groups=`. To speak "
            "of new groups, draw whole groups, or look only `once=`"
        )
    if waiting := int(np.count_nonzero(order.turns >= len(lacking))):
        planned = " With `once=`, this must be where you planned to stop." * settings.once
        notes.append(f"Drawn and still to be labelled: {counted(waiting, 'row')}.{planned}")
    rows = np.flatnonzero(labelled)
    used = labels.take(rows[np.argsort(order.turns[rows], kind="stable")])
    result = assemble(used, settings, tuple(notes))
    result = replace(result, unlabelled=len(labelled) - len(rows))
    return _with_skipped(result, used, lacking, order, settings) if lacking.any() else result


def _with_drawn_groups(labels: Labels, order: Order) -> Labels:
    if labels.groups is not None:
        named = labels.groups.codes >= 0
        ids, turns = labels.groups.codes[named], order.turns[named]
        if len(np.unique([ids, turns], axis=1).T) > len(np.unique(ids)):
            raise InputError(
                "`groups=` names other groups than those that were drawn; omit it, or draw again"
            )
    return replace(labels, groups=Coded(order.turns, ()))


def _with_skipped(
    result: Audit, used: Labels, lacking: Indices, order: Order, settings: AuditSettings
) -> Audit:
    """Skipped rows may be the hard ones or the easy ones, so each limit takes its worst case."""
    turns = np.repeat(np.arange(len(lacking)), lacking)
    places = first_few([str(turn + 1) for turn in np.flatnonzero(lacking)], 8)
    groups = used.groups
    if groups is not None and order.largest_group is None:  # No worst case without their groups.
        raise InputError(f"label the skipped rows ({ORDER} {places}), or omit `groups=`")
    if groups is not None:
        groups = Coded(np.r_[groups.codes, turns], ())
    best, worst = (
        assemble(
            Labels(np.r_[used.losses, np.full(len(turns), end)], used.binary, groups), settings
        )
        for end in settings.loss_range
    )
    lower, upper = min(result.lower, best.lower), max(result.upper, worst.upper)
    verdict = verdict_of(result.mean, lower, upper, settings.tolerance)
    note = (
        f"The labelled rows are not the start of the order. Skipped or deleted: "
        f"{counted(len(turns), 'row')}, at {ORDER} {places}. The overall limits allow for any loss "
        "there, but every other figure is biased if they are harder or easier than the rest. "
        "Label them; drawing again restores deleted rows."
    )
    return replace(
        result,
        lower=lower,
        upper=upper,
        verdict=verdict,
        more_labels=result.more_labels if verdict == result.verdict else len(turns),
        skipped=len(turns),
        _notes=(note, *result._notes),
    )
