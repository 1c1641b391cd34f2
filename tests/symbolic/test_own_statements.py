import json
import math
from fractions import Fraction

import pytest
import sympy
from sympy import Piecewise, ceiling, floor, log, sqrt

import momentbounds as mb

x = mb.Parameter("x", "a share", mb.Domain(0, 1))
y = mb.Parameter("y", "a size")
n = mb.Parameter("n", "rows", mb.Domain(1, integer=True), sample_size=True)
#: Far below what an interval can resolve beside 1.
TINY = sympy.exp(-1000 * y)


def own(term, relation="<=", **fields):
    quantity = mb.Quantity("q", "q", relation=relation)
    return mb.Statement(name="own", title="Own", quantity=quantity, terms={"t": term}, **fields)


@pytest.mark.parametrize(
    ("condition", "expected"),
    [
        (x <= 0.1, [True, True, False]),
        (x < 0.1, [True, False, False]),
        (x >= 0.1, [False, True, True]),
        (x > 0.1, [False, False, True]),
        (sympy.Eq(x, 0.1), [False, True, False]),
        ((x > 0.05) & (x < 0.2), [False, True, False]),
    ],
)
def test_plain_relations_are_conditions(condition, expected):
    statement = own(x, conditions={"c": condition})
    assert [statement.evaluate(x=at).applies for at in (0.05, 0.1, 0.2)] == expected


@pytest.mark.parametrize("relation", [sympy.Le, sympy.Lt, sympy.Ge, sympy.Gt])
def test_a_condition_too_close_to_call_is_not_met(relation):
    statement = own(x, conditions={"c": relation(x + TINY, 0.1)})
    assert statement.evaluate(x=0.1, y=1).condition("c").verdict == "undecided"


@pytest.mark.parametrize("condition", ["x <= 0.5", True, x, (x < 0.1) | (x > 0.9), x < 0])
def test_other_conditions_are_refused(condition):
    with pytest.raises(mb.InputError, match="the condition 'c'"):
        own(x, conditions={"c": condition})


def test_text_is_no_term():
    with pytest.raises(mb.InputError, match="text is not parsed"):
        own("x + 1")


def test_the_first_case_that_holds_is_taken():
    term = Piecewise((7, x < 0.1), (1 / x, (x <= 0.5) | (x > 0.9)), (x, True))
    values = [own(term).evaluate(x=at).value for at in (0, 0.1, 0.5, 0.75, 1)]
    assert values == [7, 10, 2, 0.75, 1]


@pytest.mark.parametrize("cases", [(1, 5), (5, 1)])
def test_an_undecided_case_gives_the_worse_side(cases):
    term = Piecewise((cases[0], x + TINY <= 0.5), (cases[1], True))
    values = [own(term, way).evaluate(x=0.5, y=1).value for way in ("<=", ">=", "=")]
    assert values == [5, 1, None]


def test_a_case_that_may_be_missing_or_undefined_gives_nothing():
    close = x + TINY <= 0.5
    for term in (Piecewise((1, close)), Piecewise((log(x - y), close), (1, True))):
        assert own(term).evaluate(x=0.5, y=1).value == math.inf


@pytest.mark.parametrize(
    "term", [-x * log(x), x * log(1 / x, 2), -x * log(x) - (1 - x) * log(1 - x), x * log(x) ** 2]
)
def test_zero_log_zero_is_zero(term):
    bound = own(term).evaluate(x=0)
    assert (bound.value, bound.vacuous, own(term).expression(x=0)) == (0, False, 0)


@pytest.mark.parametrize("term", [-x * log(y), -x * log(x) / y, x * log(x / y), -log(x) / (1 + x)])
def test_other_singularities_stay_unbounded(term):
    statement = own(term)
    assert statement.evaluate(**dict.fromkeys(statement.parameters, 0)).value == math.inf


@pytest.mark.parametrize("rows", [1, 7, 8, 9, 2**60, 2**60 + 1, 2**60 - 1])
@pytest.mark.parametrize("way", ["=", "<=", ">="])
def test_steps_are_exact_at_whole_numbers(rows, way):
    assert own(ceiling(log(n, 2)), way).evaluate(n=rows).value == (rows - 1).bit_length()
    assert own(floor(log(n, 2)), way).evaluate(n=rows).value == rows.bit_length() - 1


