"""The commands about tables and densities: sketch, fit, distances, check and worst-case."""

import os
import re
from dataclasses import replace
from itertools import pairwise
from typing import Annotated, Any, Unpack

import typer
from typer import Argument, Exit, Option

import momentbounds as mb
from momentbounds.cli.options import (
    NUMBERS,
    TABLE_FILE,
    JsonOption,
    ReadKeywords,
    SupportOption,
    emit,
    parse_support,
    plot_saver,
    renamed,
    with_flags,
    with_reading,
)
from momentbounds.core.errors import InputError
from momentbounds.core.result import printable
from momentbounds.tables.options import ReadOptions


@with_reading
def sketch(
    files: Annotated[list[str], typer.Argument(help="Tables to summarise, or sketches to merge.")],
    output: Annotated[
        str | None,
        typer.Option("--output", "-o", metavar="OUT", help="Save the sketch, as JSON."),
    ] = None,
    m: Annotated[int | None, typer.Option(help="Keep moments to order 2m. Default: 5.")] = None,
    support: Annotated[
        str | None,
        typer.Option(
            metavar="LOW:HIGH",
            help="Map this interval linearly, or one per column with commas between. "
            "Default: a first pass fits a quantile map.",
        ),
    ] = None,
    like: Annotated[
        str | None, typer.Option(metavar="SKETCH", help="Reuse this sketch's map, columns and m.")
    ] = None,
    seed: Annotated[int, typer.Option(help="Chooses the pilot rows of a quantile map.")] = 0,
    scheduler: Annotated[
        str | None,
        typer.Option(metavar="ADDRESS", help="Let this Dask cluster's workers read the files."),
    ] = None,
    as_json: JsonOption = False,
    **reading: Unpack[ReadKeywords],
) -> None:
    """Save tables' moments in a small file, or merge such files."""
    supports = parse_support(support)

    from momentbounds.moments.sketch import check_output
    from momentbounds.moments.sketching import sketch_with_notes

    if output is not None:
        check_output(output, like, files)
    options = ReadOptions(**reading)
    result, _ = sketch_with_notes(files, m, supports, like, seed, scheduler, options)
    if output is not None:
        result.save(output)
    emit(result, as_json)
    if not as_json:
        saved = "Nothing was saved: add -o OUT." if output is None else f"Saved {output}."
        print("", printable(saved), sep="\n")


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


_K, _DELTA = 1e14, 0.2
_CHECK_SIDE = f'{TABLE_FILE}, a sketch, or a SciPy distribution such as "beta(2, 5)".'


@with_reading
def check(
    source: Annotated[str | None, typer.Argument(help=_CHECK_SIDE, show_default=False)] = None,
    target: Annotated[str | None, typer.Argument(help=_CHECK_SIDE, show_default=False)] = None,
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


def worst_case(
    bounded: Annotated[
        str, Argument(metavar="A", help="The metric to bound, or a statement such as s1.")
    ],
    by: Annotated[
        str | None, Argument(metavar="B", help="The metric that is known, such as kl.")
    ] = None,
    support: Annotated[
        str | None, Option(metavar="LOW:HIGH", help="Every column lies in this interval.")
    ] = None,
    d: Annotated[int | None, Option("--d", help="Number of columns; 1 with --support.")] = None,
    line: Annotated[bool, Option("--line", help="The space is the real line.")] = False,
    diameter: Annotated[float | None, Option(help="Diameter of the space.")] = None,
    min_distance: Annotated[
        float | None, Option(help="The space is finite, with points at least this far apart.")
    ] = None,
    countable: Annotated[bool, Option("--countable", help="The space is countable.")] = False,
    dominated: Annotated[bool, Option("--dominated", help="p is dominated by q.")] = False,
    density_bound: Annotated[float | None, Option(help="Limit on the density q.")] = None,
    m: Annotated[int | None, Option("--m", help="Highest moment order.")] = None,
    in_class: Annotated[bool, Option("--in-class", help="p and q meet (A1)-(A4).")] = False,
    epsilon: Annotated[float | None, Option(help="Limit on each entropy gap, in nats.")] = None,
    c: Annotated[float | None, Option("--c", help="Limit on sup|log p|.")] = None,
    c_r: Annotated[
        float | None, Option(help="Limit on the L2 norm of the m-th derivative of log p.")
    ] = None,
    c_z: Annotated[float | None, Option(help="A value for Theorem 2.5's unknown C_Z.")] = None,
    via: Annotated[
        str | None, Option(help="Only chains that use this source, such as 'Corollary 4.1'.")
    ] = None,
    seed: Annotated[int, Option(help="The same seed gives the same pair.")] = 0,
    effort: Annotated[float, Option(help="Multiplies the number of pairs tried.")] = 1,
    plot: Annotated[
        str | None, Option(metavar="PATH", help="Draw the pair and the bound: .png, .svg or .pdf.")
    ] = None,
    as_json: JsonOption = False,
) -> None:
    """Search for the pair that comes closest to a bound.

    The bound is the one that `chain A B` prints, and `chain --help` lists the metrics. The exit
    status is 1 if a pair violates it.
    """
    interval = parse_support(support)
    if isinstance(interval, list):
        raise InputError("`support=` takes one interval here; give the number of columns as `d=`")
    draw = plot_saver(plot)
    from momentbounds.checks.worst_cases import worst_case

    result = worst_case(
        bounded,
        by,
        seed=seed,
        effort=effort,
        support=interval,
        d=d,
        line=line,
        diameter=diameter,
        min_distance=min_distance,
        countable=countable,
        dominated=dominated,
        density_bound=density_bound,
        m=m,
        in_class=in_class,
        epsilon=epsilon,
        c=c,
        c_r=c_r,
        c_z=c_z,
        via=via,
    )
    draw(result)
    emit(result, as_json)
    if result.refuted:
        raise Exit(1)
