import json
import re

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


@pytest.mark.parametrize(
    ("arguments", "summary"),
    [
        ("--moments 2 --support 0:inf", "Mean 2, standard deviation 2,"),
        ("--moments 2=9 --support -inf:inf", "standard deviation 3,"),
        ("--moments 0.8 --errors 0.1", "Mean 0.7,"),
        ("--moments 2=0.9,1=0.8 --errors 1,0.1", "Mean 0.7,"),
        ("--moments 2=0.9,1=0.8 --errors 1=0.1,2=1", "Mean 0.7,"),
    ],
)
def test_orders_errors_and_open_ends(cli, tmp_path, arguments, summary):
    run = cli("fit", *arguments.split(), "--plot", tmp_path / "fit.svg")
    assert summary in run.out
    assert (tmp_path / "fit.svg").exists()


def test_cross_moments_by_exponents_and_from_a_file_agree(cli, tmp_path):
    (tmp_path / "t.csv").write_text("a,b\n0.1,0.6\n0.3,0.2\n0.5,1.4\n0.7,1\n0.9,1.8\n")
    given = "1:0=0.5,0:1=1,2:0=0.33,1:1=0.628,0:2=1.32"
    runs = [
        cli("fit", *arguments, "--support", "0:1,0:2").out
        for arguments in (("--moments", given), (tmp_path / "t.csv", "--cross", "--m", 2))
    ]
    by_exponents, from_file = (re.search(r"explain\s+([\d.]+)\s+nats", out)[1] for out in runs)
    assert float(by_exponents) == pytest.approx(float(from_file))
    assert float(from_file) > 0.1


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
        ("--moments 0.5 --support 0,1", "must be an interval"),
        ("--moments 0.5,3=0.2", "every number or of none"),
        ("--moments 2=0.3,2=0.2", "2 twice"),
        ("--moments 1000=0.5", "from 1 to 24"),
        ("--moments 1,1.5 --support 0:inf --digits 20", "bounded --support"),
        ("--moments 0.5 --cross", "--cross"),
        ("t.csv --errors 0.1", "go with --moments"),
        ("--moments 1,3 --support 0:inf", "not attained"),
    ],
)
def test_bad_input_gets_one_line(cli, arguments, message):
    run = cli("fit", *arguments.split())
    assert run.status == 2
    assert message in run.err
    assert len(run.err.splitlines()) == 1


def test_exponents_may_have_spaces(cli):
    run = cli("fit", "--moments", "1 : 1 = 0.3", "--json")
    assert json.loads(run.out)["moments"][0]["order"] == [1, 1]


@pytest.mark.parametrize(
    ("line", "message"),
    [
        ("--moments 0.5,0.3 --errors 0,01", "0,01 is unclear"),
        ("--moments 0,05", "0,05 is unclear"),
        ("--moments 0,1e390 --support -inf:inf", "rescale"),
        ("--moments 0.5 --errors 1e390", "rescale"),
    ],
)
def test_decimal_commas_and_numbers_beyond_floats_are_refused(cli, line, message):
    run = cli("fit", *line.split())
    assert (run.status, run.out) == (2, "")
    assert message in run.err
