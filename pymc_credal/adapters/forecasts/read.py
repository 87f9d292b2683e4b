"""An ensemble's predictions and the labels that came true, for `calibration_test`."""

from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import pandas as pd
import xarray as xr

from pymc_credal.adapters import covariates as cov
from pymc_credal.adapters.arguments import check_choice, check_nan_policy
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
from pymc_credal.adapters.convergence import convergence_warnings
from pymc_credal.adapters.fits import missing_group, open_fit
from pymc_credal.adapters.forecasts.cases import ForecastArguments, LabelledForecasts, pair_cases
from pymc_credal.adapters.forecasts.classes import LOGITS, ROUNDING, SUM_ERROR
from pymc_credal.adapters.forecasts.intervals import named_bounds, read_bounds
from pymc_credal.adapters.forecasts.members import (
    MEMBER_DIMS,
    from_array,
    from_members,
    peek,
    split_draws,
    within_unit,
)
from pymc_credal.adapters.forecasts.numbers import (
    AS_DRAWS,
    normal_draws,
    refuse_few_draws,
    values_as_draws,
)
from pymc_credal.adapters.forecasts.quantiles import (
    AS_QUANTILES,
    doubt_sorted_draws,
    read_quantiles,
)
from pymc_credal.adapters.labels import Dimension, axes_of, match
from pymc_credal.adapters.models.read import (
    LabelledPredictive,
    as_recorded,
    check_observation_count,
    read_models,
)
from pymc_credal.adapters.selection import select_vars
from pymc_credal.backend.forecasts.dependence import FoundUnits, find_units
from pymc_credal.backend.forecasts.records import Quantiles
from pymc_credal.backend.records import Covariate, Influence
from pymc_credal.errors import InputError, listing
from pymc_credal.limits import MIN_DRAWS

__all__ = ["LabelledForecasts", "read_forecasts", "with_found_units"]

KINDS = ("classification", "regression", "interval", "quantile")
_GROUPS = ("predictions", "posterior_predictive", "posterior")
_IN_SAMPLE = (
    "The predictions come from {}. If the labels were used in the fit, the test flatters the "
    'model; use held-out cases, in the group "predictions".'
)


@dataclass(frozen=True)
class _Stored:
    """The variable chosen from a fit."""

    groups: dict[str, xr.Dataset]
    group: str
    array: xr.DataArray

    @property
    def is_outcome(self) -> bool:
        return self.array.name in self.groups.get("observed_data", ())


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
    kind = stated = _stated_kind(arguments.kind, arguments.classes, arguments.levels)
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
        stored[name] = _choose(groups, arguments, kind or _likely(values), len(axis))
    if not stored and (arguments.var_names is not None or arguments.group is not None):
        raise InputError("var_names and group choose from a fit, but probabilities is an array.")
    arrays = {
        name: stored[name].array if name in stored else labelled(item, "probabilities")
        for name, item in items.items()
    }
    name, first = next(iter(arrays.items()))
    kind = kind or _infer_kind(first, values, stored.get(name))
    used = sorted({s.group for s in stored.values()} & set(_GROUPS[1:]))
    notes = [_IN_SAMPLE.format(listing(used))] if used else []
    for member, one in stored.items():
        notes += convergence_warnings(one.groups, f'"{member}"')
    if kind == "regression":
        fits = items | {name: _alone(one) for name, one in stored.items()}
        if member_dims is not None and (stored or several):
            notes.append(
                "member_dims was not used: in regression, each fit or entry of probabilities is "
                "one member. To split by a dimension, pass one DataArray."
            )
        if stored:
            return _regression(fits, truth, arguments, stack, notes)
        if (table := values_as_draws(arrays, several, axis, notes)) is None:
            fits = fits if several else dict(split_draws(first, axis, member_dims))
            notes += doubt_sorted_draws(fits, axis, stated is not None)
            if not several and all("draw" in member.dims for member in fits.values()):
                refuse_few_draws(next(iter(fits.values())).sizes["draw"])
            return _regression(fits, truth, arguments, stack, notes)
        if not several and not {*first.dims} & {*MEMBER_DIMS}:  # Members may well be in order.
            notes += doubt_sorted_draws({"model": table}, axis, stated is not None)
        read = (
            _regression({"model": table}, truth, arguments, stack, notes)
            if table.shape[1] >= MIN_DRAWS
            else _few_draws(table, truth, arguments, notes)
        )
        are_members = several or {*first.dims} & {*MEMBER_DIMS}
        said = (AS_DRAWS.format(table.shape[1]),) if are_members else ()
        return replace(read, notes=(*read.notes, *said))
    if kind == "quantile":
        members, levels = read_quantiles(arrays, several, axis, member_dims, levels, notes)
    elif kind == "interval":
        members = read_bounds(arrays, axis, member_dims, notes)
    elif several:
        members = from_members(arrays, axis, member_dims, notes)
    else:
        binary = (values.nunique() if classes is None else np.size(classes)) <= 2
        members = from_array(first, axis, member_dims, binary, notes)
    scopes = [_scope(name, arrays[name], stored.get(name), members.case) for name in arrays]
    return pair_cases(members, truth, replace(arguments, kind=kind, levels=levels), scopes, notes)


def _few_draws(
    table: xr.DataArray, truth: xr.DataArray, arguments: ForecastArguments, notes: list[str]
) -> LabelledForecasts:
    """An outcome that is one more of m draws lies below the k-th with the chance k / (m + 1)."""
    count = table.shape[1]
    ordered = table.copy(data=np.sort(table.to_numpy(), axis=1)).rename(draw="quantile")
    levels = np.arange(1, count + 1) / (count + 1)
    members, levels = read_quantiles(
        {"model": ordered}, False, axes_of(truth)[0], None, levels, notes
    )
    scopes = [_scope("model", ordered, None, members.case)]
    read = pair_cases(
        members, truth, replace(arguments, kind="quantile", levels=levels), scopes, notes
    )
    assert isinstance(read.data, Quantiles)
    return replace(read, data=replace(read.data, are_draws=True))


