"""Warnings about a finished certificate: its labels contradict it, or it could hardly be tested."""

from collections.abc import Iterator

from momentbounds.certificates.findings import largest_labelled_mean
from momentbounds.certificates.result import Certificate, beside, given, risk
from momentbounds.core.rounding import figure


def verdict_warnings(result: Certificate) -> Iterator[str]:
    """For a bound that stands at the given epsilon and is not trivial."""
    epsilon, upper = result.epsilon, result.upper
    if epsilon is None or upper is None or upper >= result.loss_range[1]:
        return
    mean = largest_labelled_mean(result)
    if mean is not None and mean > upper:
        yield (
            f"The mean loss of the labelled rows, {beside(mean, 'nearest', upper)}, exceeds the "
            "bound. Epsilon may be too small: label more rows before you rely on it."
        )
    hidden = result.overlooked_epsilon
    if hidden is not None and result.low_power:
        units = "rows" if result.source.groups is None else "groups"
        yield (
            f"With so few independent {units}, the unlabelled test has little power to refute "
            f"epsilon = {given(epsilon)}. Noise alone could hide a true epsilon of about "
            f"{figure(hidden, digits=2)}, where the bound is "
            f"{risk(result, result.upper_at(hidden), 'up')}. Let labelled target rows decide."
        )
