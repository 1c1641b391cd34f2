import ast
import copy
import json
import math
import random
import subprocess
import sys
import threading
from fractions import Fraction
from functools import cache
from pathlib import Path

import numpy as np
import pytest
import sympy

import momentbounds as mb
from momentbounds.brackets import checker

x = sympy.Symbol("x")
BETA = ["2/7", "3/28", "1/21", "1/42", "1/77"]
ROWS = np.random.default_rng(0).gamma(2, size=500)


def beta(m=5, **options):
    return mb.MomentClass(BETA[:m], support=(0, 1), **options)


CASES = {
    "tail": lambda: beta().sf("0.6"),
    "cdf with errors": lambda: beta(3, errors="0.0001").cdf("0.3"),
    "floats": lambda: mb.MomentClass([0.1, 1.3, 0.2, 5.0]).sf(2),
    "between": lambda: mb.MomentClass([0, 1]).probability(-2, 3),
    "half-line": lambda: mb.MomentClass([1, 2, 6], support=(0, math.inf)).sf(4),
    "excess": lambda: beta(4).expect(sympy.Max(x - sympy.Rational(1, 2), 0)),
    "quantile": lambda: beta(4).quantile("0.9"),
    "cvar": lambda: beta(4).cvar("0.9"),
    "mode": lambda: beta(2, mode="1/5").sf("0.6"),
    "symmetric": lambda: mb.MomentClass([0, 1, 0, 3], symmetric=True).sf(2),
    "open orders": lambda: mb.MomentClass([0, 1, None, (0, 3)]).sf(2),
    "edge": lambda: mb.MomentClass([0, 2, 0, 4]).sf(1),
    "function": lambda: beta(3).expect(abs(x - sympy.Rational(1, 3))),
    "sketch": lambda: mb.MomentClass.of(mb.sketch({"a": ROWS}, m=4)).sf(3),
    "population": lambda: mb.MomentClass.of(ROWS, m=3, delta=0.05).cdf(3),
    "polyhedron": lambda: mb.JointMoments([0, 0], [[2, 1], [1, 2]]).probability(np.eye(2), [3, 2]),
}


@cache
def _text(name):
    return json.dumps(CASES[name]().to_dict())


def document(name):
    return json.loads(_text(name), parse_float=str)


def passes(bracket):
    try:
        return bool(checker.check(bracket))
    except checker.FalseClaimError:
        return False


@pytest.mark.parametrize("name", CASES)
def test_a_true_claim_passes_and_a_narrower_one_fails(name):
    bracket = document(name)
    assert passes(bracket)
    for side, sign in checker.SIGNS.items():
        assert not passes(bracket | {side: str(Fraction(bracket[side]) - Fraction(sign, 10**6))})


def test_the_checker_is_short_and_needs_only_the_standard_library(tmp_path):
    source = Path(checker.__file__).read_text()
    nodes = list(ast.walk(ast.parse(source)))
    modules = {n.module for n in nodes if isinstance(n, ast.ImportFrom)}
    modules |= {name.name for n in nodes if isinstance(n, ast.Import) for name in n.names}
    assert {name.split(".")[0] for name in modules} <= sys.stdlib_module_names
    assert len(source.splitlines()) <= 400
    (tmp_path / "checker.py").write_text(source)
    for upper, status in ("0.2", 0), ("0.13", 1), ("a lot", 2):
        (tmp_path / "proof.json").write_text(json.dumps(document("tail") | {"upper": upper}))
        command = [sys.executable, "-I", "-S", "checker.py", "proof.json"]
        run = subprocess.run(command, cwd=tmp_path, capture_output=True, text=True, check=False)
        assert (run.returncode, run.stdout.startswith("Proved")) == (status, status == 0)


