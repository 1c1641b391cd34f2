"""What either reference finds: the bound at each epsilon, evidence against one, and the shifts."""

import math
from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from momentbounds.core.arrays import Floats, Indices, Mask
from momentbounds.core.ledger import Budget
from momentbounds.risk.certificates.samples import Columns, RowSample, Sample
from momentbounds.risk.limits import coin_kl, crossing, largest_mean_under_p, largest_mean_under_q

_VISIBLE_GAP = 0.1
_NOISE_FACTOR = 2.5
_MOST_NATS = 800.0  # No float in (0, 1) is this far from 1.
MOST_TRAINING_ROWS = 20_000
MOST_TEST_ROWS = 100_000
_LEAF_ROWS = 10
_BINS = 128  # Ties with an edge get a bin of their own, and the classifier takes 255.
_CHANCE_FACTOR = 10  # With no shift, about 2 rows in a pilot's worth fall outside its range.


@dataclass(frozen=True)
class Curve:
    """The chain from the source's loss to the target's. Each link is a KL divergence.

    C2 needs only `source_limit`, which is then the limit under the tilted source. C1 goes from
    the source to its fit, on to the target's fit, and to the target.
    """

    source_limit: float
    source_radius: float | None = None
    fit_divergence: float = 0.0
    target_radius: float = 0.0

    def at(self, epsilon: float) -> float:
        """For C2, the largest risk r with kl(r, source_limit) <= epsilon."""
        limit = self.source_limit
        if self.source_radius is not None:
            limit = largest_mean_under_q(limit, _sum_up(epsilon, self.source_radius))
        limit = largest_mean_under_p(limit, self.fit_divergence)
        return largest_mean_under_p(limit, _sum_up(epsilon, self.target_radius))


def largest_epsilon(bound: Callable[[float], float], limit: float) -> float | None:
    """The largest epsilon at which a rising bound is within `limit`, or None if there is none."""
    if bound(0.0) > limit:
        return None
    if bound(_MOST_NATS) <= limit:
        return math.inf
    return crossing(lambda epsilon: bound(epsilon) > limit, 0.0, _MOST_NATS)[0]


def _sum_up(a: float, b: float) -> float:
    return math.nextafter(a + b, math.inf) if a and b else a + b


@dataclass(frozen=True)
class ColumnShift:
    """An estimate of one column's change.

    `shift` is the distance between the samples' moments; sampling alone gives about `noise`.
    `remaining` is what the weights leave of it, and `unmatched` says if that is more than chance.
    `outside` counts target values beyond the source's range (for a sketch, beyond its map), or
    texts that the source lacks. The means are None for text, and the target's for a sketch.
    """

    column: str
    shift: float
    noise: float
    remaining: float | None
    unmatched: bool
    outside: int
    source_mean: float | None
    target_mean: float | None


@dataclass(frozen=True)
class Outcome:
    """A certificate before the dropped rows, the labels and the loss's units enter it.

    `curve` spends a budget, and gives the same curve when asked again with the same one. `reason`
    says why that curve may be trivial. `weights` are those of the source's rows, and
    `noise` is about the least divergence that the unlabelled test could show.
    """

    curve: Callable[[Budget], Curve]
    reason: str
    estimate: float | None = None
    effective_rows: float | None = None
    unlabelled_floor: float | None = None
    shifts: tuple[ColumnShift, ...] = ()
    divergence: float | None = None
    weights: Floats | None = None
    noise: float | None = None


def nothing(reason: str) -> Outcome:
    """The trivial bound."""
    return Outcome(lambda budget: Curve(1.0), reason)


def sampling_noise(target_units: float, reference_units: float, delta: float) -> float:
    """About the least divergence that a test with the best possible event would show.

    A limit on n units at delta / 2 gives up log(2 / delta) / n nats, and for small divergences
    the square roots of the two samples' losses add.
    """
    return math.log(2 / delta) * (1 / math.sqrt(target_units) + 1 / math.sqrt(reference_units)) ** 2


def floor(real_at_least: float, reference_at_most: float) -> float:
    """The least KL divergence between distributions that give one mean these limits.

    It is kl(real, reference). See "Floors under eps" in docs/certificate-proofs.md.
    """
    return coin_kl(real_at_least, reference_at_most) if real_at_least > reference_at_most else 0.0


