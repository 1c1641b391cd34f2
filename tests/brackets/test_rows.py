"""The class made from rows or a sketch holds the rows' own distribution, checked exactly."""

import math
from fractions import Fraction
from pathlib import Path

import mpmath
import numpy as np
import pandas as pd
import pytest
import sympy

import momentbounds as mb
from momentbounds.brackets.piecewise import LINE, Piece, Span, indicator, polynomial, value_at
from momentbounds.brackets.rows import MapChart, model_of
from momentbounds.core.errors import InputError
from momentbounds.moments.sketch import read_document, write_document

X = sympy.Symbol("x")
STORED = Path(__file__).parents[1] / "data" / "sketch-v1.json"


def model(source, column=None, m=None, delta=None, support=None, **reading):
    return model_of(source, column=column, m=m, delta=delta, support=support, reading=reading)


def samples(n=120):
    rng = np.random.default_rng(5)
    return {
        "normal": rng.normal(size=n),
        "narrow": 0.3 + 1e-9 * rng.normal(size=n),
        "a few floats apart": 0.7 + 2.0**-53 * rng.integers(0, 4000, n),
        "two-point": rng.choice([-1.5, 0.1], n),
        "far from zero": 1e12 + rng.gamma(2, size=n),
        "heavy-tailed": rng.standard_cauchy(n) ** 3,
        "tied": rng.poisson(1.0, n) / 10,
        "constant": np.full(n, 0.1),
        "one outlier": np.r_[np.zeros(n - 1), 7.0],
    }


def row_by_row(rows):
    sketch = mb.MomentSketch(["x"], mb.UnitMap.linear((rows.min() - 1, rows.max() + 2)), m=12)
    for row in np.sort(rows):
        sketch.update([row])
    return sketch


def merged(rows):
    first = mb.sketch(rows[:30])
    return mb.sketch(first, *(mb.sketch(part, like=first) for part in np.split(rows[30:], 3)))


ROUTES = {
    "table": lambda rows: rows,
    "quantile map": mb.sketch,
    "wide support": lambda rows: mb.sketch(rows, support=(rows.min() - 0.3, rows.max() + 0.4)),
    "short support": lambda rows: mb.sketch(rows, support=(0.05, 0.75)),
    "sorted, row by row": row_by_row,
    "merged": merged,
}


def assert_holds(found, rows, ends=(-math.inf, math.inf)):
    groups = [
        rows[(rows >= ends[0]) & (rows <= ends[1])],
        rows[rows < ends[0]],
        rows[rows > ends[1]],
    ]
    for part, group in zip(found.parts, filter(len, groups), strict=True):
        known = part.constraints
        points = [part.chart.position(Fraction(x)) for x in group]
        assert part.share == Fraction(len(group), len(rows))
        assert all(point in known.support for point in points)
        for feature, low, high in zip(known.features, known.lower, known.upper, strict=True):
            means = (math.floor(value_at(feature, v) * 2**1500) for v in points)
            assert low <= Fraction(sum(means), 2**1500 * len(points)) <= high


@pytest.mark.parametrize("route", ROUTES)
def test_the_rows_have_the_moments_of_their_class(route):
    for rows in samples(60).values():
        source = ROUTES[route](rows)
        ends = () if route == "table" else source.unit_map.supports
        assert_holds(model(source), rows, *ends)


def test_the_radii_are_small_for_ordinary_rows():
    known = model(mb.sketch(samples()["normal"])).parts[0].constraints
    assert known.m == 10
    assert max(b - a for a, b in zip(known.lower, known.upper, strict=True)) < 2e-8


def test_the_radius_covers_updates_that_rounding_swallows():
    sketch, row = mb.sketch([0, 1, 1, 1], support=(0, 1), m=1), 0.75 + 0.9 * 2.0**-15
    for _ in range(38):
        sketch._add_moments(mb.sketch(sketch))  # `merge` refuses to double the rows.
    for _ in range(500):
        sketch.update([row])
    known = model(sketch).parts[0].constraints
    mean = (3 * 2**38 + 500 * Fraction(row)) / (2**40 + 500)
    low, true, high = known.lower[0], value_at(known.features[0], mean), known.upper[0]
    assert 2.0**-46 < abs(true - (low + high) / 2) <= (high - low) / 2


