import gzip
import io
import json

import numpy as np
import pytest

_rng = np.random.default_rng(0)
TEXT = "x,loss\n" + "".join(f"{x:.4f},{x * x:.4f}\n" for x in _rng.uniform(size=200))


@pytest.fixture
def pipe(monkeypatch, tmp_path):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "a.csv").write_text(TEXT)
    (tmp_path / "b.csv").write_text(TEXT + "0.5,0.25\n")
    return lambda content: monkeypatch.setattr("sys.stdin", io.TextIOWrapper(io.BytesIO(content)))


@pytest.mark.parametrize(
    "command",
    [
        "sketch b.csv -",
        "fit - --m 2",
        "distances b.csv - --metrics cmd,wasserstein",
        "check - b.csv --m 2 --columns x",
        "certify - b.csv --loss loss --m 2",
    ],
)
def test_a_piped_table_gives_what_its_file_gives(cli, pipe, command):
    pipe(TEXT.encode())
    piped = cli(*command.split(), "--json")
    saved = cli(*("a.csv" if word == "-" else word for word in command.split()), "--json")
    assert (piped.status, piped.err) == (0, "")
    assert json.loads(piped.out.replace("standard input", "a.csv")) == json.loads(saved.out)


@pytest.mark.parametrize(
    ("command", "content", "message"),
    [
        ("distances - -", TEXT.encode(), "given twice"),
        ("sketch - a.csv -", TEXT.encode(), "given twice"),
        ("sketch -", b"", "standard input has no rows"),
        ("sketch -", b'a,b\n1,"x\n2,y\n', "standard input: a quote opens a cell on line 2"),
        ("sketch -", gzip.compress(TEXT.encode()), "plain CSV"),
    ],
)
def test_refusals(cli, pipe, command, content, message):
    pipe(content)
    run = cli(*command.split())
    assert run.status == 2
    assert message in run.err


@pytest.mark.parametrize("name", ["rows.jsonl", "rows.json", "rows.txt"])
def test_json_lines_are_not_called_a_sketch(cli, tmp_path, name):
    path = tmp_path / name
    path.write_text('{"x": 1, "loss": 0}\n{"x": 2, "loss": 1}\n')
    run = cli("certify", path, path, "--loss", "loss")
    assert run.status == 2
    assert "not read" in run.err
