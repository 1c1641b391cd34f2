import io
import warnings

import matplotlib
import numpy as np
import pytest
from fontTools.ttLib import TTFont
from matplotlib import font_manager
from matplotlib.figure import Figure
from matplotlib.text import Text

import momentbounds as mb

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
