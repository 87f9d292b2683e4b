"""Put the columns of several samples in one order, by name, with one set of levels."""

from collections.abc import Collection, Mapping, Sequence
from dataclasses import replace

import numpy as np
import pandas as pd

from pymc_credal.adapters.arguments import repeated
from pymc_credal.adapters.labels import is_permutation, label_positions
from pymc_credal.adapters.samples.labelled import LabelledSample, check_shape, unite
from pymc_credal.adapters.samples.stacking import column_name
from pymc_credal.backend.categories import indicators
from pymc_credal.backend.records import Chunked
from pymc_credal.backend.samples.records import Columns
from pymc_credal.errors import InputError, listing
from pymc_credal.limits import MAX_CATEGORIES, check_limit, check_memory


def align_columns(samples: Mapping[str, LabelledSample]) -> dict[str, LabelledSample]:
    """The same samples with the same columns. Keys say where each came from, for errors."""
    orders = column_orders(samples)
    lead = next((sample for sample in samples.values() if sample.names), None)
    aligned = {}
    for where, sample in samples.items():
        if (order := orders[where]) is not None:
            sample = take_columns(sample, order)
        if lead is not None and sample.names != lead.names:
            renamed = dict(zip(sample.columns, lead.columns, strict=True))
            levels = {renamed[name]: found for name, found in sample.levels.items()}
            sample = replace(
                sample, names=lead.names, variables=lead.variables, sizes=lead.sizes, levels=levels
            )
        aligned[where] = sample
    return _unite_levels(aligned) if any(s.levels for s in aligned.values()) else aligned


def column_orders(samples: Mapping[str, LabelledSample]) -> dict[str, list[int] | None]:
    """For each sample, its columns in the order of the first named one; None if they are so."""
    _check_orientation(samples)
    named = [where for where, sample in samples.items() if sample.names]
    first = named[0] if named else next(iter(samples))
    lead = samples[first]
    orders: dict[str, list[int] | None] = {}
    for where, sample in samples.items():
        if sample.width != lead.width:
            raise _mismatch(first, lead, where, sample)
        if sample.width == 1 or not sample.names or sample is lead:
            orders[where] = None
            continue
        names = _names_like(sample, lead)
        order = _order(names, lead.columns)
        if order is None:
            order = _order(_bare(sample, names), _bare(lead, lead.columns))
        if order is None:
            raise _mismatch(first, lead, where, sample)
        orders[where] = None if order == list(range(lead.width)) else order
    if len(named) < len(samples) and (moved := [where for where in named if orders[where]]):
        unnamed = next(where for where in samples if where not in named)
        raise InputError(
            f"{unnamed} has no column names, and {first} and {moved[0]} order theirs differently, "
            "so positions are ambiguous. Name its columns, or put the others in one order."
        )
    return orders


def _check_orientation(samples: Mapping[str, LabelledSample]) -> None:
    rows = {sample.row_dim: where for where, sample in samples.items() if sample.row_dim}
    for where, sample in samples.items():
        for dim in rows.keys() & sample.column_labels.keys():
            raise InputError(
                f'The dimension "{dim}" counts rows in {rows[dim]} and columns in {where}. '
                "Transpose them so that the rows come first in both."
            )


def _names_like(sample: LabelledSample, lead: LabelledSample) -> tuple[str, ...]:
    """The sample's column names, with each variable's dimensions in the lead's order."""
    wanted = lead.sizes
    if len(sample.sizes) == len(wanted) == 1:  # Lone variables match whatever they are called.
        wanted = dict(zip(sample.sizes, wanted.values(), strict=True))
    turned = {
        name: list(dims)
        for name, dims in wanted.items()
        if (own := list(sample.sizes.get(name, ()))) != list(dims) and set(own) == set(dims)
    }
    if not turned or not sample.variables:
        return sample.columns
    return tuple(
        column_name(variable, [sample.column_labels[dim][place] for dim in turned[variable]])
        if variable in turned
        else name
        for place, (name, variable) in enumerate(zip(sample.columns, sample.variables, strict=True))
    )


def _bare(sample: LabelledSample, names: tuple[str, ...]) -> tuple[str, ...]:
    """The labels alone, if there is one variable: so that "x[age]" matches a frame's "age"."""
    if len(sample.sizes) != 1:
        return names
    (variable,) = sample.sizes
    return tuple(name[len(variable) + 1 : -1] for name in names)


def _order(names: tuple[str, ...], wanted: tuple[str, ...]) -> list[int] | None:
    if names == wanted:
        return list(range(len(names)))
    order = label_positions(pd.Index(wanted), pd.Index(names))
    return list(map(int, order)) if is_permutation(order) else None


