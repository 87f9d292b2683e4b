"""Test the calibration of a credal predictor."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any, Literal

import numpy as np

from pymc_credal.adapters.arguments import Seed, check_choice, make_options
from pymc_credal.adapters.ensembles.read import LabelledForecasts, read_ensemble
from pymc_credal.adapters.predictive.read import LabelledPredictive
from pymc_credal.api._predictive import findings_of, settings_of
from pymc_credal.backend.candidates import MAX_ALONE
from pymc_credal.backend.forecasts import adaptive, constant
from pymc_credal.backend.models.assessment import is_plainly_dependent
from pymc_credal.backend.models.check import ModelCheck
from pymc_credal.backend.options import Options
from pymc_credal.backend.records import Verdict
from pymc_credal.diagnostics import reliability
from pymc_credal.results.build import (
    Findings,
    Header,
    finish,
    member_variables,
    verdict_variables,
)
from pymc_credal.results.result import CredalResult

NULLS = {
    "constant": "some fixed mixture of the members is calibrated.",
    "adaptive": "in each case, the true distribution is a mixture of the members' predictions.",
}
DEPENDENT = (
    "The cases depend on each other, and this test takes them as independent, so p may be far too "
    'small. If the draws are whole paths or share parameters, use check_model(group="predictions").'
)


def calibration_test(
    probabilities: Any,
    labels: Any,
    *,
    weights: Literal["constant", "adaptive"] = "constant",
    given: Any = None,
    classes: Sequence[Any] | None = None,
    kind: Literal["classification", "regression"] | None = None,
    var_names: str | None = None,
    group: str | None = None,
    member_dims: str | Sequence[str] | None = None,
    alpha: float = 0.05,
    n_resamples: int = 999,
    nan_policy: Literal["raise", "omit"] = "raise",
    random_seed: Seed = None,
    progressbar: bool = True,
) -> CredalResult:
    """Test whether an ensemble's set of predictions is calibrated, on held-out cases.

    Parameters
    ----------
    probabilities : array, DataArray, fit, or a dict or list of members
        Class probabilities shaped (case, member, class), each member's ``predict_proba`` output,
        or a fit's draws of class probabilities. For regression, draws shaped (case, member,
        draw), or each member's (draw, case) draws or fit.
    labels : array or Series
        What came true: integers, strings or booleans, or the outcomes of a regression.
    weights : {"constant", "adaptive"}
        The null. ``"constant"``: some fixed mixture of the members is calibrated. ``"adaptive"``:
        the truth lies in each case's set. Neither implies the other.
    given : str, list, dict, array, Series or DataFrame, optional
        Covariates or subgroups within which calibration must hold too.
    classes : sequence, optional
        The label of each column, such as scikit-learn's ``classes_``.
    kind : {"classification", "regression"}, optional
        Needed only where the input leaves it open.
    var_names, group : str, optional
        Where a fit holds the predictions.
    member_dims : str or list, optional
        The dimensions of a DataArray that count members.
    alpha, n_resamples, nan_policy, random_seed, progressbar
        As in `specification_test`. The adaptive test needs no replicates.

    Returns
    -------
    CredalResult
        If the constant null is not rejected, ``weights`` is a mixture that passed.

    Examples
    --------
    >>> rng = np.random.default_rng(0)
    >>> too_sure = {"a": np.tile([0.05, 0.95], (300, 1)), "b": np.tile([0.1, 0.9], (300, 1))}
    >>> bool(calibration_test(too_sure, rng.random(300) < 0.7, random_seed=1).reject)
    True
    """
    check_choice("weights", weights, tuple(NULLS))
    options = make_options(
        alpha=alpha, n_resamples=n_resamples, random_seed=random_seed, progressbar=progressbar
    )
    with read_ensemble(
        probabilities,
        labels,
        given=given,
        var_names=var_names,
        group=group,
        classes=classes,
        kind=kind,
        member_dims=member_dims,
        nan_policy=nan_policy,
    ) as labelled:
        if isinstance(labelled, LabelledForecasts):
            findings = _classification(labelled, weights, options)
            names = ", ".join(covariate.name for covariate in labelled.data.covariates)
            settings = {"kind": "classification", "given": names}
        else:
            findings = _regression(labelled, weights, options)
            settings = {
                "kind": "regression",
                **{k: str(v) for k, v in settings_of(labelled).items()},
            }
    if weights == "constant" and len(findings.variables["vertex"][1]) > MAX_ALONE:
        note = f"Only the {MAX_ALONE} most promising members were also tested alone."
        findings = replace(findings, notes=(*findings.notes, note))
    header = Header(
        "calibration", NULLS[weights], weights, options, settings | {"nan_policy": nan_policy}
    )
    return finish(header, findings)


def _classification(labelled: LabelledForecasts, weights: str, options: Options) -> Findings:
    data, members = labelled.data, labelled.members
    if weights == "adaptive":
        verdict = adaptive.bet_on_classes(data, options)
    else:
        candidates = constant.classifier_candidates(data, options)
        verdict = constant.best_of(candidates, len(members), options)
    variables = verdict_variables(verdict, options)
    variables |= reliability.describe_classes(
        data, verdict.weights, labelled.classes, options.alpha
    )
    n_cases = len(data.labels)
    variables |= member_variables(dict.fromkeys(members, n_cases), labelled.cases, verdict)
    doubts = labelled.warnings
    if impossible := np.count_nonzero(variables["label_probability_upper"][1] == 0):
        doubts += (
            f"In {impossible:,} of {n_cases:,} cases every member gave the true label a chance of "
            "exactly 0. Taken literally that refutes the null; p treats it as very unlikely.",
        )
    return Findings(variables, verdict.notes, doubts, labelled.n_omitted)


def _regression(labelled: LabelledPredictive, weights: str, options: Options) -> Findings:
    check = ModelCheck(labelled.data, labelled.outcomes, options)
    forecasts = adaptive.discretise(labelled.data, options)
    if weights == "adaptive":
        verdict = adaptive.bet_on_scores(forecasts, options)
    else:
        candidates = constant.regression_candidates(check)
        verdict = constant.best_of(candidates, len(labelled.models), options)
    findings = findings_of(labelled, check, verdict)
    curves = reliability.describe_quantiles(forecasts, verdict.weights, options.alpha)
    doubts = (*findings.warnings, *[DEPENDENT] * _has_dependent_cases(check, verdict))
    return replace(findings, variables=findings.variables | curves, warnings=doubts)


def _has_dependent_cases(check: ModelCheck, verdict: Verdict) -> bool:
    """Whether the leading member's draws show it, or neighbours' errors are alike."""
    tested = check.test(verdict.weights).verdict
    pairs = zip(tested.views, tested.view_p_values, strict=True)
    if any(view.aspect == "neighbours" and p <= check.options.alpha for view, p in pairs):
        return True
    leading = int(verdict.weights.argmax())
    return is_plainly_dependent(check.data, leading, check.neighbourhood, check.options)
