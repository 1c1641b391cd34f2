import math
import pickle
from dataclasses import dataclass

import numpy as np
import pytest
from scipy import stats

import momentbounds as mb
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


SAMPLE = np.random.default_rng(0).beta(2, 3, (200, 2))


@pytest.mark.parametrize("source", [SAMPLE[:, 0], stats.beta(2, 2.1)])
def test_a_check_survives_pickling(source):
    check = mb.check(source, stats.beta(2, 2), m=2, support=(0, 1))
    assert pickle.loads(pickle.dumps(check)).to_dict() == check.to_dict()


@pytest.mark.parametrize(
    ("make", "shown"),
    [
        (lambda: mb.certify(SAMPLE[:20], SAMPLE[20:], [0] * 20, epsilon=0.1), "upper=1"),
        (lambda: mb.plan(m=5, slack=0.05), "worked_example: k=6219760105"),
        (lambda: mb.chain("cmd", "levy"), "'levy'"),
        (lambda: mb.fit(SAMPLE), "TableFit("),
        (mb.statements, "Catalogue("),
    ],
)
def test_a_repr_is_short_enough_to_read(make, shown):
    text = repr(make())
    assert shown in text
    assert len(text) < 400


def test_notebooks_show_the_risk_on_two_lines_and_a_plan_in_symbols():
    assert mb.evaluate(m=5, k=6.3e9)._repr_html_().count(r"\\ &amp; +") == 1
    assert "&lambda;*" in mb.plan(m=5, slack=0.05)._repr_html_()


@pytest.mark.parametrize(
    "call",
    [
        lambda _: mb.chain(["cmd"], "levy"),
        lambda _: mb.fit_maxent([0.4], basis=np.array([1, 2])),
        lambda _: mb.UnitMap.linear((0, 1))("text"),
        lambda _: mb.UnitMap.from_quantiles([[0.1], [0.2, 0.3]]),
        lambda density: density.pdf(None),
        lambda density: density.cdf(np.array([0.5j])),
        lambda density: density.ppf("half"),
        lambda density: density.rvs(2.5),
        lambda density: density.rvs(2, "seed"),
    ],
)
def test_an_argument_of_the_wrong_type_is_an_input_error(call):
    with pytest.raises(mb.InputError):
        call(mb.fit_maxent([0.4]))
