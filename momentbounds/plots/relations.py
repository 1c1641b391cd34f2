"""The relation graph as a figure, with Matplotlib or as TikZ."""

import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from fractions import Fraction
from functools import cache, partial
from itertools import count
from string import ascii_lowercase
from typing import NamedTuple

import numpy as np
import sympy
from matplotlib.axes import Axes
from matplotlib.font_manager import FontProperties
from matplotlib.patches import Circle, FancyBboxPatch, PathPatch, Polygon
from matplotlib.path import Path
from matplotlib.textpath import text_to_path
from matplotlib.transforms import Bbox
from numpy.typing import NDArray
from sympy.printing.latex import LatexPrinter

from momentbounds.core.rounding import figure
from momentbounds.plots.style import BLUE, RED, NotebookAxes, NotebookFigure
from momentbounds.symbolic import constants, zolotarev
from momentbounds.symbolic.enclosure import Encloser, rounded
from momentbounds.symbolic.parameters import m, x
from momentbounds.symbolic.relations import METRICS, NEEDS, Relation
from momentbounds.symbolic.symbols import Expr, constants_in, parameters_in
from momentbounds.theory.chains import FACT_OF
from momentbounds.theory.examples import is_sharp

Point = tuple[float, float]
Points = NDArray[np.float64]

WIDTH = 6.5
FONT, MATH_FONT, FONT_SIZE = "STIXGeneral", "stix", 8.5
LEGEND_SIZE = 7.5
NODE_RADIUS = 0.21
HEAD_LENGTH = 0.09
_ARROW_GAP, _LANE, _CORNER = 0.015, 0.042, 0.15
#: TeX's fonts run a little wider than the ones that are measured.
_TEX_ALLOWANCE = 1.06
_LABEL_GAP, _ENOUGH_ROOM, _STEP = 0.022, 0.08, 0.02

