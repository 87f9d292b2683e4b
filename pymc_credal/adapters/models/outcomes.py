"""Within one model: which draws predict which observed variable."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import xarray as xr

from pymc_credal.adapters.arguments import as_names
from pymc_credal.adapters.containers import named_parts
from pymc_credal.adapters.fits import library_of, way_to_make
from pymc_credal.adapters.labels import Dimension, Match, axes_of, match, sizes
from pymc_credal.adapters.models.sources import CheckArguments, FittedModel
from pymc_credal.adapters.selection import (
    infer_sample_dims,
    named_dims,
    pointwise_dims,
    select_vars,
)
from pymc_credal.errors import InputError, listing
from pymc_credal.limits import MAX_ROWS, check_limit, check_memory

SHAPE_REMEDY = (
    "They must cover the same observations. A plain array of draws is read as (draw, observation"
    "[, outcome]); in a fit, name every dimension that counts draws with sample_dims=."
)


@dataclass(frozen=True)
class Outcome:
    """One variable of one model. `axes` are those of its stored data, or else of its draws."""

    name: str
    draws: xr.DataArray
    axes: tuple[Dimension, ...]
    draws_to_axes: Match
    stored: xr.DataArray | None  # observed_data, if the draws can be replicates of it
    stale: bool  # observed_data is there, but the draws are for other observations
    log_likelihood: xr.DataArray | None


def read_outcomes(
    sources: list[FittedModel], arguments: CheckArguments, warnings: list[str]
) -> list[list[Outcome]]:
    """Each model's variables to check."""
    wanted = arguments.var_names
    if isinstance(wanted, Mapping):
        wanted = {str(key): str(value) for key, value in wanted.items()}
        known = {str(name) for source in sources for name in source.draws.data_vars}
        if not wanted or not set(wanted.values()) <= known:
            raise _pairing_error(sources[0], f"var_names={wanted} does not name predictive draws")
        if len(set(wanted.values())) < len(wanted):
            raise InputError(f"var_names={wanted} uses the same draws twice. Pair them one to one.")
    else:
        # Names are chosen among all models' variables, as the models may use different ones.
        names = [n for s in sources for n in (*s.stored.data_vars, *s.draws.data_vars)]
        names += [str(n).removesuffix("_observed") for n in names]
        title = f"{arguments.group} or observed_data"
        wanted = select_vars(names, wanted, arguments.filter_vars, title)
    outcomes = []
    for source in sources:
        pairs = _pairs(source, wanted, arguments, warnings)
        outcomes.append([_outcome(source, *p, len(pairs) == 1, arguments, warnings) for p in pairs])
    return outcomes


def _pairs(
    source: FittedModel,
    wanted: Mapping[str, str] | list[str],
    arguments: CheckArguments,
    warnings: list[str],
) -> list[tuple[str, str]]:
    """(observed name, predictive name) for each variable to check."""
    stored, drawn = ([str(n) for n in d.data_vars] for d in (source.stored, source.draws))
    if isinstance(wanted, Mapping):
        pairs = [(key, name if name in drawn else key) for key, name in wanted.items()]
        pairs = [(key, name) for key, name in pairs if name in drawn]
        if arguments.observed is None and stored:
            pairs = [(key, name) for key, name in pairs if key in stored]
        if not pairs or (len(pairs) < len(wanted) and set(wanted.values()) <= set(drawn)):
            raise _pairing_error(source, f"var_names={dict(wanted)} does not pair them")
        return pairs
    exact = arguments.var_names is not None and arguments.filter_vars is None
    named = [n for n in as_names(arguments.var_names) if n in wanted] if exact else []
    if arguments.observed is None or not named:
        # PyMC splits a variable with missing values, and calls the part with data y_observed.
        imputed = {n: f"{n}_observed" for n in wanted if f"{n}_observed" in stored}
        wanted, named = ([imputed.get(n, n) for n in names] for names in (wanted, named))
    candidates = [name for name in dict.fromkeys(wanted) if name in drawn]
    supplied = named_parts(arguments.observed, arguments.observed_argument) or {}
    if named:
        names = candidates
        lacking = [n for n in named if n in stored and n not in drawn]
        if arguments.observed is None and stored:
            lacking += [n for n in names if n not in stored]
        if lacking:
            raise _pairing_error(source, f"{listing(lacking)} is not in both")
    else:
        names = [n for n in candidates if n in supplied] or [n for n in candidates if n in stored]
        if not names and (arguments.observed is not None or not stored):
            names = candidates
        left_out = [n for n in stored if n in wanted and n not in names]
        if names and left_out and set(names) <= set(stored):
            warnings.append(
                f'Model "{source.name}" also observes {listing(left_out)}, which is not checked as '
                "its draws or data are missing. Name the variables with var_names= to confirm."
            )
    if not names:
        raise _pairing_error(source, "no variable asked for is in both")
    return [(name, name) for name in names]


