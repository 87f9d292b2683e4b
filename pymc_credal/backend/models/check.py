"""Does some mixture of the models explain the data? Score, align, replicate, combine."""

import itertools
from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import partial

import numpy as np

from pymc_credal import limits
from pymc_credal.backend import faces, pvalues
from pymc_credal.backend.alignment import align
from pymc_credal.backend.candidates import MAX_ALONE, conclude, most_promising
from pymc_credal.backend.contexts import blur, contexts
from pymc_credal.backend.models import scores
from pymc_credal.backend.models.design import POOLED, RAW, Design, design_views, projections
from pymc_credal.backend.models.nulls import Mixture, Null
from pymc_credal.backend.models.sums import Coded, Reweighting, TileSummer
from pymc_credal.backend.models.tiles import Piece, Sweep, Tile, Tiling
from pymc_credal.backend.options import Options
from pymc_credal.backend.records import FITTED, Array, Covariate, Predictive, Verdict

#: Past this many effective parameters per observation, in-sample ranks are far from uniform.
MAX_LEVERAGE = 1 / 3
ALLOWANCE = 0.6  # chosen so that Poisson random intercepts hold the level at 2,400 observations
N_KEPT = 8_192  # draws of each model, over all observations, that stand for its raw values


@dataclass(frozen=True)
class Scored:
    """The data and the models in one feature space."""

    data: Predictive
    design: Design
    summer: TileSummer
    sweep: Sweep[Coded]
    kept: list[Array]  # for each model (row, outcome): a sample of its draws for all observations
    observed: Array  # (1, feature)
    means: Array  # (vertex, feature): the models first, then their slack
    owners: Array  # (vertex,): the model behind each vertex
    n_replicates: int

    @property
    def models(self) -> Array:
        return self.means[: len(self.data.draws)]

    def noise(self, mixtures: Sequence[Mixture]) -> list[Array]:
        """For each mixture, (replicate, feature) errors of its data sets around its mean."""
        sums = self.sweep.run(partial(self.summer.replicates, mixtures), "Replicating")[0]
        # A draw is part of the mean that it is compared with, and the data are not.
        fewest = min(self.summer.tiling.n_draws)
        factor = np.sqrt((fewest + 1) / (fewest - 1))
        return [
            factor
            * (one[:, self.design.picks] / len(self.data.observed) - mixture.weights @ self.models)
            for one, mixture in zip(sums, mixtures, strict=True)
        ]

    def mixture(self, weights: Array, count: int | None = None) -> Mixture:
        count = min(count or self.n_replicates, self.n_replicates)
        return Mixture(weights, count, tuple(range(len(self.design.channels))))


def is_saturated(data: Predictive) -> bool:
    """Whether a model has so many parameters that its fitted values mirror the data."""
    return max(data.leverage or (0,)) > MAX_LEVERAGE


def score(data: Predictive, outcomes: Sequence[str], options: Options) -> Scored:
    """Rank every observation among its own draws, and average features of the ranks."""
    tiling = Tiling.of(data, options)
    n_rows, n_models = len(data.observed), len(data.draws)
    _check_size(data, tiling, options)
    fitted, spread, kept = _fitted_values(data, tiling, options)

    rng = options.rng("views")
    # A parameter with leverage h ties residuals to fitted values by h (1 - h), at most a quarter.
    influence = min(max(data.leverage or (0,)), data.scalars / 4)
    fitted, pull = blur(fitted, influence * spread, rng)
    given = [context for one in data.covariates for context in contexts(one, rng)]
    own = [[] if is_saturated(data) else contexts(Covariate(FITTED, f), rng) for f in fitted.T]
    ranked = not (is_saturated(data) and data.relation == "training")
    directions = projections(tiling.n_outcomes, rng)[: None if ranked else 0]
    design = design_views(
        outcomes,
        len(directions) and len(directions) + 1,
        n_models,
        [first + given for first in own],
        fitted_to_data=any(data.leverage or ()),
        ranked=ranked,
        studentised=not is_saturated(data),
    )

    count, whole = options.n_resamples, None
    if data.relation == "whole":
        count = min(count, *tiling.n_draws)
        whole = tuple(rng.permutation(n_draws)[:count] for n_draws in tiling.n_draws)
    cuts = np.stack([scores.thresholds(column) for column in np.vstack(kept).T])
    summer = TileSummer(
        tiling, design.channels, cuts, directions, Null(tiling, whole), is_saturated(data)
    )
    sweep = Sweep(data, tiling, options, summer.encode, [pull, *design.bases])
    vertices = [Reweighting(model) for model in range(n_models)] + (
        _reweightings(data) if ranked else []
    )
    means = sweep.run(partial(summer.means, vertices), "Scoring")[0][:, design.picks] / n_rows
    owners = np.array([vertex.model for vertex in vertices])
    return Scored(data, design, summer, sweep, kept, means[:1], means[1:], owners, count)


