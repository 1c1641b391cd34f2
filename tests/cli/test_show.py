import json
import math

import pytest

import momentbounds as mb

THEOREM = ("show", "theorem-2.7", "--set", "vc=6", "--set", "delta=0.05")


def vc_term(k):
    return math.sqrt(8 * (6 * math.log(2 * math.e * k / 6) + math.log(40)) / k)


def test_the_list_has_every_statement(cli):
    listed = {line.split()[0] for line in cli("show").out.splitlines() if line.strip()}
    assert {record.name for record in mb.statements()} <= listed


@pytest.mark.parametrize("name", ["theorem-2.7", "Theorem 2.7"])
def test_one_statement_has_its_assumptions_and_source(cli, name):
    shown = cli("show", name).out
    assert "Assumes:" in shown
    assert "Zellinger" in shown


def test_a_theorem_in_parts_names_the_others(cli):
    assert "theorem-2.2-kl-chi2" in cli("show", "theorem-2.2").out.partition("See also")[2]


def test_set_and_solve(cli):
    bound = json.loads(cli(*THEOREM, "--set", "k=1e4", "--json").out)
    assert (bound["slack"], bound["value"]) == (pytest.approx(vc_term(1e4)), None)
    goal = ("--set", "source-risk=1/10", "--solve", "k", "--target", 0.15, "--json")
    k = json.loads(cli(*THEOREM, *goal).out)["value"]
    assert vc_term(k) <= 0.05 < vc_term(k - 1)


def test_latex_has_the_general_form_and_the_figures(cli):
    latex = cli(*THEOREM, "--set", "k=1e4", "--latex").out
    assert r"\mathrm{VC}" in latex
    assert "% Assumes: The k rows are independent" in latex
    assert f"{math.ceil(vc_term(1e4) * 1e4) / 1e4}" in latex


@pytest.mark.parametrize(
    ("arguments", "hint"),
    [
        ("theorem-27", "theorem-2.7"),
        ("theorem-2.7 --set k=-1", "--set k must be"),
        ("theorem-2.7 --set k=__import__", "k=NUMBER"),
        ("theorem-2.7 --set n=1", "vc"),
        ("theorem-2.7 --set k=1 --set k=2", "twice"),
        ("theorem-2.7 --solve k", "--target"),
        ("theorem-2.7 --solve k --target 0.1", "source_risk"),
        ("theorem-2.7 --target 0.1", "--solve"),
        ("--set k=1", "name a statement"),
    ],
)
def test_bad_input(cli, arguments, hint):
    run = cli("show", *arguments.split())
    assert (run.status, run.out, run.err.count("\n")) == (2, "", 1)
    assert hint in run.err
