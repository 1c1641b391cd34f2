"""Fitted estimators of each kind, and what they answer.

`python tests/released/estimators.py FILE` pickles both, for later releases to load.
"""

import pickle
import sys
from pathlib import Path

import numpy as np
from sklearn.linear_model import LogisticRegression

from momentbounds import adapt

RNG = np.random.default_rng(0)
DOMAIN = np.repeat([0, -1], 40)
X = RNG.normal(size=(80, 3)) + 0.5 * (DOMAIN < 0)[:, None]
CLASSES = np.where(np.arange(80) < 60, X[:, 0] > 0, -1)
VALUES = np.where(DOMAIN < 0, np.nan, X[:, 0] + X[:, 1])
WIDTHS = np.repeat([30, 50, 70, 100], 5)
SERIES = WIDTHS[:, None, None] / 20 + RNG.normal(size=(20, 1, 12))


def fitted():
    def network(**options):
        return adapt.MANNClassifier(hidden_units=3, epochs=2, random_state=0, **options)

    known = {"d_hat": 0.02, "n": 5000, "lambda_star": 0.05, "rad_source": 0.02, "rad_target": 0.04}

    classifiers = {
        "mann": network(warm_start=True),
        "mann with mmd": network(regulariser="mmd", optimiser="adadelta"),
        "reverse": adapt.ReverseValidation(network(), {"strength": [0, 1]}, random_state=0),
        "mix": adapt.AlphaMix(LogisticRegression(), random_state=0),
        "mix with a bound": adapt.AlphaMix(LogisticRegression(), **known),
        "mix by cv": adapt.AlphaMix(LogisticRegression(), alpha="cv", random_state=0),
    }
    regressors = {
        "dipals": adapt.DIPALS(n_components=2),
        "dipals by cv": adapt.DIPALS(n_components=2, gamma="cv"),
    }
    return {
        **{name: each.fit(X, CLASSES, sample_domain=DOMAIN) for name, each in classifiers.items()},
        **{name: each.fit(X, VALUES, sample_domain=DOMAIN) for name, each in regressors.items()},
        "scitsm": adapt.ScITSM().fit(SERIES, parameters=WIDTHS),
    }


def answers(estimator):
    if isinstance(estimator, adapt.ScITSM):
        return estimator.transform(SERIES, parameters=WIDTHS)
    if isinstance(estimator, adapt.DIPALS):
        terms = estimator.bound_terms(label_range=(-9, 9)).to_dict()["estimates"]
        return np.r_[estimator.predict(X), terms["kl"]]
    return estimator.predict_proba(X)


if __name__ == "__main__":
    stored = {name: (each, answers(each).tolist()) for name, each in fitted().items()}
    Path(sys.argv[1]).write_bytes(pickle.dumps(stored, protocol=4))
