"""`plan` where it chooses m."""

import json
import math
import re

import pytest

import momentbounds as mb

ROUGH = {"d": 1, "c": 2, "c_r": 10, "r": 2}
TWO_COLUMNS = {"slack": 0.1, "d": 2, "vc": 3, "c": 1, "c_r": 30, "r": 3}


def limits(reason):
    return {name: float(x) for name, x in re.findall(r"(\w+) below ([\d.e-]*\d)", reason)}


@pytest.mark.parametrize(
    ("given", "m", "k"), [(ROUGH | {"slack": 0.05, "vc": 2}, 20, 8691073), (TWO_COLUMNS, 6, 498465)]
)
def test_worked_values(given, m, k):
    found = mb.plan(tau=0, **given).s13
    assert (found.m, found.k) == (m, k)
    assert found.bound.slack <= given["slack"]


@pytest.mark.parametrize(
    ("variant", "name"),
    [("worked_example", "theorem-3.2-example"), ("sharper_repair", "theorem-3.2-sharper")]
    + [(name, name) for name in ("s4", "s13")],
)
def test_no_order_gets_by_with_a_row_less(variant, name):
    plan = mb.plan(**TWO_COLUMNS)
    found = plan[variant]
    fewer, enough = (
        mb.statement(name).evaluate(m=range(3, 101), k=k, **plan.setting)
        for k in (found.k - 1, found.k)
    )
    assert not any(fewer.applies & (fewer.slack <= 0.1))
    assert enough.applies[found.m - 3]
    assert enough.slack[found.m - 3] <= 0.1


def test_the_best_order_is_found_where_the_factorials_leave_the_floats():
    plan = mb.plan(slack=0.1, c=1, c_r=1e192, r=90)
    fewer = mb.statement("s13").evaluate(m=range(89, 101), k=plan.s13.k - 1, **plan.setting)
    assert min(fewer.slack) > 0.1


def test_the_best_order_is_found_where_the_square_of_c_leaves_the_floats():
    assert mb.plan(slack=0.1, c=400, c_r=0, r=3).sharper_repair.m == 3


def test_the_assumptions_stay_fixed_while_m_is_chosen():
    plan = mb.plan(slack=0.05)
    assert [plan.setting[name] for name in ("c", "c_r", "r")] == [5, 10, 5]
    assert (plan.as_stated.m, plan.as_stated.k) == (None, None)
    assert plan.s4.k == mb.plan(m=plan.s4.m, slack=0.05, r=5).s4.k


def test_the_limits_that_a_hopeless_plan_asks_for_are_just_enough():
    given = ROUGH | {"slack": 0.001, "c_r": 20}
    plan = mb.plan(**given)
    assert (plan.s13.m, plan.s13.k) == (None, None)
    asked = limits(plan.s13.reason)
    assert set(asked) == {"c", "c_r"}
    for name, limit in asked.items():
        assert mb.plan(m=100, **given | {name: limit}).s13.k
        assert not mb.plan(m=100, **given | {name: 1.01 * limit}).s13.k
    assert "h <= 1" in plan.s4.reason
    assert "c_r" in limits(plan.s4.reason)


def tail(m, r, limit):
    return limit / 2**r * math.sqrt(math.factorial(m + 1 - r) / math.factorial(m + 1 + r))


def test_the_least_order_for_a_distance():
    found = mb.plan(l1=0.01, **ROUGH)
    assert (found.m, found.bound.name) == (36, "s11")
    assert found.bound.value == pytest.approx(2 * math.e * tail(36, 2, 10))
    touching = mb.plan(l1=0.05, d=3, d_r=100, r=3, tau=1e-4)
    assert touching.bound.name == "s12"
    assert 6 * tail(touching.m, 3, 100) <= 0.05 - 8e-4**0.5 < 6 * tail(touching.m - 1, 3, 100)
    assert mb.plan(l1=0.01, d=1, d_r=0, r=6).m == 5  # Beta(2, 5) is a polynomial of that degree


