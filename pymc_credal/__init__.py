"""Is my Bayesian model wrong, what should I change, and does it matter? Tests of credal sets."""

from pymc_credal.api.calibration_test import calibration_test
from pymc_credal.api.check_model import check_model
from pymc_credal.api.check_nodes import check_nodes
from pymc_credal.api.credal_set import CredalSet
from pymc_credal.api.equality_test import equality_test
from pymc_credal.api.fit_priors import fit_priors
from pymc_credal.api.inclusion_test import inclusion_test
from pymc_credal.api.load_data import load_data
from pymc_credal.api.load_result import load_result
from pymc_credal.api.plausibility_test import plausibility_test
from pymc_credal.api.power import power
from pymc_credal.api.specification_test import specification_test
from pymc_credal.backend.kernels import Kernel
from pymc_credal.errors import CredalError, CredalWarning, InputError, SolverError
from pymc_credal.reporting.page import report
from pymc_credal.reporting.plots.bounds import plot_bounds
from pymc_credal.reporting.plots.calibration import plot_calibration
from pymc_credal.reporting.plots.credal import plot_credal
from pymc_credal.reporting.plots.estimates import plot_estimates
from pymc_credal.reporting.plots.groups import plot_groups
from pymc_credal.reporting.plots.hulls import plot_hulls
from pymc_credal.reporting.plots.nodes import plot_nodes
from pymc_credal.reporting.plots.null import plot_null
from pymc_credal.reporting.plots.weights import plot_weights
from pymc_credal.reporting.plots.witness import plot_witness
from pymc_credal.reporting.tables import summary
from pymc_credal.results.result import CredalResult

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
    "check_nodes",
    "equality_test",
    "fit_priors",
    "inclusion_test",
    "load_data",
    "load_result",
    "plausibility_test",
    "plot_bounds",
    "plot_calibration",
    "plot_credal",
    "plot_estimates",
    "plot_groups",
    "plot_hulls",
    "plot_nodes",
    "plot_null",
    "plot_weights",
    "plot_witness",
    "power",
    "report",
    "specification_test",
    "summary",
]
