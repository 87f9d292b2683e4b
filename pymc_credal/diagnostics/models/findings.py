"""The findings of a model check."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field, replace
from functools import partial

import numpy as np

from pymc_credal.adapters.models.read import LabelledPredictive
from pymc_credal.backend.caching import cached_property
from pymc_credal.backend.features import Support
from pymc_credal.backend.models.assessment import is_plainly_dependent
from pymc_credal.backend.models.check import MixtureTest, ModelCheck
from pymc_credal.backend.models.nulls import Null
from pymc_credal.backend.models.tiles import Piece, Slab, sweep, thin
from pymc_credal.backend.records import STATISTIC, Array, Variables, Verdict, Weighed
from pymc_credal.diagnostics.models import collect, pictures, survival
from pymc_credal.diagnostics.models.collect import Candidate
from pymc_credal.diagnostics.models.residuals import Residuals, Size
from pymc_credal.diagnostics.models.witnesses import N_BAND, as_scores
from pymc_credal.diagnostics.pictures import Picture
from pymc_credal.faults import symptoms
from pymc_credal.faults.mending import Named, name_faults, sites_of
from pymc_credal.faults.record import Site, Subject
from pymc_credal.faults.scores import Scores, edges_for, summarise
from pymc_credal.faults.unseen import missable_sizes

MAX_MEASURED = 50_000  # observations that mends are fitted to
MAX_JOINT = 6  # outcomes among which a dependent pair is looked for, or whose counts are drawn
N_AFTER_PASS = 128  # draws of each observation, where only their mean and spread are needed


@dataclass(frozen=True)
class ModelFindings:
    check: ModelCheck
    verdict: Verdict
    labelled: LabelledPredictive
    others: Sequence[Candidate] = ()  # the findings of the model's nodes
    _read: dict[int, tuple[Subject, Residuals]] = field(default_factory=dict)

    def variables(self) -> Variables:
        alpha, n_columns = self.check.options.alpha, len(self.labelled.outcomes)
        always = list(filter(None, map(self._outcome_picture, range(min(n_columns, MAX_JOINT)))))
        if self.verdict.p_value <= alpha:
            return collect.fault_variables(self.shown, always, self.verdict.p_value)
        regime, critical = self.test.regime, float(np.quantile(self.verdict.null, 1 - alpha))
        # The sizes hold for independent rows that were all seen, and all measured.
        is_told = (regime.rule == "held out" or not regime.whole) and not regime.censored
        is_told &= bool(self.check.data.covariates) and bool(self.rows.all())
        sites = self._sites(self._suspects[0]) if is_told and self._suspects else []
        missable = missable_sizes(sites, critical, regime.rule != "held out")
        return collect.unseen_variables(missable, always, alpha)

    @cached_property
    def shown(self) -> list[Candidate]:
        """After a rejection, the findings in their order."""
        alpha, found = self.check.options.alpha, [*self._symptoms(), *self.others]
        for series in self._suspects:
            is_coarse = self.columns[series] in self.labelled.coarse
            sites = [s for s in self._sites(series) if s.about or not is_coarse]
            found += [self._of_mend(one, series) for one in name_faults(sites, alpha)]
        return collect.listed(found)

    @cached_property
    def test(self) -> MixtureTest:
        return self.check.test(self.weights)

    @cached_property
    def weights(self) -> Array:
        return self.verdict.weights if self.verdict.tested is None else self.verdict.tested

    @cached_property
    def rows(self) -> Array:
        """(observation,) bool. Those with neighbours come first, so that no pair is broken."""
        chance = self.check.options.rng("measured").permutation(len(self.check.observed))
        order = np.lexsort([chance, ~self.check.neighbourhood.rows])
        return np.isin(np.arange(len(order)), order[:MAX_MEASURED])

    @cached_property
    def columns(self) -> Array:
        """(series,): the column that each comes from."""
        widths = [count if count > 2 else 1 for count in self.check.data.n_levels]
        return np.repeat(np.arange(len(widths)), widths)

    @cached_property
    def _p_values(self) -> dict[str, float]:
        return collect.view_p_values(self.verdict)

    def _views(self, series: int) -> list[Weighed]:
        return [v for v in self.verdict.weighed if v.series == series and v.kind is not STATISTIC]

    @cached_property
    def _suspects(self) -> list[int]:
        strengths = {}
        for series in filter(self._views, range(len(self.columns))):
            strongest = max(self._views(series), key=lambda one: one.strength)
            strengths[series] = strongest.strength, self._p_values[strongest.view.name]
        # If only an effect or a prior is at fault, the data's nearest views say nothing.
        alpha, is_fallen = self.check.options.alpha, any(one.support >= 0 for one in self.others)
        suspects = collect.suspects(strengths, alpha)
        return [one for one in suspects if strengths[one][1] <= alpha or not is_fallen]

    def _sites(self, series: int) -> list[Site]:
        return sites_of(self.read(series)[0], self._views(series), self._p_values)

    def _of_mend(self, named: Named, series: int) -> Candidate:
        site, column = named.found.site, int(self.columns[series])
        curve = None if site.about else self._survival(column, named)
        if curve is not None and site.fault.topic != "level":
            named = replace(named, description=survival.as_survival(named.description, curve))

        def picture() -> Picture:
            drawn = curve or (None if site.about else self._of_classes(column))
            drawn = drawn or pictures.draw(named.description.show, self._mended(series, named))
            return collect.owned(drawn, site.views[0].view.outcome)

        # The indicators of one outcome's classes mirror each other.
        same = column, site.fault.topic, site.about
        return collect.of_mend(named, picture, self.check.options.alpha, same)

    def _mended(self, series: int, named: Named, as_values: bool = False) -> Residuals:
        subject, residuals = self.read(series)
        scores = named.found.fit.draw(collect.N_MENDED, self.check.options.rng("mended"))
        if subject.kind == "censored" and not as_values:
            return self._scored(series).beside(scores)
        values = subject.scores.values_at(np.nan_to_num(scores))
        return residuals.beside(np.where(np.isnan(scores), 0, values))

    def _symptoms(self) -> Iterator[Candidate]:
        alpha, p_values = self.check.options.alpha, self._p_values
        for column, rounding in self.labelled.coarse.items():
            series, name = (
                int(np.searchsorted(self.columns, column)),
                self.labelled.outcomes[column],
            )
            drawn = partial(pictures.of_ranks, self.read(series)[1])
            symptom = symptoms.coarse_rounding(name, rounding)
            yield collect.of_symptom(symptom, f"rounding of {name}", 0, drawn, np.inf)
        own = {one.view.name: one.series for one in self.verdict.weighed if one.kind is STATISTIC}
        for label, place in own.items():
            if p_values[label] <= alpha:
                name, values = list(self.test.statistics.items())[place]
                size = Size.of(values, alpha)
                drawn = partial(pictures.of_number, name, "statistic", size)
                symptom = symptoms.statistic(name, size.numbers)
                yield collect.of_symptom(symptom, label, p_values[label], drawn, 0)
        if p_values.get("dependence", 1) <= alpha:
            outcomes = [self.read(series)[1] for series in range(len(self.columns))[:MAX_JOINT]]
            yield from collect.of_dependence(outcomes, "dependence", p_values["dependence"])

    def _outcome_picture(self, column: int) -> Picture | None:
        """Counts of a discrete outcome, or the survival of a censored one."""
        series = int(np.searchsorted(self.columns, column))
        if self.check.data.censoring is not None:
            return self._survival(column)
        if self.labelled.levels[column] or not self.test.supports[series].integer:
            return self._of_classes(column)
        return pictures.of_counts(self.read(series)[1])

    def _survival(self, column: int, named: Named | None = None) -> Picture | None:
        censoring, series = self.check.data.censoring, int(np.searchsorted(self.columns, column))
        if (
            censoring is None
            or (sides := censoring[self.rows, column]).min() < 0
            or not sides.any()
        ):
            return None
        times = self.read(series)[1] if named is None else self._mended(series, named, True)
        return survival.kaplan_meier(times, sides > 0, self.check.options.rng("survival"))

    def _of_classes(self, column: int) -> Picture | None:
        if not (levels := self.labelled.levels[column]):
            return None
        name, counts = self.labelled.outcomes[column], self._counts[:, self.columns == column]
        counts = counts if len(levels) > 2 else np.c_[len(self.check.observed) - counts, counts]
        size = Size.of(counts, self.check.options.alpha)
        return pictures.of_levels(name, name, "count", size[-len(levels) :], levels)

    @cached_property
    def _counts(self) -> Array:
        """(data set, series) sums over all observations."""
        check, null = self.check, self.check.null(self.weights)
        visit = partial(_sum_data_sets, null)
        sums, _ = sweep(
            visit, check.data, null.members, check.options, "Counting", weighted=null.halved
        )
        return np.asarray(sums.T)

    def _scored(self, series: int) -> Residuals:
        """Censored values cannot be compared with their draws, so pictures show their scores."""
        shown, residuals = as_scores(self.check, self.weights), self.read(series)[1]
        draws = shown.data.draws[0][:, self.rows, series]
        values, zeros = np.vstack([shown.observed[self.rows, series], draws]), 0 * residuals.fitted
        name = shown.outcomes[series]
        return replace(
            residuals, name=name, is_discrete=False, values=values, fitted=zeros, scales=1 + zeros
        )

    def read(self, series: int) -> tuple[Subject, Residuals]:
        if series not in self._read:
            self._read[series] = self._sweep(series)
        return self._read[series]

    def _sweep(self, series: int) -> tuple[Subject, Residuals]:
        check, null, rows = self.check, self.check.null(self.weights), self.rows
        data, support = check.data, self.test.supports[series]
        is_censored = data.censoring is not None
        support = Support(nonnegative=support.nonnegative) if is_censored else support
        kept = check.surveys[null.members[0]].kept[:, series]
        edges = edges_for(check.observed[:, series], kept, support)
        count = None if self.verdict.p_value <= check.options.alpha else N_AFTER_PASS
        visit = partial(_read_series, null, series, support, edges, count)
        parts = sweep(
            visit,
            data,
            null.members,
            check.options,
            "Measuring",
            by_row=[rows],
            weighted=null.halved,
        )[1]
        values, summary = (np.concatenate(part) for part in zip(*parts, strict=True))
        scores, labels = Scores.of(summary, support, edges), self.labelled.observations[rows]
        name, alpha = check.outcomes[series], check.options.alpha
        residuals = Residuals(
            name, "residuals", support.integer, values.T, scores.means, scores.sds, labels, alpha
        )
        covariates = (*data.clocks, *data.covariates)
        subject = Subject(
            name,
            scores.in_own_units() if is_censored else scores,
            labels,
            {one.name: replace(one, values=one.values[rows]) for one in covariates},
            np.flatnonzero(rows),
            np.flatnonzero(check.neighbourhood.rows[rows]),
            self.test.absorption.directions,
            self.test.absorption.fitted is not None,
            count is not None or self._is_sound,
            "censored" if is_censored else "values",
            self.test.regime.leverage,
        )
        return subject, residuals

    @cached_property
    def _is_sound(self) -> bool:
        check, regime, model = self.check, self.test.regime, int(self.weights.argmax())
        if regime.rule != "held out":
            return not regime.whole
        return not is_plainly_dependent(check.data, model, check.neighbourhood, check.options)


def _data_sets(null: Null, slab: Slab, values: Array) -> Array:
    """From a tile's (..., observation, column) values, the data and then the replicates."""
    picks = null.picks(slab.start, len(slab.observed), N_BAND)
    columns = np.c_[np.zeros(len(picks), int), picks]
    return np.asarray(values[..., np.arange(len(picks))[:, None], columns])


def _sum_data_sets(null: Null, slab: Slab) -> Piece:
    return _data_sets(null, slab, null.tile(slab).values).sum(axis=1), []


def _read_series(
    null: Null,
    series: int,
    support: Support,
    edges: Array,
    count: int | None,
    slab: Slab,
    rows: Array,
) -> Piece:
    values = null.tile(slab).values[series]
    own = (
        values[rows] if count is None else np.c_[values[rows, 0], thin(values[rows, 1:].T, count).T]
    )
    return 0, [(_data_sets(null, slab, values)[rows], summarise(own, support, edges))]
