"""The paper's method: align on most of the data, then permute a small held-back part."""

import math
from collections.abc import Sequence

import numpy as np
from scipy.optimize import brentq

from pymc_credal import limits
from pymc_credal.backend import kernels, parallel, pvalues
from pymc_credal.backend.alignment import align
from pymc_credal.backend.options import Options
from pymc_credal.backend.records import Array, Sample, Verdict, View
from pymc_credal.backend.samples.blocks import N_FINE_BLOCKS
from pymc_credal.backend.samples.embedding import N_PILOT, Embedded
from pymc_credal.backend.samples.features import FeatureMap, fit_scales
from pymc_credal.backend.samples.full import HullPair
from pymc_credal.errors import InputError, TooSmallError
from pymc_credal.progress import track

TILE = 384


def check_splittable(samples: Sequence[Sample], options: Options) -> None:
    """Refuse what the paper's method cannot do, before any work."""
    if any(sample.weights is not None for sample in samples):
        raise InputError('method="split" cannot draw from weighted vertices. Use method="full".')
    kernel = options.kernel
    if len(kernels.fixed_bandwidths(kernel)) > 1 or kernel.rank not in (None, "exact"):
        raise InputError(
            'method="split" uses the exact kernel at one bandwidth. Give the kernel one bandwidth '
            'and no rank, or use method="full".'
        )
    sizes = [len(s) if s.steps is None else min(len(s), N_FINE_BLOCKS) for s in samples]
    remedy = 'Use method="full", which takes linear time.'
    what = f'method="split" would compute {sum(sizes) ** 2 / 2:.1e} exact kernel values. Rows'
    limits.check_limit(sum(sizes), limits.MAX_EXACT_ROWS, what, remedy)
    n_test = testing_size(min(sizes), options.split_power)
    limits.check_memory(3 * 8 * (2 * n_test) ** 2, f"Permuting {2 * n_test:,} points", remedy)


def independent_rows(one: Embedded, rng: np.random.Generator) -> Array:
    """Rows that may be taken as independent: all, one for each unit, or one for each batch."""
    sample = one.sample
    rows = np.arange(len(sample)) if sample.steps is None else None
    if sample.units is not None:
        order = rng.permutation(len(sample))
        rows = order[np.unique(sample.units[order], return_index=True)[1]]
    elif sample.steps is not None:
        first = np.unique(one.batch[one.layout.labels], return_index=True)[1]
        rows = np.cumsum(sample.steps.size)[first] - 1 - rng.integers(sample.steps.size[first])
    assert rows is not None
    if len(rows) < limits.MIN_POINTS:
        raise TooSmallError(
            f'method="split" needs {limits.MIN_POINTS} nearly independent draws of each vertex, '
            f'and one has {len(rows)}. Run its chains for longer, or use method="full".'
        )
    return parallel.load_rows([sample.values], [rows])[0]


