import subprocess
import sys

import arviz
import numpy as np
import pytest
import xarray as xr

from pymc_credal.adapters.containers import named_fits
from pymc_credal.adapters.fits import is_fit, open_fit
from pymc_credal.adapters.selection import infer_sample_dims, select_vars
from pymc_credal.errors import InputError


def as_pymc_fit(groups):
    """In the container of the installed ArviZ."""
    if arviz.__version__.startswith("0."):
        return arviz.InferenceData(**groups)
    return xr.DataTree.from_dict(groups)


def test_every_container_gives_the_same_groups(load_fit, fit_path, tmp_path):
    tree = load_fit("odd_nutpie")
    tree.to_zarr(tmp_path / "fit.zarr", consolidated=False)
    native = as_pymc_fit({name: node.to_dataset() for name, node in tree.children.items()})
    for fit in (tree, native, fit_path("odd_nutpie"), str(tmp_path / "fit.zarr")):
        assert is_fit(fit)
        with open_fit(fit, "fit") as groups:
            assert "constant_data" not in groups  # nutpie leaves it empty
            xr.testing.assert_equal(groups["posterior"], tree["posterior"].to_dataset())


def test_changing_the_groups_leaves_the_fit_alone(load_fit):
    fit = as_pymc_fit({"posterior": load_fit("newcomb_normal")["posterior"].to_dataset()})
    with open_fit(fit, "fit") as groups:
        del groups["posterior"]["mu"]
    assert "mu" in fit["posterior"]


def test_what_is_not_a_fit_is_refused(tmp_path, fit_path):
    (tmp_path / "cut.nc").write_bytes(fit_path("odd_nutpie").read_bytes()[:3000])
    xr.Dataset({"x": 1}).to_netcdf(tmp_path / "plain.nc")
    for fit, message in [
        (tmp_path / "absent.nc", "no file"),
        (tmp_path / "cut.nc", "cannot be read"),
        (fit_path("penguins_heldout.csv"), "is CSV"),
        (tmp_path / "plain.nc", "no groups"),
        (tmp_path, "no Zarr store"),
        (3, "not a fit"),
    ]:
        with pytest.raises(InputError, match=message), open_fit(fit, "fit"):
            pass


def test_fits_get_distinct_names():
    tree = xr.DataTree()
    assert list(named_fits(tree, "fits")) == ["model"]
    assert list(named_fits(["a/x.nc", tree], "fits")) == ["x", "model_1"]
    assert list(named_fits(["a/x.nc", "b/x.nc"], "fits")) == ["x_0", "x_1"]
    for bad in ([], {1: tree, "1": tree}):
        with pytest.raises(InputError):
            named_fits(bad, "fits")


def test_sample_dims_follow_convention_attributes_and_the_user():
    array = xr.DataArray(np.zeros((3, 2, 4)), dims=("obs", "draw", "chain"))
    assert infer_sample_dims(array, None, "x") == ("chain", "draw")
    assert infer_sample_dims(array.stack(s=("chain", "draw")), None, "x") == ("s",)
    assert infer_sample_dims(array.isel(chain=0), None, "x") == ("draw",)
    assert infer_sample_dims(array.rename(obs="sample"), None, "x") == ("chain", "draw")
    assert infer_sample_dims(array, "obs", "x") == ("obs",)
    renamed = array.rename(chain="a", draw="b")
    assert infer_sample_dims(renamed.assign_attrs(sample_dims=["a", "b"]), None, "x") == ("a", "b")
    for stated in (None, "draw"):
        with pytest.raises(InputError, match="sample_dims"):
            infer_sample_dims(renamed, stated, "x")


def test_variables_are_selected_as_in_arviz():
    data = xr.Dataset(dict.fromkeys(["mu", "mu_raw", "sigma"], 0))
    assert select_vars(data, ["sigma", "mu"], None, "x") == ["sigma", "mu"]
    assert select_vars(data, "mu", "like", "x") == ["mu", "mu_raw"]
    assert select_vars(data, "~raw$", "regex", "x") == ["mu", "sigma"]
    for names, how in [("tau", None), ("~.", "regex"), ("(", "regex"), ("mu", "glob"), ([], None)]:
        with pytest.raises(InputError):
            select_vars(data, names, how, "x")


def test_importing_the_adapters_loads_no_heavy_library():
    code = (
        "import sys, pymc_credal.adapters.forecasts.read;"
        "assert not {'arviz', 'arviz_stats', 'pymc', 'dask', 'matplotlib'} & set(sys.modules)"
    )
    subprocess.run([sys.executable, "-c", code], check=True)
