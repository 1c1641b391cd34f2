"""The notebooks run, and their committed form is fit to be read on a code host."""

import ast
import base64
import io
import json
import re
import runpy
from pathlib import Path

import nbformat
import numpy as np
import pytest
from PIL import Image

ROOT = Path(__file__).parents[1]
RUNNER = runpy.run_path(str(ROOT / "scripts" / "run_notebooks.py"))
PUBLIC_MODULES = {"momentbounds", "momentbounds.adapt"}
MACHINE_PATH = re.compile(r"(?<![\w.])/(home|Users|root|tmp|usr|var|work)/|site-packages|C:\\")

# A widget keeps its callback's errors to itself, so this cell calls the function directly.
SLIDERS_AT_THEIR_ENDS = """
for end in (0, -1):
    explore("s4", **{name: values[end] for name, values in positions.items()})
"""

NUMBER = re.compile(r"\d+(?:\.\d+)?(?:e[-+]?\d+)?")

each_notebook = pytest.mark.parametrize(
    "path", sorted((ROOT / "notebooks").glob("*.ipynb")), ids=lambda path: path.stem
)


def code_cells(notebook):
    return [cell for cell in notebook.cells if cell.cell_type == "code"]


def outputs(notebook):
    return [output for cell in code_cells(notebook) for output in cell.outputs]


def complaints(found):
    return [x for x in found if x["output_type"] == "error" or x.get("name") == "stderr"]


def same_text(old, new):
    """Equal up to spacing, the rules of tables, and the noise of another machine's arithmetic."""
    words = [re.sub(r"\s|-{2,}", "", NUMBER.sub("#", text)) for text in (old, new)]
    numbers = [list(map(float, NUMBER.findall(text))) for text in (old, new)]
    return words[0] == words[1] and numbers[0] == pytest.approx(numbers[1], rel=5e-3, abs=1e-10)


def same_picture(old, new):
    """Equal as thumbnails, since each release of Matplotlib moves a few pixels."""
    pictures = (Image.open(io.BytesIO(base64.b64decode(png))) for png in (old, new))
    first, second = (np.array(each.convert("L").resize((16, 16)), int) for each in pictures)
    return abs(first - second).max() <= 24


def same_output(old, new):
    old, new = (each.get("data") or {"text/plain": each["text"]} for each in (old, new))
    if old.keys() != new.keys():
        return False
    if "image/png" in old:
        return same_picture(old["image/png"], new["image/png"])
    return all(same_text(old[kind], new[kind]) for kind in old)


def stale_cells(saved, fresh):
    return [
        old.id
        for old, new in zip(code_cells(saved), code_cells(fresh), strict=False)
        if len(old.outputs) != len(new.outputs)
        or not all(map(same_output, old.outputs, new.outputs))
    ]


@pytest.mark.parametrize(
    ("fresh", "stale"),
    [
        ("rows   6.2801e9", False),
        ("rows 6.38e9", True),
        ("rows 6.28e8", True),
        ("rows -6.28e9", True),
        ("columns 6.28e9", True),
    ],
)
def test_a_changed_figure_or_word_is_stale(fresh, stale):
    assert same_text("rows 6.28e9", fresh) != stale


def test_a_swapped_picture_or_a_lost_output_is_stale():
    path = ROOT / "notebooks" / "2-moments-and-densities.ipynb"
    saved, changed = (nbformat.read(path, as_version=4) for _ in range(2))
    assert stale_cells(saved, changed) == []
    first, second, *_ = (x.data for x in outputs(changed) if "image/png" in x.get("data", {}))
    first["image/png"] = second["image/png"]
    [cell for cell in code_cells(changed) if cell.outputs][-1].outputs.pop()
    assert len(stale_cells(saved, changed)) == 2


@each_notebook
def test_runs_without_complaint_and_gives_the_committed_outputs(path):
    notebook = nbformat.read(path, as_version=4)
    if path.stem == "1-explore-the-bound":
        notebook.cells.append(nbformat.v4.new_code_cell(SLIDERS_AT_THEIR_ENDS))
    RUNNER["execute"](notebook, path.parent)
    saved = notebook.metadata.get("widgets", {}).values()
    widgets = [widget["state"] for each in saved for widget in each["state"].values()]
    in_widgets = [output for widget in widgets for output in widget.get("outputs", [])]
    assert not complaints(outputs(notebook) + in_widgets)
    stale = stale_cells(nbformat.read(path, as_version=4), RUNNER["tidy"](notebook))
    assert not stale, f"run scripts/run_notebooks.py notebooks/{path.name}"


@each_notebook
def test_is_committed_with_the_outputs_of_one_clean_run(path):
    notebook = nbformat.read(path, as_version=4)
    counts = [cell.execution_count for cell in code_cells(notebook)]
    assert counts == list(range(1, len(counts) + 1))
    assert any("image/png" in output.get("data", {}) for output in outputs(notebook))
    assert not complaints(outputs(notebook))
    assert notebook == RUNNER["tidy"](nbformat.read(path, as_version=4))
    assert path.stat().st_size < 600_000


@each_notebook
def test_names_no_path_of_a_machine(path):
    notebook = nbformat.read(path, as_version=4)
    for output in outputs(notebook):
        output.get("data", {}).pop("image/png", None)
    assert not MACHINE_PATH.search(json.dumps(notebook))


@each_notebook
def test_uses_only_the_public_interface(path):
    source = "\n".join(cell.source for cell in code_cells(nbformat.read(path, as_version=4)))
    modules, names = set(), set()
    for node in ast.walk(ast.parse(source)):
        match node:
            case ast.Import():
                modules |= {alias.name for alias in node.names}
            case ast.ImportFrom():
                modules.add(node.module)
                names |= {alias.name for alias in node.names}
            case ast.Attribute():
                names.add(node.attr)
    assert {name for name in modules if name.startswith("momentbounds")} <= PUBLIC_MODULES
    assert not [name for name in names if re.match(r"_(?!_)", name)]
