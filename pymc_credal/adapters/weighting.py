"""A `CustomDist` whose log density multiplies each row's by a weight, or by 0 to mask it."""

from typing import Any

import numpy as np

from pymc_credal.adapters.interpreter import interpreted, quietly
from pymc_credal.adapters.simulating import data_of
from pymc_credal.backend.records import Array
from pymc_credal.errors import InputError


def masked_cells(graph: Any, rv: Any) -> Array | None:
    """Where an observed variable has a weight of 0. Any other weight than 1 is refused."""
    if (weights := _weights(graph, rv)) is None:
        return None
    if not np.isin(weights, (0, 1)).all():
        raise InputError(
            f'model weights the log density of "{rv.name}", so its draws do not describe these '
            "rows. If the weights count observations, fit and check a model with each row repeated "
            "that often. Otherwise check a fit without weights."
        )
    return np.broadcast_to(weights == 0, data_of(graph, rv).shape)


def _weights(graph: Any, rv: Any) -> Array | None:
    """The fixed factors of a density that is their product with one of PyMC's own."""
    import pymc as pm
    from pytensor.graph import ancestors

    if not any(kind.__name__.startswith("Custom") for kind in type(rv.owner.op).__mro__):
        return None
    with quietly():
        try:
            node = pm.logp(rv, value := rv.type(), warn_rvs=False).owner
        except NotImplementedError:
            return None
        if type(getattr(node.op, "scalar_op", None)).__name__ != "Mul":
            return None
        random = {value, *graph.basic_RVs}
        fixed = [one for one in node.inputs if not random & set(ancestors([one]))]
        # PyMC ends each density by checking its parameters. One written out may have any factor.
        ops = [type(one.owner.op).__name__ for one in node.inputs if one not in fixed and one.owner]
        if not fixed or ops != ["CheckParameterValue"]:
            return None
        return np.asarray(np.prod(np.broadcast_arrays(*interpreted([], fixed)()), axis=0))
