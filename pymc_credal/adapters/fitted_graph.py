"""A model's posterior draws, once the fit is seen to belong to that model."""

import math
import sys
from contextlib import suppress
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd
import xarray as xr

from pymc_credal.adapters.detached import Draws, count_of
from pymc_credal.adapters.fits import Groups
from pymc_credal.adapters.interpreter import interpreted, quietly
from pymc_credal.adapters.labels import Dimension, label_positions
from pymc_credal.adapters.pymc_models import ModelAdapter
from pymc_credal.adapters.selection import infer_sample_dims
from pymc_credal.backend.records import Array
from pymc_credal.errors import InputError, listing
from pymc_credal.limits import MIN_DRAWS

N_DRAWS = 250  # that are scored: their mean is then off by a fifteenth of one draw's noise
N_COMPARED = 12  # draws at which the log density is computed again
#: Statistics of samplers other than NUTS. Beside one of those, the stored density is out of step.
OTHER_STEPS = {"accept", "accepted", "p_jump", "nstep_in"}
REFIT = "Pass the model that was fitted."


@dataclass(frozen=True)
class FittedGraph:
    """A model beside its own fit."""

    model: ModelAdapter
    groups: Groups
    draws: Draws  # evenly spaced ones of the free variables
    outcomes: tuple[str, ...] = ()  # the observed variables that are checked, if not all are


def draws_of(model: ModelAdapter, groups: Groups, what: str) -> Draws:
    """Evenly spaced draws of the free variables, if the model is the fit's in every part."""
    _check_observed(model, groups, what)
    draws, is_confirmed = compared_draws(model, groups, what)
    if not is_confirmed:
        _check_variables(model, groups["posterior"], what)
    return draws


def in_context(groups: Groups, what: str) -> ModelAdapter | None:
    """The model that is in context, if there is one and it is the fit's own."""
    pymc = sys.modules.get("pymc")
    model = pymc and pymc.Model.get_context(error_if_none=False)
    if model and "posterior" in groups:
        with suppress(InputError):
            adapter = ModelAdapter.of(model)
            draws_of(adapter, groups, what)
            return adapter
    return None


def compared_draws(model: ModelAdapter, groups: Groups, what: str) -> tuple[Draws, bool]:
    """Refuse a model that is not the fit's. The flag: the sampler's own record shows that it is."""
    posterior = groups["posterior"]
    dims = infer_sample_dims(posterior, None, f"the posterior of {what}")
    shape = [posterior.sizes[dim] for dim in dims]
    if (total := math.prod(shape)) < MIN_DRAWS:
        raise InputError(f"{what} has {total} draws, and the check needs {MIN_DRAWS}. Draw more.")
    chosen = np.unravel_index(spaced_draws(total), shape)
    places = {dim: xr.Variable("<draw>", at) for dim, at in zip(dims, chosen, strict=True)}
    model.check_data(groups, what)
    _check_labels(model, posterior, what)
    free = model.free_draws({**groups, "posterior": _picked(posterior, places)}, what)
    draws = {str(name): array.transpose("<draw>", ...).to_numpy() for name, array in free.items()}
    _check_values(model, draws, what)
    # Discrete variables have steps of their own, and Gibbs steps leave no statistics to show it.
    by_nuts = all(rv.dtype.startswith("float") for rv in model.graph.free_RVs)
    return draws, by_nuts and _density_agrees(model, draws, _stored_density(groups, places), what)


def spaced_draws(total: int) -> Array:
    """Which of a posterior's draws the nodes are scored at."""
    return np.linspace(0, total - 1, min(total, N_DRAWS)).astype(int)


def _picked(dataset: xr.Dataset, places: dict[str, Any]) -> xr.Dataset:
    labels = [name for name, coord in dataset.coords.items() if set(coord.dims) & set(places)]
    return dataset.drop_vars(labels).isel(places)


def _check_observed(model: ModelAdapter, groups: Groups, what: str) -> None:
    stored, own = set(groups.get("observed_data", ())), {v.name for v in model.graph.observed_RVs}
    if stored and stored != own:
        raise InputError(
            f"model observes {listing(sorted(own))}, but {what} was fitted to "
            f"{listing(sorted(map(str, stored)))}. {REFIT}"
        )


