"""Put the draws on the scale that the data were recorded on: a lattice, or a circle."""

from dataclasses import replace

import numpy as np

from pymc_credal.adapters.chunks import every_few, join
from pymc_credal.adapters.models.labelled import LabelledPredictive
from pymc_credal.backend import angles
from pymc_credal.backend.lattice import Rounding, find_rounding, lattice_of
from pymc_credal.backend.records import Array, Chunked
from pymc_credal.limits import check_memory

N_PROBED = 100  # draws, of each observation that is looked at
MAX_PROBED = 2**20  # values


def as_recorded(labelled: LabelledPredictive) -> LabelledPredictive:
    """Censored rows must be marked already, since rounded draws would hide them."""
    data, notes = labelled.data, list(labelled.notes)
    observed, rounded, coarse = data.observed.copy(), set(), {}
    changed: dict[int, list[Chunked]] = {}
    for place, name in enumerate(labelled.outcomes):
        values, columns = observed[:, place], [cube[:, :, place] for cube in data.draws]
        exact = (
            np.ones(len(values), bool) if data.censoring is None else data.censoring[:, place] == 0
        )
        if data.n_levels[place] or not exact.any():
            continue
        roundings = _roundings(values, exact, columns)
        if found := next(filter(None, roundings), None):
            notes.append(found.note(name))
        if found and found.is_coarse:
            coarse[place] = found
        elif found:
            # A model whose draws are discrete has nothing to round.
            changed[place] = [
                column if one is None else one.of_draws(column)
                for one, column in zip(roundings, columns, strict=True)
            ]
            values[exact] = found.nearest(values[exact])
            rounded.add(place)
        elif name in labelled.angles or _are_angles(values, columns[0]):
            centres = np.asarray(angles.direction([values[None], *columns], 0))
            changed[place] = [angles.unwrapped(column, centres) for column in columns]
            values[:] = angles.unwrapped(values, centres[0])
            notes.append(f'"{name}" was read as an angle, so its residuals wrap around.')
    if changed:
        draws = tuple(_with_columns(cube, changed, model) for model, cube in enumerate(data.draws))
        data = replace(data, observed=observed, draws=draws, rounded=frozenset(rounded))
    return replace(labelled, data=data, notes=tuple(notes), coarse=coarse)


def _roundings(values: Array, exact: Array, columns: list[Chunked]) -> list[Rounding | None]:
    """One for each model."""
    if (columns[0].dtype.kind != "f" and len(columns) == 1) or lattice_of(values[exact]) is None:
        return []
    rows = every_few(np.flatnonzero(exact), MAX_PROBED // N_PROBED)
    probes = (np.asarray(every_few(column, N_PROBED)[:, rows]) for column in columns)
    found = [find_rounding(values[rows], probe) for probe in probes]
    if any(found) and isinstance(columns[0], np.ndarray):
        n_bytes = 32 * sum(column.size for column in columns)
        check_memory(n_bytes, "Rounding the draws like the data", "Thin them, or use Dask.")
    return found


def _are_angles(values: Array, column: Chunked) -> bool:
    if column.dtype.kind != "f" or np.ptp(values) > 2 * np.pi or np.abs(values).max() > 2 * np.pi:
        return False
    return angles.are_angles(
        values, np.asarray(every_few(column[:, : MAX_PROBED // N_PROBED], N_PROBED))
    )


def _with_columns(cube: Chunked, changed: dict[int, list[Chunked]], model: int) -> Chunked:
    places = range(cube.shape[2])
    return join([(changed[i][model] if i in changed else cube[:, :, i])[..., None] for i in places])
