"""The law of a mended score. With every channel at rest it is N(0, 1).

A *channel* is one number for each row: the score's mean, the log of its scale, its skew, the weight
of its tails, the log odds of an extra zero, or the tilt in favour of a range of values.
"""

from collections.abc import Mapping
from typing import Literal, TypeAlias

import numpy as np
from scipy.special import expit, log_expit, log_ndtr, ndtr

from pymc_credal.backend.records import Array
from pymc_credal.faults.scores import Range, Scores

Channel: TypeAlias = Literal["mean", "scale", "skew", "tails", "zeros"] | Range
Channels: TypeAlias = Mapping[Channel, Array]  # each (..., row)

FEW_ZEROS = -2.5  # the log odds of an extra zero, where its channel is at rest
FAR = 1e100  # stands for an infinite score, even under the heaviest tails
N_PROPOSALS = 8  # among which a tilt chooses


def log_likelihoods(scores: Scores, channels: Channels) -> Array:
    """(..., row), up to a constant for each row."""
    is_point = scores.lower == scores.upper
    if is_point.all():
        found = _log_density(scores.lower, channels)
    else:
        found = _log_chance(scores.lower, scores.upper + is_point, channels)
        if is_point.any():
            found = np.where(is_point, _log_density(scores.lower, channels), found)
    if tilts := _tilts(channels):
        # A range that no draw fell in may still hold the observation.
        least = 0.5 / scores.scale.count
        chances = (chance(key, channels).clip(least, 1 - least) for key in tilts)
        total = 1 + sum(p * np.expm1(t) for p, t in zip(chances, tilts.values(), strict=True))
        found = found + sum(key.inside * tilt for key, tilt in tilts.items())
        found = found - np.log(np.maximum(total, 1e-9))
    if "zeros" in channels:
        odds = channels["zeros"] + FEW_ZEROS
        found = found + log_expit(-odds)
        found = np.where(scores.values == 0, np.logaddexp(found, log_expit(odds)), found)
    return found


def chance(values: Range, channels: Channels) -> Array:
    """Of a range, before any tilt."""
    lower, upper = (normalised(end, channels)[0] for end in (values.lower, values.upper))
    return np.asarray(ndtr(upper) - ndtr(lower))


def normalised(scores: Array, channels: Channels) -> tuple[Array, Array]:
    """The standard normal values that scores stand for, and the log of that map's slope."""
    log_scale = np.clip(channels.get("scale", 0.0), -30, 30)
    u = (scores.clip(-FAR, FAR) - channels.get("mean", 0.0)) * np.exp(-log_scale)
    log_slope = -log_scale
    if "skew" in channels:  # Jones and Pewsey (2009), with the median kept in place
        lean, root = np.tanh(channels["skew"]), np.hypot(1, u)
        u, log_slope = u - lean * (root - 1), log_slope + np.log1p(-lean * u / root * (1 - 1e-12))
    if "tails" in channels:  # Johnson's (1949) S_U for heavy ones, and its inverse for light ones
        weight = np.sinh(channels["tails"].clip(-20, 20))
        root = np.sqrt(np.abs(weight)) + 1e-9
        v = root * u
        light = v.clip(-50, 50)
        u = np.where(weight >= 0, np.arcsinh(v), np.sinh(light)) / root
        log_slope = log_slope + np.log(np.where(weight >= 0, 1 / np.hypot(1, v), np.cosh(light)))
    return u.clip(-1e6, 1e6), np.asarray(log_slope)


def from_normal(normal: Array, channels: Channels) -> Array:
    """The inverse of `normalised`, but for the mean."""
    u = normal
    if "tails" in channels:
        weight = np.sinh(channels["tails"].clip(-20, 20))
        root = np.sqrt(np.abs(weight)) + 1e-9
        u = np.where(weight >= 0, np.sinh((root * u).clip(-50, 50)), np.arcsinh(root * u)) / root
    if "skew" in channels:
        lean = np.tanh(channels["skew"]) * (1 - 1e-9)
        u = (u - lean + lean * np.sqrt(np.square(u - lean) + 1 - lean**2)) / (1 - lean**2)
    return np.asarray(u * np.exp(channels.get("scale", 0.0)))


def draw_errors(channels: Channels, shape: tuple[int, int], rng: np.random.Generator) -> Array:
    """(data set, row) scores less their mean. An extra zero is NaN."""
    tilts = _tilts(channels)
    errors = from_normal(rng.standard_normal((N_PROPOSALS if tilts else 1, *shape)), channels)
    scores, favour = errors + channels["mean"], rng.gumbel(size=errors.shape)
    for key, tilt in tilts.items():
        favour += tilt * ((key.lower < scores) & (scores <= key.upper))
    chosen = np.take_along_axis(errors, favour.argmax(axis=0)[None], axis=0)[0]
    if "zeros" in channels:
        chosen[rng.random(shape) < expit(channels["zeros"] + FEW_ZEROS)] = np.nan
    return np.asarray(chosen)


def _tilts(channels: Channels) -> dict[Range, Array]:
    return {key: tilt.clip(-20, 20) for key, tilt in channels.items() if isinstance(key, Range)}


def _log_density(scores: Array, channels: Channels) -> Array:
    normal, log_slope = normalised(scores, channels)
    return np.asarray(log_slope - np.square(normal) / 2)


def _log_chance(lower: Array, upper: Array, channels: Channels) -> Array:
    low, high = normalised(lower, channels)[0], normalised(upper, channels)[0]
    is_above = low + high > 0  # where the mirror image keeps more digits
    near, far = log_ndtr(np.where(is_above, -low, high)), log_ndtr(np.where(is_above, -high, low))
    return np.asarray(near + np.log(-np.expm1(np.minimum(far - near, -1e-14))))
