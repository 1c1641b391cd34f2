import os
import subprocess
import sys

import pytest

import momentbounds as mb

PROGRAM = [sys.executable, "-m", "momentbounds"]


def test_the_command_list_is_not_cut_short(cli, monkeypatch):
    monkeypatch.setenv("COLUMNS", "80")
    assert "..." not in cli("-h").out.split("Commands:")[1]
    assert "--loss" in cli("certify", "-h").out


def test_a_closed_pipe_is_not_a_failed_gate():
    reader, writer = os.pipe()
    os.close(reader)
    done = subprocess.run([*PROGRAM, "--version"], stdout=writer, stderr=subprocess.PIPE)
    os.close(writer)
    assert (done.returncode, done.stderr) == (141, b"")


def test_names_that_the_output_cannot_encode_are_escaped(tmp_path):
    (tmp_path / "t.csv").write_text("café\n1\n2\n", encoding="utf-8")
    command = [*PROGRAM, "sketch", tmp_path / "t.csv", "--support", "0:3"]
    out = subprocess.check_output(command, env=os.environ | {"PYTHONIOENCODING": "ascii"})
    assert rb"caf\xe9" in out


@pytest.mark.parametrize("columns", ["3", "50"])
def test_a_narrow_terminal_keeps_numbers_whole(cli, monkeypatch, columns):
    monkeypatch.setenv("COLUMNS", columns)
    monkeypatch.setattr(sys.stdout, "isatty", lambda: True)
    assert "0.0002957766" in cli("evaluate", "--m", 5, "--k", 6.3e9).out


def test_sketch_warns_of_a_match_by_position():
    with pytest.warns(UserWarning, match="Matched by position"):
        mb.sketch({"a": [1, 2]}, [3, 4], support=(0, 5))


@pytest.mark.parametrize(
    ("place", "error", "status", "words"),
    [
        ("momentbounds.fit_maxent", "KeyError('x')", 2, "unexpected KeyError"),
        ("momentbounds.fit_maxent", "BaseException('panic')", 2, "unexpected BaseException"),
        ("momentbounds.fit_maxent", "MemoryError", 2, "not enough memory"),
        ("momentbounds.fit_maxent", "KeyboardInterrupt", 130, ""),
        ("builtins.__import__", "KeyboardInterrupt", 130, ""),
        ("builtins.__import__", "ImportError('typer')", 2, "unexpected ImportError"),
    ],
)
def test_no_exception_looks_like_a_failed_gate(place, error, status, words):
    script = (
        "import builtins, momentbounds.__main__\n"
        f"def fail(*arguments, **options): raise {error}\n"
        f"{place} = fail\n"
        "momentbounds.__main__.main()"
    )
    command = [sys.executable, "-c", script, "fit", "--moments", "0.5"]
    done = subprocess.run(command, capture_output=True, text=True)
    assert done.returncode == status
    assert words in done.stderr
    assert len(done.stderr.strip().splitlines()) == bool(words)
