"""Vertices that reweight one posterior (Kallioinen et al., Statistics and Computing 2024)."""

import math
from dataclasses import replace
from numbers import Real
from typing import Any

import numpy as np
import xarray as xr

from pymc_credal.adapters.arguments import as_names, repeated
from pymc_credal.adapters.convergence import convergence_warnings
from pymc_credal.adapters.fits import Groups, library_of, missing_group, open_fit, way_to_make
from pymc_credal.adapters.labels import label_positions
from pymc_credal.adapters.potentials import POTENTIALS, recorded_potentials
from pymc_credal.adapters.psis import pareto_k_threshold, psis_weights
from pymc_credal.adapters.pymc_models import ModelAdapter
from pymc_credal.adapters.samples.draws import Selection
from pymc_credal.adapters.samples.labelled import LabelledSample, read_only
from pymc_credal.adapters.samples.stacking import chunk_large, stack_draws
from pymc_credal.adapters.selection import infer_sample_dims, select_coords, select_vars
from pymc_credal.backend.records import Array
from pymc_credal.errors import InputError, listing
from pymc_credal.limits import MIN_DRAWS, check_minimum, check_vertex_count

_WHERE = "the posterior of fit"
_TOTAL = "__log_density__"


def read_power_scaled(
    fit: Any, selection: Selection, powers: Any, component: str, terms: Any, model: Any
) -> dict[str, LabelledSample]:
    """One vertex for each power of the `terms` (None for all) of the prior or the likelihood."""
    named = _name_powers(powers, component)
    with open_fit(fit, "fit", lone="posterior") as groups:
        if "posterior" not in groups:
            raise missing_group("posterior", groups, "fit")
        posterior = groups["posterior"]
        chosen = posterior[
            select_vars(posterior, selection.var_names, selection.filter_vars, _WHERE)
        ]
        dims = infer_sample_dims(chosen, None, _WHERE)
        select_coords(chosen, selection.coords, _WHERE)  # Fails before any model is compiled.
        adapter = None if model is None else ModelAdapter.of(model)
        density = _log_density(groups, component, adapter)
        names = _term_names(density, component, terms)
        warnings = _term_warnings(
            density[names], groups, component, adapter, all_terms=terms is None
        )
        warnings += convergence_warnings(groups, "fit", selection.coords)
        total = _total(density[names], groups, dims, component)
        # Selected and stacked as one dataset, the densities cannot lose their draws.
        both = select_coords(chosen.assign({_TOTAL: total}), selection.coords, _WHERE)
        dims = infer_sample_dims(both, None, _WHERE)
        sample = stack_draws(both.drop_vars(_TOTAL), _WHERE, dims)
        log_density = np.asarray(stack_draws(both[[_TOTAL]], _WHERE, dims).values[:, 0])
    check_minimum(len(sample), MIN_DRAWS, "draw", _WHERE)
    if not np.isfinite(log_density).all():
        raise InputError(
            f"The log_{component} of fit is NaN or infinite at {(~np.isfinite(log_density)).sum()} "
            "draw(s), so they cannot be reweighted. Check that it belongs to this posterior."
        )
    sample = replace(sample, warnings=tuple(warnings))
    return {name: _reweight(sample, name, power, log_density) for name, power in named.items()}


def _name_powers(powers: Any, component: str) -> dict[str, float]:
    values = list(powers) if np.iterable(powers) else [powers]
    check_vertex_count(len(values), "powers")
    if not all(isinstance(power, Real) and 0 < float(power) < math.inf for power in values):
        raise InputError(f"powers={powers!r} must be positive numbers, such as (0.5, 1, 2).")
    names = [f"{component}^{float(power):.10g}" for power in values]
    if (twice := repeated(names)) is not None:
        raise InputError(f"powers gives {twice} twice. Give each power once.")
    return dict(zip(names, map(float, values), strict=True))


def _log_density(groups: Groups, component: str, model: ModelAdapter | None) -> xr.Dataset:
    group = f"log_{component}"
    if model is not None and (group not in groups or (model.bambi and component == "prior")):
        return model.compute(groups, group, "fit")[group]
    if group not in groups:
        raise missing_group(group, groups, "fit", takes_model=True)
    return groups[group]


def _term_names(density: xr.Dataset, component: str, terms: Any) -> list[str]:
    """The terms to scale."""
    if terms is None:
        # PyMC lists imputed data, under this suffix, among the priors.
        terms = [name for name in density if not str(name).endswith("_unobserved")]
    names = as_names(terms)
    if not names or repeated(names) is not None or any(n not in density.data_vars for n in names):
        raise InputError(
            f"{component}_var_names={list(names)} must name distinct variables of the "
            f"log_{component} of fit, which has: {listing(density.data_vars)}."
        )
    return list(names)


def _term_warnings(
    density: xr.Dataset, groups: Groups, component: str, model: ModelAdapter | None, all_terms: bool
) -> list[str]:
    """Signs that the terms to scale are not the model's whole prior, or likelihood."""
    warnings, ours = [], POTENTIALS in density.attrs
    potentials = recorded_potentials(density)
    potentials = potentials if model is None else [term.name for term in model.graph.potentials]
    if all_terms and (left_out := [name for name in potentials if name not in density]):
        warnings.append(
            f"The Potential {listing(left_out)} was not scaled, so the bounds are wrong if it is "
            f"part of the {component}. Add its values to log_{component} under its name, or "
            f"confirm the terms to scale with {component}_var_names=."
        )
    if component == "prior" and not ours:
        if model is None and (flat := [name for name in density if not density[name].any()]):
            warnings.append(
                f"The log_prior of {listing(flat)} is flat, so no power changes it. If the prior "
                "is in a Potential, it was not scaled; pass model= to find out."
            )
        if library_of(groups) == "bambi":
            warnings.append(
                "A log_prior of a Bambi fit may be taken at another Intercept than the prior is "
                "on, and lack the group effects. Pass the bambi.Model as model=."
            )
    return warnings


def _total(density: xr.Dataset, groups: Groups, dims: tuple[str, ...], component: str) -> Any:
    """The log density of each draw, in the posterior's order."""
    posterior = groups["posterior"]
    for dim in dims:
        wanted = posterior.get_index(dim)
        everywhere = all(dim in array.dims for array in density.data_vars.values())
        own = density.get_index(dim) if everywhere else wanted[:0]
        if own.equals(wanted):
            continue
        # Labels follow a thinned posterior; positions alone cannot.
        labelled = dim in density.indexes and dim in posterior.indexes
        order = label_positions(wanted, own)
        if not labelled or (order < 0).any():
            raise InputError(
                f'The "{dim}" labels of the log_{component} of fit do not cover those of its '
                f"posterior. {way_to_make(f'log_{component}', groups)}"
            )
        density = density.isel({dim: order})
    sums = [
        array.variable.sum([d for d in array.dims if d not in dims], skipna=False, dtype=float)
        for array in chunk_large(density, dims).data_vars.values()
    ]
    return sum(sums[1:], sums[0])


def _reweight(sample: LabelledSample, name: str, power: float, density: Array) -> LabelledSample:
    if power == 1:
        return sample
    weights, pareto_k = psis_weights((power - 1) * density)
    limit = pareto_k_threshold(len(sample))
    warning = (
        f'Vertex "{name}" has Pareto k = {float(pareto_k):.2f}, above {limit:.2f}, so its weights '
        "are unreliable. Use powers nearer 1, or refit with fit_priors."
    )
    return replace(
        sample,
        weights=read_only(weights),
        warnings=sample.warnings + (warning,) * bool(pareto_k > limit),
    )
