"""Set aside vertices that lie far from every tested row.

They would widen every kernel, and a little weight on them can mimic heavier tails. Leaving them
out keeps the level: a sample with no row from a vertex is a sample from the rest of its mixture.
"""

from collections.abc import Sequence
from functools import partial

import numpy as np

from pymc_credal.backend import parallel
from pymc_credal.backend.options import Options
from pymc_credal.backend.records import Array, Sample
from pymc_credal.backend.samples.blocks import SLAB
from pymc_credal.backend.samples.features import column_medians, median_above_zero

N_PROBES = 64  # rows of each vertex
MARGIN = 2  # times the furthest tested row's distance, which understates that of a fresh one
REMOTE = 0.9  # the share of a vertex that must lie past the margin


def far_vertices(
    samples: Sequence[Sample], tested: Array, others: Array, options: Options
) -> Array:
    """Those of `others` that lie far outside the ball around the `tested` samples, if not all."""
    if len(others) < 2:
        return others[:0]
    rng, width = options.rng("probes"), samples[0].values.shape[1]
    rows = [rng.choice(len(s), min(len(s), N_PROBES), replace=False) for s in samples]
    probes = [p.astype(np.float64) for p in parallel.load_rows([s.values for s in samples], rows)]
    # Spread within the samples, which the distances between them cannot inflate.
    some = rng.permutation(len(samples))[:8]
    scale = median_above_zero(np.abs(np.vstack([np.diff(probes[i], axis=0) for i in some])))
    inside = np.vstack([probes[index] for index in tested])
    radii = partial(_radii, column_medians(inside), np.where(scale > 0, scale, np.inf))
    ordered = (np.sort(radii(probes[index])) for index in others)
    near_edges = np.array([one[int((1 - REMOTE) * len(one))] for one in ordered])
    # Weights can put most of a vertex's mass on a few near rows.
    near_edges[[samples[index].weights is not None for index in others]] = 0
    reach = radii(inside).max()
    if (near_edges > MARGIN * reach).any():
        step = int(np.clip(2**22 // width, 1, SLAB))
        slabs = [slab for i in tested for _, slab in parallel.cut([samples[i].values], 0, step)]
        reach = parallel.fold(partial(_reach, radii), slabs, max, None)
    far = near_edges > MARGIN * reach
    return others[:0] if far.all() else others[far]


def _radii(centre: Array, scale: Array, rows: Array) -> Array:
    with np.errstate(over="ignore"):  # an infinite radius is only very far
        radii: Array = np.linalg.norm((rows - centre) / scale, axis=1)
    return radii


def _reach(radii: partial[Array], rows: Array) -> float:
    return float(radii(rows).max())
