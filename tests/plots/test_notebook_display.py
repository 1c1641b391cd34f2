import nbformat
from nbclient import NotebookClient

SETUP = """
import sys
import momentbounds as mb
from IPython.display import display
one = mb.fit_maxent([0.4, 0.2])
several = mb.ProductDensity((one, one))
"""
SHOWN_ONCE = [
    "mb.plot(one)",
    "mb.plot(several)",
    # This is what an Output widget captures. A real one sometimes stalls nbclient.
    "display(mb.plot(several))",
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
    assert [pictures(cell.outputs) for cell in notebook.cells] == [0, 1, 1, 1, 0, 1, 1, 1, 1, 1, 0]
