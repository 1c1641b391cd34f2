"""All distributions with given moments, and the questions that one can ask of them."""

import math
from collections.abc import Callable, Sequence
from contextlib import suppress
from dataclasses import dataclass
from fractions import Fraction
from itertools import groupby
from typing import Any, ClassVar, Self, Unpack

import numpy as np
from numpy.typing import ArrayLike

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
from momentbounds.brackets.proofs import Side
from momentbounds.brackets.result import GAP_MEANING, HEADER, Bracket, rounded
from momentbounds.brackets.rows import model_of
from momentbounds.core.arrays import LONG, Floats, finite_array
from momentbounds.core.errors import InputError
from momentbounds.core.result import (
    Block,
    Heading,
    Paragraph,
    Result,
    Table,
    first_few,
    remark_blocks,
)
from momentbounds.core.validate import checked_options
from momentbounds.moments.known import (
    Moments,
    Position,
    exact_number,
    point_text,
    read_point,
)
from momentbounds.tables.options import ReadKeywords


@checked_options
@dataclass(frozen=True, init=False, eq=False)
class MomentClass(Result):
    """All distributions on `support` that have these moments. Each question gives a `Bracket`.

    Args:
        moments: Those of order 1..m, for m up to 24. Integers, fractions and text such as "2/7" or
            "0.25" are exact. A float stands for every number within its rounding,
            but 0.0 is exact. A mapping such as {1: 0.5, 3: 0.2} gives them by order. None is an
            unknown moment, and (low, high) a range, of which an end may be infinite.
        basis: "raw", "central" (the mean, then the moments about it) or "legendre".
        support: (low, high). Either end may be infinite. By default it is the whole line, or for
            Legendre moments (0, 1).
        errors: How far each moment may be from its stated value: one number, one for each, or a
            mapping by order.
        mode: The peak, if the distribution is known to have only one.

    Cantelli's inequality:

    >>> tail = MomentClass([0, 1]).sf(2)
    >>> round(tail.upper, 9), tail.verify()
    (0.2, True)
    """

    _model: Model

    _derived: ClassVar[tuple[str, ...]] = ("given", "m", "support")

    def __init__(
        self,
        moments: Any,
        *,
        basis: str = "raw",
        support: Any = None,
        errors: Any = None,
        mode: Any = None,
    ) -> None:
        object.__setattr__(
            self, "_model", stated_model(Moments.read(moments, basis, errors), support, mode)
        )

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
        known = object.__new__(cls)
        model = model_of(
            source,
            column=column,
            m=m,
            delta=delta,
            support=support,
            random=random,
            reading=dict(reading),
        )
        object.__setattr__(known, "_model", model)
        return known

    @property
    def model(self) -> Model:
        return self._model

    @property
    def given(self) -> str:
        """What is known, in words."""
        return self._model.description

    @property
    def m(self) -> int:
        """The number of moments."""
        return self._model.parts[0].constraints.m

    @property
    def support(self) -> tuple[float, float]:
        """Where a member may have mass."""
        return float(self._model.whole_support.low), float(self._model.whole_support.high)

    @checked_options
    def cdf(self, x: Any) -> Bracket:
        """P(X <= x).

        Args:
            x: A number, or text such as "1/3".
        """
        end = self._point(x, "x")
        return self._event(f"P(X <= {point_text(end)})", Span(-math.inf, end))

    @checked_options
    def sf(self, x: Any) -> Bracket:
        """The tail P(X > x).

        Args:
            x: A number, or text such as "1/3".
        """
        end = self._point(x, "x")
        return self._event(f"P(X > {point_text(end)})", Span(end, math.inf, open_low=True))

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
        return self._event(f"P({point_text(low)} <= X <= {point_text(high)})", Span(low, high))

    @checked_options
    def quantile(self, level: Any) -> Bracket:
        """Every q with P(X < q) <= level <= P(X <= q).

        Args:
            level: A number between 0 and 1, such as 0.99.
        """
        share = read_point(level, "the level")
        if isinstance(share, float) or not 0 < share < 1:
            raise InputError(f"the level of a quantile must be between 0 and 1, not {level}")
        if min(share, 1 - share) < RAREST:
            raise InputError(
                f"the level of a quantile must be {float(RAREST)} or more from 0 and 1"
            )
        name = f"{point_text(share)}-quantile"
        return self._bracket(name, lambda model, side: quantile_extreme(model, share, side))

    @checked_options
    def expect(self, f: Any) -> Bracket:
        """The mean of f(X).

        Args:
            f: A SymPy expression in one symbol. It is a piecewise polynomial (`Max`, `Abs` and
                `Piecewise` included) or, on a bounded support, an elementary function. What the
                symbol assumes, such as `positive=True`, must hold on all of the support.
        """
        support, precision = self._model.whole_support, self._model.precision
        function = read_function(f, support)
        if precision is not None:
            # A threshold may lie between an extreme row and its number, unless f ends there.
            with suppress(InputError):
                function = read_function(f, precision.widened(support))
        return self._mean(f"E {f}", function)

    @checked_options
    def distance(self, other: "MomentClass", metric: str) -> Bracket:
        """The least and the greatest distance between a member of each class.

        Args:
            other: The second class.
            metric: "kolmogorov", "levy", "wasserstein" or "tv".
        """
        if not isinstance(other, MomentClass):
            raise InputError(f"the other side must be a MomentClass, not {type(other).__name__}")
        return distance_bracket(self._model, other._model, metric)

    @checked_options
    def envelope(self, points: ArrayLike) -> tuple[Floats, Floats]:
        """The lower and the upper limit of the CDF, proved and rounded outward.

        Args:
            points: Where to take them. Both arrays have its shape.
        """
        places = finite_array(points, "the points")
        given = np.ravel(points if hasattr(points, "dtype") else np.array(points, object))
        exact = [Fraction(self._point(x, "a point")) for x in given]
        precision = self._model.precision
        cells = [precision.around(x) if precision else (x, x) for x in exact]
        lower = cdf_limit(self._model, [x for x, _ in cells], "lower")
        upper = cdf_limit(self._model, [x for _, x in cells], "upper")
        return (
            np.reshape([rounded(limit, "down") for limit in lower], places.shape),
            np.reshape([rounded(limit, "up") for limit in upper], places.shape),
        )

    def report(self) -> list[Block]:
        text = f"All distributions with {self.given}."
        return [Paragraph(text), *remark_blocks(*self._model.remarks)]

    def __repr__(self) -> str:
        return f"MomentClass({self.given})"

    def _point(self, value: Any, what: str) -> Position:
        """Rows are floats, so for them a float, and the text that it prints as, mean its value."""
        point = read_point(value, what)
        if self._model.precision is None or isinstance(point, float):
            return point
        if isinstance(value, str) and point == Fraction(repr(float(point))) and abs(point) < LONG:
            return Fraction(float(point))
        return exact_number(value, what)

    def _event(self, quantity: str, span: Span) -> Bracket:
        event = span.meet(LINE)
        return self._mean(quantity, indicator(event) if event else (Piece(LINE, ZERO),))

    def _mean(self, quantity: str, function: Function) -> Bracket:
        precision = self._model.precision
        return self._bracket(
            quantity, lambda model, side: extreme(model, function, side, precision)
        )

    def _bracket(self, quantity: str, find: Callable[[Model, Side], Extreme]) -> Bracket:
        low, high = find(self._model, "lower"), find(self._model, "upper")
        if (subclasses := self._model.subclasses) is not None:
            low = witnessed(low, (find(each, "lower") for each in subclasses), "lower")
            high = witnessed(high, (find(each, "upper") for each in subclasses), "upper")
        return Bracket.between(quantity, self.given, low, high, self._model.remarks)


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
