"""A fault planted in the library, to show that the evidence's checks can fail."""

from typing import Any

import numpy as np

from pymc_credal.backend import faces
from pymc_credal.backend.forecasts import views
from pymc_credal.backend.models import evidence


def break_reference_law() -> None:
    """Shrink the replicates by a quarter, for the rest of this process."""
    refit, weigh, labels = faces.refit, evidence._to_evidence, views.ErrorFeatures.replicates

    def shrunk_labels(features: Any, *arguments: Any) -> np.ndarray:
        return features.expected + 0.75 * (labels(features, *arguments) - features.expected)

    faces.refit = lambda *arguments: tuple(0.75**2 * part for part in refit(*arguments))
    evidence._to_evidence = lambda sizes: weigh(np.c_[sizes[:, 0], 0.75**2 * sizes[:, 1:]])
    views.ErrorFeatures.replicates = shrunk_labels
