import json

import pytest
import typer
from typer.testing import CliRunner

from momentbounds.cli.app import run as run_command
from momentbounds.cli.densities import check
from momentbounds.core.errors import InputError

NEAR = ["norm(0.5, 0.25)", "norm(0.500002, 0.25)"]


def run(*arguments):
    app = typer.Typer()
    app.command()(check)
    return CliRunner().invoke(app, list(arguments), catch_exceptions=False)


def test_json_stays_alone_on_standard_output_beside_a_plot(tmp_path):
    result = run(*NEAR, "--json", "--plot", str(tmp_path / "gaps.png"))
    assert result.exit_code == 0
    assert json.loads(result.stdout)["findings"][0]["verdict"] == "holds"
    assert (tmp_path / "gaps.png").read_bytes().startswith(b"\x89PNG")


@pytest.mark.parametrize("arguments", [NEAR, ["--sweep", "3"]])
def test_a_violation_exits_with_status_1(shrink, arguments):
    shrink("s1", 1000)
    assert run(*arguments).exit_code == 1


@pytest.mark.parametrize(
    ("arguments", "message"), [(NEAR[:1], "needs a SOURCE"), ([*NEAR, "--sweep", "3"], "own pairs")]
)
def test_a_pair_or_a_sweep_is_needed(arguments, message):
    with pytest.raises(InputError, match=message):
        run(*arguments)


def test_sweep_refuses_options_that_it_would_ignore(capsys):
    for option in ("--k", "--delta"):
        assert run_command(["check", "--sweep", "2", option, "7"]) == 2
        assert "draws its own pairs" in capsys.readouterr().err
