"""How large an epsilon the tests could overlook. These are estimates: no bound depends on them."""

import math

_CLEAR_NOISE = 0.01  # nats


def sampling_noise(target_units: float, reference_units: float, delta: float) -> float:
    """About the least divergence that a test with the best possible event would show.

    A limit on n units at delta / 2 gives up log(2 / delta) / n nats, and for small divergences
    the square roots of the two samples' losses add.
    """
    return math.log(2 / delta) * (1 / math.sqrt(target_units) + 1 / math.sqrt(reference_units)) ** 2


def overlooked(epsilon: float, noise: float) -> float:
    """About the largest true epsilon that leaves `epsilon` unrefuted, even by such a test."""
    return (math.sqrt(epsilon) + math.sqrt(noise)) ** 2


def is_weak(epsilon: float, noise: float) -> bool:
    """Whether the truth could be twice `epsilon`, and well above 0, without a refutation."""
    return noise > _CLEAR_NOISE and overlooked(epsilon, noise) > 2 * epsilon
