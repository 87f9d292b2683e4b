"""What the library is measured against."""

import numpy as np
from scipy.optimize import nnls


def dense_specification(sample: np.ndarray, vertices: list[np.ndarray]) -> float:
    """The full Gram matrix in float32, at four bandwidths, with 999 sign-flip replicates."""
    rng, samples = np.random.default_rng(0), [sample, *vertices]
    pooled = np.concatenate(samples)
    pooled = ((pooled - pooled.mean(axis=0)) / pooled.std(axis=0)).astype(np.float32)
    owners = np.repeat(np.arange(len(samples)), [len(s) for s in samples])
    averager = (owners == np.arange(len(samples))[:, None]).astype(np.float32)
    averager /= averager.sum(axis=1, keepdims=True)
    norms = np.square(pooled).sum(axis=1)
    gram = pooled @ (2 * pooled.T)
    gram -= norms
    gram -= norms[:, None]
    gram /= -8 * np.median(gram[::16, ::16])
    np.exp(gram, out=gram)
    signs = rng.choice(np.float32([-1, 1]), (999, len(pooled)))
    signs -= (signs @ averager.T)[:, owners]
    p_values = []
    for rung in range(4):
        if rung:  # the floor keeps clear of slow subnormal numbers
            np.square(np.square(np.clip(gram, 1e-9, 1, out=gram), out=gram), out=gram)
        values, vectors = np.linalg.eigh(averager @ gram @ averager.T)
        points = vectors * np.sqrt(np.maximum(values, 0))
        design = np.vstack([(points[1:] - points[0]).T, np.ones(len(vertices))])
        weights = nnls(design, np.eye(len(design))[-1])[0]
        signed = np.r_[1, -weights / weights.sum()]
        flips = signs * (signed @ averager).astype(np.float32)
        null = np.einsum("bi,bi->b", flips @ gram, flips)
        p_values.append((1 + np.sum(null >= np.square(signed @ points).sum())) / 1000)
    return min(4 * min(p_values), 1)


def float32_pass(samples: list[np.ndarray], n_columns: int) -> None:
    """One matrix product and one exp for every row and kernel column, in cache-sized tiles."""
    landmarks = (0.01 * samples[0][:1].T * np.ones(n_columns)).astype(np.float32)
    tile = np.empty((512, n_columns), np.float32)
    for sample in samples:
        for start in range(0, len(sample), 512):
            rows = sample[start : start + 512].astype(np.float32)
            np.exp(np.matmul(rows, landmarks, out=tile[: len(rows)]), out=tile[: len(rows)])
