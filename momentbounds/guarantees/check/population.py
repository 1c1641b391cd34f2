"""The statements about two densities: Theorem 3.1, Corollary 4.2, S1, S2 and Lemma 3.8."""

import math

from momentbounds.guarantees.check.findings import Finding, judge, not_applicable
from momentbounds.guarantees.check.premises import NO_FIT, Premises
from momentbounds.numeric.pair_gaps import Measured
from momentbounds.symbolic.catalogue import statement

POPULATION = ("theorem-3.1", "corollary-4.2", "s1", "s2", "lemma-3.8")

# The thesis's theorems need the whole of Definition 3.2. The others take the pair's own
# smoothness, and their records carry the condition on it.
_NEEDS = {
    "theorem-3.1": ("A1", "A2", "A3", "A4"),
    "corollary-4.2": ("A1", "A2", "A3", "A4"),
    "theorem-3.2": ("A1", "A2", "A3", "A4"),
    "s1": ("A1", "A3"),
    "s2": ("A1", "A3"),
    "s4": ("A1", "A3"),
    "lemma-3.8": ("A3",),
}


def population_findings(pair: Premises) -> list[Finding]:
    """Each bound takes the upper ends of the measured inputs."""
    gaps, fitted = pair.gaps, pair.gaps.fitted
    l1 = fitted.l1 if fitted and pair.estimated else gaps.l1
    own = own_smoothness(pair)
    cmd, gap_l2, epsilon = gaps.cmd.upper, gaps.moment_l2.upper, pair.epsilon
    return [
        finding("theorem-3.1", pair, l1, gap=gaps.moment_l1.upper, epsilon=epsilon),
        finding("corollary-4.2", pair, l1.halved(), d=pair.d, cmd=cmd, epsilon=epsilon),
        finding("s1", pair, l1, **own, gap_l2=gap_l2, epsilon=epsilon),
        finding("s2", pair, l1.halved(), **own, cmd=cmd, epsilon=epsilon),
        finding("lemma-3.8", pair, fitted.kl if fitted else None, **own, gap_l2=gap_l2),
    ]


def own_smoothness(pair: Premises) -> dict[str, float]:
    return {"c": pair.smoothness.size, "c_r": pair.smoothness.derivative}


def finding(
    name: str, pair: Premises, measured: Measured | None, **inputs: float | None
) -> Finding:
    """Evaluate a statement for the pair, and judge it. An input that is None stays open."""
    if pair.gaps.fitted is None:
        return not_applicable(name, NO_FIT, measured)
    obstacles = pair.failures(*_NEEDS[name])
    given = {key: value for key, value in inputs.items() if value is not None}
    if not all(map(math.isfinite, given.values())):
        return not_applicable(name, "; ".join(obstacles) or "an input is infinite", measured)
    bound = statement(name).evaluate(m=pair.m, **given)
    return judge(name, bound, measured, obstacles=obstacles, doubt=pair.doubt)
