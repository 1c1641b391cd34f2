"""The `bracket` and `verify` commands."""

import json
import os
import re
from collections.abc import Sequence
from typing import TYPE_CHECKING, Annotated, Any

import typer

import momentbounds as mb
from momentbounds.cli.options import (
    HTML,
    JSON,
    LATEX,
    NUMBERS,
    PLOT,
    READING,
    TABLE_FILE,
    Flag,
    emit,
    emit_latex,
    flags,
    page_saver,
    plot_saver,
)
from momentbounds.core.errors import InputError
from momentbounds.core.progress import progress_bar
from momentbounds.core.result import first_few, printable
from momentbounds.core.validate import one_of
from momentbounds.tables.options import ReadOptions

if TYPE_CHECKING:
    from momentbounds.brackets.result import Bracket

_LEVELS = ("0.01", "0.25", "0.5", "0.75", "0.99")
_METRICS = ("kolmogorov", "wasserstein", "levy", "tv")
_MOST_COLUMNS = 40
#: Each flag that asks a question, with its name in `MomentClass`.
_QUESTIONS = {
    "cdf": "cdf",
    "tail": "sf",
    "between": "probability",
    "quantile": "quantile",
    "cvar": "cvar",
    "mean": "mean",
    "excess": "excess",
}
_SYMBOL = re.compile(
    r"(?!(?i:inf|infinity|oo|nan|na|none|null)$)[A-Za-z]+\d*(_[A-Za-z\d]+)?", re.ASCII
)


@flags(
    Flag(
        "--moments A,B",
        list[str],
        "Moments of order 1 to m in place of a file: 0.5,1/3, or by order: 1=0.5,3=0.2. They are "
        "read exactly, so rounded figures need --errors. ? is unknown, and 0:6 or :6 is a range. "
        "Names, here or in a question, give a formula.",
    ),
    Flag(
        "--basis NAME",
        str,
        "What --moments are: raw (default), central (mean first), standard (mean, standard "
        "deviation, skewness, kurtosis) or legendre.",
    ),
    Flag("--errors A,B", str, "How far --moments may be off: one number, or one per moment."),
    Flag("--mode X", str, "With --moments: the distribution has this one mode."),
    Flag("--symmetric", bool, "With --moments: the distribution is symmetric about its mean."),
    Flag(
        "--support LOW:HIGH",
        str,
        "Where the values lie, such as 0:1 or 0:inf. For --moments the default is the whole line, "
        "or for Legendre moments 0:1.",
    ),
    Flag("--column NAME", str, "The column. Default: each that the files share."),
    Flag("--m N", int, "How many moments of a file to use."),
    Flag("--delta P", float, "Bracket a file's population, with this chance of failure per file."),
    Flag("--random", bool, "With --delta: chance chose the rows, in any order."),
    Flag("--cdf X,Y", list[str], "Ask for P(value <= X)."),
    Flag("--tail X,Y", list[str], "Ask for P(value > X)."),
    Flag("--between A:B", list[str], "Ask for P(A <= value <= B)."),
    Flag("--quantile P,Q", list[str], "Ask for the quantiles at these levels."),
    Flag("--cvar P,Q", list[str], "Ask for the mean of the upper 1 - P of the values."),
    Flag("--mean", bool, "Ask for the mean."),
    Flag("--excess K,L", list[str], "Ask for the mean of max(value - K, 0)."),
    Flag(
        "--metrics A,B", list[str], f"Ask for distances between two classes: {', '.join(_METRICS)}."
    ),
    PLOT.adding("It shows the band of CDFs."),
    HTML.adding("It shows the proofs."),
    LATEX.adding("It is the formula."),
    JSON,
    *READING,
)
def bracket(
    files: Annotated[
        list[str] | None,
        typer.Argument(help=f"{TABLE_FILE} or a sketch; two for distances.", show_default=False),
    ] = None,
    moments: Sequence[str] = (),
    support: str | None = None,
    metrics: Sequence[str] = (),
    plot: str | None = None,
    html: str | None = None,
    latex: bool = False,
    as_json: bool = False,
    **options: Any,
) -> None:
    """Bound probabilities, quantiles and distances from moments.

    Both ends of each bracket are proved, and --json includes the proofs. With no question, it gives
    five quantiles of one class, or the Kolmogorov and Wasserstein distances between two.
    """
    from momentbounds.brackets.moment_class import Answers, Subject

    files = files or []
    _check_sources(files, moments)
    questions = [
        (name, item)
        for flag, name in _QUESTIONS.items()
        if (typed := options.pop(flag, None))
        for item in ([""] if typed is True else _items(flag, typed))
    ]
    shape = _taken(options, ("basis", "errors", "mode", "symmetric"), bool(moments), "`moments=`")
    of_file = _taken(options, ("column", "m", "delta", "random"), bool(files), "a file")
    if options and not files:
        raise InputError("options for reading a file do not go with `moments=`; omit them")
    given = _stated_classes(moments, support, shape)
    has_symbols = any(known.has_symbols for _, known in given)
    if latex or has_symbols or any(_SYMBOL.fullmatch(item) for _, item in questions):
        if files or moments[1:] or metrics or plot or html:
            raise InputError(
                "a name in place of a number, or `latex=`, asks for a formula; that takes one "
                "`moments=`, and no file, `metrics=`, `plot=` or `html=`"
            )
        _print_formulas(given[0][1], questions or [("sf", "t")], latex, as_json)
        return
    distances = [one_of("metric", name, _METRICS) for name in _items("metrics", metrics)]
    if len(files) + len(moments) == 2:
        distances = distances or ([] if questions else [*_METRICS[:2]])
    elif distances:
        raise InputError("`metrics=` needs two classes; give a second file or `moments=`")
    else:
        questions = questions or [("quantile", level) for level in _LEVELS]
    save_plot, save_page = plot_saver(plot, *files), page_saver(html, "Brackets", *files)

    columns, notes = _columns(files, of_file.pop("column", None), ReadOptions(**options))
    of_file |= options | {"columns": None, "support": support}
    subjects = []
    steps = len(columns) * (len(questions) * (len(files) + len(given)) + len(distances))
    with progress_bar("Proving", steps, f"of {steps} brackets") as advance:

        def done(found: "Bracket") -> "Bracket":
            advance()
            return found

        for name in columns:
            sides = [
                (str(file), mb.MomentClass.of(file, column=name, **of_file)) for file in files
            ] + given
            for source, known in sides:
                found = [done(_answer(known, *question)) for question in questions]
                subjects.append(Subject(name, source, (known,), found))
            if distances:
                (source, first), (other, second) = sides
                found = [done(first.distance(second, metric)) for metric in distances]
                subjects.append(Subject(name, f"{source} and {other}", (first, second), found))
    if "delta" in of_file and len(columns) > 1:
        notes += ("`delta=` is for each column alone, not for all of them together.",)
    answers = Answers(subjects, notes)
    save_plot(answers)
    save_page(answers)
    emit(answers, as_json)


