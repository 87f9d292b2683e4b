"""Where the vertices lie: a flat map of their hulls."""

import numpy as np

from pymc_credal.backend.alignment import align
from pymc_credal.backend.records import Array, Variables


def hull_map(means: Array, left: Array, right: Array) -> Variables:
    """Project (source, feature) on the gap between two hulls, and on the widest direction left."""
    aligned = align(means[left], means[right])
    nearest = np.stack([aligned.left @ means[left], aligned.right @ means[right]])
    centred, axes = means - means.mean(axis=0), []
    rest = centred
    if aligned.squared_distance > 1e-18:
        axes.append(aligned.gap / np.sqrt(aligned.squared_distance))
        rest = centred - np.outer(centred @ axes[0], axes[0])
    sizes, directions = np.linalg.svd(rest, full_matrices=False)[1:]
    axes += [*directions[sizes > 1e-9], *np.zeros((2, means.shape[1]))]
    basis = np.array(axes[:2]).T
    total = np.square(centred).sum()
    return {
        "map_position": (("source", "map_axis"), (means - nearest[1]) @ basis),
        "map_nearest": (("side", "map_axis"), (nearest - nearest[1]) @ basis),
        "map_share": ((), min(np.square(centred @ basis).sum() / total, 1) if total else 1.0),
    }
