"""One model's groups and predictive draws, whatever they came in."""

from collections.abc import Mapping
from contextlib import ExitStack
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import xarray as xr

from pymc_credal.adapters.arguments import as_names, check_choice
from pymc_credal.adapters.containers import holds_variables, labelled, named_fits, standard
from pymc_credal.adapters.detached import Draws
from pymc_credal.adapters.fits import PREDICTIVE_GROUPS, Groups, is_group, missing_group, open_fit
from pymc_credal.adapters.fitted_graph import compared_draws, in_context
from pymc_credal.adapters.models.generated import in_own_groups
from pymc_credal.adapters.models.redrawing import can_redraw, redrawn
from pymc_credal.adapters.pymc_models import ModelAdapter, named_models
from pymc_credal.adapters.selection import coords_items, infer_sample_dims, selected
from pymc_credal.adapters.weighting import masked_cells
from pymc_credal.errors import InputError


@dataclass(frozen=True)
class CheckArguments:
    """What to read from the fits; the fields are the arguments of `check_model`."""

    var_names: Any = None
    filter_vars: str | None = None
    group: str = "posterior_predictive"
    observed: Any = None
    given: Any = None
    by: Any = None
    unit: Any = None
    loo: bool | None = None
    censored: Any = None
    model: Any = None
    discover: bool | None = None  # None only takes dates, and only for neighbours
    estimates: Any = ()  # None takes the default ones
    obs_dims: Any = None
    sample_dims: Any = None
    coords: Mapping[str, Any] | None = None
    nan_policy: str = "raise"
    random_seed: int = 0
    #: What the public function calls the fits and the data, for error messages.
    fits_argument: str = "fits"
    observed_argument: str = "observed"


@dataclass(frozen=True)
class FittedModel:
    """One model."""

    name: str
    groups: dict[str, xr.Dataset]
    draws: xr.Dataset
    sample_dims: tuple[str, ...]
    title: str  # such as: posterior_predictive of model "a"
    sample_coords: frozenset[str]  # the keys of `coords=` that chose among its draws
    model: ModelAdapter | None
    is_redrawn: bool = False  # the draws are the model's own, for its own data
    free_draws: Draws | None = None  # a few, if so
    is_confirmed: bool = False  # the sampler's record shows that the posterior is of those data

    @property
    def posterior(self) -> xr.Dataset:
        return self.groups.get("posterior", xr.Dataset())

    @property
    def stored(self) -> xr.Dataset:
        return self.groups.get("observed_data", xr.Dataset())

    @property
    def is_bare(self) -> bool:
        """Whether the draws came with nothing to say which data they were fitted to."""
        return not {"posterior", "observed_data", "log_likelihood"} & set(self.groups)


def open_sources(
    fits: Any, arguments: CheckArguments, own_rows: bool, stack: ExitStack, notes: list[str]
) -> list[FittedModel]:
    """Open every model; `stack` closes the files. `own_rows`: the data are the fitted ones."""
    check_choice("group", arguments.group, PREDICTIVE_GROUPS)
    named = named_fits(fits, arguments.fits_argument, item_ndim=2)
    models = named_models(arguments.model, list(named))
    seeds = np.random.SeedSequence(arguments.random_seed).generate_state(len(named))
    sources = []
    for (name, fit), seed in zip(named.items(), seeds, strict=True):
        what = arguments.fits_argument if len(named) == 1 else f'model "{name}"'
        fit, model = fit if holds_variables(fit) else _as_dataset(fit, what), models.get(name)
        lone = "posterior" if _is_posterior(fit, model) else arguments.group
        groups: Groups = stack.enter_context(open_fit(fit, what, lone))
        is_redrawn, is_confirmed, free = False, False, None
        is_own = arguments.group == "posterior_predictive" and arguments.observed is None
        if arguments.model is None and arguments.discover is not None and is_own:
            model = in_context(groups, what)
        if model is None or arguments.group == "predictions":
            groups = in_own_groups(groups, arguments.var_names)
        elif own_rows or arguments.group not in groups:
            model, groups = _unfolded(model, groups, arguments, what)
            if arguments.group == "prior_predictive":
                groups = _with_prior(model, groups, what, int(seed))
            elif _redraws(model, groups, arguments, what):
                free, is_confirmed = compared_draws(model, groups, what)
                groups, is_redrawn = _by_model(model, groups, arguments, what, int(seed), notes)
        for group in arguments.group, *["log_likelihood"] * bool(arguments.loo):
            if group not in groups:
                takes_model = model is None and group != "predictions"
                raise missing_group(group, groups, what, takes_model)
        source = _source(name, groups, model, arguments)
        sources.append(
            replace(source, is_redrawn=is_redrawn, free_draws=free, is_confirmed=is_confirmed)
        )
    if arguments.sample_dims is not None:
        used = {dim for source in sources for dim in source.sample_dims}
        if not set(as_names(arguments.sample_dims)) <= used:
            infer_sample_dims(sources[0].draws, arguments.sample_dims, sources[0].title)
    return sources


