from functools import partial

import numpy as np
import pytest
from scipy.optimize import approx_fprime

import momentbounds as mb

jax = pytest.importorskip("jax")

X, Y = np.random.default_rng(0).random((2, 7, 3), "f4") + np.float32(1000)


@pytest.mark.parametrize("options", [{}, {"cross_moments": True, "support": [(0, 1.5)] * 3}])
def test_value_and_gradient_under_jit(options):
    loss = partial(mb.cmd, **options)
    step = jax.jit(jax.value_and_grad(loss))
    value, gradient = step(X, Y)
    assert isinstance(value, jax.Array)
    assert float(value) == pytest.approx(loss(X, Y), rel=1e-5)
    slopes = approx_fprime(X.astype("f8").ravel(), lambda x: loss(x.reshape(X.shape), Y), 1e-7)
    assert np.ravel(gradient) == pytest.approx(slopes, abs=1e-4)
    value, gradient = step(X, X)
    assert value == 0
    assert not np.any(gradient)


@pytest.mark.parametrize("dtype", ["float16", "bfloat16"])
def test_half_precision_is_kept(dtype):
    x = jax.ShapeDtypeStruct((4, 2), dtype)
    assert jax.eval_shape(mb.cmd, x, x).dtype == dtype
