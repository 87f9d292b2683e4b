"""An ensemble's predictions and the labels that came true, for `calibration_test`."""

from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import replace
from typing import Any

import numpy as np
import xarray as xr

from pymc_credal.adapters import covariates as cov
from pymc_credal.adapters.arguments import check_nan_policy
from pymc_credal.adapters.constants import constants_of
from pymc_credal.adapters.containers import (
    as_column,
    holds_variables,
    is_collection,
    is_nested_list,
    labelled,
    named_fits,
    named_parts,
)
from pymc_credal.adapters.fits import open_fit
from pymc_credal.adapters.forecasts.cases import ForecastArguments, LabelledForecasts, pair_cases
from pymc_credal.adapters.forecasts.intervals import named_bounds, read_bounds
from pymc_credal.adapters.forecasts.kinds import infer_kind, kind_of_labels, stated_kind
from pymc_credal.adapters.forecasts.members import (
    MEMBER_DIMS,
    from_array,
    from_members,
    split_draws,
)
from pymc_credal.adapters.forecasts.numbers import (
    AS_DRAWS,
    normal_draws,
    refuse_few_draws,
    values_as_draws,
)
from pymc_credal.adapters.forecasts.quantiles import (
    check_sorted_draws,
    read_quantiles,
)
from pymc_credal.adapters.forecasts.stored import (
    Stored,
    as_fit,
    choose_variable,
    fit_warnings,
)
from pymc_credal.adapters.labels import Dimension, axes_of, match
from pymc_credal.adapters.models.read import (
    LabelledPredictive,
    as_recorded,
    check_observation_count,
    read_models,
)
from pymc_credal.backend.forecasts.dependence import FoundUnits, find_units
from pymc_credal.backend.forecasts.records import Quantiles
from pymc_credal.backend.records import Covariate, Influence
from pymc_credal.errors import InputError
from pymc_credal.limits import MIN_DRAWS

__all__ = ["LabelledForecasts", "read_forecasts", "with_found_units"]


@contextmanager
def read_forecasts(
    probabilities: Any, labels: Any, **arguments: Any
) -> Iterator[LabelledForecasts | LabelledPredictive]:
    """Read by the fields of `ForecastArguments`; regression gives a `LabelledPredictive`."""
    with ExitStack() as stack:
        yield _read(probabilities, labels, ForecastArguments(**arguments), stack)


def with_found_units(
    read: LabelledForecasts | LabelledPredictive, independent: bool | None
) -> tuple[LabelledForecasts | LabelledPredictive, FoundUnits | None]:
    """Give cases the units that they show themselves, unless some or none were declared."""
    if independent or read.unit is not None:
        return read, None
    found = find_units(read.data, read.by.values if read.by else None, independent is False)
    if found is None:
        return read, None
    name = f"runs of {found.run:,} cases" if found.run else "copies"
    levels = tuple(map(str, range(found.codes.max() + 1)))
    return replace(read, unit=Covariate(name, found.codes, levels)), found


def _read(
    probabilities: Any, labels: Any, arguments: ForecastArguments, stack: ExitStack
) -> LabelledForecasts | LabelledPredictive:
    check_nan_policy(arguments.nan_policy)
    kind = stated_kind(arguments.kind, arguments.classes, arguments.levels)
    classes, levels, member_dims = arguments.classes, arguments.levels, arguments.member_dims
    truth = _read_labels(labels)
    axis, values = axes_of(truth)[0], as_column(truth.to_numpy(), truth)
    if kind in (None, "regression"):
        drawn = normal_draws(probabilities, np.random.default_rng(arguments.seed))
        probabilities, kind = (probabilities, kind) if drawn is None else (drawn, "regression")
    probabilities = named_bounds(probabilities) if kind == "interval" else probabilities
    # Lists within a list are rows of one array, whose first axis counts cases.
    several = is_collection(probabilities) and not is_nested_list(probabilities)
    items = named_fits(probabilities, "probabilities") if several else {"model": probabilities}
    stored = {}
    for name in (name for name, item in items.items() if holds_variables(item)):
        if kind in ("interval", "quantile"):
            raise InputError(
                f'kind="{kind}" takes arrays, but probabilities holds a fit or a Dataset. '
                "Pass the variable itself."
            )
        groups = stack.enter_context(open_fit(items[name], "probabilities", lone="predictions"))
        stored[name] = choose_variable(groups, arguments, kind or kind_of_labels(values), len(axis))
    if not stored and (arguments.var_names is not None or arguments.group is not None):
        raise InputError("var_names and group choose from a fit, but probabilities is an array.")
    arrays = {
        name: stored[name].array if name in stored else labelled(item, "probabilities")
        for name, item in items.items()
    }
    name, first = next(iter(arrays.items()))
    kind = kind or infer_kind(first, values, stored.get(name))
    warnings = fit_warnings(stored)
    if kind == "regression":
        if member_dims is not None and (stored or several):
            warnings.append(
                "member_dims was not used: in regression, each fit or entry of probabilities is "
                "one member. To split by a dimension, pass one DataArray."
            )
        if stored:
            fits = items | {name: as_fit(one) for name, one in stored.items()}
            return _regression(fits, truth, arguments, stack, warnings)
        return _regression_arrays(items, arrays, several, truth, arguments, stack, warnings)
    if kind == "quantile":
        members, levels = read_quantiles(arrays, several, axis, member_dims, levels, warnings)
    elif kind == "interval":
        members = read_bounds(arrays, axis, member_dims, warnings)
    elif several:
        members = from_members(arrays, axis, member_dims, warnings)
    else:
        binary = (values.nunique() if classes is None else np.size(classes)) <= 2
        members = from_array(first, axis, member_dims, binary, warnings)
    scopes = [_scope(name, arrays[name], stored.get(name), members.case) for name in arrays]
    return pair_cases(
        members, truth, replace(arguments, kind=kind, levels=levels), scopes, warnings
    )


