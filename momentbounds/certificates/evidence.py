"""Evidence against epsilon: events that the target shows more often than the reference.

No weight can move mass there. A classifier blurs such rows with its other guesses, and a flat map
hides them from the moments, so they get a test of their own when there are many.
"""

from collections.abc import Callable

import numpy as np
from numpy.typing import NDArray

from momentbounds.certificates.samples import RowSample
from momentbounds.confidence.bernoulli import coin_kl
from momentbounds.numeric.floats import Floats, Indices

MOST_TRAINING_ROWS = 20_000
MOST_TEST_ROWS = 100_000
_LEAF_ROWS = 10
_BINS = 128  # Ties with an edge get a bin of their own, and the classifier takes 255.
_CHANCE_FACTOR = 10  # With no shift, about 2 rows in a pilot's worth fall outside its range.


def floor(real_at_least: float, reference_at_most: float) -> float:
    """The least KL divergence between distributions that give one mean these limits."""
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


def too_many(shares: Floats, source: RowSample, pilot: Indices) -> NDArray[np.bool_]:
    """Whether each share of rows outside the pilot's range is well above chance."""
    return np.asarray(shares * len(np.unique(source.units[pilot])) > _CHANCE_FACTOR)


def stranger_event(
    source: RowSample, pilot: Indices, target: RowSample, training: Indices
) -> Callable[[RowSample, Indices], Floats] | None:
    """The indicator of rows unlike any pilot row, or None if few `training` rows are."""
    known = source.numbers[pilot]
    low, high, levels = known.min(axis=0), known.max(axis=0), source.categories[pilot].T

    def outside(table: RowSample, rows: Indices) -> NDArray[np.bool_]:
        numbers, texts = table.numbers[rows], zip(table.categories[rows].T, levels, strict=True)
        unseen = [~np.isin(codes, seen) for codes, seen in texts]
        return np.column_stack([(numbers < low) | (numbers > high), *unseen])

    telling = too_many(outside(target, training).mean(axis=0), source, pilot)
    if not telling.any():
        return None
    return lambda table, rows: np.where(outside(table, rows)[:, telling].any(axis=1), 1.0, 0.0)
