import math

import pytest

import momentbounds as mb

GIVEN = {"source_risk": 0.1, "epsilon": 0.0008, "lambda_star": 0.02, "tau": 0}


def test_the_figures_of_section_4_4_1():
    result, one_column = mb.evaluate(m=5, k=6.3e9), mb.evaluate(m=5, k=6.3e9, d=1)
    example, repair = result.worked_example, result.sharper_repair
    by_cmd, by_cmd_1 = result.with_cmd["worked_example"], one_column.with_cmd["worked_example"]
    figures = [
        (example.constants["gamma"], 0.002318955611),
        (example.constants["xi"], 0.0006025711955),
        (example.constants["h"], 0.4833689332),
        (example.constants["C"], 1314.424262),
        (example.term("moment gap").coefficient, 84.53372801),
        (example.condition("moment threshold").right, 2.332323055e-5),
        (example.condition("sample size").right, 6219760104),
        (repair.condition("sample size").right / (4 * 5), 41908413.93),
        (one_column.worked_example.term("moment sampling").value * 6.3e9**0.5, 512.7229782),
        (example.term("moment sampling").value, 0.01444433355),
        (example.term("VC").value, 2.957765688e-4),
        (mb.evaluate(m=5, k=6.3e9, delta=0.4).s4.term("VC").value, 4.172377864e-4),
        (example.slack, 0.01474011012),
        (by_cmd.constants["C_m"], 2330.224909),
        (by_cmd_1.constants["C_cmd"], 3495337.363),
        (by_cmd_1.term("moment gap").coefficient, 295473898.0),
        (by_cmd.term("moment gap").coefficient, 660699721.5),
        (by_cmd_1.condition("moment threshold").right, 6.672669366e-12),
        (by_cmd.condition("moment threshold").right, 2.984108459e-12),
        (repair.condition("sample size").right, 838168278.6),
        (repair.slack, 0.002095072071),
        (result.s4.slack, 0.006183211763),
        (result.s13.slack, 0.006282409878),
        (result.as_stated.constants["C"], 2193.266317),
        (result.as_stated.condition("sample size").right, 1.731750169e10),
        (result.as_stated.slack, 0.01895421998),
    ]
    ours, expected = zip(*figures, strict=True)
    assert ours == pytest.approx(expected, rel=5e-10, abs=0)
    assert [bound.applies for bound in result] == [False, True, True, True, True]
    assert [bound.value for bound in result] == [None] * 5


def test_all_terms_give_a_value_and_a_failed_condition_the_trivial_one():
    result = mb.evaluate(m=5, k=6.3e9, gap=1e-5, **GIVEN)
    assert result.worked_example.value == pytest.approx(0.2 + 0.01474011012 + 84.53372801e-5)
    assert result.s4.value == pytest.approx(0.16 + 0.006183211763 + 15.54911031e-5 / 2)
    assert result.as_stated.value == 1
    assert "k >= 1.731751e10" in result.as_stated.verdict


def test_only_s4_and_s13_take_any_gap_and_can_be_vacuous():
    result = mb.evaluate(m=5, k=1e12, gap=0.5, **GIVEN)
    assert [bound.applies for bound in result] == [False, False, False, True, True]
    assert (result.s4.vacuous, result.s4.value) == (True, 1)
    assert "1, vacuous" in str(result)


def test_the_l2_norm_bounds_the_l1_norm_through_the_number_of_moments():
    from_l2 = mb.evaluate(m=5, k=1e11, gap_l2=1e-6, **GIVEN)
    both = mb.evaluate(m=5, k=1e11, gap=5e-6, gap_l2=1e-6, **GIVEN)
    assert [b.value for b in from_l2] == pytest.approx([b.value for b in both])
    assert not mb.evaluate(m=5, k=1e11, gap_l2=5e-6).worked_example.applies


def test_fewer_rows_than_the_vc_dimension_give_the_trivial_bound():
    result = mb.evaluate(m=5, k=1, vc=10**6, gap=0, **GIVEN)
    assert [(bound.applies, bound.value) for bound in result] == [(False, 1)] * 5


