"""Checks on arguments: their values, and options that do not exist or have no effect."""

import difflib
import functools
import inspect
import math
import numbers
from collections.abc import Callable, Collection, Iterable
from dataclasses import dataclass
from decimal import Decimal
from fractions import Fraction
from typing import Any, TypeVar, cast, get_args, is_typeddict

from momentbounds.core.errors import InputError, OptionError

Number = float | Fraction | Decimal
_Callable = TypeVar("_Callable", bound=Callable[..., Any])


def checked_options(function: _Callable) -> _Callable:
    """Make a function, method or class answer an unknown keyword with the nearest known one.

    The known keywords are those of `option_names`. The check adds one frame to the stack, which
    the `stacklevel` of a warning has to count.
    """
    if isinstance(function, type):
        kind: Any = function
        kind.__init__ = _checked(kind.__init__, kind.__name__)
        return cast(_Callable, kind)
    return cast(_Callable, _checked(function, function.__qualname__.removesuffix(".__new__")))


def _checked(function: Callable[..., Any], owner: str) -> Callable[..., Any]:
    known = option_names(function)

    @functools.wraps(function)
    def checked(*arguments: Any, **options: Any) -> Any:
        # PyTorch's compiler traces this on the way to `cmd`, so a correct call must stay simple.
        refuse_unknown(owner, options, known)
        return function(*arguments, **options)

    checked.__signature__ = inspect.signature(function)  # type: ignore[attr-defined]
    return checked


def option_names(function: Callable[..., Any]) -> tuple[str, ...]:
    """The keywords that `function` takes, with the keys of a `**options: Unpack[TypedDict]`."""
    names: list[str] = []
    for name, parameter in inspect.signature(function).parameters.items():
        if parameter.kind == parameter.VAR_KEYWORD:
            keywords = next(filter(is_typeddict, get_args(parameter.annotation)), None)
            if keywords is None:
                raise TypeError(f"annotate **{name} of {function} with Unpack[a TypedDict]")
            names += keywords.__annotations__
        elif parameter.kind in (parameter.POSITIONAL_OR_KEYWORD, parameter.KEYWORD_ONLY):
            names.append(name)
    return tuple(names)


def refuse_unknown(owner: str, given: Iterable[str], known: Collection[str]) -> None:
    """Raise an `OptionError` for the first of the `given` keywords that is not `known`."""
    for name in given:
        if name not in known:
            choices = {each.lower(): each for each in known if each not in ("self", "cls")}
            if nearest := difflib.get_close_matches(name.lower(), choices, n=1):
                hint = f"did you mean `{choices[nearest[0]]}=`?"
            else:
                hint = f"it takes {', '.join(choices.values()) or 'none'}"
            raise OptionError(f"{owner} has no option `{name}=`; {hint}")


def no_effect(function: Callable[..., Any], reason: str, /, **options: object) -> tuple[str, ...]:
    """A remark on each of these ignored options, unless it has its default in `function`.

    >>> def draw(seed=0, size=1): ...
    >>> no_effect(draw, "nothing is random", seed=7, size=1)
    ('`seed=` has no effect: nothing is random.',)
    """
    parameters = inspect.signature(function).parameters
    return tuple(
        f"`{name}=` has no effect: {reason}."
        for name, value in options.items()
        # An array cannot be compared with None by `!=`.
        if value is not (default := parameters[name].default)
        and (default is None or value != default)
    )


@checked_options
@dataclass(frozen=True)
class Domain:
    """The values that a scalar may take: an interval of the reals or of the whole numbers."""

    low: float = -math.inf
    high: float = math.inf
    open_low: bool = False
    open_high: bool = False
    integer: bool = False

    def __str__(self) -> str:
        kind = "a whole number" if self.integer else "a finite number"
        limits = []
        if self.low > -math.inf:
            limits.append(f"{'>' if self.open_low else '>='} {self.low:.15g}")
        if self.high < math.inf:
            limits.append(f"{'<' if self.open_high else '<='} {self.high:.15g}")
        return f"{kind} {' and '.join(limits)}".strip()

    def __contains__(self, value: Fraction) -> bool:
        above = value > self.low if self.open_low else value >= self.low
        below = value < self.high if self.open_high else value <= self.high
        return above and below and (not self.integer or value.denominator == 1)

    def exact(self, name: str, value: object) -> Fraction:
        """`value` as a fraction, or an error. A float is read as it prints: 0.2 is 1/5."""
        fraction = _as_fraction(value)
        if fraction is None or fraction not in self:
            shown = f"{value:g}" if isinstance(value, float) else repr(value)
            raise InputError(f"`{name}=` must be {self}, not {shown}")
        return fraction


def _as_fraction(value: object) -> Fraction | None:
    if isinstance(value, bool):
        return None
    if isinstance(value, numbers.Rational):
        return Fraction(int(value.numerator), int(value.denominator))
    if isinstance(value, Decimal):
        return Fraction(value) if value.is_finite() else None
    if isinstance(value, numbers.Real) and math.isfinite(value):
        is_narrow = getattr(value, "itemsize", 8) < 8  # NumPy's float32 prints fewer digits.
        return Fraction(str(value) if is_narrow else repr(float(value)))
    return None


NON_NEGATIVE = Domain(0)
POSITIVE = Domain(0, open_low=True)
UNIT_INTERVAL = Domain(0, 1)
PROBABILITY = Domain(0, 1, open_low=True, open_high=True)
COUNT = Domain(1, integer=True)


def whole_number(name: str, value: object, low: int = 1, high: float = math.inf) -> int:
    """`value` as an int in [low, high], or an error that names the option."""
    return int(Domain(low, high, integer=True).exact(name, value))


def real_number(name: str, value: object, domain: Domain = NON_NEGATIVE) -> float:
    """`value` as a float in the domain, or an error that names the option."""
    return float(domain.exact(name, value))


def failure_probability(value: object) -> float:
    """`delta=` as a float. Above 1/2 it is a confidence or a percent, given by mistake."""
    given = _as_fraction(value)
    if given is not None and Fraction(1, 2) < given < 100 and given != 1:
        share = given if given < 1 else given / 100
        meant = min(share, 1 - share)
        raise InputError(
            "`delta=` is the chance of being wrong, and at most 0.5; for "
            f"{float(100 * (1 - meant)):g}% confidence, pass {float(meant):g}"
        )
    return real_number("delta", value, PROBABILITY)


def one_of(kind: str, name: str, choices: Collection[str]) -> str:
    """`name` if it is a choice. Otherwise an error with the nearest choices, or all of a few."""
    if isinstance(name, str) and name in choices:
        return name
    nearest = difflib.get_close_matches(str(name), choices, n=3, cutoff=0.5)
    if len(choices) <= 16 or not nearest:
        hint = f"choose from {', '.join(list(choices)[:16])}{', ...' * (len(choices) > 16)}"
    else:
        hint = f"the nearest are {', '.join(nearest)}"
    raise InputError(f"unknown {kind} {name!r}; {hint}")


def checked_flag(name: str, value: object) -> bool:
    """Only True and False pass, because text such as "no" would count as true."""
    if type(value).__name__ != "bool":  # also the name of NumPy's type, which is not imported here
        raise InputError(f"`{name}=` must be True or False, not {value!r}")
    return bool(value)
