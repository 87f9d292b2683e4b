"""How far each observation has pulled the fit towards itself: leverage, and PSIS-LOO weights."""

import math
from collections.abc import Sequence
from contextlib import suppress

import numpy as np
import pandas as pd
import xarray as xr

from pymc_credal.adapters.chunks import as_cube, slabs, take, thin
from pymc_credal.adapters.fits import infer_sample_dims
from pymc_credal.adapters.labels import Match, Variable, axes_of, match, sizes, spread
from pymc_credal.adapters.predictive.outcomes import Outcome, density_dims
from pymc_credal.adapters.predictive.sources import Source
from pymc_credal.adapters.psis import pareto_k_threshold, psis_weights
from pymc_credal.backend.parallel import is_dask
from pymc_credal.backend.records import Array, Chunked
from pymc_credal.errors import InputError, listing
from pymc_credal.limits import check_memory

Versions = Sequence[tuple[Outcome, Match]]
_RANK_DRAWS = 256
_RANK_COLUMNS = 320  # of each variable: enough for one alone to saturate the draws


def _density(
    source: Source, outcome: Outcome, to_common: Match, obs_dims: Sequence[str]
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
    found = match(
        axes_of(density, dims), outcome.axes, what, "the data", [], partial=True, remedy=remedy
    )
    variable = to_common.apply(found.apply(density.variable))
    if any(
        b.name in obs_dims and len(b) > 1 and b.name not in variable.dims
        for _, b in to_common.pairs
    ):
        raise InputError(f"{what} has the dimensions {listing(density.dims)}. {remedy}")
    return variable, dims


def leverage(source: Source, versions: Versions, obs_sizes: dict[str, int]) -> float:
    """Effective parameters per observation, from 0 to 1, estimated on a subsample."""
    count = math.prod(obs_sizes.values())
    parameters = _parameters(source)
    with suppress(InputError):  # A log likelihood that does not line up tells nothing.
        variance = _density_variance(source, versions, obs_sizes)
        # In a normal linear model, a point of leverage h has a mean variance of h - h² / 2.
        estimate = 1 - math.sqrt(max(1 - 2 * variance, 0))
        return min(estimate, scalars(source, obs_sizes))
    return min(_rank(parameters, count) / count, 1.0) if parameters else 0.0


def scalars(source: Source, obs_sizes: dict[str, int]) -> float:
    """Scalars in the posterior per observation; infinite if the fit has no posterior."""
    counts = [v.size // math.prod(v.sizes[d] for d in dims) for v, dims in _parameters(source)]
    return sum(counts) / math.prod(obs_sizes.values()) if counts else math.inf


def _density_variance(source: Source, versions: Versions, obs_sizes: dict[str, int]) -> float:
    longest = max(obs_sizes, key=lambda dim: obs_sizes[dim])
    length = obs_sizes[longest]
    # A few runs of neighbours touch few chunks on disk.
    run = max(1, 128 * length // math.prod(obs_sizes.values()))
    starts = np.linspace(0, length - run, 16).astype(int)
    rows = np.unique(starts[:, None] + np.arange(run)) if length > 16 * run else slice(None)
    cubes = []
    for version in versions:
        variable, dims = _density(source, *version, list(obs_sizes))
        few = variable.isel({**thin(variable, dims, 1_000), longest: rows}, missing_dims="ignore")
        cubes.append(np.asarray(as_cube(few, dims, list(obs_sizes), "log_likelihood")))
    with np.errstate(all="ignore"):
        return float(np.fmin(np.var(_total(cubes), axis=0), 0.5).mean())


def _total(cubes: Sequence[Chunked]) -> Chunked:
    """Log likelihoods (draw, observation), summed over variables and outcomes."""
    return sum(cube.sum(axis=2, dtype=np.float64) for cube in cubes)


def _parameters(source: Source) -> list[tuple[Variable, tuple[str, ...]]]:
    posterior = source.groups.get("posterior", xr.Dataset())
    try:
        dims = infer_sample_dims(posterior, None, "posterior")
    except InputError:
        return []
    return [
        (array.variable, dims)
        for array in posterior.data_vars.values()
        if set(dims) <= set(array.dims) and array.dtype.kind in "biuf" and array.size
    ]


def _rank(parameters: list[tuple[Variable, tuple[str, ...]]], count: int) -> int:
    """The number of directions in which the draws vary, so that copies and sums count once."""
    grams, n_scalars = [], 0
    for variable, dims in parameters:
        others = [str(dim) for dim in variable.dims if dim not in dims]
        size = math.prod(variable.sizes[dim] for dim in others)
        few = thin(variable, dims, _RANK_DRAWS) | thin(variable, others, 2 * _RANK_COLUMNS)
        table = np.asarray(as_cube(variable.isel(few), dims, others, "posterior"), float)[..., 0]
        table = table[:, np.isfinite(table).all(axis=0)]
        table = table[:, np.ptp(table, axis=0) > 0]
        table = (table - table.mean(axis=0)) / table.std(axis=0)
        gram = table @ table.T / len(table)
        # A value for each observation that varies in few directions is a function of the other
        # variables. If it is not a linear one, its curvature would count as parameters.
        if not (size >= count and len(parameters) > 1 and 2 * _directions(gram) < min(table.shape)):
            grams.append(gram)
            n_scalars += size
    if not grams:
        return 0
    total = sum(grams[1:], grams[0])
    rank, distinct = _directions(total), len(np.unique(np.diag(total).round(9)))  # draws repeat
    return n_scalars if rank and rank >= 0.9 * (distinct - 1) else rank


def _directions(gram: Array) -> int:
    return int((np.linalg.eigvalsh(gram) > 1e-4).sum())


def loo_weights(
    source: Source,
    versions: Versions,
    obs_dims: Sequence[str],
    rows: Array,
    labels: Array,
    notes: list[str],
) -> tuple[Chunked, Array]:
    """Weights (draw, observation) that leave each of `rows` out, and their Pareto k."""
    cubes = []
    for outcome, to_common in versions:
        variable, dims = _density(source, outcome, to_common, obs_dims)
        used, repeats = np.unique(_draw_positions(source, outcome, dims), return_inverse=True)
        cubes.append(take(take(as_cube(variable, dims, obs_dims, "log_likelihood"), rows), used, 0))
    if any(map(is_dask, cubes)):
        total = _total(cubes).rechunk({0: -1})
        chunks = ((len(repeats) + 1,), total.chunks[1])
        both = total.map_blocks(
            _weights_and_k, repeats.tolist(), chunks=chunks, meta=np.empty((0, 0))
        )
        weights, pareto_k = both[:-1], both[-1].compute()
    else:
        check_memory(8 * len(repeats) * len(rows), "loo=True", "Thin the draws, or use Dask.")
        both = np.empty((len(repeats) + 1, len(rows)))
        for part in slabs(len(rows), 8 * len(used)):
            both[:, part] = _weights_and_k(_total([cube[:, part] for cube in cubes]), repeats)
        weights, pareto_k = both[:-1], both[-1]
    if (broken := np.isnan(pareto_k)).any():
        raise InputError(
            f'log_likelihood of model "{source.name}" is NaN or infinite at the observations '
            f"{listing(labels[broken], 5)}. Mend the model, or leave them out with coords=."
        )
    threshold = pareto_k_threshold(len(used))
    if (high := pareto_k > threshold).any():
        notes.append(
            f"Pareto k is above {threshold:.2f} for {high.sum():,} of {len(high):,} observations "
            f'in model "{source.name}" ({listing(labels[high], 5)}), so their leave-one-out '
            "predictions are unreliable. Check the model on held-out data too."
        )
    return weights, pareto_k


def _weights_and_k(density: Array, repeats: Sequence[int] | Array) -> Array:
    """Weights for the draws `repeats`, then a last row of Pareto k: NaN for a broken column."""
    finite = np.isfinite(density).all(axis=0)
    weights, pareto_k = psis_weights(-np.where(finite, density, 0).T)
    weights = weights.T[np.asarray(repeats)]
    return np.vstack([weights / weights.sum(axis=0), np.where(finite, pareto_k, np.nan)])


def _draw_labels(array: xr.DataArray, dims: Sequence[str]) -> pd.DataFrame:
    """One row for each draw; a stacked dimension gives its chain and draw."""
    shape = {dim: array.sizes[dim] for dim in dims}
    columns = {}
    for dim in dims:
        levels = [n for n in ("chain", "draw") if n in array.coords and array[n].dims == (dim,)]
        for name in levels or [dim]:
            column = xr.Variable(dim, array[name].to_numpy())
            columns[name] = spread(column, shape).ravel()
    return pd.DataFrame(columns)


def _draw_positions(source: Source, outcome: Outcome, dims: Sequence[str]) -> Array:
    """For each predictive draw, the log likelihood's draw with the same parameters."""
    assert outcome.log_likelihood is not None
    ours = _draw_labels(outcome.draws, source.sample_dims)
    theirs = _draw_labels(outcome.log_likelihood, dims)
    if set(theirs) <= set(ours) and not theirs.duplicated().any():
        wanted = pd.MultiIndex.from_frame(ours[list(theirs)])
        positions = np.asarray(pd.MultiIndex.from_frame(theirs).get_indexer(wanted))
        # Fewer draws that count from 0 may have been thinned and then numbered afresh.
        counts = [(ours[n].nunique(), theirs[n].nunique(), n) for n in theirs if n != "chain"]
        renumbered = any(a < b and set(ours[n]) == set(range(a)) for a, b, n in counts)
        if (positions >= 0).all() and not renumbered:
            return positions
    shapes = [
        sizes(axis for axis in axes_of(array) if axis.name in names)
        for array, names in ((outcome.draws, source.sample_dims), (outcome.log_likelihood, dims))
    ]
    raise InputError(
        f"loo=True cannot tell which draws of {source.title}, {shapes[0]}, go with which of its "
        f"log_likelihood, {shapes[1]}. Compute both from the same posterior draws, with the same "
        "chain and draw labels."
    )
