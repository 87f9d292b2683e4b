"""Covariates that nobody named: where they are found, their names, and what is left out."""

from dataclasses import replace

import numpy as np
import pandas as pd
import pymc as pm
import pytest
import xarray as xr

import pymc_credal as pc
from benchmarks.evidence import faults, found, posteriors
from benchmarks.evidence.nodes import as_fit
from benchmarks.evidence.posteriors import with_intercept
from pymc_credal.adapters.derived import how_derived

QUICK = {"n_resamples": 99, "random_seed": 1}
N = 120
RNG = np.random.default_rng(0)
X, W, NOISE = RNG.normal(size=(3, N))
SITE = np.arange(N) % 3
BENT = X + W + 0.8 * np.square(W) + NOISE
BETA, SIGMA = posteriors.linear_posterior(with_intercept(X, W), BENT, RNG, 200)
FIT = posteriors.linear(with_intercept(X, W), BENT, RNG, 400)


def sources(result):
    return result.dataset["covariate_source"].to_series().to_dict()


def regression(line, **slopes):
    with pm.Model(coords={"term": ["dose", "age"]}) as model:
        pm.Normal("y", pm.Normal("a", 0, 9) + line(), pm.HalfNormal("s", 9), observed=BENT)
    return as_fit(a=BETA[:, 0], s=SIGMA[:, 0], **slopes), model


def by_data():
    slopes = pm.Normal("b", 0, 9, shape=2)
    return slopes[0] * pm.Data("dose", X) + slopes[1] * pm.Data("age", W)


def by_matrix():
    return np.c_[X, W] @ pm.Normal("b", 0, 9, dims="term")


def by_coefficients():
    return pm.Normal("dose", 0, 9) * X + pm.Normal("age", 0, 9) * W


@pytest.mark.parametrize(
    ("line", "source"), [(by_data, "model data"), (by_matrix, "graph"), (by_coefficients, "graph")]
)
def test_a_graphs_columns_are_named_as_the_user_would(line, source):
    fit, model = regression(line, b=BETA[:, 1:], dose=BETA[:, 1], age=BETA[:, 2])
    fit = fit[[rv.name for rv in model.free_RVs]]
    if line is by_matrix:
        fit = fit.rename(b_dim_0="term").assign_coords(term=["dose", "age"])
    for check in pc.check_model, pc.check_nodes:
        result = check(fit, model=model, **QUICK)
        assert result.dataset["likely_fault"].item().endswith("bend by age")
        assert sources(result) == {"dose": source, "age": source}


def test_the_model_in_context_is_used_only_if_it_is_the_fits_own():
    posterior, model = regression(by_data, b=BETA[:, 1:])
    fit = xr.DataTree.from_dict({"posterior": posterior})
    with model:
        assert "Checked along dose and age" in str(pc.check_model(fit, **QUICK))
        assert not sources(pc.check_model(fit, discover=False, **QUICK))
        assert not sources(pc.check_model(FIT.tree(), **QUICK))


def test_a_fit_alone_gives_the_columns_that_it_holds_and_says_why_not_the_others():
    columns = {"x": X, "w": W, "idle": RNG.normal(size=N), "gaps": np.where(X > 1, np.nan, W**2)}
    result = pc.check_model(found.stored(FIT, **columns).fit, **QUICK)
    assert sources(result) == {"x": "constant_data", "w": "constant_data"}
    assert result.dataset["likely_fault"] == "bend by w"
    reasons = result.dataset["unused_reason"].to_series()
    assert "does not show" in reasons["idle"]
    assert "missing" in reasons["gaps"]


@pytest.mark.parametrize("kind", found.DERIVED)
def test_a_column_made_from_the_outcome_is_never_used(kind):
    call = found.with_derived(kind, np.random.default_rng(0))
    result = pc.check_model(call.fit, **call.options, **QUICK)
    assert set(sources(result)) == {"x"}
    assert result.dataset.sizes["unused"]


def test_the_order_of_the_columns_does_not_move_the_verdict():
    fit = faults.regression("one of twenty", np.random.default_rng(0), size=2)
    backwards = fit.given(**dict(reversed(fit.options["given"].items())))
    for one in fit, backwards:
        assert (
            pc.check_model(found.stored(one).fit, **QUICK).dataset["likely_fault"] == "bend by x7"
        )


@pytest.mark.parametrize(
    ("name", "labels", "is_used"),
    [
        ("obs", pd.date_range("2020", periods=N), True),
        ("year", np.arange(N), True),
        ("obs", np.arange(N), False),
        ("obs", np.arange(0, 2 * N, 2), False),
    ],
)
def test_time_is_read_from_a_coordinate_and_never_from_an_index(name, labels, is_used):
    draws = xr.DataArray(RNG.normal(size=(200, N)), {name: labels}, ("draw", name))
    result = pc.check_model(draws, observed=draws[0].copy(data=np.sort(NOISE)), **QUICK)
    assert bool(result.reject) == is_used == (name in sources(result))


def test_an_outcome_of_zeros_alone_gives_no_floating_point_warning():
    with np.errstate(all="raise"):
        assert how_derived(X, np.zeros(N), []) == ""


def test_groups_keep_their_covariates_when_saved(tmp_path):
    tree = found.stored(replace(FIT, options={"given": {"x": X, "w": W}})).fit
    for discover in True, False:
        result = pc.check_model(tree, by=SITE, discover=discover, **QUICK)
        result.to_netcdf(path := tmp_path / f"{discover}.nc")
        assert ("Checked along x and w" in str(pc.load_result(path).sel(0))) == discover


def test_bambi_gives_the_variables_of_all_its_formulas():
    bambi = pytest.importorskip("bambi")
    data = pd.DataFrame({"x": X, "w": W, "y": BENT, "copy": np.exp(BENT)})
    model = bambi.Model(bambi.Formula("y ~ x", "sigma ~ w"), data)
    draws = {"Intercept": BETA[:, 0], "x": BETA[:, 1], "sigma_Intercept": np.log(SIGMA[:, 0])}
    fit = as_fit(**draws, sigma_w=BETA[:, 2] - BETA[:, 2].mean())
    fit = xr.DataTree.from_dict({"posterior": fit.assign_attrs(modeling_interface="bambi")})
    assert sources(pc.check_model(fit, model=model, **QUICK)) == {"x": "formula", "w": "formula"}
