import pickle

import numpy as np
import pytest
import sklearn
from scipy import sparse
from sklearn.base import clone
from sklearn.linear_model import LogisticRegression
from sklearn.pipeline import Pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.utils.estimator_checks import parametrize_with_checks

import momentbounds as mb
from momentbounds import InputError, NumericalError
from momentbounds.adapt import MANNClassifier, NoTargetWarning

DOMAIN = np.repeat([0, -1], 200)
SOURCE, TARGET = slice(200), slice(200, None)


def shifted(seed=0):
    """Both columns tell the class in the source; in the target the second is shifted noise."""
    rng = np.random.default_rng(seed)
    y = np.arange(400) % 2
    X = rng.normal(2.0 * y[:, None] - 1, 0.5, (400, 2))
    X[TARGET, 1] = rng.normal(3, 0.5, 200)
    return X, y


X, Y = shifted()


def network(**options):
    defaults = {"hidden_units": 6, "epochs": 4, "batch_size": 64, "learning_rate": 0.2}
    return MANNClassifier(**{**defaults, "random_state": 0, **options})


def weights(model):
    return np.concatenate([array.ravel() for array in model.coefs_ + model.intercepts_])


def same(first, second):
    return np.array_equal(weights(first), weights(second))


@pytest.mark.filterwarnings("ignore::momentbounds.adapt.NoTargetWarning")
@parametrize_with_checks([network(epochs=10, batch_size=500)])
def test_scikit_learn_checks(estimator, check):
    check(estimator)


@pytest.mark.parametrize("seed", range(3))
def test_cmd_beats_the_plain_network_on_fresh_target_rows(seed):
    fresh, truth = (part[TARGET] for part in shifted(seed + 10))
    plain, adapted = (
        network(regulariser=name, epochs=30, random_state=seed).fit(*shifted(seed), DOMAIN)
        for name in (None, "cmd")
    )
    assert adapted.score(fresh, truth) > max(0.9, plain.score(fresh, truth) + 0.2)


@pytest.mark.parametrize("name", ["cmd", "coral", "mmd"])
def test_each_regulariser_shrinks_its_distance(name):
    def gap(regulariser):
        hidden = network(regulariser=regulariser, epochs=20).fit_transform(X, Y, DOMAIN)
        return float(mb.distance(hidden[SOURCE], hidden[TARGET], name))

    assert gap(name) < gap(None) / 2


@pytest.mark.parametrize("optimiser", ["sgd", "adagrad", "adadelta"])
def test_each_optimiser_learns_at_its_default_rate(optimiser):
    model = network(optimiser=optimiser, learning_rate=None, epochs=60, hidden_units=50)
    assert model.set_params(regulariser=None).fit(X, Y, DOMAIN).score(X[SOURCE], Y[SOURCE]) > 0.95


@pytest.mark.parametrize("garbage", [-1, 7, np.nan, np.inf, 0.5, None, "?"])
def test_target_labels_are_never_read(garbage):
    model = network().fit(X, [*Y[SOURCE], *[garbage] * 200], DOMAIN)
    assert same(model, network().fit(X, Y, DOMAIN))
    assert model.classes_.tolist() == [0, 1]


def test_seeds_clones_and_pickles():
    model = network().fit(X, Y, DOMAIN)
    assert same(model, clone(model).fit(X, Y, DOMAIN))
    assert not same(model, network(random_state=1).fit(X, Y, DOMAIN))
    assert np.array_equal(pickle.loads(pickle.dumps(model)).transform(X), model.transform(X))


def test_without_a_penalty_the_target_has_no_effect():
    plain = network(regulariser=None).fit(X[SOURCE], Y[SOURCE])
    assert same(plain, network(strength=0).fit(X, Y, DOMAIN))
    with pytest.warns(NoTargetWarning):
        assert same(plain, network().fit(X[SOURCE], Y[SOURCE]))


def test_sparse_rows_give_the_dense_result():
    found = network().fit(sparse.coo_array(X), Y, DOMAIN)
    np.testing.assert_allclose(weights(found), weights(network().fit(X, Y, DOMAIN)), atol=1e-4)


