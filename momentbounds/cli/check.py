"""The check command."""

from typing import Annotated, Unpack

import typer

import momentbounds as mb
from momentbounds.cli.output import JsonOption, emit, plot_saver, renamed
from momentbounds.cli.reading import (
    TABLE_FILE,
    ReadKeywords,
    SupportOption,
    parse_support,
    with_reading,
)
from momentbounds.core.errors import InputError
from momentbounds.tables.options import ReadOptions

_K, _DELTA = 1e14, 0.2
_SIDE = f'{TABLE_FILE}, a sketch, or a SciPy distribution such as "beta(2, 5)".'


@with_reading
def check(
    source: Annotated[str | None, typer.Argument(help=_SIDE, show_default=False)] = None,
    target: Annotated[str | None, typer.Argument(help=_SIDE, show_default=False)] = None,
    m: Annotated[int, typer.Option(help="Number of moments per column.")] = 5,
    support: SupportOption = None,
    epsilon: Annotated[
        float | None, typer.Option(help="Limit on the entropy gap. Default: the measured gap.")
    ] = None,
    k: Annotated[
        float,
        typer.Option(help="Rows drawn from each distribution. Default: 1e14.", show_default=False),
    ] = _K,
    delta: Annotated[float, typer.Option(help="Failure probability of Theorem 3.2.")] = _DELTA,
    seed: Annotated[int, typer.Option(help="Seed of the samples or of the sweep.")] = 0,
    sweep: Annotated[
        int | None, typer.Option(metavar="N", help="Check N random pairs instead.")
    ] = None,
    plot: Annotated[
        str | None, typer.Option(metavar="FILE", help="Draw the result as PNG, SVG or PDF.")
    ] = None,
    as_json: JsonOption = False,
    **reading: Unpack[ReadKeywords],
) -> None:
    """Set the theorems beside the measured gaps. Exit status 1 if one is violated."""
    if sweep is None and target is None:
        raise InputError("check needs a SOURCE and a TARGET, or `sweep=` with a number of pairs")
    if sweep is not None and (
        (source, support, epsilon, k, delta) != (None, None, None, _K, _DELTA)
        or ReadOptions(**reading) != ReadOptions()
    ):
        raise InputError("`sweep=` draws its own pairs; give it only `m=`, `seed=` and `plot=`")
    supports, save_plot = parse_support(support), plot_saver(plot, source, target)
    result: mb.Check | mb.Sweep
    if sweep is None:
        result = mb.check(
            source,
            target,
            m=m,
            support=supports,
            epsilon=epsilon,
            k=k,
            delta=delta,
            seed=seed,
            **reading,
        )
    else:
        with renamed("pairs", "sweep"):
            result = mb.sweep(sweep, m=m, seed=seed)
    save_plot(result)
    emit(result, as_json)
    if result.violated:
        raise typer.Exit(1)
