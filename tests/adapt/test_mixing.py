import pickle
import runpy
import sys
from pathlib import Path
from types import SimpleNamespace
from unittest.mock import patch

import numpy as np
import pandas as pd
import pytest
from scipy import sparse
from sklearn import clone, config_context
from sklearn.dummy import DummyRegressor
from sklearn.ensemble import RandomForestClassifier
from sklearn.feature_extraction.text import CountVectorizer
from sklearn.linear_model import LogisticRegression, Ridge
from sklearn.model_selection import GridSearchCV, KFold
from sklearn.neighbors import KNeighborsClassifier
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.tree import DecisionTreeClassifier
from sklearn.utils.estimator_checks import check_estimator

from momentbounds import InputError
from momentbounds.adapt import AlphaMix, NoTargetWarning

X = np.random.default_rng(0).normal(size=(300, 4))
REAL = X @ [1, -1, 0.5, 0] + 0.3 * np.random.default_rng(1).normal(size=300)
CLASSES = (REAL > 0).astype(int)
DOMAIN = np.repeat([1, -1], [240, 60])
TARGET = DOMAIN < 0
BLANK = np.arange(300) >= 270
GIVEN = {"d_hat": 0.02, "n": 5000, "lambda_star": 0.05, "rad_source": 0.02, "rad_target": 0.04}


def fit(estimator, y, x=X, **options):
    return AlphaMix(estimator, random_state=0, **options).fit(x, y, sample_domain=DOMAIN)


@pytest.mark.parametrize(("alpha", "rows"), [(0, ~TARGET), (1, TARGET), (0.2, slice(None))])
@pytest.mark.parametrize(
    "model",
    [
        make_pipeline(StandardScaler(), LogisticRegression(C=0.1)),
        RandomForestClassifier(3, random_state=5),
    ],
)
def test_special_weights_give_the_plain_fits(model, alpha, rows):
    plain = clone(model).fit(X[rows], CLASSES[rows])
    assert fit(model, CLASSES, alpha=alpha).predict_proba(X) == pytest.approx(
        plain.predict_proba(X)
    )


def test_alpha_is_the_targets_weight():
    assert fit(DummyRegressor(), TARGET * 1.0, alpha=0.7).predict(X[:1]) == pytest.approx(0.7)


@pytest.mark.parametrize("routing", [False, True])
def test_the_penalty_counts_as_on_the_effective_rows(routing):
    s, t, effective = X[~TARGET], X[TARGET], 1 / (0.7**2 / 60 + 0.3**2 / 240)
    gram = 0.7 * t.T @ t / 60 + 0.3 * s.T @ s / 240 + 50 / effective * np.eye(4)
    moment = 0.7 * t.T @ REAL[TARGET] / 60 + 0.3 * s.T @ REAL[~TARGET] / 240
    with config_context(enable_metadata_routing=routing):
        mix = fit(make_pipeline(make_pipeline(Ridge(50, fit_intercept=False))), REAL, alpha=0.7)
    assert mix.predict(X) == pytest.approx(X @ np.linalg.solve(gram, moment))


def test_alpha_minimises_the_theorem_written_out_by_hand():
    a = np.linspace(0, 1, 100_001)
    deviation = np.sqrt(np.log(40) * (a**2 / 60 + (1 - a) ** 2 / 240) / 2)
    shift = 0.02 + np.sqrt(np.log(20) / 5000) + 0.05
    curve = 0.01 + 2 * (2 * a * 0.04 + 2 * (1 - a) * 0.02 + deviation) + 2 * (1 - a) * shift
    mix = pickle.loads(pickle.dumps(fit(LogisticRegression(), CLASSES, best_risk=0.01, **GIVEN)))
    assert 0.2 < mix.alpha_ < 1
    assert mix.alpha_ == pytest.approx(a[curve.argmin()], abs=1e-4)
    assert mix.bound_.value == pytest.approx(curve.min(), rel=1e-4)
    assert mix.estimated_ == ()


