"""The commands about the papers: evaluate, plan, show, errata, derive, chain, figure."""

import re
from fractions import Fraction
from typing import TYPE_CHECKING, Annotated, Any

import typer
from typer import Argument, Exit, Option

from momentbounds.cli.options import JsonOption, LatexOption, emit, emit_latex, parse_support
from momentbounds.core.errors import InputError
from momentbounds.core.result import Paragraph, Result, printable, to_text
from momentbounds.core.validate import one_of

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
    from momentbounds.theory.learning_bound import evaluate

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
    from momentbounds.theory.learning_bound import plan

    emit(plan(m=m, slack=slack, d=d, vc=vc, delta=delta, c=c, c_r=c_r, r=r), as_json)


if TYPE_CHECKING:
    from momentbounds.symbolic.statement import Statement


def show(
    name: Annotated[str | None, Argument(help="A statement, such as theorem-2.7.")] = None,
    assignments: Annotated[
        list[str] | None,
        Option("--set", metavar="NAME=VALUE", help="Give a parameter. Write a list as 1,2,3."),
    ] = None,
    unknown: Annotated[
        str | None, Option("--solve", metavar="NAME", help="Find the parameter that meets a goal.")
    ] = None,
    target: Annotated[float | None, Option(help="The goal for the whole bound.")] = None,
    slack: Annotated[float | None, Option(help="Or the goal for its sampling terms.")] = None,
    latex: LatexOption = False,
    as_json: JsonOption = False,
    best: Annotated[
        str | None, Option(metavar="NAME", help="Find the parameter that makes the bound tightest.")
    ] = None,
    goal: Annotated[
        str | None, Option(help="With --best: compare the value (the default) or the slack.")
    ] = None,
    within: Annotated[
        str | None, Option(metavar="LOW:HIGH", help="With --best: search only this range.")
    ] = None,
) -> None:
    """List, show, evaluate, invert or minimise statements."""
    if best is not None and unknown is not None:
        raise InputError("give `solve=` or `best=`, not both")
    if best is None and (goal, within) != (None, None):
        raise InputError("`goal=` and `within=` need `best=`, the parameter to choose")
    if name is None and (assignments or unknown or best or latex):
        raise InputError("name a statement first; `momentbounds show` lists them")
    if unknown is None and (target, slack) != (None, None):
        raise InputError("a goal needs `solve=`, the parameter to find")
    from momentbounds.symbolic.catalogue import related, statement, statements
    from momentbounds.symbolic.typeset import heading, remarks

    if name is None:
        emit(statements(), as_json)
        return
    record = statement(name)
    values = _values(assignments or [], record)
    result: Result
    try:
        if unknown is not None:
            solution = record.solve(unknown.replace("-", "_"), target=target, slack=slack, **values)
            result, bound = solution, solution.bound
        elif best is not None:
            search: dict[str, Any] = {"goal": goal or "value", "within": _range(within)}
            optimum = record.best(best.replace("-", "_"), **search, **values)
            result, bound = optimum, optimum.bound
        elif values:
            result = bound = record.evaluate(**values)
        else:
            result, bound = record, None
    except InputError as error:
        # A statement's parameters are not flags of their own.
        message = re.sub(r"`(?!target=|slack=|within=|goal=)(\w+)=`", r"--set \1", str(error))
        raise InputError(message) from None
    if latex:
        forms = [record.latex()] if bound is None else [record.latex(), bound.latex]
        notes = [heading(record), *remarks(record)]
        lines = [*(f"% {note}" for note in notes), *(f"\\[\n{form}\n\\]" for form in forms)]
        emit_latex("\n".join(lines), as_json)
    else:
        emit(result, as_json)
        if result is record and not as_json and (others := related(record)):
            print(to_text([Paragraph(f"See also: {', '.join(others)}.")]))


def _range(text: str | None) -> tuple[float, float] | None:
    if text is None:
        return None
    try:
        low, high = map(float, text.split(":"))
    except ValueError:
        raise InputError(f"`within=` takes LOW:HIGH, not {text!r}") from None
    return low, high


def _values(assignments: list[str], record: "Statement") -> dict[str, Any]:
    values: dict[str, Any] = {}
    for assignment in assignments:
        name, _, text = assignment.partition("=")
        name = one_of(
            f"parameter of {record.name}:", name.strip().replace("-", "_"), record.parameters
        )
        try:
            entries = text.split(",") if record.parameters[name].listed else [text]
            numbers = [Fraction(entry) if "/" in entry else float(entry) for entry in entries]
        except (ValueError, ZeroDivisionError):
            raise InputError(f"`set=` takes {name}=NUMBER, not {assignment!r}") from None
        if name in values:
            raise InputError(f"{name} is set twice; keep one")
        values[name] = numbers if record.parameters[name].listed else numbers[0]
    return values


def errata(
    names: Annotated[list[str] | None, Argument(help="Only these findings, such as W1 G2.")] = None,
    as_json: JsonOption = False,
) -> None:
    """List the papers' errors, and recompute the evidence for each."""
    from momentbounds.theory.errata.catalogue import recompute_errata

    emit(recompute_errata(*names or []), as_json)


def derive(
    name: Annotated[
        str,
        Argument(
            metavar="NAME",
            help="legendre-sums, constant-c, sample-size, levy-chain or cmd-constant.",
        ),
    ],
    m: Annotated[int | None, Option("--m", help="Work out the results at this order.")] = None,
    latex: LatexOption = False,
    as_json: JsonOption = False,
) -> None:
    """Derive one of the thesis's constants, step by step. Exits with 1 if a check fails."""
    from momentbounds.theory.derivations import derive

    derived = derive(name, m=m)
    if latex:
        emit_latex(derived.latex(), as_json)
    else:
        emit(derived, as_json)
    if not derived.verified:
        raise Exit(1)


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
    from momentbounds.theory.chains import chain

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


def figure(
    name: Annotated[
        str,
        typer.Argument(
            help="Which figure: relations, rows-needed, bound-vs-gap, maxent-fits, "
            "bracket-bands, over-penalisation or all."
        ),
    ],
    output: Annotated[
        str,
        typer.Option(
            "--output",
            "-o",
            metavar="PATH",
            help="An .svg, .pdf or .png file; for relations also .tex (TikZ); for all, a folder.",
        ),
    ],
    variant: Annotated[
        str | None,
        typer.Option(help="For relations: classical, moment, cmd or ours (default)."),
    ] = None,
    metrics: Annotated[
        str | None,
        typer.Option(metavar="A,B,...", help="For relations: only these metrics, such as tv,kl."),
    ] = None,
) -> None:
    """Draw figures of the bounds, the fits and the metrics."""
    from momentbounds.plots.drawing import write_figure, write_figures

    if name != "all":
        chosen = None if metrics is None else [each.strip() for each in metrics.split(",")]
        write_figure(name, output, variant, chosen)
        typer.echo(f"Saved {printable(output)}.")
    elif variant is None and metrics is None:
        typer.echo("\n".join(map(str, write_figures(output))))
    else:
        raise InputError("all draws every variant in full; leave out `variant=` and `metrics=`")
