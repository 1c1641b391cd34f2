import json
import os
from pathlib import Path

import numpy as np
import pytest
from scipy.special import eval_sh_legendre

from momentbounds import InputError, MomentSketch, UnitMap
from momentbounds.moments.sketch import read_document, write_document
from momentbounds.moments.unit_map import fingerprint

SAMPLE = Path(__file__).parents[1] / "data" / "sketch-v1.json"
TEXT = SAMPLE.read_text()


def test_the_first_version_still_opens():
    sketch = MomentSketch.load(SAMPLE)
    rows = [[-1, 14], [0.5, 15], [1, 20], [1.25, 60], [2, 200]]
    mapped = np.array([[0, 0.2], [0.125, 0.25], [0.25, 0.5], [0.3125, 0.75], [0.5, 1]])
    expected = [np.sqrt(2 * j + 1) * eval_sh_legendre(j, mapped).mean(0) for j in range(1, 5)]
    np.testing.assert_allclose(sketch.legendre.T, expected, rtol=0, atol=1e-14)
    assert (sketch.columns, sketch.m, sketch.rows, sketch.dropped) == (("x", "°C"), 2, 5, 1)
    assert (sketch.below.tolist(), sketch.above.tolist()) == ([1, 0], [0, 1])
    assert (sketch.minimum.tolist(), sketch.maximum.tolist()) == (rows[0], rows[-1])
    assert (sketch.seed, sketch.fingerprint) == (7, fingerprint(rows))


def test_a_saved_sketch_is_small_and_comes_back_exactly(tmp_path):
    rows = np.random.default_rng(0).normal(size=(5000, 3))
    sketch = MomentSketch(["a", "b", "c"], UnitMap.from_quantiles(rows[:500]))
    sketch.update(rows)
    sketch.save(tmp_path / "s.json")
    assert MomentSketch.load(tmp_path / "s.json").to_dict() == sketch.to_dict()
    assert (tmp_path / "s.json").stat().st_size < 5000


@pytest.mark.parametrize(
    "content",
    [
        TEXT.replace("\n", "\r\n").encode("utf-8-sig"),
        TEXT.encode("utf-16"),
        json.dumps(json.loads(TEXT), indent=4, sort_keys=True, ensure_ascii=False).encode(),
        TEXT.replace(".0,", ",").replace(".0]", "]").encode(),
    ],
    ids=["bom-crlf", "utf-16", "reindented", "whole-numbers"],
)
def test_a_resaved_copy_opens(content, tmp_path):
    (tmp_path / "s.json").write_bytes(content)
    assert MomentSketch.load(tmp_path / "s.json").to_dict() == MomentSketch.load(SAMPLE).to_dict()


@pytest.mark.parametrize(
    ("text", "message"),
    [
        (TEXT[:200], "damaged: it is cut short"),
        ("", "damaged: it is cut short"),
        (TEXT.replace('"rows": 5', '"rows": 6'), "damaged: its checksum"),
        (TEXT.replace('"version": 1', '"version": 2'), "version 2.*upgrade"),
        ('{"name": "other"}', "not a sketch"),
        ("[1]", "not a sketch"),
        ("a,b\n1,2\n", "not a sketch"),
    ],
    ids=range(7),
)
def test_a_bad_file_gets_its_reason(text, message, tmp_path):
    (tmp_path / "s.json").write_text(text)
    with pytest.raises(InputError, match=message):
        MomentSketch.load(tmp_path / "s.json")


@pytest.mark.parametrize("change", [{"m": 3}, {"unit_map": None}, {"below": [9, 0]}, {"rows": 0}])
def test_inconsistent_fields_are_refused_despite_a_good_checksum(change, tmp_path):
    write_document(tmp_path / "s.json", read_document(SAMPLE) | change)
    with pytest.raises(InputError, match="damaged"):
        MomentSketch.load(tmp_path / "s.json")


@pytest.mark.parametrize("step", ["fsync", "replace"])
@pytest.mark.parametrize("failure", [KeyboardInterrupt(), OSError(28, "No space left on device")])
def test_an_interrupted_save_leaves_the_old_file_alone(step, failure, tmp_path, monkeypatch):
    def fail(*_):
        raise failure

    path = tmp_path / "s.json"
    path.write_text("old")
    monkeypatch.setattr(os, step, fail)
    with pytest.raises((KeyboardInterrupt, InputError)):
        MomentSketch.load(SAMPLE).save(path)
    assert (path.read_text(), list(tmp_path.iterdir())) == ("old", [path])
