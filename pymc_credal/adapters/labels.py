"""Lining arrays up: which dimension is which, and which row is which."""

import re
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from typing import Any, Literal, TypeAlias

import numpy as np
import pandas as pd
import xarray as xr

from pymc_credal.backend.records import Array
from pymc_credal.errors import InputError, ShapeError, listing

Variable: TypeAlias = "xr.Variable[Any, Any]"  # quoted: older xarray is not generic
#: How to read labels that allow both readings. With None, they get a warning or an error.
Reading = Literal["label", "position"] | None
#: The name of an index that the user has asked to be matched: it never pairs by position.
KEY = "<key>"


@dataclass(frozen=True)
class Dimension:
    """One dimension. The names that we give to unnamed ones start with "<"."""

    name: str
    labels: pd.Index
    indexed: bool = True
    pandas: bool = False
    #: The labels of the user's data, where these were paired with this axis by position.
    alias: "Dimension | None" = None
    #: Models or members list these labels in different orders, so a position means nothing.
    order_conflict: bool = False

    def __len__(self) -> int:
        return len(self.labels)

    @property
    def bare(self) -> bool:
        return self.name.startswith("<")

    @property
    def automatic(self) -> bool:
        """Whether a library, and not the user, named the dimension."""
        return self.bare or re.search(r"(^|_)dim_?\d+$|^__obs__$", self.name) is not None

    @property
    def counted(self) -> bool:
        """Whether the labels only count the rows, and so may mean nothing."""
        origins = (0, 1) if self.automatic and not self.pandas else (0,)
        return any(self.labels.equals(pd.RangeIndex(o, o + len(self))) for o in origins)


def axes_of(array: xr.DataArray, skip: Iterable[str] = ()) -> tuple[Dimension, ...]:
    """An array's dimensions, but for those in `skip`."""
    skipped, pandas = set(skip), array.attrs.get("pandas") is True
    return tuple(
        Dimension(str(dim), array.indexes[dim].to_flat_index(), pandas=pandas)
        if dim in array.indexes
        else Dimension(str(dim), pd.RangeIndex(size), indexed=False)
        for dim, size in array.sizes.items()
        if str(dim) not in skipped
    )


def sizes(axes: Iterable[Dimension]) -> dict[str, int]:
    return {axis.name: len(axis) for axis in axes}


def broadcast_values(variable: Any, shape: dict[str, int]) -> Array:
    """A variable's values with these dimensions, in this order, repeated along those it lacks."""
    return np.asarray(variable.compute().set_dims(shape).to_numpy())


def shape_text(axes: Iterable[Dimension]) -> str:
    """A shape for an error message, such as (obs: 66, 2)."""
    return "(" + ", ".join(f"{len(a)}" if a.bare else f"{a.name}: {len(a)}" for a in axes) + ")"


def flat_labels(axes: Sequence[Dimension]) -> Array:
    """One int or str for each cell of a grid, in C order."""
    indexes = [(axis.alias or axis).labels for axis in axes]
    if (
        len(indexes) == 1
        and isinstance(indexes[0].dtype, np.dtype)
        and indexes[0].dtype.kind in "iu"
    ):
        return np.array(indexes[0])
    joined = np.array([""])
    for position, index in enumerate(indexes):
        if index.dtype == object:
            index = [", ".join(map(str, x)) if isinstance(x, tuple) else str(x) for x in index]
        texts = np.array(pd.Index(index).astype(str).tolist(), dtype=str)
        joined = np.char.add(joined[:, None], np.char.add(", " if position else "", texts)).ravel()
    return joined


def column_names(name: str, axes: Sequence[Dimension]) -> list[str]:
    """A name for each cell of a variable's `axes`, such as "y[a]"; with no axes, its own."""
    return [f"{name}[{label}]" for label in flat_labels(axes)] if axes else [name]


@dataclass(frozen=True)
class Match:
    """How to bring an array's dimensions to a target's names and order of labels."""

    pairs: tuple[tuple[Dimension, Dimension], ...]  # (source, target)
    orders: dict[str, Array]  # by source name, where the labels are in another order
    spare: tuple[Dimension, ...]  # source dimensions with no partner

    @property
    def names(self) -> dict[str, str]:
        return {source.name: target.name for source, target in self.pairs}

    def apply(self, variable: Variable) -> Variable:
        """Reorder and rename, without transposing or reading a lazy array."""
        moved = variable.to_base_variable().isel(self.orders, missing_dims="ignore")
        lone = {axis.name: 0 for axis in self.spare if len(axis) == 1}
        moved = moved.isel(lone, missing_dims="ignore").copy(deep=False)
        moved.dims = tuple(self.names.get(str(dim), str(dim)) for dim in moved.dims)
        return moved

    def remember(self, target: Sequence[Dimension]) -> tuple[Dimension, ...]:
        """The target, with the source's labels as aliases where they were paired by position."""
        aliases = {
            axis.name: source
            for source, axis in self.pairs
            if source.name not in self.orders
            and source.indexed
            and (not axis.indexed or not (source.counted or source.labels.equals(axis.labels)))
        }
        return tuple(replace(axis, alias=aliases.get(axis.name, axis.alias)) for axis in target)