@flags(JSON)
def verify(
    proofs: Annotated[str, typer.Argument(metavar="FILE", help="The output of bracket --json.")],
    as_json: bool = False,
) -> None:
    """Check the proofs of brackets, apart from the solver.

    It prints each claim in exact numbers, and exits with 0 only if all are proved.
    """
    from momentbounds.brackets import checker

    try:
        with progress_bar("Checking"):
            results = checker.check_file(proofs)
    except ValueError as error:
        raise InputError(str(error)) from None
    if as_json:
        listed = [dict(zip(("proved", "claim", "trusted"), each, strict=True)) for each in results]
        print(json.dumps({"brackets": listed}, indent=2))
    else:
        print(printable(checker.report(results)))
    if not all(proved for proved, _, _ in results):
        raise typer.Exit(1)


def _check_sources(files: Sequence[str], lists: Sequence[str]) -> None:
    if not 1 <= len(files) + len(lists) <= 2:
        raise InputError(
            "give one or two classes, each a FILE or `moments=`, as in: bracket --moments 0.5,0.3"
        )
    for file in files:
        if NUMBERS.fullmatch(file) and not os.path.exists(file):
            raise InputError(f"there is no file {file}; for moments, write: --moments {file}")


def _taken(
    options: dict[str, Any], names: Sequence[str], apply: bool, needs: str
) -> dict[str, Any]:
    """Removes these options. They are refused unless they apply."""
    taken = {name: options.pop(name) for name in names if name in options}
    if taken and not apply:
        raise InputError(f"`{next(iter(taken))}=` goes with {needs}; omit it")
    return taken


