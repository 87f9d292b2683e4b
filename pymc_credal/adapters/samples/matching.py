"""The two sides of a test as finite backend samples with the same columns."""

from collections.abc import Hashable, Iterator, Mapping
from dataclasses import dataclass, replace
from typing import Any, TypeAlias

import numpy as np
import pandas as pd

from pymc_credal.adapters.groups import attempt, natural_order
from pymc_credal.adapters.missing import refuse_missing
from pymc_credal.adapters.precision import check_digits
from pymc_credal.adapters.samples.columns import (
    align_columns,
    describe_columns,
    drop_labels,
    take_columns,
    with_indicators,
)
from pymc_credal.adapters.samples.distributions import refuse_probabilities
from pymc_credal.adapters.samples.gaps import flag_missing
from pymc_credal.adapters.samples.labelled import LabelledSample, Samples, unite
from pymc_credal.adapters.samples.rows import describe_row, finite_rows, take_rows, tied_and_finite
from pymc_credal.backend.categories import rows_by_code
from pymc_credal.backend.records import Array, Sample
from pymc_credal.backend.samples.records import Columns
from pymc_credal.errors import InputError, TooSmallError, listing
from pymc_credal.limits import MIN_POINTS, check_minimum, check_vertex_count

#: Two arguments' vertices, by the argument's name.
SetsByName: TypeAlias = Mapping[str, Mapping[str, LabelledSample]]


@dataclass(frozen=True)
class Matched:
    """Both sides of one test, ready for the backend."""

    left: dict[str, Sample]
    right: dict[str, Sample]
    columns: Columns
    n_omitted: int = 0
    warnings: tuple[str, ...] = ()
    #: For each sample, left then right: the labels of its rows, or None for 0, 1, 2 and so on.
    rows: tuple[Any, ...] = ()
    notes: tuple[str, ...] = ()


def match_sides(
    sides: SetsByName, *, unit: str | None = None, nan_policy: str = "raise", seed: int = 0
) -> Matched:
    """Match the sides of one test. The `seed` is for filling in missing values."""
    samples = _prepare(sides, None, unit)
    units = _unit_codes(samples, unit, nan_policy)
    return _finish(sides, *tied_and_finite(samples, nan_policy), units, seed)


def match_groups(
    sides: SetsByName, *, by: str, unit: str | None = None, nan_policy: str = "raise", seed: int = 0
) -> dict[Any, Matched | TooSmallError]:
    """Match the sides of one test for each group. A group too small to test holds its error."""
    samples = _prepare(sides, by, unit)
    units = _unit_codes(samples, unit, nan_policy)
    samples, finite = tied_and_finite(samples, nan_policy)
    groups: dict[Any, Matched | TooSmallError] = {}
    if any(str(by) in sample.row_labels for sample in samples.values()):
        # A side on which no vertex has the groups serves each group whole.
        whole = [
            side for side in sides if all(str(by) not in s.row_labels for s in sides[side].values())
        ]
        ungrouped = [vertex_title(side, name) for side in whole for name in sides[side]]
        grouped = {where: sample for where, sample in samples.items() if where not in ungrouped}
        codes, labels = _row_codes(grouped, "by", str(by), nan_policy)
        notes = tuple(f'{side} has no "{by}", so each group met all of it.' for side in whole)
        n_lost = sum(int((found < 0).sum()) for found in codes.values())
        warnings = (f'{n_lost:,} row(s) with no "{by}" label were omitted.',) if n_lost else ()
        for label, rows in _row_groups(codes, labels):
            found = attempt(_finish, sides, samples, finite, units, seed, rows, warnings)
            groups[label] = replace(found, notes=notes) if isinstance(found, Matched) else found
    else:
        for label, places in _column_groups(samples, str(by)).items():
            parts = {where: take_columns(sample, places) for where, sample in samples.items()}
            kept = finite_rows({where: parts[where] for where in finite}, nan_policy)
            groups[label] = attempt(_finish, sides, parts, kept, units, seed)
    if not groups:
        raise InputError(f'by="{by}" has no labels: all are missing. Name another column.')
    return groups


