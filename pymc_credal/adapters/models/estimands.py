"""What `estimates=` names in each fit, lined up with its log likelihood and predictive draws."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import Any

import numpy as np
import xarray as xr

from pymc_credal.adapters.arguments import repeated
from pymc_credal.adapters.chunks import as_cube, select_along
from pymc_credal.adapters.labels import axes_of, column_names, sizes
from pymc_credal.adapters.models.likelihood import (
    NotPointwiseError,
    draw_positions,
    pointwise_density,
)
from pymc_credal.adapters.models.pairing import SharedData
from pymc_credal.adapters.models.parameters import default_names, scales_of
from pymc_credal.adapters.models.sources import FittedModel
from pymc_credal.adapters.selection import infer_sample_dims
from pymc_credal.backend.estimates.records import Density, Estimands
from pymc_credal.backend.records import Array
from pymc_credal.errors import InputError, listing
from pymc_credal.limits import check_limit, check_memory

N_DEFAULT = 50  # values
MAX_DEFAULT_INFLUENCES = 2**24  # estimates times observations, that are stored unasked
MAX_ESTIMATES = 2_000
EXAMPLE = 'as in estimates=["b"] or estimates={"ratio": np.exp(fit.posterior["b"])}'
NO_DENSITY = "pass model=, or a fit with a log likelihood"
DECLINED = "leave out loo=False, which declines the log likelihood"
JOINT = "the log likelihood has no value for each observation"
UNPAIRED = "compute the log likelihood from the same draws as the posterior, or pass model="

#: Each quantity's name, with a name in the posterior or draws; or those for each model.
Wanted = dict[str, Any]


def read_estimands(
    estimates: Any, sources: Sequence[FittedModel], shared: SharedData, rows: Array, fitted: bool
) -> tuple[Estimands | None, ...]:
    """One for each model. Only what the user has named can be an error."""
    wanted = None if estimates is None else _checked(estimates, sources)
    if wanted and not fitted:
        raise InputError(
            "estimates needs the data that the model was fitted to: held-out data and prior draws "
            "say nothing of how those move an estimate. Leave it out, or check the fit itself."
        )
    if not fitted or wanted == {}:
        return ()
    found = []
    for index, source in enumerate(sources):
        try:
            one = _read(wanted, source, shared, rows)
            found.append(one and _with_densities(one, source, index, shared))
        except Exception:  # A posterior may hold anything, and the check does not need it.
            if wanted:
                raise
            found.append(None)
    return tuple(found)


def _checked(estimates: Any, sources: Sequence[FittedModel]) -> Wanted:
    if isinstance(estimates, xr.DataArray) and estimates.name is not None:
        estimates = {estimates.name: estimates}
    names = [estimates] if isinstance(estimates, str) else estimates
    if isinstance(names, list | tuple) and all(isinstance(name, str) for name in names):
        estimates = {name: name for name in names}
    if not isinstance(estimates, Mapping):
        raise InputError(
            f"estimates is a {type(estimates).__name__}. Pass names in the posterior, or a dict of "
            f"DataArrays over chain and draw, {EXAMPLE}."
        )
    models = [source.name for source in sources]
    known = list(dict.fromkeys(name for source in sources for name in source.posterior))
    for key, value in estimates.items():
        if isinstance(value, Mapping) and (unknown := set(map(str, value)) - set(models)):
            raise InputError(
                f'estimates["{key}"] has {listing(sorted(unknown))}, but the fits are: '
                f"{listing(models)}. Use their names."
            )
        if isinstance(value, xr.DataArray) and models[1:]:
            raise InputError(
                f'estimates["{key}"] holds the draws of one fit, and there are {len(models)}. Pass '
                f'those of each: {{"{key}": {{"{models[0]}": ..., "{models[1]}": ...}}}}.'
            )
        for one in value.values() if isinstance(value, Mapping) else [value]:
            if not isinstance(one, str | xr.DataArray):
                raise InputError(
                    f'estimates["{key}"] is a {type(one).__name__}, which does not say which draw '
                    f"is which. Compute a DataArray from the posterior, {EXAMPLE}."
                )
            if isinstance(one, str) and one not in known:
                raise InputError(
                    f'estimates has "{one}", which is not in the posterior; that has: '
                    f"{listing(known)}. Name a whole variable, or pass draws, {EXAMPLE}."
                )
    return {str(key): value for key, value in estimates.items()}


def _read(
    wanted: Wanted | None, source: FittedModel, shared: SharedData, rows: Array
) -> Estimands | None:
    posterior, what = source.posterior, f'the posterior of model "{source.name}"'
    if not posterior:
        if wanted and any(isinstance(one, xr.DataArray) for one in wanted.values()):
            raise InputError(f"estimates needs {what}, and there is none. Pass the whole fit.")
        return None
    dims = _sample_dims(posterior, source)
    n_rows = math.prod(sizes(shared.axes).values())
    most = max(min(N_DEFAULT, MAX_DEFAULT_INFLUENCES // n_rows), 1)
    if wanted is None:
        arrays = {name: posterior[name] for name in default_names(source, dims, n_rows, most)}
    else:
        arrays = _arrays(wanted, source)
        count = sum(array.size for array in arrays.values()) // _count(posterior, dims)
        check_limit(count, MAX_ESTIMATES, "Values in estimates", "Name fewer.")
        check_memory(40 * count * n_rows, "estimates", "Name fewer.")
    labels, columns, names = [], [], []
    for name, array in arrays.items():
        own, table = _table(name, array, posterior, dims, source, None if wanted else most)
        is_usable = np.isfinite(table).all(axis=0)
        if wanted and not is_usable.all():
            raise InputError(
                f'estimates has NaN or infinite draws of "{own[is_usable.argmin()]}". Mend the '
                "formula, or select other values."
            )
        is_between = (table.min(axis=0) < table) & (table < table.max(axis=0))
        kept = np.flatnonzero(is_usable & is_between.any(axis=0))
        if wanted and not len(kept):
            raise InputError(
                f'estimates has "{name}", which is a constant or an event, and so has no interval. '
                "Name the quantity behind it, or leave it out."
            )
        labels += [own[place] for place in kept]
        origin = wanted[name] if wanted and isinstance(wanted[name], str) else name
        names += [origin] * len(kept)
        columns.append(table[:, kept])
    if not labels:
        return None
    if (twice := repeated(labels)) is not None:
        raise InputError(f'estimates has "{twice}" twice. Rename one, or give it other labels.')
    draws = np.hstack(columns)
    behind = draw_positions(source.draws, source.sample_dims, posterior, dims)
    scales = scales_of(names, draws, source, dims)
    return Estimands(tuple(labels), draws, scales, rows, behind_predictive=behind)


def _sample_dims(data: xr.Dataset | xr.DataArray, source: FittedModel) -> tuple[str, ...]:
    is_own = set(source.sample_dims) <= set(data.dims)
    return source.sample_dims if is_own else infer_sample_dims(data, None, "estimates")


def _count(posterior: xr.Dataset, dims: Sequence[str]) -> int:
    return math.prod(posterior.sizes[dim] for dim in dims)


def _arrays(wanted: Wanted, source: FittedModel) -> dict[str, xr.DataArray]:
    """One of several models may lack some of them."""
    arrays = {}
    for name, value in wanted.items():
        if isinstance(value, Mapping):
            value = {str(key): one for key, one in value.items()}.get(source.name)
        value = source.posterior.get(value) if isinstance(value, str) else value
        if value is not None:
            arrays[name] = value
    return arrays


def _table(
    name: str,
    array: xr.DataArray,
    posterior: xr.Dataset,
    dims: tuple[str, ...],
    source: FittedModel,
    most: int | None,
) -> tuple[list[str], Array]:
    """Labels, and (draw, value) in the order of the posterior's draws."""
    if array.dtype.kind not in "biuf":
        raise InputError(f'estimates has "{name}", which is no number. Leave it out.')
    try:
        own = _sample_dims(array, source)
    except InputError:
        own = ()
    positions = draw_positions(posterior, dims, array, own) if own else None
    if positions is None or math.prod(array.sizes[dim] for dim in own) != len(positions):
        raise InputError(
            f'estimates has "{name}" with the sizes {dict(array.sizes)}, which are not the draws '
            f'of model "{source.name}": { {dim: posterior.sizes[dim] for dim in dims} }. Compute '
            "it from all of that posterior, without averaging over chain or draw."
        )
    axes = axes_of(array, own)
    cube = as_cube(array.variable, own, list(sizes(axes)), "estimates")[:, :most, 0]
    return column_names(name, axes)[:most], np.asarray(cube, float)[positions]


