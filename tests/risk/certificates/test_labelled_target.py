"""What labelled target rows decide: the limits under each design, the gate, and dropped rows."""

import importlib
import math
import sys
from pathlib import Path
from unittest.mock import patch

import numpy as np
import pytest
from scipy import stats
from scipy.optimize import brentq

import momentbounds as mb
from momentbounds import InputError
from momentbounds.core.ledger import Budget
from momentbounds.risk.certificates.certifying import LabelledRows
from momentbounds.risk.certificates.samples import DroppedLabels, RowSample

with patch.object(sys, "path", [str(Path(__file__).parents[3] / "benchmarks"), *sys.path]):
    designs = importlib.import_module("certify_designs")

N = 2000
SOURCE, TARGET = np.random.default_rng(0).random((2, N))
LOSSES = np.random.default_rng(1).random(N) < 0.05
GAPPED = np.where(np.arange(N) % 4, TARGET, np.nan)


@pytest.fixture(autouse=True)
def no_classifier(monkeypatch):
    monkeypatch.setattr(
        "momentbounds.risk.certificates.source_reference.rows_floor", lambda *_: 0.0
    )


def labelled(wrong, rows, **options):
    known = np.r_[np.arange(rows) < wrong, np.full(N - rows, np.nan)]
    return mb.certify(
        SOURCE, TARGET, LOSSES, target_losses=known, m=1, **{"random": True} | options
    )


def said(result):
    return " ".join(str(result).split())


def at_most(hits, trials, level):
    return pytest.approx(stats.beta.isf(level, hits + 1, trials - hits), rel=1e-5)


def up2(mean, nats):
    return brentq(lambda b: stats.entropy([mean, 1 - mean], [b, 1 - b]) - nats, mean, 1 - 1e-12)


@pytest.mark.parametrize("risks", [designs.RISKS, designs.RISKS[::-1]])
@pytest.mark.parametrize("design", designs.DESIGNS)
def test_each_design_covers_the_mean_of_the_groups_risks(design, risks):
    for seed in range(3):
        result = designs.trial(design, risks, seed)
        assert designs.TRUTH < result.labelled_upper < 0.6
        assert result.labelled_floor == 0


def grouped(groups, losses, sizes, **fields):
    n = len(groups)
    rows = RowSample(
        "t",
        np.zeros((n, 1)),
        np.empty((n, 0), np.intp),
        np.array(losses, float),
        groups=np.array(groups),
        group_sizes=np.array(sizes),
        **fields,
    )
    return LabelledRows.of(rows, events=True)


def test_one_label_in_every_large_group_counts_in_full():
    losses = np.full((100, 50), np.nan)
    losses[:, 0] = np.arange(100) < 20
    labels = grouped(np.repeat(np.arange(100), 50), losses.ravel(), [50] * 100)
    upper = labels.upper(Budget(0.05), complete_only=False)
    assert upper == pytest.approx(up2(0.2, math.log(10 / 0.05) / 100), rel=1e-6)


def test_random_rows_are_covered_where_they_miss_most_small_groups():
    rng, sizes = np.random.default_rng(0), np.tile([1, 40], 1500)
    groups = np.repeat(np.arange(3000), sizes)
    losses = np.where(rng.random(len(groups)) < 0.1, sizes[groups] == 1, np.nan)
    labels = grouped(groups, losses, sizes)
    assert labels.group_mean < 0.15
    assert 0.5 < labels.upper(Budget(0.05), complete_only=False) < 0.65


def test_the_floors_limit_leaves_out_the_losses_of_incomplete_rows():
    groups = np.arange(200)
    dropped = DroppedLabels(np.ones(200), groups)
    labels = grouped(groups, np.zeros(200), [2] * 200, dropped=200, dropped_labels=dropped)
    assert labels.complete_lower(Budget(0.05)) == 0
    assert 0.5 < labels.upper(Budget(0.05), complete_only=False) < 0.51


def test_the_labels_mean_vetoes_a_bound_that_they_do_not_refute():
    result = labelled(5, 10, epsilon=0.1, tolerance=0.4)
    assert (result.refuted, result.upper < 0.4) == (False, True)
    fields = result.to_dict()
    assert [fields[name] for name in ("certified", "labels_veto", "labelled_mean")] == [0, 1, 0.5]
    assert "NOT met. The mean loss of the labelled rows exceeds it." in said(result)
    assert "Their mean is 0.5." in said(result)


def test_a_mean_between_the_bound_and_the_tolerance_withholds_the_pass():
    result = labelled(4, 10, epsilon=0.1, tolerance=0.4)
    assert (result.upper < 0.4, result.certified) == (True, False)
    assert "0.4, exceeds the bound" in result.withheld[0]
    assert not labelled(1, 10, epsilon=0.1, tolerance=0.4).warnings