def test_sparse_rows_stay_sparse(monkeypatch):
    monkeypatch.setattr(sparse.csr_array, "toarray", lambda *_, **__: pytest.fail("densified"))
    assert network().fit_transform(sparse.csr_array(X), Y, DOMAIN).shape == (400, 6)


@pytest.mark.parametrize("optimiser", ["adagrad", "adadelta"])
def test_two_warm_halves_equal_one_fit(optimiser):
    halves = network(epochs=2, warm_start=True, optimiser=optimiser).fit(X, Y, DOMAIN)
    halves = pickle.loads(pickle.dumps(halves)).fit(X, Y, DOMAIN)
    assert same(halves, network(optimiser=optimiser).fit(X, Y, DOMAIN))


def test_the_regulariser_can_be_switched_on_later():
    model = network(regulariser=None, epochs=20, warm_start=True).fit(X, Y, DOMAIN)
    assert model.score(X[TARGET], Y[TARGET]) < 0.7
    model.set_params(regulariser="cmd", epochs=40).fit(X, Y, DOMAIN)
    assert model.score(X[TARGET], Y[TARGET]) > 0.9


def test_a_warm_start_refuses_another_shape():
    model = network(warm_start=True).fit(X, Y, DOMAIN)
    with pytest.raises(InputError, match="same classes"):
        model.fit(X, Y + 1, DOMAIN)
    with pytest.raises(InputError, match="hidden_units"):
        model.set_params(hidden_units=3).fit(X, Y, DOMAIN)


def test_divergence_raises_and_keeps_the_last_fit():
    model = network(warm_start=True).fit(X, Y, DOMAIN)
    before = model.predict_proba(X)
    with pytest.raises(NumericalError, match="diverged"):
        model.set_params(optimiser="sgd", learning_rate=1e30, strength=1e30).fit(X, Y, DOMAIN)
    assert np.array_equal(model.predict_proba(X), before)


@pytest.mark.parametrize(
    "option",
    [
        {"hidden_units": 0},
        {"regulariser": "dann"},
        {"strength": -1},
        {"m": 2.5},
        {"bandwidth": 0},
        {"optimiser": "adam"},
        {"learning_rate": 0},
        {"batch_size": 0},
        {"epochs": None},
    ],
)
def test_a_bad_option_is_named(option):
    with pytest.raises(InputError, match=next(iter(option))):
        network(**option).fit(X, Y, DOMAIN)


@pytest.mark.parametrize("routing", [False, True])
@pytest.mark.parametrize("after", [[], [("head", LogisticRegression())]])
def test_pipelines_pass_the_domains_on(routing, after):
    pipeline = Pipeline([("scale", StandardScaler()), ("mann", network()), *after])
    with sklearn.config_context(enable_metadata_routing=routing):
        pipeline.fit(X, Y, **{"sample_domain" if routing else "mann__sample_domain": DOMAIN})
        assert pipeline.score(X[SOURCE], Y[SOURCE]) > 0.8
    assert same(pipeline["mann"], network().fit(StandardScaler().fit_transform(X), Y, DOMAIN))


def test_domains_can_be_routed_after_the_fit_as_skada_does():
    with sklearn.config_context(enable_metadata_routing=True):
        pipeline = Pipeline([("mann", network())]).fit(X, Y, sample_domain=DOMAIN)
        for method in (pipeline.predict, pipeline.predict_proba, pipeline.transform):
            assert np.array_equal(method(X, sample_domain=DOMAIN), method(X))
        assert pipeline.score(X, Y, sample_domain=DOMAIN) == np.mean(pipeline.predict(X) == Y)


def test_the_hidden_layer_is_named_and_stays_in_the_unit_interval():
    model = network().set_output(transform="pandas").fit(X, Y, DOMAIN)
    hidden = model.transform(X * 1e6)
    assert list(hidden) == [f"mannclassifier{unit}" for unit in range(6)]
    assert (hidden.min(axis=None), hidden.max(axis=None)) == (0, 1)
    assert isinstance(model.predict_proba(X), np.ndarray)
