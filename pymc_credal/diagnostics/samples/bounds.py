"""Lower and upper expectations, probabilities and quantiles, with Monte Carlo error.

All three are attained at a vertex: a mixture's expectation is the mixture of its vertices', and
its quantile lies between theirs.
"""

from collections.abc import Callable, Iterator, Mapping
from typing import Any, TypeAlias

import numpy as np
import xarray as xr

from pymc_credal.adapters.containers import standard
from pymc_credal.adapters.missing import DROPPED
from pymc_credal.adapters.samples.read import (
    NUMERIC_KINDS,
    LabelledSample,
    align_columns,
    as_table,
    finite_rows,
    indicator_names,
    read_only,
    take_rows,
    with_indicators,
)
from pymc_credal.backend.records import Array, Sample
from pymc_credal.errors import InputError, warn
from pymc_credal.limits import check_memory

Vertices: TypeAlias = Mapping[str, LabelledSample]


class Bounds:
    """The vertices of one set, with matched columns and finite rows."""

    def __init__(self, vertices: Vertices, nan_policy: str) -> None:
        self._names = list(vertices)
        self._samples = align_columns({f'vertex "{k}"': found for k, found in vertices.items()})
        self._finite = finite_rows(self._samples, nan_policy, DROPPED)
        self._lead = next(iter(self._samples.values()))

    def expectation(self, func: Callable[[Any], Any] | None, argument: str) -> xr.Dataset:
        """Bounds on the mean of `func`, which must be boolean if it is the "event"."""
        if (func is not None or argument == "event") and not callable(func):
            raise InputError(f'{argument} must be a function, such as lambda d: d["mu"] > 0.')
        estimates, seen = [], set()
        for where, sample in self._vertices():
            if func is None:
                values = with_indicators(sample.values, self._lead)
                dim, labels = "column", indicator_names(self._lead)
            else:
                found = func(as_table(sample.values, self._lead))
                values, labels = _read_output(found, len(sample), argument, where)
                dim = "output"
            seen.add(labels)
            estimates.append(np.transpose([_mean(column, sample) for column in values.T]))
        if len(seen) > 1:
            raise InputError(f"{argument} must return the same outputs for every vertex.")
        quantity = "probability" if argument == "event" else "expectation"
        result = self._label(np.array(estimates), {dim: list(labels or [0])}, quantity)
        if func is None:
            return result.squeeze(dim) if len(labels) == 1 else result
        return result if labels else result.squeeze(dim, drop=True)

    def quantile(self, q: Any) -> xr.Dataset:
        """Bounds on the quantiles `q` of each column."""
        levels = np.atleast_1d(np.asarray(q, dtype=object))
        numbers = all(isinstance(level, float | np.floating) for level in levels)
        if not (numbers and levels.size and all(0 < level < 1 for level in levels)):
            raise InputError(f"q={q!r} must be a number strictly between 0 and 1, or a list.")
        if self._lead.levels:
            raise InputError(
                f'Column "{next(iter(self._lead.levels))}" is categorical and has no quantiles. '
                "Build the set without it."
            )
        levels = levels.astype(float)
        estimates = []
        for where, sample in self._vertices():
            if np.minimum(levels, 1 - levels).min() * len(sample) < 1 - 1e-9:
                warn(f"q={q} lies beyond the {len(sample)} points of {where}. Use more points.")
            found = [_quantiles(column, sample, levels) for column in sample.values.T]
            estimates.append(np.stack(found, axis=-1))
        coords = {"quantile": levels, "column": list(self._lead.columns)}
        result = self._label(np.array(estimates), coords, "quantile")
        result = result.squeeze("column") if self._lead.width == 1 else result
        return result if np.ndim(q) else result.squeeze("quantile")

    def percentiles(self, count: int) -> xr.DataArray:
        """(vertex, level, column) values that each stand for an equal share of a vertex."""
        levels, found = (np.arange(count) + 0.5) / count, []
        for _, sample in self._vertices():
            values = with_indicators(sample.values, self._lead).astype(float)
            found.append(
                np.quantile(values, levels, 0, method="inverted_cdf", weights=sample.weights)
            )
        coords = {
            "vertex": self._names,
            "level": levels,
            "column": list(indicator_names(self._lead)),
        }
        return xr.DataArray(np.array(found), coords)

    def _vertices(self) -> Iterator[tuple[str, Sample]]:
        """Each vertex in turn, in memory."""
        for where, labelled in self._samples.items():
            rows = np.flatnonzero(self._finite[where]) if where in self._finite else None
            sample = take_rows(labelled, rows, where)
            if not isinstance(sample.values, np.ndarray):
                check_memory(sample.values.nbytes, f"Loading {where}", "Choose fewer variables.")
            values = read_only(np.asarray(sample.values))
            yield where, Sample(values, sample.steps, weights=sample.weights)

    def _label(self, estimates: Array, coords: dict[str, Any], quantity: str) -> xr.Dataset:
        """`estimates` is (vertex, 2, ...): values and their errors."""
        if not np.isfinite(estimates).all():
            raise InputError("The values are too large to average in float64. Rescale them.")
        value, mcse, dims = estimates[:, 0], estimates[:, 1], tuple(coords)
        data: dict[str, Any] = {}
        for bound, vertex in (("lower", value.argmin(axis=0)), ("upper", value.argmax(axis=0))):
            data[bound] = dims, np.take_along_axis(value, vertex[None], axis=0)[0]
            data[f"{bound}_mcse"] = dims, np.take_along_axis(mcse, vertex[None], axis=0)[0]
            data[f"{bound}_vertex"] = dims, np.array(self._names)[vertex]
        data |= {"value": (("vertex", *dims), value), "mcse": (("vertex", *dims), mcse)}
        n_omitted = sum(int((~mask).sum()) for mask in self._finite.values())
        attrs = {"n_omitted": n_omitted, "quantity": quantity}
        return xr.Dataset(data, {"vertex": self._names, **coords}, attrs)


