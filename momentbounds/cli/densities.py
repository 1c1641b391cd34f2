"""The commands about tables and densities: sketch, fit, distances, check and worst-case."""

import os
import warnings
from dataclasses import replace
from typing import Annotated, Any

from typer import Argument, Exit

import momentbounds as mb
from momentbounds.cli.options import (
    ASSUMPTIONS,
    DELTA,
    EPSILON,
    JSON,
    NUMBERS,
    OUTPUT,
    PLOT,
    READING,
    SEED,
    SUPPORT,
    TABLE_FILE,
    Flag,
    K,
    M,
    emit,
    flags,
    plot_saver,
    renamed,
    with_flags,
)
from momentbounds.core.errors import InputError
from momentbounds.core.result import printable

_SIDE = Argument(
    help=f'{TABLE_FILE}, a sketch, or a SciPy distribution such as "beta(2, 5)".',
    show_default=False,
)
_RANGE_OF_FILES = SUPPORT.adding("For files the default is their minimum and maximum.")


@flags(
    OUTPUT.adding("The sketch is saved as JSON."),
    Flag("--m N", int, "Keep moments to order 2m. Default: 5."),
    SUPPORT.adding("It is mapped linearly. Without it, a first pass fits a quantile map."),
    Flag("--like SKETCH", str, "Reuse this sketch's map, columns and m."),
    SEED,
    Flag("--scheduler ADDRESS", str, "Let this Dask cluster's workers read the files."),
    JSON,
    *READING,
)
def sketch(
    files: Annotated[list[str], Argument(help="Tables to summarise, or sketches to merge.")],
    output: str | None = None,
    as_json: bool = False,
    **options: Any,
) -> None:
    """Save tables' moments in a small file, or merge such files."""
    from momentbounds.moments.sketch import check_output

    if output is not None:
        check_output(output, options.get("like"), files)
    with warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Matched by position")  # The report says so too.
        result = mb.sketch(*files, **options)
    if output is not None:
        result.save(output)
    emit(result, as_json)
    if not as_json:
        saved = "Nothing was saved: add -o OUT." if output is None else f"Saved {output}."
        print("", printable(saved), sep="\n")


@flags(
    Flag(
        "--moments A,B",
        str,
        "Moments of order 1 to m, read exactly: 0.5,1/3. By order: 1=0.5,3=0.2. "
        "By the exponents of two or three columns: 1:0=0.5,0:1=0.5,1:1=0.3.",
    ),
    Flag("--errors A,B", str, "How far --moments may be off: one number, or one for each."),
    Flag(
        "--basis NAME",
        str,
        "What --moments are: raw (default), central (mean first), standard or legendre.",
    ),
    Flag("--digits N", int, "Refine a fit to --moments to 16 to 200 digits."),
    Flag("--m N", int, "How many moments of a file to fit. Default: 5."),
    Flag("--cross", bool, "Fit two or three columns of a file jointly, up to total degree --m."),
    SUPPORT.adding("An end may be inf. Default: 0:1, or for a file each column's range."),
    PLOT,
    JSON,
    *READING,
)
def fit(
    file: Annotated[str | None, Argument(help=f"{TABLE_FILE} or a sketch.")] = None,
    plot: str | None = None,
    as_json: bool = False,
    **options: Any,
) -> None:
    """Fit maximum-entropy densities to a table, a sketch or moments."""
    save_plot = plot_saver(plot, file)
    if (file is not None) == ("moments" in options):
        raise InputError("give either a FILE or `moments=`, as in: fit --moments 0.5,0.3")
    result = _fit_moments(**options) if file is None else _fit_file(file, **options)
    save_plot(result)
    emit(result, as_json)


def _fit_file(file: str, **options: Any) -> Any:
    if NUMBERS.fullmatch(file) and not os.path.exists(file):
        raise InputError(f"there is no file {file}; to fit moments, write: fit --moments {file}")
    if options.keys() & {"basis", "errors", "digits"}:
        raise InputError(
            "`basis=`, `errors=` and `digits=` go with `moments=`; omit them for a file"
        )
    return mb.fit(file, **options)


