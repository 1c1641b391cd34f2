"""What a user knows of a distribution: its `Support` and its `Moments`, in every spelling.

Fits, brackets and commands all read them here, and so accept the same input.
"""

import math
import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from decimal import Decimal
from fractions import Fraction
from itertools import pairwise
from numbers import Integral, Rational
from operator import add, sub
from typing import Any, Self

import numpy as np

from momentbounds.core.arrays import LONG, unmasked
from momentbounds.core.errors import InputError
from momentbounds.core.result import counted
from momentbounds.core.rounding import decimal_context, figure
from momentbounds.core.validate import one_of

BASES = ("raw", "central", "standard", "legendre")
MAX_ORDER = 24
_INFINITIES = {
    sign + name: float(sign + "inf") for sign in ("", "+", "-") for name in ("inf", "oo")
}
_LARGEST_EXPONENT = 400

Position = Fraction | float
"""A point of the line. The only floats are the two infinities."""
Limits = tuple[Position, ...]


def exact_number(value: Any, what: str) -> Fraction:
    """The exact value of a float, rational, Decimal, mpmath number or text such as "1/3"."""
    try:
        if isinstance(value, bool | np.bool_):
            raise TypeError
        if isinstance(value, float | int):
            return Fraction(*value.as_integer_ratio())
        if isinstance(value, Rational):
            return Fraction(int(value.numerator), int(value.denominator))
        if isinstance(value, str) and "/" in value:
            return Fraction(value)
        if isinstance(value, str | Decimal):
            # Checked first, because expanding 1e-999999999 would take hours.
            if abs(Decimal(value).adjusted()) > _LARGEST_EXPONENT or math.isinf(float(value)):
                raise OverflowError
            return Fraction(Decimal(value))
        if hasattr(value, "_mpf_") and 0 < abs(float(value)) < math.inf:
            sign, mantissa, exponent, _ = map(int, value._mpf_)
            return (-mantissa if sign else mantissa) * Fraction(2) ** exponent
        return Fraction(float(value))
    except (ArithmeticError, TypeError, ValueError) as error:
        advice = "give a finite number such as 0.25 or 1/3"
        if isinstance(error, OverflowError):
            advice += ", and rescale one that is beyond the range of floats"
        raise InputError(f"{what} is {str(value)[:40]!r}; {advice}") from None


def read_point(value: Any, what: str) -> Position:
    """A place on the line, or an infinity. A float means what it prints as: 0.1 is 1/10."""
    if (infinity := _INFINITIES.get(str(value).strip().lower())) is not None:
        return infinity
    point = exact_number(str(value) if isinstance(value, float | np.floating) else value, what)
    if abs(point) > 10**300:
        raise InputError(f"{what} is beyond 1e300; rescale")
    return point


def point_text(x: Position) -> str:
    """A point for a report. Rounding could move it across an atom, so it is in full."""
    digits = figure(float(x), digits=17)
    if isinstance(x, float) or (10**9 % x.denominator == 0 and abs(x.numerator) < 10**6):
        return digits
    is_short = x.denominator < 1000 and 10**9 % x.denominator
    is_long = x.denominator == 1 and LONG <= abs(x) < 10**21
    if not is_short and not is_long and x in (Fraction(digits), float(x)):
        return digits
    decimal = decimal_context("nearest", 60).divide(x.numerator, x.denominator)
    return f"{decimal:g}" if Fraction(decimal) == x and not is_short else str(x)


def plain_float(value: Position) -> float:
    """The nearest float, which is infinite where `float` would raise."""
    try:
        return float(value)
    except OverflowError:
        return math.inf if value > 0 else -math.inf


def split_list(text: str, option: str) -> list[str]:
    """The entries of a list as it is typed. One such as 01 is the rest of 0,01 or 1,000."""
    entries = text.split(",")
    for before, entry in pairwise(entries):
        if re.match(r"\s*0\d", entry):
            raise InputError(
                f"in `{option}=`, commas separate numbers, so {before[-20:]},{entry[:20]} is "
                "unclear; write decimals with a point, and thousands without a mark"
            )
    return [entry.strip() for entry in entries]


