"""Whatever a release stored opens whole, and can be used like a new result."""

import gzip
from pathlib import Path

import numpy as np
import pytest
import xarray as xr
from matplotlib import pyplot

import pymc_credal as pc
from pymc_credal.reporting import page
from pymc_credal.results.words.verdict import verdict_lines

STORED = Path(__file__).parents[1] / "stored"
FILES = sorted(path.relative_to(STORED).as_posix() for path in STORED.rglob("*.nc*"))
#: Where the variables along ``panel`` have gone.
WITNESSES = {
    "witness": "picture_observed",
    "witness_variable": "picture_xlabel",
    "witness_label": "picture_ylabel",
    **{
        f"witness_{name}": f"picture_{name}"
        for name in ("at", "lower", "upper", "level", "outcome")
    },
}


@pytest.fixture(scope="module", params=FILES)
def path(request, tmp_path_factory):
    path = STORED / request.param
    if path.suffix != ".gz":
        return path
    unpacked = tmp_path_factory.mktemp("stored") / path.stem
    unpacked.write_bytes(gzip.decompress(path.read_bytes()))
    return unpacked


@pytest.fixture(scope="module")
def raw(path):
    """What the file holds, as read without this package."""
    return xr.load_dataset(path, group="credal" if path.stem == "attached" else None)


@pytest.fixture(scope="module")
def result(path):
    return pc.load_result(path)


def witness_labels(raw):
    return [f"{name} (witness)" for name in raw["panel"].values]


def parts_of(result):
    """Each group that was tested, or else the result itself."""
    dataset = result.dataset
    if not dataset["p_value"].dims:
        return [result]
    return [result.sel(label) for label in dataset[dataset.attrs["by"]].values[dataset["testable"]]]


def test_every_value_and_attribute_is_still_there(raw, result):
    for name, value in raw.attrs.items():
        assert name == "format_version" or result.dataset.attrs[name] == value
    for name, variable in raw.variables.items():
        if "panel" not in variable.dims:
            assert result.dataset[name].dims == variable.dims
            now = result.dataset[name]
            if "picture" in variable.dims:  # Witnesses follow, and may be longer.
                now = now[tuple(map(slice, variable.shape))]
            np.testing.assert_array_equal(now, variable)
        elif name not in ("panel", "witness_quantity", "observation_x", "observation_y"):
            now = result.dataset[WITNESSES[name]].sel(picture=witness_labels(raw))
            np.testing.assert_array_equal(now[tuple(map(slice, variable.shape))], variable)


def test_each_test_keeps_its_own_witnesses_and_their_observations(raw, result):
    for part in parts_of(result):
        new, old = part.dataset, raw
        if raw["p_value"].dims:
            label = new[by := raw.attrs["by"]].item()
            own = raw["observation_group"].values == label
            old = raw.sel({by: label}).isel(observation=own)
        if "witness" not in old:
            assert not np.any(new.get("picture_is_witness", False))
            continue
        old = old.dropna("panel", how="all", subset=["witness"])
        new = new.isel(picture=new["picture_is_witness"].values)
        assert new["picture_name"].values.tolist() == old["panel"].values.tolist()
        for axis in "xy":
            dots = new[f"picture_dot_{axis}"][:, : old.sizes["observation"]]
            np.testing.assert_array_equal(dots, old[f"observation_{axis}"])
        if "witness_quantity" in old:
            quantities = [label.partition(" of ")[0] for label in new["picture_ylabel"].values]
            assert quantities == old["witness_quantity"].values.tolist()


def test_it_prints_its_decision_and_its_findings(raw, result):
    assert raw.attrs["null"] in " ".join(verdict_lines(result.dataset, in_full=True))
    for part in parts_of(result):
        dataset, text = part.dataset, repr(part)
        decision = "rejected" if part.reject else "not rejected"
        assert f": {decision} (p = {float(part.p_value):.3g}" in text
        assert "nan" not in text.split()
        assert decision in part._repr_html_()
        if part.reject and dataset.sizes.get("finding"):
            assert f"1. {dataset['finding_text'].values[0]}" in text


def test_its_tables_hold_its_numbers(raw, result):
    np.testing.assert_array_equal(pc.summary(result)["p_value"], np.ravel(raw["p_value"]))
    views = raw["view_p_value"].values
    assert sorted(pc.summary(result, kind="view")["p_value"]) == sorted(views[~np.isnan(views)])
    assert set(pc.summary(result, kind="vertex").index.get_level_values("vertex")) == set(
        raw.get("tested_vertex", raw["vertex"]).values
    )
    assert len(pc.summary(result, kind="finding")) >= len(parts_of(result))


def test_its_page_has_every_plot_that_it_has_the_values_for(raw, result, tmp_path, monkeypatch):
    def draw_without_rendering(plot, shown, title):
        # Laying out and rendering take most of the time, and have tests of their own.
        assert plot(shown, backend="matplotlib").viz["plot"].size
        pyplot.close("all")
        return f"<figure>{plot.__name__}</figure>"

    monkeypatch.setattr(page, "_figure", draw_without_rendering)
    text = pc.report(result, tmp_path / "page.html").read_text("utf-8")
    expected = {
        "plot_witness": "witness" in raw,
        "plot_credal": "cdf_at" in raw,
        "plot_calibration": "curve" in raw,
        "plot_nodes": "node" in raw,
        "plot_null": raw.sizes["replicate"] > 0,
    }
    if "testable" in result.dataset and result.reject.ndim:  # One group has its first plot.
        first = "plot_calibration" if expected["plot_calibration"] else "plot_witness"
        expected = dict.fromkeys(expected, False) | {"plot_groups": True, first: True}
    for plot, is_drawn in expected.items():
        assert text.count(f"<figure>{plot}<") == is_drawn


@pytest.mark.slow
def test_it_and_its_groups_can_be_saved_again(result, tmp_path):
    for one in dict.fromkeys([result, parts_of(result)[0]]):
        one.to_netcdf(tmp_path / "again.nc")
        xr.testing.assert_identical(pc.load_result(tmp_path / "again.nc").dataset, one.dataset)
