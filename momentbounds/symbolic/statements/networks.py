"""Section 2.5 of the thesis: the size and the VC dimension of a neural network."""

from sympy import E, Max, log

from momentbounds.core.validate import COUNT
from momentbounds.symbolic.parameters import d
from momentbounds.symbolic.record import Quantity, Requirement
from momentbounds.symbolic.statement import Statement
from momentbounds.symbolic.statements.common import THESIS
from momentbounds.symbolic.symbols import Constant, Expr, Parameter, Summed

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

NETWORK_PARAMETERS = Statement(
    name="network-parameters",
    aliases=("eq-2.74",),
    title="Parameters of a network, Eq. 2.74",
    about="Weights and biases of a network with listed widths",
    source=THESIS,
    quantity=_SIZE,
    terms={"layers": _listed_size},
    assumptions=(_CONNECTED,),
)

UNIFORM_NETWORK_PARAMETERS = Statement(
    name="network-parameters-uniform",
    aliases=("eq-2.78",),
    title="Parameters of a network of one width, Eq. 2.78",
    about="Weights and biases of a network of one width",
    source=THESIS,
    quantity=_SIZE,
    terms={
        "first layer": _layer_size(d, width),
        "inner layers": (depth - 1) * _layer_size(width, width),
        "output layer": _layer_size(width, outputs),
    },
    assumptions=(_CONNECTED,),
)

THEOREM_2_15 = Statement(
    name="theorem-2.15",
    title="Theorem 2.15",
    about="VC dimension of a threshold network from its parameter count",
    source=THESIS,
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

THEOREM_2_15_WIDTHS = Statement(
    name="theorem-2.15-widths",
    title="Theorem 2.15 for listed widths",
    about="VC dimension of a threshold network from its widths",
    source=THESIS,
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

STATEMENTS = (NETWORK_PARAMETERS, UNIFORM_NETWORK_PARAMETERS, THEOREM_2_15, THEOREM_2_15_WIDTHS)
