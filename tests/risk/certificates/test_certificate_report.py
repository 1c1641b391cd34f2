"""The report and the plot, on certificates whose curve has a closed form."""

import io
import math
from dataclasses import replace
from fractions import Fraction

import pytest
from matplotlib.figure import Figure

from momentbounds import Certificate, plot
from momentbounds.risk.certificates.curve import ColumnShift, Curve
from momentbounds.risk.certificates.samples import SampleCount

MOVED = ColumnShift("heat", 0.9, 0.04, 0.03, False, 7, 15.0, 17.0)
STILL = ColumnShift("wind", 0.05, 0.04, 0.03, False, 0, 3.0, 3.1)
# The bound is 1/2 at epsilon = 0, and a at epsilon = kl(a, 1/2).
PLAIN = Certificate(
    reference="source",
    m=5,
    delta=0.05,
    seed=0,
    epsilon=None,
    tolerance=None,
    loss_range=(0.0, 1.0),
    source=SampleCount("old.csv", 5000, 0, None, False),
    target=SampleCount("new.csv", 3000, 0, None, False),
    columns=("heat", "wind"),
    left_out={},
    source_risk=0.4,
    estimate=0.45,
    effective_rows=2100.0,
    divergence=0.2,
    unlabelled_floor=0.0,
    labelled_rows=0,
    labelled_floor=None,
    labelled_upper=None,
    shifts=(MOVED, STILL),
    warnings=(),
    reason=None,
    _curve=Curve(0.5),
    _dropped_share=0.0,
)
SKETCH = SampleCount("new.json", 3000, 0, None, True)


def nats(a):
    return a * math.log(2 * a) + (1 - a) * math.log(2 - 2 * a)


def said(**changes):
    return " ".join(str(replace(PLAIN, **changes)).split())


@pytest.mark.parametrize(
    ("changes", "words"),
    [
        ({}, "No epsilon was given"),
        ({}, "turn a risk of 1% into 2.7%"),
        ({}, "Moved most: heat (shift 0.9, mean 15 to 17). Target values outside"),
        ({}, "source's range: 7 in heat."),
        ({"epsilon": nats(0.6001)}, "95% confidence the target risk is at most 0.601, if"),
        ({"epsilon": 0.1, "delta": 1e-6}, "With 99.9999% confidence"),
        ({"epsilon": 0.1, "delta": 1.23456e-7}, "With 99.99998765% confidence"),
        ({"epsilon": nats(0.6001), "tolerance": 0.6005}, "at most 0.6002,"),
        ({"epsilon": nats(0.6001), "loss_range": (1000, 1001)}, "at most 1000.601,"),
        ({"epsilon": 5.0, "loss_range": (0, 12.34)}, "at most 12.34 (the trivial bound"),
        # kl(0.7, 0.5) = 0.08228
        ({"epsilon": 0.01, "tolerance": 0.7}, "0.7: met under these assumptions."),
        ({"epsilon": 0.1, "tolerance": 0.7}, "NOT met. The break-even epsilon is 0.0822:"),
        ({"epsilon": 0.1, "tolerance": 0.7, "unlabelled_floor": 0.09}, "which the data refute"),
        ({"epsilon": 0.1, "tolerance": 0.4}, "NOT met. No epsilon would meet it"),
        ({"unlabelled_floor": 0.02999}, "floor 0.0299 (95% confidence). A bound at the floor is"),
        ({"unlabelled_floor": 0.02}, "1 refuted refuted Epsilon"),
        ({"unlabelled_floor": 0.02}, "UNRELIABLE"),
        ({"unlabelled_floor": 0.002}, "0.45 (no guarantee)."),
        ({"unlabelled_floor": 0.7}, "every epsilon that gives less is REFUTED"),  # above log 2
        ({"unlabelled_floor": None}, "could not test it"),
        ({"shifts": (replace(MOVED, unmatched=True),)}, "failed to match the moments of: heat."),
        ({"labelled_rows": 100, "labelled_upper": 0.5501}, "random: at most 0.551 (95%"),
        ({"reason": "too few rows; add more"}, "the trivial bound 1: too few rows; add more."),
        ({"target": SKETCH}, "A sketch refutes only through missed moments"),
        ({"target": SKETCH, "reference": "uniform"}, "its tied values"),
        ({"reference": "uniform"}, "the expected loss given the columns is the same"),
        ({"target": replace(SKETCH, dropped=9)}, "9 more dropped as incomplete, counted as"),
        ({"source": replace(PLAIN.source, groups=40)}, "Each group counts equally"),
    ],
)
def test_report_says(changes, words):
    text = said(**changes)
    assert words in text
    assert "can refute an epsilon but never confirm one" in text


