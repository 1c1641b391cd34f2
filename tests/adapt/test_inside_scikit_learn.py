"""Estimators that scikit-learn wraps, or that wrap its meta-estimators."""

import warnings

import numpy as np
import pytest
from sklearn import config_context
from sklearn.ensemble import VotingRegressor
from sklearn.linear_model import LinearRegression
from sklearn.model_selection import KFold, cross_val_score

from momentbounds.adapt import DIPALS, AlphaMix

DOMAIN = np.repeat([0, -1], 100)
CENTRED = np.random.default_rng(0).normal(size=(200, 4))
X, Y = CENTRED + 2 * (DOMAIN < 0)[:, None], CENTRED[:, 0]


def test_a_scorer_that_drops_the_domains_gets_a_warning():
    options = {"params": {"sample_domain": DOMAIN}, "cv": KFold(3, shuffle=True, random_state=0)}
    with config_context(enable_metadata_routing=True):
        assert cross_val_score(DIPALS(), X, Y, **options).min() > 0.9
        with pytest.warns(UserWarning, match="centred as target rows"):
            assert cross_val_score(DIPALS(), X, Y, scoring="r2", **options).max() < 0.5


@pytest.mark.parametrize("rows", [X, CENTRED], ids=["shift", "no shift"])
def test_new_target_rows_get_no_warning(rows):
    model = DIPALS().fit(rows[:150], Y[:150], DOMAIN[:150])
    with warnings.catch_warnings(action="error"):
        assert model.score(rows[150:], Y[150:]) > 0.9


def test_weights_reach_an_estimator_that_takes_them_as_keywords():
    voting = VotingRegressor([("line", LinearRegression())])
    mixes = [AlphaMix(each, alpha=0.9) for each in (voting, LinearRegression())]
    found, expected = (mix.fit(X, Y, sample_domain=DOMAIN).predict(X) for mix in mixes)
    np.testing.assert_allclose(found, expected)
