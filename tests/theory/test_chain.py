import itertools
import json
import math
import re

import pytest

import momentbounds as mb
from momentbounds.symbolic import zolotarev
from momentbounds.symbolic.parameters import m, x
from momentbounds.symbolic.relations import METRICS


def test_the_linear_chain_from_levy():
    assert mb.chain("cmd", "levy").expression == 2 * m * x
    assert mb.chain("moment", "levy", m=5, value=1e-3).value == pytest.approx(0.25852, rel=1e-4)
    assert mb.chain("moment", "levy", m=5, value=1e-3, via="S3").value == pytest.approx(
        0.4162565378
    )


@pytest.mark.parametrize(
    ("ends", "setting", "sources"),
    [
        ("hellinger kl", {}, ["S7"]),
        ("hellinger chi2", {}, ["Theorem 2.2", "S7"]),
        ("tv kl", {}, ["Theorem 2.2"]),
        ("tv kl", {"value": 3}, ["S7"]),
        ("zolotarev levy", {}, ["S3", "S7"]),
        ("wasserstein moment", {}, ["S5"]),
        ("prokhorov cmd", {"support": (0, 1)}, ["S8", "S5", "Theorem 2.3"]),
        ("tv moment", {"support": (0, 1)}, ["S11"]),
        ("tv moment", {"support": (0, 1), "epsilon": 0, "c": 1, "c_r": 1}, ["S6"]),
        ("tv cmd", {"support": (0, 1), "d_r": 1}, ["S12"]),
        ("kl levy", {}, ["S7", "S11"]),
        ("tv cmd", {"in_class": True}, ["S8"]),
    ],
)
def test_the_better_route_is_taken(ends, setting, sources):
    assert [step.source for step in mb.chain(*ends.split(), **setting).steps] == sources


@pytest.mark.parametrize(
    ("setting", "l1"),
    [
        ({"m": 8, "r": 2, "c": 2, "c_r": 10, "d": 1, "value": 0.01}, 0.1713135120),
        ({"m": 8, "r": 2, "c": 2, "c_r": 10, "d": 3, "tau": 1e-4, "value": 0.01}, 0.3199895312),
        ({"m": 10, "r": 4, "d_r": 2000, "d": 1, "value": 1e-3}, 0.01555267365),
    ],
)
def test_s11_and_s12_need_no_entropy_gap(setting, l1):
    found = mb.chain("tv", "moment", **setting)
    assert found.value == pytest.approx(l1 / 2)
    assert float(found.expression.subs(x, setting["value"])) == pytest.approx(l1 / 2)


def test_s14_supplies_the_entropy_gap_of_s6():
    setting = {"m": 5, "c": 5, "c_r": 10, "d": 1, "value": 1e-3}
    found = mb.chain("tv", "moment", via="S14", **setting)
    by_hand = mb.chain("tv", "moment", via="S6", epsilon=1.815581819e-7, **setting)
    assert found.value == pytest.approx(by_hand.value)
    assert float(found.expression.subs(x, 1e-3)) == pytest.approx(by_hand.value)


def test_dependence_between_columns_is_never_assumed_away():
    setting = {"m": 5, "c": 1, "c_r": 1, "d": 2, "value": 0.01}
    assert not mb.chain("tv", "moment", **setting).applies
    assert "`tau=`" in mb.chain("tv", "moment", via="S11", **setting).missing[0]
    assert "independent" in mb.chain("kl", "moment", tau=0.1, **setting).missing[0]
    assert mb.chain("kl", "moment", tau=0, **setting).applies


def test_the_order_of_the_derivative_rules_out_the_edges_that_do_not_allow_it():
    setting = {"m": 5, "c": 0.1, "c_r": 0.01, "d": 1, "epsilon": 0, "value": 1e-6}
    sources = [mb.chain("tv", "moment", r=r, **setting).steps[0].source for r in (1, 5, 6)]
    assert sources == ["S11", "S6", "S11"]
    assert not mb.chain("tv", "moment", r=6, via="S6", **setting).applies
    with pytest.raises(mb.InputError, match=r"r <= m \+ 1"):
        mb.chain("tv", "moment", r=7, **setting)
    with pytest.raises(mb.InputError, match="m-th derivative"):
        mb.chain("tv", "moment", m=5, r=2, in_class=True)


def test_the_zolotarev_chain_keeps_its_constant_symbolic():
    chain = mb.chain("cmd", "levy", via="Corollary 4.1", m=5, value=1e-9)
    assert chain.value is None
    assert "c_z" in chain.missing[0]
    assert chain.formula == "cmd <= C_L*levy^(1/12)"
    assert [step.source for step in chain.zolotarev] == [
        "Lemma 3.4",
        "Definition 3.3",
        "Theorem 2.5",
        "Lemma 3.1",
        "Corollary 4.1",
    ]


def test_the_zolotarev_constants_at_order_two():
    raw = 3 * (102e-9) ** (1 / 6)
    given = {"m": 2, "c_z": 3, "value": 1e-9}
    # The mean costs 1. The variance, E x^2 - 2 mean E x + mean^2, costs 2^3 + 2 * 2 + 2.
    assert mb.chain("cmd", "levy", via="Corollary 4.1", **given).value == pytest.approx(15 * raw)
    # eta_1 = sqrt(3) (2x - 1) and eta_2 = sqrt(5) (6x^2 - 6x + 1)
    weight = 2 * 3**0.5 + 6 * 5**0.5 + 8 * 6 * 5**0.5
    assert mb.chain("moment", "levy", via="Lemma 3.1", **given).value == pytest.approx(weight * raw)