def check(scored: Scored) -> Verdict:
    """Test the fitted mixture and each model alone. The largest p-value stands."""
    views, n_models = scored.design.views, len(scored.models)
    joint = views.joint(scored.observed), views.joint(scored.models)
    aligned = align(*joint)
    nearest = most_promising(np.square(joint[1] - joint[0]).sum(axis=1))
    fixed = [_alone(scored, model) for model in nearest]
    if scored.data.relation == "whole" and 1 < n_models <= 4:
        # Shared parameters can carry the fitted weights far from the true ones.
        pairs = itertools.combinations(np.eye(n_models), 2)
        fixed += [scored.mixture((first + second) / 2) for first, second in pairs]
    mixtures = list(fixed)
    if n_models > 1:
        face = np.r_[1, aligned.right]
        if np.count_nonzero(aligned.right) > 1:
            rough = scored.noise([scored.mixture(aligned.right, 200)])[0]
            face = faces.select_face(*joint, aligned, views.joint(rough))
        mixtures.append(scored.mixture(face[1:]))
    noises = scored.noise(mixtures)

    tests = [_test_fixed(scored, *pair) for pair in zip(fixed, noises, strict=False)]
    if n_models > 1:
        points = np.vstack([scored.observed, scored.models])
        replicates = faces.refit(points, face, 1, noises[-1], views)[0]
        statistics = views.distances(scored.observed, scored.means)
        fitted = _combine(scored, np.ones(len(views.records), bool), statistics, replicates)
        tests.append(fitted)
    return conclude(tests[::-1], aligned.right)


def _alone(scored: Scored, model: int) -> Mixture:
    channels = scored.design.channels
    own = [i for i, channel in enumerate(channels) if channel.reference in (model, RAW, POOLED)]
    return Mixture(np.eye(1, len(scored.models), model)[0], scored.n_replicates, tuple(own))


def _test_fixed(scored: Scored, mixture: Mixture, noise: Array) -> Verdict:
    design = scored.design
    used = np.isin(design.references, [design.channels[i].reference for i in mixture.channels])
    views = design.views.only(used)
    slack = np.flatnonzero(mixture.weights[scored.owners] == 1)[1:]
    hull = np.vstack([mixture.weights @ scored.models, scored.means[slack]])
    verdict = _combine(scored, used, views.distances(scored.observed, hull), views.sizes(noise))
    return replace(verdict, weights=mixture.weights)


def _combine(scored: Scored, used: Array, statistics: Array, replicates: Array) -> Verdict:
    design = scored.design
    # The slack vertices are right for normal outcomes and even leverage. This allows for the rest.
    share = min(max(_shrinkage(scored.data), default=0), scored.data.scalars / 4)
    bias = ALLOWANCE * share * design.sensitivities[used] * (not is_saturated(scored.data))
    bias = np.r_[bias, np.sqrt(design.views.balance[used] @ np.square(bias))]
    beyond = np.square(np.maximum(np.sqrt(statistics) - bias, 0))
    evidence = pvalues.to_evidence(beyond, replicates, design.views.resolution)
    return pvalues.combine(design.views.only(used).with_summed, statistics, evidence, np.zeros(1))


def _shrinkage(data: Predictive) -> list[float]:
    """Each model's leverage, less what leaving out takes away."""
    return [h ** (1 if data.relation == "training" else 1.5) for h in data.leverage or ()]


