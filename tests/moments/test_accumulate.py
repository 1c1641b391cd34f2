import numpy as np
import pytest

from momentbounds.core.errors import InputError
from momentbounds.moments.sketch import MomentSketch
from momentbounds.moments.sketching import add_blocks
from momentbounds.moments.unit_map import UnitMap


def empty():
    return MomentSketch(["x"], UnitMap.linear((0, 1)))


def test_every_block_counts_once():
    x = np.sort(np.random.default_rng(0).random(1100))
    found, expected, done = empty(), empty(), []
    add_blocks(found, ((block, 2) for block in x.reshape(11, 100, 1)), done.append)
    expected.update(x)
    assert (found.rows, found.dropped, sum(done)) == (1100, 22, 1100)
    np.testing.assert_allclose(found.legendre, expected.legendre, rtol=0, atol=1e-13)


@pytest.mark.parametrize("position", [0, 9])
def test_an_error_in_any_block_arrives_and_adds_nothing(position):
    blocks, total = np.zeros((10, 5, 1)), empty()
    blocks[position] = np.inf
    with pytest.raises(InputError, match="infinite"):
        add_blocks(total, ((block, 0) for block in blocks), lambda rows: None)
    assert total.rows == 0
