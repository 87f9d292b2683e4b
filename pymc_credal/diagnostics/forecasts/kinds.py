"""What differs in explaining forecasts of classes, of quantiles and by draws."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Protocol

import numpy as np

from pymc_credal.adapters.forecasts.read import LabelledForecasts
from pymc_credal.adapters.models.read import LabelledPredictive
from pymc_credal.backend.caching import cached_property
from pymc_credal.backend.forecasts.classes import ClassMixtures
from pymc_credal.backend.forecasts.dependence import pooled_draws
from pymc_credal.backend.forecasts.draws import DrawMixtures
from pymc_credal.backend.forecasts.quantiles import QuantileMixtures
from pymc_credal.backend.forecasts.records import Forecasts
from pymc_credal.backend.forecasts.repairs import (
    MAX_CASES,
    BestRepair,
    repair_classes,
    repair_quantiles,
)
from pymc_credal.backend.forecasts.run import Calibration
from pymc_credal.backend.forecasts.sets import CredalSets, Intervals, even_weights
from pymc_credal.backend.options import Options
from pymc_credal.backend.records import FITTED, Array, Caveat, Covariate, Variables, Verdict
from pymc_credal.diagnostics.diagnosis import Diagnosis, member_variables, verdict_variables
from pymc_credal.diagnostics.forecasts import events, reliability, scoring
from pymc_credal.diagnostics.forecasts.events import Event
from pymc_credal.diagnostics.forecasts.findings import FaultSearch, RateFault
from pymc_credal.diagnostics.forecasts.repairs import (
    MIN_GAIN,
    class_repair_text,
    quantile_repair_text,
)
from pymc_credal.diagnostics.models.explain import explain_verdict

IMPOSSIBLE = (
    "In {:,} of {:,} cases the whole set gave the true label a chance of exactly 0. Taken "
    "literally that refutes the null; p treats it as very unlikely."
)
DEPENDENT = (
    "The cases depend on each other, or share a missed trend. They were taken as independent, "
    "so p may be far too small. If they come in clusters, pass unit=. If the draws are whole paths "
    'or share parameters, use check_model(group="predictions").'
)
ROUNDED = "The probabilities seem to be rounded, so each was allowed to be off by {:g}."
ROUNDED_ZEROS = (
    "In {:,} cases the true label had a stated chance of 0, which passes only if that means below "
    "{:g}. Pass the probabilities with more decimals, or keep them above 0."
)
DECILES = np.arange(1, 10) / 10
COARSE = 0.01  # a rounding error that could hide a fault worth knowing of


@dataclass(frozen=True)
class Advice:
    """How to repair the average."""

    name: str = ""
    gain: float = np.nan  # the fall of the log loss or the pinball loss, summed over the cases
    text: str = ""
    elpd: float = np.nan  # the gain, if it is in the log loss


class Kind(Protocol):
    """One kind of forecast, once it is tested."""

    @property
    def covariates(self) -> Sequence[Covariate]:
        """Those along which to look for faults."""

    def faults(self, search: FaultSearch, weights: Array, of_sets: bool) -> list[RateFault]:
        """A mixture's worst rate in each topic. With `of_sets`, the sets' rates are allowed."""

    def describe(self, search: FaultSearch) -> Variables:
        """The rates and the scores of the returned weights."""

    def repair(self, faults: Sequence[RateFault], options: Options) -> Advice:
        """For the even mixture, which has these faults."""

    def set_width(self) -> float:
        """How far a case's set leaves its most open probability open, on average."""

    def diagnosis(self, options: Options) -> Diagnosis:
        """The labelled verdict, with its notes and warnings. Findings here replace the rates'."""


def kind_of(labelled: LabelledForecasts | LabelledPredictive, tested: Calibration) -> Kind:
    predictor = tested.predictor
    if isinstance(predictor, DrawMixtures):
        assert isinstance(labelled, LabelledPredictive)
        return OfDraws(labelled, tested, predictor)
    assert isinstance(labelled, LabelledForecasts)
    if isinstance(predictor, QuantileMixtures):
        return OfQuantiles(labelled, tested, predictor)
    assert isinstance(labelled.data, Forecasts)
    sets = predictor if isinstance(predictor, Intervals) else predictor.ensemble
    return OfClasses(labelled, tested, sets, labelled.data.labels)