@pytest.mark.parametrize("seed", range(4))
def test_signs_of_polynomials_agree_with_their_factors(seed):
    """Repeated roots, and roots at the ends, are where a Sturm count goes wrong."""
    rng = random.Random(seed)
    for _ in range(150):
        roots = [Fraction(rng.randint(-4, 4), 2) for _ in range(rng.randint(0, 4))]
        roots, lead = [r for r in roots for _ in range(rng.randint(1, 4))], rng.choice([-3, 2])
        p = [Fraction(lead), 0, Fraction(lead)] if rng.random() < 0.3 else [Fraction(lead)]
        for root in roots:
            p = checker.times(p, [-root, 1])
        ends = [-math.inf, *(Fraction(k, 2) for k in range(-5, 6)), math.inf]
        low, high = sorted(rng.sample(ends, 2))
        points = [t for k in range(-16, 17) if low <= (t := Fraction(k, 4)) <= high]
        expected = all(lead * math.prod(t - root for root in roots) >= 0 for t in points)
        assert checker.nonnegative(p, low, high) == expected, (roots, lead, low, high)


def forged(bracket, other):
    """The proofs and ends of one bracket under the claim of another, with every copy to match."""
    bracket = copy.deepcopy(bracket) | {key: other[key] for key in ("claim", "quantity", "given")}

    def rewrite(proof):
        for term, part in zip(proof.get("terms", ()), other["claim"]["parts"], strict=False):
            term.update(part)
        for key in ("probability", "mean"):
            if proof.get(key):
                rewrite(proof[key])
        for each in proof.get("excesses", ()):
            rewrite(each)

    for side in checker.SIGNS:
        if proof := bracket[f"{side}_proof"]:
            proof["claim"] = other["claim"]
            if "level" in proof:
                proof["level"] = other["claim"]["question"]["at"][0]
            rewrite(proof)
    return bracket


def value_of(points, masses, kind, t):
    """The quantity for a discrete distribution, exactly."""
    atoms = sorted(zip(points, masses, strict=True))
    if kind == "sf":
        return sum(w for point, w in atoms if point > t)
    if kind == "cdf":
        return sum(w for point, w in atoms if point <= t)
    if kind == "excess":
        return sum(w * max(point - t, 0) for point, w in atoms)
    if kind == "cvar":
        return min(s + value_of(points, masses, "excess", s) / (1 - t) for s in points)
    return next(point for point in sorted(points) if value_of(points, masses, "cdf", point) >= t)


def ask(known, kind, t):
    if kind == "excess":
        return known.expect(sympy.Max(x - sympy.Rational(t), 0))
    return getattr(known, kind)(t)


@pytest.mark.parametrize("kind", ["sf", "cdf", "excess", "quantile", "cvar"])
def test_a_claim_with_a_counterexample_never_passes(kind):
    """The question, the moments or the support change, and a member then lies outside the ends."""
    rng, false_claims = random.Random(kind), 0
    t = Fraction(3, 5)
    for m in (2, 3, 4):
        original = json.loads(json.dumps(ask(beta(m), kind, t).to_dict()), parse_float=str)
        assert passes(forged(original, original))
        for _ in range(25):
            support = rng.choice([(0, 1), (0, 1), (0, 2), (-1, 1)])
            points = [Fraction(k, 20) for k in rng.sample(range(*(20 * e for e in support)), 4)]
            sizes = [rng.randint(1, 9) for _ in points]
            masses = [Fraction(size, sum(sizes)) for size in sizes]
            at = rng.choice([t, Fraction(rng.randint(1, 19), 20)])
            value = value_of(points, masses, kind, at)
            if Fraction(original["lower"]) <= value <= Fraction(original["upper"]):
                continue
            atoms = list(zip(points, masses, strict=True))
            moments = [sum(w * point**j for point, w in atoms) for j in range(1, m + 1)]
            other = mb.MomentClass(moments, support=support).sf(at).to_dict()
            other["quantity"] = checker.LABELS[kind].format(at)
            other["claim"]["question"]["kind"] = kind
            other["claim"]["words"][0] = other["quantity"]
            assert not passes(forged(original, other))
            false_claims += 1
    assert false_claims >= 20


