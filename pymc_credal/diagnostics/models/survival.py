"""Right-censored times: the Kaplan-Meier curve of the data, beside those of replicates."""

from dataclasses import replace

import numpy as np

from pymc_credal.backend.records import Array
from pymc_credal.diagnostics.models.residuals import Residuals
from pymc_credal.diagnostics.pictures import Picture
from pymc_credal.faults.record import Description
from pymc_credal.wording import rounded

N_STEPS = 100


def kaplan_meier(times: Residuals, censored: Array, rng: np.random.Generator) -> Picture:
    """`times` holds draws that are cut off at the observed time in the `censored` rows.

    The other rows would have been censored at some later time, which is drawn from the data's own
    curve of censoring times. So replicates are censored as the data were.
    """
    own = times.values[0]
    at = np.unique(np.quantile(own, np.linspace(0, 0.99, N_STEPS), method="lower"))
    steps, uncut = _product_limit(own, censored)
    chances = uncut[np.searchsorted(steps, own, "right") - 1] * rng.random(times.values.shape)
    later = np.r_[steps, np.inf][np.searchsorted(-uncut, -chances)]
    limits = np.where(censored, own, later)
    limits[0] = np.where(censored, own, np.inf)

    def survival(values: Array, limit: Array) -> Array:
        steps, alive = _product_limit(np.minimum(values, limit), values < limit)
        return np.asarray(np.r_[1, alive][np.searchsorted(steps, at, "right")])

    band = times.band(np.array(list(map(survival, times.values, limits))))
    return Picture(
        f"{times.name} (survival)", "steps", times.name, "survival (Kaplan–Meier)", at, band
    )


def _product_limit(times: Array, events: Array) -> tuple[Array, Array]:
    """The distinct times, and the share that lasts beyond each."""
    steps, codes, counts = np.unique(times, return_inverse=True, return_counts=True)
    at_risk = np.cumsum(counts[::-1])[::-1]
    return steps, np.cumprod(1 - np.bincount(codes, events) / at_risk)


def as_survival(described: Description, curve: Picture) -> Description:
    """A fault in the shape of censored times, at the time where their curve lies furthest out."""
    time = curve.at[curve.band.worst]
    seen, _, expected, _ = curve.band[curve.band.worst].numbers
    return replace(
        described,
        title=f"Too {'few' if seen > expected else 'many'} early events",
        measure=(
            f"survival to {rounded(time, np.ptp(curve.at) / 10)} is {seen:.2f}, where the model "
            f"expects {expected:.2f}"
        ),
        mend="a family with another hazard",
        size=seen,
        usual=expected,
    )
