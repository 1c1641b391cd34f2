import numpy as np
import pytest
from matplotlib.axes import Axes
from matplotlib.figure import Figure

import momentbounds as mb


@pytest.fixture
def ax():
    return Figure().add_subplot()


def texts(owner):
    return [text.get_text() for text in owner.texts]


def test_terms_leave_out_symbols_and_mark_what_does_not_apply(ax):
    assert mb.plot(mb.evaluate(m=5, k=6.3e9, epsilon=0), ax) is ax
    points = {line.get_label(): line for line in ax.lines}
    assert {label.split(": ")[1] for label in points} == {"VC", "moment sampling", "smoothness"}
    sampling = points["_worked example: moment sampling"]
    assert sampling.get_xdata()[0] == pytest.approx(0.01444, rel=1e-3)
    assert sampling.get_markerfacecolor() != "white"
    assert points["_as stated: VC"].get_markerfacecolor() == "white"
    assert "as stated: does not apply" in texts(ax.get_legend())
    assert {"not given: risk_p", "0"} <= set(texts(ax))
    assert {round(text.xy[1]) for text in ax.texts if text.get_weight() == "bold"} == {4}
    assert ax.get_xscale() == "log"


def test_a_bound_without_any_input_is_only_written():
    ax = mb.plot(mb.statement("theorem-2.7").evaluate())
    assert isinstance(ax, Axes)
    assert not ax.lines
    assert [text.split(":")[0] for text in texts(ax)] == ["not given"] * 2


def test_plan_rounds_its_rows_up(ax):
    mb.plot(mb.plan(m=5, slack=0.05), ax)
    assert texts(ax)[:2] == ["1.74e10", "6.22e9"]


def test_distance_puts_the_largest_column_first_and_writes_a_zero(ax):
    rows = np.linspace(0, 1, 20)[:, None] * np.ones(3)
    mb.plot(mb.distance(rows, rows + np.array([0, 0.5, 0.1]), "wasserstein"), ax)
    assert [label.get_text() for label in ax.get_yticklabels()] == ["x2", "x3", "x1"]
    assert ax.lines[0].get_xdata() == pytest.approx([0.5, 0.1])
    assert texts(ax)[-1] == "0"


def test_distances_name_what_was_not_computed(ax):
    found = mb.distances(mb.Discrete([0, 1], [0.5, 0.5]), mb.Discrete([0, 1], [0.25, 0.75]))
    mb.plot(found, ax)
    written = dict(
        zip([label.get_text() for label in ax.get_yticklabels()], texts(ax), strict=True)
    )
    assert written["tv"] == "0.25"
    assert {name for name, text in written.items() if text == "not computed"} == set(found.skipped)


def test_chain_is_a_curve_or_with_a_value_its_steps(ax):
    x, y = mb.plot(mb.chain("tv", "kl"), ax).lines[0].get_data()
    assert y == pytest.approx(np.sqrt(x / 2))
    steps = mb.plot(mb.chain("tv", "kl", value=0.02)).lines[0]
    assert steps.get_xdata() == pytest.approx([0.02, 0.1])


def test_batch_leaves_out_rows_without_a_fit(ax):
    mb.plot(mb.fit_maxent_batch([[0.5, 0.3], [0.5, 0.1], [0.3, 0.15]]), ax)
    assert texts(ax.get_legend()) == ["row 0", "row 2"]
    assert len({line.get_linestyle() for line in ax.lines}) == 2


def test_swept_statement_is_sorted_and_marks_where_it_does_not_apply(ax):
    k = np.array([1e6, 2, 1e4])
    mb.plot(mb.statement("theorem-2.7").evaluate(k=k, vc=6, delta=0.1, source_risk=0.05), ax)
    lines = {line.get_label(): line for line in ax.lines}
    assert lines["value to quote"].get_xydata()[0].tolist() == [2, 1]
    assert lines["does not apply"].get_xdata().tolist() == [2]


def test_sketch_shows_the_least_uniform_column_first(ax):
    rows = np.column_stack([np.linspace(0, 1, 50), np.ones(50)])
    mb.plot(mb.sketch(rows, m=1, support=(0, 1)), ax)
    assert texts(ax.get_legend()) == ["x2", "x1"]
    assert ax.lines[1].get_ydata() == pytest.approx(np.sqrt([3, 5]))


@pytest.mark.parametrize(
    "make",
    [
        lambda: mb.statement("theorem-2.7"),
        lambda: mb.chain("cmd", "levy"),
        lambda: mb.fit_maxent_batch([[0.5, 0.1]]),
        lambda: mb.statement("theorem-2.7").evaluate(k=np.array([10, 20]), vc=np.array([2, 3])),
    ],
)
def test_what_has_no_picture_says_to_print_it(make):
    result = make()
    with pytest.raises(mb.InputError, match="print"):
        mb.plot(result)
