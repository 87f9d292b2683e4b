"""Refit the mean with a mend's columns, by quasi-likelihood, starting from the fitted means."""

from dataclasses import dataclass

import numpy as np

from pymc_credal.backend.features import Support
from pymc_credal.backend.link import LEAST_MEAN
from pymc_credal.backend.records import Array

MAX_ITERATIONS, CONVERGED = 50, 1e-6
MAX_STEP = 2.0  # on the scale of a log or a logit link
LEAST_VARIANCE = 1e-4  # of the median one: a row that the model is all but sure of has no say
ORDINAL = 1.4  # times a binomial's variance. Ordered classes have about twice it
POISSON = 1.1  # the variance over the mean, below which the rest is the parameters' uncertainty


@dataclass(frozen=True)
class Family:
    """How each row's mean and variance answer to a term in the linear predictor."""

    link: str
    means: Array  # (row,)
    variances: Array  # given the parameters
    #: Under a log link, the part of the variance that grows as the mean, not as its square.
    counting: Array
    classes: tuple[float, float] | None = None  # the first and the last, if they have an order

    @classmethod
    def of(cls, link: str, means: Array, variances: Array, support: Support) -> "Family":
        are_counts = support.integer or support.binary
        least = LEAST_MEAN if are_counts else LEAST_VARIANCE * np.median(variances) + 1e-300
        variances = np.maximum(variances, least)
        if len(support.values) > 2:
            low, high = min(support.values), max(support.values)
            inner = means.clip(low + LEAST_MEAN, high - LEAST_MEAN)
            if np.median(variances * (high - low) / (inner - low) / (high - inner)) > ORDINAL:
                return cls("logit", inner, variances, variances, (low, high))
        if link != "identity":
            means = np.maximum(means, LEAST_MEAN if are_counts else 1e-300)
        if link == "log" and are_counts and np.median(variances / means) < POISSON:
            variances = means
        return cls(link, means, variances, are_counts * np.minimum(means, variances))

    def at(self, term: Array | float) -> tuple[Array, Array, Array]:
        """The means, their slopes on the term, and the variances."""
        if self.link == "identity":
            return self.means + term, np.ones(len(self.means)), self.variances
        ratio = np.exp(np.clip(term, -30, 30))
        if self.link == "log":
            variances = self.counting * ratio + (self.variances - self.counting) * ratio**2
            return self.means * ratio, self.means * ratio, variances
        if self.classes:  # Their mean bends about as that of a binomial between those ends.
            low, high = self.classes
            chances = (self.means - low) / (high - low)
            total = 1 + chances * (ratio - 1)
            slopes = (high - low) * chances * (1 - chances) * ratio / total**2
            means = low + (high - low) * chances * ratio / total
            return means, slopes, self.variances * ratio / total**2
        # A binomial's chance shows in its variance, so its trials need not be known.
        total = 1 + np.clip(1 - self.variances / self.means, 0, 1) * (ratio - 1)
        slopes = self.variances * ratio / total**2
        return self.means + self.variances * (ratio - 1) / total, slopes, slopes

    @property
    def information(self) -> Array:
        _, slopes, variances = self.at(0)
        return np.asarray(slopes**2 / variances)

    def leverages(self, design: Array) -> Array:
        """(row,): the diagonal of the hat matrix."""
        axes, sizes, _ = np.linalg.svd(design * np.sqrt(self.information)[:, None], False)
        return np.asarray(np.square(axes[:, sizes > 1e-8 * sizes.max(initial=0)]).sum(axis=1))

    @property
    def guessed(self) -> float:
        """The share of the variance whose way of following the mean is not known."""
        if self.classes:
            return 1.0
        return float(np.mean(1 - self.counting / self.variances)) if self.link == "log" else 0.0


@dataclass(frozen=True)
class Refit:
    coefficients: Array
    first_step: Array  # the same, to first order
    covariance: Array  # if the model's variances are right


def refit(family: Family, observed: Array, design: Array, prior_sds: Array) -> Refit | None:
    """By Fisher scoring. None if it does not settle, as when a class is separated."""
    coefficients, first_step = np.zeros(design.shape[1]), None
    for _ in range(MAX_ITERATIONS):
        means, slopes, variances = family.at(design @ coefficients)
        # A mend takes up some of the noise, and then has less reason to shrink.
        dispersion = min(float(np.mean(np.square(observed - means) / variances)), 1)
        penalties = (dispersion if family.link == "identity" else 1) / np.square(prior_sds)
        information = design.T * (slopes**2 / variances) @ design + np.diag(penalties)
        score = design.T @ ((observed - means) * slopes / variances) - penalties * coefficients
        sizes = np.sqrt(np.outer(information.diagonal(), information.diagonal())) + 1e-300
        covariance = np.linalg.pinv(information / sizes, 1e-10, hermitian=True) / sizes
        step = covariance @ score
        first_step = step if first_step is None else first_step
        if step @ score < CONVERGED:
            return Refit(coefficients + step, first_step, covariance)
        length = 0 if family.link == "identity" else np.abs(design @ step).max()
        coefficients = coefficients + step * MAX_STEP / max(length, MAX_STEP)
    return None
