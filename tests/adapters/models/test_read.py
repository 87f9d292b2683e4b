import dask.array as da
import numpy as np
import pandas as pd
import psutil
import pytest
import xarray as xr

from pymc_credal.adapters import chunks
from pymc_credal.adapters.models.influence import HELD_OUT
from pymc_credal.adapters.models.read import read_models
from pymc_credal.errors import InputError, TooSmallError

PP = "posterior_predictive"


def read(fits, **options):
    with read_models(fits, random_seed=1, **options) as result:
        return result


def edit(fit, **changes):
    """A fit with groups replaced by a function of them, or dropped for None."""
    groups = {name: node.to_dataset() for name, node in fit.children.items()}
    for name, change in changes.items():
        groups[name] = change and change(groups.get(name))
    return xr.DataTree.from_dict({name: g for name, g in groups.items() if g is not None})


def assert_same(first, second):
    np.testing.assert_array_equal(first.data.observed, second.data.observed)
    for draws in first.data.draws:
        np.testing.assert_array_equal(draws, second.data.draws[0])
    assert not first.warnings


@pytest.fixture
def fit(load_fit):
    return load_fit("mcycle_linear")


@pytest.fixture
def order():
    return np.random.default_rng(0).permutation(133)


@pytest.fixture
def bare(fit):
    return fit[PP]["accel"].to_numpy().reshape(400, 133), fit["observed_data"]["accel"].to_numpy()


