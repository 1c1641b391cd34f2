import json
import shlex
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import momentbounds as mb

RUN = ("certify", "source.csv", "target.csv", "--m", 2, "--exclude", "id")


@pytest.fixture(autouse=True)
def tables(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    rng, n = np.random.default_rng(0), 2000
    source, target = (
        pd.DataFrame(
            {"id": [f"{name}{i}" for i in range(n)], "a": rng.random(n), "b": rng.random(n)}
        )
        for name in "st"
    )
    source["loss"] = 1 * (rng.random(n) < 0.05)
    source.to_csv("source.csv", index=False)
    target.to_csv("target.csv", index=False)
    return source, target


def test_json_is_the_result_of_the_function(cli, tables):
    run = cli(*RUN, "--loss", "loss", "--epsilon", 0.01, "--loss-range", "0:2", "--json")
    expected = mb.certify(*tables, "loss", m=2, epsilon=0.01, loss_range=(0, 2), exclude="id")
    assert run.status == 0
    assert json.loads(run.out)["upper"] == pytest.approx(expected.upper)


@pytest.mark.parametrize(("tolerance", "status"), [(0.3, 0), (0.05, 1)])
def test_the_tolerance_gates(cli, tolerance, status):
    assert cli(*RUN, "--loss", "loss", "--epsilon", 0.01, "--tolerance", tolerance).status == status


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ((), "--loss, or --label and --prediction"),
        (("--loss", "los"), "choose with --loss"),
        (("--loss", "loss", "--tolerance", 0.2), "--tolerance needs --epsilon"),
        (("--loss", "loss", "--loss-range", "5"), "--loss-range must be an interval"),
        (("--loss", "loss", "--exclude", "a,b"), "no column left"),
        (("--loss", "absent", "--plot", "out.txt"), "cannot draw"),
        (("--loss", "absent", "--plot", "nowhere/out.png"), "cannot write"),
    ],
)
def test_bad_input_exits_with_2(cli, arguments, message):
    run = cli(*RUN, *arguments)
    assert (run.status, run.out) == (2, "")
    assert message in run.err


def test_an_id_column_must_be_excluded(cli):
    assert "--exclude 'id'" in cli(*RUN[:3], "--loss", "loss").err


def test_the_suggested_exclusion_can_be_pasted(cli, tables):
    tables[0].assign(**{"it's $HOME, too": 1}).to_csv("source.csv", index=False)
    suggested = cli(*RUN, "--loss", "loss").err.split("pass ")[1].split(", or choose")[0]
    assert cli(*RUN[:5], "--loss", "loss", *shlex.split(suggested)).status == 0


def test_the_plot_is_written(cli):
    assert cli(*RUN, "--loss", "loss", "--plot", "out.svg").status == 0
    assert "<svg" in Path("out.svg").read_text()


def test_a_sketch_must_be_made_like_the_sources(cli):
    cli("sketch", "source.csv", "--columns", "a,b", "-o", "s.json")
    cli("sketch", "target.csv", "--like", "s.json", "-o", "t.json")
    cli("sketch", "target.csv", "-o", "own.json")
    options = ("--loss", "loss", "--exclude", "id", "--epsilon", 0, "--json")
    result = json.loads(cli("certify", "source.csv", "t.json", *options).out)
    assert result["target"]["is_sketch"]
    assert 0.05 < result["upper"] < 0.2
    refused = cli("certify", "source.csv", "own.json", *options)
    assert refused.status == 2
    assert "not fitted on the pilot rows" in refused.err


def test_a_match_by_position_is_reported(cli, tables):
    assert "by position" not in cli(*RUN, "--loss", "loss").out
    tables[1][["a", "b"]].to_csv("target.csv", index=False, header=False)
    assert "Warning: Matched by position" in cli(*RUN, "--loss", "loss").out


@pytest.mark.parametrize(
    ("wrong", "rows", "epsilon", "status"),
    [
        (5, 100, (), 0),
        (38, 100, (), 1),
        (5, 100, ("--epsilon", 2), 1),
        (5, 10, ("--epsilon", 0.1), 1),
    ],
)
def test_labels_gate_the_exit_status(cli, tables, wrong, rows, epsilon, status):
    known = pd.Series(1 * (np.arange(rows) < wrong))
    tables[1].assign(loss=known).to_csv("target.csv", index=False)
    run = cli(*RUN, "--loss", "loss", "--tolerance", 0.4, "--random", *epsilon, "--json")
    assert (run.status, json.loads(run.out)["certified"]) == (status, not status)


def test_a_missing_feature_can_be_kept(cli, tables):
    tables[1].assign(a=tables[1].a[5:]).to_csv("target.csv", index=False)
    assert "--keep-missing" in cli(*RUN, "--loss", "loss").err
    assert "a is missing" in cli(*RUN, "--loss", "loss", "--keep-missing").out
