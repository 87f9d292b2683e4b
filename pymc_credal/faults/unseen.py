"""After a pass: how large a fault would have been caught only half of the time."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from scipy.special import ndtri_exp

from pymc_credal.faults.record import Site

MAX_STATED = 3
#: Of the variance. A fault that takes more is no small change, and the fit would hide it.
MAX_SHARE = 0.35


@dataclass(frozen=True)
class Missable:
    site: Site
    size: float
    words: str
    estimate: float  # of the fault's size in these data
    error: float


def missable_sizes(sites: Sequence[Site], critical: float, is_fitted: bool) -> list[Missable]:
    """One of each kind, along its main covariate. A view rejects at the strength `critical`."""
    found: dict[object, Missable] = {}
    along = [site for site in sites if site.about]
    # Autocorrelation comes first, as what matters most where there is a time.
    for site in sorted(along, key=lambda site: (site.views[0].pairs is None, -site.x.priority)):
        view = site.views[0]
        if site.fault in found or site.fault.unseen is None or view.absorbed or view.number is None:
            continue
        if (unseen := site.fault.unseen(site)) is None or unseen.response <= 0:
            continue
        # The view rejects half of the time when its sum is expected just at its threshold.
        n_sides = 1 if view.pairs is not None else 2
        needed = -float(ndtri_exp(min(np.log(view.view.share) - critical, -1) - np.log(n_sides)))
        if (share := needed**2 / len(site.scores)) > MAX_SHARE:
            continue
        # A fitted scale grows with a fault in the mean, and hides part of it.
        hides = is_fitted and site.fault.topic == "mean" and not site.scores.support.integer
        total, error = (number / unseen.response for number in view.number)
        size = needed * error / np.sqrt(1 - hides * share)
        found[site.fault] = Missable(site, size, unseen.words(size), total, error)
    return list(found.values())[:MAX_STATED]
