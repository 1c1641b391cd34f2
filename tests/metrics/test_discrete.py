import numpy as np
import pytest

from momentbounds import Discrete, InputError


def test_column_keeps_the_normalised_weights():
    column = Discrete([[0, 5], [1, 6]], [0.5e308, 1.5e308]).column(1)
    assert column.points.tolist() == [5, 6]
    assert column.weights == pytest.approx([0.25, 0.75])


def test_plain_sample_is_neither_copied_nor_locked():
    points = np.arange(4.0)
    sample = Discrete(points)
    assert sample.weights is None
    assert sample.masses.tolist() == [0.25] * 4
    assert np.shares_memory(points, sample.points)
    assert points.flags.writeable


@pytest.mark.parametrize(
    ("points", "weights", "message"),
    [
        ([], None, "no points"),
        ([0.2, np.nan], None, "missing"),
        (np.ma.array([1, 2], mask=[0, 1]), None, "missing"),
        ([1j], None, "real numbers"),
        ([[1], [1, 2]], None, "equal length"),
        (3.0, None, "shape"),
        ([0, 1], [1], "shape"),
        ([0, 1], [2, -1], ">= 0"),
        ([0, 1], [0, 0], "all zero"),
        ([0, 1], [1, np.inf], "infinite"),
    ],
)
def test_bad_input_names_its_cause(points, weights, message):
    with pytest.raises(InputError, match=message):
        Discrete(points, weights)
