"""How many parameters a posterior has, and how well its draws mix."""

import math

import numpy as np
import xarray as xr

from pymc_credal.adapters.chunks import as_cube, thin
from pymc_credal.adapters.labels import Variable
from pymc_credal.adapters.selection import infer_sample_dims
from pymc_credal.backend.records import Array
from pymc_credal.errors import InputError
from pymc_credal.limits import MIN_POINTS

_RANK_DRAWS = 256
_MAX_COLUMNS = 640  # that are read of each variable: enough for one alone to saturate the draws


def count_parameters(posterior: xr.Dataset, n_rows: int) -> float:
    """An upper bound on the free parameters; infinite if there is no posterior to count."""
    parameters = _parameters(posterior)
    n_scalars = sum(v.size // math.prod(v.sizes[d] for d in dims) for v, dims in parameters)
    if not parameters:
        return math.inf
    # So few are few enough, even if some are functions of others.
    return n_scalars if n_scalars <= math.sqrt(n_rows) / 2 else max(_rank(parameters, n_rows), 1)


def looks_multilevel(posterior: xr.Dataset) -> bool:
    """Whether some vector is scattered as group effects are, under a scale that was estimated.

    Centred effects have about the spread of that scale in each draw, and follow it from draw to
    draw. Non-centred ones have a spread of 1. This only decides whether a note is added.
    """
    # Imputed outcomes scatter as effects do. PyMC stores them twice: alone, and among the data.
    imputed = [name for name in map(str, posterior) if name.endswith("_unobserved")]
    imputed += [name.removesuffix("_unobserved") for name in imputed]
    tables = [
        _few_draws(*one) for one in _parameters(posterior.drop_vars(imputed, errors="ignore"))
    ]
    tables = [table for table in tables if np.isfinite(table).all()]
    scalars = [column for table in tables if table.shape[1] < MIN_POINTS for column in table.T]
    scales = [np.log(one) for one in scalars if one.min() > 0 and np.ptp(one)]
    for table in (table for table in tables if table.shape[1] >= MIN_POINTS and scales):
        spread, error = np.log(table.std(axis=1) + 1e-300), (2 * table.shape[1]) ** -0.5
        for gaps in (spread, *(spread - scale for scale in scales)):
            # The log of a chi-squared spread varies by `error`, less what the data pin down.
            is_alike = abs(gaps.mean()) < 2 * error and 0.5 * error < gaps.std() < 1.5 * error
            if is_alike and _vary_separately(table):
                return True
    return False


def _vary_separately(table: Array) -> bool:
    """Effects do. Fitted values, which a posterior may hold too, follow a few coefficients."""
    some = table[:, :64]
    return bool(np.linalg.matrix_rank(some - some.mean(axis=0), rtol=1e-3) > min(some.shape) / 2)


def relative_efficiency(posterior: xr.Dataset) -> float:
    """The mean effective size over the number of draws, as `arviz.loo` takes it."""
    if posterior.sizes.get("chain", 1) == 1 or posterior.sizes.get("draw", 0) < 4:
        return 1.0
    from arviz_stats.base import array_stats

    total = weight = 0.0
    for variable, dims in _parameters(posterior):
        if dims == ("chain", "draw"):
            others = [str(dim) for dim in variable.dims if dim not in dims]
            few = variable.isel(thin(variable, others, _MAX_COLUMNS)).compute()
            values = few.transpose(..., *dims).to_numpy().astype(float)
            total += np.mean(array_stats.ess(values, method="mean")) * variable.size
            weight += variable.size * values.shape[-2] * values.shape[-1]
    return total / weight if total > 0 else 1.0


def _parameters(posterior: xr.Dataset) -> list[tuple[Variable, tuple[str, ...]]]:
    try:
        dims = infer_sample_dims(posterior, None, "posterior")
    except InputError:
        return []
    return [
        (array.variable, dims)
        for array in posterior.data_vars.values()
        if set(dims) <= set(array.dims) and array.dtype.kind in "biuf" and array.size
    ]


def _few_draws(variable: Variable, dims: tuple[str, ...]) -> Array:
    """An evenly thinned (draw, scalar) table."""
    others = [str(dim) for dim in variable.dims if dim not in dims]
    few = thin(variable, dims, _RANK_DRAWS) | thin(variable, others, _MAX_COLUMNS)
    return np.asarray(as_cube(variable.isel(few), dims, others, "posterior"), float)[..., 0]


def _rank(parameters: list[tuple[Variable, tuple[str, ...]]], n_rows: int) -> int:
    """The number of directions in which the draws vary, so that copies and sums count once."""
    tables, n_scalars = [], 0
    for variable, dims in parameters:
        size = math.prod(length for dim, length in variable.sizes.items() if dim not in dims)
        table = _few_draws(variable, dims)
        table = table[:, np.isfinite(table).all(axis=0)]
        table = table[:, np.ptp(table, axis=0) > 0]
        table = (table - table.mean(axis=0)) / table.std(axis=0)
        # A value for each observation that varies in few directions is a function of the other
        # variables. If it is not a linear one, its curvature would count as parameters.
        per_row = size >= n_rows and len(parameters) > 1
        if not (per_row and 2 * _directions(table) < min(table.shape)):
            tables.append(table)
            n_scalars += size
    if not tables:
        return 0
    total = np.hstack(tables)
    rank = _directions(total)
    n_distinct = len(np.unique(np.square(total).sum(axis=1).round(9)))  # Draws may repeat.
    # A rank near the number of draws is only a lower bound.
    return n_scalars if rank and rank >= 0.9 * (n_distinct - 1) else rank


def _directions(table: Array) -> int:
    gram = table.T @ table if table.shape[1] < len(table) else table @ table.T
    return int((np.linalg.eigvalsh(gram / len(table)) > 1e-4).sum())
