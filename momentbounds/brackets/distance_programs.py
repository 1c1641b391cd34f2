"""The linear programs for the nearest pair on a grid. Their multipliers are test functions."""

from dataclasses import dataclass

import numpy as np
from scipy import sparse

from momentbounds.brackets.member_grid import Columns, solve
from momentbounds.brackets.pairs import Pair
from momentbounds.numeric.floats import Floats


@dataclass(frozen=True)
class Nearest:
    """The optimum, its pair, and the values on the grid of one test function for each shift."""

    value: float
    pair: Pair
    tests: list[Floats]


def nearest(
    columns: tuple[Columns, Columns], grid: Floats, margin: float, metric: str, shift: float = 0
) -> Nearest | None:
    """The least distance on the grid, where the CDFs may differ by `margin` at no cost.

    For "levy" it is the least t with F(x - shift) - t <= G(x) <= F(x + shift) + t.

    Each row of a link equates the two masses at a grid point, up to what flows to its neighbours.
    The flow across a cell is the difference of the CDFs there.
    """
    first, second = columns
    cells = len(grid) - 1
    flow = sparse.eye_array(cells + 1, cells) - sparse.eye_array(cells + 1, cells, k=-1)
    shifts: tuple[float, ...] = (0,)
    positive = (0, np.inf)
    # Each further group of unknowns has its block in every link, its costs and its bounds.
    groups: list[tuple[list[sparse.sparray | None], Floats | float, tuple[float, float]]]
    if metric == "tv":
        unmatched = sparse.eye_array(cells + 1)
        groups = [([unmatched], 0.5, positive), ([-unmatched], 0.5, positive)]
    elif metric == "wasserstein":
        widths = np.diff(grid) / np.median(np.diff(grid)) / cells
        groups = [([flow], widths, positive), ([-flow], widths, positive)]
    else:
        # A flow is t less a slack, or -t plus one.
        along = sparse.csr_array(flow.sum(axis=1)[:, None])
        shifts = (shift, -shift)
        groups = [
            ([-flow, None], 0, positive),
            ([None, flow], 0, positive),
            ([along, -along], 1, positive),
        ]
    if margin and len(shifts) == 1:
        groups.append(([flow], 0, (-margin, margin)))
    blocks = [
        [first.hats(grid), -second.hats(grid, moved), *(group[0][link] for group in groups)]
        for link, moved in enumerate(shifts)
    ]
    blocks += [
        [first.rows, None] + [None] * len(groups),
        [None, second.rows] + [None] * len(groups),
    ]
    sizes = [next(b for b in group[0] if b is not None).shape[1] for group in groups]
    members = first.rows.shape[1], second.rows.shape[1]
    costs = [np.broadcast_to(group[1], size) for group, size in zip(groups, sizes, strict=True)]
    bounds = [np.tile(group[2], (size, 1)) for group, size in zip(groups, sizes, strict=True)]
    links = len(shifts) * len(grid)
    solved = solve(
        np.concatenate([np.zeros(sum(members)), *costs]),
        sparse.block_array(blocks, format="csr"),
        np.r_[np.zeros(links), first.totals, second.totals],
        np.concatenate([first.bounds, second.bounds, *bounds]),
    )
    if solved is None:
        return None
    pair = first.member(solved.x), second.member(solved.x[members[0] :])
    tests = -solved.eqlin.marginals[:links].reshape(len(shifts), -1)
    return Nearest(solved.fun - margin * (len(shifts) == 2), pair, list(tests))
