"""Build one model under each of several priors, and sample them all."""

import inspect
from collections.abc import Mapping
from typing import Any

import numpy as np

from pymc_credal.adapters.arguments import vertex_names
from pymc_credal.adapters.fits import groups_of, with_groups
from pymc_credal.adapters.interpreter import quiet_sampling
from pymc_credal.adapters.pymc_models import ModelAdapter
from pymc_credal.errors import InputError, warn
from pymc_credal.limits import check_vertex_count


def build_all(build_model: Any, priors: Any) -> dict[str, ModelAdapter]:
    if not callable(build_model) or hasattr(build_model, "free_RVs"):
        raise InputError(
            f"build_model is a {type(build_model).__name__}. Pass a function that takes a "
            "prior's settings and returns a pm.Model."
        )
    if not isinstance(priors, Mapping) or not all(isinstance(p, Mapping) for p in priors.values()):
        raise InputError(
            'priors must map names to arguments of build_model, as in {"wide": {"sd": 10}}.'
        )
    check_vertex_count(len(priors), "priors")
    models: dict[str, ModelAdapter] = {}
    returned: list[Any] = []
    for name, settings in zip(vertex_names(priors, "priors"), priors.values(), strict=True):
        try:
            inspect.signature(build_model).bind(**settings)
        except TypeError as error:
            raise InputError(
                f'priors["{name}"] does not fit the arguments of build_model: {error}.'
            ) from error
        try:
            model = build_model(**settings)
        except Exception as error:
            error.add_note(f'Raised while building the prior "{name}".')
            raise
        models[name] = ModelAdapter.of(model, f'What build_model returned for "{name}"')
        if any(model is other for other in returned):
            raise InputError(
                "build_model returned the same model twice, so all fits would have the last "
                "prior. Build a new pm.Model in each call."
            )
        if not models[name].graph.free_RVs or not models[name].graph.observed_RVs:
            raise InputError(
                f'The model for "{name}" needs free and observed variables. Give it priors, and '
                "data through observed=."
            )
        returned.append(model)
    return models


def fit_all(
    models: Mapping[str, ModelAdapter],
    rng: np.random.Generator,
    progressbar: bool,
    sample_kwargs: Mapping[str, Any],
) -> dict[str, Any]:
    from rich.console import Console
    from rich.progress import BarColumn, MofNCompleteColumn, Progress, TextColumn, TimeElapsedColumn

    seeds = rng.choice(2**30, size=(len(models), 3), replace=False).tolist()
    label = TextColumn("Fitting {task.description}", markup=False)
    columns = (label, BarColumn(), MofNCompleteColumn(), TimeElapsedColumn())
    fits = {}
    # No refreshing thread: PyMC may fork its workers, and one could inherit a held lock.
    progress = Progress(
        *columns, console=Console(stderr=True), auto_refresh=False, disable=not progressbar
    )
    with progress, quiet_sampling():
        task = progress.add_task("", total=len(models))
        for (name, model), own_seeds in zip(models.items(), seeds, strict=True):
            progress.update(task, description=name, refresh=True)
            try:
                fits[name] = _fit(model, own_seeds, sample_kwargs)
            except Exception as error:
                error.add_note(f'Raised while fitting the prior "{name}".')
                raise
            progress.advance(task)
    return fits


def _fit(model: ModelAdapter, seeds: list[int], sample_kwargs: Mapping[str, Any]) -> Any:
    fit = model.sample(random_seed=seeds[0], progressbar=False, **sample_kwargs)
    groups = groups_of(fit)
    for group in "posterior_predictive", "log_likelihood", "log_prior":
        groups |= {group: model.compute(groups, group, "the fit", seeds[1])[group]}
    try:
        n_draws = groups["posterior"].sizes["draw"]
        groups = model.compute(groups, "prior_predictive", "the fit", seeds[2], n_draws) | groups
    except NotImplementedError as error:
        warn(f"A fit has no prior groups, as its prior cannot be sampled: {error}")
    return with_groups(fit, groups)
