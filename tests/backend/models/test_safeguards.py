"""Each safeguard of the model check, on a true model that is wrongly judged without it."""

from dataclasses import replace

import numpy as np
import pytest
from scipy.stats import norm, poisson

import pymc_credal as pc
from benchmarks.evidence import fits, posteriors, true_models
from benchmarks.evidence.posteriors import Fit, with_intercept
from pymc_credal.adapters.models.read import read_models
from pymc_credal.backend.models import evidence, nulls
from pymc_credal.backend.models.check import ModelCheck
from pymc_credal.backend.options import Options
from pymc_credal.backend.records import Influence, Predictive, View
from pymc_credal.faults.catalogue import VIEW_KINDS


@pytest.fixture
def rng():
    return np.random.default_rng(0)


def check(fit, **options):
    return fits.check(fit.using(n_resamples=199, **options), 1)


def unaided(fit):
    return replace(fit, log_likelihood=None)


def notes_of(result):
    return result.dataset.attrs["method_notes"]


def p_of(result, view):
    return float(result.dataset["view_p_value"].sel(view=view))


def backend(fit, n_resamples=199, kinds=VIEW_KINDS):
    with read_models(fit.tree(), **fit.options) as labelled:
        return ModelCheck(labelled.data, ["y"], kinds, Options(1, n_resamples=n_resamples))


def replicates_of(view, fit, monkeypatch):
    """The sums behind one view: the data's two ends, and the replicates."""
    seen, weigh = [], evidence.weigh_terms
    monkeypatch.setattr(evidence, "weigh_terms", lambda *a: seen.append(a) or weigh(*a))
    assert backend(fit, 999).verdict
    layout, sums, *_ = seen[0]
    values = evidence.term_values(next(t for t in layout.terms if t.view.name == view), sums)
    return values[:2], values[2:]


def known_noise(x, y, rng, n_draws=400):
    """A linear model with a flat prior, and no scale to absorb what the fit does to the spread."""
    covariance = np.linalg.inv(x.T @ x)
    beta = rng.multivariate_normal(covariance @ x.T @ y, covariance, n_draws)
    return posteriors.normal_fit(y, beta @ x.T, 1.0, beta, rng)


def lopsided(n, rng):
    """A true model, in which one draw of each half takes 30% of its weight: 11 effective draws."""
    weights = np.full((1000, n), 0.35 / 499, np.float32)
    weights[[1, 501]] = 0.15
    y, *draws = rng.normal(size=(1001, n, 1))
    data = Predictive(y, (np.array(draws),), (0,), (Influence(1, False, weights, np.zeros(n)),))
    return ModelCheck(data, ["y"], VIEW_KINDS, Options(1))


@pytest.mark.parametrize("n_models", [1, 2])
def test_draws_that_are_resampled_afresh_give_the_same_result(n_models, rng, monkeypatch):
    x = with_intercept(rng.normal(size=(150, 1)))
    trees = [known_noise(x, y, rng).tree() for y in [x[:, 1] + rng.normal(size=150)] * n_models]
    kept = pc.check_model(trees, n_resamples=199, random_seed=1).dataset
    monkeypatch.setattr(nulls, "is_dask", lambda _: True)
    redrawn = pc.check_model(trees, n_resamples=199, random_seed=1).dataset
    assert kept.attrs["method"] == "leave-one-out"
    assert (kept["weights"] > 0).all()
    np.testing.assert_allclose(redrawn["view_statistic"], kept["view_statistic"], rtol=1e-6)


