"""momentbounds chain"""

from typing import Annotated

from typer import Argument, Option

from momentbounds.cli.output import JsonOption, LatexOption, emit, emit_latex
from momentbounds.cli.reading import parse_support
from momentbounds.core.errors import InputError


def chain(
    bounded: Annotated[str, Argument(metavar="A", help="The metric to bound, such as cmd.")],
    by: Annotated[str, Argument(metavar="B", help="The metric that is known, such as levy.")],
    value: Annotated[float | None, Option(help="An upper limit on B.")] = None,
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
    latex: LatexOption = False,
    as_json: JsonOption = False,
) -> None:
    """Bound the metric A in terms of the metric B.

    The metrics are moment, cmd, kolmogorov, levy, zolotarev, discrepancy, prokhorov, wasserstein,
    tv, hellinger, separation, kl and chi2.
    """
    interval = parse_support(support)
    if isinstance(interval, list):
        raise InputError("`support=` takes one interval here; give the number of columns as `d=`")
    from momentbounds.chains.entry import chain

    result = chain(
        bounded,
        by,
        value=value,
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
    if latex:
        emit_latex(result.document(), as_json)
    else:
        emit(result, as_json)
