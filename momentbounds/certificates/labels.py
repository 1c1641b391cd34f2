"""Limits from the labelled target rows, valid for each way of drawing them that the manual names.

With groups, those are random rows, whole groups, and equal numbers from each group. Which one was
used is not known, so the largest of their limits stands. That costs no delta: the limit that suits
the design is one of them.
"""

from dataclasses import dataclass
from typing import Self

import numpy as np
from numpy.typing import NDArray

from momentbounds.certificates.samples import RowSample
from momentbounds.confidence.betting import Units
from momentbounds.confidence.ledger import Budget
from momentbounds.confidence.mean_limits import labelled_upper
from momentbounds.numeric.floats import Floats, Indices

_UNLIKELY = 1e-3


@dataclass(frozen=True, eq=False)
class LabelledRows:
    """Every known loss of the target, and whether its row is `complete`.

    With `events` and no groups, losses round to 0 or 1 on the safe side.
    """

    target: RowSample
    losses: Floats
    complete: NDArray[np.bool_]
    groups: Indices | None
    events: bool

    @classmethod
    def of(cls, target: RowSample, *, events: bool) -> Self | None:
        rows, dropped = target.labelled, target.dropped_labels
        losses = np.concatenate([target.losses[rows], dropped.losses])
        groups = None if target.groups is None else np.r_[target.groups[rows], dropped.groups]
        complete = np.arange(len(losses)) < len(rows)
        return cls(target, losses, complete, groups, events) if len(losses) else None

    @property
    def group_mean(self) -> float | None:
        """The mean over the labelled groups of their mean losses."""
        if self.groups is None:
            return None
        places = np.unique(self.groups, return_inverse=True)[1]
        return float((np.bincount(places, self.losses) / np.bincount(places)).mean())

    @property
    def neglects_incomplete(self) -> bool:
        """Whether no incomplete row has a label, or fewer than a draw from all rows would give."""
        from scipy.stats import hypergeom

        found, dropped = np.count_nonzero(~self.complete), self.target.dropped
        chance = hypergeom.cdf(found, len(self.target) + dropped, dropped, len(self.losses))
        return bool(not found or chance < _UNLIKELY)

    def why_not_random(self) -> str | None:
        """Why these rows cannot be taken for a random choice, unless the user says so."""
        if unlabelled := len(self.target) + self.target.dropped - len(self.losses):
            return f"the {unlabelled:,} without a label may be the hard ones"
        return "neighbours among them have like losses" if self.target.ordered else None

    def upper(self, budget: Budget, *, complete_only: bool) -> float:
        """An upper limit for the risk of all rows, or of the complete ones."""
        return self._upper(self.losses, budget, complete_only)

    def complete_lower(self, budget: Budget) -> float:
        """A lower limit for the risk of the complete rows, which is what epsilon describes."""
        return 1 - self._upper(1 - self.losses, budget, complete_only=True)

    def _upper(self, values: Floats, budget: Budget, complete_only: bool) -> float:
        used = self.complete | (not complete_only)
        sizes = self.target.group_sizes
        if self.groups is None or sizes is None:
            units = Units.of(np.ones(used.sum()), values[used])
            return labelled_upper(units, budget, once=True, events=self.events)

        drawn = np.bincount(self.groups, minlength=len(sizes))
        counts = np.bincount(self.groups[used], minlength=len(sizes))
        sums = np.bincount(self.groups[used], values[used], len(sizes))
        means = np.where(counts, np.minimum(sums / np.maximum(counts, 1), 1.0), 1.0)
        present = np.ones(len(sizes))
        if complete_only:
            present = np.bincount(self.target.units, minlength=len(sizes)) / sizes

        def limit(weights: Floats, part: Budget) -> float:
            # Each weight is a share, so its cap of 1 owes nothing to the data.
            return labelled_upper(Units.of(weights, weights * means), part, once=True)

        # Drawn from all of a group's rows, or from its complete ones.
        equal_numbers = max(
            limit(weights, budget.rehearsal())
            for weights in (counts / np.maximum(drawn, 1), present * (counts > 0))
        )
        # Counting unlabelled groups as 1 suits every design, and is the better where few are.
        random_rows = min(
            limit(counts / sizes, budget.part("labelled shares", 0.9)),
            limit(present, budget.part("every group", 0.1)),
        )
        return max(equal_numbers, random_rows)
