"""The `bracket` command."""

import os
import sys
from collections.abc import Callable, Iterator, Sequence
from functools import partial
from operator import methodcaller
from typing import TYPE_CHECKING, Annotated, Any, Unpack

import typer

import momentbounds as mb
from momentbounds.cli.options import (
    NUMBERS,
    TABLE_FILE,
    JsonOption,
    ReadKeywords,
    emit,
    plot_saver,
    with_reading,
)
from momentbounds.core.errors import InputError
from momentbounds.core.result import first_few
from momentbounds.core.validate import one_of
from momentbounds.tables.options import ReadOptions

if TYPE_CHECKING:
    from momentbounds.brackets.moment_class import MomentClass
    from momentbounds.brackets.result import Bracket

_Question = Callable[["MomentClass"], "Bracket"]

_LEVELS = ("0.01", "0.25", "0.5", "0.75", "0.99")
_METRICS = ("kolmogorov", "wasserstein", "levy", "tv")
_MOST_COLUMNS = 40


def _list_option(metavar: str, text: str) -> Any:
    return typer.Option(metavar=metavar, help=text, show_default=False)


@with_reading
def bracket(
    files: Annotated[
        list[str] | None,
        typer.Argument(help=f"{TABLE_FILE} or a sketch; two for distances.", show_default=False),
    ] = None,
    moments: Annotated[
        list[str] | None,
        _list_option(
            "A,B",
            "Moments of order 1 to m in place of a file: 0.5,1/3, or by order: 1=0.5,3=0.2. They "
            "are read exactly, so rounded figures, such as published ones, need --errors.",
        ),
    ] = None,
    basis: Annotated[
        str | None,
        typer.Option(help="What --moments are: raw (default), central (mean first) or legendre."),
    ] = None,
    errors: Annotated[
        str | None,
        typer.Option(
            metavar="A,B", help="How far --moments may be off: one number, or one per moment."
        ),
    ] = None,
    mode: Annotated[
        str | None,
        typer.Option(metavar="X", help="With --moments: the distribution has this one mode."),
    ] = None,
    support: Annotated[
        str | None,
        typer.Option(
            metavar="LOW:HIGH",
            help="Where the values lie, such as 0:1 or 0:inf. For --moments the default is the "
            "whole line, or for Legendre moments 0:1.",
        ),
    ] = None,
    column: Annotated[
        str | None,
        typer.Option(metavar="NAME", help="The column. Default: each that the files share."),
    ] = None,
    m: Annotated[int | None, typer.Option("--m", help="How many moments of a file to use.")] = None,
    delta: Annotated[
        float | None,
        typer.Option(help="Bracket a file's population, with this chance of failure per file."),
    ] = None,
    random: Annotated[
        bool, typer.Option("--random", help="With --delta: chance chose the rows, in any order.")
    ] = False,
    cdf: Annotated[list[str] | None, _list_option("X,Y", "Ask for P(value <= X).")] = None,
    tail: Annotated[list[str] | None, _list_option("X,Y", "Ask for P(value > X).")] = None,
    between: Annotated[list[str] | None, _list_option("A:B", "Ask for P(A <= value <= B).")] = None,
    quantile: Annotated[
        list[str] | None, _list_option("P,Q", "Ask for the quantiles at these levels.")
    ] = None,
    mean: Annotated[bool, typer.Option("--mean", help="Ask for the mean.")] = False,
    excess: Annotated[
        list[str] | None, _list_option("K,L", "Ask for the mean of max(value - K, 0).")
    ] = None,
    metrics: Annotated[
        list[str] | None,
        _list_option("A,B", f"Ask for distances between two classes: {', '.join(_METRICS)}."),
    ] = None,
    plot: Annotated[
        str | None,
        typer.Option(metavar="PATH", help="Draw the band of CDFs to an .svg, .pdf or .png file."),
    ] = None,
    as_json: JsonOption = False,
    **reading: Unpack[ReadKeywords],
) -> None:
    """Bound probabilities, quantiles and distances from moments.

    Both ends of each bracket are proved, and --json includes the proofs. With no question, it gives
    five quantiles of one class, or the Kolmogorov and Wasserstein distances between two.
    """
    from momentbounds.brackets.moment_class import Answers, Subject
    from momentbounds.moments.known import parse_moments

    files, lists = files or [], moments or []
    _check_sources(files, lists)
    if not lists:
        _refuse("`moments=`", basis=basis, errors=errors, mode=mode)
    if not files:
        _refuse("a file", column=column, m=m, delta=delta, random=random or None)
        if ReadOptions(**reading) != ReadOptions():
            raise InputError("options for reading a file do not go with `moments=`; omit them")
    questions = _questions(cdf, tail, between, quantile, mean, excess)
    distances = [one_of("metric", name, _METRICS) for name in _items("metrics", metrics)]
    if len(files) + len(lists) == 2:
        distances = distances or ([] if questions else [*_METRICS[:2]])
    elif distances:
        raise InputError("`metrics=` needs two classes; give a second file or `moments=`")
    else:
        questions = questions or [methodcaller("quantile", level) for level in _LEVELS]
    save_plot = plot_saver(plot, *files)

    stated = partial(
        mb.MomentClass,
        basis=basis or "raw",
        support=support,
        errors=parse_moments(errors, "errors") if errors and set(errors) & set(",=") else errors,
        mode=mode,
    )
    given = [(name, stated(parse_moments(each, "moments"))) for name, each in _named(lists)]
    columns, notes = _columns(files, column, ReadOptions(**reading))
    reading["columns"] = None
    subjects = []
    for name in _with_progress(columns):
        read = partial(
            mb.MomentClass.of,
            column=name,
            m=m,
            delta=delta,
            support=support,
            random=random,
            **reading,
        )
        sides = [(str(file), read(file)) for file in files] + given
        for source, known in sides:
            subjects.append(Subject(name, source, (known,), [ask(known) for ask in questions]))
        if distances:
            (source, first), (other, second) = sides
            found = [first.distance(second, metric) for metric in distances]
            subjects.append(Subject(name, f"{source} and {other}", (first, second), found))
    if delta is not None and len(columns) > 1:
        notes += ("`delta=` is for each column alone, not for all of them together.",)
    answers = Answers(subjects, notes)
    save_plot(answers)
    emit(answers, as_json)


