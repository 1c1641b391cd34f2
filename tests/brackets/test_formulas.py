import json
import random
import shutil
import subprocess
from fractions import Fraction

import pytest
import sympy
from sympy import Rational, oo, sqrt

import momentbounds as mb

mu, v, t, g, k, a, b, x = sympy.symbols("mu v t g k a b x")
SUPPORTS = [(a, b), (a, oo), (-oo, b), (-oo, oo)]


def upper_pieces(moments, question, **options):
    known = mb.MomentClass(moments, **{"basis": "central"} | options)
    return [value for _, value, _ in known.formula(question, t).upper_regimes]


@pytest.mark.parametrize(
    ("moments", "options", "question", "expected"),
    [
        ([mu], {"support": (0, oo)}, "sf", mu / t),
        ([mu, v], {}, "sf", v / (v + (t - mu) ** 2)),
        ([mu, v], {"support": (0, oo)}, "sf", mu / t),
        ([mu, v], {"support": (0, oo)}, "sf", v / (v + (t - mu) ** 2)),
        ([mu, v], {}, "excess", (sqrt(v + (t - mu) ** 2) - (t - mu)) / 2),
        ([mu, v], {}, "cvar", mu + sqrt(v * t / (1 - t))),
        ([mu, v], {"basis": "raw"}, "sf", (v - mu**2) / (v - 2 * t * mu + t**2)),
        (
            [0, 1, g, k],
            {"basis": "standard"},
            "sf",
            1 / (1 + t**2 + (t**2 - g * t - 1) ** 2 / (k - g**2 - 1)),
        ),
    ],
    ids=["Markov", "Cantelli", "Bertsimas", "Popescu", "Scarf", "CVaR", "raw", "Zelen"],
)
def test_classical_inequalities_come_out(moments, options, question, expected):
    pieces = upper_pieces(moments, question, **options)
    assert any(sympy.simplify(sympy.expand(piece - expected)) == 0 for piece in pieces)


def numeric(known, question, at):
    if question == "excess":
        return known.expect(sympy.Max(x - at, 0))
    return getattr(known, question)(at)


def value_of(atoms, question, at, sign):
    """An atom at the threshold, or a level at a jump, counts on the side of `sign`."""
    nudge = sign * 1e-12
    if question in ("sf", "cdf"):
        above = sum(w for point, w in atoms if point > at - nudge * (1 if question == "sf" else -1))
        return above if question == "sf" else 1 - above
    if question == "excess":
        return sum(w * max(point - at, 0) for point, w in atoms)
    if question == "cvar":
        return min(s + value_of(atoms, "excess", s, 0) / (1 - at) for s, _ in atoms)
    return min(s for s, _ in atoms if value_of(atoms, "cdf", s, 1) > at + nudge)


@pytest.mark.parametrize("question", ["sf", "cdf", "quantile", "excess", "cvar"])
@pytest.mark.parametrize("support", SUPPORTS, ids=str)
@pytest.mark.parametrize("m", [1, 2])
def test_every_regime_agrees_with_the_numeric_bracket(m, support, question):
    rng = random.Random(f"{m}{support}{question}")
    found = mb.MomentClass([mu, v][:m], basis="central", support=support).formula(question, t)
    sides = {-1: found.lower_regimes, 1: found.upper_regimes}
    unseen = {(sign, i) for sign, regimes in sides.items() for i in range(len(regimes))}
    for attempt in range(400):
        low, left, right = (Rational(rng.randint(*r), 7) for r in ((-20, 20), (1, 30), (1, 30)))
        values = {a: low, mu: low + left, b: low + left + right}
        values[v] = left * right * Rational(rng.randint(1, 19), 20)
        share = Rational(rng.randint(1, 100), 101)
        is_level = question in ("quantile", "cvar")
        values[t] = share if is_level else low + (left + right) * (share * 3 - 1) ** 3 / 4
        applying = {
            (sign, next(i for i, regime in enumerate(regimes) if regime[0].xreplace(values)))
            for sign, regimes in sides.items()
        }
        if attempt > 2 and not applying & unseen:
            continue
        unseen -= applying
        moments, ends = [values[mu], values[v]][:m], [end.xreplace(values) for end in support]
        known = mb.MomentClass(moments, basis="central", support=ends)
        bracket = numeric(known, question, values[t])
        formula = [float(end.xreplace(values)) for end in (found.lower, found.upper)]
        assert formula == pytest.approx([bracket.lower, bracket.upper], abs=2e-6), values
        for sign, i in applying if support == (a, b) else ():
            _, value, pairs = sides[sign][i]
            atoms = [tuple(float(each.xreplace(values)) for each in atom) for atom in pairs]
            centred = [sum(w * (s - values[mu]) ** j for s, w in atoms) for j in range(m + 1)]
            assert centred == pytest.approx([1, 0, float(values[v])][: m + 1], abs=1e-9)
            assert all(w >= 0 and ends[0] - 1e-9 <= s <= ends[1] + 1e-9 for s, w in atoms)
            reached = value_of(atoms, question, float(values[t]), sign)
            assert reached == pytest.approx(float(value.xreplace(values)), abs=1e-9)
    assert not unseen


