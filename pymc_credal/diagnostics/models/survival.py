"""Right-censored times: the Kaplan-Meier curve of the data, beside those of replicates."""

import numpy as np

from pymc_credal.backend.records import Array
from pymc_credal.diagnostics.models.residuals import Residuals
from pymc_credal.diagnostics.models.wording import Description, stated
from pymc_credal.diagnostics.pictures import Picture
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
    limits[: times.n_own] = np.where(censored, own, np.inf)

    def survival(values: Array, limit: Array) -> Array:
        steps, alive = _product_limit(np.minimum(values, limit), values < limit)
        return np.asarray(np.r_[1, alive][np.searchsorted(steps, at, "right")])

    size = times.size(np.array(list(map(survival, times.values, limits))))
    return Picture(
        f"{times.name} (survival)", "steps", times.name, "survival (Kaplan–Meier)", at, size
    )


def _product_limit(times: Array, events: Array) -> tuple[Array, Array]:
    """The distinct times, and the share that lasts beyond each."""
    steps, codes, counts = np.unique(times, return_inverse=True, return_counts=True)
    at_risk = np.cumsum(counts[::-1])[::-1]
    return steps, np.cumprod(1 - np.bincount(codes, events) / at_risk)


def wrong_survival(curve: Picture) -> Description:
    """At the time where the curve lies furthest out."""
    size, time = curve.size[curve.size.worst], curve.at[curve.size.worst]
    share, expected = stated(size)

    def unseen(reach: float) -> str:
        """Where the band is widest, since it has no width before the first events."""
        widest = np.max(curve.size.upper - curve.size.middle)
        factor = (reach - size.middle) / (size.upper - size.middle or np.inf)
        return f"survival that is off by {rounded(widest * max(factor, 1))}"

    return Description(
        f"Too {'few' if size.is_high else 'many'} early events",
        f"survival to {rounded(time, np.ptp(curve.at) / 10)} is {share} {expected}",
        "Try a family with another hazard, such as a Weibull, a lognormal or a spline.",
        size,
        lambda: curve,
        unseen,
    )