class TestRegimes:
    def test_where_the_fit_is_undone_a_view_is_in_units_of_its_data_set(self, rng, monkeypatch):
        x = rng.normal(size=(100, 9))
        fit = unaided(known_noise(x, rng.normal(size=100), rng, 1000)).given(u=rng.random(100))
        line = fit.draws.mean(axis=0)
        shrunk = replace(fit, observed=line + 0.7 * (fit.observed - line))
        (ends, replicates), (smaller, _) = (
            replicates_of("mean by u", one, monkeypatch) for one in (fit, shrunk)
        )
        assert np.linalg.norm(smaller) == pytest.approx(np.linalg.norm(ends), rel=0.05)
        # Nine parameters leave 91 directions, each of which holds 100 / 91 of a unit.
        monkeypatch.setattr("pymc_credal.backend.models.check.studentised", lambda sums, *_: sums)
        plain = replicates_of("mean by u", fit, monkeypatch)[1]
        assert replicates.var() / plain.var() == pytest.approx(100 / 91, abs=0.03)

    def test_binary_intercepts_pass_with_and_without_a_log_likelihood(self, rng):
        fit = true_models.binary_intercepts(300, rng)
        left_out, limited = check(fit), check(unaided(fit))
        assert left_out.dataset.attrs["method"] == "leave-one-out"
        assert min(left_out.p_value, limited.p_value) > 0.05
        assert left_out.conclusive
        assert not limited.conclusive
        assert "pm.compute_log_likelihood" in str(limited)

    def test_where_psis_fails_it_is_not_used_even_if_insisted_on(self, rng):
        y = rng.normal(0, 10, 300)
        latent = rng.normal(0.99 * y, 0.995, (400, 300))
        fit = posteriors.normal_fit(y, latent, 1.0, latent, rng)
        with pytest.warns(pc.CredalWarning, match="Pareto k .* They were not used"):
            result = pc.check_model(fit.tree(), loo=True, random_seed=1)
        assert not result.reject
        assert "held-out data" in str(result)

    def test_a_limited_check_still_sees_gross_outliers(self, rng):
        groups = np.eye(40)[np.repeat(np.arange(40), 5)]
        y = groups @ rng.normal(size=40) + rng.normal(size=200) + 6 * (np.arange(200) % 67 == 0)
        result = check(unaided(posteriors.mixed(np.ones((200, 1)), [groups], y, rng)))
        assert "limited" in notes_of(result)
        assert p_of(result, "outliers") <= 0.05

    def test_each_group_has_its_own_regime(self, rng):
        result = check(true_models.by_size(1.5, rng))
        assert not result.reject.any()
        assert result.conclusive.to_series().to_dict() == {1: False, 40: True}

    def test_undoing_the_fit_restores_the_residuals_variance(self, rng, monkeypatch):
        x = np.linalg.qr(rng.normal(size=(900, 31)))[0]
        # Residuals of exactly their expected length, beyond 30 fitted directions.
        fit = unaided(known_noise(x[:, :30], x[:, 30] * 870**0.5, rng))
        (undone, plain), replicates = replicates_of("spread", fit, monkeypatch)
        assert plain / replicates.std() < -1
        assert abs(undone / replicates.std()) < 0.4

    def test_left_out_residuals_are_allowed_their_correlation(self, rng, monkeypatch):
        # In groups of 4 with no pooling, the left-out scores have correlation -1/3, and so a
        # contrast within the groups has 4/3 of the variance that independence would give it.
        groups, contrast = np.eye(50)[np.repeat(np.arange(50), 4)], np.tile([1, -1], 100)
        fit = known_noise(groups, rng.normal(size=200), rng, 2000).given(contrast=contrast)
        monkeypatch.setattr("pymc_credal.backend.models.regimes.HIGH_K", np.inf)
        _, replicates = replicates_of("mean by contrast", fit, monkeypatch)
        assert np.square(replicates).sum(axis=1).mean() / 200 == pytest.approx(4 / 3, abs=0.14)

    def test_a_pair_that_holds_each_others_residual_counts_twice(self, rng, monkeypatch):
        # Under effects of sd 0.7, a left-out mean is a third of the partner's value.
        y = rng.normal(rng.normal(0, 0.5**0.5, (2000, 150, 1)), 1, (2000, 150, 2))
        left_out = y[..., ::-1] / 3
        sums = ((y - left_out) * left_out).sum(axis=(1, 2))
        true = sums.var() / (300 * (y - left_out).var() * left_out.var())
        means = rng.normal(y[0].sum(axis=1) / 4, 0.5, (1000, 150))
        fit = posteriors.normal_fit(y[0].ravel(), np.repeat(means, 2, axis=1), 1.0, means, rng)
        sizes, weigh = [], evidence._to_evidence
        monkeypatch.setattr(evidence, "_to_evidence", lambda s: sizes.append(s) or weigh(s))
        monkeypatch.setattr("pymc_credal.backend.models.regimes.HIGH_K", np.inf)
        assert backend(fit, 999, [k for k in VIEW_KINDS if k.aspect == "trend"]).verdict
        assert true > 1.7
        assert sizes[0][0, 1:].mean() / 300 > true

    def test_few_effective_draws_widen_the_replicates(self, rng):
        # The mean of 11 draws is off by 1/11 of the variance, and theirs falls short by as much.
        inflation = lopsided(50, rng).assessment(0).inflation
        assert inflation.mean() == pytest.approx(12 / 10, abs=0.04)

    def test_one_value_beyond_a_few_draws_is_no_rarer_than_one_of_them(self, rng):
        influence = Influence(1, False, np.full((40, 50), 1 / 40), np.zeros(50))
        y, draws = np.r_[0, 1 + rng.poisson(8, 49)], 1 + rng.poisson(8, (40, 50, 1))
        data = Predictive(y[:, None].astype(float), (draws,), (0,), (influence,))
        verdict = ModelCheck(data, ["y"], VIEW_KINDS, Options(1)).verdict
        assert verdict.view_p_values[verdict.views.index(View("zeros"))] > 0.03

    def test_the_noise_of_the_draws_is_no_trend_in_the_fitted_value(self, rng):
        verdict = lopsided(600, rng).verdict
        assert View("trend", "fitted value") in verdict.views
        assert verdict.p_value > 0.05

    @pytest.mark.parametrize("aided", [True, False])
    def test_neither_overfitting_nor_shrinking_is_a_trend_in_the_fitted_value(self, rng, aided):
        if aided:  # 40 covariates of pure noise, under a flat prior
            fit = true_models.regression("normal", 500, 40, 0, rng, 400)
        else:
            fit = unaided(true_models.shrunk(1600, 40, 0.02, rng))
        result = check(fit)
        assert np.isfinite(result.dataset["view_statistic"].sel(view="trend by fitted value"))
        assert p_of(result, "trend by fitted value") > 0.5

    def test_fitted_values_that_differ_only_by_leaving_out_are_no_context(self, rng):
        result = check(posteriors.linear(np.ones((30, 1)), rng.normal(size=30), rng))
        assert "trend by fitted value" not in result.dataset["view"]

    def test_a_fit_that_pulls_neighbours_apart_is_no_misfit(self, rng):
        groups, visit = np.repeat(np.arange(100), 4), np.tile(np.arange(4), 100)
        y = rng.normal(rng.normal(0, 0.7, 100)[groups])
        means = rng.normal(np.bincount(groups, y) / 6, 6**-0.5, (1000, 100))
        fit = posteriors.normal_fit(y, means[:, groups], 1.0, means, rng)
        result = check(fit.given(visit=visit, group=groups.astype(str)))
        assert result.dataset.attrs["method"] == "leave-one-out"
        assert p_of(result, "neighbours by visit within group") == 1


