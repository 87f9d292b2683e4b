"""Labelled draws as (draw, observation, outcome) arrays: a view, or Dask for what is large."""

import importlib.util
import math
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from typing import Any

import numpy as np
import xarray as xr

from pymc_credal.adapters.labels import Variable
from pymc_credal.backend.parallel import is_dask
from pymc_credal.backend.records import Array, Chunked
from pymc_credal.errors import CredalError, InputError
from pymc_credal.limits import check_memory

CHUNK_BYTES = 2**25
#: A variable on disk that is larger than this stays there, if Dask is installed.
LAZY_BYTES = 2**28
_REMEDY = "Thin the draws, or install Dask (pip install 'pymc-credal[dask]') and pass a path."


def is_on_disk(variable: Variable) -> bool:
    """Whether a variable is still unread, and not in Dask's hands."""
    if variable.chunks is not None:
        return False
    # Two looks at an array in memory are views of it; a file is read afresh each time.
    corner = (slice(1),) * variable.ndim
    return not np.may_share_memory(variable[corner].to_numpy(), variable[corner].to_numpy())


def stays_on_disk(variable: Variable) -> bool:
    """Whether an unread variable is to be read through Dask."""
    large = variable.nbytes > LAZY_BYTES and is_on_disk(variable)
    return large and importlib.util.find_spec("dask") is not None


def chunk_rows(variable: Variable, row_dims: Sequence[str]) -> Variable:
    """A large unread variable in chunks of whole rows, which reshape with no shuffle."""
    if not stays_on_disk(variable):
        return variable
    chunks: dict[Any, int] = dict.fromkeys(variable.dims, -1)
    n_bytes = variable.nbytes
    for dim in (dim for dim in row_dims if dim in variable.dims):
        n_bytes //= variable.sizes[dim]
        chunks[dim] = max(CHUNK_BYTES // n_bytes, 1)
        if n_bytes <= CHUNK_BYTES:
            break
    return variable.chunk(chunks)


def slabs(length: int, item_bytes: int, limit: int = 2**22) -> Iterator[slice]:
    """Slices that cover `length` items, about `limit` bytes at a time."""
    step = max(1, limit // max(item_bytes, 1))
    return (slice(start, start + step) for start in range(0, length, step))


def as_cube(
    variable: Variable,
    sample_dims: Sequence[str],
    obs_dims: Sequence[str],
    what: str,
    outcome_dims: Sequence[str] = (),
) -> Chunked:
    """Flatten to (draw, observation, rest). Named dimensions that it lacks count as length 1."""
    draws, rows = ([d for d in dims if d in variable.dims] for dims in (sample_dims, obs_dims))
    rest = [dim for dim in outcome_dims if dim in variable.dims]
    rest += [str(dim) for dim in variable.dims if dim not in draws + rows + rest]
    shape = [math.prod(variable.sizes[dim] for dim in dims) for dims in (draws, rows, rest)]
    on_disk = variable.nbytes > LAZY_BYTES and is_on_disk(variable)
    if rows and (variable.chunks is not None or stays_on_disk(variable)):
        step = max(1, CHUNK_BYTES * variable.sizes[rows[0]] // max(variable.nbytes, 1))
        step = _read_length(variable, rows[0], step) if on_disk else step
        variable = variable.chunk(dict.fromkeys(variable.dims, -1) | {rows[0]: step})
        return _rechunk(variable.transpose(*draws, *rows, *rest).data.reshape(shape))
    if on_disk or variable.chunks is not None:
        check_memory(variable.nbytes, f"Loading {what}", _REMEDY)
    # Load first: xarray transposes a lazy array through index arrays of its full size.
    values = variable.to_numpy().transpose(variable.get_axis_num([*draws, *rows, *rest]))
    try:
        return values.reshape(shape, copy=False)
    except ValueError:
        check_memory(values.nbytes, f"Reordering {what}", _REMEDY)
        return values.reshape(shape)


def _read_length(variable: Variable, dim: str, step: int) -> int:
    """Rows to read at once, so that few of the store's chunks are decompressed twice."""
    stored = variable.encoding.get("chunks") or variable.encoding.get("chunksizes")
    if not stored or len(stored) != variable.ndim:
        return step
    length = int(stored[variable.get_axis_num(dim)])
    return max(step // length, 1) * length if length <= 4 * step else 4 * step


def _rechunk(cube: Chunked) -> Chunked:
    """Split chunks that are too large. Merging small ones would only move data."""
    step = max(1, CHUNK_BYTES // max(cube.shape[0] * cube.shape[2] * cube.dtype.itemsize, 1))
    lengths: list[int] = []
    for length in cube.chunks[1]:
        parts = max(1, round(length / step))
        lengths += [length // parts + (part < length % parts) for part in range(parts)]
    return cube.rechunk((-1, tuple(lengths), -1))


def select_along(array: Chunked, positions: Array, axis: int = 1) -> Chunked:
    """Select along an axis; a run of consecutive positions gives a view."""
    if len(positions) and (np.diff(positions) == 1).all():
        index: slice | Array = slice(int(positions[0]), int(positions[-1]) + 1)
    else:
        index = positions
        if not is_dask(array):
            share = len(positions) / max(array.shape[axis], 1)
            check_memory(array.nbytes * share, "Selecting from the draws", _REMEDY)
    return array[(slice(None),) * axis + (index,)]


def join(cubes: Sequence[Chunked]) -> Chunked:
    """Put (draw, observation, outcome) arrays side by side, as further outcomes."""
    if len(cubes) == 1:
        return cubes[0]
    if any(map(is_dask, cubes)):
        import dask.array

        return _rechunk(dask.array.concatenate(cubes, axis=2))
    check_memory(8 * sum(cube.size for cube in cubes), "Joining the variables", _REMEDY)
    return np.concatenate(cubes, axis=2)


def thin(variable: "Variable | xr.Dataset", dims: Sequence[str], limit: int) -> dict[str, slice]:
    """Even strides that leave at most `limit` cells over `dims`, the longest thinned first."""
    lengths = {dim: variable.sizes[dim] for dim in dims}
    strides = {}
    for dim in sorted(lengths, key=lambda dim: -lengths[dim]):
        others = math.prod(length for other, length in lengths.items() if other != dim)
        stride = math.ceil(lengths[dim] / max(limit // others, 1))
        strides[dim], lengths[dim] = slice(None, None, stride), math.ceil(lengths[dim] / stride)
    return strides


def every_few(array: Chunked, count: int) -> Chunked:
    """At most `count` evenly spaced items along the first axis."""
    return array[:: max(math.ceil(len(array) / count), 1)]


def read_through(variable: Variable) -> None:
    """Read every value of a variable, a part at a time, and keep none."""
    if not variable.size:
        return
    dim, length = max(variable.sizes.items(), key=lambda item: item[1], default=("", 1))
    for part in slabs(length, variable.nbytes // length, LAZY_BYTES):
        variable.isel({dim: part}, missing_dims="ignore").to_numpy()


@contextmanager
def reading(what: str) -> Iterator[None]:
    """Turn a failure to read lazy values into our own error."""
    try:
        yield
    except (CredalError, MemoryError):
        raise
    except Exception as error:  # Each engine and codec has errors of its own.
        raise InputError(
            f"{what} cannot be read ({type(error).__name__}: {error}). If its file is damaged or "
            "cut short, save or copy it again."
        ) from error
