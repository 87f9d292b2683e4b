"""Nyström features: scales, bandwidths and landmarks, all chosen blind to the samples' labels."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace

import numpy as np
from scipy.linalg import lapack
from scipy.spatial.distance import pdist

from pymc_credal.backend import kernels
from pymc_credal.backend.kernels import Kernel, KernelFunction
from pymc_credal.backend.records import Array, Chunked
from pymc_credal.errors import InputError

FAR = 1e6  # bandwidths from the centre, past which squared distances would lose their digits
FAR_FOR_FLOAT32 = 12
TILE = 512  # rows whose kernel values stay in the cache


@dataclass(frozen=True)
class FeatureMap:
    """Kernel values against landmarks, and the linear maps that whiten them into features."""

    family: str | KernelFunction
    bandwidths: tuple[float, ...]  # widest first; (nan,) for a user's function
    centre: Array  # (column,)
    scale: Array  # (column,)
    landmarks: Array  # (landmark, column), standardised
    dtype: type = np.float64
    whiteners: tuple[Array, ...] = ()  # for each bandwidth (landmark, feature)
    resolution: float = 0.0  # distances that differ by less than this are equal, up to rounding

    @property
    def middle(self) -> int:
        """The position of the bandwidth at which distances are reported."""
        return (len(self.bandwidths) - 1) // 2

    @property
    def middle_bandwidth(self) -> float:
        return self.bandwidths[self.middle]

    @property
    def shape(self) -> tuple[int, int]:
        return len(self.bandwidths), len(self.landmarks)

    def standardise(self, rows: Array) -> Array:
        scaled = _ratio(rows - self.centre, self.scale)
        if not callable(self.family):
            limit = FAR * self.bandwidths[0]
            if scaled.max() > limit or scaled.min() < -limit:
                # Far values stay distinct, but are drawn in so that their squares stay usable.
                size = np.clip(_ratio(np.abs(scaled), limit), 1, 1e300)
                scaled = np.clip(scaled, -limit, limit) * (1 + np.log(size))
        return scaled

    def kernel_values(self, rows: Array) -> Iterator[Array]:
        """Yield (row, landmark) at each bandwidth. Each may overwrite the last."""
        scaled = self.standardise(rows)
        return kernels.evaluate(self.family, self.bandwidths, scaled, self.landmarks, self.dtype)

    def tiles(self, rows: Array, size: int) -> Iterator[Iterator[Array]]:
        """`kernel_values`, for `size` rows at a time."""
        settings = self.family, self.bandwidths, self.standardise(rows), self.landmarks, self.dtype
        return kernels.evaluate_tiles(*settings, size)

    def __call__(self, rows: Array) -> list[Array]:
        """The (row, feature) features at each bandwidth."""
        pairs = zip(self.kernel_values(rows), self.whiteners, strict=True)
        return [values @ whitener.astype(values.dtype) for values, whitener in pairs]

    def sum_runs(self, rows: Array, mass: Array) -> Array:
        """(bandwidth, run, landmark) sums, for rows in the order of their (run, 1, row) masses."""
        run, mass = mass.shape[2], mass.astype(self.dtype, copy=False)
        sums: Array = np.empty(
            (len(self.bandwidths), len(mass), 1, len(self.landmarks)), self.dtype
        )
        per_tile = TILE // run
        for number, ladder in enumerate(self.tiles(rows, per_tile * run)):
            runs = slice(number * per_tile, (number + 1) * per_tile)
            for rung, tile in enumerate(ladder):
                np.matmul(mass[runs], tile.reshape(-1, run, tile.shape[1]), out=sums[rung, runs])
        return sums[:, :, 0]

    def heights(self, rows: Array, direction: Sequence[Array]) -> Array:
        """How far rows lie along a direction, given by its (feature,) part at each bandwidth."""
        parts = [one @ part for one, part in zip(self.whiteners, direction, strict=True)]
        tiles = (zip(tile, parts, strict=True) for tile in self.tiles(rows, TILE))
        return np.concatenate([sum(values @ part for values, part in tile) for tile in tiles])


def fit_scales(
    pilot: Array, kernel: Kernel, standardize: bool, samples: Sequence[Chunked] = ()
) -> FeatureMap:
    """Choose the centre, scales and bandwidths from pooled rows in random order."""
    pilot = pilot.astype(np.float64)
    centre, scale = column_medians(pilot), np.ones(pilot.shape[1])
    if standardize:
        scale = median_above_zero(np.abs(pilot - centre))
        flat = np.flatnonzero(scale == 0)
        if len(flat) and sum(map(len, samples)) > len(pilot):
            # Values too rare for the pilot to see still set their column's unit.
            spans = [abs(values[:, flat] - centre[flat]).max(axis=0) for values in samples]
            scale[flat] = np.max([np.asarray(span) for span in spans], axis=0)
        scale[scale == 0] = 1
    if callable(kernel.family):
        return FeatureMap(kernel.family, (np.nan,), centre * standardize, scale, pilot[:0])
    bandwidths = kernels.fixed_bandwidths(kernel)
    if not bandwidths:
        scaled = _ratio(pilot[:256] - centre, scale)
        # In units of a typical row, squares neither overflow nor vanish beside an outlier's.
        unit = float(median_above_zero(np.abs(scaled).max(axis=1, keepdims=True))[0]) or 1.0
        distances = pdist(np.clip(_ratio(scaled, unit), -1e100, 1e100))
        median = unit * float(median_above_zero(distances[:, None])[0]) or 1.0
        bandwidths = tuple(median * rung for rung in kernels.LADDER)
    return FeatureMap(kernel.family, bandwidths, centre, scale, pilot[:0])


def fit_landmarks(scales: FeatureMap, pilot: Array, rank: int, fast: bool) -> FeatureMap:
    """Take the first `rank` distinct rows as landmarks. `fast` allows float32."""
    landmarks = scales.standardise(first_distinct(pilot, rank))
    fast = fast and scales.family == "gaussian"
    grams = [
        gram.copy()
        for gram in kernels.evaluate(
            scales.family, scales.bandwidths, landmarks, landmarks, np.float64
        )
    ]
    if callable(scales.family):
        _check_positive(grams[0])
    cutoff = 1e-4 if fast else 1e-12
    # Landmarks that the narrowest kernel can spare, all can: in one dimension that is most.
    kept = np.sort(_pivoted_cholesky(grams[-1], cutoff)[1])
    whiteners = tuple(_whitener(gram[np.ix_(kept, kept)], cutoff) for gram in grams)
    landmarks = landmarks[kept]
    fitted = replace(scales, landmarks=landmarks, whiteners=whiteners)
    if fast and np.linalg.norm(landmarks / scales.bandwidths[0], axis=1).max() < FAR_FOR_FLOAT32:
        return replace(fitted, dtype=np.float32, resolution=2e-5)
    # Replicates are float32 even so, and a tie with the data must survive their rounding.
    size = grams[-1].diagonal().mean()
    spread = np.sqrt(max(size - grams[-1].mean(), 0))
    return replace(fitted, resolution=float(1e-9 * np.sqrt(size) + 1e-5 * spread))


def distinct_rows(rows: Array) -> tuple[Array, Array]:
    """The positions of first occurrences, in order, and each row's index among them."""
    packed = np.ascontiguousarray(rows)
    keys = packed.view(np.dtype((np.void, packed.dtype.itemsize * packed.shape[1]))).ravel()
    _, first, inverse = np.unique(keys, return_index=True, return_inverse=True)
    order = np.argsort(first)
    return first[order], np.argsort(order)[inverse]