def test_moments_that_rounding_hides_are_left_out_with_a_remark():
    found = model(mb.sketch(samples()["a few floats apart"], support=(0, 1)))
    assert 0 < found.parts[0].constraints.m < 10
    assert "rounding hides" in " ".join(found.remarks)


@pytest.mark.parametrize(
    ("rows", "ends", "expected"),
    [
        ([5, 6], (0, 1), [(1, 5, 6)]),
        ([-3, -2], (0, 1), [(1, -3, -2)]),
        ([-3, 4, 5, 6], (0, 1), [(0.25, -3, 0), (0.75, 1, 6)]),
        ([1, 2, 2, 9], (2, 2), [(0.5, 2, 2), (0.25, 1, 2), (0.25, 2, 9)]),
        ([1, 4], (0, 1), [(0.5, 1, 1), (0.5, 1, 4)]),
    ],
)
def test_rows_beyond_the_map_are_parts_of_their_own(rows, ends, expected):
    sketch = mb.MomentSketch(["x"], mb.UnitMap.linear(ends))
    sketch.update(rows)
    found = model(sketch)
    spans = [(part.share, part.constraints.support) for part in found.parts]
    assert [(share, span.low, span.high) for share, span in spans] == expected
    assert "beyond the sketch's map" in " ".join(found.remarks)


def test_a_map_whose_levels_stop_short_of_the_ends():
    rows = np.array([-1, 0, 0.3, 1, 2.5, 3, 8])
    for knots, levels in ((0.0, 3.0), (0.25, 0.5)), ((0.0, 1.0, 3.0), (0.1, 0.2, 0.9)):
        sketch = mb.MomentSketch(["x"], mb.UnitMap((knots,), (levels,)))
        sketch.update(rows)
        assert_holds(model(sketch), rows, (0, 3))


def test_the_chart_pulls_a_function_back_exactly():
    knots, levels = (
        tuple(map(Fraction, (-2, 0, 1, 10))),
        tuple(Fraction(k, 8) for k in (0, 1, 6, 8)),
    )
    chart = MapChart(knots=knots, levels=levels)
    cut = Fraction(1, 2)
    kinked = (
        Piece(Span(-math.inf, cut), polynomial([1, 2, 3])),
        Piece(Span(cut, math.inf, open_low=True), polynomial([0, -1])),
    )
    events = (Span(knots[1], knots[2], open_low=True), Span(knots[3], knots[3]), Span(cut, cut))
    for function in kinked, *map(indicator, events):
        pulled = chart.pull_back(function)
        for x in (Fraction(k, 4) for k in range(-8, 41)):
            u = chart.position(x)
            assert float(u) == pytest.approx(
                np.interp(float(x), np.float64(knots), np.float64(levels))
            )
            assert chart.point(u) == x
            expected = [value_at(p.polynomial, x) for p in function if x in p.span]
            assert [value_at(p.polynomial, u) for p in pulled if u in p.span] == expected
    assert len(chart.pull_back(indicator(events[0]))) == 3
    assert chart.position(Fraction(11)) is None


@pytest.mark.parametrize(("delta", "n"), [(0.05, 1000), (1e-300, 4000), (0.5, 3), (0.1, 77)])
def test_the_margin_is_massarts_rounded_up(delta, n):
    margin = model(np.arange(n), m=1, delta=delta).population.margin
    with mpmath.workdps(60):
        exact = mpmath.sqrt(mpmath.log(2 / mpmath.mpf(delta)) / (2 * n))
        assert exact <= mpmath.mpf(float(margin)) <= exact * (1 + 1e-15)


def test_the_support_of_a_population():
    def support(source, **options):
        return model(source, delta=0.1, **options).population.support

    rows = [0.3, 0.5, 2.0]
    declared = mb.sketch(rows, support=(0, 4))
    assert support(declared, support=(0, math.inf)) == Span(0, math.inf)
    assert Fraction(0.3) in support(rows, support=(0.3, 2))
    for unknown in rows, declared, mb.sketch([0, 1, 1, 0]), mb.sketch(rows, support=(0, 1)):
        assert support(unknown) == LINE


