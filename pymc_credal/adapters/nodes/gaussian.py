"""Gaussian laws, whose values can be turned into independent residuals in closed form."""

from collections.abc import Callable
from functools import partial
from typing import Any, TypeAlias

import numpy as np

from pymc_credal.adapters.detached import Detached
from pymc_credal.backend.records import Array

#: From (draw, ...) values and parameters: the centres that leave independent residuals, and their
#: standard deviations. Equal centres must be exactly so, as rounding would follow the values.
Whiten: TypeAlias = Callable[..., tuple[Array, Array]]
MAX_QUANTITIES = 8  # elements of a vector that are different quantities, and not rows of data


def whitening(node: Detached) -> tuple[list[Any], Whiten] | None:
    """The parameters to evaluate, and what to do with them; None if the law is another."""
    op, owner = node.op, node.dist.owner
    match type(op).__name__:
        case "NormalRV":
            return list(op.dist_params(owner)), lambda x, mean, sd: (
                _aligned(mean, x.ndim),
                _aligned(sd, x.ndim),
            )
        case "MvNormalRV":
            seed = node.rng.integers(2**63)
            return list(op.dist_params(owner)), partial(_multivariate, seed=seed)
        case "ZeroSumNormalRV":
            return [owner.inputs[2]], lambda x, sd: _zero_sum(x, sd, op.ndim_supp, node.rng)
        case "AutoRegressiveRV":
            return list(owner.inputs[:2]), partial(_autoregressive, op=op)
    return None


def _aligned(parameter: Array, ndim: int) -> Array:
    """A (draw, ...) array with axes of length 1 inserted after the first."""
    return parameter.reshape(len(parameter), *[1] * (ndim - parameter.ndim), *parameter.shape[1:])


def _multivariate(x: Array, mean: Array, covariance: Array, seed: Any) -> tuple[Array, Array]:
    """Each element given those before it. Rows may be sorted by outcome, so they are shuffled."""
    size = x.shape[-1]
    order = (
        np.arange(size) if size <= MAX_QUANTITIES else np.random.default_rng(seed).permutation(size)
    )
    root = np.linalg.cholesky(_aligned(covariance, x.ndim + 1)[..., order[:, None], order])
    white = np.linalg.solve(root, (x - _aligned(mean, x.ndim))[..., order, None])[..., 0]
    sd, back = np.diagonal(root, axis1=-2, axis2=-1), np.argsort(order)
    return x - (white * sd)[..., back], sd[..., back]


def _zero_sum(x: Array, sd: Array, n_axes: int, rng: np.random.Generator) -> tuple[Array, Array]:
    """With random means put back, the elements are independent, and still have their labels."""
    noise = centred = rng.standard_normal(x.shape)
    for axis in range(-n_axes, 0):
        centred = centred - centred.mean(axis=axis, keepdims=True)
    sd = _aligned(sd, x.ndim)
    return sd * (centred - noise), sd


def _autoregressive(x: Array, rho: Array, sd: Array, op: Any) -> tuple[Array, Array]:
    """One-step predictions. The first values, which have a law of their own, get idle ones."""
    rho, first = _aligned(rho, x.ndim), int(op.constant_term)
    lagged = (rho[..., [first + lag]] * np.roll(x, lag + 1, -1) for lag in range(op.ar_order))
    return first * rho[..., :1] + sum(lagged), _aligned(sd[..., None], x.ndim)
