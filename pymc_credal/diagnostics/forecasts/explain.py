"""Run one calibration test, for each kind of forecast, and label what it finds."""

from collections.abc import Callable, Sequence
from dataclasses import replace

import numpy as np

from pymc_credal.adapters.forecasts.read import LabelledForecasts
from pymc_credal.adapters.models.read import LabelledPredictive
from pymc_credal.backend.candidates import MAX_ALONE, conclude, largest_p
from pymc_credal.backend.forecasts.adaptive import class_game
from pymc_credal.backend.forecasts.betting import Game
from pymc_credal.backend.forecasts.classes import ClassMixtures
from pymc_credal.backend.forecasts.constant import Mixtures, run_candidates, tolerate
from pymc_credal.backend.forecasts.draws import DrawMixtures, discretise, score_game
from pymc_credal.backend.forecasts.quantiles import QuantileMixtures, quantile_game
from pymc_credal.backend.forecasts.records import Forecasts, Quantiles
from pymc_credal.backend.forecasts.sets import CredalSets, Ensemble, Intervals, even_weights
from pymc_credal.backend.forecasts.shipping import to_ship
from pymc_credal.backend.models.assessment import is_plainly_dependent
from pymc_credal.backend.models.check import ModelCheck
from pymc_credal.backend.options import Options
from pymc_credal.backend.records import FITTED, Array, Covariate, Variables, Verdict
from pymc_credal.backend.stacking import stacking_weights
from pymc_credal.diagnostics.diagnosis import (
    Diagnosis,
    member_variables,
    verdict_variables,
)
from pymc_credal.diagnostics.findings import finding_variables
from pymc_credal.diagnostics.forecasts import events, reliability, scoring
from pymc_credal.diagnostics.forecasts.findings import (
    FaultSearch,
    RateFault,
    forecast_findings,
    leading,
)
from pymc_credal.diagnostics.models.explain import explain_verdict
from pymc_credal.errors import InputError
from pymc_credal.limits import MIN_POINTS, check_minimum

#: A set that leaves a chance open by more than this cannot say whether the event is likely.
TOO_WIDE = 0.5
DEPENDENT = (
    "The cases depend on each other, or share a missed trend. This test takes them as independent, "
    "so p may be far too small. If they come in clusters, pass unit=. If the draws are whole paths "
    'or share parameters, use check_model(group="predictions").'
)


def run_calibration(
    adaptive: bool, labelled: LabelledForecasts | LabelledPredictive, options: Options
) -> Diagnosis:
    units = _units_of(labelled.unit)
    if isinstance(labelled, LabelledPredictive):
        diagnosis = _of_draws(labelled, units, adaptive, options)
    elif isinstance(data := labelled.data, Quantiles):
        diagnosis = _of_quantiles(labelled, replace(data, units=units), adaptive, options)
    else:
        diagnosis = _of_classes(labelled, replace(data, units=units), adaptive, options)
    notes, found = list(diagnosis.notes), {k: v[1] for k, v in diagnosis.variables.items()}
    if not adaptive and len(found["vertex"]) > MAX_ALONE:
        notes.append(f"Only the {MAX_ALONE} most promising members were also tested alone.")
    if adaptive and not found["reject"] and found["set_width"] > TOO_WIDE:
        notes.append(
            "The sets are too wide for a pass to mean much: a set that holds everything is never "
            "rejected."
        )
    return replace(diagnosis, notes=tuple(notes))


def _units_of(unit: Covariate | None) -> Array | None:
    """None if no two cases share a unit."""
    if unit is None:
        return None
    check_minimum(count := len(unit.levels or ()), MIN_POINTS, "unit", f'unit="{unit.name}"')
    return unit.values if count < len(unit.values) else None


