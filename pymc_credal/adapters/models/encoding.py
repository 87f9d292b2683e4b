"""Outcomes as numbers: checked, and with classes coded alike in the data and the draws."""

import math
from collections.abc import Callable, Sequence

import numpy as np
import pandas as pd

from pymc_credal.adapters.chunks import every_few, slabs
from pymc_credal.adapters.labels import digits_out_of_order
from pymc_credal.adapters.missing import finite_mask, first_nonfinite
from pymc_credal.adapters.models.pairing import SharedVariable
from pymc_credal.adapters.precision import check_digits, same_values
from pymc_credal.adapters.ties import PROBE_CELLS, SINGLE, tie
from pymc_credal.backend.parallel import is_dask
from pymc_credal.backend.records import Array, Chunked
from pymc_credal.errors import InputError, listing
from pymc_credal.limits import MAX_CATEGORIES, check_limit

Levels = tuple[str, ...] | None


def _is_text(values: Chunked) -> bool:
    if values.dtype.kind == "O":
        return isinstance(np.asarray(values[(slice(1),) * values.ndim]).item(), str | bytes)
    return values.dtype.kind in "UST"


def encode_data(
    variable: SharedVariable, columns: Array, names: Sequence[str]
) -> tuple[Array, Levels]:
    """The data as floats (observation, column), NaN where missing, and their levels if any."""
    data, levels = variable.data[:, columns], None
    draws = [outcome.draws for outcome, _ in variable.versions]
    known = ~pd.isna(data)
    categories = variable.categories
    if any(map(_is_text, draws)):
        drawn = {str(x) for array in draws for x in np.unique(array.to_numpy().astype(str))}
        present = set(map(str, np.unique(data[known].astype(str))))
        if not all(map(_is_text, draws)) or (present and not present & drawn):
            raise InputError(
                f'"{variable.name}" is text in some draws ({listing(sorted(drawn), 5)}), but not '
                "the same text in the data and in every model. Use one set of labels throughout."
            )
        levels = tuple(sorted(drawn | present))
    elif categories is not None and categories.dtype.kind not in "iufb":
        levels = tuple(map(str, categories))  # The draws are then its codes.
    table = np.full(data.shape, np.nan)
    if levels is not None:
        check_limit(
            len(levels), MAX_CATEGORIES, f'Categories of "{variable.name}"', "Merge rare ones."
        )
        table[known] = pd.Index(levels).get_indexer(data[known].astype(str))
        return table, levels
    for column, name in enumerate(names):
        values = data[known[:, column], column]
        kind = pd.api.types.infer_dtype(values) if values.dtype == object else values.dtype.kind
        numbers = ("integer", "floating", "mixed-integer-float", "boolean", "decimal", "empty")
        if kind not in (*"biuf", *numbers):
            raise InputError(
                f'The data for "{name}" are not real numbers ({listing(values[:3])}), but the '
                "draws are. Convert them; for classes, pass a pandas Categorical whose codes are "
                "the values drawn."
            )
        check_digits(values, f'The data for "{name}"')
        table[known[:, column], column] = values
    return table, None


def encode_draws(cube: Chunked, levels: Levels, variable: SharedVariable) -> Chunked:
    """Draws with a real or boolean dtype; numeric ones are not copied."""
    if levels is not None and _is_text(cube):
        texts = np.asarray(cube).astype(str)
        return pd.Index(levels).get_indexer(texts.ravel()).reshape(texts.shape)
    if cube.dtype.kind not in "biuf":
        try:
            if cube.dtype.kind != "O":
                raise TypeError(cube.dtype)
            cube = cube.astype(np.float64)
        except (TypeError, ValueError) as error:
            raise InputError(
                f'The draws of "{variable.name}" have dtype {cube.dtype}. Convert them to real '
                "numbers, or to text for classes."
            ) from error
    if variable.categories is not None:
        _check_coding(cube, variable.categories, variable.name)
    return cube


def _check_coding(cube: Chunked, categories: pd.Index, name: str) -> None:
    """Refuse draws that could be either a categorical's values or its codes, or are neither."""
    count = len(categories)
    start = f'The data for "{name}" have the categories {listing(categories)}'
    if categories.dtype.kind in "iufb" and np.array_equal(categories, np.arange(count)):
        return
    codes = _everywhere(cube, lambda x: (x >= 0) & (x < count) & (x % 1 == 0))
    if categories.dtype.kind in "iufb":
        near = categories.to_numpy(cube.dtype if cube.dtype.kind == "f" else None)
        if codes or not _everywhere(cube, lambda x: np.isin(x, near)):
            raise InputError(
                f"{start}, and the draws could be their codes from 0. Pass the data's .cat.codes "
                "if they are, and .astype(float) if the draws are on the data's own scale."
            )
    elif not codes:
        raise InputError(
            f"{start}, but the draws are not all codes from 0 to {count - 1}. Pass the data as "
            "numbers, coded as in the model."
        )
    elif digits_out_of_order(categories):
        raise InputError(
            f"{start}, which are numbers sorted as text, so their codes are in doubt. Pass the "
            "data as numbers, coded as in the model."
        )


def check_draws(
    cube: Chunked,
    data: Array,
    title: str,
    outcomes: Sequence[str],
    labels: Array,
    warnings: list[str],
) -> Array:
    """Refuse draws that are not finite, or only repeat the data. Return a few of them."""
    step = math.ceil(16 * data.size / PROBE_CELLS)
    probe = every_few(cube[:, ::step], max(PROBE_CELLS // data[::step].size, 16))
    if is_dask(cube):
        import dask

        finite, probe = dask.compute(np.isfinite(cube).all(axis=(1, 2)), probe)  # in one pass
    else:
        finite = finite_mask(cube)
    if not finite.all():
        where = first_nonfinite(cube, finite)
        raise InputError(
            f'"{outcomes[where[2]]}" in {title} is NaN, infinite or masked, first in draw '
            f"{where[0]} of observation {labels[where[1]]}. Dropping such draws would change the "
            "model, so mend it, or leave these observations out with coords=."
        )
    equals_data = all(same_values(draw, data[::step]) for draw in probe) and _everywhere(
        cube, lambda part: np.isclose(part, data, rtol=SINGLE, atol=0)
    )
    if equals_data and (count := len(np.unique(data))) > 1:
        message = (
            f"Every draw in {title} equals the data, so no test could fail. NumPyro's Predictive "
            "does this when the model is given its observations: call it with y=None."
        )
        if count > 2:  # A binary outcome may really be predicted without fault.
            raise InputError(message)
        warnings.append(message)
    return np.asarray(probe)


def _everywhere(cube: Chunked, holds: Callable[[Chunked], Chunked]) -> bool:
    parts = [cube] if is_dask(cube) else (cube[s] for s in slabs(len(cube), cube[:1].nbytes))
    return all(holds(part).all() for part in parts)


def with_ties(
    table: Array, variables: Sequence[SharedVariable], draws: list[Chunked], probes: list[Array]
) -> tuple[Array, list[Chunked]]:
    """The data and every model's draws, equal wherever they differ only by rounding."""
    dtype, *others = {variable.data.dtype for variable in variables}
    data = table.astype(dtype) if dtype.kind == "f" and not others else table
    data, *draws = tie([data, *draws], [every_few(data, 8 * PROBE_CELLS), *probes], known=data)
    return data.astype(np.float64), draws
