"""Diagnostics of a model check: weights, contributions, and witnesses in the data's units."""

from collections.abc import Sequence
from dataclasses import replace
from functools import partial

import numpy as np

from pymc_credal.backend.models.check import Scored
from pymc_credal.backend.models.nulls import Mixture
from pymc_credal.backend.models.sums import TileSummer
from pymc_credal.backend.models.tiles import Piece, Sweep, Tile
from pymc_credal.backend.options import Options
from pymc_credal.backend.records import FITTED, Array, Covariate, Sample, Variables, Verdict, View
from pymc_credal.backend.samples.distance import Effect, measure_effect
from pymc_credal.backend.samples.embedding import N_PILOT, embed
from pymc_credal.backend.samples.full import comparisons
from pymc_credal.backend.samples.nulls import Resampler
from pymc_credal.diagnostics import curves, geometry
from pymc_credal.diagnostics.sample_witnesses import overview, show

N_BAND = 200  # replicate data sets behind a null band
MAX_PLOTTED = 5_000  # observations behind a witness
MAX_CONTEXTS = 6


def raw_view(scored: Scored, options: Options) -> tuple[Resampler, Effect]:
    """The outcome's values, scaled by the data alone. Ranks saturate, so distances use these."""
    observed = scored.summer.tiling.expand(scored.data.observed.T).T
    ruler = observed[options.rng("ruler").choice(len(observed), min(len(observed), N_PILOT), False)]
    samples = [Sample(observed), *map(Sample, scored.kept)]
    resampler = Resampler(embed(samples, options, ruler), options)
    pairs = comparisons("specification", 1, len(scored.kept))
    return resampler, measure_effect(resampler, pairs, 0.0)


def describe_models(
    scored: Scored, verdict: Verdict, raw: Resampler, names: Sequence[str]
) -> Variables:
    options, signed = raw.options, np.r_[1, -verdict.weights]
    shown = show(raw, signed, 0)
    pair = comparisons("specification", 1, len(scored.kept))[0]
    variables = overview(raw, shown, pair, signed, 1, names)
    variables["weight_interval"] = ("vertex", "bound"), _intervals(scored, verdict.weights, options)
    variables["contribution"] = ("observation",), _contributions(scored, verdict.weights)

    observed = scored.summer.tiling.expand(scored.data.observed.T).T
    plotted = options.rng("plotted").permutation(len(observed)) < MAX_PLOTTED
    visit = partial(
        _replicate_values, scored.summer, scored.mixture(verdict.weights, N_BAND), shown.columns
    )
    sweep = Sweep(scored.data, scored.summer.tiling, options, visit, [plotted])
    centres, replicates = (
        np.concatenate(p, axis=1) for p in zip(*sweep.collect("Plotting"), strict=True)
    )
    quantiles = np.array([options.alpha / 2, 1 - options.alpha / 2])
    p_values = dict(zip(verdict.views, verdict.view_p_values, strict=True))

    panels = []
    candidates: list[tuple[float, int, int, str, Covariate, str]] = []
    for place, column in enumerate(shown.columns):
        name, y = names[column], observed[:, column]
        panels.append(_along_outcome(name, y, plotted, replicates[place], quantiles))
        owner = name if len(names) > 1 else ""
        for covariate in (Covariate(FITTED, centres[place]), *scored.data.covariates):
            for kind, views in ("mean", ("trend", "mean", "shape")), ("spread", ("spread",)):
                p = min(p_values.get(View(view, covariate.name, owner), 1) for view in views)
                if kind == "mean" or p <= options.alpha:
                    candidates.append((p, len(candidates), place, owner, covariate, kind))
    chosen = sorted(sorted(candidates, key=lambda c: c[:2])[:MAX_CONTEXTS], key=lambda c: c[1])
    for p, _, place, owner, covariate, kind in chosen:
        column, centre = shown.columns[place], centres[place]
        residuals, noise = observed[:, column] - centre, replicates[place] - centre[plotted, None]
        # Fitted values that differ only by Monte Carlo error, or by leaving out an outlier, would
        # draw a trend that is not there.
        varies = np.ptp(np.quantile(centre, [0.05, 0.95])) > np.abs(noise).mean() / 2
        if varies or p <= options.alpha or covariate.name != FITTED:
            panel = _along_context(covariate, kind, residuals, plotted, noise, quantiles)
            name = f"{owner}: {panel.name}" if owner else panel.name
            panels.append(replace(panel, name=name, outcome=names[column]))
    return variables | curves.stack_panels(panels)


