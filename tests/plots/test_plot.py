import io
import warnings

import matplotlib
import nbformat
import numpy as np
import pytest
from fontTools.ttLib import TTFont
from matplotlib import font_manager
from matplotlib.figure import Figure
from matplotlib.text import Text
from nbclient import NotebookClient
from scipy import stats

import momentbounds as mb
from momentbounds import InputError, plot
from momentbounds.checks.checking import check, sweep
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
    assert result["s6"].bound in [line.get_xdata()[0] for line in axes[-1].lines]


@pytest.mark.parametrize("suffix", ["png", "svg", "pdf"])
def test_saving_is_byte_stable(tmp_path, suffix):
    paths = [tmp_path / f"{name}.{suffix}" for name in "ab"]
    for path in paths:
        save(plot(fit_maxent([0.4])).figure, path)
    assert paths[0].read_bytes() == paths[1].read_bytes()


def test_sweep_plot_has_a_row_per_statement():
    assert len(plot(sweep(2)).get_yticks()) == 11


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


def test_contours_of_a_normal_hold_their_shares():
    sds, firsts = np.array([1, 2, 3]), [tuple(row) for row in np.eye(3, dtype=int).tolist()]
    moments = dict.fromkeys(firsts, 0) | {(2, 0, 0): 1, (0, 2, 0): 4, (0, 0, 2): 9, (1, 0, 1): 2.4}
    axes = mb.plot(mb.fit_maxent(moments, basis="central", support=(-25, 25)))
    for ax, pair, rho in zip(axes, ([0, 1], [0, 2], [1, 2]), (0, 0.8, 0), strict=True):
        assert [ax.get_xlabel(), ax.get_ylabel()] == [f"column {k}" for k in pair]
        x, y = (ax.collections[0].get_paths()[-1].vertices / sds[pair]).T
        squares = (x**2 - 2 * rho * x * y + y**2) / (1 - rho**2)
        assert stats.chi2.cdf(squares, 2) == pytest.approx(0.25, abs=0.01)


def test_a_table_names_its_columns_and_a_flat_density_is_drawn():
    x, y = np.random.default_rng(0).random((2, 100))
    ax = Figure().add_subplot()
    assert mb.plot(mb.fit({"a": x, "b": x + y}, cross=True, m=2), ax) is ax
    assert (ax.get_xlabel(), ax.get_ylabel()) == ("a", "b")
    assert mb.plot(mb.fit_maxent({(1, 1): 0.25})).has_data()


SETUP = """
import sys
import momentbounds as mb
from IPython.display import display
one = mb.fit_maxent([0.4, 0.2])
several = mb.ProductDensity((one, one))
"""
SHOWN_ONCE = [
    "mb.plot(one)",
    "mb.plot(several)",
    # This is what an Output widget captures. A real one sometimes stalls nbclient.
    "display(mb.plot(several))",
]


def pictures(outputs):
    return sum("image/png" in output.get("data", {}) for output in outputs)


def test_a_plot_shows_once_with_or_without_pyplot():
    sources = [
        SETUP,
        *SHOWN_ONCE,
        "assert 'matplotlib.pyplot' not in sys.modules\n"
        "import matplotlib.pyplot as plt\nplt.close(plt.figure())",
        *SHOWN_ONCE,
        "mb.plot(one, plt.subplots()[1])",
        "mb.plot(one).figure",
        "kept = mb.plot(one)",
    ]
    notebook = nbformat.v4.new_notebook(cells=list(map(nbformat.v4.new_code_cell, sources)))
    NotebookClient(notebook, timeout=120).execute()
    assert [pictures(cell.outputs) for cell in notebook.cells] == [0, 1, 1, 1, 0, 1, 1, 1, 1, 1, 0]


TABLE = {"温度": np.linspace(0, 1e-7, 50), "湿度": np.linspace(0, 1, 50)}


@pytest.mark.parametrize("scale", ["linear", "log"])
@pytest.mark.parametrize("own_axes", [False, True])
def test_no_tick_shows_its_mathtext_source(own_axes, scale):
    with matplotlib.rc_context({"axes.formatter.use_mathtext": True}):
        ax = Figure().add_subplot() if own_axes else None
        ax = mb.plot(mb.fit_maxent([4e-8], support=(0, 1e-7)), ax)
        ax.set_yscale(scale)
        ax.figure.savefig(io.BytesIO())
    assert "0.4" in "".join(text.get_text() for text in ax.get_xticklabels())
    assert all(text.get_parse_math() for text in ax.findobj(Text) if "$" in text.get_text())


@pytest.fixture
def fonts(monkeypatch):
    """Only the fonts that come with Matplotlib, of which none has Chinese."""
    known = font_manager.fontManager.ttflist
    own = [font for font in known if font.fname.startswith(matplotlib.get_data_path())]
    monkeypatch.setattr(font_manager.fontManager, "ttflist", own)


def test_a_name_that_no_font_has_gets_one_remark(fonts, cli, tmp_path):
    with pytest.warns(UserWarning, match="no font .* '温度', '湿度'") as remarks:
        mb.plot(mb.fit(TABLE))[0].figure.savefig(io.BytesIO())
    assert [remark.filename for remark in remarks] == [__file__]
    (tmp_path / "t.csv").write_text("温度\n" + "\n".join(map(str, range(50))), "utf-8")
    run = cli("fit", tmp_path / "t.csv", "--plot", tmp_path / "t.png")
    assert (run.status, run.err[:13], run.err.count("\n")) == (0, "note: no font", 1)


@pytest.mark.parametrize("result", [mb.fit, lambda table: mb.distance(table, table, "levy")])
def test_an_installed_font_draws_what_the_usual_one_lacks(fonts, tmp_path, result):
    font = TTFont(font_manager.findfont("DejaVu Sans"))
    for table in font["cmap"].tables:
        if table.isUnicode():
            table.cmap.update(dict.fromkeys(map(ord, "温湿度"), "A"))
    for record in font["name"].names:
        record.string = record.toUnicode().replace("DejaVu", "Hanzi")
    font.save(tmp_path / "hanzi.ttf")
    font_manager.fontManager.addfont(tmp_path / "hanzi.ttf")
    with warnings.catch_warnings(action="error"):
        # Matplotlib's own savefig, which warns of each glyph that it cannot draw
        Figure.savefig(np.ravel(mb.plot(result(TABLE)))[0].figure, io.BytesIO())