class TestFits:
    def test_every_stored_fit_is_read_with_no_argument(self, fit_path):
        shapes = {}
        for path in fit_path("odd_nutpie").parent.glob("*.nc"):
            result = read(path)
            shapes[result.models[0]] = result.data.draws[0].shape
            assert result.data.observed.shape == result.data.draws[0].shape[1:]
            assert result.data.influences[0].n_parameters > 0
            assert not result.warnings
        assert len(shapes) == 22
        assert shapes["odd_imputed"] == (400, 116, 1)
        assert shapes["odd_two_observed"] == (400, 50, 2)
        assert shapes["odd_mvnormal"] == (400, 100, 2)
        assert shapes["odd_unnamed_dims"] == shapes["sleepstudy_bambi"] == (400, 180, 1)

    def test_draws_are_a_view_and_the_fit_is_unchanged(self, fit, bare):
        before = fit.copy(deep=True)
        result = read(fit, given="times")
        assert np.shares_memory(result.data.draws[0], fit[PP]["accel"].data)
        np.testing.assert_array_equal(result.data.draws[0][..., 0], bare[0])
        np.testing.assert_array_equal(result.data.observed[:, 0], bare[1])
        xr.testing.assert_identical(fit, before)

    def test_layout_does_not_change_the_result(self, fit, order):
        clean = read(fit, loo=True)
        for change in [
            lambda d: d.rename(obs="accel_dim_0"),
            lambda d: d.drop_vars("obs"),
            lambda d: d.transpose("obs", "draw", "chain"),
            lambda d: d.stack(sample=("chain", "draw")),
            lambda d: d.isel(obs=order),
            lambda d: d.expand_dims(one=1),
        ]:
            for group in (PP, "log_likelihood"):
                result = read(edit(fit, **{group: change}), loo=True)
                assert_same(result, clean)
                np.testing.assert_allclose(
                    result.data.influences[0].weights, clean.data.influences[0].weights
                )

    def test_stan_names_are_paired_on_request(self, fit):
        stan = edit(
            fit,
            posterior_predictive=lambda d: d.rename(accel="y_rep", obs="y_rep_dim_0"),
            log_likelihood=lambda d: d.rename(accel="log_lik", obs="log_lik_dim_0"),
            observed_data=lambda d: d.rename(obs="accel_dim_0"),
        )
        for names in (None, "accel", "y_rep", {"acel": "y_rep"}):
            with pytest.raises(InputError, match=r"y_rep; observed_data has: accel"):
                read(stan, var_names=names)
        both = read([stan, fit], var_names={"accel": "y_rep"}, loo=True, given="times")
        assert_same(both, read(fit, loo=True))

    def test_models_may_differ_in_names_order_and_draws(self, fit, order):
        other = fit.isel(obs=order).map_over_datasets(
            lambda d: d.rename({k: v for k, v in {"accel": "y", "obs": "row"}.items() if k in d})
        )
        result = read({"a": fit, "b": other, "c": fit.isel(draw=slice(0, None, 4))}, given="times")
        np.testing.assert_array_equal(result.data.draws[1], result.data.draws[0])
        np.testing.assert_array_equal(result.data.draws[2], result.data.draws[0][::4])

    def test_an_extra_sample_dimension_is_named(self, fit):
        wide = edit(fit, posterior_predictive=lambda d: d.expand_dims(rep=3))
        with pytest.raises(InputError, match="sample_dims"):
            read(wide)
        result = read([wide, fit], sample_dims=["chain", "draw", "rep"], loo=True)
        assert [len(draws) for draws in result.data.draws] == [1200, 400]
        np.testing.assert_allclose(
            3 * result.data.influences[0].weights[::3], result.data.influences[1].weights, 1e-6
        )
        with pytest.raises(InputError, match="sample_dims"):
            read(fit, sample_dims=["chain", "draw", "typo"])

    def test_other_data_or_labels_are_refused(self, fit):
        with pytest.raises(InputError, match="same data"):
            read([fit, edit(fit, observed_data=lambda d: d + 1)])
        with pytest.raises(InputError, match="same data"):
            read([fit, fit.isel(obs=slice(100))])
        with pytest.raises(InputError, match="lacks 0"):
            read(edit(fit, posterior_predictive=lambda d: d.assign_coords(obs=d.obs + 1)))
        with pytest.raises(InputError, match="same observations"):
            read(edit(fit, posterior_predictive=lambda d: d.isel(obs=0, drop=True)))

    def test_two_variables_are_joint_only_on_shared_observations(self, load_fit):
        fit = load_fit("odd_two_observed")
        result = read(fit)
        assert result.outcomes == ("speed", "dist")
        np.testing.assert_array_equal(result.data.draws[0][:200, :, 1], fit[PP]["dist"][0])
        assert read(fit, var_names="~speed").outcomes == ("dist",)

        def apart(d):
            return xr.Dataset({"speed": d.speed, "dist": d.dist.rename(obs="other")})

        with pytest.raises(InputError, match=r"speed \(obs: 50\), dist \(other: 50\)"):
            read(edit(fit, posterior_predictive=apart, observed_data=apart))
        assert "dist" in read(edit(fit, posterior_predictive=lambda d: d[["speed"]])).warnings[0]

    def test_the_log_likelihood_or_an_argument_picks_the_observations(self, load_fit):
        fit = load_fit("odd_mvnormal")
        clean = read(fit)
        assert clean.outcomes == ("y[eruptions]", "y[waiting]")
        flipped = edit(fit, posterior_predictive=lambda d: d.isel(measure=[1, 0]).transpose())
        assert_same(read([fit, flipped]), clean)
        assert read(fit, obs_dims=["obs", "measure"]).observations[1] == "0, waiting"
        assert "obs_dims" in read(edit(fit, log_likelihood=None)).warnings[0]
        assert read(load_fit("odd_unnamed_dims"), obs_dims="y_dim_1").data.observed.shape == (
            18,
            10,
        )
        frame = fit["observed_data"]["y"].to_pandas()[["waiting", "eruptions"]]
        assert_same(read(fit, observed=frame), clean)

    def test_coords_choose_observations_outcomes_and_draws(self, load_fit):
        fit = load_fit("odd_mvnormal")
        result = read(fit, coords={"obs": slice(10, 19), "measure": "waiting", "chain": 1})
        expected = fit[PP]["y"].sel(obs=slice(10, 19), measure=["waiting"], chain=1)
        np.testing.assert_array_equal(result.data.draws[0], expected)
        for coords in ({"obs": [1, 500]}, {"typo": 1}):
            with pytest.raises(InputError, match="coords"):
                read(fit, coords=coords)

    def test_prior_groups_alone_are_enough(self, load_fit):
        fit = edit(load_fit("quine_negbin"), posterior=None, posterior_predictive=None)
        assert read(fit, group="prior_predictive").data.influences == (HELD_OUT,)
        with pytest.raises(InputError, match=r"pm\.sample_posterior_predictive"):
            read(fit)

    def test_draws_that_echo_the_data_are_refused(self, bare):
        with pytest.raises(InputError, match="equals the data"):
            read(np.tile(bare[1], (50, 1)), observed=bare[1])
        assert not read(np.ones((50, 9)), observed=np.ones(9)).warnings

    def test_overwritten_observed_data_get_a_warning(self, fit):
        changes = dict.fromkeys([PP, "observed_data"], lambda d: d.isel(obs=slice(50)))
        assert "held out" in read(edit(fit, **changes)).warnings[0]

    def test_tiny_inputs_give_the_minimum(self, fit):
        with pytest.raises(TooSmallError, match="at least 5"):
            read(fit.isel(obs=slice(3)))
        with pytest.raises(TooSmallError, match="at least 5"):
            read(fit.isel(obs=slice(0)))
        with pytest.raises(InputError, match="at least 20"):
            read(fit.isel(draw=slice(4)))


