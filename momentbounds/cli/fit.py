"""The `fit` command."""

import os
from typing import Annotated, Unpack

import typer

import momentbounds as mb
from momentbounds.cli.output import JsonOption, emit
from momentbounds.cli.reading import (
    NUMBERS,
    TABLE_FILE,
    ReadKeywords,
    SupportOption,
    parse_support,
    with_reading,
)
from momentbounds.core.errors import InputError
from momentbounds.tables.options import ReadOptions


@with_reading
def fit(
    file: Annotated[str | None, typer.Argument(help=f"{TABLE_FILE} or a sketch.")] = None,
    moments: Annotated[
        str | None,
        typer.Option(metavar="A,B", help="Moments of order 1 to m, read exactly: 0.5,1/3."),
    ] = None,
    m: Annotated[
        int | None, typer.Option("--m", help="How many moments of a file to fit. Default: 5.")
    ] = None,
    basis: Annotated[
        str | None,
        typer.Option(help="What --moments are: raw (default), central (mean first) or legendre."),
    ] = None,
    support: SupportOption = None,
    digits: Annotated[
        int | None, typer.Option(help="Refine a fit to --moments to 16 to 200 digits.")
    ] = None,
    as_json: JsonOption = False,
    **reading: Unpack[ReadKeywords],
) -> None:
    """Fit maximum-entropy densities to a table, a sketch or moments."""
    if file is not None and moments is None:
        if NUMBERS.fullmatch(file) and not os.path.exists(file):
            raise InputError(
                f"there is no file {file}; to fit moments, write: fit --moments {file}"
            )
        if basis is not None or digits is not None:
            raise InputError("`basis=` and `digits=` go with `moments=`; omit them for a file")
        order = 5 if m is None else m
        emit(mb.fit(file, m=order, support=parse_support(support), **reading), as_json)
    elif moments is not None and file is None:
        values = moments.split(",")
        if m not in (None, len(values)):
            raise InputError(f"`m=` is {m} but `moments=` has {len(values)}; omit `m=`")
        if ReadOptions(**reading) != ReadOptions():
            raise InputError("options for reading a file do not go with `moments=`; omit them")
        # The ends stay text so that 0.1 is read as 1/10, like the moments.
        ends = (support or "0:1").split(":")
        if len(ends) != 2:
            raise InputError(f"`support=` must be one LOW:HIGH for `moments=`, not {support!r}")
        emit(mb.fit_maxent(values, basis=basis or "raw", support=ends, digits=digits), as_json)
    else:
        raise InputError("give either a FILE or `moments=`, as in: fit --moments 0.5,0.3")
