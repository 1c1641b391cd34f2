"""Maximises the ratio over one family, by an evolution strategy with restarts.

The ratios have kinks and plateaus, and their maxima lie on faces of the cube, so gradients are of
no use. The budget counts evaluations and not seconds, so that a seed fixes the result.
"""

import math
from collections.abc import Callable, Iterator
from typing import NamedTuple

import numpy as np

from momentbounds.numeric.floats import Floats
from momentbounds.tightness.claim import Family, Reading

_SHARE_OF_STARTS = 0.25
_FIRST_STEP = 0.15


class Visit(NamedTuple):
    point: Floats
    reading: Reading


def explore(
    family: Family, budget: int, rng: np.random.Generator, tick: Callable[[], None]
) -> list[Visit]:
    """The admissible points among `budget` evaluations, the best first. `tick` follows each."""
    visits: list[Visit] = []
    spent = 0

    def score(point: Floats) -> float:
        nonlocal spent
        spent += 1
        tick()
        reading = family.measure(point)
        if reading is None or math.isnan(reading.ratio):
            return -math.inf
        visits.append(Visit(point, reading))
        return reading.ratio

    starts = [family.start(rng) for _ in range(math.ceil(budget * _SHARE_OF_STARTS))]
    for start in sorted(starts, key=score, reverse=True):
        for _ in _climb(score, start, rng):
            if spent >= budget:
                return sorted(visits, key=lambda visit: -visit.reading.ratio)
    return sorted(visits, key=lambda visit: -visit.reading.ratio)


def _climb(
    score: Callable[[Floats], float], point: Floats, rng: np.random.Generator
) -> Iterator[None]:
    """A (1+1) evolution strategy that adapts its covariance, until it stalls. Yields each step."""
    size = len(point)
    shape: Floats = np.eye(size)
    path = np.zeros(size)
    step, success, stalled = _FIRST_STEP, 2 / 11, 0
    memory, learning = 2 / (size + 2), 2 / (size**2 + 6)
    best = score(point)
    yield
    while stalled < 40 + 12 * size:
        move = shape @ rng.standard_normal(size)
        if rng.random() < 0.25:
            # One coordinate alone can cross a plateau, or reach a face, without spoiling the rest.
            trial, adapts = point.copy(), False
            trial[rng.integers(size)] += rng.standard_normal() * 10 ** rng.uniform(-2, 0)
        else:
            trial, adapts = point + step * move, True
        trial = trial.clip(0, 1)
        value = score(trial)
        yield
        stalled = 0 if value > best * (1 + 1e-4) else stalled + 1
        improved = value >= best and value > -math.inf
        if improved:
            point, best = trial, value
        if not adapts:
            continue
        success += (improved - success) / 12
        step = min(0.5, step * math.exp((success - 2 / 11) / (9 / 11) / (1 + size / 2)))
        if improved and success < 0.44:
            path = (1 - memory) * path + math.sqrt(memory * (2 - memory)) * move
            covariance = (1 - learning) * shape @ shape.T + learning * np.outer(path, path)
            shape = np.linalg.cholesky(covariance + 1e-14 * np.eye(size)).astype(float)
