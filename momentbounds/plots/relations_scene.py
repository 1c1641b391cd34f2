"""The relation figure as shapes and text, which Matplotlib and TikZ both draw."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from matplotlib.transforms import Bbox

from momentbounds.plots import relations_layout as layout
from momentbounds.plots.relations_layout import NODE_RADIUS, NODES, WIDTH, Label, Point, Points
from momentbounds.plots.relations_text import Pair, Wording, wording
from momentbounds.plots.style import BLUE, RED
from momentbounds.symbolic.relations import METRICS, Relation


class Origin(NamedTuple):
    title: str
    colour: str
    #: Lengths on and off, in points. They tell the origins apart in black and white.
    dashes: tuple[float, ...]


_ORIGINS = {
    "classical": Origin("classical (Gibbs and Su)", "#000000", ()),
    "thesis": Origin("added by Zellinger's thesis", BLUE, (4, 2)),
    "ours": Origin("added by momentbounds", RED, (1, 1)),
}
#: Title, colour, and whether the title goes above the nodes, where no arrow crosses it.
_GROUPS = {
    "cube": ("unit cube", "#FCF1D9", True),
    "line": ("real line", "#E2F1FA", False),
    "metric": ("metric spaces", "#E3F4EC", False),
    "non-metric": ("non-metric", "#F0EDF2", True),
}
_GROUP_PAD, _TITLE_ROOM, _PARAGRAPH_GAP, _SAMPLE = NODE_RADIUS + 0.06, 0.1, 0.05, 0.35
_LABEL_ROOM = 0.14


@dataclass(frozen=True)
class Arrow:
    name: str
    points: Points
    origin: Origin


@dataclass(frozen=True)
class Scene:
    """In inches."""

    frame: Bbox
    shades: list[tuple[Bbox, str]]
    nodes: dict[str, Point]
    arrows: list[Arrow]
    labels: list[Label]


def scene_of(relations: Sequence[Relation], names: Sequence[str]) -> Scene:
    """Lay out the metrics and the relations. Relations in the same direction share an arrow."""
    sharing: dict[Pair, list[Relation]] = {}
    for each in sorted(relations, key=lambda each: list(_ORIGINS).index(each.origin)):
        sharing.setdefault((each.bounded, each.by), []).append(each)
    words = wording(sharing, names)
    shades, labels = _groups(names)
    arrows = [
        Arrow(f"{a}-{b}", layout.route(a, b, two_way=(b, a) in sharing), _ORIGINS[first.origin])
        for (a, b), (first, *_) in sharing.items()
    ]
    texts = {"-".join(pair): text for pair, text in words.labels.items()}
    places = layout.place_labels({each.name: each.points for each in arrows}, texts, names, labels)
    for arrow in arrows:
        at, angle = places[arrow.name]
        labels.append(
            Label(f"label-{arrow.name}", texts[arrow.name], at, arrow.origin.colour, angle)
        )
    labels += [Label(f"symbol-{n}", f"${METRICS[n].latex}$", NODES[n], size=9) for n in names]
    routes = [Bbox([each.points.min(axis=0), each.points.max(axis=0)]) for each in arrows]
    graph = Bbox.union([box for box, _ in shades] + [box.padded(_LABEL_ROOM) for box in routes])
    left = graph.intervalx.mean() - WIDTH / 2  # a subset may lie to one side
    origins = [name for name in _ORIGINS if any(each.origin == name for each in relations)]
    samples, legend, bottom = _legend(words, origins, left, graph.y0 - _PARAGRAPH_GAP)
    frame = Bbox.from_extents(left, bottom, left + WIDTH, graph.y1 + 0.01)
    return Scene(frame, shades, {n: NODES[n] for n in names}, arrows + samples, labels + legend)


def _groups(names: Sequence[str]) -> tuple[list[tuple[Bbox, str]], list[Label]]:
    shades, titles = [], []
    for group in dict.fromkeys(METRICS[name].group for name in names):
        title, colour, above = _GROUPS[group]
        centres = [Bbox([NODES[name]] * 2) for name in names if METRICS[name].group == group]
        span = Bbox.union(centres)
        for_title = (layout.measure(title)[0] - span.width) / 2 + 0.02
        x0, y0, x1, y1 = span.padded(max(_GROUP_PAD, for_title), _GROUP_PAD).extents
        y0, y1 = (y0, y1 + _TITLE_ROOM) if above else (y0 - _TITLE_ROOM, y1)
        shades.append((Bbox.from_extents(x0, y0, x1, y1), colour))
        at = ((x0 + x1) / 2, y1 - 0.08 if above else y0 + 0.08)
        titles.append(Label(f"group-{group}", title, at, "#444444"))
    return shades, titles


def _legend(
    words: Wording, origins: Sequence[str], left: float, top: float
) -> tuple[list[Arrow], list[Label], float]:
    samples, labels = [], []
    titles = [_ORIGINS[name].title for name in origins]
    starts, top = layout.flow(titles, left, top, columns=len(_ORIGINS))
    for name, (x, y) in zip(origins, starts, strict=True):
        origin = _ORIGINS[name]
        samples.append(Arrow(name, np.array([(x, y + 0.03), (x + _SAMPLE, y + 0.03)]), origin))
        labels.append(Label(f"origin-{name}", origin.title, (x + _SAMPLE + 0.06, y), centred=False))
    for kind, texts in (
        ("rule", [*words.rule, *words.metrics]),
        ("key", [text for _, text in words.key]),
        ("condition", words.conditions),
        ("definition", words.symbols),
    ):
        starts, top = layout.flow(texts, left, top - _PARAGRAPH_GAP * bool(texts))
        for index, (text, at) in enumerate(zip(texts, starts, strict=True)):
            colour = _ORIGINS[words.key[index][0].origin if kind == "key" else "classical"].colour
            labels.append(Label(f"{kind}-{index + 1}", text, at, colour, centred=False))
    return samples, labels, top - 0.02