class TestObserved:
    def test_held_out_data_are_required_and_aligned(self, load_fit, fit_path):
        fit, frame = load_fit("penguins_flipper"), pd.read_csv(fit_path("penguins_heldout.csv"))
        with pytest.raises(InputError, match=r"114.*228"):
            read(fit, group="predictions")
        mass = frame.set_index("obs")["body_mass_g"].sample(frac=1, random_state=0)
        for observed in (
            frame["body_mass_g"],
            mass,
            {"mass": mass},
            mass.to_xarray(),
            mass.to_frame(),
        ):
            result = read(fit, group="predictions", observed=observed, given="flipper")
            np.testing.assert_array_equal(result.data.observed[:, 0], frame["body_mass_g"])
            np.testing.assert_array_equal(result.observations, frame["obs"])
            np.testing.assert_array_equal(
                result.data.covariates[0].values, frame["flipper_length_mm"]
            )
            assert result.data.influences == (HELD_OUT,)
        for index, message in ((mass.index + 1, "lacks"), (mass.index // 2, "do not match")):
            with pytest.raises(InputError, match=message):
                read(fit, group="predictions", observed=mass.set_axis(index))

    def test_the_stored_data_settle_how_a_shuffled_index_is_read(self, fit, bare, order):
        series = pd.Series(bare[1])
        for observed in (series.iloc[order], series.set_axis(order)):
            assert_same(read(fit, observed=observed), read(fit))

    def test_new_data_make_the_draws_whole(self, fit, bare):
        assert read(fit, observed=bare[1].astype("f4")).data.influences[0].n_parameters == 3
        assert read(fit, observed=bare[1] + 1).data.influences == (HELD_OUT,)
        shorter = edit(fit, posterior_predictive=lambda d: d.isel(obs=slice(50)))
        assert read(shorter, observed=bare[1][:50] + 1).data.influences == (HELD_OUT,)
        assert "order" in read(fit, observed=bare[1][::-1]).warnings[0]
        with pytest.raises(InputError, match="loo"):
            read(fit, observed=bare[1] + 1, loo=True)

    def test_bare_draws_are_read_by_the_documented_shape(self, fit, bare):
        draws, y = bare
        for fits in (draws, fit[PP]["accel"], fit[PP].to_dataset(), fit[PP], [draws, fit]):
            assert_same(read(fits, observed=y), read(fit))
        assert_same(read([draws, fit]), read(fit))
        assert read([draws, fit]).origins == ("bare", "stored")
        assert read(draws, observed=y).data.influences == (HELD_OUT,)
        pair = read(np.stack([draws, -draws], 2), observed=np.stack([y, -y], 1))
        assert pair.outcomes == ("y[0]", "y[1]")
        for wrong in (draws.T, draws.reshape(2, 200, 133), draws[0]):
            with pytest.raises(InputError, match=r"\(draw, observation"):
                read(wrong, observed=y)

    def test_missing_data_raise_or_are_counted(self, bare):
        draws, y = bare[0].copy(), np.ma.masked_array(bare[1], np.arange(133) == 7)
        x = pd.Series(np.arange(133), dtype="Int64").mask(lambda s: s == 9)
        draws[:, 9] = np.nan
        with pytest.raises(InputError, match="observations: 7"):
            read(draws, observed=y)
        result = read(draws, observed=y, given={"x": x}, nan_policy="omit")
        assert result.n_omitted == 2
        np.testing.assert_array_equal(result.data.draws[0][..., 0], np.delete(draws, [7, 9], 1))
        np.testing.assert_array_equal(result.data.covariates[0].values, result.observations)
        with pytest.raises(InputError, match="draw 0 of observation 9"):
            read(draws, observed=y, nan_policy="omit")

    def test_classes_get_the_same_codes_in_data_and_draws(self):
        codes = np.random.default_rng(0).integers(3, size=(31, 12))
        words = np.array(["b", "c", "a"])[codes]
        text = read(words[1:], observed=pd.Series(words[0]))
        assert (text.levels, text.data.n_levels) == ((("a", "b", "c"),), (3,))
        np.testing.assert_array_equal(text.data.draws[0][..., 0], (codes[1:] + 1) % 3)
        np.testing.assert_array_equal(text.data.observed[:, 0], (codes[0] + 1) % 3)
        coded = read(codes[1:], observed=pd.Categorical(words[0], ["b", "c", "a"]))
        np.testing.assert_array_equal(coded.data.observed[:, 0], codes[0])
        assert read(codes[1:] > 0, observed=codes[0] > 0).data.draws[0].dtype == bool
        with pytest.raises(InputError, match="not real numbers"):
            read(codes[1:], observed=words[0])
        with pytest.raises(InputError, match="codes from 0 to 2"):
            read(codes[1:] + 1, observed=pd.Categorical(words[0]))


class TestCovariates:
    def test_a_matrix_gives_one_covariate_for_each_column(self, load_fit):
        fit = load_fit("birthwt_logistic")
        age = read(fit, given="X").data.covariates[0]
        assert age.name == "X[age]" == read(fit, given="X[age]").data.covariates[0].name
        np.testing.assert_array_equal(age.values, fit["constant_data"]["X"][:, 0])

    def test_a_frame_keeps_each_columns_type(self, fit):
        rows = np.arange(133)
        frame = pd.DataFrame(
            {
                "text": np.where(rows % 2, "a", "b"),
                "flag": rows > 5,
                "kind": pd.Categorical.from_codes(rows % 2, ["z", "y", "unused"]),
                "when": pd.date_range("2020", periods=133, tz="UTC"),
            }
        )
        text, flag, kind, when = read(fit, given=frame).data.covariates
        assert (text.levels, flag.levels, kind.levels) == (
            ("a", "b"),
            ("False", "True"),
            ("z", "y"),
        )
        np.testing.assert_array_equal(text.values, 1 - rows % 2)
        np.testing.assert_array_equal(when.values, 86400 * rows)

    def test_imputed_rows_are_left_out_of_covariates(self, load_fit):
        fit = load_fit("odd_imputed")
        known = (fit["posterior"]["log_ozone"].std(["chain", "draw"]) < 1e-9).to_numpy()
        temp = fit["constant_data"]["temp"].to_numpy()
        for variant in (fit, edit(fit, posterior=None)):
            for given in ("temp", temp, temp[known]):
                result = read(variant, given=given, var_names="log_ozone")
                np.testing.assert_array_equal(result.data.covariates[0].values, temp[known])
                np.testing.assert_array_equal(result.observations, np.flatnonzero(known))

    def test_covariates_spread_over_a_table(self, load_fit):
        given = ["day", "y_dim_1"]
        day, subject = read(load_fit("odd_unnamed_dims"), given=given).data.covariates
        np.testing.assert_array_equal(day.values, np.repeat(np.arange(10), 18))
        np.testing.assert_array_equal(subject.values, np.tile(np.arange(18), 10))
        assert (day.levels, len(subject.levels)) == (None, 18)
        for values in (np.arange(18), subject.values, subject.values.reshape(10, 18)):
            (same,) = read(load_fit("odd_unnamed_dims"), given=values).data.covariates
            np.testing.assert_array_equal(same.values, subject.values)

    def test_a_shuffled_index_is_never_read_in_silence(self, fit, load_fit, order, bare):
        series = pd.Series(order, index=order, name="x")
        result = read(fit, given=series)
        np.testing.assert_array_equal(result.data.covariates[0].values, np.arange(133))
        assert "to_numpy" in result.warnings[0]
        assert not read(fit, given=series.rename_axis("obs")).warnings
        with pytest.raises(InputError, match="by label or by position"):
            read(load_fit("sleepstudy_bambi"), given=pd.Series(np.arange(180)).iloc[::-1])
        y = pd.Series(bare[1], index=order + 1000)
        result = read(bare[0], observed=y, given=series.set_axis(y.index).sort_index())
        np.testing.assert_array_equal(result.data.covariates[0].values, order)

    def test_unusable_covariates_are_refused(self, fit, bare):
        for options, message in [
            ({"given": "age"}, r'which has: times.*given={"age": values}'),
            ({"given": "accel"}, "is an outcome"),
            ({"given": {"y": bare[1]}}, "is an outcome"),
            ({"by": bare[1]}, "is an outcome"),
            ({"given": np.arange(132)}, "132"),
            ({"given": {"x": 1.0}}, "single value"),
            ({"given": ["times", "times"]}, "twice"),
            ({"by": np.ones((133, 2))}, "one label"),
            ({"by": ["a"] * 132 + [np.nan]}, "observations: 132"),
        ]:
            with pytest.raises(InputError, match=message):
                read(fit, **options)
        with pytest.raises(InputError, match="different values"):
            read([fit, edit(fit, constant_data=lambda d: d * 2)], given="times")

    def test_groups_come_from_any_model_and_can_be_subset(self, load_fit):
        fits = [load_fit("penguins_flipper"), load_fit("penguins_flipper_species")]
        result = read(fits, by="species_idx", given="flipper", loo=True)
        assert result.by.levels == ("0", "1", "2")
        rows = np.flatnonzero(result.by.values == 1)
        part = result.subset(rows)
        assert (part.by.levels, part.data.influences[1].pareto_k.shape) == (("1",), rows.shape)
        np.testing.assert_array_equal(part.data.draws[1], result.data.draws[1][:, rows])
        np.testing.assert_array_equal(
            part.data.influences[1].weights, result.data.influences[1].weights[:, rows]
        )
        with pytest.raises(TooSmallError):
            result.subset(rows[:2])


class TestInfluence:
    def test_loo_weights_are_inverse_likelihoods_of_the_whole_observation(self, load_fit):
        fit = load_fit("odd_two_observed")
        density = fit["log_likelihood"]["speed"] + fit["log_likelihood"]["dist"]
        plain = np.exp(-density.to_numpy().reshape(400, 50))
        weights = read(fit, loo=True).data.influences[0].weights
        assert np.abs(weights - plain / plain.sum(axis=0)).sum(axis=0).mean() < 0.02

    def test_loo_matches_draws_by_label(self, fit):
        thinned = fit.isel(draw=slice(1, None, 2))
        mixed = edit(fit, posterior_predictive=lambda d: thinned[PP].to_dataset())
        # The whole posterior's effective size sets the tails, so keep that the same.
        thinned = edit(thinned, posterior=lambda _: fit["posterior"].to_dataset())
        first, second = read([mixed, thinned], loo=True).data.influences
        np.testing.assert_allclose(first.weights, second.weights)
        with pytest.raises(InputError, match="which draws"):
            read(edit(mixed, **{PP: lambda d: d.assign_coords(draw=range(100))}), loo=True)
        with pytest.raises(InputError, match="NaN or infinite at the observations 3"):
            read(edit(fit, log_likelihood=lambda d: d.where(d.obs != 3)), loo=True)

    def test_an_unusable_log_likelihood_is_set_aside_with_a_note_unless_declined(self, fit):
        broken = edit(fit, log_likelihood=lambda d: d.where(d.obs != 3))
        assert read(broken).data.influences[0].weights is None
        assert "was not used" in read(broken).notes[0]
        assert not read(broken, loo=False).notes
        assert read(fit, loo=False).data.influences[0].weights is None

    def test_parameters_are_counted_and_deterministics_are_not(self, fit):
        def count(posterior):
            return read(edit(fit, posterior=posterior), loo=False).data.influences[0].n_parameters

        times = fit["constant_data"]["times"]
        noise = ("chain", "draw", "k"), np.random.default_rng(0).normal(size=(2, 200, 900))
        assert count(lambda d: d.assign(mu=d.intercept + d.slope * times)) == 3
        assert count(lambda d: d.assign(mu=np.tanh((d.intercept + d.slope * times) / 20))) == 3
        assert count(lambda d: d.assign(z=noise)) == 903
        assert count(None) == np.inf

    @pytest.mark.filterwarnings("ignore:Estimated shape parameter")
    @pytest.mark.parametrize("name", ["newcomb_normal", "sleepstudy_bambi"])
    def test_pareto_k_is_that_of_arviz_loo_on_autocorrelated_draws(self, load_fit, name):
        import arviz_stats

        fit = load_fit(name).map_over_datasets(lambda d: d.astype(float) if "draw" in d.dims else d)
        expected = arviz_stats.loo(fit, pointwise=True).pareto_k
        np.testing.assert_allclose(read(fit).data.influences[0].pareto_k, expected, atol=1e-6)


class TestLargeDraws:
    @pytest.mark.filterwarnings("ignore:The data type")  # Zarr, on text labels
    @pytest.mark.parametrize("store", ["dask", "fit.nc", "fit.zarr"])
    def test_lazy_draws_stay_lazy_and_equal(self, load_fit, store, tmp_path, monkeypatch):
        fit = load_fit("odd_mvnormal").map_over_datasets(xr.Dataset.drop_encoding)
        options = {"loo": True, "coords": {"obs": [*range(40), *range(45, 100)]}}
        clean = read(fit, **options)
        monkeypatch.setattr(chunks, "LAZY_BYTES", 1000)
        monkeypatch.setattr(chunks, "CHUNK_BYTES", 32_000)
        lazy = fit.chunk(draw=50) if store == "dask" else tmp_path / store
        if store == "fit.nc":
            fit.to_netcdf(lazy)
        elif store == "fit.zarr":
            fit.to_zarr(lazy, consolidated=False)
        with read_models(lazy, random_seed=1, **options) as result:
            (draws,) = result.data.draws
            assert isinstance(draws, da.Array)
            assert isinstance(result.data.influences[0].weights, da.Array)
            assert draws.chunks[0] == (400,)
            assert max(draws.chunks[1]) <= 15
            assert_same(result, clean)
            np.testing.assert_allclose(
                result.data.influences[0].weights, clean.data.influences[0].weights
            )
            lazily, eagerly = result.data.influences[0], clean.data.influences[0]
            np.testing.assert_allclose(lazily.pareto_k, eagerly.pareto_k)
            assert lazily.n_parameters == eagerly.n_parameters
        assert not [f for f in psutil.Process().open_files() if str(tmp_path) in f.path]


def test_a_model_draws_what_is_missing_and_leaves_the_fit_alone(load_fit, capsys):
    import pymc as pm

    fit = edit(
        load_fit("newcomb_normal"), **dict.fromkeys([PP, "log_likelihood", "prior_predictive"])
    )
    before, y = fit.copy(deep=True), fit["observed_data"]["passage"].to_numpy()

    def build(data, scale="sigma"):
        with pm.Model() as model:
            mu = pm.Normal("mu", pm.Data("centre", 1000.0))
            pm.Normal("passage", mu, pm.HalfNormal(scale), observed=data)
        return model

    model = build(y)
    first, second = read(fit, model=model, loo=True), read(fit, model=model)
    np.testing.assert_array_equal(first.data.draws[0], second.data.draws[0])
    assert first.data.draws[0].mean() == pytest.approx(y.mean(), abs=1)
    stored = read(load_fit("newcomb_normal"), loo=True)
    for computed in first, second:
        k = computed.data.influences[0].pareto_k
        np.testing.assert_allclose(k, stored.data.influences[0].pareto_k, atol=1e-4)
    prior = read(fit, model=model, group="prior_predictive")
    assert prior.data.draws[0].mean() == pytest.approx(1000, abs=1)
    xr.testing.assert_identical(fit, before)
    assert capsys.readouterr().out == ""
    for wrong, message in ((build(y + 1), "differs"), (build(y, "tau"), "tau")):
        with pytest.raises(InputError, match=message):
            read(fit, model=wrong)
