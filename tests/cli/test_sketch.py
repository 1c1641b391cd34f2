import json
from pathlib import Path

import pytest


@pytest.fixture(autouse=True)
def tables(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    Path("a.csv").write_text("id,x\n" + "".join(f"r{i},{i % 37}\n" for i in range(200)))
    Path("b.csv").write_text("x\n" + "".join(f"{i % 41}\n" for i in range(100)))


def test_sites_sketch_merge_and_compare(cli):
    first = cli("sketch", "a.csv", "--support", "0:40", "-o", "a.json")
    assert (first.status, first.err) == (0, "")
    assert "Left out: id" in first.out
    assert cli("sketch", "b.csv", "--like", "a.json", "-o", "no-suffix").status == 0
    for command in "check", "distances":
        assert "Read 100 rows of x from no-suffix" in cli(command, "a.json", "no-suffix").out
    merged = json.loads(cli("sketch", "a.json", "no-suffix", "-o", "a.json", "--json").out)
    assert (merged["rows"], merged["maximum"]) == (300, [40])
    assert "Read 300 rows" in cli("fit", "a.json").out


@pytest.mark.parametrize("output", ["a.csv", "b.csv", "other.json"])
def test_only_a_sketch_is_ever_overwritten(cli, output):
    Path("other.json").write_text('{"keep": 1}')
    before = Path(output).read_bytes()
    run = cli("sketch", "a.csv", "-o", output)
    assert (run.status, Path(output).read_bytes()) == (2, before)
    assert "is not a sketch" in run.err


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ("a.csv ./a.csv", "given twice"),
        ("a.csv -o nowhere/a.json", "folder that exists"),
        ("a.csv --like b.csv", "b.csv is not a sketch"),
        ("absent.json", "cannot read absent.json"),
        ("a.csv --m 17", "--m must be"),
    ],
)
def test_mistakes(cli, arguments, message):
    run = cli("sketch", *arguments.split())
    assert (run.status, run.out) == (2, "")
    assert message in run.err


def test_a_terminal_shows_progress_apart_from_the_result(cli, slow_terminal):
    run = cli("sketch", "a.csv", "--json")
    assert json.loads(run.out)["rows"] == 200
    assert "Sketching" in run.err
    assert "200 rows" in run.err


def test_a_match_by_position_is_reported(cli, tmp_path):
    named, bare, like = (str(tmp_path / name) for name in ("named.csv", "bare.csv", "like.json"))
    (tmp_path / "named.csv").write_text("a,b\n0.1,0.9\n0.5,0.2\n0.7,0.4\n")
    (tmp_path / "bare.csv").write_text("0.2,0.8\n0.4,0.3\n0.6,0.5\n")
    assert "by position" not in cli("sketch", named, "-o", like).out
    assert "by position" not in cli("sketch", named, "--like", like).out
    for arguments in (
        ("sketch", bare, "--like", like),
        ("distances", like, bare, "--metrics", "cmd"),
        ("distances", named, bare, "--metrics", "cmd"),
    ):
        assert "by position" in " ".join(cli(*arguments).out.split())
