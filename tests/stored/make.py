"""How the stored results were made. Never remake a version's files: users hold their like."""

from pathlib import Path

import numpy as np
import pandas as pd
import pymc as pm
import xarray as xr

import pymc_credal as pc
from pymc_credal.results.schema import FORMAT_VERSION


def results():
    rng, few = np.random.default_rng(0), {"n_resamples": 99, "random_seed": 1}
    fit = Path(__file__).parents[1] / "fits" / "mcycle_linear.nc"
    yield "model_check", pc.check_model(fit, given="times", **few)

    sites = ["north"] * 40 + ["south"] * 40 + ["tiny"] * 2

    def frame(shift):
        return pd.DataFrame({"x": rng.normal(size=82) + shift, "site": sites})

    sample = frame(np.repeat([3, 0.5, 0], [40, 40, 2]))
    yield "by", pc.specification_test(sample, {"low": frame(0), "high": frame(1)}, by="site", **few)

    first = {"<b>": rng.normal(0, 1, 60), "a/b": rng.normal(1, 1, 60)}
    second = {"$x^$": rng.normal(0, 1, 60), "far": rng.normal(4, 1, 60)}
    yield "equality", pc.equality_test(first, second, **few)

    labels = rng.integers(3, size=200)
    members = rng.dirichlet(np.ones(3), (200, 1)) * 0.9 + rng.dirichlet(np.ones(3), (200, 2)) * 0.1
    yield "calibration", pc.calibration_test(members, labels, weights="adaptive", **few)

    groups, effects = np.arange(100) // 5, np.r_[6, rng.normal(size=19)]
    y = rng.normal(effects[groups])
    with pm.Model():
        pm.Normal("y", pm.Normal("u", shape=20)[groups], observed=y)
        draws = rng.normal(np.bincount(groups, y) / 6, 6**-0.5, (1, 100, 20))
        fit = xr.Dataset({"u": (("chain", "draw", "group"), draws)})
        yield "node_check", pc.check_nodes(fit, **few)


if __name__ == "__main__":
    for name, result in results():
        path = Path(__file__).with_name(f"v{FORMAT_VERSION}_{name}.nc")
        if not path.exists():
            result.to_netcdf(path)
