"""Diagnostics of a test of samples: the map of the hulls, CDFs and witnesses."""

from collections.abc import Mapping, Sequence
from dataclasses import replace

import numpy as np
from scipy.special import ndtri

from pymc_credal.backend.records import Array, Variables
from pymc_credal.backend.samples.full import HullPair
from pymc_credal.backend.samples.nulls import Resampler
from pymc_credal.backend.samples.run import HullTest
from pymc_credal.diagnostics import curves, geometry
from pymc_credal.diagnostics.pictures import Band, Picture, waiting, witness
from pymc_credal.diagnostics.samples.subsample import Subsample

MAX_LISTED = 2_000  # columns in a result; past that, the most significant
MAX_CDFS = 64  # and those among them whose CDFs are kept
MAX_BARS = 20


def overview(
    resampler: Resampler,
    shown: Subsample,
    pair: HullPair,
    signed: Array,
    n_left: int,
    names: Sequence[str],
) -> Variables:
    """The map of the hulls and the CDF bands, which model checks show too."""
    embedding = resampler.embedding
    view = embedding.views.slices[embedding.embedder.features.middle]
    variables = geometry.hull_map(embedding.means[:, view], *pair)
    if pair[0][0] >= n_left:  # equality, with a vertex of the second set tested against the first
        variables["map_nearest"] = ("side", "map_axis"), variables["map_nearest"][1][::-1]
    plotted = [values[:, shown.columns] for values in shown.values]
    variables["column"] = ("column",), curves.unique_names([names[c] for c in shown.columns])
    return variables | curves.cdf_bands(plotted, shown.masses, n_left, signed)


def describe_samples(test: HullTest, shown: Subsample, comparison: int, n_left: int) -> Variables:
    """One comparison's curves, and each column's p-value."""
    signed, p_values = test.verdict.weights[comparison], test.column_p_values
    focus, names = int(signed.argmax()), test.columns.names
    ranked = np.lexsort([p_values, ~np.isin(np.arange(len(names)), shown.columns)])
    listed, drawn = np.sort(ranked[:MAX_LISTED]), np.sort(ranked[:MAX_CDFS])
    pair = test.pairs[comparison]
    variables = overview(test.whole, replace(shown, columns=drawn), pair, signed, n_left, names)
    for place, column in enumerate(drawn.tolist()):
        if column in test.columns.flags:
            own = [values[:, [column]] for values in shown.values]
            known = curves.cdf_bands(own, shown.masses_in([column]), n_left, signed)
            for name, (_, values) in known.items():
                variables[name][1][..., place, :] = values[..., 0, :]
    for name, (dims, values) in variables.items():
        if name.startswith("cdf_"):
            padded = np.full((*values.shape[:-2], len(listed), values.shape[-1]), np.nan)
            padded[..., np.searchsorted(listed, drawn), :] = values
            variables[name] = dims, padded
    witnesses = [
        _picture(test.resampler, shown, signed, column) for column in shown.columns.tolist()
    ]
    return {
        **variables,
        **waiting(witnesses),
        "column": (("column",), curves.unique_names([names[column] for column in listed])),
        "column_variable": (("column",), np.array(test.columns.variables())[listed]),
        "column_p_value": (("column",), p_values[listed]),
        "contribution": (("observation",), _contributions(test.whole, shown, signed, focus)),
    }


def _contributions(resampler: Resampler, shown: Subsample, signed: Array, focus: int) -> Array:
    # Each row's share of the squared distance: how far it lies along the gap, past the mixture.
    embedding = resampler.embedding
    features = embedding.embedder.features
    means = embedding.means[:, embedding.views.slices[features.middle]]
    gap, mixture = signed @ means, np.maximum(-signed, 0) @ means
    direction = [np.zeros(whitener.shape[1]) for whitener in features.whiteners]
    direction[features.middle] = gap
    shares: Array = (
        features.heights(shown.values[focus], direction) - mixture @ gap
    ) * shown.masses[focus]
    return shares


def _picture(resampler: Resampler, shown: Subsample, signed: Array, column: int) -> Picture:
    table = shown.table
    if column in table.flags.values():
        return _bars(resampler, shown, signed, table.names[column], {"missing": column})
    for name, levels in table.classes.items():
        if column in levels.values():
            return _bars(resampler, shown, signed, name, levels)
    return _witness(resampler, shown, signed, column)


