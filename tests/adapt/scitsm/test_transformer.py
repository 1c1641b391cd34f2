import json
import pickle
import runpy
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from scipy.stats import norm
from sklearn import config_context
from sklearn.base import clone
from sklearn.ensemble import RandomForestRegressor
from sklearn.exceptions import NotFittedError
from sklearn.linear_model import BayesianRidge
from sklearn.model_selection import GridSearchCV, LeaveOneGroupOut
from sklearn.pipeline import make_pipeline
from sklearn.svm import SVR
from sklearn.utils import estimator_checks

import momentbounds as mb
from momentbounds import InputError
from momentbounds.adapt import ScITSM

pytestmark = pytest.mark.filterwarnings("error")

generate = runpy.run_path(Path(__file__).parents[3] / "benchmarks/tool_settings.py")["generate"]
ALL_X, ALL_Y, ALL_DOMAINS, ALL_P = generate(100, rows=20, steps=20)
SEEN = ALL_DOMAINS >= 0
X, Y, DOMAINS, P = ALL_X[SEEN], ALL_Y[SEEN], ALL_DOMAINS[SEEN], ALL_P[SEEN]


def corrected(series=X, parameters=P, **options):
    return ScITSM(**options).fit_transform(series, parameters=parameters)


def changed(array, index, value):
    copy = array.copy()
    copy[index] = value
    return copy


def test_removes_a_linear_effect_from_an_unseen_setting():
    time = np.linspace(0, 1, 12)

    def series(settings):
        a, b = np.array(settings, dtype=float).T[:, :, None]
        return np.stack([a * time + b, 5 - b * time], axis=1)

    sources = [(1, 30), (4, 30), (1, 100), (3, 50)]
    fitted = ScITSM(knots=5, alpha=0, beta=0).fit(series(sources), parameters=sources)
    left = fitted.transform(series([(9, 7)]) + 2, parameters=[(9, 7)])
    np.testing.assert_allclose(left, np.full((1, 2, 12), 2), atol=1e-9)


@pytest.mark.parametrize(
    "model", [BayesianRidge(), RandomForestRegressor(10, random_state=0), SVR()]
)
def test_pipeline_cuts_the_error_on_unseen_settings(model):
    plain = clone(model).fit(X.reshape(len(X), -1), Y).predict(ALL_X[~SEEN].reshape(-1, 40))
    with config_context(enable_metadata_routing=True):
        pipeline = make_pipeline(ScITSM(flatten=True), clone(model))
        pipeline.fit(X, Y, sample_domain=DOMAINS, parameters=P)
        adapted = pipeline.predict(ALL_X[~SEEN], parameters=ALL_P[~SEEN])
    assert np.mean((adapted - ALL_Y[~SEEN]) ** 2) < np.mean((plain - ALL_Y[~SEEN]) ** 2)


def test_grid_search_leaves_out_source_settings():
    with config_context(enable_metadata_routing=True):
        pipeline = make_pipeline(ScITSM(flatten=True), SVR())
        search = GridSearchCV(pipeline, {"scitsm__beta": [1e3, 0.01]}, cv=LeaveOneGroupOut())
        search.fit(X, Y, groups=DOMAINS, parameters=P)
    assert np.isfinite(search.cv_results_["mean_test_score"]).all()  # NaN before scikit-learn 1.8
    assert search.best_params_["scitsm__beta"] == 0.01


def test_pipeline_without_routing_fits_and_says_how_to_predict():
    pipeline = make_pipeline(ScITSM(flatten=True), SVR()).fit(X, Y, scitsm__parameters=P)
    with pytest.raises(InputError, match="enable_metadata_routing"):
        pipeline.predict(X)


def test_reads_neither_target_rows_nor_labels():
    fitted = ScITSM().fit(ALL_X, object(), sample_domain=ALL_DOMAINS, parameters=ALL_P)
    np.testing.assert_allclose(fitted.transform(X, parameters=pd.DataFrame(P)), corrected())


def test_units_and_constant_parameters_do_not_matter():
    expected = corrected(beta=1)
    converted = np.column_stack([P * [1e-200, -1e6] + [0, 273], np.full(len(P), 0.1)])
    np.testing.assert_allclose(corrected(X, converted, beta=1), expected, atol=1e-7)
    scale = np.array([[1e-9], [1e9]])
    np.testing.assert_allclose(corrected((X + 5) * scale, beta=1) / scale, expected, atol=1e-7)


def test_constant_feature_becomes_zero():
    np.testing.assert_allclose(corrected(changed(X, np.s_[:, 0], 0.1))[:, 0], 0, atol=1e-12)


def test_clone_and_pickle():
    fitted = ScITSM(knots=7).fit(X, parameters=P)
    expected = fitted.transform(X, parameters=P)
    for copy in pickle.loads(pickle.dumps(fitted)), clone(fitted).fit(X, parameters=P):
        np.testing.assert_array_equal(copy.transform(X, parameters=P), expected)
    with pytest.raises(NotFittedError):
        clone(fitted).transform(X, parameters=P)


