"""The thesis on learning: one distribution, adaptation, networks, and its two regressions."""

from dataclasses import replace

from sympy import Dummy, E, Max, binomial, log

from momentbounds.core.validate import COUNT, POSITIVE, PROBABILITY, UNIT_INTERVAL, Domain
from momentbounds.symbolic.constants import vc_term
from momentbounds.symbolic.parameters import (
    d,
    delta,
    epsilon,
    k,
    lambda_star,
    source_risk,
    true_source_risk,
    vc,
)
from momentbounds.symbolic.record import Quantity, Requirement
from momentbounds.symbolic.statements.common import ENOUGH_FOR_VC, L1, TARGET_RISK, THESIS, Subject
from momentbounds.symbolic.symbols import Constant, Expr, Parameter, Root, Sum, Summed, Trailing

LEARNING_THEORY = Subject(THESIS)
ADAPTATION = Subject(THESIS)
NETWORKS = Subject(THESIS)
REGRESSION = Subject(THESIS)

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

LEARNING_THEORY.add(
    "theorem-2.6",
    aliases=("eq-2.40",),
    about="Risk from the sample risk and the growth function",
    quantity=_RISK,
    terms={"sample risk": source_risk, "growth": Root(8 / k * (log(growth) + log(2 / delta)))},
    assumptions=(
        _ONE_SAMPLE,
        "The classifiers label 2k points in at most `growth` ways. That number rises with k: "
        "to solve for k, use Theorem 2.7 unless the class is finite and `growth` is its size.",
    ),
)

_i = Dummy("i", integer=True, nonnegative=True)
LEARNING_THEORY.add(
    "lemma-2.2-sum",
    aliases=("eq-2.44",),
    title="Lemma 2.2, Eq. 2.44",
    about="Growth function from the VC dimension, as a binomial sum",
    quantity=_GROWTH,
    terms={"labelings": Sum(binomial(k, _i), (_i, 0, vc))},
    assumptions=(_LABELINGS, "The sum starts at 0; in the scanned text it seems to start at 1."),
)

LEARNING_THEORY.add(
    "lemma-2.2",
    aliases=("eq-2.45",),
    title="Lemma 2.2, Eq. 2.45",
    about="Growth function from the VC dimension, in closed form",
    quantity=_GROWTH,
    terms={"labelings": (E * k / vc) ** vc},
    conditions=ENOUGH_FOR_VC,
    assumptions=(_LABELINGS,),
)

LEARNING_THEORY.add(
    "theorem-2.7",
    aliases=("eq-2.46",),
    about="Risk from the sample risk and the VC dimension",
    quantity=_RISK,
    terms={"sample risk": source_risk, "VC": vc_term(delta)},
    conditions=ENOUGH_FOR_VC,
    assumptions=(_ONE_SAMPLE,),
)

EQ_2_48 = LEARNING_THEORY.add(
    "eq-2.48",
    about="Sample complexity from Theorem 2.7, up to a constant",
    quantity=Quantity("least k", r"k_{\mathcal{F}}(\epsilon, \delta)"),
    terms={"rows": constant * (vc * log(vc / accuracy) + log(1 / delta)) / accuracy**2},
    assumptions=(_COMPLEXITY, _UNKNOWN_CONSTANT),
)

THEOREM_2_8_UPPER = LEARNING_THEORY.add(
    "theorem-2.8-upper",
    like=EQ_2_48,
    aliases=("theorem-2.8", "eq-2.49", "eq-2.49-upper"),
    title="Theorem 2.8, upper bound",
    about="Rows that suffice for any distribution, up to a constant",
    terms={"rows": constant * (vc + log(1 / delta)) / accuracy**2},
)

