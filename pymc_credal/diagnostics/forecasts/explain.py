"""Label what a calibration test finds, for any kind of forecast."""

from collections.abc import Iterator, Sequence
from dataclasses import replace

import numpy as np

from pymc_credal.adapters.forecasts.read import LabelledForecasts
from pymc_credal.adapters.models.read import LabelledPredictive
from pymc_credal.backend.candidates import MAX_ALONE
from pymc_credal.backend.forecasts.dependence import FoundUnits
from pymc_credal.backend.forecasts.run import Calibration
from pymc_credal.backend.forecasts.sets import even_weights
from pymc_credal.backend.options import Options
from pymc_credal.backend.records import Caveat, Covariate, Variables, Verdict
from pymc_credal.backend.serial import MIN_BLOCKS
from pymc_credal.diagnostics.diagnosis import Diagnosis
from pymc_credal.diagnostics.findings import finding_variables
from pymc_credal.diagnostics.forecasts.findings import (
    FaultSearch,
    RateFault,
    forecast_findings,
    leading,
)
from pymc_credal.diagnostics.forecasts.kinds import Advice, kind_of
from pymc_credal.diagnostics.forecasts.reliability import Tally

#: A set that leaves a chance open by more than this cannot say whether the event is likely.
MAX_SET_WIDTH = 0.5


def explain_calibration(
    labelled: LabelledForecasts | LabelledPredictive,
    tested: Calibration,
    found: FoundUnits | None,
    options: Options,
) -> Diagnosis:
    kind, verdict = kind_of(labelled, tested), tested.verdict
    covariates = _worst_first(kind.covariates, verdict)
    search = FaultSearch(Tally(options.alpha, tested.units), covariates, options.tolerance)
    faults = kind.faults(search, verdict.weights, of_sets=tested.adaptive)
    width = kind.set_width()

    even_faults, advice, is_rejected = list[RateFault](), Advice(), False
    if tested.even_p_value is not None and tested.even_p_value <= options.alpha:
        own_faults = kind.faults(search, even_weights(len(verdict.weights)), of_sets=False)
        even_faults = leading(own_faults, tested.even_p_value, options.alpha)
        advice, is_rejected = kind.repair(even_faults, options), True
    findings = forecast_findings(faults, verdict.p_value, options.alpha)
    if (
        advice.text
        and findings[0].direction
        and np.allclose(verdict.weights, 1 / len(verdict.weights))
    ):
        first = findings[0]  # It is of the average too, so the repair is its mend.
        findings[0] = replace(first, text=f"{first.text} {advice.text}", gain=advice.elpd)

    variables = _test_variables(tested) | {"set_width": ((), width)} | kind.describe(search)
    variables |= finding_variables(findings) | _even_variables(even_faults, advice)
    variables |= {} if tested.even_p_value is None else {"even_reject": ((), is_rejected)}
    own = kind.diagnosis(options)
    return replace(
        own,
        variables=variables | own.variables,
        notes=(*own.notes, *_dependence_notes(found, options)),
        method_notes=(*own.method_notes, *_notes(tested)),
        caveats=(*own.caveats, *_caveats(tested, width, found, options.alpha)),
    )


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


def _even_variables(faults: Sequence[RateFault], advice: Advice) -> Variables:
    return {
        "even_finding": ((), faults[0].name if faults else ""),
        "even_finding_text": ((), faults[0].claim if faults else ""),
        "repair": ((), advice.name),
        "repair_gain": ((), advice.gain),
        "repair_text": ((), advice.text),
    }


def _dependence_notes(found: FoundUnits | None, options: Options) -> list[str]:
    if found is None or options.independent is False:
        return []
    reading = "Many cases are copies, so each case and its copies were read as one unit."
    if found.run:
        reading = (
            f"Neighbouring cases have alike errors, so runs of {found.run:,} were read as units. "
            "If they come in clusters, unit= is sharper."
        )
    return [f"{reading} If they are independent, pass independent=True."]


def _notes(tested: Calibration) -> list[str]:
    if not tested.adaptive and len(tested.verdict.weights) > MAX_ALONE:
        return [f"Only the {MAX_ALONE} most promising members were also tested alone."]
    return []


def _caveats(
    tested: Calibration, width: float, found: FoundUnits | None, alpha: float
) -> Iterator[Caveat]:
    if found is not None and tested.units is not None and tested.units.max() + 1 < MIN_BLOCKS:
        yield Caveat(
            f"The errors stay alike for so long that the cases make under {MIN_BLOCKS} units, too "
            "few for a pass to mean much. Test on more cases, or pass independent=True.",
            of_rejection=False,
        )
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
