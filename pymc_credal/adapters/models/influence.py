"""What a fit says about how the data have shaped its draws."""

import math
from collections.abc import Sequence

from pymc_credal.adapters.interpreter import quietly
from pymc_credal.adapters.models.likelihood import NotPointwiseError, check_pointwise
from pymc_credal.adapters.models.loo import loo_weights
from pymc_credal.adapters.models.pairing import Versions
from pymc_credal.adapters.models.sources import FittedModel
from pymc_credal.adapters.posterior import count_parameters
from pymc_credal.backend.records import Array, Influence
from pymc_credal.errors import InputError

#: For draws that have not seen the data, and those of unknown origin.
HELD_OUT = Influence(n_parameters=0, whole=True)


def read_influence(
    source: FittedModel,
    versions: Versions,
    obs_dims: Sequence[str],
    rows: Array,
    labels: Array,
    loo: bool | None,
    notes: list[str],
) -> Influence:
    """For draws that were fitted to the data. Only `loo=True` insists on a log likelihood."""
    if source.is_bare:
        return HELD_OUT
    count = _count(source, len(rows))
    whole = _is_joint(source, versions, obs_dims)
    if not loo and any(outcome.log_likelihood is None for outcome, _ in versions):
        return Influence(count, whole)
    try:
        check_pointwise(source, versions, obs_dims)
        if loo is not False:
            return Influence(count, whole, *loo_weights(source, versions, obs_dims, rows, labels))
    except InputError as error:
        if loo:
            raise
        if isinstance(error, NotPointwiseError):
            return Influence(count, whole=True)
        if loo is None:
            notes.append(f"The log likelihood was not used. {error}")
    return Influence(count, whole)


def _count(source: FittedModel, n_rows: int) -> float:
    """An upper bound on the fitted parameters. A model knows of those that the fit has dropped."""
    if source.model is None:
        return count_parameters(source.posterior, n_rows)
    if source.is_redrawn:
        return count_parameters(source.model.free_draws(source.groups, source.title), n_rows)
    with quietly():
        shapes = source.model.graph.eval_rv_shapes()
    return float(sum(math.prod(shapes[rv.name]) for rv in source.model.graph.free_RVs))


def _is_joint(source: FittedModel, versions: Versions, obs_dims: Sequence[str]) -> bool:
    """Whether the model draws several observations from one distribution, as `pm.AR` does."""
    if source.model is None:
        return False
    variables = {rv.name: rv for rv in source.model.graph.observed_RVs}
    for outcome, to_common in versions:
        if outcome.name in variables:
            n_columns = sum(to_common.names.get(axis.name) not in obs_dims for axis in outcome.axes)
            if (getattr(variables[outcome.name].owner.op, "ndim_supp", 0) or 0) > n_columns:
                return True
    return False
