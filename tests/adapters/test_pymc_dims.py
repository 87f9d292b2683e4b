"""Models written with `pymc.dims` are read as the tensor models that they stand for."""

import numpy as np
import pymc as pm
import pymc.dims as pmd
import pytest
import xarray as xr
from pymc.dims.distributions import transforms

import pymc_credal as pc
from pymc_credal.adapters.detached import Detached
from pymc_credal.adapters.fitted_graph import _density
from pymc_credal.adapters.pymc_dims import as_tensor_model
from pymc_credal.adapters.pymc_models import ModelAdapter

QUICK = {"random_seed": 1, "progressbar": False, "n_resamples": 199}
COORDS = {"g": list("abcd"), "t": [10, 20, 30], "k": list("uv"), "obs": range(12)}
RNG = np.random.default_rng(0)
Y, TABLE, GROUP = RNG.normal(size=12), RNG.normal(size=(4, 3)), np.arange(12) % 4


def along(values, *dims):
    return pmd.as_xtensor(values, dims=dims)


def multilevel():
    group, x = pmd.Data("group", GROUP, dims="obs"), pmd.Data("x", Y**2, dims="obs")
    a = pmd.ZeroSumNormal("a", pmd.HalfNormal("tau"), core_dims="g")
    mu = pmd.Deterministic("mu", a.isel(g=group) + pmd.Normal("b") * x)
    pmd.Deterministic("again", a)
    pmd.Potential("penalty", -(a**2))
    pmd.StudentT("y", 4, mu, pmd.Gamma("s", 2, 1), observed=pmd.Data("seen", Y, dims="obs"))


def transposed():
    a, b = pmd.Normal("a", dims="t"), pmd.HalfStudentT("b", 3, 1, dims="g")
    c = pmd.Weibull("c", 2, b, dims=("g", "t"))
    pmd.Normal("y", a, c, observed=along(TABLE.T, "t", "g"), dims=("g", "t"))


def vectors():
    a = pmd.ZeroSumNormal("a", core_dims="g", dims=("g", "t"))
    b = pmd.ZeroSumNormal("b", core_dims=("g", "t"))
    p = pmd.Dirichlet("p", along(np.ones(2), "k"), core_dims="k", dims=("k", "g"))
    pmd.Categorical("z", p, core_dims="k", observed=along(GROUP[:4] % 2, "g"))
    pmd.MvNormal(
        "y",
        a + b,
        along(np.eye(3), "t", "u"),
        core_dims=("t", "u"),
        observed=along(TABLE, "g", "t"),
    )


def mixed():
    a = along(pm.Normal("a", 0, pmd.HalfCauchy("tau", 1).values, dims="g"), "g")
    b = pmd.Normal("b", a, pmd.Beta("s", 2, 2), dims=("t", "g"))
    with pytest.warns(pm.exceptions.ImputationWarning):
        pm.Normal("y", b.values.sum(0)[GROUP], observed=np.r_[np.nan, Y[1:]], dims="obs")


def censored():
    dist = pmd.Normal.dist(pmd.Normal("a", dims="t"), 1)
    seen = along(np.minimum(TABLE, 0.5), "g", "t")
    pmd.Censored("y", dist, upper=0.5, observed=seen, dims=("t", "g"))


def transformed():
    a = pmd.Normal("a", dims="g", default_transform=transforms.log_transform)
    pmd.Exponential("y", a + pmd.LogNormal("b"), observed=along(GROUP[:4] + 0.5, "g"))


def built(declare):
    with pm.Model(coords=COORDS) as model:
        declare()
    return model


