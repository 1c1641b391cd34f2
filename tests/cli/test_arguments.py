import inspect
import os
import re
from pathlib import Path
from types import SimpleNamespace

import pytest
import typer

import momentbounds as mb
from momentbounds.cli.app import app, main
from momentbounds.tables.options import ReadKeywords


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


def received(cli, monkeypatch, *arguments):
    """The options that `fit` hands to its function."""
    seen, fitted = {}, mb.fit_maxent([0.5])
    monkeypatch.setattr(mb, "fit", lambda file, **options: seen.update(options) or fitted)
    assert cli("fit", "t.csv", *arguments).status == 0
    return seen


def test_only_given_options_are_passed_on_as_python_takes_them(cli, monkeypatch):
    assert received(cli, monkeypatch) == {}
    given = "--columns", 'a, "b, c"', "--delimiter", "tab", "--no-header", "--skip-rows", 0
    expected = {"columns": ["a", "b, c"], "delimiter": "\t", "header": False, "skip_rows": 0}
    assert received(cli, monkeypatch, *given) == expected


def test_a_support_for_each_column(cli, tmp_path):
    (table := tmp_path / "t.csv").write_text("a,b\n0.2,7\n0.5,-3\n0.9,30\n")
    cli("sketch", table, "--support", "0:1,-5:4e1", "-o", tmp_path / "t.json")
    assert mb.MomentSketch.load(tmp_path / "t.json").unit_map.supports == ((0, 1), (-5, 40))
    for malformed in "0,1", "0:1:2", "a:b", "":
        run = cli("sketch", table, "--support", malformed)
        assert (run.status, "--support" in run.err) == (2, True)


def test_every_reading_option_has_a_flag():
    flags = {each.name for each in typer.main.get_command(app).commands["fit"].params}
    assert flags >= set(ReadKeywords.__annotations__)


def test_the_help_gives_the_defaults_of_the_functions():
    compared = []
    for name, command in typer.main.get_command(app).commands.items():
        function = getattr(mb, name.replace("-", "_"), lambda: None)
        for flag in command.params:
            stated = re.search(r"Default: ([\d.e]+)\.$", flag.help or "")
            parameter = inspect.signature(function).parameters.get(flag.name)
            if stated and parameter and parameter.default is not None:
                compared.append((name, flag.name, float(stated[1]) == parameter.default))
    assert len(compared) > 15
    assert [each for each in compared if not each[2]] == []
