"""Evidence against epsilon: something that the target does more often than the reference."""

from collections.abc import Callable

import numpy as np

from momentbounds.numeric.bernoulli import coin_kl
from momentbounds.numeric.floats import Floats

MOST_TRAINING_ROWS = 20_000
MOST_TEST_ROWS = 100_000
_LEAF_ROWS = 10
_BINS = 128  # Ties with an edge get a bin of their own, and the classifier takes 255.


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
