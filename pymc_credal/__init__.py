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
from pymc_credal.reporting.calibration import plot_calibration
from pymc_credal.reporting.credal import plot_credal
from pymc_credal.reporting.hulls import plot_hulls
from pymc_credal.reporting.null import plot_null
from pymc_credal.reporting.page import report
from pymc_credal.reporting.tables import summary
from pymc_credal.reporting.weights import plot_weights
from pymc_credal.reporting.witness import plot_witness
from pymc_credal.result import CredalResult, load_result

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
    "load_result",
    "plausibility_test",
    "plot_calibration",
    "plot_credal",
    "plot_hulls",
    "plot_null",
    "plot_weights",
    "plot_witness",
    "power",
    "report",
    "specification_test",
    "summary",
]
