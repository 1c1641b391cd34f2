"""G9: the order that the induction of Lemma 3.9 passes over."""

from momentbounds.errata.finding import Check, Evidence, Finding
from momentbounds.symbolic.lemma_3_9 import verify_lemma_3_9


def _missing_base_case() -> Evidence:
    proof = verify_lemma_3_9()
    ratios = {(case.claim, case.m): case.ratio for case in proof.cases}
    at_8 = [case for case in proof.cases if case.m == 8 and case.claim.startswith("Eq.")]
    return Evidence(
        "Each inequality as its left side over its right, with Eq. 3.30 exponentiated first: in "
        "interval arithmetic for m = 2 to 8, then symbolically from m to m + 1 for all m >= 8.",
        {
            "growth of Eq. 3.30's ratio from m = 7 to 8": (
                ratios["Eq. 3.30", 8] / ratios["Eq. 3.30", 7]
            ),
            **{f"ratio of {case.claim} at m = 8": case.ratio for case in at_8},
        },
        (
            Check(
                "the step from 7 to 8 fails for Eq. 3.30", "Eq. 3.30" in proof.steps_failing_at_7
            ),
            Check("the three inequalities hold at m = 8", all(case.holds for case in at_8)),
            Check("with that case added, the lemma holds for all m >= 2", proof.verified),
        ),
    )


FINDINGS = (
    Finding(
        name="G9",
        paper="thesis",
        where="Lemma 3.9",
        summary="The induction leaves m = 8 unchecked",
        printed="Eqs. 3.29-3.31 are checked for m = 2 to 7. The induction then assumes them at "
        "some m >= 8 and derives them at m + 1.",
        problem="Neither part establishes m = 8, on which all later orders rest. The induction "
        "cannot start at 7 instead: its step for Eq. 3.30 needs 2e (m+1) sqrt(m-1) / ((m+2) "
        "sqrt(m)) >= e^(3/2), which narrowly fails there.",
        repair="The lemma is true and no constant changes. Check m = 8 directly, along with m = 2 "
        "to 7.",
        evidence=_missing_base_case,
        statements=("lemma-3.9",),
    ),
)
