import pytest

from momentbounds.core.errors import InputError
from momentbounds.metrics.distributions import distribution_text, parse_distribution


@pytest.mark.parametrize(
    ("text", "mean"),
    [("beta(2, 5)", 2 / 7), (" norm(loc=-0.5, scale=2e-1) ", -0.5), ("stats.uniform()", 0.5)],
)
def test_text_becomes_a_distribution_and_back(text, mean):
    distribution = parse_distribution(text)
    assert distribution.mean() == pytest.approx(mean)
    assert parse_distribution(distribution_text(distribution)).var() == distribution.var()


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("normal(0, 1)", "did you mean 'norm'"),
        ("describe(1)", "no distribution"),
        ("beta(2)", r"write beta\(a, b, loc=0, scale=1\)"),
        ("norm(0, -1)", "out of range"),
        ("norm(1e999)", "out of range"),
        ("poisson(3)", "discrete"),
        ("norm(abs(1))", "plain numbers"),
        ("norm(1)(2)", "plain numbers"),
        ("norm(0, 1", "plain numbers"),
    ],
)
def test_bad_text_names_its_fault(text, message):
    with pytest.raises(InputError, match=message):
        parse_distribution(text)
