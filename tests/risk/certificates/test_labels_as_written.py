"""Labels, predictions and losses count as the user wrote them."""

import dask.dataframe as dd
import numpy as np
import pandas as pd
import pytest

import momentbounds as mb

FEATURES = pd.DataFrame({"x": np.linspace(0, 1, 200)})


def bound(source, target=FEATURES, **options):
    certificate = mb.certify(source, target, m=1, **options)
    return certificate.source_risk, certificate.upper_at(0)


@pytest.mark.parametrize(("other", "losses"), [("V10", [1, 0]), ("10", [0, 0])])
def test_spellings_of_a_number_differ_only_among_text_codes(other, losses):
    source = FEATURES.assign(y=["250.0", other] * 100, p=["250.00", other] * 100)
    assert bound(source, label="y", prediction="p") == bound(FEATURES, losses=losses * 100)


def test_text_codes_in_one_table_make_codes_of_the_other_too():
    codes, numbers = FEATURES.assign(y="V10", p="V10"), FEATURES.assign(y="250.0", p="250.00")
    assert bound(numbers, codes, label="y", prediction="p")[0] == 1
    assert mb.certify(codes, numbers, label="y", prediction="p", m=1).labelled_mean == 1


def test_an_error_that_rounding_hides_still_counts():
    labels = 1_700_000_000_000_000_000 + 10**9 * np.arange(200)
    source, roles = FEATURES.assign(y=labels, p=labels + 100), {"label": "y", "prediction": "p"}
    assert bound(source, error_above=99, **roles) == bound(FEATURES, losses=np.ones(200))
    assert bound(source, error_above=100, **roles) == bound(FEATURES, losses=np.zeros(200))


def test_dask_frames_take_a_pandas_series_of_losses():
    lazy, losses = dd.from_pandas(FEATURES, npartitions=2), pd.Series([0, 0, 0, 1] * 50)
    assert bound(lazy, lazy, losses=losses) == bound(FEATURES, losses=losses)
    with pytest.raises(mb.InputError, match="another order"):
        bound(lazy, lazy, losses=losses[::-1])
