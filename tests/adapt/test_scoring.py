import numpy as np
import pytest
from sklearn.linear_model import Ridge

from momentbounds import InputError
from momentbounds.adapt import (
    DIPALS,
    AlphaMix,
    MANNClassifier,
    NoTargetWarning,
    ReverseValidation,
    ScITSM,
)

X = np.random.default_rng(0).normal(size=(60, 3))
DOMAIN = np.repeat([0, -1], 30)
TARGET = DOMAIN < 0
CLASSES, VALUES = (X[:, 0] > 0).astype(int), X[:, 0] + X[:, 1] ** 2
NETWORK = MANNClassifier(hidden_units=3, epochs=3, learning_rate=0.3, random_state=0)
BLANKS = {
    "minus one": lambda y, rows: np.where(rows, -1, y),
    "nan": lambda y, rows: np.where(rows, np.nan, y),
    "none": lambda y, rows: np.where(rows, None, y).tolist(),
    "mask": np.ma.masked_array,
}


@pytest.mark.parametrize("blank", BLANKS.values(), ids=BLANKS)
@pytest.mark.parametrize("model", [NETWORK, ReverseValidation(NETWORK, {}, random_state=0)])
def test_classifiers_score_the_labelled_rows(model, blank):
    right = model.fit(X, blank(CLASSES, TARGET), DOMAIN).predict(X) == CLASSES
    with pytest.warns(NoTargetWarning, match="score on the source"):
        assert model.score(X, blank(CLASSES, TARGET), DOMAIN) == right[:30].mean()
    partly, weights = blank(CLASSES, np.arange(60) >= 40), np.arange(60)
    assert model.score(X, partly, DOMAIN, sample_weight=weights) == pytest.approx(
        np.average(right[:40], weights=weights[:40])
    )
    with pytest.raises(InputError, match="no labelled row"):
        model.score(X, blank(CLASSES, np.ones(60, dtype=bool)))


def test_minus_one_as_a_class_is_scored_unless_it_fills_the_target():
    signs = 2 * CLASSES - 1
    model = NETWORK.fit(X, signs, DOMAIN)
    assert model.score(X, signs, DOMAIN) == np.mean(model.predict(X) == signs)
    with pytest.raises(InputError, match="also a class"):
        model.score(X, np.where(TARGET, -1, signs), DOMAIN)


def r_squared(truth, predictions):
    return 1 - np.mean((truth - predictions) ** 2) / truth.var()


@pytest.mark.parametrize("blank", BLANKS.values(), ids=BLANKS)
def test_dipals_scores_the_labelled_rows(blank):
    model = DIPALS().fit(X, blank(VALUES, TARGET), DOMAIN)
    with pytest.warns(NoTargetWarning):
        score = model.score(X, blank(VALUES, TARGET), DOMAIN)
    assert score == pytest.approx(r_squared(VALUES[:30], model.predict(X, DOMAIN)[:30]))


def test_minus_one_among_real_values_is_a_label():
    y = np.append(VALUES[:-1], -1)
    model = DIPALS().fit(X, y, DOMAIN)
    assert model.score(X, y, DOMAIN) == pytest.approx(r_squared(y, model.predict(X, DOMAIN)))


def test_masked_labels_do_not_shrink_the_mixing_bound():
    known = dict.fromkeys(("d_hat", "lambda_star", "rad_source", "rad_target", "best_risk"), 0.0)
    masked, plain = (
        AlphaMix(Ridge(), alpha=0.5, n=10**6, loss_range=0.1, **known).fit(
            X, BLANKS[way](VALUES, np.arange(60) >= 35), sample_domain=DOMAIN
        )
        for way in ("mask", "nan")
    )
    assert masked.inputs_["m_target"] == 5
    assert masked.bound_.total == plain.bound_.total


def test_text_is_no_flag():
    with pytest.raises(InputError, match="`flatten=` must be True or False"):
        ScITSM(flatten="no").fit(X.reshape(12, 3, 5), parameters=np.arange(12) % 2)
    with pytest.raises(InputError, match="`warm_start=` must be True or False"):
        MANNClassifier(warm_start="no").fit(X, CLASSES, DOMAIN)


def test_ragged_input_to_the_bound_terms_is_named():
    with pytest.raises(InputError, match="`label_range=`"):
        DIPALS().fit(X, VALUES, DOMAIN).bound_terms(label_range=(-9, [1, 9]))
    series, settings = X.reshape(12, 3, 5), np.arange(12) % 2
    model = ScITSM().fit(series, parameters=settings)
    with pytest.raises(InputError, match="y needs equally many"):
        model.bound_terms(series, [[0, 1]] * 11 + [[0]], parameters=settings, predictions=[0] * 12)


def test_a_regressor_takes_no_placeholder_for_a_label():
    partly, once = np.where(np.arange(60) >= 45, -1, VALUES), np.append(VALUES[:-1] ** 2, -1)
    for y in partly, once:
        with pytest.raises(InputError, match="looks like a placeholder"):
            AlphaMix(Ridge()).fit(X, y, sample_domain=DOMAIN)
        for domains in DOMAIN, None:
            with pytest.raises(InputError, match="looks like a placeholder"):
                DIPALS().fit(X, y, DOMAIN).score(X, y, domains)


@pytest.mark.parametrize("model", [NETWORK, DIPALS(), AlphaMix(Ridge())])
def test_placeholders_are_not_learnt_when_the_domains_are_forgotten(model):
    y = np.where(TARGET, -1, CLASSES)
    with pytest.raises(InputError, match="no `sample_domain=`"):
        model.fit(X, y)
    with pytest.warns(NoTargetWarning):
        model.fit(X, y, sample_domain=np.zeros(60))
