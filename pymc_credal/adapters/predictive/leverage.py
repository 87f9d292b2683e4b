"""How far each observation has pulled the fit towards itself."""

import math
from contextlib import suppress

import numpy as np
import xarray as xr

from pymc_credal.adapters.chunks import as_cube, thin
from pymc_credal.adapters.labels import Variable
from pymc_credal.adapters.predictive.loo import Versions, pointwise_density, total_density
from pymc_credal.adapters.predictive.sources import FittedModel
from pymc_credal.adapters.selection import infer_sample_dims
from pymc_credal.backend.records import Array
from pymc_credal.errors import InputError

_RANK_DRAWS = 256
_RANK_COLUMNS = 320  # of each variable: enough for one alone to saturate the draws


def leverage(source: FittedModel, versions: Versions, obs_sizes: dict[str, int]) -> float:
    """Effective parameters per observation, from 0 to 1, estimated on a subsample."""
    count = math.prod(obs_sizes.values())
    parameters = _parameters(source)
    with suppress(InputError):  # A log likelihood that does not line up tells nothing.
        variance = _density_variance(source, versions, obs_sizes)
        # In a normal linear model, a point of leverage h has a mean variance of h - h² / 2.
        estimate = 1 - math.sqrt(max(1 - 2 * variance, 0))
        return min(estimate, scalars(source, obs_sizes))
    return min(_rank(parameters, count) / count, 1.0) if parameters else 0.0


def scalars(source: FittedModel, obs_sizes: dict[str, int]) -> float:
    """Scalars in the posterior per observation; infinite if the fit has no posterior."""
    counts = [v.size // math.prod(v.sizes[d] for d in dims) for v, dims in _parameters(source)]
    return sum(counts) / math.prod(obs_sizes.values()) if counts else math.inf


def _density_variance(source: FittedModel, versions: Versions, obs_sizes: dict[str, int]) -> float:
    longest = max(obs_sizes, key=lambda dim: obs_sizes[dim])
    length = obs_sizes[longest]
    # A few runs of neighbours touch few chunks on disk.
    run = max(1, 128 * length // math.prod(obs_sizes.values()))
    starts = np.linspace(0, length - run, 16).astype(int)
    rows = np.unique(starts[:, None] + np.arange(run)) if length > 16 * run else slice(None)
    cubes = []
    for version in versions:
        variable, dims = pointwise_density(source, *version, list(obs_sizes))
        few = variable.isel({**thin(variable, dims, 1_000), longest: rows}, missing_dims="ignore")
        cubes.append(np.asarray(as_cube(few, dims, list(obs_sizes), "log_likelihood")))
    with np.errstate(all="ignore"):
        return float(np.fmin(np.var(total_density(cubes), axis=0), 0.5).mean())


def _parameters(source: FittedModel) -> list[tuple[Variable, tuple[str, ...]]]:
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
