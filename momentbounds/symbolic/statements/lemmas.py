"""The lemmas of the thesis's chapter 3, from which Theorems 3.1 and 3.2 are put together."""

from dataclasses import replace

from sympy import E, exp

from momentbounds.core.validate import Domain
from momentbounds.symbolic.constants import (
    CLASS_C,
    SMOOTH_C,
    least_rows,
    moment_threshold,
    norm_ratio,
)
from momentbounds.symbolic.parameters import c, delta, epsilon, gap_l2, k, m
from momentbounds.symbolic.record import Quantity, Requirement
from momentbounds.symbolic.statement import Statement
from momentbounds.symbolic.statements.common import IN_CLASS, L1, SMOOTHNESS_CONDITIONS, THESIS
from momentbounds.symbolic.symbols import Expr, Root, Trailing

_l1 = Trailing("l1", "L1 distance of p and q", Domain(0, 2), text="L1", latex=L1.latex)
_kl = Trailing(
    "kl",
    "KL divergence of the maximum-entropy densities",
    text="KL(p*, q*)",
    latex=r"d_{\mathrm{KL}}(p^*, q^*)",
)
_norm = Trailing("norm", "L2 norm of f under p", text="|f|_p", latex=r"\|f\|_{L^2(p)}")

LEMMA_3_2 = Statement(
    name="lemma-3.2",
    title="Lemma 3.2",
    about="The worst labelling moves the risk by half the L1 distance",
    source=THESIS,
    quantity=Quantity("max |risk_q - risk_p|", r"\max_l |R_q(f) - R_p(f)|", relation="="),
    terms={"distance": _l1 / 2},
    assumptions=(
        "f is a fixed classifier with values 0 and 1. The maximum is over all labelling functions "
        "with values in [0, 1], the same on the source and the target.",
    ),
    aliases=("eq-3.4",),
)

LEMMA_3_5 = Statement(
    name="lemma-3.5",
    title="Lemma 3.5",
    about="L1 distance from the KL of the maximum-entropy densities",
    source=THESIS,
    quantity=L1,
    terms={"divergence": Root(2 * _kl), "entropy gap": Root(8 * epsilon)},
    assumptions=(
        "p and q are densities on the unit cube with entropy gaps of at most eps, and p* and q* "
        "are the maximum-entropy densities with their moments.",
    ),
    aliases=("eq-3.19",),
)

LEMMA_3_7 = Statement(
    name="lemma-3.7",
    title="Lemma 3.7",
    about="Largest value of a polynomial from its L2 norm under p",
    source=THESIS,
    quantity=Quantity("sup|f|", r"\|f\|_\infty"),
    terms={"norm": norm_ratio(c) * _norm},
    assumptions=(
        "f is a polynomial of degree at most m, and p a density on [0, 1] with sup|log p| <= c.",
    ),
    aliases=("eq-3.27",),
)

LEMMA_3_9 = Statement(
    name="lemma-3.9",
    title="Lemma 3.9",
    about="Lemma 3.8's constant on the class of Definition 3.2",
    source=THESIS,
    quantity=Quantity("C", "C"),
    terms={"constant": CLASS_C.definition},
    assumptions=(IN_CLASS, "C is the constant of Lemma 3.8 at r = m, whose h <= 1 then holds."),
)

_TWO_SAMPLES = (
    "p and q are densities on [0, 1] with sup|log p| <= c and an r-th derivative of log p with L2 "
    "norm at most c_r. p* and q* are the maximum-entropy densities with their moments, and p^ and "
    "q^ those with the moments of a sample of k rows from each."
)


def _fit_error(failure: Expr) -> dict[str, Expr]:
    return {"sampling": SMOOTH_C * exp(-c) * m / (k * failure)}


def _fits_exist(failure: Expr) -> dict[str, Requirement]:
    """The conditions of Lemma 3.11, where `failure` is spent on each sample."""
    rows = least_rows(SMOOTH_C, failure) * exp(-c)
    return {"sample size": Requirement(k, ">=", rows), **SMOOTHNESS_CONDITIONS}


LEMMA_3_11 = Statement(
    name="lemma-3.11",
    title="Lemma 3.11, repaired",
    about="KL error of maximum-entropy fits to two samples",
    source=THESIS,
    quantity=Quantity(
        "max(KL(p*, p^), KL(q*, q^))",
        r"\max\{d_{\mathrm{KL}}(p^*, \hat p), d_{\mathrm{KL}}(q^*, \hat q)\}",
    ),
    terms=_fit_error(delta / 2),
    conditions=_fits_exist(delta / 2),
    assumptions=(
        _TWO_SAMPLES,
        "With probability 1 - delta both fits exist and the bound holds. Each sample takes half "
        "of delta.",
    ),
    erratum="G1",
    aliases=("eq-3.39", "eq-3.40", "eq-3.41"),
)

LEMMA_3_11_PRINTED = replace(
    LEMMA_3_11,
    name="lemma-3.11-printed",
    title="Lemma 3.11 as printed (proved only at 1 - 2 delta)",
    about="Unproved as printed: the proof gives 1 - 2 delta",
    terms=_fit_error(delta),
    conditions=_fits_exist(delta),
    assumptions=(
        _TWO_SAMPLES,
        "The printed probability 1 - delta is unproved, though no counterexample is known. The "
        "proof spends delta on each sample, so quote this figure at 1 - 2 delta.",
    ),
    aliases=(),
)

LEMMA_3_11_FITS = replace(
    LEMMA_3_11,
    name="lemma-3.11-fits",
    title="Lemma 3.11, Eq. 3.42, repaired",
    about="KL between the two fits from the samples' moment gap",
    quantity=Quantity("KL(p^, q^)", r"d_{\mathrm{KL}}(\hat p, \hat q)"),
    terms={"moment gap": E * SMOOTH_C * gap_l2**2},
    conditions={
        **LEMMA_3_11.conditions,
        "moment threshold": Requirement(gap_l2, "<=", moment_threshold(E * SMOOTH_C)),
    },
    aliases=("eq-3.42",),
)

REMARK_3 = Statement(
    name="remark-3",
    title="Remark 3",
    about="Rows that Lemma 3.11 needs on the class of Definition 3.2",
    source=THESIS,
    quantity=Quantity("least k", r"k_{\min}"),
    terms={"rows": least_rows(CLASS_C, delta)},
    assumptions=(
        IN_CLASS,
        "This many rows meet the sample size of Lemma 3.11 at r = m, also in its repaired form: "
        "the remark leaves enough room for halving delta.",
    ),
    aliases=("eq-3.53",),
)

STATEMENTS = (
    LEMMA_3_2,
    LEMMA_3_5,
    LEMMA_3_7,
    LEMMA_3_9,
    LEMMA_3_11,
    LEMMA_3_11_PRINTED,
    LEMMA_3_11_FITS,
    REMARK_3,
)
