"""What Bambi stores, in the terms of the PyMC graph that it builds. Bambi is never imported."""

import copy
import re
from collections.abc import Iterator
from typing import Any

import numpy as np
import xarray as xr

from pymc_credal.adapters.containers import labelled
from pymc_credal.backend.records import Array
from pymc_credal.errors import InputError
from pymc_credal.limits import check_limit

OBS_DIM = "__obs__"
MAX_UNFOLDED = 200_000  # observations that frequency weights may stand for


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


def formula_variables(model: Any) -> dict[str, tuple[bool, bool]]:
    """For each column in a term: whether it is used as levels, and whether it moves the mean."""
    from formulae import model_description

    found: dict[str, tuple[bool, bool]] = {}
    for formula in model.formula.main, *model.formula.additionals:
        for term in model_description(formula).terms:
            groups = getattr(getattr(term, "factor", None), "var_names", ())
            for name in sorted(name for name in term.var_names if name in model.data):
                is_levels = name in groups or bool(
                    re.search(rf"\b[CST]\({re.escape(name)}\b", formula)
                )
                is_offset = re.search(rf"offset\([^+]*\b{re.escape(name)}\b", formula)
                in_mean = formula == model.formula.main and not is_offset
                was_levels, was_in_mean = found.get(name, (False, False))
                found[name] = is_levels or was_levels, in_mean or was_in_mean
    return found


def weighted_rows(model: Any) -> Array | None:
    """For a ``weighted(y, w)`` response, each row's position w times."""
    term = _response(model)
    if not term.is_weighted:
        return None
    weights = np.asarray(term.data[:, 1], float)
    if not np.allclose(weights, weights.round(), rtol=1e-9):
        raise InputError(
            f'model has weights in "{term.name}" that are not whole numbers, so they count no '
            "observations, and no distribution of the data follows from them. Check a fit without "
            "weights; if they are precisions, put them in the formula for sigma."
        )
    what = f'Observations that the weights of "{term.name}" count'
    check_limit(int(weights.sum()), MAX_UNFOLDED, what, "Fit and check a random subset of them.")
    return np.repeat(np.arange(len(weights)), weights.round().astype(int))


def unfolded_response(model: Any, graph: Any, rows: Array) -> dict[str, Any]:
    """The attributes of a PyMC model in which the weighted response is a plain one of `rows`."""
    import pytensor.tensor as pt
    from bambi.backend.utils import get_distribution_from_likelihood

    (folded,) = graph.observed_RVs
    # The inputs are a size, the family's parameters in their order, and random generators.
    parameters = (one for one in folded.owner.inputs[1:] if hasattr(one, "ndim"))
    family = get_distribution_from_likelihood(model.family.likelihood)
    rv = family.dist(*(p if all(p.broadcastable) else p[rows] for p in parameters), size=len(rows))
    rv.name = folded.name
    values = _response(model).data[rows, 0].astype(rv.dtype)
    return {
        "observed_RVs": [rv],
        "named_vars": graph.named_vars | {rv.name: rv},
        "named_vars_to_dims": graph.named_vars_to_dims | {rv.name: ()},
        "rvs_to_values": graph.rvs_to_values | {rv: pt.as_tensor(values, name=rv.name)},
        "rvs_to_transforms": graph.rvs_to_transforms | {rv: None},
    }


def response_codes(model: Any) -> dict[str, int] | None:
    """The number that the model draws for each of its response's labels, if it has labels.

    A Bernoulli response is 1 for its success, which by default is the *first* level.
    """
    term = _response(model)
    if not term.categorical:
        return None
    if term.success is None:
        return {str(level): code for code, level in enumerate(term.levels)}
    columns, outcome = data_columns(model)
    labels = sorted(set(map(str, columns[outcome].to_numpy())))
    return {label: int(label == str(term.success)) for label in labels}


def _response(model: Any) -> Any:
    # Bambi 0.17 keeps the term one step further in.
    return model.response_term if hasattr(model, "response_term") else model.response_component.term