def match(
    source: Sequence[Dimension],
    target: Sequence[Dimension],
    what: str,
    against: str,
    warnings: list[str],
    *,
    reading: Reading = None,
    extra: bool = False,
    partial: bool = False,
    remedy: str = "",
) -> Match:
    """Pair every dimension and label, or raise; nothing is joined in part.

    `extra` lets the source have more dimensions, and `partial` fewer, than the target.
    """
    shapes = f"{what} has shape {shape_text(source)}, and {against} {shape_text(target)}"
    pairs = _pair_dimensions(source, target, shapes)
    spare = tuple(a for a in source if all(a is not paired for paired, _ in pairs))
    lacking = [a for a in target if len(a) != 1 and all(a is not paired for _, paired in pairs)]
    if (
        any(len(left) != len(right) for left, right in pairs)
        or (lacking and not (partial and any(len(left) > 1 for left, _ in pairs)))
        or (not extra and any(len(axis) != 1 for axis in spare))
    ):
        raise ShapeError(f"{shapes}. {remedy or 'They must cover the same observations.'}")
    orders = {
        left.name: order
        for left, right in pairs
        if (order := _order(left, right, what, against, warnings, reading)) is not None
    }
    return Match(tuple(pairs), orders, spare)


def mark_order_conflicts(
    axes: Sequence[Dimension], everyone: Sequence[Sequence[Dimension]]
) -> tuple[Dimension, ...]:
    """`axes`, marked where `everyone`'s dimensions hold the same labels in different orders."""

    def has_conflict(axis: Dimension) -> bool:
        versions = []
        for own in everyone:
            alike = [a for a in own if a.name == axis.name] or own
            versions += [a.labels for a in alike if a.indexed and len(a) == len(axis)][:1]
        return any(is_shuffle(labels, versions[0]) for labels in versions[1:])

    return tuple(replace(axis, order_conflict=has_conflict(axis)) for axis in axes)


def _pair_dimensions(
    source: Sequence[Dimension], target: Sequence[Dimension], shapes: str
) -> list[tuple[Dimension, Dimension]]:
    """By name; then by position for unnamed dimensions; then by size, if there is one way."""
    pairs = [(a, b) for a in source for b in target if a.name == b.name]
    named = {a.name for a, _ in pairs}
    left, right = ([a for a in axes if a.name not in named] for axes in (source, target))
    in_order = list(zip(left, right, strict=False))
    unnamed = all(a.bare for a in left) or all(a.bare for a in right)
    if unnamed and len(left) >= len(right) and all(len(a) == len(b) for a, b in in_order):
        return pairs + in_order
    for size in {len(a) for a in left} & {len(b) for b in right}:
        ours, theirs = (
            sorted((a for a in axes if len(a) == size), key=lambda a: a.name)
            for axes in (left, right)
        )
        # Automatic names end in their position, so sorting them pairs them.
        numbered = len(ours) == len(theirs) and all(a.automatic for a in ours + theirs)
        if size > 1 and len(ours) + len(theirs) > 2 and not numbered:
            raise InputError(
                f"{shapes}, which can be matched in several ways. Give matching dimensions the "
                "same name, in a DataArray."
            )
        pairs += zip(ours, theirs, strict=False)
    return pairs


def _order(
    source: Dimension,
    target: Dimension,
    what: str,
    against: str,
    warnings: list[str],
    reading: Reading,
) -> Array | None:
    """The source's position of each target label, or None to keep the order."""
    is_key, needs_labels = source.name == KEY, target.order_conflict and reading is None
    if target.alias is not None and not is_key and (source.pandas or not target.indexed):
        target = target.alias
    if source.indexed and (target.indexed or is_key):
        if source.labels.equals(target.labels):
            return None
        order = label_positions(target.labels, source.labels)
        if is_permutation(order):
            if (np.diff(order) > 0).all():
                return None
            by_label = is_key or _pairs_by_label(source, target, what, against, warnings, reading)
            return order if by_label else None
        if is_key or _must_share_labels(source, target):
            absent = target.labels[(order < 0) & ~target.labels.isin(source.labels)]
            cause = f"it lacks {listing(absent, 4)}" if len(absent) else "some are repeated"
            plain = "leave out --index" if is_key else "pass a plain array"
            raise InputError(
                f'The labels of {what} do not match those of {against} along "{target.name}": '
                f"{cause}. Give both the same labels, or {plain} to pair rows by position."
            )
    if needs_labels:
        raise InputError(
            f"{what} cannot be paired with {against} by position, as the models or members "
            "list their labels in different orders. Give it those labels, or sort them alike."
        )
    return None


