"""Cut labelled data into the groups of ``by=``."""

from dataclasses import replace
from typing import Any, TypeAlias

from pymc_credal.adapters.forecasts.read import LabelledForecasts
from pymc_credal.adapters.models.read import LabelledPredictive
from pymc_credal.backend.categories import rows_by_code
from pymc_credal.errors import TooSmallError

Labelled: TypeAlias = LabelledPredictive | LabelledForecasts


def split_groups(labelled: Labelled) -> dict[Any, Labelled | TooSmallError]:
    assert labelled.by is not None
    levels = labelled.by.levels or ()
    numbered = all(
        level.removeprefix("-").isdecimal() and str(int(level)) == level for level in levels
    )
    groups: dict[Any, Labelled | TooSmallError] = {}
    n_omitted = labelled.n_omitted  # counted once, with the first group that is tested
    for level, rows in zip(levels, rows_by_code(labelled.by.values, len(levels)), strict=True):
        label = int(level) if numbered else level
        try:
            groups[label], n_omitted = replace(labelled.subset(rows), n_omitted=n_omitted), 0
        except TooSmallError as error:
            if len(rows):
                groups[label] = error
    return groups
