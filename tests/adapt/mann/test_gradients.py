from functools import partial

import numpy as np
import pytest
from scipy import sparse
from scipy.optimize import approx_fprime
from scipy.special import expit, log_softmax

import momentbounds as mb
from momentbounds.adapt.mann.network import (
    Weights,
    coral_with_gradient,
    gradient,
    median_distance,
    mmd_with_gradient,
)
from momentbounds.adapt.mann.training import OPTIMISERS
from momentbounds.metrics.central import cmd_with_gradient

# Each penalty of training, beside the package's public route to the same number.
PENALTIES = {
    "cmd": (partial(cmd_with_gradient, m=5), partial(mb.cmd, m=5, support=(0, 1))),
    "coral": (coral_with_gradient, lambda x, y: mb.distance(x, y, "coral")),
    "mmd": (
        partial(mmd_with_gradient, bandwidth=0.7),
        lambda x, y: mb.distance(x, y, "mmd", bandwidth=0.7),
    ),
}


def batches():
    rng = np.random.default_rng(0)
    return rng.random((30, 4)), rng.random((21, 4)) ** 2


@pytest.mark.parametrize("name", PENALTIES)
def test_penalties_equal_the_public_distances(name):
    penalty, public = PENALTIES[name]
    assert penalty(*batches())[0] == pytest.approx(float(public(*batches())), rel=1e-10)


@pytest.mark.parametrize("name", PENALTIES)
def test_single_precision_agrees_with_double(name):
    penalty = PENALTIES[name][0]
    singles = penalty(*(batch.astype(np.float32) for batch in batches()))
    assert singles[1].dtype == singles[2].dtype == np.float32
    for single, double in zip(singles, penalty(*batches()), strict=True):
        np.testing.assert_allclose(single, double, atol=1e-6)


@pytest.mark.parametrize("name", PENALTIES)
def test_equal_batches_have_no_gradient(name):
    x = batches()[0]
    for part in PENALTIES[name][0](x, x.copy()):
        assert not np.any(part)


@pytest.mark.parametrize("layout", [np.asarray, sparse.csr_array])
@pytest.mark.parametrize("name", [*PENALTIES, None])
def test_gradients_match_finite_differences(name, layout):
    rng = np.random.default_rng(1)
    penalty = name and PENALTIES[name][0]
    rows, labels = rng.normal(size=(16 if name else 9, 5)), rng.integers(3, size=9)
    weights = Weights(*(rng.normal(size=shape) for shape in [(5, 4), 4, (4, 3), 3]))

    def objective(flat, field):
        w = weights._replace(**{field: flat.reshape(getattr(weights, field).shape)})
        hidden = expit(rows @ w.hidden + w.hidden_bias)
        logs = log_softmax(hidden[:9] @ w.output + w.output_bias, axis=1)
        distance = penalty(hidden[:9], hidden[9:])[0] if name else 0
        return 1.7 * distance - logs[range(9), labels].mean()

    analytic = gradient(weights, layout(rows), labels, penalty, 1.7)
    for field, weight, found in zip(Weights._fields, weights, analytic, strict=True):
        sides = [approx_fprime(weight.ravel(), objective, step, field) for step in (1e-5, -1e-5)]
        np.testing.assert_allclose(found.ravel(), np.mean(sides, axis=0), atol=1e-8)


def test_the_default_bandwidth_is_the_median_distance():
    x, y = np.array([[0.0], [1.0]]), np.array([[4.0]])
    assert mmd_with_gradient(x, y, None)[0] == pytest.approx(mmd_with_gradient(x, y, 3.0)[0])
    assert median_distance(np.array([[0.0]] * 9 + [[2.0]])) == 2
    assert median_distance(np.zeros((3, 2))) == 1


def steps(name, gradients):
    state = [np.zeros(1) for _ in range(OPTIMISERS[name].accumulators)]
    arrays = [np.array([value]) for value in gradients]
    for array in arrays:
        OPTIMISERS[name].rescale(array, *state)
    return np.concatenate(arrays)


def test_update_rules_by_hand():
    assert steps("sgd", [3.0, -4.0]) == pytest.approx([3, -4])
    assert steps("adagrad", [3.0, -4.0]) == pytest.approx([1, -4 / 5])
    first = 3 * np.sqrt(1e-6 / (0.45 + 1e-6))
    second = -4 * np.sqrt((0.05 * first**2 + 1e-6) / (0.95 * 0.45 + 0.8 + 1e-6))
    assert steps("adadelta", [3.0, -4.0]) == pytest.approx([first, second])
