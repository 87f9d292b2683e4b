"""The variables of a result that run along ``estimate``."""

from collections.abc import Mapping
from typing import Any

import numpy as np

from pymc_credal.backend.records import Variables

NOT_OF_MEAN = "it is no parameter of the mean"
BOUNDS = ("estimate", "bound")
BY_FINDING = ("finding", "estimate")
#: Each one's dimensions and type.
LAYOUT: dict[str, tuple[tuple[str, ...], Any]] = {
    "estimate": (("estimate",), str),
    "estimate_mean": (("estimate",), float),
    "estimate_sd": (("estimate",), float),
    "estimate_posterior_interval": (BOUNDS, float),
    "estimate_robust_sd": (("estimate",), float),
    "estimate_robust_by": (("estimate",), str),
    "estimate_robust_interval": (BOUNDS, float),
    "estimate_robust_reason": ((), str),
    "estimate_mended": (BY_FINDING, float),
    "estimate_mended_error": (BY_FINDING, float),
    "estimate_mended_sd": (BY_FINDING, float),
    "estimate_mended_interval": ((*BY_FINDING, "bound"), float),
    "estimate_mended_reason": (BY_FINDING, str),
    "estimate_rival_interval": (("vertex", *BOUNDS), float),
    "estimate_interval": (BOUNDS, float),
    "estimate_influence": (("estimate", "observation"), np.float32),
    "estimate_most_influential": (("estimate",), str),
    "estimate_vertex": ((), str),
}


def estimate_variables(values: Mapping[str, Any], sizes: Mapping[Any, int]) -> Variables:
    """All of them, blank where `values` has none. `sizes` need not have the estimates' own."""
    sizes = {**sizes, "estimate": len(values.get("estimate", ())), "bound": 2}
    variables: Variables = {}
    for name, (dims, kind) in LAYOUT.items():
        value = np.asarray(values.get(name, "" if kind is str else np.nan), kind)
        variables[name] = dims, np.broadcast_to(value, [sizes[dim] for dim in dims]).copy()
    return variables
