"""Generated time series for the 6 source and 5 target tool settings of the thesis's Section 5.1.

A series has a force and a temperature channel. The response scales a peak in one and a rise in the
other. So do the setting's parameters (a, b), through a root, a logarithm and a product, and they
also move the peak. Each setting has a quirk of its own that no parameter predicts, and each series
has a smooth disturbance and white noise. ScITSM's model, linear and additive, is thus only roughly
right.
"""

import numpy as np
from numpy.typing import NDArray

Floats = NDArray[np.float64]

SOURCES = ((1, 30), (1, 50), (1, 100), (4, 30), (4, 50), (4, 100))
TARGETS = ((1, 40), (1, 60), (2, 40), (4, 40), (4, 60))


def generate(
    seed: int, *, rows: int = 50, steps: int = 40
) -> tuple[Floats, Floats, NDArray[np.int64], Floats]:
    """Series, responses, domains (0 to 5, then -1 to -5) and parameters; `rows` per setting."""
    rng = np.random.default_rng(seed)
    time = np.linspace(0, 1, steps)
    waves = np.cos(np.pi * np.arange(4)[:, None] * time)
    series, responses = [], []
    for a, b in SOURCES + TARGETS:
        response = rng.normal(size=(rows, 1))
        load = 1.5 * np.sqrt(a) + 3 * (b / 50) ** 0.8 + 0.1 * a * b / 50
        peak = np.exp(-(((time - 0.4 - 0.03 * np.log(b / 50)) / 0.15) ** 2))
        force = (load + response * (1 + 0.03 * a)) * peak + 0.3 * a * time
        heat = (0.5 * a + b / 25 + np.tanh(response)) * (1 - np.exp(-3 * time))
        quirk = rng.normal(0, 0.05, (2, 4)) @ waves
        disturbance = rng.normal(0, 0.15, (rows, 2, 4)) @ waves
        noise = rng.normal(0, 0.2, (rows, 2, steps))
        series.append(np.stack([force, heat], axis=1) + quirk + disturbance + noise)
        responses.append(response[:, 0] + rng.normal(0, 0.1, rows))
    domains = np.repeat([*range(len(SOURCES)), *range(-1, -len(TARGETS) - 1, -1)], rows)
    parameters = np.repeat(np.array(SOURCES + TARGETS, dtype=float), rows, axis=0)
    return np.concatenate(series), np.concatenate(responses), domains, parameters
