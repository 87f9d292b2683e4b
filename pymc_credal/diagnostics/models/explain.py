"""Label what a model check finds. Regression calibration shares this."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from pymc_credal.adapters.models.read import LabelledPredictive
from pymc_credal.backend.models.check import ModelCheck
from pymc_credal.backend.models.tiles import MAX_DRAWS
from pymc_credal.backend.records import Variables, Verdict
from pymc_credal.diagnostics.diagnosis import (
    Diagnosis,
    covariate_variables,
    deciding_vertex,
    member_variables,
    verdict_variables,
)
from pymc_credal.diagnostics.models import witnesses
from pymc_credal.diagnostics.models.caveats import verdict_caveats
from pymc_credal.diagnostics.models.collect import Candidate
from pymc_credal.diagnostics.models.findings import MAX_MEASURED, ModelFindings
from pymc_credal.diagnostics.models.regimes import notes_and_warnings
from pymc_credal.diagnostics.models.weights import weight_intervals

NO_NODES: Variables = {
    name: (("node",), np.zeros(0, float if name == "node_p_value" else str))
    for name in ("node", "node_p_value", "node_role", "node_skipped")
}


def settings_of(labelled: LabelledPredictive) -> dict[str, str | int | float]:
    return {
        "kernel": "gaussian and Hermite features of normal scores",
        "outcomes": ", ".join(labelled.outcomes),
        "given": ", ".join(covariate.name for covariate in labelled.data.covariates),
    }


def explain_models(
    labelled: LabelledPredictive,
    check: ModelCheck,
    loo: bool | None,
    verdict: Verdict | None = None,
    others: Sequence[Candidate] = (),
) -> Diagnosis:
    """If effects and priors were checked too, pass the `verdict` on all, and their findings."""
    verdict = verdict or check.verdict
    diagnosis = explain_verdict(labelled, check, verdict, others)
    notes, warnings = notes_and_warnings(labelled, check, loo)
    rules = {regime.rule for regime in check.regimes.values()}
    method = "out-of-sample" if rules == {"held out"} else "in-sample"
    return replace(
        diagnosis,
        method_notes=(*notes, *diagnosis.method_notes),
        warnings=(*diagnosis.warnings, *warnings),
        variables=NO_NODES | diagnosis.variables,
        method="leave-one-out" if rules == {"left out"} else method,
        caveats=verdict_caveats(labelled, check, verdict.p_value, loo),
    )


def explain_verdict(
    labelled: LabelledPredictive,
    check: ModelCheck,
    verdict: Verdict,
    others: Sequence[Candidate] | None = None,
) -> Diagnosis:
    """Label a verdict on predictive draws, and add the diagnostics."""
    options, fitted = check.options, check.test(verdict.weights)
    shown = witnesses.as_scores(check, verdict.weights) if fitted.regime.censored else check
    raw, effect = witnesses.raw_view(shown)
    variables = verdict_variables(verdict, options) | effect.interval(options.alpha)
    variables |= witnesses.describe_models(shown, verdict, raw, check.outcomes)
    most = max(MAX_DRAWS, options.n_resamples)
    n_draws = {
        name: min(draws.shape[0], most)
        for name, draws in zip(labelled.models, labelled.data.draws, strict=True)
    }
    variables |= member_variables(n_draws, labelled.observations, verdict)
    intervals = weight_intervals(check, verdict.weights)
    variables["weight_interval"] = ("vertex", "bound"), intervals
    variables["contribution"] = ("observation",), fitted.contributions
    variables |= covariate_variables(labelled.data.covariates, labelled.search.unused)
    shown_findings: Sequence[Candidate] = ()
    if verdict.weighed or others is not None:
        found = ModelFindings(check, verdict, labelled, others or ())
        variables |= found.variables() | deciding_vertex(verdict, labelled.models)
        shown_findings = found.shown if verdict.p_value <= options.alpha else ()
    each_k = [influence.pareto_k for influence in labelled.data.influences]
    if any(k is not None for k in each_k):
        unknown = np.full(len(labelled.observations), np.nan)
        pareto_k = np.stack([unknown if k is None else k for k in each_k])
        variables["pareto_k"] = ("vertex", "observation"), pareto_k
    notes = (*labelled.notes, *verdict.notes)
    caveats = tuple(one for own in labelled.caveats for one in own)
    return Diagnosis(
        variables,
        notes,
        labelled.warnings,
        labelled.n_omitted,
        None,
        caveats,
        tuple(_left_out(check)),
        tuple(one.named for one in shown_findings),
    )


def _left_out(check: ModelCheck) -> list[str]:
    """What the caps on cost kept out of the check."""
    counts = {
        "interactions": check.bases.n_left_out,
        "ways to be neighbours": check.neighbourhood.n_left_out,
    }
    notes = []
    if cut := [f"{count:,} {what}" for what, count in counts.items() if count]:
        notes.append(
            f"Not checked, to bound the cost: {' and '.join(cut)}. Covariates in given= come "
            "first, and then those that the outcome follows most."
        )
    if check.neighbourhood.thinned:
        count = check.neighbourhood.rows.sum()
        notes.append(f"Neighbours were compared among {count:,} of the observations.")
    if len(check.observed) > MAX_MEASURED:
        notes.append(f"Mends were fitted to {MAX_MEASURED:,} of the observations.")
    return notes