def _of_classes(
    labelled: LabelledForecasts, data: Forecasts, adaptive: bool, options: Options
) -> Diagnosis:
    sets: CredalSets
    if data.are_bounds:  # They have no members, so the test is always adaptive.
        sets = Intervals(data.probabilities)
        verdict, variables = _test_sets(class_game(sets, data, options), np.ones(1), options)
    else:
        mixtures = ClassMixtures(data, options)
        sets = mixtures.ensemble
        game = class_game(sets, data, options) if adaptive else None
        verdict, variables = _test_and_ship(mixtures, game, options)
        variables |= scoring.class_scores(mixtures, verdict.weights)
    inquiry = _inquiry(data.covariates, data.units, verdict, options)
    impossible = events.impossible_event(sets, data.labels)

    def faults_of(weights: Array, of_sets: bool) -> list[RateFault]:
        own = events.class_events(sets, sets.mixture(weights), data.labels, labelled.classes)
        return replace(inquiry, by_bounds=of_sets).of_classes(own, impossible)

    mixture = sets.mixture(verdict.weights)
    found = events.class_events(sets, mixture, data.labels, labelled.classes)
    variables |= reliability.describe_classes(sets, mixture, data.labels, found, inquiry.tally)
    variables |= reliability.describe_covariates(
        inquiry.covariates, events.distinct(found), inquiry.tally
    )
    variables |= _name_faults(faults_of, verdict, variables, adaptive, options)
    variables["class"] = ("class",), np.array(labelled.classes)
    variables["set_width"] = (), (sets.upper - sets.lower).max(axis=1).mean()
    doubts = labelled.warnings
    if (count := impossible.happened.sum()) and not options.tolerance:
        doubts += (
            f"In {count:,} of {len(data.labels):,} cases the whole set gave the true label a "
            "chance of exactly 0. Taken literally that refutes the null; p treats it as very "
            "unlikely.",
        )
    variables |= _labelled(labelled.members, labelled.cases, verdict, options)
    return Diagnosis(variables, verdict.notes, doubts, labelled.n_omitted)


def _of_quantiles(
    labelled: LabelledForecasts, data: Quantiles, adaptive: bool, options: Options
) -> Diagnosis:
    mixtures = QuantileMixtures(data, options)
    game = quantile_game(data, data.values, options) if adaptive else None
    verdict, variables = _test_and_ship(mixtures, game, options)
    fitted = Covariate(FITTED, (verdict.weights @ data.values).mean(axis=1))
    inquiry = _inquiry((*data.covariates, fitted), data.units, verdict, options)

    def faults_of(weights: Array, of_sets: bool) -> list[RateFault]:
        own = events.quantile_events(data, weights, of_sets)
        return replace(inquiry, by_bounds=True).of_numbers(*own)  # The bounds allow for ties.

    ladder, central = events.quantile_events(data, verdict.weights, adaptive)
    variables |= reliability.describe_quantiles(ladder, inquiry.tally)
    variables |= reliability.describe_covariates(inquiry.covariates, central, inquiry.tally)
    variables |= _name_faults(faults_of, verdict, variables, adaptive, options)
    variables |= scoring.quantile_scores(mixtures, verdict.weights)
    outcomes = data.outcomes[:, None]
    disputed = (data.values.min(axis=1) < outcomes) & (outcomes < data.values.max(axis=1))
    variables["set_width"] = (), disputed.mean(axis=0).max()
    variables |= _labelled(labelled.members, labelled.cases, verdict, options)
    return Diagnosis(variables, (), labelled.warnings, labelled.n_omitted)


def _of_draws(
    labelled: LabelledPredictive, units: Array | None, adaptive: bool, options: Options
) -> Diagnosis:
    # The model check's own tolerance is a kernel distance, which is not what is meant here.
    check = ModelCheck(labelled.data, labelled.outcomes, replace(options, tolerance=0.0))
    mixtures, ranges = DrawMixtures(check, units), discretise(labelled.data, units, options)
    even = even_weights(len(labelled.models))
    if adaptive:
        likeliest = stacking_weights(Ensemble(ranges.probabilities).of_class(ranges.labels))
        verdict, variables = _test_sets(score_game(ranges, options), likeliest, options)
    else:
        tests, variables = _test_mixtures(mixtures, len(even), options)
        passing = (test for test in tests if test.p_value > options.alpha)
        verdict = conclude(tests, next(passing, largest_p(tests)).weights)
    variables["even_p_value"] = (), tolerate(mixtures, mixtures.test(even), options).p_value
    inquiry = _inquiry(ranges.covariates, units, verdict, options)

    def faults_of(weights: Array, of_sets: bool) -> list[RateFault]:
        return replace(inquiry, by_bounds=of_sets).of_numbers(*events.draw_events(ranges, weights))

    ladder, central = events.draw_events(ranges, verdict.weights)
    variables |= reliability.describe_quantiles(ladder, inquiry.tally)
    variables |= reliability.describe_covariates(inquiry.covariates, central, inquiry.tally)
    variables |= _name_faults(faults_of, verdict, variables, adaptive, options)
    variables["set_width"] = (), np.max([one.upper - one.lower for one in ladder], axis=0).mean()
    if labelled.unit is not None:  # The model check's bands and intervals need independent cases.
        variables |= _labelled(labelled.models, labelled.observations, verdict, options)
        return Diagnosis(variables, labelled.notes, labelled.warnings, labelled.n_omitted)
    # The model check's findings are sharper, but are about a mixture and allow no widening.
    if adaptive or options.tolerance:
        verdict = replace(verdict, weighed=())
    diagnosis = explain_verdict(labelled, check, verdict)
    doubts = (*diagnosis.warnings, *[DEPENDENT] * _has_dependent_cases(check, verdict))
    return replace(diagnosis, variables=variables | diagnosis.variables, warnings=doubts)


