import dask.array as da
import numpy as np
import psutil
import pytest
import xarray as xr
from numpy.testing import assert_array_equal

from pymc_credal import CredalSet
from pymc_credal.adapters import chunks
from pymc_credal.api.credal_set import as_vertices
from pymc_credal.errors import InputError


def vertices(fits, **options):
    return as_vertices(CredalSet.from_draws(fits, **options), "set")


def predictive(fit, **options):
    (sample,) = vertices(fit, group="posterior_predictive", **options).values()
    return sample


def schools():
    theta = np.arange(120.0).reshape(2, 20, 3)
    variables = {
        "mu": (("chain", "draw"), -theta[..., 0]),
        "theta": (("chain", "draw", "school"), theta),
    }
    return xr.Dataset(variables, {"school": ["A", "B", "C"], "town": ("school", [7, 8, 7])})


@pytest.mark.filterwarnings("ignore:.*R-hat")  # The draws merely count up.
def test_parameters_have_a_row_for_each_draw_and_a_column_for_each_scalar():
    sample = vertices({"a": schools()}, coords={"school": ["C", "A"]})["a"]
    assert sample.names == ("mu", "theta[C]", "theta[A]")
    assert sample.values[21].tolist() == [-63, 65, 63]
    assert vertices(schools(), var_names="^m", filter_vars="regex")["model"].names == ("mu",)


@pytest.mark.parametrize("stack", [{}, {"sample": ("chain", "draw")}])
def test_over_chains_each_vertex_keeps_its_chain(stack):
    found = vertices(schools().stack(stack), over="chain", var_names="mu")
    assert list(found) == ["chain 0", "chain 1"]
    assert_array_equal(found["chain 1"].values[:, 0], schools()["mu"][1])
    assert set(found["chain 1"].steps.chain) == {"1"}


@pytest.mark.filterwarnings("ignore:.*R-hat")  # The draws merely count up.
def test_several_fits_over_a_dimension_are_named_by_both():
    found = vertices({"a": schools(), "b": schools() + 1}, over="school", var_names="theta")
    assert list(found) == ["a/A", "a/B", "a/C", "b/A", "b/B", "b/C"]
    assert found["b/C"].values[:2].tolist() == [[3], [6]]


def test_over_a_coordinate_of_the_observations_groups_them():
    found = vertices(schools()["theta"], group="predictions", over="town")
    assert found["7"].values[:4, 0].tolist() == [0, 2, 3, 5]
    assert (set(found["7"].steps.size), set(found["8"].steps.size)) == ({2}, {1})


@pytest.mark.parametrize(
    ("name", "n_obs", "columns"),
    [
        ("newcomb_normal", 66, 1),
        ("pymc5_quine_negbin", 146, 1),
        ("odd_nutpie", 66, 1),
        ("sleepstudy_bambi", 180, 1),
        ("odd_imputed", 116, 1),
        ("odd_two_observed", 50, 2),
        ("odd_mvnormal", 100, 2),
        ("odd_unnamed_dims", 180, 1),
    ],
)
def test_a_replicate_data_set_is_one_step(load_fit, name, n_obs, columns):
    fit = load_fit(name)
    sample = predictive(fit)
    assert sample.values.shape == (400 * n_obs, columns)
    assert sample.steps.size.tolist() == [n_obs] * 400
    draws = fit["posterior_predictive"][sample.variables[0]].values
    assert_array_equal(sample.values[:, 0], draws.reshape(400 * n_obs, -1)[:, 0])


def test_vector_outcomes_survive_renamed_and_transposed_dimensions(load_fit):
    fit = load_fit("odd_mvnormal")
    expected = predictive(fit).values
    fit["posterior_predictive"] = fit["posterior_predictive"].dataset.rename(obs="i").transpose()
    assert_array_equal(predictive(fit).values, expected)
    assert predictive(fit, obs_dims=["i", "measure"]).values.shape == (80_000, 1)


def test_held_out_predictions_and_priors_are_read(load_fit):
    held_out = CredalSet.from_draws(load_fit("penguins_flipper"), group="predictions")
    assert held_out.sizes == {"model": 400 * 114}
    assert CredalSet.from_draws(load_fit("newcomb_normal"), group="prior").sizes == {"model": 200}


def test_an_extra_sample_dimension_stays_within_its_draw():
    draws = schools()["theta"].expand_dims(repeat=2)
    sample = predictive(draws, sample_dims=["repeat", "chain", "draw"])
    assert sample.values[:7, 0].tolist() == [0, 1, 2, 0, 1, 2, 3]
    assert sample.steps.size.tolist() == [6] * 40


def test_sample_dims_may_have_other_names():
    renamed = schools().rename(chain="walker", draw="step")
    steps = vertices(renamed, sample_dims=["walker", "step"])["model"].steps
    assert (steps.chain[20], steps.draw[21]) == ("1", 1)


def test_a_path_gives_the_same_draws_and_leaves_no_file_open(fit_path, load_fit, tmp_path):
    path = tmp_path / "copy.nc"
    path.write_bytes(fit_path("newcomb_normal").read_bytes())
    sample = vertices(path)["copy"]
    assert str(path) not in [file.path for file in psutil.Process().open_files()]
    assert_array_equal(sample.values, vertices(load_fit("newcomb_normal"))["model"].values)


def test_dask_backed_and_large_draws_on_disk_stay_lazy(fit_path, load_fit, monkeypatch):
    fit = load_fit("odd_two_observed")
    expected = predictive(fit).values
    monkeypatch.setattr(chunks, "LAZY_BYTES", 1000)
    monkeypatch.setattr(chunks, "CHUNK_BYTES", 20_000)
    for lazy in (fit_path("odd_two_observed"), fit.chunk(draw=64)):
        values = predictive(lazy).values
        assert isinstance(values, da.Array)
        assert values.numblocks[0] > 2
        assert_array_equal(values, expected)


def test_fits_with_different_variables_list_the_shared_ones():
    with pytest.raises(InputError, match=r"theta are in only one.*var_names=\['mu'\]"):
        CredalSet.from_draws([schools(), schools()[["mu"]]])


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"over": "county"}, "which have: chain, draw, school, town"),
        ({"over": "school"}, "no dimension of mu"),
        ({"over": "draw"}, "leaves one draw"),
        ({"coords": {"school": "Z"}}, "which has: A, B, C"),
        ({"coords": {"county": 1}}, '"county" is no dimension'),
        ({"coords": {"draw": []}}, "0 points"),
        ({"var_names": "tau"}, "which has: mu, theta"),
        ({"obs_dims": "draw"}, "which has: school"),
        (
            {"group": "prior_predictive"},
            r"do not share their observations: mu\(\), theta\(school\)",
        ),
    ],
)
def test_bad_selections_list_the_choices(options, message):
    with pytest.raises(InputError, match=message):
        CredalSet.from_draws(schools(), **options)


def test_a_missing_group_gives_the_line_to_run():
    fit = xr.DataTree.from_dict({"posterior": schools()})
    with pytest.raises(InputError, match=r"has: posterior.*pm.sample_posterior_predictive"):
        predictive(fit)
