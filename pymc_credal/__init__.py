"""Kernel tests for credal sets of Bayesian models, priors, chains and ensembles."""

from pymc_credal.backend.kernels import Kernel
from pymc_credal.calibrating import calibration_test
from pymc_credal.checking import check_model
from pymc_credal.credal_set import CredalSet
from pymc_credal.credal_tests import (
    equality_test,
    inclusion_test,
    plausibility_test,
    specification_test,
)
from pymc_credal.errors import CredalError, CredalWarning, InputError, SolverError
from pymc_credal.planning import power
from pymc_credal.priors import fit_priors
from pymc_credal.result import CredalResult

__all__ = [
    "CredalError",
    "CredalResult",
    "CredalSet",
    "CredalWarning",
    "InputError",
    "Kernel",
    "SolverError",
    "calibration_test",
    "check_model",
    "equality_test",
    "fit_priors",
    "inclusion_test",
    "plausibility_test",
    "power",
    "specification_test",
]
