"""Freeze results of every kind, as a release saves them. Never remake one: users hold its like.

Run this with that release's ``pymc_credal`` first on the path. It fills the folder of the release's
format, with files as they were saved, but compressed: most of a small NetCDF file is padding.

| Files | Made by |
| --- | --- |
| ``format_1/``, ``v1_*.nc`` | the release of format 1, commit bc2a4eb |
| ``format_2/`` | the release of format 2, commit 5aca193 |
| ``v2_*.nc`` | commits between the two |
"""

import gzip
import tempfile
import warnings
from pathlib import Path

import numpy as np
import pandas as pd
import pymc as pm
import xarray as xr

import pymc_credal as pc

HERE = Path(__file__).parent
FEW = {"n_resamples": 99, "random_seed": 1, "progressbar": False}
N = 90
SITES = np.repeat(["north", "south", "tiny"], [50, 38, 2])


def samples(version, rng):
    def frame(shift=0):
        return pd.DataFrame({"x": rng.normal(size=N) + shift, "count": rng.poisson(2, N)})

    pair = {"low": frame(), "high": frame(1)}
    yield "specification", pc.specification_test(frame(3), pair, **FEW)
    inner = {"<b>": frame(0.5), "far": frame(5)}
    yield "inclusion", pc.inclusion_test(inner, pair, tolerance=0.05, **FEW)
    yield "equality", pc.equality_test(inner, pair, **FEW)
    yield "plausibility", pc.plausibility_test(inner, pair, method="split", **FEW)
    sample, vertex = (frame(shift).assign(site=SITES) for shift in (3 * (SITES == "north"), 0))
    yield "samples_by", pc.specification_test(sample, {"only": vertex}, by="site", **FEW)


def models(version, rng):
    x = np.tile(np.linspace(-2, 2, N // 2), 2)
    noise, draws = rng.normal(size=N), rng.normal(size=(200, N))
    given = {"x": x, "arm": np.tile(["a", "b", "$c$"], N // 3)}
    curved = noise + x**2 - 1
    yield "model_findings", pc.check_model(draws, observed=curved, given=given, **FEW)
    yield "model_pass", pc.check_model(draws, observed=noise, **FEW)
    rivals = {"few": rng.poisson(2, (200, N)), "many": rng.poisson(4, (200, N))}
    counts = rng.poisson(6, N) * (rng.random(N) < 0.6)
    yield "model_rivals", pc.check_model(rivals, observed=counts, given=given, **FEW)
    observed = np.where(SITES == "north", curved, noise)
    stacked = pc.check_model(draws, observed=observed, given={"x": x}, by={"site": SITES}, **FEW)
    yield "model_by", stacked
    yield "model_one_group", stacked.sel("north")
    if version > 1:
        times = np.exp(noise + 1)
        known = {"observed": times.clip(max=5), "censored": times > 5}
        yield "model_censored", pc.check_model(np.exp(draws), **known, **FEW)


def nodes(version, rng):
    if version == 1:
        return
    groups, effects = np.arange(60) // 5, np.r_[6, rng.normal(size=11)]
    y = rng.normal(effects[groups])
    with pm.Model():
        pm.Normal("y", pm.Normal("u", shape=12)[groups], observed=y)
        draws = rng.normal(np.bincount(groups, y) / 6, 6**-0.5, (1, 100, 12))
        yield "nodes", pc.check_nodes(xr.Dataset({"u": (("chain", "draw", "g"), draws)}), **FEW)


def forecasts(version, rng):
    def test(*data, **options):
        return pc.calibration_test(*data, **options, **FEW)

    labels, given = rng.integers(3, size=N), {"age": rng.uniform(20, 80, N)}
    members = rng.dirichlet(np.ones(3) / 2, (N, 1)) * 0.9 + rng.dirichlet(np.ones(3), (N, 2)) * 0.1
    yield "classes_constant", test(members, labels, given=given)
    yield "classes_adaptive", test(members, labels, weights="adaptive")
    outcomes = rng.normal(0, 2, N)
    draws = {"narrow": rng.normal(0, 0.7, (100, N)), "wide": rng.normal(0, 1, (100, N))}
    yield "regression", test(draws, outcomes, kind="regression", given=given)
    yield "regression_adaptive", test(draws, outcomes, kind="regression", weights="adaptive")
    if version > 1:
        yield "classes_by", test(members, labels, by={"site": SITES})
        yield "regression_units", test(draws, outcomes, kind="regression", unit=np.arange(N) // 2)
        bounds = {"lower": members.min(axis=1), "upper": members.max(axis=1)}
        yield "intervals", test(bounds, labels, kind="interval", weights="adaptive")
        levels = [0.1, 0.5, 0.9]
        quantiles = np.stack([np.quantile(one, levels, axis=0).T for one in draws.values()], axis=1)
        yield "quantiles", test(quantiles, outcomes, kind="quantile", levels=levels)


def attached(version, rng):
    draws, observed = rng.normal(size=(2, 50, 20)), rng.normal(2, 1, 20)
    groups = {
        "posterior_predictive": xr.Dataset({"y": (("chain", "draw", "row"), draws)}),
        "observed_data": xr.Dataset({"y": ("row", observed)}),
    }
    fit = xr.DataTree.from_dict(groups)
    yield "attached", pc.check_model(fit, **FEW).attach(fit)


def freeze(saved, path):
    with tempfile.TemporaryDirectory() as folder:
        saved.to_netcdf(plain := Path(folder) / "result.nc")
        path.write_bytes(gzip.compress(plain.read_bytes(), mtime=0))


if __name__ == "__main__":
    warnings.simplefilter("ignore", pc.CredalWarning)  # They are stored with the results.
    probe = pc.specification_test(np.arange(20), [np.arange(20)], **FEW)
    version = probe.dataset.attrs["format_version"]
    (folder := HERE / f"format_{version}").mkdir(exist_ok=True)
    for job in samples, models, nodes, forecasts, attached:
        for name, saved in job(version, np.random.default_rng(0)):
            if not (path := folder / f"{name}.nc.gz").exists():
                freeze(saved, path)