class TestDependentDraws:
    @pytest.mark.parametrize(
        "simulate",
        [
            lambda rng: true_models.autoregression(0.9, 150, rng),
            lambda rng: unaided(true_models.autoregression(0.3, 150, rng)),
            lambda rng: replace(true_models.gaussian_process(rng), options={}),
            lambda rng: true_models.redrawn_intercepts(0.4, rng),
            # Too weak to show among all pairs, and yet it shifts the neighbours' view.
            lambda rng: unaided(true_models.autoregression(0.08, 2000, rng)),
        ],
        ids=["paths", "weak paths", "process", "redrawn effects", "faint paths"],
    )
    def test_they_are_recognised_and_kept_whole(self, rng, simulate):
        found = backend(simulate(rng))
        assert found.assessment(0).dependent
        assert found.verdict.p_value > 0.05

    @pytest.mark.parametrize(
        "simulate",
        [
            true_models.plain,
            true_models.random_slopes,
            lambda rng: true_models.latent_curve(300, rng),
        ],
    )
    def test_what_parameters_share_is_no_dependence(self, rng, simulate):
        fit = simulate(rng)
        assert not backend(fit).assessment(0).dependent
        assert not backend(unaided(fit)).assessment(0).dependent

    def test_one_log_likelihood_for_each_draw_is_a_sign(self, load_fit):
        with read_models(load_fit("huron_ar2")) as labelled:
            assert labelled.data.influences[0].whole
        assert "kept whole" in notes_of(pc.check_model(load_fit("huron_ar2"), random_seed=1))

    def test_bare_draws_are_kept_whole_and_the_result_says_so(self, rng):
        draws = rng.normal(rng.normal(0, 3, (300, 1)), 1, (300, 80))
        result = check(Fit(rng.normal(3, 1, 80), draws))
        assert not result.reject
        assert "needs its fit" in notes_of(result)

    def test_regression_calibration_warns_of_dependent_draws_and_of_like_neighbours(self, rng):
        y, *draws = true_models.paths(np.zeros(101), np.full(101, 0.8), np.full(101, 0.6), 150, rng)
        separate, options = rng.normal(size=(100, 150)), {"n_resamples": 99, "random_seed": 1}
        options["independent"] = True
        with pytest.warns(pc.CredalWarning, match="cases depend on each other"):
            pc.calibration_test([np.array(draws)], y, **options)
        with pytest.warns(pc.CredalWarning, match="cases depend on each other"):
            pc.calibration_test([separate], y, given={"time": np.arange(150)}, **options)