@dataclass(frozen=True)
class OfClasses:
    """Members' class probabilities, or bounds on them."""

    labelled: LabelledForecasts
    tested: Calibration
    sets: CredalSets
    labels: Array

    @property
    def covariates(self) -> Sequence[Covariate]:
        return self.labelled.data.covariates

    def faults(self, search: FaultSearch, weights: Array, of_sets: bool) -> list[RateFault]:
        own = self._events(self._chances(weights))
        return replace(search, by_bounds=of_sets).of_classes(own, self._impossible)

    def describe(self, search: FaultSearch) -> Variables:
        weights, tally = self.tested.verdict.weights, search.tally
        own = self._events(mixture := self._chances(weights))
        variables = reliability.describe_classes(self.sets, mixture, self.labels, own, tally)
        variables |= reliability.describe_covariates(search.covariates, events.distinct(own), tally)
        if isinstance(self.tested.predictor, ClassMixtures):
            variables |= scoring.class_scores(self.tested.predictor, weights)
        return variables | {"class": (("class",), np.array(self.labelled.classes))}

    def repair(self, faults: Sequence[RateFault], options: Options) -> Advice:
        along = next((one.topic.covariate for one in faults if one.topic.covariate), None)
        best = repair_classes(self.sets.centre, self.labels, along, self.tested.units, options)
        text = class_repair_text(best, along.name if along else "")
        return Advice(best.name * (best.gain >= MIN_GAIN), best.gain, text, best.gain)

    def set_width(self) -> float:
        return float((self.sets.upper - self.sets.lower).max(axis=1).mean())

    def diagnosis(self, options: Options) -> Diagnosis:
        labelled, warnings = self.labelled, self.labelled.warnings
        if (count := self._impossible.happened.sum()) and not options.tolerance:
            warnings += (IMPOSSIBLE.format(count, len(self.labels)),)
        variables = _label(self.tested.verdict, labelled.members, labelled.cases, options)
        return self._with_rounding(
            Diagnosis(variables, labelled.notes, warnings, labelled.n_omitted)
        )

    def _with_rounding(self, diagnosis: Diagnosis) -> Diagnosis:
        data = self.labelled.data
        assert isinstance(data, Forecasts)
        if not data.rounding:
            return diagnosis
        if data.rounding < COARSE:
            return replace(diagnosis, method_notes=(ROUNDED.format(data.rounding),))
        at_labels = self.sets.upper[np.arange(len(self.labels)), self.labels]
        count = np.count_nonzero(at_labels <= data.rounding)
        caveats = (Caveat(ROUNDED_ZEROS.format(count, data.rounding), of_rejection=False),)
        notes = (*diagnosis.notes, ROUNDED.format(data.rounding))
        return replace(diagnosis, notes=notes, caveats=caveats * bool(count))

    def _chances(self, weights: Array) -> Array:
        predictor = self.tested.predictor
        return (
            predictor.chances(weights) if isinstance(predictor, ClassMixtures) else self.sets.centre
        )

    def _events(self, mixture: Array) -> list[Event]:
        return events.class_events(self.sets, mixture, self.labels, self.labelled.classes)

    @cached_property
    def _impossible(self) -> Event:
        return events.impossible_event(self.sets, self.labels)


