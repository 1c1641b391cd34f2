import math

import pytest

import momentbounds as mb


def test_parameter_counts_of_a_well_known_network():
    # 784 pixels, two hidden layers of 512 units, ten digits.
    listed = mb.statement("network-parameters").evaluate(
        fan_in=[784, 512, 512], fan_out=[512, 512, 10]
    )
    uniform = mb.statement("eq-2.78").evaluate(d=784, width=512, depth=2, outputs=10)
    assert listed.value == uniform.value == 401_920 + 262_656 + 5_130


def test_one_hidden_layer_has_no_inner_weights():
    count = mb.statement("eq-2.78").evaluate(d=3, width=4, depth=1, outputs=2)
    assert count.value == 12 + 4 + 8 + 2


def test_vc_bound_from_a_count_and_from_widths():
    expected = 2 * 16 * (4 + math.log2(math.e))
    assert mb.statement("theorem-2.15").evaluate(r=16).value == pytest.approx(expected)
    widths = mb.statement("theorem-2.15-widths").evaluate(fan_in=[3, 3], fan_out=[3, 1])
    assert widths.value == pytest.approx(expected)


def test_a_single_unit_is_outside_the_theorem():
    assert not mb.statement("theorem-2.15").evaluate(r=4).applies
    assert not mb.statement("theorem-2.15-widths").evaluate(fan_in=[9], fan_out=[1]).applies


def test_lists_of_different_lengths_are_refused():
    with pytest.raises(mb.InputError, match="same length"):
        mb.statement("network-parameters").evaluate(fan_in=[3, 4], fan_out=[4])


@pytest.mark.parametrize(
    ("fan_in", "fan_out"),
    [([10, 50], [50, 3]), ([10, 2], [50, 1])],
    ids=["three outputs", "layers that do not join"],
)
def test_widths_of_another_kind_of_network_are_outside_the_theorem(fan_in, fan_out):
    theorem = mb.statement("theorem-2.15-widths")
    assert not theorem.evaluate(fan_in=fan_in, fan_out=fan_out).applies
    assert theorem.evaluate(fan_in=[1, 50], fan_out=[50, 1]).applies
