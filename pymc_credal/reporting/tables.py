"""Results as tables."""

from collections.abc import Iterator, Mapping
from typing import Any, Literal

import numpy as np
import pandas as pd
import xarray as xr

from pymc_credal.adapters.arguments import check_choice
from pymc_credal.api.credal_set import CredalSet
from pymc_credal.errors import InputError
from pymc_credal.reporting.bounds import bounds_table, is_set_or_bounds
from pymc_credal.reporting.estimates import estimate_rows
from pymc_credal.results.result import CredalResult
from pymc_credal.results.schema import (
    compares_values,
    is_stacked,
    tests_each_vertex,
    tests_the_average,
)
from pymc_credal.results.words.shared import view_order
from pymc_credal.results.words.verdict import remarks

Shown = CredalResult | CredalSet | xr.Dataset | Mapping[Any, CredalResult | CredalSet | xr.Dataset]
Row = dict[str, Any]
LEVELS = ("result", "group", "vertex", "view", "node", "rank", "estimate")


def summary(
    result_or_dict: Shown,
    *,
    kind: Literal["tests", "finding", "estimate", "model", "vertex", "node", "view"] = "tests",
) -> pd.DataFrame:
    """Tabulate a result, a credal set or its bounds, or a dict of one of those kinds.

    Parameters
    ----------
    result_or_dict : CredalResult, CredalSet or Dataset of bounds, or a dict of them
        A dict's keys, and the groups of ``by=``, become levels of the index. A set gives the
        bounds on its means; with ``kind="vertex"``, each vertex's own value.
    kind : {"tests", "finding", "estimate", "model", "vertex", "node", "view"}
        ``"tests"``: a row for each test, with its p-value, its decision, whether that is
        conclusive, and the distance. For an ensemble, ``even_*`` are those of its average.
        ``"finding"``: each fault in words, the one that matters most first, with its size, the
        range that the model expects, and its mend's gain in elpd. After a pass, the nearest.
        ``"estimate"``: for `check_model`, each estimate's posterior mean and sd, the sd that holds
        if the model is wrong, where each mend would move it, and its credal interval.
        ``"node"``: for `check_nodes`, or `check_model` with ``model=``, each node's p-value, or
        why it was skipped.
        ``"vertex"``: each vertex's weight in the nearest mixture, and for a model its p-value
        alone; for inclusion and equality, each tested vertex's adjusted p-value and the vertex
        that weighs most in its nearest mixture.
        ``"model"``: that table for rival models or priors, with an index of that name.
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
    check_choice("kind", kind, (*ROWS, "model"))
    if kind == "model":
        table = summary(result_or_dict, kind="vertex")
        return table.rename_axis(["model" if n == "vertex" else n for n in table.index.names])
    named = named_results(result_or_dict, "result_or_dict")
    if not any(isinstance(one, CredalResult) for one in named.values()):
        tables = {name: bounds_table(one, kind) for name, one in named.items()}
        is_lone = is_set_or_bounds(result_or_dict)
        return tables.popitem()[1] if is_lone else pd.concat(tables, names=["result"])
    rows = []
    for name, result in named.items():
        if not isinstance(result, CredalResult):
            raise InputError(
                f"result_or_dict[{name!r}] is a credal set or its bounds, among results of tests. "
                "They have different columns, so summarise them apart."
            )
        for group, dataset in _parts(result, whole=kind != "tests"):
            rows += [{"result": name, **group, **row} for row in ROWS[kind](dataset)]
    table = pd.DataFrame(rows)
    index = [level for level in LEVELS if level in table]
    if isinstance(result_or_dict, CredalResult) and len(index) > 1:
        table, index = table.drop(columns="result"), index[1:]
    if "group" in table:
        table["group"] = pd.Series([row.get("group", "") for row in rows])
    for flag in {"reject", "even_reject", "unpinned"} & set(table):
        table[flag] = table[flag].astype("boolean" if table[flag].isna().any() else bool)
    if "adjusted_p_value" in table:
        adjusted = table.pop("adjusted_p_value")
        table.insert(table.columns.get_loc("p_value") + 1, adjusted.name, adjusted)
    return table.set_index(index)


def named_results(results: Any, argument: str) -> dict[Any, Any]:
    """A dict of results, sets and bounds. A lone one is named after what it is."""
    if isinstance(results, CredalResult):
        return {results.dataset.attrs["test"]: results}
    if is_set_or_bounds(results):
        return {"credal set": results}
    way_out = (
        "Pass what a test returned, a CredalSet or its bounds, or a dict of those by name; read a "
        "file with load_result."
    )
    if not isinstance(results, Mapping) or isinstance(results, xr.Dataset) or not results:
        is_empty = isinstance(results, dict)
        what = "empty" if is_empty else f"a {type(results).__name__}"
        raise InputError(f"{argument} is {what}. {way_out}")
    for name, result in results.items():
        if not (isinstance(result, CredalResult) or is_set_or_bounds(result)):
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
    if "by" in attrs:
        row["adjusted_p_value"] = float(dataset["adjusted_p_value"])
    row["alpha"] = attrs["alpha"]
    # A group that was not tested has no decision; False would read as a pass.
    row["reject"] = bool(dataset["reject"]) if dataset.get("testable", True) else None
    row["conclusive"] = bool(dataset["conclusive"])
    if tests_the_average(dataset):
        shown = [name for name in ("even_p_value", "even_adjusted_p_value") if name in dataset]
        row |= {name: float(dataset[name]) for name in shown}
        row["even_reject"] = bool(dataset["even_reject"])
    if attrs["tolerance"]:
        row["tolerance"] = attrs["tolerance"]
    if compares_values(dataset):
        lower, upper = dataset["distance_interval"].values
        row |= {"distance": float(dataset["distance"])}
        row |= {"distance_lower": lower, "distance_upper": upper}
    return [row | {"warning": bool(remarks(dataset, "warnings"))}]


def _vertex_rows(dataset: xr.Dataset) -> list[Row]:
    names, weights = dataset["vertex"].values, dataset["weights"].values
    columns: dict[str, Any]
    if tests_each_vertex(dataset):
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
        if compares_values(dataset):
            lower, upper = dataset["weight_interval"].values.T
            columns |= {"weight_lower": lower, "weight_upper": upper}
            columns["unpinned"] = dataset["weight_unpinned"].values
        if dataset.attrs["job"] != "samples" and dataset.attrs["method"] != "adaptive":
            columns["p_value"] = dataset["vertex_p_value"].values
        order = np.lexsort([-weights, sides != sides[0]])
    if dataset.attrs["job"] == "nodes":  # It tests each model alone, and no mixture.
        del columns["weight"]
    if dataset.attrs["test"] in ("equality", "plausibility"):
        columns["side"] = dataset["vertex_side"].sel(vertex=columns["vertex"]).values
    return [{key: np.asarray(v[i]).item() for key, v in columns.items()} for i in order]


def _view_rows(dataset: xr.Dataset) -> list[Row]:
    views, p_values, sizes = (dataset[n].values for n in ("view", "view_p_value", "view_statistic"))
    order = view_order(dataset)
    return [{"view": str(views[i]), "p_value": p_values[i], "statistic": sizes[i]} for i in order]


def _finding_rows(dataset: xr.Dataset) -> list[Row]:
    """If there is no finding: the views that reject, or else the one that came nearest."""
    if dataset.sizes["finding"]:
        names = ("text", "observed", "lower", "upper", "p_value", "gain")
        rows = list(
            zip(*(dataset[f"finding_{name}"].values.tolist() for name in names), strict=True)
        )
    else:
        views, alpha = _view_rows(dataset), dataset.attrs["alpha"]
        verb = "Seen in" if dataset["reject"] else "Not shown"
        seen = [view for view in views if view["p_value"] <= alpha] or views[:1]
        rows = [(f"{verb}: {v['view']}.", *[np.nan] * 3, v["p_value"], np.nan) for v in seen]
    columns = ("rank", "finding", "observed", "lower", "upper", "p_value", "gain")
    return [dict(zip(columns, (rank, *row), strict=True)) for rank, row in enumerate(rows, 1)]


def _node_rows(dataset: xr.Dataset) -> list[Row]:
    if not dataset.sizes.get("node"):
        raise InputError(
            f'kind="node" is for check_nodes, or for check_model on one fit with model=, and this '
            f"{dataset.attrs['test']} has no nodes."
        )
    columns = {name: dataset[f"node_{name}"].values for name in ("role", "p_value", "skipped")}
    order = np.argsort(columns["p_value"], kind="stable")
    columns["node"] = dataset["node"].values
    return [{key: np.asarray(v[i]).item() for key, v in columns.items()} for i in order]


ROWS = {
    "tests": _test_rows,
    "finding": _finding_rows,
    "estimate": estimate_rows,
    "vertex": _vertex_rows,
    "node": _node_rows,
    "view": _view_rows,
}