@dataclass(frozen=True)
class OfQuantiles:
    labelled: LabelledForecasts
    tested: Calibration
    mixtures: QuantileMixtures

    @property
    def covariates(self) -> Sequence[Covariate]:
        data = self.mixtures.data
        fitted = data.fitted(self.tested.verdict.weights @ data.values)
        return *data.covariates, Covariate(FITTED, fitted)

    def faults(self, search: FaultSearch, weights: Array, of_sets: bool) -> list[RateFault]:
        own = events.quantile_events(self.mixtures.data, weights, of_sets)
        return replace(search, by_bounds=True).of_numbers(*own)  # The bounds allow for ties.

    def describe(self, search: FaultSearch) -> Variables:
        weights = self.tested.verdict.weights
        own = events.quantile_events(self.mixtures.data, weights, self.tested.adaptive)
        return _describe_numbers(search, *own) | scoring.quantile_scores(self.mixtures, weights)

    def repair(self, faults: Sequence[RateFault], options: Options) -> Advice:
        data = self.mixtures.data
        average = even_weights(data.values.shape[1]) @ data.values
        best = repair_quantiles(average, data.levels, data.outcomes, data.units, options)
        return _quantile_advice(best)

    def set_width(self) -> float:
        values, outcomes = self.mixtures.data.values, self.mixtures.data.outcomes[:, None]
        enclosed = (values.min(axis=1) < outcomes) & (outcomes < values.max(axis=1))
        return float(enclosed.mean(axis=0).max())

    def diagnosis(self, options: Options) -> Diagnosis:
        labelled = self.labelled
        variables = _label(self.tested.verdict, labelled.members, labelled.cases, options)
        return Diagnosis(variables, labelled.notes, labelled.warnings, labelled.n_omitted)


@dataclass(frozen=True)
class OfDraws:
    labelled: LabelledPredictive
    tested: Calibration
    mixtures: DrawMixtures

    @property
    def covariates(self) -> Sequence[Covariate]:
        return self.mixtures.ranges.covariates

    def faults(self, search: FaultSearch, weights: Array, of_sets: bool) -> list[RateFault]:
        own = events.draw_events(self.mixtures.ranges, weights)
        return replace(search, by_bounds=of_sets).of_numbers(*own)

    def describe(self, search: FaultSearch) -> Variables:
        return _describe_numbers(search, *self._events)

    def repair(self, faults: Sequence[RateFault], options: Options) -> Advice:
        is_checked = self.labelled.unit is None and not (self.tested.adaptive or options.tolerance)
        if is_checked and self.mixtures.n_members == 1:  # The model check's findings have mends.
            return Advice()
        data = self.labelled.data
        rows = np.sort(options.rng("repairs").permutation(len(data.observed))[:MAX_CASES])
        quantiles = np.quantile(pooled_draws(data, rows), DECILES, axis=0).T
        units = None if self.tested.units is None else self.tested.units[rows]
        best = repair_quantiles(quantiles, DECILES, data.observed[rows, 0], units, options)
        return _quantile_advice(replace(best, gain=best.gain * len(data.observed) / len(rows)))

    def set_width(self) -> float:
        by_quantile, _ = self._events
        return float(np.max([one.upper - one.lower for one in by_quantile], axis=0).mean())

    def diagnosis(self, options: Options) -> Diagnosis:
        labelled, verdict = self.labelled, self.tested.verdict
        if labelled.unit is not None:  # The model check's bands need independent cases.
            variables = _label(verdict, labelled.models, labelled.observations, options)
            return Diagnosis(variables, labelled.notes, labelled.warnings, labelled.n_omitted)
        # The model check's findings are sharper, but are about a mixture and allow no widening.
        if self.tested.adaptive or options.tolerance:
            verdict = replace(verdict, weighed=())
        diagnosis = explain_verdict(labelled, self.mixtures.check, verdict)
        if self.mixtures.has_dependent_cases(verdict.weights):
            return replace(diagnosis, warnings=(*diagnosis.warnings, DEPENDENT))
        return diagnosis

    @cached_property
    def _events(self) -> tuple[list[Event], list[Event]]:
        return events.draw_events(self.mixtures.ranges, self.tested.verdict.weights)


def _quantile_advice(best: BestRepair) -> Advice:
    return Advice(best.name * (best.gain > 0), best.gain, quantile_repair_text(best))


def _describe_numbers(
    search: FaultSearch, by_quantile: list[Event], central: list[Event]
) -> Variables:
    along = reliability.describe_covariates(search.covariates, central, search.tally)
    return reliability.describe_quantiles(by_quantile, search.tally) | along


def _label(verdict: Verdict, members: Sequence[str], cases: Array, options: Options) -> Variables:
    sizes = dict.fromkeys(members, len(cases))
    return verdict_variables(verdict, options) | member_variables(sizes, cases, verdict)
