"""Short runs of benchmarks/mixing.py, against the report's findings and a closed form."""

import runpy
import sys
from pathlib import Path
from types import SimpleNamespace
from unittest.mock import patch

import pytest

FOLDER = Path(__file__).parents[2] / "benchmarks"
with patch.object(sys, "path", [str(FOLDER), *sys.path]):
    report = SimpleNamespace(**runpy.run_path(str(FOLDER / "mixing.py")))


def mean(simulation, runs, *settings):
    return report.repeat(simulation, 1, runs, *settings)[0].mean(axis=0)


def test_merging_helps_and_helps_less_across_a_wide_gap():
    near, far = (mean(report.merging_gain, 30, gap) for gap in (0.2, 0.8))
    assert near > max(far, 0.01)


def test_a_far_source_costs_more_and_target_rows_make_up_for_it():
    differences = mean(report.error_differences, 8)
    assert differences[-1, 0] < min(differences[0, 0], differences[-1, -1]) - 0.05
    assert differences[:, -1] == pytest.approx(0, abs=0.02)


def test_ridge_errors():
    # Least squares on Gaussian rows misses by d/(m - d - 1) in expected squared length.
    expected = [1 + (1 + mu**2) * 10 / 19 for mu in report.MEANS]
    assert mean(report.ridge_errors, 1000, 30)[:, 0] == pytest.approx(expected, rel=0.15)
    # With theta ~ N(0, I) and unit noise, penalty 1 gives the posterior mean.
    best = mean(report.ridge_errors, 500, 15).argmin(axis=1)
    assert [report.PENALTIES[i] for i in best] == [1, 1, 1]


def test_the_bound_drops_a_source_with_unrelated_coefficients():
    alpha, _, error, _, best, _, pooled, _ = mean(report.hindsight, 1, False, 100, 90)
    assert alpha == 1
    assert error < 1.1 * best < pooled / 5
