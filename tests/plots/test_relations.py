import re
from itertools import combinations
from pathlib import Path

import matplotlib
import numpy as np
import pytest
from matplotlib.backends.backend_agg import FigureCanvasAgg

from momentbounds.plots.named import figure
from momentbounds.plots.relations_layout import NODE_RADIUS, NODES
from momentbounds.symbolic.relations import METRICS, RELATIONS

LEFT_OUT = {
    "classical": lambda edge: edge.origin != "classical",
    "moment": lambda edge: edge.origin == "ours" or edge.topic == "cmd",
    "cmd": lambda edge: edge.origin == "ours",
    "ours": lambda edge: False,
}


@pytest.fixture(scope="module", params=LEFT_OUT)
def variant(request):
    return request.param


@pytest.fixture(scope="module")
def ax(variant):
    ax = figure("relations", variant=variant)
    FigureCanvasAgg(ax.figure).draw()
    return ax


def named(artists, prefix):
    return {a.get_gid(): a for a in artists if (a.get_gid() or "").startswith(prefix)}


def extent(ax, text):
    return text.get_window_extent().transformed(ax.transData.inverted())


def points_along(arrow):
    pieces = [curve(np.linspace(0, 1, 200)) for curve, _ in arrow.get_path().iter_bezier()]
    return np.vstack(pieces)


def distance_to_box(points, box):
    return np.linalg.norm(points - np.clip(points, box.min, box.max), axis=-1).min()


def test_every_edge_is_drawn_with_its_formula_and_conditions(ax, variant):
    edges = [edge for edge in RELATIONS if not LEFT_OUT[variant](edge)]
    arrows, labels = named(ax.patches, "arrow-"), named(ax.texts, "label-")
    notes = named(ax.texts, "notes-")
    assert len(labels) == len(edges)
    for edge in edges:
        name = f"{edge.bounded}-{edge.by}-{edge.origin}"
        arrow = arrows[f"arrow-{name}"]
        tail, head = points_along(arrow)[[0, -1]]
        assert np.linalg.norm(tail - NODES[edge.bounded]) < NODE_RADIUS + 0.05
        assert np.linalg.norm(head - NODES[edge.by]) < NODE_RADIUS + 0.05
        assert (arrow.get_linestyle() == "solid") == (edge.origin == "classical")
        (gid,) = (
            gid
            for gid, label in named(ax.texts, f"label-{name}").items()
            if label.get_text().replace(r"\,", "").replace(" ", "")
            == f"${edge.latex}$".replace(r"\,", "").replace(" ", "")
        )
        note = notes.get(gid.replace("label", "notes"))
        letters = note.get_text().strip("[]").split(",") if note else []
        assert len(letters) == len(edge.needs) + len(edge.conditions)
        legend = {text.get_text() for text in ax.texts if not text.get_gid()}
        assert {METRICS[edge.bounded].title, METRICS[edge.by].title} <= legend
        assert {f"[{letter}]" for letter in letters} <= legend


@pytest.mark.skipif(
    matplotlib.__version_info__ < (3, 11),
    reason="older versions give formulas larger boxes, which touch where the ink does not",
)
def test_nothing_lies_over_a_label_or_a_node(ax):
    texts = [(text.get_gid() or text.get_text(), extent(ax, text)) for text in ax.texts]
    arrows = {gid: points_along(arrow) for gid, arrow in named(ax.patches, "arrow-").items()}
    clashes = [(a, b) for (a, one), (b, other) in combinations(texts, 2) if one.overlaps(other)]
    for name, box in texts:
        clashes += [(name, gid) for gid, at in arrows.items() if distance_to_box(at, box) < 0.015]
        if not (ax.viewLim.contains(*box.min) and ax.viewLim.contains(*box.max)):
            clashes.append((name, "the frame"))
    for gid, node in named(ax.patches, "node-").items():
        centre = np.array(node.center)
        for name, box in texts:
            if name != gid.replace("node", "symbol") and distance_to_box(centre, box) < node.radius:
                clashes.append((gid, name))
        for name, at in arrows.items():
            if np.linalg.norm(at - centre, axis=1).min() < node.radius:
                clashes.append((gid, name))
    assert clashes == []


def test_each_formula_is_nearest_to_its_own_arrow(ax):
    arrows = {gid: points_along(arrow) for gid, arrow in named(ax.patches, "arrow-").items()}
    strays = []
    for gid, label in named(ax.texts, "label-").items():
        box = extent(ax, label)
        gaps = {name: distance_to_box(at, box) for name, at in arrows.items()}
        nearest = min(gaps, key=gaps.get)
        if nearest.removeprefix("arrow") != gid.removeprefix("label").rpartition("-")[0]:
            strays.append((gid, nearest))
    assert strays == []


def test_committed_figure_has_todays_labels(ax, variant):
    svg = (Path(__file__).parents[2] / "figures" / f"relations-{variant}.svg").read_text("utf-8")
    # Matplotlib draws text as outlines, and keeps its source in a comment.
    committed = re.findall(r'<g id="((?:label|notes)-[^"]+)">\s*<!-- (.*?) -->', svg)
    drawn = named(ax.texts, ("label-", "notes-"))
    assert dict(committed) == {gid: text.get_text() for gid, text in drawn.items()}
