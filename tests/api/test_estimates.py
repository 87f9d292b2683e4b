"""What a misfit does to the estimates, against sandwiches and refits that are worked out apart."""

import functools
import json
from pathlib import Path

import numpy as np
import pandas as pd
import pymc as pm
import pytest
import xarray as xr
from matplotlib import pyplot

import pymc_credal as pc
from benchmarks.evidence import credal, posteriors
from benchmarks.evidence.posteriors import with_intercept
from pymc_credal.cli import command
from pymc_credal.diagnostics.estimates import intervals
from pymc_credal.diagnostics.models import findings

QUICK = {"n_resamples": 199, "random_seed": 1, "progressbar": False}
DRAWS = ("chain", "draw")
N = 90
X, W, NOISE = np.random.default_rng(0).standard_normal((3, N))
CONFOUNDED = 0.7 * W + 0.7 * X


def packed(fit, names=("a", "b", "sigma")):
    """In two labelled chains, with a variable for each parameter."""
    groups = {"observed_data": xr.Dataset({"y": ("obs", fit.observed)})}
    labels = {"chain": [0, 1], "draw": np.arange(len(fit.draws) // 2)}
    columns = zip(names, fit.posterior.T, strict=False)
    groups["posterior"] = xr.Dataset({k: (DRAWS, v.reshape(2, -1)) for k, v in columns}, labels)
    for group, values in (
        ("posterior_predictive", fit.draws),
        ("log_likelihood", fit.log_likelihood),
    ):
        own = (*DRAWS, "obs"), values.reshape(2, -1, len(fit.observed))
        groups[group] = xr.Dataset({"y": own}, labels)
    return xr.DataTree.from_dict(groups)


def line(x, y, n_draws=2_000):
    return packed(posteriors.linear(with_intercept(x), y, np.random.default_rng(1), n_draws))


def changed(fit, **groups):
    own = {name: node.to_dataset() for name, node in fit.children.items()} | groups
    return xr.DataTree.from_dict({name: one for name, one in own.items() if one is not None})


def least_squares(y, *columns):
    """The coefficients, and how far each row pulls the first slope."""
    solver = np.linalg.pinv(design := with_intercept(*columns))
    return solver @ y, solver[1] * (y - design @ solver @ y)


def slope(result):
    return result.dataset.sel(estimate="b")


@functools.cache
def confounded():
    fit, given = line(CONFOUNDED, CONFOUNDED + W + NOISE), {"x": CONFOUNDED, "w": W}
    return fit, given, pc.check_model(fit, given=given, **QUICK)


@functools.cache
def fanned():
    fit = line(X, X + np.exp(X) * NOISE)
    return fit, pc.check_model(fit, given={"x": X}, **QUICK)


class TestWidths:
    def test_the_robust_sd_is_the_sandwich_and_each_influence_its_term(self):
        (fit, result), pulls = fanned(), least_squares(X + np.exp(X) * NOISE, X)[1]
        found = slope(result)
        assert found["estimate_sd"] == pytest.approx(fit.posterior["b"].std().item(), rel=1e-3)
        assert found["estimate_robust_sd"] == pytest.approx(np.linalg.norm(pulls), rel=0.12)
        assert found["estimate_robust_sd"] > 1.3 * found["estimate_sd"]
        assert np.corrcoef(found["estimate_influence"], pulls)[0, 1] > 0.98
        assert found["estimate_most_influential"] == str(np.abs(pulls).argmax())
        assert "that of b " in str(result)

    def test_a_true_model_keeps_its_intervals_and_says_so_only_if_asked(self):
        fit = line(X, X + NOISE)
        result = pc.check_model(fit, given={"x": X}, **QUICK)
        fitted, credal = (
            result.dataset[f"estimate_{k}interval"].values for k in ("posterior_", "")
        )
        assert (credal[:, 0] <= fitted[:, 0]).all()
        assert (fitted[:, 1] <= credal[:, 1]).all()
        assert (np.diff(credal) < 1.25 * np.diff(fitted)).all()
        assert "Estimates" not in str(result)
        assert "no interval widens much" in str(pc.check_model(fit, estimates="b", **QUICK))

    def test_groups_that_a_finding_names_are_summed(self):
        groups = np.arange(N) % 15
        x, y = X[groups], X[groups] + 1.5 * W[groups] + NOISE
        found = slope(pc.check_model(line(x, y), given={"site": groups.astype(str)}, **QUICK))
        sums = np.bincount(groups, least_squares(y, x)[1])
        assert found["estimate_robust_by"] == "site"
        assert found["estimate_robust_sd"] == pytest.approx(np.linalg.norm(sums), rel=0.15)

    def test_autocorrelation_widens_a_trend(self):
        time = np.arange(N)
        y = np.convolve(NOISE, 0.8 ** np.arange(30))[:N]
        found = slope(pc.check_model(line(time / N, y), given={"time": time}, **QUICK))
        assert found["estimate_robust_by"] == "time"
        assert found["estimate_robust_sd"] > 1.5 * found["estimate_sd"]

    def test_the_verdict_names_an_observation_that_outweighs_the_rest(self):
        y = NOISE + 25 * (np.arange(N) == X.argmax())
        result = pc.check_model(line(X, y), **QUICK)
        assert f"observation {X.argmax()} pulls it most" in str(result)
        assert result.dataset["estimate_interval"].sel(estimate="sigma", bound="lower") > 0

    def test_rows_that_are_not_checked_still_count(self):
        (fit, whole), rows = fanned(), np.flatnonzero(X < 0.5)
        part = pc.check_model(fit, coords={"obs": rows}, **QUICK)
        assert slope(part)["estimate_robust_sd"] == pytest.approx(
            slope(whole)["estimate_robust_sd"].item(), rel=0.03
        )

    def test_draws_are_paired_by_their_labels(self):
        fit, result = fanned()
        turned = fit.posterior.to_dataset().isel(chain=[1, 0], draw=slice(None, None, -1))
        other = pc.check_model(changed(fit, posterior=turned), given={"x": X}, **QUICK)
        xr.testing.assert_allclose(
            other.dataset["estimate_interval"], result.dataset["estimate_interval"]
        )


class TestMoves:
    def test_a_confounder_moves_the_slope_to_that_of_the_refit(self):
        result = confounded()[2]
        found, refit = slope(result), least_squares(CONFOUNDED + W + NOISE, CONFOUNDED, W)[0][1]
        assert abs(found["estimate_mean"] - refit) > 4 * found["estimate_sd"]
        assert found["estimate_mended"][0] == pytest.approx(refit, abs=0.06)
        assert 0 < found["estimate_mended_error"][0] < 0.06
        low, high = found["estimate_interval"]
        assert low < refit - 2 * found["estimate_sd"] < found["estimate_mean"] < high
        assert "mending 1 moves b from " in str(result)

    def test_a_curved_quantity_is_not_moved_along_a_line(self):
        fit, given, _ = confounded()
        wanted = {"gap": np.square(fit.posterior["b"] - 1.7)}
        found = pc.check_model(fit, given=given, estimates=wanted, **QUICK).dataset
        assert np.isnan(found["estimate_mended"].item(0))

    def test_a_scale_gets_no_move(self):
        found = confounded()[2].dataset.sel(estimate="sigma")
        assert np.isnan(found["estimate_mended"][0])
        assert "no parameter of the mean" in found["estimate_mended_reason"].item(0)

    def test_the_models_own_covariate_need_not_be_known(self):
        fit, _, known = confounded()
        found = slope(pc.check_model(fit, given={"w": W}, **QUICK))
        assert found["estimate_mended"][0] == pytest.approx(
            slope(known)["estimate_mended"].item(0), abs=0.15
        )

    @pytest.mark.parametrize(
        ("family", "size", "n"),
        [("Poisson", 0.7, 100), ("logistic", 2.5, 200), ("Student", 1.2, 100)],
    )
    def test_other_families_move_as_their_refits_do(self, family, size, n):
        study = credal.missed_term(family, "covariate", size, n, np.random.default_rng(0))
        found, (refit, sd) = credal.check(study, 1).isel(estimate=1, finding=0), study.refit
        move, error = abs(found["estimate_mean"] - refit), found["estimate_mended_error"]
        assert move > 2.5 * sd
        assert abs(found["estimate_mended"] - refit) < min(3 * error + 0.2 * sd, move / 5)

    def test_a_mend_of_the_effects_moves_a_slope_between_groups(self):
        study = credal.missed_in_groups(True, 1.5, np.random.default_rng(0))
        dataset = credal.check(study, 1)
        assert dataset["finding"].item(0) == "u: trend by w"
        assert dataset["estimate"].values.tolist() == ["theta[0]", "theta[1]", "sigma", "tau"]
        mended, (refit, sd) = dataset["estimate_mended"].values[0], study.refit
        assert abs(dataset["estimate_mean"][1] - refit) > 2 * sd > 2 * abs(mended[1] - refit)
        assert np.isnan(mended[2:]).all()

    def test_the_verdict_says_when_nothing_moves(self):
        treated, w = np.arange(N) % 2, np.repeat(W[: N // 2], 2)
        given = {"treated": treated, "w": w}
        result = pc.check_model(line(treated, treated + w + NOISE), given=given, **QUICK)
        assert "moves no parameter of the mean by more than 0.5 sd; no interval widens" in str(
            result
        )

    def test_the_interval_holds_two_mends_made_at_once(self):
        other = np.random.default_rng(2).standard_normal(N)
        x = (X + W + other) / 2
        y, given = x + W + other + NOISE / 2, {"x": x, "w": W, "other": other}
        found = slope(pc.check_model(line(x, y), given=given, **QUICK))
        both = least_squares(y, x, W, other)[0][1]
        assert found["estimate_interval"][0] < both < found["estimate_mended_interval"].min()

    def test_too_few_draws_give_no_number(self):
        w = X + 0.3 * W
        result = pc.check_model(line(X, 12 * w + NOISE / 2, 100), given={"w": w, "x": X}, **QUICK)
        assert result.reject
        assert slope(result)["estimate_mended"].isnull().all()
        assert "cannot be told" in str(result)

    def test_a_coefficient_that_its_prior_holds_is_not_said_to_stay(self):
        rng, y = np.random.default_rng(1), X + NOISE
        theta = rng.normal([y.mean(), X @ y * 1e-4], [1.4 / N**0.5, 0.01], (2_000, 2))
        fit = posteriors.normal_fit(y, theta @ with_intercept(X).T, 1.4, theta, rng)
        found = slope(pc.check_model(packed(fit), given={"x": X}, **QUICK))
        assert "a prior holds it back" in found["estimate_mended_reason"].item(0)

    def test_a_mend_that_was_fitted_to_a_sample_is_refitted_to_all_rows(self, monkeypatch):
        kind, high = np.digitize(W, [-0.5, 0.5]), CONFOUNDED > 0
        y, given = high + 2 * kind + NOISE, {"high": high, "kind": kind.astype(str)}
        monkeypatch.setattr(findings, "MAX_MEASURED", 60)
        found = slope(pc.check_model(line(high, y), given=given, **QUICK))
        refit = least_squares(y, high, kind == 1, kind == 2)[0][1]
        assert abs(found["estimate_mended"][0] - refit) < 0.2 < (found["estimate_mean"] - refit) / 5


class TestTheCall:
    def test_estimates_change_nothing_else(self):
        fit, given, result = confounded()
        bare = pc.check_model(fit, given=given, estimates=[], **QUICK).dataset
        assert not bare.sizes["estimate"]
        others = [one.drop_dims("estimate") for one in (bare, result.dataset)]
        xr.testing.assert_equal(*(one.drop_vars("estimate_vertex") for one in others))

    def test_a_failure_breaks_only_a_check_that_named_estimates(self, monkeypatch):
        fit, result = fanned()
        monkeypatch.setattr(intervals, "influences", lambda *_: 1 / 0)
        broken = pc.check_model(fit, given={"x": X}, **QUICK)
        assert (broken.p_value, broken.dataset.sizes["estimate"]) == (result.p_value, 0)
        assert "could not be computed" in broken.dataset.attrs["method_notes"]
        with pytest.raises(ZeroDivisionError):
            pc.check_model(fit, estimates="b", **QUICK)

    def test_a_ratio_gets_the_interval_of_its_logarithm(self):
        fit, given, _ = confounded()
        wanted = {"b": "b", "ratio": np.exp(fit.posterior["b"]).transpose("draw", "chain")}
        found = pc.check_model(fit, given=given, estimates=wanted, **QUICK).dataset
        np.testing.assert_allclose(
            np.exp(found["estimate_interval"][0]), found["estimate_interval"][1]
        )

    def test_defaults_leave_out_the_effects_of_groups_and_rows(self, load_fit):
        fit = load_fit("sleepstudy_bambi")
        labels = pc.check_model(fit, **QUICK).dataset["estimate"].values.tolist()
        assert sorted(labels) == [
            "1|Subject_sigma",
            "Days",
            "Days|Subject_sigma",
            "Intercept",
            "sigma",
        ]

    def test_without_a_log_likelihood_there_are_moves_and_no_widths(self):
        fit, given, whole = confounded()
        result = pc.check_model(changed(fit, log_likelihood=None), given=given, **QUICK)
        found = slope(result)
        assert found["estimate_mended"][0] == pytest.approx(
            slope(whole)["estimate_mended"].item(0), abs=0.03
        )
        assert np.isnan([found["estimate_robust_sd"], *found["estimate_interval"]]).all()
        assert "pass model=, or a fit with a log likelihood" in str(result)

    def test_a_model_computes_what_the_fit_lacks(self):
        (fit, result), y = fanned(), X + np.exp(X) * NOISE
        with pm.Model() as model:
            mean = pm.Normal("a", 0, 50) + pm.Normal("b", 0, 50) * X
            pm.Normal("y", mean, pm.HalfNormal("sigma", 50), observed=y)
        bare = changed(fit, log_likelihood=None, posterior_predictive=None)
        found = slope(pc.check_model(bare, model=model, **QUICK))["estimate_robust_sd"]
        assert found == pytest.approx(slope(result)["estimate_robust_sd"].item())

    def test_held_out_data_have_no_estimates(self):
        fit, other = fanned()[0], {"observed": X + W}
        result = pc.check_model(fit, **other, **QUICK)
        with pytest.raises(pc.InputError, match="has no estimates"):
            pc.summary(result, kind="estimate")
        with pytest.raises(pc.InputError, match="estimates needs the data that the model was"):
            pc.check_model(fit, estimates="b", **other, **QUICK)

    @pytest.mark.parametrize(
        ("make", "message"),
        [
            (lambda b: "c", 'estimates has "c", which is not in the posterior; that has: a, b'),
            (lambda b: True, "estimates is a bool. Pass names"),
            (lambda b: {"c": b.values}, "is a ndarray, which does not say which draw"),
            (lambda b: {"c": b.mean("draw")}, "which are not the draws"),
            (lambda b: {"c": b.isel(draw=slice(0, None, 2))}, "which are not the draws"),
            (lambda b: {"c": b.where(b > b.mean())}, 'NaN or infinite draws of "c"'),
            (lambda b: {"c": b > b.mean()}, "which is a constant or an event"),
            (lambda b: {"c": {"other": b}}, "has other, but the fits are: model"),
        ],
    )
    def test_bad_estimates_are_refused(self, make, message):
        fit = fanned()[0]
        with pytest.raises(pc.InputError, match=message):
            pc.check_model(fit, estimates=make(fit.posterior["b"]), **QUICK)

    def test_the_interval_spans_the_rivals_that_stand_and_no_other(self):
        y, twin = X + NOISE, X + 0.1 * W
        fits = {"x": line(X, y), "twin": line(twin / 2, y), "flat": line(W / 50, y)}
        fits["flat"]["posterior/own"] = fits["flat"].posterior["a"]
        result = pc.check_model(fits, given={"x": X}, estimates=["b", "own"], **QUICK)
        assert "The best model lacks the estimates own" in str(result)
        assert (result.dataset["vertex_p_value"] > 0.05).values.tolist() == [True, True, False]
        ends = [
            fits[name].posterior["b"].quantile(q) for name, q in [("x", 0.025), ("twin", 0.975)]
        ]
        np.testing.assert_allclose(slope(result)["estimate_interval"], ends, atol=0.08)
        assert "with its rivals, b may be from" in str(result)
        with pytest.raises(pc.InputError, match="holds the draws of one fit, and there are 3"):
            pc.check_model(fits, estimates={"c": fits["x"].posterior["b"]}, **QUICK)

    def test_each_group_has_the_widths_of_the_whole_fit_and_no_moves(self):
        (fit, given, whole), half = confounded(), np.arange(N) % 2
        result = pc.check_model(fit, given=given, by={"half": half}, **QUICK)
        found = slope(result.sel(1))
        assert found["estimate_robust_sd"] == pytest.approx(
            slope(whole)["estimate_robust_sd"].item()
        )
        np.testing.assert_allclose(
            found["estimate_influence"], slope(whole)["estimate_influence"][1::2]
        )
        assert result.reject.any()
        assert result.dataset["estimate_mended"].isnull().all()
        assert "cannot be told" in str(result)
        assert pc.summary(result, kind="estimate").index.names == ["group", "estimate"]

    def test_censored_rows_have_widths_and_no_moves(self):
        fit, given, _ = confounded()
        result = pc.check_model(fit, given=given, censored=np.arange(N) % 9 == 0, **QUICK)
        assert np.isfinite(slope(result)["estimate_robust_sd"])
        assert "cannot be told (some rows are censored)" in str(result)

    def test_a_second_outcome_leaves_the_move_of_the_first(self):
        fit, given, _ = confounded()
        other = line(X, X + np.random.default_rng(3).standard_normal(N))
        other["posterior"] = other.posterior.to_dataset().rename(a="c", b="d", sigma="e")
        groups = {}
        for name, node in other.children.items():
            own = node.to_dataset() if name == "posterior" else node.to_dataset().rename(y="first")
            own = own.roll(draw=7) if "draw" in own.dims else own  # Both fits have one seed.
            groups[name] = own.merge(fit[name].to_dataset())
        found = pc.check_model(changed(fit, **groups), given=given, **QUICK).dataset
        assert found["estimate_mended"].sel(estimate="b")[0] == pytest.approx(
            least_squares(CONFOUNDED + W + NOISE, CONFOUNDED, W)[0][1], abs=0.06
        )
        assert (
            not abs(found["estimate_mended"][0] - found["estimate_mean"]).sel(estimate="d") > 0.05
        )

    def test_chunks_give_the_same_table(self):
        dask = pytest.importorskip("dask")
        fit, given, result = confounded()
        lazy = {name: node.to_dataset() for name, node in fit.children.items()}
        lazy = {k: v.chunk({d: 40 if d == "obs" else 600 for d in v.dims}) for k, v in lazy.items()}
        with dask.config.set(scheduler="synchronous"):
            found = pc.check_model(changed(fit, **lazy), given=given, **QUICK)
        pd.testing.assert_frame_equal(
            *(pc.summary(one, kind="estimate") for one in (found, result))
        )


class TestReporting:
    @pytest.fixture(autouse=True)
    def _close_figures(self):
        pyplot.switch_backend("agg")
        yield
        pyplot.close("all")

    def test_a_stored_result_has_the_same_table_and_an_old_one_none(self, tmp_path):
        result = confounded()[2]
        result.to_netcdf(tmp_path / "result.nc")
        xr.testing.assert_equal(pc.load_result(tmp_path / "result.nc").dataset, result.dataset)
        old = pc.load_result(Path(__file__).parents[1] / "stored/v1_model_check.nc")
        with pytest.raises(pc.InputError, match="result has no estimates"):
            pc.plot_estimates(old)

    def test_the_plot_draws_the_table_in_posterior_sds(self):
        result = confounded()[2]
        row = pc.summary(result, kind="estimate").loc["b"]
        axes = pc.plot_estimates(result, estimates="b").viz["plot"].item()
        drawn = {one.get_label(): one for one in (*axes.lines, *axes.collections)}
        ends = drawn["allowing for the misfit"].get_xdata()[:2]
        np.testing.assert_allclose(row["mean"] + row["sd"] * ends, [row["lower"], row["upper"]])
        place = drawn["after mending 1"].get_offsets()[0, 0]
        assert row["mean"] + row["sd"] * place == pytest.approx(row["mended_1"])
        with pytest.raises(pc.InputError, match='estimates has "c", but the result has: a, b'):
            pc.plot_estimates(result, estimates="c")

    @pytest.mark.parametrize("backend", ["bokeh", "plotly"])
    def test_other_back_ends_draw_it(self, backend):
        pytest.importorskip(backend)
        assert pc.plot_estimates(confounded()[2], backend=backend).backend == backend

    def test_the_page_has_them_with_names_as_text(self, tmp_path):
        dataset = confounded()[2].dataset.assign_coords(estimate=["a", "<b>$\\x$", "sigma"])
        page = pc.report(pc.CredalResult(dataset), tmp_path / "page.html").read_text("utf-8")
        assert 'alt="Estimates"' in page
        assert "<td>&lt;b&gt;$\\x$</td>" in page
        assert "<b>" not in page

    def test_the_command_prints_those_that_are_named(self, fit_path, capsys):
        arguments = ["check", str(fit_path("newcomb_normal")), "--n-resamples", "99"]
        assert command.main([*arguments, "--estimates", "mu"]) == 0
        assert capsys.readouterr().out.splitlines()[-1].startswith("mu ")
        assert command.main([*arguments, "--estimates", "mu", "--json"]) == 0
        assert [row["estimate"] for row in json.loads(capsys.readouterr().out)["estimates"]] == [
            "mu"
        ]