def _with_densities(
    estimands: Estimands, source: FittedModel, index: int, shared: SharedData
) -> Estimands:
    posterior, obs_dims, densities = source.posterior, shared.obs_dims, []
    posterior_dims = _sample_dims(posterior, source)
    for outcome, to_common in shared.versions_of(index):
        if outcome.log_likelihood is None:
            is_declined = source.is_redrawn and "log_likelihood" not in source.groups
            return replace(estimands, why_no_density=DECLINED if is_declined else NO_DENSITY)
        try:
            variable, dims = pointwise_density(source, outcome, to_common, obs_dims)
        except InputError as error:
            reason = JOINT if isinstance(error, NotPointwiseError) else NO_DENSITY
            return replace(estimands, why_no_density=reason)
        positions = draw_positions(outcome.log_likelihood, dims, posterior, posterior_dims)
        if positions is None:
            return replace(estimands, why_no_density=UNPAIRED)
        densities.append(Density(as_cube(variable, dims, obs_dims, "log_likelihood"), positions))
    estimands = replace(estimands, densities=tuple(densities))
    return _of_chosen_draws(estimands) if source.sample_coords else estimands


def _of_chosen_draws(estimands: Estimands) -> Estimands:
    """Draws that `coords=` has left out, such as a stuck chain, count for no estimate either."""
    if estimands.behind_predictive is None:
        return estimands
    used, behind = np.unique(estimands.behind_predictive, return_inverse=True)
    densities = []
    for one in estimands.densities:
        kept = np.flatnonzero(np.isin(one.positions, used))
        positions = np.searchsorted(used, one.positions[kept])
        densities.append(Density(select_along(one.values, kept, 0), positions))
    draws = estimands.draws[used]
    return replace(estimands, draws=draws, densities=tuple(densities), behind_predictive=behind)
