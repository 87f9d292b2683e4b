"""Class probabilities and class labels: checking the one, and coding the other."""

from typing import Any

import numpy as np
import pandas as pd

from pymc_credal.adapters.chunks import slabs
from pymc_credal.adapters.containers import standard
from pymc_credal.adapters.labels import digits_out_of_order, label_positions
from pymc_credal.backend.records import Array
from pymc_credal.errors import InputError, listing

SUM_ERROR = 0.005  # what 16-bit floats can lose from a row's sum
_MOST_PRINTING_ERROR = 0.1  # of a row's sum, however many classes were rounded
ROUNDING = 1e-6  # what float32 arithmetic can move a probability by
LOGITS = (
    "These look like logits, log probabilities or scores. Turn them into probabilities with "
    "scipy.special.softmax(probabilities, axis=-1), or expit for two classes."
)


def sums_to_one(values: Array) -> Array:
    """For each row along the last axis, whether it sums to 1 up to rounding."""
    with np.errstate(invalid="ignore"):
        error = np.abs(values.sum(axis=-1, dtype=np.float64) - 1)
    sound: Array = error <= SUM_ERROR
    # A table printed to a few decimals may be off by half of the last one in each class.
    for scale in (100, 1000) if not sound.all() else ():
        near = ~sound & (
            error <= min(values.shape[-1] * 0.5 / scale, _MOST_PRINTING_ERROR) + ROUNDING
        )
        scaled = values[near].astype(np.float64) * scale
        sound[near] = (np.abs(scaled - scaled.round()) < 1e-3).all(axis=-1)
    return sound


def check_probabilities(values: Array, cases: Array, members: tuple[str, ...]) -> Array:
    """Validate (case, member, class) in batches, and return a mask of the cases with a NaN.

    A class axis of length 1 holds the probability of the second of two classes.
    """
    gaps = np.zeros(len(values), dtype=bool)
    for part in slabs(len(values), values[:1].nbytes, 2**21):
        batch = values[part]
        low, high = batch.min(axis=2), batch.max(axis=2)
        absent = np.isnan(low)
        gaps[part] = absent.any(axis=1)
        outside = (low < -ROUNDING) | (high > 1 + SUM_ERROR)
        off = outside if outside.any() or batch.shape[2] == 1 else ~(sums_to_one(batch) | absent)
        if off.any():
            case, member = np.argwhere(off)[0]
            row = batch[case, member]
            where = f'in case {cases[part][case]} of member "{members[member]}"'
            if outside.any():
                raise InputError(
                    f"probabilities must lie between 0 and 1, but run from {row.min():.3g} to "
                    f"{row.max():.3g} {where}. {LOGITS} Divide counts or percentages by their sum."
                )
            raise InputError(
                f"probabilities must sum to 1 over classes, but sum to {row.sum():.4g} {where}. "
                "Check that the shape is (case, member, class) and that no class is left out; "
                "divide one-against-rest scores by their sum. For lower and upper probabilities, "
                'pass kind="interval".'
            )
    return gaps


def class_order(labels: pd.Series, count: int, classes: Any, columns: pd.Index | None) -> pd.Index:
    """The class of each of `count` columns, from `classes=`, the columns' names or the labels.

    A lone column is the probability of the second of two classes.
    """
    is_lone, count = count == 1, max(count, 2)
    if classes is not None:
        order = pd.Index(np.ravel(standard(classes, "classes")).tolist())
        if len(order) != count or not order.is_unique:
            raise InputError(
                f"classes must name each of the {count} classes of probabilities once, in order, "
                f"but it has: {listing(order)}."
            )
        named = None if columns is None else label_positions(order, columns)
        if named is None or (named < 0).all():
            return order
        if (named < 0).any():
            raise InputError(
                f"classes has {listing(order)}, but the columns of probabilities are named "
                f"{listing(columns)}. Make them agree."
            )
        return order[np.argsort(named)]  # A column's own name outranks its position.
    if columns is not None:
        return columns
    seen = pd.Index(labels.dropna().unique().tolist())
    if isinstance(labels.dtype, pd.CategoricalDtype) and len(labels.cat.categories) == count:
        seen = labels.cat.categories
        if not seen.is_monotonic_increasing:
            raise InputError(
                f"The categories of labels ({listing(seen)}) are not sorted, so the columns of "
                "probabilities may follow either order. Give their order with classes=."
            )
    if seen.dtype.kind == "b" and count == 2:
        return pd.Index([False, True])
    if seen.dtype.kind in "iuf" and seen.isin(range(count)).all():
        if 0 not in seen and not is_lone:
            raise InputError(
                f"labels has only {listing(seen.sort_values())}, so the {count} classes could "
                "count from 0 or from 1. Give the label of each column with classes=."
            )
        return pd.RangeIndex(count)
    if len(seen) != count or seen.inferred_type.startswith("mixed"):
        raise InputError(
            f"probabilities has {count} classes, and labels has {len(seen):,} ({listing(seen)}), "
            "so it is unknown which column is which. Give the columns' order with classes=, such "
            "as scikit-learn's classes_."
        )
    if digits_out_of_order(seen := seen.sort_values()):
        raise InputError(
            f"labels has numbers as text ({listing(seen)}), so the columns of probabilities may "
            "follow their order as text or as numbers. Give their order with classes=."
        )
    return seen


def class_codes(labels: pd.Series, order: pd.Index) -> Array:
    """Each label's position on the class axis, or -1 where it is missing."""
    codes, seen = pd.factorize(labels)
    positions = label_positions(seen, order)
    if (positions < 0).any() or not order.is_unique:
        raise InputError(
            f"labels has the unknown {listing(seen[positions < 0], 5)}; the classes are: "
            f"{listing(order)}. Give the label of each column of probabilities with classes=."
        )
    return np.asarray(np.append(positions, -1)[codes])
