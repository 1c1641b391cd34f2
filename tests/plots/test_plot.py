import matplotlib
import numpy as np
import pytest
from matplotlib.figure import Figure

from momentbounds import plot
from momentbounds.checks.checking import check, sweep
from momentbounds.core.errors import InputError
from momentbounds.maxent.fit import fit_maxent
from momentbounds.maxent.table_fit import fit
from momentbounds.plots.style import save


def test_density_is_drawn_on_the_given_axes_with_global_settings_untouched():
    before, ax = matplotlib.rcParams.copy(), Figure().add_subplot()
    assert plot(fit_maxent([3.5], support=(2, 6)), ax) is ax
    x, y = ax.lines[0].get_data()
    assert np.trapezoid(x * y, x) == pytest.approx(3.5, rel=1e-4)
    assert matplotlib.rcParams.copy() == before


def test_check_shows_each_bound_and_keeps_column_names_as_text(tmp_path):
    path = tmp_path / "prices.csv"
    path.write_text("$a^^$\n" + "\n".join(map(str, np.linspace(0, 1, 50))))
    result = check(path, "norm(0.5, 1)")
    axes = plot(result)
    assert axes.shape == (2,)
    save(axes[0].figure, tmp_path / "gaps.svg")
    assert "$a^^$" in (tmp_path / "gaps.svg").read_text()
    assert result["s1"].bound in [line.get_xdata()[0] for line in axes[-1].lines]


@pytest.mark.parametrize("suffix", ["png", "svg", "pdf"])
def test_saving_is_byte_stable(tmp_path, suffix):
    paths = [tmp_path / f"{name}.{suffix}" for name in "ab"]
    for path in paths:
        save(plot(fit_maxent([0.4])).figure, path)
    assert paths[0].read_bytes() == paths[1].read_bytes()


def test_sweep_plot_has_a_row_per_statement():
    assert len(plot(sweep(2)).get_yticks()) == 5


def test_fitted_table_has_a_named_panel_per_column():
    result, ax = fit(np.random.default_rng(0).random((50, 2)), m=2), Figure().add_subplot()
    assert [panel.get_xlabel() for panel in plot(result)] == ["x1", "x2"]
    assert plot(result, ax) is ax
    assert [line.get_label() for line in ax.lines] == ["x1", "x2"]


def test_refusals(tmp_path):
    with pytest.raises(InputError, match="one Matplotlib Axes"):
        plot(fit_maxent([0.4]), "density.png")
    with pytest.raises(InputError, match="no plot of a str"):
        plot("text")
    with pytest.raises(InputError, match="end the name in"):
        save(Figure(), tmp_path / "a.txt")
    with pytest.raises(InputError, match="cannot write"):
        save(Figure(), tmp_path / "absent" / "a.png")
