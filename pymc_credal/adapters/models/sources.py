"""One model's groups and predictive draws, whatever they came in."""

from collections.abc import Mapping
from contextlib import ExitStack
from dataclasses import dataclass
from typing import Any

import numpy as np
import xarray as xr

from pymc_credal.adapters import bambi_models
from pymc_credal.adapters.arguments import as_names, check_choice
from pymc_credal.adapters.containers import holds_variables, labelled, named_fits, standard
from pymc_credal.adapters.fits import PREDICTIVE_GROUPS, is_group, missing_group, open_fit
from pymc_credal.adapters.pymc_models import ModelAdapter, named_models
from pymc_credal.adapters.selection import coords_items, infer_sample_dims, selected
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
    fits: Any, arguments: CheckArguments, stack: ExitStack, notes: list[str]
) -> list[FittedModel]:
    """Open every model; `stack` closes the files."""
    check_choice("group", arguments.group, PREDICTIVE_GROUPS)
    named = named_fits(fits, arguments.fits_argument, item_ndim=2)
    models = named_models(arguments.model, list(named))
    seeds = np.random.SeedSequence(arguments.random_seed).generate_state(len(named))
    needed = [arguments.group, *(["log_likelihood"] if arguments.loo else [])]
    sources = []
    for (name, fit), seed in zip(named.items(), seeds, strict=True):
        what = arguments.fits_argument if len(named) == 1 else f'model "{name}"'
        fit, model = fit if holds_variables(fit) else _as_dataset(fit, what), models.get(name)
        lone = "posterior" if _is_posterior(fit, model) else arguments.group
        groups = stack.enter_context(open_fit(fit, what, lone))
        for group in (group for group in needed if group not in groups):
            if model is None or group == "predictions":
                raise missing_group(group, groups, what, takes_model=group != "predictions")
            groups = model.compute(groups, group, what, int(seed)) | groups
        wanted = arguments.loo is None and arguments.group == "posterior_predictive"
        if wanted and model is not None and "log_likelihood" not in groups:
            try:
                groups = model.compute(groups, "log_likelihood", what) | groups
            except (InputError, NotImplementedError) as error:
                notes.append(f"No log likelihood could be computed. {error}")
        sources.append(_source(name, groups, model, arguments))
    if arguments.sample_dims is not None:
        used = {dim for source in sources for dim in source.sample_dims}
        if not set(as_names(arguments.sample_dims)) <= used:
            infer_sample_dims(sources[0].draws, arguments.sample_dims, sources[0].title)
    return sources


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
    name: str, groups: dict[str, xr.Dataset], model: ModelAdapter | None, arguments: CheckArguments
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


def check_bambi_rows(source: FittedModel) -> None:
    """Refuse draws that a Bambi model made for other rows than its own."""
    if source.model is None or source.model.bambi is None:
        return
    source.model.check_data(source.groups, f'model "{source.name}"')
    if bambi_models.predicted_other_rows(source.model.bambi, source.posterior):
        raise InputError(
            f'Bambi last predicted other rows for model "{source.name}" than it was fitted to, or '
            "left out its group effects. For held-out rows, pass their outcomes with observed=; "
            'for the fitted ones, run model.predict(fit, kind="response") again.'
        )
