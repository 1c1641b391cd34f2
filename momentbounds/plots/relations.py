"""The relation graph as a figure. An arrow from A to B labelled f(x) means d_A <= f(d_B)."""

import re
from collections.abc import Sequence
from itertools import groupby
from string import ascii_lowercase
from typing import Any

from matplotlib.axes import Axes
from matplotlib.patches import Circle, FancyArrowPatch, FancyBboxPatch
from matplotlib.path import Path
from matplotlib.text import Text
from matplotlib.transforms import Bbox

from momentbounds.plots.relations_layout import NODE_RADIUS, NODES, ROUTES, arrow_path
from momentbounds.plots.style import BLUE, GREY, RED, NotebookAxes, NotebookFigure
from momentbounds.symbolic.relations import METRICS, NEEDS, Relation
from momentbounds.symbolic.typeset import latex

_GROUPS = {
    "cube": ("unit cube", "#FCF1D9"),
    "line": ("real line", "#E2F1FA"),
    "metric": ("metric spaces", "#E3F4EC"),
    "non-metric": ("non-metric distances", "#F0EDF2"),
}
#: Name, colour and dashes. The dashes alone tell the three apart in black and white.
_ORIGINS: dict[str, tuple[str, str, Any]] = {
    "classical": ("classical (Gibbs and Su)", "black", "solid"),
    "thesis": ("added by Zellinger's thesis", BLUE, (0, (5, 2.5))),
    "ours": ("added by momentbounds", RED, (0, (1.2, 1.2))),
}
_SIGNS = {"<=": r"\leq", ">=": r"\geq"}
_GLOSSES = {"smoothness": " in Lemma 3.8: $c$ and $c_r$ are small"}
_SPELLED = {"eps": r"\epsilon", "phi": r"\phi", **_SIGNS}
#: The words of a condition that are mathematics: q(B^eps), c_r, <= and a letter on its own.
_MATH_WORD = re.compile(r"\S*(?:[_^]|[<>]=|[a-z]\()\S*|\b(?:eps|[b-zB])\b")
_GROUP_PAD, _TITLE_ROOM, _MARGIN = 0.45, 0.22, 0.12
_LEGEND_TOP, _LEGEND_ROWS, _ROW = -0.4, 8, 0.24
_STACKED_LABEL = 0.27


def plot_relations(relations: Sequence[Relation], ax: Axes | None = None) -> Axes:
    """Draw the relations, the metrics that they join and a legend, at one inch to the unit."""
    joined = {name for each in relations for name in (each.bounded, each.by)}
    names = [name for name in METRICS if name in joined]
    conditions = dict.fromkeys(text for each in relations for text in _side_conditions(each))
    letters = dict(zip(conditions, ascii_lowercase, strict=False))
    groups = _group_boxes(names)
    graph = Bbox.union(list(groups.values()))
    bottom = _LEGEND_TOP - (_LEGEND_ROWS + 2) * _ROW
    frame = Bbox.from_extents(graph.x0, bottom, graph.x1, graph.y1 + _MARGIN).padded(_MARGIN)
    if ax is None:
        figure = NotebookFigure(figsize=(frame.width, frame.height))
        ax = figure.add_axes((0, 0, 1, 1), axes_class=NotebookAxes)
    ax.set(xlim=frame.intervalx, ylim=frame.intervaly, aspect="equal")
    ax.set_axis_off()
    for group, box in groups.items():
        _shade(ax, group, box)
    for name in names:
        ax.add_patch(Circle(NODES[name], NODE_RADIUS, fc="white", ec="black", gid=f"node-{name}"))
        _write(ax, *NODES[name], f"${METRICS[name].latex}$", 13, ha="center", gid=f"symbol-{name}")
    for _, sharing in groupby(sorted(relations, key=_route_key), _route_key):
        _draw_edge(ax, list(sharing), letters)
    _draw_legend(ax, graph.x0, {each.origin for each in relations}, names, letters)
    return ax


def _route_key(relation: Relation) -> tuple[str, str, str]:
    return relation.bounded, relation.by, relation.origin


def _as_math(word: re.Match[str]) -> str:
    return "$" + re.sub("|".join(_SPELLED), lambda name: _SPELLED[name[0]], word[0]) + "$"


def _side_conditions(relation: Relation) -> list[str]:
    needs = [_MATH_WORD.sub(_as_math, NEEDS[need].text) for need in relation.needs]
    return needs + [
        f"${latex(each.left)} {_SIGNS[each.relation]} {latex(each.right)}$" + _GLOSSES.get(name, "")
        for name, each in relation.conditions.items()
    ]


def _write(ax: Axes, x: float, y: float, text: str, size: float = 9, **look: Any) -> Text:
    return ax.text(
        x, y, text, size=size, va="center", parse_math=True, math_fontfamily="stix", **look
    )