def _read_output(found: Any, n: int, argument: str, where: str) -> tuple[Array, tuple[Any, ...]]:
    """What a callback returned, as (row, output), and the outputs' labels: none for just one."""
    named = isinstance(found, Mapping)
    parts = list(found.values()) if named else [found]
    arrays = [np.asarray(standard(part, f"What {argument} returned")) for part in parts]
    if not arrays or any(
        array.shape[:1] != (n,) or array.ndim > (1 if named else 2) or not array.size
        for array in arrays
    ):
        raise InputError(
            f"{argument} must return one value for each row: an array of shape ({n},) or "
            f"({n}, k), or a dict of the former. For {where} it gave {[a.shape for a in arrays]}."
        )
    kinds, wanted = ("b", "booleans") if argument == "event" else (NUMERIC_KINDS, "real numbers")
    for array in (array for array in arrays if array.dtype.kind not in kinds):
        raise InputError(f"{argument} must return {wanted}, and gave dtype {array.dtype}.")
    values = np.column_stack(arrays)
    if not np.isfinite(values).all():
        raise InputError(
            f"{argument} gave NaN, infinite or masked values for {where}. Make it finite on "
            "every row."
        )
    if named:
        return values, tuple(map(str, found))
    return values, tuple(range(values.shape[1])) if arrays[0].ndim == 2 else ()


def _mean(values: Array, sample: Sample) -> tuple[float, float]:
    """The (weighted) mean of one column, and its standard error."""
    if values.min() == values.max():
        return float(values[0]), 0.0
    values = values.astype(float)
    weights = 1 / len(values) if sample.weights is None else sample.weights
    mean = float(np.average(values, weights=sample.weights))
    # The estimate's error is the sum of these terms; a step's rows count as one.
    terms = weights * (values - mean)
    if sample.steps is not None:
        terms = np.add.reduceat(terms, np.cumsum(sample.steps.size) - sample.steps.size)
    if not (scale := np.abs(terms).max()) > 0:
        return mean, 0.0
    terms, count = terms / scale, len(terms)
    n_effective = count if sample.steps is None else _effective_size(terms, sample.steps.chain)
    return mean, float(scale * count * terms.std(ddof=1) / np.sqrt(n_effective))


def _effective_size(series: Array, chain: Array) -> float:
    from arviz_stats.base import array_stats

    lengths = np.diff(np.flatnonzero(chain[1:] != chain[:-1]), prepend=-1, append=len(chain) - 1)
    # ArviZ needs chains of one length, and not too short; otherwise they are laid end to end.
    even = lengths.min() == lengths.max() >= 10
    return float(array_stats.ess(series.reshape(len(lengths) if even else 1, -1), method="mean"))


def _quantiles(values: Array, sample: Sample, levels: Array) -> Array:
    """(2, level): quantiles, and half the range that the error of the CDF leaves for each."""
    values = values.astype(float)

    def inverse(p: Array) -> Array:
        found = np.quantile(values, p.clip(0, 1), weights=sample.weights, method="inverted_cdf")
        return np.asarray(found)

    found = inverse(levels)
    # At the largest value the CDF is 1 whatever the draws, so look just below it.
    top = values.max()
    errors = np.array([_mean(values <= x if x < top else values < x, sample)[1] for x in found])
    return np.array([found, (inverse(levels + errors) - inverse(levels - errors)) / 2])
