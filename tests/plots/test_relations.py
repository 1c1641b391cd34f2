import html
import re
from itertools import combinations
from pathlib import Path

import matplotlib
import numpy as np
import pytest
import sympy
from matplotlib.backends.backend_agg import FigureCanvasAgg
from matplotlib.path import Path as Outline
from matplotlib.transforms import Affine2D
from typer.testing import CliRunner

import momentbounds as mb
from momentbounds.cli.app import app
from momentbounds.plots import gallery
from momentbounds.plots.relations import NODE_RADIUS, NODES, formula
from momentbounds.symbolic.parameters import m, x
from momentbounds.symbolic.relations import METRICS, RELATIONS
from momentbounds.theory.examples import is_sharp

FEW = ["tv", "cmd", "moment", "kl"]
#: The source of the best inequality, on each arrow that has several.
BEST_SOURCES = {
    ("tv", "kl"): "Theorem 2.2",
    ("hellinger", "kl"): "S7",
    ("discrepancy", "prokhorov"): "Theorem 2.3, on intervals",
    ("moment", "levy"): "S7",
    ("cmd", "levy"): "S9",
    ("tv", "moment"): "S11",
    ("tv", "cmd"): "S11",
    ("moment", "cmd"): "S8",
    ("cmd", "wasserstein"): "S7",
}
BEST = [e for e in RELATIONS if BEST_SOURCES.get((e.bounded, e.by), e.source) == e.source]
#: The options of each figure, and the edges that it must show.
CASES = {
    "classical": ({"variant": "classical"}, [e for e in RELATIONS if e.origin == "classical"]),
    "moment": (
        {"variant": "moment"},
        [e for e in RELATIONS if e.origin != "ours" and e.topic != "cmd"],
    ),
    "cmd": ({"variant": "cmd"}, [e for e in RELATIONS if e.origin != "ours"]),
    "full": ({"variant": "full"}, RELATIONS),
    "ours": ({}, BEST),
    "subset": ({"metrics": FEW}, [e for e in BEST if e.bounded in FEW and e.by in FEW]),
}
#: Needs that a symbol of the formula states, which the legend then explains.
SYMBOLS = {"bounded": "diam", "finite": r"d_{\min}", "density": r"\sup q", "derivative": "Delta_p"}
SYMBOLS |= {"entropy": r"\epsilon", "dependence": r"\tau"}


@pytest.fixture(scope="module", params=CASES)
def case(request):
    return request.param


@pytest.fixture(scope="module")
def ax(case):
    ax = mb.figure("relations", **CASES[case][0])
    ax.figure.set_dpi(300)  # coarse pixels would round the sizes of the texts
    FigureCanvasAgg(ax.figure)
    ax.apply_aspect()
    return ax


def named(artists, prefix):
    return {a.get_gid(): a for a in artists if a.get_gid() and a.get_gid().startswith(prefix)}


def written(ax, prefix):
    return {gid: text.get_text() for gid, text in named(ax.texts, prefix).items()}


def outline(ax, text):
    """The rectangle that a text takes up, turned as it is."""
    angle = text.get_rotation()
    text.set_rotation(0)
    box = text.get_window_extent().transformed(ax.transData.inverted())
    text.set_rotation(angle)
    turn = Affine2D().rotate_deg_around(*text.get_position(), angle)
    return Outline(turn.transform(box.corners()[[0, 1, 3, 2, 0]]), closed=True)


def points_along(path):
    return np.vstack([curve(np.linspace(0, 1, 150)) for curve, _ in path.iter_bezier()])


def unstated(edge, claim, one_column):
    """The edge's conditions, less those that its two metrics or its symbols state."""
    given = {METRICS[edge.bounded].group, METRICS[edge.by].group, "derivative order"}
    given |= {need for need, symbol in SYMBOLS.items() if symbol in claim}
    given |= {"dependence"} if r"\epsilon_m" in claim else set()
    if one_column and "cube" in given:
        given |= {"line", "dependence", "independent"}
    return {*edge.needs, *edge.conditions} - given