def test_a_step_that_is_only_nearly_whole_stays_safe():
    assert own(ceiling(log(n, 2))).evaluate(n=2**300 + 1).value == 301
    assert own(floor(log(n, 2)), ">=").evaluate(n=2**300 - 1).value == 299
    assert own(ceiling(log(n, 2)), "=").evaluate(n=2**300 + 1).value is None


@pytest.mark.parametrize(
    ("term", "rows", "truth"),
    [
        (floor(n / 3.0), 3, 1),
        (floor(log(n, 10.0)), 1000, 3),
        (floor(log(n, 2.0)), 8, 3),
        (floor(0.1 * n * 0.7), 100, 7),
        (floor(0.07 * n), 100, 7),
        (sympy.Piecewise((1, n / 30.0 < 0.1), (5, True)), 3, 5),
    ],
)
def test_a_float_that_sympy_rounded_does_not_tip_a_step(term, rows, truth):
    assert own(term).evaluate(n=rows).value == truth
    assert own(term, ">=").evaluate(n=rows).value <= truth


def test_a_long_float_in_a_smooth_formula_keeps_its_value():
    assert own(x / 3.0, "=").evaluate(x=0.5).value == pytest.approx(1 / 6, rel=1e-15)


def test_the_best_order_is_that_of_a_plain_loop():
    setting = {"c": 1, "c_r": 100, "d": 1, "delta": 0.05, "k": 1e10, "vc": 6}
    s4 = mb.statement("s4")
    bounds = {m: s4.evaluate(m=m, **setting) for m in range(2, 13)}
    slacks = {m: bound.slack for m, bound in bounds.items() if bound.applies}
    found = s4.best("m", goal="slack", within=(2, 12), **setting)
    assert found.exhaustive
    assert 2 < found.value == min(slacks, key=slacks.get) < 12
    assert found.bound.slack == slacks[found.value]


@pytest.mark.parametrize(
    ("statement", "name", "expected"),
    [
        (own(y + 3 / y), "y", math.sqrt(3)),
        (own(n + Fraction(123456**2) / n), "n", 123456),
        (own(-x * log(x), ">="), "x", 1 / math.e),
        (own(1 / y, conditions={"c": y <= 0.7}), "y", 0.7),
        (own(1 / y, caveats={"c": y <= 0.7}), "y", 0.7),
        (own(sympy.Min((x - 0.25) ** 2 + 1e-6, sqrt(abs(x - 0.7)) / 100)), "x", 0.7),
    ],
)
def test_known_optima(statement, name, expected):
    found = statement.best(name)
    assert found.value == pytest.approx(expected, rel=1e-9)
    assert found.bound.applies
    assert not found.exhaustive


def test_an_optimum_at_the_edge_or_nowhere_says_so():
    found = own(y).best("y", within=(0.1, 4))
    assert found.value == 0.1
    assert "at the end" in found.reason
    nowhere = own(y, conditions={"c": y >= 5}).best("y", within=(0, 4))
    assert nowhere.value is None
    assert "No best y" in str(nowhere)
    assert own(y, false_as_printed=True).best("y").value is None


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({}, "depends on y"),
        ({"x": 1}, "has a value already"),
        ({"y": 1, "goal": "slack"}, "does not depend on x"),
        ({"y": 1, "goal": "best"}, "goal"),
        ({"y": 1, "within": (2, 3)}, "within"),
        ({"y": 1, "within": 3}, "within"),
    ],
)
def test_a_search_that_makes_no_sense_is_refused(options, message):
    with pytest.raises(mb.InputError, match=message):
        own(x * y).best("x", **options)


def test_show_finds_the_best_parameter(cli):
    best = "show", "lemma-3.9", "--best", "m", "--within"
    assert json.loads(cli(*best, "3:6", "--json").out)["value"] == 3
    assert "--within must be an interval" in cli(*best, "3").err
