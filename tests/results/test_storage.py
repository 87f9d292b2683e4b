import sys
import warnings
from pathlib import Path

import arviz as az
import numpy as np
import pytest
import xarray as xr

import pymc_credal as pc
from pymc_credal.reporting import page

STORED = Path(__file__).parents[1] / "stored"


def assert_same(loaded, result):
    xr.testing.assert_identical(loaded.dataset, result.dataset)
    for name, variable in result.dataset.variables.items():
        assert loaded.dataset[name].dtype.kind == variable.dtype.kind
    assert repr(loaded) == repr(result)


@pytest.fixture(scope="module")
def awkward():
    """Markup, text beyond ASCII, empty text, NaN, inf, booleans, no replicates and a long seed."""
    rng = np.random.default_rng(0)
    members = {name: rng.normal(size=(50, 30)) for name in ("<b>", "a/b", "σ $x$")}
    options = {"kind": "regression", "weights": "adaptive", "random_seed": 2**63 - 1}
    dataset = pc.calibration_test(members, rng.normal(size=30), **options).dataset
    assert dataset.sizes["replicate"] == 0
    return pc.CredalResult(dataset.assign(pareto_k=("vertex", [np.inf, np.nan, 0.1])))


@pytest.fixture
def fit(fit_path):
    """A fit in the container of the installed ArviZ."""
    return az.from_netcdf(fit_path("newcomb_normal"))


def test_a_saved_result_comes_back_the_same(awkward, tmp_path):
    awkward.to_netcdf(tmp_path / "result.nc")
    loaded = pc.load_result(tmp_path / "result.nc")
    assert_same(loaded, awkward)
    loaded.to_netcdf(tmp_path / "result.nc")
    assert [path.name for path in tmp_path.iterdir()] == ["result.nc"]


def test_one_group_of_a_stack_can_be_saved(tmp_path):
    part = pc.load_result(STORED / "v1_by.nc").sel("north")
    part.to_netcdf(tmp_path / "part.nc")
    assert_same(pc.load_result(tmp_path / "part.nc"), part)


def test_an_attached_result_survives_arviz_netcdf(awkward, fit, tmp_path):
    attached = awkward.attach(fit)
    assert type(attached) is type(fit)
    assert not hasattr(fit, "credal")
    attached.to_netcdf(tmp_path / "fit.nc")
    assert_same(pc.load_result(tmp_path / "fit.nc"), awkward)
    reopened = az.from_netcdf(tmp_path / "fit.nc")
    assert_same(pc.load_result(reopened), awkward)
    assert pc.check_model(reopened, n_resamples=99, random_seed=1).reject


def test_an_attached_result_survives_zarr(awkward, tmp_path):
    attached = awkward.attach(xr.DataTree())
    if az.__version__.startswith("0."):  # It refuses Zarr 3, and points to this route.
        attached = awkward.attach(az.from_dict({"mu": np.zeros((1, 4))})).to_datatree()
    with warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Consolidated metadata")
        attached.to_zarr(tmp_path / "fit.zarr")
    assert_same(pc.load_result(tmp_path / "fit.zarr"), awkward)


def test_attaching_replaces_a_result_and_nothing_else(awkward, fit):
    other = pc.load_result(STORED / "v1_by.nc")
    first = awkward.attach(fit, group="check")
    assert_same(pc.load_result(other.attach(first, group="check"), group="check"), other)
    assert_same(pc.load_result(first, group="check"), awkward)
    with pytest.raises(pc.InputError, match="group= as one of: check"):
        pc.load_result(first)
    with pytest.raises(pc.InputError, match="already means something else"):
        awkward.attach(fit, group="posterior")


def test_a_failed_write_leaves_the_old_file_whole(awkward, tmp_path, monkeypatch):
    def fill_the_disk(descriptor):
        raise OSError(28, "No space left on device")

    awkward.to_netcdf(path := tmp_path / "result.nc")
    old = path.read_bytes()
    monkeypatch.setattr("os.fsync", fill_the_disk)
    with pytest.raises(pc.InputError, match="No space left"):
        awkward.to_netcdf(path)
    assert [file.read_bytes() for file in tmp_path.iterdir()] == [old]


@pytest.mark.parametrize("kind", ["fit", "fit with a result", "other data", "page", "read-only"])
def test_a_file_that_is_not_ours_to_replace_stays_whole(awkward, load_fit, kind, tmp_path):
    path, fit = tmp_path / "taken", load_fit("newcomb_normal")
    if kind == "page":
        path.write_text("<!doctype html><title>Thesis</title>")
    elif kind == "read-only":
        awkward.to_netcdf(path)
        path.chmod(0o444)
    else:
        contents = {"fit": fit, "fit with a result": awkward.attach(fit)}
        contents.get(kind, fit["posterior"].to_dataset()).to_netcdf(path)
    before = path.read_bytes()
    for write in awkward.to_netcdf, lambda path: pc.report(awkward, path):
        with pytest.raises(pc.InputError, match=r"is read-only|is no result or report"):
            write(path)
    assert path.read_bytes() == before


