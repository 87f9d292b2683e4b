"""What the verdict of one of the four tests adds to its findings."""

import xarray as xr

from pymc_credal.results.schema import tests_each_vertex
from pymc_credal.results.words.shared import (
    confidence,
    distance_line,
    mixture_lines,
    significant,
    view_lines,
    with_p_values,
)


def sample_lines(dataset: xr.Dataset) -> list[str]:
    lines = []
    if dataset["reject"]:
        lines += _outside_lines(dataset) + view_lines(dataset)
        lines += _column_lines(dataset) + _misfit_lines(dataset)
    return [*lines, *_nearest_lines(dataset), distance_line(dataset)]


def _outside_lines(dataset: xr.Dataset) -> list[str]:
    if not tests_each_vertex(dataset):
        return []
    outside = "outer" if dataset.attrs["test"] == "inclusion" else "other"
    names = significant(dataset["vertex_p_value"], dataset.attrs["alpha"])
    return [f"Outside the {outside} set: {names}."]


def _nearest_lines(dataset: xr.Dataset) -> list[str]:
    lines = [] if tests_each_vertex(dataset) else mixture_lines(dataset)
    if lines and dataset["reject"]:
        lines.append(
            "No mixture fits, so these weights only describe the nearest: they are no proportions."
        )
    return lines


def _misfit_lines(dataset: xr.Dataset) -> list[str]:
    lines = []
    if (percent := 100 * dataset["misfit_share"].item()) >= 1:
        whose = dataset["observation_source"].item()
        claim = {
            "specification": "of the sample fits no mixture",
            "plausibility": "of any mixture of one set fits no mixture of the other",
        }.get(dataset.attrs["test"], f'of vertex "{whose}" fits no mixture')
        lines.append(f"At least {int(percent)}% {claim} ({confidence(dataset)} confidence).")
    return lines


def _column_lines(dataset: xr.Dataset) -> list[str]:
    p_values = dataset["column_p_value"]
    if len(p_values) == 1 or p_values.isnull().all():
        return []
    is_named = p_values <= dataset.attrs["alpha"]
    if is_named.any():
        if dataset.attrs["tolerance"]:  # These p-values leave it aside.
            return []
        # A class variable has a column for each level, and is named once.
        named = p_values[is_named].assign_coords(column=dataset["column_variable"].values[is_named])
        named = named.sortby(named).drop_duplicates("column")
        rest = named[~named["column"].isin(dataset["finding"].values)]
        return [f"Also unexplained: {with_p_values(rest)}."] if len(rest) else []
    if dataset.sizes["finding"]:
        return ["Each column fits on its own, but their dependence does not."]
    return [
        "No column is at fault on its own: the difference lies in their dependence, or is too "
        "slight in each to be named."
    ]
