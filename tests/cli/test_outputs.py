"""No output destroys a file: neither an input, nor the old output when the write fails."""

import json

import pytest
from matplotlib.figure import Figure

import momentbounds as mb

TABLE = "x,loss\n" + "".join(f"{i % 37},0\n" for i in range(100))


@pytest.fixture(autouse=True)
def folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "t.csv").write_text(TABLE)


@pytest.mark.parametrize("command", [["certify", "--loss", "loss"], ["check"]])
@pytest.mark.parametrize("plot", ["rows.svg", "./link.svg"])
def test_a_plot_never_replaces_an_input(cli, tmp_path, command, plot):
    (tmp_path / "rows.svg").write_text(TABLE)
    (tmp_path / "link.svg").symlink_to("rows.svg")
    run = cli(*command, "t.csv", "rows.svg", "--plot", plot)
    assert (run.status, (tmp_path / "rows.svg").read_text()) == (2, TABLE)
    assert "also an input" in run.err


@pytest.mark.parametrize("error", [OSError(28, "No space left on device"), KeyboardInterrupt()])
def test_a_figure_whose_write_fails_leaves_the_old_one(cli, tmp_path, monkeypatch, error):
    def cut_short(figure, file, **options):
        file.write(b"<svg")
        raise error

    monkeypatch.setattr(Figure, "savefig", cut_short)
    (tmp_path / "old.svg").write_text("the old figure")
    assert cli("figure", "maxent-fits", "-o", "old.svg").status in (2, 130)
    assert (tmp_path / "old.svg").read_text() == "the old figure"
    assert sorted(path.name for path in tmp_path.iterdir()) == ["old.svg", "t.csv"]


def test_only_a_sketch_is_replaced_by_a_sketch(cli, tmp_path):
    path = tmp_path / "out.json"
    mb.sketch([1, 2]).save(path)
    sketch = path.read_text()
    for other in (json.dumps({"tool": "momentbounds-sketch"}), f"[{sketch}]", sketch * 2):
        path.write_text(other)
        assert (cli("sketch", "t.csv", "-o", path).status, path.read_text()) == (2, other)
    for replaceable in (sketch, sketch[:100]):
        path.write_text(replaceable)
        assert cli("sketch", "t.csv", "-o", path).status == 0
        assert mb.MomentSketch.load(path).rows == 100
