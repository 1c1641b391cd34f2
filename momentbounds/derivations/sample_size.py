"""From Lemma 3.11 to Theorem 3.2's condition on the rows, as printed and as repaired."""

import sympy
from sympy import E, exp

from momentbounds.derivations.argument import Argument, quantity
from momentbounds.symbolic.constants import CLASS_C, SMOOTH_C, norm_ratio
from momentbounds.symbolic.parameters import c, c_r, d, delta, m, r
from momentbounds.symbolic.proving import by_algebra, eq, le
from momentbounds.symbolic.symbols import Expr, Parameter, written_out

_share = Parameter("share", "failure probability of one fit", delta.domain, text="s", latex="s")
_C = quantity("C", "C", "C")(m, r, c, c_r)
_A = quantity("A", "A", "A")(m, c)
_b = quantity("b", "b", "b")(m, r, c, c_r)
_rows = quantity("k_0", "k_0(#0)", r"k_0\!\left(#0\right)")
_failure = quantity("failure", "P(failure at #0)", r"\Pr(\text{failure at } #0)")


def _lemma_3_11(argument: Argument) -> Expr:
    rows = argument.cite(
        eq(_rows(_share, m, r, c, c_r), (4 * E * _b * _A) ** 2 * m / _share),
        "Corollary 2.3",
        "With this many rows, the maximum-entropy fit to one column of one sample exists and is "
        "close, except with probability s. This is Markov's inequality for the squared moment "
        "error.",
    )
    norms = argument.cite(
        le(_A, norm_ratio(c)),
        "Lemma 3.7",
        "This bounds the supremum of a polynomial over its weighted norm.",
    )
    ratio = argument.cite(
        le(_b, _C * exp(-c) / (2 * E)),
        "Lemma 3.8",
        "This bounds the ratio of a density to its maximum-entropy density, in terms of the "
        "lemma's constant C.",
    )
    return argument.deduce(rows.lhs, [rows, norms, ratio], "Lemma 3.11", "Put both limits in.")


def _repair(
    argument: Argument, lemma: Expr, name: Expr, spent: Expr, source: str, how: str
) -> Expr:
    share = argument.solve(name, spent, _share, source, how)
    return argument.specialise(lemma, {_share: share.rhs}, source, "These rows then suffice.")


def derive(argument: Argument) -> None:
    lemma = _lemma_3_11(argument)
    whole = argument.specialise(
        lemma, {_share: delta}, "Theorem 3.2", "The printed proof gives all of delta to each fit."
    )
    dropped = argument.add(
        le(exp(-c), 1),
        "Theorem 3.2",
        "It also drops this factor.",
        by_algebra("for all c >= 0"),
    )
    printed = argument.deduce(
        whole.lhs, [whole, dropped], "Theorem 3.2", "The printed condition asks for this many rows."
    )
    in_class = argument.cite(
        le(_C, written_out(CLASS_C)),
        "Lemma 3.9",
        "This holds on the class of Definition 3.2, at r = m. See the derivation constant-c.",
    )
    stated = argument.deduce(
        whole.lhs,
        [printed, in_class],
        "Theorem 3.2",
        "On that class, this many suffice.",
        sympy.powsimp,
    )
    union = argument.cite(
        le(_failure(_share, d), (2 * d + 1) * _share),
        "Union bound",
        "There are d fits in each of two samples, and the VC bound may fail too.",
    )
    argument.specialise(
        union, {_share: delta}, "Erratum G2", "So the printed proof gives only this, and not delta."
    )
    repaired = _repair(
        argument,
        lemma,
        quantity("s_union", "s_union", r"s_{\mathrm{union}}")(delta, d),
        eq(union.rhs, delta),
        "Smallest repair",
        "Choose s so that the union bound equals delta.",
    )
    pooled = argument.cite(
        le(
            quantity("pooled", "P(some fit fails)", r"\Pr(\text{some fit fails})")(_share, d),
            2 * d * _share,
        ),
        "Markov's inequality",
        "Applied once, to the sum of all squared moment errors, it also bounds that sum, which "
        "shrinks the theorem's sampling term.",
    )
    sharper = _repair(
        argument,
        lemma,
        quantity("s_pooled", "s_pooled", r"s_{\mathrm{pooled}}")(delta, d),
        eq(pooled.rhs, delta / 2),
        "Sharper repair",
        "Give half of delta to that event, and half to the VC bound.",
    )
    argument.results = {
        "printed": stated,
        "example": printed,
        "union": repaired,
        "sharper": sharper,
    }
    argument.lengthy = [eq(_C, written_out(SMOOTH_C))]
    argument.remarks = (
        "The result named example is the printed condition with the constant C of Lemma 3.8, as "
        "Section 4.4.1 uses it. Both repairs use that constant too, which needs h <= 1.",
        "Each right side is a number of rows that suffices for the fits.",
    )
