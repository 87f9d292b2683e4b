"""Missing values as data: how often a column is missing is compared like any of its values."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np
import pandas as pd

from pymc_credal.adapters.samples.labelled import LabelledSample
from pymc_credal.backend.records import Array, Chunked
from pymc_credal.limits import check_memory

MISSING = "(missing)"


def flag_missing(
    tables: Sequence[Chunked], lead: LabelledSample, rng: np.random.Generator
) -> tuple[list[Chunked], LabelledSample, list[str]]:
    """Finite tables, a sample that describes their columns, and the numeric columns with gaps.

    A categorical column gains a level. A numeric one gains a flag, after all other columns, and its
    gaps are filled from the values of all samples pooled, which favours none of them.
    """
    is_whole = np.all([np.asarray(np.isfinite(table).all(axis=0)) for table in tables], axis=0)
    places = np.flatnonzero(~is_whole)
    n_cells = sum(map(len, tables)) * (lead.width + 3 * len(places))
    check_memory(8 * n_cells, "Flagging the missing values", "Pass fewer rows or columns.")
    pooled = np.concatenate([np.asarray(table[:, places], np.float64) for table in tables])
    is_missing, levels, numeric = ~np.isfinite(pooled), dict(lead.levels), []
    for at, name in enumerate(lead.columns[place] for place in places):
        if name in levels:
            pooled[is_missing[:, at], at] = len(levels[name])
            levels[name] = pd.Index([*levels[name], MISSING], tupleize_cols=False)
        else:
            _fill(pooled[:, at], is_missing[:, at], rng)
            numeric.append(at)
    added = np.split(np.c_[pooled, is_missing[:, numeric]], np.cumsum(list(map(len, tables)))[:-1])
    order = np.r_[np.arange(lead.width), lead.width + len(places) + np.arange(len(numeric))]
    order[places] = lead.width + np.arange(len(places))
    filled = [np.concatenate(pair, axis=1)[:, order] for pair in zip(tables, added, strict=True)]
    gappy = [lead.columns[places[at]] for at in numeric]
    names = (*lead.columns, *(f"{name} {MISSING}" for name in gappy))
    return filled, replace(lead, values=filled[0], names=names, levels=levels), gappy


def _fill(values: Array, is_missing: Array, rng: np.random.Generator) -> None:
    known = values[~is_missing]
    values[is_missing] = np.resize(rng.permutation(known), is_missing.sum()) if len(known) else 0