def first_distinct(rows: Array, count: int) -> Array:
    return rows[distinct_rows(rows)[0][:count]]


def _ratio(values: Array, unit: Array | float) -> Array:
    with np.errstate(over="ignore"):  # an infinite ratio is only very far, and callers clip it
        return values / unit


def column_medians(values: Array) -> Array:
    """Of finite values. A sort is several times quicker than the partitions of `numpy.median`."""
    middle = np.sort(values, axis=0)[(len(values) - 1) // 2 : len(values) // 2 + 1]
    medians: Array = middle.mean(axis=0)
    return medians


def median_above_zero(sizes: Array) -> Array:
    # Zeros are left out, so that binary and zero-inflated columns get a scale too.
    ordered = np.sort(sizes, axis=0)
    middle = (len(sizes) - 1 + (ordered == 0).sum(axis=0)) // 2
    median: Array = ordered[middle, np.arange(sizes.shape[1])]
    return np.where(median > 0, median, ordered[-1])


def _pivoted_cholesky(gram: Array, cutoff: float) -> tuple[Array, Array]:
    factor, pivots, rank, _ = lapack.dpstrf(gram, tol=cutoff * gram.diagonal().max())
    return np.triu(factor[:rank, :rank]), pivots[:rank] - 1


def _whitener(gram: Array, cutoff: float) -> Array:
    factor, pivots = _pivoted_cholesky(gram, cutoff)
    whitener = np.zeros((len(gram), len(pivots)))
    whitener[pivots] = lapack.dtrtri(factor)[0]
    return whitener


def _check_positive(gram: Array) -> None:
    corner = gram[:256, :256]
    spectrum = np.linalg.eigvalsh(corner)
    lopsided = np.abs(corner - corner.T).max() > 1e-5 * np.abs(corner).max()
    if lopsided or spectrum[-1] <= 0 or spectrum[0] < -1e-5 * spectrum[-1]:
        raise InputError(
            "kernel: the function's matrix is not symmetric and positive semi-definite, so it is "
            "no kernel. Pass a similarity, such as exp(-distance), not a distance."
        )
