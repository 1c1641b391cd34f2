"""The report's Theorem 3 as `AlphaMix` uses it. SymPy is loaded on the first call."""

import math
from collections.abc import Mapping
from dataclasses import replace

from momentbounds.core.bound import Bound, Term
from momentbounds.core.errors import NumericalError

#: The inputs that are measured in the loss's unit.
LOSS_INPUTS = ("d_hat", "lambda_star", "rad_source", "rad_target")

_ROUNDING = 1e-12  # covers the float error in a mean of losses up to 1
_ANY_MEMBER = (
    "The loss is the {loss}. The fitted model lies in the class that the inputs describe. It need "
    "not be a minimiser: its own training loss has been allowed for."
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


def theorem_3(
    inputs: Mapping[str, float], alpha: float, training_loss: float, *, classifier: bool
) -> Bound:
    """The repaired theorem, raised where needed to cover a model that is no exact minimiser."""
    from momentbounds.symbolic.catalogue import statement

    theorem = statement("report-theorem-3")
    bound = theorem.evaluate(alpha=alpha, **inputs)
    loss = "error rate" if classifier else "capped error min(|error|, R)"
    bound = replace(bound, assumptions=(*bound.assumptions, _ANY_MEMBER.format(loss=loss)))
    margin = theorem.evaluate(alpha=alpha, **{**inputs, "best_risk": 0}).total
    if margin is None:
        raise NumericalError("the bound cannot be evaluated at these inputs")
    # The proof's first half gives every hypothesis risk_T <= training loss + margin / 2.
    excess = training_loss + _ROUNDING - margin / 2 - inputs.get("best_risk", 0)
    if excess <= 0:
        return bound
    total = None if bound.total is None else math.nextafter(bound.total + excess, math.inf)
    return replace(
        bound,
        terms=(*bound.terms, Term("excess training loss", excess)),
        total=total,
        value=None if total is None else min(total, 1.0),
        vacuous=bound.vacuous or training_loss + margin / 2 >= 1,
        latex=bound.latex + r" + \text{excess training loss}",
    )