@dataclass(frozen=True)
class Support:
    """The closed interval, half-line or line on which a distribution lives."""

    low: Position = -math.inf
    high: Position = math.inf

    @classmethod
    def read(cls, support: Any, option: str = "support", *, bounded: bool = False) -> Self:
        """From a pair, or from text such as "0:inf". An end is a number, its text, inf or oo.

        >>> Support.read("0.1:oo") == Support.read((0.1, math.inf)) == Support(Fraction(1, 10))
        True
        """
        if isinstance(support, cls):
            support = support.low, support.high
        ends = support.split(":") if isinstance(support, str) else unmasked(support, "masked")
        if np.shape(np.array(ends, dtype=object)) != (2,):
            raise InputError(
                f"`{option}=` must be an interval, such as (0, 1) or 0:1, not {support!r:.60}"
            )
        low, high = (read_point(end, f"an end of `{option}=`") for end in ends)
        found = cls(low, high)
        if low >= high or (bounded and not found.bounded):
            raise InputError(f"`{option}=` needs {'finite ' * bounded}low < high, not {found}")
        return found

    @classmethod
    def per_column(cls, support: Any, columns: int, *, bounded: bool = False) -> list[Self]:
        """From one interval for all columns, or one for each, also as "0:1,-5:40"."""
        found = cls.each(support, bounded=bounded)
        if len(found) not in (1, columns):
            raise InputError(
                f"`support=` has {len(found)} intervals for {counted(columns, 'column')}; "
                "give one for all, or one per column"
            )
        return found * (columns // len(found))

    @classmethod
    def each(cls, support: Any, *, bounded: bool = False) -> list[Self]:
        """The one or more intervals that `per_column` reads, before the columns are known."""
        listed = support.split(",") if isinstance(support, str) else support
        try:
            first: Any = next(iter(listed))
        except (TypeError, StopIteration):
            first = None
        is_interval = isinstance(first, cls) or (
            ":" in first if isinstance(first, str) else np.ndim(first)
        )
        return [cls.read(each, bounded=bounded) for each in (listed if is_interval else [support])]

    @property
    def bounded(self) -> bool:
        return isinstance(self.low, Fraction) and isinstance(self.high, Fraction)

    @property
    def floats(self) -> tuple[float, float]:
        return float(self.low), float(self.high)

    def __str__(self) -> str:
        return f"[{point_text(self.low)}, {point_text(self.high)}]"


@dataclass(frozen=True)
class Moments:
    """A lower and an upper limit for the moment of each order from 1 to m, in one basis.

    Attributes:
        basis: "raw"; "central", with the mean first; "standard", for the mean, the standard
            deviation, the skewness, the kurtosis and so on; or "legendre", for the means of the
            orthonormal Legendre polynomials of the support.
        lower, upper: Equal for an exact moment, and infinite on a side that is not known.
        rounding: How much further a moment may lie because it was given as a float. A proof
            must allow for that, and a fit need not.
        texts: Each moment as it was given, for reports.
    """

    basis: str
    lower: Limits
    upper: Limits
    rounding: tuple[Fraction, ...]
    texts: tuple[str, ...]

    @classmethod
    def read(cls, moments: Any, basis: str = "raw", errors: Any = None) -> Self:
        """From a list that starts at order 1, or a mapping by order.

        An entry is a number, None if it is unknown, or a range (low, high). `errors` widens them:
        one number, one per entry, or a mapping by order.

        >>> known = Moments.read({1: "1/2", 3: (0, "0.3")}, errors={1: "1/4"})
        >>> known.orders, list(map(str, known.lower))
        ((1, 3), ['1/4', '-inf', '0'])
        """
        one_of("basis", basis, BASES)
        given = by_order(moments)
        margins = {} if errors is None else read_errors(errors, list(given))
        entries = [_entry(j, given.get(j), margins.get(j, 0)) for j in range(1, max(given) + 1)]
        while entries and entries[-1][:2] == (-math.inf, math.inf):
            entries.pop()
        if not entries:
            raise InputError("every moment is unknown; give at least one")
        return cls(basis, *zip(*entries, strict=True))

    @classmethod
    def of_entries(cls, entries: Mapping[Any, tuple[Any, Any]], basis: str) -> Self:
        """Cross moments, each as (value, error) by its name. `orders` then counts the entries."""
        fields = (_entry(name, *entry) for name, entry in entries.items())
        known = cls(one_of("basis", basis, BASES), *zip(*fields, strict=True))
        if not known.orders:
            raise InputError("every moment is unknown; give at least one")
        return known

    @property
    def m(self) -> int:
        """The highest order of which anything is known."""
        return len(self.lower)

    @property
    def orders(self) -> tuple[int, ...]:
        """Those of which anything is known."""
        ranges = enumerate(zip(self.lower, self.upper, strict=True), 1)
        return tuple(j for j, limits in ranges if limits != (-math.inf, math.inf))

    @property
    def is_plain(self) -> bool:
        """Whether every moment up to m is one number."""
        return self.lower == self.upper

    def outer_limits(self) -> tuple[Limits, Limits]:
        """`lower` and `upper`, moved out by the rounding."""
        if not any(self.rounding):
            return self.lower, self.upper
        return tuple(map(sub, self.lower, self.rounding)), tuple(
            map(add, self.upper, self.rounding)
        )

    def linear(self) -> Self:
        """These moments as means of polynomials: standard ones become central."""
        if self.basis != "standard":
            return self
        if self.m == 1:
            return replace(self, basis="central")
        if self.upper[1] < 0 or (self.upper[1] == 0 and self.m > 2):
            raise InputError(
                "the second standard moment is the standard deviation; it cannot be negative, "
                "and a skewness or a kurtosis needs it above 0"
            )
        inner = _central_limits(self.lower, self.upper)
        outer = _central_limits(*self.outer_limits())
        below, above = (map(_distance, *side) for side in zip(inner, outer, strict=True))
        # An end that only rounding makes infinite, as 0 times an unknown deviation, is infinite.
        lower, upper = (
            tuple(far if isinstance(far, float) else near for near, far in zip(*side, strict=True))
            for side in zip(inner, outer, strict=True)
        )
        rounding = tuple(map(max, below, above))
        return replace(self, basis="central", lower=lower, upper=upper, rounding=rounding)

    def values_and_errors(self) -> tuple[tuple[Fraction, ...], tuple[Fraction, ...]]:
        """The middle and the half-width of the range at each of `orders`, for a fit."""
        ranges = [(self.lower[j - 1], self.upper[j - 1]) for j in self.orders]
        exact = [(a, b) for a, b in ranges if isinstance(a, Fraction) and isinstance(b, Fraction)]
        if len(exact) < len(ranges):
            raise InputError("a fit needs both ends of a moment's range; give the other one too")
        return tuple((a + b) / 2 for a, b in exact), tuple((b - a) / 2 for a, b in exact)

    def __str__(self) -> str:
        return f"{counted(len(self.orders), f'{self.basis} moment')} ({', '.join(self.texts)})"


def by_order(moments: Any) -> dict[int, Any]:
    """The entries of a list that starts at order 1, or of a mapping."""
    given = dict(moments if isinstance(moments, Mapping) else enumerate(_listed(moments), 1))
    if not 1 <= len(given) <= MAX_ORDER:
        raise InputError(f"give between 1 and {MAX_ORDER} moments, not {len(given)}")
    for order in given:
        if not isinstance(order, (int, Integral)) or not 1 <= int(order) <= MAX_ORDER:
            raise InputError(f"an order is a whole number from 1 to {MAX_ORDER}, not {order!r}")
    return given


def _distance(a: Position, b: Position) -> Fraction:
    """Between two limits, or 0 if one is infinite."""
    return Fraction(0) if isinstance(a, float) or isinstance(b, float) else abs(a - b)


def _central_limits(lower: Limits, upper: Limits) -> tuple[Limits, Limits]:
    """Central moment j is sd^j times standard moment j, where that of order 2 is 1."""
    deviations, ranges = (max(lower[1], Fraction(0)), upper[1]), [(lower[0], upper[0])]
    for j, limits in enumerate([(1, 1), *zip(lower[2:], upper[2:], strict=True)], 2):
        products = [
            sd**j * limit if sd and limit else Fraction(0) for sd in deviations for limit in limits
        ]
        ranges.append((min(products), max(products)))
    return tuple(low for low, _ in ranges), tuple(high for _, high in ranges)


def parse_moments(text: str, option: str) -> list[str] | dict[int | tuple[int, ...], str]:
    """As they are typed: "0.5,1/3", by order as "1=0.5,3=0.2", or by exponents as "1:1=0.3"."""
    entries = split_list(text, option)
    if "=" not in text:
        return entries
    named: dict[int | tuple[int, ...], str] = {}
    for entry in entries:
        name, equals, value = entry.partition("=")
        if not equals or not re.fullmatch(r"\s*\d{1,99}\s*(:\s*\d{1,99}\s*)*", name):
            raise InputError(
                f"in `{option}=`, name the order of every number or of none, as in 1=0.5,3=0.2 or "
                f"1:0=0.5,1:1=0.3; got {entry[:40]!r}"
            )
        key = tuple(map(int, name.split(":"))) if ":" in name else int(name)
        if key in named:
            raise InputError(f"`{option}=` gives {name.strip()} twice")
        named[key] = value
    return named


def read_errors(errors: Any, keys: Sequence[Any]) -> dict[Any, Any]:
    """Each moment's error as it was given: from one for all, a list, or a mapping of some."""
    errors = unmasked(errors, "masked")
    if isinstance(errors, Mapping):
        if unknown := [key for key in errors if key not in keys]:
            raise InputError(f"`errors=` names the moment {unknown[0]!r}, which is not given")
        listed = [errors.get(key, 0) for key in keys]
    elif np.ndim(np.array(errors, dtype=object)) == 0:
        listed = [0 if errors is None else errors] * len(keys)
    else:
        listed = list(errors.to_numpy() if hasattr(errors, "to_numpy") else errors)
        labels = list(errors.keys()) if hasattr(errors, "keys") else []
        if labels != list(keys) and set(labels) == set(keys):
            raise InputError(
                "the index of `errors=` has the orders in another sequence than the moments; "
                "pass its .to_dict() to match them by order, or a list"
            )
    if len(listed) != len(keys):
        raise InputError(f"`errors=` needs one number, or one for each of the {len(keys)} moments")
    if errors is not None and any(exact_number(e, "an entry of `errors=`") < 0 for e in listed):
        raise InputError("`errors=` cannot be negative")
    return dict(zip(keys, listed, strict=True))


def _listed(moments: Any) -> list[Any]:
    moments = unmasked(moments, "masked")
    is_array = hasattr(moments, "ndim")
    if (
        not (moments.ndim == 1 if is_array else isinstance(moments, Sequence))
        or type(moments) is str
    ):
        raise InputError(
            "the moments must be a list of numbers from order 1, or a mapping by order; for a "
            "table or a sketch, use `fit` or `MomentClass.of`"
        )
    # A pandas Series is read by position, so whole-number labels must not say otherwise.
    labels = np.asarray(moments.keys() if hasattr(moments, "keys") else [])
    if labels.dtype.kind in "iu" and ((labels[:1] > 1).any() or (np.diff(labels) != 1).any()):
        raise InputError(
            f"the moments are labelled {labels.tolist()}; pass .to_dict() if those are their "
            "orders, or a list for the orders 1 to m"
        )
    # A Series of float32 yields doubles, which would hide its rounding.
    return list(moments.to_numpy() if hasattr(moments, "to_numpy") else moments)


def _entry(order: int, value: Any, error: Any) -> tuple[Position, Position, Fraction, str]:
    """One order's fields of `Moments`."""
    if isinstance(value, float) and math.isfinite(value) and not error:  # Usual, and so quicker.
        exact = Fraction(*value.as_integer_ratio())
        return exact, exact, float_spacing(value), repr(float(value))
    what = f"moment {order}"
    if isinstance(value, str) and ":" in value:
        value = [end.strip() or None for end in value.split(":")]
    if value is None or (isinstance(value, str) and value.strip() == "?"):
        return -math.inf, math.inf, Fraction(0), "unknown"
    low: Position
    high: Position
    if isinstance(value, tuple | list):
        if len(value) != 2:
            raise InputError(f"{what} has {len(value)} entries; give a number or (low, high)")
        ends = [
            side if end is None else end for end, side in zip(value, ("-inf", "inf"), strict=True)
        ]
        low, high = (read_point(end, f"an end of {what}") for end in ends)
        if low > high or low == math.inf or high == -math.inf:
            raise InputError(f"the range of {what} must run from low to high")
        finite = (
            end for end, at in zip(ends, (low, high), strict=True) if isinstance(at, Fraction)
        )
        rounding = max(map(float_spacing, finite), default=Fraction(0))
        text = f"{point_text(low)} to {point_text(high)}"
    else:
        low = high = exact_number(value, what)
        rounding, text = float_spacing(value), _as_given(value)
    if margin := exact_number(error, "an entry of `errors=`"):
        low, high, rounding = low - margin, high + margin, rounding + float_spacing(error)
        text += f" +/- {_as_given(error)}"
    return low, high, rounding, text


def float_spacing(value: Any) -> Fraction:
    """The spacing of the floats at this one. Fractions, decimals, text and 0.0 are exact."""
    if isinstance(value, float):
        return Fraction(*(math.ulp(value) if value else 0).as_integer_ratio())
    if isinstance(value, Rational | Decimal | str):
        return Fraction(0)
    size = abs(exact_number(value, "a moment"))
    if getattr(value, "is_Float", False):
        return size / (1 << int(value._prec) - 1)
    if hasattr(value, "context") and hasattr(value, "bc"):
        # mpmath does not record the precision. The length shows it, unless it is short, like 1/4.
        return size / (1 << (int(value.bc) if value.bc > 24 else int(value.context.prec)) - 1)
    kind = np.asarray(value).dtype
    if not size or kind.kind in "iu":
        return Fraction(0)
    # Any other number, such as a long double or sqrt(2), is read as a double.
    floats = np.finfo(kind if kind.kind == "f" and kind.itemsize < 8 else np.float64)
    largest = np.nextafter(floats.max, floats.tiny)
    return Fraction(float(np.spacing(min(floats.dtype.type(size), largest))))


def _as_given(value: Any) -> str:
    """As it was written, but a fraction with many digits is shortened."""
    if isinstance(value, Rational) and len(str(value)) > 42:
        above, below = int(value.numerator), int(value.denominator)
        return f"{decimal_context('nearest', 17).divide(above, below):g}"
    return str(np.asarray(value) if hasattr(value, "__dlpack__") else value).strip()
