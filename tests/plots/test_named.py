import math
import re

import numpy as np
import pytest
from matplotlib import rcParams
from matplotlib.figure import Figure

import momentbounds as mb
from momentbounds.plots import gallery
from momentbounds.plots.style import save


@pytest.mark.parametrize("name", ["relations", "over-penalisation", "maxent-fits"])
def test_draws_on_given_axes_and_leaves_the_settings_alone(name):
    ax, before = Figure().add_subplot(), dict(rcParams)
    assert mb.figure(name, ax=ax) is ax
    assert ax.has_data()
    assert ax.figure.axes == [ax]
    assert dict(rcParams) == before


def test_no_pdf_has_a_type_3_font(tmp_path):
    before, bound = dict(rcParams), mb.evaluate(m=5, k=6.3e9)
    gallery.write_figure("relations", tmp_path / "named.pdf", None, ["kl", "chi2"])
    mb.plot(bound).figure.savefig(tmp_path / "by-the-user.pdf")
    save(mb.plot(bound, ax=Figure().add_subplot()).figure, tmp_path / "by-a-command.pdf")
    for name in ("named", "by-the-user", "by-a-command"):
        pdf = (tmp_path / f"{name}.pdf").read_bytes()
        assert b"/FontFile2" in pdf
        assert b"/Type3" not in pdf
    assert dict(rcParams) == before


def test_refuses_what_is_not_one_axes():
    with pytest.raises(mb.InputError, match="not a Figure"):
        mb.figure("relations", ax=Figure())


def test_only_cmd_puts_the_shifted_beta_nearer():
    # Section 4.6.1 of the thesis, in exact rational arithmetic: the normal, then the shifted Beta.
    exact = {
        "polynomial, degree 1": (0, 0.02),
        "polynomial, degree 2": (0.01598888889, 0.0204),
        "polynomial, degree 4": (0.01926817351, 0.02149616),
        "MMD, kernel of degree 2": (math.sqrt(0.0002556445679), math.sqrt(0.00121616)),
        "MMD, kernel of degree 4": (math.sqrt(0.004205931029), math.sqrt(0.006313202662)),
        "CMD, order 4": (0.02070404871, 0.02),
    }
    _, table = mb.figure("over-penalisation")
    rows = {}
    for text in table.texts:
        rows.setdefault(text.get_position()[1], []).append(text)
    assert [text.get_text() for text in rows.pop(0)] == ["normal", "shifted Beta"]
    assert [name.get_text() for name, *_ in rows.values()] == list(exact)
    for (name, *cells), expected in zip(rows.values(), exact.values(), strict=True):
        assert [float(cell.get_text()) for cell in cells] == pytest.approx(expected, abs=5e-7)
        bold = [cell.get_weight() == "bold" for cell in cells]
        assert bold == ([False, True] if "CMD" in name.get_text() else [True, False])


def test_rows_needed_meets_the_thesis_example(monkeypatch):
    monkeypatch.setattr(gallery, "_CERTIFIED_ROWS", (3000,))
    stated, example, repair, s4, runs = mb.figure("rows-needed").lines

    def slack_at(line, rows):
        slacks, sizes = np.log(line.get_data())
        return np.exp(np.interp(np.log(rows), sizes, slacks))

    assert min(stated.get_ydata()) == pytest.approx(1.73e10, rel=0.01)
    assert slack_at(example, 6.3e9) == pytest.approx(0.01474, rel=0.001)
    assert slack_at(s4, 6.3e9) == pytest.approx(0.006183, rel=0.001)
    planned = mb.plan(m=5, d=5, delta=0.2, slack=0.002)["sharper_repair"].k
    assert slack_at(repair, planned) == pytest.approx(0.002, rel=0.001)
    assert min(repair.get_ydata()) == pytest.approx(8.38e8, rel=0.001)
    ((slack, rows),) = runs.get_xydata()
    # No bound can beat the source risk's own standard error.
    assert rows == 3000
    assert math.sqrt(0.05 * 0.95 / rows) < slack < 0.95


def test_bound_vs_gap_shows_the_pairs_of_the_sweep(monkeypatch):
    monkeypatch.setattr(gallery, "_PAIRS", 4)
    tallies = {tally.name: tally for tally in mb.sweep(4).tallies}
    ax = mb.figure("bound-vs-gap")
    lines = ax.lines
    for axis in (ax.xaxis, ax.yaxis):
        assert not any(tick.get_text() for tick in axis.get_minorticklabels())
        for value, tick in zip(axis.get_majorticklocs(), axis.get_majorticklabels(), strict=True):
            assert re.fullmatch(r"1e-?\d+", tick.get_text())
            assert float(tick.get_text()) == pytest.approx(value)
    for line, name in zip(lines, ["theorem-3.1", "s6", "s11", "s12"], strict=False):
        gaps, bounds = line.get_data()
        assert len(gaps) == tallies[name].applied
        largest = tallies[name].largest_ratio or 0
        assert max(gaps / bounds, default=0) == pytest.approx(largest, rel=0.01, abs=1e-6)


def test_maxent_fits_keep_the_mean_and_close_the_gap():
    fits, gaps = mb.figure("maxent-fits")
    for x, density in (line.get_data() for line in fits.lines):
        mean = 0.55 * 5 / 19 + 0.35 * 14 / 20 + 0.1 / 2
        assert np.trapezoid(x * density, x) == pytest.approx(mean, abs=1e-3)
    assert (np.diff([*gaps.lines[0].get_ydata(), 0]) < 0).all()