def _pairing_error(source: FittedModel, cause: str) -> InputError:
    stored, drawn = list(source.stored.data_vars), list(source.draws.data_vars)
    key = next((name for name in stored if name not in drawn), "y")
    value = next((name for name in drawn if name not in stored), "y_rep")
    return InputError(
        f"{source.title} has: {listing(drawn)}; observed_data has: {listing(stored)}; and {cause}. "
        f'Pair the data with their draws, as in var_names={{"{key}": "{value}"}}.'
    )


def _outcome(
    source: FittedModel,
    name: str,
    drawn: str,
    alone: bool,
    arguments: CheckArguments,
    warnings: list[str],
) -> Outcome:
    draws, what = source.draws[drawn], f'"{drawn}" in {source.title}'
    infer_sample_dims(draws, source.sample_dims, what)
    axes = axes_of(draws, source.sample_dims)
    remedy = "Check a random subset."
    check_limit(max(map(len, axes), default=0), MAX_ROWS, f"Observations of {what}", remedy)
    check_memory(32 * math.prod(map(len, axes)), f"The data for {what}", remedy)
    found = Match(tuple(zip(axes, axes, strict=True)), {}, ())
    stored, stale = None, False
    if name in source.stored and arguments.group != "predictions":
        stored = source.stored[name]
        against = f'"{name}" in observed_data'
        remedy = SHAPE_REMEDY
        if library_of(source.groups) == "bambi":  # Its predictions for new rows overwrite these.
            remedy = way_to_make("predictions", source.groups)
        try:
            found = match(
                axes, axes_of(stored), f"One draw of {what}", against, warnings, remedy=remedy
            )
            axes = axes_of(stored)
        except InputError:
            if arguments.observed is None:
                raise
            stored, stale = None, True
    densities = source.groups.get("log_likelihood", xr.Dataset())
    keys = [key for key in (name, drawn) if key in densities]
    if not keys and alone:
        # Stan's is called log_lik. One under another variable's name is not ours.
        keys = [str(key) for key in densities if key not in (*source.draws, *source.stored)]
        keys = keys if len(keys) == 1 else [key for key in keys if key == "log_lik"]
        if keys and arguments.loo and len(source.draws) > 1 and len(source.stored) > 1:
            warnings.append(
                f'"{keys[0]}" of model "{source.name}" was taken as the log likelihood of '
                f'"{name}". To confirm this, rename it "{name}".'
            )
    density = densities[keys[0]] if keys else None
    replicates = arguments.group == "posterior_predictive" and arguments.observed is None
    lengths = {} if density is None else density.sizes
    if replicates and any(lengths.get(axis.name, len(axis)) != len(axis) for axis in axes):
        # PyMC can overwrite observed_data when it predicts after pm.set_data.
        warnings.append(
            f'The log_likelihood of model "{source.name}" covers other observations than its '
            "observed_data, which were treated as the training data. If they are held out, that "
            f"is wrong. {way_to_make('predictions', source.groups)}"
        )
    return Outcome(name, draws, axes, found, stored, stale, density)


def density_dims(density: xr.DataArray, source: FittedModel) -> tuple[str, ...]:
    """The dimensions of a log likelihood that count draws."""
    shared = [dim for dim in source.sample_dims if dim in density.dims]
    return infer_sample_dims(density, shared or None, f'log_likelihood of model "{source.name}"')


def observation_dims(
    variants: Sequence[tuple[FittedModel, Outcome]], obs_dims: Any, warnings: list[str]
) -> list[str]:
    """Which of the first model's axes count observations; `variants` has every model's variable."""
    _, first = variants[0]
    lengths = sizes(first.axes)
    if obs_dims is not None:
        own = {first.draws_to_axes.names.get(dim, dim) for dim in as_names(obs_dims)}
        names = named_dims("obs_dims", own, lengths, f'"{first.name}"')
        return [dim for dim in lengths if dim in names]
    long = [dim for dim, length in lengths.items() if length != 1]
    if len(lengths) <= 1 or first.axes[0].bare:
        return list(lengths)[:1]
    for source, outcome in variants:
        if (density := outcome.log_likelihood) is not None:
            axes = axes_of(density, density_dims(density, source))
            if dims := pointwise_dims(lengths, sizes(axes)):
                return dims
    if len(long) > 1:
        warnings.append(
            f'No log likelihood shows which dimensions of "{first.name}" count observations, so '
            f'each "{long[0]}" was taken as one, with several outcomes. Set obs_dims= to confirm '
            "or change this."
        )
    return (long or list(lengths))[:1]
