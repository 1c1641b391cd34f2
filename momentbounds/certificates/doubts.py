"""Warnings about a finished certificate: its labels contradict it, or it could hardly be tested."""

from collections.abc import Iterator

from momentbounds.certificates.findings import largest_labelled_mean
from momentbounds.certificates.result import (
    Certificate,
    beside,
    estimate_is_unreliable,
    given,
    risk,
)
from momentbounds.certificates.warnings import Doubt
from momentbounds.core.rounding import figure


def verdict_warnings(result: Certificate) -> Iterator[str]:
    """For a bound that stands at the given epsilon and is not trivial."""
    epsilon, upper = result.epsilon, result.upper
    if epsilon is None or upper is None or upper >= result.loss_range[1]:
        return
    mean = largest_labelled_mean(result)
    if mean is not None and mean > upper:
        yield Doubt(
            f"The mean loss of the labelled rows, {beside(mean, 'nearest', upper)}, exceeds the "
            "bound. Epsilon may be too small: label more rows before you rely on it."
        )
    if estimate_is_unreliable(result):
        yield Doubt(
            "The data show a change that the weights miss, so they give no reason to believe "
            f"epsilon = {given(epsilon)}. Let labelled target rows decide."
        )
    hidden = result.overlooked_epsilon
    if hidden is None:
        yield Doubt("This run could not test epsilon at all. Give the target's rows.")
    if hidden is not None and result.low_power:
        units, then = "rows" if result.source.groups is None else "groups", result.upper_at(hidden)
        weak = (
            f"With so few independent {units}, the unlabelled test has little power to refute "
            f"epsilon = {given(epsilon)}. Noise alone could hide a true epsilon of about "
            f"{figure(hidden, digits=2)}, where the bound is {risk(result, then, 'up')}"
        )
        if result.tolerance is not None and then <= result.tolerance:
            yield f"{weak}, and still within the tolerance."
        else:
            yield Doubt(f"{weak}. Let labelled target rows decide.")
