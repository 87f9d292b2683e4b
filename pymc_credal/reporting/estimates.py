"""A result's estimates as rows of a table."""

from typing import Any

import numpy as np
import xarray as xr

from pymc_credal.errors import InputError


def has_estimates(dataset: xr.Dataset) -> bool:
    return bool(dataset.sizes.get("estimate"))


def need_estimates(dataset: xr.Dataset, argument: str) -> None:
    if not has_estimates(dataset):
        raise InputError(
            f"{argument} has no estimates. They come from check_model on a fit with a posterior, "
            "against the data that it was fitted to; not from held-out data, prior draws, bare "
            "arrays or other tests."
        )


def untold(dataset: xr.Dataset) -> list[str]:
    """For each estimate, what its interval cannot allow for, and why."""
    width = dataset["estimate_robust_reason"].item()
    return [
        "; ".join(
            [f"width: {width}"] * bool(width)
            + [f"mending {number}: {one}" for number, one in enumerate(reasons, 1) if one]
        )
        for reasons in dataset["estimate_mended_reason"].values.T
    ]


def estimate_rows(dataset: xr.Dataset) -> list[dict[str, Any]]:
    need_estimates(dataset, 'kind="estimate" needs them, and this result')
    columns = {"estimate": dataset["estimate"].values}
    columns |= {name: dataset[f"estimate_{name}"].values for name in ("mean", "sd", "robust_sd")}
    moves = zip(dataset["estimate_mended"], dataset["estimate_mended_error"], strict=True)
    for number, (mended, error) in enumerate(moves, 1):
        if mended.notnull().any():
            columns |= {f"mended_{number}": mended.values, f"error_{number}": error.values}
    columns["lower"], columns["upper"] = dataset["estimate_interval"].values.T
    columns["most_influential"] = dataset["estimate_most_influential"].values
    if any(reasons := untold(dataset)):
        columns["untold"] = np.array(reasons)
    cells = zip(*(values.tolist() for values in columns.values()), strict=True)
    return [dict(zip(columns, row, strict=True)) for row in cells]
