"""momentbounds evaluate"""

from typing import Annotated

from typer import Option

from momentbounds.cli import setting
from momentbounds.cli.output import JsonOption, LatexOption, emit, emit_latex
from momentbounds.core.errors import InputError


def evaluate(
    m: setting.Order,
    k: Annotated[float, Option("--k", help="Rows in each sample, such as 6.3e9.")],
    d: setting.Columns = 5,
    vc: setting.VcDimension = 6,
    delta: setting.Delta = 0.2,
    c: setting.LogLimit = None,
    c_r: setting.DerivativeLimit = None,
    r: setting.DerivativeOrder = None,
    source_risk: Annotated[float | None, Option(help="Risk on the source sample.")] = None,
    gap: Annotated[
        float | None, Option(help="l1 norm of the difference of the samples' Legendre moments.")
    ] = None,
    gap_l2: Annotated[float | None, Option(help="Its l2 norm, which S4 uses.")] = None,
    cmd: Annotated[float | None, Option(help="The samples' CMD, in place of the norms.")] = None,
    epsilon: Annotated[float | None, Option(help="Limit on each entropy gap, in nats.")] = None,
    lambda_star: Annotated[
        float | None, Option(help="Least sum of source and target risk in the class.")
    ] = None,
    latex: LatexOption = False,
    variant: Annotated[
        str | None,
        Option(help="With --latex: only as-stated, worked-example, sharper-repair or s4."),
    ] = None,
    as_json: JsonOption = False,
) -> None:
    """Theorem 3.2 term by term, in four variants."""
    if variant is not None and not latex:
        raise InputError("`variant=` chooses what `latex=` prints; add `latex=`")
    from momentbounds.guarantees.evaluate import evaluate

    result = evaluate(
        m=m,
        k=k,
        d=d,
        vc=vc,
        delta=delta,
        c=c,
        c_r=c_r,
        r=r,
        source_risk=source_risk,
        gap=gap,
        gap_l2=gap_l2,
        cmd=cmd,
        epsilon=epsilon,
        lambda_star=lambda_star,
    )
    if latex:
        emit_latex(result.latex(variant and variant.lower().replace("-", "_")), as_json)
    else:
        emit(result, as_json)
