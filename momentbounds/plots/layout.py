"""New figures, made without pyplot so that none is kept alive or opens a window."""

import io
import math
from typing import cast

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.gridspec import SubplotSpec
from numpy.typing import NDArray

Panels = Axes | NDArray[np.object_]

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


def one_or_array(axes: list[Axes]) -> Panels:
    return axes[0] if len(axes) == 1 else np.array(axes, dtype=object)


def figure_of(axes: Panels) -> Figure:
    first = axes if isinstance(axes, Axes) else axes[0]
    return cast(Figure, first.get_figure(root=True))


def grid_shape(count: int) -> tuple[int, int]:
    """Rows and columns for the first `MOST_PANELS` of `count` panels."""
    return math.ceil(min(count, MOST_PANELS) / _PANELS_PER_ROW), min(count, _PANELS_PER_ROW)


def panels(figure: Figure, count: int, within: SubplotSpec | None = None) -> list[Axes]:
    shape = grid_shape(count)
    grid = within.subgridspec(*shape) if within else figure.add_gridspec(*shape)
    return [figure.add_subplot(grid[index]) for index in range(min(count, MOST_PANELS))]
