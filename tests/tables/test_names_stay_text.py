import io
import json
from html.parser import HTMLParser
from xml.etree import ElementTree

import numpy as np
import pandas as pd
import pytest
from matplotlib import rc_context
from matplotlib.figure import Figure

import momentbounds as mb

SHOWN = {
    "[bold]x[/]": "[bold]x[/]",
    "$a_b$": "$a_b$",
    r"$\oops{$": r"$\oops{$",
    "<script>": "<script>",
    '"; DROP': '"; DROP',
    "_first": "_first",
    "a\x1b[2Jb\x07": r"a\x1b[2Jb\x07",
}
FRAME = pd.DataFrame(np.random.default_rng(0).random((30, len(SHOWN))), columns=list(SHOWN))


def test_in_a_terminal(cli, tmp_path):
    FRAME.to_csv(tmp_path / "t.csv", index=False)
    report = cli("fit", tmp_path / "t.csv", "--m", 2).out
    refusal = cli("fit", tmp_path / "t.csv", "--columns", "z").err
    starts = [line.split("  ")[0] for line in report.splitlines()]
    assert [name for name in SHOWN.values() if name not in starts] == []
    assert "[bold]x[/]" in refusal
    assert not set(report + refusal) & set("\x1b\x07")
    as_json = json.loads(cli("fit", tmp_path / "t.csv", "--m", 2, "--json").out)
    assert as_json["sample"]["columns"] == list(SHOWN)


def test_in_a_notebook():
    parser, tags, pieces = HTMLParser(), [], []
    parser.handle_starttag = lambda tag, _: tags.append(tag)
    parser.handle_data = pieces.append
    parser.feed(mb.fit(FRAME, m=2)._repr_html_())
    assert "script" not in tags
    assert [name for name in SHOWN if name not in "".join(pieces)] == []
    assert [piece for piece in pieces if piece.count("$") > 1] == []


def plot_labels(names, ax=None):
    axes = mb.plot(mb.fit(FRAME[names], m=2), ax)
    svg = io.BytesIO()
    with rc_context({"svg.fonttype": "none"}):
        np.ravel(axes)[0].figure.savefig(svg, format="svg")
    return set(ElementTree.fromstring(svg.getvalue()).itertext())


def test_in_a_plot():
    *names, underscored, _ = SHOWN
    assert {*names, underscored} <= plot_labels([*names, underscored])
    assert set(names) <= plot_labels(names, Figure().subplots())


@pytest.mark.filterwarnings("ignore:Glyph")
def test_control_characters_in_a_plot():
    *_, name = SHOWN
    assert SHOWN[name] in plot_labels([name])


def test_a_leading_underscore_in_a_legend():
    assert "_first" in plot_labels(["_first", "<script>"], Figure().subplots())
