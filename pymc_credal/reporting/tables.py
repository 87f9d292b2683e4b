"""Results as tables."""

from collections.abc import Iterator, Mapping
from typing import Any, Literal

import numpy as np
import pandas as pd
import xarray as xr

from pymc_credal.adapters.arguments import check_choice
from pymc_credal.errors import InputError
from pymc_credal.results.result import CredalResult
from pymc_credal.results.schema import is_stacked
from pymc_credal.results.text import remarks, view_order

Results = CredalResult | Mapping[Any, CredalResult]
Row = dict[str, Any]
LEVELS = ("result", "group", "vertex", "view")


def summary(
    result_or_dict: Results, *, kind: Literal["tests", "vertex", "view"] = "tests"
) -> pd.DataFrame:
    """Tabulate one result, or a dict of them.

    Parameters
    ----------
    result_or_dict : CredalResult or dict of them
        A dict's keys, and the groups of ``by=``, become levels of the index.
    kind : {"tests", "vertex", "view"}
        ``"tests"``: a row for each test, with its p-value, decision and distance.
        ``"vertex"``: each vertex's weight in the nearest mixture, and for a model its p-value
        alone; for inclusion and equality, each tested vertex's adjusted p-value and the vertex
        that weighs most in its nearest mixture.
        ``"view"``: each view's p-value, adjusted over the views, the smallest first.

    Returns
    -------
    pandas.DataFrame
        Not rounded. P-values are not adjusted over the results of a dict.

    Examples
    --------
    >>> import pymc_credal as pc
    >>> result = pc.specification_test([2] * 20, {"ones": [1] * 20}, random_seed=1)
    >>> pc.summary({"twos": result}).loc["twos", ["p_value", "reject"]].tolist()
    [np.float64(0.001), np.True_]
    """
    check_choice("kind", kind, tuple(ROWS))
    named = named_results(result_or_dict, "result_or_dict")
    rows = []
    for name, result in named.items():
        for group, dataset in _parts(result, whole=kind != "tests"):
            rows += [{"result": name, **group, **row} for row in ROWS[kind](dataset)]
    table = pd.DataFrame(rows)
    index = [level for level in LEVELS if level in table]
    if isinstance(result_or_dict, CredalResult) and len(index) > 1:
        table, index = table.drop(columns="result"), index[1:]
    if "group" in table:
        table["group"] = pd.Series([row.get("group", "") for row in rows])
    for flag in {"reject", "unpinned"} & set(table):
        table[flag] = table[flag].astype("boolean" if table[flag].isna().any() else bool)
    if "adjusted_p_value" in table:
        adjusted = table.pop("adjusted_p_value")
        table.insert(table.columns.get_loc("p_value") + 1, adjusted.name, adjusted)
    return table.set_index(index)


def named_results(results: Any, argument: str) -> dict[Any, CredalResult]:
    """A dict of results. A lone one is named after its test."""
    if isinstance(results, CredalResult):
        return {results.dataset.attrs["test"]: results}
    way_out = "Pass what a test returned, or a dict of those by name; read a file with load_result."
    if not isinstance(results, Mapping) or not results:
        what = "empty" if isinstance(results, Mapping) else f"a {type(results).__name__}"
        raise InputError(f"{argument} is {what}. {way_out}")
    for name, result in results.items():
        if not isinstance(result, CredalResult):
            raise InputError(f"{argument}[{name!r}] is a {type(result).__name__}. {way_out}")
    return dict(results)


def _parts(result: CredalResult, whole: bool) -> Iterator[tuple[Row, xr.Dataset]]:
    """Each test in a result. Groups too small to test have no `whole` part."""
    dataset, by = result.dataset, result.dataset.attrs.get("by")
    if not is_stacked(dataset):
        yield ({} if by is None else {"group": dataset[by].item()}), dataset
        return
    for index, label in enumerate(dataset[by].values.tolist()):
        if not whole:
            yield {"group": label}, dataset.isel({by: index})
        elif dataset["testable"].values[index]:
            yield {"group": label}, result.sel(label).dataset


def _test_rows(dataset: xr.Dataset) -> list[Row]:
    attrs = dataset.attrs
    row = {"test": attrs["test"], "method": attrs["method"], "p_value": float(dataset["p_value"])}
    if "adjusted_p_value" in dataset:
        row["adjusted_p_value"] = float(dataset["adjusted_p_value"])
    row["alpha"] = attrs["alpha"]
    # A group that was not tested has no decision; False would read as a pass.
    row["reject"] = bool(dataset["reject"]) if dataset.get("testable", True) else None
    if attrs["tolerance"]:
        row["tolerance"] = attrs["tolerance"]
    if "distance" in dataset:
        lower, upper = dataset["distance_interval"].values
        row |= {"distance": float(dataset["distance"])}
        row |= {"distance_lower": lower, "distance_upper": upper}
    return [row | {"warning": bool(remarks(dataset, "warnings"))}]


def _vertex_rows(dataset: xr.Dataset) -> list[Row]:
    names, weights = dataset["vertex"].values, dataset["weights"].values
    columns: dict[str, Any]
    if "tested_vertex" in dataset.dims:
        columns = {
            "vertex": dataset["tested_vertex"].values,
            "p_value": dataset["vertex_p_value"].values,
            "nearest": names[np.nanargmax(weights, axis=1)],
            "nearest_weight": np.nanmax(weights, axis=1),
        }
        order = np.argsort(columns["p_value"], kind="stable")
    else:
        sides = dataset["vertex_side"].values
        columns = {"vertex": names, "weight": weights}
        if "weight_interval" in dataset:
            lower, upper = dataset["weight_interval"].values.T
            columns |= {"weight_lower": lower, "weight_upper": upper}
            columns["unpinned"] = dataset["weight_unpinned"].values
        if "vertex_p_value" in dataset:
            columns["p_value"] = dataset["vertex_p_value"].values
        order = np.lexsort([-weights, sides != sides[0]])
    if dataset.attrs["test"] in ("equality", "plausibility"):
        columns["side"] = dataset["vertex_side"].sel(vertex=columns["vertex"]).values
    return [{key: np.asarray(v[i]).item() for key, v in columns.items()} for i in order]


def _view_rows(dataset: xr.Dataset) -> list[Row]:
    views, p_values, sizes = (dataset[n].values for n in ("view", "view_p_value", "view_statistic"))
    order = view_order(dataset)
    return [{"view": str(views[i]), "p_value": p_values[i], "statistic": sizes[i]} for i in order]


ROWS = {"tests": _test_rows, "vertex": _vertex_rows, "view": _view_rows}
