"""The thesis's chapter 4: the central moment discrepancy and its learning bound."""

from sympy import E, Integer, Rational, log

from momentbounds.core.validate import COUNT
from momentbounds.symbolic.constants import C_cmd
from momentbounds.symbolic.legendre import central_moment_limit
from momentbounds.symbolic.parameters import c, c_r, cmd, d, delta, gap, k, m, r, vc
from momentbounds.symbolic.record import Quantity, Requirement
from momentbounds.symbolic.statements.common import TARGET_RISK, THESIS, Subject
from momentbounds.symbolic.statements.learning_bound import WORKED_EXAMPLE
from momentbounds.symbolic.symbols import Constant, Parameter, Root, constants_in

STATEMENTS = Subject(THESIS)

_j = Parameter("j", "order of the central moment", COUNT)

STATEMENTS.add(
    "lemma-4.1",
    about="The weighted terms of the CMD shrink with their order",
    quantity=Quantity("|c_j(p) - c_j(q)|_2 / (b-a)^j", r"\frac{\|c_j(p) - c_j(q)\|_2}{(b-a)^j}"),
    terms={"moment range": 2 * Root(d) * central_moment_limit(_j)},
    assumptions=(
        "p and q are distributions on the cube [a, b]^d. c_1 is the mean, and c_j holds the j-th "
        "central moment of each column.",
    ),
    aliases=("eq-4.11",),
)

#: The values of Section 4.4.1. Constants keep their names.
_SETTING = {m: Integer(5), r: Integer(5), c: Integer(5), c_r: Integer(10), delta: Rational(1, 5)}
for _each in (*WORKED_EXAMPLE.constants.values(), *constants_in(C_cmd)):
    _SETTING[_each] = Constant(_each.name, _each.definition.xreplace(_SETTING), latex=_each.tex)

_EXAMPLE = (
    "Section 4.4.1: the d features lie in the unit cube, with joint entropy gaps of at most eps "
    "at m = 5. Every marginal has sup|log p| <= 5 and a fifth derivative of log p with L2 norm at "
    "most 10. The thesis writes s for d.",
    "The two samples of k rows are independent, and the features were fixed before they were "
    "drawn. The CMD and the source risk are those of the samples. The bound holds for all "
    "classifiers of the class with probability 0.8.",
)
_conditions = WORKED_EXAMPLE.conditions
_threshold = _conditions["moment threshold"].right / C_cmd

EQ_4_17 = STATEMENTS.add(
    "eq-4.17",
    title="Eq. 4.17, with the factor sqrt(d) restored",
    about="Target risk from the CMD of two samples, at m = 5",
    quantity=TARGET_RISK,
    terms={
        name: term.xreplace({gap: C_cmd * cmd}).xreplace(_SETTING)
        for name, term in WORKED_EXAMPLE.terms.items()
    },
    conditions={
        "VC sample size": _conditions["VC sample size"],
        "sample size": _conditions["sample size"].xreplace(_SETTING),
        "moment threshold": Requirement(cmd, "<=", _threshold.xreplace(_SETTING)),
    },
    caveats={name: each.xreplace(_SETTING) for name, each in WORKED_EXAMPLE.caveats.items()},
    assumptions=(*_EXAMPLE, "For the line in the moment gap, see theorem-3.2-example."),
    erratum="G4",
)

STATEMENTS.add(
    "eq-4.17-printed",
    like=EQ_4_17,
    title="Eq. 4.17 as printed",
    about="Its printed figures, which hold by another proof",
    terms={
        **EQ_4_17.terms,
        "VC": Root(4 / k * (vc * log(2 * E * k / vc) + 3)),
        "moment gap": Rational("2.96e8") * cmd,
        "moment sampling": 513 * Root(d / k),
    },
    conditions={
        **EQ_4_17.conditions,
        "sample size": Requirement(k, ">=", Rational("6.3e9")),
        "moment threshold": Requirement(cmd, "<=", Rational("6.7e-12")),
    },
    assumptions=(
        *_EXAMPLE,
        "The printed derivation drops the factor sqrt(d) of Eq. 4.21. The figures hold all the "
        "same, since S2's smaller constant can take the place of C_cmd.",
    ),
)

STATEMENTS.add(
    "eq-4.21",
    about="The Legendre moments' gap from the CMD",
    quantity=Quantity(gap.text, gap.tex),
    terms={"CMD": C_cmd * cmd},
    assumptions=("p and q are distributions or samples on the unit cube.",),
)
