"""What `certify` makes of its input. The reference is `assemble` on rows built by hand."""

import numpy as np
import pandas as pd
import pytest

import momentbounds as mb
from momentbounds import InputError
from momentbounds.risk.certificates.certifying import assemble
from momentbounds.risk.certificates.samples import CertifySettings, Columns, RowSample

N = 1500


def frame(seed, power=1.0):
    rng = np.random.default_rng(seed)
    return pd.DataFrame({"a": rng.random(N) ** power, "b": rng.normal(size=N)})


def colours(seed):
    return np.random.default_rng(seed).choice(["red", "blue", "none"], N)


LOSS = (np.random.default_rng(2).random(N) < 0.1).astype(float)


@pytest.fixture(autouse=True)
def no_classifier(monkeypatch):
    """Training it takes most of a small run, and it has no part in the upper bound."""
    floor = "momentbounds.risk.certificates.source_reference.rows_floor"
    monkeypatch.setattr(floor, lambda *arguments: 0.0)


@pytest.fixture
def source():
    return frame(0).assign(loss=LOSS)


@pytest.fixture
def target():
    return frame(1, 1.2)


def certify(*arguments, **options):
    return mb.certify(*arguments, m=2, **options)


def by_hand(ours=None, theirs=None, columns=("a", "b"), categories=()):
    def rows(table, losses, changes):
        fields = {
            "numbers": table.to_numpy(),
            "categories": np.empty((N, 0), int),
            "losses": losses,
        }
        return RowSample("", **fields | (changes or {}))

    pair = rows(frame(0), LOSS, ours), rows(frame(1, 1.2), np.full(N, np.nan), theirs)
    bound = assemble(
        *pair, Columns(columns, categories), CertifySettings(m=2), left_out={}
    ).upper_at(0.01)
    assert bound < 1
    return pytest.approx(bound, rel=1e-7)


def test_every_form_of_the_same_input_gives_the_same_bound(source, target, tmp_path):
    source.to_csv(tmp_path / "s.csv")
    source.to_csv(tmp_path / "bare.csv", index=False, header=False)
    target.to_parquet(tmp_path / "t.parquet")
    x, y, expected = frame(0).to_numpy(), target.to_numpy(), by_hand()
    for arguments in [
        (source, target, "loss"),
        (source, target[["b", "a"]].rename(columns=str.upper), "Loss"),
        (source[["loss", "a", "b"]], y, "loss"),
        (x, y, LOSS.astype(bool)),
        (x, target, list(LOSS)),
        (frame(0), target, source["loss"].astype(bool).astype(object)),
        (source.assign(loss=np.where(LOSS, "TRUE", "False")), target, "loss"),
        (tmp_path / "s.csv", tmp_path / "t.parquet", "loss"),
        (tmp_path / "bare.csv", target, "x3"),
        (tmp_path / "bare.csv", y, "x3"),
    ]:
        result = certify(*arguments)
        assert result.upper_at(0.01) == expected
        bare = [t is x or t is y or str(t).endswith("bare.csv") for t in arguments[:2]]
        causes = [warning.split(":")[0] for warning in result.warnings]
        assert causes == ["Matched by position"] * (bare[0] != bare[1])


def test_a_loss_range_rescales_the_bound(source, target):
    result = certify(source.assign(loss=5 * LOSS - 2), target, "loss", loss_range=(-2, 3))
    assert (result.upper_at(0.01) + 2) / 5 == by_hand()


@pytest.mark.parametrize("bad", [1.5, -0.1, np.inf, np.nan])
def test_a_bad_loss_is_named_by_its_row(source, target, bad):
    source.loc[6, "loss"] = bad
    with pytest.raises(InputError, match=r"'loss', data row 7 .*`loss_range=`"):
        certify(source, target, "loss")
    with pytest.raises(InputError, match=r"row 7 .*`loss_range=`"):
        certify(frame(0), target, source["loss"].to_numpy())


@pytest.mark.parametrize(
    ("label", "right", "wrong", "options"),
    [
        ("cat", " cat", "Cat", {}),
        ("big cat", "big\xa0cat", "bigcat", {}),
        (1, 1.0, 2.0, {}),
        (True, 1, 0, {}),
        ("TRUE", True, False, {}),
        ("1", "1,0", "2,0", {"decimal": ","}),
        (2**60, 2**60, 2**60 + 1, {}),
        (3.0, 3.5, 2.25, {"error_above": 0.5}),
    ],
)
def test_labels_and_predictions_give_the_loss(target, label, right, wrong, options):
    source = frame(0).assign(y=label, p=np.where(LOSS, wrong, right))
    result = certify(source, target.assign(p=right), label="y", prediction="p", **options)
    assert result.upper_at(0.01) == by_hand()
    assert (result.columns, result.labelled_rows) == (("a", "b"), 0)


