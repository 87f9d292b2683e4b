"""Across models: one table of data, and how each model's draws line up with it."""

import math
from collections.abc import Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import pandas as pd
import xarray as xr

from pymc_credal.adapters.containers import categorical_dtype, labelled, named_parts
from pymc_credal.adapters.labels import (
    Dimension,
    Match,
    Variable,
    axes_of,
    broadcast_values,
    mark_order_conflicts,
    match,
    shape_text,
    sizes,
)
from pymc_credal.adapters.models.bambi_fits import as_bambi_codes
from pymc_credal.adapters.models.outcomes import SHAPE_REMEDY, Outcome, observation_dims
from pymc_credal.adapters.models.sources import CheckArguments, FittedModel
from pymc_credal.adapters.precision import same_values
from pymc_credal.backend.records import Array
from pymc_credal.errors import InputError, listing

#: Variables of one model, each with the way to the common order.
Versions = Sequence[tuple[Outcome, Match]]


@dataclass(frozen=True)
class SharedVariable:
    """One observed variable, in the common order, and every model's version of it."""

    name: str
    data: Array  # (observation, column), as it came: numbers, text or objects
    categories: pd.Index | None
    columns: tuple[Dimension, ...]
    versions: tuple[tuple[Outcome, Match], ...]  # for each model, with the way to the common order


@dataclass(frozen=True)
class SharedData:
    axes: tuple[Dimension, ...]  # those that count observations
    variables: tuple[SharedVariable, ...]
    lead: int  # the model whose order is the common one
    unseen: bool  # the data are known to differ from those that the models were fitted to
    own_rows: bool  # the observations may be those of the models' own data

    @property
    def obs_dims(self) -> list[str]:
        return list(sizes(self.axes))

    def versions_of(self, model: int) -> Versions:
        return [variable.versions[model] for variable in self.variables]

    def names_in(self, model: int) -> list[str]:
        """What one model calls the variables."""
        return [outcome.name for outcome, _ in self.versions_of(model)]


def pair_models(
    sources: list[FittedModel],
    outcomes: list[list[Outcome]],
    arguments: CheckArguments,
    warnings: list[str],
) -> SharedData:
    """Find the data, and line every model up with them."""
    with_data = [i for i, own in enumerate(outcomes) if all(o.stored is not None for o in own)]
    if arguments.observed is None and not with_data:
        raise _no_data_error(sources[0], outcomes[0][0], arguments)
    lead = with_data[0] if arguments.observed is None else 0
    outcomes = [
        _same_variables(outcomes[lead], own, s) for s, own in zip(sources, outcomes, strict=True)
    ]
    axes: tuple[Dimension, ...] = ()
    variables = []
    seen: dict[str, bool] = {}  # for each model with stored data, whether these are they
    for index, first in enumerate(outcomes[lead]):
        variants = [(source, own[index]) for source, own in zip(sources, outcomes, strict=True)]
        first = replace(
            first, axes=mark_order_conflicts(first.axes, [own.axes for _, own in variants])
        )
        data, own_axes, categories = _data(
            sources[lead], first, len(outcomes[lead]), arguments, warnings
        )
        dims = observation_dims([variants[lead], *variants], arguments.obs_dims, warnings)
        rows = tuple(axis for axis in own_axes if axis.name in dims)
        columns = tuple(axis for axis in own_axes if axis.name not in dims)
        axes = axes if index else rows
        shared = _share_observations(rows, axes, outcomes[lead], warnings) if index else None
        common = (*axes, *columns)
        table = _values(shared.apply(data) if shared else data, common)
        versions = []
        for position, (source, own) in enumerate(variants):
            if position == lead:
                same = tuple((a, a) for a in (columns if shared else own_axes))
                found = Match(
                    (shared.pairs if shared else ()) + same, shared.orders if shared else {}, ()
                )
            else:
                what = f'"{own.name}" of model "{source.name}"'
                against = f'model "{sources[lead].name}"'
                found = _line_up(own.axes, common, own.stored, table, what, against, warnings)
            if own.stored is not None or own.stale:
                agrees = own.stored is not None and _agree(
                    _values(found.apply(own.stored.variable), common), table, categories
                )
                seen[source.name] = seen.get(source.name, True) and agrees
            versions.append((own, found))
        table = table.reshape(math.prod(map(len, axes)), math.prod(map(len, columns)))
        variables.append(SharedVariable(first.name, table, categories, columns, tuple(versions)))
    if len(set(seen.values())) > 1:
        fitted, others = ([name for name in seen if seen[name] is flag] for flag in (True, False))
        raise InputError(
            f"The observed_data of {listing(others)} differ from those of {listing(fitted)}. "
            "Models can be mixed only if they were fitted to the same data, on the same scale; "
            "check them one at a time."
        )
    unseen = not all(seen.values())
    own_rows = not unseen and arguments.group != "predictions"
    return SharedData(axes, tuple(variables), lead, unseen, own_rows)


