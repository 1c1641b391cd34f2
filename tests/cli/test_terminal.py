import os
import subprocess
import sys

import pytest

import momentbounds as mb

PROGRAM = [sys.executable, "-c", "from momentbounds.cli.app import main; main()"]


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