@pytest.mark.parametrize(
    "check",
    [
        estimator_checks.check_estimator_cloneable,
        estimator_checks.check_estimator_repr,
        estimator_checks.check_no_attributes_set_in_init,
        estimator_checks.check_parameters_default_constructible,
        estimator_checks.check_do_not_raise_errors_in_init_or_set_params,
        estimator_checks.check_get_params_invariance,
        estimator_checks.check_set_params,
        estimator_checks.check_mixin_order,
        estimator_checks.check_valid_tag_types,
        estimator_checks.check_transformers_unfitted,
    ],
)
def test_scikit_learn_interface(check):
    check("ScITSM", ScITSM())


@pytest.mark.parametrize(
    ("series", "parameters", "message"),
    [
        (X[:, 0], P, "samples, features, time"),
        (X[:, :, :3], P, "4 or more time steps"),
        ([[[1, 2, 3, 4]], [[1, 2, 3]]], P, "X must be real numbers, in rows of equal length"),
        (changed(X, (7, 1, 2), np.nan), P, "row 7 of X"),
        (np.ma.masked_equal(changed(X, (8, 1, 2), -99), -99), P, "row 8 of X"),
        (X, changed(P, 3, np.inf), "row 3 of `parameters=`"),
        (X, changed(P, 25, 9), "differ within domain 1"),
        (X[:1], 1.0, "one row for each of 1"),
        (X[:0], P[:0], "samples, features, time"),
        (X, P[::20], "one row for each of 120"),
        (X, ["steel"] * 120, "real numbers"),
        (X, np.ones(120), "two or more source settings"),
        (X, None, "must give the setting"),
    ],
)
def test_bad_data(series, parameters, message):
    with pytest.raises(InputError, match=message):
        ScITSM().fit(series, sample_domain=DOMAINS, parameters=parameters)


@pytest.mark.parametrize(
    ("name", "value"),
    [("knots", 21), ("knots", 1), ("alpha", -1), ("beta", np.nan), ("gamma", 0), ("decay", 2)],
)
def test_bad_options(name, value):
    with pytest.raises(InputError, match=f"`{name}=`"):
        corrected(**{name: value})


def test_transform_refuses_other_shapes():
    fitted = ScITSM().fit(X, parameters=P)
    with pytest.raises(InputError, match=r"fit saw \(2, 20\)"):
        fitted.transform(X[:, :1], parameters=P)
    with pytest.raises(InputError, match="has 1 per series"):
        fitted.transform(X, parameters=P[:, 0])


def test_terms_match_closed_forms():
    domains = np.repeat([0, 1, -1], [2000, 4000, 4000])
    setting = np.choose(domains % 3, [0, 10, 5])
    series = np.random.default_rng(0).normal(size=(10000, 1, 4)) + setting[:, None, None]
    series[domains < 0, 0, 0] += 1  # no correction can foresee this
    y = np.where(domains[:, None] < 0, np.nan, np.zeros(2))
    predictions = np.where(domains[:, None] == 0, [0.3, 0.4], [0, 0.1])
    data = {"sample_domain": domains, "parameters": setting}
    fitted = ScITSM(beta=0).fit(series, **data)
    terms = fitted.bound_terms(series, y, predictions=predictions, **data)
    assert terms.estimates["source_error"] == pytest.approx((0.5 + 0.1) / 2)
    assert terms.estimates["t"] == 2
    assert terms.estimates["tv"] == pytest.approx(2 * norm.cdf(0.5) - 1, abs=0.04)
    assert set(terms.estimates) == set(mb.statement(terms.statement).parameters)
    assert "lower estimate" in " ".join(str(terms).split())
    assert json.loads(json.dumps(terms.to_dict()))["not_estimated"] == []


def test_terms_without_labels_or_target_are_not_estimated():
    fitted = ScITSM().fit(X, parameters=P)
    assert fitted.bound_terms(X, parameters=P).not_estimated == ("source_error", "t", "tv")
    with pytest.raises(InputError, match=r"in \[0, 1\]"):
        fitted.bound_terms(X, Y, parameters=P, predictions=Y)
    with pytest.raises(InputError, match="needs both"):
        fitted.bound_terms(X, Y, parameters=P)
    with pytest.raises(InputError, match="4 or more rows"):
        fitted.bound_terms(X, sample_domain=changed(DOMAINS, 0, -1), parameters=P)


def test_refuses_parameter_columns_in_another_order():
    frame = pd.DataFrame(P).add_prefix("p")
    model = ScITSM().fit(X, parameters=frame)
    np.testing.assert_allclose(
        model.transform(X, parameters=P), model.transform(X, parameters=frame), atol=1e-12
    )
    with pytest.raises(InputError, match=r"but fit saw \['p0', 'p1'"):
        model.transform(X, parameters=frame.iloc[:, ::-1])


def test_report_warns_against_adding_the_terms():
    terms = ScITSM().fit(X, parameters=P).bound_terms(ALL_X, None, ALL_DOMAINS, parameters=ALL_P)
    assert "sum is no bound" in " ".join(str(terms).split())


def test_a_missing_prediction_is_not_blamed_on_y():
    labels = np.full(len(X), 0.5)
    with pytest.raises(InputError, match="`predictions=` is masked, None or NaN"):
        ScITSM().fit(X, parameters=P).bound_terms(
            X, labels, parameters=P, predictions=changed(labels, 0, np.nan)
        )
