import os
from pathlib import Path
from types import SimpleNamespace

import pytest

from momentbounds.cli.app import main


@pytest.mark.parametrize(
    ("command", "flag"),
    [
        ("audit t.csv --label y --prediction new --prediction old", "--prediction"),
        ("bracket --moments 0.5 --errors 0.1 --errors 0 --tail 0.9", "--errors"),
        ("plan --m 3 --slack 0.1 --m=4", "--m"),
        ("sketch t.csv -o a.json --output b.json", "--output"),
        ("fit t.csv --header --no-header", "--header/--no-header"),
    ],
)
def test_an_option_with_one_value_is_given_once(cli, command, flag):
    run = cli(*command.split())
    assert (run.status, run.out) == (2, "")
    assert f"{flag} is given more than once" in run.err


def test_lists_and_switches_may_be_repeated(cli):
    run = cli("distances", "norm()", "norm(1)", *["--metrics", "tv", "--json"] * 2)
    assert run.status == 0


@pytest.mark.parametrize(("system", "words"), [("nt", "Rows: 5."), ("posix", "does not exist")])
def test_wildcards_are_expanded_where_the_shell_does_not(
    system, words, tmp_path, monkeypatch, capsys
):
    monkeypatch.chdir(tmp_path)
    Path("a.csv").write_text("x\n1\n2\n")
    Path("b.csv").write_text("x\n3\n4\n5\n")
    monkeypatch.setattr("typer.core.os", SimpleNamespace(**vars(os) | {"name": system}))
    monkeypatch.setattr("momentbounds.cli.app.gc", SimpleNamespace(set_threshold=int, freeze=int))
    monkeypatch.setattr("sys.argv", ["momentbounds", "sketch", "*.csv"])
    with pytest.raises(SystemExit):
        main()
    assert words in "".join(capsys.readouterr())
