"""Where the relation graph's nodes, arrows and labels go, in inches. All placed by hand."""

from dataclasses import dataclass

import numpy as np
from matplotlib.path import Path

Point = tuple[float, float]

NODE_RADIUS = 0.3
_ARROW_GAP = 0.03
_CORNER = 0.3

NODES: dict[str, Point] = {
    "zolotarev": (0.2, 0.6),
    "kolmogorov": (2.2, 0.6),
    "levy": (2.2, 2.7),
    "discrepancy": (4.4, 0.6),
    "prokhorov": (4.4, 2.7),
    "wasserstein": (4.4, 4.4),
    "moment": (4.4, 5.75),
    "cmd": (4.4, 7.05),
    "tv": (7.3, 2.7),
    "hellinger": (7.3, 0.6),
    "kl": (8.8, 1.65),
    "chi2": (10.3, 1.65),
    "separation": (8.8, 4.2),
}


@dataclass(frozen=True)
class Route:
    """An arrow runs `lane` to the left of the line from node to node through `via`.

    Its formula is centred on `label`, with the side conditions to the right or `below`.
    """

    label: Point
    lane: float = 0
    via: tuple[Point, ...] = ()
    below: bool = False


#: By bounded metric, bounding metric and origin. Relations that agree in these share an arrow.
ROUTES = {
    ("tv", "kl", "classical"): Route((7.98, 1.92)),
    ("tv", "hellinger", "classical"): Route((7.52, 1.65), 0.08),
    ("hellinger", "tv", "classical"): Route((6.95, 1.5), 0.08),
    ("hellinger", "kl", "classical"): Route((7.98, 1.32)),
    ("kl", "chi2", "classical"): Route((9.55, 1.47)),
    ("hellinger", "chi2", "classical"): Route((9.0, 0.4), via=((10.3, 0.6),)),
    ("tv", "chi2", "classical"): Route((9.0, 2.98), via=((10.3, 2.7),)),
    ("tv", "separation", "classical"): Route((8.52, 3.62)),
    ("prokhorov", "wasserstein", "classical"): Route((4.1, 3.45), 0.08),
    ("wasserstein", "prokhorov", "classical"): Route((5.05, 3.38), 0.08, below=True),
    ("discrepancy", "tv", "classical"): Route((6.45, 1.9)),
    ("prokhorov", "tv", "classical"): Route((5.85, 2.56)),
    ("wasserstein", "tv", "classical"): Route((5.95, 3.92), 0.08),
    ("tv", "wasserstein", "classical"): Route((5.82, 3.08), 0.08),
    ("discrepancy", "prokhorov", "classical"): Route((5.06, 2.18)),
    ("kolmogorov", "discrepancy", "classical"): Route((3.2, 0.82), 0.08),
    ("discrepancy", "kolmogorov", "classical"): Route((3.2, 0.38), 0.08),
    ("levy", "prokhorov", "classical"): Route((3.2, 2.56)),
    ("levy", "kolmogorov", "classical"): Route((1.98, 1.6), -0.08, below=True),
    ("kolmogorov", "levy", "classical"): Route((2.78, 1.75), -0.08, below=True),
    ("zolotarev", "levy", "thesis"): Route((1.15, 2.33), via=((0.2, 2.7),), below=True),
    ("moment", "levy", "thesis"): Route((2.95, 6.17), 0.08, ((2.2, 5.75),), below=True),
    ("cmd", "levy", "thesis"): Route((2.95, 6.87), -0.08, ((2.2, 7.05),), below=True),
    ("tv", "moment", "thesis"): Route((5.9, 5.33), 0.18, ((7.3, 5.75),)),
    ("tv", "moment", "ours"): Route((5.9, 6.0), 0.06, ((7.3, 5.75),)),
    ("tv", "cmd", "thesis"): Route((5.9, 6.85), -0.06, ((7.3, 7.05),)),
    ("tv", "cmd", "ours"): Route((5.9, 7.55), -0.18, ((7.3, 7.05),)),
    ("moment", "cmd", "ours"): Route((4.86, 6.4)),
    ("wasserstein", "levy", "ours"): Route((3.02, 4.0), below=True),
    ("moment", "wasserstein", "ours"): Route((4.66, 5.05)),
    ("cmd", "wasserstein", "ours"): Route((2.98, 5.2), via=((3.68, 6.5), (3.68, 4.95)), below=True),
}


def arrow_path(start: str, end: str, route: Route) -> Path:
    """The route from one node's rim to the other's, with its corners rounded."""
    points = np.array([NODES[start], *route.via, NODES[end]])
    steps = np.diff(points, axis=0)
    headings = steps / np.linalg.norm(steps, axis=1, keepdims=True)
    lefts = headings[:, ::-1] * (-1, 1)
    before, after = np.vstack([lefts[:1], lefts]), np.vstack([lefts, lefts[-1:]])
    points += route.lane * (before + after) / (1 + (before * after).sum(axis=1, keepdims=True))
    inset = np.sqrt((NODE_RADIUS + _ARROW_GAP) ** 2 - route.lane**2)
    vertices, codes = [points[0] + inset * headings[0]], [Path.MOVETO]
    for corner, into, out in zip(points[1:-1], headings[:-1], headings[1:], strict=True):
        vertices += [corner - _CORNER * into, corner, corner + _CORNER * out]
        codes += [Path.LINETO, Path.CURVE3, Path.CURVE3]
    return Path([*vertices, points[-1] - inset * headings[-1]], [*codes, Path.LINETO])