THEOREM_2_8_LOWER = LEARNING_THEORY.add(
    "theorem-2.8-lower",
    like=THEOREM_2_8_UPPER,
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

LEARNING_THEORY.add(
    "theorem-2.8-lower-printed",
    like=THEOREM_2_8_LOWER,
    aliases=("theorem-2.8-printed", "eq-2.49-printed"),
    title="Theorem 2.8, lower bound, as printed",
    about="Rows that every distribution needs",
    quantity=replace(EQ_2_48.quantity, trivial=1, relation=">="),
    assumptions=(_COMPLEXITY, "The density and the labeling are fixed.", _UNKNOWN_CONSTANT),
    false_as_printed=True,
)


l1 = Parameter(
    "l1", "L1 distance between the densities", Domain(0, L1.trivial), text=L1.text, latex=L1.latex
)
divergence = Parameter(
    "divergence",
    "empirical divergence of the class, Eq. 2.53",
    Domain(0, 2),
    text="d_F",
    latex=r"\hat d_{\mathcal{F}}",
)
disagreement = Parameter(
    "disagreement",
    "largest gap between the samples in how often two classifiers disagree",
    UNIT_INTERVAL,
    latex=r"\max_{f, f'} |\hat p(f \ne f') - \hat q(f \ne f')|",
)

_TWO_SAMPLES = (
    "Two independent samples of k rows are drawn from p and q, with labels in [0, 1]. The class "
    "of binary classifiers was fixed before. The bound holds for all of its classifiers with "
    "probability 1 - delta."
)

ADAPTATION.add(
    "theorem-2.9",
    aliases=("eq-2.51",),
    about="Target risk from the L1 distance between the densities",
    quantity=TARGET_RISK,
    terms={"source risk": true_source_risk, "distance": l1, "joint risk": lambda_star},
    assumptions=(
        "The classifiers are binary and the labels lie in [0, 1]. The risks are true risks, so "
        "the bound always holds. It stays true with half the L1 distance.",
    ),
)

# With the best joint classifier h fixed, {f xor h} has the growth function of the class itself.
# So Theorem 2.7 covers the source risk, and the disagreement with h on each of the two samples.
ADAPTATION.add(
    "theorem-2.10",
    aliases=("eq-2.54",),
    title="Theorem 2.10, repaired",
    about="Target risk from how classifiers disagree on two samples",
    quantity=TARGET_RISK,
    terms={
        "source risk": source_risk,
        "disagreement": disagreement,
        "joint risk": lambda_star,
        "VC": 3 * vc_term(delta / 3),
    },
    conditions=ENOUGH_FOR_VC,
    assumptions=(
        _TWO_SAMPLES,
        "The disagreement is the maximum over all pairs of the class. Neither Eq. 2.53 nor a "
        "trained classifier's estimate can stand in for it.",
    ),
    erratum="W1",
)

ADAPTATION.add(
    "theorem-2.10-printed",
    aliases=("eq-2.54-printed",),
    title="Theorem 2.10 as printed",
    about="Target risk from the divergence of Eq. 2.53",
    quantity=TARGET_RISK,
    terms={
        "source risk": source_risk,
        "VC": vc_term(delta),
        "divergence": divergence / 2,
        "divergence sampling": 4 * Root((2 * vc * log(2 * k) + log(2 / delta)) / k),
        "joint risk": lambda_star,
    },
    conditions=ENOUGH_FOR_VC,
    assumptions=(_TWO_SAMPLES, "With each classifier f, the class also holds 1 - f."),
    erratum="W1",
    false_as_printed=True,
)


fan_in = Parameter(
    "fan_in", "inputs of each layer: the columns, then the hidden widths", COUNT, listed=True
)
fan_out = Parameter(
    "fan_out", "units of each layer: the hidden widths, then the outputs", COUNT, listed=True
)
width = Parameter("width", "units in each hidden layer", COUNT, text="w", latex="w")
depth = Parameter("depth", "number of hidden layers", COUNT, text="h", latex="h")
outputs = Parameter("outputs", "number of output units", COUNT, text="c", latex="c")
size = Parameter("r", "number of weights and biases", COUNT)

_SIZE = Quantity("r", "r", relation="=")
_VC = Quantity("VC", r"\mathrm{VC}")
_CONNECTED = "The network is fully connected and feed-forward, with a bias in every unit."
_THRESHOLD_UNITS = (
    "It has one output, and every unit is a threshold: 1 for a positive input, otherwise 0. The "
    "bound does not cover ReLU or sigmoid units."
)


def _layer_size(inputs: Expr, units: Expr) -> Expr:
    return (inputs + 1) * units


def _vc_bound(parameters: Expr) -> Expr:
    return 2 * parameters * log(E * parameters) / log(2)


_listed_size = Summed(_layer_size(fan_in, fan_out))

NETWORKS.add(
    "network-parameters",
    aliases=("eq-2.74",),
    title="Parameters of a network, Eq. 2.74",
    about="Weights and biases of a network with listed widths",
    quantity=_SIZE,
    terms={"layers": _listed_size},
    assumptions=(_CONNECTED,),
)

NETWORKS.add(
    "network-parameters-uniform",
    aliases=("eq-2.78",),
    title="Parameters of a network of one width, Eq. 2.78",
    about="Weights and biases of a network of one width",
    quantity=_SIZE,
    terms={
        "first layer": _layer_size(d, width),
        "inner layers": (depth - 1) * _layer_size(width, width),
        "output layer": _layer_size(width, outputs),
    },
    assumptions=(_CONNECTED,),
)

THEOREM_2_15 = NETWORKS.add(
    "theorem-2.15",
    about="VC dimension of a threshold network from its parameter count",
    quantity=_VC,
    terms={"parameters": _vc_bound(size)},
    # The smallest network that the theorem covers has one column and two hidden units.
    conditions={"network size": Requirement(size, ">=", _layer_size(1, 2) + _layer_size(2, 1))},
    assumptions=(_CONNECTED, _THRESHOLD_UNITS, "It has hidden layers of at least two units."),
)


def _count(words: str, per_layer: Expr) -> Constant:
    return Constant(words, Summed(per_layer), latex=rf"\text{{{words}}}")


_units, _inputs = _count("units in all", fan_out), _count("inputs in all", fan_in)
_single_layers = _count("layers of one unit", Max(0, 2 - fan_out))

NETWORKS.add(
    "theorem-2.15-widths",
    title="Theorem 2.15 for listed widths",
    about="VC dimension of a threshold network from its widths",
    quantity=_VC,
    terms={"parameters": _vc_bound(Constant("r", _listed_size))},
    # Sums cannot see the order of the layers, so the last two are necessary but not sufficient.
    conditions={
        "units": Requirement(_units, ">=", 3),
        "a layer of one unit": Requirement(_single_layers, ">=", 1),
        "inputs cover units": Requirement(_inputs, ">=", _units),
    },
    assumptions=(
        *THEOREM_2_15.assumptions,
        "Each fan_out is the next fan_in, and the last is 1. The conditions check this only in "
        "part.",
        "The thesis states it for equal widths; Baum and Haussler's proof does not need them.",
    ),
)


_t = Parameter("t", "length of each time series", COUNT)
_source_error = Parameter(
    "source_error", "mean of the errors on the sources", text="err_p", latex=r"\bar E_p(f)"
)
_tv = Trailing(
    "tv",
    "mean total variation distance from a source to the target",
    UNIT_INTERVAL,
    text="TV",
    latex=r"\bar d_{\mathrm{TV}}",
)
_kl = Trailing(
    "kl",
    "KL divergence of the two normal approximations",
    text="KL(N_p, N_q)",
    latex=r"d_{\mathrm{KL}}(\mathcal{N}_p, \mathcal{N}_q)",
)

REGRESSION.add(
    "theorem-5.1",
    about="Target error on time series from several sources",
    quantity=Quantity("err_q", "E_q(f)"),
    terms={"source error": _source_error, "distance": 2 * Root(_t) * _tv},
    assumptions=(
        "All domains share one labelling function l. Both f and l have values in [0, 1]^t, and an "
        "error is the expected Euclidean norm of f - l, so it never exceeds sqrt(t).",
    ),
    aliases=("eq-5.2",),
)

REGRESSION.add(
    "theorem-5.2",
    about="Target risk from the KL of two normal approximations",
    quantity=TARGET_RISK,
    terms={
        "source risk": true_source_risk,
        "divergence": Root(2 * _kl),
        "joint risk": lambda_star,
        "entropy gap": Root(8 * epsilon),
    },
    assumptions=(
        "The features have densities p and q, and N_p and N_q are the normal densities with their "
        "true means and covariances. Labels and predictions lie in [0, 1], with absolute loss.",
        "eps bounds KL(p, N_p) and KL(q, N_q). The printed order of the arguments is valid too, "
        "but gives infinity on a bounded support.",
    ),
    erratum="G7",
    aliases=("eq-5.12",),
)
