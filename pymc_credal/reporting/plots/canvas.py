"""A `PlotCollection` to draw on, and the few things that ArviZ's back ends do differently."""

import html
import re
import sys
import textwrap
from collections.abc import Sequence
from importlib import import_module
from typing import TYPE_CHECKING, Any

import numpy as np
import xarray as xr

from pymc_credal.adapters.arguments import check_choice
from pymc_credal.errors import InputError, listing, require
from pymc_credal.reporting.plots.fonts import make_legible
from pymc_credal.reporting.plots.pane import FONT, Pane
from pymc_credal.results.result import CredalResult
from pymc_credal.results.schema import compares_values, is_stacked
from pymc_credal.results.words.verdict import headline

if TYPE_CHECKING:
    from arviz_plots import PlotCollection

BACKENDS = {"matplotlib": ["matplotlib"], "plotly": ["plotly", "webcolors"], "bokeh": ["bokeh"]}
MAX_NAME = 30
DOTS = 100  # to the inch, in browsers
LINE = 0.2  # the height of a line of the heading, in inches
ONE_MIXTURE = "Drawn for one fixed mixture, which the adaptive null does not require."


def one_test(result: Any, group: Any) -> xr.Dataset:
    """The dataset that a plot shows."""
    if not isinstance(result, CredalResult):
        raise InputError(
            f"result is a {type(result).__name__}. Pass what a test returned, such as "
            "check_model(fit)."
        )
    if group is not None:
        return result.sel(group).dataset
    if is_stacked(result.dataset):
        by = result.dataset.attrs["by"]
        tested = result.dataset[by].values[result.dataset["testable"].values]
        raise InputError(
            f"result holds one test for each {by}. Choose with group=, from: {listing(tested)}."
        )
    return result.dataset


def need_values(dataset: xr.Dataset, plot: str) -> None:
    if not compares_values(dataset):
        test, other = (
            ("node check", "nodes")
            if dataset.attrs["job"] == "nodes"
            else ("calibration test", "calibration")
        )
        raise InputError(
            f"result is a {test} that has no samples for {plot} to draw. Use plot_{other}."
        )


def shorten(text: str, limit: int = MAX_NAME) -> str:
    # Long names that are alike mostly differ at one of their ends.
    text = " ".join(text.split())
    return text if len(text) <= limit else f"{text[: limit // 2]}…{text[-(limit // 2 - 1) :]}"


def _default_backend() -> str:
    from arviz_base import rcParams

    # ArviZ 0.23 keeps settings of its own. Whichever was moved off the default counts.
    legacy = getattr(sys.modules.get("arviz"), "rcParams", rcParams)["plot.backend"]
    return str(rcParams["plot.backend"] if legacy == "matplotlib" else legacy)