def test_a_population_may_reach_beyond_the_range_of_its_sketch():
    rows = np.random.default_rng(2).exponential(size=50)
    sketch = mb.sketch(rows, support=(rows.min(), rows.max()))
    assert mb.MomentClass.of(sketch, delta=0.05).sf(rows.max()).upper >= math.exp(-rows.max())


def test_a_population_may_have_an_atom_at_a_decimal_end_of_its_support():
    known = mb.MomentClass.of([0.5, 0.6, 0.7], delta=0.05, support=(0.3, 1))
    assert known.cdf(0.3).upper == pytest.approx(math.sqrt(math.log(40) / 6))


def test_remarks(tmp_path):
    path = tmp_path / "rows.csv"
    path.write_text("site,a,b\nx,1,\ny,,5\nz,3,6\n")
    found = model(path, column="A", drop_missing=True, support=(0, 1), sheet="first")
    text = " ".join(found.remarks)
    for words in "Dropped 1 row ", "holds the rows", "`support=` has no", "`sheet=` has no":
        assert words in text
    assert "2 rows" in found.description
    text = " ".join(model(path, column="a", drop_missing=True, delta=0.1).remarks)
    for words in "independent draws", "without missing values", "range is known":
        assert words in text


def test_the_default_order():
    rows = samples()["normal"]
    sources = rows, mb.sketch(rows, m=2), mb.sketch(rows, m=16)
    assert [model(source).parts[0].constraints.m for source in sources] == [10, 4, 24]
    assert model(rows, m=3).parts[0].constraints.m == 3


@pytest.mark.parametrize(
    ("source", "options", "words"),
    [
        (STORED, {}, "choose with `column=`"),
        (STORED, {"column": "y"}, "unknown column"),
        (STORED, {"column": "x", "m": 5}, "to order 4"),
        (mb.MomentSketch(["x"], mb.UnitMap.linear((0, 1))), {}, "no rows"),
        (pd.DataFrame({"a": [1], "b": [2]}), {}, "choose with `column=`"),
        (pd.DataFrame({"a": [1], "b": [2]}), {"column": "c"}, "choose with `column=`"),
        (pd.DataFrame({"a": [1], "b": [2]}), {"columns": ["a", "b"]}, "one column"),
        ([1, 2], {"m": 25}, "`m=`"),
        ([1, 2], {"delta": 1}, "`delta=`"),
        ([1, 2], {"delta": 0.1, "support": (0, 1.5)}, "outside `support=`"),
        ([1, 2], {"delta": 0.1, "support": (1.5, 3)}, "outside `support=`"),
        ([1, 2], {"delta": 0.1, "support": (3, 0)}, "low < high"),
        ([1, 2], {"delta": 0.1, "support": 3}, "must be an interval"),
        ([1, 2], {"delta": 0.1, "support": (0, math.nan)}, "`support=`"),
        ([1, math.nan], {}, "missing"),
        ([-1e308, 1e308], {}, "rescale"),
    ],
)
def test_bad_input_is_refused(source, options, words):
    with pytest.raises(InputError, match=words):
        model(source, **options)


def quantile(rows, level):
    return np.sort(rows)[math.ceil(Fraction(level) * len(rows)) - 1]


@pytest.mark.parametrize(("turn", "kind"), list(enumerate(samples())))
def test_brackets_hold_the_truth_of_the_rows(turn, kind):
    rows = samples()[kind]
    for route in "quantile map", list(ROUTES)[(0, 2, 3, 4, 5)[turn % 5]]:
        known = mb.MomentClass.of(ROUTES[route](rows), m=6)
        points = np.unique([*np.sort(rows)[::17], rows.max(), rows.mean()])
        lower, upper = known.envelope(points)
        shares = (rows[:, None] <= points).mean(axis=0)
        assert (lower <= shares).all()
        assert (shares <= upper).all()
        level, x = ("0.05", "0.5", "0.9")[turn % 3], rows[0]
        for bracket, truth in (
            (known.quantile(level), quantile(rows, level)),
            (known.sf(x), Fraction(int((rows > x).sum()), len(rows))),
            (known.expect(X), sum(map(Fraction, rows)) / len(rows)),
        ):
            assert bracket.lower <= truth <= bracket.upper
            assert bracket.verify()


