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
from momentbounds.certificates.samples import HoldOut, RowSample, SketchSample, subsample
from momentbounds.certificates.tilt import Tilt
from momentbounds.confidence.ledger import Budget
from momentbounds.confidence.mean_limits import count_upper, mean_upper
from momentbounds.numeric.floats import Floats, Indices
from momentbounds.numeric.legendre import legendre_norms


@dataclass(frozen=True, eq=False)
class TiltedSource:
    """The reference of C2: the source, reweighted towards the target's moments.

    The `pilot` rows made the weights, so only the `rest` may enter a confidence limit.
    """

    source: RowSample
    features: Features
    tilt: Tilt
    pilot: Indices
    rest: Indices
    weights: Floats

    def upper(self, rows: Indices, values: Floats, budget: Budget) -> float:
        return self.source.weighted_upper(rows, self.weights[rows], values, budget)


def rows_floor(
    tilted: TiltedSource,
    target: RowSample,
    held: HoldOut,
    budget: Budget,
    rng: np.random.Generator,
) -> float:
    """What the held-out rows refute: by a classifier's event, or by rows outside the source."""

    def inputs(table: RowSample, rows: Indices) -> Floats:
        return np.hstack([table.numbers[rows], tilted.features.indicators(table.categories[rows])])

    source, pilot = tilted.source, tilted.pilot
    training, test, rest = subsample(held.training, MOST_TRAINING_ROWS, rng), held.test, tilted.rest
    if source.groups is None:  # Thinning rows would make groups depend on each other.
        test, rest = subsample(test, MOST_TEST_ROWS, rng), subsample(rest, MOST_TEST_ROWS, rng)
    event = telling_event(
        inputs(target, training),
        target.shares[training],
        inputs(source, pilot),
        source.shares[pilot] * tilted.weights[pilot],
    )

    def floor_from(indicator: Callable[[RowSample, Indices], Floats], part: Budget) -> float:
        for_target, for_source = part.split("target", "source")
        return floor(
            target.lower(test, indicator(target, test), for_target, events=True),
            tilted.upper(rest, indicator(source, rest), for_source),
        )

    def classified(table: RowSample, rows: Indices) -> Floats:
        return event(inputs(table, rows))

    # Neither `test` nor `rest` has a say in how delta is divided.
    if strange := stranger_event(source, pilot, target, training):
        return max(
            floor_from(classified, budget.part("classifier", 0.9)),
            floor_from(strange, budget.part("outside the source", 0.1)),
        )
    return floor_from(classified, budget.part("classifier", 1))


def sketch_floor(
    tilted: TiltedSource, moments: Floats, target: SketchSample, budget: Budget
) -> float | None:
    """What a sketch can refute: by the moment that the weights miss most, or rows off its map."""
    source, features, rest, rows = tilted.source, tilted.features, tilted.rest, target.rows
    if source.groups is not None:
        return None  # A sketch does not know its groups.
    ends = np.tile(legendre_norms(features.m), len(moments) // features.m)
    on_pilot = source.features(features, tilted.pilot)
    gaps = (moments - np.average(on_pilot, axis=0, weights=tilted.weights[tilted.pilot])) / ends
    worst = int(np.abs(gaps).argmax())
    scale = math.copysign(1 / ends[worst], gaps[worst])
    values = np.concatenate(
        [block[:, worst] * scale for _, block in source.feature_blocks(features, rest)]
    )
    shortfall = float(np.clip((1 - moments[worst] * scale) / 2, 0, 1))
    for_target, for_source = budget.split("target", "source")
    # The target chose the moment, its sign and the column, so its limits must hold for all of them.
    for_target.split(
        *(f"moment {j} too {side}" for j in range(len(moments)) for side in ("high", "low")),
        *(f"column {j} off the map" for j in range(len(target.beyond))),
    )
    chosen = for_target[f"moment {worst} too {'high' if scale > 0 else 'low'}"]
    at_least, values = 1 - mean_upper(shortfall, rows, chosen), np.clip((1 + values) / 2, 0, 1)
    if features.unit_map is None or not too_many(target.beyond / rows, source, tilted.pilot).any():
        return floor(at_least, tilted.upper(rest, values, for_source.part("moment", 1)))
    column = int(target.beyond.argmax())
    (low, high), numbers = features.unit_map.supports[column], source.numbers[rest, column]
    beyond = ((numbers < low) | (numbers > high)).astype(np.float64)
    on_map = rows - int(target.beyond[column])
    return max(
        floor(at_least, tilted.upper(rest, values, for_source.part("moment", 0.9))),
        floor(
            1 - count_upper(on_map, rows, for_target[f"column {column} off the map"]),
            tilted.upper(rest, beyond, for_source.part("off the map", 0.1)),
        ),
    )
