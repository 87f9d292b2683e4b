"""Add the covariates that were found to those that were given."""

from collections.abc import Iterator
from dataclasses import replace

import numpy as np

from pymc_credal.adapters.censored import marks_censored
from pymc_credal.adapters.discovery import STORED
from pymc_credal.adapters.models.labelled import LabelledPredictive
from pymc_credal.adapters.screening import Search, merged, pattern
from pymc_credal.backend.candidates import MAX_ALONE
from pymc_credal.backend.models.holding import held_as
from pymc_credal.backend.options import Options
from pymc_credal.backend.records import Covariate

NO_COVARIATE = "the model does not use it as a covariate of the outcome"
NOT_HELD = "the fit does not show that the model holds it, so it may come from the outcome"


def with_found(labelled: LabelledPredictive, options: Options) -> LabelledPredictive:
    """Censored rows must be marked already."""
    data, unused = labelled.data, dict(labelled.search.unused)
    candidates, outcome = list(_not_censoring(labelled, unused)), data.observed[:, 0]
    # A stored column lends its name to the same one in a graph, which vouches for it.
    stored = [one for one in candidates if one.source == STORED]
    names = {pattern(one): one.name for one in reversed(stored)}
    sure = Search(
        tuple(
            replace(one, name=names.get(pattern(one), one.name)) if one.source == "graph" else one
            for one in candidates
            if one.source != STORED
        )
    )
    known = merged(data.covariates, sure, outcome).covariates
    everything = merged(known, Search(tuple(stored)), outcome)
    doubtful = [one for one in everything.covariates if one.source == STORED]
    if set(labelled.origins) <= {"model", "confirmed"}:
        unused, doubtful = unused | {one.name: NO_COVARIATE for one in doubtful}, []
    ways: list[set[str]] = [set() for _ in doubtful]
    for model in range(min(len(data.draws), MAX_ALONE)) if doubtful else ():
        ways = [a | b for a, b in zip(ways, held_as(data, model, doubtful, options), strict=True)]
    held = [_as_held(one, own) for one, own in zip(doubtful, ways, strict=True) if own]
    unused |= {one.name: NOT_HELD for one, own in zip(doubtful, ways, strict=True) if not own}

    search = Search((*sure.covariates, *held), unused | dict(everything.unused))
    search = merged(data.covariates, search, outcome)
    data = replace(data, covariates=search.covariates)
    return replace(labelled, data=data, search=Search(unused=search.unused))


def _not_censoring(labelled: LabelledPredictive, unused: dict[str, str]) -> Iterator[Covariate]:
    for one in labelled.search.covariates:
        if labelled.data.censoring is not None and marks_censored(one, labelled.data.censoring):
            unused[one.name] = "it says which rows are censored"
        else:
            yield one


def _as_held(covariate: Covariate, ways: set[str]) -> Covariate:
    """Whole numbers in a row, with an effect for each, are an index."""
    distinct, codes = np.unique(covariate.values, return_inverse=True)
    is_index = "levels" in ways and distinct[0] in (0, 1) and (np.diff(distinct) == 1).all()
    if covariate.levels is None and is_index and not covariate.is_time:
        return replace(covariate, values=codes, levels=tuple(f"{one:g}" for one in distinct))
    return covariate
