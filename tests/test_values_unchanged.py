"""Each form of a column means the same through every public entry, or is refused."""

from decimal import Decimal

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
from sklearn.linear_model import LinearRegression

import momentbounds as mb
from momentbounds import adapt

N = 24
VALUES = np.random.default_rng(0).permutation(np.arange(35, 35 + N)) / 100
OTHER = np.linspace(0.3, 0.9, N)
DOMAINS, CLASSES = np.tile([0, 0, -1], N // 3), np.arange(N) % 2
MASKED = np.ma.masked_array(np.r_[VALUES[:-1], -999], np.arange(N) == N - 1)
SERIES = np.random.default_rng(1).normal(size=(N, 1, 5))
START = 1_700_000_000_000_000_000
CLOSE = START + 50 * np.arange(N)
APART = START + 1 + 10**9 * np.arange(N)


def updated(x):
    sketch = mb.MomentSketch(["a"], mb.UnitMap.linear((0, 2e18)))
    sketch.update(x)
    return sketch.minimum, sketch.maximum


def numbers_in(data):
    """A report's figures, without the names that differ between forms."""
    if isinstance(data, dict | list):
        parts = data.values() if isinstance(data, dict) else data
        return [number for part in parts for number in numbers_in(part)]
    return [data] if isinstance(data, float) else []


def predicted(model, x, y):
    return model.fit(x, y, sample_domain=DOMAINS).predict(x)


TABLE_ENTRIES = {
    "distance": lambda x: mb.distance(x, VALUES, "kolmogorov").value,
    "distances": lambda x: numbers_in(mb.distances(x, VALUES, metrics=["kolmogorov"]).to_dict()),
    "cmd": lambda x: mb.cmd(x, OTHER, m=2),
    "cmd_terms": lambda x: mb.cmd_terms(x, OTHER, m=2),
    "sketch": lambda x: mb.sketch(x).legendre,
    "fit": lambda x: mb.fit(x, m=2).sample.legendre,
    "check": lambda x: numbers_in(mb.check(x, x, m=2).to_dict()),
    "certify": lambda x: numbers_in(mb.certify(x, x, losses=np.zeros(N), m=1).to_dict()),
    "gaussian_kl": lambda x: mb.gaussian_kl(x, x).value,
    "rademacher_linear": lambda x: mb.rademacher_linear(x, draws=8).value,
    "rademacher_finite": lambda x: mb.rademacher_finite(x, draws=8).value,
    "classifier_divergence": lambda x: mb.classifier_divergence(x, x).value,
}
ARRAY_ENTRIES = {
    "Discrete": lambda x: mb.Discrete(x).points,
    "update": updated,
    "DIPALS": lambda x: predicted(adapt.DIPALS(n_components=1), x, OTHER),
    "DIPALS labels": lambda x: (
        adapt.DIPALS(n_components=1).fit(OTHER[:, None], x, sample_domain=DOMAINS[::-1]).coef_
    ),
    "MANN": lambda x: predicted(adapt.MANNClassifier(epochs=5, random_state=0), x, CLASSES),
    "AlphaMix": lambda x: predicted(adapt.AlphaMix(LinearRegression(), alpha=0.5), x, OTHER),
    "ReverseValidation": lambda x: predicted(
        adapt.ReverseValidation(adapt.MANNClassifier(epochs=5, random_state=0), {}, random_state=0),
        x,
        CLASSES,
    ),
    "ScITSM": lambda x: adapt.ScITSM().fit_transform(SERIES, parameters=x),
}


def rows(column):
    return [[value] for value in column]


def csv(cells, folder):
    (path := folder / "a.csv").write_text("a\n" + "\n".join(map(str, cells)))
    return path


def indexed(folder):
    frame = pd.DataFrame({"a": VALUES}, index=pd.Index(np.arange(N) ** 2, name="id"))
    frame.to_parquet(path := folder / "a.parquet")
    return path


DECIMALS = [Decimal(f"{value:.2f}") for value in VALUES]
# Each form has the floats that it means, or the words of its refusal.
MISSING, BLURRED = "masked|missing", "floating point"
ARRAY_FORMS = {
    "nothing masked": (lambda _: np.ma.masked_array(VALUES[:, None]), VALUES),
    "Decimal objects": (lambda _: rows(DECIMALS), VALUES),
    "timestamps": (lambda _: APART[:, None], APART.astype(float)),
    "masked array": (lambda _: MASKED[:, None], MISSING),
    "masked rows": (lambda _: list(MASKED[:, None]), MISSING),
    "masked scalars": (lambda _: rows(MASKED), MISSING),
    "masked objects": (lambda _: pd.DataFrame({"a": list(MASKED)}, dtype=object), MISSING),
    "long array": (lambda _: CLOSE[:, None], BLURRED),
    "long list": (lambda _: rows(CLOSE.tolist()), BLURRED),
    "long beside a float": (lambda _: rows([0.5, *CLOSE[1:].tolist()]), BLURRED),
    "long pandas": (lambda _: pd.DataFrame({"a": CLOSE}), BLURRED),
    "long Polars": (lambda _: pl.DataFrame({"a": CLOSE}), BLURRED),
}
TABLE_FORMS = {
    "decimal128": (lambda _: {"a": pa.array(DECIMALS, pa.decimal128(10, 2))}, VALUES),
    "categories": (lambda _: pd.Series(VALUES, dtype="category"), VALUES),
    "unnamed series": (lambda _: pl.Series(VALUES), VALUES),
    "saved index": (indexed, VALUES),
    "timestamps as text": (lambda folder: csv(APART, folder), APART.astype(float)),
    "masked in a dict": (lambda _: {"a": MASKED}, MISSING),
    "masked scalars in a dict": (lambda _: {"a": list(MASKED)}, MISSING),
    "long text": (lambda folder: csv(CLOSE, folder), BLURRED),
}
ENTRIES, FORMS = TABLE_ENTRIES | ARRAY_ENTRIES, ARRAY_FORMS | TABLE_FORMS
MOMENTS_ONLY = ("cmd", "cmd_terms", "sketch", "fit", "check", "certify")
CASES = [
    (entry, form)
    for entry in ENTRIES
    for form in (FORMS if entry in TABLE_ENTRIES else ARRAY_FORMS)
    # Beside 0.5 the column is so wide that no moment shows the rounding.
    if form != "long beside a float" or entry not in MOMENTS_ONLY
    # AlphaMix hands objects on as they are, and LinearRegression takes none.
    if (entry, form) != ("AlphaMix", "Decimal objects")
]


@pytest.mark.filterwarnings("ignore:A column-vector y")
@pytest.mark.parametrize(("entry", "form"), CASES)
def test_a_form_means_its_floats_or_is_refused(entry, form, tmp_path):
    call, (make, meaning) = ENTRIES[entry], FORMS[form]
    if isinstance(meaning, str):
        with pytest.raises(mb.InputError, match=meaning):
            call(make(tmp_path))
    else:
        np.testing.assert_equal(call(make(tmp_path)), call(meaning[:, None]))


@pytest.mark.parametrize(
    ("p", "q"),
    [
        ([START], [START + 100]),
        ([START], [START + 200]),
        ([1.7e18], [START + 100]),
        (APART, APART + 100),
    ],
)
@pytest.mark.parametrize("wrap", [list, mb.Discrete])
def test_integers_that_merge_only_across_samples_are_refused(p, q, wrap):
    with pytest.raises(mb.InputError, match=BLURRED):
        mb.distance(wrap(p), wrap(q), "wasserstein")


def test_long_integers_pass_where_no_result_shows_their_rounding():
    assert mb.distance([START], [START + 256], "wasserstein").value == 256
    assert mb.sketch({"a": VALUES, "id": CLOSE}, columns="a").rows == N
    assert mb.sketch(np.r_[CLOSE, START + 10**15]).rows == N + 1
    assert mb.sketch(np.full(N, START + 1)).rows == N


@pytest.mark.parametrize(
    "call",
    [
        lambda pair: mb.fit_maxent(pair),
        lambda pair: mb.fit_maxent([pair]),
        lambda pair: mb.fit_maxent_batch(np.ma.vstack([pair]))[0],
        lambda pair: mb.fit_maxent([0.4], support=pair[::-1]),
        lambda pair: mb.sketch(VALUES, support=pair[::-1]),
        lambda pair: mb.Discrete([0, 1], weights=pair),
        lambda pair: mb.gaussian_kl(means=(pair, [0, 0]), covariances=(np.eye(2), np.eye(2))),
        lambda pair: mb.certify([0, 1], [0, 1], losses=pair),
        lambda pair: mb.cmd([0, 1], [0, 2], m=2, weights=pair),
        lambda pair: mb.cmd([0, 1], [0, 2], support=pair[::-1]),
        lambda pair: mb.UnitMap.from_quantiles(pair),
        lambda pair: (
            adapt.DIPALS(n_components=1)
            .fit(VALUES[:, None], OTHER, sample_domain=DOMAINS)
            .score([[0], [1]], [0, 1], sample_weight=pair)
        ),
    ],
)
def test_a_masked_parameter_is_refused(call):
    with pytest.raises(mb.InputError):
        call(np.ma.masked_array([0.5, 0.3], [False, True]))


@pytest.mark.parametrize("dtype", ["category", object])
def test_the_notation_of_text_leaves_typed_numbers_alone(dtype):
    column = pd.Series([1.125, 2.375], dtype=dtype)
    assert mb.sketch(column, thousands=".").maximum.tolist() == [2.375]
