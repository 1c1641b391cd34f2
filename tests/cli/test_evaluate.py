import json
import subprocess
import sys

import pytest

EXAMPLE = ("evaluate", "--m", 5, "--k", "6.3e9")


@pytest.mark.parametrize("extra", [("--m", 5), ("--m", 2, "--c", 5, "--c-r", 10), ("--m", 30)])
def test_the_report_fits_100_columns(cli, extra):
    run = cli("evaluate", "--k", "6.3e9", *extra)
    assert run.status == 0
    assert max(map(len, run.out.splitlines())) <= 100
    assert " moment sampling " in run.out  # no cell is wrapped
    assert "as stated: does not apply: it needs k >=" in run.out or "FAILS" in run.out


def test_json_is_strict_where_floats_overflow(cli):
    run = cli("evaluate", "--k", "6.3e9", "--m", 2, "--c", 5, "--c-r", 10, "--json")
    s4 = json.loads(run.out, parse_constant=pytest.fail)["variants"]["s4"]
    assert (s4["slack"], s4["applies"]) == ("inf", False)


def test_latex_rounds_to_the_safe_side(cli):
    latex = cli(*EXAMPLE, "--latex", "--variant", "worked-example").out
    assert r"84.54 \, \|\Delta\mu\|_1" in latex
    assert r"\le 2.332 \cdot 10^{-5}" in latex
    assert "not met" not in latex
    assert "not met" in cli(*EXAMPLE, "--latex", "--variant", "as-stated").out


def test_plan(cli):
    plan = json.loads(cli("plan", "--m", 5, "--slack", 0.05, "--json").out)
    assert plan["variants"]["sharper_repair"]["k"] == 838168279


@pytest.mark.parametrize(
    "bad",
    [
        "--m 1",
        "--m 100000",
        "--m five",
        "--k 0",
        "--k nan",
        "--delta 1",
        "--delta 0",
        "--source-risk 1.5",
        "--epsilon -1",
        "--variant s4",
        "--unknown 1",
    ],
)
def test_bad_input_is_one_line_that_names_the_option(cli, bad):
    run = cli(*EXAMPLE, *bad.split())
    assert (run.status, run.out, run.err.count("\n")) == (2, "", 1)
    assert bad.split()[0] in run.err


@pytest.mark.parametrize(
    ("arguments", "unwanted"),
    [(["--help"], {"sympy", "scipy", "numpy"}), (list(map(str, EXAMPLE)), {"scipy", "numpy"})],
)
def test_quick_commands_load_nothing_heavy(arguments, unwanted):
    script = f"import sys, momentbounds.cli.app as a; a.run({arguments}); print(*sys.modules)"
    loaded = subprocess.run(
        [sys.executable, "-c", script], capture_output=True, text=True, check=True
    )
    assert not unwanted & set(loaded.stdout.splitlines()[-1].split())