def testing_size(n_rows: int, power: float) -> int:
    """n_t, where n_t = n_e ** power and n_e + n_t = n_rows."""
    n_estimation = brentq(lambda n: n + n**power - n_rows, 0, n_rows)
    return int(np.clip(round(n_rows - n_estimation), 2, n_rows // 2))


def split_test(samples: Sequence[Array], pairs: Sequence[HullPair], options: Options) -> Verdict:
    """Test each pair of hulls on (row, column) samples of independent rows; combine by Holm."""
    rng = options.rng("split")
    n_test = testing_size(min(map(len, samples)), options.split_power)
    shuffled = [rng.permutation(sample) for sample in samples]
    pooled = rng.permutation(np.concatenate([s[n_test:][:N_PILOT] for s in shuffled]))
    scales = fit_scales(pooled[:N_PILOT], options.kernel, options.standardize)
    testing = [scales.standardise(sample[:n_test]) for sample in shuffled]
    estimation = [scales.standardise(sample[n_test:]) for sample in shuffled]
    means = np.zeros((len(samples), 1))
    if len(samples) > 2:
        means = _coordinates(_gram_of_means(estimation, scales, options))

    weights, statistics = np.zeros((len(pairs), len(samples))), []
    for signed, (left, right) in zip(weights, pairs, strict=True):
        aligned = align(means[left], means[right])
        signed[left], signed[right] = aligned.left, -aligned.right
        x = _draw_mixture([testing[i] for i in left], aligned.left, rng)
        y = _draw_mixture([testing[j] for j in right], aligned.right, rng)
        pooled = np.vstack([x, y])
        statistics.append(_permuted_mmd(_kernel(scales, pooled, pooled), options.n_resamples, rng))
    adjusted = pvalues.holm(np.array([pvalues.p_value(values) for values in statistics]))
    lead = statistics[int(adjusted.argmin())]
    # A split ties with its mirror image, so a few points cannot give a small p-value.
    floor = max(1 / len(lead), 2 / math.comb(2 * n_test, n_test))
    name = "kernel" if callable(scales.family) else f"bandwidth {scales.middle_bandwidth:g}"
    return Verdict(
        p_value=float(adjusted.min()),
        statistic=float(lead[0]),
        null=lead[1:],
        min_p_value=min(len(pairs) * floor, 1),
        views=(View(name),),
        view_p_values=adjusted.min(keepdims=True),
        view_statistics=lead[:1],
        weights=weights,
        vertex_p_values=adjusted,
        notes=(f"The split method tested on {n_test:,} points of each side.",),
    )


def _kernel(scales: FeatureMap, x: Array, y: Array) -> Array:
    return next(kernels.evaluate(scales.family, (scales.middle_bandwidth,), x, y, np.float64))


def _gram_of_means(samples: Sequence[Array], scales: FeatureMap, options: Options) -> Array:
    rows, sizes = np.concatenate(samples), np.array(list(map(len, samples)))
    owners = np.repeat(np.arange(len(samples)), sizes)
    tiles = [slice(start, start + TILE) for start in range(0, len(rows), TILE)]
    groups = [np.unique(owners[tile], return_index=True) for tile in tiles]
    gram = np.zeros((len(samples), len(samples)))
    for i in track(range(len(tiles)), len(tiles), options.label("Aligning")):
        for j in range(i + 1):
            values = _kernel(scales, rows[tiles[i]], rows[tiles[j]])
            sums = np.add.reduceat(np.add.reduceat(values, groups[j][1], 1), groups[i][1], 0)
            gram[np.ix_(groups[i][0], groups[j][0])] += sums / (2 if i == j else 1)
    means: Array = (gram + gram.T) / np.outer(sizes, sizes)
    return means


def _coordinates(gram: Array) -> Array:
    centred = gram - gram.mean(axis=0) - gram.mean(axis=1, keepdims=True) + gram.mean()
    values, vectors = np.linalg.eigh(centred)
    if values[0] < -1e-6 * np.abs(gram).max():
        raise InputError("kernel: the function is not positive semi-definite, so it is no kernel.")
    points: Array = vectors * np.sqrt(np.maximum(values, 0))
    return points


def _draw_mixture(parts: Sequence[Array], weights: Array, rng: np.random.Generator) -> Array:
    counts = rng.multinomial(len(parts[0]), weights / weights.sum())
    return np.vstack([rng.permutation(part)[:n] for part, n in zip(parts, counts, strict=True)])


def _permuted_mmd(gram: Array, n_resamples: int, rng: np.random.Generator) -> Array:
    """The unbiased MMD² between the two halves of a Gram matrix, then under permutations."""
    n = len(gram) // 2
    np.fill_diagonal(gram, 0)
    sides = np.tile(np.repeat([1.0, -1.0], n), (1 + n_resamples, 1))
    rng.permuted(sides[1:], axis=1, out=sides[1:])
    # The quadratic form is within less between, and the total is within plus between.
    contrast, total = np.einsum("bi,bi->b", sides @ gram, sides), gram.sum()
    mmd: Array = (total + contrast) / (2 * n * (n - 1)) - (total - contrast) / (2 * n**2)
    return np.where(np.abs(mmd - mmd[0]) <= 1e-12 * np.abs(gram).max(), mmd[0], mmd)
