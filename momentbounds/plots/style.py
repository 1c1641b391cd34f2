"""The one look of every figure, and saving that gives the same bytes each time."""

from collections.abc import Iterator
from contextlib import contextmanager
from os import PathLike
from pathlib import Path

from matplotlib import rc_context, rcsetup
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.ticker import LogFormatter

from momentbounds.core.errors import InputError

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

_TIMELESS: dict[str, dict[str, None]] = {
    ".png": {},
    ".svg": {"Date": None},
    ".pdf": {"CreationDate": None},
}


@contextmanager
def style() -> Iterator[None]:
    """Draw in the package's style inside the block. Column names stay text, never mathtext."""
    with rc_context(
        {
            "axes.prop_cycle": rcsetup.cycler(color=PALETTE),
            "axes.spines.top": False,
            "axes.spines.right": False,
            "axes.titlelocation": "left",
            "axes.titlesize": 10,
            "font.size": 9,
            "legend.frameon": False,
            "svg.hashsalt": "momentbounds",
            "text.parse_math": False,
            "text.usetex": False,
        }
    ):
        yield


def figure_path(path: str | PathLike[str]) -> Path:
    """The path, once it is known to name a figure format."""
    if Path(path).suffix.lower() not in _TIMELESS:
        raise InputError(f"cannot draw to {str(path)!r}; end the name in .png, .svg or .pdf")
    return Path(path)


def save(figure: Figure, path: str | PathLike[str]) -> None:
    """Write a figure as PNG, SVG or PDF, with no date or random identifier in the file."""
    target = figure_path(path)
    try:
        with style():
            figure.savefig(target, dpi=150, metadata=_TIMELESS[target.suffix.lower()])
    except OSError as error:
        raise InputError(f"cannot write {target}: {error.strerror}; choose another path") from None


def log_scale(ax: Axes) -> None:
    """Make the x axis logarithmic. Its usual labels are mathtext, which the style turns off."""
    ax.set_xscale("log")
    ax.xaxis.set_major_formatter(lambda value, _: f"{value:g}")
    ax.xaxis.set_minor_formatter(LogFormatter())
