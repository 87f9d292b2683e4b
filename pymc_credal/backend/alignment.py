"""Epistemic alignment: the nearest points of two convex hulls of embeddings."""

from dataclasses import dataclass

import numpy as np
from scipy.optimize import nnls

from pymc_credal.backend.records import Array
from pymc_credal.errors import SolverError

ALL_PAIRS = 2_500  # up to this many pairs of vertices go to the solver at once


@dataclass(frozen=True)
class Alignment:
    """Simplex weights for each side, and the gap between the two mixtures."""

    left: Array
    right: Array
    gap: Array  # (feature,)

    @property
    def squared_distance(self) -> float:
        return float(self.gap @ self.gap)


def align(left: Array, right: Array) -> Alignment:
    """Minimise the distance between mixtures of two (vertex, feature) sets of points.

    The differences of the two hulls are the hull of the vertices' differences, so this is one
    minimum-norm problem over pairs. With many pairs, only those that could help are brought in.
    """
    n_pairs = len(left) * len(right)
    points = np.concatenate([left, right]) - right[0]
    size = np.abs(points).max() or 1.0
    if not size < np.inf:
        raise SolverError("The embeddings hold NaN or inf, so they cannot be aligned.")
    if n_pairs == 1:
        return Alignment(np.ones(1), np.ones(1), points[0])
    a, b = points[: len(left)] / size, points[len(left) :] / size
    at_once = n_pairs <= ALL_PAIRS and min(len(a), len(b)) <= 6
    pairs = np.arange(n_pairs if at_once else 1)
    for _ in range(100 + 10 * (len(a) + len(b))):
        i, j = np.divmod(pairs, len(b))
        weights = _minimum_norm(a[i] - b[j])
        on_left, on_right = np.bincount(i, weights, len(a)), np.bincount(j, weights, len(b))
        gap = on_left @ a - on_right @ b
        along_a, along_b = a @ gap, b @ gap
        # The optimality check: no pair of vertices may lie nearer along the gap than the gap.
        if gap @ gap - (along_a.min() - along_b.max()) <= 1e-10 * max(len(gap), 10):
            return Alignment(on_left, on_right, gap * size)
        best = np.add.outer(np.argsort(along_a)[:4] * len(b), np.argsort(-along_b)[:4])
        pairs = np.union1d(pairs[weights > 0], best)
    raise SolverError("The alignment did not reach its optimum, so there is no p-value.")


def _minimum_norm(points: Array) -> Array:
    # Minimising |sum u p|² + (1 - sum u)² over u >= 0 gives the simplex solution, up to scale.
    design = np.vstack([points.T, np.ones(len(points))])
    target = np.zeros(len(design))
    target[-1] = 1
    try:
        solution: Array = nnls(design, target, maxiter=30 * len(points) + 100)[0]
    except RuntimeError as error:
        raise SolverError(f"The alignment failed ({error}), so there is no p-value.") from error
    return solution / float(solution.sum())


def in_own_span(points: Array) -> tuple[Array, Array]:
    """Coordinates (point, k) that keep all distances, and their (feature, k) basis."""
    basis = np.linalg.qr((points - points[0]).T)[0]
    return (points - points[0]) @ basis, basis
