"""New figures, their one look, and saving that gives the same bytes each time.

Figures are made without pyplot, so that none is kept alive or opens a window.
"""

import io
import math
import os
import warnings
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Any, cast

import numpy as np
from matplotlib import font_manager, rc_context, rcsetup
from matplotlib.artist import Artist
from matplotlib.axes import Axes
from matplotlib.axis import Axis
from matplotlib.figure import Figure
from matplotlib.gridspec import SubplotSpec
from matplotlib.text import Text
from matplotlib.ticker import LogFormatter, NullFormatter, ScalarFormatter
from matplotlib.transforms import ScaledTranslation
from numpy.typing import NDArray

from momentbounds.core.errors import InputError
from momentbounds.core.output import check_destination, replacing
from momentbounds.core.result import first_few

# Okabe and Ito's palette, which stays distinct under the common kinds of colour blindness.
BLUE, ORANGE, GREEN, RED, SKY, PINK = PALETTE = (
    "#0072B2",
    "#E69F00",
    "#009E73",
    "#D55E00",
    "#56B4E9",
    "#CC79A7",
)
GREY = "#666666"
# Series differ in these too, so that they stay distinct in black and white.
MARKERS = "osD^vP"
_DASHES = ("-", "--", "-.", ":", (0, (5, 1, 1, 1, 1, 1)), (0, (8, 3)))
_TIMELESS: dict[str, dict[str, None]] = {
    ".png": {},
    ".svg": {"Date": None},
    ".pdf": {"CreationDate": None},
}
#: Matplotlib's default is Type 3 fonts, which many publishers refuse. Its PDF writer reads both
#: settings, and can fail if they differ.
_TRUETYPE: dict[Any, int] = {"pdf.fonttype": 42, "ps.fonttype": 42}
Panels = Axes | NDArray[np.object_]
_PANELS_PER_ROW = 3
MOST_PANELS = 12


@contextmanager
def style() -> Iterator[None]:
    """Draw in the package's style inside the block. Column names stay text, never mathtext."""
    with rc_context(
        {
            "axes.formatter.use_mathtext": False,
            "axes.prop_cycle": rcsetup.cycler(color=PALETTE),
            "axes.spines.top": False,
            "axes.spines.right": False,
            "axes.titlelocation": "left",
            "axes.titlesize": 10,
            "font.size": 9,
            "legend.frameon": False,
            **_TRUETYPE,
            "svg.hashsalt": "momentbounds",
            "text.parse_math": False,
            "text.usetex": False,
        }
    ):
        yield


def make_readable(drawn: Artist) -> None:
    """Give each text the installed fonts that its characters need, or warn once.

    Ticks that are numbers may be mathtext, as on a caller's own axes.
    """
    for axis in drawn.findobj(Axis):
        if isinstance(axis.get_major_formatter(), ScalarFormatter | LogFormatter):
            for text in set(axis.findobj(Text)) - {axis.label}:
                text.set_parse_math(True)
    unreadable = []
    for text in drawn.findobj(Text):
        lacking = set(filter(str.isprintable, text.get_text()))
        lacking -= _drawn_by(font_manager.findfont(text.get_fontproperties()), lacking)
        for font in _fonts() if lacking else ():
            if found := _drawn_by(font.fname, lacking):
                text.set_fontfamily([*text.get_fontfamily(), font.name])
                if not (lacking := lacking - found):
                    break
        unreadable += [repr(text.get_text())] * bool(lacking)
    if unreadable:
        warnings.warn(
            f"no font that Matplotlib knows can draw {first_few(list(dict.fromkeys(unreadable)))}, "
            "so the plot shows boxes; install one, such as Noto Sans CJK, and clear Matplotlib's "
            "font cache, or rename the columns",
            stacklevel=4,  # past `plot` and `checked_options`
        )


def _fonts() -> list[font_manager.FontEntry]:
    """Upright fonts in a fixed order. The Last Resort font has a box for every character."""
    known = (f for f in font_manager.fontManager.ttflist if f.style == "normal")
    usable = (f for f in known if os.path.isfile(f.fname) and "Resort" not in f.name)
    return sorted(usable, key=lambda f: (f.weight != 400, "Sans" not in f.name, f.name, f.fname))


def _drawn_by(path: str, characters: set[str]) -> set[str]:
    font = font_manager.get_font(path)
    return {each for each in characters if font.get_char_index(ord(each))}


def series(index: int) -> dict[str, Any]:
    """The colour and dashes of a line. No two of the first 36 share both."""
    lap, place = divmod(index, len(PALETTE))
    return {"color": PALETTE[place], "linestyle": _DASHES[(place + lap) % len(_DASHES)]}


