"""Where what Bambi stores cannot be taken at its word."""

import numpy as np
import pandas as pd
import xarray as xr

from pymc_credal.adapters import bambi_models
from pymc_credal.adapters.containers import categorical_dtype
from pymc_credal.adapters.fits import library_of
from pymc_credal.adapters.models.sources import FittedModel
from pymc_credal.errors import InputError, listing


def refuse_unread_responses(source: FittedModel, names: list[str]) -> None:
    """Bambi names a response after its term, which shows what `Model.predict` has ignored."""
    for name in names if not source.is_redrawn else ():
        by_bambi = library_of({"draws": source.draws}) == "bambi"
        if name.startswith("weighted(") and (
            source.model is None or source.model.table_rows is None
        ):
            cause = "has weights, but the fit does not hold them"
        elif name.startswith("truncated(") and by_bambi:
            cause = "is truncated, but Bambi's draws of it are not"
        else:
            continue
        raise InputError(
            f'"{name}" {cause}. Pass the Bambi model with model=, and check the fitted rows.'
        )


def as_bambi_codes(data: xr.DataArray, source: FittedModel, name: str, what: str) -> xr.DataArray:
    """Labels as categories in the order of the model's codes, which need not be their own."""
    if bambi_models.OBS_DIM not in source.draws.dims:
        return data
    dtype, known = categorical_dtype(data), data.notnull().to_numpy()
    values = data.to_numpy()
    is_labels = dtype is not None or pd.api.types.infer_dtype(values[known]) == "string"
    seen = set(map(str, values[known]))
    codes = _codes(source, name)
    if codes is None:
        if (
            is_labels
            and len(seen if dtype is None else dtype.categories) <= 2
            and source.model is None
        ):
            raise InputError(
                f"{what} has the labels {listing(sorted(seen))}, and the fit does not say which "
                "of them Bambi drew as 1; by default it is the first. Pass the Bambi model with "
                f"model=, or pass {what} == the label that it models."
            )
        return data
    if unknown := seen - set(codes):
        if is_labels:
            raise InputError(
                f"{what} has {listing(sorted(unknown), 5)}, but the model's response has the "
                f"labels {listing(codes)}. Use those."
            )
        return data  # numbers, which are the codes themselves
    levels = [
        " or ".join(label for label in codes if codes[label] == code)
        for code in range(max(codes.values()) + 1)
    ]
    named = np.full(values.shape, None, object)
    named[known] = [levels[codes[str(value)]] for value in values[known]]
    # The dtype rides in the attributes, as it does for a Series.
    return data.copy(data=named).assign_attrs(dtype=pd.CategoricalDtype(levels))


def _codes(source: FittedModel, name: str) -> dict[str, int] | None:
    if source.model is not None and source.model.bambi is not None:
        return bambi_models.response_codes(source.model.bambi)
    # The chances of several classes are labelled in the order of their codes.
    levels = source.posterior.indexes.get(f"{name}_dim")
    return None if levels is None else {str(level): code for code, level in enumerate(levels)}
