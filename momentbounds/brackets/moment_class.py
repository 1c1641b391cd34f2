"""All distributions with given moments, and the questions that one can ask of them.

If a polynomial r lies above f on the support, then E f <= E r, and the moments limit E r. For the
tail P(X > t), f is the step at t. given.py turns the moments into constraints, ends.py asks
majorants.py for the least such r, and proofs.py holds it. checker.py checks the result again.
"""

import inspect
import math
from collections.abc import Callable, Sequence
from contextlib import suppress
from dataclasses import dataclass
from fractions import Fraction
from functools import wraps
from itertools import groupby
from typing import Any, ClassVar, Protocol, Self, Unpack, cast, overload

import numpy as np
import sympy
from numpy.typing import ArrayLike, NDArray

from momentbounds.brackets.distances import distance_bracket
from momentbounds.brackets.ends import (
    RAREST,
    Extreme,
    cdf_limit,
    extreme,
    quantile_extreme,
    witnessed,
)
from momentbounds.brackets.expressions import read_function
from momentbounds.brackets.formulas import QUESTIONS, BracketFormula, PlainMoments, derive_formula
from momentbounds.brackets.given import stated_model
from momentbounds.brackets.model import Model
from momentbounds.brackets.piecewise import (
    LINE,
    ZERO,
    Function,
    Piece,
    Span,
    indicator,
)
from momentbounds.brackets.proofs import Question, Side
from momentbounds.brackets.result import GAP_MEANING, HEADER, Bracket, rounded
from momentbounds.brackets.rows import model_of
from momentbounds.brackets.shortfall import shortfall_extreme
from momentbounds.core.arrays import LONG, Floats, finite_array
from momentbounds.core.errors import InputError
from momentbounds.core.progress import progress_bar
from momentbounds.core.result import (
    Block,
    Heading,
    Paragraph,
    Result,
    Table,
    first_few,
    remark_blocks,
)
from momentbounds.core.validate import checked_flag, checked_options, one_of
from momentbounds.moments.known import (
    BASES,
    Moments,
    Position,
    by_order,
    exact_number,
    point_text,
    read_point,
)
from momentbounds.tables.options import ReadKeywords


class _ForEach(Protocol):
    @overload
    def __call__(self, x: list[Any] | tuple[Any, ...] | range | NDArray[Any]) -> list[Bracket]: ...
    @overload
    def __call__(self, x: Any = ..., *, level: Any = ...) -> Bracket: ...


def _for_each(ask: Callable[..., Bracket]) -> _ForEach:
    """Lets a question of one argument take a list of them."""

    signature = inspect.signature(ask)

    @wraps(ask)
    def each(*arguments: Any, **named: Any) -> Any:
        try:
            self, value = signature.bind(*arguments, **named).args
        except TypeError:  # `ask` has the better message.
            return ask(*arguments, **named)
        if isinstance(value, list | tuple | range) or np.ndim(value) == 1:
            return [ask(self, x) for x in (value.to_numpy() if hasattr(value, "iloc") else value)]
        return ask(self, value)

    return cast(_ForEach, each)


