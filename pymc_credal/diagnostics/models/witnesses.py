"""The data beside a mixture of models, in the data's units: distance, map, CDFs and witnesses."""

from collections.abc import Sequence
from dataclasses import replace
from functools import partial

import numpy as np
from scipy.special import ndtri

from pymc_credal.backend.models.check import ModelCheck
from pymc_credal.backend.models.nulls import Null
from pymc_credal.backend.models.tiles import Piece, Slab, sweep
from pymc_credal.backend.records import (
    FITTED,
    Array,
    Covariate,
    Influence,
    Predictive,
    Sample,
    Variables,
    Verdict,
    View,
)
from pymc_credal.backend.samples.distance import Effect, measure_effect
from pymc_credal.backend.samples.embedding import N_PILOT, embed
from pymc_credal.backend.samples.full import comparisons
from pymc_credal.backend.samples.nulls import Resampler
from pymc_credal.diagnostics import curves
from pymc_credal.diagnostics.pictures import Picture, waiting, witness
from pymc_credal.diagnostics.samples.subsample import subsample
from pymc_credal.diagnostics.samples.witnesses import overview

N_BAND = 200  # replicate data sets behind a null band
MAX_PLOTTED = 5_000  # observations behind a witness
MAX_CONTEXTS = 6
WITNESS_ASPECTS = {"mean": ("trend", "bend", "mean", "shape"), "spread": ("spread",)}


def raw_view(check: ModelCheck) -> tuple[Resampler, Effect]:
    """The outcome's values, scaled by the data alone. Ranks saturate, so distances use these."""
    observed, options = check.observed, check.options
    rows = options.rng("ruler").choice(len(observed), min(len(observed), N_PILOT), False)
    samples = [Sample(observed), *(Sample(survey.kept) for survey in check.surveys)]
    resampler = Resampler(embed(samples, options, observed[rows]), options)
    return resampler, measure_effect(
        resampler, comparisons("specification", 1, len(samples) - 1), 0
    )


def as_scores(check: ModelCheck, weights: Array) -> ModelCheck:
    """A stand-in for showing censored data: their normal scores, beside standard normal draws.

    The draws are not censored as the data were, so their raw values would always look wrong.
    """
    data, null, rng = check.data, check.null(weights), check.options.rng("scores")
    parts = sweep(
        partial(_share_ranges, null),
        data,
        null.members,
        check.options,
        "Plotting",
        weighted=null.halved,
    )[1]
    scores = ndtri(rng.uniform(*np.concatenate(parts, axis=1)).clip(1e-4, 1 - 1e-4))
    draws = (rng.standard_normal((N_BAND, *scores.shape), np.float32),) * len(weights)
    shown = Predictive(
        scores, draws, (0,) * scores.shape[1], (Influence(),) * len(weights), data.covariates
    )
    names = [f"{name} (normal score)" for name in check.outcomes]
    return ModelCheck(shown, names, check.kinds, check.options)


