import numpy as np
import pytest

import momentbounds as mb

ROWS = np.random.default_rng(0).beta(2, 3, (400, 1))


@pytest.fixture
def sites(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    np.save("south.npy", ROWS[:100])
    mb.sketch(ROWS).save("north.json")


def test_the_like_sketch_is_replaced_only_if_its_rows_are_kept(cli, sites):
    like = ("--like", "north.json", "-o", "./north.json")
    assert "would lose its rows" in cli("sketch", "south.npy", *like).err
    assert mb.MomentSketch.load("north.json").rows == 400
    cli("sketch", "south.npy", "north.json", *like)
    assert mb.MomentSketch.load("north.json").rows == 500


def test_check_refuses_a_sample_wholly_outside(cli, sites):
    refusal = cli("check", "south.npy", "south.npy", "--support", "2:3").err
    assert "100 of 100 rows outside the support (2 to 3)" in refusal
    with pytest.raises(mb.InputError, match=r"the target .* outside the sketch's map"):
        mb.check("north.json", np.vstack([ROWS - 5, ROWS + 5]))


@pytest.mark.parametrize(("support", "label"), [(None, "x1 (mapped)"), ((0, 1), "x1")])
def test_a_check_plot_names_its_units(support, label):
    result = mb.check(mb.sketch(ROWS, support=support), ROWS[:200], m=2)
    assert mb.plot(result)[0].get_xlabel() == label


def test_moments_in_place_of_a_file(cli, sites):
    assert "fit --moments 0.5,1/3" in cli("fit", "0.5,1/3").err
    assert "--moments" not in cli("fit", "2024.csv").err


@pytest.mark.parametrize("command", ["fit", "check", "distances"])
def test_help_names_the_inputs(cli, command):
    text = cli(command, "--help").out
    assert "xlsx" in text
    assert "sketch" in text


def test_cmd_clips_only_on_a_quantile_map_and_says_so():
    found = mb.distance(mb.sketch(ROWS, support=(0, 1)), ROWS / 2, "cmd")
    assert "clipped" not in found.method
    assert found.value == pytest.approx(mb.cmd(ROWS, ROWS / 2), rel=1e-10)
    sketch = mb.sketch(ROWS)
    found = mb.distance(sketch, ROWS / 2, "cmd")
    assert "clipped" in found.method
    assert found.value == pytest.approx(mb.cmd(*map(sketch.unit_map, (ROWS, ROWS / 2))), rel=1e-10)


def test_wrong_arguments_in_python():
    with pytest.raises(mb.InputError, match="its own argument"):
        mb.sketch(["north.csv", "south.csv"])
    with pytest.raises(mb.InputError, match="use distance"):
        mb.cmd(mb.sketch(ROWS), ROWS)
