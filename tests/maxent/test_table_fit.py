import numpy as np
import pytest

from momentbounds import ImpossibleMomentsError, InputError, fit


def write(tmp_path, **columns):
    path = tmp_path / "table.csv"
    rows = (",".join(map(str, row)) for row in zip(*columns.values(), strict=True))
    path.write_text("\n".join([",".join(columns), *rows]))
    return path


def test_columns_are_fitted_in_their_own_units(tmp_path):
    rng = np.random.default_rng(0)
    pressure, cost = rng.normal(1013, 6, 2000), rng.lognormal(0, 1.5, 2000)
    result = fit(write(tmp_path, site=["a"] * 2000, pressure=pressure, cost=cost))
    for name, values in ("pressure", pressure), ("cost", cost):
        assert result[name].support == (values.min(), values.max())
        assert result[name].mean() == pytest.approx(values.mean(), rel=1e-8)
        assert result[name].std() == pytest.approx(values.std(), rel=1e-8)
    assert "2,000 rows" in str(result)
    assert "left out site" in str(result)


@pytest.mark.parametrize("support", [None, (0, 1)])
def test_constant_column_is_refused_by_name(tmp_path, support):
    path = write(tmp_path, x=np.linspace(0, 1, 20), flat=[0.7] * 20)
    with pytest.raises(ImpossibleMomentsError, match=r"'flat'.* is constant \(0.7\)"):
        fit(path, support=support)


def test_column_of_few_values_is_refused_by_name(tmp_path):
    path = write(tmp_path, grade=[1, 2, 3, 2, 2, 1])
    with pytest.raises(ImpossibleMomentsError, match=r"'grade'.*too few distinct values"):
        fit(path)
    assert fit(path, m=2)["grade"].mean() == pytest.approx(11 / 6)


def test_support_that_misses_the_data_is_refused():
    with pytest.raises(InputError, match="runs from 5 to 9, with 3 of 3 rows outside"):
        fit([5, 6, 9], support=(0, 1))


def test_gas_turbine_columns_all_fit(shared_data):
    path = shared_data / "gas_turbine" / "gt_2011.csv"
    values = np.loadtxt(path, delimiter=",", skiprows=1)
    found = [p.std() for p in fit(path, m=8).density.marginals]
    np.testing.assert_allclose(found, values.std(axis=0), rtol=1e-7)


def test_a_column_is_found_in_any_letter_case():
    result = fit({"Temp": [0, 1, 1, 4], "v": [0, 1, 3, 4], "V": [0, 3, 3, 4]}, m=1)
    means = [result[name].mean() for name in ("TEMP", "v", "V")]
    assert means == pytest.approx([1.5, 2, 2.5])


def test_the_extremes_of_float32_rows_serve_as_their_support():
    rows = np.float32([0.7, 0.8, 0.85, 1.1])  # As floats, the ends lie outside [0.7, 1.1].
    for support in (rows.min(), rows.max()), rows[[0, -1]], [(rows.min(), np.inf)]:
        assert fit(rows, m=1, support=support)["x1"].mean() == pytest.approx(0.8625)