class Canvas:
    """A figure under a title or the verdict. Users' names pass through `variable` or `label`."""

    def __init__(
        self, dataset: xr.Dataset, backend: str | None, labeller: Any, title: str = ""
    ) -> None:
        from arviz_base.labels import BaseLabeller

        self.backend: str = _default_backend() if backend is None else backend
        check_choice("backend", self.backend, tuple(BACKENDS))
        for module in BACKENDS[self.backend]:
            require(module, f'backend="{self.backend}"', " ".join(BACKENDS[self.backend]))
        self.labeller = BaseLabeller() if labeller is None else labeller
        if not hasattr(self.labeller, "sel_to_str") or isinstance(self.labeller, type):
            raise InputError(
                "labeller must be one of ArviZ's labellers, such as "
                'arviz_base.labels.MapLabeller(var_name_map={"times": "time (ms)"}).'
            )
        self.dataset, self.title = dataset, title or headline(dataset)

    def escape(self, text: str) -> str:
        """Keep text from being read as markup or mathematics."""
        if self.backend == "plotly":
            return html.escape(text, quote=False).replace("$", "&#36;")
        if self.backend == "bokeh":  # It has no escape, but a zero-width space splits delimiters.
            return text.replace("$", "$\u200b").replace("\\", "\\\u200b")
        return text.replace("$", r"\$")

    def variable(self, name: str) -> str:
        return self._safe(name, self.labeller.var_name_to_str(name))

    def phrase(self, text: str, names: Sequence[str], width: int) -> str:
        """Words in which some variables' names are relabelled, broken into lines."""
        new = {name: self.variable(name) for name in sorted(names, key=len, reverse=True) if name}
        pattern = rf"(?<!\w)({'|'.join(map(re.escape, new)) or '$^'})(?!\w)"
        parts = re.split(pattern, text)
        words = "".join(new[p] if i % 2 else self.escape(p) for i, p in enumerate(parts))
        lines = textwrap.wrap(words, width, break_long_words=False, max_lines=3, placeholder="…")
        return ("<br>" if self.backend == "plotly" else "\n").join(lines)

    def label(self, dim: str, index: int) -> str:
        name = self.dataset[dim].values[index : index + 1].tolist()[0]
        return self._safe(str(name), self.labeller.sel_to_str({dim: name}, {dim: index}))

    def _safe(self, name: str, labelled: Any) -> str:
        # What a labeller adds is meant as it is written, mathematics included.
        return str(labelled).replace(name, self.escape(shorten(name)))

    def panes(
        self, names: Sequence[str], size: tuple[float, float], caption: str, columns: int = 3
    ) -> list[Pane]:
        """Lay out one pane of `size` inches for each name. The caption is plain text."""
        from arviz_plots import PlotCollection

        columns = 2 if len(names) == 4 else min(len(names), columns)
        self.width, rows = max(size[0] * columns, 7), -(-len(names) // columns)
        size = self.width / columns, size[1]
        reach = size[0] if self.backend == "bokeh" else self.width
        self.heading = [
            self.escape(line)
            for part in (self.title, caption)
            for line in textwrap.wrap(part, int(reach * 12.5))
        ]
        self.height = size[1] * rows + LINE * len(self.heading) + 0.5
        figure: dict[str, Any] = {"figsize": (self.width, self.height), "layout": "constrained"}
        if self.backend != "matplotlib":
            dots = int(self.width * DOTS), int((self.height + 0.6 * rows) * DOTS)
            figure = {"figsize": dots, "figsize_units": "dots"}
        layout = xr.Dataset({"order": ("panel", np.arange(len(names)))}, {"panel": list(names)})
        self.collection = PlotCollection.wrap(
            layout, cols=["panel"], col_wrap=columns, backend=self.backend, figure_kwargs=figure
        )
        self.keys: dict[str, Any] = {}
        draw = import_module(f"arviz_plots.backend.{self.backend}")
        targets = self.collection.viz["plot"].values
        return [Pane(self.backend, draw, target, size, self.keys) for target in targets]

    def finish(self) -> "PlotCollection":
        """Add the heading and the legend."""
        figure, heading = self.collection.viz["figure"].item(), self.heading
        if self.backend == "matplotlib":
            figure.suptitle("\n".join(heading), x=0.01, ha="left", size=FONT + 1, weight="normal")
            longest = max(map(len, self.keys), default=0)
            figure.legend(
                list(self.keys.values()),
                list(self.keys),
                loc="outside lower center",
                ncols=max(int(self.width / (0.07 * longest + 0.6)), 1),
                fontsize=FONT,
                frameon=False,
            )
            make_legible(figure)
        elif self.backend == "plotly":
            title = {"text": "<br>".join(heading), "font": {"size": 13}, "x": 0.01}
            figure.update_layout(
                title=title | {"y": 1 - 0.25 / self.height, "yanchor": "top"},
                margin={"t": 60 + LINE * DOTS * len(heading)},
                legend={"orientation": "h", "yref": "container", "y": 0},
            )
        else:
            from bokeh.models import Legend, Title

            plots = self.collection.viz["plot"].values
            plots[0].add_layout(Title(text="\n".join(heading), text_font_style="normal"), "above")
            for plot in plots:
                items = [(key, [v]) for key, v in self.keys.items() if v in plot.renderers]
                if items:
                    plot.add_layout(Legend(items=items), "below")
        return self.collection
