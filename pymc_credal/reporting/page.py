"""One self-contained HTML page of results."""

import base64
import io
import json
import os
from collections.abc import Callable, Iterator
from html import escape
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
import xarray as xr

from pymc_credal.api.credal_set import CredalSet
from pymc_credal.errors import listing
from pymc_credal.reporting.bounds import as_bounds, quantity_of
from pymc_credal.reporting.plots.bounds import plot_bounds
from pymc_credal.reporting.plots.calibration import plot_calibration
from pymc_credal.reporting.plots.credal import plot_credal
from pymc_credal.reporting.plots.hulls import models_coincide, plot_hulls
from pymc_credal.reporting.plots.nodes import plot_nodes
from pymc_credal.reporting.plots.null import plot_null
from pymc_credal.reporting.plots.weights import plot_weights
from pymc_credal.reporting.plots.witness import plot_witness
from pymc_credal.reporting.tables import Shown, named_results, summary
from pymc_credal.results import storage
from pymc_credal.results.result import CredalResult
from pymc_credal.results.schema import KINDS, compares_values, is_stacked, spoken
from pymc_credal.results.words.verdict import verdict_html

MAX_ROWS = 200
MAX_LEADING = 12  # vertices in the table under a verdict
NOTABLE = 0.5  # a view with a larger p-value tells a reader nothing
MAX_GROUPS = 3  # that are plotted
DPI = 130
HEAD = """<!doctype html>
<html lang="en"><head><meta charset="utf-8">
<meta name="viewport" content="width=device-width, initial-scale=1">
<meta http-equiv="Content-Security-Policy"
 content="default-src 'none'; img-src data:; style-src 'unsafe-inline'">
<title>Credal tests</title>
<style>
body { font: 15px/1.5 system-ui, sans-serif; color: #222; background: #fff; max-width: 68em;
  margin: 2em auto; padding: 0 1em; overflow-wrap: anywhere }
h2 { border-top: 1px solid #ccc; margin-top: 2em; padding-top: 1em }
table { border-collapse: collapse; margin: .5em 0; font-size: 14px }
th, td { border-bottom: 1px solid #ddd; padding: .2em .7em; text-align: left;
  overflow-wrap: break-word; max-width: 40em }
figure { margin: 1.5em 0; break-inside: avoid }
figcaption, summary { font-weight: 600; margin: .5em 0 }
img { max-width: 100% }
.wide { overflow-x: auto }
</style></head><body><h1>Credal tests</h1>
"""


def report(results: Shown, path: str | os.PathLike[str]) -> Path:
    """Write one HTML page: all verdicts and findings, then the figures, then the details.

    The page has no scripts and loads nothing. Its plots show individual observations.

    Parameters
    ----------
    results : CredalResult, CredalSet or Dataset of bounds, or a dict of them
        With ``by=``, the three groups with the smallest p-values are plotted.
    path : str or path
        The file to make, or an earlier page to replace. A failed write leaves that one whole.

    Returns
    -------
    pathlib.Path
        The page's absolute path.

    Examples
    --------
    >>> import tempfile, pymc_credal as pc
    >>> result = pc.specification_test([2] * 20, {"ones": [1] * 20}, random_seed=1)
    >>> with tempfile.TemporaryDirectory() as folder:
    ...     pc.report({"twos": result}, f"{folder}/report.html").name
    'report.html'
    """
    named, target = named_results(results, "results"), storage.destination(path)
    parts, tests = [HEAD], {k: v for k, v in named.items() if isinstance(v, CredalResult)}
    if len(tests) > 1:
        parts.append(_table(summary(tests)[["test", "p_value", "reject", "conclusive"]]))
        parts.append("<p>The p-values are not adjusted for there being several results.</p>")
    for heading, write in ("", _answer), ("Figures", _all_figures), ("Details", _details):
        parts += ["<section>", f"<h2>{heading}</h2>" * bool(heading)]
        for name, shown in named.items():
            parts += [f"<h3>{escape(str(name))}</h3>" * isinstance(results, dict), *write(shown)]
        parts.append("</section>")
    with storage.replacing(path) as scratch:
        scratch.write_text("\n".join([*parts, "</body></html>\n"]), "utf-8", "backslashreplace")
    return target


def _answer(shown: Any) -> Iterator[str]:
    if not isinstance(shown, CredalResult):
        yield f"<p>Lower and upper {quantity_of(as_bounds(shown))}, over all mixtures:</p>"
        yield _table(summary(shown))
        return
    yield verdict_html(shown.dataset, in_full=True)
    if shown.dataset.sizes["vertex"] > 1 and not is_stacked(shown.dataset):
        yield _table(
            summary(shown, kind="vertex").drop(columns="unpinned", errors="ignore"), MAX_LEADING
        )