def describe_models(
    check: ModelCheck, verdict: Verdict, raw: Resampler, owners: Sequence[str]
) -> Variables:
    """`owners` are the outcomes as the verdict's views name them."""
    options, signed, names = check.options, np.r_[1, -verdict.weights], check.outcomes
    shown = subsample(raw, signed, 0)
    pair = comparisons("specification", 1, len(verdict.weights))[0]
    variables = overview(raw, shown, pair, signed, 1, names)

    observed, data = check.observed, check.data
    plotted = options.rng("plotted").permutation(len(observed)) < MAX_PLOTTED
    null = check.null(verdict.weights)
    visit = partial(_replicate_values, null, shown.columns)
    parts = sweep(
        visit, data, null.members, options, "Plotting", by_row=[plotted], weighted=null.halved
    )[1]
    centres, replicates = (np.concatenate(part, axis=1) for part in zip(*parts, strict=True))
    quantiles = np.array([options.alpha / 2, 1 - options.alpha / 2])
    p_values = dict(zip(verdict.views, verdict.view_p_values, strict=True))

    witnesses = []
    candidates: list[tuple[float, int, int, Covariate, str]] = []
    for place, column in enumerate(shown.columns):
        name, y = names[column], observed[:, column]
        witnesses.append(_along_outcome(name, y, plotted, replicates[place], quantiles))
        owner = owners[column] if len(names) > 1 else ""
        for covariate in (Covariate(FITTED, centres[place]), *data.covariates):
            for kind, aspects in WITNESS_ASPECTS.items():
                p = min(p_values.get(View(aspect, covariate.name, owner), 1) for aspect in aspects)
                if kind == "mean" or p <= options.alpha:
                    candidates.append((p, len(candidates), place, covariate, kind))
    chosen = sorted(sorted(candidates, key=lambda c: c[:2])[:MAX_CONTEXTS], key=lambda c: c[1])
    for p, _, place, covariate, kind in chosen:
        column, centre = shown.columns[place], centres[place]
        residuals, noise = observed[:, column] - centre, replicates[place] - centre[plotted, None]
        # Fitted values that differ only by Monte Carlo error, or by leaving out an outlier, would
        # draw a trend that is not there.
        varies = np.ptp(np.quantile(centre, [0.05, 0.95])) > np.abs(noise).mean() / 2
        if varies or p <= options.alpha or covariate.name != FITTED:
            one = _along_context(covariate, kind, residuals, plotted, noise, quantiles)
            outcome = names[column]
            name = f"{outcome}: {one.name}" if len(names) > 1 else one.name
            ylabel = f"{one.ylabel} of {outcome}"
            witnesses.append(replace(one, name=name, ylabel=ylabel, outcome=outcome))
    return variables | waiting(witnesses)


def _share_ranges(null: Null, slab: Slab) -> Piece:
    """(bound, observation, series): the shares of the draws below each value, and up to it."""
    values = null.tile(slab).values.swapaxes(0, 1)
    bounds = [(values < values[:, :, :1]).mean(axis=2), (values <= values[:, :, :1]).mean(axis=2)]
    return 0, [np.stack(bounds)]


def _replicate_values(null: Null, columns: Array, slab: Slab, plotted: Array) -> Piece:
    values = null.tile(slab).values[columns]
    picks = null.picks(slab.start, len(plotted), N_BAND)[plotted]
    replicates = np.take_along_axis(values[:, plotted], picks[None], axis=2)
    return 0, [(values[:, :, 1:].mean(axis=2), replicates)]


def _along_outcome(
    name: str, y: Array, plotted: Array, replicates: Array, quantiles: Array
) -> Picture:
    n_rows, count = replicates.shape
    some = replicates[:, :: max(n_rows * count // 20_000, 1)].ravel()
    axis = curves.Smoother.over(np.r_[y[plotted], some], curves.span_of(y, some), n_rows)
    data = axis.totals(y[plotted], np.zeros(n_rows, int), 1, None)[0] / n_rows
    null = axis.totals(replicates, np.arange(count), count, None) / n_rows
    lower, upper = np.quantile(null - null.mean(axis=0), quantiles, axis=0)
    levels = [f"{at:g}" for at in axis.at] if axis.discrete else []
    return witness(name, axis.label, axis.at, data - null.mean(axis=0), (lower, upper), levels, y)


def _along_context(
    covariate: Covariate,
    kind: str,
    residuals: Array,
    plotted: Array,
    noise: Array,
    quantiles: Array,
) -> Picture:
    x, name, label = covariate.values.astype(np.float64), covariate.name, "residual"
    if kind == "spread":
        typical = np.abs(noise).mean(axis=1, keepdims=True)
        null, data = np.abs(noise) - typical, np.abs(residuals[plotted]) - typical[:, 0]
        name, label, residuals = f"{name} (spread)", "excess |residual|", np.full(len(x), np.nan)
        residuals[plotted] = data
    else:
        null, data = noise, residuals[plotted]
    at, local, levels = curves.local_weights(replace(covariate, values=covariate.values[plotted]))
    if len(at) > curves.N_POINTS:
        strength = np.abs(local @ data) / np.linalg.norm(local, axis=1)
        kept = np.sort(np.argsort(-strength)[: curves.N_POINTS])
        at, local, levels = at[kept], local[kept], [levels[i] for i in kept]
    lower, upper = np.quantile(local @ null, quantiles, axis=1)
    picture = witness(covariate.name, label, at, local @ data, (lower, upper), levels, x, residuals)
    return replace(picture, name=name)
