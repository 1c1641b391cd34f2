"""Section 2.2.2 of the thesis: learning from one distribution."""

from dataclasses import replace

from sympy import Dummy, E, binomial, log

from momentbounds.core.validate import COUNT, POSITIVE, PROBABILITY
from momentbounds.symbolic.constants import vc_term
from momentbounds.symbolic.indexed import Sum
from momentbounds.symbolic.parameters import delta, k, source_risk, vc
from momentbounds.symbolic.record import Quantity
from momentbounds.symbolic.statement import Statement
from momentbounds.symbolic.statements.common import ENOUGH_FOR_VC, THESIS
from momentbounds.symbolic.symbols import Parameter, Root

growth = Parameter("growth", "growth function at 2k points", COUNT, latex="S(2k)")
accuracy = Parameter(
    "epsilon", "largest error of the sample's risk", PROBABILITY, text="eps", latex=r"\epsilon"
)
constant = Parameter("constant", "unknown universal constant", POSITIVE, text="C", latex="C")

_GROWTH = Quantity("S(k)", "S(k)")
_RISK = Quantity("risk", "R_p(f)", trivial=1)
_LABELINGS = "S(k) is the largest number of ways in which the binary classifiers label k points."
_ONE_SAMPLE = (
    "The k rows are independent draws from p with labels in [0, 1], and the class of binary "
    "classifiers was fixed before they were drawn. The bound holds for all of its classifiers "
    "with probability 1 - delta."
)
_COMPLEXITY = (
    "The sample complexity is the least k at which, with probability 1 - delta, every classifier "
    "of the class has a sample risk within eps of its true risk."
)
_UNKNOWN_CONSTANT = (
    "The thesis gives no value for C. A figure is only as good as the C that you supply."
)

_i = Dummy("i", integer=True, nonnegative=True)
LEMMA_2_2_SUM = Statement(
    name="lemma-2.2-sum",
    aliases=("eq-2.44",),
    title="Lemma 2.2, Eq. 2.44",
    about="Growth function from the VC dimension, as a binomial sum",
    source=THESIS,
    quantity=_GROWTH,
    terms={"labelings": Sum(binomial(k, _i), (_i, 0, vc))},
    assumptions=(_LABELINGS, "The sum starts at 0; in the scanned text it seems to start at 1."),
)

LEMMA_2_2 = Statement(
    name="lemma-2.2",
    aliases=("eq-2.45",),
    title="Lemma 2.2, Eq. 2.45",
    about="Growth function from the VC dimension, in closed form",
    source=THESIS,
    quantity=_GROWTH,
    terms={"labelings": (E * k / vc) ** vc},
    conditions=ENOUGH_FOR_VC,
    assumptions=(_LABELINGS,),
)

THEOREM_2_6 = Statement(
    name="theorem-2.6",
    aliases=("eq-2.40",),
    title="Theorem 2.6",
    about="Risk from the sample risk and the growth function",
    source=THESIS,
    quantity=_RISK,
    terms={"sample risk": source_risk, "growth": Root(8 / k * (log(growth) + log(2 / delta)))},
    assumptions=(
        _ONE_SAMPLE,
        "The classifiers label 2k points in at most `growth` ways. That number rises with k: "
        "to solve for k, use Theorem 2.7 unless the class is finite and `growth` is its size.",
    ),
)

THEOREM_2_7 = Statement(
    name="theorem-2.7",
    aliases=("eq-2.46",),
    title="Theorem 2.7",
    about="Risk from the sample risk and the VC dimension",
    source=THESIS,
    quantity=_RISK,
    terms={"sample risk": source_risk, "VC": vc_term(delta)},
    conditions=ENOUGH_FOR_VC,
    assumptions=(_ONE_SAMPLE,),
)

EQ_2_48 = Statement(
    name="eq-2.48",
    title="Eq. 2.48",
    about="Sample complexity from Theorem 2.7, up to a constant",
    source=THESIS,
    quantity=Quantity("least k", r"k_{\mathcal{F}}(\epsilon, \delta)"),
    terms={"rows": constant * (vc * log(vc / accuracy) + log(1 / delta)) / accuracy**2},
    assumptions=(_COMPLEXITY, _UNKNOWN_CONSTANT),
)

THEOREM_2_8_UPPER = replace(
    EQ_2_48,
    name="theorem-2.8-upper",
    aliases=("theorem-2.8", "eq-2.49", "eq-2.49-upper"),
    title="Theorem 2.8, upper bound",
    about="Rows that suffice for any distribution, up to a constant",
    terms={"rows": constant * (vc + log(1 / delta)) / accuracy**2},
)

THEOREM_2_8_LOWER = replace(
    THEOREM_2_8_UPPER,
    name="theorem-2.8-lower",
    aliases=("eq-2.49-lower",),
    title="Theorem 2.8, lower bound, repaired",
    about="Rows that the hardest distribution needs, up to a constant",
    quantity=Quantity(
        "worst least k", r"\sup_{p, l} k_{\mathcal{F}}(\epsilon, \delta)", trivial=1, relation=">="
    ),
    assumptions=(
        _COMPLEXITY,
        "The bound is on the worst case over all densities and labelings, for small eps and "
        "delta. A given problem may need far fewer rows. C is not that of the upper bound.",
        _UNKNOWN_CONSTANT,
    ),
    erratum="W2",
)

THEOREM_2_8_LOWER_PRINTED = replace(
    THEOREM_2_8_LOWER,
    name="theorem-2.8-lower-printed",
    aliases=("theorem-2.8-printed", "eq-2.49-printed"),
    title="Theorem 2.8, lower bound, as printed",
    about="Rows that every distribution needs",
    quantity=replace(EQ_2_48.quantity, trivial=1, relation=">="),
    assumptions=(_COMPLEXITY, "The density and the labeling are fixed.", _UNKNOWN_CONSTANT),
    false_as_printed=True,
)

STATEMENTS = (
    THEOREM_2_6,
    LEMMA_2_2_SUM,
    LEMMA_2_2,
    THEOREM_2_7,
    EQ_2_48,
    THEOREM_2_8_UPPER,
    THEOREM_2_8_LOWER,
    THEOREM_2_8_LOWER_PRINTED,
)