def _test_and_ship(
    mixtures: ClassMixtures | QuantileMixtures, game: Game | None, options: Options
) -> tuple[Verdict, Variables]:
    """Test the sets if there is a `game` against them, or else the fixed mixtures."""
    fitted = mixtures.fitted
    even = even_weights(len(fitted.weights))
    if game is not None:
        verdict, variables = _test_sets(game, fitted.weights, options)
    else:
        tests, variables = _test_mixtures(mixtures, len(even), options)
        verdict = conclude(tests, to_ship(tests, fitted, mixtures.losses, options.alpha))
        own = (test.p_value for test in tests if np.array_equal(test.weights, verdict.weights))
        variables["weights_p_value"] = (), max(own)
    try:
        alone = mixtures.test(even)
    except InputError:  # Its replicates would not fit in memory, and the test of the sets has none.
        alone = mixtures.game(even).verdict(0, even)
    variables["even_p_value"] = (), tolerate(mixtures, alone, options).p_value
    return verdict, variables


def _test_sets(game: Game, weights: Array, options: Options) -> tuple[Verdict, Variables]:
    verdict = game.verdict(options.tolerance, weights)
    return verdict, {"widening": ((), game.widening())}


def _test_mixtures(
    mixtures: Mixtures, n_members: int, options: Options
) -> tuple[list[Verdict], Variables]:
    tested = run_candidates(mixtures, n_members, options)
    return tested.tests, {
        "widening": ((), tested.widening),
        "deciding_weights": (("vertex",), largest_p(tested.tests).weights),
    }


def _labelled(
    members: Sequence[str], cases: Array, verdict: Verdict, options: Options
) -> Variables:
    sizes = dict.fromkeys(members, len(cases))
    return verdict_variables(verdict, options) | member_variables(sizes, cases, verdict)


def _inquiry(
    covariates: Sequence[Covariate], units: Array | None, verdict: Verdict, options: Options
) -> FaultSearch:
    """It takes the covariates in the order in which the verdict would name them."""
    order = np.lexsort([-verdict.view_statistics, verdict.view_p_values])
    places = {verdict.views[view].context: at for at, view in reversed(list(enumerate(order)))}
    worst_first = sorted(covariates, key=lambda one: places.get(one.name, len(order)))
    return FaultSearch(reliability.Tally(options.alpha, units), worst_first, options.tolerance)


def _name_faults(
    faults_of: Callable[[Array, bool], list[RateFault]],
    verdict: Verdict,
    variables: Variables,
    adaptive: bool,
    options: Options,
) -> Variables:
    """The findings, about the sets or else the returned weights; and the even mixture's worst."""
    found = forecast_findings(faults_of(verdict.weights, adaptive), verdict.p_value, options.alpha)
    worst = []
    if "even_p_value" in variables and (p_value := variables["even_p_value"][1]) <= options.alpha:
        faults = faults_of(even_weights(len(verdict.weights)), False)
        worst = leading(faults, p_value, options.alpha)[:1]
    return finding_variables(found) | {
        "even_finding": ((), "".join(fault.name for fault in worst)),
        "even_finding_text": ((), "".join(fault.claim for fault in worst)),
    }


def _has_dependent_cases(check: ModelCheck, verdict: Verdict) -> bool:
    """Whether the leading member's draws show it, or neighbours' errors are alike."""
    tested = check.test(verdict.weights).verdict
    pairs = zip(tested.views, tested.view_p_values, strict=True)
    if any(view.aspect == "neighbours" and p <= check.options.alpha for view, p in pairs):
        return True
    leading = int(verdict.weights.argmax())
    return is_plainly_dependent(check.data, leading, check.neighbourhood, check.options)
