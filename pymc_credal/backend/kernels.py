"""Kernels, and their values at several bandwidths at once."""

import math
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from numbers import Integral, Real
from typing import Literal

import numpy as np

from pymc_credal.backend.records import Array
from pymc_credal.errors import InputError

KernelFunction = Callable[[Array, Array], Array]

FAMILIES = ("gaussian", "laplace", "imq")
#: The default bandwidths, as multiples of the median distance. Each is half the one before.
LADDER = (2.0, 1.0, 0.5, 0.25)
NEAR = 1.58  # of the widest bandwidths, within which even the narrowest kernel is above e^-80


@dataclass(frozen=True)
class Kernel:
    """A kernel for the four credal tests.

    Parameters
    ----------
    family : {"gaussian", "laplace", "imq"} or callable
        With r the Euclidean distance over the bandwidth, these are exp(-r²/2), exp(-r) and
        1/sqrt(1 + r²). A function ``k(x, y)`` takes (n, d) and (m, d) arrays and returns their
        (n, m) positive semi-definite kernel matrix.
    bandwidth : float or sequence of float, optional
        In units of the standardised columns, or of the data with ``standardize=False``. The
        distance is reported at the middle one. By default, the median distance times 2, 1, 1/2
        and 1/4, and down to 1/32 where the rows are dense enough.
    rank : int or "exact", optional
        The number of Nyström landmarks: by default 128, or 192 past 10,000 rows. ``"exact"``
        uses every row, at quadratic cost.

    Examples
    --------
    >>> Kernel("laplace", bandwidth=2, rank="exact")
    Kernel(family='laplace', bandwidth=2, rank='exact')
    """

    family: str | KernelFunction = "gaussian"
    bandwidth: float | Sequence[float] | None = None
    rank: int | Literal["exact"] | None = None

    def __post_init__(self) -> None:
        if callable(self.family):
            if self.bandwidth is not None:
                raise InputError(
                    "kernel: a function takes no bandwidth. Build the bandwidth into the function."
                )
        elif not isinstance(self.family, str) or self.family not in FAMILIES:
            raise InputError(
                f"kernel={self.family!r} is not known. Use one of {', '.join(FAMILIES)}, a "
                "pc.Kernel(...), or a function k(x, y) that returns the kernel matrix."
            )
        if self.bandwidth is not None:
            given = np.ravel(np.asarray(self.bandwidth, dtype=object))
            if not len(given) or not all(_is_positive(b) for b in given):
                raise InputError(
                    f"kernel: bandwidth={self.bandwidth!r} must be one or more positive numbers. "
                    "Leave it out to use the median distance."
                )
        counted = isinstance(self.rank, Integral) and self.rank >= 2
        if not counted and self.rank not in (None, "exact"):
            raise InputError(f'kernel: rank={self.rank!r} must be an integer from 2, or "exact".')


def _is_positive(value: object) -> bool:
    return isinstance(value, Real) and 0 < float(value) < math.inf


def fixed_bandwidths(kernel: Kernel) -> tuple[float, ...]:
    """The bandwidths that the user chose, widest first; empty if none."""
    if kernel.bandwidth is None:
        return ()
    return tuple(sorted({float(b) for b in np.ravel(kernel.bandwidth)}, reverse=True))


def evaluate(
    family: str | KernelFunction, bandwidths: Sequence[float], x: Array, y: Array, dtype: type
) -> Iterator[Array]:
    """Yield the (len(x), len(y)) kernel matrix at each bandwidth. Each may overwrite the last."""
    return next(evaluate_tiles(family, bandwidths, x, y, dtype, max(len(x), 1)))


def evaluate_tiles(
    family: str | KernelFunction,
    bandwidths: Sequence[float],
    x: Array,
    y: Array,
    dtype: type,
    size: int,
) -> Iterator[Iterator[Array]]:
    """`evaluate`, for `size` rows of x at a time."""
    tiles = [slice(start, start + size) for start in range(0, max(len(x), 1), size)]
    if callable(family):
        yield from (iter([_call_user_kernel(family, x[tile], y)]) for tile in tiles)
        return
    # The norms ride along as two more columns, so one product gives -(squared distance) / 2.
    left, right = _with_norms(x, bandwidths[0], dtype, -2), _with_norms(y, bandwidths[0], dtype, -1)
    ladder = family == "gaussian" and bandwidths == tuple(bandwidths[0] / 2**i for i in range(4))
    is_near = sum(np.sqrt(-2 * h.min(initial=0)) for h in (left[:, -2], right[:, -1])) < NEAR
    for tile in tiles:
        halved = left[tile] @ right.T
        yield (
            _gaussian_ladder(halved, is_near) if ladder else _one_by_one(family, bandwidths, halved)
        )


def _one_by_one(family: str, bandwidths: Sequence[float], halved: Array) -> Iterator[Array]:
    for bandwidth in bandwidths:
        values = halved * (bandwidths[0] / bandwidth) ** 2
        # The floor spares `exp` its slow path to zero, and the products their subnormal numbers.
        np.clip(values, -60 if family == "gaussian" else -np.inf, 0, out=values)
        if family == "gaussian":
            yield np.exp(values, out=values)
        elif family == "laplace":
            yield np.exp(-np.sqrt(-2 * values))
        else:
            yield 1 / np.sqrt(1 - 2 * values)


def _gaussian_ladder(exponent: Array, is_near: bool) -> Iterator[Array]:
    # Halving the bandwidth squares the kernel twice, so one exp serves the whole ladder. The
    # floors keep float32 clear of subnormal numbers, which are many times slower.
    values = np.exp(exponent if is_near else exponent.clip(-21, 0, out=exponent), out=exponent)
    yield values
    for rung in range(1, len(LADDER)):
        if rung > 1 and not is_near:
            values.clip(1e-9, 1, out=values)
        yield np.square(np.square(values, out=values), out=values)


def _with_norms(rows: Array, bandwidth: float, dtype: type, column: int) -> Array:
    scaled = rows / bandwidth
    widened: Array = np.ones((len(rows), rows.shape[1] + 2), dtype)
    widened[:, :-2], widened[:, column] = scaled, -0.5 * np.einsum("ij,ij->i", scaled, scaled)
    return widened


def _call_user_kernel(function: KernelFunction, x: Array, y: Array) -> Array:
    values = np.asarray(function(x.copy(), y.copy()), dtype=np.float64)
    if values.shape != (len(x), len(y)):
        raise InputError(
            f"kernel: given arrays of shapes {x.shape} and {y.shape}, the function returned shape "
            f"{values.shape}. It must return the whole kernel matrix, of shape {len(x), len(y)}."
        )
    if not np.isfinite(values).all():
        raise InputError("kernel: the function returned NaN or inf. It must be finite everywhere.")
    return values
