"""Where the relation graph's parts go, in inches. Nodes are placed by hand, labels by search."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import cache

import numpy as np
from matplotlib.font_manager import FontProperties
from matplotlib.path import Path
from matplotlib.textpath import text_to_path
from numpy.typing import NDArray

Point = tuple[float, float]
Points = NDArray[np.float64]

WIDTH = 6.5
FONT, MATH_FONT, FONT_SIZE = "STIXGeneral", "stix", 7.5
NODE_RADIUS = 0.19
HEAD_LENGTH = 0.075
_ARROW_GAP, _LANE, _CORNER = 0.015, 0.036, 0.15
#: TeX's fonts run a little wider than the ones that are measured.
_TEX_ALLOWANCE = 1.06
_LABEL_GAP, _ENOUGH_ROOM, _STEP = 0.018, 0.08, 0.02

NODES: dict[str, Point] = {
    "kolmogorov": (1.3, 0.0),
    "levy": (0.35, 1.15),
    "zolotarev": (1.3, 2.25),
    "discrepancy": (2.75, 0.0),
    "prokhorov": (2.75, 1.15),
    "wasserstein": (2.75, 2.25),
    "tv": (4.25, 1.15),
    "hellinger": (4.25, 0.0),
    "cmd": (1.3, 3.25),
    "moment": (4.25, 3.25),
    "kl": (5.55, 0.42),
    "chi2": (6.2, 1.4),
    "separation": (5.75, 2.25),
}
#: The corners of the arrows that are not straight. The opposite arrow runs beside the same route.
CORNERS: dict[tuple[str, str], tuple[Point, ...]] = {
    ("hellinger", "chi2"): ((6.2, 0.0),),
    ("cmd", "levy"): ((0.62, 2.6),),
    ("moment", "levy"): ((3.8, 3.68), (0.2, 3.68), (0.2, 2.0)),
    ("tv", "cmd"): ((4.85, 2.1), (4.85, 3.8), (1.85, 3.8)),
    ("zolotarev", "tv"): ((1.85, 2.56), (3.45, 2.56)),
}


@dataclass(frozen=True)
class Label:
    """Text centred on `at` or, if not `centred`, starting there on its baseline."""

    name: str
    text: str
    at: Point
    colour: str = "#000000"
    angle: float = 0
    size: float = FONT_SIZE
    centred: bool = True


@cache
def measure(text: str) -> tuple[float, float, float]:
    """The width to reserve for a text, its height, and how much of that is below the baseline."""
    font = FontProperties(family=FONT, size=FONT_SIZE, math_fontfamily=MATH_FONT)
    width, height, depth = text_to_path.get_text_width_height_descent(text, font, "$" in text)
    above, below = max(height - depth, 0.78 * FONT_SIZE), max(depth, 0.24 * FONT_SIZE)
    return _TEX_ALLOWANCE * width / 72, (above + below) / 72, below / 72


def route(start: str, end: str, *, two_way: bool) -> Points:
    """The corners of an arrow from one node's rim to the other's. Two-way traffic keeps left."""
    corners = CORNERS.get((start, end)) or CORNERS.get((end, start), ())[::-1]
    points, lane = np.array([NODES[start], *corners, NODES[end]]), _LANE * two_way
    headings = _headings(points)
    lefts = headings[:, ::-1] * (-1, 1)
    before, after = np.vstack([lefts[:1], lefts]), np.vstack([lefts, lefts[-1:]])
    points += lane * (before + after) / (1 + (before * after).sum(axis=1, keepdims=True))
    inset = np.sqrt((NODE_RADIUS + _ARROW_GAP) ** 2 - lane**2)
    points[0] += inset * headings[0]
    points[-1] -= inset * headings[-1]
    return points


def _headings(points: Points) -> Points:
    steps = np.diff(points, axis=0)
    return np.asarray(steps / np.linalg.norm(steps, axis=1, keepdims=True))


def rounded(points: Points) -> Path:
    headings = _headings(points)
    vertices, codes = [points[0]], [Path.MOVETO]
    for corner, into, out in zip(points[1:-1], headings[:-1], headings[1:], strict=True):
        vertices += [corner - _CORNER * into, corner, corner + _CORNER * out]
        codes += [Path.LINETO, Path.CURVE3, Path.CURVE3]
    return Path([*vertices, points[-1]], [*codes, Path.LINETO])


def _dots(points: Points) -> Points:
    """Points along a polygonal line, at most a step apart."""
    counts = 2 + (np.linalg.norm(np.diff(points, axis=0), axis=1) / _STEP).astype(int)
    return np.vstack(list(map(np.linspace, points[:-1], points[1:], counts)))


def _outline(centre: Points, axes: Points, half: Points) -> Points:
    signs = np.array([(-1, -1), (1, -1), (1, 1), (-1, 1), (-1, -1)])
    return _dots(centre + signs * half @ axes)


def _best_place(points: Points, half: Points, obstacles: Points) -> tuple[Points, Points]:
    """The centre and the axes of the box beside a route that has room and is most central."""
    places = []
    for start, end, heading in zip(points[:-1], points[1:], _headings(points), strict=True):
        along = heading if (round(heading[0], 6), heading[1]) > (0, 0) else -heading
        axes = np.array([along, (-along[1], along[0])])
        length = np.linalg.norm(end - start)
        reach = int(max(length / 2 - half[0], 0) / _STEP)
        shifts = _STEP * np.arange(-reach, reach + 1)
        near = (obstacles - (start + end) / 2) @ axes.T
        near = near[np.abs(near[:, 1]) < 2 * half[1] + _LABEL_GAP + _ENOUGH_ROOM]
        for side in (1, -1):
            centres = np.column_stack([shifts, np.full_like(shifts, side * (half[1] + _LABEL_GAP))])
            gaps = (np.abs(near - centres[:, None]) - half).max(axis=2)
            room = gaps.min(axis=1, initial=_ENOUGH_ROOM) - max(2 * half[0] - length, 0)
            scores = room + 1e-3 * (length - np.abs(shifts)) + 1e-5 * side
            best = scores.argmax()
            places.append((scores[best], (start + end) / 2 + centres[best] @ axes, axes))
    return max(places, key=lambda place: place[0])[1:]


def place_labels(
    routes: Mapping[str, Points], texts: Mapping[str, str], nodes: Sequence[str], fixed: list[Label]
) -> dict[str, tuple[Point, float]]:
    """The centre and angle of each arrow's label, clear of the nodes, arrows and other labels."""
    turn = np.linspace(0, 2 * np.pi, 60)
    rim = NODE_RADIUS * np.column_stack([np.cos(turn), np.sin(turn)])
    halves = {text: np.array(measure(text)[:2]) / 2 for text in texts.values()}
    scenery = [rim + NODES[name] for name in nodes]
    scenery += [_dots(np.array([(edge, -1), (edge, 5)])) for edge in (0.0, WIDTH)]
    for each in fixed:
        scenery.append(_outline(np.array(each.at), np.eye(2), np.array(measure(each.text)[:2]) / 2))
    lines = {name: _dots(points) for name, points in routes.items()}
    boxes: dict[str, Points] = {}
    places = {}
    # Short arrows have the least choice, so they go first. The second pass sees every label.
    for name in 2 * sorted(routes, key=lambda name: len(lines[name])):
        others = [dots for key, dots in (*lines.items(), *boxes.items()) if key != name]
        half = halves[texts[name]]
        centre, axes = _best_place(routes[name], half, np.vstack(scenery + others))
        boxes[name] = _outline(centre, axes, half)
        places[name] = (centre[0], centre[1]), float(np.degrees(np.arctan2(*axes[0, ::-1])))
    return places


def flow(
    texts: Sequence[str], left: float, top: float, columns: int = 200
) -> tuple[list[Point], float]:
    """Where texts start when they fill lines from `top` down, and where the last line ends.

    Each starts at a column. The default has so many that they read as running text.
    """
    margin, gap = 0.03, 0.11
    column = (WIDTH - 2 * margin + gap) / columns
    lines: list[list[tuple[int, str]]] = []
    used = columns
    for text in texts:
        cells = int(np.ceil((measure(text)[0] + gap) / column))
        if used + cells > columns:
            lines.append([])
            used = 0
        lines[-1].append((used, text))
        used += cells
    starts = []
    for line in lines:
        sizes = [measure(text) for _, text in line]
        baseline = top - max(height - depth for _, height, depth in sizes)
        starts += [(left + margin + cell * column, baseline) for cell, _ in line]
        top = baseline - max(depth for *_, depth in sizes) - 0.012
    return starts, top
