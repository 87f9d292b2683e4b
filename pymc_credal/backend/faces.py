"""What the alignment absorbs from the noise, and how replicates mimic it.

Refitting each replicate freely from the estimated weights rejects too often at a vertex, where
the estimate has strayed inside the hull. So replicates start from the face of the hull on which
the weights are clearly above zero.
"""

from collections.abc import Callable

import numpy as np

from pymc_credal.backend.alignment import align, in_own_span
from pymc_credal.backend.records import Array
from pymc_credal.backend.views import Views

CLEAR = 2.3  # standard errors above zero, for a weight to stay on the face
N_NEIGHBOURS = 16  # vertices off the face that a replicate may move toward
N_MOVES = 2
NOISIER = 1.3


def select_face(
    means: Array, nearest: Array, n_left: int, noise_along: Callable[[Array], Array]
) -> Array:
    """Drop vertices, weakest first, until all weights are clear of zero; return those weights.

    `noise_along` gives (replicate, k) errors of the gap along (feature, k) directions.
    """
    weights, face = nearest.copy(), np.flatnonzero(nearest > 0)
    if len(face) == 2:
        return weights
    points, basis = in_own_span(means[face])
    projected = noise_along(basis)
    covariance = projected.T @ projected / len(projected)
    while len(face) > 2:
        on_left = face < n_left
        response = _weight_response(
            _directions(points, weights[face], on_left), weights[face], on_left
        )
        errors = np.sqrt(
            np.maximum(np.einsum("gi,ij,gj->g", response, covariance, response), 1e-30)
        )
        margins = np.where(weights[face] < 1 - 1e-9, weights[face] / errors, np.inf)
        if margins.min() >= CLEAR:
            break
        kept = np.arange(len(face)) != margins.argmin()
        again = align(points[kept & on_left], points[kept & ~on_left])
        weights[face] = 0
        weights[face[kept]] = np.r_[again.left, again.right]
        points, face = points[weights[face] > 0], face[weights[face] > 0]
    return weights


def refit(
    means: Array, weights: Array, n_left: int, noise: Array, views: Views
) -> tuple[Array, Array]:
    """The replicates' squared distances (view, replicate), after refitting and before.

    Each replicate is projected along the face as far as its weights allow, then makes a few greedy
    moves toward other vertices. Stopping short of the optimum only makes the test conservative.
    The last view is the balanced sum of the others.
    """
    on_left = np.arange(len(means)) < n_left
    directions = _directions(means, weights, on_left)
    face = np.flatnonzero((weights > 0) & (weights < 1 - 1e-9))
    outside = np.flatnonzero(weights == 0)
    if len(outside) > N_NEIGHBOURS:
        lengths = np.square(views.joint(directions[outside])).sum(axis=1)
        outside = outside[np.argsort(lengths)[:N_NEIGHBOURS]]
    moves = directions[np.r_[face, outside]]
    before = views.sizes(noise)
    if not len(moves):
        return before, before
    gram = views.with_sum([moves[:, v] @ moves[:, v].T for v in views.slices])
    pull = -views.with_sum([moves[:, v].astype(noise.dtype) @ noise[:, v].T for v in views.slices])
    after, f = before.copy(), len(face)
    if f:
        inverse = np.linalg.pinv(gram[:, :f, :f], rcond=1e-7, hermitian=True)
        steps = inverse @ pull[:, :f]
        change = _weight_response_matrix(weights[face], on_left[face]) @ steps
        reach = 1 / np.maximum((-change / weights[face, None]).max(axis=1), 1)
        after -= (2 - reach) * reach * (steps * pull[:, :f]).sum(axis=1)
        pull = pull[:, f:] - gram[:, f:, :f] @ steps
        gram = gram[:, f:, f:] - gram[:, f:, :f] @ inverse @ gram[:, :f, f:]
    if len(outside):
        after -= _greedy_gain(gram, pull)
    # What is left of a fully absorbed replicate is rounding, which must not count as evidence.
    return np.where(after > 1e-5 * before, after, 0), before


def noisier_mixture(points: Array, weights: Array, n_left: int, variances: Array) -> Array | None:
    """Weights under which the gap is smaller for its noise, if these are clearly noisier.

    The nearest mixture need not be the most plausible: a small true vertex can lie further from
    the data than a large wrong one. `variances` are those of the vertices' embeddings.
    """
    on_left = np.arange(len(points)) < n_left
    shares = np.array([0.25, 0.5, 0.75, 1])[:, None]
    moved = weights
    for _ in range(4):
        gap = np.where(on_left, moved, -moved) @ points
        moves = _directions(points, moved, on_left)
        squares = gap @ gap + shares * (2 * moves @ gap + shares * np.square(moves).sum(axis=1))
        parts = np.square(moved) * variances
        side = np.where(on_left, parts[on_left].sum(), parts[~on_left].sum())
        own = (2 * (1 - shares) * moved + shares) * shares * variances
        ratios = squares / (parts.sum() + ((1 - shares) ** 2 - 1) * side + own)
        if ratios.min() >= 0.95 * (gap @ gap) / parts.sum():
            break
        step, vertex = np.unravel_index(ratios.argmin(), ratios.shape)
        moved = np.where(on_left == on_left[vertex], (1 - shares[step]) * moved, moved)
        moved[vertex] += shares[step, 0]
    return moved if moved**2 @ variances > NOISIER * (weights**2 @ variances) else None


def _greedy_gain(gram: Array, pull: Array) -> Array:
    # gram is (view, move, move) and pull is (view, move, replicate); steps add up to at most 1.
    lengths = np.maximum(np.einsum("vjj->vj", gram), 1e-30)[:, :, None]
    gain: Array = np.zeros_like(pull[:, :1])
    room = gain + 1
    for moves_left in reversed(range(min(N_MOVES, gram.shape[1]))):
        steps = np.minimum(np.maximum(pull, 0) / lengths, room)
        gains = steps * (2 * pull - steps * lengths)
        best = gains.max(axis=1, keepdims=True)
        gain = gain + best
        if moves_left:
            chosen = gains == best
            steps *= chosen / chosen.sum(axis=1, keepdims=True)
            room, pull = room - steps.sum(axis=1, keepdims=True), pull - gram @ steps
    total: Array = gain[:, 0]
    return total


def _directions(points: Array, weights: Array, on_left: Array) -> Array:
    # How the gap changes when a side's mixture moves all the way to each of its vertices.
    centres = [weights[side] @ points[side] for side in (on_left, ~on_left)]
    moves: Array = np.where(on_left[:, None], points - centres[0], centres[1] - points)
    return moves


def _weight_response_matrix(weights: Array, on_left: Array) -> Array:
    # A step toward one vertex takes weight from all vertices on its side, in proportion.
    matrix: Array = np.eye(len(weights)) - weights[:, None] * (on_left[:, None] == on_left)
    return matrix


def _weight_response(directions: Array, weights: Array, on_left: Array) -> Array:
    response: Array = _weight_response_matrix(weights, on_left) @ np.linalg.pinv(directions.T, 1e-9)
    return response
