"""Which of a posterior's variables are estimated by default, and which are bounded."""

import math
import re
from collections.abc import Sequence

import numpy as np
import xarray as xr

from pymc_credal.adapters.chunks import as_cube
from pymc_credal.adapters.graph_columns import are_coefficients
from pymc_credal.adapters.models.sources import FittedModel
from pymc_credal.adapters.posterior import looks_multilevel
from pymc_credal.backend.estimates.records import IDENTITY, LOG, LOGIT, POSITIVE, SCALES
from pymc_credal.backend.estimates.widths import MIN_GROUPS
from pymc_credal.backend.records import Array

#: Samplers' unconstrained copies, and imputed data.
INTERNAL = re.compile(r".*(__|_unobserved)")
#: Without a model, only these are surely scales. Bambi's are such as "1|site_sigma".
SCALE = re.compile(r"sigma|sd|.*\|.*_sigma")
TRANSFORMS = {"log": LOG, "logodds": LOGIT}
LOPSIDED = 1.5  # the ratio of two tails, past which logs do not straighten a posterior
N_COMPARED = 400  # draws, in which a quantity is compared with the parameters
MAX_COMPARED = 100  # of those parameters
STRAIGHTER = 0.05  # what a line leaves of a quantity on its own scale, over what it leaves as it is


def default_names(source: FittedModel, dims: Sequence[str], n_rows: int, most: int) -> list[str]:
    """Whole variables with `most` values in all, but for the effects of rows and groups."""
    counts = _counts(source.posterior, dims)
    counts = {name: count for name, count in counts.items() if not INTERNAL.fullmatch(name)}
    long = [name for name, count in counts.items() if count >= MIN_GROUPS]
    scalars = [name for name, count in counts.items() if count == 1]
    effects = [
        name for name in long if counts[name] != n_rows and _are_effects(name, scalars, source)
    ]
    # What is computed from effects has their length, and what is computed for rows has theirs.
    lengths = {n_rows, *(counts[name] for name in effects)}
    chosen: list[str] = []
    for name in sorted(counts, key=counts.__getitem__):
        shape = [size for dim, size in source.posterior[name].sizes.items() if dim not in dims]
        is_long = name in long and not _are_coefficients(name, source)
        if name in effects or (is_long and lengths & {*shape, counts[name]}):
            continue
        if not chosen or sum(counts[one] for one in [*chosen, name]) <= most:
            chosen.append(name)
    return [name for name in counts if name in chosen]


def scales_of(
    names: Sequence[str], draws: Array, source: FittedModel, dims: Sequence[str]
) -> tuple[str, ...]:
    """For each column of (draw, estimate), which belongs to the variable of that name."""
    is_within = {LOG: draws.min(axis=0) > 0, LOGIT: (draws.min(axis=0) > 0) & (draws.max(0) < 1)}
    scales, parameters = [], None
    for place, name in enumerate(names):
        scale = _declared(name, source)
        if scale is None and is_within[LOG][place]:
            parameters = parameters or _parameters(source.posterior, dims)
            others = [table for key, table in parameters.items() if key != name]
            candidates = [key for key, flags in is_within.items() if flags[place]]
            scale = _straightest(draws[:N_COMPARED, place], others, candidates)
        scale = scale if scale in is_within and is_within[scale][place] else IDENTITY
        scales.append(POSITIVE if scale == LOG and _reaches_zero(draws[:, place]) else scale)
    return tuple(scales)


def _reaches_zero(draws: Array) -> bool:
    low, middle, high = np.quantile(np.log(draws), [0.025, 0.5, 0.975])
    return bool(middle - low > LOPSIDED * (high - middle))


def _counts(posterior: xr.Dataset, dims: Sequence[str]) -> dict[str, int]:
    return {
        str(name): math.prod(size for dim, size in array.sizes.items() if dim not in dims)
        for name, array in posterior.data_vars.items()
        if set(dims) <= set(array.dims) and array.dtype.kind in "biuf" and array.size
    }


def _free(name: str, source: FittedModel) -> object | None:
    rvs = () if source.model is None else source.model.graph.free_RVs
    return next((rv for rv in rvs if rv.name == name), None)


def _are_coefficients(name: str, source: FittedModel) -> bool:
    rv = _free(name, source)
    return rv is not None and are_coefficients(source.model and source.model.graph, rv)


def _are_effects(name: str, scalars: Sequence[str], source: FittedModel) -> bool:
    if "|" in name:  # Bambi's word for them
        return True
    if _free(name, source) is not None:
        return not _are_coefficients(name, source)
    return looks_multilevel(source.posterior[[name, *scalars[:MAX_COMPARED]]])


def _declared(name: str, source: FittedModel) -> str | None:
    if source.model is not None and (rv := _free(name, source)) is not None:
        transform = source.model.graph.rvs_to_transforms.get(rv)
        return TRANSFORMS.get(getattr(transform, "name", ""), IDENTITY)
    return LOG if SCALE.fullmatch(name) else None


def _parameters(posterior: xr.Dataset, dims: Sequence[str]) -> dict[str, Array]:
    """The first draws of the shortest variables, each (draw, value)."""
    counts, tables = _counts(posterior, dims), {}
    room = min(MAX_COMPARED, math.prod(posterior.sizes[dim] for dim in dims) // 4)
    for name in sorted(counts, key=counts.__getitem__):
        if (room := room - counts[name]) < 0:
            break
        cube = as_cube(posterior[name].variable, dims, [], "posterior")
        if np.isfinite(table := np.asarray(cube[:N_COMPARED, 0], float)).all():
            tables[name] = table
    return tables


def _straightest(draws: Array, others: Sequence[Array], candidates: Sequence[str]) -> str:
    """A ratio such as exp(b) is exactly a line in the parameters on its own scale."""
    if not others:
        return IDENTITY
    design = np.hstack(others)
    design = (design - design.mean(axis=0)) / (design.std(axis=0) + 1e-300)
    values = np.column_stack([draws, *(SCALES[name][0](draws) for name in candidates)])
    values = (values - values.mean(axis=0)) / (values.std(axis=0) + 1e-300)
    left = (values - design @ np.linalg.lstsq(design, values)[0]).std(axis=0)
    best = int(left[1:].argmin())
    return candidates[best] if left[1 + best] < STRAIGHTER * left[0] - 1e-9 else IDENTITY