def _unfolded(
    model: ModelAdapter, groups: Groups, arguments: CheckArguments, what: str
) -> tuple[ModelAdapter, Groups]:
    model.check_data(groups, what)
    model, groups = model.unfolded(groups, what)
    if model.table_rows is not None and arguments.observed is not None:
        raise InputError("observed cannot be used with a model's frequency weights. Leave it out.")
    for rv in model.graph.observed_RVs:
        masked_cells(model.graph, rv)  # refuses other weights; masks show in the log likelihood
    return model, groups


def _with_prior(model: ModelAdapter, groups: Groups, what: str, seed: int) -> Groups:
    if "prior_predictive" in groups and not model.observed_parents():
        return groups
    made = model.compute(groups, "prior_predictive", what, seed)
    return {**made, **groups, "prior_predictive": made["prior_predictive"]}


def _redraws(model: ModelAdapter, groups: Groups, arguments: CheckArguments, what: str) -> bool:
    """Stored draws serve if the user has paired them with the data, or the model can give none."""
    if "posterior" not in groups and "posterior_predictive" not in groups:
        raise missing_group("posterior", groups, what)
    if "posterior_predictive" not in groups:
        return True
    pairs = arguments.var_names if isinstance(arguments.var_names, Mapping) else {}
    return all(key == name for key, name in pairs.items()) and can_redraw(model, groups, what)


def _by_model(
    model: ModelAdapter,
    groups: Groups,
    arguments: CheckArguments,
    what: str,
    seed: int,
    notes: list[str],
) -> tuple[Groups, bool]:
    """The groups, and whether the model has made them."""
    rvs = model.graph.observed_RVs
    named = () if arguments.var_names is None else as_names(arguments.var_names)
    chosen = [rv for rv in rvs if rv.name in named or rv.name.removesuffix("_observed") in named]
    is_exact = arguments.filter_vars is None and len(chosen) == len(named) > 0
    try:
        with_likelihood = arguments.loo is not False
        rvs = chosen if is_exact else rvs
        return redrawn(model, groups, rvs, with_likelihood, what, seed, notes), True
    except InputError:
        if "posterior_predictive" not in groups:
            raise
        return groups, False


def _is_posterior(fit: Any, model: ModelAdapter | None) -> bool:
    """Whether a lone group, such as arviz.extract gives, holds parameters and no outcome."""
    if model is None or not is_group(fit):
        return False
    free, observed = model.graph.free_RVs, model.graph.observed_RVs
    return any(rv.name in fit for rv in free) and not any(rv.name in fit for rv in observed)


def _as_dataset(draws: Any, what: str) -> xr.Dataset:
    values = standard(draws, what)
    if not getattr(values, "ndim", 0):
        raise InputError(
            f"{what} is a {type(draws).__name__}. Pass a fit (a DataTree, an InferenceData or a "
            "path; ArviZ's from_numpyro and from_cmdstanpy make one), or an array of draws."
        )
    array = labelled(values, what)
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


def _source(
    name: str, groups: Groups, model: ModelAdapter | None, arguments: CheckArguments
) -> FittedModel:
    title = f'{arguments.group} of model "{name}"'
    draws = groups[arguments.group]
    # Models may differ in their sample dimensions, so each takes those that it has.
    stated = [] if arguments.sample_dims is None else as_names(arguments.sample_dims)
    dims = infer_sample_dims(draws, [d for d in stated if d in draws.dims] or None, title)
    groups, used = dict(groups), set()
    for key, wanted in coords_items(arguments.coords):
        for group in (arguments.group, "log_likelihood"):
            dataset = groups.get(group, xr.Dataset())
            if key in dataset.coords or key in dataset.dims:
                along = dataset[key].dims
                if len(along) == 1 and (along[0] in dims or key in ("chain", "draw")):
                    groups[group] = dataset.isel({along[0]: selected(dataset[key], wanted, key)})
                    used.add(key)
    return FittedModel(name, groups, groups[arguments.group], dims, title, frozenset(used), model)