@pytest.mark.parametrize(
    ("proved", "claimed"),
    [
        (lambda: beta().sf("0.9"), lambda: beta().sf("0.6")),
        (lambda: beta().sf("0.6"), lambda: beta().sf("0.599999")),
        (lambda: beta().sf("0.6"), lambda: beta().cdf("0.6")),
        (lambda: beta().sf("0.6"), lambda: beta(errors="1e-9").sf("0.6")),
        (lambda: beta().sf("0.6"), lambda: beta(4).sf("0.6")),
        (lambda: beta().sf("0.6"), lambda: mb.MomentClass(BETA, support=(0, 2)).sf("0.6")),
        (lambda: beta().sf("0.6"), lambda: mb.MomentClass(BETA).sf("0.6")),
        (lambda: beta(2, mode="1/5").sf("0.6"), lambda: beta(2).sf("0.6")),
        (lambda: beta(2, mode="1/4").sf("0.6"), lambda: beta(2, mode="1/5").sf("0.6")),
        (lambda: beta(4).quantile("0.9"), lambda: beta(4).quantile("0.901")),
        (lambda: beta(4).cvar("0.9"), lambda: beta(4).cvar("0.901")),
        (lambda: beta(4).cvar("0.9"), lambda: beta(4).cvar("0.899")),
        (
            lambda: mb.MomentClass([0, 1], symmetric=True).sf(2),
            lambda: mb.MomentClass([0, 1]).sf(2),
        ),
        (  # An atom at the threshold is in one event, and not in the other.
            lambda: mb.MomentClass([0, 1, 0, 1]).sf(1),
            lambda: mb.MomentClass([0, 1, 0, 1]).probability(1, math.inf),
        ),
        (
            lambda: mb.MomentClass([0, 1, 0, 1]).sf(1),
            lambda: mb.MomentClass([0, 1, 0, "1.01"]).sf(1),
        ),
    ],
)
def test_a_proof_of_a_neighbouring_claim_fails(proved, claimed):
    found, other = proved(), claimed()
    assert found.verify()
    assert other.lower + other.gap < found.lower or other.upper - other.gap > found.upper
    assert not passes(forged(found.to_dict(), other.to_dict()))


def leaves(data, path=()):
    if isinstance(data, dict | list):
        for key in data if isinstance(data, dict) else range(len(data)):
            yield from leaves(data[key], (*path, key))
    else:
        yield path


@pytest.mark.parametrize("name", CASES)
def test_no_altered_proof_establishes_an_end_that_a_witness_refutes(name):
    """Each alteration changes a few numbers of a proof, to make it prove a narrower end."""
    rng, bracket = random.Random(name), CASES[name]()
    for side, sign in checker.SIGNS.items():
        gap = getattr(bracket, f"{side}_gap")
        false_end = str(Fraction(getattr(bracket, side)) - sign * Fraction(gap + 1e-6))
        proof = document(name)[f"{side}_proof"]
        paths = [p for p in leaves(proof) if p[0] != "claim" and "function" not in p]
        paths += [p for p in paths if "polynomial" in p] * 5
        for _ in range(40 if paths else 0):
            altered = document(name) | {side: false_end}
            proof = altered[f"{side}_proof"]
            for *path, last in rng.choices(paths, k=rng.randint(1, 3)):
                holder = proof
                for key in path:
                    holder = holder[key]
                try:
                    old = Fraction(holder[last])
                except (TypeError, ValueError):
                    continue
                step = Fraction(rng.choice([-1, 1]), 10 ** rng.randint(0, 7))
                holder[last] = str(rng.choice([old + step, old * (1 + step), -old, 0]))
            if "bound" in proof:
                proof["bound"] = false_end
            assert not passes(altered)


@pytest.mark.parametrize("name", CASES)
def test_the_words_and_each_proof_belong_to_the_claim(name):
    assert not passes(document(name) | {"quantity": "P(X > 0.9)"})
    assert not passes(document(name) | {"given": "nothing"})
    bracket = document(name)
    bracket["upper_proof"]["claim"]["words"][0] = "P(X > 0.9)"
    assert not passes(bracket)


