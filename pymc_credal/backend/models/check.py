"""Does some mixture of the models explain the data? Test the promising ones; the largest p stands.

Each is tested as one predictive distribution, by its own draws alone. So a model's own p-value
does not depend on the other models, and a model that no mixture needs costs nothing.
"""

import itertools
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field, replace

import numpy as np

from pymc_credal import limits
from pymc_credal.backend.bases import Basis, fitted_bases
from pymc_credal.backend.caching import cached_property
from pymc_credal.backend.candidates import MAX_ALONE, conclude, most_promising, vertex_weights
from pymc_credal.backend.features import Support
from pymc_credal.backend.interactions import Bases, covariate_bases
from pymc_credal.backend.link import Link
from pymc_credal.backend.models import evidence
from pymc_credal.backend.models import weights as mixing
from pymc_credal.backend.models.absorption import Absorption, find_absorption
from pymc_credal.backend.models.assessment import assess
from pymc_credal.backend.models.closeness import Closeness, closeness
from pymc_credal.backend.models.design import Contexts, lay_out
from pymc_credal.backend.models.nulls import Null, Resampled
from pymc_credal.backend.models.regimes import Assessment, Regime, choose_regime
from pymc_credal.backend.models.shares import share_out, strongest
from pymc_credal.backend.models.statistics import evaluate_statistics
from pymc_credal.backend.models.studentising import studentised
from pymc_credal.backend.models.sums import sum_features
from pymc_credal.backend.models.survey import Fitted, Survey, fitted_values, survey
from pymc_credal.backend.models.tiles import as_series, series_counts
from pymc_credal.backend.neighbours import MAX_ROWS, Neighbourhood, find_neighbours
from pymc_credal.backend.options import Options
from pymc_credal.backend.records import Array, Predictive, Verdict, ViewKind
from pymc_credal.backend.stacking import stacking_weights
from pymc_credal.progress import track

N_PAIRED = 4  # models whose even pairs are tested, when draws are kept whole
LEAST_SD = 0.05  # of the mean one: a row that the model is all but sure of may not take over


@dataclass(frozen=True)
class MixtureTest:
    verdict: Verdict
    regime: Regime
    contributions: Array  # (observation,): its share of the misfit
    refined: Array | None  # better weights, if there are any
    statistics: dict[str, Array]  # the user's own, each (1 + draw,)
    supports: list[Support]
    absorption: Absorption