NODES: dict[str, Point] = {
    "kolmogorov": (1.2, 0.0),
    "levy": (0.33, 1.37),
    "zolotarev": (1.2, 2.5),
    "discrepancy": (2.7, 0.0),
    "prokhorov": (2.7, 1.37),
    "wasserstein": (2.7, 2.5),
    "tv": (4.35, 1.37),
    "hellinger": (4.35, 0.0),
    "cmd": (1.2, 3.72),
    "moment": (4.35, 3.72),
    "chi2": (5.6, 0.4),
    "kl": (5.9, 1.6),
    "separation": (5.6, 2.5),
}
#: The corners of the arrows that are not straight. The opposite arrow runs beside the same route.
CORNERS: dict[tuple[str, str], tuple[Point, ...]] = {
    ("hellinger", "kl"): ((4.9, -0.15), (6.4, -0.15), (6.4, 1.0)),
    ("kl", "moment"): ((6.4, 2.0), (6.4, 3.72)),
    ("cmd", "levy"): ((0.45, 3.1),),
    ("moment", "levy"): ((3.85, 4.17), (0.15, 4.17), (0.15, 2.0)),
    ("tv", "cmd"): ((4.9, 2.3), (4.9, 4.26), (1.75, 4.26)),
    ("zolotarev", "tv"): ((1.7, 2.84), (3.55, 2.84)),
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
def measure(text: str, size: float = FONT_SIZE) -> tuple[float, float, float]:
    """The width to reserve for a text, its height, and how much of that is below the baseline."""
    font = FontProperties(family=FONT, size=size, math_fontfamily=MATH_FONT)
    width, height, depth = text_to_path.get_text_width_height_descent(text, font, "$" in text)
    above, below = max(height - depth, 0.78 * size), max(depth, 0.24 * size)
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


def _with_round_corners(points: Points) -> Path:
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
    scenery += [_dots(np.array([(edge, -1), (edge, 6)])) for edge in (0.05, WIDTH - 0.05)]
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
        cells = int(np.ceil((measure(text, LEGEND_SIZE)[0] + gap) / column))
        if used + cells > columns:
            lines.append([])
            used = 0
        lines[-1].append((used, text))
        used += cells
    starts = []
    for line in lines:
        sizes = [measure(text, LEGEND_SIZE) for _, text in line]
        baseline = top - max(height - depth for _, height, depth in sizes)
        starts += [(left + margin + cell * column, baseline) for cell, _ in line]
        top = baseline - max(depth for *_, depth in sizes) - 0.012
    return starts, top


#: The thesis uses one symbol for two constants in these places.
_RENAMED = {
    constants.SMOOTH_C: r"C_{\mathrm{s}}",
    zolotarev.MOMENT_C_L: r"C_{L,\mathrm{M}}",
    zolotarev.CMD_C_L: r"C_{L,\mathrm{CMD}}",
}
#: Symbols that occur only inside the printed form of a sum, by a pattern that finds them.
_GLOSSES = {
    r"\br_\{?[tn]": r"$r_t$: sum of the absolute coefficients of $u^t$ in $\eta_1, \dots, \eta_m$",
    r"\bA_": r"$A_t$: Euclidean norm of the coefficients of $u^t$ in $\eta_1, \dots, \eta_m$",
    r"\bb_\{?t": r"$b_t = t^t/(t+1)^{t+1} + 2^{-t-1}$",
    r"\bw_j": r"$w_j = \theta\,\cot(j \theta)$ with $\theta = \pi/(2m+2)$",
    r"\\eta": r"$\eta_j(u)$: orthonormal Legendre polynomials on [0, 1]",
}
#: Conditions and parameters whose usual wording would clash with a symbol, or needs context.
_REWORDED = {
    "r": "order of the derivative, at most $m$ (in S11 and S12, $m + 1$)",
    "c": r"limit on $\sup|\log p|$",
    "tau": "limit on KL(joint, product of marginals)",
    "growth": r"$q(B^z) \leq q(B) + \phi(z)$ for all Borel sets $B$ and $z > 0$",
    "smooth": r"limits $c_\infty$, $c_r$ on the marginals of $p$ and $q$",
}
_SIGNS = {"<=": r"\leq", ">=": r"\geq"}
#: Side conditions that go without a letter where the formula has the symbol that states them.
_STATED_BY = {fact: name for name, fact in FACT_OF.items()}
#: The order at which the brief figure gives the size of its constants.
_ORDER = 5
_RULE = (
    r"An arrow from $A$ to $B$ with $f(x)$ means $d_A(p, q) \leq f(d_B(p, q))$, where both are "
    "defined and under the conditions in square brackets.",
    "Thick or starred: sharp in some setting and range.",
    "T, L, C: the thesis's Theorem, Lemma, Corollary.",
    "S1, S2, ...: added statements.",
)

Pair = tuple[str, str]


@dataclass(frozen=True)
class Wording:
    """The label of each arrow, and the paragraphs under the graph."""

    labels: dict[Pair, str]
    key: list[tuple[Relation, str]]
    metrics: list[str]
    conditions: list[str]
    symbols: list[str]


class _OneLinePrinter(LatexPrinter):  # type: ignore[misc]  # SymPy ships no types
    """Writes fractions with a slash, since stacked ones would be set in smaller type."""

    def _print_Rational(self, number: Expr) -> str:
        return str(number)

    def _print_Mul(self, product: Expr) -> str:
        above, below = sympy.fraction(product, exact=True)
        if below == 1:
            factor, rest = product.as_coeff_Mul()
            if not factor.is_Rational or factor.q == 1:
                return str(super()._print_Mul(product))
            above, below = factor.p * rest, sympy.Integer(factor.q)
        top, bottom = self._print(above), self._print(below)
        top = f"({top})" if above.is_Add else top
        return f"{top}/({bottom})" if below.is_Add or below.is_Mul else f"{top}/{bottom}"

    def _print_Pow(self, power: Expr) -> str:
        if power.exp == -1:
            return self._print_Mul(power)
        return str(super()._print_Pow(power))


def formula(expression: Expr, symbols: Mapping[Expr, str]) -> str:
    stand_ins = {each: sympy.Symbol(tex, positive=True) for each, tex in symbols.items()}
    names = {symbol: symbol.name for symbol in stand_ins.values()}
    printer = _OneLinePrinter({"symbol_names": names, "root_notation": False})
    tex = str(printer.doprint(expression.xreplace(stand_ins)))
    for pattern, plain in (
        (r"\\(?:left|right|[Bb]igg?[lr])(?![a-z])", ""),
        (r"\\([lg]e)\b", r"\\\1q"),
        # Matplotlib would stack the limits of these, on a line three times as tall.
        (r"\\sum(?![a-z])", r"\\Sigma"),
        (r"\\max_", r"\\mathrm{max}_"),
        # Without a thin space, a word or a root runs into the x that follows it.
        (r"(\}|\\sup q) x", r"\1\\,x"),
        (r"\\Delta s", r"s \\Delta"),  # not a change in s
    ):
        tex = re.sub(pattern, plain, tex)
    return tex


def _prose(text: str) -> str:
    """Set the letters that stand alone, other than the article, as mathematics."""
    spelled = {"sup|log p|": r"\sup|\log p|", "log p": r"\log p", "L2": "L^2"}
    pattern = "|".join([*map(re.escape, spelled), r"(?<!')\b[b-z]\b"])
    return re.sub(pattern, lambda word: f"${spelled.get(word[0], word[0])}$", text)


def _formulas(relation: Relation) -> list[Expr]:
    sides = (side for each in relation.conditions.values() for side in (each.left, each.right))
    return [relation.function, *map(sympy.sympify, sides)]


def distinct_symbols(relations: Sequence[Relation]) -> dict[Expr, str]:
    """A symbol for each constant. One that is taken already gets a prime."""
    symbols: dict[Expr, str] = {}
    used = (c for each in relations for part in _formulas(each) for c in constants_in(part))
    for constant in dict.fromkeys(used):
        tex = _RENAMED.get(constant, constant.tex)
        while tex in symbols.values():
            tex = f"{{{tex}}}'"
        symbols[constant] = tex
    return symbols


def _definitions(
    relations: Sequence[Relation], symbols: Mapping[Expr, str], *, brief: bool
) -> list[str]:
    """If `brief`, a constant that depends on m alone gives its size in place of its formula."""
    sized = [each for each in symbols if brief and each.free_symbols == {m}]
    lines = [
        f"${tex} = {formula(each.definition, symbols)}$"
        for each, tex in symbols.items()
        if each not in sized
    ]
    if sized:
        enclose = Encloser({m: Fraction(_ORDER)})
        sizes = {symbols[each]: figure(rounded(enclose(each), "up"), "up", 4) for each in sized}
        listed = ", ".join(f"${tex} = {size}$" for tex, size in sizes.items())
        lines.append(f"Constants that depend on $m$ alone, at $m = {_ORDER}$: {listed}")
    formulas = [part for each in relations for part in _formulas(each)]
    printed = " ".join([*lines, *(formula(part, symbols) for part in formulas)])
    for pattern, gloss in _GLOSSES.items():
        if re.search(pattern, printed):
            lines.append(gloss)
            printed += gloss
    parameters = {each.name: each for part in formulas for each in parameters_in(part) - {x}}
    return lines + [
        f"${p.tex}$: {_REWORDED.get(name) or _prose(p.meaning)}"
        for name, p in sorted(parameters.items())
    ]


def _side_conditions(relation: Relation, symbols: Mapping[Expr, str], *, brief: bool) -> list[str]:
    """Those that neither the two metrics nor the formula's symbols state."""
    plain = {METRICS[name].group for name in (relation.bounded, relation.by)}
    plain |= {"line"} if brief and "cube" in plain else set()
    shown = {each.name for each in parameters_in(relation.function)}
    needs = [n for n in relation.needs if n not in plain and _STATED_BY.get(n) not in shown]
    return [_REWORDED.get(need) or _prose(NEEDS[need].text) for need in needs] + [
        f"${formula(sympy.sympify(each.left), symbols)} {_SIGNS[each.relation]} "
        f"{formula(sympy.sympify(each.right), symbols)}$"
        for each in relation.at_r_equal_m().conditions.values()
    ]


def _cited(relation: Relation) -> str:
    """T3.1 for Theorem 3.1, after a comma. The legend cites the classical inequalities."""
    if relation.origin == "classical":
        return ""
    return ", " + re.sub(r"[a-z]+ ", "", relation.source)


def _fits(text: str, pair: Pair) -> bool:
    """Where an arrow bends, it runs close to others, and a label needs more room."""
    lengths = np.linalg.norm(np.diff(route(*pair, two_way=False), axis=0), axis=1)
    return bool(measure(text)[0] <= lengths.max() - _CORNER * (len(lengths) > 1))


def wording(
    arrows: Mapping[Pair, Sequence[Relation]], names: Sequence[str], *, brief: bool
) -> Wording:
    relations = [each for sharing in arrows.values() for each in sharing]
    symbols = distinct_symbols(relations)
    conditions = {each: _side_conditions(each, symbols, brief=brief) for each in relations}
    distinct = dict.fromkeys(text for texts in conditions.values() for text in texts)
    letters = {text: ascii_lowercase[i % 26] * (i // 26 + 1) for i, text in enumerate(distinct)}

    def claim(relation: Relation) -> str:
        notes = ",".join(sorted(letters[text] for text in conditions[relation]))
        return f"${formula(relation.function, symbols)}$" + f" [{notes}]" * bool(notes)

    labels, key, numbers = {}, [], count(1)
    for pair, sharing in arrows.items():
        labels[pair] = claim(sharing[0]) + _cited(sharing[0])
        if len(sharing) == 1 and _fits(labels[pair], pair):
            continue
        entries = {next(numbers): each for each in sharing}
        span = "\N{EN DASH}".join(map(str, sorted({min(entries), max(entries)})))
        labels[pair] = f"({span})"
        ends = r" \rightarrow ".join(METRICS[name].latex for name in pair)
        for n, each in entries.items():
            source = each.source + "*" * is_sharp(each)
            key.append((each, f"({n}) ${ends}$: {claim(each)}, {source}"))
    return Wording(
        labels,
        key,
        [f"${METRICS[name].latex}$: {METRICS[name].title}" for name in names],
        [f"[{letter}] {text}" for text, letter in letters.items()],
        _definitions(relations, symbols, brief=brief),
    )


class Origin(NamedTuple):
    title: str
    colour: str
    #: Lengths on and off, in points. They tell the origins apart in black and white.
    dashes: tuple[float, ...]


_ORIGINS = {
    "classical": Origin("classical (Gibbs and Su; T2.2-T2.4)", "#000000", ()),
    "thesis": Origin("added by Zellinger's thesis", BLUE, (5, 2)),
    "ours": Origin("added by momentbounds", RED, (1.5, 1)),
}
#: Title, colour, and whether the title goes above the nodes, where no arrow crosses it.
_GROUPS = {
    "cube": ("unit cube", "#FCF1D9", True),
    "line": ("real line", "#E2F1FA", False),
    "metric": ("metric spaces", "#E3F4EC", False),
    "non-metric": ("non-metric", "#F0EDF2", True),
}
_GROUP_PAD, _TITLE_ROOM, _PARAGRAPH_GAP, _SAMPLE = NODE_RADIUS + 0.06, 0.1, 0.05, 0.35
_LABEL_ROOM = 0.1, 0.19  # beside the arrows, and above or below them


@dataclass(frozen=True)
class Arrow:
    name: str
    points: Points
    origin: Origin
    sharp: bool = False

    @property
    def width(self) -> float:
        """In points."""
        return 1.4 if self.sharp else _LINE_WIDTH


@dataclass(frozen=True)
class Scene:
    """In inches."""

    frame: Bbox
    shades: list[tuple[Bbox, str]]
    nodes: dict[str, Point]
    arrows: list[Arrow]
    labels: list[Label]


def scene_of(relations: Sequence[Relation], names: Sequence[str], *, brief: bool) -> Scene:
    """Lay out the metrics and the relations. Relations in the same direction share an arrow.

    If `brief`, the relations are those for one column, and constants are not written out.
    """
    sharing: dict[Pair, list[Relation]] = {}
    for each in sorted(relations, key=lambda each: list(_ORIGINS).index(each.origin)):
        sharing.setdefault((each.bounded, each.by), []).append(each)
    words = wording(sharing, names, brief=brief)
    shades, labels = _groups(names, brief=brief)
    arrows = [
        Arrow(
            f"{a}-{b}",
            route(a, b, two_way=(b, a) in sharing),
            _ORIGINS[edges[0].origin],
            any(map(is_sharp, edges)),
        )
        for (a, b), edges in sharing.items()
    ]
    texts = {"-".join(pair): text for pair, text in words.labels.items()}
    places = place_labels({each.name: each.points for each in arrows}, texts, names, labels)
    for arrow in arrows:
        at, angle = places[arrow.name]
        labels.append(
            Label(f"label-{arrow.name}", texts[arrow.name], at, arrow.origin.colour, angle)
        )
    labels += [Label(f"symbol-{n}", f"${METRICS[n].latex}$", NODES[n], size=10) for n in names]
    routes = [Bbox([each.points.min(axis=0), each.points.max(axis=0)]) for each in arrows]
    graph = Bbox.union([box for box, _ in shades] + [box.padded(*_LABEL_ROOM) for box in routes])
    left = graph.intervalx.mean() - WIDTH / 2  # a subset may lie to one side
    origins = [name for name in _ORIGINS if any(each.origin == name for each in relations)]
    samples, legend, bottom = _legend(words, origins, left, graph.y0 - _PARAGRAPH_GAP)
    frame = Bbox.from_extents(left, bottom, left + WIDTH, graph.y1 + 0.01)
    return Scene(frame, shades, {n: NODES[n] for n in names}, arrows + samples, labels + legend)


def _groups(names: Sequence[str], *, brief: bool) -> tuple[list[tuple[Bbox, str]], list[Label]]:
    shades, titles = [], []
    for group in dict.fromkeys(METRICS[name].group for name in names):
        title, colour, above = _GROUPS[group]
        title = "unit interval" if brief and group == "cube" else title
        centres = [Bbox([NODES[name]] * 2) for name in names if METRICS[name].group == group]
        span = Bbox.union(centres)
        for_title = (measure(title)[0] - span.width) / 2 + 0.02
        x0, y0, x1, y1 = span.padded(max(_GROUP_PAD, for_title), _GROUP_PAD).extents
        y0, y1 = (y0, y1 + _TITLE_ROOM) if above else (y0 - _TITLE_ROOM, y1)
        shades.append((Bbox.from_extents(x0, y0, x1, y1), colour))
        at = ((x0 + x1) / 2, y1 - 0.08 if above else y0 + 0.08)
        titles.append(Label(f"group-{group}", title, at, "#444444"))
    return shades, titles


def _legend(
    words: Wording, origins: Sequence[str], left: float, top: float
) -> tuple[list[Arrow], list[Label], float]:
    samples, labels, entry = [], [], partial(Label, size=LEGEND_SIZE, centred=False)
    titles = [_ORIGINS[name].title for name in origins]
    starts, top = flow(titles, left, top, columns=len(_ORIGINS))
    for name, (start, y) in zip(origins, starts, strict=True):
        origin = _ORIGINS[name]
        samples.append(
            Arrow(name, np.array([(start, y + 0.03), (start + _SAMPLE, y + 0.03)]), origin)
        )
        labels.append(entry(f"origin-{name}", origin.title, (start + _SAMPLE + 0.06, y)))
    for kind, texts in (
        ("rule", _RULE),
        ("metric", words.metrics),
        ("key", [text for _, text in words.key]),
        ("condition", words.conditions),
        ("definition", words.symbols),
    ):
        starts, top = flow(texts, left, top - _PARAGRAPH_GAP * bool(texts))
        for index, (text, at) in enumerate(zip(texts, starts, strict=True)):
            colour = _ORIGINS[words.key[index][0].origin if kind == "key" else "classical"].colour
            labels.append(entry(f"{kind}-{index + 1}", text, at, colour))
    return samples, labels, top - 0.02


_LINE_WIDTH, _ROUNDING = 0.7, 0.1
#: Scales TeX's 10 pt fonts, whose own 7 pt sizes are much wider, to a label's size.
_TEX_SCALE = 0.095
_TEX_SPELLING = {"\N{EN DASH}": "--", "é": r"\'e", **{sign: "\\" + sign for sign in "&%#_"}}


def _shaft_and_head(arrow: Arrow) -> tuple[Path, Points]:
    *_, before, tip = arrow.points
    back = HEAD_LENGTH * (before - tip) / np.linalg.norm(before - tip)
    across = 0.3 * back[::-1] * (-1, 1)
    head = np.array([tip, tip + back + across, tip + back - across])
    return _with_round_corners(np.vstack([arrow.points[:-1], tip + 0.8 * back])), head


def plot_relations(scene: Scene, ax: Axes | None = None) -> Axes:
    """Draw the scene, in a new figure at one inch to the unit."""
    if ax is None:
        page = NotebookFigure(figsize=(scene.frame.width, scene.frame.height))
        ax = page.add_axes((0, 0, 1, 1), axes_class=NotebookAxes)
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
        line = PathPatch(shaft, fill=False, ec=colour, lw=arrow.width, gid=f"arrow-{arrow.name}")
        line.set_linestyle((0, [each / arrow.width for each in dashes]) if dashes else "solid")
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
        look = f"{named[colour]}, line width={arrow.width}pt{pattern}"
        lines.append(rf"\draw[{look}] {_tikz_path(shaft)}; % {arrow.name}")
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
