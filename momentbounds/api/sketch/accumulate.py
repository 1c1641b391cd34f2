"""One pass of a table into a sketch, with the arithmetic running beside the reading."""

from collections import deque
from collections.abc import Callable, Iterable
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import ExitStack
from itertools import cycle

import numpy as np
from numpy.typing import NDArray

from momentbounds.numeric.sketch import MomentSketch

_LANES = 2  # Fixed, so that the last digits do not depend on the machine's cores.
_BLOCKS_WAITING = 2 * _LANES


def add_blocks(
    total: MomentSketch,
    blocks: Iterable[tuple[NDArray[np.float64], int]],
    advance: Callable[[int], None],
) -> None:
    """Add blocks, each with its count of dropped rows. They must not change once yielded."""
    parts = [total.empty() for _ in range(_LANES)]
    waiting: deque[Future[None]] = deque()
    with ExitStack() as stack:
        lanes = [(stack.enter_context(ThreadPoolExecutor(1)), part) for part in parts]
        for (block, dropped), (thread, part) in zip(blocks, cycle(lanes)):
            waiting.append(thread.submit(part.update, block, dropped=dropped))
            if len(waiting) >= _BLOCKS_WAITING:
                waiting.popleft().result()
            advance(len(block))
    for update in waiting:
        update.result()
    for part in parts:
        total.merge(part)