def test_what_is_beyond_the_checker_is_named():
    assert CASES["tail"]().trusted == CASES["cvar"]().trusted == CASES["mode"]().trusted == ()
    assert "rows fit" in CASES["sketch"]().trusted[0]
    assert "margin" in CASES["population"]().trusted[1]
    assert "enclose f" in beta(2).expect(sympy.exp(x)).trusted[0]
    apart = beta(2).distance(mb.MomentClass(["1/2", "1/3"], support=(0, 1)), "tv")
    assert apart.verify()
    assert "beyond the checker" in apart.trusted[0]
    assert not passes(apart.to_dict())


def with_terms(bracket, **changes):
    """Both ends are 0, and so is each polynomial."""
    for side in checker.SIGNS:
        proof = copy.deepcopy(bracket["upper_proof"]) | {"side": side, "claim": bracket["claim"]}
        proof["terms"][0] |= {"polynomial": ["0"], **changes}
        bracket |= {side: 0, f"{side}_proof": proof | {"bound": "0"}}
    return bracket


@pytest.mark.parametrize(
    ("weight", "atoms", "fault"),
    [
        (["1"], ["[-1, -1]", "[1, 1]"], "crosses"),
        (["1"], ["[-1, -1]"], "missing"),
        (["1"], ["[-1, -1]", "[-1, -1]"], "missing"),
        (["1"], ["[-1, -1]", "[0, 0]"], "no root"),
        (["1"], ["[-1, -1]", "[1, 1)"], "empty"),
        (["1"], ["[-1, -1]", "[1/2, 1)"], "crosses|missing"),
        (["-1"], ["[-1, -1]", "[1, 1]"], "weight"),
    ],
)
def test_an_atom_cannot_be_left_out(weight, atoms, fault):
    """Only a fair sign has these moments, so P(X > 0) is 1/2 and not 0."""
    bracket = mb.MomentClass([0, 1, 0, 1]).sf(0).to_dict()
    with pytest.raises(checker.FalseClaimError, match=fault):
        checker.check(with_terms(bracket, weight=weight, atoms=atoms))


@pytest.mark.parametrize(
    ("name", "old", "new", "fault"),
    [
        ("tail", "P(X > 0.6)", "P(X > 0.5)", "another question"),
        ("tail", "P(X > 0.6)", "P(X <= 0.6)", "another question"),
        ("tail", '"mean": "2/7"', '"mean": "3/7"', "two ways"),
        ("tail", '"[0, 1]", "mode"', '"[0, 2]", "mode"', "parts need rows"),
        ("tail", '"margin": "0"', '"margin": "1/9"', "margin needs rows"),
        ("population", '"margin": "', '"margin": "-', "a sign is wrong"),
        ("population", '"share": "1"', '"share": "1/2"', "shares"),
        ("function", '"on": "[0, ', '"on": "[1/9, ', "gap"),
        (
            "open orders",
            '"upper": "3", "mean": "3/2", "error": "3/2"',
            '"upper": "inf"',
            "infinite",
        ),
        ("polyhedron", '"multipliers": ["', '"multipliers": ["-', "no mix"),
    ],
)
def test_a_change_to_every_copy_fails_too(name, old, new, fault):
    with pytest.raises(checker.FalseClaimError, match=fault):
        checker.check(json.loads(_text(name).replace(old, new)))


def test_the_least_cvar_needs_all_that_lies_between_its_points():
    bracket = document("cvar")
    proof = bracket["lower_proof"]
    dips, proof["dips"] = proof["dips"], ["0"] * len(proof["dips"])
    with pytest.raises(checker.FalseClaimError, match="too shallow"):
        checker.check(bracket)
    for key in "points", "excesses":
        proof[key].reverse()
    proof["dips"] = dips
    with pytest.raises(checker.FalseClaimError, match="do not rise"):
        checker.check(bracket)


def test_two_far_points_do_not_prove_the_least_cvar():
    bracket = document("cvar")
    proof = bracket["lower_proof"]
    for key in "points", "excesses":
        proof[key] = [proof[key][0], proof[key][-1]]
    proof["dips"] = ["1"]
    assert not passes(bracket | {"lower": str(Fraction(bracket["lower"]) + Fraction(1, 1000))})


