import os
import subprocess
import sys
from pathlib import Path

import pytest

from momentbounds.plots import gallery
from momentbounds.plots.style import new_figure

FIGURES = Path(__file__).parents[2] / "figures"


def test_all_writes_exactly_the_committed_files(cli, tmp_path, monkeypatch):
    blank = new_figure(1, 1).add_subplot()
    blank.set_axis_off()
    monkeypatch.setattr(gallery, "figure", lambda name, variant: blank)
    folder = tmp_path / "new" / "figures"
    run = cli("figure", "all", "-o", folder)
    assert run.status == 0
    assert sorted(os.listdir(folder)) == sorted(os.listdir(FIGURES))
    assert sorted(run.out.splitlines()) == sorted(map(str, folder.iterdir()))


def test_all_leaves_a_file_in_the_folders_place_alone(cli, tmp_path):
    path = tmp_path / "taken.svg"
    path.write_text("mine")
    run = cli("figure", "all", "-o", path)
    assert (run.status, path.read_text()) == (2, "mine")
    assert "cannot make the folder" in run.err


def test_svg_is_the_same_in_another_process(cli, tmp_path):
    here, there = tmp_path / "here.svg", tmp_path / "there.svg"
    assert cli("figure", "relations", "--variant", "ours", "-o", here).status == 0
    subprocess.run(
        [sys.executable, "-m", "momentbounds", "figure", "relations", "-o", there],
        env={**os.environ, "PYTHONHASHSEED": "1"},
        check=True,
    )
    assert b'id="arrow-cmd-wasserstein"' in here.read_bytes()
    assert here.read_bytes() == there.read_bytes()


@pytest.mark.parametrize(("suffix", "start"), [("pdf", b"%PDF"), ("png", b"\x89PNG")])
def test_format_follows_the_name(cli, tmp_path, suffix, start):
    path = tmp_path / f"graph.{suffix}"
    run = cli("figure", "relations", "--variant", "classical", "-o", path)
    assert (run.status, run.out) == (0, f"Saved {path}.\n")
    assert path.read_bytes().startswith(start)


@pytest.mark.parametrize(
    ("arguments", "file", "message"),
    [
        (["relation"], "a.svg", "no figure 'relation'; choose from relations"),
        (["relations", "--variant", "all"], "a.svg", "no --variant 'all'; choose from ours"),
        (["rows-needed"], "absent/a.svg", "name a file in a folder that exists"),
        (["all", "--variant", "cmd"], "folder", "leave out --variant"),
        (["relations"], "a.jpg", "end the name in .png, .svg or .pdf"),
    ],
)
def test_mistakes(cli, tmp_path, arguments, file, message):
    run = cli("figure", *arguments, "-o", tmp_path / file)
    assert run.status == 2
    assert message in run.err
    assert not list(tmp_path.iterdir())
