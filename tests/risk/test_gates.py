"""What keeps a bad model from passing, and the decisions beyond one overall tolerance."""

import json
from functools import partial

import numpy as np
import pandas as pd
import pytest
from scipy.stats import beta, hypergeom

import momentbounds as mb


def said(result):
    return " ".join(str(result).split())


def test_rows_in_time_order_prove_nothing():
    bursts, months = np.arange(600) % 200 < 12, np.arange(600) // 300
    result = mb.audit(label=bursts, prediction=[False] * 600, by=months, tolerance=0.2)
    assert (result.verdict, result.more_labels) == ("label more", None)
    for part in result, *result.slices, result.classes[0].precision:
        assert (part.lower, part.upper) == (0, 1)
    assert {point[2:] for point in result.history()} == {(0, 1)}
    assert "`random=`" in result.withheld[0]
    assert "confidence" not in said(result)
    assert mb.audit(bursts, tolerance=0.2, random=True).verdict == "pass"
    assert mb.audit(np.sort(bursts), tolerance=0.2).verdict == "pass"


def test_the_sizes_of_errors_show_an_order_that_no_miss_does():
    drift = np.random.default_rng(0).normal(size=300).cumsum() / 10
    options = {"prediction": np.zeros(300), "error_above": 10, "tolerance": 0.2}
    assert mb.audit(label=drift, **options).withheld
    assert mb.audit(label=np.r_[drift[1:], 99], **options).withheld
    assert mb.audit(label=np.random.default_rng(0).permutation(drift), **options).verdict == "pass"


def test_groups_in_time_order_prove_nothing():
    days = np.arange(600) // 3
    result = mb.audit(days % 70 < 8, groups=days, largest_group=3, tolerance=0.5)
    assert (result.verdict, result.upper) == ("label more", 1)


def test_a_few_days_of_a_series_prove_nothing_but_a_few_users_do():
    rng, days = np.random.default_rng(0), np.arange(300) // 24
    options = {"prediction": np.zeros(300), "error_above": 99, "tolerance": 0.4, "groups": days}
    audit = partial(mb.audit, **options, largest_group=24)
    drifting = 50 + rng.normal(size=300).cumsum()
    assert (audit(label=drifting).verdict, audit(label=drifting).upper) == ("label more", 1)
    assert audit(label=drifting, random=True).verdict == "pass"
    by_user = 50 + 5 * rng.normal(size=13)[days] + rng.normal(size=300)
    assert audit(label=by_user).verdict == "pass"


def test_series_that_take_turns_prove_nothing():
    """Twenty machines by the hour: a row's own machine comes again only twenty rows later."""
    rng = np.random.default_rng(0)
    tables = np.repeat(rng.random((10, 40, 20)) < 0.1, 5, axis=1).reshape(10, -1)
    assert {mb.audit(losses, tolerance=0.2).upper for losses in tables} == {1}
    assert mb.audit(rng.permutation(tables[0]), tolerance=0.2).verdict == "pass"


@pytest.mark.parametrize("risk", [0.01, 0.1, 0.5])
def test_random_rows_keep_their_limits(risk):
    rows = np.random.default_rng(0).random((300, 200)) < risk
    assert sum(bool(mb.audit(losses).withheld) for losses in rows) <= 3


def test_blank_labels_count_as_any_loss_unless_chance_chose_them():
    hard = np.random.default_rng(0).random(1000) < 0.25
    easy_only = np.where(hard, np.nan, 0)
    result = mb.audit(easy_only, by=np.zeros(1000), tolerance=0.2)
    assert (result.verdict, result.upper) == ("label more", mb.audit(hard).upper)
    assert result.slices[0].upper > 0.25
    assert mb.audit(easy_only, tolerance=0.2, random=True).verdict == "pass"
    assert mb.audit(np.where(hard, 1, np.nan), tolerance=0.3).verdict == "label more"


def test_groups_of_unknown_size_do_not_pass():
    options = {"groups": range(100), "tolerance": 0.1, "random": True}
    result = mb.audit([0] * 100, **options)
    assert (result.verdict, "`largest_group=`" in said(result)) == ("label more", True)
    assert mb.audit([0] * 100, largest_group=1, **options).verdict == "pass"


