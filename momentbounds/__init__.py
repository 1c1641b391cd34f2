"""A calculator for moment-based domain-adaptation bounds.

Public names load on first use, so importing the package costs nothing.
"""

import importlib
from typing import TYPE_CHECKING

__version__ = "0.1.0"

_HOMES = {
    "certify": "api.certify.entry",
    "check": "api.check",
    "sweep": "api.check",
    "cmd": "api.cmd",
    "cmd_limits": "api.cmd",
    "cmd_terms": "api.cmd",
    "distance": "api.distance.entry",
    "distances": "api.distance.entry",
    "Distance": "api.distance.result",
    "Distances": "api.distance.result",
    "figure": "api.figure",
    "TableFit": "api.fit",
    "fit": "api.fit",
    "plot": "api.plot",
    "classifier_divergence": "api.quantities",
    "gaussian_kl": "api.quantities",
    "rademacher_finite": "api.quantities",
    "rademacher_linear": "api.quantities",
    "ClassifierDivergence": "api.quantity_results",
    "GaussianKL": "api.quantity_results",
    "RademacherComplexity": "api.quantity_results",
    "sketch": "api.sketch.entry",
    "Bound": "core.bound",
    "ImpossibleMomentsError": "core.errors",
    "InputError": "core.errors",
    "MomentBoundsError": "core.errors",
    "NumericalError": "core.errors",
    "Domain": "core.validate",
    "recompute_errata": "errata.catalogue",
    "Errata": "errata.result",
    "Erratum": "errata.result",
    "Certificate": "guarantees.certify.result",
    "Chain": "guarantees.chain.result",
    "chain": "guarantees.chain.search",
    "Check": "guarantees.check.result",
    "Sweep": "guarantees.check.sweep",
    "evaluate": "guarantees.evaluate",
    "Evaluation": "guarantees.evaluation",
    "Plan": "guarantees.plan",
    "plan": "guarantees.plan",
    "MaxEntBatch": "numeric.maxent.batch",
    "fit_maxent_batch": "numeric.maxent.batch",
    "MaxEntDensity": "numeric.maxent.density",
    "fit_maxent": "numeric.maxent.fit",
    "ProductDensity": "numeric.maxent.product",
    "PreciseFit": "numeric.maxent.refine",
    "Discrete": "numeric.metrics.discrete",
    "DivergenceGenerator": "numeric.metrics.divergence_generators",
    "MomentSketch": "numeric.sketch",
    "UnitMap": "numeric.unit_map",
    "BoundArray": "symbolic.bound_array",
    "Catalogue": "symbolic.catalogue",
    "statement": "symbolic.catalogue",
    "statements": "symbolic.catalogue",
    "Solution": "symbolic.inversion",
    "legendre_polynomial": "symbolic.legendre",
    "LemmaVerification": "symbolic.lemma_3_9",
    "verify_lemma_3_9": "symbolic.lemma_3_9",
    "Quantity": "symbolic.record",
    "Requirement": "symbolic.record",
    "Statement": "symbolic.statement",
    "Constant": "symbolic.symbols",
    "Parameter": "symbolic.symbols",
}

