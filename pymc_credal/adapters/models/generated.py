"""Stan's generated quantities and data, as the groups that ArviZ would have made of them."""

import re
from collections.abc import Mapping
from typing import Any

import xarray as xr

from pymc_credal.adapters.arguments import as_names
from pymc_credal.adapters.fits import Groups, library_of

#: By convention, the replicates of y. Names like y_hat and y_pred are as often its mean.
_REPLICATES = re.compile(r"(.+?)_?(rep|ppc)", re.IGNORECASE)
_DENSITIES = ("log_lik", "loglik", "log_likelihood")


def in_own_groups(stored: Groups, var_names: Any) -> dict[str, xr.Dataset]:
    """Move ``y_rep`` and ``log_lik`` out of the posterior, and covariates out of the data."""
    groups = dict(stored)
    posterior, data = (groups.get(name, xr.Dataset()) for name in ("posterior", "observed_data"))
    pairs = dict(var_names) if isinstance(var_names, Mapping) else {}
    named = {*pairs.values(), *as_names(() if var_names is None else var_names)}
    by_group: dict[str, list[Any]] = {
        "posterior_predictive": [
            name for name in posterior if name in pairs.values() or _outcome_of(name, data)
        ],
        "log_likelihood": [name for name in posterior if name in _DENSITIES],
    }
    for group, names in by_group.items():
        if names:
            groups = {group: posterior[names]} | groups
            groups["posterior"] = groups["posterior"].drop_vars(names)
    if "posterior_predictive" not in groups:
        return groups
    draws = groups["posterior_predictive"]
    outcomes = {name: _outcome_of(name, data) for name in draws if name not in named}
    renames = {name: y for name, y in outcomes.items() if y in data and y not in draws}
    groups["posterior_predictive"] = draws = draws.rename_vars(renames)
    known = [name for name in data if name not in draws and name not in pairs]
    if library_of(groups) == "stan" and 0 < len(known) < len(data):
        constants = groups.get("constant_data", xr.Dataset())
        groups["constant_data"] = constants.merge(data[known], compat="override")
        groups["observed_data"] = data.drop_vars(known)
    return groups


def _outcome_of(name: Any, data: xr.Dataset) -> str | None:
    """The observed variable that a name replicates. With no data in the fit, any may be meant."""
    found = _REPLICATES.fullmatch(str(name))
    is_meant = found and (found[1] in data if data else "_" in found[0] or len(found[1]) == 1)
    return found[1] if found and is_meant else None