def _all_figures(shown: Any) -> Iterator[str]:
    if not isinstance(shown, CredalResult):
        yield _figure(plot_bounds, shown, "Bounds")
        if isinstance(shown, CredalSet):
            yield _figure(plot_credal, shown, "Cumulative distributions")
    elif is_stacked(dataset := shown.dataset):
        by, tested = dataset.attrs["by"], np.count_nonzero(dataset["testable"])
        order = np.argsort(dataset["p_value"].values, kind="stable")[: min(tested, MAX_GROUPS)]
        if tested > MAX_GROUPS:
            yield f"<p>Plots are for the {MAX_GROUPS} groups with the smallest p-values.</p>"
        for label in dataset[by].values[order].tolist():
            yield f"<h4>{escape(f'{spoken(by)} {label}')}</h4>"
            yield from _figures(shown.sel(label))
    else:
        yield from _figures(shown)


def _figures(result: CredalResult) -> Iterator[str]:
    dataset = result.dataset
    job, has_values = dataset.attrs["job"], compares_values(dataset)
    mixed = dataset.sizes["source"] > 2 and job != "nodes"
    is_mapped = has_values and not models_coincide(dataset)
    plots: list[tuple[Callable[..., Any], str, bool]] = [
        (plot_nodes, "The nodes", job == "nodes"),
        (plot_calibration, "Calibration", job == "forecasts"),
        (plot_witness, "Where the difference lies", has_values),
        (plot_credal, "Cumulative distributions", has_values),
        (plot_weights, "Weights", mixed),
        (plot_hulls, "Map of the hulls", mixed and is_mapped),
        (plot_null, "The statistic under the null", dataset.sizes["replicate"] > 0),
    ]
    yield from (_figure(plot, result, title) for plot, title, applies in plots if applies)


def _figure(plot: Callable[..., Any], shown: Any, title: str) -> str:
    from matplotlib import pyplot

    with pyplot.ioff():
        figure = plot(shown, backend="matplotlib").viz["figure"].item()
    try:
        figure.savefig(image := io.BytesIO(), format="png", dpi=DPI)
    finally:
        pyplot.close(figure)
    source = f"data:image/png;base64,{base64.b64encode(image.getvalue()).decode()}"
    return (
        f'<figure><figcaption>{title}</figcaption><img alt="{title}" '
        f'width="{figure.get_figwidth() * 88:.0f}" src="{source}"></figure>'
    )


def _details(shown: Any) -> Iterator[str]:
    tables = {"By vertex": summary(shown, kind="vertex")}
    if isinstance(shown, CredalResult):
        dataset, views = shown.dataset, summary(shown, kind="view")
        if dataset.sizes["vertex"] <= (1 if is_stacked(dataset) else MAX_LEADING):
            tables = {}  # There is nothing to compare, or the answer has shown them all.
        tables["The test"] = summary(shown)
        tables["Findings"] = summary(shown, kind="finding")
        if dataset.attrs["job"] == "nodes":
            tables["By node"] = summary(shown, kind="node")
        tables[f"Views with p below {NOTABLE}"] = views.loc[views["p_value"] < NOTABLE, ["p_value"]]
        tables["To repeat this run"] = _settings(dataset)
    for title, table in tables.items():
        if len(table):
            yield f"<details><summary>{title}</summary>{_table(table)}</details>"


def _settings(dataset: xr.Dataset) -> pd.DataFrame:
    settings = {}
    for name, value in dataset.attrs.items():
        if name in ("sizes", "versions"):
            value = listing((f"{key}: {item}" for key, item in json.loads(value).items()), 50)
        if name not in ("null", "remark_groups", *KINDS) and value != "":
            settings[name] = str(value)
    return pd.Series(settings, name="value").rename_axis("setting").to_frame()


def _table(table: pd.DataFrame, most: int = MAX_ROWS) -> str:
    # Labels are written in full, where values are rounded.
    cells = table.head(most).map(_cell).rename(index=str).reset_index()
    cells = cells.rename(columns=lambda name: name.replace("_", " "))
    body = cells.to_html(escape=True, index=False, border=0, justify="left")
    rest = len(table) - most
    more = f"<p>... and {rest:,} more rows, which summary() gives.</p>" * (rest > 0)
    return f'<div class="wide">{body}</div>{more}'


def _cell(value: Any) -> str:
    if pd.isna(value):
        return "–"
    if isinstance(value, bool | np.bool_):
        return "yes" if value else "no"
    return f"{value:.3g}" if isinstance(value, float) else str(value)
