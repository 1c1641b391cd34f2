"""The thesis's results on approximation, and the lemmas behind Theorems 3.1 and 3.2."""

from sympy import E, binomial, exp

from momentbounds.core.validate import COUNT, Domain
from momentbounds.symbolic.constants import (
    CLASS_C,
    L2_ERROR,
    SMOOTH_C,
    SUP_ERROR,
    least_rows,
    moment_threshold,
    norm_ratio,
)
from momentbounds.symbolic.parameters import c, d, delta, epsilon, gap_l2, k, m, r
from momentbounds.symbolic.record import Quantity, Requirement
from momentbounds.symbolic.statements.common import (
    IN_CLASS,
    L1,
    SMOOTHNESS_CONDITIONS,
    THESIS,
    Subject,
)
from momentbounds.symbolic.symbols import Constant, Expr, Parameter, Root, Trailing

APPROXIMATION = Subject(THESIS)
LEMMAS = Subject(THESIS)

# These statements need no Legendre sums, so any degree will do.
degree = Parameter("m", "degree of the polynomials", COUNT)
ratio = Parameter(
    "norm_ratio", "limit on sup|f| over the weighted L2 norm of f", Domain(1), text="A", latex="A"
)
density_ratio = Parameter("b", "limit on exp(sup|log(q/p0*)|)", Domain(1))
moment_gap = Trailing(
    "gap_l2", "l2 norm of the moments' difference", text=gap_l2.text, latex=gap_l2.tex
)
sup_error = Parameter("gamma", "limit on sup|log p - f|", latex=r"\gamma")
l2_error = Parameter("xi", "limit on the L2(p) norm of log p - f", latex=r"\xi")
l2_norm = Trailing("l2_norm", "L2 norm of the polynomial", text="|f|_2", latex=r"\|f\|_{L^2}")

# The lemma allows any t from here up to 1. The least gives the smallest bounds.
t = Constant("t", 4 * E * density_ratio * ratio * moment_gap)

LEMMA_2_6_SUP = APPROXIMATION.add(
    "lemma-2.6-sup",
    aliases=("eq-2.64",),
    title="Lemma 2.6, Eq. 2.64",
    about="Log ratio of maximum-entropy densities with close moments",
    quantity=Quantity("sup|log(p0*/p*)|", r"\|\log(p_0^*/p^*)\|_\infty"),
    terms={"moment gap": 4 * exp(t) * density_ratio * ratio * moment_gap},
    conditions={"moment threshold": Requirement(t, "<=", 1)},
    assumptions=(
        "p0* and p* are maximum-entropy densities on [0, 1]. Their moments are taken in "
        "polynomials that are orthonormal under a density q with bounded log q. Every polynomial "
        "f of that degree has sup|f| at most A times its L2(q) norm.",
    ),
)

APPROXIMATION.add(
    "lemma-2.6-kl",
    like=LEMMA_2_6_SUP,
    aliases=("lemma-2.6", "eq-2.65"),
    title="Lemma 2.6, Eq. 2.65",
    about="KL between maximum-entropy densities with close moments",
    quantity=Quantity("KL(p0*, p*)", r"d_{\mathrm{KL}}(p_0^*, p^*)"),
    terms={"moment gap": 2 * exp(t) * density_ratio * moment_gap**2},
)

h = Constant("h", 4 * exp(4 * sup_error + 1) * ratio * l2_error)
b = Constant("b", exp(2 * sup_error + h))

COROLLARY_2_2 = APPROXIMATION.add(
    "corollary-2.2",
    about="Log ratio of a density to its maximum-entropy density",
    quantity=Quantity("sup|log(p/p*)|", r"\|\log(p/p^*)\|_\infty"),
    terms={"approximation": 2 * sup_error, "projection": h},
    conditions={"smoothness": Requirement(h, "<=", 1)},
    assumptions=(
        "p is a density on [0, 1], and p* the maximum-entropy density with its first m moments. "
        "One polynomial f of degree m meets both limits, gamma and xi. Every polynomial of that "
        "degree has a supremum of at most A times its L2(p) norm.",
    ),
)

COROLLARY_2_3_KL = APPROXIMATION.add(
    "corollary-2.3-kl",
    aliases=("corollary-2.3", "eq-2.66"),
    title="Corollary 2.3, Eq. 2.66",
    about="KL error of a maximum-entropy density fitted to a sample",
    quantity=Quantity("KL(p*, p^)", r"d_{\mathrm{KL}}(p^*, \hat p)"),
    terms={"sampling": 2 * E * b * degree / (k * delta)},
    conditions={
        **COROLLARY_2_2.conditions,
        "sample size": Requirement(k, ">=", (4 * E * b * ratio) ** 2 * degree / delta),
    },
    assumptions=(
        *COROLLARY_2_2.assumptions,
        "p^ is the maximum-entropy density with the moments of k independent draws from p. It "
        "exists and meets the bound with probability 1 - delta.",
    ),
)

APPROXIMATION.add(
    "corollary-2.3-sup",
    like=COROLLARY_2_3_KL,
    aliases=("eq-2.67",),
    title="Corollary 2.3, Eq. 2.67",
    about="Log error of a maximum-entropy density fitted to a sample",
    quantity=Quantity("sup|log(p*/p^)|", r"\|\log(p^*/\hat p)\|_\infty"),
    terms={"sampling": 1},
)

