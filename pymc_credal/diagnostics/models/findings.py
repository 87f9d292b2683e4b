"""The findings of a model check."""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from functools import partial

import numpy as np

from pymc_credal.backend.caching import cached_property
from pymc_credal.backend.faults import find_faults
from pymc_credal.backend.models.check import ModelCheck
from pymc_credal.backend.models.nulls import Null
from pymc_credal.backend.models.tiles import Piece, Slab, sweep
from pymc_credal.backend.records import Array, Variables, Verdict, Weighed
from pymc_credal.diagnostics.models import overall, pictures, survival
from pymc_credal.diagnostics.models.collect import fault_variables, measure
from pymc_credal.diagnostics.models.fields import with_field
from pymc_credal.diagnostics.models.residuals import Residuals, centre_and_scale, kind_of, size_of
from pymc_credal.diagnostics.models.witnesses import N_BAND, as_scores
from pymc_credal.diagnostics.models.wording import Description
from pymc_credal.diagnostics.pictures import Picture

MAX_MEASURED = 50_000  # observations that sizes are measured on
MAX_JOINT = 6  # outcomes among which a dependent pair is looked for, or whose counts are drawn


@dataclass(frozen=True)
class ModelFindings:
    check: ModelCheck
    verdict: Verdict
    labels: Array  # of the observations
    outcomes: Sequence[str]  # of the columns, before categories are spread over indicators
    levels: Sequence[Sequence[str] | None]  # for each column, if it is categorical
    _raw: dict[int, Residuals] = field(default_factory=dict)
    _scored: dict[int, Residuals] = field(default_factory=dict)

    def variables(self) -> Variables:
        alpha = self.check.options.alpha

        def errors(tested: Weighed) -> Residuals:
            return self._errors(tested.series)

        faults = find_faults(self.verdict, alpha, errors)
        found = [(fault, self._describe(fault.clue)) for fault in faults]
        found = with_field(found, self.verdict, errors, alpha)
        shown = map(self._outcome_picture, range(min(len(self.outcomes), MAX_JOINT)))
        return fault_variables(found, [one for one in shown if one is not None], alpha)

    @cached_property
    def weights(self) -> Array:
        return self.verdict.weights if self.verdict.tested is None else self.verdict.tested

    @cached_property
    def rows(self) -> Array:
        """(observation,) bool. Those with neighbours come first, so that no pair is broken."""
        chance = self.check.options.rng("measured").permutation(len(self.labels))
        order = np.lexsort([chance, ~self.check.neighbourhood.rows])
        return np.isin(np.arange(len(order)), order[:MAX_MEASURED])

    @cached_property
    def columns(self) -> Array:
        """(series,): the column that each comes from."""
        widths = [count if count > 2 else 1 for count in self.check.data.n_levels]
        return np.repeat(np.arange(len(widths)), widths)

    def _describe(self, tested: Weighed) -> Description:
        if tested.family == "statistics":
            name, values = list(self.check.test(self.weights).statistics.items())[tested.series]
            return overall.statistic(
                name, size_of(values[:1], values[1:], self.check.options.alpha)
            )
        if tested.family == "dependence":
            return overall.dependence(list(map(self._errors, range(len(self.columns))[:MAX_JOINT])))
        if tested.along != "all":
            return measure(self._errors(tested.series), tested)
        picture = self._outcome_picture(int(self.columns[tested.series]))
        if picture is not None and picture.kind == "steps":
            return survival.wrong_survival(picture)
        described = measure(self._errors(tested.series), tested)
        return described if picture is None else replace(described, picture=lambda: picture)

    def _outcome_picture(self, column: int) -> Picture | None:
        """Counts of a discrete outcome, or the survival of a censored one."""
        data, name = self.check.data, self.outcomes[column]
        series = np.flatnonzero(self.columns == column).tolist()
        if data.censoring is not None:
            sides, rng = data.censoring[self.rows, column], self.check.options.rng("survival")
            if not sides.any() or (sides < 0).any():
                return None
            return survival.kaplan_meier(self._values(series[0]), sides > 0, rng)
        if levels := self.levels[column]:
            counts = self._counts[:, series]
            counts = counts if len(levels) > 2 else np.c_[len(self.labels) - counts, counts]
            size = size_of(counts[:1], counts[1:], self.check.options.alpha)
            return pictures.of_levels(name, name, "count", size[-len(levels) :], levels)
        if kind_of(self.check.observed[None, :, series[0]]) == "continuous":
            return None
        values = self._values(series[0])
        return None if values.kind == "continuous" else pictures.of_counts(values)

    @cached_property
    def _counts(self) -> Array:
        """(data set, series) sums over all observations."""
        check, null = self.check, self.check.null(self.weights)
        visit = partial(_sum_data_sets, null)
        sums, _ = sweep(
            visit, check.data, null.members, check.options, "Counting", weighted=null.halved
        )
        return np.asarray(sums.T)

    def _values(self, series: int) -> Residuals:
        if series not in self._raw:
            self._raw[series] = self._read(self.check, series)
        return self._raw[series]

    def _errors(self, series: int) -> Residuals:
        if self.check.data.censoring is None:
            return self._values(series)
        if series not in self._scored:
            self._scored[series] = replace(self._read(self._scores, series), kind="scores")
        return self._scored[series]

    @cached_property
    def _scores(self) -> ModelCheck:
        return as_scores(self.check, self.weights)

    def _read(self, check: ModelCheck, series: int) -> Residuals:
        null, rows, data = check.null(self.weights), self.rows, self.check.data
        visit = partial(_read_data_sets, null, series)
        parts = sweep(
            visit,
            check.data,
            null.members,
            check.options,
            "Measuring",
            by_row=[rows],
            weighted=null.halved,
        )[1]
        values, fitted, scales = (
            np.concatenate(part, axis=-1) for part in zip(*parts, strict=True)
        )
        return Residuals(
            self.check.outcomes[series],
            kind_of(values),
            values,
            values - fitted,
            scales,
            fitted,
            self.labels[rows],
            [replace(one, values=one.values[rows]) for one in (*data.clocks, *data.covariates)],
            np.flatnonzero(self.check.neighbourhood.rows[rows]),
            check.options.alpha,
        )


def _data_sets(null: Null, slab: Slab, values: Array) -> Array:
    """From a tile's (..., observation, column) values, the data and then the replicates."""
    picks = null.picks(slab.start, len(slab.observed), N_BAND)
    columns = np.c_[np.zeros(len(picks), int), picks]
    return np.asarray(values[..., np.arange(len(picks))[:, None], columns])


def _sum_data_sets(null: Null, slab: Slab) -> Piece:
    return _data_sets(null, slab, null.tile(slab).values).sum(axis=1), []


def _read_data_sets(null: Null, series: int, slab: Slab, rows: Array) -> Piece:
    values = null.tile(slab).values[series]
    return 0, [(_data_sets(null, slab, values)[rows].T, *centre_and_scale(values[rows, 1:]))]
