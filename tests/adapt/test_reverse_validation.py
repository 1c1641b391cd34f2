import pickle
from typing import ClassVar

import numpy as np
import pandas as pd
import pytest
import sklearn
from scipy import sparse
from sklearn.base import BaseEstimator, ClassifierMixin, clone
from sklearn.exceptions import FitFailedWarning, NotFittedError
from sklearn.linear_model import LogisticRegression, Ridge
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.utils import estimator_checks

from momentbounds import InputError, NumericalError
from momentbounds.adapt import MANNClassifier, ReverseValidation

DOMAIN = np.repeat([0, -1], 200)
Y = np.arange(400) % 2
X = np.random.default_rng(0).normal(2.0 * Y[:, None] - 1, 0.5, (400, 2))
X[200:, 1] = np.random.default_rng(1).normal(3, 0.5, 200)
NETWORK = MANNClassifier(hidden_units=6, epochs=3, batch_size=100, learning_rate=0.3)
GRID = {"strength": [0, 1]}


def search(estimator=NETWORK, grid=GRID, **options):
    return ReverseValidation(estimator, grid, random_state=0, **options)


class Recorder(ClassifierMixin, BaseEstimator):
    """Takes row numbers as features, and predicts whether they leave a remainder."""

    calls: ClassVar = []

    def __init__(self, divisor=2):
        self.divisor = divisor

    def fit(self, X, y, sample_domain=None):
        self.calls.append((X[:, 0], y, sample_domain))
        return self

    def predict(self, X):
        return (X[:, 0] % self.divisor > 0).astype(int)


def test_the_reverse_fit_swaps_the_domains_and_learns_the_guesses():
    Recorder.calls.clear()
    found = search(Recorder(), {"divisor": [3]}).fit(np.arange(400)[:, None], Y, DOMAIN)
    (rows, y, domains), (back_rows, back_y, back_domains), refit = Recorder.calls
    assert np.array_equal(rows, back_rows)
    assert np.bincount(y + 1).tolist() == [180, 90, 90]
    assert np.array_equal(y, np.where(rows < 200, rows % 2, -1))
    assert np.array_equal(back_y, np.where(rows < 200, -1, rows % 3 > 0))
    assert np.array_equal(domains >= 0, back_domains < 0)
    held = np.setdiff1d(range(200), rows)
    assert found.reverse_risks_.tolist() == [np.mean((held % 3 > 0) != held % 2)]
    assert np.array_equal(refit[1], np.where(DOMAIN < 0, -1, Y))


def test_guesses_of_one_class_score_as_a_constant_and_the_first_wins_a_tie():
    found = search(Recorder(), {"divisor": [1, 2, -2, 2]}).fit(np.arange(400)[:, None], Y, DOMAIN)
    assert found.reverse_risks_.tolist() == [0.5, 0, 0.5, 0]
    assert (found.best_index_, found.best_params_) == (1, {"divisor": 2})
    assert not hasattr(found, "transform")


def test_it_chooses_to_adapt_under_a_shift():
    found = search(clone(NETWORK).set_params(epochs=40)).fit(X, Y, DOMAIN)
    assert found.best_params_ == {"strength": 1}
    assert found.score(X[200:], Y[200:]) > 0.9
    for method in ("predict", "predict_proba", "transform"):
        copy = pickle.loads(pickle.dumps(found))
        assert np.array_equal(getattr(copy, method)(X), getattr(found.best_estimator_, method)(X))


@pytest.mark.parametrize("garbage", [np.nan, "?", 1])
def test_target_labels_are_never_read_and_the_seed_fixes_everything(garbage):
    clean = search().fit(X, Y, DOMAIN)
    dirty = clone(clean).fit(X, [*Y[:200], *[garbage] * 200], DOMAIN)
    assert np.array_equal(clean.reverse_risks_, dirty.reverse_risks_)
    assert np.array_equal(clean.transform(X), dirty.transform(X))


@pytest.mark.parametrize("layout", [pd.DataFrame, sparse.coo_matrix, np.ndarray.tolist])
def test_other_containers_and_text_labels(layout):
    names = np.array(["no", "yes"])
    found = search().fit(layout(X), names[Y], DOMAIN).predict(layout(X))
    assert np.array_equal(found, names[search().fit(X, Y, DOMAIN).predict(X)])


@pytest.mark.parametrize("routing", [False, True])
@pytest.mark.filterwarnings("error")
def test_around_and_inside_a_pipeline(routing):
    around = search(make_pipeline("passthrough", NETWORK), {"mannclassifier__strength": [0, 1]})
    inside = make_pipeline(StandardScaler(with_mean=False, with_std=False), search())
    keyword = "sample_domain" if routing else "reversevalidation__sample_domain"
    expected = search().fit(X, Y, DOMAIN).predict_proba(X)
    with sklearn.config_context(enable_metadata_routing=routing):
        assert np.array_equal(around.fit(X, Y, DOMAIN).predict_proba(X), expected)
        assert np.array_equal(inside.fit(X, Y, **{keyword: DOMAIN}).predict_proba(X), expected)


def test_a_diverging_candidate_is_passed_over():
    wild = {"optimiser": ["sgd"], "learning_rate": [1e300]}
    with pytest.warns(FitFailedWarning, match="diverged"):
        found = search(grid=[wild, {}]).fit(X, Y, DOMAIN)
    assert (found.reverse_risks_[0], found.best_params_) == (np.inf, {})
    with pytest.warns(FitFailedWarning), pytest.raises(NumericalError, match="every candidate"):
        search(grid=wild).fit(X, Y, DOMAIN)


@pytest.mark.parametrize(
    ("model", "domains", "message"),
    [
        (search(), None, "negative"),
        (search(validation_fraction=1), DOMAIN, "validation_fraction"),
        (search(grid=[]), DOMAIN, "no candidates"),
        (search(Ridge(), {}), DOMAIN, "needs a classifier"),
        (search(LogisticRegression(), {}), DOMAIN, "must take sample_domain"),
        (search(), [0, 0] + [-1] * 398, "held out"),
    ],
)
def test_refusals(model, domains, message):
    with pytest.raises(InputError, match=message):
        model.fit(X, Y, domains)
    with pytest.raises(NotFittedError):
        model.predict(X)


# The other checks call fit without target rows, which a search refuses.
@pytest.mark.parametrize(
    "check",
    [
        estimator_checks.check_estimator_cloneable,
        estimator_checks.check_estimator_repr,
        estimator_checks.check_estimators_unfitted,
        estimator_checks.check_no_attributes_set_in_init,
        estimator_checks.check_get_params_invariance,
        estimator_checks.check_set_params,
        estimator_checks.check_mixin_order,
        estimator_checks.check_valid_tag_types,
    ],
)
def test_scikit_learn_checks(check):
    check("ReverseValidation", search())


def test_column_names_are_kept():
    fitted = search().fit(pd.DataFrame(X, columns=["a", "b"]), Y, sample_domain=DOMAIN)
    assert list(fitted.feature_names_in_) == ["a", "b"]
