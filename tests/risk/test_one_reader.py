"""Arrays, frames, files, draws and `certify` give the same losses, or all refuse."""

import csv
from decimal import Decimal

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import momentbounds as mb


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    return tmp_path_factory.mktemp("routes")


def by_every_route(folder, pairs, **options):
    """The mean loss, or "refused". Every route must agree on it."""
    labels, predictions = map(list, zip(*pairs, strict=True))
    columns = {"x": np.linspace(0, 1, len(pairs)).tolist(), "y": labels, "p": predictions}
    file, draw, named = folder / "rows.csv", folder / "draw.csv", {"label": "y", "prediction": "p"}
    with file.open("w", newline="", encoding="utf-8") as out:
        csv.writer(out).writerows([list(columns), *zip(*columns.values(), strict=True)])
    draw.unlink(missing_ok=True)
    mb.draw_rows(file, len(pairs), draw)
    frame = pd.DataFrame(columns, dtype=object)
    routes = [
        lambda: mb.audit(label=labels, prediction=predictions, **options).mean,
        lambda: mb.audit(label=frame.y, prediction=frame.p.to_numpy(), **options).mean,
        *(
            lambda table=table: mb.audit(table, **named, **options).mean
            for table in (columns, frame, file, draw)
        ),
        lambda: (
            mb.certify(
                {"x": [0.0, 1.0], "y": labels[:1] * 2, "p": labels[:1] * 2},
                file,
                m=1,
                **named,
                **options,
            ).labelled_mean
        ),
    ]
    found = set()
    for route in routes:
        try:
            found.add(round(route(), 12))
        except mb.InputError:
            found.add("refused")
    (answer,) = found
    return answer


REGIONS = [("EU", "EU")] * 3 + [("AS", "AS")] * 3
CODES = [("0389", "389"), ("389", "0389"), ("4019", "4019"), ("0389", "0389")]
TENTHS = [(1.1, 1.0), (0.8, 0.7), (20.3, 20.2), (4.4, 4.3)]


@pytest.mark.parametrize(
    ("pairs", "answer"),
    [
        ([*REGIONS, ("NA", "EU"), ("NA", "EU"), ("NA", "NA")], "refused"),
        ([*REGIONS, ("null", "EU"), ("EU", "EU")], "refused"),
        ([*REGIONS, ("EU", "NA"), ("None", "None")], 1 / 8),
        ([(1, 1), (0, 1), ("NA", 1)], 0.5),
        ([(True, True), (False, False), ("N/A", True), ("N/A", "N/A")], "refused"),
        ([(1, 1), (2, 2), ("NA", 1), ("NA", "NA")], "refused"),
        ([(1, 1), (0, 1), ("NA", "NA")], 0.5),
        ([(1, 1), (0, 1), ("NaN", 1), ("NaN", "NaN")], 0.5),
        ([("1", "1.0"), ("0", "0.0")] * 3 + [("E1", "E1")], "refused"),
        ([("1", "1.0"), ("1.0", "1")] * 3 + [("E1", "E1")], "refused"),
        ([("1", "1"), ("0", "0")] * 3 + [("E1", "E1")], 0),
        ([(1, "0,93"), (0, "0,12"), (1, 1), (0, 0)], "refused"),
        ([(1, 93), (0, 12), (0, 0), (1, 87)], "refused"),
        ([(1, "93%"), (0, "12%"), (0, 0)], "refused"),
        ([(0, 0)] * 30 + [(1, percent) for percent in range(70, 100)], "refused"),
        ([(1, 1), (0, 0), (1, 1), (0, 2), (1, 3)], 0.4),
        ([("1,2", "0,1"), ("1", "1")], 0.5),
        ([("'-ve", "'-ve"), ("''=x", "''=x"), ("a", "b")], 1 / 3),
        (CODES, 0.5),
        ([("7", "007"), ("8", "008")], "refused"),
        ([("1.1", "1.10"), ("1.10", "1.1"), ("2", "2"), ("1.1", "1.1")], 0.5),
        ([("1.1", "1.10"), ("1.1", "1.1")], "refused"),
        ([("0.5", "0.50"), ("2", "2.00e+00")], 0),
        ([("3.10", "3.1"), ("3.9", "3.9")], "refused"),
        ([("1E3", "1000"), ("2", "2")], "refused"),
        ([("250", "250.0"), ("250.0", "250"), ("401.9", "401.9")], "refused"),
        ([("250", "250.0"), ("V10", "V10")], 0.5),
        ([(1, 0.93), (0, 0.12)], "refused"),
        ([(1, 93), (0, 12)], "refused"),
        ([("yes", 0.93), ("no", 0.12)], "refused"),
        ([("true", "TRUE"), ("1", "1.0"), (0, False), (1, None)], 0.25),
        ([(1, 1), (1, 1.0), (0, 0), (0, 0.0), ("?", 1)], 0.2),
        ([("1", "1,0"), ("0", "0")], "refused"),
        ([("1000", "1,000"), ("0", "0")], "refused"),
        ([(2**60, 2**60 + 1), (1, 1)], 0.5),
        ([("-ve", "\xa0-ve"), ("a  b", "a b"), ("e\u0301", "\xe9")], 0),
    ],
    ids=str,
)
def test_classes(folder, pairs, answer):
    expected = answer if answer == "refused" else pytest.approx(answer)
    assert by_every_route(folder, pairs * 12) == expected


