"""Check fitted models against data."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import Any, Literal

import numpy as np

from pymc_credal.adapters.arguments import Seed, check_choice, check_flag, make_options
from pymc_credal.adapters.predictive.read import LabelledPredictive, read_predictive
from pymc_credal.api._compare import within
from pymc_credal.backend.categories import rows_by_code
from pymc_credal.backend.models import check
from pymc_credal.backend.models.check import Scored
from pymc_credal.backend.options import Options
from pymc_credal.backend.records import Verdict
from pymc_credal.diagnostics import model_witnesses
from pymc_credal.errors import TooSmallError
from pymc_credal.results.build import Findings, Header, finish, source_variables, verdict_variables
from pymc_credal.results.groups import CORRECTIONS, finish_groups
from pymc_credal.results.result import CredalResult

METHODS = {"training": "in-sample", "loo": "leave-one-out", "whole": "out-of-sample"}
TWICE = "The data were also used to fit, so the check is conservative."
SATURATED = (
    "A model has more than one effective parameter for every three observations, so its "
    "predictions follow the data, and only the raw values could be checked. This check is nearly "
    "blind: use loo=True, or held-out data."
)


def check_model(
    fits: Any,
    *,
    var_names: str | Sequence[str] | Mapping[str, str] | None = None,
    filter_vars: Literal["like", "regex"] | None = None,
    group: str = "posterior_predictive",
    observed: Any = None,
    given: Any = None,
    loo: bool = False,
    by: Any = None,
    correction: Literal["holm", "fdr"] = "holm",
    model: Any = None,
    obs_dims: str | Sequence[str] | None = None,
    sample_dims: str | Sequence[str] | None = None,
    coords: Mapping[str, Any] | None = None,
    alpha: float = 0.05,
    n_resamples: int = 999,
    tolerance: float = 0.0,
    nan_policy: Literal["raise", "omit"] = "raise",
    random_seed: Seed = None,
    progressbar: bool = True,
) -> CredalResult:
    """Test whether one of the models, or any mixture of them, explains the data.

    Parameters
    ----------
    fits : DataTree, InferenceData, path or draws, or a dict or list of them
        Bare draws are shaped (draw, observation) or (draw, observation, outcome), and need
        `observed`.
    var_names : str, list or dict, optional
        The observed variables to check; by default all. A dict pairs each observed name with
        its name in the predictive group.
    filter_vars : {"like", "regex"}, optional
        Read `var_names` as substrings or patterns, as ArviZ does.
    group : {"posterior_predictive", "predictions", "prior_predictive"}
        Where the draws are. The last two are for data that the fit has not seen.
    observed : array, Series, DataFrame, DataArray, Dataset or dict, optional
        The data, if they are not in ``observed_data``. Labels are aligned.
    given : str, list, dict, array, Series or DataFrame, optional
        Covariates along which the fit is checked too: names in the constant data, coordinates,
        or values. The fitted value is always one.
    loo : bool
        Check each observation against its leave-one-out predictive, by PSIS.
    by : str or array, optional
        A covariate or coordinate. Each of its values gets a test of its own.
    correction : {"holm", "fdr"}
        How p-values are adjusted over the groups of `by`.
    model : pymc.Model, bambi.Model or dict of them, optional
        Used to draw the predictive or the log likelihood if the fit lacks it.
    obs_dims : str or list, optional
        The dimensions that count observations; the others form a vector outcome. By default,
        those of the log likelihood.
    sample_dims : str or list, optional
        The dimensions that count draws; by default chain and draw.
    coords : dict, optional
        Labels to select.
    alpha, n_resamples, nan_policy, random_seed, progressbar
        As in `specification_test`.
    tolerance : float
        Widen the null to all kernel distances of the raw values up to this one.

    Returns
    -------
    CredalResult

    Examples
    --------
    >>> rng = np.random.default_rng(0)
    >>> draws = {"narrow": rng.normal(0, 1, (400, 80)), "wide": rng.normal(0, 2, (400, 80))}
    >>> result = check_model(draws, observed=rng.normal(0, 4, 80), random_seed=1)
    >>> bool(result.reject), result.weights.idxmax().item()
    (True, 'wide')
    """
    options = make_options(
        alpha=alpha,
        n_resamples=n_resamples,
        tolerance=tolerance,
        random_seed=random_seed,
        progressbar=progressbar,
    )
    check_choice("correction", correction, CORRECTIONS)
    check_flag("loo", loo)
    with read_predictive(
        fits,
        var_names=var_names,
        filter_vars=filter_vars,
        group=group,
        observed=observed,
        given=given,
        by=by,
        loo=loo,
        model=model,
        obs_dims=obs_dims,
        sample_dims=sample_dims,
        coords=coords,
        nan_policy=nan_policy,
        random_seed=options.seed,
    ) as labelled:
        origin = "the model" if len(labelled.models) == 1 else "one of the models, or a mixture"
        settings = {"group": group, **settings_of(labelled), "nan_policy": nan_policy}
        chosen = {"coords": coords, "obs_dims": obs_dims, "sample_dims": sample_dims}
        settings |= {name: repr(value) for name, value in chosen.items() if value is not None}
        null = within(f"the data come from {origin}", options)
        header = Header("model check", null, METHODS[labelled.data.relation], options, settings)
        if labelled.by is None:
            return finish(header, _check(labelled, options))
        return finish_groups(header, _check, _groups(labelled), labelled.by.name, correction)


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


def findings_of(
    labelled: LabelledPredictive, scored: Scored, verdict: Verdict, options: Options
) -> Findings:
    """Label a verdict on predictive draws, and add the diagnostics."""
    raw, effect = model_witnesses.raw_view(scored, options)
    verdict = effect.beyond(verdict, options.tolerance)
    variables = verdict_variables(verdict, options) | effect.interval(options.alpha)
    variables |= model_witnesses.describe_models(scored, verdict, raw, outcome_names(labelled))
    n_draws = dict(zip(labelled.models, scored.summer.tiling.n_draws, strict=True))
    variables |= source_variables({"data": {"data": len(labelled.observations)}, "models": n_draws})
    variables |= {
        "vertex": (("vertex",), np.array(labelled.models)),
        "vertex_side": (("vertex",), np.full(len(n_draws), "models")),
        "weights": (("vertex",), verdict.weights),
        "observation": (("observation",), labelled.observations),
    }
    if len(verdict.vertex_p_values):
        variables["vertex_p_value"] = ("vertex",), verdict.vertex_p_values
    if labelled.pareto_k is not None:
        variables["pareto_k"] = ("vertex", "observation"), labelled.pareto_k
    return Findings(variables, verdict.notes, labelled.warnings, labelled.n_omitted)


def _check(labelled: LabelledPredictive, options: Options) -> Findings:
    data = labelled.data
    scored = check.score(data, outcome_names(labelled), options)
    findings = findings_of(labelled, scored, check.check(scored), options)
    notes, doubts = list(findings.notes), list(findings.warnings)
    if data.relation == "training":
        notes.append(TWICE)
        doubts += [SATURATED] * check.is_saturated(data)
    if scored.n_replicates < options.n_resamples:
        count = scored.n_replicates
        notes.append(f"With {count:,} whole draws, p cannot be below {1 / (count + 1):.2g}.")
    return replace(findings, notes=tuple(notes), warnings=tuple(doubts))


def _groups(labelled: LabelledPredictive) -> dict[Any, LabelledPredictive | TooSmallError]:
    assert labelled.by is not None
    levels = labelled.by.levels or ()
    numbered = all(
        level.removeprefix("-").isdecimal() and str(int(level)) == level for level in levels
    )
    groups: dict[Any, LabelledPredictive | TooSmallError] = {}
    n_omitted = labelled.n_omitted  # counted once, with the first group that is tested
    for level, rows in zip(levels, rows_by_code(labelled.by.values, len(levels)), strict=True):
        label = int(level) if numbered else level
        try:
            groups[label], n_omitted = replace(labelled.subset(rows), n_omitted=n_omitted), 0
        except TooSmallError as error:
            if len(rows):
                groups[label] = error
    return groups
