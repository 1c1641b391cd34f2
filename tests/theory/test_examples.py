"""Every stored example is measured again, and meets the conditions of its inequality."""

import json
import runpy
from dataclasses import replace
from functools import cache
from itertools import pairwise
from pathlib import Path

import mpmath
import numpy as np
import pytest
from numpy.polynomial import Legendre, Polynomial
from numpy.polynomial.legendre import leggauss
from scipy.special import eval_sh_legendre

import momentbounds as mb
from momentbounds.symbolic.relations import ONE_COLUMN, RELATIONS
from momentbounds.symbolic.statements import densities
from momentbounds.theory import examples
from momentbounds.theory.examples import SHARP, Side, edge_example, theorem_examples

UNKNOWN = [e for e in RELATIONS if "growth" in e.needs or "c_z" in e.statement.parameters]
KNOWN = [edge for edge in RELATIONS if edge not in UNKNOWN]
SHARP_EDGES = [edge for edge in KNOWN if examples.is_sharp(edge)]
# Corollary 3.1 adds Theorem 3.1's terms to a risk, which two densities do not determine.
THEOREMS = [each for each in densities.STATEMENTS if each is not densities.COROLLARY_3_1]
TAIL_THEOREMS = [densities.S11, densities.S11_KL, densities.S12, densities.S14]
TAIL_THEOREMS += [densities.S15, densities.S15_ENTROPY_GAP]
SMOOTH_THEOREMS = [each for each in THEOREMS if each not in (densities.S8, *TAIL_THEOREMS)]


def name(edge):
    return f"{edge.bounded} by {edge.by}, {edge.source}"


@cache
def _check(p, q, m):
    return mb.check(p.distribution(), q.distribution(), m=m)


def checked(example):
    return _check(example.p, example.q, example.setting["m"])


@cache
def derivative_norm(side, r, of_log):
    """The L2 norm of the r-th derivative of log p or of p, from their power series."""
    log = Legendre([0, *(np.sqrt(2 * j + 1) * x for j, x in enumerate(side.values, 1))], (0, 1))
    log = log.convert(kind=Polynomial, domain=(0, 1), window=(-1, 1))
    nodes, weights = leggauss(100)
    nodes, weights = (nodes + 1) / 2, weights / 2
    factor = log**0
    for _ in range(r):
        factor = factor.deriv() + factor * log.deriv()
    density = np.exp(log(nodes)) / (weights @ np.exp(log(nodes)))
    return np.sqrt(weights @ (log.deriv(r)(nodes) if of_log else factor(nodes) * density) ** 2)


def has_derivative(example, limit, of_log):
    r = example.setting.get("r", example.setting["m"])
    return all(derivative_norm(side, r, of_log) <= limit for side in (example.p, example.q))


def is_smooth(example, limits):
    size, _, derivative = checked(example).assumptions[1:]
    within = size.value <= limits.get("c", size.limit)
    return within and has_derivative(example, limits.get("c_r", derivative.limit), of_log=True)


def meets(example, need):
    p, q, setting = example.p, example.q, example.setting
    if need in ("class", "smooth"):
        return is_smooth(example, setting if need == "smooth" else {})
    if need == "derivative":
        return has_derivative(example, setting["d_r"], of_log=False)
    if need == "entropy":
        return checked(example).gaps.fitted.entropy_gap.lower <= setting["epsilon"]
    if need in ONE_COLUMN:
        return setting["d"] == 1
    if p.kind == q.kind == "legendre":
        return need in ("line", "cube")
    points = sorted({x for row in p.values + q.values for x in row[:-1]})
    atomic = p.kind == q.kind == "atoms"
    return {
        "line": lambda: setting.get("d", 1) == 1,
        "cube": lambda: points[0] >= 0 and points[-1] <= 1,
        "bounded": lambda: points[-1] - points[0] <= setting["diameter"],
        "finite": lambda: atomic and min(np.diff(points)) >= setting["min_distance"],
        "countable": lambda: atomic,
        "dominated": lambda: atomic and dict(p.values).keys() <= dict(q.values).keys(),
        "density": lambda: all(w / (b - a) <= setting["density_bound"] for a, b, w in q.values),
    }[need]()


def distance(example, metric):
    options = {"m": example.setting["m"], "support": (0, 1)} if metric in ("moment", "cmd") else {}
    return mb.distance(example.p.distribution(), example.q.distribution(), metric, **options)


def edge_bound(edge, example):
    known = distance(example, edge.by)
    values = {k: v for k, v in example.setting.items() if k in edge.statement.parameters}
    return edge.statement.evaluate(**values, x=known.value)


def edge_ratio(edge, example):
    bound = edge_bound(edge, example)
    assert bound.applies
    return distance(example, edge.bounded).value / bound.total


