import json

import numpy as np
import pytest

from momentbounds.core.errors import ImpossibleMomentsError, InputError
from momentbounds.maxent.fit import fit_maxent, fit_maxent_batch


def beta_rows(count, m):
    a, b = np.random.default_rng(0).uniform(0.5, 8, (2, count, 1))
    return np.cumprod((a + np.arange(m)) / (a + b + np.arange(m)), axis=1)


def test_rows_have_their_moments_across_blocks():
    rows = beta_rows(2500, 5)
    batch = fit_maxent_batch(rows)
    assert batch.ok.all()
    assert batch.residual.max() < 1e-11
    t, weights = np.polynomial.legendre.leggauss(200)
    x = (t + 1) / 2
    for index in 0, 1040, 1041, -1:
        found = (weights / 2 * batch[index].pdf(x)) @ x[:, None] ** np.arange(1, 6)
        np.testing.assert_allclose(found, rows[index], atol=1e-12)


@pytest.mark.parametrize(
    ("basis", "support", "rows"),
    [
        ("raw", (0, 1), beta_rows(3, 12)),
        ("raw", (-1, 3), [[1, 2], ["1/2", "3/4"]]),
        ("central", (990, 1040), [[1010.0, 40.0, 30.0], [1000.0, 9.0, 0.0]]),
        ("legendre", (2, 3), [[0.1], [1.73]]),
    ],
)
def test_batch_agrees_with_single_fits(basis, support, rows):
    batch = fit_maxent_batch(rows, basis=basis, support=support)
    for row, density in zip(rows, batch, strict=True):
        assert density.l1(fit_maxent(row, basis=basis, support=support)) < 1e-9


def test_bad_rows_have_their_own_status_and_spoil_nothing():
    rows = [[0.5, 0.3], [0.5, 0.2], [np.nan, 0.3], [0.5, 0.250001], [0.5, 0.25], ["x", 1]]
    batch = fit_maxent_batch(rows)
    assert batch.status.tolist() == ["ok", "impossible", "invalid", "ok", "impossible", "invalid"]
    assert np.isnan(batch.coefficients[~batch.ok]).all()
    assert batch[0].std() == pytest.approx(0.05**0.5)
    assert batch[3].std() == pytest.approx(0.001)
    with pytest.raises(ImpossibleMomentsError, match=r"row 1: .*negative variance"):
        batch[1]
    with pytest.raises(InputError, match="row 2: moment 1"):
        batch[2]
    assert "impossible" in str(batch)
    assert json.loads(json.dumps(batch.to_dict(), allow_nan=False))["status"][1] == "impossible"


def test_shapes():
    assert len(fit_maxent_batch(np.empty((0, 3)))) == 0
    with pytest.raises(InputError, match="n rows"):
        fit_maxent_batch([0.5, 0.3])
