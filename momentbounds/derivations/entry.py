"""`derive`: runs one derivation, and works out its results at an order."""

import sympy

from momentbounds.core.options import checked_options
from momentbounds.core.report import Formula
from momentbounds.core.rounding import Direction, figure
from momentbounds.core.validate import one_of
from momentbounds.derivations import (
    cmd_constant,
    constant_c,
    legendre_sums,
    levy_chain,
    sample_size,
)
from momentbounds.derivations.argument import Argument
from momentbounds.derivations.result import Derivation
from momentbounds.symbolic import parameters
from momentbounds.symbolic.enclosure import Encloser, rounded
from momentbounds.symbolic.proving import substituted, worked_out
from momentbounds.symbolic.steps import Step
from momentbounds.symbolic.symbols import Expr
from momentbounds.symbolic.typeset import latex, number_latex, plain_text

DERIVATIONS = {
    "legendre-sums": ("From Rodrigues' formula to the sums r_t and C_m", legendre_sums.derive),
    "constant-c": ("From Definition 3.2 to the constant C", constant_c.derive),
    "sample-size": ("From Lemma 3.11 to the rows that Theorem 3.2 needs", sample_size.derive),
    "levy-chain": ("From the Levy distance to Lemma 3.1 and Corollary 4.1", levy_chain.derive),
    "cmd-constant": (
        "From the coefficient sums to Eq. 4.21 and Corollary 4.2",
        cmd_constant.derive,
    ),
}
_DIGITS = 6


@checked_options
def derive(name: str, *, m: int | None = None) -> Derivation:
    """Derive one of the thesis's constants, step by step.

    Each step is a SymPy relation, and the results are computed from the steps. A step is proved
    by machine for all m, checked on a stated range, cited, or a definition, and says which.

    Args:
        name: "legendre-sums", "constant-c", "sample-size", "levy-chain" or "cmd-constant".
        m: The highest moment order, from 2 to 100, at which to work out the results. The steps
            keep it as a symbol.

    >>> derive("constant-c", m=5).result
    2*exp(7)
    """
    title, build = DERIVATIONS[one_of("derivation", name, DERIVATIONS)]
    order = None if m is None else int(parameters.m.domain.exact("m", m))
    argument = Argument(order)
    build(argument)
    results, conclusions = {}, {}
    for label, claim in argument.results.items():
        right = substituted(claim.rhs, argument.unfolded)
        if order is None:
            step = Step(claim, "")
            conclusions[label] = Formula(step.text, step.latex)
        else:
            right = worked_out(right.subs(parameters.m, order))
            side: Direction = "down" if label == "threshold" else "up"
            conclusions[label] = _in_figures(claim, right, order, side)
        definitions = (each.subs(parameters.m, order or parameters.m) for each in argument.lengthy)
        results[label] = substituted(right, list(definitions))
    return Derivation(
        name,
        title,
        order,
        tuple(argument.steps),
        results,
        conclusions,
        argument.table,
        argument.remarks,
    )


def _in_figures(claim: Expr, right: Expr, order: int, side: Direction) -> Formula:
    """The claim with the figure in front of each term rounded, as the exact ones fill pages."""
    texts, formulas = [], []
    for term in sympy.Add.make_args(right) if right.free_symbols else [right]:
        number, rest = term.as_independent(*term.free_symbols, as_Add=False)
        number, rest = (term, 1) if term.is_number else (number, rest)
        value = rounded(Encloser({})(number), side)
        parts = [(figure(value, side, _DIGITS), number_latex(value, side, _DIGITS))] * (number != 1)
        parts += [(plain_text(rest), latex(rest))] * (rest != 1 or not parts)
        texts.append("*".join(text for text, _ in parts).replace("*1/", "/"))
        formulas.append(r" \, ".join(tex for _, tex in parts))
    left = claim.lhs if claim.lhs.has(sympy.Limit) else claim.lhs.subs(parameters.m, order)
    text, tex = ("=", "=") if claim.is_Equality else ("<=", r"\le")
    return Formula(
        f"{plain_text(left)} {text} {' + '.join(texts)}",
        f"{latex(left)} {tex} {' + '.join(formulas)}",
    )