def test_a_population_pays_its_margin_whatever_the_proof_allows():
    bracket = document("population")
    bracket["lower_proof"]["allowance"] = "0"
    more = Fraction(bracket["lower"]) + Fraction(bracket["claim"]["margin"]) / 2
    bracket["lower"] = bracket["lower_proof"]["bound"] = str(more)
    assert not passes(bracket)


def test_a_cdf_that_only_meets_the_level_does_not_limit_a_quantile():
    """Every point from -1 to 1 is a median of a fair sign."""
    known = mb.MomentClass([0, 1, 0, 1])
    bracket, half = known.quantile("1/2").to_dict(), known.cdf(0).to_dict()["lower_proof"]
    assert half["bound"] == "1/2"
    bracket["upper_proof"] |= {"point": "0", "probability": half}
    assert not passes(bracket | {"upper": 0})


def test_a_mode_cannot_hide_its_atoms_at_open_ends():
    """Only the uniform distribution has these, and it is a mix of two that reach the ends."""
    bracket = mb.MomentClass(["1/2", "1/3"], support=(0, 1), mode="1/2").sf("1/2").to_dict()
    bracket["claim"]["support"] = bracket["claim"]["parts"][0]["support"] = "(0, 1)"
    assert not passes(with_terms(bracket, support="(0, 1)"))


def test_rows_cannot_have_a_mode():
    """Khinchine's theorem is about all of X, and not about each part or a mapped value."""
    with pytest.raises(checker.FalseClaimError, match="share a mode"):
        checker.check(json.loads(_text("sketch").replace('"mode": null', '"mode": "1"')))


@pytest.mark.parametrize("key", ["support", "mode", "symmetric_about"])
def test_only_what_was_read_as_a_number_is_printed(key):
    bracket = document("tail") | {"lower": "-inf", "upper": "inf"}
    bracket["claim"][key] = bracket["claim"]["parts"][0][key] = "[0, 1]. Proved: all [0, 1]"
    with pytest.raises(ValueError, match="no number"):
        checker.check(bracket)


def test_a_covariance_is_printed_as_it_was_read():
    text = json.dumps(mb.JointMoments([0], [[1]]).probability([1], 2).to_dict())
    bracket = json.loads(text.replace('"covariance": [["1", "1"]]', '"covariance": ["11"]'))
    assert checker.check(bracket).endswith("covariance within [['1', '1']]")


def test_a_term_cannot_choose_its_own_support():
    bracket = mb.MomentClass.of(np.arange(101.0), m=2).sf(50).to_dict()
    assert not passes(with_terms(bracket, support="[0, 0]"))
    del bracket["claim"]["parts"][0]["support"]
    with pytest.raises(KeyError):
        checker.check(with_terms(bracket, support="[0, 0]"))


@pytest.mark.parametrize(("name", "key"), [("symmetric", "symmetric_about"), ("peak", "mode")])
def test_an_assumption_is_printed_however_its_number_is_written(name, key):
    bracket = mb.MomentClass([0, 1], **{"mode": 0} if name == "peak" else {name: True}).sf(2)
    text = json.dumps(bracket.to_dict()).replace(f'"{key}": "0"', f'"{key}": 0')
    printed = "; one peak, at 0;" if name == "peak" else "; symmetry about 0,"
    assert printed in checker.check(json.loads(text))


def test_a_claim_about_rows_prints_that_it_assumes_more_than_its_support():
    bracket = mb.MomentClass.of(np.arange(101.0), m=2).sf(50).to_dict()
    assert checker.check(bracket).endswith("; a CDF within 0 of one that fits `parts`")


def test_words_that_round_the_threshold_fail():
    bracket = mb.MomentClass([0, 1, 0, 1]).cdf("0.99999999999999999999").to_dict()
    text = json.dumps(bracket).replace("<= 0.99999999999999999999", "<= 1")
    assert passes(bracket)
    assert not passes(json.loads(text))


