"""One model's groups and predictive draws, whatever they came in."""

import logging
from collections.abc import Mapping
from contextlib import ExitStack
from dataclasses import dataclass
from typing import Any

import numpy as np
import xarray as xr

from pymc_credal.adapters.covariates import selected
from pymc_credal.adapters.fits import (
    as_names,
    as_pymc_fit,
    infer_sample_dims,
    is_fit,
    named_fits,
    open_fit,
)
from pymc_credal.adapters.labels import labelled, same_values
from pymc_credal.errors import InputError, listing
from pymc_credal.limits import MAX_VERTICES, check_limit

_LINES_TO_RUN = {
    "posterior_predictive": "pm.sample_posterior_predictive(fit, extend_inferencedata=True)",
    "prior_predictive": "pm.sample_prior_predictive()",
    "predictions": (
        "pm.set_data(...), then "
        "pm.sample_posterior_predictive(fit, predictions=True, extend_inferencedata=True)"
    ),
    "log_likelihood": "pm.compute_log_likelihood(fit)",
}
_PRIOR_DRAWS = 1_000


@dataclass(frozen=True)
class Request:
    """What to read from the fits; the fields are the arguments of `check_model`."""

    var_names: Any = None
    filter_vars: str | None = None
    group: str = "posterior_predictive"
    observed: Any = None
    given: Any = None
    by: Any = None
    loo: bool = False
    model: Any = None
    obs_dims: Any = None
    sample_dims: Any = None
    coords: Mapping[str, Any] | None = None
    nan_policy: str = "raise"
    random_seed: int = 0
    #: What the public function calls the fits and the data, for error messages.
    fits_argument: str = "fits"
    observed_argument: str = "observed"


@dataclass(frozen=True)
class Source:
    """One model."""

    name: str
    groups: dict[str, xr.Dataset]
    draws: xr.Dataset
    sample_dims: tuple[str, ...]
    title: str  # such as: posterior_predictive of model "a"
    sample_coords: frozenset[str]  # the keys of `coords=` that chose among its draws


def open_sources(fits: Any, request: Request, stack: ExitStack) -> list[Source]:
    """Open every model; `stack` closes the files."""
    if request.group not in _LINES_TO_RUN or request.group == "log_likelihood":
        raise InputError(
            f'group={request.group!r} must be "posterior_predictive", "prior_predictive" or '
            '"predictions".'
        )
    named = named_fits(fits, request.fits_argument)
    check_limit(len(named), MAX_VERTICES, f"Models in {request.fits_argument}", "Pass fewer.")
    models = _named_models(request.model, list(named))
    seeds = np.random.SeedSequence(request.random_seed).generate_state(len(named))
    needed = [request.group, *(["log_likelihood"] if request.loo else [])]
    sources = []
    for (name, fit), seed in zip(named.items(), seeds, strict=True):
        what = request.fits_argument if len(named) == 1 else f'model "{name}"'
        if is_fit(fit) and not (isinstance(fit, xr.DataTree) and fit.is_leaf and fit.has_data):
            groups = stack.enter_context(open_fit(fit, what))
        else:
            groups = {request.group: _as_dataset(fit, what)}
        for group in (group for group in needed if group not in groups):
            if name not in models or group == "predictions":
                also = "" if group == "predictions" else " Or pass model= to have it done."
                raise InputError(
                    f"There is no {group} group in {what}, which has: {listing(groups)}. Run this "
                    f"in the model's context: {_LINES_TO_RUN[group]}.{also}"
                )
            groups = _run_model(models[name], groups, group, int(seed), what) | groups
        sources.append(_source(name, groups, request))
    if request.sample_dims is not None:
        used = {dim for source in sources for dim in source.sample_dims}
        if not set(as_names(request.sample_dims)) <= used:
            infer_sample_dims(sources[0].draws, request.sample_dims, sources[0].title)
    return sources