def s8_ratio(example):
    orders = np.arange(1, example.setting["m"] + 1)
    p, q = (
        np.sqrt(2 * orders + 1) * (eval_sh_legendre(orders[:, None], points) @ masses)
        for points, masses in (np.transpose(side.values) for side in (example.p, example.q))
    )
    bound = densities.S8.evaluate(**example.setting, cmd=distance(example, "cmd").value)
    return np.linalg.norm(p - q) / bound.total


@cache
def precise_cmd(p, q, m):
    def central_moments(side):
        @cache
        def kernel(x):
            terms = enumerate(map(float, side.values), 1)
            eta = (c * mpmath.sqrt(2 * j + 1) * mpmath.legendre(j, 2 * x - 1) for j, c in terms)
            return mpmath.exp(sum(eta))

        def integral(order, centre=0):
            return mpmath.quad(
                lambda x: (x - centre) ** order * kernel(x), [0, 1], method="gauss-legendre"
            )

        mass = integral(0)
        mean = integral(1) / mass
        return np.array([mean, *(integral(order, mean) / mass for order in range(2, m + 1))])

    with mpmath.workdps(30):
        return float(np.abs(central_moments(p) - central_moments(q)).sum())


def theorem_ratio(theorem, example):
    gaps = checked(example).gaps
    inputs = {"gap": gaps.moment_l1, "gap_l2": gaps.moment_l2, "cmd": gaps.cmd}
    inputs = {key: each.upper for key, each in inputs.items()} | {"d": 1, **example.setting}
    if gaps.cmd.lower <= 0 and "cmd" in theorem.parameters:
        # Corollary 4.2 would magnify the floats' noise, which varies by processor, 1e8 times.
        inputs["cmd"] = precise_cmd(example.p, example.q, example.setting["m"])
    bound = theorem.evaluate(**{k: v for k, v in inputs.items() if k in theorem.parameters})
    assert bound.applies
    sides = {densities.L1: gaps.l1, densities.TV: gaps.l1.halved()}
    sides[densities.LEMMA_3_8.quantity] = gaps.fitted.kl
    sides[densities.S14.quantity] = gaps.fitted.entropy_gap
    if theorem is densities.S11_KL:
        back = _check(example.q, example.p, example.setting["m"]).gaps.kl
        return (gaps.kl.lower + back.lower) / bound.total
    return sides[theorem.quantity].lower / bound.total


def assert_is_stored_ratio(measured, example):
    """The stored figure has three digits, and is rounded down."""
    assert example.ratio * (1 - 1e-9) <= measured <= min(1.011 * example.ratio, 1 + 1e-9)


def assert_tends_to_one(ratios):
    """Each tenfold step in e cuts the shortfall to a third or less."""
    assert all(0 <= 1 - later < (1 - earlier) / 3 for earlier, later in pairwise(ratios))
    assert ratios[-1] > 0.995


def at(example, e):
    return replace(example, p=Side.read(example.p.text, e), q=Side.read(example.q.text, e), e=e)


def test_the_data_names_todays_edges_and_theorems_and_no_spare_pair():
    data = examples._data()
    assert sorted(data["edges"]) == sorted(map(name, RELATIONS))
    assert sorted(data["theorems"]) == sorted(each.name for each in THEOREMS)
    entries = [*data["edges"].values(), *(e for t in data["theorems"].values() for e in t.values())]
    assert {entry["pair"] for entry in entries if "pair" in entry} == data["pairs"].keys()


@pytest.mark.parametrize("edge", UNKNOWN, ids=name)
def test_an_edge_with_an_unknown_constant_says_so(edge):
    assert edge_example(edge) is None
    assert ("phi" if "growth" in edge.needs else "C_Z") in examples.why_no_example(edge)


@pytest.mark.parametrize("edge", KNOWN, ids=name)
def test_an_edges_pair_meets_its_conditions_and_has_its_ratio(edge):
    example = edge_example(edge)
    assert example is not None, "add this edge to theory/examples.toml"
    for side in (example.p, example.q):
        assert side.kind == "legendre" or sum(row[-1] for row in side.values) == pytest.approx(1)
    assert [need for need in edge.needs if not meets(example, need)] == []
    assert_is_stored_ratio(edge_ratio(edge, example), example)


@pytest.mark.parametrize("edge", SHARP_EDGES, ids=name)
def test_a_sharp_edges_family_tends_to_equality(edge):
    example = edge_example(edge)
    if example.sharp == SHARP["equality"]:
        family = [at(example, e) for e in (0.25, 0.1, 0.001)]
        assert [edge_ratio(edge, each) for each in family] == pytest.approx([1, 1, 1], abs=1e-6)
    else:
        family = [at(example, example.e * scale) for scale in (100, 10, 1)]
        assert_tends_to_one([edge_ratio(edge, each) for each in family])
        bound = edge_bound(edge, example).total
        assert bound > 0.99 if example.sharp == SHARP["far end"] else bound < 0.05
    assert all(meets(each, need) for each in family for need in edge.needs)