@pytest.mark.parametrize(
    ("label", "prediction", "message"),
    [
        (LOSS, np.linspace(0, 1, N), "`error_above=`"),
        (np.where(LOSS, "yes", "no"), LOSS, "no value in common"),
    ],
)
def test_incomparable_labels_are_refused(target, label, prediction, message):
    with pytest.raises(InputError, match=message):
        certify(frame(0).assign(y=label, p=prediction), target, label="y", prediction="p")


def test_labelled_target_rows_count_and_blanks_drop_nothing(source, target):
    losses = np.where(np.arange(N) < 100, 1.0, np.nan)
    pair = {"label": "y", "prediction": "p"}
    for result in [
        certify(source, target.assign(loss=losses), "loss", drop_missing=True),
        certify(source, target, "loss", target_losses=losses),
        certify(source, target.assign(mine=losses), "loss", target_losses="mine"),
        certify(frame(0).assign(y=LOSS, p=0), target.assign(y=losses, p=0), **pair),
    ]:
        assert (result.labelled_rows, result.target.rows, result.target.dropped) == (100, N, 0)
        assert result.epsilon_floor > 1


def test_text_and_booleans_become_categories(source, target):
    def codes(seed):
        ranks = np.searchsorted(["blue", "none", "red"], colours(seed))
        return {"categories": np.column_stack([ranks, colours(seed + 1) == "red"])}

    source = source.assign(c=colours(3), d=colours(4) == "red")
    for flags in (np.where(colours(6) == "red", "TRUE", "FALSE"), 1 * (colours(6) == "red")):
        result = certify(source, target.assign(c=pd.Categorical(colours(5)), d=flags), "loss")
        assert result.upper_at(0.01) == by_hand(codes(3), codes(5), categories=("c", "d"))


def test_one_message_names_every_unusable_column(source, target):
    both = {
        "id": [f"u{i}" for i in range(N)],
        "day": [f"2024-01-{i % 9 + 1:02}" for i in range(N)],
        "time": pd.Timestamp("2024-01-01"),
        "void": np.nan,
    }
    source, target = source.assign(**both, mine=1, mix=2), target.assign(**both, its=1, mix="x")
    with pytest.raises(InputError) as refusal:
        certify(source, target, "loss")
    listed = str(refusal.value).split("`exclude=` '")[1].split("'")[0]
    assert set(listed.split(",")) == {*both, "mine", "its", "mix"}
    for options, why in [
        ({"exclude": listed}, "excluded"),
        ({"columns": ["a", "b"]}, "not chosen"),
    ]:
        result = certify(source, target, "loss", **options)
        assert result.left_out == dict.fromkeys(listed.split(","), why)
        assert result.upper_at(0.01) == by_hand()


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"losses": "loss", "columns": ["a", "loss"]}, "cannot be a feature"),
        ({"losses": "loss", "columns": ["a"], "exclude": "a"}, r"feature \(excluded"),
        ({"losses": "loss", "exclude": "typo"}, "no column 'typo'"),
        ({"losses": "loss", "exclude": "a,b"}, "no column left"),
        ({"losses": LOSS}, "'loss' holds the losses"),
        ({"losses": LOSS[1:], "exclude": "loss"}, "1,499 values"),
        ({"losses": pd.Series(LOSS)[::-1], "exclude": "loss"}, "another order"),
        ({"losses": "loss", "group": np.arange(N)}, "a pair"),
        ({"losses": "loss", "label": "a"}, "rules out"),
        ({"label": "loss", "prediction": "loss"}, "name two columns"),
        ({"label": "loss", "prediction": "LOSS"}, "name two columns"),
        ({"label": "loss"}, "`prediction=`"),
    ],
)
def test_contradictory_options_are_refused(source, target, options, message):
    with pytest.raises(InputError, match=message):
        certify(source, target, **options)


def test_decimal_commas_are_no_category(source, target):
    marks = np.where(LOSS, "1,5", "2,5")
    with pytest.raises(InputError, match="`decimal=`"):
        certify(source.assign(c=marks), target.assign(c=marks), "loss")


def test_tables_without_rows_or_of_other_widths_are_refused(source, target):
    with pytest.raises(InputError, match="no rows"):
        certify(source, target[:0], "loss")
    with pytest.raises(InputError, match="matched in order"):
        certify(source, np.ones((9, 5)), "loss")


def test_incomplete_target_rows_count_as_the_largest_loss(source, target):
    padded = target.reindex(range(N + 200))
    with pytest.raises(InputError, match=r"'a', data row 1501 is missing.*`drop_missing=`"):
        certify(source, padded, "loss")
    result = certify(source, padded, "loss", drop_missing=True)
    assert result.upper_at(0.01) == by_hand(theirs={"dropped": 200})
    gaps = target.assign(c=[None, *colours(5)[1:]])
    assert certify(source.assign(c=colours(3)), gaps, "loss", drop_missing=True).target.dropped == 1