@checked_options
@dataclass(frozen=True, init=False, eq=False)
class MomentClass(Result):
    """All distributions on `support` that have these moments. Each question gives a `Bracket`.

    Args:
        moments: Those of order 1..m, for m up to 24. Integers, fractions and text such as "2/7" or
            "0.25" are exact. A float stands for every number within its rounding,
            but 0.0 is exact. A mapping such as {1: 0.5, 3: 0.2} gives them by order. None is an
            unknown moment, and (low, high) a range, of which an end may be infinite. With SymPy
            symbols among them or in the support, ask for a `formula`.
        basis: "raw", "central" (the mean, then the moments about it), "standard" (the mean, the
            standard deviation, the skewness, and the kurtosis, which is 3 for a normal
            distribution) or "legendre".
        support: (low, high). Either end may be infinite. By default it is the whole line, or for
            Legendre moments (0, 1).
        errors: How far each moment may be from its stated value: one number, one for each, or a
            mapping by order.
        mode: The peak, if the distribution is known to have only one.
        symmetric: States that the distribution is symmetric about its mean, which must be exact.

    Cantelli's inequality:

    >>> tail = MomentClass([0, 1]).sf(2)
    >>> round(tail.upper, 9), tail.verify()
    (0.2, True)
    """

    _model: Model | None  # None with symbols
    _as_given: PlainMoments | None  # None unless a formula can use them

    _derived: ClassVar[tuple[str, ...]] = ("given", "m", "support")

    def __init__(
        self,
        moments: Any,
        *,
        basis: str = "raw",
        support: Any = None,
        errors: Any = None,
        mode: Any = None,
        symmetric: bool = False,
    ) -> None:
        has_formula = not checked_flag("symmetric", symmetric) and errors is None and mode is None
        plain = PlainMoments(by_order(moments), one_of("basis", basis, BASES), support)
        if not plain.has_symbols:
            model = stated_model(Moments.read(moments, basis, errors), support, mode, symmetric)
        elif not has_formula:
            raise InputError("with symbols, `errors=`, `mode=` and `symmetric=` have no formula")
        object.__setattr__(self, "_model", None if plain.has_symbols else model)
        object.__setattr__(self, "_as_given", plain if has_formula else None)

    @classmethod
    def _of_model(cls, model: Model, plain: PlainMoments | None = None) -> Self:
        known = object.__new__(cls)
        object.__setattr__(known, "_model", model)
        object.__setattr__(known, "_as_given", plain)
        return known

    @classmethod
    @checked_options
    def of(
        cls,
        source: Any,
        *,
        column: str | None = None,
        m: int | None = None,
        delta: float | None = None,
        support: Any = None,
        random: bool = False,
        **reading: Unpack[ReadKeywords],
    ) -> Self:
        """All distributions with the moments of one column of a table or a sketch.

        Args:
            source: A file, array or frame of rows, or a sketch or its file.
            column: Its name. A single column needs none.
            m: How many moments to use: by default 10 of a table, and all that a sketch holds.
            delta: With it, brackets hold together, with probability 1 - delta, for the population
                that the rows were drawn from independently. Without it they are about the rows.
            support: With `delta`, the (low, high) that the population is known to lie in.
            random: States that chance chose the rows. Without it, `delta` refuses a table whose
                order predicts its values.
            **reading: How to read a file, as in `fit`.

        >>> median = MomentClass.of(np.arange(101.0)).quantile(0.5)
        >>> median.lower < 50 < median.upper
        True
        """
        model = model_of(
            source,
            column=column,
            m=m,
            delta=delta,
            support=support,
            random=random,
            reading=dict(reading),
        )
        return cls._of_model(model)

    @property
    def model(self) -> Model:
        if self._model is None:
            raise InputError("these moments have symbols; ask for a `formula`, or give numbers")
        return self._model

    @property
    def has_symbols(self) -> bool:
        """If so, the class answers only `formula`."""
        return self._model is None

    @property
    def given(self) -> str:
        """What is known, in words."""
        return self._model.description if self._model else str(self._as_given)

    @property
    def m(self) -> int:
        """The number of moments."""
        if self._as_given and not self._model:
            return max(self._as_given.entries)
        return self.model.parts[0].constraints.m

    @property
    def support(self) -> tuple[Any, Any]:
        """Where a member may have mass: two floats, unless the class has symbols."""
        if self._as_given and not self._model:
            return self._as_given.ends
        return float(self.model.whole_support.low), float(self.model.whole_support.high)

    @_for_each
    @checked_options
    def cdf(self, x: Any) -> Bracket:
        """P(X <= x).

        Args:
            x: A number, or text such as "1/3". A list gives a list of brackets.
        """
        end = self._point(x, "x")
        return self._event(f"P(X <= {point_text(end)})", Span(-math.inf, end), "cdf", end)

    @_for_each
    @checked_options
    def sf(self, x: Any) -> Bracket:
        """The tail P(X > x).

        Args:
            x: A number, or text such as "1/3". A list gives a list of brackets.
        """
        end = self._point(x, "x")
        beyond = Span(end, math.inf, open_low=True)
        return self._event(f"P(X > {point_text(end)})", beyond, "sf", end)

    @checked_options
    def probability(self, a: Any, b: Any) -> Bracket:
        """P(a <= X <= b).

        Args:
            a: The low end, which may be minus infinity.
            b: The high end, which may be infinity.
        """
        low, high = self._point(a, "a"), self._point(b, "b")
        if low > high:
            raise InputError(f"an interval needs a <= b, got {a} and {b}")
        name = f"P({point_text(low)} <= X <= {point_text(high)})"
        return self._event(name, Span(low, high), "between", low, high)

    @_for_each
    @checked_options
    def quantile(self, level: Any) -> Bracket:
        """Every q with P(X < q) <= level <= P(X <= q).

        Args:
            level: A number between 0 and 1, such as 0.99. A list gives a list of brackets.
        """
        share = _level(level)
        return self._bracket(
            f"{point_text(share)}-quantile",
            Question(self.model, "quantile", (share,)),
            lambda model, side: quantile_extreme(model, share, side),
        )

    @_for_each
    @checked_options
    def cvar(self, level: Any) -> Bracket:
        """The conditional value at risk, or expected shortfall: the mean of the upper 1 - level.

        Args:
            level: A number between 0 and 1, such as 0.95. A list gives a list of brackets.

        >>> round(MomentClass([0, 1]).cvar(0.95).upper ** 2, 6)
        19.0
        """
        share = _level(level)
        return self._bracket(
            f"CVaR at {point_text(share)}",
            Question(self.model, "cvar", (share,)),
            lambda model, side: shortfall_extreme(model, share, side),
        )

    @checked_options
    def formula(self, question: str, argument: Any) -> BracketFormula:
        """The sharp ends as SymPy expressions, for one or two moments, or a tail from four.

        Args:
            question: "sf", "cdf", "quantile", "excess" (the mean of max(X - t, 0)) or "cvar".
            argument: The threshold or the level: a symbol, an expression or a number.

        >>> mu, v, t = sympy.symbols("mu v t")
        >>> MomentClass([mu, v], basis="central").formula("sf", t).upper
        Piecewise((1, mu > t), (v/(v + (-mu + t)**2), True))
        """
        if self._as_given is None:
            raise InputError(
                "there is no formula with errors, a mode, a symmetry or rows; ask for a bracket"
            )
        return derive_formula(one_of("question", question, QUESTIONS), argument, self._as_given)

    @checked_options
    def expect(self, f: Any) -> Bracket:
        """The mean of f(X).

        Args:
            f: A SymPy expression in one symbol. It is a piecewise polynomial (`Max`, `Abs` and
                `Piecewise` included) or, on a bounded support, an elementary function. What the
                symbol assumes, such as `positive=True`, must hold on all of the support.
        """
        support, precision = self.model.whole_support, self.model.precision
        function = read_function(f, support)
        if precision is not None:
            # A threshold may lie between an extreme row and its number, unless f ends there.
            with suppress(InputError):
                function = read_function(f, precision.widened(support))
        question = _named_mean(self.model, f) or Question(self.model, "function", (), function)
        return self._expectation(f"E {f}", question, function)

    @checked_options
    def distance(self, other: "MomentClass", metric: str) -> Bracket:
        """The least and the greatest distance between a member of each class.

        Args:
            other: The second class.
            metric: "kolmogorov", "levy", "wasserstein" or "tv".
        """
        if not isinstance(other, MomentClass):
            raise InputError(f"the other side must be a MomentClass, not {type(other).__name__}")
        with progress_bar("Proving a distance"):
            return distance_bracket(self.model, other.model, metric)

    @checked_options
    def envelope(self, points: ArrayLike) -> tuple[Floats, Floats]:
        """The lower and the upper limit of the CDF, proved and rounded outward.

        Args:
            points: Where to take them. Both arrays have its shape.
        """
        places = finite_array(points, "the points")
        given = np.ravel(points if hasattr(points, "dtype") else np.array(points, object))
        exact = [Fraction(self._point(x, "a point")) for x in given]
        precision = self.model.precision
        cells = [precision.around(x) if precision else (x, x) for x in exact]
        with progress_bar("Proving an envelope"):
            lower = cdf_limit(self.model, [x for x, _ in cells], "lower")
            upper = cdf_limit(self.model, [x for _, x in cells], "upper")
        return (
            np.reshape([rounded(limit, "down") for limit in lower], places.shape),
            np.reshape([rounded(limit, "up") for limit in upper], places.shape),
        )

    def report(self) -> list[Block]:
        text = f"All distributions with {self.given}."
        return [Paragraph(text), *remark_blocks(*(self._model.remarks if self._model else ()))]

    def __repr__(self) -> str:
        return f"MomentClass({self.given})"

    def _point(self, value: Any, what: str) -> Position:
        """Rows are floats, so for them a float, and the text that it prints as, mean its value."""
        point = _number(value, what)
        if self.model.precision is None or isinstance(point, float):
            return point
        if isinstance(value, str) and point == Fraction(repr(float(point))) and abs(point) < LONG:
            return Fraction(float(point))
        return exact_number(value, what)

    def _event(self, quantity: str, span: Span, kind: str, *at: Position) -> Bracket:
        function = indicator(event) if (event := span.meet(LINE)) else (Piece(LINE, ZERO),)
        return self._expectation(quantity, Question(self.model, kind, at), function)

    def _expectation(self, quantity: str, question: Question, function: Function) -> Bracket:
        precision = self.model.precision
        return self._bracket(
            quantity, question, lambda model, side: extreme(model, function, side, precision)
        )

    def _bracket(
        self, quantity: str, question: Question, find: Callable[[Model, Side], Extreme]
    ) -> Bracket:
        with progress_bar("Proving a bracket"):
            low, high = find(self.model, "lower"), find(self.model, "upper")
            if (subclasses := self.model.subclasses) is not None:
                low = witnessed(low, (find(each, "lower") for each in subclasses), "lower")
                high = witnessed(high, (find(each, "upper") for each in subclasses), "upper")
        return Bracket.between(quantity, self.given, question, low, high, self.model.remarks)


