import math
from dataclasses import dataclass

import numpy as np
import pytest

from momentbounds.core.result import Formula, Heading, Paragraph, Result, Table, to_html


@dataclass(frozen=True)
class Named(Result):
    name: str
    values: object = None
    _hidden: int = 0

    def report(self):
        return [Heading(self.name), Table(("column",), [(self.name,)]), Paragraph(self.name)]


def test_json_data_is_strict():
    values = {"a": np.array([math.inf, -math.inf, math.nan, 1.5]), "b": np.int64(2)}
    expected = {"a": ["inf", "-inf", None, 1.5], "b": 2}
    assert Named("x", values).to_dict() == {"name": "x", "values": expected, "remarks": []}


def test_names_stay_plain_text():
    result = Named("[bold]<b>$x$\x1b[2J:smile:")
    assert str(result).count("[bold]<b>$x$\\x1b[2J:smile:") == 3
    assert "<b>" not in result._repr_html_()
    assert "$x$" not in result._repr_html_()


def test_names_that_look_like_notation_stay_as_they_are():
    assert Named("eps <= m^2")._repr_html_().count("eps &lt;= m^2") == 3


@pytest.mark.parametrize(
    ("text", "shown"),
    [
        ("|dmu|_1 <= 2 sqrt(eps)", "&Vert;&Delta;&mu;&Vert;<sub>1</sub> &le; 2 &radic;&epsilon;"),
        ("5^(m-4) + m^2.", "5<sup>m-4</sup> + m<sup>2</sup>."),
        ("102^(1/(2*m + 2))*C", "102<sup>1/(2*m + 2)</sup>*C"),
        ("risk_q, C_L and source_risk", "risk<sub>q</sub>, C<sub>L</sub> and source_risk"),
        ("k^0.5", "k^0.5"),
        ("steps of `epsilon=`, delta", "steps of <code>epsilon=</code>, delta"),
        ("<b>", "&lt;b&gt;"),
    ],
)
def test_notation_beside_a_formula_becomes_symbols(text, shown):
    page = to_html([Formula("a < b", "a < b"), Paragraph(text)])
    assert "$$a &lt; b$$" in page
    assert f"<p>{shown}</p>" in page


def test_subheadings_span_the_table_and_figures_do_not_break():
    page = to_html([Table(("name", "error"), [("Terms",), ("tv", "4e-13")], "lr")])
    assert '<th colspan="2" style="text-align:left">Terms</th>' in page
    assert 'white-space:nowrap">4e-13</td>' in page


def test_ipython_shows_the_report_as_text():
    from IPython.lib.pretty import pretty

    import momentbounds as mb

    density = mb.fit_maxent([0.5, 0.3])
    assert pretty(density) == str(density)
