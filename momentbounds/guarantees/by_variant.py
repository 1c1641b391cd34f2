"""What the results of `evaluate` and `plan` share."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import Generic, TypeVar

from momentbounds.core.bound import inputs_text
from momentbounds.core.report import Formula
from momentbounds.core.result import Result
from momentbounds.core.rounding import figure
from momentbounds.core.validate import one_of
from momentbounds.symbolic.constants import class_limits

Each = TypeVar("Each")


@dataclass(frozen=True)
class ByVariant(Result, Generic[Each]):
    """One answer per variant: `result.s4`, `result["s4"]`, or iterate over all four."""

    setting: Mapping[str, float]
    variants: Mapping[str, Each]

    def __getitem__(self, variant: str) -> Each:
        return self.variants[one_of("variant", variant, self.variants)]

    def __iter__(self) -> Iterator[Each]:
        return iter(self.variants.values())

    @property
    def as_stated(self) -> Each:
        return self.variants["as_stated"]

    @property
    def worked_example(self) -> Each:
        return self.variants["worked_example"]

    @property
    def sharper_repair(self) -> Each:
        return self.variants["sharper_repair"]

    @property
    def s4(self) -> Each:
        return self.variants["s4"]

    def _setting_text(self) -> str:
        return inputs_text(self.setting)

    def _assumption_lines(self) -> list[str]:
        c, c_r = (figure(float(limit)) for limit in class_limits(int(self.setting["m"])))
        lines = [
            "All variants assume densities on the unit cube with entropy gaps of at most eps, "
            "sup|log p| <= c, and an r-th derivative of log p with L2 norm at most c_r on every "
            "marginal; and two independent samples, with the features fixed beforehand.",
            f"The first always assumes Definition 3.2 (c = {c}, c_r = {c_r}, r = m). The others "
            "take c, c_r and r from the setting. The last two are ours, and not peer-reviewed.",
        ]
        if self.setting["m"] == 2:
            lines.append("At m = 2, Definition 3.2 admits only uniform marginals.")
        return lines


def risk_formula(terms: Sequence[str]) -> Formula:
    """The bound as a sum of named terms, typeset on two lines so that it fits a narrow window."""
    words, half = [rf"\text{{{term}}}" for term in terms], len(terms) // 2
    first, second = " + ".join(words[:half]), " + ".join(words[half:])
    return Formula(
        f"target risk <= {' + '.join(terms)}",
        rf"\begin{{aligned}} \text{{target risk}} \le {{}} & {first} \\ & + {second} "
        r"\end{aligned}",
    )
