import os
import subprocess
import sys

import pytest


def test_svg_is_the_same_in_another_process(cli, tmp_path):
    here, there = tmp_path / "here.svg", tmp_path / "there.svg"
    assert cli("figure", "relations", "--variant", "ours", "-o", here).status == 0
    subprocess.run(
        [sys.executable, "-m", "momentbounds", "figure", "relations", "-o", there],
        env={**os.environ, "PYTHONHASHSEED": "1"},
        check=True,
    )
    assert b'id="arrow-cmd-wasserstein-ours"' in here.read_bytes()
    assert here.read_bytes() == there.read_bytes()


@pytest.mark.parametrize(("suffix", "start"), [("pdf", b"%PDF"), ("png", b"\x89PNG")])
def test_format_follows_the_name(cli, tmp_path, suffix, start):
    path = tmp_path / f"graph.{suffix}"
    assert cli("figure", "relations", "--variant", "classical", "-o", path).status == 0
    assert path.read_bytes().startswith(start)


@pytest.mark.parametrize(
    ("arguments", "file", "message"),
    [
        (["relation"], "a.svg", "no figure 'relation'; choose from relations"),
        (["relations", "--variant", "all"], "a.svg", "no --variant 'all'; choose from ours"),
        (["relations"], "a.jpg", "end the name in .png, .svg or .pdf"),
    ],
)
def test_mistakes(cli, tmp_path, arguments, file, message):
    run = cli("figure", *arguments, "-o", tmp_path / file)
    assert run.status == 2
    assert message in run.err
    assert not list(tmp_path.iterdir())
