"""What Bambi stores, in the terms of the PyMC graph that it builds. Bambi is never imported."""

import copy
import re
from collections.abc import Iterator
from typing import Any

import numpy as np
import xarray as xr

from pymc_credal.adapters.containers import labelled
from pymc_credal.adapters.fits import as_pymc_fit, groups_of

OBS_DIM = "__obs__"


def is_bambi_model(obj: object) -> bool:
    return any(cls.__module__ == "bambi.models" for cls in type(obj).__mro__)


def built(model: Any) -> Any:
    """The model with its graph; an unbuilt one is left as it is."""
    if not model.built:
        model = copy.copy(model)
        model.build()
    return model


def _components(model: Any) -> Iterator[Any]:
    """One for each parameter of the likelihood that has a formula."""
    return (built.component for built in model.backend.distributional_components.values())


def _name(term: Any) -> str:
    return str(term.alias or term.name)


def shift_intercepts(model: Any, draws: xr.Dataset, sign: int) -> xr.Dataset:
    """Move intercepts from predictors at zero to predictors at their means (1), or back (-1).

    The graph centres the predictors, and `Model.fit` undoes that in what it returns.
    """
    for component in _components(model):
        if not (model.center_predictors and component.intercept_term):
            continue
        intercept = draws[_name(component.intercept_term)].variable
        for term in component.common_terms.values():
            slopes = draws[_name(term)].variable
            levels = [dim for dim in slopes.dims if dim not in intercept.dims]
            means = np.reshape(term.data.mean(axis=0), [slopes.sizes[dim] for dim in levels])
            intercept = intercept + sign * (slopes * xr.Variable(levels, means)).sum(levels)
        draws = draws.assign({_name(component.intercept_term): intercept})
    return draws


def with_offsets(model: Any, posterior: xr.Dataset) -> xr.Dataset:
    """Restore the standardised group effects, which `Model.fit` drops by default."""
    for term in (t for part in _components(model) for t in part.group_specific_terms.values()):
        name = _name(term)
        scale = f"{name}_{term.hyperprior_alias.get('sigma', 'sigma')}"
        if f"{name}_offset" not in posterior and name in posterior and scale in posterior:
            posterior = posterior.assign({f"{name}_offset": posterior[name] / posterior[scale]})
    return posterior


def data_columns(model: Any) -> tuple[dict[str, xr.DataArray], str]:
    """Every column of the data at the rows that were fitted, and the name of the outcome's."""
    from formulae import model_description

    formula, data = model_description(model.formula.main), model.data
    if model.dropna:
        data = data.dropna(subset=[name for name in data if name in formula.var_names])
    # In p(y, n), weighted(y, w) and the like, the outcome comes first.
    response = formula.response.term
    words = re.findall(r"`[^`]+`|[\w.]+", response.name)
    outcome = next((w.strip("`") for w in words if w.strip("`") in data), response.name)
    columns = {str(name): labelled(column.array, "model") for name, column in data.items()}
    return {name: c.rename({c.dims[0]: OBS_DIM}) for name, c in columns.items()}, outcome


def predicted_other_rows(model: Any, posterior: xr.Dataset) -> bool:
    """Whether the means that `Model.predict` left in the posterior are not the fitted rows'."""
    names = [name for name in map(_name, _components(model)) if name in posterior]
    if not names or not {"chain", "draw"} <= set(posterior.dims):
        return False
    stored = posterior.isel(chain=[0], draw=[0]).compute()
    fit = as_pymc_fit({"posterior": stored.drop_vars(names)})
    fitted = groups_of(model.predict(fit, inplace=False))["posterior"]
    return any(
        stored[name].shape != fitted[name].shape
        # Loose enough for a fit that was saved in single precision.
        or abs(stored[name].variable - fitted[name].variable).max() > 1e-4 * abs(fitted[name]).max()
        for name in names
    )
