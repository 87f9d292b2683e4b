"""Check fitted models against data."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace
from functools import partial
from typing import Any, Literal

from pymc_credal.adapters.arguments import (
    Seed,
    check_choice,
    check_flag,
    make_options,
    vertex_names,
)
from pymc_credal.adapters.groups import split_groups
from pymc_credal.adapters.models.read import (
    LabelledPredictive,
    as_recorded,
    read_models,
    with_found,
)
from pymc_credal.adapters.nodes.read import NodeArguments, read_graph
from pymc_credal.backend.models.check import ModelCheck
from pymc_credal.backend.options import Options
from pymc_credal.diagnostics.diagnosis import Diagnosis
from pymc_credal.diagnostics.estimates.explain import Estimates
from pymc_credal.diagnostics.models.explain import explain_models, settings_of
from pymc_credal.diagnostics.nodes.levels import explain_levels
from pymc_credal.errors import InputError
from pymc_credal.faults.catalogue import VIEW_KINDS
from pymc_credal.results.build import Header, finish
from pymc_credal.results.groups import CORRECTIONS, finish_groups
from pymc_credal.results.result import CredalResult


def check_model(
    fits: Any,
    *,
    var_names: str | Sequence[str] | Mapping[str, str] | None = None,
    filter_vars: Literal["like", "regex"] | None = None,
    group: str = "posterior_predictive",
    observed: Any = None,
    given: Any = None,
    discover: bool = True,
    estimates: Any = None,
    loo: bool | None = None,
    censored: Any = None,
    statistics: Mapping[str, Callable[[Any], float]] | None = None,
    by: Any = None,
    correction: Literal["holm", "fdr"] = "holm",
    model: Any = None,
    obs_dims: str | Sequence[str] | None = None,
    sample_dims: str | Sequence[str] | None = None,
    coords: Mapping[str, Any] | None = None,
    alpha: float = 0.05,
    n_resamples: int = 999,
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
        Further covariates to check along: names in the constant data, coordinates, or values.
        They also give the interactions, and the neighbours in time and space.
    discover : bool
        Also check along the covariates, groups and time that the model or the fit holds.
    estimates : str, list or dict, optional
        What to give credal intervals for: names in the posterior, or a dict of DataArrays over
        chain and draw; with several fits, a dict of them by fit. By default, up to 50 values of the
        variables that are not effects of rows or groups. An empty list gives none.
    loo : bool, optional
        Check each observation against its leave-one-out predictive, by PSIS. By default, whenever
        the fit has a pointwise log likelihood, or `model` can compute one. True makes its absence
        an error, and False declines it.
    censored : str or array, optional
        Which observations are censored, by name or as values: true for right-censored, or the
        labels "none", "left" and "right". Not needed if the draws are censored too.
    statistics : dict of callable, optional
        Your own views, by name. Each maps one data set, shaped (observation,) or (observation,
        outcome), to a number, which is compared with that of whole draws in both directions.
    by : str or array, optional
        A covariate or coordinate. Each of its values gets a test of its own.
    correction : {"holm", "fdr"}
        How p-values are adjusted over the groups of `by`.
    model : pymc.Model, bambi.Model or dict of them, optional
        By default the one in context, if it is the fit's own. It draws the predictive, computes
        the log likelihood and shows its covariates. With one fit, and no `by` or `coords`, its
        effects and its priors are checked too.
    obs_dims : str or list, optional
        The dimensions that count observations; the others form a vector outcome. By default,
        those of the log likelihood.
    sample_dims : str or list, optional
        The dimensions that count draws; by default chain and draw.
    coords : dict, optional
        Labels to select.
    alpha, n_resamples, random_seed, progressbar
        As in `specification_test`.
    nan_policy : {"raise", "omit"}
        Whether observations with NaN or inf in the data or a given covariate are an error, or are
        dropped and counted. In the draws they are always an error.

    Returns
    -------
    CredalResult

    Examples
    --------
    >>> import numpy as np
    >>> rng = np.random.default_rng(0)
    >>> draws = {"narrow": rng.normal(0, 1, (400, 80)), "wide": rng.normal(0, 2, (400, 80))}
    >>> result = check_model(draws, observed=rng.normal(0, 4, 80), random_seed=1)
    >>> bool(result.reject), result.weights.idxmax().item()
    (True, 'wide')
    """
    options = make_options(
        alpha=alpha,
        n_resamples=n_resamples,
        random_seed=random_seed,
        progressbar=progressbar,
    )
    check_choice("correction", correction, CORRECTIONS)
    if loo is not None:
        check_flag("loo", loo)
    check_flag("discover", discover)
    statistics = _checked_statistics(statistics)
    with read_models(
        fits,
        var_names=var_names,
        filter_vars=filter_vars,
        group=group,
        observed=observed,
        given=given,
        discover=discover,
        estimates=estimates,
        by=by,
        loo=loo,
        censored=censored,
        model=model,
        obs_dims=obs_dims,
        sample_dims=sample_dims,
        coords=coords,
        nan_policy=nan_policy,
        random_seed=options.seed,
    ) as labelled:
        labelled = as_recorded(with_found(labelled.with_censoring(options), options))
        labelled = replace(labelled, data=replace(labelled.data, statistics=statistics))
        origin = "the model" if len(labelled.models) == 1 else "one of the models, or a mixture"
        settings = {"group": group, **settings_of(labelled), "nan_policy": nan_policy}
        chosen = {"coords": coords, "obs_dims": obs_dims, "sample_dims": sample_dims}
        settings |= {name: repr(value) for name, value in chosen.items() if value is not None}
        estimated = Estimates.of(labelled, options, are_named=estimates is not None)
        settings |= {"estimates": "named"} if estimates is not None else {}
        what = "the data" if labelled.graph is None else "the data and the parameters"
        null = f"{what} come from {origin}."
        header = Header("model check", null, "in-sample", options, settings)
        if labelled.graph is not None:
            arguments = NodeArguments(given=given, censored=censored, discover=discover)
            diagnosis = _run_levels(loo, estimated, labelled, arguments, obs_dims is None, options)
            return finish(header, diagnosis)
        if labelled.by is None:
            return finish(header, _run(loo, estimated, labelled, options))
        run = partial(_run, loo, estimated.weighed())
        return finish_groups(header, run, split_groups(labelled), labelled.by.name, correction)


