"""What a fit or its model shows that could make a verdict on it misleading."""

from collections.abc import Iterator, Sequence

import numpy as np
import xarray as xr

from pymc_credal.adapters.models.sources import FittedModel
from pymc_credal.adapters.potentials import (
    potential_caveats,
    recorded_potentials,
    sharing_parameters,
)
from pymc_credal.adapters.precision import same_values
from pymc_credal.backend.records import Caveat, Covariate


def model_caveats(
    source: FittedModel, outcomes: Sequence[str], covariates: Sequence[Covariate]
) -> Iterator[Caveat]:
    """`covariates` still have all their rows."""
    what = f'model "{source.name}"'
    if source.model is not None:
        potentials = sharing_parameters(source.model.graph, outcomes)
    else:
        potentials = recorded_potentials(source.groups.get("log_likelihood", xr.Dataset()))
    yield from potential_caveats(potentials, what)
    for name in () if source.is_redrawn else _redrawn_covariates(source, outcomes, covariates):
        yield Caveat(
            f'"{name}" is observed in {what} too, and the stored draws may rest on redrawn values '
            "of it, which looks like a missed covariate. Pass model=, with all its parameters in "
            "the fit.",
            of_pass=False,
        )


def _redrawn_covariates(
    source: FittedModel, outcomes: Sequence[str], covariates: Sequence[Covariate]
) -> list[str]:
    others = [source.stored[name] for name in source.stored if name not in outcomes]
    data = [other.to_numpy().ravel() for other in others if other.name in source.draws]
    found = []
    for covariate in covariates:
        known = covariate.values[np.isfinite(covariate.values)]
        known = known if covariate.levels is None else known[known >= 0]
        if any(len(other) == len(known) and same_values(other, known) for other in data):
            found.append(covariate.name)
    return found
