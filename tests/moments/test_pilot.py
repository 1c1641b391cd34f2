import hashlib
import struct
import tracemalloc

import numpy as np
import pytest

from momentbounds.moments.unit_map import PilotCollector, fingerprint, pilot_indices


def mix(word):
    for shift, factor in (30, 0xBF58476D1CE4E5B9), (27, 0x94D049BB133111EB):
        word = (word ^ word >> shift) * factor % 2**64
    return word ^ word >> 31


@pytest.mark.parametrize(("n", "seed"), [(1, 0), (16, 1), (40, 2), (1000, 2**53), (150_000, 7)])
def test_positions_follow_the_documented_rule_in_plain_integers(n, seed):
    keys = [mix((i * 0x9E3779B97F4A7C15 + mix(seed)) % 2**64) for i in range(n)]
    count = min(max(sum(key < 2**62 for key in keys), 16), 20_000)
    assert pilot_indices(n, seed).tolist() == sorted(sorted(range(n), key=keys.__getitem__)[:count])


def test_the_pilot_is_spread_evenly_and_changes_with_the_seed():
    first, second = pilot_indices(40_000, 0), pilot_indices(40_000, 1)
    assert np.bincount(first // 10_000) == pytest.approx([2500] * 4, abs=200)
    assert np.bincount(first % 4) == pytest.approx([2500] * 4, abs=200)
    assert len(np.intersect1d(first, second)) == pytest.approx(2500, abs=200)


@pytest.mark.parametrize(("n", "blocks"), [(5, 9), (300, 7), (200_000, 1), (200_000, 61)])
def test_the_collector_finds_those_rows_however_they_are_split(n, blocks):
    rows, collector = np.random.default_rng(0).normal(size=(n, 2)), PilotCollector(3)
    for block in np.array_split(rows, blocks):
        collector.update(block)
    assert np.array_equal(collector.rows(), rows[pilot_indices(n, 3)])


def test_the_collector_keeps_no_more_as_rows_go_by():
    block, collector = np.zeros((10_000, 4)), PilotCollector(0)
    tracemalloc.start()
    for _ in range(300):
        collector.update(block)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 6e6  # A quarter of the rows would be 24 MB.


def test_the_fingerprint_ignores_only_column_order_and_the_sign_of_zero():
    rows = np.array([[0.0, 2.0], [3.0, 4.0]])
    digests = [hashlib.sha256(struct.pack("<2d", *column)).digest() for column in rows.T]
    assert fingerprint(rows) == hashlib.sha256(b"".join(sorted(digests))).hexdigest()
    assert fingerprint([[2, -0.0], [4, 3]]) == fingerprint(rows)
    assert fingerprint(rows[::-1]) != fingerprint(rows) != fingerprint(np.nextafter(rows, 9))
