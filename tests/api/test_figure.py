import math

import pytest
from matplotlib import rcParams
from matplotlib.figure import Figure

import momentbounds as mb


@pytest.mark.parametrize("name", ["relations", "over-penalisation"])
def test_draws_on_given_axes_and_leaves_the_settings_alone(name):
    ax, before = Figure().add_subplot(), dict(rcParams)
    assert mb.figure(name, ax=ax) is ax
    assert ax.has_data()
    assert ax.figure.axes == [ax]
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
