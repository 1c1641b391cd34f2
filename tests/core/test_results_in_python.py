"""What a Python user does with results, and arguments of the wrong type."""

import pickle

import numpy as np
import pytest
from scipy import stats

import momentbounds as mb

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
