"""scikit-learn estimators that adapt to a target domain.

`fit(X, y, sample_domain=...)` takes rows of all domains: 0 or more marks a source row, and a
negative number a target row.
"""

from momentbounds.adapt.dipals.regressor import DIPALS
from momentbounds.adapt.domains import BoundTerms, NoTargetWarning
from momentbounds.adapt.mann.classifier import MANNClassifier
from momentbounds.adapt.mixing import AlphaMix
from momentbounds.adapt.reverse_validation import ReverseValidation
from momentbounds.adapt.scitsm.transformer import ScITSM

__all__ = [
    "DIPALS",
    "AlphaMix",
    "BoundTerms",
    "MANNClassifier",
    "NoTargetWarning",
    "ReverseValidation",
    "ScITSM",
]
