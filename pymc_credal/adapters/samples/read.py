"""The way into this folder, and named vertices from dicts, lists and grouped frames."""

from collections.abc import Collection
from typing import Any

import pandas as pd

from pymc_credal.adapters.arguments import as_names, repeated, vertex_names
from pymc_credal.adapters.containers import is_collection, is_named_collection, standard
from pymc_credal.adapters.groups import natural_order
from pymc_credal.adapters.samples.arrays import column_places, read_frame, read_sample
from pymc_credal.adapters.samples.columns import (
    align_columns,
    column_orders,
    indicator_names,
    with_indicators,
)
from pymc_credal.adapters.samples.distributions import refuse_probabilities
from pymc_credal.adapters.samples.draws import Selection, read_draws
from pymc_credal.adapters.samples.gaps import MISSING
from pymc_credal.adapters.samples.labelled import (
    NUMERIC_KINDS,
    FrameLabels,
    LabelledSample,
    read_only,
)
from pymc_credal.adapters.samples.matching import (
    Matched,
    label_names,
    match_groups,
    match_sides,
    vertex_title,
)
from pymc_credal.adapters.samples.power_scaling import read_power_scaled
from pymc_credal.adapters.samples.rows import finite_rows, take_rows
from pymc_credal.adapters.samples.table import as_table
from pymc_credal.backend.categories import rows_by_code
from pymc_credal.errors import InputError, listing
from pymc_credal.limits import check_vertex_count

__all__ = [
    "MISSING",
    "NUMERIC_KINDS",
    "LabelledSample",
    "Matched",
    "Selection",
    "align_columns",
    "as_table",
    "column_orders",
    "finite_rows",
    "indicator_names",
    "label_names",
    "match_groups",
    "match_sides",
    "read_draws",
    "read_only",
    "read_power_scaled",
    "read_sample",
    "read_vertices",
    "refuse_probabilities",
    "split_frame",
    "take_rows",
    "with_indicators",
]


def read_vertices(
    obj: Any, argument: str, labels: Collection[str] = ()
) -> dict[str, LabelledSample]:
    """Read a dict or list of samples. Anything else is one vertex, named as a list's first."""
    if is_named_collection(obj):
        names, items = vertex_names(obj, argument), list(obj.values())
    elif is_collection(obj):
        names, items = [str(place) for place in range(len(obj))], list(obj)
    else:
        return {"0": read_sample(obj, argument, labels=labels)}
    check_vertex_count(len(names), argument)
    return {
        name: read_sample(item, vertex_title(argument, name), labels=labels)
        for name, item in zip(names, items, strict=True)
    }


def split_frame(frame: Any, by: Any, columns: Any) -> dict[str, LabelledSample]:
    """One vertex for each label of the column or index level `by`."""
    given, frame = frame, standard(frame, "frame")
    if not isinstance(frame, pd.DataFrame):
        raise InputError(
            f"frame is a {type(given).__name__}. Pass a pandas DataFrame, or the like."
        )
    places, known = column_places(frame, "frame"), FrameLabels(frame)
    labels = label_names(by, None)
    if not labels or labels[0] not in known:
        raise InputError(
            f'by="{by}" is no column or index level of frame, which has: {listing(known, 30)}.'
        )
    chosen = None if columns is None else as_names(columns)
    for name in (name for name in chosen or () if name not in places or name in labels):
        raise InputError(
            f'columns: "{name}" is not among the columns of frame that can be compared: '
            f"{listing((name for name in places if name not in labels), 30)}."
        )
    if (twice := repeated(chosen or ())) is not None:
        raise InputError(f'columns names "{twice}" twice. Name it once.')
    codes, groups = known[labels[0]].factorize(len(frame))
    if (codes < 0).any():
        raise InputError(
            f'by="{by}" is missing in {(codes < 0).sum():,} row(s) of frame, first at index '
            f"{frame.index[codes.argmin()]}. Fill it in, or drop those rows."
        )
    check_vertex_count(len(groups), f'frame grouped by "{by}"')
    names, rows = vertex_names(groups, f'by="{by}"'), rows_by_code(codes, len(groups))
    return {
        names[code]: read_frame(frame.take(rows[code]), "frame", labels=labels, columns=chosen)
        for code in natural_order(groups)
    }
