"""DIPALS against scikit-learn's PLS, the algorithm written plainly, and closed forms."""

import json
import pickle
import sys
from pathlib import Path
from unittest.mock import patch

import numpy as np
import pandas as pd
import pytest
import sklearn
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.cross_decomposition import PLSRegression
from sklearn.model_selection import KFold
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.utils.estimator_checks import parametrize_with_checks

import momentbounds as mb
from momentbounds import InputError, NumericalError
from momentbounds.adapt import DIPALS, NoTargetWarning

with patch.object(sys, "path", [str(Path(__file__).parents[3] / "benchmarks"), *sys.path]):
    from dipals import Scenario, target_errors
    from dipals_speed import direct_coefficients, spectra


def samples(columns=60, seed=0):
    rng = np.random.default_rng(seed)
    return *spectra(rng, 30, columns), spectra(rng, 20, columns, interference=1)[0]


def stacked(source, y, target, placeholder=np.nan):
    domain = np.repeat([0, -1], [len(source), len(target)])
    return np.vstack([source, target]), np.append(y, np.full(len(target), placeholder)), domain


def fit(source, y, target, n_components=4, **options):
    return DIPALS(n_components=n_components, **options).fit(*stacked(source, y, target))


@pytest.mark.filterwarnings("ignore::momentbounds.adapt.NoTargetWarning")
@parametrize_with_checks([DIPALS()])
def test_scikit_learn_checks(estimator, check):
    check(estimator)


@pytest.mark.parametrize("columns", [15, 120])
def test_gamma_zero_is_pls(columns):
    source, y, target = samples(columns)
    pls, model = PLSRegression(10, scale=False).fit(source, y), fit(source, y, target, 10, gamma=0)
    assert_allclose(model.coef_, pls.coef_[0], rtol=0, atol=1e-10)
    assert_allclose(model.predict(source, np.zeros(30)), pls.predict(source))
    assert_allclose(model.predict(target), pls.predict(target - target.mean(0) + source.mean(0)))
    assert_allclose(model.predict(target), target @ model.coef_ + model.intercept_)


@pytest.mark.parametrize("gamma", ["heuristic", 3.0, 1e4])
@pytest.mark.parametrize("columns", [15, 50, 120])
def test_coefficients_are_those_of_the_direct_route(columns, gamma):
    data = samples(columns)
    model = fit(*data, 6, gamma=gamma)
    assert_allclose(model.coef_, direct_coefficients(*data, 6, gamma), atol=1e-8)
    assert_allclose(model.coef_, direct_coefficients(*data, 6, model.gammas_), atol=1e-8)


def test_direction_is_that_of_erratum_w7():
    source = np.array([[1, 0], [-1, 0], [0, 1], [0, -1]])
    model = fit(source, [3, -3, 3, -3], source * [1, 2], 1, gamma=10)
    assert_allclose(model.x_weights_[:, 0], [0.8411784754, 0.5407575913], atol=1e-10)


def test_cross_validation_picks_each_gamma_as_refitting_would():
    source, y, target = samples(15)
    source = source + np.random.default_rng(1).normal(0, 0.5, source.shape)

    def error(gammas):
        total = 0
        for train, test in KFold(3).split(source):
            b = direct_coefficients(source[train], y[train], target, len(gammas), gammas)
            guess = (source[test] - source[train].mean(0)) @ b + y[train].mean()
            total += np.sum((guess - y[test]) ** 2)
        return total

    chosen = []
    for _ in range(3):
        chosen.append(min(10.0 ** np.arange(-1, 11), key=lambda gamma: error([*chosen, gamma])))
    assert len(set(chosen)) > 1
    assert_allclose(fit(source, y, target, 3, gamma="cv", cv=3).gammas_, chosen)


@pytest.mark.parametrize(("x_unit", "y_unit"), [(1, 1e6), (1, -1e-7), (1e-9, 1), (1e200, 3e190)])
def test_heuristic_ignores_units(x_unit, y_unit):
    source, y, target = samples()
    scaled = fit(source * x_unit, (y + 5) * y_unit, target * x_unit)
    assert_allclose(scaled.coef_ * x_unit / y_unit, fit(source, y, target).coef_, atol=1e-10)


@pytest.mark.parametrize("offset", [0, 1000.1])
def test_equal_covariances_leave_pls_alone(offset):
    source, y, _ = samples()
    model = fit(source, y, source[::-1] + offset)
    assert_array_equal(model.gammas_, 0)
    assert_allclose(model.coef_, PLSRegression(4, scale=False).fit(source, y).coef_[0], atol=1e-10)


@pytest.mark.parametrize("gamma", [0, 5, "heuristic", "cv"])
def test_constant_features_and_exhausted_rank(gamma):
    X, y = np.array([[0, 1], [1, 1], [2, 1], [3, 1]]), np.arange(4)
    model = fit(X, y, 2 * X, 2, gamma=gamma, cv=2)
    assert model.n_components_ == 1
    assert_allclose(model.coef_, [1, 0], atol=1e-14)
    assert_allclose(fit(X, np.full(4, 0.1), X, gamma=gamma, cv=2).predict(X), 0.1)
    assert_allclose(fit(X * 0 + 0.1, y, X * 0, gamma=gamma, cv=2).predict(X), 1.5)