def _mismatch(first: str, lead: LabelledSample, where: str, sample: LabelledSample) -> InputError:
    text = f"{first} has {lead.width:,} column(s) and {where} has {sample.width:,}"
    if lead.names and sample.names:
        for owner, own, other in ((first, lead, sample), (where, sample, lead)):
            others = set(other.columns)
            if extra := [name for name in own.columns if name not in others]:
                text += f"; only {owner} has {listing(extra, 6)}"
            elif (twice := repeated(own.columns)) is not None:
                text += f"; {owner} has {twice} twice"
    text += ". Give all samples the same columns, with one row for each point."
    if (lead.steps is None) != (sample.steps is None):
        text += (
            " To compare data with predictive draws, use check_model, or "
            'CredalSet.from_draws(fit, group="posterior_predictive").'
        )
    return InputError(text)


def take_columns(sample: LabelledSample, places: Sequence[int]) -> LabelledSample:
    """The sample with these columns, in this order."""
    names = tuple(map(sample.columns.__getitem__, places))
    run = list(places) == list(range(places[0], places[-1] + 1))
    if not run and isinstance(sample.values, np.ndarray):
        n_bytes = len(sample) * len(places) * sample.values.itemsize
        check_memory(n_bytes, "Reordering the columns", "Give all samples one column order.")
    return replace(
        sample,
        values=sample.values[:, slice(places[0], places[-1] + 1) if run else list(places)],
        names=names,
        variables=sample.variables and tuple(map(sample.variables.__getitem__, places)),
        column_labels={name: found[list(places)] for name, found in sample.column_labels.items()},
        levels={name: sample.levels[name] for name in names if name in sample.levels},
    )


def drop_labels(sample: LabelledSample, labels: Collection[str], where: str) -> LabelledSample:
    """The sample without the columns that ``by=`` and ``unit=`` name."""
    dropped = {label for label in labels if label in sample.row_labels}
    if not sample.names or dropped.isdisjoint(sample.names):
        return sample
    places = [place for place, name in enumerate(sample.names) if name not in dropped]
    check_shape(len(sample), len(places), where)
    sizes = {name: found for name, found in sample.sizes.items() if name not in dropped}
    return replace(take_columns(sample, places), sizes=sizes)


def _unite_levels(samples: dict[str, LabelledSample]) -> dict[str, LabelledSample]:
    """Recode each categorical column against the levels of all samples."""
    owners = {name: where for where, sample in samples.items() for name in sample.levels}
    for name, owner in owners.items():
        for where in (where for where, sample in samples.items() if name not in sample.levels):
            raise InputError(
                f'Column "{name}" is categorical in {owner} and numeric in {where}. Use '
                '.astype("category") in all samples, or in none.'
            )
    columns = next(iter(samples.values())).columns
    tables = [np.array(sample.values, dtype=float) for sample in samples.values()]
    levels = {}
    for name in owners:
        found = [sample.levels[name] for sample in samples.values()]
        places, levels[name] = unite(found, f'Column "{name}"')
        for table, place in zip(tables, places, strict=True):
            codes = table[:, columns.index(name)]
            codes[:] = np.append(place, np.nan)[np.nan_to_num(codes, nan=-1).astype(int)]
    return {
        where: replace(sample, values=table, levels=levels)
        for (where, sample), table in zip(samples.items(), tables, strict=True)
    }


def indicator_names(sample: LabelledSample) -> tuple[str, ...]:
    """The column names, with "column=level" for each level of a categorical one."""
    if not sample.levels:
        return sample.columns
    for name, levels in sample.levels.items():
        remedy = "Merge rare ones, or name the column in unit=."
        check_limit(len(levels), MAX_CATEGORIES, f'Categories of column "{name}"', remedy)
    width = sample.width + sum(len(levels) - 1 for levels in sample.levels.values())
    check_shape(0, max(width, 1), f"the samples, counting each level of {listing(sample.levels)}")
    return tuple(
        text
        for name in sample.columns
        for text in (
            [f"{name}={level}" for level in sample.levels[name]]
            if name in sample.levels
            else [name]
        )
    )


def describe_columns(sample: LabelledSample, gappy: Sequence[str]) -> Columns:
    """Those of `with_indicators`. The last ones flag the missing values of the `gappy` columns."""
    names = indicator_names(sample)
    widths = [len(sample.levels[name]) if name in sample.levels else 1 for name in sample.columns]
    starts = dict(zip(sample.columns, np.cumsum([0, *widths]).tolist(), strict=False))
    classes = {
        name: {str(level): starts[name] + at for at, level in enumerate(levels)}
        for name, levels in sample.levels.items()
    }
    flags = {starts[name]: len(names) - len(gappy) + at for at, name in enumerate(gappy)}
    return Columns(names, classes, flags)


def with_indicators(values: Chunked, sample: LabelledSample) -> Chunked:
    """Rows of `sample`, with an indicator for each level in place of a column of codes."""
    if not sample.levels:
        return values
    remedy = f"Merge rare levels of {listing(sample.levels)}, or name it in unit=."
    check_memory(9.0 * len(values) * len(indicator_names(sample)), "The indicators", remedy)
    n_levels = [len(sample.levels.get(name, ())) for name in sample.columns]
    return np.ascontiguousarray(indicators(values.T, n_levels).T)
