"""Which of the columns that were found are used as covariates, and with what priority.

A column that cannot be used is left out with its reason, and is never an error.
"""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace

import numpy as np
import pandas as pd

from pymc_credal.adapters import covariates as cov
from pymc_credal.adapters.derived import how_derived
from pymc_credal.adapters.discovery import Column
from pymc_credal.backend.records import GIVEN, Array, Covariate
from pymc_credal.backend.scores import mid_ranks
from pymc_credal.errors import InputError

MAX_FOUND, MAX_VALUES = 64, 4_000_000  # columns, and their values, that are used unasked
MAX_SCREENED = 256


@dataclass(frozen=True)
class Search:
    covariates: tuple[Covariate, ...] = ()
    unused: Mapping[str, str] = field(default_factory=dict)  # the reason, by name


def usable(columns: Sequence[Column], rows: Array, outcomes: Array) -> Search:
    """At some rows, whose (observation, outcome) values are known."""
    found, unused = [], {}
    for place, column in enumerate(columns):
        values = column.values.iloc[rows]
        try:
            if place >= MAX_SCREENED:
                raise InputError(f"only {MAX_SCREENED} columns are looked at")
            one = cov.encode(column.name, values, GIVEN)
        except (InputError, TypeError) as error:
            unused[column.name] = str(error).removeprefix(f"{GIVEN}: ").rstrip(".")
            continue
        if cov.missing(one).any():
            unused[column.name] = "it has missing or infinite values"
        elif np.ptp(one.values):
            one = cov.take_covariate(one, np.arange(len(rows)))
            found.append(replace(one, source=column.source, in_model=column.in_model))
    numbers = [one.values for one in found if one.levels is None][:MAX_FOUND]
    kept = []
    for one in found:
        # A series may well rise at every step.
        reasons = (
            ()
            if one.source == "coordinate"
            else (how_derived(one.values, y, numbers) for y in outcomes.T[:8])
        )
        if reason := next(filter(None, reasons), ""):
            unused[one.name] = reason
        else:
            kept.append(one)
    return Search(tuple(kept), unused)


def merged(given: Sequence[Covariate], search: Search, outcome: Array) -> Search:
    """The given covariates, then those found that say something more, each with its priority."""
    kept = {pattern(one): one for one in reversed(given)}
    in_model: set[str] = set()
    new: list[Covariate] = []
    for one in search.covariates:
        twin = kept.get(pattern(one)) or _index_twin(one, kept)
        if twin is None:
            twin = kept[pattern(one)] = replace(one, name=_unique(one.name, [*given, *new]))
            new.append(twin)
        in_model |= {twin.name} if one.in_model else set()

    def ranked(one: Covariate) -> Covariate:
        priority = (one.source == GIVEN) + _association(one, outcome)
        return replace(one, priority=priority, in_model=one.name in in_model)

    found = [ranked(one) for one in new]
    most = int(np.clip(MAX_VALUES // len(outcome), 1, MAX_FOUND))
    dropped = {one.name for one in sorted(found, key=lambda one: -one.priority)[most:]}
    covariates = (*map(ranked, given), *(one for one in found if one.name not in dropped))
    unused = dict.fromkeys(sorted(dropped), f"only {most} columns are used unasked") | dict(
        search.unused
    )
    used = {one.name for one in covariates}
    return Search(covariates, {name: why for name, why in unused.items() if name not in used})


def pattern(covariate: Covariate) -> bytes:
    """The same for two sets of levels with the same members, and two numbers in the same order."""
    codes = np.unique(covariate.values, return_inverse=True)[1]
    if covariate.levels is not None or codes.max() == 1:
        return b"levels" + bytes(pd.factorize(codes)[0].tobytes())
    return min(codes.tobytes(), (codes.max() - codes).tobytes())


def _index_twin(covariate: Covariate, known: Mapping[bytes, Covariate]) -> Covariate | None:
    """An index is levels to the model, and a number under the same name to the fit or the user."""
    return next(
        (
            one
            for one in known.values()
            if one.name == covariate.name
            and pattern(replace(one, levels=())) == pattern(replace(covariate, levels=()))
        ),
        None,
    )


def _unique(name: str, others: Sequence[Covariate]) -> str:
    taken = {one.name for one in others}
    names = (name if count == 1 else f"{name} ({count})" for count in range(1, len(taken) + 2))
    return next(one for one in names if one not in taken)


def _association(covariate: Covariate, outcome: Array) -> float:
    """From 0 to 1: how much of the outcome's ranks it explains, which a model will lean on."""
    ranks = mid_ranks(outcome) - 0.5
    if covariate.levels is None:
        own = mid_ranks(covariate.values) - 0.5
        return float(abs(own @ ranks) / (np.linalg.norm(own) * np.linalg.norm(ranks) + 1e-300))
    counts = np.maximum(np.bincount(covariate.values), 1)
    between = (np.square(np.bincount(covariate.values, ranks)) / counts).sum()
    share = float(between / (ranks @ ranks + 1e-300) - len(counts) / len(ranks))
    return float(np.sqrt(max(share, 0)))