def _with_progress(columns: Sequence[str | None]) -> Iterator[str | None]:
    """A distance takes seconds for each column, so a terminal shows how many are done."""
    hidden = len(columns) < 2 or not sys.stderr.isatty()
    with typer.progressbar(
        columns, label="Columns", show_pos=True, file=sys.stderr, hidden=hidden
    ) as bar:
        yield from bar


def _check_sources(files: Sequence[str], lists: Sequence[str]) -> None:
    if not 1 <= len(files) + len(lists) <= 2:
        raise InputError(
            "give one or two classes, each a FILE or `moments=`, as in: bracket --moments 0.5,0.3"
        )
    for file in files:
        if NUMBERS.fullmatch(file) and not os.path.exists(file):
            raise InputError(f"there is no file {file}; for moments, write: --moments {file}")


def _refuse(needs: str, **options: object) -> None:
    for name, value in options.items():
        if value is not None:
            raise InputError(f"`{name}=` goes with {needs}; omit it")


def _named(lists: Sequence[str]) -> list[tuple[str, str]]:
    names = ["the first class", "the second class"] if lists[1:] else ["the given moments"]
    return list(zip(names, lists, strict=False))


def _items(option: str, lists: Sequence[str] | None) -> list[str]:
    from momentbounds.moments.known import split_list

    return [item for each in lists or () for item in split_list(each, option)]


def _interval(option: str, text: str) -> tuple[str, str]:
    """The ends stay text, so that 0.1 is read as 1/10."""
    low, colon, high = text.partition(":")
    if not (low and colon and high) or ":" in high:
        raise InputError(f"`{option}=` must be LOW:HIGH, such as 0:5 or 0:inf, not {text!r}")
    return low, high


def _questions(
    cdf: list[str] | None,
    tail: list[str] | None,
    between: list[str] | None,
    quantile: list[str] | None,
    mean: bool,
    excess: list[str] | None,
) -> list[_Question]:
    import sympy

    from momentbounds.moments.known import exact_number

    x = sympy.Symbol("x")
    strikes = (exact_number(text, "`excess=`") for text in _items("excess", excess))
    means = [x] * mean + [
        sympy.Max(x - sympy.Rational(k.numerator, k.denominator), 0) for k in strikes
    ]
    return [
        *(methodcaller("cdf", text) for text in _items("cdf", cdf)),
        *(methodcaller("sf", text) for text in _items("tail", tail)),
        *(
            methodcaller("probability", *_interval("between", text))
            for text in _items("between", between)
        ),
        *(methodcaller("quantile", text) for text in _items("quantile", quantile)),
        *(methodcaller("expect", f) for f in means),
    ]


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