def _number(value: Any, what: str) -> Position:
    if getattr(value, "free_symbols", None):
        raise InputError(f"{what} has a symbol; ask for a `formula`, or give a number")
    return read_point(value, what)


def _level(level: Any) -> Fraction:
    share = _number(level, "the level")
    if isinstance(share, float) or not 0 < share < 1:
        raise InputError(f"the level of a quantile or a CVaR must be between 0 and 1, not {level}")
    if min(share, 1 - share) < RAREST:
        raise InputError(f"the level must be {float(RAREST)} or more from 0 and 1")
    return share


def _named_mean(model: Model, f: Any) -> Question | None:
    """The mean or an excess, which the checker knows by name and rebuilds itself."""
    x = sympy.Symbol("x")
    if f == x:
        return Question(model, "mean")
    is_hinge = isinstance(f, sympy.Max) and len(f.args) == 2 and f.args[0] == 0
    if is_hinge and (strike := x - f.args[1]).is_Rational:
        return Question(model, "excess", (Fraction(strike.p, strike.q),))
    return None


@dataclass(frozen=True, eq=False)
class Subject:
    """One class, or the pair that a distance is between, with the brackets asked of it."""

    column: str | None
    source: str
    classes: tuple[MomentClass, ...]
    brackets: Sequence[Bracket]

    @property
    def title(self) -> str:
        return self.source if self.column is None else f"{self.column} of {self.source}"


