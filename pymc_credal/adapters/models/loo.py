"""The PSIS weights that leave each observation out."""

from collections.abc import Sequence
from functools import partial

import numpy as np

from pymc_credal.adapters.chunks import as_cube, select_along, slabs
from pymc_credal.adapters.models.likelihood import draw_positions, pointwise_density
from pymc_credal.adapters.models.outcomes import Outcome
from pymc_credal.adapters.models.pairing import Versions
from pymc_credal.adapters.models.sources import FittedModel
from pymc_credal.adapters.posterior import relative_efficiency
from pymc_credal.adapters.psis import psis_weights
from pymc_credal.backend.parallel import is_dask
from pymc_credal.backend.records import Array, Chunked
from pymc_credal.errors import InputError, listing
from pymc_credal.limits import check_memory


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
        used, repeats = np.unique(_likelihood_draws(source, outcome, dims), return_inverse=True)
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


def _likelihood_draws(source: FittedModel, outcome: Outcome, dims: Sequence[str]) -> Array:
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
