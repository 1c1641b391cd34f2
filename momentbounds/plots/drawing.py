"""`plot`: the picture of each kind of result, and a report with its picture as one page."""

import base64
import html
from collections.abc import Callable, Sequence
from typing import Any

from matplotlib.axes import Axes
from matplotlib.figure import Figure

import momentbounds as mb
from momentbounds.brackets.moment_class import Answers
from momentbounds.core.errors import InputError
from momentbounds.core.result import Block, Result, to_html
from momentbounds.core.validate import checked_options
from momentbounds.plots import brackets, checks, curves, risk
from momentbounds.plots.style import Panels, check_axes, figure_of, image, make_readable, style

_PLOTS: dict[type, Callable[[Any, Axes | None], Panels]] = {
    mb.Evaluation: curves.plot_evaluation,
    mb.Bound: curves.plot_bound,
    mb.BoundArray: curves.plot_bound_array,
    mb.Plan: curves.plot_plan,
    mb.OrderPlan: curves.plot_order_plan,
    mb.Chain: curves.plot_chain,
    mb.Distance: curves.plot_distance,
    mb.Distances: curves.plot_distances,
    mb.MomentSketch: curves.plot_sketch,
    mb.MaxEntBatch: curves.plot_batch,
    mb.Audit: risk.plot_audit,
    mb.Certificate: risk.plot_certificate,
    mb.Check: checks.plot_check,
    mb.Sweep: checks.plot_sweep,
    mb.TableFit: curves.plot_table_fit,
    mb.JointDensity: curves.plot_joint,
    mb.MaxEntDensity: curves.plot_density,
    mb.ProductDensity: curves.plot_density,
    mb.MomentClass: brackets.plot_class,
    mb.Bracket: brackets.plot_bracket,
    Answers: brackets.plot_answers,
    mb.WorstCase: checks.plot_worst_case,
}


@checked_options
def plot(result: object, ax: Axes | None = None) -> Panels:
    """Draw a result and return its axes, or a flat array of them if it has several panels.

    Jupyter shows the figure. Save it with `ax.figure.savefig(path)`, or from an array with
    `axes[0].figure.savefig(path)`. Matplotlib's global settings stay as they are.

    Args:
        result: What a function of this package returned, such as a certificate or a density.
        ax: Matplotlib axes. If given, only the main panel is drawn, there, and `ax` is returned.
            Otherwise the figure is new, and pyplot does not know of it.

    >>> import momentbounds as mb
    >>> plot(mb.fit_maxent([0.5, 0.3])).has_data()
    True
    """
    check_axes(ax)
    for kind, draw in _PLOTS.items():
        if isinstance(result, kind):
            with style():
                axes = draw(result, ax)
                make_readable(ax or figure_of(axes))
                return axes
    if isinstance(result, Result):
        raise InputError(f"this {type(result).__name__} has nothing to draw; print it instead")
    kinds = ", ".join(kind.__name__ for kind in _PLOTS)
    raise InputError(f"there is no plot of a {type(result).__name__}; pass one of {kinds}")


_PAGE = """\
<!DOCTYPE html>
<html lang="en">
<head>
<meta charset="utf-8">
<meta name="viewport" content="width=device-width, initial-scale=1">
<meta http-equiv="Content-Security-Policy"
 content="default-src 'none'; img-src data:; style-src 'unsafe-inline'">
<title>{title}</title>
<style>
body {{ font: 16px/1.5 system-ui, sans-serif; max-width: 60em; margin: 2em auto; padding: 0 1em;
 color: #111; background: #fff; overflow-wrap: break-word }}
h1 {{ font-size: 1.4em }}
table {{ border-collapse: collapse; margin: 1em 0; font-variant-numeric: tabular-nums }}
th, td {{ padding: 0.2em 0.7em; border-bottom: 1px solid #ddd }}
img {{ max-width: 100% }}
</style>
</head>
<body>
<h1>{title}</h1>
{report}
<img alt="A plot of the figures above" src="data:image/svg+xml;base64,{image}">
</body>
</html>
"""


def page(title: str, blocks: Sequence[Block], figure: Figure) -> str:
    """The same report always gives the same text."""
    picture = base64.b64encode(image(figure, "svg")).decode()
    return _PAGE.format(title=html.escape(title), report=to_html(blocks), image=picture)
