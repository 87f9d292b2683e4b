"""Pointwise log likelihoods, and the PSIS weights that leave each observation out."""

from collections.abc import Sequence
from contextlib import suppress
from functools import partial

import numpy as np
import pandas as pd
import xarray as xr

from pymc_credal.adapters.chunks import as_cube, select_along, slabs, thin
from pymc_credal.adapters.labels import Match, Variable, axes_of, broadcast_values, match
from pymc_credal.adapters.models.outcomes import Outcome, density_dims
from pymc_credal.adapters.models.sources import FittedModel
from pymc_credal.adapters.posterior import relative_efficiency
from pymc_credal.adapters.psis import psis_weights
from pymc_credal.backend.parallel import is_dask
from pymc_credal.backend.records import Array, Chunked
from pymc_credal.errors import InputError, listing
from pymc_credal.limits import check_memory

Versions = Sequence[tuple[Outcome, Match]]
N_PROBED = 16  # draws at which masked rows are looked for


class NotPointwiseError(InputError):
    """One log likelihood covers several observations, as it does when they depend on each other."""


def pointwise_density(
    source: FittedModel, outcome: Outcome, to_common: Match, obs_dims: Sequence[str]
) -> tuple[Variable, tuple[str, ...]]:
    """A variable's log likelihood in the common order, unread, and its sample dimensions."""
    what = f'log_likelihood of model "{source.name}"'
    if (density := outcome.log_likelihood) is None:
        raise InputError(
            f'loo=True needs "{outcome.name}" in {what}, which has: '
            f"{listing(source.groups.get('log_likelihood', ()))}. Compute it, or rename it."
        )
    dims = density_dims(density, source)
    remedy = "loo=True needs one log likelihood for each observation; see also obs_dims=."
    if not axes_of(density, dims):
        raise NotPointwiseError(f"{what} has one value for each draw. {remedy}")
    found = match(
        axes_of(density, dims), outcome.axes, what, "the data", [], partial=True, remedy=remedy
    )
    variable = to_common.apply(found.apply(density.variable))
    if any(
        b.name in obs_dims and len(b) > 1 and b.name not in variable.dims
        for _, b in to_common.pairs
    ):
        raise NotPointwiseError(f"{what} has the dimensions {listing(density.dims)}. {remedy}")
    return variable, dims


def check_pointwise(source: FittedModel, versions: Versions, obs_dims: Sequence[str]) -> None:
    for outcome, to_common in versions:
        pointwise_density(source, outcome, to_common, obs_dims)


def masked_rows(source: FittedModel, versions: Versions, obs_dims: Sequence[str]) -> Array | bool:
    """Rows that the model has not seen, as their log likelihood is 0 whatever the parameters."""
    masked: Array | bool = False
    for outcome, to_common in versions:
        with suppress(InputError):
            variable, dims = pointwise_density(source, outcome, to_common, obs_dims)
            few = variable.isel(thin(variable, dims, N_PROBED))
            is_zero = (np.asarray(as_cube(few, dims, obs_dims, "log_likelihood")) == 0).all((0, 2))
            masked = masked | (is_zero & ~is_zero.all())
    return masked


def _total_density(cubes: Sequence[Chunked]) -> Chunked:
    """Log likelihoods (draw, observation), summed over variables and outcomes."""
    return sum(cube.sum(axis=2, dtype=np.float64) for cube in cubes)