def _counted(source: Dimension, target: Dimension) -> Dimension | None:
    """The first of the two whose labels only count its rows."""
    return source if source.counted else target if target.counted else None


def _same_name(source: Dimension, target: Dimension) -> bool:
    return source.name == target.name and not source.bare


def _must_share_labels(source: Dimension, target: Dimension) -> bool:
    """Labels that only count rows mean nothing, unless the user gave both sides one name."""
    counted = _counted(source, target)
    return counted is None or (_same_name(source, target) and not counted.automatic)


def _pairs_by_label(
    source: Dimension,
    target: Dimension,
    what: str,
    against: str,
    warnings: list[str],
    reading: Reading,
) -> bool:
    """Whether the same labels in two orders are paired by label, and not by position."""
    counted, pandas = _counted(source, target), source.pandas or target.pandas
    by_libraries = source.automatic and target.automatic and not pandas
    if counted is None or _same_name(source, target) or by_libraries:
        return True
    if reading is not None:
        return reading == "label"
    # One side is 0, 1, 2, ... and the other a shuffle of it. Either the rows were shuffled before
    # the fit, and positions are right, or after it, and labels are.
    if counted.automatic and target.bare:
        raise InputError(
            f"The indexes of {what} and {against} are the same numbers in different orders, "
            "and one only counts its rows. Put both in one order, or pass .to_numpy() to pair "
            "rows by position."
        )
    if counted.automatic:
        raise InputError(
            f"The labels of {what} and {against} are the same numbers in different orders, and "
            "one side only counts its rows, so it is unclear whether to pair by label or by "
            f'position. Pass .to_numpy() for position; for label, name the index "{target.name}".'
        )
    if pandas:
        warnings.append(
            f'{what} was reordered to follow the labels 0, 1, 2, ... of "{counted.name}". If its '
            "rows were already in the model's order, pass .to_numpy(). To confirm the labels, "
            f'pass .rename_axis("{counted.name}").'
        )
    return True


def label_positions(wanted: pd.Index, among: pd.Index) -> Array:
    """Where each wanted label is `among` others, or -1 if it is not there exactly once.

    Text matches the number, truth value or date that it spells, and True matches 1.
    """
    wanted, among = (
        x.astype(object).infer_objects() if x.dtype.kind == "O" else x for x in (wanted, among)
    )
    wanted = _read_as(wanted, among)
    among = _read_as(among, wanted)
    once = np.flatnonzero(~among.duplicated(keep=False))
    return np.asarray(np.append(once, -1)[among[once].get_indexer(wanted)])


def is_permutation(positions: Array) -> bool:
    """Whether `label_positions` found a place of its own for every label."""
    return bool(np.array_equal(np.sort(positions), np.arange(len(positions))))


def is_shuffle(labels: pd.Index, others: pd.Index) -> bool:
    """Whether two indexes hold the same labels, but not in one order."""
    if len(labels) != len(others) or labels.equals(others):
        return False
    if not labels.is_unique:
        return bool(labels.astype(str).sort_values().equals(others.astype(str).sort_values()))
    order = label_positions(labels, others)
    return is_permutation(order) and bool((np.diff(order) < 0).any())


def _read_as(labels: pd.Index, other: pd.Index) -> pd.Index:
    kind = other.dtype.kind
    if labels.dtype.kind == "b" and kind != "b":
        return labels.astype(int if kind in "iuf" else str)
    if labels.inferred_type == "string" and kind in "iuf":
        return pd.to_numeric(labels, errors="coerce")
    if labels.inferred_type in ("string", "date") and kind == "M":
        return pd.to_datetime(labels, errors="coerce", format="ISO8601")
    return labels


def digits_out_of_order(labels: pd.Index) -> bool:
    """Whether labels are numbers written as text and sorted as text, with "10" before "2"."""
    if labels.inferred_type != "string" or not labels.is_monotonic_increasing:
        return False
    numbers = pd.to_numeric(labels, errors="coerce")
    return bool(numbers.notna().all() and not numbers.is_monotonic_increasing)


def axes_in(graph: Any, name: str, shape: tuple[int, ...]) -> list[Dimension]:
    """The leading axes of a variable, with the model's names and labels where it has them."""
    dims = [*graph.named_vars_to_dims.get(name, ()), *[None] * len(shape)]
    axes = []
    for place, (dim, length) in enumerate(zip(dims, shape, strict=False)):
        labels = graph.coords.get(dim)
        is_labelled = labels is not None and len(labels) == length
        index = pd.Index(labels).to_flat_index() if is_labelled else pd.RangeIndex(length)
        axes.append(Dimension(dim or f"{name}_dim_{place}", index, is_labelled))
    return axes
