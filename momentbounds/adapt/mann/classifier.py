"""The scikit-learn face of the network."""

import copy
from dataclasses import dataclass
from functools import partial
from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike, NDArray
from sklearn.base import ClassifierMixin
from sklearn.utils import check_random_state
from sklearn.utils.validation import check_is_fitted, validate_data

from momentbounds.adapt.domains import (
    DomainMixin,
    LatentModel,
    intact,
    refuse_unmarked_target,
    source_classes,
    source_mask,
)
from momentbounds.adapt.mann.network import (
    Matrix,
    Penalty,
    activations,
    coral_with_gradient,
    initial_weights,
    mmd_with_gradient,
    probabilities,
)
from momentbounds.adapt.mann.training import OPTIMISERS, Training, TrainingSettings
from momentbounds.core.errors import InputError, NumericalError
from momentbounds.core.validate import POSITIVE, checked_flag, one_of, real_number, whole_number
from momentbounds.metrics.central import Batch, cmd_with_gradient


@dataclass(eq=False, repr=False, kw_only=True)
class MANNClassifier(DomainMixin, ClassifierMixin, LatentModel):  # type: ignore[misc]
    """A moment alignment neural network: one sigmoid layer, then a softmax.

    Training minimises the cross-entropy on source rows plus `strength` times a distance between
    the hidden activations of source and target rows (Algorithm 4.1 of Zellinger, "Moment-Based
    Domain Adaptation: Learning Bounds and Algorithms"). Target labels are never read.

    Parameters
    ----------
    hidden_units : The width of the hidden layer.
    regulariser : "cmd", "coral" or "mmd", as `momentbounds.distance` defines them, or None.
    strength : The regulariser's weight, lambda in the thesis.
    m : The number of moments in the CMD.
    bandwidth : Of the MMD's Gaussian kernel. By default the median distance among up to 256 rows
        of each batch.
    optimiser : "adagrad", "sgd" or "adadelta".
    learning_rate : By default 0.01 for Adagrad, 0.1 for SGD and 1 for Adadelta.
    batch_size : The most rows that one step takes from each domain.
    epochs : Passes over the source rows in each call of `fit`.
    warm_start : Whether `fit` goes on from the last fit.
    random_state : Seeds the first weights and the batches.

    Attributes
    ----------
    classes_ : The labels of the source rows, sorted.
    coefs_, intercepts_ : The weights and biases of both layers, laid out as in `MLPClassifier`.
    """

    hidden_units: int = 50
    regulariser: str | None = "cmd"
    strength: float = 1.0
    m: int = 5
    bandwidth: float | None = None
    optimiser: str = "adagrad"
    learning_rate: float | None = None
    batch_size: int = 500
    epochs: int = 50
    warm_start: bool = False
    random_state: int | np.random.RandomState | None = None

    def fit(self, X: Matrix, y: ArrayLike, sample_domain: ArrayLike | None = None) -> Self:
        """Train on all rows: `sample_domain` is 0 or more for source, negative for target."""
        settings = self._settings()
        units = whole_number("hidden_units", self.hidden_units)
        resume = checked_flag("warm_start", self.warm_start) and self.__sklearn_is_fitted__()
        rows = validate_data(
            self, intact(X), accept_sparse="csr", dtype=np.float32, reset=not resume
        )
        refuse_unmarked_target(y, sample_domain)
        is_source = source_mask(sample_domain, rows.shape[0], warn=settings.penalty is not None)
        classes, labels = source_classes(y, is_source)
        if resume:
            training = self._resumed(units, classes)
        else:
            seed = check_random_state(self.random_state).randint(2**31 - 1)
            first, *streams = np.random.default_rng(seed).spawn(3)
            weights = initial_weights(rows.shape[1], units, len(classes), first)
            training = Training(weights, streams[0], streams[1])
        training.run(rows, labels, is_source, settings)
        self._training: Training = training
        self.classes_: NDArray[Any] = classes
        self.coefs_ = [training.weights.hidden, training.weights.output]
        self.intercepts_ = [training.weights.hidden_bias, training.weights.output_bias]
        self._n_features_out = units
        return self

    def transform(self, X: Matrix, sample_domain: ArrayLike | None = None) -> Batch:
        """The hidden layer, in [0, 1]. Rows of every domain go through the same network."""
        return self._hidden(X)

    def predict_proba(self, X: Matrix, sample_domain: ArrayLike | None = None) -> Batch:
        """One column for each of `classes_`."""
        hidden = self._hidden(X)
        return probabilities(self._training.weights, hidden)

    def predict(self, X: Matrix, sample_domain: ArrayLike | None = None) -> NDArray[Any]:
        """The most probable class of each row."""
        best = self.predict_proba(X).argmax(axis=1)
        return np.asarray(self.classes_[best])

    def _hidden(self, X: Matrix) -> Batch:
        check_is_fitted(self)
        rows = validate_data(
            self, intact(X), accept_sparse="csr", dtype=[np.float64, np.float32], reset=False
        )
        with np.errstate(all="ignore"):
            hidden = activations(self._training.weights, rows)
        if np.isnan(hidden).any():
            raise NumericalError("the hidden layer overflowed; scale the features")
        return hidden

    def _resumed(self, units: int, classes: NDArray[Any]) -> Training:
        if units != self._n_features_out or not np.array_equal(classes, self.classes_):
            raise InputError(
                "`warm_start=` needs the same classes and `hidden_units=` as the last fit"
            )
        # A copy, so that a fit that diverges leaves the last one usable.
        return copy.deepcopy(self._training)

    def _settings(self) -> TrainingSettings:
        m = whole_number("m", self.m)
        width = self.bandwidth
        bandwidth = None if width is None else real_number("bandwidth", width, POSITIVE)
        penalties: dict[str, Penalty] = {
            "cmd": partial(cmd_with_gradient, m=m),
            "coral": coral_with_gradient,
            "mmd": partial(mmd_with_gradient, bandwidth=bandwidth),
        }
        name = self.regulariser
        penalty = None if name is None else penalties[one_of("regulariser", name, penalties)]
        strength = real_number("strength", self.strength)
        default_rate = OPTIMISERS[one_of("optimiser", self.optimiser, OPTIMISERS)].default_rate
        rate = default_rate if self.learning_rate is None else self.learning_rate
        return TrainingSettings(
            penalty=penalty if strength else None,
            strength=strength,
            optimiser=self.optimiser,
            learning_rate=real_number("learning_rate", rate, POSITIVE),
            batch_size=whole_number("batch_size", self.batch_size),
            epochs=whole_number("epochs", self.epochs),
        )

    def __sklearn_is_fitted__(self) -> bool:
        return hasattr(self, "_training")

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.sparse = True
        tags.transformer_tags.preserves_dtype = ["float64", "float32"]
        return tags
