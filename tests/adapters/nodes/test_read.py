import numpy as np
import pymc as pm
import xarray as xr

import pymc_credal as pc


def test_an_empty_list_for_censored_marks_no_row():
    rng = np.random.default_rng(0)
    with pm.Model() as model:
        pm.Normal("y", pm.Normal("mu"), 1, observed=rng.normal(size=60))
    posterior = xr.Dataset({"mu": (("chain", "draw"), rng.normal(0, 0.1, (2, 100)))})
    options = {"model": model, "n_resamples": 99, "random_seed": 1}
    plain = pc.check_nodes(posterior, **options)
    assert pc.check_nodes(posterior, censored=[], **options).p_value == plain.p_value
