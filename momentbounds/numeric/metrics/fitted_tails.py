"""Whether a chi-square distance between fits comes from places where no rows hold the fits."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from momentbounds.numeric.floats import Floats
from momentbounds.numeric.legendre import panel_rule
from momentbounds.numeric.metrics.log_integrands import chi2_terms

_STRAY_ROWS = 5
_PANELS, _NODES = 256, 8


def tails_rule_chi2(value: float, p: Any, q: Any, samples: Sequence[Floats]) -> bool:
    """Whether most of `value` arises beyond some sample's five outermost rows at either end.

    A value above the number of rows counts too: no cell that holds a row is that thin.
    """
    if value > max(map(len, samples)):
        return True
    ordered = [np.sort(sample) for sample in samples]
    low = max(rows[:_STRAY_ROWS][-1] for rows in ordered)
    high = min(rows[-_STRAY_ROWS:][0] for rows in ordered)
    if low >= high:
        return True
    nodes, weights = panel_rule(np.linspace(low, high, _PANELS + 1), _NODES)
    with np.errstate(all="ignore"):
        body = np.nansum(weights * chi2_terms(p.logpdf(nodes), q.logpdf(nodes)))
    return bool(body < value / 2)