@pytest.mark.parametrize("left_out", GIVEN)
def test_an_estimate_never_enters_a_bound(left_out):
    mix = fit(LogisticRegression(), CLASSES, **GIVEN | {left_out: None})
    assert (mix.bound_, mix.estimated_) == (None, (left_out,))


def test_a_regressors_bound_needs_a_given_loss_range_up_to_one():
    assert fit(Ridge(), REAL, **GIVEN).bound_ is None
    assert fit(Ridge(), REAL, loss_range=2, **GIVEN).bound_ is None
    assert "min(|error|, R)" in fit(Ridge(), REAL, loss_range=1, **GIVEN).bound_.assumptions[-1]


def test_the_default_drops_a_source_with_opposite_labels_and_keeps_a_like_one():
    assert fit(LogisticRegression(), np.where(TARGET, 1 - CLASSES, CLASSES)).alpha_ == 1
    assert fit(LogisticRegression(), np.where(np.arange(300) < 250, CLASSES, -1)).alpha_ < 0.5


def test_cross_validation_finds_when_the_source_helps_and_gives_no_bound():
    opposite = fit(Ridge(), np.where(TARGET, -REAL, REAL), alpha="cv", loss_range=1, **GIVEN)
    assert (opposite.alpha_, opposite.bound_) == (1, None)
    assert fit(Ridge(), np.where(np.arange(300) < 246, REAL, np.nan), alpha="cv").alpha_ < 0.8


def test_estimates_against_known_values():
    # A full tree fits any labels, so its complexity is 1/2; opposite labels make lambda 1.
    mix = fit(DecisionTreeClassifier(), CLASSES)
    assert mix.inputs_["rad_source"] == pytest.approx(0.5, abs=0.03)
    opposite = fit(LogisticRegression(), np.where(TARGET, 1 - CLASSES, CLASSES))
    assert opposite.inputs_["lambda_star"] == pytest.approx(1, abs=0.2)
    near, far = (fit(Ridge(), REAL, X + shift * TARGET[:, None]) for shift in (0, 10))
    assert far.inputs_["d_hat"] > 5 * near.inputs_["d_hat"]


def test_the_labels_unit_does_not_move_alpha():
    y = np.where(np.arange(300) < 246, REAL, np.nan)
    small, large = fit(Ridge(), y), fit(Ridge(), 1000 * y)
    assert 0 < small.alpha_ < 1
    assert large.alpha_ == pytest.approx(small.alpha_)


def test_a_seed_fixes_the_estimates_and_the_model():
    first, second = (fit(DecisionTreeClassifier(max_features=1), CLASSES) for _ in range(2))
    assert first.inputs_ == second.inputs_
    assert (first.predict(-X) == second.predict(-X)).all()


WORDS = np.array(["no", "yes"])[CLASSES]


@pytest.mark.parametrize(
    "y",
    [
        np.where(BLANK, -1, CLASSES),
        np.where(BLANK, np.nan, CLASSES),
        np.where(BLANK, np.nan, 2 * CLASSES - 1),
        np.where(BLANK, "-1", WORDS),
        [None if blank else word for blank, word in zip(BLANK, WORDS, strict=True)],
        pd.Series(WORDS, dtype="string").mask(BLANK),
        pd.Series(CLASSES, dtype="Int64").mask(BLANK),
    ],
)
def test_ways_to_mark_unlabelled_rows(y):
    mix = fit(LogisticRegression(), y, alpha=1)
    plain = LogisticRegression().fit(X[240:270], CLASSES[240:270])
    assert mix.predict_proba(X) == pytest.approx(plain.predict_proba(X))
    assert mix.score(X, y, sample_domain=DOMAIN) == plain.score(X[240:270], CLASSES[240:270])


