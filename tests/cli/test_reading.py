from dataclasses import asdict
from typing import Unpack

import pytest
import typer
from typer.testing import CliRunner

from momentbounds.cli.options import ReadKeywords, SupportOption, parse_support, with_reading
from momentbounds.core.errors import InputError
from momentbounds.tables.options import ReadOptions


def received(*arguments):
    app, seen = typer.Typer(), []

    @app.command()
    @with_reading
    def command(support: SupportOption = None, **reading: Unpack[ReadKeywords]):
        seen.extend([parse_support(support), reading])

    CliRunner().invoke(app, arguments, catch_exceptions=False)
    return seen


def test_the_command_line_offers_every_option_with_its_default():
    assert received() == [None, asdict(ReadOptions())]
    assert set(ReadKeywords.__annotations__) == set(asdict(ReadOptions()))


def test_options_arrive_as_the_api_takes_them():
    support, reading = received(
        "--columns", 'a, "b, c"', "--delimiter", "tab", "--no-header", "--support", "0:1,-5:4e1"
    )
    assert support == [(0, 1), (-5, 40)]
    assert reading == asdict(ReadOptions(columns=["a", "b, c"], delimiter="\t", header=False))


@pytest.mark.parametrize("text", ["0,1", "0:1:2", "a:b", ""])
def test_a_malformed_support(text):
    with pytest.raises(InputError, match="LOW:HIGH"):
        parse_support(text)
