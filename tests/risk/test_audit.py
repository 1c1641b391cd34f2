import json
import math

import numpy as np
import pandas as pd
import pytest
from scipy.stats import beta
from sklearn.metrics import precision_recall_fscore_support

import momentbounds as mb


def misses(hits, n):
    return np.arange(n) < hits


def ends(part):
    return pytest.approx((part.lower, part.upper), abs=1e-8)


def clopper_pearson(hits, n, delta):
    return beta.ppf(delta, hits, n - hits + 1), beta.ppf(1 - delta, hits + 1, n - hits)


@pytest.mark.parametrize(
    ("hits", "verdict"), [(14, "pass"), (36, "label more"), (45, "label more"), (104, "fail")]
)
def test_the_verdict_follows_the_limits(hits, verdict):
    result = mb.audit(misses(hits, 200), tolerance=0.2)
    assert (result.verdict, result.mean) == (verdict, hits / 200)
    assert result.lower < result.mean < result.upper
    assert (result.more_labels is not None) == (verdict == "label more")
    assert json.loads(json.dumps(result.to_dict()))["verdict"] == verdict
    assert mb.audit(misses(hits, 200)).verdict is None


def test_no_delta_passes_a_mean_above_the_tolerance():
    assert mb.audit(misses(21, 100), tolerance=0.2, delta=0.5, once=True).verdict != "pass"


@pytest.mark.parametrize(("hits", "verdict"), [(15, "pass"), (25, "fail")])
def test_the_estimate_of_more_labels_is_about_what_decides(hits, verdict):
    result = mb.audit(misses(hits, 100), tolerance=0.2)
    times = math.ceil(1 + result.more_labels / 100)
    assert mb.audit(misses(hits * times, 100 * times), tolerance=0.2).verdict == verdict
    assert mb.audit(misses(hits * (times - 2), 100 * (times - 2)), tolerance=0.2).more_labels
    assert "estimate" in str(result)


def test_a_mean_at_the_tolerance_gets_no_estimate():
    result = mb.audit(misses(20, 100), tolerance=0.2)
    assert (result.verdict, result.more_labels) == ("label more", None)
    assert "No count" in str(result)


def test_the_order_of_the_rows_does_not_matter():
    losses = np.random.default_rng(0).random(100)
    for once in True, False:
        assert mb.audit(losses, once=once) == mb.audit(np.sort(losses), once=once)


def test_clopper_pearson_needs_losses_that_are_binary_by_type_or_declaration():
    events, exact = misses(14, 200), clopper_pearson(14, 200, 0.05)
    assert exact == ends(mb.audit(events, once=True))
    assert exact == ends(mb.audit(events.astype(int), once=True))
    assert exact == ends(mb.audit(events.astype(float), once=True, binary=True))
    undeclared = mb.audit(events.astype(float), once=True)
    assert undeclared.upper > exact[1] + 0.01
    assert "`binary=`" in undeclared.remarks[0]


def test_one_look_adapts_to_the_variance():
    # Without variance the boldest bet wins: ((1 - mean) / (1 - t))^n = 1 / delta.
    result = mb.audit(np.full(200, 4.0), loss_range=(0, 60), once=True)
    assert pytest.approx((result.lower, result.upper)) == (4 * 0.05**0.005, 60 - 56 * 0.05**0.005)


def test_mae_and_rmse_are_in_the_users_units():
    errors = np.random.default_rng(0).choice([-1, 1], 100) * np.linspace(1, 9, 100)
    options = {"label": errors + 50, "prediction": np.full(100, 50), "loss_range": (1, 10)}
    mae, plain = mb.audit(metric="mae", **options), mb.audit((np.abs(errors) - 1) / 9)
    assert (1 + 9 * plain.lower, 1 + 9 * plain.upper) == ends(mae)
    assert ends(mae) == (
        (signed := mb.audit(errors, metric="mae", loss_range=(1, 10))).lower,
        signed.upper,
    )
    rmse, squares = mb.audit(metric="rmse", **options), mb.audit(errors**2, loss_range=(1, 100))
    assert (squares.lower**0.5, squares.upper**0.5) == ends(rmse)
    assert (mae.mean, rmse.mean) == pytest.approx((5, squares.mean**0.5))