@dataclass(frozen=True)
class ModelCheck:
    """One check. Each step runs once, and only if something asks for it."""

    data: Predictive
    outcomes: Sequence[str]  # a name for each series
    kinds: Sequence[ViewKind]
    options: Options
    _tests: dict[bytes, MixtureTest] = field(default_factory=dict)
    _resampled: Resampled = field(default_factory=dict)
    _assessments: dict[int, Assessment] = field(default_factory=dict)

    def __post_init__(self) -> None:
        data, (n_rows, n_series) = self.data, self.observed.shape
        width = 15 + sum(
            (60 + 256 * one.is_time) if one.levels is None else 2 * min(len(one.levels), 256)
            for one in data.covariates
        )
        replicates = 3 * 8 * self.options.n_resamples * n_series * (40 + 4 * width)
        n_with_neighbours = min(n_rows * n_series, MAX_ROWS) * bool(data.covariates)
        by_row = n_rows * (12 * width + 400 * n_series + 200 * len(data.draws))
        limits.check_memory(
            replicates + 12 * self.options.n_resamples * n_with_neighbours + by_row,
            f"Checking {n_rows:,} observations of {n_series:,} outcomes against "
            f"{len(data.draws):,} models, given {len(data.covariates):,} covariates,",
            "Select fewer with coords=, var_names= or given=, or lower n_resamples.",
        )

    @cached_property
    def verdict(self) -> Verdict:
        total = min(len(self.data.draws), MAX_ALONE) + 1
        tests = list(track(self.candidates(), total, self.options.label("Testing models")))
        return conclude(tests, self.weights)

    def candidates(self) -> Iterator[Verdict]:
        """Tests of the fitted mixture, of the promising models alone, and of some even pairs."""
        yield self.test(self.first_guess).verdict
        if (n_models := len(self.data.draws)) == 1:
            return
        yield self.test(self.weights).verdict
        promising = most_promising(-np.log(self.likelihoods + 0.5).sum(axis=0))
        alone = [vertex_weights(model, n_models) for model in promising]
        yield from (self.test(weights).verdict for weights in alone)
        # Parameters that a whole draw shares can carry the fitted weights far from the true ones.
        for first, second in itertools.combinations(promising[:N_PAIRED], 2):
            if self.assessment(first).dependent or self.assessment(second).dependent:
                yield self.test(np.isin(np.arange(n_models), [first, second]) / 2).verdict

    @cached_property
    def first_guess(self) -> Array:
        if len(self.data.draws) == 1:
            return np.ones(1)
        return mixing.tidied(stacking_weights(self.likelihoods))

    @cached_property
    def weights(self) -> Array:
        """The fitted mixture."""
        refined = self.test(self.first_guess).refined
        return self.first_guess if refined is None else refined

    def test(self, weights: Array) -> MixtureTest:
        if (key := weights.tobytes()) not in self._tests:
            self._tests[key] = self._test(weights)
        return self._tests[key]

    @property
    def tests(self) -> list[MixtureTest]:
        """Those of the mixtures that have been tested."""
        return list(self._tests.values())

    def null(self, weights: Array) -> Null:
        return Null.of(self.data, weights, self.regime(weights), self.options, self._resampled)

    def regime(self, weights: Array) -> Regime:
        members = np.flatnonzero(weights).tolist()
        assessments = [self.assessment(member) for member in members]
        return choose_regime(self.data, members, assessments, weights[members])

    @property
    def regimes(self) -> dict[int, Regime]:
        """By its position, the regime of each model that a test has used."""
        models, count = sorted(self._assessments), len(self.data.draws)
        return {model: self.regime(vertex_weights(model, count)) for model in models}

    def assessment(self, model: int) -> Assessment:
        if model not in self._assessments:
            found = assess(self.data, model, self.neighbourhood, self.options)
            # Group effects that the posterior has lost show as dependence, like redrawn ones. Only
            # they also bring the draws near the data.
            if found.dependent and not self.data.influences[model].whole:
                found = replace(found, hides_parameters=self.closeness(model).is_too_close)
            self._assessments[model] = found
        return self._assessments[model]

    def closeness(self, model: int) -> Closeness:
        supports = self._supports(self.surveys[model].kept)
        return closeness(self.data, model, supports, self.options)

    def _supports(self, kept: Array) -> list[Support]:
        """For each series, from (row, series) draws."""
        widths = series_counts(self.data.n_levels)
        found = (Support.of(*pair) for pair in zip(kept.T, self.observed.T, strict=True))
        return [
            Support(one.cuts, nonnegative=one.nonnegative)
            if column in self.data.rounded
            else replace(one, of_trials=column in self.data.of_trials)
            for one, column in zip(found, np.repeat(range(len(widths)), widths), strict=True)
        ]

    @cached_property
    def observed(self) -> Array:
        """(observation, series)"""
        return as_series(self.data.observed.T, self.data.n_levels).T

    @cached_property
    def surveys(self) -> list[Survey]:
        return survey(self.data, self.observed, self.options)

    @cached_property
    def likelihoods(self) -> Array:
        return mixing.likelihoods([one.nearest for one in self.surveys])

    @cached_property
    def bases(self) -> Bases:
        return covariate_bases(self.data.covariates, self.options.rng("bases"))

    @cached_property
    def neighbourhood(self) -> Neighbourhood:
        numeric, factors, rng = self.bases.numeric, self.bases.factors, self.options.rng("near")
        return find_neighbours(
            numeric, self.data.time_covariates, factors, self.observed.shape, rng
        )

    def _test(self, weights: Array) -> MixtureTest:
        data, options, near = self.data, self.options, self.neighbourhood
        kept = np.vstack([self.surveys[member].kept for member in np.flatnonzero(weights)])
        supports = self._supports(kept)
        regime = self.regime(weights)
        null = self.null(weights)
        fitted = None
        # In a censored row the draws, and so their mean, depend on the outcome.
        if regime.rule != "limited" and not regime.censored:
            binary = np.array([support.binary for support in supports])
            fitted = fitted_values(data, null, kept, binary, options)
        along_fitted, by_fitted = self._fitted_bases(fitted, regime, supports)
        absorption, leftovers = self._leftovers(weights, fitted, along_fitted, supports)
        contexts = Contexts(
            len(self.observed),
            self.bases.bases,
            leftovers,
            along_fitted,
            near.near,
            absorption.held,
        )
        rng = options.rng("projections")
        design = lay_out(self.kinds, self.outcomes, supports, contexts, regime, rng)
        sums = sum_features(data, null, regime, supports, design, near.rows, options)
        weighed = evidence.weigh_terms(
            design, studentised(sums, design, regime, supports), by_fitted, regime.leverage
        )
        statistics: dict[str, Array] = {}
        if data.statistics:
            statistics, picks = evaluate_statistics(data, weights, regime, options)
            weighed += evidence.weigh_statistics(statistics, picks, {k.aspect for k in self.kinds})
        verdict = strongest(weighed, share_out(weighed, data.covariates), weights)
        return MixtureTest(
            verdict,
            regime,
            evidence.contributions(design, sums),
            mixing.refine(weights, design, sums) if sums.n_members else None,
            statistics,
            supports,
            absorption,
        )

    def _leftovers(
        self,
        weights: Array,
        fitted: Fitted | None,
        along_fitted: Sequence[Sequence[Basis]],
        supports: Sequence[Support],
    ) -> tuple[Absorption, Sequence[Basis]]:
        """What the mixture's main model has absorbed, and the covariates' bases less that."""
        model, given = int(weights.argmax()), self.bases.bases
        if not self.data.influences[model].n_parameters or self.assessment(model).dependent:
            return Absorption(), given
        line, responses = None, None
        if fitted is not None and len(supports) == 1:
            line = next((basis for basis in along_fitted[0] if basis.kind == "line"), None)
            sds = fitted.unit[0] * fitted.spreads[0]
            link = Link.of(fitted.centre[0] + fitted.unit[0] * fitted.means[0], sds, supports[0])
            responses = link.slopes / np.maximum(sds, LEAST_SD * sds.mean() or 1)
            responses /= responses.max()
        absorption = find_absorption(self.data, model, given, line, self.options)
        return absorption, [absorption.leftover(basis, responses) for basis in given]

    def _fitted_bases(
        self, fitted: Fitted | None, regime: Regime, supports: Sequence[Support]
    ) -> tuple[list[list[Basis]], Array]:
        """Each series' bases of its fitted value, and the further inflation of their sums."""
        if fitted is None:
            return [[]] * len(self.outcomes), np.ones(len(self.outcomes))
        means, spreads = fitted.means, fitted.spreads
        typical = np.sqrt(np.square(spreads).mean(axis=1))
        signs = self.options.rng("nudges").choice([-1, 1], len(self.observed))
        errors = np.outer(typical, signs) / np.sqrt(len(signs))
        others = means + regime.pull * fitted.residuals
        bases = [
            fitted_bases(means[i], others[i], errors[i], spreads[i] if support.binary else None)
            for i, support in enumerate(supports)
        ]
        # A left-out fitted value holds the other residuals, so a pair of them can count twice.
        twice = 4 * regime.leverage * np.square(typical) / (means.var(axis=1) + 1e-30)
        return bases, 1 + np.minimum(twice, 1) * (regime.rule == "left out")
