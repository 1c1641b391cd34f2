"""The thesis's Figure 4.1: which of two targets each distance puts nearer to the source."""

from collections.abc import Mapping

from matplotlib.axes import Axes

from momentbounds.plots.gallery import Curve
from momentbounds.plots.layout import Panels, new_figure, one_or_array
from momentbounds.plots.style import BLUE, GREY, ORANGE


def plot_over_penalisation(
    source: Curve,
    targets: tuple[Curve, Curve],
    distances: Mapping[str, tuple[float, float]],
    ax: Axes | None = None,
) -> Panels:
    """Draw the densities and, in a new figure, a table of each target's distance to the source."""
    axes = [ax] if ax else list(new_figure(8.4, 3.2).subplots(1, 2, width_ratios=(5, 4)))
    densities = axes[0]
    densities.plot(source.x, source.y, "k--", linewidth=1.2, label=source.label, zorder=3)
    for target, colour, dashes in zip(targets, (ORANGE, BLUE), ("-.", "-"), strict=True):
        densities.plot(target.x, target.y, dashes, color=colour, label=target.label)
    densities.set(xlim=(0, 1), ylim=(0, 3), xlabel="x", ylabel="density")
    densities.set_title("A source and two targets")
    densities.legend(loc="upper center")
    if ax is None:
        _tabulate(axes[1], targets, distances)
    return one_or_array(axes)


def _tabulate(
    ax: Axes, targets: tuple[Curve, Curve], distances: Mapping[str, tuple[float, float]]
) -> None:
    ax.set(xlim=(0, 1), ylim=(len(distances) + 0.5, -0.5))
    ax.set_axis_off()
    ax.set_title("Distance to the source (nearer in bold)")
    ax.axhline(0.5, color=GREY, linewidth=0.6)
    for row, name in enumerate(distances, start=1):
        ax.text(0, row, name, va="center")
    for column, x in enumerate((0.72, 1.0)):
        ax.text(x, 0, targets[column].label, ha="right", va="center")
        for row, pair in enumerate(distances.values(), start=1):
            weight = "bold" if pair[column] < pair[1 - column] else "normal"
            ax.text(x, row, f"{pair[column]:.6f}", ha="right", va="center", weight=weight)
