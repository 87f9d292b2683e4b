"""Kernel tests for credal sets of Bayesian models, priors, chains and ensembles."""