def test_every_edge_has_an_arrow_a_source_a_formula_and_its_conditions(ax, case):
    edges, texts = CASES[case][1], written(ax, "")
    assert set(written(ax, "label-")) == {f"label-{e.bounded}-{e.by}" for e in edges}
    heads, arrows = named(ax.patches, "head-"), named(ax.patches, "arrow-")
    letters = {text.split()[0].strip("[]") for text in written(ax, "condition-").values()}
    for pair in {(edge.bounded, edge.by) for edge in edges}:
        name, sharing = "-".join(pair), [e for e in edges if (e.bounded, e.by) == pair]
        arrow, label = arrows[f"arrow-{name}"], texts[f"label-{name}"]
        ends = [arrow.get_path().vertices[0], heads[f"head-{name}"].get_xy()[0]]
        for end, metric in zip(ends, pair, strict=True):
            assert np.linalg.norm(end - NODES[metric]) < NODE_RADIUS + 0.02
        assert (arrow.get_linestyle() == "solid") == any(e.origin == "classical" for e in sharing)
        claims = [label]
        if span := re.match(r"\((\d+)\D?(\d+)?\)", label):
            claims = [texts[f"key-{n}"] for n in range(int(span[1]), int(span[2] or span[1]) + 1)]
            assert sorted(c.rpartition("$")[2].partition(", ")[2] for c in claims) == sorted(
                edge.source + "*" * is_sharp(edge) for edge in sharing
            )
        else:
            (edge,) = sharing
            number = re.search(r"\d[\d.]*", edge.source)[0]
            assert edge.origin == "classical" or label.endswith(number)
        for edge in sharing:
            (claim,) = (
                c for c in claims if len(claims) == 1 or c.rstrip("*").endswith(edge.source)
            )
            notes = {*filter(None, ",".join(re.findall(r"\$ \[(.*?)\]", claim)).split(","))}
            assert notes <= letters
            assert len(notes) == len(unstated(edge, claim, case in ("ours", "subset"))), claim
        for metric in pair:
            assert f"${METRICS[metric].latex}$: {METRICS[metric].title}" in texts.values()


def test_a_thick_arrow_marks_the_sharp_edges_and_the_legend_explains_it(ax, case):
    thick = {gid for gid, a in named(ax.patches, "arrow-").items() if a.get_linewidth() > 1}
    assert thick == {f"arrow-{e.bounded}-{e.by}" for e in CASES[case][1] if is_sharp(e)}
    assert "arrow-tv-kl" in thick
    assert "arrow-hellinger-chi2" not in thick
    assert any(text.startswith("Thick or starred: sharp") for text in written(ax, "rule-").values())


def test_by_default_the_formulas_are_for_one_column_and_on_their_arrows():
    ax = mb.figure("relations")
    labels = written(ax, "label-")
    assert len(written(ax, "key-")) == 1
    assert labels["label-tv-moment"].startswith(r"$s \Delta + (s + 1) x/4$")
    assert labels["label-moment-cmd"] == "$C_m x$, S8"
    # R_5 = 23.03, as in docs/proofs.md.
    assert any("$R_m = 23.03$" in text for text in written(ax, "definition-").values())
    assert ax.figure.get_size_inches()[1] < 7


def test_no_text_is_under_7_points_at_a_width_of_6_5_inches(ax, case):
    width, height = ax.figure.get_size_inches()
    assert min(text.get_size() for text in ax.texts) * 6.5 / width >= 7
    assert not any(r"\frac" in text.get_text() for text in ax.texts)  # these are set smaller
    # A letter page with margins of 1 inch, or of half an inch for the graph with every formula.
    assert height * 6.5 / width <= (10 if case == "full" else 9)


@pytest.mark.skipif(
    matplotlib.__version_info__ < (3, 11),
    reason="older versions give formulas larger boxes, which touch where the ink does not",
)
def test_nothing_lies_over_a_label_or_a_node(ax):
    boxes = {text.get_gid(): outline(ax, text) for text in ax.texts}
    lines = named(ax.patches, ("arrow-", "head-"))
    lines = {gid: points_along(line.get_path()) for gid, line in lines.items()}
    pairs = combinations(boxes, 2)
    clashes = [(a, b) for a, b in pairs if boxes[a].intersects_path(boxes[b])]
    for name, box in boxes.items():
        if name.startswith(("label-", "group-", "origin-")):
            own = name.replace("label", "head")
            clashes += [
                (name, gid)
                for gid, at in lines.items()
                if gid != own and box.contains_points(at).any()
            ]
        if not all(ax.viewLim.contains(*corner) for corner in box.vertices):
            clashes.append((name, "the frame"))
    rims = {name: points_along(box) for name, box in boxes.items()}
    for gid, node in named(ax.patches, "node-").items():
        for name, at in (rims | lines).items():
            inside = np.linalg.norm(at - node.center, axis=1).min() < node.radius
            if inside and name != gid.replace("node", "symbol"):
                clashes.append((gid, name))
    assert clashes == []


def test_each_label_is_nearest_to_its_own_arrow(ax):
    arrows = {gid: points_along(a.get_path()) for gid, a in named(ax.patches, "arrow-").items()}
    for gid, label in named(ax.texts, "label-").items():
        at = label.get_position()
        nearest = min(arrows, key=lambda name: np.linalg.norm(arrows[name] - at, axis=1).min())
        assert nearest == gid.replace("label", "arrow")