def loo_weights(
    source: FittedModel, versions: Versions, obs_dims: Sequence[str], rows: Array, labels: Array
) -> tuple[Chunked, Array]:
    """Weights (draw, observation) that leave each of `rows` out, and their Pareto k."""
    cubes = []
    for outcome, to_common in versions:
        variable, dims = pointwise_density(source, outcome, to_common, obs_dims)
        used, repeats = np.unique(_draw_positions(source, outcome, dims), return_inverse=True)
        cube = select_along(as_cube(variable, dims, obs_dims, "log_likelihood"), rows)
        cubes.append(select_along(cube, used, 0))
    weigh = partial(_weights_and_k, repeats, relative_efficiency(source.posterior))
    if any(map(is_dask, cubes)):
        total = _total_density(cubes).rechunk({0: -1})
        chunks = ((len(repeats) + 1,), total.chunks[1])
        both = total.map_blocks(weigh, chunks=chunks, meta=np.empty((0, 0)))
        weights, pareto_k = both[:-1].astype(np.float32), both[-1].compute()
    else:
        check_memory(4 * len(repeats) * len(rows), "loo=True", "Thin the draws, or use Dask.")
        weights = np.empty((len(repeats), len(rows)), np.float32, order="F")
        pareto_k = np.empty(len(rows))
        for part in slabs(len(rows), 8 * len(used)):
            both = weigh(_total_density([cube[:, part] for cube in cubes]))
            weights[:, part], pareto_k[part] = both[:-1], both[-1]
    if (broken := np.isnan(pareto_k)).any():
        raise InputError(
            f'log_likelihood of model "{source.name}" is NaN or infinite at the observations '
            f"{listing(labels[broken], 5)}. Mend the model, or leave them out with coords=."
        )
    return weights, pareto_k


def _weights_and_k(repeats: Array, efficiency: float, density: Array) -> Array:
    """Weights for the draws `repeats`, then a last row of Pareto k: NaN for a broken column."""
    finite = np.isfinite(density).all(axis=0)
    weights, pareto_k = psis_weights(-np.where(finite, density, 0).T, efficiency)
    weights = weights.T[repeats]
    return np.vstack([weights / weights.sum(axis=0), np.where(finite, pareto_k, np.nan)])


def _draw_labels(array: xr.DataArray | xr.Dataset, dims: Sequence[str]) -> pd.DataFrame:
    """One row for each draw; a stacked dimension gives its chain and draw."""
    shape = {dim: array.sizes[dim] for dim in dims}
    columns = {}
    for dim in dims:
        levels = [n for n in ("chain", "draw") if n in array.coords and array[n].dims == (dim,)]
        for name in levels or [dim]:
            column = xr.Variable(dim, array[name].to_numpy())
            columns[name] = broadcast_values(column, shape).ravel()
    return pd.DataFrame(columns)


def draw_positions(
    draws: xr.DataArray | xr.Dataset,
    dims: Sequence[str],
    among: xr.DataArray | xr.Dataset,
    their_dims: Sequence[str],
) -> Array | None:
    """For each draw, the other's with the same parameters. None if the labels do not tell."""
    if tuple(dims) == tuple(their_dims) == ("chain", "draw") and all(
        draws.get_index(dim).is_unique and draws.get_index(dim).equals(among.get_index(dim))
        for dim in dims
    ):
        return np.arange(draws.sizes["chain"] * draws.sizes["draw"])  # the usual case, quickly
    ours, theirs = _draw_labels(draws, dims), _draw_labels(among, their_dims)
    if set(theirs) <= set(ours) and not theirs.duplicated().any():
        wanted = pd.MultiIndex.from_frame(ours[list(theirs)])
        positions = np.asarray(pd.MultiIndex.from_frame(theirs).get_indexer(wanted))
        # Fewer draws that count from 0 may have been thinned and then numbered afresh.
        counts = [(ours[n].nunique(), theirs[n].nunique(), n) for n in theirs if n != "chain"]
        renumbered = any(a < b and set(ours[n]) == set(range(a)) for a, b, n in counts)
        if (positions >= 0).all() and not renumbered:
            return positions
    return None


def _draw_positions(source: FittedModel, outcome: Outcome, dims: Sequence[str]) -> Array:
    """For each predictive draw, the log likelihood's draw with the same parameters."""
    assert outcome.log_likelihood is not None
    draws, density = outcome.draws, outcome.log_likelihood
    if (positions := draw_positions(draws, source.sample_dims, density, dims)) is not None:
        return positions
    shape = {dim: size for dim, size in draws.sizes.items() if dim in source.sample_dims}
    density_shape = {dim: size for dim, size in density.sizes.items() if dim in dims}
    raise InputError(
        f"loo=True cannot tell which draws of {source.title}, {shape}, go with which of its "
        f"log_likelihood, {density_shape}. Compute both from the same posterior draws, with the "
        "same chain and draw labels."
    )