def test_low_orders_default_to_the_class_limits():
    assert [mb.evaluate(m=4, k=1e9).setting[name] for name in ("c", "c_r")] == [3, 1]
    rejected = mb.evaluate(m=4, k=1e30, c=5, c_r=10)
    assert rejected.s4.constants["h"] == pytest.approx(9.764293123)
    assert [bound.applies for bound in rejected] == [True, False, False, False, True]


@pytest.mark.parametrize(("m", "proved_up_to"), [(3, 1), (4, 5), (5, 22), (6, 100)])
def test_the_printed_theorem_is_quoted_only_where_its_proof_is_complete(m, proved_up_to):
    def printed(d):
        return mb.evaluate(m=m, k=1e15, d=d, gap=0, **GIVEN).as_stated

    assert printed(proved_up_to).value < 0.21
    beyond = printed(proved_up_to + 1)
    assert (beyond.applies, beyond.value) == (True, 1)
    assert beyond.total < 0.21
    assert "as printed only" in beyond.verdict


@pytest.mark.parametrize("slack", [0.05, 2e-3])
def test_a_plan_is_least_and_sufficient(slack):
    for variant, size in mb.plan(m=5, slack=slack).variants.items():
        enough, short = (mb.evaluate(m=5, k=k)[variant] for k in (size.k, size.k - 1))
        assert enough.applies
        assert enough.slack <= slack
        assert not short.applies or short.slack > slack
        assert (size.reason == "the slack") == short.applies


def test_a_plan_says_why_no_sample_size_will_do():
    assert "h <= 1" in mb.plan(m=4, slack=0.1, c=5, c_r=10).s4.reason
    unreachable = mb.plan(m=5, slack=1e-200)
    assert [size.k for size in unreachable] == [None] * 5
    assert "no k up to 1e300" in str(unreachable)


@pytest.mark.parametrize(
    "bad",
    [
        {"m": 2.5},
        {"m": True},
        {"k": "6"},
        {"k": math.inf},
        {"r": 7},
        {"tau": -1},
        {"gap": 0, "cmd": 0},
        {"d": None},
    ],
)
def test_bad_values_raise(bad):
    with pytest.raises(ValueError, match=f"`{next(iter(bad))}=`"):
        mb.evaluate(**{"m": 5, "k": 100} | bad)


def test_the_inequality_in_figures_keeps_a_caveat_that_is_not_met():
    covered, beyond = (mb.evaluate(m=5, k=1e13, d=d, gap=0, **GIVEN) for d in (37, 38))
    assert "proved only if" not in covered.worked_example.latex
    assert r"\text{proved only if}\quad & d \le 37.1" in beyond.worked_example.latex  # e^5 / 4


@pytest.mark.parametrize(("gap", "gap_l2"), [(1e-6, 2e-6), (6e-6, 1e-6), (1e-6, 0)])
def test_norms_that_no_vector_has_are_refused(gap, gap_l2):
    with pytest.raises(mb.InputError, match="no moment gap has both norms"):
        mb.evaluate(m=5, k=1e11, gap=gap, gap_l2=gap_l2)


def test_s13_needs_no_epsilon_and_for_several_columns_a_tau():
    given = {"m": 5, "k": 6.3e9, "gap_l2": 0.01, "source_risk": 0.1, "lambda_star": 0}
    result = mb.evaluate(**given)
    assert (result.s13.value, result.s4.value) == (None, None)
    assert "sqrt(tau)" in str(result)
    expected = 0.1 + 0.006282409878 + math.exp(2.5) * 0.01 / 2 + 0.02
    assert mb.evaluate(tau=2e-4, **given).s13.value == pytest.approx(expected)
    assert mb.evaluate(d=1, **given).s13.value < 0.14