def _no_data_error(source: FittedModel, outcome: Outcome, arguments: CheckArguments) -> InputError:
    cause = "there is no observed_data group to compare it with"
    if arguments.group == "predictions" and outcome.name in source.stored:
        training = shape_text(axes_of(source.stored[outcome.name]))
        cause = f"observed_data, with shape {training}, holds the training data"
    return InputError(
        f'"{outcome.name}" in {source.title} is for observations {shape_text(outcome.axes)}, and '
        f"{cause}. Pass the values that came true with {arguments.observed_argument}=."
    )


def _same_variables(lead: list[Outcome], own: list[Outcome], source: FittedModel) -> list[Outcome]:
    """A model's variables in the lead's order: by name, and a last one by elimination."""
    names, by_name = [o.name for o in lead], {o.name: o for o in own}
    renamed = [o for o in own if o.name not in names]
    # With several renamed, their order is a guess, which only their data can confirm.
    unsure = len(renamed) > 1 and any(o.stored is None for o in (*lead, *own))
    if len(own) != len(lead) or unsure:
        raise InputError(
            f'Model "{source.name}" predicts {listing(by_name)}, and another {listing(names)}. '
            "Choose the same variables in all models with var_names=."
        )
    return [by_name[name] if name in by_name else renamed.pop(0) for name in names]


def _data(
    source: FittedModel,
    outcome: Outcome,
    n_variables: int,
    arguments: CheckArguments,
    warnings: list[str],
) -> tuple[Variable, tuple[Dimension, ...], pd.Index | None]:
    """A variable's data on the model's own axes, those axes, and a categorical's categories."""
    if arguments.observed is None:
        assert outcome.stored is not None
        return outcome.stored.variable, outcome.axes, None
    values, what = arguments.observed, arguments.observed_argument
    parts = named_parts(values, what) or {}
    key = next((key for key in (outcome.name, str(outcome.draws.name)) if key in parts), None)
    if key is not None:
        values, what = parts[key], f'{what}["{key}"]'
    elif n_variables > 1 or isinstance(values, Mapping):
        raise InputError(
            f'{what} has no variable "{outcome.name}"; it names: {listing(parts)}. Pass a dict '
            "with the data of each variable, or choose one variable with var_names=."
        )
    elif len(parts) == 1:
        (values,) = parts.values()
    array = as_bambi_codes(labelled(values, what), source, outcome.name, what)
    stored = None if outcome.stored is None else _values(outcome.stored.variable, outcome.axes)
    against = f'one draw of "{outcome.draws.name}"'
    found = _line_up(
        axes_of(array), outcome.axes, array, stored, what, against, warnings, SHAPE_REMEDY
    )
    data = found.apply(array.variable)
    if stored is not None and data.dtype.kind in "biuf" and stored.dtype.kind in "biuf":
        table = _values(data, outcome.axes)
        if not same_values(table, stored) and same_values(
            np.sort(table, None), np.sort(stored, None)
        ):
            warnings.append(
                f"{what} holds the values of observed_data in another order, and was taken as new "
                "data. If its rows are shuffled, restore their order or give them labels."
            )
    return data, found.remember(outcome.axes), getattr(categorical_dtype(array), "categories", None)


def _values(variable: Variable, axes: Sequence[Dimension]) -> Array:
    return broadcast_values(variable, sizes(axes))


def _agree(stored: Array, data: Array, categories: pd.Index | None) -> bool:
    if (
        categories is not None
        and categories.dtype.kind not in "iufb"
        and stored.dtype.kind in "iuf"
    ):
        codes = categories.get_indexer(data.ravel()).reshape(data.shape)
        data = np.where(codes < 0, np.nan, codes)
    return same_values(stored, data)


def _line_up(
    source: Sequence[Dimension],
    target: Sequence[Dimension],
    values: xr.DataArray | None,
    known: Any,
    what: str,
    against: str,
    warnings: list[str],
    remedy: str = "Models must be fitted to, and predict, the same data.",
) -> Match:
    """Match axes. Where labels could be read in two ways, the values decide if they can."""
    if values is not None and known is not None:
        for reading in ("label", "position"):
            with suppress(InputError):
                found = match(source, target, what, against, [], reading=reading)
                if same_values(_values(found.apply(values.variable), target), known):
                    return found
    return match(source, target, what, against, warnings, remedy=remedy)


def _share_observations(
    rows: Sequence[Dimension],
    axes: Sequence[Dimension],
    outcomes: list[Outcome],
    warnings: list[str],
) -> Match:
    with suppress(InputError):
        found = match(rows, axes, "", "", warnings)
        if not found.spare and all(
            a.name == b.name or a.automatic or b.automatic for a, b in found.pairs
        ):
            return found
    shapes = listing(f"{outcome.name} {shape_text(outcome.axes)}" for outcome in outcomes)
    raise InputError(
        f"The variables {shapes} do not share their observations, so they cannot be tested "
        f'jointly. Check one at a time, as in var_names="{outcomes[0].name}".'
    )
