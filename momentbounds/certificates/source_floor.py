"""The least epsilon that unlabelled target data leave possible under C2."""

import math
from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from momentbounds.certificates.evidence import (
    MOST_TEST_ROWS,
    MOST_TRAINING_ROWS,
    floor,
    stranger_event,
    telling_event,
    too_many,
)
from momentbounds.certificates.features import Features
from momentbounds.certificates.samples import Indices, Moments, Rows, some
from momentbounds.certificates.tilt import Tilt
from momentbounds.confidence.mean_limits import count_upper, mean_upper
from momentbounds.numeric.floats import Floats
from momentbounds.numeric.legendre import legendre_norms

_STRANGER_PART = 0.1  # of delta


@dataclass(frozen=True, eq=False)
class TiltedSource:
    """The reference g. The pilot made the weights, so only `rest` enters a confidence limit."""

    source: Rows
    features: Features
    tilt: Tilt
    pilot: Indices
    rest: Indices
    weights: Floats

    def upper(self, rows: Indices, values: Floats, delta: float) -> float:
        return self.source.weighted_upper(rows, self.weights[rows], values, delta)


def rows_floor(
    tilted: TiltedSource,
    target: Rows,
    training: Indices,
    test: Indices,
    delta: float,
    rng: np.random.Generator,
) -> float:
    def inputs(table: Rows, rows: Indices) -> Floats:
        return np.hstack([table.numbers[rows], tilted.features.indicators(table, rows)])

    source, pilot = tilted.source, tilted.pilot
    training, rest = some(training, MOST_TRAINING_ROWS, rng), tilted.rest
    if source.groups is None:  # Thinning rows would make groups depend on each other.
        test, rest = some(test, MOST_TEST_ROWS, rng), some(rest, MOST_TEST_ROWS, rng)
    event = telling_event(
        inputs(target, training),
        target.shares[training],
        inputs(source, pilot),
        source.shares[pilot] * tilted.weights[pilot],
    )

    def floor_from(indicator: Callable[[Rows, Indices], Floats], part: float) -> float:
        return floor(
            target.lower(test, indicator(target, test), part * delta / 2, events=True),
            tilted.upper(rest, indicator(source, rest), part * delta / 2),
        )

    def classified(table: Rows, rows: Indices) -> Floats:
        return event(inputs(table, rows))

    # Neither `test` nor `rest` has a say in how delta is divided.
    if strange := stranger_event(source, pilot, target, training):
        return max(floor_from(classified, 1 - _STRANGER_PART), floor_from(strange, _STRANGER_PART))
    return floor_from(classified, 1)


def sketch_floor(
    tilted: TiltedSource, moments: Floats, target: Moments, delta: float
) -> float | None:
    """What a sketch can refute: by the moment that the weights miss most, or rows off its map."""
    source, features, rest, rows = tilted.source, tilted.features, tilted.rest, target.rows
    if source.groups is not None:
        return None  # A sketch does not know its groups.
    ends = np.tile(legendre_norms(features.m), len(moments) // features.m)
    on_pilot = features.of(source, tilted.pilot)
    gaps = (moments - np.average(on_pilot, axis=0, weights=tilted.weights[tilted.pilot])) / ends
    worst = int(np.abs(gaps).argmax())
    scale = math.copysign(1 / ends[worst], gaps[worst])
    values = np.concatenate([block[:, worst] * scale for _, block in features.blocks(source, rest)])
    shortfall = float(np.clip((1 - moments[worst] * scale) / 2, 0, 1))
    # The target chose the moment, its sign and the column, so its limits must hold for all of them.
    each = delta / 2 / (2 * len(moments) + len(target.beyond))
    at_least, values = 1 - mean_upper(shortfall, rows, each), np.clip((1 + values) / 2, 0, 1)
    if features.unit_map is None or not too_many(target.beyond / rows, source, tilted.pilot).any():
        return floor(at_least, tilted.upper(rest, values, delta / 2))
    column = int(target.beyond.argmax())
    (low, high), numbers = features.unit_map.supports[column], source.numbers[rest, column]
    beyond = ((numbers < low) | (numbers > high)).astype(np.float64)
    return max(
        floor(at_least, tilted.upper(rest, values, (1 - _STRANGER_PART) * delta / 2)),
        floor(
            1 - count_upper(rows - int(target.beyond[column]), rows, each),
            tilted.upper(rest, beyond, _STRANGER_PART * delta / 2),
        ),
    )
