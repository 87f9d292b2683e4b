"""How the rows of each sample hang together, as far as the rows themselves show it."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from pymc_credal.backend import serial
from pymc_credal.backend.copies import MAX_CELLS, copy_codes, fingerprints
from pymc_credal.backend.records import Array, Sample, Steps
from pymc_credal.backend.samples.batches import MIN_BATCHES
from pymc_credal.backend.samples.blocks import N_FINE_BLOCKS, is_plain
from pymc_credal.backend.samples.features import column_medians, median_above_zero
from pymc_credal.backend.samples.nulls import effective_count

MAX_COLUMNS = 256  # whose order is looked at
ONE_WAY = 0.9  # of a column's steps, if it is sorted within runs of ten rows or more
SHARED = 0.05  # of another sample's rows: values that it has too are atoms, and not copies
ADJACENT = 0.1  # of the rows, if copies follow one another
UNIT_CAP = 3  # times the median size


@dataclass(frozen=True)
class Dependence:
    """What was read into the samples, each given by its position."""

    chains: tuple[int, ...] = ()
    copied: tuple[int, ...] = ()
    cap: int | None = None  # the rows that a unit counts for at most


def read_dependence(
    samples: Sequence[Sample], independent: bool | None
) -> tuple[list[Sample], Dependence]:
    """Make plain rows a chain if their order shows dependence, or units if they are copies."""
    read = list(samples)
    plain = [] if independent else [at for at, sample in enumerate(samples) if is_plain(sample)]
    chains = plain
    if independent is None:
        found = serial.dependent([_order_features(samples[at]) for at in plain])
        chains = [at for at, is_chain in zip(plain, found, strict=True) if is_chain]
    copied, n_units = list[int](), 0
    for at in plain if independent is None else ():
        codes = _copies(samples, at)
        # Batches allow for a chain that repeats its last row, but not for scattered copies.
        if codes is not None and (at not in chains or np.mean(codes[1:] == codes[:-1]) < ADJACENT):
            read[at] = replace(samples[at], units=n_units + codes)
            copied, n_units = [*copied, at], n_units + codes.max() + 1
    chains = [at for at in chains if at not in copied]
    span = max((int(np.ptp(s.steps.draw)) for s in samples if s.steps is not None), default=0)
    for at in chains:
        read[at] = replace(samples[at], steps=_as_steps(len(samples[at]), f"rows {at}", span))
    return read, Dependence(tuple(chains), tuple(copied))


def cap_units(samples: Sequence[Sample]) -> tuple[list[Sample], int | None]:
    """Weigh giant units down, if a few of them would carry a sample's whole variance.

    One cap serves all samples, so that a mixture of capped vertices is still their mixture.
    """
    sizes = {at: np.bincount(s.units) for at, s in enumerate(samples) if s.units is not None}
    caps = [
        UNIT_CAP * int(np.median(own[own > 0]))
        for own in sizes.values()
        if effective_count(np.square(own, dtype=float)) < MIN_BATCHES
        and own.max() > UNIT_CAP * np.median(own[own > 0])
    ]
    if not caps:
        return list(samples), None
    capped = list(samples)
    for at, own in sizes.items():
        weights = np.minimum(min(caps) / own[samples[at].units], 1)
        capped[at] = replace(samples[at], weights=weights / weights.sum())
    return capped, min(caps)


def _order_features(sample: Sample) -> list[Array]:
    """Each column's location and spread, in each subsample. Sorted columns have none."""
    if len(sample) < serial.MIN_ROWS:
        return []
    some = slice(None, None, -(-sample.values.shape[1] // MAX_COLUMNS))
    features = []
    for rows in serial.subsamples(len(sample)):
        values = np.asarray(sample.values[rows, some], np.float64, order="F")
        rises = (values[1:] > values[:-1]).sum(axis=0)
        falls = (values[1:] < values[:-1]).sum(axis=0)
        n_steps = rises + falls
        if ((np.minimum(rises, falls) == 0) & (n_steps >= serial.MIN_BLOCKS)).any():
            return []  # Whatever goes with the sorted column would pass for a chain.
        values = values[:, np.maximum(rises, falls) < ONE_WAY * n_steps]
        if values.size:
            with np.errstate(all="ignore"):
                centred = values - column_medians(values)
                bounded = np.tanh(centred / 3 / median_above_zero(np.abs(centred)))
            bounded[np.isnan(bounded)] = 0  # `nan_to_num` would copy, and look for infinities too
            features.append(np.hstack([bounded, np.square(bounded)]))
    return features


def _as_steps(n_rows: int, chain: str, span: int) -> Steps:
    """Runs of rows as the draws of one chain, spread over the `span` of any real chains."""
    size = np.diff(np.linspace(0, n_rows, min(n_rows, N_FINE_BLOCKS) + 1).round().astype(int))
    draw = np.arange(len(size)) * max(span // len(size), 1)
    return Steps(np.full(len(size), chain), draw, size)


def _copies(samples: Sequence[Sample], at: int) -> Array | None:
    rows = samples[at].values
    if not isinstance(rows, np.ndarray) or (codes := copy_codes(rows)) is None:
        return None
    own, most = fingerprints(rows), MAX_CELLS // rows.shape[1]
    others = (np.asarray(one.values[:most]) for other, one in enumerate(samples) if other != at)
    is_shared = any(np.isin(fingerprints(other), own).mean() > SHARED for other in others)
    return None if is_shared else codes
