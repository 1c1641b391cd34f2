"""The worst pair that a search found, and its report."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from typing import Any

from momentbounds.core.report import Block, Heading, Paragraph, Table, remark_blocks
from momentbounds.core.result import Result, json_data
from momentbounds.core.rounding import figure
from momentbounds.numeric.floats import Floats


@dataclass(frozen=True)
class WorstCase(Result):
    """The pair that came closest to a bound on `bounded` in terms of `by`, or went furthest past.

    Attributes:
        ratio: `left` over `bound`. No bound of this form can be smaller by a larger factor.
        refuted: The pair violates the bound, also in higher precision. False proves nothing.
        left, known: The two distances of the pair, `bounded` and `by`.
        bound: The bound at `known`.
        family: The kind of the pair.
        families: The best ratio of each kind that was searched; None if no pair was admissible.
        details: Further figures of the pair.
    """

    bounded: str
    by: str
    formula: str
    sources: tuple[str, ...]
    setting: Mapping[str, float]
    conditions: tuple[str, ...]
    ratio: float
    refuted: bool
    left: float
    known: float
    bound: float
    family: str
    families: Mapping[str, float | None]
    details: Mapping[str, float]
    precision: str
    evaluations: int
    seed: int
    notes: tuple[str, ...]
    _pair: tuple[Any, Any] = field(repr=False)
    _description: Mapping[str, Any] = field(repr=False)
    #: Rows of (known, left), for the admissible pairs that the search visited.
    _reached: Floats = field(repr=False, compare=False)
    _curve: Callable[[float], float] = field(repr=False, compare=False)

    @property
    def p(self) -> Any:
        """The first distribution, as an input of `distance`."""
        return self._pair[0]

    @property
    def q(self) -> Any:
        """The second distribution, as an input of `distance`."""
        return self._pair[1]

    def to_dict(self) -> dict[str, Any]:
        return super().to_dict() | dict(json_data(self._description))

    def report(self) -> list[Block]:
        setting = ", ".join(f"{name} = {figure(value)}" for name, value in self.setting.items())
        figures = {self.bounded: self.left, self.by: self.known, "bound": self.bound}
        figures |= {"ratio": self.ratio, **self.details}
        ratios = [[n, "none" if x is None else f"{x:.4g}"] for n, x in self.families.items()]
        return [
            Heading(f"Worst case of {self.formula}" + (f", at {setting}" if setting else "")),
            Paragraph(self._verdict()),
            Table((), [[name, f"{value:.7g}"] for name, value in figures.items()], "lr"),
            Paragraph("\n".join(f"{n}: {_in_words(self._description[n])}" for n in ("p", "q"))),
            Table(["Pairs searched", "best ratio"], ratios, "lr"),
            *remark_blocks(*self._remarks()),
        ]

    def _verdict(self) -> str:
        if self.refuted:
            return f"Refuted: the pair below violates the bound, measured again {self.precision}."
        return (
            f"Not refuted: the best of {self.evaluations:,} tries reaches {self.ratio:.4g} of the "
            f"bound, measured again {self.precision}."
        )

    def _remarks(self) -> list[str]:
        lines = [f"From: {'; '.join(self.sources)}."] if self.sources else []
        lines += [f"The pair meets: {'; '.join(self.conditions)}."] if self.conditions else []
        unproved = "A search that finds no violation is not a proof: a worse pair may exist."
        return [*lines, *self.notes, *([] if self.refuted else [unproved])]


def _in_words(description: Any) -> str:
    if isinstance(description, Mapping):
        return "; ".join(f"{name} {_in_words(part)}" for name, part in description.items())
    if isinstance(description, list | tuple):
        return f"({', '.join(map(_in_words, description))})"
    return f"{description:.10g}" if isinstance(description, float) else str(description)