def figure_path(path: str | os.PathLike[str]) -> Path:
    """The path, once it is known to name a figure format in a folder that exists."""
    if Path(path).suffix.lower() not in _TIMELESS:
        raise InputError(f"cannot draw to {str(path)!r}; end the name in .png, .svg or .pdf")
    check_destination(path)
    return Path(path)


def image(figure: Figure, kind: str, dpi: float | None = None) -> bytes:
    """The figure as png, svg or pdf, with no date or random identifier in it."""
    content = io.BytesIO()
    with style():
        figure.savefig(content, format=kind, dpi=dpi, metadata=_TIMELESS[f".{kind}"])
    return content.getvalue()


def save(figure: Figure, path: str | os.PathLike[str]) -> None:
    content = image(figure, figure_path(path).suffix.lower()[1:], dpi=150)
    with replacing(path) as file:
        file.write(content)


def log_scale(ax: Axes, which: str = "x") -> None:
    """Make axes logarithmic. Their usual labels are mathtext, which the style turns off."""
    for name in which:
        ax.set(**{f"{name}scale": "log"})
        axis = getattr(ax, f"{name}axis")
        axis.set_major_formatter(_tick_label)
        axis.set_minor_formatter(_MinorLabels())


class _MinorLabels(LogFormatter):
    """Labels the minor ticks that Matplotlib would, in the format of the major ones."""

    def __call__(self, x: float, pos: int | None = None) -> str:
        return super().__call__(x, pos) and _tick_label(x, pos)


def power_ticks(ax: Axes) -> None:
    """Label both logarithmic axes as 1e-2, 1e0 and 1e2, however near to 1 a tick is."""
    for axis in (ax.xaxis, ax.yaxis):
        axis.set_major_formatter(lambda value, _: f"1e{round(math.log10(value))}")
        axis.set_minor_formatter(NullFormatter())


def _tick_label(value: float, _position: int | None) -> str:
    mantissa, _, exponent = f"{value:.4g}".partition("e")
    return f"{mantissa}e{int(exponent)}" if exponent else mantissa


def drawable(value: float) -> bool:
    """Whether a logarithmic axis, with its margins, can hold the value."""
    return 1e-100 < value < 1e100


def log_span(values: Sequence[float]) -> tuple[float, float]:
    """Limits around the values, over two decades apart and with room on the right for a label."""
    low, high = min(values), max(values)
    return low / 30, 4 * high * (high / low) ** 0.12


class NotebookAxes(Axes):
    """Axes that Jupyter shows as their figure."""

    def _repr_png_(self) -> bytes:
        return image(figure_of(self), "png")


class NotebookPanels(np.ndarray[Any, np.dtype[np.object_]]):
    """An array of axes that Jupyter shows as their figure."""

    def _repr_png_(self) -> bytes | None:
        # Slices and comparisons keep the class, but may hold no axes.
        first = next(self.flat, None)
        return image(figure_of(first), "png") if isinstance(first, Axes) else None


class NotebookFigure(Figure):
    """A figure that Jupyter shows even when pyplot was never imported, as it does its axes."""

    def add_subplot(self, *args: Any, **options: Any) -> Any:
        if not {"projection", "polar", "axes_class"} & options.keys():
            options["axes_class"] = NotebookAxes
        return super().add_subplot(*args, **options)

    def savefig(self, *args: Any, **options: Any) -> None:
        with rc_context(_TRUETYPE), warnings.catch_warnings():
            warnings.filterwarnings("ignore", "Glyph .* missing from")  # `plot` has said so once.
            super().savefig(*args, **options)

    def _repr_png_(self) -> bytes:
        return image(self, "png")


def check_axes(ax: object) -> None:
    if not isinstance(ax, Axes | None):
        raise InputError(f"`ax=` must be one Matplotlib Axes, not a {type(ax).__name__}")


def new_figure(width: float, height: float) -> Figure:
    return NotebookFigure(figsize=(width, height), layout="constrained")


def one_or_array(axes: list[Axes]) -> Panels:
    return axes[0] if len(axes) == 1 else np.array(axes, dtype=object).view(NotebookPanels)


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


def legend_below(ax: Axes, handles: Sequence[Artist] | None = None, columns: int = 2) -> None:
    """Put the legend under the x label, however tall the axes are."""
    below = ax.transAxes + ScaledTranslation(0, -0.42, figure_of(ax).dpi_scale_trans)
    ax.legend(
        handles=handles,
        loc="upper left",
        bbox_to_anchor=(0, 0),
        bbox_transform=below,
        ncols=columns,
        borderaxespad=0,
    )


def note(ax: Axes, x: float, y: float, text: str, **look: Any) -> None:
    """Write just right of a point."""
    ax.annotate(text, (x, y), (7, 0), textcoords="offset points", va="center", size=8, **look)
