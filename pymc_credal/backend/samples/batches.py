"""Merge a chain's blocks into batches that are long enough for its autocorrelation."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from pymc_credal.backend.records import Array

BATCH_TO_MEMORY = 8  # batch means then miss an eighth of the variance, which is added back
MIN_BATCHES = 8


@dataclass(frozen=True)
class Memory:
    """How a sample's noise hangs together along its chains, in units of block positions."""

    reach: float  # batches of length b miss the share reach / b of the variance
    longest: int  # the longest batch that leaves enough batches

    @property
    def wanted(self) -> int:
        return min(max(round(BATCH_TO_MEMORY * self.reach), 1), self.longest)

    def inflation(self, length: int) -> float:
        """The factor that restores the standard error lost to batches of this length."""
        return float((1 - np.clip(self.reach / length, 0, 0.5)) ** -0.5)


def measure_memory(errors: Array, keys: Array) -> Memory:
    """Read the memory off centred (block, feature) sums with (block, 2) chain positions."""
    chains = [np.flatnonzero(keys[:, 0] == chain) for chain in np.unique(keys[:, 0])]
    length = max(map(len, chains))
    covariance = np.zeros(length + length % 2)
    for blocks in chains:
        lags = np.abs(np.subtract.outer(np.arange(len(blocks)), np.arange(len(blocks))))
        gram = errors[blocks] @ errors[blocks].T
        covariance += np.bincount(lags.ravel(), gram.ravel(), len(covariance))
    # Geyer's (1992) initial positive sequence: stop where a pair of lags is no longer positive.
    pairs = (covariance * np.where(np.arange(len(covariance)), 0.5, 1)).reshape(-1, 2).sum(axis=1)
    kept = covariance[: 2 * max(int(np.argmin(np.r_[pairs > 0, False])), 1)]
    spacing = max(float(np.ptp(keys[blocks, 1]) + 1) / len(blocks) for blocks in chains)
    reach = spacing * (np.arange(len(kept)) @ kept) / kept.sum() if kept.sum() > 0 else 0.0
    per_chain = -(-MIN_BATCHES // len(chains))
    return Memory(max(float(reach), 0.0), max(int(spacing * length) // per_chain, 1))


def slowest_mixing(errors: Array, slices: Sequence[slice]) -> slice:
    """The features whose (block, feature) sums are most alike from one block to the next."""
    starts = [part.start for part in slices]
    lagged = np.add.reduceat(np.einsum("bf,bf->f", errors[1:], errors[:-1]), starts)
    total = np.add.reduceat(np.einsum("bf,bf->f", errors, errors), starts)
    return slices[int(np.argmax(lagged / (total + 1e-12)))]


def merge(keys: Array, length: int) -> tuple[Array, Array]:
    """The batches' keys, and each block's batch."""
    merged, batch = np.unique(keys // [1, length], axis=0, return_inverse=True)
    return merged, batch.ravel()