def test_every_constant_is_defined_once(ax):
    definitions = written(ax, "definition-").values()
    parts = [re.split(r"(?<=\$)[:,] (?=\$\w+ = )", text) for text in definitions]
    entries = [entry for each in parts for entry in each if entry.startswith("$")]
    defined = [re.match(r"\$(.*?)(?: = |\$:)", entry)[1] for entry in entries]
    assert len(set(defined)) == len(defined)
    for text in written(ax, ("label-", "key-", "definition-")).values():
        maths = " ".join(text.split("$")[1::2])
        for symbol in sorted(defined, key=len, reverse=True):
            if re.match(r"\{*[CFGJKMNRSV]_", symbol):
                maths = maths.replace(symbol, " ")
        left = set(re.findall(r"[CFGJKMNRSV]_?", re.sub(r"\\mathrm\{\w+\}|\\Sigma", "", maths)))
        assert left <= set(defined), text


def test_the_thesis_constants_with_one_name_are_told_apart():
    texts = " ".join(
        written(mb.figure("relations", variant="full"), ("key-", "definition-")).values()
    )
    for claim in (
        r"\\mathrm\{M\} \\rightarrow \\mathrm\{L\}\$: \$C_\{L,\\mathrm\{M\}\}[^$]*\$ \S+ Lemma 3.1",
        r"\$C_\{L,\\mathrm\{CMD\}\}[^$]*\$ \S+ Corollary 4.1",
        r"\\sqrt\{2 C\}[^$]*\$ \S+ Theorem 3.1",
        r"\\sqrt\{C_\{\\mathrm\{s\}\}/\(2 e\)\}[^$]*\$ \S+ S1",
        r"\$C = 2 e\^\{3 m/2 - 1/2\}\$",
    ):
        assert re.search(claim, texts)


@pytest.mark.parametrize(
    ("expression", "expected"),
    [
        (x / (2 * m), "x/(2 m)"),
        ((x + 1) / (m + 1), "(x + 1)/(m + 1)"),
        (1 / (m + 1), "1/(m + 1)"),
        (1 - 3 * x / 2, "1 - 3 x/2"),
        (x ** sympy.Rational(1, 4), "x^{1/4}"),
        (x / sympy.sqrt(m), "x/m^{1/2}"),
        ((x / m) ** m, "(x/m)^{m}"),
        (m**-2, "1/m^{2}"),
    ],
)
def test_fractions_on_one_line_keep_their_meaning(expression, expected):
    assert formula(expression, {}) == expected


@pytest.mark.parametrize("variant", ["classical", "moment", "cmd", "ours", "full"])
def test_committed_figure_has_todays_labels(variant):
    svg = (Path(__file__).parents[2] / "figures" / f"relations-{variant}.svg").read_text("utf-8")
    # Matplotlib draws text as outlines, and keeps its source in a comment.
    committed = re.findall(r'<g id="([^"]+)">\s*<!-- (.*?) -->', html.unescape(svg))
    assert dict(committed) == written(mb.figure("relations", variant=variant), "")


def test_tikz_has_the_texts_and_arrows_of_the_picture_in_their_places(tmp_path):
    path, metrics = tmp_path / "graph.tex", ["levy", "cmd", "tv", "moment"]
    arguments = ["figure", "relations", "--metrics", ", ".join(metrics), "-o", str(path)]
    assert CliRunner().invoke(app, arguments).exit_code == 0
    tex, ax = path.read_text("ascii"), mb.figure("relations", metrics=metrics)
    assert tex.count("{") == tex.count("}")
    nodes = re.findall(r"\\node\[.*scale=([\d.]+).*\] at \((\S+),(\S+)\) \{(.*)\};", tex)
    for (scale, *at, words), text in zip(nodes, ax.texts, strict=True):
        assert 10 * float(scale) * 72 / 72.27 >= 7
        assert [*map(float, at)] == pytest.approx(text.get_position(), abs=1e-3)
        assert words.replace("--", "\N{EN DASH}").replace(r"\'e", "é") == text.get_text()
    for gid, arrow in named(ax.patches, "arrow-").items():
        (line,) = re.findall(rf"(.*); % {gid.removeprefix('arrow-')}\n", tex)
        points = np.array(re.findall(r"\((\S+),(\S+)\)", line), dtype=float)
        assert points[[0, -1]] == pytest.approx(arrow.get_path().vertices[[0, -1]], abs=1e-3)


@pytest.mark.parametrize(
    ("name", "metrics", "message"),
    [
        ("relations", ["tv", "manhattan"], "manhattan"),
        ("relations", [], "no arrow"),
        ("relations", "tv,kl", "list of names"),
        ("relations", ["tv"], "no arrow"),
        ("relations", ["levy", "chi2"], "no arrow"),
        ("maxent-fits", ["tv", "kl"], "only relations"),
    ],
)
def test_refuses_metrics_that_give_no_graph(name, metrics, message):
    with pytest.raises(mb.InputError, match=message):
        mb.figure(name, metrics=metrics)


def test_only_relations_is_written_as_tikz(tmp_path):
    with pytest.raises(mb.InputError, match="only relations"):
        gallery.write_figure("maxent-fits", tmp_path / "fits.tex", None, None)
    assert not any(tmp_path.iterdir())