@dataclass(frozen=True, eq=False)
class Answers(Result):
    """The brackets of one or two sources, column by column."""

    subjects: Sequence[Subject]
    notes: tuple[str, ...] = ()

    def report(self) -> list[Block]:
        asked = [subject for subject in self.subjects if subject.brackets]
        blocks: list[Block] = []
        for subject in asked:
            rows = [bracket.row() for bracket in subject.brackets]
            blocks += [
                Heading(f"Brackets for {subject.title}"),
                Paragraph(f"Given {subject.brackets[0].given}."),
                Table(HEADER, rows, "l" + "r" * (len(HEADER) - 1)),
            ]
        return [*blocks, Paragraph(GAP_MEANING), *remark_blocks(*_remarks(asked), *self.notes)]

    def full_report(self) -> list[Block]:
        blocks = self.report()
        for subject in self.subjects:
            for bracket in subject.brackets:
                blocks += [Heading(f"{bracket.quantity} for {subject.title}"), *bracket.evidence()]
        return blocks

    def to_dict(self) -> dict[str, Any]:
        """Each bracket with its column, source, witnesses and proofs, as strict JSON."""
        brackets = [
            {"column": subject.column, "source": subject.source} | bracket.to_dict()
            for subject in self.subjects
            for bracket in subject.brackets
        ]
        return {"brackets": brackets, "remarks": list(self.remarks)}

    def by_column(self) -> list[list[Subject]]:
        """The single classes, with those of one column together."""
        singles = (subject for subject in self.subjects if len(subject.classes) == 1)
        return [list(group) for _, group in groupby(singles, lambda subject: subject.column)]


def _remarks(subjects: Sequence[Subject]) -> list[str]:
    """Each remark once. One that does not hold for every bracket says which it is about."""
    about: dict[str, dict[str, None]] = {}
    for subject in subjects:
        for bracket in subject.brackets:
            for remark in bracket.remarks:
                where = [subject.title] * (len(subjects) > 1)
                if any(remark not in other.remarks for other in subject.brackets):
                    where.insert(0, bracket.quantity)
                about.setdefault(remark, {})[" for ".join(where)] = None
    everywhere = {subject.title if len(subjects) > 1 else "" for subject in subjects}
    return [
        remark if set(places) == everywhere else f"{first_few([*places], 4)}: {remark}"
        for remark, places in about.items()
    ]
