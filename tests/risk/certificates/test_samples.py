import dataclasses

import dask.dataframe as dd
import numpy as np
import pandas as pd
import pytest
from scipy.stats import beta

import momentbounds as mb
from momentbounds import InputError
from momentbounds.core.ledger import Budget
from momentbounds.moments.unit_map import pilot_indices
from momentbounds.risk.certificates.certifying import assemble
from momentbounds.risk.certificates.samples import CertifySettings, Columns, RowSample


def table(values, losses=np.nan, groups=None, sizes=None):
    n = len(values)
    rows = RowSample("t", np.reshape(values, (n, 1)), np.empty((n, 0), np.intp), np.full(n, losses))
    if groups is None:
        return rows
    sizes = np.bincount(groups) if sizes is None else np.array(sizes)
    return dataclasses.replace(
        rows, groups=np.array(groups), group_sizes=sizes, dropped=int(sizes.sum()) - n
    )


def certificate(source, target, **options):
    return assemble(source, target, Columns(("x",)), CertifySettings(**options), left_out={})


def test_groups_stay_whole_and_dropped_rows_count_as_nothing():
    rows = table(np.arange(5.0), groups=[0, 1, 0, 3, 0], sizes=[4, 1, 2, 1])
    assert [part.tolist() for part in rows.split(np.array([0, 2]))] == [[0, 2, 4], [1, 3]]
    assert rows.unit_means(np.arange(4), np.array([1, 0.5, 1, 0])).tolist() == [0.5, 0.5, 0, 0]


def test_one_row_is_drawn_evenly_from_each_group():
    rows, rng = table(np.arange(5.0), 0.0, [0, 1, 0, 3, 0], [4, 1, 2, 1]), np.random.default_rng(0)
    draws = [rows.one_per_unit(rng) for _ in range(1000)]
    assert {len(draw) + draw.dropped for draw in draws} == {4}
    counts = np.bincount(np.vstack([draw.numbers for draw in draws]).ravel().astype(int))
    assert counts / 1000 == pytest.approx([0.25, 1, 0.25, 1, 0.25], abs=0.04)


def test_copies_within_a_group_add_no_confidence():
    losses, groups = (np.arange(60) < 12) * 1.0, np.repeat(np.arange(60), np.arange(60) + 1)
    once = table(losses, groups=np.arange(60)).share_upper(np.arange(60), losses, Budget(0.05))
    copied = table(losses[groups], groups=groups)
    limit = copied.share_upper(np.arange(len(groups)), losses[groups], Budget(0.05))
    assert limit == pytest.approx(once)
    assert limit > beta.ppf(0.95, 13, 48)


def test_fractions_among_events_round_to_the_safe_side():
    values = np.repeat([0, 0.5, 1], 10)
    rows, every = table(values), np.arange(30)
    assert rows.share_upper(every, values, Budget(0.1)) == pytest.approx(beta.ppf(0.9, 21, 10))
    assert rows.share_lower(every, values, Budget(0.1)) == pytest.approx(beta.ppf(0.1, 10, 21))


@pytest.mark.parametrize("groups", [None, [0, 1]])
def test_no_rows_give_trivial_limits(groups):
    rows, none = table([0.0, 1.0], groups=groups), np.arange(0)
    assert rows.share_upper(none, np.empty(0), Budget(0.1)) == 1
    assert rows.share_lower(none, np.empty(0), Budget(0.1)) == 0


def test_groups_always_leave_a_tenth_of_delta_for_dropped_rows():
    values, groups = np.linspace(0, 1, 25), np.arange(25)
    rows = table(values, 0.0, groups)
    expected = 1 - (0.9 * 0.09) ** (1 / 25)  # Random rows take 0.9 of what is left.
    assert certificate(rows, rows, delta=0.1).labelled_upper == pytest.approx(expected)


def test_a_row_outside_the_support_is_refused_even_if_its_group_lends_another():
    values = np.random.default_rng(0).random(3000)
    values[7] = 2
    rows = table(values, 0.0, np.arange(3000) // 100)
    with pytest.raises(InputError, match="outside 0:1"):
        certificate(rows, rows, reference="uniform", support=(0, 1))


def test_groups_that_lend_no_row_give_the_trivial_bound():
    rows = table([0.5], 0.0, [0], [10**6])
    assert "at least 20" in certificate(rows, rows, reference="uniform", support=(0, 1)).reason


def test_a_shared_outlier_does_not_pass_off_another_map_as_the_pilots():
    rng = np.random.default_rng(0)
    ours, theirs = rng.random((2, 800))
    pilot = pilot_indices(800, 0)
    ours[pilot[0]] = theirs[pilot[0]] = 1e30
    own, other = (mb.sketch(rng.random(800), like=mb.sketch(rows)) for rows in (ours, theirs))
    assert mb.certify(ours, own, np.zeros(800)).upper_at(0) < 1
    with pytest.raises(InputError, match="not fitted on the pilot rows"):
        mb.certify(ours, other, np.zeros(800))


def test_too_many_columns_are_refused_before_the_rows_are_read(monkeypatch):
    monkeypatch.delattr("momentbounds.risk.certificates.reading._read_rows")
    wide = np.zeros((50, 5000))
    with pytest.raises(mb.InputError, match="25,000 moments or more"):
        mb.certify(wide, wide, np.zeros(50))


def test_the_uniform_reference_has_a_limit_too(monkeypatch):
    monkeypatch.delattr("momentbounds.risk.certificates.reading._read_rows")
    wide = np.zeros((50, 5000))
    with pytest.raises(mb.InputError, match="at most 500 columns, not 5,000"):
        mb.certify(wide, wide, np.zeros(50), reference="uniform", support=(0, 1))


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


def test_an_empty_column_is_named_even_if_it_is_the_only_feature():
    source = pd.DataFrame({"z": [None] * 40, "loss": 0.0})
    with pytest.raises(InputError, match=r"cannot compare 'z' \(empty in the source\)"):
        mb.certify(source, source[["z"]], "loss")
