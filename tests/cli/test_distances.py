import json

import pytest


def test_files_are_matched_by_name_and_skips_name_flags(cli, tmp_path):
    source, target = tmp_path / "source.csv", tmp_path / "target.csv"
    source.write_text("a,b,who\n0,5,x\n1,5,y\n")
    target.write_text("B,A\n7,0\n7,0.5\n7,1\n")
    run = cli("distances", source, target, "--metrics", "wasserstein, tv", "--json")
    result = json.loads(run.out)
    assert result["distances"]["wasserstein"]["per_column"] == pytest.approx({"a": 1 / 6, "b": 2})
    assert "--density" in result["skipped"]["tv"]
    assert "left out who" in result["notes"][0]


def test_distributions_as_text(cli):
    run = cli("distances", "norm(0, 1)", "norm(1, 1)", "--metrics", "kl,moment")
    assert run.status == 0
    assert ["kl", "0.5"] in [line.split()[:2] for line in run.out.splitlines()]
    assert "--support" in run.out


def test_nothing_computed_is_an_error(cli):
    run = cli("distances", "norm(0, 1)", "norm(1, 1)", "--metrics", "moment")
    assert (run.status, run.out) == (2, "")
    assert "--support" in run.err


def test_repeated_lists_add_up(cli, tmp_path):
    path = tmp_path / "t.csv"
    path.write_text("a,b,c,d\n1,2,3,4\n2,1,5,3\n")
    lists = ["--columns", "a,b", "--columns", "d", "--metrics", "cmd", "--metrics", "levy"]
    result = json.loads(cli("distances", path, path, *lists, "--json").out)
    assert (result["columns"], list(result["distances"])) == (["a", "b", "d"], ["cmd", "levy"])