@pytest.mark.parametrize("drawn", [1, 7, 20])
def test_one_look_holds_for_rows_drawn_from_a_tiny_table(drawn):
    results = [mb.audit(np.arange(drawn) < k, once=True) for k in range(drawn + 1)]
    lower, upper = np.array([(r.lower, r.upper) for r in results]).T[:, :, None]
    for size in range(drawn, 420):
        bad = np.arange(size + 1)
        chances = hypergeom.pmf(np.arange(drawn + 1)[:, None], size, bad[[0, 1, -2, -1]], drawn)
        for misses in upper < bad / size, lower > bad / size:
            assert (chances * misses[:, [0, 1, -2, -1]]).sum(axis=0).max() <= 0.05


def test_no_advice_to_label_more_rows_than_there_are(tmp_path):
    table = {"loss": (np.arange(1000) % 100 < 24).astype(int)}
    mb.draw_rows(table, 900, draw := tmp_path / "draw.csv")
    result = mb.audit("loss", table=draw, tolerance=0.25)
    assert (result.verdict, result.more_labels) == ("label more", None)
    assert "takes new rows" in said(result)


def test_slices_spelt_in_two_ways_are_named():
    assert "'NORTH' and 'North'" in mb.audit([0, 1], by=["North", "NORTH"]).remarks[0]


@pytest.fixture
def two_models():
    """The new model is wrong on 23% of the rows, and the old one on 27%."""
    kind = np.random.default_rng(0).permutation(np.arange(5000) % 100)
    truth = np.random.default_rng(1).integers(2, size=5000)
    new, old = truth ^ (kind < 23), truth ^ ((kind >= 2) & (kind < 29))
    return pd.DataFrame({"y": truth, "new": new, "old": old})


def test_a_paired_audit_is_the_audit_of_the_differences(two_models):
    rows = two_models[:1200]
    result = mb.audit(rows, label="y", prediction="new", against="old", tolerance=0)
    new, old = (rows[model] != rows.y for model in ("new", "old"))
    plain = mb.audit(1.0 * new - old, loss_range=(-1, 1))
    assert (result.mean, result.lower, result.upper) == (plain.mean, plain.lower, plain.upper)
    assert result.lower < -0.04 < result.upper < 0
    assert (result.verdict, mb.audit(new).upper > mb.audit(old).lower) == ("pass", True)
    assert mb.audit(old, against=new, tolerance=0).verdict == "fail"
    assert "difference" in mb.plot(result).get_ylabel()


