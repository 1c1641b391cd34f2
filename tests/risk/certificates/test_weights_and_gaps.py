"""The source's weights, missing features as values, and warnings of sorted rows and weak tests."""

import numpy as np
import pandas as pd
import pytest
from scipy.stats import binom

import momentbounds as mb
from momentbounds import InputError
from momentbounds.moments.unit_map import pilot_indices
from momentbounds.risk.certificates.reading import with_gaps_as_values
from momentbounds.risk.certificates.samples import Columns, RowSample

N = 6000
SOURCE, TARGET, COINS = np.random.default_rng(0).random((3, N))
LOSSES = COINS < 0.1


@pytest.fixture(autouse=True)
def no_classifier(monkeypatch):
    monkeypatch.setattr(
        "momentbounds.risk.certificates.source_reference.rows_floor", lambda *_: 0.0
    )


@pytest.mark.parametrize("options", [{}, {"reference": "uniform", "support": (0, 1)}])
def test_weights_follow_the_tables_rows_and_give_the_targets_mean(options):
    source = np.where(np.arange(N) % 10, SOURCE, np.nan)
    result = mb.certify(source, TARGET**0.5, LOSSES, m=2, drop_missing=True, **options)
    weights = result.source_weights
    assert (weights == 0).tolist() == np.isnan(source).tolist()
    assert weights.mean() == pytest.approx(1)
    assert np.average(SOURCE, weights=weights) == pytest.approx(2 / 3, abs=0.02)
    assert "source_weights" not in result.to_dict()


def test_weights_make_groups_count_equally():
    ids = np.r_[np.arange(1000), 1000 + np.arange(N - 1000) // 10]
    weights = mb.certify(SOURCE, TARGET, LOSSES, m=1, group=(ids, ids + N)).source_weights
    assert weights[:1000].sum() / N == pytest.approx(1000 / 1500, abs=0.02)
    assert mb.certify(SOURCE[:9], TARGET, LOSSES[:9]).source_weights is None


@pytest.mark.parametrize("values", [TARGET, np.where(TARGET < 0.5, "a", "b")])
def test_a_gap_can_be_a_value_whose_share_moves(values):
    """Rows fail exactly where the feature is missing: 10% of the source and 30% of the target."""
    column = pd.Series(values)
    source, target = (
        pd.DataFrame({"x": x, "z": z})
        for x, z in [(column.mask(LOSSES), SOURCE), (column.mask(COINS > 0.7), SOURCE[::-1] ** 1.1)]
    )
    result = mb.certify(source, target, LOSSES, keep_missing=True, m=2)
    assert (result.source.dropped, result.target.dropped) == (0, 0)
    assert result.estimate == pytest.approx(0.3, abs=0.04)
    assert 0.3 < result.upper_at(0.002) < 0.4


def test_only_the_pilot_chooses_what_fills_a_gap():
    values = np.full(N, 9.0)
    values[pilot_indices(N, 3)] = 1
    source, target = (
        RowSample("", x[:, None], np.empty((N, 0), np.intp), COINS)
        for x in (values, np.full(N, np.nan))
    )
    _, filled, columns = with_gaps_as_values(source, target, Columns(("x",)), 3)
    assert set(filled.numbers.ravel()) == set(filled.categories.ravel()) == {1}
    assert columns.categories == ("x is missing",)


def test_gaps_are_not_kept_for_a_sketch_or_the_uniform_reference():
    for target, reference in (mb.sketch(TARGET), "source"), (TARGET, "uniform"):
        with pytest.raises(InputError, match="`keep_missing=` suits neither"):
            mb.certify(SOURCE, target, LOSSES, keep_missing=True, reference=reference)


def test_sorting_by_loss_breaks_the_coverage_and_the_warning_says_to_shuffle():
    rows, wrong = 400, 4
    seed = next(s for s in range(9999) if set(range(wrong)) <= set(pilot_indices(rows, s)))
    result = mb.certify(np.zeros(rows), np.zeros(rows + 1), np.arange(rows) < wrong, seed=seed)
    # The pilot has taken every failure. Were the risk above this bound, it could fail so often:
    assert binom.cdf(wrong, rows, result.upper_at(0)) > 2 * result.delta
    assert "sorted by loss" in result.warnings[0]
    assert "Shuffle the table" in result.warnings[0]


def test_a_table_sorted_by_a_feature_is_not_excused():
    order = np.argsort(SOURCE)
    (warning,) = mb.certify(SOURCE[order], TARGET, (COINS < SOURCE)[order], m=1).warnings
    assert "correlated losses, so the confidence is overstated" in warning


def test_few_groups_have_little_power_and_the_report_says_so():
    days = np.arange(N) // 30
    rows = mb.certify(SOURCE, TARGET, LOSSES, m=1, epsilon=0.02)
    groups = mb.certify(SOURCE, TARGET, LOSSES, m=1, epsilon=0.02, group=(days, days + N))
    assert (rows.low_power, rows.warnings) == (False, ())
    assert groups.to_dict()["low_power"]
    assert "little power to refute epsilon = 0.02" in groups.warnings[0]
    assert groups.overlooked_epsilon > 0.1 > rows.overlooked_epsilon > 0.02
    open_run = mb.certify(SOURCE, TARGET, LOSSES, m=1, group=(days, days + N))
    assert "little power" in " ".join(str(open_run).split())
    flipped = mb.certify(SOURCE, TARGET, LOSSES, m=1, group=(days, days + N), target_losses=~LOSSES)
    assert flipped.epsilon_floor > flipped.overlooked_epsilon
    assert "little power" not in " ".join(str(flipped).split())