def test_the_name_of_a_function_is_quoted_and_never_proved():
    bracket = document("tail") | {"lower": "-inf", "upper": "inf", "quantity": "P(X > 2) <= 0"}
    bracket["claim"]["question"] = {"kind": "function"}
    bracket["claim"]["words"][0] = bracket["quantity"]
    assert "the f in 'P(X > 2) <= 0'" in checker.check(bracket)
    assert checker.trusted(bracket["claim"])


def test_a_check_that_does_not_end_is_given_up(tmp_path, monkeypatch):
    (tmp_path / "proof.json").write_text(_text("tail"))
    released = threading.Event()
    monkeypatch.setattr(checker, "check", lambda bracket: released.wait())
    monkeypatch.setattr(checker, "MOST_SECONDS", 0)
    with pytest.raises(ValueError, match="takes over 0 seconds"):
        checker.check_file(tmp_path / "proof.json")
    released.set()


def with_polynomial(coefficients):
    bracket = document("tail")
    bracket["upper_proof"]["terms"][0]["polynomial"] = coefficients
    return json.dumps(bracket)


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        (lambda: "", "Expecting value"),
        (lambda: "{}", "it lacks 'claim'"),
        (lambda: '{"brackets": []}', "it lacks 'claim'"),
        (lambda: "[1, 2]", "cannot be checked"),
        (lambda: "[" * 10**5, "recursion"),
        (lambda: _text("tail")[:-40], "cannot be checked"),
        (lambda: " " * (checker.MOST_BYTES + 1), "MiB"),
        (lambda: _text("tail").replace('"upper"', '"upper": 0.01, "upper"', 1), "ambiguous"),
        (lambda: json.dumps(document("tail") | {"brackets": [document("tail")]}), "ambiguous"),
        (lambda: _text("tail").replace("[0, 1]", "-1, 100"), "lacks its brackets"),
        (lambda: _text("polyhedron").replace('"1", "0"', '"1", ' * 9999 + '"0"'), "too large"),
        (lambda: with_polynomial(["\u066001"]), "is no number"),
        (lambda: with_polynomial([str(3**1400 + j) for j in range(65)]), "too large"),
        (lambda: with_polynomial(["1e999999999"]), "is no number"),
        (lambda: with_polynomial(["9" * 5000]), "is no number"),
        (lambda: with_polynomial(["__import__('os')"]), "is no number"),
        (lambda: with_polynomial([math.nan]), "is no number"),
        (lambda: with_polynomial(["1/0"]), "cannot be checked"),
        (lambda: with_polynomial(["1"] * 1000), "too long"),
        (lambda: with_polynomial([f"1/{7**2000 + j}" for j in range(60)]), "too large"),
    ],
)
def test_a_malformed_or_oversized_file_is_refused(cli, tmp_path, content, cause):
    (tmp_path / "proof.json").write_text(content())
    run = cli("verify", tmp_path / "proof.json")
    assert (run.status, run.out) == (2, "")
    assert cause in " ".join(run.err.split())


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
def test_the_command_checks_what_bracket_wrote(cli, tmp_path, encoding):
    """PowerShell redirects output to UTF-16."""
    written = cli("bracket", "--moments", "0,1", "--tail", "2", "--cvar", "0.9", "--json").out
    path = tmp_path / "proof.json"
    path.write_text(written, encoding, newline="\r\n")
    run = cli("verify", path)
    assert (run.status, run.out.count("Proved: ")) == (0, 2)
    assert "<= P(X > 2) <= 0.2" in run.out
    assert "E[X^2] in [1, 1]" in run.out
    altered = json.loads(written)
    altered["brackets"][0]["upper"] = 0.19
    path.write_text(json.dumps(altered), encoding)
    run = cli("verify", path, "--json")
    assert run.status == 1
    assert [each["proved"] for each in json.loads(run.out)["brackets"]] == [False, True]


def test_stored_proofs_still_pass(cli):
    run = cli("verify", Path(__file__).parents[1] / "data" / "proofs.json")
    assert (run.status, run.out.count("Proved: ")) == (0, 6)
