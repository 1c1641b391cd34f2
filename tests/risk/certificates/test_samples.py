import dataclasses

import numpy as np
import pytest
from scipy.stats import beta

from momentbounds.core.errors import InputError
from momentbounds.core.ledger import Budget
from momentbounds.moments.unit_map import UnitMap, pilot_indices
from momentbounds.risk.certificates import premises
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
    once = table(losses, groups=np.arange(60)).upper(
        np.arange(60), losses, Budget(0.05), events=True
    )
    copied = table(losses[groups], groups=groups)
    limit = copied.upper(np.arange(len(groups)), losses[groups], Budget(0.05), events=True)
    assert limit == pytest.approx(once)
    assert limit > beta.ppf(0.95, 13, 48)


def test_fractions_among_events_round_to_the_safe_side():
    values = np.repeat([0, 0.5, 1], 10)
    rows, every = table(values), np.arange(30)
    assert rows.upper(every, values, Budget(0.1), events=True) == pytest.approx(
        beta.ppf(0.9, 21, 10)
    )
    assert rows.lower(every, values, Budget(0.1), events=True) == pytest.approx(
        beta.ppf(0.1, 10, 21)
    )


@pytest.mark.parametrize("events", [True, False])
@pytest.mark.parametrize("groups", [None, [0, 1]])
def test_no_rows_give_trivial_limits(groups, events):
    rows, none = table([0.0, 1.0], groups=groups), np.arange(0)
    assert rows.upper(none, np.empty(0), Budget(0.1), events=events) == 1
    assert rows.lower(none, np.empty(0), Budget(0.1), events=events) == 0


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
    ours, theirs = np.random.default_rng(0).random((2, 800))
    pilot = pilot_indices(800, 0)
    ours[pilot[0]] = theirs[pilot[0]] = 1e30
    assert premises._made_by_pilot(UnitMap.from_quantiles(ours[pilot]), table(ours), 0)
    assert not premises._made_by_pilot(UnitMap.from_quantiles(theirs[pilot]), table(ours), 0)
