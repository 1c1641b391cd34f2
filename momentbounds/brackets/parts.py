"""A class of distributions, as a mixture of parts whose moments are known in some variable."""

from dataclasses import dataclass
from fractions import Fraction
from functools import cached_property

from momentbounds.brackets.canonical import Canonical
from momentbounds.brackets.knowledge import Knowledge
from momentbounds.brackets.pieces import Function, Span, restricted
from momentbounds.brackets.precision import Precision


@dataclass(frozen=True)
class Chart:
    """How X depends on the variable V whose moments are known. Here they are the same."""

    @property
    def name(self) -> str:
        return "x"

    @property
    def meaning(self) -> str:
        """What V is, for the reader of a proof."""
        return ""

    def pull_back(self, function: Function) -> Function:
        """The mean of f(X) given V, for pieces with no error and no divisor."""
        return function

    def position(self, x: Fraction) -> Fraction | None:
        """The v for which X <= x means V <= v, if there is one."""
        return x

    def point(self, v: Fraction) -> Fraction:
        """X at V = v."""
        return v


@dataclass(frozen=True)
class Part:
    share: Fraction
    knowledge: Knowledge
    chart: Chart = Chart()

    @cached_property
    def canonical(self) -> Canonical:
        return Canonical(self.knowledge.standard)

    def function(self, of_x: Function) -> Function:
        """A function of X as one of this part's variable, on its support."""
        return restricted(self.chart.pull_back(of_x), self.knowledge.support)


@dataclass(frozen=True)
class Population:
    """With probability 1 - `delta`, its CDF is everywhere within `margin` of the rows' CDF."""

    delta: float
    margin: Fraction
    support: Span


@dataclass(frozen=True)
class Model:
    """The parts cover `support`, and the first is the main one.

    A class of rows has their `precision`. If the parts allow more distributions than were stated,
    witnesses must come from `subclasses`, which allow only stated ones.
    """

    parts: tuple[Part, ...]
    support: Span
    description: str
    remarks: tuple[str, ...] = ()
    population: Population | None = None
    mode: Fraction | None = None
    precision: Precision | None = None
    subclasses: tuple["Model", ...] | None = None

    @property
    def binary(self) -> bool:
        """Whether a float threshold means its binary value, as rows do, or what it prints as."""
        return self.precision is not None

    @property
    def whole_support(self) -> Span:
        """Where a member may have mass. A population reaches beyond its rows."""
        return self.population.support if self.population else self.support