def vertex_title(argument: str, vertex: str) -> str:
    """The words that name a vertex in errors."""
    return argument if vertex == argument else f'vertex "{vertex}" of {argument}'


def label_names(by: Any, unit: Any) -> tuple[str, ...]:
    """The names that ``by=`` and ``unit=`` give, as text."""
    for option, name in (("by", by), ("unit", unit)):
        if name is not None and (isinstance(name, bool) or not isinstance(name, str | int)):
            raise InputError(
                f"{option}= takes the name of one column, index level or coordinate, not a "
                f"{type(name).__name__}. Put the labels in the samples, and pass their name."
            )
    return tuple(str(name) for name in (by, unit) if name is not None)


def _prepare(sides: SetsByName, by: Any, unit: Any) -> Samples:
    labels = label_names(by, unit)
    samples = {}
    for argument, vertices in sides.items():
        check_vertex_count(len(vertices), argument)
        refuse_probabilities(vertices.values(), argument)
        for name, sample in vertices.items():
            where = vertex_title(argument, name)
            # Said before the columns are compared, as an empty sample has none to speak of.
            if by is None or not len(sample):
                check_minimum(len(sample), MIN_POINTS, "point", where)
            for column in set(sample.integers) - set(labels):
                values = sample.row_labels[column].values.dropna().to_numpy()
                check_digits(values, f'Column "{column}" of {where}')
            samples[where] = drop_labels(sample, labels, where)
    return align_columns(samples)


def _row_codes(
    samples: Samples, option: str, name: str, nan_policy: str
) -> tuple[dict[str, Array], pd.Index]:
    """For each sample, its rows' positions among all samples' labels (-1 for none); the labels."""
    found = {}
    for where, sample in samples.items():
        if name not in sample.row_labels:
            needs = (
                "Give it to all vertices of a set, or to none."
                if option == "by"
                else "Every sample needs it."
            )
            raise InputError(
                f'{option}="{name}" is no column, index level or coordinate along the rows of '
                f"{where}, which has: {listing(sample.row_labels)}. {needs}"
            )
        found[where] = sample.row_labels[name].factorize(len(sample))
        codes = found[where][0]
        if codes.min() < 0:
            row = describe_row(sample, int(codes.argmin()))
            refuse_missing(nan_policy, f'{option}="{name}" is missing in {row} of {where}')
    places, labels = unite([distinct for _, distinct in found.values()], f'{option}="{name}"')
    recoded = {
        where: np.append(place, -1)[codes]
        for (where, (codes, _)), place in zip(found.items(), places, strict=True)
    }
    return recoded, labels


def _unit_codes(samples: Samples, unit: Any, nan_policy: str) -> dict[str, Array]:
    if unit is None:
        return {}
    for where in (where for where, sample in samples.items() if sample.steps is not None):
        raise InputError(
            f'unit="{unit}" is for plain rows, and {where} holds MCMC draws, whose dependence '
            "is handled unasked. Leave unit= out."
        )
    return _row_codes(samples, "unit", str(unit), nan_policy)[0]


def _row_groups(
    codes: dict[str, Array], labels: pd.Index
) -> Iterator[tuple[Hashable, dict[str, Array]]]:
    rows = {where: rows_by_code(found, len(labels)) for where, found in codes.items()}
    plain = labels.tolist()
    for code in natural_order(labels):
        yield plain[code], {where: parts[code] for where, parts in rows.items()}


