"""The findings of a model check."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field, replace
from functools import partial

import numpy as np

from pymc_credal.adapters.models.read import LabelledPredictive
from pymc_credal.backend.caching import cached_property
from pymc_credal.backend.models.assessment import is_plainly_dependent
from pymc_credal.backend.models.check import MixtureTest, ModelCheck
from pymc_credal.backend.records import STATISTIC, Array, Variables, Verdict, ViewEvidence
from pymc_credal.diagnostics.models import collect, pictures, survival
from pymc_credal.diagnostics.models.collect import Candidate
from pymc_credal.diagnostics.models.residuals import Residuals
from pymc_credal.diagnostics.models.subjects import read_series, series_totals
from pymc_credal.diagnostics.models.witnesses import as_scores
from pymc_credal.diagnostics.pictures import Band, Picture
from pymc_credal.faults import symptoms
from pymc_credal.faults.mending import Named, name_faults, sites_of
from pymc_credal.faults.record import Site, Subject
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
    _series: dict[int, tuple[Subject, Residuals]] = field(default_factory=dict)

    def variables(self) -> Variables:
        alpha, n_columns = self.check.options.alpha, len(self.labelled.outcomes)
        always = list(filter(None, map(self._outcome_picture, range(min(n_columns, MAX_JOINT)))))
        if self.verdict.p_value <= alpha:
            return collect.fault_variables(self.shown, always, self.verdict.p_value)
        regime, critical = self.test.regime, float(np.quantile(self.verdict.null, 1 - alpha))
        # The sizes hold for independent rows that were all seen, and all measured.
        has_sizes = (regime.rule == "held out" or not regime.whole) and not regime.censored
        has_sizes &= bool(self.check.data.covariates) and bool(self.rows.all())
        sites = self._sites(self._suspects[0]) if has_sizes and self._suspects else []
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

    def _first_series(self, column: int) -> int:
        return int(np.searchsorted(self.columns, column))

    def _views(self, series: int) -> list[ViewEvidence]:
        return [v for v in self.verdict.weighed if v.series == series and v.kind is not STATISTIC]

    @cached_property
    def _suspects(self) -> list[int]:
        strengths = {
            series: collect.strongest(self._views(series), self._p_values)
            for series in filter(self._views, range(len(self.columns)))
        }
        # If only an effect or a prior is at fault, the data's nearest views say nothing.
        alpha, has_others = self.check.options.alpha, any(one.support >= 0 for one in self.others)
        suspects = collect.suspects(strengths, alpha)
        return [one for one in suspects if strengths[one][1] <= alpha or not has_others]

    def _sites(self, series: int) -> list[Site]:
        return sites_of(self._read(series)[0], self._views(series), self._p_values)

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
        subject, residuals = self._read(series)
        scores = named.found.fit.draw(collect.N_MENDED, self.check.options.rng("mended"))
        if subject.kind == "censored" and not as_values:
            return self._scored(series).beside(scores)
        values = subject.scores.values_at(np.nan_to_num(scores))
        return residuals.beside(np.where(np.isnan(scores), 0, values))

    def _symptoms(self) -> Iterator[Candidate]:
        alpha, p_values = self.check.options.alpha, self._p_values
        for column, rounding in self.labelled.coarse.items():
            residuals = self._read(self._first_series(column))[1]
            yield collect.of_rounding(self.labelled.outcomes[column], rounding, residuals)
        own = {one.view.name: one.series for one in self.verdict.weighed if one.kind is STATISTIC}
        for label, place in own.items():
            if p_values[label] <= alpha:
                name, values = list(self.test.statistics.items())[place]
                band = Band.of(values, alpha)
                drawn = partial(pictures.of_number, name, "statistic", band)
                symptom = symptoms.statistic(name, band.numbers)
                yield collect.of_symptom(symptom, label, p_values[label], drawn, 0)
        if p_values.get("dependence", 1) <= alpha:
            outcomes = [self._read(series)[1] for series in range(len(self.columns))[:MAX_JOINT]]
            yield from collect.of_dependence(outcomes, "dependence", p_values["dependence"])

    def _outcome_picture(self, column: int) -> Picture | None:
        """Counts of a discrete outcome, or the survival of a censored one."""
        series = self._first_series(column)
        if self.check.data.censoring is not None:
            return self._survival(column)
        if self.labelled.levels[column] or not self.test.supports[series].integer:
            return self._of_classes(column)
        return pictures.of_counts(self._read(series)[1])

    def _survival(self, column: int, named: Named | None = None) -> Picture | None:
        censoring, series = self.check.data.censoring, self._first_series(column)
        if (
            censoring is None
            or (sides := censoring[self.rows, column]).min() < 0
            or not sides.any()
        ):
            return None
        times = self._read(series)[1] if named is None else self._mended(series, named, True)
        return survival.kaplan_meier(times, sides > 0, self.check.options.rng("survival"))

    def _of_classes(self, column: int) -> Picture | None:
        if not (levels := self.labelled.levels[column]):
            return None
        name, counts = self.labelled.outcomes[column], self._counts[:, self.columns == column]
        counts = counts if len(levels) > 2 else np.c_[len(self.check.observed) - counts, counts]
        band = Band.of(counts, self.check.options.alpha)
        return pictures.of_levels(name, name, "count", band[-len(levels) :], levels)

    @cached_property
    def _counts(self) -> Array:
        return series_totals(self.check, self.weights)

    def _scored(self, series: int) -> Residuals:
        """Censored values cannot be compared with their draws, so pictures show their scores."""
        shown, residuals = as_scores(self.check, self.weights), self._read(series)[1]
        draws = shown.data.draws[0][:, self.rows, series]
        values, zeros = np.vstack([shown.observed[self.rows, series], draws]), 0 * residuals.fitted
        name = shown.outcomes[series]
        return replace(
            residuals, name=name, is_discrete=False, values=values, fitted=zeros, scales=1 + zeros
        )

    def _read(self, series: int) -> tuple[Subject, Residuals]:
        if series not in self._series:
            check, labels = self.check, self.labelled.observations[self.rows]
            is_rejected = self.verdict.p_value <= check.options.alpha
            count = None if is_rejected else N_AFTER_PASS
            subject, residuals = read_series(check, self.weights, series, self.rows, labels, count)
            is_sound = not is_rejected or self._is_sound
            self._series[series] = replace(subject, is_sound=is_sound), residuals
        return self._series[series]

    @cached_property
    def _is_sound(self) -> bool:
        check, regime, model = self.check, self.test.regime, int(self.weights.argmax())
        if regime.rule != "held out":
            return not regime.whole
        return not is_plainly_dependent(check.data, model, check.neighbourhood, check.options)
