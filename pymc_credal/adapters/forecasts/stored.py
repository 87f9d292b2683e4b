"""The variable of a fit that holds its predictions."""

from collections.abc import Mapping
from dataclasses import dataclass

import xarray as xr

from pymc_credal.adapters.constants import constants_of
from pymc_credal.adapters.convergence import convergence_warnings
from pymc_credal.adapters.fits import missing_group
from pymc_credal.adapters.forecasts.cases import ForecastArguments
from pymc_credal.adapters.forecasts.members import peek, within_unit
from pymc_credal.adapters.selection import select_vars
from pymc_credal.errors import InputError, listing

_GROUPS = ("predictions", "posterior_predictive", "posterior")
_IN_SAMPLE = (
    "The predictions come from {}. If the labels were used in the fit, the test flatters the "
    'model; use held-out cases, in the group "predictions".'
)


@dataclass(frozen=True)
class Stored:
    """The variable chosen from a fit."""

    groups: dict[str, xr.Dataset]
    group: str
    array: xr.DataArray

    @property
    def is_outcome(self) -> bool:
        return self.array.name in self.groups.get("observed_data", ())


def choose_variable(
    groups: dict[str, xr.Dataset], arguments: ForecastArguments, kind: str | None, count: int
) -> Stored:
    """The one variable of a fit that holds its predictions for `count` cases."""
    group, var_names = arguments.group, arguments.var_names
    if group is not None and group not in groups:
        raise missing_group(group, groups, "probabilities")
    searched = [group] if group else [name for name in _GROUPS if name in groups]
    pool = [
        Stored(groups, name, array)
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


def fit_warnings(stored: Mapping[str, Stored]) -> list[str]:
    """Of predictions that may be for the training data, and of chains that disagree."""
    used = sorted({s.group for s in stored.values()} & set(_GROUPS[1:]))
    warnings = [_IN_SAMPLE.format(listing(used))] if used else []
    for member, one in stored.items():
        warnings += convergence_warnings(one.groups, f'"{member}"')
    return warnings


def as_fit(stored: Stored) -> xr.DataTree:
    """A fit that holds only the chosen draws and their covariates."""
    draws = stored.groups[stored.group][[stored.array.name]]
    constants = xr.Dataset(constants_of(stored.groups, stored.group).arrays)
    return xr.DataTree.from_dict({"predictions": draws, "predictions_constant_data": constants})
