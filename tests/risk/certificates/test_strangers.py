"""Target rows where the source has none, and source rows that are copies."""

import numpy as np
import pandas as pd
import pytest

import momentbounds as mb

ROWS = 5000


def normal(rng, mean=0.0):
    return pd.DataFrame(rng.normal(mean, 1, (ROWS, 2)), columns=["a", "b"])


@pytest.mark.parametrize("sketched", [False, True])
def test_a_tenth_of_the_target_far_outside_the_source_refutes_a_small_epsilon(sketched):
    rng = np.random.default_rng(0)
    source, target = normal(rng), normal(rng)
    target.loc[::10, "a"] += 20
    if sketched:
        target = mb.sketch(target, like=mb.sketch(source))
    # A model that fails on just those rows has risk 0.1.
    result = mb.certify(source, target, np.zeros(ROWS), epsilon=0.01)
    assert result.upper_at(0.01) < 0.1
    assert result.refuted
    assert result.upper == 1


def test_a_new_category_is_not_lost_among_other_shifts():
    rng = np.random.default_rng(1)
    source = normal(rng).assign(kind=rng.choice(["x", "y"], ROWS))
    target = normal(rng, 0.5).assign(kind=rng.choice(["x", "y", "z"], ROWS, p=[0.45, 0.45, 0.1]))
    assert mb.certify(source, target, np.zeros(ROWS), epsilon=0.05).refuted


def test_shuffled_copies_of_source_rows_are_reported_but_chance_ties_are_not():
    rng = np.random.default_rng(2)
    source, target = normal(rng), normal(rng)[:100]
    copied = source.iloc[rng.permutation(ROWS) % 1000]
    (warning,) = mb.certify(copied, target, np.zeros(ROWS)).warnings
    assert "4,000 of the 5,000 source rows repeat" in warning
    assert not mb.certify(source.round(1), target.round(1), np.zeros(ROWS)).warnings
