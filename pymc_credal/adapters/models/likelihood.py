"""Pointwise log likelihoods, lined up with the observations and with other draws."""

from collections.abc import Sequence
from contextlib import suppress

import numpy as np
import pandas as pd
import xarray as xr

from pymc_credal.adapters.chunks import as_cube, thin
from pymc_credal.adapters.labels import Match, Variable, axes_of, broadcast_values, match
from pymc_credal.adapters.models.outcomes import Outcome, density_dims
from pymc_credal.adapters.models.pairing import Versions
from pymc_credal.adapters.models.sources import FittedModel
from pymc_credal.backend.records import Array
from pymc_credal.errors import InputError, listing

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