def _items(option: str, lists: Sequence[str]) -> list[str]:
    from momentbounds.moments.known import split_list

    return [item for each in lists for item in split_list(each, option)]


def _term(text: str) -> Any:
    """A name becomes a symbol, and is never evaluated. Anything else stays text."""
    import sympy

    return sympy.Symbol(text.strip()) if _SYMBOL.fullmatch(text.strip()) else text


def _stated_classes(
    lists: Sequence[str], support: str | None, shape: dict[str, Any]
) -> list[tuple[str, "mb.MomentClass"]]:
    from momentbounds.moments.known import parse_moments

    if set(shape.get("errors", "")) & set(",="):
        shape["errors"] = parse_moments(shape["errors"], "errors")
    ends: Any = support
    if support and any(_SYMBOL.fullmatch(end.strip()) for end in support.split(":")):
        ends = tuple(map(_term, _interval("support", support)))
    names, found = (
        ["the first class", "the second class"] if lists[1:] else ["the given moments"],
        [],
    )
    for name, text in zip(names, lists, strict=False):
        typed = parse_moments(text, "moments")
        entries = typed.items() if isinstance(typed, dict) else enumerate(typed, 1)
        found.append(
            (name, mb.MomentClass({j: _term(x) for j, x in entries}, support=ends, **shape))
        )
    return found


def _interval(option: str, text: str) -> tuple[str, str]:
    """The ends stay text, so that 0.1 is read as 1/10."""
    low, colon, high = text.partition(":")
    if not (low and colon and high) or ":" in high:
        raise InputError(f"`{option}=` must be LOW:HIGH, such as 0:5 or 0:inf, not {text!r}")
    return low, high


def _answer(known: "mb.MomentClass", question: str, text: str) -> "Bracket":
    import sympy

    from momentbounds.moments.known import exact_number

    x = sympy.Symbol("x")
    if question == "mean":
        return known.expect(x)
    if question == "excess":
        return known.expect(sympy.Max(x - sympy.Rational(exact_number(text, "`excess=`")), 0))
    if question == "probability":
        return known.probability(*_interval("between", text))
    found: Bracket = getattr(known, question)(text)
    return found


def _print_formulas(
    known: "mb.MomentClass", questions: Sequence[tuple[str, str]], latex: bool, as_json: bool
) -> None:
    if any(question in ("mean", "probability") for question, _ in questions):
        raise InputError("there is no formula for `mean=` or `between=`; ask for it with numbers")
    found = [known.formula(question, _term(text)) for question, text in questions]
    if latex:
        emit_latex("\n\n".join(each.latex() for each in found), as_json)
    elif as_json:
        print(json.dumps({"formulas": [each.to_dict() for each in found]}, indent=2))
    else:
        for index, each in enumerate(found):
            print(end="\n" * bool(index))
            emit(each, as_json)


def _columns(
    files: Sequence[str], column: str | None, options: ReadOptions
) -> tuple[Sequence[str | None], tuple[str, ...]]:
    """The columns to bracket, and a remark on those that only one file has."""
    from momentbounds.moments.samples import load_sketch
    from momentbounds.tables.source import spelling
    from momentbounds.tables.table import open_tables

    if column is not None and options.columns is not None:
        raise InputError("give either `column=` or `columns=`, not both")
    if column is not None or not files:
        return [column], ()
    lone: list[str] = []
    if (columns := options.column_names) is None:
        found = [(load_sketch(file) or open_tables([file], options)[0]) for file in files]
        first, last = found[0].columns, found[-1].columns
        columns = [name for name in first if spelling(last, name) in last]
        lone = [name for name in (*first, *last) if spelling(columns, name) not in columns]
        if not columns:
            raise InputError(
                f"the files share no column: one has {first_few(first, 4)} and the other "
                f"{first_few(last, 4)}; give the columns the same name"
            )
    if len(columns) > _MOST_COLUMNS:
        raise InputError(
            f"{len(columns):,} columns are too many to bracket at once; name one with `column=`, "
            f"or up to {_MOST_COLUMNS} with `columns=`"
        )
    return columns, (f"Left out, as only one file has them: {first_few(lone)}.",) * bool(lone)
