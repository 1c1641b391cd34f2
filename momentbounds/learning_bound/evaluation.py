"""Theorem 3.2 term by term, in each variant."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass
from fractions import Fraction

from momentbounds.core.bound import Bound
from momentbounds.core.errors import InputError
from momentbounds.core.options import checked_options
from momentbounds.core.report import Block, Heading, Paragraph, Table, remark_blocks
from momentbounds.core.rounding import figure
from momentbounds.core.validate import Number
from momentbounds.learning_bound.variants import (
    LABELS,
    VARIANTS,
    ByVariant,
    complete_setting,
    in_terms_of,
    risk_formula,
    shown_setting,
    values_for,
)
from momentbounds.symbolic import parameters
from momentbounds.symbolic.symbols import Parameter
from momentbounds.symbolic.typeset import number_latex

_COEFFICIENT_DIGITS = 5
_OPEN_TERMS = {
    "source risk": "risk_p, the risk on the source sample (`source_risk=`)",
    "joint risk": "lambda*, the best classifier's source plus target risk (`lambda_star=`)",
    "moment gap": "the gap between the samples' moments (`gap=`, `gap_l2=` or `cmd=`)",
    "entropy gap": "eps, in nats (`epsilon=`)",
}


@dataclass(frozen=True)
class Evaluation(ByVariant[Bound]):
    """A `Bound` on the target risk per variant of Theorem 3.2.

    While no moment gap is given, `with_cmd` holds the same bounds in terms of the CMD.
    """

    with_cmd: Mapping[str, Bound]

    def __repr__(self) -> str:
        return f"Evaluation({', '.join(f'{key}={each!r}' for key, each in self.variants.items())})"

    @checked_options
    def latex(self, variant: str | None = None) -> str:
        """Each variant, or one, as the general inequality and in figures. Needs amsmath."""
        chosen = list(self.variants) if variant is None else [variant]
        return "\n\n".join(self._variant_latex(key) for key in chosen)

    def _variant_latex(self, key: str) -> str:
        bound = self[key]
        return "\n".join(
            [
                f"% {bound.title}, at {self._setting_text()}",
                f"% It {bound.verdict}.",
                *(f"% Assumes: {assumption}" for assumption in bound.assumptions),
                r"With probability at least $1 - \delta$, for every classifier $f$ of the class,",
                f"\\[\n{VARIANTS[key].latex()}\n\\]",
                f"For {_inputs_latex(bound)}, this reads",
                f"\\[\n{bound.latex}\n\\]",
            ]
        )

    def report(self) -> list[Block]:
        terms = self.s4.terms
        verdicts = [f"{LABELS[key]}: {bound.verdict}." for key, bound in self.variants.items()]
        notes = ["The slack is the part that shrinks with k. It is not a risk."]
        if missing := [_OPEN_TERMS[term.name] for term in terms if term.value is None]:
            notes[0] += f" A risk bound also needs: {'; '.join(missing)}."
        return [
            Heading(f"Theorem 3.2 at {self._setting_text()}"),
            Paragraph("With probability at least 1 - delta, for every classifier of the class:"),
            risk_formula([term.name for term in terms]),
            Table(("", *LABELS.values()), self._rows(), "lrrrr"),
            *remark_blocks(*verdicts),
            *remark_blocks(*notes, *self._assumption_lines()),
        ]

    def _rows(self) -> list[list[str]]:
        def row(label: str, cell: Callable[[Bound], str], by_cmd: bool = False) -> list[list[str]]:
            cells = [cell(bound) for bound in (self.with_cmd.values() if by_cmd else self)]
            return [[label, *cells]] if cells else []

        rows = [["Terms"]]
        for name in (term.name for term in self.s4.terms):
            rows += row(name, _term_cell(name))
            if name == "moment gap":
                rows += row(" or by the CMD", _term_cell(name), by_cmd=True)
        gap_name = self.as_stated.condition("moment threshold").left_text
        return [
            *rows,
            ["Conditions"],
            *row("k >= VC", _condition_cell("VC sample size", show="none")),
            *row("k at least", _condition_cell("sample size")),
            *row(f"{gap_name} at most", _condition_cell("moment threshold")),
            *row(" or cmd at most", _condition_cell("moment threshold"), by_cmd=True),
            *row("h <= 1", _condition_cell("smoothness", show="left")),
            ["Result"],
            *row("C", lambda bound: figure(bound.constants["C"])),
            *row("applies", _applies_cell),
            *row("slack", _slack_cell),
            *row("target risk", _risk_cell),
        ]


def _inputs_latex(bound: Bound) -> str:
    return ", ".join(
        f"${getattr(parameters, name).tex} = {number_latex(value, digits=15)}$"
        for name, value in bound.inputs.items()
    )


def _term_cell(name: str) -> Callable[[Bound], str]:
    def cell(bound: Bound) -> str:
        term = bound.term(name)
        if term.coefficient is None or term.coefficient == 1:
            return str(term)
        return f"{figure(term.coefficient, digits=_COEFFICIENT_DIGITS)} {term.symbol}"

    return cell


def _condition_cell(name: str, show: str = "right") -> Callable[[Bound], str]:
    def cell(bound: Bound) -> str:
        condition = next((each for each in bound.conditions if each.name == name), None)
        if condition is None:
            return "-"
        side = getattr(condition, show, None)
        verdict = condition.verdict.upper() if condition.unmet else condition.verdict
        return verdict if side is None else f"{figure(side, digits=_COEFFICIENT_DIGITS)} {verdict}"

    return cell


def _applies_cell(bound: Bound) -> str:
    if not bound.applies:
        return "NO"
    if any(caveat.unmet for caveat in bound.caveats):
        return "as printed only"
    return "if gap is small" if any(c.verdict == "open" for c in bound.conditions) else "yes"


def _slack_cell(bound: Bound) -> str:
    text = "" if bound.slack is None else figure(bound.slack)
    return text if bound.applies else f"({text})"


def _risk_cell(bound: Bound) -> str:
    if not bound.applies:
        return "no bound"
    if bound.vacuous:
        return "1, vacuous"
    if bound.value is None or bound.total is None:
        return "terms missing"
    if any(caveat.unmet for caveat in bound.caveats):
        return f"unproved: {figure(bound.total, digits=4)}"
    return f"<= {figure(bound.value)}"


#: Users copy the two norms of a gap as rounded figures, so the two may disagree by this factor.
_ROUNDING_ALLOWANCE = Fraction(101, 100)


@checked_options
def evaluate(
    *,
    m: int,
    k: float,
    d: int = 5,
    vc: int = 6,
    delta: Number = 0.2,
    c: Number | None = None,
    c_r: Number | None = None,
    r: int | None = None,
    source_risk: Number | None = None,
    gap: Number | None = None,
    gap_l2: Number | None = None,
    cmd: Number | None = None,
    epsilon: Number | None = None,
    lambda_star: Number | None = None,
) -> Evaluation:
    """The thesis's learning bound, Theorem 3.2, in four variants.

    The theorem bounds a classifier's risk on the target from its risk on a source sample and the
    gap between the two samples' moments. The defaults are those of the thesis's Section 4.4.1.

    Figures are rounded to the safe side. A term that is not given stays a symbol, and each bound's
    `value` is None until all are given.

    Args:
        m: The highest moment order.
        k: The number of rows in each sample.
        d: The number of columns.
        vc: The VC dimension of the classifiers.
        delta: The probability that the bound fails.
        c: A limit on sup|log p| for every marginal density p. By default 5, or for m <= 4 the
            limit of Definition 3.2.
        c_r: A limit on the L2 norm of the r-th derivative of log p. By default 10, or for m <= 4
            the limit of Definition 3.2.
        r: The order of that derivative; m by default.
        source_risk: The risk on the source sample.
        gap: The l1 norm of the difference between the samples' Legendre moments.
        gap_l2: Its l2 norm, which S4 uses. If only one norm is given, the other is bounded by it.
        cmd: The samples' central moment discrepancy, in place of the two norms.
        epsilon: A limit on each density's entropy gap, in nats: how far its entropy lies below
            the largest that its moments allow.
        lambda_star: The least sum of source and target risk that any of the classifiers has.

    >>> result = evaluate(m=5, k=6.3e9)
    >>> result.as_stated.applies, round(result.worked_example.slack, 5)
    (False, 0.01474)
    """
    setting = complete_setting(
        {"m": m, "k": k, "d": d, "vc": vc, "delta": delta, "c": c, "c_r": c_r, "r": r}
        | {"source_risk": source_risk, "gap": gap, "gap_l2": gap_l2, "cmd": cmd}
        | {"epsilon": epsilon, "lambda_star": lambda_star}
    )
    measures = [getattr(parameters, name) for name in ("gap", "gap_l2", "cmd") if name in setting]
    if cmd is not None and len(measures) > 1:
        raise InputError("give the moment gap either as `cmd=` or as `gap=` and `gap_l2=`")
    if gap is not None and gap_l2 is not None:
        _check_norms_agree(setting)

    def bounds(measures: list[Parameter]) -> dict[str, Bound]:
        # With both norms, or with none, each variant keeps the one that it is stated in.
        restated = {
            key: in_terms_of(statement, measures[0]) if len(measures) == 1 else statement
            for key, statement in VARIANTS.items()
        }
        return {key: each.evaluate(**values_for(each, setting)) for key, each in restated.items()}

    with_cmd = {} if measures else bounds([parameters.cmd])
    return Evaluation(shown_setting(setting), bounds(measures), with_cmd)


def _check_norms_agree(setting: Mapping[str, Fraction]) -> None:
    """If no vector has both norms, one is too small, and so is the bound that uses it."""
    l1, l2, entries = setting["gap"], setting["gap_l2"], setting["d"] * setting["m"]
    if l2 > _ROUNDING_ALLOWANCE * l1 or l1**2 > entries * (_ROUNDING_ALLOWANCE * l2) ** 2:
        raise InputError(
            f"no moment gap has both norms: `gap=` must be 1 to sqrt({entries}) times `gap_l2=`; "
            "check that they are not swapped, or give only one"
        )
