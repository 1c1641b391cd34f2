"""Draws the relation graph, with Matplotlib or as TikZ."""

import re

import numpy as np
from matplotlib.axes import Axes
from matplotlib.patches import Circle, FancyBboxPatch, PathPatch, Polygon
from matplotlib.path import Path

from momentbounds.plots.relations_layout import (
    FONT,
    HEAD_LENGTH,
    MATH_FONT,
    NODE_RADIUS,
    Point,
    Points,
    rounded,
)
from momentbounds.plots.relations_scene import Arrow, Scene
from momentbounds.plots.style import NotebookAxes, NotebookFigure

_LINE_WIDTH, _ROUNDING = 0.7, 0.1
#: Scales TeX's 10 pt fonts, whose own 7 pt sizes are much wider, to a label's size.
_TEX_SCALE = 0.095
_TEX_SPELLING = {"\N{EN DASH}": "--", "é": r"\'e", **{sign: "\\" + sign for sign in "&%#_"}}


def _shaft_and_head(arrow: Arrow) -> tuple[Path, Points]:
    *_, before, tip = arrow.points
    back = HEAD_LENGTH * (before - tip) / np.linalg.norm(before - tip)
    across = 0.3 * back[::-1] * (-1, 1)
    head = np.array([tip, tip + back + across, tip + back - across])
    return rounded(np.vstack([arrow.points[:-1], tip + 0.8 * back])), head


def plot_relations(scene: Scene, ax: Axes | None = None) -> Axes:
    """Draw the scene, in a new figure at one inch to the unit."""
    if ax is None:
        figure = NotebookFigure(figsize=(scene.frame.width, scene.frame.height))
        ax = figure.add_axes((0, 0, 1, 1), axes_class=NotebookAxes)
    ax.set(xlim=scene.frame.intervalx, ylim=scene.frame.intervaly, aspect="equal")
    ax.set_axis_off()
    for box, colour in scene.shades:
        shape = f"round,pad=0,rounding_size={_ROUNDING}"
        ax.add_patch(
            FancyBboxPatch((box.x0, box.y0), box.width, box.height, shape, fc=colour, lw=0)
        )
    for name, at in scene.nodes.items():
        ax.add_patch(Circle(at, NODE_RADIUS, fc="w", ec="k", lw=_LINE_WIDTH, gid=f"node-{name}"))
    for arrow in scene.arrows:
        (shaft, head), (_, colour, dashes) = _shaft_and_head(arrow), arrow.origin
        line = PathPatch(shaft, fill=False, ec=colour, lw=_LINE_WIDTH, gid=f"arrow-{arrow.name}")
        line.set_linestyle((0, [each / _LINE_WIDTH for each in dashes]) if dashes else "solid")
        ax.add_patch(line)
        ax.add_patch(Polygon(head, fc=colour, lw=0, gid=f"head-{arrow.name}"))
    for label in scene.labels:
        ax.text(
            *label.at,
            label.text,
            size=label.size,
            color=label.colour,
            rotation=label.angle,
            rotation_mode="anchor",
            ha="center" if label.centred else "left",
            va="center" if label.centred else "baseline",
            family=FONT,
            math_fontfamily=MATH_FONT,
            parse_math=True,
            gid=label.name,
        )
    return ax


def tikz(scene: Scene) -> str:
    """A tikzpicture for \\input."""
    colours = [colour for _, colour in scene.shades] + [each.colour for each in scene.labels]
    colours += [each.origin.colour for each in scene.arrows]
    named = {colour: f"mb{colour[1:]}" for colour in colours}
    lines = [rf"\definecolor{{{name}}}{{HTML}}{{{colour[1:]}}}" for colour, name in named.items()]
    frame = f"{_at(scene.frame.min)} rectangle {_at(scene.frame.max)}"
    lines.append(rf"\useasboundingbox {frame};")
    for box, colour in scene.shades:
        look = f"{named[colour]}, rounded corners={_ROUNDING}in"
        lines.append(rf"\fill[{look}] {_at(box.min)} rectangle {_at(box.max)};")
    for at in scene.nodes.values():
        lines.append(rf"\draw[fill=white] {_at(at)} circle[radius={NODE_RADIUS}];")
    for arrow in scene.arrows:
        (shaft, head), (_, colour, dashes) = _shaft_and_head(arrow), arrow.origin
        pattern = ", dash pattern=on {}pt off {}pt".format(*dashes) if dashes else ""
        lines.append(rf"\draw[{named[colour]}{pattern}] {_tikz_path(shaft)}; % {arrow.name}")
        lines.append(rf"\fill[{named[colour]}] {' -- '.join(map(_at, head))} -- cycle;")
    for label in scene.labels:
        place = f"rotate={label.angle:.1f}" if label.centred else "anchor=base west"
        look = f"text={named[label.colour]}, scale={_TEX_SCALE * label.size:.3f}, {place}"
        lines.append(rf"\node[{look}] at {_at(label.at)} {{{_tex(label.text)}}};")
    return "\n".join(
        [
            rf"% Needs \usepackage{{amsmath,tikz}}. It is {scene.frame.width:g} inches wide.",
            rf"\begin{{tikzpicture}}[x=1in, y=1in, line width={_LINE_WIDTH}pt, inner sep=0pt,",
            r"  font=\normalfont\fontsize{10}{12}\selectfont]",
            *lines,
            "\\end{tikzpicture}%\n",
        ]
    )


def _at(point: Point | Points) -> str:
    return f"({point[0]:.3f},{point[1]:.3f})"


def _tikz_path(path: Path) -> str:
    parts, last = [], np.zeros(2)
    for coordinates, code in path.iter_segments(simplify=False):
        points = np.reshape(coordinates, (-1, 2))
        if code == Path.CURVE3:  # TikZ has only cubic curves
            one, other = (_at((end + 2 * points[0]) / 3) for end in (last, points[1]))
            parts.append(f".. controls {one} and {other} ..")
        elif code == Path.LINETO:
            parts.append("--")
        last = points[-1]
        parts.append(_at(last))
    return " ".join(parts)


def _tex(text: str) -> str:
    parts = text.split("$")
    pattern = "|".join(_TEX_SPELLING)
    parts[::2] = [re.sub(pattern, lambda sign: _TEX_SPELLING[sign[0]], x) for x in parts[::2]]
    return "$".join(parts)
