"""MMD-FUSE (Biggs, Schrab and Gretton, NeurIPS 2023), the peer for two samples."""

import numpy as np
from scipy.spatial.distance import pdist, squareform
from scipy.special import logsumexp

N_BANDWIDTHS = 10
N_PERMUTATIONS = 499


def fuse_p_value(x: np.ndarray, y: np.ndarray, seed: int) -> float:
    """A soft maximum of normalised MMD² over Gaussian and Laplace kernels, against permutations."""
    n, m = len(x), len(y)
    pooled = np.concatenate([x, y]).reshape(n + m, -1)
    in_x = np.tile(np.arange(n + m) < n, (1 + N_PERMUTATIONS, 1)).astype(np.float32)
    np.random.default_rng(seed).permuted(in_x[1:], axis=1, out=in_x[1:])
    pairs = min(n, m) * (min(n, m) - 1)
    statistics = []
    for metric, power in ("euclidean", 2), ("cityblock", 1):
        distances = pdist(pooled, metric)
        low, high = np.quantile(distances[distances > 0], [0.05, 0.95])
        powered = squareform(distances**power / power).astype(np.float32)
        for bandwidth in np.linspace(low / 2, 2 * high, N_BANDWIDTHS).tolist():
            gram = np.exp(-np.minimum(powered / bandwidth**power, 40))
            np.fill_diagonal(gram, 0)
            norm = np.sqrt(np.square(gram).sum(dtype=np.float64) / pairs)
            gram -= gram.sum() / ((n + m) * (n + m - 1))  # spares float32's digits
            np.fill_diagonal(gram, 0)
            xx = np.einsum("bi,bi->b", in_x @ gram, in_x).astype(np.float64)
            xy = in_x @ gram.sum(axis=1) - xx
            yy = gram.sum() - xx - 2 * xy
            mmd = xx / (n * (n - 1)) + yy / (m * (m - 1)) - 2 * xy / (n * m)
            statistics.append(np.sqrt(pairs) * mmd / norm)
    fused = logsumexp(statistics, axis=0)
    return float(np.mean(fused >= fused[0]))
