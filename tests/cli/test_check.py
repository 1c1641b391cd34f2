import json

import pytest

NEAR = ["norm(0.5, 0.25)", "norm(0.500002, 0.25)"]


def test_json_stays_alone_on_standard_output_beside_a_plot(cli, tmp_path):
    run = cli("check", *NEAR, "--json", "--plot", tmp_path / "gaps.png")
    assert run.status == 0
    assert json.loads(run.out)["findings"][0]["verdict"] == "holds"
    assert (tmp_path / "gaps.png").read_bytes().startswith(b"\x89PNG")


@pytest.mark.parametrize("arguments", [NEAR, ["--sweep", "3"]])
def test_a_violation_exits_with_status_1(cli, shrink, arguments):
    shrink("s1", 1000)
    assert cli("check", *arguments).status == 1


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (NEAR[:1], "needs a SOURCE"),
        ([*NEAR, "--sweep", 3], "draws its own pairs"),
        (["--sweep", 2, "--k", 7], "draws its own pairs"),
        (["--sweep", 2, "--delta", 7], "draws its own pairs"),
    ],
)
def test_a_pair_or_a_sweep_is_needed_without_options_that_it_would_ignore(cli, arguments, message):
    run = cli("check", *arguments)
    assert (run.status, message in run.err) == (2, True)
