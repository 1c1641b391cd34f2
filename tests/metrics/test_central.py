"""The kernels of the CMD: its tiled sums, and the gradient that trains the network."""

import numpy as np
import pytest
from scipy.optimize import approx_fprime

import momentbounds as mb
from momentbounds.metrics import central

RNG = np.random.default_rng(0)
X, Y = RNG.random((7, 3)), RNG.beta(2, 5, (5, 3))


@pytest.mark.parametrize("m", [1, 2, 5])
def test_against_finite_differences(m):
    def loss(cells):
        rows = cells.reshape(-1, 3)
        return mb.cmd(rows[:7], rows[7:], m=m)

    cells = np.vstack([X, Y]).ravel()
    value, *gradients = central.cmd_with_gradient(X, Y, m)
    assert value == pytest.approx(loss(cells), rel=1e-13)
    assert np.vstack(gradients).ravel() == pytest.approx(approx_fprime(cells, loss), abs=1e-5)


def test_float32_keeps_its_type_and_survives_an_offset():
    x, y = (X + 1000).astype("f4"), (Y + 1000).astype("f4")
    value, dx, dy = central.cmd_with_gradient(x, y)
    assert dx.dtype == dy.dtype == np.float32
    assert value == pytest.approx(mb.cmd(x, y), rel=1e-6)
    assert dx == pytest.approx(
        central.cmd_with_gradient(x.astype("f8"), y.astype("f8"))[1], abs=1e-6
    )


def test_a_batch_against_itself():
    value, dx, dy = central.cmd_with_gradient(X, X.copy())
    assert (value, dx.any(), dy.any()) == (0, False, False)


LAYOUTS = {"C": np.ascontiguousarray, "F": np.asfortranarray, "strided": lambda x: x[::-2, ::2]}


@pytest.mark.parametrize("shape", [(1, 1), (70_001, 1), (20_011, 3), (3001, 70), (41, 4099)])
@pytest.mark.parametrize("layout", LAYOUTS)
@pytest.mark.parametrize(("m", "dtype"), [(1, "f8"), (5, "f4"), (6, "f8")])
def test_every_tiling_gives_the_plain_sums(shape, layout, m, dtype, monkeypatch):
    monkeypatch.setattr(central, "_CELLS_PER_THREAD", 1000)
    rng = np.random.default_rng(0)
    rows = LAYOUTS[layout](rng.random(shape, dtype))
    shift, unit = -rng.random(rows.shape[1]), 1 + rng.random(rows.shape[1])
    expected = np.cumprod([(rows - shift) / unit] * m, axis=0).sum(axis=1)
    np.testing.assert_allclose(central._power_sums(rows, shift, m, unit), expected, rtol=1e-12)
