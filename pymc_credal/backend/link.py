"""How a term in a model's linear predictor would move each prediction, as the draws show it."""

from dataclasses import dataclass
from typing import Literal

import numpy as np
from scipy.special import logit

from pymc_credal.backend.features import Support
from pymc_credal.backend.records import Array

LEAST_MEAN = 1e-3  # of a count or a chance: about half a draw in the several hundred at hand
UNDERDISPERSED = 0.9  # the variance over the mean, below which counts have an upper bound
FOLLOWS = 0.5  # the slope of log sd on log mean: 0 for a normal outcome, and 1 for a gamma one
VARIES = 0.1  # the sd of the log means, below which that slope is noise


@dataclass(frozen=True)
class Link:
    """Only power and the wording of findings depend on this being the model's own."""

    name: Literal["identity", "log", "logit"]
    slopes: Array  # (observation,): of the mean, on the linear predictor

    @classmethod
    def of(cls, means: Array, sds: Array, support: Support) -> "Link":
        if support.binary:
            return cls("logit", np.maximum(np.square(sds), LEAST_MEAN))
        if support.nonnegative and support.integer:
            variances, means = np.square(sds) + LEAST_MEAN, means + LEAST_MEAN
            # The slope is the variance under a canonical link, and the mean under the logarithm.
            is_bounded = support.of_trials or np.median(variances / means) < UNDERDISPERSED
            return cls("logit", variances) if is_bounded else cls("log", means)
        is_positive = (means > 0) & (sds > 0)  # All draws of a row may be zero, as of rain.
        if support.nonnegative and is_positive.mean() > 0.5:
            (spread, joint), _ = np.cov(np.log([means[is_positive], sds[is_positive]]))
            if spread > VARIES**2 and joint > FOLLOWS * spread:
                return cls("log", np.maximum(means, means[is_positive].min()))
        return cls("identity", np.ones(len(means)))

    def predictor(self, means: Array) -> Array:
        """The means on the scale where the model is a line, as far as that is known."""
        if self.name == "log":
            return np.asarray(np.log(np.maximum(means, self.slopes.min())))
        is_chance = self.name == "logit" and 0 <= means.min() <= means.max() <= 1
        return np.asarray(logit(means.clip(0.01, 0.99))) if is_chance else means
