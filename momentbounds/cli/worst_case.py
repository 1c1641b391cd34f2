"""momentbounds worst-case"""

from typing import Annotated

from typer import Argument, Exit, Option

from momentbounds.cli.output import JsonOption, emit, plot_saver
from momentbounds.cli.reading import parse_support
from momentbounds.core.errors import InputError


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
    from momentbounds.tightness.entry import worst_case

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
