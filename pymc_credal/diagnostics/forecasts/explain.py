"""Label what a calibration test finds, for any kind of forecast."""

from collections.abc import Iterator, Sequence
from dataclasses import replace

import numpy as np

from pymc_credal.adapters.forecasts.read import LabelledForecasts
from pymc_credal.adapters.models.read import LabelledPredictive
from pymc_credal.backend.candidates import MAX_ALONE
from pymc_credal.backend.forecasts.run import Calibration
from pymc_credal.backend.forecasts.sets import even_weights
from pymc_credal.backend.options import Options
from pymc_credal.backend.records import Caveat, Covariate, Variables, Verdict
from pymc_credal.diagnostics.diagnosis import Diagnosis
from pymc_credal.diagnostics.findings import finding_variables
from pymc_credal.diagnostics.forecasts.findings import FaultSearch, forecast_findings, leading
from pymc_credal.diagnostics.forecasts.kinds import Kind, kind_of
from pymc_credal.diagnostics.forecasts.reliability import Tally

#: A set that leaves a chance open by more than this cannot say whether the event is likely.
MAX_SET_WIDTH = 0.5


def explain_calibration(
    labelled: LabelledForecasts | LabelledPredictive, tested: Calibration, options: Options
) -> Diagnosis:
    kind, verdict = kind_of(labelled, tested), tested.verdict
    covariates = _worst_first(kind.covariates, verdict)
    search = FaultSearch(Tally(options.alpha, tested.units), covariates, options.tolerance)
    faults = kind.faults(search, verdict.weights, of_sets=tested.adaptive)
    width = kind.set_width()

    variables = _test_variables(tested) | {"set_width": ((), width)} | kind.describe(search)
    variables |= finding_variables(forecast_findings(faults, verdict.p_value, options.alpha))
    variables |= _even_finding(kind, search, tested, options.alpha)
    own = kind.diagnosis(options)
    notes = (*own.notes, *_notes(tested))
    caveats = (*own.caveats, *_caveats(tested, width, options.alpha))
    return replace(own, variables=variables | own.variables, notes=notes, caveats=caveats)


def _worst_first(covariates: Sequence[Covariate], verdict: Verdict) -> list[Covariate]:
    """In the order in which the verdict would name them."""
    order = np.lexsort([-verdict.view_statistics, verdict.view_p_values])
    places = {verdict.views[view].context: at for at, view in reversed(list(enumerate(order)))}
    return sorted(covariates, key=lambda one: places.get(one.name, len(order)))


def _test_variables(tested: Calibration) -> Variables:
    numbers = {
        "widening": tested.widening,
        "even_p_value": tested.even_p_value,
        "weights_p_value": tested.weights_p_value,
    }
    variables: Variables = {name: ((), one) for name, one in numbers.items() if one is not None}
    if not tested.adaptive:
        variables["deciding_weights"] = ("vertex",), tested.verdict.tested
    return variables


def _even_finding(kind: Kind, search: FaultSearch, tested: Calibration, alpha: float) -> Variables:
    """The even mixture's main fault, if it is rejected."""
    name = text = ""
    if tested.even_p_value is not None and tested.even_p_value <= alpha:
        faults = kind.faults(search, even_weights(len(tested.verdict.weights)), of_sets=False)
        if named := leading(faults, tested.even_p_value, alpha):
            name, text = named[0].name, named[0].claim
    return {"even_finding": ((), name), "even_finding_text": ((), text)}


def _notes(tested: Calibration) -> list[str]:
    if not tested.adaptive and len(tested.verdict.weights) > MAX_ALONE:
        return [f"Only the {MAX_ALONE} most promising members were also tested alone."]
    return []


def _caveats(tested: Calibration, width: float, alpha: float) -> Iterator[Caveat]:
    if tested.adaptive and width > MAX_SET_WIDTH:
        yield Caveat(
            "The sets are too wide for a pass to mean much: a set that holds everything is never "
            'rejected. Test the members\' mixtures, with weights="constant", or narrow the sets.',
            of_rejection=False,
        )
    p_value = tested.weights_p_value
    if p_value is not None and tested.verdict.p_value > alpha >= p_value:
        yield Caveat(
            f"Some mixture passes, but the returned weights do not (p = {p_value:.3g}), and none "
            "that passes was shown to score as well. Recalibrate them before use.",
            of_rejection=False,
        )
