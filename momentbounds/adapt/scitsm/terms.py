"""Estimates of the terms of Theorem 5.1."""

from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

from momentbounds.adapt.bound_terms import BoundTerms
from momentbounds.adapt.domains import label_array, source_labels, source_mask
from momentbounds.core.errors import InputError
from momentbounds.core.rounding import figure
from momentbounds.numeric.floats import Floats, finite_array
from momentbounds.quantities.classifier_divergence import held_out, seeded_copy

_FEWEST_ROWS = 4


def estimate_terms(
    raw: Floats,
    corrected: Floats,
    domains: NDArray[np.int64],
    y: ArrayLike | None,
    predictions: ArrayLike | None,
    classifier: Any,
) -> BoundTerms:
    """The terms that these rows can estimate, under the names of the theorem's record."""
    is_source = source_mask(domains, len(domains), warn=False)
    sources = [domains == domain for domain in np.unique(domains[is_source])]
    estimates: dict[str, float] = {}
    notes = [
        "The theorem bounds the target error by source_error + 2 sqrt(t) tv, at their true "
        "values. With estimates in their place that sum is no bound, even where tv shows 0."
    ]
    if (y is None) != (predictions is None):
        raise InputError("the source error needs both `y=` and `predictions=`")
    if y is None:
        notes.append("source_error and t need y and a regressor's predictions.")
    else:
        truth = _unit_rows("y", y, is_source)
        guesses = _unit_rows("`predictions=`", predictions, is_source)
        if truth.shape != guesses.shape:
            raise InputError(
                f"y has {truth.shape[1]} values per row, but `predictions=` has {guesses.shape[1]}"
            )
        errors = np.linalg.norm(truth - guesses, axis=1)
        estimates["source_error"] = float(np.mean([errors[s[is_source]].mean() for s in sources]))
        estimates["t"] = truth.shape[1]
        notes.append("source_error is too low if the regressor was trained on these rows.")
    if is_source.all():
        notes.append("tv needs target series, marked by a negative sample_domain; no labels.")
    else:
        if min(rows.sum() for rows in [*sources, ~is_source]) < _FEWEST_ROWS:
            raise InputError(f"tv needs {_FEWEST_ROWS} or more rows of each source and the target")
        model = seeded_copy(classifier, 0)
        estimates["tv"], error = _mean_tv(model, corrected, sources, ~is_source)
        before, _ = _mean_tv(model, raw, sources, ~is_source)
        notes.append(
            f"tv is a lower estimate (standard error at most about {figure(error, digits=2)}): a "
            "better classifier may find more, so the bound may be larger than these terms suggest. "
            f"Before the correction it is {figure(before, digits=4)}."
        )
    notes.append(
        "The theorem assumes one labelling function for all domains after correction. That is not "
        "checked, and the correction can break it if the mean label depends on the setting."
    )
    missing = tuple(name for name in ("source_error", "t", "tv") if name not in estimates)
    return BoundTerms("theorem-5.1", estimates, missing, tuple(notes))


def _unit_rows(name: str, values: Any, is_source: NDArray[np.bool_]) -> Floats:
    """The source rows of labels or predictions, as (rows, outputs) in the unit cube."""
    if label_array(values).shape[:1] != is_source.shape:
        raise InputError(f"{name} needs one entry for each of {len(is_source)} rows")
    try:
        given = source_labels(values, is_source)
    except InputError:
        raise
    except ValueError:
        raise InputError(f"{name} needs equally many values in every row") from None
    kept = finite_array(given, name)
    if kept.min() < 0 or kept.max() > 1:
        raise InputError(f"Theorem 5.1 needs {name} in [0, 1]; rescale y and clip the predictions")
    return kept.reshape(len(kept), -1)


def _mean_tv(
    model: Any, series: Floats, sources: list[NDArray[np.bool_]], target: NDArray[np.bool_]
) -> tuple[float, float]:
    """The mean gap in a classifier's rates on held-out rows, and its standard error."""
    flat = series.reshape(len(series), -1)
    # The gaps share the target's rows, so averaging them need not shrink their errors.
    gap, error = np.mean([held_out(model, flat[rows], flat[target]) for rows in sources], axis=0)
    return max(float(gap) / 2, 0.0), float(error) / 2
