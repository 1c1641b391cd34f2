"""Moments of chosen orders, or with errors, as the user gave them."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from fractions import Fraction
from numbers import Integral
from typing import Any

import numpy as np

from momentbounds.core.errors import InputError
from momentbounds.core.result import Table
from momentbounds.moments.bases import MAX_ORDER, check_basis_and_order, exact_number, plain_float


@dataclass(frozen=True)
class Constraints:
    """Each moment of these rising `orders` lies within its error of its value."""

    orders: tuple[int, ...]
    values: tuple[Fraction, ...]
    errors: tuple[Fraction, ...]
    basis: str
    from_floats: bool

    @classmethod
    def read(
        cls, moments: Mapping[Any, Any] | Sequence[Any], basis: str, errors: Any
    ) -> "Constraints":
        given = dict(moments if isinstance(moments, Mapping) else enumerate(moments, 1))
        check_basis_and_order(basis, len(given))
        for order in given:
            if not isinstance(order, Integral) or not 1 <= int(order) <= MAX_ORDER:
                raise InputError(f"an order is a whole number from 1 to {MAX_ORDER}, not {order!r}")
        margins, orders = read_errors(errors, list(given)), sorted(given)
        if basis == "central" and (orders[0] != 1 or (margins[1] and len(orders) > 1)):
            raise InputError(
                "central moments need the mean, without an error, since they are measured from "
                "it; otherwise give raw moments"
            )
        return cls(
            tuple(map(int, orders)),
            tuple(exact_number(given[order], f"moment {order}") for order in orders),
            tuple(margins[order] for order in orders),
            basis,
            any(isinstance(value, float | np.floating) for value in given.values()),
        )

    @property
    def is_plain(self) -> bool:
        """Whether these are the moments of order 1 to m, without errors."""
        return self.orders[-1] == len(self.orders) and not any(self.errors)

    @property
    def origin(self) -> Fraction:
        """Raw and central moments are both means of the powers of x - origin."""
        return self.values[0] if self.basis == "central" else Fraction(0)

    @property
    def power_means(self) -> tuple[Fraction, ...]:
        return (Fraction(0), *self.values[1:]) if self.basis == "central" else self.values

    def met(self, fitted: Sequence[float]) -> tuple["MetMoment", ...]:
        values, errors = map(plain_float, self.values), map(plain_float, self.errors)
        return tuple(map(MetMoment, self.orders, values, errors, fitted))


@dataclass(frozen=True)
class MetMoment:
    """A moment as it was asked for, and as the fit has it."""

    order: int | tuple[int, ...]
    given: float
    error: float
    fitted: float


def met_table(moments: Sequence[MetMoment], basis: str) -> Table:
    rows = [
        (str(each.order), f"{each.given:.10g}", f"{each.error:.3g}", f"{each.fitted:.10g}")
        for each in moments
    ]
    return Table(("order", f"{basis} moment", "error", "in the fit"), rows, "rrrr")


def read_errors(errors: Any, keys: Sequence[Any]) -> dict[Any, Fraction]:
    """From one number for all, a list in the order of the moments, or a mapping of some."""
    if isinstance(errors, Mapping):
        if unknown := [key for key in errors if key not in keys]:
            raise InputError(f"`errors=` names the moment {unknown[0]!r}, which is not given")
        listed = [errors.get(key, 0) for key in keys]
    elif np.ndim(np.asarray(errors, dtype=object)) == 0:
        listed = [0 if errors is None else errors] * len(keys)
    else:
        listed = list(errors)
        labels = list(errors.keys()) if hasattr(errors, "keys") else []
        if labels != list(keys) and set(labels) == set(keys):
            raise InputError(
                "the index of `errors=` has the orders in another sequence than the moments; "
                "pass its .to_dict() to match them by order, or a list"
            )
    if len(listed) != len(keys):
        raise InputError(f"`errors=` needs one number, or one for each of the {len(keys)} moments")
    exact = [exact_number(error, "an entry of `errors=`") for error in listed]
    if min(exact) < 0:
        raise InputError("`errors=` cannot be negative")
    return dict(zip(keys, exact, strict=True))