def telling_event(
    real: Floats, real_weights: Floats, reference: Floats, reference_weights: Floats
) -> Callable[[Floats], Floats]:
    """The indicator of the rows that a boosted classifier takes for real, not reference, rows."""
    from sklearn.ensemble import HistGradientBoostingClassifier

    rows = np.vstack([real, reference])
    edges = np.quantile(rows, np.arange(1, _BINS) / _BINS, axis=0, method="lower").T

    def binned(values: Floats) -> Floats:
        """The classifier's own weighted binning takes ten times as long as its trees."""
        places = [
            np.searchsorted(edge, column, "left") + np.searchsorted(edge, column, "right")
            for edge, column in zip(edges, values.T, strict=True)
        ]
        return np.array(places, dtype=np.float64).T

    labels = np.arange(len(rows)) < len(real)
    weights = np.concatenate([part / part.sum() for part in (real_weights, reference_weights)])
    classifier = HistGradientBoostingClassifier(
        max_iter=40,
        learning_rate=0.2,
        max_leaf_nodes=min(31, max(4, len(rows) // 100)),
        min_samples_leaf=_LEAF_ROWS,
        l2_regularization=1.0,
        early_stopping=False,
        random_state=0,
    ).fit(binned(rows), labels, sample_weight=weights * len(rows) / 2)
    return lambda new: np.asarray(classifier.predict(binned(new)), dtype=np.float64)


def too_many(shares: Floats, source: RowSample, pilot: Indices) -> Mask:
    """Whether each share of rows outside the pilot's range is well above chance."""
    return np.asarray(shares * len(np.unique(source.units[pilot])) > _CHANCE_FACTOR)


def stranger_event(
    source: RowSample, pilot: Indices, target: RowSample, training: Indices
) -> Callable[[RowSample, Indices], Floats] | None:
    """The indicator of rows unlike any pilot row, or None if few `training` rows are.

    No weight can move mass there. A classifier blurs such rows with its other guesses, and a flat
    map hides them from the moments, so they get a test of their own when there are many.
    """
    known = source.numbers[pilot]
    low, high, levels = known.min(axis=0), known.max(axis=0), source.categories[pilot].T

    def outside(table: RowSample, rows: Indices) -> Mask:
        numbers, texts = table.numbers[rows], zip(table.categories[rows].T, levels, strict=True)
        unseen = [~np.isin(codes, seen) for codes, seen in texts]
        return np.column_stack([(numbers < low) | (numbers > high), *unseen])

    telling = too_many(outside(target, training).mean(axis=0), source, pilot)
    if not telling.any():
        return None
    return lambda table, rows: np.where(outside(table, rows)[:, telling].any(axis=1), 1.0, 0.0)


def column_shifts(
    columns: Columns,
    source: RowSample,
    target: Sample,
    widths: list[int],
    gaps: Floats,
    weighted: tuple[Floats, float] | None = None,
) -> tuple[ColumnShift, ...]:
    """The columns, largest shift first.

    `gaps` are the differences of the moments, `widths` of them for each column. If the source was
    reweighted, `weighted` holds the gaps that remain and its effective number of rows.
    """
    starts = np.cumsum([0, *widths[:-1]])
    remaining, effective = weighted or (gaps, source.unit_count)
    shifts = []
    for name, width, shift, left, facts in zip(
        columns.numbers + columns.categories,
        widths,
        np.sqrt(np.add.reduceat(gaps**2, starts)).tolist(),
        np.sqrt(np.add.reduceat(remaining**2, starts)).tolist(),
        target.beside(source),
        strict=True,
    ):
        spread = width if name in columns.numbers else min(width, 4)  # The features' variance.
        noise, chance = (
            math.sqrt(spread * (1 / rows + 1 / target.unit_count))
            for rows in (source.unit_count, effective)
        )
        unmatched = bool(weighted) and left > max(_VISIBLE_GAP, _NOISE_FACTOR * chance)
        shifts.append(
            ColumnShift(name, shift, noise, left if weighted else None, unmatched, *facts)
        )
    return tuple(sorted(shifts, key=lambda column: -column.shift))