def test_a_refuted_epsilon_gets_no_bound_but_the_trivial_one():
    text = said(epsilon=0.01, tolerance=30.0, unlabelled_floor=0.1, loss_range=(0.0, 40.0))
    assert text.startswith("REFUTED")
    assert "trivial bound 40. Tolerance 30: NOT met" in text
    assert "the target risk is at most" not in text


def test_json_carries_the_caveats():
    plain, sketched = PLAIN.to_dict(), replace(PLAIN, target=SKETCH, left_out={"id": "x"}).to_dict()
    assert "rows are independent" in plain["assumptions"]
    assert len(plain["unseen"]) == 1
    assert "labelling" in plain["unseen"][0]
    assert "between columns" in sketched["unseen"][1]
    assert "left out" in sketched["unseen"][2]


def crowded():
    names = [f"{'long $x^ <b> name' * 3}\n{index}" for index in range(200)]
    return replace(
        PLAIN,
        epsilon=0.25,
        tolerance=0.7,
        loss_range=(0.0, 250.0),
        source=SampleCount("s" * 200, 10**7, 12345, 10**5, False),
        target=SampleCount("t" * 200, 10**7, 12345, 10**5, False),
        columns=tuple(names),
        left_out=dict.fromkeys(names, "excluded"),
        shifts=tuple(replace(MOVED, column=name, unmatched=True) for name in names),
        unlabelled_floor=0.2,
        labelled_rows=100,
        labelled_upper=200.0,
        warnings=(
            *(f"{'word ' * 34}{kind}" for kind in range(5)),
            *(f"Column {index} {'again ' * 20}" for index in range(200)),
        ),
    )


def test_report_fits_a_screen():
    assert len(str(replace(PLAIN, epsilon=0.05, tolerance=0.7)).splitlines()) <= 30
    lines = str(crowded()).splitlines()
    assert "199 more like this" in " ".join(" ".join(lines).split())
    assert len(lines) <= 40
    assert max(map(len, lines)) <= 100


def test_names_stay_text():
    assert "<b>" not in crowded()._repr_html_()
    bound, shifts = plot(crowded())
    bound.figure.savefig(io.BytesIO(), format="svg")  # Mathtext would fail on "$x^".
    assert len(shifts.get_yticklabels()) == 12
    assert "12 of 200" in shifts.get_title("left")


def test_plot_draws_the_curve_from_the_floor_on():
    ax = Figure().add_subplot()
    assert plot(replace(PLAIN, epsilon=0.01, tolerance=0.7, unlabelled_floor=0.05), ax) is ax
    lines = {line.get_label(): line.get_data() for line in ax.lines}
    epsilons, bounds = lines["bound (95% confidence)"]
    assert epsilons[0] == 0.05 == ax.patches[0].get_width()
    assert [nats(bound) for bound in bounds] == pytest.approx(epsilons)
    assert list(lines["epsilon 0.01: refuted"][1]) == [1]
    assert lines["tolerance"][1][0] == 0.7
    assert len(ax.figure.axes) == 1


def test_plot_of_nothing_has_one_panel():
    ax = plot(replace(PLAIN, shifts=(), estimate=None, reason="few rows", _curve=Curve(1.0)))
    assert ax.get_title("left").startswith("Nothing can be certified")


def test_a_bound_in_the_losss_units_is_rounded_up():
    for complete, dropped in (0.1, 0.3), (1 / 3, 0.0), (0.7, 1e-9):
        result = replace(
            PLAIN, _curve=Curve(complete), _dropped_share=dropped, loss_range=(0.1, 7.3)
        )
        kept = (1 - Fraction(complete)) * (1 - Fraction(dropped))
        exact = Fraction(7.3) - (Fraction(7.3) - Fraction(0.1)) * kept
        assert 0 <= Fraction(result.upper_at(0)) - exact < 1e-14
