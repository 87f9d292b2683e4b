"""One self-contained HTML page of results."""

import base64
import io
import json
import os
import warnings
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from html import escape
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
import xarray as xr

from pymc_credal.api.credal_set import CredalSet
from pymc_credal.errors import CredalWarning, listing, warn
from pymc_credal.reporting.bounds import as_bounds, quantity_of
from pymc_credal.reporting.estimates import has_estimates
from pymc_credal.reporting.plots.bounds import plot_bounds
from pymc_credal.reporting.plots.calibration import plot_calibration
from pymc_credal.reporting.plots.credal import plot_credal
from pymc_credal.reporting.plots.estimates import plot_estimates
from pymc_credal.reporting.plots.groups import plot_groups
from pymc_credal.reporting.plots.hulls import models_coincide, plot_hulls
from pymc_credal.reporting.plots.nodes import plot_nodes
from pymc_credal.reporting.plots.null import plot_null
from pymc_credal.reporting.plots.weights import plot_weights
from pymc_credal.reporting.plots.witness import plot_witness
from pymc_credal.reporting.tables import Shown, named_results, summary
from pymc_credal.results import files
from pymc_credal.results.result import CredalResult
from pymc_credal.results.schema import KINDS, compares_values, group_noun, is_stacked, vertex_noun
from pymc_credal.results.stacking import in_own_order
from pymc_credal.results.words.groups import first_fault, rejecting
from pymc_credal.results.words.shared import confidence
from pymc_credal.results.words.verdict import verdict_html

