import json
from fractions import Fraction

import numpy as np
import pytest

import momentbounds as mb

BETA = "2/7,3/28,1/21,1/42,1/77"


def brackets(cli, *arguments):
    run = cli("bracket", *arguments, "--json")
    assert run.status == 0, run.err
    return json.loads(run.out)["brackets"]


def ends(found):
    return found["lower"], found["upper"]


@pytest.fixture
def sites(tmp_path):
    """Two tables that share the columns a and b, and their rows."""
    rows = np.random.default_rng(0).beta(2, 5, (2, 200, 3)).round(4) + np.arange(3)
    paths = tmp_path / "north.csv", tmp_path / "south.csv"
    for path, table, header in zip(paths, rows, ("a,b,c", "A,b,d"), strict=True):
        np.savetxt(path, table, "%.4f", ",", header=header, comments="")
    return paths, rows


def test_each_flag_asks_its_own_question(cli):
    cdf, tail, between, quantile, mean, excess = brackets(
        cli,
        *f"--moments {BETA} --support 0:1 --cdf 0.6 --tail 0.6 --between 0.6:1".split(),
        *["--quantile", "0.9", "--mean", "--excess", "0.6"],
    )
    assert ends(tail) == ends(between) == pytest.approx((0.000673186, 0.136306866), abs=2e-8)
    assert ends(cdf) == pytest.approx((1 - 0.136306866, 1 - 0.000673186), abs=2e-8)
    assert ends(quantile) == pytest.approx((0.343, 0.637), abs=1e-3)
    assert ends(mean) == pytest.approx((2 / 7, 2 / 7), abs=1e-8)
    assert ends(excess) == pytest.approx((0.000269274, 0.004654853), abs=2e-8)
    known = mb.MomentClass(BETA.split(","), support=(0, 1))
    assert tail["upper_proof"] == known.sf("0.6").to_dict()["upper_proof"]


@pytest.mark.parametrize(
    ("line", "side", "expected"),
    [
        ("--moments 1 --support 0:inf --tail 4", "upper", 1 / 4),
        ("--moments 1 --errors 0.2 --support 0:inf --tail 4", "upper", 1.2 / 4),
        ("--moments 3,1 --errors 0,1 --basis central --support -inf:inf --tail 5", "upper", 2 / 6),
        ("--moments 0,1 --support -inf:inf --mode 0 --between -2:2", "lower", 8 / 9),
    ],
    ids=["Markov", "Markov with errors", "Cantelli", "Gauss"],
)
def test_classical_inequalities(cli, line, side, expected):
    (found,) = brackets(cli, *line.split())
    assert found[side] == pytest.approx(expected, abs=1e-6)


def test_without_a_support_nothing_is_assumed(cli):
    line = ["--moments", "0.08,0.04", "--basis", "central", "--quantile", "0.05"]
    (found,) = brackets(cli, *line)
    assert found["lower"] == pytest.approx(0.08 - 0.2 * 19**0.5, abs=1e-8)  # Cantelli
    report = cli("bracket", *line, "--errors", "0,0.001").out
    assert "(0.08, 0.04 +/- 0.001) on [-inf, inf]" in report
    assert "No --support was given" in report


@pytest.mark.parametrize(
    ("low", "high"), [("0.1", "0.3"), ("1699999999000001200", "1700000000000001200")]
)
def test_thresholds_meet_the_cells_of_a_file_as_they_are_written(cli, tmp_path, low, high):
    table, sketch = tmp_path / "rows.csv", tmp_path / "rows.json"
    table.write_text("t\n" + f"{low}\n{high}\n" * 5)
    mb.sketch(table, m=2).save(sketch)
    line = f"--m 4 --cdf {low},{high} --tail {high} --between {low}:{high} --excess {high},{low}"
    truths = [Fraction(1, 2), 1, 0, 1, 0, (Fraction(high) - Fraction(low)) / 2]
    for file in table, sketch:
        for found, truth in zip(brackets(cli, file, *line.split()), truths, strict=True):
            assert found["lower"] <= truth <= found["upper"]


def test_questions_repeat_and_take_lists(cli):
    found = brackets(
        cli, *["--moments", "0.1", "--support", "0:1", "--tail", "0.2,0.4", "--tail", "0.5"]
    )
    assert [each["upper"] for each in found] == pytest.approx([0.5, 0.25, 0.2], abs=1e-7)


