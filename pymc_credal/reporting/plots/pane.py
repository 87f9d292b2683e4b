"""One set of axes, in any of ArviZ's back ends."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from itertools import product
from types import ModuleType
from typing import Any

import numpy as np
from scipy.spatial import ConvexHull

from pymc_credal.backend.records import Array

FONT = 9
# ArviZ's aliases, which follow the style: its first two colours, and the text's.
MAIN, ACCENT, INK, GREY = "C0", "C1", "B1", "#8a8a8a"
Span = tuple[float, float]


def padded(values: Any, share: float = 0.05) -> Span:
    """The range of the finite values, with a margin."""
    finite = np.asarray(values, float)[np.isfinite(values)]
    low, high = (finite.min(), finite.max()) if finite.size else (0.0, 0.0)
    margin = share * (high - low) or max(0.5, 1e-6 * abs(low))
    return float(low - margin), float(high + margin)


def bulk(values: Array) -> Array:
    """The values that fit on an axis without flattening the rest."""
    finite: Array = values[np.isfinite(values)]
    if not finite.size:
        return finite
    low, high = np.quantile(finite, [0.05, 0.95], method="nearest")
    near: Array = finite[np.abs(finite - (low + high) / 2) <= (5 * (high - low) or np.inf)]
    return near


@dataclass
class Pane:
    """Each method draws one thing; its `key` names it in the figure's legend."""

    backend: str
    draw: ModuleType
    target: Any
    size: tuple[float, float]  # in inches
    keys: dict[str, Any]
    spans: Array = field(default_factory=lambda: np.array([[0.0, 1.0], [0.0, 1.0]]))

    @property
    def font(self) -> int:
        return FONT if self.backend == "matplotlib" else FONT + 3

    def _add(self, visual: str, key: str | None, *data: Any, **style: Any) -> None:
        if not np.size(data[0]):
            return
        if key and self.backend == "plotly":
            style |= {"name": key, "legendgroup": key, "showlegend": key not in self.keys}
        elif key and self.backend == "matplotlib":
            style["label"] = key
        arrays = (np.asarray(part, float) for part in data)
        artist = getattr(self.draw, visual)(*arrays, self.target, **style)
        if key:
            self.keys.setdefault(key, artist)

    def line(self, x: Any, y: Any, key: str | None = None, **style: Any) -> None:
        self._add("line", key, x, y, **{"color": INK, "width": 1.8} | style)

    def segments(self, x: Any, y: Any, key: str | None = None, **style: Any) -> None:
        """Separate strokes, from a pair of arrays of ends for each axis."""
        x, y = (np.c_[a, b, np.full(len(a), np.nan)].ravel() for a, b in (x, y))
        # A cap would make a thick interval longer than it is.
        flat = {"solid_capstyle": "butt"} if self.backend == "matplotlib" else {}
        self.line(x, y, key, **flat, **style)

    def points(self, x: Any, y: Any, key: str | None = None, **style: Any) -> None:
        defaults: dict[str, Any] = {"color": INK, "size": 30, "width": 0}
        style = defaults | style
        if self.backend == "bokeh":  # The others take an area.
            style["size"] = style["size"] ** 0.5 * 1.3
        self._add("scatter", key, x, y, **style)

    def band(self, x: Any, lower: Any, upper: Any, key: str | None = None, **style: Any) -> None:
        # Only matplotlib leaves a hole where values are missing.
        known = np.flatnonzero(np.isfinite(lower) & np.isfinite(upper))
        for run in np.split(known, np.flatnonzero(np.diff(known) > 1) + 1):
            parts = (np.asarray(part)[run] for part in (x, lower, upper))
            self._add("fill_between_y", key, *parts, **{"color": MAIN, "alpha": 0.25} | style)

    def hull(self, points: Array, **style: Any) -> None:
        """Shade and outline the convex hull of (point, 2)."""
        # Repeated and joggled, even one point or a straight line has a hull.
        repeated = np.vstack([points] * 4)
        corners = repeated[ConvexHull(repeated, qhull_options="QJ").vertices]
        x = np.unique(corners[:, 0])
        self.band(x, *_edges(corners, x), **style)
        self.line(*np.vstack([corners, corners[:1]]).T, color=style.get("color", MAIN), width=1)

    def text(self, x: float, y: float, text: str, align: str = "center", **style: Any) -> None:
        style = {"color": INK, "size": self.font, "horizontal_align": align} | style
        self.draw.text(x, y, text, self.target, **style)

    def frame(self, x: Span, y: Span, xlabel: str = "", ylabel: str = "", title: str = "") -> None:
        self.spans = np.array([x, y], float)
        self.draw.xlim(x, self.target)
        self.draw.ylim(y, self.target)
        for name, text in ("xlabel", xlabel), ("ylabel", ylabel), ("title", title):
            if text:
                getattr(self.draw, name)(text, self.target, size=self.font + 1)
        self.draw.ticklabel_props(self.target, size=self.font)

    def ticks(self, axis: str, at: Any, labels: Sequence[str], **style: Any) -> None:
        places = [int(place) if place == int(place) else float(place) for place in at]
        getattr(self.draw, f"{axis}ticks")(places, list(labels), self.target, **style)

    def equal_aspect(self) -> None:
        if self.backend == "matplotlib":
            self.target.set_aspect("equal")
        elif self.backend == "plotly":
            axes = self.target.figure.get_subplot(self.target.row, self.target.col)
            axes.yaxis.update(scaleanchor=axes.yaxis.anchor, scaleratio=1, constrain="domain")
            axes.xaxis.update(constrain="domain")
        else:
            lengths = np.ptp(self.spans, axis=1)
            dots = lengths * 80 * min(np.array(self.size) / lengths)
            self.target.frame_width, self.target.frame_height = map(round, dots.tolist())

    def names(self, x: Any, y: Any, texts: Sequence[str]) -> None:
        """Write each text near its point, clear of the others and inside the frame."""
        inches = np.array(self.size) - 0.9
        scale = inches / np.ptp(self.spans, axis=1)
        anchors = (np.c_[x, y] - self.spans[:, 0]) * scale
        boxes = [(anchor, np.full(2, 0.04)) for anchor in anchors]
        backing = {}
        if self.backend == "matplotlib":
            backing["bbox"] = {"fc": self.target.get_facecolor(), "lw": 0, "alpha": 0.7, "pad": 0.5}
        for anchor, text in zip(anchors, texts, strict=True):
            half = np.array([0.036 * len(text) + 0.03, 0.085])
            shifts = product((1, -1, 2, -2, 3, -3, 4, -4, 5, -5, 6, -6), (1, -1, 0))
            spots = [anchor + np.array([s * (half[0] + 0.06), 0.175 * up]) for up, s in shifts]
            spots = [spot for spot in spots if half[1] <= spot[1] <= inches[1] - half[1]]
            free = (
                spot
                for spot in np.clip(spots, half, inches - half)
                if all((abs(spot - other) >= half + room).any() for other, room in boxes)
            )
            if (spot := next(free, None)) is not None:
                boxes.append((spot, half))
                edge = np.clip(anchor, spot - half, spot + half)
                self.line(*(np.array([anchor, edge]) / scale + self.spans[:, 0]).T, width=0.5)
                at = spot / scale + self.spans[:, 0]
                self.text(at[0], at[1], text, "center", **backing)


def _edges(corners: Array, x: Array) -> tuple[Array, Array]:
    """A convex polygon's lowest and highest point at each x."""
    sides = np.stack([corners, np.roll(corners, 1, axis=0)], axis=1)
    rightward = (side[side[:, 0].argsort()] for side in sides)
    heights = [np.interp(x, ends[:, 0], ends[:, 1], np.nan, np.nan) for ends in rightward]
    return np.nanmin(heights, axis=0), np.nanmax(heights, axis=0)
