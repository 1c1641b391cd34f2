import json

import mpmath
import pytest


def test_moments_are_read_exactly(cli):
    run = cli("fit", "--moments", "0.05, 1/300", "--support", "0:0.1", "--digits", 30, "--json")
    precise = json.loads(run.out)["precise"]
    assert precise["coefficients"] == ["0.0", "0.0"]
    with mpmath.workdps(40):
        assert precise["entropy"] == mpmath.nstr(-mpmath.log(10), 30)


def test_report_of_central_moments(cli):
    run = cli("fit", "--moments", "-3,4", "--basis", "central", "--support", "-30:30")
    assert "Mean -3, standard deviation 2, entropy 2.112085714" in run.out


def test_file(cli, tmp_path):
    path = tmp_path / "t.csv"
    path.write_text("a,b\n0,1\n1,1\n1,1\n2,1\n4,1\n")
    saved = json.loads(cli("fit", path, "--columns", "a", "--m", 2, "--json").out)
    assert saved["sample"]["rows"] == 5
    assert saved["density"]["marginals"][0]["support"] == [0, 4]
    assert "'b'" in cli("fit", path, "--m", 2).err


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ("", "either a FILE or --moments"),
        ("t.csv --moments 0.5", "either a FILE or --moments"),
        ("t.csv --digits 50", "go with --moments"),
        ("t.csv --m 25", "--m must be"),
        ("--moments 0.5,0.2", "negative variance"),
        ("--moments 0.5,,0.2", "moment 2"),
        ("--moments 0.5 --m 3", "omit --m"),
        ("--moments 0.5 --columns a", "reading a file"),
        ("--moments 0.5 --support 0,1", "LOW:HIGH"),
    ],
)
def test_bad_input_gets_one_line(cli, arguments, message):
    run = cli("fit", *arguments.split())
    assert run.status == 2
    assert message in run.err
    assert len(run.err.splitlines()) == 1
