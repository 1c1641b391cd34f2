"""G4 and G5: the worked example of Section 4.4.1."""

import math

import numpy as np

from momentbounds.errata.finding import (
    Check,
    Evidence,
    Finding,
    known,
    uniform_moment_errors,
    worked_example,
)
from momentbounds.symbolic.catalogue import statement

_PRINTED_COEFFICIENT, _PRINTED_THRESHOLD = 2.96e8, 6.7e-12


def _lost_root() -> Evidence:
    example = worked_example()
    slope = known(example.term("moment gap").coefficient)
    threshold = known(example.condition("moment threshold").right)
    one, five = (statement("corollary-4.2").evaluate(m=5, d=s).constants["C_cmd"] for s in (1, 5))
    # S2 bounds the l2 norm of the 25 moment differences, and Cauchy-Schwarz their l1 norm.
    direct = math.sqrt(25) * statement("s2").evaluate(m=5, r=5, c=5, c_r=10).constants["K_m"]
    return Evidence(
        "The example's m = r = 5, c = 5 and c_r = 10, with s = 1 and with its own s = 5.",
        {
            "coefficient, s = 1": slope * one,
            "coefficient, s = 5": slope * five,
            "threshold, s = 1": threshold / one,
            "threshold, s = 5": threshold / five,
            "coefficient by S2, s = 5": slope * direct,
            "threshold by S2, s = 5": threshold / direct,
        },
        (
            Check(
                "the printed coefficient covers s = 1, but not s = 5",
                slope * one <= _PRINTED_COEFFICIENT < slope * five,
            ),
            Check("the printed threshold is above both", threshold / one < _PRINTED_THRESHOLD),
            Check(
                "the direct expansion justifies both printed figures",
                slope * direct <= _PRINTED_COEFFICIENT and threshold / direct >= _PRINTED_THRESHOLD,
            ),
        ),
    )


def _expected_gap(k: float, moments: int) -> float:
    """Each difference of orthonormal moments is about normal, with variance 2/k."""
    return moments * math.sqrt(2 / k) * math.sqrt(2 / math.pi)


def _rare_premise() -> Evidence:
    k, moments = 6.3e9, 25
    threshold = known(worked_example().condition("moment threshold").right)
    expected = _expected_gap(k, moments)
    # The volume of the l1 ball times the peak of the normal density.
    chance = (2 * threshold / math.sqrt(4 * math.pi / k)) ** moments / math.factorial(moments)
    source, target = uniform_moment_errors(2000, 100, 5).reshape(2, -1, moments)
    ratio = float(np.abs(source - target).sum(axis=1).mean()) / _expected_gap(100, moments)
    return Evidence(
        "p = q uniform on 5 columns, m = 5 and k = 6.3e9, in the normal approximation. It is "
        "checked on 200 pairs of samples with k = 100.",
        {
            "moment threshold": threshold,
            "expected moment gap": expected,
            "approximate chance of the premise, at most": chance,
            "simulated over expected gap at k = 100": ratio,
        },
        (
            Check("the expected gap is over ten times the threshold", expected > 10 * threshold),
            Check("the approximation matches the simulation to 5%", abs(ratio - 1) < 0.05),
        ),
    )


FINDINGS = (
    Finding(
        name="G4",
        paper="thesis",
        where="Section 4.4.1",
        summary="The CMD's coefficient and threshold lose sqrt(s)",
        printed="Eq. 4.17 has the term 2.96e8 cmd_5, provided that cmd_5 <= 6.7e-12.",
        problem="The section finds C_cmd <= 3.5e6 sqrt(s), but both figures use 3.5e6 alone, and "
        "the threshold is rounded upward. The scan could have lost one root, but the figure "
        "recurs where s = 5 is put in.",
        repair="The argument gives 2.955e8 sqrt(s) and 6.672e-12/sqrt(s). At s = 5 the printed "
        "figures are true even so: expanding each Legendre polynomial about the mean, as S2 does, "
        "gives a far smaller C_cmd.",
        evidence=_lost_root,
        statements=("eq-4.17", "eq-4.17-printed", "corollary-4.2", "s2"),
    ),
    Finding(
        name="G5",
        paper="thesis",
        where="Section 4.4.1",
        summary="g is fixed in advance, and the premise is rarely met",
        printed="Given a small enough moment gap, Eq. 4.17 holds with probability 0.8. The "
        "section offers this as an application to the method of Algorithm 4.1.",
        problem="The argument covers a g chosen before the samples, while the algorithm trains g "
        "on them. For a fixed g, sampling noise alone practically always exceeds the threshold at "
        "this k. The probability belongs to the whole implication, and is not conditional on the "
        "premise.",
        repair="Evaluate the bound on fresh samples, and take a larger k or a bound without a "
        "threshold, such as S4.",
        evidence=_rare_premise,
        statements=("theorem-3.2-example", "s4"),
    ),
)
