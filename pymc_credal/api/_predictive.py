"""Label what a model check finds. Regression calibration shares this."""

import numpy as np

from pymc_credal.adapters.predictive.read import LabelledPredictive
from pymc_credal.backend.models.check import ModelCheck
from pymc_credal.backend.models.tiles import MAX_DRAWS
from pymc_credal.backend.records import Verdict
from pymc_credal.diagnostics import model_witnesses
from pymc_credal.diagnostics.findings.of_models import MAX_MEASURED, ModelFindings
from pymc_credal.results.build import (
    Draft,
    deciding_vertex,
    member_variables,
    verdict_variables,
)


def settings_of(labelled: LabelledPredictive) -> dict[str, str | int | float]:
    return {
        "kernel": "gaussian and Hermite features of normal scores",
        "outcomes": ", ".join(labelled.outcomes),
        "given": ", ".join(covariate.name for covariate in labelled.data.covariates),
    }


def outcome_names(labelled: LabelledPredictive) -> list[str]:
    """A name for each outcome, after the backend has spread categories over indicators."""
    names = []
    for name, levels in zip(labelled.outcomes, labelled.levels, strict=True):
        shown = levels if levels is not None and len(levels) > 2 else (levels or ())[-1:]
        names += [f"{name}={level}" for level in shown] or [name]
    return names


def draft_of(labelled: LabelledPredictive, check: ModelCheck, verdict: Verdict) -> Draft:
    """Label a verdict on predictive draws, and add the diagnostics."""
    options, fitted = check.options, check.test(verdict.weights)
    shown = model_witnesses.as_scores(check, verdict.weights) if fitted.regime.censored else check
    raw, effect = model_witnesses.raw_view(shown)
    verdict = effect.beyond(verdict, options.tolerance)
    variables = verdict_variables(verdict, options) | effect.interval(options.alpha)
    variables |= model_witnesses.describe_models(shown, verdict, raw, check.outcomes)
    most = max(MAX_DRAWS, options.n_resamples)
    n_draws = {
        name: min(draws.shape[0], most)
        for name, draws in zip(labelled.models, labelled.data.draws, strict=True)
    }
    variables |= member_variables(n_draws, labelled.observations, verdict)
    intervals = model_witnesses.weight_intervals(check, verdict.weights)
    variables["weight_interval"] = ("vertex", "bound"), intervals
    variables["contribution"] = ("observation",), fitted.contributions
    if verdict.weighed:
        found = ModelFindings(
            check, verdict, labelled.observations, labelled.outcomes, labelled.levels
        )
        variables |= found.variables() | deciding_vertex(verdict, labelled.models)
    each_k = [influence.pareto_k for influence in labelled.data.influences]
    if any(k is not None for k in each_k):
        unknown = np.full(len(labelled.observations), np.nan)
        pareto_k = np.stack([unknown if k is None else k for k in each_k])
        variables["pareto_k"] = ("vertex", "observation"), pareto_k
    notes = (*labelled.notes, *verdict.notes, *_left_out(check))
    return Draft(variables, notes, labelled.warnings, labelled.n_omitted)


def _left_out(check: ModelCheck) -> list[str]:
    """What the caps on cost kept out of the check."""
    counts = {
        "interactions": check.bases.n_left_out,
        "ways to be neighbours": check.neighbourhood.n_left_out,
    }
    notes = []
    if cut := [f"{count:,} {what}" for what, count in counts.items() if count]:
        notes.append(
            f"Not checked, to bound the cost: {' and '.join(cut)}. Pairs of covariates are taken "
            "in the order of given=, so put first those that matter, such as time and place."
        )
    if check.neighbourhood.thinned:
        count = check.neighbourhood.rows.sum()
        notes.append(f"Neighbours were compared among {count:,} of the observations.")
    if len(check.observed) > MAX_MEASURED:
        notes.append(f"The findings' sizes were measured on {MAX_MEASURED:,} of the observations.")
    return notes