@pytest.mark.parametrize("gamma", [0, 5, "heuristic", "cv"])
@pytest.mark.parametrize("seed", range(5))
def test_components_beyond_the_rank_give_least_squares(gamma, seed):
    rng = np.random.default_rng(seed)
    mixing, y = rng.normal(size=(3, 40)), rng.normal(size=20)
    source, target = (rng.normal(size=(rows, 3)) @ mixing + 7 for rows in (20, 2))
    model = fit(source, y, target, 15, gamma=gamma)
    assert model.n_components_ == 3
    assert_allclose(model.coef_, np.linalg.pinv(source - source.mean(0), 1e-10) @ y, atol=1e-8)


def test_target_labels_are_never_read():
    fits = [DIPALS().fit(*stacked(*samples(), value)).coef_ for value in (-1, np.nan, np.inf, None)]
    assert_array_equal(fits[1:], fits[:-1])


def test_without_a_target_it_warns_and_is_pls():
    source, y, _ = samples()
    with pytest.warns(NoTargetWarning):
        model = DIPALS().fit(source, y)
    assert_allclose(
        model.predict(source), PLSRegression(scale=False).fit(source, y).predict(source)
    )
    with pytest.raises(InputError, match="target rows"):
        model.bound_terms()


def test_routed_pipeline_of_frames_survives_pickling():
    X, y, domain = stacked(*samples())
    frame, scaled = pd.DataFrame(X).add_prefix("nm"), StandardScaler().fit_transform(X)
    alone = DIPALS().fit(scaled, y, domain)
    with sklearn.config_context(enable_metadata_routing=True):
        pipeline = make_pipeline(StandardScaler(), DIPALS()).set_output(transform="pandas")
        scores = pipeline.fit_transform(frame, pd.Series(y), sample_domain=pd.Series(domain))
        pipeline = pickle.loads(pickle.dumps(pipeline))
        assert_allclose(
            pipeline.predict(frame, sample_domain=domain), alone.predict(scaled, domain)
        )
        score = pipeline.score(frame[:30], y[:30], sample_domain=domain[:30])
    assert score == pytest.approx(alone.score(scaled[:30], y[:30], domain[:30]))
    assert list(scores) == ["dipals0", "dipals1"]
    assert_allclose(scores.groupby(domain).mean(), 0, atol=1e-12)


@pytest.mark.parametrize(
    "options", [{"gamma": -1}, {"gamma": "auto"}, {"gamma": np.nan}, {"n_components": 0}]
)
def test_bad_options_are_named(options):
    with pytest.raises(InputError, match=next(iter(options))):
        fit(*samples(), **options)


def test_one_target_row_and_overflow_are_refused():
    source, y, target = samples()
    with pytest.raises(InputError, match="target has 1 sample"):
        fit(source, y, target[:1])
    with pytest.raises(NumericalError, match="rescale"):
        fit(source * 1e200, y, target * 1e200, gamma=1)


def test_bound_terms_follow_the_closed_form():
    source, y, target = samples()
    model = fit(source, y, target)
    terms = model.bound_terms(label_range=(-10, 10))
    p, q = (np.cov(rows @ model.x_rotations_, rowvar=False) for rows in (source, target))
    ratio, shift = np.linalg.solve(q, p), (source.mean(0) - target.mean(0)) @ model.x_rotations_
    kl = (np.trace(ratio) - 4 - np.log(np.linalg.det(ratio))) / 2
    assert terms.estimates == pytest.approx(
        {
            "source_risk": np.abs(model.predict(source, np.zeros(30)) - y).mean() / 20,
            "kl": kl,
            "divergence": np.sqrt(2 * kl),
            "kl_without_centring": kl + shift @ np.linalg.solve(q, shift) / 2,
        }
    )
    assert set(terms.not_estimated) < set(mb.statement(terms.statement).parameters)
    assert "not a guarantee" in str(terms)
    with pytest.raises(InputError, match="holds the source labels"):
        model.bound_terms(label_range=(0, 1))


def test_too_few_target_rows_give_an_infinite_kl():
    source, y, target = samples()
    terms = fit(source, y, target[:3]).bound_terms()
    assert json.loads(json.dumps(terms.to_dict(), allow_nan=False))["estimates"]["kl"] == "inf"


@pytest.mark.parametrize("seed", range(3))
def test_table_protocol_on_spectra_with_an_interfering_peak(seed):
    rng = np.random.default_rng(seed)
    scenario = Scenario(*spectra(rng, 60, 40), *spectra(rng, 100, 40, interference=1))
    pls, heuristic, _, recentred, source_mean = target_errors(scenario, seed)
    assert heuristic < recentred < min(pls, source_mean)


@pytest.mark.parametrize(
    ("cv", "message"),
    [
        ([], "no folds"),
        ([(np.arange(20), np.arange(0))], "1 to test on"),
        ([(np.arange(20), np.arange(20, 50))], "index the 30 source rows"),
    ],
)
def test_refuses_splits_that_cannot_choose_gamma(cv, message):
    with pytest.raises(InputError, match=message):
        fit(*samples(), gamma="cv", cv=cv)


def test_report_warns_against_adding_the_terms():
    assert "sum is no bound" in " ".join(str(fit(*samples()).bound_terms()).split())