def test_a_draw_of_disagreements_needs_few_labels(two_models, cli, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    two_models[["new", "old"]].to_csv("table.csv", index=False)
    models = "--prediction", "new", "--against", "old"
    for count in 40, 100:
        run = cli("audit", "table.csv", "--draw", count, "-o", "d.csv", "--label", "y", *models)
        assert "from the 400 where" in run.out
    sheet = pd.read_csv("d.csv")
    sheet["y"] = two_models.y[sheet.audit_row - 1].to_numpy()
    assert (sheet.new != sheet.old).all()
    sheet.to_csv("d.csv", index=False)
    run = cli("audit", "d.csv", "--label", "y", *models, "--tolerance", 0, "--json")
    found, alone = json.loads(run.out), mb.audit(sheet.new != sheet.y)
    assert run.status == 0
    for end in "mean", "lower", "upper":
        assert found[end] == pytest.approx(0.08 * (2 * getattr(alone, end) - 1))
    assert "only rows where" in cli("audit", "d.csv", "--label", "y", *models[:2]).err
    assert "no slices" in cli("audit", "d.csv", "--label", "y", *models, "--by", "y").err
    assert "drawn with" in cli("audit", "table.csv", "--draw", 200, "-o", "d.csv").err


def stream(rng, count, recall, share=0.1):
    """Three classes. The rare one is found with this recall, and the others always."""
    label = rng.choice(3, count, p=[(1 - share) / 2] * 2 + [share])
    return label, np.where((label == 2) & (rng.random(count) > recall), 0, label)


@pytest.mark.parametrize(("recall", "verdict"), [(0.3, "fail"), (0.75, "label more"), (1, "pass")])
def test_a_bad_slice_or_a_missed_class_decides_the_verdict(recall, verdict):
    label, prediction = stream(np.random.default_rng(0), 600, recall)
    options = {"label": label, "prediction": prediction, "by": label}
    assert mb.audit(tolerance=0.2, **options).verdict == "pass"
    for gate in {"least_recall": 0.75}, {"slice_tolerance": 0.25}:
        assert mb.audit(**options, **gate).verdict == verdict
        assert mb.audit(tolerance=0.2, **options, **gate).verdict == verdict


def test_the_gates_share_the_delta_of_a_fail():
    label, prediction = stream(np.random.default_rng(0), 600, 0.5)
    gates = {"tolerance": 0.2, "slice_tolerance": 0.3, "least_recall": 0.8, "once": True}
    result = mb.audit(label=label, prediction=prediction, by=label, **gates)
    wrong, rare = (label != prediction).sum(), (label == 2).sum()
    assert result.lower == pytest.approx(beta.ppf(0.05 / 3, wrong, 601 - wrong))
    assert result.upper == pytest.approx(beta.isf(0.05, wrong + 1, 600 - wrong))
    assert result.slices[2].lower == pytest.approx(beta.ppf(0.05 / 9, wrong, rare - wrong + 1))
    recall = result.classes[2].recall
    assert recall.upper == pytest.approx(beta.isf(0.05 / 3 / 12, rare - wrong + 1, wrong))
    assert recall.lower == pytest.approx(beta.ppf(0.05 / 3, rare - wrong, wrong + 1))


@pytest.mark.parametrize("gate", [{"least_recall": 0.5}, {"slice_tolerance": 0.5}], ids=str)
def test_early_looks_do_not_pass_before_a_rare_class_shows(gate):
    label = np.arange(183) % 2
    assert 0.98**183 < 0.05 / 2 < 0.98**182
    for rows, verdict in (label[:182], "label more"), (label, "pass"):
        assert mb.audit(label=rows, prediction=rows, by=rows, **gate).verdict == verdict


@pytest.mark.parametrize(
    ("change", "reason"),
    [
        ({"by": [0] * 400}, "only 1 slice"),
        ({"slices": 3}, "only 2 slices"),
        ({"label": [0, 1] * 199 + [0, None], "by": [0, 1] * 199 + [0, 2]}, "no label yet: 2"),
        ({"prediction": [0, 1] * 199 + [0, 2]}, "no label shows them yet: 2"),
        ({"label": [0] * 400, "prediction": [0] * 400}, "only one class"),
    ],
)
def test_a_slice_or_class_that_is_known_to_lack_labels_withholds_the_pass(change, reason):
    rows = dict.fromkeys(["label", "prediction", "by"], [0, 1] * 200)
    gates = {"slice_tolerance": 0.3, "least_recall": 0.8, "random": True}
    assert mb.audit(**rows, **gates).verdict == "pass"
    result = mb.audit(**rows | change, **gates)
    assert (result.verdict, reason in said(result)) == ("label more", True)


def test_a_class_left_blank_cannot_pass_the_recall():
    label = np.array([0, 1] * 300 + [None] * 5)
    result = mb.audit(label=label, prediction=[0, 1] * 300 + [0] * 5, least_recall=0.8)
    assert result.verdict == "label more"


def test_slices_that_are_equal_as_numbers_stay_apart():
    version = np.random.default_rng(0).choice(["3.1", "3.10", "3.9"], 2000, p=[0.45, 0.05, 0.5])
    assert mb.audit(version == "3.10", by=version, slice_tolerance=0.3).verdict == "fail"


def test_a_difference_that_drifts_proves_nothing():
    noise = np.random.default_rng(0).uniform(0.1, 0.9, 300)
    assert mb.audit(noise + np.linspace(-0.03, 0, 300) % -0.02, against=noise, tolerance=0).withheld


def test_a_draw_with_a_number_for_a_name_is_read(tmp_path):
    mb.draw_rows({"2023": [0, 1, 0]}, 3, draw := tmp_path / "draw.csv")
    assert mb.audit("2023", table=draw).mean == 1 / 3


def test_a_blank_line_in_a_file_of_one_column_hides_no_row(tmp_path):
    (file := tmp_path / "losses.csv").write_text("loss\n" + "0\n\n0\n" * 50)
    with pytest.raises(mb.InputError, match="line 3 is blank"):
        mb.audit("loss", table=file)
    file.write_text("loss\n0\n1\n\n\n")
    assert mb.audit("loss", table=file).mean == 0.5


def test_copies_within_a_group_do_not_tighten_the_limits_of_a_class():
    truth = np.arange(120) % 2
    guess = np.where(np.arange(120) < 20, 1 - truth, truth)
    groups = np.repeat(np.arange(120), 5)
    result = mb.audit(
        label=truth[groups], prediction=guess[groups], groups=groups, largest_group=5, once=True
    )
    # On 0 and 1 the best bet gives Chernoff's limit: 60 kl(50/60, lower) = log(3 / delta).
    lower = result.classes[0].recall.lower
    kl = 5 / 6 * np.log(5 / 6 / lower) + np.log(1 / 6 / (1 - lower)) / 6
    assert 60 * kl == pytest.approx(np.log(3 / 0.05), rel=1e-6)


def test_with_groups_a_recall_gate_pays_for_every_class_that_could_appear():
    label, prediction = stream(np.random.default_rng(0), 900, recall=0.7, share=0.3)
    groups, rare = np.arange(900) // 3, label == 2
    gated = mb.audit(
        label=label, prediction=prediction, groups=groups, largest_group=3, least_recall=0.5
    )

    def hits(delta):
        return mb.audit(prediction[rare] == 2, groups=groups[rare], largest_group=3, delta=delta)

    assert gated.classes[2].recall.lower == pytest.approx(hits(0.05 / 200).lower, abs=1e-8)
    assert gated.classes[2].recall.upper == pytest.approx(hits(0.05 / 100).upper, abs=1e-8)


HARD = np.random.default_rng(0).random(400) < 0.4


@pytest.mark.parametrize("hard", [HARD, np.sort(HARD)], ids=["between", "at the end"])
@pytest.mark.parametrize(
    ("names", "easy", "blank"),
    [("loss", "0", ""), ("loss,note", "0,", ","), ("x;loss", "1;0", '"";')],
)
def test_blank_rows_cannot_hide_the_hard_ones(tmp_path, hard, names, easy, blank):
    (file := tmp_path / "rows.csv").write_text("\n".join([names, *np.where(hard, blank, easy), ""]))
    cause = f"line {hard.argmax() + 2} is blank, like 14. more"
    for options in {}, {"tolerance": 0.1}:
        with pytest.raises(mb.InputError, match=cause):
            mb.audit("loss", table=file, **options)
    with pytest.raises(mb.InputError, match=cause):
        mb.certify({"x": np.arange(400), "loss": HARD}, file, "loss", tolerance=0.1)
    clean = mb.audit([0] * (~hard).sum(), tolerance=0.7)
    for options in {"tolerance": 0.7}, {"tolerance": 0.1, "random": True}:
        result = mb.audit("loss", table=file, **options)
        assert (result.verdict, result.upper) == ("pass", clean.upper)


def test_lines_of_a_tab_cannot_hide_the_hard_ones(tmp_path):
    (file := tmp_path / "rows.csv").write_text("loss\n" + "0\n\t\n" * 300 + "0\n")
    with pytest.raises(mb.InputError, match="is blank"):
        mb.audit("loss", table=file, tolerance=0.1)


def test_a_spacer_row_in_a_target_without_labels_is_skipped(tmp_path):
    source = {"x": np.random.default_rng(0).random(400), "z": np.arange(400) % 7, "loss": HARD}
    rows = [f"{i / 99},{i % 7}\n" for i in range(99)]
    (file := tmp_path / "rows.csv").write_text("".join(["x,z\n", *rows]))
    clean = mb.certify(source, file, "loss", m=1)
    file.write_text("".join(["x,z\n", *rows[:50], ",\n", *rows[50:]]))
    assert mb.certify(source, file, "loss", m=1).estimate == clean.estimate


def test_a_model_of_many_classes_may_err_on_labels_of_two():
    labels = np.random.default_rng(0).choice([207, 208], 2000)
    guesses = np.where(np.arange(2000) % 40, labels, np.arange(2000) + 1000)
    assert mb.audit(label=labels, prediction=guesses).mean == 1 / 40


def test_blank_rows_of_a_sheet_cannot_hide_the_hard_ones(tmp_path):
    labels = np.where(HARD, np.nan, np.arange(400) % 2)
    pd.DataFrame({"y": labels, "p": labels}).to_excel(file := tmp_path / "rows.xlsx", index=False)
    with pytest.raises(mb.InputError, match="is blank"):
        mb.audit(file, label="y", prediction="p", tolerance=0.1)


@pytest.mark.parametrize(
    ("names", "row", "end"),
    [
        ("loss", "0", "\n" * 5),
        ("x,loss", "1,0", ",\n" * 5 + "\n" * 99),
        ("x,z,loss", "1,2,0", ",,\n" * 900),
    ],
    ids=["empty lines", "few", "wide"],
)
def test_padding_changes_nothing(tmp_path, names, row, end):
    (file := tmp_path / "rows.csv").write_text(f"{names}\n" + f"{row}\n" * 99 + end, newline="\r\n")
    assert mb.audit("loss", table=file).upper == mb.audit([0] * 99).upper
