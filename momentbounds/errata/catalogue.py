"""Every finding, recomputed on request."""

import importlib
from typing import Any

from momentbounds.core.validate import one_of
from momentbounds.errata.finding import Finding
from momentbounds.errata.result import Errata, Erratum

_KINDS = {"W": "false as printed", "G": "a gap in the argument"}
_MODULES = (
    "thesis_gaps_sampling",
    "thesis_gaps_example",
    "thesis_gaps_metrics",
    "thesis_induction",
    "thesis_learning",
    "thesis_networks",
    "thesis_moments",
    "thesis_pls",
    "report_transfer",
    "report_mixing",
    "report_linear",
)


def findings() -> dict[str, Finding]:
    modules = [importlib.import_module(f"momentbounds.errata.{name}") for name in _MODULES]
    found = [finding for module in modules for finding in module.FINDINGS]
    found.sort(key=lambda each: (each.paper != "thesis", each.name[0] != "W", int(each.name[1:])))
    return {finding.name: finding for finding in found}


def recomputed(finding: Finding) -> Erratum:
    evidence = finding.evidence()
    confirmed = bool(evidence.checks) and all(check.confirmed for check in evidence.checks)
    fields: dict[str, Any] = vars(finding) | {"evidence": evidence}
    return Erratum(**fields, kind=_KINDS[finding.name[0]], confirmed=confirmed)


def recompute_errata(*names: str) -> Errata:
    """The findings about the thesis and the report, such as "W1", with their evidence run afresh.

    Without names, all of them. They are ours: the authors have not confirmed them.
    """
    known = findings()
    chosen = [known[one_of("finding", str(name).upper(), known)] for name in names]
    return Errata(tuple(map(recomputed, chosen or known.values())))
