"""Whether a fit's chains agree: rank-normalised split R-hat (Vehtari et al., 2021)."""

import math
from collections.abc import Mapping
from contextlib import suppress
from typing import Any

import numpy as np
import xarray as xr
from scipy.special import ndtri

from pymc_credal.adapters.chunks import thin
from pymc_credal.adapters.selection import coords_items, select_coords
from pymc_credal.backend.records import Array
from pymc_credal.backend.scores import mid_ranks
from pymc_credal.errors import InputError

MAX_SCALARS = 256  # keeps the cost to a fraction of a second
MAX_DRAWS = 1_000  # of each chain; thinning leaves differences between chains as they are


def r_hat_limit(n_draws: int) -> float:
    """ArviZ's 1.01, for chains of the usual 1,000 draws.

    The noise of R-hat grows as 1 / draws, and at 200 most sound fits have a scalar above 1.01.
    Shorter chains therefore get up to 1.05.
    """
    return min(max(1 + 10 / n_draws, 1.01), 1.05)


def convergence_doubts(
    groups: Mapping[str, xr.Dataset], what: str, coords: Any = None
) -> list[str]:
    """A warning if R-hat is high for any of the posterior's scalars that are read."""
    posterior = groups.get("posterior", xr.Dataset())
    with suppress(InputError):  # Without these labels, the posterior is judged whole.
        chosen = {dim: labels for dim, labels in coords_items(coords) if dim in ("chain", "draw")}
        posterior = select_coords(posterior, chosen, what)
    if "chain" in posterior.xindexes and posterior["chain"].dims != ("chain",):
        with suppress(ValueError):  # as arviz.extract stacks them; resampled draws repeat
            posterior = posterior.unstack(posterior["chain"].dims)
    if posterior.sizes.get("chain", 1) < 2 or posterior.sizes.get("draw", 0) < 4:
        return []
    names, draws = _some_scalars(posterior)
    found = r_hat(np.concatenate(draws)) if names else np.ones(1)
    # To two decimals, as arviz.summary shows it.
    if round(found.max(), 2) <= (limit := round(r_hat_limit(posterior.sizes["draw"]), 2)):
        return []
    return [
        f"The chains of {what} have not converged: R-hat is {found.max():.2f} for "
        f'"{names[found.argmax()]}", above {limit:.2f}. The result may reflect the sampler and not '
        "the model. Sample for longer, or reparameterise."
    ]


def _some_scalars(posterior: xr.Dataset) -> tuple[list[str], list[Array]]:
    """Each scalar's variable, and (scalar, chain, draw) arrays. Small variables come first."""
    variables = [
        (str(name), variable)
        for name, variable in posterior.data_vars.variables.items()
        if {"chain", "draw"} <= set(variable.dims)
        and variable.dtype.kind in "biuf"
        and variable.size
    ]
    variables = sorted(variables, key=lambda item: item[1].size)[:MAX_SCALARS]
    names: list[str] = []
    draws = []
    for done, (name, variable) in enumerate(variables):
        share = (MAX_SCALARS - len(names)) // (len(variables) - done)
        others = [str(dim) for dim in variable.dims if dim not in ("chain", "draw")]
        few = variable.isel(thin(variable, others, share) | thin(variable, ["draw"], MAX_DRAWS))
        values = few.to_numpy().transpose(few.get_axis_num([*others, "chain", "draw"]))
        draws.append(values.reshape(math.prod(values.shape[:-2]), *values.shape[-2:]))
        names += [name] * len(draws[-1])
    return names, draws


def r_hat(draws: Array) -> Array:
    """For (scalar, chain, draw), what `arviz.rhat` gives one scalar at a time; 1 for a constant."""
    half = draws.shape[2] // 2
    halves = np.concatenate([draws[..., :half], draws[..., -half:]], axis=1, dtype=np.float64)
    pooled = halves.reshape(len(draws), -1)
    with np.errstate(all="ignore"):
        folded = np.abs(pooled - np.median(pooled, axis=1, keepdims=True))
        scores = np.reshape([_normal_scores(row) for row in (*pooled, *folded)], (2, *halves.shape))
        between = scores.mean(axis=3).var(axis=2, ddof=1)
        within = scores.var(axis=3, ddof=1).mean(axis=2)
        found = np.sqrt(between / within + 1 - 1 / half)
    unknown = np.isnan(found) | np.isnan(pooled).any(axis=1)
    return np.asarray(np.where(unknown, 1, found).max(axis=0))


def _normal_scores(values: Array) -> Array:
    """Blom's scores of the average ranks."""
    count = len(values)
    return np.asarray(ndtri((count * mid_ranks(values) + 1 / 8) / (count + 1 / 4)))