@pytest.mark.parametrize("declare", [multilevel, transposed, vectors, mixed, censored, transformed])
def test_the_tensor_model_has_the_same_density_and_can_be_drawn_from(declare):
    model = built(declare)
    before = dict(model.named_vars), [rv.owner.inputs[:] for rv in model.basic_RVs]
    new = as_tensor_model(model)
    assert before == (dict(model.named_vars), [rv.owner.inputs for rv in model.basic_RVs])
    assert list(new.named_vars) == list(model.named_vars)
    assert new.coords == model.coords

    rng, shapes = np.random.default_rng(1), model.eval_rv_shapes()
    outputs = [model.logp(), *model.replace_rvs_by_values(model.free_RVs)]
    theirs = model.compile_fn(outputs, inputs=model.value_vars, mode="FAST_COMPILE")
    points = [
        {v.name: rng.normal(size=shapes[v.name]) for v in model.value_vars} for _ in range(12)
    ]
    density, *values = map(np.array, zip(*map(theirs, points), strict=True))
    draws = {}
    for rv, array in zip(model.free_RVs, values, strict=True):
        old, dims = (one.named_vars_to_dims.get(rv.name) for one in (model, new))
        is_same = not old or tuple(old) == tuple(dims)
        draws[rv.name] = array if is_same else array.transpose(0, *(1 + old.index(d) for d in dims))
    np.testing.assert_allclose(_density(ModelAdapter(new), draws), density, rtol=1e-6)

    for rv in new.basic_RVs:
        node = Detached(new, rv, rng)
        (found,) = node.function([node.repeated(2)])(draws)
        if dims := new.named_vars_to_dims.get(rv.name):
            assert found.shape == (12, 2, *(len(COORDS[dim]) for dim in dims))
        assert (found[:, 0] != found[:, 1]).any()


def test_laws_are_those_of_ordinary_models():
    kinds = {
        declare: type(as_tensor_model(built(declare))[name].owner.op).__name__
        for declare, name in [(transposed, "y"), (censored, "y"), (vectors, "a")]
    }
    assert list(kinds.values()) == ["NormalRV", "CensoredRV", "ZeroSumNormalRV"]


def test_an_ordinary_model_is_not_copied_and_the_users_model_is_sampled(monkeypatch):
    plain, model = built(lambda: pm.Normal("a")), built(transposed)
    assert as_tensor_model(plain) is plain
    monkeypatch.setattr(pm, "sample", lambda model: model)
    assert ModelAdapter.of(model).sample() is model


@pytest.mark.skipif(not hasattr(pmd, "CustomDist"), reason="since PyMC 6")
def test_a_custom_law_gets_a_way_out():
    def dist(mu, lengths):
        return pmd.Normal.dist(mu, 2, dim_lengths=lengths)

    with pytest.raises(pc.InputError, match="Write a with ordinary tensors"):
        as_tensor_model(built(lambda: pmd.CustomDist("a", pmd.Normal("m"), dist=dist, dims="t")))


def test_observed_core_dims_must_come_last():
    with pm.Model(coords=COORDS) as model:
        seen = along(TABLE - TABLE.mean(0), "g", "t")
        pmd.ZeroSumNormal("y", pmd.HalfNormal("s"), core_dims="g", dims=("g", "t"), observed=seen)
    with pytest.raises(pc.InputError, match='core dims of "y" last'):
        as_tensor_model(model)


@pytest.mark.parametrize("check", [pc.check_nodes, pc.check_model])
@pytest.mark.parametrize("noise", [1, 3])
def test_a_multilevel_model_is_checked_like_its_ordinary_twin(check, noise):
    rng, group = np.random.default_rng(0), np.arange(96) % 12
    y = rng.normal(size=12)[group] + noise * rng.normal(size=96)
    coords = {"g": list("abcdefghijkl"), "obs": np.arange(96) + 100}
    with pm.Model(coords=coords) as model:
        mu = pmd.Normal("a", 0, 1, dims="g").isel(g=pmd.Data("group", group, dims="obs"))
        pmd.Normal("y", mu, 1, observed=along(y, "obs"))
    with pm.Model(coords=coords) as twin:
        mu = pm.Normal("a", 0, 1, dims="g")[pm.Data("group", group, dims="obs")]
        pm.Normal("y", mu, 1, observed=y, dims="obs")
    a = np.bincount(group, y) / 9 + rng.normal(size=(2, 100, 12)) / 3
    fit = xr.DataTree.from_dict(
        {
            "posterior": xr.Dataset({"a": (("chain", "draw", "g"), a)}, {"g": coords["g"]}),
            "observed_data": xr.Dataset({"y": ("obs", y)}, {"obs": coords["obs"]}),
        }
    )
    ours, theirs = (check(fit, model=one, **QUICK) for one in (model, twin))
    assert bool(ours.reject) == (noise == 3)
    xr.testing.assert_allclose(ours.dataset, theirs.dataset)
