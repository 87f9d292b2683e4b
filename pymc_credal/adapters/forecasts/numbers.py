"""Forecasts of numbers that come as means and sds, or as one value from each member."""

from collections.abc import Mapping
from numbers import Real
from typing import Any

import numpy as np
import pandas as pd
import xarray as xr

from pymc_credal.adapters.containers import is_named_collection, labelled, named_parts, standard
from pymc_credal.adapters.forecasts.members import DRAW_DIMS, case_axis, from_members
from pymc_credal.adapters.labels import Dimension, axes_of, broadcast_values, match, sizes
from pymc_credal.errors import InputError
from pymc_credal.limits import MIN_DRAWS, MIN_POINTS, check_memory

MEANS = {"mean", "means", "mu", "loc"}
SDS = {"sd", "sds", "std", "stds", "stddev", "sigma", "scale"}
VARIANCES = {"var", "vars", "variance", "variances"}
N_DRAWS = 1_000  # in all, but no fewer than this for each member:
MIN_EACH = 200
AS_NORMAL = (
    'For means and standard deviations, pass {"mean": ..., "sd": ...}, each shaped (case,) or '
    "(case, member)."
)
AS_DRAWS = "Each case has {} values and no draws, so those were read as the draws of one forecast."


def normal_draws(probabilities: Any, rng: np.random.Generator) -> Any:
    """Draws for {"mean": ..., "sd": ...}, or for a dict or list of such members; else None."""
    if (parts := _parameters(probabilities)) is not None:
        return _draw(*parts, 1, rng)
    members = (
        dict(enumerate(probabilities)) if isinstance(probabilities, list | tuple) else probabilities
    )
    if not is_named_collection(members) or not members:
        return None
    found = []
    for member in members.values():
        if (parts := _parameters(member)) is None:
            return None
        found.append(parts)
    return {name: _draw(*own, len(found), rng) for name, own in zip(members, found, strict=True)}


def _parameters(obj: Any) -> tuple[Any, Any, bool] | None:
    """The means, the spreads, and whether those are variances."""
    obj = standard(obj, "probabilities") if hasattr(type(obj), "columns") else obj
    names = list(obj) if isinstance(obj, Mapping | pd.DataFrame) else []
    lower = [str(name).lower() for name in names]
    if len(lower) != 2 or not (MEANS & {*lower} and (SDS | VARIANCES) & {*lower}):
        return None
    parts = {name.lower(): part for name, part in (named_parts(obj, "probabilities") or {}).items()}
    (mean,), (spread,) = MEANS & {*parts}, {*parts} - MEANS
    return parts[mean], parts[spread], spread in VARIANCES


def _draw(
    means: Any, spreads: Any, are_variances: bool, n_members: int, rng: np.random.Generator
) -> xr.DataArray:
    what = "The means in probabilities", "The spreads in probabilities"
    centre = labelled(means, what[0])
    if not isinstance(spreads, Real):
        array, axes = labelled(spreads, what[1]), axes_of(centre)
        paired = match(axes_of(array), axes, what[1], "the means", [], partial=True)
        spreads = broadcast_values(paired.apply(array.variable), sizes(axes))
    values = np.stack(np.broadcast_arrays(centre.to_numpy(), spreads))
    if values.dtype.kind not in "iuf" or not (np.isfinite(values).all() and values[1].min() > 0):
        raise InputError(
            "probabilities must have finite means, and spreads above 0. Mend or drop the others; "
            "for a log variance, pass its exponential."
        )
    if centre.ndim > 2 or set(centre.dims) & set(DRAW_DIMS):
        raise InputError(f"{what[0]} have the shape {centre.shape}, or draws. {AS_NORMAL}")
    count = max(N_DRAWS // (n_members * (min(centre.shape) if centre.ndim == 2 else 1)), MIN_EACH)
    check_memory(16 * count * centre.size, "Drawing from the normal forecasts", "Pass fewer cases.")
    scale = np.sqrt(values[1]) if are_variances else values[1]
    draws = rng.normal(values[0][..., None], scale[..., None], (*centre.shape, count))
    return centre.expand_dims(draw=count, axis=-1).copy(data=draws)


def refuse_few_draws(count: int) -> None:
    """Two values for each member are most often its mean and its standard deviation."""
    if count < MIN_DRAWS:
        raise InputError(
            f"probabilities has {count} draws of each member, and needs at least {MIN_DRAWS}. "
            f"Draw more, or pool them as (case, draw). {AS_NORMAL}"
        )


def values_as_draws(
    arrays: Mapping[str, xr.DataArray], several: bool, truth: Dimension, warnings: list[str]
) -> xr.DataArray | None:
    """(case, draw), if each case has a row of values that are not called draws, or too few."""
    first = next(iter(arrays.values()))
    if several and all(array.ndim == 1 for array in arrays.values()):
        values = from_members(arrays, truth, None, warnings).values[:, :, 0]
        lead = next((array for array in arrays.values() if axes_of(array)[0].indexed), first)
        table = lead.expand_dims(draw=values.shape[1], axis=1).copy(data=values)
    elif several:
        return None
    else:
        case = case_axis(first, truth, (), "probabilities")
        rest = axes_of(first, [case.name])
        if len(rest) > 1:
            return None
        if rest and len(rest[0]) >= MIN_DRAWS and rest[0].name in DRAW_DIMS:
            return None
        along = [name for name, coord in first.coords.items() if coord.dims != (case.name,)]
        table = first.drop_vars(along).transpose(case.name, ...)
        table = table.rename({rest[0].name: "draw"}) if rest else table.expand_dims(draw=1, axis=1)
    if table.shape[1] < MIN_POINTS:
        raise InputError(
            f"probabilities has {table.shape[1]} value(s) for each case, which show no spread to "
            f"test. Pass at least {MIN_POINTS} draws or members. {AS_NORMAL} For quantiles, pass "
            'kind="quantile" and levels=.'
        )
    return table
