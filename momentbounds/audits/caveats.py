"""What an audit assumes beyond random rows, and the options that would sharpen it."""

from collections.abc import Iterator

import numpy as np

from momentbounds.audits.labels import Labels
from momentbounds.audits.settings import AuditSettings
from momentbounds.core.wording import counted
from momentbounds.numeric.floats import Indices


def of(labels: Labels, settings: AuditSettings, cap: int, *, has_classes: bool) -> Iterator[str]:
    known = ~np.isnan(labels.losses)
    if not known.all():
        yield (
            f"Left out for want of a label: {counted(int((~known).sum()), 'row')}. That is sound "
            "only if chance chose the labelled rows; skipping hard ones biases the result."
        )
    if labels.groups is not None:
        yield from _of_groups(
            labels.groups.codes[known], labels.groups.codes[~known], settings, cap
        )
        if labels.by is not None and settings.slices is None:
            yield (
                "If a group can span several slices, their limits assume that no further slice "
                "exists. `slices=` declares how many there are."
            )
    at_ends = np.isin(labels.losses[known], settings.loss_range).all()
    if at_ends and settings.once and not labels.binary and labels.groups is None:
        yield (
            "Every loss so far is at an end of the range. If no other can occur, `binary=` "
            "gives the tighter limits of Clopper and Pearson."
        )
    if labels.classes is not None and not has_classes:
        yield (
            "There are too many classes to list. If the labels are measurements, pass "
            "`error_above=` or `metric=`: as it is, any difference counts as a miss."
        )


def _of_groups(
    labelled: Indices, unlabelled: Indices, settings: AuditSettings, cap: int
) -> Iterator[str]:
    if settings.largest_group is None:
        yield (
            f"The limits assume that no group, seen or unseen, has more than "
            f"{counted(cap, 'row')}. A rare larger group could carry much of the risk: declare "
            "`largest_group=`."
        )
    if partly := len(np.intersect1d(labelled, unlabelled)):
        yield (
            f"Only partly labelled: {counted(partly, 'group')}. A group weighs as much as its "
            "labelled rows, so this is the risk per row only if every row had the same chance of "
            "a label. Between looks, add new groups and not more rows of old ones."
        )
