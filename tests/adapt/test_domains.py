import numpy as np
import pandas as pd
import pytest

from momentbounds import InputError
from momentbounds.adapt.domains import NoTargetWarning, source_classes, source_labels, source_mask

MASK = np.array([True, False, True])


def test_zero_is_a_source_domain():
    assert source_mask([0, -1, 3.0, -2], 4).tolist() == [True, False, True, False]


@pytest.mark.parametrize("domains", [None, [0, 1]])
def test_no_target_warns(domains):
    with pytest.warns(NoTargetWarning):
        assert source_mask(domains, 2).all()


@pytest.mark.parametrize(
    ("domains", "message"),
    [
        ([0], "each of 2 rows"),
        ([[0], [-1]], "each of 2 rows"),
        ([True, False], "whole numbers"),
        (["source", "target"], "whole numbers"),
        ([0, -0.5], "whole numbers"),
        ([0, np.nan], "whole numbers"),
        ([0, -np.inf], "whole numbers"),
        ([-1, -2], "no source rows"),
    ],
)
def test_bad_domains(domains, message):
    with pytest.raises(InputError, match=message):
        source_mask(domains, 2)


@pytest.mark.parametrize("container", [list, tuple, lambda y: pd.Series(y, dtype=object)])
@pytest.mark.parametrize("placeholder", [None, np.nan, "?", -1])
@pytest.mark.parametrize("labels", [[4, 2], ["b", "a"], [True, False]])
def test_a_placeholder_leaves_the_labels_as_they_are(container, placeholder, labels):
    kept = source_labels(container([labels[0], placeholder, labels[1]]), MASK)
    np.testing.assert_array_equal(kept, np.array(labels), strict=True)


def test_classes_come_from_source_rows():
    classes, indices = source_classes(["b", "c", "a"], MASK)
    assert (classes.tolist(), indices.tolist()) == (["a", "b"], [1, 0])


@pytest.mark.parametrize(
    ("y", "message"),
    [
        (None, "requires y"),
        ([0, 1], "each of 3 rows"),
        ([1, 0, 1], "one class"),
        ([0, 1, np.nan], "None or NaN"),
        (["a", "b", None], "None or NaN"),
        (["a", "b", np.nan], "None or NaN"),
        (pd.Series(["a", "b", pd.NA], dtype="string"), "None or NaN"),
    ],
)
def test_bad_labels(y, message):
    with pytest.raises(InputError, match=message):
        source_classes(y, MASK)


def test_a_mask_may_hide_target_labels_only():
    y = np.ma.masked_equal([1.5, 2.5, -1], -1)
    assert source_labels(y, np.array([True, True, False])).tolist() == [1.5, 2.5]
    with pytest.raises(InputError, match="masked, None or NaN"):
        source_labels(y, np.array([True, False, True]))
