"""The notebooks run, and their committed form is fit to be read on a code host."""

import ast
import json
import re
import runpy
from pathlib import Path

import nbformat
import pytest

ROOT = Path(__file__).parents[1]
RUNNER = runpy.run_path(str(ROOT / "scripts" / "run_notebooks.py"))
PUBLIC_MODULES = {"momentbounds", "momentbounds.adapt"}
MACHINE_PATH = re.compile(r"(?<![\w.])/(home|Users|root|tmp|usr|var|work)/|site-packages|C:\\")

# A widget keeps its callback's errors to itself, so this cell calls the function directly.
SLIDERS_AT_THEIR_ENDS = """
for end in (0, -1):
    explore("s4", **{name: values[end] for name, values in positions.items()})
"""

pytestmark = pytest.mark.parametrize(
    "path", sorted((ROOT / "notebooks").glob("*.ipynb")), ids=lambda path: path.stem
)


def code_cells(notebook):
    return [cell for cell in notebook.cells if cell.cell_type == "code"]


def outputs(notebook):
    return [output for cell in code_cells(notebook) for output in cell.outputs]


def complaints(found):
    return [x for x in found if x["output_type"] == "error" or x.get("name") == "stderr"]


def test_runs_without_complaint(path):
    notebook = nbformat.read(path, as_version=4)
    if path.stem == "1-explore-the-bound":
        notebook.cells.append(nbformat.v4.new_code_cell(SLIDERS_AT_THEIR_ENDS))
    RUNNER["execute"](notebook, path.parent)
    saved = notebook.metadata.get("widgets", {}).values()
    widgets = [widget["state"] for each in saved for widget in each["state"].values()]
    in_widgets = [output for widget in widgets for output in widget.get("outputs", [])]
    assert not complaints(outputs(notebook) + in_widgets)


def test_is_committed_with_the_outputs_of_one_clean_run(path):
    notebook = nbformat.read(path, as_version=4)
    counts = [cell.execution_count for cell in code_cells(notebook)]
    assert counts == list(range(1, len(counts) + 1))
    assert any("image/png" in output.get("data", {}) for output in outputs(notebook))
    assert not complaints(outputs(notebook))
    assert notebook == RUNNER["tidy"](nbformat.read(path, as_version=4))
    assert path.stat().st_size < 600_000


def test_names_no_path_of_a_machine(path):
    notebook = nbformat.read(path, as_version=4)
    for output in outputs(notebook):
        output.get("data", {}).pop("image/png", None)
    assert not MACHINE_PATH.search(json.dumps(notebook))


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
