"""The ways in which rows may depend on each other: those that the model or a finding names."""

from collections.abc import Iterator, Mapping, Sequence

import numpy as np

from pymc_credal.backend.estimates import widths
from pymc_credal.backend.estimates.widths import Width
from pymc_credal.backend.records import Array, Covariate
from pymc_credal.backend.scores import mid_ranks
from pymc_credal.faults.mending import Named

N_STRIPS = 4  # along each axis of a plane, whose blocks are then taken as groups


def of_model(influence: Array, groupings: Sequence[Covariate]) -> Iterator[Width]:
    yield from filter(None, (widths.by_group(influence, g.values, g.name) for g in groupings))


def of_finding(
    influence: Array, named: Named, covariates: Mapping[str, Covariate]
) -> Iterator[Width]:
    """`covariates` have all rows of `influence`, where the finding may know only some."""
    site, is_lag = named.found.site, named.found.mend.part == "lag"
    along = [covariates[name] for name in site.about if name in covariates]
    numeric = [one for one in along if not is_grouping(named, one)]
    found = [widths.by_group(influence, g.values, g.name) for g in along if is_grouping(named, g)]
    if is_lag and len(numeric) == 2:
        first, second = (mid_ranks(one.values) * N_STRIPS // 1 for one in numeric)
        found.append(
            widths.by_group(influence, first * N_STRIPS + second, " and ".join(site.about))
        )
    # A step or a curve along time may be no more than slow noise.
    elif is_lag or (named.found.mend.part == "link" and len(along) == 1):
        found += [widths.along(influence, x.values, x.name) for x in numeric if is_lag or x.is_time]
    yield from filter(None, found)


def is_grouping(named: Named, covariate: Covariate) -> bool:
    """Numbers are labels too, if the finding takes them as such."""
    site = named.found.site
    view, is_last = site.views[0], covariate.name == site.about[-1]
    is_within = view.view.context == " within ".join(site.about) and len(site.about) == 2
    return (
        covariate.levels is not None
        or view.kind.along in ("levels", "cells")
        or (is_last and (view.kind.along == "slopes" or is_within))
    )


def has_many_groups(named: Named, covariates: Mapping[str, Covariate]) -> bool:
    along = (covariates[name] for name in named.found.site.about if name in covariates)
    groupings = (one for one in along if is_grouping(named, one))
    return any(len(np.unique(one.values)) >= widths.MIN_GROUPS for one in groupings)