def _regression(
    fits: Any, truth: xr.DataArray, arguments: ForecastArguments, stack: ExitStack, notes: list[str]
) -> LabelledPredictive:
    """Each member's draws, read as the held-out predictions of a model."""
    options = {name: getattr(arguments, name) for name in ("given", "by", "unit", "nan_policy")}
    options |= {"fits_argument": "probabilities", "observed_argument": "labels"}
    read = stack.enter_context(read_models(fits, group="predictions", observed=truth, **options))
    data = replace(read.data, influences=(Influence(),) * len(read.models))
    return as_recorded(replace(read, data=data, warnings=(*notes, *read.warnings)))


def _stated_kind(kind: str | None, classes: Any, levels: Any) -> str | None:
    """The kind, if it is named, or if only one has use for the arguments."""
    if kind is not None:
        check_choice("kind", kind, KINDS)
    elif classes is not None or levels is not None:
        kind = "quantile" if classes is None else "classification"
    if classes is not None and kind in ("regression", "quantile"):
        raise InputError(f'classes has no meaning with kind="{kind}". Leave one out.')
    if levels is not None and kind != "quantile":
        raise InputError(f'levels has no meaning with kind="{kind}". Leave one out.')
    return kind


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


def _likely(labels: pd.Series) -> str | None:
    """The kind that the labels alone imply; whole numbers could be classes or counts."""
    if labels.dtype.kind not in "iuf":
        return "classification"
    return "regression" if (labels.dropna() % 1 != 0).any() else None


def _infer_kind(array: xr.DataArray, labels: pd.Series, stored: _Stored | None) -> str:
    kind = _likely(labels)
    if kind == "classification":
        return kind
    if stored is not None and stored.is_outcome:
        return "regression"
    rows = peek(array)
    values = rows[np.isfinite(rows)]
    unit = bool(((values >= -ROUNDING) & (values <= 1 + SUM_ERROR)).all())
    whole = bool((values % 1 == 0).all())
    sums = np.nansum(rows, axis=-1)
    constant = rows.ndim > 1 and sums.size > 1 and np.ptp(sums) <= 0.01 * abs(sums.flat[0]) > 0
    ask = 'If they are predictive draws of a number, pass kind="regression". ' + AS_QUANTILES
    if kind == "regression":
        if unit and constant and abs(sums.flat[0] - 1) < 0.01:
            raise InputError(
                f"probabilities sum to 1 over classes, but labels are not whole numbers. "
                f'Pass the classes that came true, with kind="classification". {ask}'
            )
        return kind
    if unit and (not whole or (sums == 1).all()):
        return "classification"
    draws = "draw" in array.dims
    if whole and (draws or not (unit or (sums == sums.flat[0]).all())):
        return "regression"
    if whole:
        raise InputError(
            "probabilities holds whole numbers, which could be votes or draws. If they are votes, "
            f'pass them as shares from 0 to 1, with kind="classification". {ask}'
        )
    raise InputError(
        f"probabilities run from {values.min():.3g} to {values.max():.3g}, and not from 0 to 1, "
        f"yet labels are whole numbers. {LOGITS} {ask}"
    )


def _choose(
    groups: dict[str, xr.Dataset], arguments: ForecastArguments, kind: str | None, count: int
) -> _Stored:
    """The one variable of a fit that holds its predictions for `count` cases."""
    group, var_names = arguments.group, arguments.var_names
    if group is not None and group not in groups:
        raise missing_group(group, groups, "probabilities")
    searched = [group] if group else [name for name in _GROUPS if name in groups]
    pool = [
        _Stored(groups, name, array)
        for name in searched
        for array in groups[name].data_vars.values()
    ]
    if var_names is not None:
        present = [item.array.name for item in pool]
        names = select_vars(present, var_names, None, f"the groups {listing(searched)}")
        found = [item for item in pool if item.array.name in names]
        found = [item for item in found if count in item.array.shape] or found
    else:
        # Held-out predictions never give way to those for training data of the same size.
        found = [item for item in pool if item.group == searched[0] or searched[0] != _GROUPS[0]]
        found = [item for item in found if count in item.array.shape]
        shares = [item for item in found if not item.is_outcome and _holds_shares(item.array)]
        draws = [item for item in found if item.group != "posterior" or group is not None]
        draws = [item for item in draws if item.is_outcome] or draws
        found = {"classification": shares, "regression": draws, None: shares or draws}[kind]
    found = [item for item in found if item.group == found[0].group]
    if len(found) != 1:
        contents = "; ".join(f"{name} has: {listing(groups[name])}" for name in searched)
        raise InputError(
            f"probabilities must have one variable of class probabilities or predictive draws for "
            f"the {count:,} labels, but {len(found)} fit ({contents or listing(groups)}). Choose "
            "one with var_names= and group=; have the model store its probabilities with the draws."
        )
    return found[0]


def _holds_shares(array: xr.DataArray) -> bool:
    return array.dtype.kind == "f" and within_unit(array) and bool((peek(array) % 1 > 0).any())


def _alone(stored: _Stored) -> xr.DataTree:
    """A fit that holds only the chosen draws and their covariates."""
    draws = stored.groups[stored.group][[stored.array.name]]
    constants = xr.Dataset(constants_of(stored.groups, stored.group).arrays)
    return xr.DataTree.from_dict({"predictions": draws, "predictions_constant_data": constants})


def _scope(name: str, array: xr.DataArray, stored: _Stored | None, case: Dimension) -> cov.Scope:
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
