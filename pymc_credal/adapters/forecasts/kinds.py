"""Which kind of forecast was passed: as stated, or as its values and the labels show."""

from typing import Any

import numpy as np
import pandas as pd
import xarray as xr

from pymc_credal.adapters.arguments import check_choice
from pymc_credal.adapters.forecasts.classes import LOGITS, ROUNDING, SUM_ERROR
from pymc_credal.adapters.forecasts.members import peek
from pymc_credal.adapters.forecasts.quantiles import AS_QUANTILES
from pymc_credal.adapters.forecasts.stored import Stored
from pymc_credal.errors import InputError

KINDS = ("classification", "regression", "interval", "quantile")


def stated_kind(kind: str | None, classes: Any, levels: Any) -> str | None:
    """The kind, if it is named, or if only one has use for the arguments."""
    if kind is not None:
        check_choice("kind", kind, KINDS)
    elif classes is not None or levels is not None:
        kind = "quantile" if classes is None else "classification"
    if classes is not None and kind in ("regression", "quantile"):
        raise InputError(f'classes has no meaning with kind="{kind}". Leave one out.')
    if levels is not None and kind != "quantile":
        raise InputError(f'levels has no meaning with kind="{kind}". Leave one out.')
    return kind


def kind_of_labels(labels: pd.Series) -> str | None:
    """The kind that the labels alone imply; whole numbers could be classes or counts."""
    if labels.dtype.kind not in "iuf":
        return "classification"
    return "regression" if (labels.dropna() % 1 != 0).any() else None


def infer_kind(array: xr.DataArray, labels: pd.Series, stored: Stored | None) -> str:
    kind = kind_of_labels(labels)
    if kind == "classification":
        return kind
    if stored is not None and stored.is_outcome:
        return "regression"
    rows = peek(array)
    values = rows[np.isfinite(rows)]
    unit = bool(((values >= -ROUNDING) & (values <= 1 + SUM_ERROR)).all())
    whole = bool((values % 1 == 0).all())
    sums = np.nansum(rows, axis=-1)
    constant = rows.ndim > 1 and sums.size > 1 and np.ptp(sums) <= 0.01 * abs(sums.flat[0]) > 0
    ask = 'If they are predictive draws of a number, pass kind="regression". ' + AS_QUANTILES
    if kind == "regression":
        if unit and constant and abs(sums.flat[0] - 1) < 0.01:
            raise InputError(
                f"probabilities sum to 1 over classes, but labels are not whole numbers. "
                f'Pass the classes that came true, with kind="classification". {ask}'
            )
        return kind
    if unit and (not whole or (sums == 1).all()):
        return "classification"
    draws = "draw" in array.dims
    if whole and (draws or not (unit or (sums == sums.flat[0]).all())):
        return "regression"
    if whole:
        raise InputError(
            "probabilities holds whole numbers, which could be votes or draws. If they are votes, "
            f'pass them as shares from 0 to 1, with kind="classification". {ask}'
        )
    raise InputError(
        f"probabilities run from {values.min():.3g} to {values.max():.3g}, and not from 0 to 1, "
        f"yet labels are whole numbers. {LOGITS} {ask}"
    )
