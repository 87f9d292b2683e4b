"""Kernel tests for credal sets of Bayesian models, priors, chains and ensembles."""

from pymc_credal.credal_set import CredalSet
from pymc_credal.priors import fit_priors

__all__ = ["CredalSet", "fit_priors"]