def test_a_table_gives_its_mean_closely():
    rows = samples()["normal"]
    mean = mb.MomentClass.of(rows).expect(X)
    assert (mean.lower, mean.upper) == pytest.approx((rows.mean(), rows.mean()), abs=1e-7)


def test_a_stored_sketch_of_version_1():
    # Four rows of x sum to 4.75. The fifth is below the map, so it is known to lie in [-1, 0].
    mean = mb.MomentClass.of(STORED, column="x").expect(X)
    assert (mean.lower, mean.upper) == pytest.approx((3.75 / 5, 4.75 / 5), abs=1e-6)
    tail = mb.MomentClass.of(STORED, column="°C").sf(150)
    assert (tail.lower, tail.upper) == pytest.approx((0, 1 / 5), abs=1e-6)


def test_delta_widens_a_probability_by_the_margin():
    sketch = mb.sketch(np.random.default_rng(1).normal(size=2000))
    own, wider = (mb.MomentClass.of(sketch, delta=delta).cdf(0) for delta in (None, 0.05))
    margin = math.sqrt(math.log(40) / 4000)
    assert (wider.lower, wider.upper) == pytest.approx((own.lower - margin, own.upper + margin))
    assert mb.MomentClass.of(sketch, delta=0.05).quantile(0.99).upper == math.inf


def after_swallowed_updates(sketch, row, count, path):
    """The class after `count` more updates with this row, each too slight to move the mean."""
    sketch.save(path)
    before = read_document(path)
    sketch.update([row])
    sketch.save(path)
    after = read_document(path)
    assert after["chebyshev"][0][0] == before["chebyshev"][0][0]
    below = before["below"][0] + count * (after["below"][0] - before["below"][0])
    write_document(path, after | {"rows": before["rows"] + count, "below": [below]})
    return mb.MomentClass.of(path, m=1)


def doubled(sketch, times):
    for _ in range(times):
        sketch._add_moments(mb.sketch(sketch))
    return sketch


def test_the_allowance_grows_with_the_rows(tmp_path):
    sketch, row = doubled(mb.sketch([0, 1, 1, 1], support=(0, 1), m=1), 38), 0.75 + 0.9 * 2.0**-15
    found = after_swallowed_updates(sketch, row, 2**30, tmp_path / "rows.json").expect(X)
    assert found.lower <= (3 * 2**38 + 2**30 * Fraction(row)) / (2**40 + 2**30) <= found.upper


def test_the_allowance_grows_when_few_rows_are_inside_the_map(tmp_path):
    sketch = doubled(mb.sketch([-1, -1], support=(0, 1), m=1), 29)
    sketch.update([0.25, 0.25, 1])
    known = after_swallowed_updates(sketch, -1, 2**29, tmp_path / "rows.json")
    # The stale mean puts the three rows inside the map at 3/4 on average, and not at 1/2.
    found = known.expect(sympy.Max(X, 0))
    assert found.lower <= Fraction(3, 2) / (2**30 + 2**29 + 3) <= found.upper


A = 1700000000000001200
WRITTEN = {
    "doubles": (["0.1", "0.3"], np.float64),
    "doubles that round the other way": (["0.3", "1.1"], np.float64),
    "constant": (["0.1"], np.float64),
    "far from zero": (["1000000000000.1", "1000000000000.3"], np.float64),
    "singles": (["0.1", "0.7"], np.float32),
    "singles between round extremes": (["1000", "1000.1", "1001"], np.float32),
    "halves": (["0.1", "0.3"], np.float16),
    "long integers": ([str(A - 10**9), str(A)], np.int64),
}


