"""The terms of Theorem 5.2 that the rows of a fit can estimate."""

import math
from typing import NamedTuple

import numpy as np

import momentbounds as mb
from momentbounds.adapt.domains import BoundTerms
from momentbounds.core.arrays import Floats
from momentbounds.core.errors import InputError
from momentbounds.core.result import Formula
from momentbounds.moments.known import Support
from momentbounds.theory.quantities import fitted_normals, normal_kl


class FittedRows(NamedTuple):
    """The training rows as the model sees them. Scores are centred within their domain."""

    labels: Floats
    predictions: Floats
    source_scores: Floats
    target_scores: Floats
    #: The target's mean score, were it centred on the source's mean.
    score_shift: Floats


def theorem_terms(rows: FittedRows, label_range: tuple[float, float] | None) -> BoundTerms:
    if not len(rows.target_scores):
        raise InputError("the terms of Theorem 5.2 need a fit with target rows")
    low, high = _limits(rows.labels, label_range)
    errors = np.abs(np.clip(rows.predictions, low, high) - rows.labels)
    kl = _kl(rows.source_scores, rows.target_scores)
    theorem = mb.statement("theorem-5.2")
    formula = next(block.text for block in theorem.report() if isinstance(block, Formula))
    origin = ", the range of the source labels," if label_range is None else ""
    return BoundTerms(
        statement=theorem.name,
        estimates={
            "source_risk": float(errors.mean() / (high - low)),
            "kl": kl,
            "divergence": math.sqrt(2 * kl),
            "kl_without_centring": _kl(rows.source_scores, rows.target_scores + rows.score_shift),
        },
        not_estimated=("lambda_star", "epsilon"),
        notes=(
            f"The theorem: {formula}. source_risk estimates its first term and divergence its "
            "second. Their sum is no bound: lambda* needs target labels, eps needs the true "
            "densities, and either can be large. A right side of 1 or more says nothing.",
            "The estimates come from the rows of the fit. The source risk is optimistic, and the "
            "KL has sampling error that is not counted.",
            f"The theorem needs labels and predictions in [0, 1]. Here [{low:.6g}, {high:.6g}]"
            f"{origin} is mapped to it, predictions are clipped, and the loss is absolute. The "
            "target's labels must lie in that range too, which is not checked.",
            "kl compares the scores after each domain is centred on its own mean, as in predict. "
            "So the theorem applies to the shifted target, and a real change in the mean label "
            "hides in lambda*. kl_without_centring keeps the shift.",
        ),
    )


def _limits(labels: Floats, label_range: tuple[float, float] | None) -> tuple[float, float]:
    least, most = float(labels.min()), float(labels.max())
    if label_range is None:
        if least == most:
            raise InputError("the source labels are all equal; give `label_range=`")
        return least, most
    low, high = Support.read(label_range, "label_range", bounded=True).floats
    if low > least or high < most:
        raise InputError(
            f"`label_range=` must be an interval that holds the source labels, {least} to {most}"
        )
    return low, high


def _kl(source: Floats, target: Floats) -> float:
    if not source.shape[1]:
        return 0.0
    return normal_kl(*fitted_normals(source, target), common_subspace=True)
