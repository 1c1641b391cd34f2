"""The `fit` command."""

import os
import re
from itertools import pairwise
from typing import Annotated, Any, Unpack

import typer

import momentbounds as mb
from momentbounds.cli.output import JsonOption, emit, plot_saver
from momentbounds.cli.reading import (
    NUMBERS,
    TABLE_FILE,
    ReadKeywords,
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
        typer.Option(
            metavar="A,B",
            help="Moments of order 1 to m, read exactly: 0.5,1/3. By order: 1=0.5,3=0.2. "
            "By the exponents of two or three columns: 1:0=0.5,0:1=0.5,1:1=0.3.",
        ),
    ] = None,
    errors: Annotated[
        str | None,
        typer.Option(
            metavar="A,B", help="How far --moments may be off: one number, or one for each."
        ),
    ] = None,
    m: Annotated[
        int | None, typer.Option("--m", help="How many moments of a file to fit. Default: 5.")
    ] = None,
    cross: Annotated[
        bool,
        typer.Option(
            "--cross", help="Fit two or three columns of a file jointly, up to total degree --m."
        ),
    ] = False,
    basis: Annotated[
        str | None,
        typer.Option(help="What --moments are: raw (default), central (mean first) or legendre."),
    ] = None,
    support: Annotated[
        str | None,
        typer.Option(
            metavar="LOW:HIGH",
            help="The interval, such as 0:inf, or one per column with commas between. "
            "Default: 0:1, or for a file each column's range.",
        ),
    ] = None,
    digits: Annotated[
        int | None, typer.Option(help="Refine a fit to --moments to 16 to 200 digits.")
    ] = None,
    plot: Annotated[
        str | None,
        typer.Option(metavar="PATH", help="Draw the fit to an .svg, .pdf or .png file."),
    ] = None,
    as_json: JsonOption = False,
    **reading: Unpack[ReadKeywords],
) -> None:
    """Fit maximum-entropy densities to a table, a sketch or moments."""
    save_plot = plot_saver(plot, file)
    result: Any
    if file is not None and moments is None:
        if NUMBERS.fullmatch(file) and not os.path.exists(file):
            raise InputError(
                f"there is no file {file}; to fit moments, write: fit --moments {file}"
            )
        if basis is not None or digits is not None or errors is not None:
            raise InputError(
                "`basis=`, `errors=` and `digits=` go with `moments=`; omit them for a file"
            )
        order: dict[str, Any] = {} if m is None else {"m": m}
        result = mb.fit(file, support=parse_support(support), cross=cross, **order, **reading)
    elif moments is not None and file is None:
        values = _listed("moments", moments)
        if m not in (None, len(values)):
            raise InputError(f"`m=` is {m} but `moments=` has {len(values)}; omit `m=`")
        if cross or ReadOptions(**reading) != ReadOptions():
            raise InputError(
                "`cross=` and options for reading a file do not go with `moments=`; omit them"
            )
        result = mb.fit_maxent(
            values,
            basis=basis or "raw",
            support=_exact_ends(support or "0:1"),
            errors=_listed("errors", errors) if errors and set(errors) & set(",=") else errors,
            digits=digits,
        )
    else:
        raise InputError("give either a FILE or `moments=`, as in: fit --moments 0.5,0.3")
    save_plot(result)
    emit(result, as_json)


def split_numbers(option: str, text: str) -> list[str]:
    """The entries of a list. One such as 01 is no number, but the rest of 0,01 or 1,000."""
    entries = text.split(",")
    for before, entry in pairwise(entries):
        if re.match(r"\s*0\d", entry):
            raise InputError(
                f"in `{option}=`, commas separate numbers, so {before[-20:]},{entry[:20]} is "
                "unclear; write decimals with a point, and thousands without a mark"
            )
    return entries


def _listed(option: str, text: str) -> list[str] | dict[int | tuple[int, ...], str]:
    """Numbers as text, in a list, or by their orders or exponents if each has those before "="."""
    entries = split_numbers(option, text)
    if "=" not in text:
        return entries
    named: dict[int | tuple[int, ...], str] = {}
    for entry in entries:
        name, equals, value = entry.partition("=")
        if not equals or not re.fullmatch(r"\s*\d{1,99}\s*(:\s*\d{1,99}\s*)*", name):
            raise InputError(
                f"in `{option}=`, name the order of every number or of none, as in 1=0.5,3=0.2 or "
                f"1:0=0.5,1:1=0.3; got {entry[:40]!r}"
            )
        key = tuple(map(int, name.split(":"))) if ":" in name else int(name)
        if key in named:
            raise InputError(f"`{option}=` gives {name.strip()} twice")
        named[key] = value
    return named


def _exact_ends(support: str) -> list[str] | list[list[str]]:
    """The ends stay text so that 0.1 is read as 1/10, like the moments."""
    intervals = [interval.split(":") for interval in support.split(",")]
    if any(len(ends) != 2 for ends in intervals):
        raise InputError(f"`support=` must be LOW:HIGH, or one per column, not {support!r}")
    return intervals[0] if len(intervals) == 1 else intervals
