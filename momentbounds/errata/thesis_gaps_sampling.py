"""G1 to G3: how Lemma 3.11 and Theorem 3.2 spend their failure probability."""

import math

import numpy as np

from momentbounds.errata.finding import (
    EXAMPLE,
    Check,
    Evidence,
    Finding,
    known,
    uniform_moment_errors,
    worked_example,
)
from momentbounds.symbolic.catalogue import statement
from momentbounds.symbolic.constants import class_limits


def _two_samples() -> Evidence:
    delta, m, k = 0.2, 5, 100
    tight, halved = (1 - delta) ** 2, (1 - delta / 2) ** 2
    squared = np.sum(uniform_moment_errors(2000, k, m) ** 2, axis=1)
    seen = float(np.mean(squared.reshape(-1, 2).max(axis=1) <= m / (k * delta)))
    return Evidence(
        "delta = 0.2. First two independent errors at which Markov's inequality is tight, then "
        "1000 pairs of uniform samples with k = 100 and m = 5.",
        {
            "both errors small, if Markov is tight": tight,
            "the same with delta/2": halved,
            "both errors small, uniform samples": seen,
            "mean squared error over m/k": float(squared.mean()) * k / m,
        },
        (
            Check("the step used on each sample does not give 1 - delta", tight < 1 - delta),
            Check("with delta/2 it does", halved >= 1 - delta),
            Check("uniform samples are no counterexample", seen >= 1 - delta),
        ),
    )


def _many_events() -> Evidence:
    printed = worked_example()
    union, sharper = worked_example("theorem-3.2-union"), worked_example("theorem-3.2-sharper")
    spent = (2 * EXAMPLE["d"] + 1) * EXAMPLE["delta"]
    figures = {"failure probability that the proof spends": spent}
    for name, bound in {"printed": printed, "union bound": union, "sharper": sharper}.items():
        figures[f"sampling terms, {name}"] = known(bound.slack)
        figures[f"least k, {name}"] = known(bound.condition("sample size").right)
    for m in range(3, 7):
        figures[f"columns covered at m = {m}"] = math.floor(math.exp(class_limits(m)[0]) / 4)
    return Evidence(
        "The example of Section 4.4.1: m = r = 5, c = 5, c_r = 10, 5 columns, VC dimension 6, "
        "k = 6.3e9 and delta = 0.2. The columns covered refer to the class of Definition 3.2.",
        figures,
        (
            Check("the printed proof leaves no probability here", spent >= 1),
            Check("both repairs apply", union.applies and sharper.applies),
            Check(
                "both give less than the printed form, so the example stands",
                known(sharper.slack) <= known(union.slack) <= known(printed.slack),
            ),
        ),
    )


def _symmetrised_term(k: float, vc: float, delta: float) -> float:
    log_growth = vc * math.log(2 * math.e * k / vc)
    return 1 / (2 * math.sqrt(k)) + math.sqrt(2 * (log_growth + math.log(2 / delta)) / k)


def _vc_terms() -> Evidence:
    def printed(**changes: float) -> float:
        return known(worked_example(**changes).term("VC").value)

    cited = known(statement("theorem-2.7").evaluate(k=6.3e9, vc=6, delta=0.2).slack)
    largest = max(
        _symmetrised_term(k, vc, delta / 2) / printed(k=k, vc=vc, delta=delta)
        for vc in (1, 1000)
        for k in (vc, 1e12)
        for delta in (1e-9, 0.999)
    )
    return Evidence(
        "k = 6.3e9, VC dimension 6 and delta = 0.2; then the corners of a grid with VC dimension "
        "1 to 1000, k from there to 1e12, and delta from 1e-9 to 0.999.",
        {
            "printed term": printed(),
            "term of Theorem 2.7": cited,
            "symmetrised term at delta/2": _symmetrised_term(6.3e9, 6, 0.1),
            "largest symmetrised over printed": largest,
        },
        (
            Check("the printed term is below the one that it cites", printed() < cited),
            Check("it is above the symmetrised term, and so valid", largest < 1),
        ),
    )


FINDINGS = (
    Finding(
        name="G1",
        paper="thesis",
        where="Lemma 3.11",
        summary="delta is spent on each of two samples",
        printed="Eqs. 3.40 to 3.42 hold together with probability at least 1 - delta.",
        problem="The proof applies Corollary 2.3 to each sample with the whole of delta. That "
        "gives 1 - 2 delta, or (1 - delta)^2 for independent samples. Markov's inequality is "
        "generous here, and we know no counterexample.",
        repair="Put delta/2 for delta in the sample size and in Eqs. 3.40 and 3.41.",
        evidence=_two_samples,
        statements=("lemma-3.11", "lemma-3.11-printed", "lemma-3.11-fits"),
    ),
    Finding(
        name="G2",
        paper="thesis",
        where="Theorem 3.2",
        summary="delta is spent on 2d + 1 events",
        printed="The bound on the target risk holds with probability at least 1 - delta.",
        problem="The proof needs the VC event and one event for each of the 2d marginals, and "
        "allows each to fail with probability delta. That gives 1 - (2d + 1) delta. We know no "
        "counterexample.",
        repair="Use delta/(2d + 1) for each event, and keep Lemma 3.11's factor e^-c. Sharper: "
        "apply Markov's inequality once, to the sum of all squared moment errors. With G3, that "
        "proves the theorem as printed whenever 4d <= e^((3m-6)/2).",
        evidence=_many_events,
        statements=(
            "theorem-3.2",
            "theorem-3.2-example",
            "theorem-3.2-union",
            "theorem-3.2-sharper",
        ),
    ),
    Finding(
        name="G3",
        paper="thesis",
        where="Theorem 3.2",
        summary="The VC term is not that of Theorem 2.7",
        printed="The VC term is sqrt(4 (V log(2ek/V) + log(4/delta))/k), by Theorem 2.7.",
        problem="Theorem 2.7 has the factor 8 under the root, so it does not give this term.",
        repair="The term is valid all the same. Symmetrising with Cantelli's inequality gives "
        "1/(2 sqrt k) + sqrt(2 (log S(2k) + log(2/delta))/k) for labels in [0, 1], which is "
        "smaller even at delta/2.",
        evidence=_vc_terms,
        statements=("theorem-2.7", "theorem-3.2", "theorem-3.2-example"),
    ),
)