@pytest.mark.parametrize("theorem", SMOOTH_THEOREMS, ids=lambda each: each.name)
def test_a_theorems_pairs_meet_its_conditions_and_have_their_ratios(theorem):
    stored = theorem_examples(theorem.name)
    assert list(stored) == (["none", "positive"] if "epsilon" in theorem.parameters else ["none"])
    for gap, example in stored.items():
        assert is_smooth(example, example.setting if "c" in theorem.parameters else {})
        if gap == "none":
            # A log density of degree m is its own maximum-entropy fit.
            assert max(len(example.p.values), len(example.q.values)) <= example.setting["m"]
            assert example.setting.get("epsilon", 0) == 0
        else:
            measured = checked(example).gaps.fitted.entropy_gap
            assert 0 < measured.lower <= measured.upper <= example.setting["epsilon"]
        assert_is_stored_ratio(theorem_ratio(theorem, example), example)
        assert example.sharp is None  # that would need a family, and a test of its limit


@pytest.mark.parametrize("theorem", TAIL_THEOREMS, ids=lambda each: each.name)
def test_the_pairs_of_s11_to_s15_meet_their_limits_and_have_their_ratios(theorem):
    stored = theorem_examples(theorem.name)
    assert {"limits", "equal"} <= stored.keys()
    for kind, example in stored.items():
        assert meets(example, "derivative" if theorem is densities.S12 else "smooth")
        gaps = checked(example).gaps
        assert kind != "equal" or gaps.moment_l2.upper < 1e-6 * gaps.l1.lower
        assert_is_stored_ratio(theorem_ratio(theorem, example), example)


def test_s8_is_sharp_among_all_distributions():
    (example,) = theorem_examples("s8").values()
    assert meets(example, "cube")
    assert_is_stored_ratio(s8_ratio(example), example)
    assert_tends_to_one([s8_ratio(at(example, example.e * scale)) for scale in (100, 10, 1)])


def test_a_superseding_edge_is_tighter_on_the_pair():
    by_name = {name(edge): edge for edge in KNOWN}
    for edge in KNOWN:
        example = edge_example(edge)
        if source := example.superseded_by:
            better = by_name[name(replace(edge, source=source))]
            wider = replace(example, setting={**edge_example(better).setting, **example.setting})
            assert edge_ratio(better, wider) > edge_ratio(edge, example)


def test_the_table_is_current_and_accounts_for_every_loose_bound():
    script = runpy.run_path(str(Path(__file__).parents[2] / "scripts" / "best_examples.py"))
    page = script["page"]()
    current = script["PAGE"].read_text(encoding="utf-8") == page
    assert current, "run scripts/best_examples.py"
    rows = [line.split(" | ")[-2:] for line in page.splitlines() if line.startswith("| `")]
    assert len(rows) == len(RELATIONS) + sum(len(theorem_examples(t.name)) for t in THEOREMS)
    loose = [verdict for ratio, verdict in rows if ratio and float(ratio) < 0.5]
    assert loose
    assert all(verdict.startswith(("Superseded by", "**Open.**")) for verdict in loose)


def test_a_pair_outside_the_conditions_is_noticed():
    (edge,) = (e for e in RELATIONS if name(e) == "wasserstein by tv, Theorem 2.3")
    assert not meets(replace(edge_example(edge), setting={"diameter": 0.5}), "bounded")
    smooth = theorem_examples("theorem-3.1")["none"]
    assert not meets(replace(smooth, p=Side.read("[4, 0, 0]", None)), "class")
    steep = replace(theorem_examples("s12")["limits"], p=Side.read("[0, 0, 0, 0, 1e-4]", None))
    assert not meets(steep, "derivative")
    assert not meets(steep, "class")


def test_a_chain_reports_each_steps_example_in_its_own_setting():
    result = mb.chain("wasserstein", "kl", diameter=7)
    text = " ".join(str(result).split())
    for shown in (text, result._repr_html_()):
        assert "p = {0: 1/2 + e, 1: 1/2 - e}" in shown
        assert "diameter = 1" in shown
        assert "need not be sharp" in shown
        assert "momentbounds worst-case wasserstein kl" in shown
    pinsker, scaling = (
        step["example"] for step in json.loads(json.dumps(result.to_dict()))["steps"]
    )
    assert (pinsker["ratio"], pinsker["sharp"]) == (0.999, SHARP["near zero"])
    assert (scaling["ratio"], scaling["setting"]) == (1, {"diameter": 1})
    p, q = (mb.Discrete(*np.transpose(pinsker[side]["values"])) for side in "pq")
    assert mb.distance(p, q, "tv").value == pytest.approx(pinsker["e"])


def test_a_chain_says_why_a_step_has_no_example():
    result = mb.chain("cmd", "levy", via="Corollary 4.1")
    assert result.to_dict()["steps"][0]["example"] is None
    assert "C_Z" in result.steps[0].no_example
    assert result.steps[0].no_example in " ".join(str(result).split())
