"""From Definition 3.2, through Lemmas 3.8 and 3.9, to the constant C."""

from functools import partial

import sympy

from momentbounds.derivations.argument import Argument, quantity
from momentbounds.symbolic import constants
from momentbounds.symbolic.lemma_3_9 import FIRST_STEP, INEQUALITIES
from momentbounds.symbolic.parameters import c, c_r, m, r
from momentbounds.symbolic.proving import (
    by_induction,
    cancelled,
    follows,
    identical,
    le,
    nonnegative,
)
from momentbounds.symbolic.symbols import Expr, with_plain_roots

_gamma = quantity("gamma", "gamma", r"\gamma")(m, c_r)
_xi = quantity("xi", "xi", r"\xi")(m, c, c_r)
_h = quantity("h", "h", "h")(m, c, c_r)
C = quantity("C", "C", "C")(m, c, c_r)
_NAMES = {constants.gamma: _gamma, constants.xi: _xi, constants.h: _h, constants.SMOOTH_C: C}
_MEANINGS = (
    "At r = m, a polynomial of degree m is uniformly this close to the log-density.",
    "This bounds its error in the norm that the density weights.",
    "The lemma needs this to be at most 1.",
    "Then the KL divergence of the maximum-entropy densities is at most C times their squared "
    "moment gap, for gaps below a threshold.",
)


def _is_product(ratios: Expr, claim: Expr) -> bool:
    """Whether the claim is a product of inequalities, whose sides have the quotient `ratios`."""
    return nonnegative(claim.gts) and identical(claim.lts / claim.gts, ratios)


def _at_most_a_number(argument: Argument, limit: Expr, factors: list[Expr], source: str) -> Expr:
    """Bounds the right side of `limit` by a number, using two of the lemma's inequalities."""
    ratios = sympy.Mul(*(factor.lhs / factor.rhs for factor in factors))
    return argument.add(
        le(limit.rhs, sympy.sqrt(cancelled((limit.rhs / ratios) ** 2))),
        source,
        "Multiply two of the inequalities. All that depends on m cancels.",
        argument.proved_from(factors, partial(_is_product, ratios)),
    )


def derive(argument: Argument) -> None:
    log_limit = argument.cite(
        le(c, constants.CLASS_LOG_LIMIT),
        "Definition 3.2",
        "The class limits the absolute log-density of every marginal.",
    )
    derivative_limit = argument.cite(
        le(c_r, constants.CLASS_DERIVATIVE_LIMIT),
        "Definition 3.2",
        "It also limits the norm of its derivative of order r = m.",
    )
    gamma, xi, h, constant = (
        argument.cite(
            sympy.Eq(name, _at_full_order(known.definition), evaluate=False), "Lemma 3.8", meaning
        )
        for (known, name), meaning in zip(_NAMES.items(), _MEANINGS, strict=True)
    )
    first, second, third = (
        argument.add(
            claim, source, "One of Lemma 3.9's three inequalities.", by_induction(FIRST_STEP)
        )
        for source, claim in INEQUALITIES.items()
    )
    limit = argument.deduce(
        _gamma, [gamma, derivative_limit], "Lemma 3.9", "Put the class's limit in."
    )
    number = _at_most_a_number(argument, limit, [first, third], "Eq. 3.33")
    small_gamma = argument.deduce(_gamma, [limit, number], "Eq. 3.33", "Join the last two steps.")
    premises = [h, xi, small_gamma, log_limit, derivative_limit]
    limit = argument.deduce(_h, premises, "Lemma 3.9", "Do the same for h.", sympy.powsimp)
    number = _at_most_a_number(argument, limit, [first, second], "Lemma 3.9")
    # Lemma 3.8 needs exactly this, so the check must fail if the steps give a larger number.
    small_h = argument.add(
        le(_h, 1),
        "Lemma 3.9",
        "The last two steps give what Lemma 3.8 needs.",
        argument.proved_from([limit, number], partial(follows, [limit, number])),
    )
    argument.results["C"] = argument.deduce(
        C,
        [constant, small_gamma, small_h, log_limit],
        "Lemma 3.9",
        "So Lemma 3.8 applies to the whole class, and its constant is at most this.",
    )
    argument.remarks = (
        f"The printed proof checks m = 2 to 7 and starts its induction at m = {FIRST_STEP}. That "
        "case is checked here too (erratum G9).",
    )


def _at_full_order(definition: Expr) -> Expr:
    return with_plain_roots(definition.xreplace(_NAMES).xreplace({r: m}))
