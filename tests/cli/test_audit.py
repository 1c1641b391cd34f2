import base64
import json
import re

import numpy as np
import pandas as pd
import pytest
from scipy import stats

import momentbounds as mb

CLASSES = "--label", "y", "--prediction", "p"


@pytest.fixture(autouse=True)
def in_a_scratch_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def drawn(count=200, classes=("a", "b"), **options):
    """A labelled draw from 1,000 rows, of which every 20th is predicted wrongly."""
    rows = np.arange(1000)
    truth, guess = (np.array(classes)[(rows + wrong) % 2] for wrong in (0, rows % 20 == 0))
    table = {"p": guess, "month": rows % 12 + 1, "user": np.where(rows < 9, -1, rows // 3)}
    mb.draw_rows(table, count, "draw.csv", **options)
    sheet = pd.read_csv("draw.csv", dtype={"p": str})
    return sheet.assign(y=truth[sheet.audit_row - 1], wrong=(sheet.audit_row - 1) % 20 == 0)


@pytest.fixture
def audit(cli):
    def run(sheet, *options):
        sheet.to_csv("sheet.csv", index=False)
        done = cli("audit", "sheet.csv", *options, "--json")
        return (json.loads(done.out) if done.out else {"error": done.err}) | {"status": done.status}

    return run


@pytest.mark.parametrize(
    ("tolerance", "verdict", "status"),
    [(0.3, "pass", 0), (0.06, "label more", 1), (0.001, "fail", 1)],
)
def test_only_a_pass_exits_with_0(audit, tolerance, verdict, status):
    found = audit(drawn(), *CLASSES, "--tolerance", tolerance)
    assert (found["verdict"], found["status"]) == (verdict, status)


def test_a_draw_cannot_be_taken_for_a_pass(audit):
    found = audit(pd.DataFrame({"x": [1]}), "--draw", 1, "-o", "out.csv", "--tolerance", 0.2)
    assert found["status"] == 2
    assert "--tolerance" in found["error"]


@pytest.mark.parametrize("options", [CLASSES, ("--loss", "wrong")])
def test_once_is_clopper_and_pearson(audit, options):
    sheet = drawn()
    wrong = sheet.wrong.sum()
    expected = stats.beta.ppf(0.95, wrong + 1, 200 - wrong)
    assert audit(sheet, *options, "--once")["upper"] == pytest.approx(expected)


def test_sorting_and_blanks_at_the_end_change_nothing(audit):
    sheet = drawn()
    start = audit(sheet[:120], *CLASSES)
    sheet.loc[120:, "y"] = None
    found = audit(sheet.sort_values(["y", "month"]), *CLASSES)
    assert (found["upper"], found["classes"]) == (start["upper"], start["classes"])
    assert (found["labelled"], found["unlabelled"], found["skipped"]) == (120, 80, 0)


@pytest.mark.parametrize("deleted", [False, True])
def test_skipping_the_hard_rows_buys_no_pass(audit, deleted):
    sheet = drawn()
    hard = sheet.wrong & (sheet.index < 199)
    kept = sheet[~hard] if deleted else sheet.assign(y=sheet.y.mask(hard))
    found = audit(kept, *CLASSES, "--tolerance", 0.05)
    assert found["mean"] == 0
    assert found["upper"] == audit(sheet, *CLASSES)["upper"]
    assert (found["verdict"], found["skipped"], found["status"]) == ("label more", hard.sum(), 1)
    assert "not the start of the order" in found["remarks"][0]
    assert audit(kept, *CLASSES, "--tolerance", 0.3)["verdict"] == "pass"


def test_labelling_only_the_misses_proves_no_fail(audit):
    sheet = drawn()
    start = sheet[: sheet.index[sheet.wrong][-1] + 1]
    misses = sheet.assign(y=sheet.y.where(sheet.wrong))
    found = audit(misses, *CLASSES, "--tolerance", 0.2)
    assert (found["mean"], found["verdict"]) == (1, "label more")
    assert found["lower"] == audit(start, *CLASSES)["lower"]
    limits, _ = mb.plot(mb.audit(misses, label="y", prediction="p"))
    (drawn_limits,) = limits.collections[0].get_segments()
    assert drawn_limits[:, 1].tolist() == [found["lower"], found["upper"]]


def test_a_column_of_0_and_1_is_reported_as_an_assumption():
    result = mb.audit("errors", table={"errors": [0, 0, 1]})
    assert "every loss is 0 or 1" in " ".join(str(result).split())


def test_one_look_needs_the_planned_rows(audit):
    sheet = drawn()
    early = audit(sheet.assign(y=sheet.y[:50]), *CLASSES, "--once")
    assert "planned to stop" in early["remarks"][0]
    refused = audit(sheet.drop(4), *CLASSES, "--once", "--group", "user")
    assert "skipped rows (audit_order 5)" in refused["error"]


@pytest.mark.parametrize("column", ["y", "p"])
@pytest.mark.parametrize("typed", ["A", "a.", "\N{FULLWIDTH LATIN SMALL LETTER A}"])
def test_a_class_spelt_in_two_ways_is_named(column, typed):
    table = {"y": ["a", "a", "b"], "p": ["a", "a", "b"]} | {column: ["a", typed, "b"]}
    (remark,) = mb.audit(table, label="y", prediction="p").remarks
    assert repr(typed) in remark


def test_a_repeated_row_is_refused(audit):
    sheet = drawn()
    assert "twice" in audit(pd.concat([sheet, sheet[:1]]), *CLASSES)["error"]


@pytest.mark.parametrize("classes", [("-ve", "=x"), ("-1", "1"), ("'-", "-")])
def test_classes_read_back_as_they_were(audit, classes):
    sheet = drawn(classes=classes)
    typed = sheet.y.replace("'-", "''-")
    found = audit(sheet.assign(y=typed), *CLASSES)
    assert found["mean"] == sheet.wrong.mean()
    assert {one["name"] for one in found["classes"]} == set(classes)


def test_drawn_groups_bring_their_largest_size(audit):
    sheet = drawn(40, group="user")
    assert sheet.user.value_counts().max() == 3
    expected = mb.audit(sheet.wrong, groups=sheet.user, largest_group=9)
    for options in (), ("--group", "user"):
        found = audit(sheet, *CLASSES, *options)
        assert (found["groups"], found["largest_group"], found["upper"]) == (40, 9, expected.upper)
    assert "other groups" in audit(sheet, *CLASSES, "--group", "month")["error"]


def test_gaps_in_groups_are_noticed(audit):
    sheet = drawn(40, group="user")
    assert audit(sheet.drop(4), *CLASSES)["skipped"] == 1
    assert audit(sheet[sheet.audit_order != 2], *CLASSES)["skipped"] == 9
    unfinished = audit(sheet[:-1], *CLASSES)
    assert (unfinished["groups"], unfinished["skipped"]) == (39, 0)


@pytest.mark.parametrize(("metric", "mean"), [("mae", 17 / 3), ("rmse", (125 / 3) ** 0.5)])
def test_errors_of_a_regression(audit, metric, mean):
    sheet = pd.DataFrame({"y": [-1, 5, 2, None], "p": [2, 1, None, 7], "text": ["1", "2", "x", ""]})
    assert audit(sheet, *CLASSES, "--metric", metric, "--loss-range", "0:10")["mean"] == (
        pytest.approx(mean)
    )
    refused = audit(sheet, *CLASSES, "--metric", metric, "--loss-range", "0:3")
    assert "data row 2 is 4.0, outside 0:3" in refused["error"]


def test_a_frame_gives_what_its_columns_give():
    sheet = drawn()[["y", "p", "month"]].assign(vector=[[0.5, 1.0]] * 200)
    named = mb.audit(sheet, label="y", prediction="p", by="month")
    assert named == mb.audit(label=sheet.y, prediction=sheet.p, by=sheet.month)
    assert [part.name for part in named.slices] == [str(month) for month in range(1, 13)]


def test_the_plot_follows_the_order_of_the_draw():
    sheet = drawn()
    result = mb.audit(sheet.sort_values("wrong"), label="y", prediction="p", by="month")
    for count, mean, lower, upper in result.history()[::12]:
        then = mb.audit(sheet.wrong[:count])
        assert (mean, lower, upper) == (then.mean, then.lower, then.upper)
    limits, slices, _ = mb.plot(result)
    assert limits.lines[1].get_xydata()[-1].tolist() == [200, result.upper]
    assert slices.lines[0].get_xdata().tolist() == [part.mean for part in result.slices]


def test_a_page_holds_its_plot_and_keeps_text_as_text(audit, tmp_path):
    audit(drawn(classes=("<b>a</b>", "$x^$")), *CLASSES, "--html", "page.html")
    page = (tmp_path / "page.html").read_text()
    assert "&lt;b&gt;a&lt;/b&gt;" in page
    assert "<b>" not in page
    (image,) = re.findall(r'(?:src|href)="([^"]*)"', page)
    assert b"<svg" in base64.b64decode(image.removeprefix("data:image/svg+xml;base64,"))


def test_certify_writes_a_page_too(cli, tmp_path):
    x = np.random.default_rng(0).normal(size=(2, 400))
    pd.DataFrame({"<i>": x[0], "loss": x[0] > 1}).to_csv("held.csv", index=False)
    pd.DataFrame({"<i>": x[1] + 1}).to_csv("new.csv", index=False)
    assert cli("certify", "held.csv", "new.csv", "--loss", "loss", "--html", "a.html").status == 0
    page = (tmp_path / "a.html").read_text()
    assert "&lt;i&gt;" in page
    assert "<i>" not in page