def _bars(
    resampler: Resampler, shown: Subsample, signed: Array, name: str, levels: Mapping[str, int]
) -> Picture:
    """Each level's share on the tested side, beside its share in the nearest mixture."""
    columns, active = list(levels.values()), np.flatnonzero(signed).tolist()
    shares = np.array([shown.masses[i] @ shown.values[i][:, columns] for i in active])
    tested, other = (np.maximum(sign * signed[active], 0) @ shares for sign in (1, -1))
    variance = np.zeros(len(columns))
    for index, own in zip(active, shares, strict=True):
        errors = np.zeros((len(resampler.samples[index].errors), len(columns)))
        by_row = shown.masses[index][:, None] * (shown.values[index][:, columns] - own)
        np.add.at(errors, shown.blocks[index], by_row)
        # Where a lone sample has no rows of a level its own variance is 0, but the null's is not.
        at_null = other * (1 - other) / len(by_row) * (signed[index] > 1 - 1e-9)
        variance += signed[index] ** 2 * np.maximum(np.square(errors).sum(axis=0), at_null)
    margin = ndtri(1 - resampler.options.alpha / 2) * np.sqrt(variance)
    kept = np.sort(np.argsort(-np.abs(tested - other) / (margin + 1e-12), kind="stable")[:MAX_BARS])
    band = np.array([tested, other - margin, other, other + margin]).clip(0, 1)[:, kept]
    more = f"the {MAX_BARS} of {len(columns):,} levels that differ most" * (
        len(kept) < len(columns)
    )
    return Picture(
        name,
        "bars",
        name,
        "share of rows",
        np.arange(len(kept), dtype=float),
        Band.unmended(*band),
        np.array(list(levels))[kept].tolist(),
        np.full((len(shown.rows[int(signed.argmax())]), 3), np.nan),
        title=more,
        is_witness=True,
    )


def _witness(resampler: Resampler, shown: Subsample, signed: Array, column: int) -> Picture:
    active: Array = np.flatnonzero(signed)
    masses = shown.masses_in([column])
    values = {index: shown.values[index][:, column] for index in active}
    left, right = (
        np.concatenate([values[i] for i in active if s * signed[i] > 0]) for s in (1, -1)
    )
    axis = curves.Smoother.over(
        np.r_[left, right], curves.span_of(left, right), min(len(left), len(right))
    )
    unit = axis.bumps.max()  # densities of tiny or huge values cannot be squared
    means, squares, variances = {}, {}, {}
    for index in active:
        one, mass, blocks = resampler.samples[index], masses[index], shown.blocks[index]
        totals = axis.totals(values[index], blocks, len(one.errors), mass) / unit
        means[index] = totals.sum(axis=0)
        squares[index] = mass @ np.square(axis.bumps / unit)[axis.bins(values[index])]
        shares = np.bincount(blocks, mass, len(totals))[:, None]
        variances[index] = np.square(totals - shares * means[index]).sum(axis=0)
    for index in active[np.abs(signed[active]) > 1 - 1e-9]:
        # Where a lone sample has no points its own variance is 0, but the null's is not.
        others = [i for i in active if signed[i] * signed[index] < 0]
        mean, square = (sum(abs(signed[i]) * m[i] for i in others) for m in (means, squares))
        variances[index] = np.maximum(
            variances[index], (square - mean**2) / np.count_nonzero(masses[index])
        )
    difference = unit * np.sum([signed[i] * means[i] for i in active], axis=0)
    spread = unit * np.sqrt(np.sum([signed[i] ** 2 * variances[i] for i in active], axis=0))
    margin = ndtri(1 - resampler.options.alpha / 2) * spread
    # Across the gap to some far values, the smoother's tails would pass for a difference.
    margin = np.maximum(margin, 0.01 * np.abs(difference).max())
    levels = [f"{at:g}" for at in axis.at] if axis.discrete else []
    focus, name = int(signed.argmax()), shown.table.names[column]
    dots = np.where(shown.is_known(focus, [column]), values[focus], np.nan)
    return witness(name, axis.label, axis.at, difference, (-margin, margin), levels, dots)