def test_without_a_question_it_brackets_quantiles_of_a_sketch(cli, sites, tmp_path):
    (north, _), rows = sites
    mb.sketch(north, m=2).save(tmp_path / "north.json")
    plot = tmp_path / "cdf.svg"
    found = brackets(cli, tmp_path / "north.json", "--column", "b", "--plot", plot)
    truths = np.quantile(rows[0, :, 1], [0.01, 0.25, 0.5, 0.75, 0.99], method="inverted_cdf")
    for each, truth in zip(found, truths, strict=True):
        assert each["lower"] <= truth <= each["upper"]
    assert b"<svg" in plot.read_bytes()


def test_two_files_are_compared_on_their_shared_columns(cli, sites):
    paths, rows = sites
    run = cli("bracket", *paths, "--m", 2, "--metrics", "kolmogorov", "--json")
    answer = json.loads(run.out)
    assert [each["column"] for each in answer["brackets"]] == ["a", "b"]
    assert "Left out, as only one file has them: c, d." in answer["remarks"]
    for j, each in enumerate(answer["brackets"]):
        assert each["lower"] <= float(mb.distance(*rows[:, :, j], "kolmogorov")) <= each["upper"]


def test_the_report_rounds_outward(cli):
    run = cli("bracket", "--moments", "1/3", "--mean")
    lower, upper = (float(word) for word in run.out.split() if word.startswith("0.333"))
    assert lower < 1 / 3 < upper


@pytest.mark.parametrize(
    ("line", "message"),
    [
        ("", "give one or two classes"),
        ("0.5,0.3", "write: --moments 0.5,0.3"),
        ("--moments 4.2,19.3 --support 0:1", "the mean lies outside the support"),
        ("--moments 0.5,0.3 --errors 0,01 --tail 0.9", "--errors, commas separate numbers"),
        ("--moments 0,05 --tail 0.9", "0,05 is unclear"),
        ("--moments 1 --cdf 1,000", "1,000 is unclear"),
        ("--moments 1 --tail -0,05", "-0,05 is unclear"),
        ("--moments 1 --excess 2,05", "2,05 is unclear"),
        ("--moments 1 --quantile 0,05", "0,05 is unclear"),
        ("--moments 1 --between 0:1,05:2", "is unclear"),
        ("--moments 0,1e390", "rescale"),
        ("--moments 0.5 --delta 0.05", "--delta goes with a file"),
        ("--moments 0.5 --sheet a", "do not go with --moments"),
        ("north.csv --mode 1", "--mode goes with --moments"),
        ("north.csv --column a --columns b", "not both"),
        ("--moments 0.5 --metrics tv", "needs two classes"),
        ("--moments 0.5 --moments 0.4 --metrics kl", "choose from kolmogorov"),
        ("--moments 0.5 --between 0.3", "--between must be LOW:HIGH"),
        ("--moments 0.5 --excess x**2", "give a finite number"),
        ("--moments 0.5 --plot a.jpg", "end the name in"),
    ],
)
def test_mistakes(cli, line, message):
    run = cli("bracket", *line.split())
    assert (run.status, run.out) == (2, "")
    assert message in run.err


def test_the_quantiles_of_a_sketch_have_witnesses_close_to_their_ends(cli, tmp_path):
    mb.sketch(np.random.default_rng(0).gamma(3, size=3000)).save(tmp_path / "rows.json")
    for each in brackets(cli, tmp_path / "rows.json", "--quantile", "0.5,0.99"):
        assert each["gap"] < 1e-3 * (each["upper"] - each["lower"])


def test_shapes_and_cvar_have_flags(cli):
    line = "--moments 0,1,?,3 --basis standard --symmetric --tail 2 --cvar 0.5"
    tail, cvar = brackets(cli, *line.split())
    assert (tail["upper"], cvar["lower"]) == pytest.approx((1 / 11, 3**-0.5), abs=1e-6)


def test_the_page_shows_the_moments_the_polynomial_and_the_witness(cli, tmp_path):
    page = tmp_path / "tail.html"
    assert cli("bracket", "--moments", "0,1", "--tail", 2, "--html", page).status == 0
    for part in "X^2", "4/25 x^2 + 4/25 x + 1/25", "0.8 at -0.5, 0.2 at 2":
        assert part in page.read_text()


def test_a_terminal_shows_progress_apart_from_the_result(cli, slow_terminal):
    run = cli("bracket", "--moments", "0,1", "--tail", "1,2,3", "--json")
    assert len(json.loads(run.out)["brackets"]) == 3
    assert "3 of 3 brackets" in run.err