def _checked_statistics(statistics: Any) -> dict[str, Callable[[Any], float]]:
    if statistics is None:
        return {}
    if not isinstance(statistics, Mapping) or not all(map(callable, statistics.values())):
        raise InputError('statistics must map names to functions, as in {"max": np.max}.')
    return dict(zip(vertex_names(statistics, "statistics"), statistics.values(), strict=True))


def _check(labelled: LabelledPredictive, options: Options) -> ModelCheck:
    return ModelCheck(labelled.data, labelled.series, VIEW_KINDS, options)


def _run(
    loo: bool | None, estimated: Estimates, labelled: LabelledPredictive, options: Options
) -> Diagnosis:
    check = _check(labelled, options)
    return estimated.added_to(explain_models(labelled, check, loo), check, labelled.among)


def _run_levels(
    loo: bool | None,
    estimated: Estimates,
    labelled: LabelledPredictive,
    arguments: NodeArguments,
    may_score_data: bool,
    options: Options,
) -> Diagnosis:
    assert labelled.graph is not None
    read = partial(read_graph, labelled.models[0], labelled.graph, rng=options.rng("nodes"))
    try:
        graph = read(arguments)
    except InputError:  # Nodes have no rows to omit, so given= may not fit them.
        graph, may_score_data = read(NodeArguments(discover=arguments.discover)), False
    check = _check(labelled, options)
    diagnosis = explain_levels(labelled, check, graph, loo, may_score_data)
    return estimated.added_to(diagnosis, check, nodes=graph.nodes)