def _fit_moments(moments: str, m: int | None = None, errors: Any = None, **options: Any) -> Any:
    from momentbounds.moments.known import parse_moments

    values = parse_moments(moments, "moments")
    if m not in (None, len(values)):
        raise InputError(f"`m=` is {m} but `moments=` has {len(values)}; omit `m=`")
    if options.keys() - {"basis", "support", "digits"}:
        raise InputError(
            "`cross=` and options for reading a file do not go with `moments=`; omit them"
        )
    if errors and set(errors) & set(",="):
        errors = parse_moments(errors, "errors")
    return mb.fit_maxent(values, errors=errors, **options)


@flags(
    Flag(
        "--metrics A,B",
        list[str],
        "Default: kolmogorov, discrepancy, levy, prokhorov, wasserstein, tv, hellinger, "
        "separation, kl, chi2, zolotarev, moment, cmd, mmd, coral. Also: polynomial, "
        "central-polynomial.",
        lambda lists: " ".join(lists).replace(",", " ").split(),
    ),
    M.adding("It is for moment, cmd and the fits. Default: 5."),
    _RANGE_OF_FILES,
    Flag("--density NAME", str, "Density model of a sample: maxent (default), histogram or atoms."),
    Flag("--bins N", int, "Cells of a histogram. Default: 20."),
    Flag("--kernel NAME", str, "Kernel of mmd: gaussian (default), linear or polynomial."),
    Flag("--bandwidth X", float, "Of the Gaussian kernel. Default: the pooled spread."),
    Flag("--degree N", int, "Of the polynomial kernel and metrics. Default: 2."),
    Flag("--cross-moments", bool, "Include products of columns in cmd."),
    JSON,
    *READING,
)
def distances(
    source: Annotated[str, _SIDE],
    target: Annotated[str, _SIDE],
    as_json: bool = False,
    **options: Any,
) -> None:
    """Measure distances between tables, sketches or distributions.

    A distribution may also be discrete, such as "poisson(3)".
    """
    result = mb.distances(source, target, **options)
    if not result.distances:
        raise InputError(next(iter(result.skipped.values())))
    reasons = {name: with_flags(reason) for name, reason in result.skipped.items()}
    emit(replace(result, skipped=reasons), as_json)


@flags(
    M.adding("Default: 5."),
    _RANGE_OF_FILES,
    EPSILON.adding("Default: the measured gap."),
    K.adding("They are drawn from each distribution. Default: 1e14."),
    DELTA.adding("It is for the bounds on the risk. Default: 0.2."),
    SEED,
    Flag("--sweep N", int, "Check N random pairs instead."),
    PLOT,
    JSON,
    *READING,
)
def check(
    source: Annotated[str | None, _SIDE] = None,
    target: Annotated[str | None, _SIDE] = None,
    sweep: int | None = None,
    plot: str | None = None,
    as_json: bool = False,
    **options: Any,
) -> None:
    """Set the theorems beside the measured gaps. Exit status 1 if one is violated."""
    if sweep is None and target is None:
        raise InputError("check needs a SOURCE and a TARGET, or `sweep=` with a number of pairs")
    if sweep is not None and (source is not None or options.keys() - {"m", "seed"}):
        raise InputError("`sweep=` draws its own pairs; give it only `m=`, `seed=` and `plot=`")
    save_plot = plot_saver(plot, source, target)
    result: mb.Check | mb.Sweep
    if sweep is None:
        result = mb.check(source, target, **options)
    else:
        with renamed("pairs", "sweep"):
            result = mb.sweep(sweep, **options)
    save_plot(result)
    emit(result, as_json)
    if result.violated:
        raise Exit(1)


@flags(
    *ASSUMPTIONS,
    SEED,
    Flag("--effort X", float, "Multiplies the number of pairs tried. Default: 1."),
    PLOT,
    JSON,
)
def worst_case(
    bounded: Annotated[
        str, Argument(metavar="A", help="The metric to bound, or a statement such as s11.")
    ],
    by: Annotated[
        str | None, Argument(metavar="B", help="The metric that is known, such as kl.")
    ] = None,
    plot: str | None = None,
    as_json: bool = False,
    **options: Any,
) -> None:
    """Search for the pair that comes closest to a bound.

    The bound is the one that `chain A B` prints, and `chain --help` lists the metrics. The exit
    status is 1 if a pair violates it.
    """
    save_plot = plot_saver(plot)
    result = mb.worst_case(bounded, by, **options)
    save_plot(result)
    emit(result, as_json)
    if result.refuted:
        raise Exit(1)