@pytest.mark.parametrize(
    ("model", "y", "options"),
    [
        (LogisticRegression(), 2 * CLASSES - 1, {}),
        (LogisticRegression(), np.where(BLANK, -1, 1), {}),
        (LogisticRegression(), np.where(BLANK, -1, CLASSES), {"unlabelled": None}),
        (Ridge(), np.where(BLANK, -1, REAL), {"unlabelled": None}),
        (Ridge(), np.append(REAL[:-1], -1), {}),
        (Ridge(), REAL.round(), {}),
    ],
)
def test_a_true_minus_one_is_kept(model, y, options):
    assert fit(model, y, alpha=0.5, **options).inputs_["m_target"] == 60


@pytest.mark.parametrize(
    ("y", "options", "message"),
    [
        (np.where(TARGET, -1, 2 * CLASSES - 1), {}, "also a source class"),
        (2 * CLASSES - 1, {"unlabelled": -1}, "a source row has the label"),
        (np.where(TARGET, -1, CLASSES), {}, "no target row has a label"),
        (np.where(np.arange(300) < 242, CLASSES, -1), {}, "3 labelled rows"),
        (CLASSES, {"alpha": 1.5}, "alpha="),
        (CLASSES, {"alpha": "best"}, "choose from bound"),
        (CLASSES, {"d_hat": -1}, "d_hat="),
        (CLASSES, {"loss_range": 0.5}, "must be 1"),
        (CLASSES, {"estimator": KNeighborsClassifier()}, "must take sample_weight"),
        (CLASSES, {"estimator": StandardScaler()}, "classifier or a regressor"),
    ],
)
def test_bad_input(y, options, message):
    with pytest.raises(InputError, match=message):
        fit(y=y, **{"estimator": LogisticRegression()} | options)


def test_without_a_target_it_warns_and_fits_the_source():
    with pytest.warns(NoTargetWarning):
        assert AlphaMix(Ridge(), alpha=0.5).fit(X, REAL).alpha_ == 0


def test_frames_sparse_rows_and_text():
    expected = fit(Ridge(), REAL).predict(X)
    frame = pd.DataFrame(X, columns=list("abcd"), index=np.arange(300)[::-1])
    for table in frame, sparse.coo_array(X):
        assert fit(Ridge(), REAL, table).predict(table) == pytest.approx(expected, abs=1e-3)
    text = fit(make_pipeline(CountVectorizer(), LogisticRegression()), CLASSES, list(WORDS))
    assert list(text.predict(["yes", "no"])) == [1, 0]


def test_a_search_over_a_pipeline_scores_on_the_target():
    pipeline = make_pipeline(StandardScaler(), AlphaMix(LogisticRegression()))
    search = GridSearchCV(
        pipeline, {"alphamix__alpha": [0, 1]}, cv=KFold(2, shuffle=True, random_state=0)
    )
    with config_context(enable_metadata_routing=True):
        search.fit(X, np.where(TARGET, 1 - CLASSES, CLASSES), sample_domain=DOMAIN)
    assert search.best_params_ == {"alphamix__alpha": 1}


@pytest.mark.filterwarnings("ignore")
@pytest.mark.parametrize("model", [LogisticRegression(), Ridge()])
def test_scikit_learns_checks(model):
    results = check_estimator(AlphaMix(model), on_fail=None)
    assert [(r["check_name"], r["exception"]) for r in results if r["status"] == "failed"] == []


def test_the_bound_covers_a_model_that_is_no_minimiser():
    # The labels are a threshold on one column, yet this tree may not split and errs on half.
    labels = (X[:, 0] > 0).astype(int)
    stump = DecisionTreeClassifier(max_depth=1, min_impurity_decrease=1)
    bound = fit(stump, labels, alpha=0.2, best_risk=0, **GIVEN).bound_
    assert bound.term("excess training loss").value > 0
    margin = sum(term.value for term in bound.terms[:-1])
    assert bound.value == pytest.approx(np.bincount(labels).min() / 300 + margin / 2, rel=1e-4)


def test_a_missing_source_label_does_not_become_a_class():
    labels = np.array(["no", "yes"], dtype=object)[CLASSES]
    labels[0] = np.nan
    with pytest.raises(InputError, match="NaN in a source row"):
        fit(LogisticRegression(), labels, alpha=0.5)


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
