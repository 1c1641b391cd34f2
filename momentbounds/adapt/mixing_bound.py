"""The report's Theorem 3 as `AlphaMix` uses it. SymPy is loaded on the first call."""

import math
from collections.abc import Mapping
from dataclasses import replace

from momentbounds.core.bound import Bound
from momentbounds.core.errors import NumericalError

#: The inputs that are measured in the loss's unit.
LOSS_INPUTS = ("d_hat", "lambda_star", "rad_source", "rad_target")

_EXACT_MINIMISER = (
    "The fitted model minimises the weighted {loss} over the class exactly. One that minimises "
    "another loss, or adds a penalty, need not."
)


def best_alpha(inputs: Mapping[str, float]) -> float:
    """The target's weight at which the bound is least."""
    from momentbounds.symbolic.catalogue import statement

    # Lemma 1 takes losses up to 2 only, and the weight does not depend on their unit.
    scaled = {name: inputs[name] / inputs["loss_range"] for name in LOSS_INPUTS}
    shared = {"loss_range": 1, "delta": inputs["delta"]}
    distance = statement("report-lemma-1").evaluate(d_hat=scaled["d_hat"], n=inputs["n"], **shared)
    weight = statement("report-best-alpha").evaluate(
        shift=(math.nan if distance.total is None else distance.total) + scaled["lambda_star"],
        rad_source=scaled["rad_source"],
        rad_target=scaled["rad_target"],
        m_source=inputs["m_source"],
        m_target=inputs["m_target"],
        **shared,
    )
    if weight.value is None:
        raise NumericalError("the bound gives no weight at these inputs; set `alpha=` to a number")
    return float(weight.value)


def theorem_3(inputs: Mapping[str, float], alpha: float, *, classifier: bool) -> Bound:
    """The repaired theorem, with the loss that it is about named among its assumptions."""
    from momentbounds.symbolic.catalogue import statement

    bound = statement("report-theorem-3").evaluate(alpha=alpha, **inputs)
    loss = "error rate" if classifier else "loss min(|error|, R)"
    return replace(bound, assumptions=(*bound.assumptions, _EXACT_MINIMISER.format(loss=loss)))
