"""How well a trained classifier tells two samples apart (the thesis's Eq. 2.53)."""

import math
from typing import Any

import numpy as np

from momentbounds.core.errors import InputError
from momentbounds.numeric.floats import Floats


def seeded_copy(classifier: Any, seed: int) -> Any:
    """An unfitted copy, with `seed` wherever it has no random state. None gives a linear one."""
    from sklearn.base import BaseEstimator, clone, is_classifier  # slow to load
    from sklearn.linear_model import LogisticRegression
    from sklearn.pipeline import make_pipeline
    from sklearn.preprocessing import StandardScaler

    if classifier is None:
        classifier = make_pipeline(StandardScaler(), LogisticRegression(max_iter=1000))
    if not (isinstance(classifier, BaseEstimator) and is_classifier(classifier)):
        raise InputError(
            "`classifier=` must be an instance of a scikit-learn classifier, such as "
            f"LogisticRegression(), not a {type(classifier).__name__}"
        )
    return seeded(clone(classifier), seed)


def seeded(model: Any, seed: int) -> Any:
    """The estimator itself, with `seed` wherever it has no random state."""
    unset = [name for name, value in model.get_params().items() if value is None]
    return model.set_params(**{name: seed for name in unset if name.endswith("random_state")})


def in_sample(model: Any, source: Floats, target: Floats) -> float:
    """Eq. 2.53 with its infimum taken over the trained classifier and its opposite."""
    source_rate, target_rate = _rates(model, (source, target), (source, target))
    return 2 * abs(target_rate - source_rate)


def held_out(model: Any, source: Floats, target: Floats) -> tuple[float, float]:
    """The same figure on the odd rows after training on the even ones, and its standard error.

    It is not folded at 0, which would bias it upward for samples of one distribution.
    """
    unseen = source[1::2], target[1::2]
    rates = _rates(model, (source[::2], target[::2]), unseen)
    variance = 0.0
    for rate, rows in zip(rates, map(len, unseen), strict=True):
        # Agresti and Coull's two extra rows of each kind keep the error positive at 0 and 1.
        shrunk = (rate * rows + 2) / (rows + 4)
        variance += shrunk * (1 - shrunk) / rows
    return 2 * (rates[1] - rates[0]), 2 * math.sqrt(variance)


def _rates(model: Any, train: tuple[Floats, Floats], test: tuple[Floats, Floats]) -> list[float]:
    """The share of each test sample that is taken for the target."""
    # Not every classifier takes weights, so the smaller sample is repeated instead.
    rows = max(map(len, train))
    balanced = np.vstack([sample[np.arange(rows) % len(sample)] for sample in train])
    try:
        model.fit(balanced, np.repeat([0, 1], rows))
        return [float(np.mean(model.predict(sample) == 1)) for sample in test]
    except ValueError as error:
        reason = str(error).partition("\n")[0].rstrip(".")
        raise InputError(f"the classifier failed ({reason}); change `classifier=`") from error