def _group_boxes(names: Sequence[str]) -> dict[str, Bbox]:
    boxes = {}
    for group in dict.fromkeys(METRICS[name].group for name in names):
        centres = [Bbox([NODES[name]] * 2) for name in names if METRICS[name].group == group]
        x0, y0, x1, y1 = Bbox.union(centres).padded(_GROUP_PAD).extents
        if _titled_above(group):
            boxes[str(group)] = Bbox.from_extents(x0, y0, x1, y1 + _TITLE_ROOM)
        else:
            boxes[group] = Bbox.from_extents(x0, y0 - _TITLE_ROOM, x1, y1)
    return boxes


def _titled_above(group: str) -> bool:
    """A group's title goes on the side that no arrow crosses."""
    return group in ("cube", "non-metric")


def _shade(ax: Axes, group: str, box: Bbox) -> None:
    title, colour = _GROUPS[group]
    corner, rounded = (box.x0, box.y0), "round,pad=0,rounding_size=0.15"
    ax.add_patch(FancyBboxPatch(corner, box.width, box.height, rounded, fc=colour, lw=0, zorder=0))
    y = box.y1 - 0.17 if _titled_above(group) else box.y0 + 0.17
    _write(ax, (box.x0 + box.x1) / 2, y, title, 10, ha="center", style="italic")


def _draw_arrow(ax: Axes, path: Path, origin: str, gid: str) -> None:
    _, colour, dashes = _ORIGINS[origin]
    # The head is a patch of its own, since a dashed arrow would have a dashed head.
    shaft = FancyArrowPatch(path=path, arrowstyle="-", color=colour, ls=dashes, lw=1.1, gid=gid)
    shaft.set_capstyle("butt")
    tip = Path(path.vertices[-2:])  # type: ignore[index]
    ax.add_patch(shaft)
    ax.add_patch(FancyArrowPatch(path=tip, arrowstyle="-|>", mutation_scale=16, fc=colour, lw=0))


def _draw_edge(ax: Axes, sharing: Sequence[Relation], letters: dict[str, str]) -> None:
    key = start, end, origin = _route_key(sharing[0])
    route, name = ROUTES[key], "-".join(key)
    _draw_arrow(ax, arrow_path(start, end, route), origin, f"arrow-{name}")
    x, y = route.label
    for row, relation in enumerate(sharing):
        # Without a thin space, an upright word runs into the x that follows it.
        formula = "$" + relation.latex.replace("} x", r"}\,x") + "$"
        size = 14 if r"\frac" in formula and not formula.startswith(r"$\sqrt") else 12
        look = {"ha": "center", "color": _ORIGINS[origin][1], "gid": f"label-{name}-{row}"}
        label = _write(ax, x, y - row * _STACKED_LABEL, formula, size, **look)
        if notes := ",".join(sorted(letters[text] for text in _side_conditions(relation))):
            ax.annotate(
                f"[{notes}]",
                (0.5, 0) if route.below else (1, 0.5),
                (0, -2) if route.below else (3, 0),
                xycoords=label,
                textcoords="offset points",
                ha="center" if route.below else "left",
                va="top" if route.below else "center",
                color=GREY,
                size=8.5,
                gid=f"notes-{name}-{row}",
            )


def _draw_legend(
    ax: Axes, left: float, origins: set[str], names: Sequence[str], letters: dict[str, str]
) -> None:
    rule = r"An arrow from $A$ to $B$ labelled $f(x)$ means $d_A \leq f(d_B)$"
    _write(ax, left, _LEGEND_TOP, f"{rule}, under the conditions in square brackets.", 10)
    y = _LEGEND_TOP - 1.2 * _ROW
    for column, origin in enumerate(each for each in _ORIGINS if each in origins):
        x = left + 2.5 * column
        _draw_arrow(ax, Path([(x, y), (x + 0.45, y)]), origin, f"key-{origin}")
        _write(ax, x + 0.52, y, _ORIGINS[origin][0])
    metrics = [(f"${METRICS[name].latex}$", METRICS[name].title) for name in names]
    notes = [(f"[{letter}]", text) for text, letter in letters.items()]
    for entries, starts, indent in ((metrics, (0, 2.5), 0.4), (notes, (4.95, 7.9), 0.3)):
        for index, (symbol, meaning) in enumerate(entries):
            column, row = divmod(index, _LEGEND_ROWS)
            x, y = left + starts[column], _LEGEND_TOP - (row + 2.6) * _ROW
            _write(ax, x, y, symbol)
            _write(ax, x + indent, y, meaning, 11 if re.fullmatch(r"\$[^$]*\$", meaning) else 9)