APPROXIMATION.add(
    "lemma-2.7",
    aliases=("eq-2.68",),
    about="Supremum of a polynomial from its L2 norm",
    quantity=Quantity("sup|f|", r"\|f\|_\infty"),
    terms={"norm": (degree + 1) * l2_norm},
    assumptions=("f is a polynomial of degree at most m on [0, 1]. The bound is attained.",),
)

LEMMA_2_8_SUP = APPROXIMATION.add(
    "lemma-2.8-sup",
    aliases=("lemma-2.8", "eq-2.69"),
    title="Lemma 2.8, Eq. 2.69",
    about="Uniform error of the best polynomial for a smooth function",
    quantity=Quantity("min sup|log p - f|", r"\min_f \|\log p - f\|_\infty"),
    terms={"approximation": SUP_ERROR},
    conditions={"derivative order": Requirement(r, "<=", m)},
    assumptions=(
        "log p stands for any function on [0, 1] whose r-th derivative has an L2 norm of at most "
        "c_r. The minimum is over the polynomials f of degree at most m.",
    ),
)

APPROXIMATION.add(
    "lemma-2.8-l2",
    like=LEMMA_2_8_SUP,
    aliases=("eq-2.70",),
    title="Lemma 2.8, the root of Eq. 2.70",
    about="L2 error of the best polynomial for a smooth function",
    quantity=Quantity("min |log p - f|_2", r"\min_f \|\log p - f\|_{L^2}"),
    terms={"approximation": L2_ERROR},
)

MONOMIALS_OF_DEGREE = APPROXIMATION.add(
    "monomials-of-degree",
    aliases=("zeta",),
    title="Monomials of one degree",
    about="Number of monomials of degree exactly m in d variables",
    quantity=Quantity("zeta(m, d)", r"\zeta(m, d)", relation="="),
    terms={"monomials": binomial(d + degree - 1, degree)},
    assumptions=("The degree of a monomial is the sum of its exponents.",),
)

APPROXIMATION.add(
    "monomials-up-to-degree",
    like=MONOMIALS_OF_DEGREE,
    aliases=("monomials", "psi"),
    title="Monomials up to a degree",
    about="Number of monomials of degree 1 to m in d variables",
    quantity=Quantity("psi(m, d)", r"\psi(m, d)", relation="="),
    terms={"monomials": binomial(d + degree, degree) - 1},
)


_l1 = Trailing("l1", "L1 distance of p and q", Domain(0, 2), text="L1", latex=L1.latex)
_kl = Trailing(
    "kl",
    "KL divergence of the maximum-entropy densities",
    text="KL(p*, q*)",
    latex=r"d_{\mathrm{KL}}(p^*, q^*)",
)
_norm = Trailing("norm", "L2 norm of f under p", text="|f|_p", latex=r"\|f\|_{L^2(p)}")

LEMMAS.add(
    "lemma-3.2",
    about="The worst labelling moves the risk by half the L1 distance",
    quantity=Quantity("max |risk_q - risk_p|", r"\max_l |R_q(f) - R_p(f)|", relation="="),
    terms={"distance": _l1 / 2},
    assumptions=(
        "f is a fixed classifier with values 0 and 1. The maximum is over all labelling functions "
        "with values in [0, 1], the same on the source and the target.",
    ),
    aliases=("eq-3.4",),
)

LEMMAS.add(
    "lemma-3.5",
    about="L1 distance from the KL of the maximum-entropy densities",
    quantity=L1,
    terms={"divergence": Root(2 * _kl), "entropy gap": Root(8 * epsilon)},
    assumptions=(
        "p and q are densities on the unit cube with entropy gaps of at most eps, and p* and q* "
        "are the maximum-entropy densities with their moments.",
    ),
    aliases=("eq-3.19",),
)

LEMMAS.add(
    "lemma-3.7",
    about="Largest value of a polynomial from its L2 norm under p",
    quantity=Quantity("sup|f|", r"\|f\|_\infty"),
    terms={"norm": norm_ratio(c) * _norm},
    assumptions=(
        "f is a polynomial of degree at most m, and p a density on [0, 1] with sup|log p| <= c.",
    ),
    aliases=("eq-3.27",),
)

LEMMAS.add(
    "lemma-3.9",
    about="Lemma 3.8's constant on the class of Definition 3.2",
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


LEMMA_3_11 = LEMMAS.add(
    "lemma-3.11",
    title="Lemma 3.11, repaired",
    about="KL error of maximum-entropy fits to two samples",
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

LEMMAS.add(
    "lemma-3.11-printed",
    like=LEMMA_3_11,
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

LEMMAS.add(
    "lemma-3.11-fits",
    like=LEMMA_3_11,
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

LEMMAS.add(
    "remark-3",
    about="Rows that Lemma 3.11 needs on the class of Definition 3.2",
    quantity=Quantity("least k", r"k_{\min}"),
    terms={"rows": least_rows(CLASS_C, delta)},
    assumptions=(
        IN_CLASS,
        "This many rows meet the sample size of Lemma 3.11 at r = m, also in its repaired form: "
        "the remark leaves enough room for halving delta.",
    ),
    aliases=("eq-3.53",),
)