def test_dropping_source_rows_without_a_loss_is_flagged(source, target):
    source.loc[:2, "loss"] = np.nan
    result = certify(source, target, "loss", drop_missing=True)
    assert result.source.dropped == 3
    assert "without a loss" in result.warnings[0]


def test_groups_keep_their_dropped_rows(source, target):
    ids, kept = np.arange(N) // 3, np.arange(N) % 100 > 0
    ours = {"groups": ids, "group_sizes": np.full(N // 3, 3)}
    theirs = ours | {
        "numbers": target.to_numpy()[kept],
        "categories": np.empty((kept.sum(), 0), int),
        "losses": np.full(kept.sum(), np.nan),
        "groups": ids[kept],
        "dropped": 15,
    }
    target.loc[~kept, "a"] = np.nan
    named = source.assign(g=-ids), target.assign(g=[f"u{i}" for i in ids])
    for tables, group in [(named, "g"), ((source, target), (ids, ids + N))]:
        result = certify(*tables, "loss", group=group, drop_missing=True)
        assert result.upper_at(0.01) == by_hand(ours, theirs)
        assert not result.warnings
    shared = certify(source, target, "loss", group=(ids, ids * 1.0), drop_missing=True)
    assert "500 group ID(s) occur in both" in shared.warnings[0]
    with pytest.raises(InputError, match="row 1 is missing"):
        certify(source, target, "loss", group=(ids, np.where(kept, ids, np.nan)), drop_missing=True)


@pytest.mark.parametrize("values", [np.arange(N), 45000 + np.arange(N) // 24, np.arange(N) * 7 % N])
def test_counters_and_serial_dates_are_flagged(source, target, values):
    result = certify(source.assign(n=values), target.assign(n=values), "loss")
    assert any("'n' looks like a row counter" in warning for warning in result.warnings)


def test_shared_rows_and_leaked_losses_are_flagged(source, target):
    for same in (frame(0), frame(0)[::-3], mb.sketch(frame(0))):
        assert "share their rows" in certify(source, same, "loss").warnings[0]
    assert "equals the losses" in certify(source, target.assign(loss=LOSS), LOSS).warnings[0]


def test_a_sketch_lines_up_with_the_rows_that_its_map_saw(source, target):
    source.loc[:9, "b"] = np.nan
    like = mb.sketch(source, columns=["b", "a"], drop_missing=True, seed=4)
    sketch = mb.sketch(target, like=like)
    for columns in (None, ["a"]):
        result = certify(source, sketch, "loss", columns=columns, drop_missing=True)
        assert (result.source.dropped, result.seed, result.target.is_sketch) == (10, 4, True)
        assert result.upper_at(0) < 0.3
        assert not result.warnings
    with pytest.raises(InputError, match="not fitted on the pilot rows"):
        certify(source[::-1], sketch, "loss", drop_missing=True)
    with pytest.raises(InputError, match=r"'c' \(not numbers.*`exclude=`"):
        certify(source.assign(c=colours(3)), sketch, "loss", drop_missing=True)


def test_labelled_target_rows_without_a_prediction_count_as_wrong():
    source = frame(0).assign(y=0.0, guess=LOSS)
    guess = np.where(np.arange(N) < 30, np.nan, 0)
    target = frame(1).assign(y=np.where(np.arange(N) < 200, 0, np.nan), guess=guess)
    result = mb.certify(source, target, label="y", prediction="guess")
    assert result.labelled_rows == 200
    assert result.labelled_upper > 30 / 200
    assert result.warnings[0].startswith("30 target row(s) have a label but no prediction")


def test_a_refutation_on_serially_correlated_rows_points_to_groups(source):
    def pointers(target, epsilon):
        result = mb.certify(source, target, "loss", epsilon=epsilon)
        assert result.refuted == (epsilon < 1)
        return [warning for warning in result.warnings if "`group=`" in warning]

    failing = frame(1).assign(loss=np.arange(N) % 2)
    repeating = failing.assign(b=np.repeat(failing.b[: N // 10].to_numpy(), 10))
    assert "in 'b'" in pointers(repeating, 0.01)[0]
    assert pointers(failing, 0.01) == pointers(repeating, 2) == []


def test_options_without_effect_get_a_remark_that_reaches_the_json(source, target):
    sketched = mb.sketch(target, like=mb.sketch(source[["a", "b"]], seed=3))
    result = certify(source, sketched, "loss", seed=4, sheet="2024")
    ignored = [line.split()[0] for line in result.to_dict()["remarks"] if "no effect" in line]
    assert ignored == ["`sheet=`", "`seed=`"]
    assert "`seed=` has no effect" in str(result)
    assert "no effect" not in str(certify(source, sketched, "loss", seed=3))
