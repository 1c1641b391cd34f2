"""Findings about the training of neural networks (Section 2.5 of the thesis)."""

import math
from collections.abc import Callable

import numpy as np
from scipy.special import expit, softmax

from momentbounds.errata.finding import Check, Evidence, Finding
from momentbounds.numeric.floats import Floats


def _central_differences(loss: Callable[[], float], weights: Floats) -> Floats:
    """The gradient of `loss`, which reads `weights`; each entry is moved and put back."""
    step, gradient = 1e-5, np.zeros_like(weights)
    for index, value in np.ndenumerate(weights):
        weights[index] = value + step
        above = loss()
        weights[index] = value - step
        gradient[index] = (above - loss()) / (2 * step)
        weights[index] = value
    return gradient


def _gradients() -> Evidence:
    rows, width = 20, 3
    rng = np.random.default_rng(0)
    x, y = rng.normal(size=(rows, 2)), np.eye(width)[rng.integers(width, size=rows)]
    w0, w1 = rng.normal(size=(width, 2)), rng.normal(size=(width, width))
    b0, b1 = rng.normal(size=(2, width))

    def layers() -> tuple[Floats, Floats]:
        hidden = expit(x @ w0.T + b0)
        return hidden, softmax(hidden @ w1.T + b1, axis=1)

    def loss() -> float:
        return float(-np.sum(y * np.log(layers()[1])) / rows)

    hidden, output = layers()
    weights = {"W1": w1, "b0": b0, "W0": w0}
    reference = {name: _central_differences(loss, each) for name, each in weights.items()}

    def errors(layer: Floats) -> dict[str, float]:
        residual = (output - y) / rows
        back = residual @ w1 * layer * (1 - layer)
        formulas = {"W1": residual.T @ layer, "b0": back.sum(axis=0), "W0": back.T @ x}
        return {name: float(np.abs(formulas[name] - reference[name]).max()) for name in weights}

    printed, repaired = errors(output), errors(hidden)
    return Evidence(
        f"A random network with 2 inputs, {width} hidden nodes and {width} classes, on {rows} "
        "rows. Each error is the largest difference from central finite differences.",
        {
            **{f"error of the printed {name} gradient": error for name, error in printed.items()},
            "largest error of the repaired gradients": max(repaired.values()),
        },
        (
            Check("all three printed gradients are off", min(printed.values()) > 1e-3),
            Check("the repaired gradients agree", max(repaired.values()) < 1e-8),
        ),
    )


def _descend(sign: int, steps: int) -> tuple[float, list[float]]:
    """Where Eq. 2.88 ends on x^2/2, with this sign before the squared step, and each v."""
    decay, eps = 0.95, 1e-6
    x, z, v = 10.0, 0.0, [0.0]
    for _ in range(steps):
        z = decay * z + (1 - decay) * x**2
        step = x * math.sqrt((v[-1] + eps) / (z + eps))
        v.append(decay * v[-1] + sign * (1 - decay) * step**2)
        x -= step
    return x, v[1:]


def _adadelta() -> Evidence:
    steps = 2000
    (printed_end, printed_v), (repaired_end, repaired_v) = _descend(-1, steps), _descend(1, steps)
    return Evidence(
        f"{steps} steps on x^2/2 from x = 10, with w = 0.95 and eps = 1e-6. The minimum is at 0.",
        {
            "first v with the minus": printed_v[0],
            "last x with the minus": printed_end,
            "last x with a plus": repaired_end,
        },
        (
            Check("with the minus, the mean of squares is always negative", max(printed_v) < 0),
            Check("with a plus, it is always positive", min(repaired_v) > 0),
            Check("the plus ends nearer to the minimum", abs(repaired_end) < abs(printed_end)),
        ),
    )


FINDINGS = (
    Finding(
        name="W3",
        paper="thesis",
        where="Eq. 2.86",
        summary="Three gradients use the output, not the hidden layer",
        printed="The gradients for W1, b0 and W0 below Eq. 2.86 have the factors f(X) and "
        "f(X) (1 - f(X)), where f is the network's output. (The scan of the b0 line lacks the "
        "first f(X); we read it like the W0 line.)",
        problem="The chain rule puts the hidden layer h = sigm(W0 x + b0) in those places. The "
        "printed shapes fit only if there are as many hidden nodes as classes, and then the "
        "values differ. The gradient for b1 is right.",
        repair="With r = f - y and s = (W1' r) h (1 - h) entry by entry, the gradients for b1, "
        "W1, b0 and W0 are E[r], E[r h'], E[s] and E[s x'].",
        evidence=_gradients,
    ),
    Finding(
        name="W4",
        paper="thesis",
        where="Eq. 2.88",
        summary="Adadelta subtracts the squared step",
        printed="Adadelta updates its second accumulator by v <- w v - (1 - w) step^2.",
        problem="v is a running mean of squared steps, yet the minus makes it negative from the "
        "first step, so the steps cannot grow. This is one character, and the scan may be at "
        "fault. It says nothing about the code behind the thesis's experiments.",
        repair="v <- w v + (1 - w) step^2, where step = g sqrt(v + eps) / sqrt(z + eps) for the "
        "gradient g, and z <- w z + (1 - w) g^2 as printed.",
        evidence=_adadelta,
    ),
)