@pytest.mark.parametrize(("order", "c_z"), [*itertools.product([2, 5, 20], [1e-3, 1, 1e6])])
def test_the_levy_threshold_meets_theorem_2_5_at_every_order(order, c_z):
    levy = float(zolotarev.M_L.definition.subs({m: order, zolotarev.c_z: c_z}))
    assert 102 * levy <= 1
    for n in range(1, order + 1):
        assert n**3 * c_z ** (1 / (n + 1)) * (102 * levy) ** ((2 * n + 1) / (2 * n + 2)) <= 1


@pytest.mark.parametrize(
    ("chi2", "expected"), [(0.01, 0.05), (3.2, math.sqrt(math.log(4.2) / 2)), (99, math.sqrt(0.99))]
)
def test_the_tightest_chain_depends_on_the_value(chi2, expected):
    chain = mb.chain("tv", "chi2", value=chi2)
    assert chain.value == pytest.approx(expected)
    assert not chain.vacuous
    assert mb.chain("tv", "kl", value=8, via="Theorem 2.2").vacuous


def test_the_tightest_chain_depends_on_the_setting():
    def wasserstein(**setting):
        return mb.chain("wasserstein", "tv", value=0.1, **setting)

    assert wasserstein(support=(2, 5)).value == pytest.approx(0.3)
    assert wasserstein(support=(0, 1), d=2).value == pytest.approx(0.1 * 2**0.5)
    assert (wasserstein().value, wasserstein().applies) == (None, False)
    assert wasserstein().missing == ("a bounded space (`diameter=` or `support=`)",)


def test_nothing_is_assumed_silently():
    assert "line" in mb.chain("cmd", "wasserstein", value=0.1, m=5).missing[0]
    assert "unit cube" in mb.chain("cmd", "levy", value=0.1, m=5, support=(0, 9)).missing[0]
    assert "epsilon" in mb.chain("tv", "moment", value=1e-9, m=5, in_class=True).missing[0]
    assert "unit cube" in mb.chain("cmd", "levy").notes[0]


def test_a_threshold_is_checked_on_the_value_that_reaches_it():
    setting = {"m": 5, "in_class": True, "epsilon": 0, "via": "Theorem 3.1"}
    assert mb.chain("tv", "levy", value=1.4e-7, **setting).value == pytest.approx(
        1.4e-7 * 258.5174931 * 66.23090392 / 2
    )
    beyond = mb.chain("tv", "levy", value=1.5e-7, **setting)
    assert beyond.value is None
    assert "3.799508e-5" in beyond.missing[0]


@pytest.mark.parametrize("by", ["levy", "prokhorov", "cmd", "chi2"])
def test_every_pair_gets_a_chain_or_a_reason(by):
    for bounded in METRICS.keys() - {by}:
        chain = mb.chain(bounded, by, value=0.01)
        assert chain.applies == (chain.value is not None)
        assert chain.applies or chain.missing or "none in this catalogue" in str(chain)


def test_the_command(cli):
    result = json.loads(cli("chain", "cmd", "levy", "--value", 0.01, "--m", 5, "--json").out)
    assert [step["value"] for step in result["steps"]] == pytest.approx([0.1])
    assert r"C_L d_{\mathrm{L}}^{\frac{1}{2 m + 2}}" in cli("chain", "cmd", "levy", "--latex").out


@pytest.mark.parametrize(
    "arguments",
    [
        "cmd levi",
        "tv tv",
        "tv mmd",
        "levy tv --value 2",
        "levy tv --d 3",
        "tv kl --support 1:0",
        "tv levy --min-distance 1 --density-bound 2",
        "kolmogorov levy --density-bound 0.5 --support 0:1",
        "tv kl --via S3",
    ],
)
def test_bad_input(cli, arguments):
    run = cli("chain", *arguments.split())
    assert (run.status, run.out, run.err.count("\n")) == (2, "", 1)


def test_a_small_guess_at_c_z_does_not_displace_the_proved_chain():
    # Point masses at 0 and 1e-6 have a Levy distance and a CMD of 1e-6.
    given = {"m": 5, "c_z": 1e-12, "value": 1e-6}
    assert mb.chain("cmd", "levy", **given).value >= 1e-6
    asked_for = mb.chain("cmd", "levy", via="Corollary 4.1", **given)
    assert "C_Z = 1e-12, which is assumed" in asked_for.conditions[-1]


def test_the_latex_states_the_values_that_were_put_in():
    document = mb.chain("wasserstein", "kl", diameter=2, m=5).document()
    assert r"\mathrm{diam} = 2" in document
    assert "m = 5" not in document
    assert "This needs a bounded space." in document.splitlines()


@pytest.mark.parametrize(
    ("arguments", "outcome"),
    [
        # sqrt(2 * 0.01) = 0.14142..., which rounds to 0.1414 but must be printed upwards.
        ("wasserstein kl --value 0.01 --diameter 2", r"0.01 \implies d_{\mathrm{W}} \le 0.1415"),
        ("hellinger tv --value 1", r"\text{ (vacuous)}"),
        ("wasserstein kl --value 0.01", r"not met in this setting at } d_{\mathrm{KL}} \le 0.01"),
    ],
)
def test_the_latex_gives_the_outcome_at_a_value(cli, arguments, outcome):
    assert outcome in cli("chain", *arguments.split(), "--latex").out


def test_the_command_takes_the_limits_of_s12(cli):
    flags = "--m 10 --r 4 --d-r 2000 --d 2 --tau 0 --value 0 --json"
    found = json.loads(cli("chain", "tv", "moment", *flags.split()).out)
    assert found["value"] == pytest.approx(2 * 2000 / 16 * math.sqrt(5040 / math.factorial(15)))


def test_help_lists_the_metrics(cli):
    assert set(METRICS) <= set(re.findall(r"\w+", cli("chain", "--help").out))
