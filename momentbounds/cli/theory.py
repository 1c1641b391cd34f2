"""The commands about the papers: evaluate, plan, show, errata, derive, chain, figure."""

import re
from fractions import Fraction
from functools import partial
from typing import Annotated, Any

from typer import Argument, Exit

import momentbounds as mb
from momentbounds.cli.options import (
    ASSUMPTIONS,
    C_R,
    D_R,
    DELTA,
    EPSILON,
    JSON,
    LATEX,
    OUTPUT,
    PLOT,
    TAU,
    C,
    D,
    Flag,
    K,
    M,
    R,
    emit,
    emit_latex,
    flags,
    interval,
    plot_saver,
)
from momentbounds.core.errors import InputError
from momentbounds.core.result import Paragraph, Result, printable, to_text
from momentbounds.core.validate import one_of

_SETTING = (
    D.adding("Default: 5."),
    Flag("--vc N", int, "VC dimension of the classifiers. Default: 6."),
    DELTA.adding("Default: 0.2."),
    C.adding("Default: 5, or Definition 3.2's for m <= 4."),
    C_R.adding("Default: 10, or Definition 3.2's for m <= 4."),
    R,
    TAU,
)


@flags(
    M,
    K,
    *_SETTING,
    Flag("--source-risk X", float, "Risk on the source sample."),
    Flag("--gap X", float, "l1 norm of the difference of the samples' Legendre moments."),
    Flag("--gap-l2 X", float, "Its l2 norm, which S4 and S13 use."),
    Flag("--cmd X", float, "The samples' CMD, in place of the norms."),
    EPSILON,
    Flag("--lambda-star X", float, "Least sum of source and target risk in the class."),
    LATEX,
    Flag("--variant NAME", str, "With --latex: only this one, such as worked-example or s13."),
    JSON,
)
def evaluate(
    m: int,
    k: float,
    latex: bool = False,
    variant: str | None = None,
    as_json: bool = False,
    **options: Any,
) -> None:
    """Give the thesis's learning bound, term by term.

    This is Theorem 3.2, in five variants. Its worked example is: evaluate --m 5 --k 6.3e9
    """
    if variant is not None and not latex:
        raise InputError("`variant=` chooses what `latex=` prints; add `latex=`")
    result = mb.evaluate(m=m, k=k, **options)
    if latex:
        emit_latex(result.latex(variant and variant.lower().replace("-", "_")), as_json)
    else:
        emit(result, as_json)


@flags(
    M.adding("Default: the one that needs the fewest rows."),
    Flag("--slack X", float, "The most that sampling, and smoothness in S13, may add to the risk."),
    Flag("--l1 X", float, "Or the L1 distance that equal moments are to force."),
    *_SETTING,
    D_R.adding("It goes with --l1."),
    PLOT,
    JSON,
)
def plan(plot: str | None = None, as_json: bool = False, **options: Any) -> None:
    """Find how many moments and rows a slack or a distance takes.

    Without --m, r stays fixed: give --r with --c-r or --d-r, or it is 5.
    """
    save = plot_saver(plot)
    result = mb.plan(**options)
    save(result)
    emit(result, as_json)