def test_the_mean_by_group_vetoes_too():
    ids = np.r_[0, 1, 2 + np.arange(N - 2) // 10]
    known = np.r_[1, 1, np.zeros(10), np.full(N - 12, np.nan)]
    options = {"group": (ids, ids + N), "epsilon": 0.1, "tolerance": 0.5, "m": 1}
    result = mb.certify(SOURCE, TARGET, LOSSES, target_losses=known, **options)
    assert (result.labelled_mean, result.labelled_group_mean) == pytest.approx((1 / 6, 2 / 3))
    assert (result.upper < 0.5, result.certified) == (True, False)


@pytest.mark.parametrize(
    ("wrong", "passes", "words"),
    [(10, True, "met by the labelled"), (18, False, "NOT met by"), (30, False, "NOT met. The")],
)
def test_labels_alone_decide_without_an_epsilon(wrong, passes, words):
    result = labelled(wrong, 100, tolerance=0.2)
    assert result.labelled_upper == at_most(wrong, 100, 0.05)
    assert result.certified is result.to_dict()["certified"] is passes
    assert said(result).startswith(f"Tolerance 0.2: {words}")


def test_a_tolerance_needs_labels_or_an_epsilon():
    with pytest.raises(InputError, match="or labelled target rows"):
        labelled(0, 0, tolerance=0.2)


def test_with_an_epsilon_the_report_says_that_labels_alone_would_pass():
    result = labelled(5, 100, epsilon=1, tolerance=0.2)
    assert (result.certified, result.labels_pass) == (False, True)
    assert "The labelled rows alone would pass: without an epsilon" in said(result)


def with_gaps(known, losses=LOSSES):
    return mb.certify(
        SOURCE, GAPPED, losses, target_losses=known, drop_missing=True, m=1, random=True
    )


@pytest.mark.parametrize(("value", "rows"), [(0, 0), (1, 500)])
def test_known_losses_of_incomplete_rows_count_as_they_are(value, rows):
    result = with_gaps(np.where(np.isnan(GAPPED), value, 0.0))
    assert (result.labelled_rows, result.labelled_mean) == (N, rows / N)
    assert result.labelled_upper == at_most(rows, N, 0.05)
    assert result.labelled_floor == 0
    assert 1 - (1 - result.upper_at(0)) / (1 - result._curve.at(0)) == at_most(rows, N, 0.005)
    assert result.estimate == pytest.approx(0.75 * 0.05 + rows / N, abs=0.02)


def test_unknown_losses_of_incomplete_rows_still_count_as_the_largest():
    result = with_gaps(np.where(np.arange(N) < 400, 0.25, np.nan), LOSSES / 2)
    added = up2((100 * 0.25 + 400) / N, math.log(200) / N)
    assert result._dropped_share == pytest.approx(added, rel=1e-6)


def test_labels_drawn_from_complete_rows_alone_say_nothing_of_the_others():
    assert with_gaps(0 * GAPPED).labelled_upper > 0.25


@pytest.mark.parametrize("zeros", [1, 450])
def test_some_labels_on_incomplete_rows_do_not_speak_for_the_rest(zeros):
    known = 0 * GAPPED
    known[np.flatnonzero(np.isnan(GAPPED))[:zeros]] = 0
    assert with_gaps(known).labelled_upper > (500 - zeros) / N


def test_labels_that_chance_may_not_have_chosen_count_only_against_a_pass():
    easy = labelled(0, 200, tolerance=0.2, random=False)
    assert (easy.certified, easy.labelled_upper) == (False, 1)
    assert "`random=`" in said(easy)
    hard = labelled(150, 200, epsilon=0.01, tolerance=0.2, random=False)
    assert (hard.labels_veto, hard.refuted, hard.certified) == (True, True, False)


def test_a_fully_labelled_target_passes_unless_its_order_predicts_its_losses():
    bursts = np.arange(N) % 400 < 20
    shuffled = np.random.default_rng(0).permutation(bursts)
    for known, passes in (bursts, False), (shuffled, True):
        result = mb.certify(SOURCE, TARGET, LOSSES, target_losses=known, m=1, tolerance=0.2)
        assert result.certified is passes


@pytest.mark.parametrize(
    ("source", "target", "losses", "options", "reason"),
    [
        (SOURCE, TARGET, np.arange(N) % 400 < 20, {}, "correlated losses"),
        (SOURCE, TARGET, np.sort(LOSSES), {}, "sorted by loss"),
        (SOURCE, SOURCE, LOSSES, {}, "share their rows"),
        (SOURCE, TARGET, LOSSES, {"group": (np.arange(N), np.arange(N))}, "in both tables"),
        (SOURCE[:400], TARGET[:60], LOSSES[:400], {}, "little power"),
    ],
)
def test_a_bound_that_the_report_distrusts_does_not_pass(source, target, losses, options, reason):
    gate = {"m": 1, "epsilon": 0.01, "tolerance": 0.25}
    assert mb.certify(SOURCE, TARGET, LOSSES, **gate).certified
    result = mb.certify(source, target, losses, **gate, **options)
    assert (result.upper < 0.25, result.certified) == (True, False)
    assert reason in " ".join(result.withheld)
    assert "cannot be trusted" in said(result)


def test_the_sources_own_labels_pass_no_target():
    result = mb.certify(SOURCE, SOURCE, LOSSES, target_losses=LOSSES, m=1, tolerance=0.2)
    assert (result.labelled_upper < 0.2, result.certified) == (True, False)
