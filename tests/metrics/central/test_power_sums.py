import numpy as np
import pytest

from momentbounds.metrics import central as module

LAYOUTS = {"C": np.ascontiguousarray, "F": np.asfortranarray, "strided": lambda x: x[::-2, ::2]}


@pytest.mark.parametrize("shape", [(1, 1), (70_001, 1), (20_011, 3), (3001, 70), (41, 4099)])
@pytest.mark.parametrize("layout", LAYOUTS)
@pytest.mark.parametrize(("m", "dtype"), [(1, "f8"), (5, "f4"), (6, "f8")])
def test_every_tiling_gives_the_plain_sums(shape, layout, m, dtype, monkeypatch):
    monkeypatch.setattr(module, "_CELLS_PER_THREAD", 1000)
    rng = np.random.default_rng(0)
    rows = LAYOUTS[layout](rng.random(shape, dtype))
    shift, unit = -rng.random(rows.shape[1]), 1 + rng.random(rows.shape[1])
    expected = np.cumprod([(rows - shift) / unit] * m, axis=0).sum(axis=1)
    np.testing.assert_allclose(module.power_sums(rows, shift, m, unit), expected, rtol=1e-12)
