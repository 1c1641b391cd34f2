import pytest

import momentbounds as mb


@pytest.mark.parametrize("ends", [("cmd", "wasserstein"), ("wasserstein", "moment")])
def test_several_columns_are_never_told_to_declare_the_line(ends):
    found = mb.chain(*ends, m=5, value=0.01, d=3)
    assert found.value is None
    advice = " ".join([*found.missing, *found.notes])
    assert "`line=`" not in advice
    assert "no effect" not in advice


def test_a_chain_to_cmd_says_how_to_measure_it():
    p, q = [0.50, 0.51], [0.51, 0.52]
    found = mb.chain("cmd", "levy", m=5, value=mb.distance(p, q, "levy").value)
    assert mb.distance(p, q, "cmd", support=(0, 1)).value <= found.value
    assert mb.distance(p, q, "cmd").value > found.value
    assert any("support 0:1" in note for note in found.notes)