def _intervals(scored: Scored, weights: Array, options: Options) -> Array:
    if len(weights) == 1:
        return np.ones((1, 2))
    views, count = scored.design.views, geometry.n_refits(len(weights))
    noise = views.joint(scored.noise([scored.mixture(weights, count)])[0])
    # Each model's mean has a Monte Carlo error too, which is all that tells equal models apart.
    others = options.rng("intervals").integers(len(noise), size=(len(noise), len(weights)))
    errors = noise[others] / np.sqrt(scored.summer.tiling.n_draws)[:, None]
    means = views.joint(np.vstack([scored.observed, scored.models]))
    errors = np.concatenate([noise[:, None], errors], axis=1)
    return geometry.weight_intervals(means, 1, errors, options.alpha)[1:]


def _contributions(scored: Scored, weights: Array) -> Array:
    # Each observation's share of the squared distance, summed over the views.
    views, design = scored.design.views, scored.design
    gap = views.joint(views.joint(scored.observed[0] - weights @ scored.models))
    direction = np.bincount(design.picks, gap, design.n_sums) / len(scored.data.observed)
    visit = partial(scored.summer.contributions, weights, direction)
    return np.concatenate(scored.sweep.run(visit, "Locating the misfit")[1])


def _replicate_values(summer: TileSummer, mixture: Mixture, columns: Array, tile: Tile) -> Piece:
    values = tile.values[columns]
    parts = zip(mixture.weights, summer.tiling.columns, strict=True)
    centres = sum(weight * values[:, :, draws].mean(axis=2) for weight, draws in parts if weight)
    cells = summer.null.cells(mixture, tile.start, values.shape[1])[tile.extras[0]]
    return 0, [(centres, values.reshape(len(columns), -1)[:, cells])]


def _along_outcome(
    name: str, y: Array, plotted: Array, replicates: Array, quantiles: Array
) -> curves.Panel:
    n_rows, count = replicates.shape
    some = replicates[:, :: max(n_rows * count // 20_000, 1)].ravel()
    axis = curves.Smoother.over(np.r_[y[plotted], some], curves.span_of(y, some), n_rows)
    data = axis.totals(y[plotted], np.zeros(n_rows, int), 1, None)[0] / n_rows
    null = axis.totals(replicates, np.arange(count), count, None) / n_rows
    lower, upper = np.quantile(null - null.mean(axis=0), quantiles, axis=0)
    levels = [f"{at:g}" for at in axis.at] if axis.discrete else []
    return curves.Panel(
        name, name, axis.label, axis.at, data - null.mean(axis=0), lower, upper, y, None, levels
    )


def _along_context(
    covariate: Covariate,
    kind: str,
    residuals: Array,
    plotted: Array,
    noise: Array,
    quantiles: Array,
) -> curves.Panel:
    x, name, label = covariate.values.astype(np.float64), covariate.name, "residual"
    if kind == "spread":
        typical = np.abs(noise).mean(axis=1, keepdims=True)
        null, data = np.abs(noise) - typical, np.abs(residuals[plotted]) - typical[:, 0]
        name, label, residuals = f"{name} (spread)", "excess |residual|", np.full(len(x), np.nan)
        residuals[plotted] = data
    else:
        null, data = noise, residuals[plotted]
    present = np.unique(x[plotted])
    if covariate.levels is None and len(present) > min(curves.MAX_LEVELS, len(x) / 3):
        at = np.linspace(present[0], present[-1], curves.N_POINTS)
        width = max(np.ptp(present) * 0.09 * len(data) ** -0.2, at[1] - at[0])
        local = np.exp(-0.5 * np.square(np.subtract.outer(at, x[plotted]) / width))
        local[local.sum(axis=1) < 0.2] = np.nan
        levels = []
    else:
        codes = np.searchsorted(present, x[plotted])
        strength = np.abs(np.bincount(codes, data)) / np.sqrt(np.bincount(codes))
        at = present[np.sort(np.argsort(-strength)[: curves.N_POINTS])]
        local = np.equal.outer(at, x[plotted]).astype(np.float64)
        levels = [covariate.levels[int(a)] if covariate.levels else f"{a:g}" for a in at]
    local /= local.sum(axis=1, keepdims=True)
    lower, upper = np.quantile(local @ null, quantiles, axis=1)
    return curves.Panel(
        name, covariate.name, label, at, local @ data, lower, upper, x, residuals, levels
    )