@pytest.mark.parametrize("sketched", [False, True])
@pytest.mark.parametrize("kind", WRITTEN)
def test_brackets_hold_the_truth_of_the_rows_as_they_were_written(kind, sketched):
    texts, dtype = WRITTEN[kind]
    rows, exact = np.array(texts * 5).astype(dtype), [Fraction(text) for text in texts]
    known = mb.MomentClass.of(mb.sketch(rows, m=3) if sketched else rows, m=2 * len(texts))
    for i, (text, t) in enumerate(zip(texts, exact, strict=True)):
        number = int(text) if dtype is np.int64 else float(text)
        below, upto = Fraction(i, len(texts)), Fraction(i + 1, len(texts))
        cases = [
            *((known.cdf(point), upto) for point in (number, text, t)),
            (known.sf(number), 1 - upto),
            (known.probability(number, number), upto - below),
            (known.quantile((below + upto) / 2), t),
            (known.expect(sympy.Piecewise((1, number >= X), (0, True))), upto),
            (known.expect(sympy.Heaviside(X - number, 1)), 1 - below),
            (known.expect(sympy.Max(X - number, 0)), np.mean([max(v - t, 0) for v in exact])),
            (known.expect(sympy.Abs(X - number)), np.mean([abs(v - t) for v in exact])),
        ]
        for found, truth in cases:
            low, high = (Fraction(repr(end)) for end in (found.lower, found.upper))
            assert low <= truth <= high, found.quantity
            assert found.verify()
        (lower,), (upper,) = known.envelope([number])
        assert lower <= upto <= upper


def test_a_long_row_may_lie_on_either_side_of_its_float():
    stored = A // 256 * 256
    known = mb.MomentClass.of([stored - 10**9, stored + 1], m=4)
    assert known.cdf(stored).lower <= 0.5
    assert known.envelope([stored])[0] <= 0.5


def test_a_linear_sketch_with_round_extremes_may_hold_singles():
    sketch = mb.sketch(np.float32([10000, 10000.2, 10001]), support=(10000, 10001), m=3)
    assert mb.MomentClass.of(sketch).cdf(10000.2).upper >= 2 / 3


def test_a_threshold_at_an_extreme_row_stays_sharp():
    known = mb.MomentClass.of([0.3, 0.5, 1.1], m=2)
    assert known.cdf(1.1).lower == known.cdf("1.1").lower == known.probability(0.3, 2).lower == 1


def test_a_function_may_end_at_an_extreme_row():
    found = mb.MomentClass.of([0.0, 0.6, 1.0], m=6).expect(sympy.sqrt(1 - X**2))
    assert found.lower <= 0.6 <= found.upper < 0.601


def test_singles_may_reach_the_ends_of_their_support():
    known = mb.MomentClass.of(np.float32([0.7, 1.1]), m=1, delta=0.05, support=(0.7, 1.1))
    assert known.support == pytest.approx((0.7, 1.1))


def test_a_distance_allows_for_the_rounding_of_long_integers():
    # Each row moves by 2, and its float by 256.
    rows = np.array([A - 10**9, A]) // 256 * 256 + 127
    first, second = (mb.MomentClass.of(rows + shift, m=2) for shift in (0, 2))
    found = first.distance(second, "wasserstein")
    assert found.lower <= 2 <= found.upper
    assert found.verify()
    with pytest.raises(InputError, match="offset"):
        mb.MomentClass.of([A]).distance(mb.MomentClass.of([A + 1]), "kolmogorov")


def test_a_time_series_is_no_sample_of_a_population():
    walk = np.random.default_rng(0).normal(size=500).cumsum()
    with pytest.raises(mb.InputError, match="`random=`"):
        mb.MomentClass.of(walk, delta=0.05)
    assert mb.MomentClass.of(walk, delta=0.05, random=True).m == mb.MomentClass.of(walk).m


@pytest.mark.parametrize(
    "event",
    [
        sympy.Piecewise((1, 1 - X >= 0.9), (0, True)),
        sympy.Piecewise((1, 1 - X < 0.9), (0, True)),
        sympy.Piecewise((1, 3 * X <= 0.3), (0, True)),
        sympy.Heaviside(1 - X - 0.9, 1),
    ],
)
def test_a_threshold_that_sympy_rounded_while_rearranging_keeps_its_rows(event):
    found = mb.MomentClass.of([0.1, 0.3] * 5).expect(event)
    assert found.lower <= 0.5 <= found.upper
    assert found.verify()


def test_a_populations_envelope_is_the_rows_widened_by_the_dkw_margin():
    rows, points = np.random.default_rng(0).random(2000), [0.4, 0.5, 0.6]
    margin = math.sqrt(math.log(2 / 0.05) / (2 * len(rows)))
    lower, upper = mb.MomentClass.of(rows, m=4).envelope(points)
    wide = mb.MomentClass.of(rows, m=4, delta=0.05).envelope(points)
    np.testing.assert_allclose(wide, [lower - margin, upper + margin], atol=1e-12)