def test_several_columns_give_no_order_until_tau_is_known():
    given = ROUGH | {"l1": 0.1, "d": 2}
    unknown = mb.plan(**given)
    assert (unknown.m, unknown.bound) == (None, None)
    assert f"m = {mb.plan(tau=0, **given).m} is enough if" in unknown.reason


def test_an_answer_claims_no_more_than_was_searched():
    assert "least" not in mb.plan(l1=1.9, **ROUGH | {"c_r": 0.1}).reason  # m = 1 would do
    assert "independent columns" in mb.plan(l1=1e-4, **ROUGH | {"d": 2}).reason


def test_a_distance_out_of_reach_names_the_assumption_in_the_way():
    dependent = mb.plan(l1=0.1, d=2, d_r=0, r=3, tau=0.01)
    assert (dependent.m, limits(dependent.reason)) == (None, {"tau": pytest.approx(0.1**2 / 8)})
    rough = limits(mb.plan(l1=1e-4, **ROUGH).reason)
    assert rough == {"c_r": pytest.approx(1e-4 / (2 * math.e * tail(100, 2, 1)), rel=1e-3)}
    assert "Several" in mb.plan(l1=1e-4, tau=1, **ROUGH | {"d": 2}).reason


def test_options_without_effect_are_remarked_on():
    remarks = " ".join(mb.plan(l1=0.1, d=1, d_r=1, r=2, c=3, vc=2).remarks)
    assert "`c=` has no effect" in remarks
    assert "`vc=` has no effect" in remarks
    assert "`d_r=` has no effect" in str(mb.plan(m=5, slack=0.1, d_r=1))


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ("", "one goal"),
        ("--slack 0.1 --l1 0.1", "one goal"),
        ("--l1 0.1 --m 5", "leave out --m"),
        ("--l1 0", "--l1 must be"),
        ("--l1 0.1 --d-r 5", "give --r"),
        ("--slack 0.1 --c-r 5", "give --r"),
        ("--l1 0.1 --d-r -1 --r 2", "--d-r must be"),
        ("--slack 0.1 --r 102", "--r must be"),
        ("--slack 0.1 --m 3 --r 5", "r > m + 1"),
        ("--slack 0.1 --tau nan", "--tau must be"),
    ],
)
def test_bad_input(cli, arguments, message):
    run = cli("plan", *arguments.split())
    assert (run.status, run.out, run.err.count("\n")) == (2, "", 1)
    assert message in run.err


def test_the_command(cli, tmp_path):
    setting = ("--d", 1, "--c", 2, "--c-r", 10, "--r", 2, "--json")
    rows = json.loads(cli("plan", "--slack", 0.05, "--vc", 2, *setting).out)
    assert rows["variants"]["s13"]["m"] == 20
    picture = tmp_path / "plan.png"
    assert json.loads(cli("plan", "--l1", 0.01, "--plot", picture, *setting).out)["m"] == 36
    assert picture.read_bytes().startswith(b"\x89PNG")


def test_the_plot_has_k_against_m_with_the_best_marked():
    plan = mb.plan(**TWO_COLUMNS)
    *_, curve, best = mb.plot(plan).lines
    assert best.get_xydata().tolist() == [[6, 498465]]
    rows = dict(curve.get_xydata())
    assert min(rows, key=rows.get) == 6
    assert rows[11] == pytest.approx(mb.plan(m=11, **TWO_COLUMNS).s13.k, abs=1)


def test_plans_without_an_answer_can_be_drawn():
    assert {x.get_text() for x in mb.plot(mb.plan(slack=1e-200)).texts} == {"no k will do"}
    bound, goal = mb.plot(mb.plan(l1=1e-4, **ROUGH)).lines
    assert min(bound.get_ydata()) > goal.get_ydata()[0]
