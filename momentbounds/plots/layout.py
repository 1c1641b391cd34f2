"""New figures, made without pyplot so that none is kept alive or opens a window."""

import io
import math
from typing import cast

from matplotlib.axes import Axes
from matplotlib.figure import Figure, FigureBase

_PANELS_PER_ROW = 3
MOST_PANELS = 12


class NotebookFigure(Figure):
    """A figure that Jupyter shows even when pyplot was never imported."""

    def _repr_png_(self) -> bytes:
        image = io.BytesIO()
        self.savefig(image, format="png")
        return image.getvalue()


def new_figure(width: float, height: float) -> Figure:
    return NotebookFigure(figsize=(width, height), layout="constrained")


def figure_of(ax: Axes) -> Figure:
    return cast(Figure, ax.get_figure(root=True))


def grid_shape(count: int) -> tuple[int, int]:
    """Rows and columns for the first `MOST_PANELS` of `count` panels."""
    return math.ceil(min(count, MOST_PANELS) / _PANELS_PER_ROW), min(count, _PANELS_PER_ROW)


def panels(figure: FigureBase, count: int) -> list[Axes]:
    grid = figure.add_gridspec(*grid_shape(count))
    return [figure.add_subplot(grid[index]) for index in range(min(count, MOST_PANELS))]