MAX_ROWS = 200
MAX_LEADING = 12  # vertices in the table under a verdict
NOTABLE = 0.5  # a view with a larger p-value tells a reader nothing
MAX_GROUPS = 2_000  # in the table of by=, which scrolls
DECISIONS = ("p_value", "adjusted_p_value", "reject", "conclusive")
OF_AVERAGE = ("even_p_value", "even_adjusted_p_value", "even_reject")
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
.wide { overflow: auto; max-height: 30em }
thead th { position: sticky; top: 0; background: #fff }
</style></head><body><h1>Credal tests</h1>
"""


def report(results: Shown, path: str | os.PathLike[str]) -> Path:
    """Write one HTML page: all verdicts and findings, then the figures, then the details.

    The page has no scripts and loads nothing. Its plots show individual observations.

    Parameters
    ----------
    results : CredalResult, CredalSet or Dataset of bounds, or a dict of them
        With ``by=``, there is one table and one picture of the groups. The clearest rejection
        has its own verdict and plot among the details.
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
    named, target = named_results(results, "results"), files.destination(path)
    parts, tests = [HEAD], {k: v for k, v in named.items() if isinstance(v, CredalResult)}
    if len(tests) > 1:
        parts.append(_table(_overview(tests)))
        parts.append("<p>The p-values are not adjusted for there being several results.</p>")
    with _each_warning_once():
        for heading, write in ("", _answer), ("Figures", _all_figures), ("Details", _details):
            parts += ["<section>", f"<h2>{heading}</h2>" * bool(heading)]
            for name, shown in named.items():
                title = f"<h3>{escape(str(name))}</h3>" * isinstance(results, dict)
                parts += [title, *write(shown)]
            parts.append("</section>")
    with files.replacing(path) as scratch:
        scratch.write_text("\n".join([*parts, "</body></html>\n"]), "utf-8", "backslashreplace")
    return target


@contextmanager
def _each_warning_once() -> Iterator[None]:
    with warnings.catch_warnings(record=True, action="always", category=CredalWarning) as caught:
        yield
    for one in {str(one.message): one for one in caught}.values():
        if one.category is CredalWarning:
            warn(str(one.message))
        else:
            warnings.warn_explicit(one.message, one.category, one.filename, one.lineno)


def _overview(tests: dict[Any, CredalResult]) -> pd.DataFrame:
    """A row for each result. One with groups shows its least p-values, and whether any rejects."""
    table = summary(tests)
    merges = {"test": "first", "reject": "any", "conclusive": "all", "even_reject": "any"}
    columns = [name for name in ("test", *OF_AVERAGE, *DECISIONS) if name in table]
    merged = table.groupby("result", sort=False).agg({n: merges.get(n, "min") for n in columns})
    if "even_reject" in merged:
        merged["even_reject"] = (
            merged["even_reject"].astype("boolean").mask(merged["even_p_value"].isna())
        )
    return merged


def _group_table(result: CredalResult) -> pd.DataFrame:
    """Those that reject first, with their first finding; then the inconclusive; then the rest."""
    dataset, table = result.dataset, summary(result)
    table = table[[name for name in (*OF_AVERAGE, *DECISIONS, "distance") if name in table]]
    by, rejected, faults = dataset.attrs["by"], rejecting(dataset), [""] * len(table)
    for place in rejected[:MAX_ROWS]:
        faults[place] = first_fault(in_own_order(dataset.isel({by: place})))
    rest = np.setdiff1d(np.arange(len(table)), rejected)
    rest = rest[np.argsort(dataset["conclusive"].values[rest], kind="stable")]
    table = table.assign(finding=faults) if any(faults) else table
    return table.iloc[np.r_[rejected, rest]].rename_axis(group_noun(by))


def _vertex_table(result: CredalResult) -> pd.DataFrame:
    return summary(result, kind="vertex").rename_axis(index={"vertex": vertex_noun(result.dataset)})


def _answer(shown: Any) -> Iterator[str]:
    if not isinstance(shown, CredalResult):
        yield f"<p>Lower and upper {quantity_of(as_bounds(shown))}, over all mixtures:</p>"
        yield _table(summary(shown))
        return
    yield verdict_html(shown.dataset, in_full=True)
    if is_stacked(shown.dataset):
        yield _table(_group_table(shown), MAX_GROUPS)
    elif shown.dataset.sizes["vertex"] > 1:
        yield _table(_vertex_table(shown).drop(columns="unpinned", errors="ignore"), MAX_LEADING)
    if has_estimates(shown.dataset) and not is_stacked(shown.dataset):
        level = confidence(shown.dataset)
        yield f"<h4>Estimates, with {level} intervals that allow for the misfit</h4>"
        yield _table(summary(shown, kind="estimate"))


def _all_figures(shown: Any) -> Iterator[str]:
    if not isinstance(shown, CredalResult):
        yield _figure(plot_bounds, shown, "Bounds")
        if isinstance(shown, CredalSet):
            yield _figure(plot_credal, shown, "Cumulative distributions")
    elif is_stacked(shown.dataset):
        yield _figure(plot_groups, shown, "The groups")
    else:
        yield from _figures(shown)


def _clearest_group(result: CredalResult) -> Iterator[str]:
    by = result.dataset.attrs["by"]
    for label in result.dataset[by].values[rejecting(result.dataset)[:1]].tolist():
        title, figure = (
            escape(f"The clearest rejection: {group_noun(by)} {label}"),
            result.sel(label),
        )
        body = verdict_html(figure.dataset) + next(_figures(figure))
        yield f"<details><summary>{title}</summary>{body}</details>"


def _figures(result: CredalResult) -> Iterator[str]:
    dataset = result.dataset
    job, has_values = dataset.attrs["job"], compares_values(dataset)
    mixed = dataset.sizes["source"] > 2 and job != "nodes"
    is_mapped = has_values and not models_coincide(dataset)
    plots: list[tuple[Callable[..., Any], str, bool]] = [
        (plot_nodes, "The nodes", job == "nodes"),
        (plot_calibration, "Calibration", job == "forecasts"),
        (plot_witness, "Where the difference lies", has_values),
        (plot_estimates, "Estimates", has_estimates(dataset)),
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
    if not isinstance(shown, CredalResult):
        yield _folded("By vertex", summary(shown, kind="vertex"))
        return
    dataset = shown.dataset
    if is_stacked(dataset):
        yield from _clearest_group(shown)
    else:
        yield from (_folded(title, table) for title, table in _detail_tables(shown) if len(table))
    yield _folded("To repeat this run", _settings(dataset))


def _detail_tables(result: CredalResult) -> Iterator[tuple[str, pd.DataFrame]]:
    dataset, views = result.dataset, summary(result, kind="view")
    if dataset.sizes["vertex"] > MAX_LEADING:  # Otherwise the answer has shown them all.
        yield f"By {vertex_noun(dataset)}", _vertex_table(result)
    yield "The test", summary(result)
    yield "Findings", summary(result, kind="finding")
    if dataset.attrs["job"] == "nodes":
        yield "By node", summary(result, kind="node")
    yield f"Views with p below {NOTABLE}", views.loc[views["p_value"] < NOTABLE, ["p_value"]]


def _folded(title: str, table: pd.DataFrame) -> str:
    return f"<details><summary>{title}</summary>{_table(table)}</details>"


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
    cells = table.head(most).map(_cell).rename(index=str)
    cells = cells.rename(columns=lambda name: name.replace("even_", "average: ").replace("_", " "))
    cells = cells.reset_index(allow_duplicates=True)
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
