"""SciPy's two styles of distribution behind one interface, with its failures as our errors."""

import warnings
from typing import Any

import numpy as np
from numpy.typing import ArrayLike
from scipy import stats

from momentbounds.core.errors import NumericalError
from momentbounds.numeric.floats import Floats

_NEW_NAMES = {"sf": "ccdf", "ppf": "icdf", "isf": "iccdf"}
_PROBABILITY_SLACK = 1e-6


def is_frozen(value: object) -> bool:
    """Whether this is a distribution in the old style, such as `stats.norm(0, 1)`."""
    return isinstance(value, stats.distributions.rv_frozen)


def is_new_style(kind: type) -> bool:
    """Whether this is a class like `stats.Normal`. SciPy does not export their common base."""
    return all(hasattr(kind, name) for name in ("icdf", "iccdf", "logpdf", "support"))


def distribution_text(distribution: Any) -> str:
    """A distribution as it would be typed, on one line."""
    if not is_frozen(distribution):
        return " ".join(str(distribution).split())
    values = [_typed(value) for value in distribution.args]
    values += [f"{name}={_typed(value)}" for name, value in distribution.kwds.items()]
    return f"{distribution.dist.name}({', '.join(values)})"


def _typed(parameter: Any) -> str:
    return f"[{', '.join(map(_typed, parameter))}]" if np.ndim(parameter) else f"{parameter:.15g}"


class SciPyDistribution:
    """`given`, of either style, under the old style's names and without warnings."""

    def __init__(self, given: Any) -> None:
        self.given = given

    def __str__(self) -> str:
        return distribution_text(self.given)

    @property
    def discrete(self) -> bool:
        if is_frozen(self.given):
            return isinstance(self.given.dist, stats.rv_discrete)
        return any(base.__name__ == "DiscreteDistribution" for base in type(self.given).__mro__)

    def support(self) -> Floats:
        return self._call("support")

    def logpdf(self, x: ArrayLike) -> Floats:
        return self._call("logpdf", x)

    def pmf(self, x: ArrayLike) -> Floats:
        return self._call("pmf", x)

    def logpmf(self, x: ArrayLike) -> Floats:
        return self._call("logpmf", x)

    def cdf(self, x: ArrayLike) -> Floats:
        return self._probabilities("cdf", x)

    def sf(self, x: ArrayLike) -> Floats:
        return self._probabilities("sf", x)

    def ppf(self, levels: ArrayLike) -> Floats:
        return self._quantiles("ppf", levels)

    def isf(self, levels: ArrayLike) -> Floats:
        return self._quantiles("isf", levels)

    def _quantiles(self, name: str, levels: ArrayLike) -> Floats:
        try:
            return self._call(name, levels)
        except NumericalError:
            if is_frozen(self.given):
                raise
            # SciPy 1.17 means to invert by itself far in a tail, but passes its arguments wrongly.
            return self._call(name, levels, method="inversion")

    def _probabilities(self, name: str, x: ArrayLike) -> Floats:
        values = self._call(name, x)
        if not (np.abs(values - 0.5) <= 0.5 + _PROBABILITY_SLACK).all():
            raise NumericalError(
                f"SciPy's {name} of {self} gives values that are no probabilities; "
                "pass a sample of it"
            )
        return values

    def _call(self, name: str, *arguments: ArrayLike, **options: str) -> Floats:
        method = getattr(self.given, name if is_frozen(self.given) else _NEW_NAMES.get(name, name))
        try:
            with warnings.catch_warnings(action="ignore"), np.errstate(all="ignore"):
                return np.asarray(method(*arguments, **options), dtype=np.float64)
        except (ArithmeticError, MemoryError, RuntimeError, TypeError, ValueError) as error:
            raise NumericalError(
                f"SciPy cannot compute the {name} of {self} everywhere; pass a sample of it"
            ) from error