def test_s4_has_the_constants_of_s6_and_s8():
    result = mb.evaluate(m=5, k=6.3e9, d=1)
    slope = (1 + 15.54911031) / 4
    assert result.s4.term("moment gap").coefficient == pytest.approx(slope)
    # The longest vector of Taylor coefficients of eta_1, ..., eta_5 is that of x^4 or x^3.
    longest = max(math.hypot(70 * 3, 630 * 11**0.5), math.hypot(20 * 7**0.5, 420, 560 * 11**0.5))
    assert result.with_cmd["s4"].term("moment gap").coefficient == pytest.approx(slope * longest)


@pytest.mark.parametrize("d", [1, 2, 3, 9])
@pytest.mark.parametrize(("gap", "k"), [(1e-6, 1e14), (1e-3, 1e14), (1e-3, 1e6), (0.1, 1e9)])
def test_the_best_line_is_taken_whichever_norm_is_known(d, gap, k):
    noise = math.sqrt(2 * d * 35 / k) * (1 + math.sqrt(2 * math.log(10)))
    for key, s, tail in (("s4", 15.54911031, 0), ("s13", math.exp(2.5), 4.946205576e-5)):
        joint = s * (gap + noise + 2 * d**0.5 * tail)
        for norm, summed in (("gap", gap), ("gap_l2", d**0.5 * gap)):
            columns = (1 + s) / 2 * (summed + d**0.5 * noise) + 2 * d * s * tail
            bound = mb.evaluate(m=5, k=k, d=d, **{norm: gap})[key]
            ours = sum(t.value for t in bound.terms if t.name.startswith(("moment", "smooth")))
            assert ours == pytest.approx(min(joint, columns) / 2, rel=1e-8)
        # A reader may multiply the printed coefficient by the gap.
        slope = mb.evaluate(m=5, k=k, d=d)[key].term("moment gap").coefficient
        assert slope * gap >= bound.term("moment gap").value * (1 - 1e-12)


@pytest.mark.parametrize(("r", "needed"), [(1, "r >= 2"), (6, "r <= 5")])
def test_only_s13_takes_the_first_derivative_or_that_of_order_m_plus_one(r, needed):
    result = mb.evaluate(m=5, k=1e12, c=1, c_r=0.1, r=r, gap=0, **GIVEN)
    assert [bound.value < 1 for bound in result] == [True, False, False, False, True]
    assert result.s4.verdict.startswith(f"does not apply: it needs {needed} (it is {r})")
    assert all("inf" not in bound.verdict for bound in result)
    assert "r in range" in str(result)


def test_our_repair_takes_the_cmd_with_the_factor_of_s8():
    factor = 5**0.5 * 2330.224909  # sqrt(d) C_m, which Eq. 4.21 multiplies by 1500
    by_cmd = mb.evaluate(m=5, k=6.3e9).with_cmd["sharper_repair"]
    assert by_cmd.term("moment gap").coefficient == pytest.approx(84.53372801 * factor)
    limit = 2.332323055e-5 / factor
    for cmd, applies in ((0.999 * limit, True), (1.001 * limit, False)):
        result = mb.evaluate(m=5, k=6.3e9, cmd=cmd)
        assert (result.sharper_repair.applies, result.worked_example.applies) == (applies, False)


@pytest.mark.parametrize("d", [2, 3, 9])
@pytest.mark.parametrize("ratio", [1, 1.2, 3])
def test_with_both_norms_the_columns_take_the_better_limit_on_their_sum(d, ratio):
    noise = math.sqrt(2 * d * 35 / 1e12) * (1 + math.sqrt(2 * math.log(10)))
    result = mb.evaluate(m=5, k=1e12, d=d, gap=ratio * 0.01, gap_l2=0.01)
    for key, s, tail in (("s4", 15.54911031, 0), ("s13", math.exp(2.5), 4.946205576e-5)):
        joint = s * (0.01 + noise + 2 * d**0.5 * tail)
        columns = (1 + s) / 2 * (min(ratio, d**0.5) * 0.01 + d**0.5 * noise) + 2 * d * s * tail
        ours = sum(t.value for t in result[key].terms if t.name.startswith(("moment", "smooth")))
        assert ours == pytest.approx(min(joint, columns) / 2, rel=1e-8)