def _as_dataset(draws: Any, what: str) -> xr.Dataset:
    if isinstance(draws, xr.DataTree | xr.Dataset):
        return draws.to_dataset() if isinstance(draws, xr.DataTree) else draws
    if isinstance(draws, Mapping) or not hasattr(draws, "__len__"):
        raise InputError(
            f"{what} is a {type(draws).__name__}. Pass a fit (a DataTree, an InferenceData or a "
            "path; ArviZ's from_numpyro and from_cmdstanpy make one), or an array of draws."
        )
    array = labelled(draws, what)
    if not isinstance(draws, xr.DataArray):
        if array.ndim not in (2, 3):
            raise InputError(
                f"{what} has shape {array.shape}. An array of draws must be shaped "
                "(draw, observation) or (draw, observation, outcome)."
            )
        names = ["draw", "<axis 0>", "<axis 1>"]
        array = array.rename(dict(zip(array.dims, names, strict=False))).rename("y")
    dataset = array.to_dataset(name="y" if array.name is None else str(array.name))
    return dataset.assign_attrs(sample_dims=array.attrs.get("sample_dims", ()))


def _source(name: str, groups: dict[str, xr.Dataset], request: Request) -> Source:
    title = f'{request.group} of model "{name}"'
    draws = groups[request.group]
    # Models may differ in their sample dimensions, so each takes those that it has.
    stated = [] if request.sample_dims is None else as_names(request.sample_dims)
    dims = infer_sample_dims(draws, [d for d in stated if d in draws.dims] or None, title)
    groups, used = dict(groups), set()
    for key, wanted in (request.coords or {}).items():
        for group in (request.group, "log_likelihood"):
            dataset = groups.get(group, xr.Dataset())
            if key in dataset.coords or key in dataset.dims:
                along = dataset[key].dims
                if len(along) == 1 and (along[0] in dims or key in ("chain", "draw")):
                    groups[group] = dataset.isel({along[0]: selected(dataset[key], wanted, key)})
                    used.add(key)
    return Source(name, groups, groups[request.group], dims, title, frozenset(used))


def _named_models(model: Any, names: list[str]) -> dict[str, Any]:
    if model is None:
        return {}
    if not isinstance(model, Mapping):
        if len(names) > 1:
            raise InputError(f"model must be a dict with a model for each of: {listing(names)}.")
        return {names[0]: model}
    models = {str(name): item for name, item in model.items()}
    if unknown := [name for name in models if name not in names]:
        raise InputError(f"model has {listing(unknown)}, but the fits are: {listing(names)}.")
    return models


def _run_model(
    model: Any, groups: dict[str, xr.Dataset], group: str, seed: int, what: str
) -> dict[str, xr.Dataset]:
    """Have PyMC compute a missing group, on a container of our own."""
    import pymc as pm

    if not isinstance(model, pm.Model):
        raise InputError(f"model is a {type(model).__name__}. Pass a pymc.Model.")
    inputs = {"constant_data": _check_model_data(model, groups, what)}
    if group != "prior_predictive":
        posterior = groups.get("posterior", xr.Dataset())
        # PyMC would draw what is lacking from the prior, without a word.
        if lacking := [rv.name for rv in model.free_RVs if rv.name not in posterior]:
            raise InputError(
                f"model has the variables {listing(lacking)}, which are not in the posterior of "
                f"{what}. Pass the model that was fitted, and its whole posterior."
            )
        inputs["posterior"] = posterior.compute()
    logger = logging.getLogger("pymc")
    level = logger.level
    logger.setLevel(logging.WARNING)
    try:
        fit = as_pymc_fit({name: data for name, data in inputs.items() if data.data_vars})
        if group == "prior_predictive":
            made = pm.sample_prior_predictive(_PRIOR_DRAWS, model=model, random_seed=seed)
        elif group == "log_likelihood":
            made = pm.compute_log_likelihood(fit, model=model, progressbar=False)
        else:
            made = pm.sample_posterior_predictive(
                fit, model=model, random_seed=seed, progressbar=False
            )
    finally:
        logger.setLevel(level)
    with open_fit(made, "model") as new:
        return new


def _check_model_data(model: Any, groups: dict[str, xr.Dataset], what: str) -> xr.Dataset:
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
                    f"it was fitted. For new data, run {_LINES_TO_RUN['predictions']}, and pass "
                    'group="predictions".'
                )
    # PyMC redraws from the prior whatever depends on data that it cannot see to be unchanged.
    return xr.Dataset(
        {
            name: ([f"{name}_dim_{axis}" for axis in range(np.ndim(value))], value)
            for name, value in constants.items()
        }
    )