def _check_labels(model: ModelAdapter, posterior: xr.Dataset, what: str) -> None:
    used = {
        dim for rv in model.graph.free_RVs for dim in posterior.get(rv.name, xr.DataArray()).dims
    }
    for dim, labels in model.graph.coords.items():
        if labels is not None and dim in used and dim in posterior.indexes:
            ours, theirs = Dimension(dim, pd.Index(labels)), Dimension(dim, posterior.indexes[dim])
            if theirs.counted or ours.labels.equals(theirs.labels):  # which may then repeat
                continue
            if (label_positions(ours.labels, theirs.labels) < 0).any():
                raise InputError(
                    f'"{dim}" has the labels {listing(labels, 4)} in model, but '
                    f"{listing(theirs.labels, 4)} in {what}. {REFIT}"
                )


def _check_values(model: ModelAdapter, draws: Draws, what: str) -> None:
    shapes = {rv.name: rv.type.shape for rv in model.graph.free_RVs}
    if any(None in shape for shape in shapes.values()):
        with quietly():
            shapes = model.graph.eval_rv_shapes()
    for name, values in draws.items():
        if values.shape[1:] != (shape := tuple(map(int, shapes[name]))):
            raise InputError(
                f'"{name}" has the shape {shape} in model, but {values.shape[1:]} in the posterior '
                f"of {what}. {REFIT}"
            )
        if values.dtype.kind not in "biuf" or not np.isfinite(values).all():
            raise InputError(
                f'"{name}" in the posterior of {what} is not all finite numbers. Sample again.'
            )


def _check_variables(model: ModelAdapter, posterior: xr.Dataset, what: str) -> None:
    known = {*model.graph.named_vars, *(value.name for value in model.graph.value_vars)}
    if extra := [name for name in posterior.data_vars if name not in known]:
        raise InputError(
            f"The posterior of {what} has {listing(extra)}, which model lacks. {REFIT} If you "
            "added them after sampling, drop them."
        )


def _stored_density(groups: Groups, places: dict[str, Any]) -> Array | None:
    """The log density that NUTS recorded at the chosen draws, if it can be trusted."""
    stats, posterior = groups.get("sample_stats", xr.Dataset()), groups["posterior"]
    name = next((name for name in ("lp", "logp") if name in stats), None)
    if name is None or OTHER_STEPS & set(stats) or set(stats[name].dims) != set(places):
        return None
    if not all(stats[dim].equals(posterior[dim]) for dim in places):
        return None
    return _picked(stats[[name]], places)[name].to_numpy()


def _density_agrees(model: ModelAdapter, draws: Draws, stored: Array | None, what: str) -> bool:
    """Whether the sampler's own record confirms the model. Other priors have the same names."""
    if stored is None or (ours := _density(model, draws)) is None:
        return False
    stored = stored[:: len(stored) // N_COMPARED][:N_COMPARED]
    # NumPyro stores the negative. Rounding to single precision moves the density a little.
    gap = min(np.ptp(stored - ours), np.ptp(stored + ours))
    if gap > 0.02 * np.ptp(stored) + 1e-5 * np.abs(stored).max():
        raise InputError(
            f"The log density of model is not the one that the sampler stored in {what}, so its "
            f"priors, its likelihood or its data differ. {REFIT} After pm.set_data, set the data "
            "back. If you changed or reordered the draws on purpose, leave the group "
            "sample_stats out."
        )
    return True


def _density(model: ModelAdapter, draws: Draws) -> Array | None:
    """The log density that NUTS sees, at a few draws. None if it cannot be computed."""
    from pytensor.graph import clone_replace

    graph = model.graph
    own = {rv: rv.type(name=rv.name) for rv in graph.free_RVs}
    transforms = [(rv, graph.rvs_to_transforms[rv]) for rv in own]
    unconstrained = [
        rv if to is None else to.forward(rv, *rv.owner.inputs) for rv, to in transforms
    ]
    data = {rv: graph.rvs_to_values[rv] for rv in graph.observed_RVs}
    with quietly():
        forward = interpreted(list(own.values()), clone_replace(unconstrained, own | data))
        density = interpreted([graph.rvs_to_values[rv] for rv in own], [graph.logp()])
        step = count_of(draws) // N_COMPARED
        points = (
            [np.asarray(draws[rv.name][step * i], rv.dtype) for rv in own]
            for i in range(N_COMPARED)
        )
        found = np.array([density(*forward(*point))[0] for point in points])
    return found if np.isfinite(found).all() else None
