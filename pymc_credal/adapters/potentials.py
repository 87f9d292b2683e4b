"""Potentials, which may hold a prior or part of the likelihood. Nothing in them says which."""

import json
from collections.abc import Collection, Iterable
from typing import Any

import xarray as xr

from pymc_credal.backend.records import Caveat
from pymc_credal.errors import listing

#: An attribute of the log densities made by a model: the model's potentials, which they leave out.
POTENTIALS = "pymc_credal_potentials"


def recorded_potentials(density: xr.Dataset) -> list[str]:
    return list(json.loads(density.attrs.get(POTENTIALS, "[]")))


def sharing_parameters(graph: Any, outcomes: Collection[str]) -> list[str]:
    """The potentials that depend on some parameter of these observed variables."""
    from pytensor.graph import ancestors

    free = set(graph.free_RVs)
    own = free & set(ancestors([rv for rv in graph.observed_RVs if rv.name in outcomes], free))
    return [term.name for term in graph.potentials if own & set(ancestors([term], free))]


def potential_caveats(names: Iterable[str], what: str) -> tuple[Caveat, ...]:
    """If a potential holds some rows, such as the censored ones, the rest are no fair sample."""
    quoted = [f'"{name}"' for name in names]
    reason = (
        f"The Potential {listing(quoted, 4)} of {what} shares parameters with the outcome. If it "
        "holds some of the rows, as censored ones, even a true model is rejected: keep all rows "
        "in one variable, as with pm.Censored. If it is a prior, the findings stand."
    )
    return (Caveat(reason, of_pass=False),) if quoted else ()