def test_an_empty_file_a_page_or_a_result_of_ours_is_replaced(awkward, tmp_path):
    (path := tmp_path / "out").touch()
    for old in (
        b"",
        page.HEAD.encode(),
        (Path(__file__).parents[1] / "stored/v1_by.nc").read_bytes(),
    ):
        path.write_bytes(old)
        awkward.to_netcdf(path)
        assert repr(pc.load_result(path)) == repr(awkward)


def test_a_damaged_result_gets_our_error(awkward, tmp_path):
    awkward.attach(xr.DataTree()).to_zarr(store := tmp_path / "fit.zarr", consolidated=False)
    (chunk,) = (p for p in store.glob("*/weights/c/**/*") if p.is_file())
    chunk.write_bytes(chunk.read_bytes()[:20])
    with pytest.raises(pc.InputError, match=r'"weights".*cannot be read'):
        pc.load_result(store)


def test_a_newer_format_asks_for_an_upgrade(awkward, tmp_path):
    pc.CredalResult(awkward.dataset.assign_attrs(format_version=99)).to_netcdf(tmp_path / "new.nc")
    with pytest.raises(pc.InputError, match=r"format version 99.*--upgrade"):
        pc.load_result(tmp_path / "new.nc")


@pytest.mark.parametrize(
    ("name", "reason"),
    [("newcomb_normal", "holds no result"), ("README.md", "cannot be read"), ("none", "no file")],
)
def test_other_files_are_refused(fit_path, name, reason):
    with pytest.raises(pc.InputError, match=reason):
        pc.load_result(fit_path(name))


@pytest.mark.parametrize(
    ("name", "headline"),
    [
        ("model_check", "Model check: rejected (p = 0.01,"),
        ("by", "Specification test by site: rejected in 1 of 2"),
        ("equality", "Equality test: rejected (p = 0.01,"),
        ("calibration", "Calibration test: rejected"),
    ],
)
def test_files_of_version_1_still_open(name, headline):
    result = pc.load_result(STORED / f"v1_{name}.nc")
    with xr.open_dataset(STORED / f"v1_{name}.nc") as stored:
        assert stored.attrs["format_version"] == 1
        assert repr(pc.CredalResult(stored.load())) == repr(result)
    assert repr(result).startswith(headline)
    assert pc.summary(result)["reject"].any()


@pytest.mark.parametrize("name", ["model_check", "by", "equality", "calibration"])
def test_files_of_version_2_hold_what_the_migration_gives_those_of_version_1(name):
    old, new = (pc.load_result(STORED / f"v{version}_{name}.nc") for version in (1, 2))
    assert repr(new).partition("(")[0] == repr(old).partition("(")[0]
    assert set(new.dataset.attrs) == set(old.dataset.attrs)
    assert new.dataset.attrs["remark_groups"] == old.dataset.attrs["remark_groups"]
    records = ["view_aspect", "view_context", "view_outcome", "source_name", "curve_class"]
    records += ["picture_ylabel", "picture_outcome"]
    for record in (record for record in records if record in new.dataset):
        ours, migrated = xr.align(new.dataset[record], old.dataset[record])
        assert ours.size > 0
        assert (ours == migrated).all()


@pytest.mark.parametrize(
    ("name", "finding", "plot"),
    [
        ("model_check", "1. Missed curve along times", pc.plot_witness),
        ("node_check", "u[0] lies", pc.plot_nodes),
    ],
)
def test_files_of_version_2_keep_their_findings_and_pictures(name, finding, plot):
    result = pc.load_result(STORED / f"v2_{name}.nc")
    assert finding in repr(result)
    assert "outside the band" in plot(result).viz["plot"].values[0].get_legend_handles_labels()[1]


@pytest.mark.skipif(sys.platform == "win32", reason="it has no limit on a file's size")
def test_a_disk_that_fills_leaves_an_error_and_no_file(tmp_path):
    import resource

    result = pc.specification_test([2] * 20, [[1] * 20], random_seed=1)
    before = resource.getrlimit(resource.RLIMIT_FSIZE)
    with pytest.raises(pc.InputError, match="cannot be written"):  # noqa: PT012
        resource.setrlimit(resource.RLIMIT_FSIZE, (20_000, before[1]))
        try:
            result.to_netcdf(tmp_path / "result.nc")
        finally:
            resource.setrlimit(resource.RLIMIT_FSIZE, before)
    assert not list(tmp_path.iterdir())


def test_a_name_that_no_file_can_hold_is_refused(tmp_path):
    result = pc.specification_test([2] * 20, {"a\0b": [1] * 20}, random_seed=1)
    with pytest.raises(pc.InputError, match=r"a\\x00b.*Rename"):
        result.to_netcdf(tmp_path / "result.nc")
