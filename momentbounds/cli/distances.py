"""The distances command."""

from dataclasses import replace
from typing import Annotated, Unpack

import typer

import momentbounds as mb
from momentbounds.cli.output import JsonOption, emit, with_flags
from momentbounds.cli.reading import (
    TABLE_FILE,
    ReadKeywords,
    SupportOption,
    parse_support,
    with_reading,
)
from momentbounds.core.errors import InputError

_SIDE = f'{TABLE_FILE}, a sketch, or a SciPy distribution such as "beta(2, 5)" or "poisson(3)".'
_METRICS = (
    "Default: kolmogorov, discrepancy, levy, prokhorov, wasserstein, tv, hellinger, separation, "
    "kl, chi2, zolotarev, moment, cmd, mmd, coral. Also: polynomial, central-polynomial."
)


@with_reading
def distances(
    source: Annotated[str, typer.Argument(help=_SIDE, show_default=False)],
    target: Annotated[str, typer.Argument(help=_SIDE, show_default=False)],
    metrics: Annotated[list[str] | None, typer.Option(metavar="A,B", help=_METRICS)] = None,
    m: Annotated[int, typer.Option(help="Number of moments: moment, cmd and the fits.")] = 5,
    support: SupportOption = None,
    density: Annotated[
        str, typer.Option(help="Density model of a sample: maxent, histogram or atoms.")
    ] = "maxent",
    bins: Annotated[int, typer.Option(help="Cells of a histogram.")] = 20,
    kernel: Annotated[
        str, typer.Option(help="Kernel of mmd: gaussian, linear or polynomial.")
    ] = "gaussian",
    bandwidth: Annotated[
        float | None, typer.Option(help="Of the Gaussian kernel. Default: the pooled spread.")
    ] = None,
    degree: Annotated[int, typer.Option(help="Of the polynomial kernel and metrics.")] = 2,
    cross_moments: Annotated[
        bool, typer.Option("--cross-moments", help="Include products of columns in cmd.")
    ] = False,
    as_json: JsonOption = False,
    **reading: Unpack[ReadKeywords],
) -> None:
    """Measure distances between tables, sketches or distributions."""
    result = mb.distances(
        source,
        target,
        None if metrics is None else " ".join(metrics).replace(",", " ").split(),
        m=m,
        support=parse_support(support),
        density=density,
        bins=bins,
        kernel=kernel,
        bandwidth=bandwidth,
        degree=degree,
        cross_moments=cross_moments,
        **reading,
    )
    if not result.distances:
        raise InputError(next(iter(result.skipped.values())))
    reasons = {name: with_flags(reason) for name, reason in result.skipped.items()}
    emit(replace(result, skipped=reasons), as_json)