@flags(
    Flag("--search WORDS", str, "List only the statements that mention these words."),
    Flag("--set NAME=VALUE", list[str], "Give a parameter. Write a list as 1,2,3."),
    Flag("--solve NAME", str, "Find the parameter that meets a goal."),
    Flag("--target X", float, "The goal for the whole bound."),
    Flag("--slack X", float, "Or the goal for its sampling terms."),
    Flag("--best NAME", str, "Find the parameter that makes the bound tightest."),
    Flag("--goal NAME", str, "With --best: compare the value (the default) or the slack."),
    Flag(
        "--within LOW:HIGH",
        str,
        "With --best: search only this range.",
        partial(interval, option="within"),
    ),
    LATEX,
    JSON,
)
def show(
    name: Annotated[str | None, Argument(help="A statement, such as s11, or a word.")] = None,
    search: str | None = None,
    solve: str | None = None,
    best: str | None = None,
    latex: bool = False,
    as_json: bool = False,
    **options: Any,
) -> None:
    """List, search, show, evaluate, invert or minimise statements."""
    assignments = options.pop("set", [])
    if best is not None and solve is not None:
        raise InputError("give `solve=` or `best=`, not both")
    if best is None and options.keys() & {"goal", "within"}:
        raise InputError("`goal=` and `within=` need `best=`, the parameter to choose")
    listing = not (assignments or solve or best or latex)
    if name is not None and search is not None:
        raise InputError("name a statement or give `search=`, not both")
    if name is None and not listing:
        raise InputError("name a statement first; `momentbounds show` lists them")
    if solve is None and options.keys() & {"target", "slack"}:
        raise InputError("a goal needs `solve=`, the parameter to find")
    from momentbounds.symbolic.catalogue import related
    from momentbounds.symbolic.typeset import document

    if name is None:
        emit(mb.statements(search), as_json)
        return
    try:
        record = mb.statement(name)
    except InputError:
        if not (listing and name.strip() and (found := mb.statements(name)).subjects):
            raise
        emit(found, as_json)
        return
    values = _values(assignments, record)
    result: Result
    try:
        if solve is not None:
            solution = record.solve(solve.replace("-", "_"), **options, **values)
            result, bound = solution, solution.bound
        elif best is not None:
            optimum = record.best(best.replace("-", "_"), **options, **values)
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
        emit_latex(document(record, bound), as_json)
    else:
        emit(result, as_json)
        if result is record and not as_json and (others := related(record)):
            print(to_text([Paragraph(f"See also: {', '.join(others)}.")]))


def _values(assignments: list[str], record: "mb.Statement") -> dict[str, Any]:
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


@flags(JSON)
def errata(
    names: Annotated[list[str] | None, Argument(help="Only these findings, such as W1 G2.")] = None,
    as_json: bool = False,
) -> None:
    """List the papers' errors, and recompute the evidence for each."""
    emit(mb.recompute_errata(*names or []), as_json)


@flags(M.adding("The results are worked out at it."), LATEX, JSON)
def derive(
    name: Annotated[
        str,
        Argument(
            help="legendre-sums, constant-c, sample-size, levy-chain, cmd-constant, "
            "legendre-tail or number-of-moments."
        ),
    ],
    m: int | None = None,
    latex: bool = False,
    as_json: bool = False,
) -> None:
    """Derive a constant or the number of moments, step by step. Exits with 1 if a check fails."""
    derived = mb.derive(name, m=m)
    if latex:
        emit_latex(derived.latex(), as_json)
    else:
        emit(derived, as_json)
    if not derived.verified:
        raise Exit(1)


@flags(Flag("--value X", float, "An upper limit on B."), *ASSUMPTIONS, LATEX, JSON)
def chain(
    bounded: Annotated[str, Argument(metavar="A", help="The metric to bound, such as cmd.")],
    by: Annotated[str, Argument(metavar="B", help="The metric that is known, such as levy.")],
    latex: bool = False,
    as_json: bool = False,
    **options: Any,
) -> None:
    """Bound the metric A in terms of the metric B.

    The metrics are moment, cmd, kolmogorov, levy, zolotarev, discrepancy, prokhorov, wasserstein,
    tv, hellinger, separation, kl and chi2.
    """
    result = mb.chain(bounded, by, **options)
    if latex:
        emit_latex(result.document(), as_json)
    else:
        emit(result, as_json)


@flags(
    OUTPUT.adding("An .svg, .pdf or .png file; for relations also .tex (TikZ); for all, a folder."),
    Flag("--variant NAME", str, "For relations: ours (default), full, classical, moment or cmd."),
    Flag("--metrics A,B", str, "For relations: only these metrics, such as tv,kl."),
)
def figure(
    name: Annotated[
        str,
        Argument(
            help="Which figure: relations, rows-needed, bound-vs-gap, maxent-fits, "
            "bracket-bands, over-penalisation or all."
        ),
    ],
    output: str,
    variant: str | None = None,
    metrics: str | None = None,
) -> None:
    """Draw figures of the bounds, the fits and the metrics."""
    from momentbounds.plots.gallery import write_figure, write_figures

    if name != "all":
        chosen = None if metrics is None else [each.strip() for each in metrics.split(",")]
        write_figure(name, output, variant, chosen)
        print(f"Saved {printable(output)}.")
    elif variant is None and metrics is None:
        print(*write_figures(output), sep="\n")
    else:
        raise InputError("all draws every variant in full; leave out `variant=` and `metrics=`")
