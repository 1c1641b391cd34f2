"""Programs written against a release keep working, and what they stored still opens."""

import pickle
import runpy
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import momentbounds as mb

HERE = Path(__file__).parent


def test_nothing_that_was_released_has_gone():
    survey = runpy.run_path(str(HERE / "survey.py"))
    released = set(survey["RECORD"].read_text().splitlines())
    assert sorted(released - survey["interface"]()) == []


@pytest.mark.filterwarnings("ignore::sklearn.exceptions.InconsistentVersionWarning")
@pytest.mark.parametrize("file", sorted(HERE.glob("*.pickle")), ids=lambda file: file.stem)
def test_pickled_estimators_load_whole_and_answer_as_they_did(file):
    examples = runpy.run_path(str(HERE / "estimators.py"))
    stored, fresh = pickle.loads(file.read_bytes()), examples["fitted"]()
    for name, (estimator, answers) in stored.items():
        np.testing.assert_allclose(examples["answers"](estimator), answers, atol=1e-12)
        public = {attribute for attribute in vars(estimator) if not attribute.startswith("_")}
        assert public <= set(vars(fresh[name]))
    assert "Theorem 3" in str(stored["mix with a bound"][0].bound_)
    network = stored["mann"][0]
    network.fit(examples["X"], examples["CLASSES"], sample_domain=examples["DOMAIN"])
    assert not np.allclose(examples["answers"](network), stored["mann"][1])


@pytest.mark.parametrize(
    ("file", "count", "options", "rows"),
    [
        ("rows-4a142d0.csv", 12, {"seed": 3}, [20, 28, 0, 31, 4, 9, 7, 34, 39, 1, 16, 19]),
        (
            "groups-4a142d0.csv",
            6,
            {"group": "user"},
            [32, 17, 18, 35, 14, 15, 16, 37, 10, 11, 12, 13],
        ),
    ],
)
def test_released_draws_open_and_extend_in_the_same_order(tmp_path, file, count, options, rows):
    stored = (HERE / "draws" / file).read_bytes()
    (copy := tmp_path / file).write_bytes(stored)
    mb.draw_rows(HERE / "draws" / "table.csv", count, copy, **options)
    assert copy.read_bytes().startswith(stored)
    sheet = pd.read_csv(copy)
    assert sheet.id.tolist() == rows
    assert mb.audit("y", table=sheet.assign(y=sheet.id % 2)).mean == np.mean(np.array(rows) % 2)
