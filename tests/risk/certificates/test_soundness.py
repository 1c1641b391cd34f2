"""A quick run of benchmarks/certify_soundness.py, and proof that it notices a missing term."""

import importlib
import math
import sys
from dataclasses import replace
from pathlib import Path
from unittest.mock import patch

import numpy as np
import pytest
from scipy import stats

from momentbounds.risk import limits as mean_limits
from momentbounds.risk.certificates import samples, uniform_reference
from momentbounds.risk.certificates import source_reference as source_floor

with patch.object(sys, "path", [str(Path(__file__).parents[3] / "benchmarks"), *sys.path]):
    soundness = importlib.import_module("certify_soundness")
    settings = importlib.import_module("soundness_settings")

DELTA, TRIALS = soundness.DELTA, 12
LINE = settings.grid(1000, 1)
X = LINE[:, 0]
SMALL_C1 = settings.Setting(
    *settings.pair(LINE, 1.0, 1.0, 0.2 * X), (120, 120), m=1, reference="uniform", sketched=True
)
# The benchmark's settings, and some in which one term alone keeps a claim true.
SETTINGS = settings.SETTINGS | {
    "C1 small k": SMALL_C1,
    "C1 grouped": replace(SMALL_C1, sketched=False, grouped=True),
    "C1 few target rows": settings.Setting(
        *settings.pair(LINE, 1.0, np.exp(1.5 * X), X > 0.5), (10_000, 40), m=1, reference="uniform"
    ),
    "C2 only dropped rows fail": settings.Setting(
        *settings.pair(LINE, 1.0, 1.0, 0 * X), (1000, 100), dropped_share=0.3
    ),
}
WITH_CLASSIFIER = ("C1 small k", "C2 small k, no shift", "C2 worst-case loss")


def trials(name, monkeypatch):
    if name not in WITH_CLASSIFIER:  # It takes most of the time, and no bound depends on it.
        for module in (source_floor, uniform_reference):
            monkeypatch.setattr(module, "telling_event", lambda *_: lambda new: np.zeros(len(new)))
    return [soundness.trial(SETTINGS[name], seed) for seed in range(TRIALS)]


def plain_ratio(weights, weighted, budget):
    return float(weighted.sum() / weights.sum())


def plain_count(hits, count, budget):
    return hits / count


def plain_mean(mean, count, budget):
    return mean


def no_radius(own, other, count, budget):
    return 0.0


REMOVALS = {
    "betting limit": [(samples, "ratio_upper", plain_ratio)],
    "count limit": [(module, "count_upper", plain_count) for module in (samples, mean_limits)],
    "dropped limit": [(samples, "count_upper", plain_count)],
    "source limit": [(uniform_reference, "mean_upper", plain_mean)],
    "radii": [(uniform_reference, "fit_radius", no_radius)],
    "draws limit": [(uniform_reference, "count_upper", plain_count)],
    "groups": [
        (samples.RowSample, "unit_means", lambda self, chosen, values: values),
        (
            samples.RowSample,
            "one_per_unit",
            lambda self, rng: replace(self, groups=None, group_sizes=None),
        ),
    ],
}


@pytest.mark.parametrize("name", [name for name in SETTINGS if not SETTINGS[name].groups_ignored])
def test_claims_hold(monkeypatch, name):
    done = trials(name, monkeypatch)
    for claim in ("bound", "limits", "floor", "labelled"):
        assert soundness.share(done, claim) <= DELTA, claim
    if name in settings.SETTINGS:
        assert np.median([each.bound for each in done]) < 1


@pytest.mark.parametrize(
    ("removed", "name", "claim"),
    [
        ("betting limit", "C2 worst-case labels; 100 labelled", "bound"),
        ("betting limit", "C2 rare losses; sketch", "limits"),
        ("betting limit, count limit", "C2 small k, no shift", "floor"),
        ("count limit", "C2 worst-case labels; 100 labelled", "labelled"),
        ("betting limit, count limit", "C2 worst-case labels; 100 labelled", "floor"),
        ("dropped limit", "C2 only dropped rows fail", "bound"),
        ("groups", "C2 grouped", "limits"),
        ("groups", "C1 grouped", "limits"),
        ("source limit", "C1 skewed; sketch", "limits"),
        ("radii", "C1 few target rows", "bound"),
        ("radii, count limit, draws limit", "C1 small k", "floor"),
    ],
)
def test_the_same_trials_fail_without_a_confidence_term(monkeypatch, removed, name, claim):
    for term in removed.split(", "):
        for replacement in REMOVALS[term]:
            monkeypatch.setattr(*replacement)
    assert soundness.share(trials(name, monkeypatch), claim) > DELTA


def test_the_worst_case_loss_attains_the_kl_bound():
    p, q = SETTINGS["C2 worst-case loss"].source, SETTINGS["C2 worst-case loss"].target
    assert (p.risk, q.risk) == pytest.approx((0.2, 0.5))
    assert stats.entropy(q.masses, p.masses) == pytest.approx(stats.entropy([1, 1], [1, 4]))


def test_true_entropy_gaps_match_closed_forms():
    assert SETTINGS["C1 skewed; sketch"].entropy_gap < 1e-6  # Each is its own fit.
    information = -math.log(1 - 0.4**2) / 2  # The grid blurs the copula's corners a little.
    gap = SETTINGS["C1 dependent columns; 100 labelled"].entropy_gap
    assert 0.9 * information < gap < information
