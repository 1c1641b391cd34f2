import json
import math
import re
import shutil
import subprocess

import pytest

import momentbounds as mb

THEOREM = ("show", "theorem-2.7", "--set", "vc=6", "--set", "delta=0.05")


def vc_term(k):
    return math.sqrt(8 * (6 * math.log(2 * math.e * k / 6) + math.log(40)) / k)


def listed(run):
    return [line.split()[0] for line in run.out.splitlines() if re.match(r" \w", line)]


def test_the_list_leads_with_the_best_and_leaves_out_what_is_false(cli):
    names = listed(cli("show"))
    assert names[0] == "s13"
    assert set(names) == {each.name for each in mb.statements() if not each.false_as_printed}
    assert "-printed" not in cli("show", "theorem-2.10").out
    false = {each.name for each in mb.statements() if each.false_as_printed}
    assert false <= set(listed(cli("show", "--search", "printed")))
    assert "FALSE AS PRINTED" in cli("show", "theorem-2.10-printed").out


def test_search(cli):
    assert cli("show", "entropy").out == cli("show", "--search", "ENTROPY").out
    assert listed(cli("show", "--search", "levy cmd"))[0] == "s9"
    assert "s11" not in listed(cli("show", "--search", "s1"))
    assert [each.name for each in mb.statements("ridge bias")] == ["report-eq-5"]
    assert "No statement mentions" in cli("show", "--search", "(.*").out


def test_eulers_number_is_a_small_e():
    assert "log(2*e*k/VC)" in str(mb.statement("theorem-2.7"))
    for each in (*mb.statements(), mb.derive("sample-size", m=5)):
        assert not re.search(r"[*/(]E\b|\bE[*/^]", str(each))
    steps = mb.verify_lemma_3_9().to_dict()["steps"]
    assert any(step["claim"].startswith("e*m") for step in steps)


@pytest.mark.skipif(not shutil.which("pdflatex"), reason="needs pdflatex")
def test_the_latex_of_every_statement_compiles_within_the_margins(cli, tmp_path):
    parts = [cli("show", each.name, "--latex").out for each in mb.statements()]
    every_term = {"gap": 1e-5, "source_risk": 0.0512, "lambda_star": 0.0123, "tau": 1e-5}
    for given in ({}, {"gap": 0.1}, {"cmd": 0}, every_term):
        parts.append(mb.evaluate(m=5, k=6.3e9, d=2, **given).latex())
    parts += [mb.derive(name).latex() for name in ("legendre-tail", "number-of-moments")]
    body = "\n\n".join(parts)
    assert not re.search(r"(?<!\\)%", body)
    preamble = r"\documentclass{article}\usepackage{amsmath}\begin{document}"
    (tmp_path / "all.tex").write_text(f"{preamble}\n{body}\n\\end{{document}}", encoding="utf-8")
    command = ["pdflatex", "-interaction=nonstopmode", "-halt-on-error", "-draftmode", "all.tex"]
    run = subprocess.run(command, cwd=tmp_path, capture_output=True, check=False)
    assert run.returncode == 0, run.stdout[-800:]
    assert b"Overfull" not in run.stdout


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
    assert "\nThe $k$ rows are independent" in latex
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
        ("s1 --search risk", "not both"),
        ("--search=", "one or more words"),
        ("entropy --latex", "unknown statement"),
        ("s11 --set m=3 --set r=5", "r > m + 1"),
        ("--set k=1", "name a statement"),
    ],
)
def test_bad_input(cli, arguments, hint):
    run = cli("show", *arguments.split())
    assert (run.status, run.out, run.err.count("\n")) == (2, "", 1)
    assert hint in run.err