def _reweightings(data: Predictive) -> list[Reweighting]:
    vertices = []
    for model, leverage in enumerate(_shrinkage(data)):
        if is_saturated(data):
            # PSIS cannot undo so much fit, and leaves the scores narrow and short-tailed.
            shapes = itertools.product((0, 0.5, 2, 8), (0, 0.1, 1))
            vertices += [Reweighting(model, temper, 0, trim) for temper, trim in shapes][1:]
        elif leverage:
            # With leverage h, residuals have variance 1 - h and the predictive has 1 + h.
            # Half as much again is allowed for, since h is an estimate.
            share = 1.5 * leverage
            tempers = np.array([0, 1, 2]) * share / (1 - share)
            pairs = itertools.product(tempers.tolist(), (0, 1.5))
            vertices += [Reweighting(model, temper, tilt) for temper, tilt in pairs][1:]
    return vertices


def _fitted_values(
    data: Predictive, tiling: Tiling, options: Options
) -> tuple[Array, Array, list[Array]]:
    observed = tiling.expand(data.observed.T)
    centre = np.median(observed, axis=1)
    scale = 12 * np.abs(observed - centre[:, None]).mean(axis=1)
    scale[scale == 0] = 1
    depth = int(np.clip(-(-N_KEPT // observed.shape[1]), 4, min(tiling.n_draws)))
    visit = partial(_fit_tile, tiling, centre, scale, depth, data.relation == "whole")
    parts = Sweep(data, tiling, options, visit).collect("Reading")
    fitted, spread, apart, *kept = (np.concatenate(column) for column in zip(*parts, strict=True))
    # Which model an observation came from moves its fitted value a little, and a replicate's does
    # not. Noise well above that move, summed over the observations, hides it.
    move = apart * np.sqrt(len(fitted)) / sum(tiling.n_draws)
    return fitted + 2 * move * options.rng("hiding").normal(size=fitted.shape), spread, kept


def _fit_tile(
    tiling: Tiling, centre: Array, scale: Array, depth: int, whole: bool, tile: Tile
) -> Piece:
    # The observed value counts as one more draw. Left out, the Monte Carlo error of the fitted
    # value would correlate with the data's rank and not with a replicate's.
    fitted = (tile.unweighted - centre[:, None, None]) / scale[:, None, None]
    np.clip(fitted, -1, 1, out=fitted)
    spreads = np.array([fitted[:, :, columns].std(axis=2) for columns in tiling.columns])
    rows = np.arange(tile.values.shape[1])[:, None]
    kept = []
    for columns, count in zip(tiling.columns, tiling.n_draws, strict=True):
        draws = (tile.start + rows + np.arange(depth) * count // depth) % count
        kept.append(tile.values[:, rows, columns.start + draws].reshape(len(centre), -1).T)
    apart = np.ptp([fitted[:, :, columns].mean(axis=2) for columns in tiling.columns], axis=0)
    if whole and len(spreads) > 1:  # shared parameters can part models whose means agree
        apart += 2 * spreads.max(axis=0)
    return 0, [(fitted.mean(axis=2).T, spreads.min(axis=0).T, apart.T, *kept)]


def _check_size(data: Predictive, tiling: Tiling, options: Options) -> None:
    n_models, n_rows = len(data.draws), len(data.observed)
    width = 13 + sum(
        13 if one.levels is None else min(len(one.levels), 256) for one in data.covariates
    )
    n_sums = tiling.n_outcomes * (n_models if n_models <= 4 else 1) * (52 + 6 * width)
    replicates = 3 * 8 * options.n_resamples * n_sums * (min(n_models, MAX_ALONE) + (n_models > 1))
    limits.check_memory(
        replicates + n_rows * tiling.n_outcomes * (12 * width + 100 * n_models),
        f"Checking {n_rows:,} observations of {tiling.n_outcomes:,} outcomes against "
        f"{n_models:,} models, given {len(data.covariates):,} covariates,",
        "Select fewer with coords=, var_names= or given=, or lower n_resamples.",
    )
