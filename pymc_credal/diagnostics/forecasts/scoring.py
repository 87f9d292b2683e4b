"""How well the returned weights predict, beside the even ones."""

from collections.abc import Callable

import numpy as np

from pymc_credal.backend.forecasts.classes import ClassMixtures, brier_scores
from pymc_credal.backend.forecasts.quantiles import QuantileMixtures
from pymc_credal.backend.forecasts.sets import Ensemble, even_weights
from pymc_credal.backend.forecasts.shipping import FittedWeights, Rows
from pymc_credal.backend.records import Array, Variables


def class_scores(mixtures: ClassMixtures, weights: Array) -> Variables:
    def totals(rows: Rows, weights: Array) -> dict[str, float]:
        chances = Ensemble(mixtures.data.probabilities[rows]).mixture(weights)
        labels = mixtures.data.labels[rows]
        return {
            "log_loss": mixtures.losses(weights, rows).sum(),
            "brier_score": brier_scores(chances, labels).sum(),
            "accuracy": np.count_nonzero(chances.argmax(axis=1) == labels),
        }

    return _compared(totals, mixtures.fitted, weights, len(mixtures.data.labels))


def quantile_scores(mixtures: QuantileMixtures, weights: Array) -> Variables:
    def totals(rows: Rows, weights: Array) -> dict[str, float]:
        return {"pinball_loss": mixtures.losses(weights, rows).sum()}

    return _compared(totals, mixtures.fitted, weights, len(mixtures.data.outcomes))


def _compared(
    totals: Callable[[Rows, Array], dict[str, float]],
    fitted: FittedWeights,
    weights: Array,
    n_cases: int,
) -> Variables:
    """Mean scores along "mixture". Fitted weights are scored on cases that did not fit them."""
    returned = [totals(rows, own) for rows, own in fitted.scored_on(weights)]
    even = totals(slice(None), even_weights(len(weights)))
    variables: Variables = {"mixture": (("mixture",), np.array(["returned", "even"]))}
    return variables | {
        name: (("mixture",), np.array([sum(part[name] for part in returned), total]) / n_cases)
        for name, total in even.items()
    }