@pytest.mark.parametrize("question", ["sf", "cdf"])
def test_four_moments_agree_with_the_numeric_bracket_in_both_tails(question):
    rng, s = random.Random(0), sympy.Symbol("s")
    found = mb.MomentClass([mu, s, g, k], basis="standard").formula(question, t)
    for side in (-1, 1) * 4:
        values = {mu: rng.randint(-3, 3), s: Rational(rng.randint(1, 9), 4)}
        values[g] = Rational(rng.randint(-4, 4), 4)
        values[k] = values[g] ** 2 + 1 + Rational(rng.randint(1, 20), 4)
        values[t] = values[mu] + side * values[s] * Rational(rng.randint(17, 50), 10)
        known = mb.MomentClass([values[name] for name in (mu, s, g, k)], basis="standard")
        bracket = getattr(known, question)(values[t])
        formula = [float(end.subs(values)) for end in (found.lower, found.upper)]
        assert formula == pytest.approx([bracket.lower, bracket.upper], abs=1e-8), values


def test_numbers_give_a_formula_in_the_threshold():
    found = mb.MomentClass([0, 1]).formula("sf", t)
    assert found.upper.subs(t, 2) == Rational(1, 5)
    assert found.lower.subs(t, -2) == Rational(4, 5)
    assert mb.MomentClass(["0.5", "0.3"]).formula("sf", "0.9").upper == Rational(5, 21)


def test_regimes_that_the_assumptions_rule_out_are_dropped():
    known = mb.MomentClass([mu, v], basis="central", support=(0, oo))
    assert known.formula("sf", 0).upper == 1
    assert mb.MomentClass([mu, v], basis="central").formula("sf", mu).upper_regimes == (
        (True, 1, ((mu, 1),)),
    )
    assert mb.MomentClass([mu, v], basis="standard").formula("sf", t).assumptions == (v > 0,)
    assert str(mb.MomentClass([0, 1]).formula("sf", 1).upper) == "1/2"


def test_exact_moments_give_the_exact_polynomial():
    tail = mb.MomentClass([0, 1]).sf(2)
    assert tail.upper_proof.polynomial.as_expr() == sympy.expand((2 * x + 1) ** 2 / 25)
    assert tail.upper_proof.bound == Fraction(1, 5)
    assert tail.row()[2] == "0.2"
    scarf = mb.MomentClass([0, 9]).expect(sympy.Max(x - 4, 0))
    assert scarf.upper_proof.polynomial.as_expr() == sympy.expand((x + 1) ** 2 / 20)


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: mb.MomentClass([mu, v]).sf(2), "ask for a `formula`"),
        (lambda: mb.MomentClass([0, 1]).sf(t), "ask for a `formula`"),
        (lambda: mb.MomentClass([mu, v, g]).formula("sf", t), "none for P"),
        (lambda: mb.MomentClass([0, 1, g, k]).formula("cvar", t), "none for CVaR"),
        (lambda: mb.MomentClass([0, 1, 0, 3]).formula("sf", "0.5"), "no formula this near"),
        (lambda: mb.MomentClass([mu, None, g]).formula("sf", t), "unknown or a range"),
        (lambda: mb.MomentClass([0, 1], mode=0).formula("sf", t), "no formula with"),
        (lambda: mb.MomentClass([mu, v], symmetric=True), "have no formula"),
        (lambda: mb.MomentClass([mu, -1], basis="central").formula("sf", t), "check them"),
        (lambda: mb.MomentClass([mu, -1], basis="standard").formula("sf", t), "check them"),
        (lambda: mb.MomentClass([mu], support=(oo, b)).formula("sf", t), "low < high"),
        (lambda: mb.MomentClass([mu, v]).formula("cvar", 1), "level between 0 and 1"),
        (lambda: mb.MomentClass([mu, v]).formula("tail", t), "sf"),
        (lambda: mb.MomentClass([mu, v]).formula("sf", "t + 1"), "t \\+ 1"),
    ],
)
def test_where_there_is_no_formula_it_says_so(call, message):
    with pytest.raises(mb.InputError, match=message):
        call()


def test_names_at_the_command_line_are_plain_symbols(cli, tmp_path):
    """To SymPy's parser these four are a constant, a function, a registry and a keyword."""
    line = "--moments E,gamma --basis central --support S:inf --tail lambda --json"
    (found,) = json.loads(cli("bracket", *line.split()).out)["formulas"]
    assert "gamma/(gamma + (-E + lambda)**2)" in found["upper"]
    code = f"__import__('pathlib').Path('{tmp_path / 'ran'}').touch()"
    assert cli("bracket", "--moments", "mu,v", "--tail", code).status == 2
    assert not (tmp_path / "ran").exists()


def test_latex_states_the_inequality_and_its_assumptions(cli):
    run = cli("bracket", *["--moments", "mu,v", "--basis", "central", "--tail", "t", "--latex"])
    assert r"mean $\mu$, variance $v$, where $v > 0$" in run.out
    assert r"\frac{v}{v + \left(t - \mu\right)^{2}}" in run.out


@pytest.mark.skipif(not shutil.which("pdflatex"), reason="pdflatex is not installed")
def test_latex_compiles(cli, tmp_path):
    lines = [
        "--moments mu,v --basis central --support a:b --tail t --excess K --cvar alpha",
        "--moments m_1,m2 --cdf -1/2 --quantile p",
        "--moments 0,1,gamma_1,kappa --basis standard --tail t",
    ]
    body = "\n".join(cli("bracket", *line.split(), "--latex").out for line in lines)
    assert body.count(r"\begin{aligned}") == 6
    opening = r"\documentclass{article}\usepackage{amsmath}\begin{document}"
    (tmp_path / "paper.tex").write_text(f"{opening}\n{body}\n\\end{{document}}")
    command = ["pdflatex", "-halt-on-error", "-interaction=nonstopmode", "paper.tex"]
    subprocess.run(command, cwd=tmp_path, capture_output=True, check=True)