def _regression_arrays(
    items: dict[str, Any],
    arrays: dict[str, xr.DataArray],
    several: bool,
    truth: xr.DataArray,
    arguments: ForecastArguments,
    stack: ExitStack,
    warnings: list[str],
) -> LabelledForecasts | LabelledPredictive:
    """Draws of each member, or one row of values for each case. `arrays` are `items`, labelled."""
    axis, first = axes_of(truth)[0], next(iter(arrays.values()))
    is_stated = arguments.kind is not None
    if (table := values_as_draws(arrays, several, axis, warnings)) is None:
        members = items if several else split_draws(first, axis, arguments.member_dims)
        warnings += check_sorted_draws(members, axis, is_stated)
        if not several and all("draw" in member.dims for member in members.values()):
            refuse_few_draws(next(iter(members.values())).sizes["draw"])
        return _regression(members, truth, arguments, stack, warnings)
    are_members = several or {*first.dims} & {*MEMBER_DIMS}
    if not are_members:  # Members may well be in order.
        warnings += check_sorted_draws({"model": table}, axis, is_stated)
    read = (
        _regression({"model": table}, truth, arguments, stack, warnings)
        if table.shape[1] >= MIN_DRAWS
        else _few_draws(table, truth, arguments, warnings)
    )
    notes = (AS_DRAWS.format(table.shape[1]),) if are_members else ()
    return replace(read, notes=(*read.notes, *notes))


def _few_draws(
    table: xr.DataArray, truth: xr.DataArray, arguments: ForecastArguments, warnings: list[str]
) -> LabelledForecasts:
    """An outcome that is one more of m draws lies below the k-th with the chance k / (m + 1)."""
    count = table.shape[1]
    ordered = table.copy(data=np.sort(table.to_numpy(), axis=1)).rename(draw="quantile")
    levels = np.arange(1, count + 1) / (count + 1)
    members, levels = read_quantiles(
        {"model": ordered}, False, axes_of(truth)[0], None, levels, warnings
    )
    scopes = [_scope("model", ordered, None, members.case)]
    read = pair_cases(
        members, truth, replace(arguments, kind="quantile", levels=levels), scopes, warnings
    )
    assert isinstance(read.data, Quantiles)
    return replace(read, data=replace(read.data, are_draws=True))


def _regression(
    fits: Any,
    truth: xr.DataArray,
    arguments: ForecastArguments,
    stack: ExitStack,
    warnings: list[str],
) -> LabelledPredictive:
    """Each member's draws, read as the held-out predictions of a model."""
    options = {name: getattr(arguments, name) for name in ("given", "by", "unit", "nan_policy")}
    options |= {"fits_argument": "probabilities", "observed_argument": "labels"}
    read = stack.enter_context(read_models(fits, group="predictions", observed=truth, **options))
    data = replace(read.data, influences=(Influence(),) * len(read.models))
    return as_recorded(replace(read, data=data, warnings=(*warnings, *read.warnings)))


def _read_labels(labels: Any) -> xr.DataArray:
    parts = list((named_parts(labels, "labels") or {}).values())
    truth = labelled(parts[0] if len(parts) == 1 else labels, "labels")
    if truth.ndim == 2 and truth.shape[1] == 1:
        truth = truth.isel({truth.dims[1]: 0}, drop=True)
    if truth.ndim != 1:
        raise InputError(
            f"labels has shape {truth.shape}, but must hold one value for each case. For one-hot "
            "rows, pass labels.argmax(axis=1); for vector outcomes, use check_model."
        )
    check_observation_count(len(truth))
    return truth.compute()


def _scope(name: str, array: xr.DataArray, stored: Stored | None, case: Dimension) -> cov.Scope:
    axes = axes_of(array)
    own = next((a for a in axes if a.name == case.name), None)
    own = own or next(a for a in axes if len(a) == len(case))
    rows = match([own], [case], "probabilities", "the other members", []).orders.get(own.name)
    return cov.Scope(
        title=f'the constant data of member "{name}"',
        grid=cov.Grid((own,)),
        rows=np.arange(len(case)) if rows is None else rows,
        constants={} if stored is None else constants_of(stored.groups, stored.group).arrays,
        coords={key: coord for key, coord in array.coords.items() if coord.dims == (own.name,)},
    )