class TestMixtures:
    def test_even_pairs_save_a_mixture_whose_shared_parameter_misleads_the_weights(self, rng):
        # Half of the rows come from each prior. Row by row, the wide one is so flat that it takes
        # over the narrow one's tails too, and so gets too much of the weight.
        unit = norm.ppf(np.arange(0.5, 100) / 100)
        draws = [rng.normal(rng.normal(0, sd, (400, 1)), 1, (400, 200)) for sd in (3, 0.3)]
        with read_models(draws, observed=np.r_[unit - 0.6, unit - 4.5]) as labelled:
            found = ModelCheck(labelled.data, ["y"], VIEW_KINDS, Options(1))
        assert found.weights[0] > 0.7
        assert found.test(found.weights).verdict.p_value <= 0.05 < found.verdict.p_value

    def test_the_first_guess_at_the_weights_is_rid_of_its_bias(self, rng):
        y = rng.normal(rng.random(6000) < 0.1)
        draws = [rng.normal(mean, 1, (20, 6000)) for mean in (0, 1)]
        with read_models(draws, observed=y) as labelled:
            found = ModelCheck(labelled.data, ["y"], VIEW_KINDS, Options(1))
        assert found.first_guess[1] > 0.16
        assert found.weights[1] == pytest.approx(y.mean(), abs=0.03)


def test_a_fitted_covariate_gives_up_its_share_and_an_omitted_one_keeps_it(rng):
    x, w = rng.normal(size=(2, 100))
    fit = posteriors.linear(with_intercept(x), rng.normal(x), rng).given(x=x, w=w)
    assert backend(fit).test(np.ones(1)).absorption.held == {("line", "x")}


def test_data_that_lack_a_very_rare_value_do_not_have_too_much_of_it(rng):
    # The draws hold one zero, which centres the feature, but which few replicates pick.
    y, draws = 1 + rng.poisson(12, 40), 1 + rng.poisson(12, (1_000, 40))
    draws[0, 0] = 0
    rates = rng.gamma(y.sum() - 40, 1 / 40, (1_000, 1))
    fit = Fit(observed=y, draws=draws, log_likelihood=poisson.logpmf(y - 1, rates), posterior=rates)
    result = fits.check(fit.using(n_resamples=49), 1)
    assert result.dataset.attrs["method"] == "leave-one-out"
    assert p_of(result, "zeros") > 0.5