def _column_groups(samples: Samples, by: str) -> dict[Any, list[int]]:
    """The columns of each label, in the order of the coordinate."""
    lead = next(iter(samples.values()))
    found = [s.column_labels[by].tolist() for s in samples.values() if by in s.column_labels]
    if not found and by == "variable":
        found = [list(lead.variables or lead.columns)]
    if not found:
        known = [name for s in samples.values() for name in (*s.row_labels, *s.column_labels)]
        raise InputError(
            f'by="{by}" is no column, index level, dimension or coordinate of the samples. '
            f"Choose from: {listing(dict.fromkeys([*known, 'variable']), 30)}."
        )
    names = lead.variables or lead.columns
    if lacking := [name for name, label in zip(names, found[0], strict=True) if pd.isna(label)]:
        raise InputError(
            f'by="{by}" gives no label to {listing(dict.fromkeys(lacking))}. Choose variables '
            'that all have it, with var_names=, or use by="variable".'
        )
    if any(list(map(str, other)) != list(map(str, found[0])) for other in found[1:]):
        raise InputError(f'by="{by}" labels the same columns differently. Give them one labelling.')
    groups: dict[Any, list[int]] = {}
    for place, label in enumerate(found[0]):
        groups.setdefault(label, []).append(place)
    return groups


def _finish(
    sides: SetsByName,
    samples: Samples,
    finite: dict[str, Array],
    units: dict[str, Array],
    seed: int,
    group: dict[str, Array] | None = None,
    warnings: tuple[str, ...] = (),
) -> Matched:
    """Take each sample's rows of the `group` that have a unit, and make their values numbers."""
    taken, unit_codes, n_omitted, labels, has_gaps = {}, {}, 0, [], False
    for where, sample in samples.items():
        rows = None if group is None else group.get(where)
        some = slice(None) if rows is None else rows
        checks = [units[where][some] >= 0] if units else []
        if where in finite and sample.steps is not None:
            # A draw with no value at all only pads a chain that is shorter than the others.
            checks.append(np.asarray(np.isfinite(sample.values).any(axis=1))[some])
        label = where
        if checks and not (sound := np.logical_and.reduce(checks)).all():
            rows = np.flatnonzero(sound) if rows is None else rows[sound]
            n_omitted += len(sound) - len(rows)
            label += ", once its incomplete rows are omitted,"
        rows = _in_draw_order(sample, rows)
        some = slice(None) if rows is None else rows
        taken[where] = take_rows(sample, rows, label)
        has_gaps |= where in finite and not finite[where][some].all()
        labels.append(rows if sample.index is None else sample.index[some])
        if units:
            unit_codes[where] = units[where][some]
            check_minimum(len(pd.unique(unit_codes[where])), MIN_POINTS, "unit", label)
        warnings += sample.warnings
    lead, tables = next(iter(samples.values())), [sample.values for sample in taken.values()]
    gappy: list[str] = []
    if has_gaps:
        tables, lead, gappy = flag_missing(tables, lead, np.random.default_rng(seed))
    columns = describe_columns(lead, gappy)
    for where, table in zip(samples, tables, strict=True):
        taken[where] = replace(taken[where], values=with_indicators(table, lead))
    if units:
        seen = np.unique(np.concatenate(list(unit_codes.values())))
        for where, codes in unit_codes.items():
            taken[where] = replace(taken[where], units=np.searchsorted(seen, codes))
    left, right = (
        {name: taken[vertex_title(argument, name)] for name in vertices}
        for argument, vertices in sides.items()
    )
    return Matched(left, right, columns, n_omitted, tuple(dict.fromkeys(warnings)), tuple(labels))


def _in_draw_order(sample: LabelledSample, rows: Array | None) -> Array | None:
    """A frame of MCMC draws shows its autocorrelation only if each chain's rows are in order."""
    if sample.steps is not None or not {"chain", "draw"} <= set(sample.row_labels):
        return rows
    keys = []
    for name in "draw", "chain":
        codes, labels = sample.row_labels[name].factorize(len(sample))
        keys.append(np.append(np.argsort(natural_order(labels)), -1)[codes])
    chosen = np.arange(len(sample)) if rows is None else rows
    ordered: Array = chosen[np.lexsort([key[chosen] for key in keys])]
    return ordered