def test_copies_within_a_group_add_no_evidence():
    events = misses(5, 50)
    grouped, plain = mb.audit(events.repeat(8), groups=np.arange(400) // 8), mb.audit(events)
    assert (plain.lower, plain.upper) == ends(grouped)
    assert (grouped.groups, grouped.labelled) == (50, 400)
    once = mb.audit(events.repeat(8), groups=np.arange(400) // 8, once=True)
    assert once.upper == pytest.approx(mb.audit(events.astype(float), once=True).upper)


def test_copies_within_a_group_add_no_evidence_for_a_class():
    label, prediction = np.r_[np.nan, np.arange(59) % 2], misses(20, 60)
    plain = mb.audit(label=label, prediction=prediction, random=True)
    rows = np.arange(3, 480) // 8
    copied = mb.audit(label=label[rows], prediction=prediction[rows], groups=rows, random=True)
    for one, same in zip(plain.classes, copied.classes, strict=True):
        assert (one.recall.lower, one.recall.upper) == ends(same.recall)


def test_unlabelled_rows_of_a_group_count_as_any_loss():
    losses, groups = np.r_[np.zeros(50), np.full(9, np.nan)], np.arange(59).clip(max=50)
    worst = mb.audit(np.nan_to_num(losses, nan=1), groups=groups, largest_group=9)
    assert mb.audit(losses, groups=groups).upper == worst.upper


@pytest.mark.parametrize("hits", range(3, 9))
def test_printed_limits_round_outwards(hits):
    result = mb.audit(misses(hits, 40), by=np.zeros(40), once=True)
    lower, upper = clopper_pearson(hits, 40, 0.05)
    for part in result, *result.slices:
        assert float(f"{part.lower:.3f}") < lower < upper < float(f"{part.upper:.3f}")


def test_the_risk_is_per_row_and_not_per_group():
    sizes = np.tile([2, 40], 300)
    result = mb.audit(np.tile([0.02, 0.5], 300).repeat(sizes), groups=np.arange(600).repeat(sizes))
    assert 0.45 < result.lower < (0.04 + 20) / 42 < result.upper < 0.5


def test_a_declared_largest_group_covers_groups_not_yet_seen():
    # If one group in 100 has 100 bad rows, the risk is 0.5, and 100 groups often hold none.
    options = {"losses": np.zeros(100), "groups": np.arange(100), "tolerance": 0.2}
    declared, assumed = mb.audit(largest_group=100, **options), mb.audit(**options)
    assert (declared.upper > 100 / 199, declared.remarks) == (True, ())
    assert "more than 1 row" in assumed.remarks[0]


@pytest.mark.parametrize(
    ("options", "parts"), [({}, 12), ({"slices": 5}, 5), ({"once": True}, 3)], ids=str
)
def test_slices_share_delta(options, parts):
    events, by = np.r_[misses(2, 90), misses(9, 90), misses(60, 90)], np.repeat([10, 2, 1], 90)
    result, once = mb.audit(events, by=by, tolerance=0.4, random=True, **options), "once" in options
    assert [part.name for part in result.slices] == ["1", "2", "10"]
    for part in result.slices:
        alone = mb.audit(events[by == int(part.name)], delta=0.05 / parts, once=once)
        assert (alone.lower, alone.upper) == ends(part)
    assert [part.verdict for part in result.slices] == ["fail", "pass", "pass"]
    assert (result.verdict, result.upper) == (
        "pass",
        mb.audit(events, once=once, random=True).upper,
    )
    assert "Above the tolerance: 1." in " ".join(str(result).split())


def test_class_scores_match_scikit_learn_and_the_binomial_limits():
    label = np.repeat(["good", "good", "poor", "poor"], [21, 79, 5, 95])
    prediction = np.repeat(["good", "poor", "good", "poor"], [21, 79, 5, 95])
    good, poor = mb.audit(label=label, prediction=prediction, once=True, random=True).classes
    found = [[c.precision.mean, c.recall.mean, c.f1.mean] for c in (good, poor)]
    assert np.allclose(np.transpose(found), precision_recall_fscore_support(label, prediction)[:3])
    assert clopper_pearson(21, 26, 0.05 / 3) == ends(good.precision)
    assert clopper_pearson(21, 100, 0.05 / 3) == ends(good.recall)
    assert tuple(2 * j / (1 + j) for j in clopper_pearson(21, 105, 0.05 / 3)) == ends(good.f1)


def test_blanks_are_unlabelled_and_equal_numbers_are_one_class():
    label = pd.Series([1, 0, None, 2], dtype="Int64")
    result = mb.audit(label=label, prediction=[1, "0", 1, 1.0], random=True)
    assert (result.labelled, result.unlabelled, result.mean) == (3, 1, 1 / 3)
    never_predicted = result.classes[2].precision
    assert (never_predicted.mean, never_predicted.lower, never_predicted.upper) == (None, 0, 1)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"losses": []}, "no rows"),
        ({"losses": [0, 2]}, "row 2 is 2.0, outside"),
        ({"losses": [[0, 1]]}, "one value per row"),
        ({"losses": [0, 0.5], "binary": True}, "row 2 is at neither end"),
        ({"losses": [0, 1], "by": [1]}, "1 values and .* 2 rows"),
        ({"losses": [0, 1], "by": [1, 2], "slices": 1}, "has 2 values"),
        ({"losses": [0, 1], "groups": ["a", None]}, "row 2 is missing"),
        ({"losses": [0, 1], "groups": [1, 1], "largest_group": 1}, "a group has 2"),
        ({"losses": [0, 1], "tolerance": 1}, "tolerance"),
        ({"losses": [0, 1], "metric": "rmse", "loss_range": (-1, 1)}, "below 0"),
        ({"losses": [0, 1], "delta": 0.95}, "for 95% confidence, pass 0.05"),
        ({"losses": [0, 1], "delta": 95}, "for 95% confidence, pass 0.05"),
        ({"losses": [0, 1], "delta": 5}, "for 95% confidence, pass 0.05"),
        ({"losses": [0, 1], "slice_tolerance": 0.5}, "needs `by=`"),
        ({"losses": [0, 1], "least_recall": 0.5}, "needs classes"),
        ({"losses": [0, 1], "against": [0, None]}, "both models"),
        ({"losses": [0, 1], "against": [0, 1], "metric": "rmse"}, "no mean over rows"),
        ({"label": ["a", "b"], "prediction": ["a", "b"], "against": ["A", "b"]}, "decide the"),
        ({"label": ["a", "b"], "prediction": ["a", "b"], "against": ["c", "b"]}, "decide the"),
        ({"losses": [0] * 2000, "by": range(2000)}, "at most 500"),
        ({"label": [0, 1]}, "prediction"),
    ],
)
def test_bad_input_is_refused(options, message):
    with pytest.raises(mb.InputError, match=message):
        mb.audit(**options)