if TYPE_CHECKING:
    from momentbounds.api.certify.entry import certify as certify
    from momentbounds.api.check import check as check
    from momentbounds.api.check import sweep as sweep
    from momentbounds.api.cmd import cmd as cmd
    from momentbounds.api.cmd import cmd_limits as cmd_limits
    from momentbounds.api.cmd import cmd_terms as cmd_terms
    from momentbounds.api.distance.entry import distance as distance
    from momentbounds.api.distance.entry import distances as distances
    from momentbounds.api.distance.result import Distance as Distance
    from momentbounds.api.distance.result import Distances as Distances
    from momentbounds.api.figure import figure as figure
    from momentbounds.api.fit import TableFit as TableFit
    from momentbounds.api.fit import fit as fit
    from momentbounds.api.plot import plot as plot
    from momentbounds.api.quantities import classifier_divergence as classifier_divergence
    from momentbounds.api.quantities import gaussian_kl as gaussian_kl
    from momentbounds.api.quantities import rademacher_finite as rademacher_finite
    from momentbounds.api.quantities import rademacher_linear as rademacher_linear
    from momentbounds.api.quantity_results import ClassifierDivergence as ClassifierDivergence
    from momentbounds.api.quantity_results import GaussianKL as GaussianKL
    from momentbounds.api.quantity_results import RademacherComplexity as RademacherComplexity
    from momentbounds.api.sketch.entry import sketch as sketch
    from momentbounds.core.bound import Bound as Bound
    from momentbounds.core.errors import ImpossibleMomentsError as ImpossibleMomentsError
    from momentbounds.core.errors import InputError as InputError
    from momentbounds.core.errors import MomentBoundsError as MomentBoundsError
    from momentbounds.core.errors import NumericalError as NumericalError
    from momentbounds.core.validate import Domain as Domain
    from momentbounds.errata.catalogue import recompute_errata as recompute_errata
    from momentbounds.errata.result import Errata as Errata
    from momentbounds.errata.result import Erratum as Erratum
    from momentbounds.guarantees.certify.result import Certificate as Certificate
    from momentbounds.guarantees.chain.result import Chain as Chain
    from momentbounds.guarantees.chain.search import chain as chain
    from momentbounds.guarantees.check.result import Check as Check
    from momentbounds.guarantees.check.sweep import Sweep as Sweep
    from momentbounds.guarantees.evaluate import evaluate as evaluate
    from momentbounds.guarantees.evaluation import Evaluation as Evaluation
    from momentbounds.guarantees.plan import Plan as Plan
    from momentbounds.guarantees.plan import plan as plan
    from momentbounds.numeric.maxent.batch import MaxEntBatch as MaxEntBatch
    from momentbounds.numeric.maxent.batch import fit_maxent_batch as fit_maxent_batch
    from momentbounds.numeric.maxent.density import MaxEntDensity as MaxEntDensity
    from momentbounds.numeric.maxent.fit import fit_maxent as fit_maxent
    from momentbounds.numeric.maxent.product import ProductDensity as ProductDensity
    from momentbounds.numeric.maxent.refine import PreciseFit as PreciseFit
    from momentbounds.numeric.metrics.discrete import Discrete as Discrete
    from momentbounds.numeric.metrics.divergence_generators import (
        DivergenceGenerator as DivergenceGenerator,
    )
    from momentbounds.numeric.sketch import MomentSketch as MomentSketch
    from momentbounds.numeric.unit_map import UnitMap as UnitMap
    from momentbounds.symbolic.bound_array import BoundArray as BoundArray
    from momentbounds.symbolic.catalogue import Catalogue as Catalogue
    from momentbounds.symbolic.catalogue import statement as statement
    from momentbounds.symbolic.catalogue import statements as statements
    from momentbounds.symbolic.inversion import Solution as Solution
    from momentbounds.symbolic.legendre import legendre_polynomial as legendre_polynomial
    from momentbounds.symbolic.lemma_3_9 import LemmaVerification as LemmaVerification
    from momentbounds.symbolic.lemma_3_9 import verify_lemma_3_9 as verify_lemma_3_9
    from momentbounds.symbolic.record import Quantity as Quantity
    from momentbounds.symbolic.record import Requirement as Requirement
    from momentbounds.symbolic.statement import Statement as Statement
    from momentbounds.symbolic.symbols import Constant as Constant
    from momentbounds.symbolic.symbols import Parameter as Parameter
else:
    __all__ = sorted(_HOMES)

    def __getattr__(name: str) -> object:
        if name not in _HOMES:
            raise AttributeError(f"module 'momentbounds' has no attribute {name!r}")
        return getattr(importlib.import_module(f"momentbounds.{_HOMES[name]}"), name)

    def __dir__() -> list[str]:
        return [*__all__, "__version__"]
