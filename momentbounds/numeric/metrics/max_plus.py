"""The best choice of disjoint runs of points, which both Prokhorov searches need.

A run from point i to point j >= i gains opening[i] + closing[j]. Choosing runs is a best path
through two states, outside and inside a run, and so a product of 2 x 2 matrices in the (max, +)
algebra. Taken as a tree, it needs log n array steps.
"""

import numpy as np

from momentbounds.numeric.floats import Floats


def best_gain(matrices: Floats) -> float:
    """The largest total gain of a path that starts and ends outside."""
    return float(multiplied(matrices, down_to=1)[0, 0, 0])


def transitions(opening: Floats, closing: Floats) -> Floats:
    """Entry [a, b, i] is the best gain at point i from state a to state b (0 outside, 1 inside)."""
    matrices = np.zeros((2, 2, len(opening)))
    np.maximum(opening + closing, 0, out=matrices[0, 0])
    matrices[0, 1], matrices[1, 0] = opening, closing
    return matrices


def multiplied(matrices: Floats, down_to: int) -> Floats:
    """Join neighbours by the (max, +) product until at most `down_to` matrices are left."""
    while (count := matrices.shape[2]) > down_to:
        left, right = matrices[..., : count - 1 : 2], matrices[..., 1::2]
        joined = left[:, :1] + right[:1]
        np.maximum(joined, left[:, 1:] + right[1:], out=joined)
        matrices = np.concatenate([joined, matrices[..., -1:]], axis=2) if count % 2 else joined
    return matrices
