"""The `evaluate` and `plan` commands."""

from typing import Annotated

from typer import Option

from momentbounds.cli.output import JsonOption, LatexOption, emit, emit_latex
from momentbounds.core.errors import InputError

_LIMIT = "or Definition 3.2's for m <= 4"

Order = Annotated[int, Option("--m", help="Highest moment order.")]
Columns = Annotated[int, Option("--d", help="Number of columns.")]
VcDimension = Annotated[int, Option("--vc", help="VC dimension of the classifiers.")]
Delta = Annotated[float, Option("--delta", help="Probability that the bound fails.")]
LogLimit = Annotated[
    float | None, Option("--c", help="Limit on sup|log p|.", show_default=f"5, {_LIMIT}")
]
DerivativeLimit = Annotated[
    float | None,
    Option(
        "--c-r",
        help="Limit on the L2 norm of the r-th derivative of log p.",
        show_default=f"10, {_LIMIT}",
    ),
]
DerivativeOrder = Annotated[
    int | None, Option("--r", help="Order of that derivative.", show_default="m")
]


def evaluate(
    m: Order,
    k: Annotated[float, Option("--k", help="Rows in each sample, such as 6.3e9.")],
    d: Columns = 5,
    vc: VcDimension = 6,
    delta: Delta = 0.2,
    c: LogLimit = None,
    c_r: DerivativeLimit = None,
    r: DerivativeOrder = None,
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
    """Give the thesis's learning bound, term by term.

    This is Theorem 3.2, in four variants. Its worked example is: evaluate --m 5 --k 6.3e9
    """
    if variant is not None and not latex:
        raise InputError("`variant=` chooses what `latex=` prints; add `latex=`")
    from momentbounds.learning_bound.evaluation import evaluate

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


def plan(
    m: Order,
    slack: Annotated[float, Option(help="The most that the terms in k may add to the risk.")],
    d: Columns = 5,
    vc: VcDimension = 6,
    delta: Delta = 0.2,
    c: LogLimit = None,
    c_r: DerivativeLimit = None,
    r: DerivativeOrder = None,
    as_json: JsonOption = False,
) -> None:
    """Find how many rows the learning bound needs for a slack."""
    from momentbounds.learning_bound.plan import plan

    emit(plan(m=m, slack=slack, d=d, vc=vc, delta=delta, c=c, c_r=c_r, r=r), as_json)
