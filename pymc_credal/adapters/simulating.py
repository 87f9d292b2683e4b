"""What a model gives at posterior draws: replicates of its data, and log densities."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from pymc_credal.adapters.detached import Detached, Draws, count_of
from pymc_credal.adapters.interpreter import interpreted, quietly
from pymc_credal.backend.records import Array
from pymc_credal.errors import InputError


def replicates(graph: Any, rv: Any, draws: Draws, rng: np.random.Generator) -> Array:
    """(draw, *shape) values of an observed variable, given the observed values of its parents.

    PyMC's own predictive redraws those parents, and so forgets a covariate that has a model too.
    """
    node = Detached(graph, rv, rng)
    n_values = count_of(draws) * data_of(graph, rv).size
    try:
        return node.function([node.dist], n_values=n_values)(draws)[0]
    except MemoryError:
        raise
    except Exception as error:  # A user's own `random` may raise anything.
        raise InputError(
            f'model cannot draw "{rv.name}" ({cause_of(error)}). Give a CustomDist dist= or '
            "random=, or put draws of your own in the fit's posterior_predictive."
        ) from error


def log_densities(graph: Any, rvs: Sequence[Any], draws: Draws) -> list[Array]:
    """For each variable, its (draw, ...) log density given its parents, with no Jacobian."""
    from pymc.logprob.basic import conditional_logp

    inputs = {rv: rv.type(name=rv.name) for rv in graph.free_RVs}
    values = inputs | {rv: graph.rvs_to_values[rv] for rv in graph.observed_RVs}
    arrays = [np.asarray(draws[rv.name], rv.dtype) for rv in inputs]
    size = sum(data_of(graph, rv).size for rv in rvs if rv not in inputs)
    with quietly():
        try:
            terms = conditional_logp(values)
        except NotImplementedError as error:
            raise InputError(f"model has no log density ({cause_of(error)}).") from error
        outputs = [terms[values[rv]] for rv in rvs]
        density = interpreted(list(inputs.values()), outputs, n_values=count_of(draws) * size)
        found = [density(*(array[i, ...] for array in arrays)) for i in range(count_of(draws))]
    return [np.stack(column) for column in zip(*found, strict=True)]


def data_of(graph: Any, rv: Any) -> Array:
    from pymc.pytensorf import extract_obs_data

    return np.asarray(extract_obs_data(graph.rvs_to_values[rv]))


def cause_of(error: Exception) -> str:
    """A foreign error in one line, without PyTensor's account of the graph."""
    text = " ".join(str(error).split("\nApply node")[0].split())
    return f"{type(error).__name__}: {text:.120}"