@pytest.mark.parametrize("names", [("id", "class"), ("class", "id")])
def test_ids_are_refused_before_they_are_compared(names):
    table = {"id": np.arange(20_000), "class": np.arange(20_000) % 2}
    with pytest.raises(mb.InputError, match="different value"):
        mb.audit(table, label=names[0], prediction=names[1])


def test_decimal_commas_once_declared(tmp_path):
    (file := tmp_path / "rows.csv").write_text("y;p\n" + "1;1,0\n0;0\n1.000;1000\n" * 10)
    assert mb.audit(file, label="y", prediction="p", decimal=",", thousands=".").mean == 0


def test_na_after_the_last_label_of_a_draw_is_not_yet_labelled(tmp_path):
    mb.draw_rows({"p": ["a", "b"] * 20}, 30, draw := tmp_path / "draw.csv")
    sheet = pd.read_csv(draw)
    sheet.assign(y=sheet.p[:12]).to_csv(draw, na_rep="NA", index=False)
    assert mb.audit(draw, label="y", prediction="p").labelled == 12


def test_an_error_exactly_at_the_threshold_is_no_miss(folder):
    assert by_every_route(folder, TENTHS * 25, error_above=0.1) == 0
    assert by_every_route(folder, [("1.10000000000000001", "1")] * 4, error_above=0.1) == 1
    for kind in np.float64, np.float32:
        label, prediction = np.array(TENTHS * 25, kind).T
        assert mb.audit(label=label, prediction=prediction, error_above=0.1).mean == 0
        assert mb.audit(label=[1.7], prediction=[1.0], error_above=kind(0.7)).mean == 0
        mae = mb.audit(label=label, prediction=prediction, metric="mae", loss_range=(0, 0.1))
        assert mae.mean == pytest.approx(0.1)
        assert mb.audit(np.array([0.1], kind), loss_range=(0, 0.1)).mean == 0.1


def test_the_size_of_an_error_between_long_integers():
    label = 1_700_000_000_000_000_000 + np.arange(50)
    result = mb.audit(label=label, prediction=label + 3, metric="mae", loss_range=(0, 1e9))
    assert result.mean == 3


SPELLINGS = {
    "one": [1, 1.0, "1", " 1.0", True, "TRUE"],
    "zero": [0, "0.0", False],
    "a": ["a", "a "],
}
CELLS = st.sampled_from([(name, cell) for name, cells in SPELLINGS.items() for cell in cells])


@settings(max_examples=20, deadline=None, derandomize=True)
@given(st.lists(st.tuples(CELLS, CELLS | st.just((None, None))), min_size=2, max_size=12))
def test_any_classes_give_the_losses_of_what_they_mean(folder, rows):
    expected = np.mean([label[0] != prediction[0] for label, prediction in rows])
    pairs = [(label[1], prediction[1]) for label, prediction in rows]
    assert by_every_route(folder, pairs) == pytest.approx(expected)


@settings(max_examples=20, deadline=None, derandomize=True)
@given(
    st.lists(st.tuples(st.integers(-(10**9), 10**9), st.integers(-4, 4)), min_size=2, max_size=12)
)
def test_any_errors_are_compared_as_decimals(folder, rows):
    pairs = [(float(Decimal(at) / 100), float(Decimal(at + step) / 100)) for at, step in rows]
    expected = np.mean([abs(step) > 3 for _, step in rows])
    assert by_every_route(folder, pairs, error_above=0.03) == pytest.approx(expected)
