"""PyMC models, and the groups that they can compute for a fit."""

import logging
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from typing import Any

import numpy as np
import xarray as xr

from pymc_credal.adapters.fits import LINES_TO_RUN, as_pymc_fit, groups_of
from pymc_credal.adapters.labels import same_values
from pymc_credal.errors import InputError, listing

_PRIOR_DRAWS = 1_000


@contextmanager
def quiet_sampling() -> Iterator[None]:
    """Hide PyMC's running commentary. Its convergence warnings use another logger."""
    logger = logging.getLogger("pymc.sampling")
    level = logger.level
    logger.setLevel(max(logger.getEffectiveLevel(), logging.WARNING))
    try:
        yield
    finally:
        logger.setLevel(level)


def compute_group(
    model: Any, groups: Mapping[str, xr.Dataset], group: str, what: str, seed: int = 0
) -> dict[str, xr.Dataset]:
    """A group that a fit lacks, and any that PyMC makes along with it. The fit is not changed."""
    import pymc as pm

    if not isinstance(model, pm.Model):
        raise InputError(f"model is a {type(model).__name__}. Pass the pm.Model that was fitted.")
    inputs = {} if group == "log_prior" else {"constant_data": _constants(model, groups, what)}
    if group != "prior_predictive":
        posterior = groups.get("posterior", xr.Dataset())
        # PyMC would draw what is lacking from the prior, without a word.
        if lacking := [rv.name for rv in model.free_RVs if rv.name not in posterior]:
            raise InputError(
                f"model has {listing(lacking)}, which the posterior of {what} lacks. Pass the "
                "model that was fitted, and keep all its free variables in the fit."
            )
        inputs["posterior"] = posterior.compute()
    fit = as_pymc_fit({name: data for name, data in inputs.items() if data.data_vars})
    with quiet_sampling():
        if group == "prior_predictive":
            made = pm.sample_prior_predictive(_PRIOR_DRAWS, model=model, random_seed=seed)
        elif group == "posterior_predictive":
            made = pm.sample_posterior_predictive(
                fit, model=model, random_seed=seed, progressbar=False
            )
        else:
            made = getattr(pm.stats, f"compute_{group}")(fit, model=model, progressbar=False)
    return groups_of(made)


def _constants(model: Any, groups: Mapping[str, xr.Dataset], what: str) -> xr.Dataset:
    """The model's constants, after checking that its data are still those of the fit."""
    from pymc.backends.arviz import find_constants, find_observations

    if not model.observed_RVs:
        raise InputError("model has no observed variable. Pass the model that was fitted.")
    constants = find_constants(model)
    for group, values in (
        ("constant_data", constants),
        ("observed_data", find_observations(model)),
    ):
        for name in (name for name in values if name in groups.get(group, ())):
            ours, theirs = np.ravel(values[name]), groups[group][name].to_numpy().ravel()
            if ours.shape != theirs.shape or not same_values(ours, theirs):
                raise InputError(
                    f'"{name}" in model differs from that in {group} of {what}. Pass the model as '
                    f"it was fitted. For new data, run {LINES_TO_RUN['predictions']}, and pass "
                    'group="predictions".'
                )
    # PyMC redraws from the prior whatever depends on data that it cannot see to be unchanged.
    return xr.Dataset(
        {
            name: ([f"{name}_dim_{axis}" for axis in range(np.ndim(value))], value)
            for name, value in constants.items()
        }
    )
