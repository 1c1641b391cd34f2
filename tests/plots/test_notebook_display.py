import nbformat
from nbclient import NotebookClient

SETUP = """
import sys
import ipywidgets
import momentbounds as mb
from IPython.display import display
one = mb.fit_maxent([0.4, 0.2])
several = mb.ProductDensity((one, one))
"""
SHOWN_ONCE = [
    "mb.plot(one)",
    "mb.plot(several)",
    "box = ipywidgets.Output()\nwith box:\n    display(mb.plot(several))",
]


def pictures(outputs):
    return sum("image/png" in output.get("data", {}) for output in outputs)


def test_a_plot_shows_once_with_or_without_pyplot():
    sources = [
        SETUP,
        *SHOWN_ONCE,
        "assert 'matplotlib.pyplot' not in sys.modules\n"
        "import matplotlib.pyplot as plt\nplt.close(plt.figure())",
        *SHOWN_ONCE,
        "mb.plot(one, plt.subplots()[1])",
        "mb.plot(one).figure",
        "kept = mb.plot(one)",
    ]
    notebook = nbformat.v4.new_notebook(cells=list(map(nbformat.v4.new_code_cell, sources)))
    NotebookClient(notebook, timeout=120).execute()
    assert [pictures(cell.outputs) for cell in notebook.cells] == [0, 1, 1, 0, 0, 1, 1, 0, 1, 1, 0]
    widgets = notebook.metadata.widgets["application/vnd.jupyter.widget-state+json"]["state"]
    boxes = [each["state"] for each in widgets.values() if each["model_name"] == "OutputModel"]
    assert [pictures(box["outputs"]) for box in boxes] == [1, 1]
