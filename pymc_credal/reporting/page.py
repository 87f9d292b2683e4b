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

from pymc_credal.reporting.plots.calibration import plot_calibration
from pymc_credal.reporting.plots.credal import plot_credal
from pymc_credal.reporting.plots.hulls import plot_hulls
from pymc_credal.reporting.plots.null import plot_null
from pymc_credal.reporting.plots.weights import plot_weights
from pymc_credal.reporting.plots.witness import plot_witness
from pymc_credal.reporting.tables import Results, named_results, summary
from pymc_credal.results import storage
from pymc_credal.results.result import CredalResult
from pymc_credal.results.schema import is_stacked
from pymc_credal.results.text import verdict_html

MAX_ROWS = 200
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


def report(results: Results, path: str | os.PathLike[str]) -> Path:
    """Write verdicts, tables, plots, warnings and settings to one HTML page.

    The page has no scripts and loads nothing. Its plots show individual observations.

    Parameters
    ----------
    results : CredalResult or dict of them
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
    parts = [HEAD, _table(summary(named))]
    if len(named) > 1:
        parts.append("<p>The p-values are not adjusted for there being several results.</p>")
    for name, result in named.items():
        parts += ["<section>", f"<h2>{escape(str(name))}</h2>", *_section(result), "</section>"]
    with storage.replacing(path) as scratch:
        scratch.write_text("\n".join([*parts, "</body></html>\n"]), "utf-8", "backslashreplace")
    return target


def _section(result: CredalResult) -> Iterator[str]:
    dataset = result.dataset
    yield verdict_html(dataset)
    if is_stacked(dataset):
        by, tested = dataset.attrs["by"], np.count_nonzero(dataset["testable"])
        order = np.argsort(dataset["p_value"].values, kind="stable")[: min(tested, MAX_GROUPS)]
        if tested > MAX_GROUPS:
            yield f"<p>Plots are for the {MAX_GROUPS} groups with the smallest p-values.</p>"
        for label in dataset[by].values[order].tolist():
            yield f"<h3>{escape(f'{by} {label}')}</h3>"
            yield from _figures(result.sel(label))
    else:
        yield from _figures(result)
    for title, table in {
        "By vertex": summary(result, kind="vertex"),
        "By view": summary(result, kind="view").dropna(subset="statistic"),
        "To repeat this run": _settings(dataset),
    }.items():
        state = " open" if len(table) <= 25 else ""
        yield f"<details{state}><summary>{title}</summary>{_table(table)}</details>"


def _figures(result: CredalResult) -> Iterator[str]:
    from matplotlib import pyplot

    dataset = result.dataset
    mixed = dataset.sizes["source"] > 2
    plots: list[tuple[Callable[..., Any], str, bool]] = [
        (plot_calibration, "Calibration", "curve" in dataset.dims),
        (plot_witness, "Where the difference lies", "witness" in dataset),
        (plot_credal, "Cumulative distributions", "cdf_at" in dataset),
        (plot_weights, "Weights", mixed),
        (plot_hulls, "Map of the hulls", mixed and "map_position" in dataset),
        (plot_null, "The statistic under the null", dataset.sizes["replicate"] > 0),
    ]
    for plot, title, applies in plots:
        if applies:
            with pyplot.ioff():
                figure = plot(result, backend="matplotlib").viz["figure"].item()
            try:
                figure.savefig(image := io.BytesIO(), format="png", dpi=DPI)
            finally:
                pyplot.close(figure)
            source = f"data:image/png;base64,{base64.b64encode(image.getvalue()).decode()}"
            yield (
                f'<figure><figcaption>{title}</figcaption><img alt="{title}" '
                f'width="{figure.get_figwidth() * 88:.0f}" src="{source}"></figure>'
            )


def _settings(dataset: xr.Dataset) -> pd.DataFrame:
    settings = {}
    for name, value in dataset.attrs.items():
        if name in ("sizes", "versions"):
            pairs = [f"{key}: {item}" for key, item in json.loads(value).items()]
            value = ", ".join(pairs[:50]) + f", and {len(pairs) - 50:,} more" * (len(pairs) > 50)
        if name not in ("null", "notes", "warnings", "remark_groups") and value != "":
            settings[name] = str(value)
    return pd.Series(settings, name="value").rename_axis("setting").to_frame()


def _table(table: pd.DataFrame) -> str:
    def cell(value: Any) -> str:
        if pd.api.types.is_scalar(value) and pd.isna(value):
            return "–"
        if isinstance(value, bool | np.bool_):
            return "yes" if value else "no"
        return f"{value:.3g}" if isinstance(value, float) else escape(str(value))

    shown, n_labels = table.head(MAX_ROWS).reset_index(), table.index.nlevels
    rows = ["".join(f"<th>{escape(name.replace('_', ' '))}</th>" for name in shown.columns)]
    rows += [
        "".join(
            f"<td>{escape(str(v)) if i < n_labels else cell(v)}</td>" for i, v in enumerate(row)
        )
        for row in shown.itertuples(index=False)
    ]
    body = "".join(f"<tr>{row}</tr>" for row in rows)
    rest = len(table) - MAX_ROWS
    more = f"<p>... and {rest:,} more rows, which summary() gives.</p>" * (rest > 0)
    return f'<div class="wide"><table>{body}</table></div>{more}'
