"""With a model in hand, its draws replace those that the fit has stored.

Stored draws may be for other rows, ignore a truncation, or have redrawn an observed covariate, and
nothing in them says so.
"""

import math
from typing import Any

import xarray as xr

from pymc_credal.adapters.chunks import thin
from pymc_credal.adapters.fits import Groups
from pymc_credal.adapters.pymc_models import ModelAdapter
from pymc_credal.adapters.selection import infer_sample_dims
from pymc_credal.adapters.simulating import data_of
from pymc_credal.errors import InputError
from pymc_credal.limits import check_memory

MAX_VALUES = 2**26  # draws times observations; past this the posterior is thinned
FEWEST_DRAWS = 400  # that thinning leaves


def can_redraw(model: ModelAdapter, groups: Groups, what: str) -> bool:
    """Whether the fit has kept all parameters, and the data are few enough to draw in memory."""
    n_values = sum(data_of(model.graph, rv).size for rv in model.graph.observed_RVs)
    return FEWEST_DRAWS * n_values <= 2 * MAX_VALUES and not model.lacking(groups, what)


def redrawn(
    model: ModelAdapter,
    groups: Groups,
    rvs: list[Any],
    with_likelihood: bool,
    what: str,
    seed: int,
    notes: list[str],
) -> dict[str, xr.Dataset]:
    """The groups, with the predictive, the log likelihood and the data of `rvs` by the model."""
    data = {rv.name: _labelled_data(model, groups, rv) for rv in rvs}
    n_values = sum(array.size for array in data.values())
    posterior = groups["posterior"]
    dims = infer_sample_dims(posterior, None, f"the posterior of {what}")
    n_stored = math.prod(posterior.sizes[dim] for dim in dims)
    n_draws = min(n_stored, max(MAX_VALUES // n_values, FEWEST_DRAWS))
    check_memory(32 * n_draws * n_values, "Drawing from model", "Choose fewer with var_names=.")
    few = {"posterior": posterior.isel(thin(posterior, dims, n_draws))}

    def made(group: str) -> xr.Dataset:
        found = model.at_draws(few, group, rvs, what, seed)
        arrays = {name: _like(found[name], array, len(dims)) for name, array in data.items()}
        return xr.Dataset(arrays, attrs=found.attrs)

    fresh = {
        "posterior_predictive": made("posterior_predictive"),
        "observed_data": xr.Dataset(data),
    }
    try:
        fresh |= {"log_likelihood": made("log_likelihood")} if with_likelihood else {}
    except InputError as error:
        notes.append(f"No log likelihood could be computed. {error}")
    return {name: group for name, group in groups.items() if name != "log_likelihood"} | fresh


def _labelled_data(model: ModelAdapter, groups: Groups, rv: Any) -> xr.DataArray:
    """With the fit's own labels, if it has them. Its values are known to be the model's."""
    values, stored = data_of(model.graph, rv), groups.get("observed_data", xr.Dataset())
    if rv.name in stored and stored[rv.name].shape == values.shape:
        own: xr.DataArray = stored[rv.name]
        return own
    return model.labelled(rv.name, values)


def _like(array: xr.DataArray, data: xr.DataArray, n_leading: int) -> xr.DataArray:
    """With the data's dimensions and labels. A joint density has only the first of them."""
    leading, shape = array.dims[:n_leading], array.shape[n_leading:]
    if shape != data.shape[: len(shape)]:
        return array
    dims = (*leading, *data.dims[: len(shape)])
    own = array.isel(dict.fromkeys(array.dims[n_leading:], 0), drop=True).coords
    theirs = data.isel(dict.fromkeys(data.dims[len(shape) :], 0), drop=True).coords
    labelled: xr.DataArray = xr.DataArray(array.data, own, dims).assign_coords(theirs)
    return labelled
