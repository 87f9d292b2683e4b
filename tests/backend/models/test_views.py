"""Each view finds the fault that it is for, and is named for it."""

import numpy as np
import pandas as pd
import pytest

import pymc_credal as pc
from benchmarks.evidence import posteriors
from benchmarks.evidence.true_models import paths
from pymc_credal.backend import neighbours

QUICK = {"n_resamples": 199, "random_seed": 1}
N = 240
RNG = np.random.default_rng(0)
X, W, NOISE, EAST, NORTH = RNG.normal(size=(5, N))
TIME, SITE, ARM = np.arange(N), np.arange(N) % 12, RNG.integers(2, size=N)
EFFECTS = np.tile([-1, 1], 6)[SITE]
SERIES = paths(np.zeros(1), np.array([0.5]), np.array([0.87]), N, RNG)[0]
DAYS = pd.date_range("2020", periods=N)
GIVEN = {"x": X, "w": W, "time": TIME, "site": SITE.astype(str), "arm": ARM.astype(bool)}


def fitted(y):
    return posteriors.linear(posteriors.with_intercept(X), X + y, np.random.default_rng(0), 300)


def fault_of(fit, **options):
    return pc.check_model(fit.tree(), **QUICK, **options).dataset["likely_fault"].item()


@pytest.mark.parametrize("loo", [None, False])
@pytest.mark.parametrize(
    ("y", "fault"),
    [
        (NOISE, ""),
        (NOISE + 0.5 * W, "trend by w"),
        (NOISE + 0.4 * W**2, "bend by w"),
        (NOISE + 0.8 * np.sin(4 * W), "mean by w"),
        (NOISE * np.exp(0.4 * W), "spread by w"),
        (NOISE + 0.5 * EFFECTS, "mean by site"),
        (NOISE * np.exp(0.5 * EFFECTS), "spread by site"),
        (NOISE + 0.5 * X * W, "interaction by x and w"),
        (NOISE + 0.6 * EFFECTS * W, "interaction by w and site"),
        (NOISE + 0.6 * EFFECTS * (2 * ARM - 1), "interaction by site and arm"),
        (SERIES, "neighbours by time"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_a_planted_fault_is_named(y, fault, loo):
    assert fault_of(fitted(y), given=GIVEN, loo=loo) == fault


def test_a_field_is_seen_in_the_plane_of_two_covariates():
    field = np.sin(4 * EAST) * np.sin(4 * NORTH)
    fault = fault_of(fitted(0.6 * NOISE + field), given={"east": EAST, "north": NORTH})
    assert fault == "neighbours by east and north"


def test_a_series_for_each_site_is_seen_within_the_sites():
    visit, order = np.arange(N) % 20, np.random.default_rng(0).permutation(N)
    given = {"visit": visit[order], "site": (np.arange(N) // 20).astype(str)[order]}
    result = pc.check_model(fitted(SERIES[order]).tree(), given=given, **QUICK)
    assert result.dataset["view_p_value"].sel(view="neighbours by visit within site") <= 0.01


@pytest.mark.parametrize(
    "days", [DAYS, DAYS.date, DAYS.to_period()], ids=["timestamps", "dates", "periods"]
)
def test_a_date_coordinate_gives_neighbours_unasked_and_the_order_of_rows_does_not(days):
    tree = fitted(SERIES).tree()
    assert not pc.check_model(tree, **QUICK).reject
    dated = tree.map_over_datasets(lambda d: d.assign_coords(obs=days) if "obs" in d.dims else d)
    shuffled = dated.isel(obs=np.random.default_rng(0).permutation(N))
    assert pc.check_model(shuffled, **QUICK).dataset["likely_fault"] == "neighbours by obs"


def test_ties_in_a_covariate_are_not_broken_by_the_order_of_rows():
    rng = np.random.default_rng(0)
    y, draws = np.sort(NOISE), rng.normal(size=(300, N))
    given = {"week": rng.integers(12, size=N), "day": rng.integers(3, size=N)}
    assert not pc.check_model(draws, observed=y, given=given, **QUICK).reject


@pytest.mark.parametrize(
    ("counts", "fault"),
    [
        (lambda rng, mean: rng.poisson(mean), ""),
        (lambda rng, mean: rng.negative_binomial(4, 4 / (4 + mean)), "dispersion"),
        (lambda rng, mean: rng.binomial(np.ceil(2 * mean).astype(int), 0.45), "dispersion"),
        (lambda rng, mean: rng.poisson(mean) * (rng.random(N) > 0.1), "zeros"),
    ],
)
def test_faults_of_counts_are_named(counts, fault):
    rng = np.random.default_rng(0)
    y = counts(rng, np.exp(1.4 + 0.3 * X))
    assert fault_of(posteriors.glm("poisson", posteriors.with_intercept(X), y, rng)) == fault


def test_a_category_that_is_too_rare_is_seen_in_the_shares():
    rng = np.random.default_rng(0)
    y = rng.choice(7, 400, p=np.array([3, 3, 5, 0.5, 5, 3, 3]) / 22.5)
    result = pc.check_model(rng.integers(7, size=(300, 400)), observed=y, **QUICK)
    assert result.dataset["view_p_value"].sel(view="shares") <= 0.01


def test_a_binary_outcome_lists_only_the_views_that_apply(load_fit):
    fit = load_fit("birthwt_logistic")
    table = pc.summary(pc.check_model(fit, discover=False, **QUICK), kind="view")
    assert set(table.index) == {
        "location",
        *(f"{aspect} by fitted value" for aspect in ("trend", "bend", "mean")),
    }
    assert np.isfinite(table["statistic"]).all()


def test_pairs_of_covariates_are_capped_and_the_result_says_so():
    rng = np.random.default_rng(0)
    given = pd.DataFrame(rng.normal(size=(40, 21)))
    result = pc.check_model(rng.normal(size=(50, 40)), observed=NOISE[:40], given=given, **QUICK)
    assert (result.dataset["view_aspect"] == "interaction").sum() == 200
    assert "10 interactions and 200 ways to be neighbours" in result.dataset.attrs["method_notes"]


def test_neighbours_are_thinned_past_a_limit_and_still_seen(monkeypatch):
    monkeypatch.setattr(neighbours, "MAX_ROWS", 2000)
    rng = np.random.default_rng(0)
    y = paths(np.zeros(1), np.array([0.3]), np.array([0.954]), 2500, rng)[0]
    result = pc.check_model(rng.normal(size=(99, 2500)), observed=y, given=np.arange(2500), **QUICK)
    assert result.dataset["finding"].values.tolist() == ["neighbours by given"]
    assert "Neighbours were compared among" in result.dataset.attrs["method_notes"]


class TestOwnStatistics:
    def test_a_statistic_is_tested_in_both_directions(self):
        def heaped(y):
            return np.mean(np.abs(y - y.round()) < 0.05)

        draws = np.random.default_rng(0).normal(size=(300, N))
        near = np.abs(NOISE - NOISE.round())
        too_many = np.where(near < 0.15, NOISE.round(), NOISE)
        too_few = np.where(near < 0.05, NOISE + 0.11, NOISE)
        for y, fault in (NOISE, ""), (too_many, "heaped"), (too_few, "heaped"):
            result = pc.check_model(draws, observed=y, statistics={"heaped": heaped}, **QUICK)
            assert result.dataset["likely_fault"] == fault

    def test_it_sees_whole_draws_even_when_the_other_views_leave_one_out(self):
        fit, seen = fitted(NOISE), []
        options = {"statistics": {"skew": lambda y: seen.append(y) or y.max()}, **QUICK}
        result = pc.check_model(fit.tree(), **options)
        np.testing.assert_array_equal(seen, np.vstack([fit.observed, fit.draws]))
        assert {"skew", "skew (statistic)"} <= set(result.dataset["view"].values)

    def test_a_function_cannot_change_the_data_and_vectors_keep_their_shape(self):
        draws = np.random.default_rng(0).normal(size=(51, 20, 2))
        before = draws.copy()

        def wipe(y):
            assert y.shape == (20, 2)
            y[:] = 0
            return 0

        result = pc.check_model(draws[1:], observed=draws[0], statistics={"wipe": wipe}, **QUICK)
        np.testing.assert_array_equal(draws, before)
        assert result.dataset["view_p_value"].sel(view="wipe") == 1

    @pytest.mark.parametrize(
        ("statistics", "message"),
        [
            (np.max, "must map names"),
            ({"max": 3}, "must map names"),
            ({"all": lambda y: y}, r'statistics\["all"\].*one finite number'),
            ({"nan": lambda y: np.nan}, r'statistics\["nan"\].*the data'),
        ],
    )
    def test_what_is_no_statistic_is_refused(self, statistics, message):
        with pytest.raises(pc.InputError, match=message):
            pc.check_model(fitted(NOISE).draws, observed=X, statistics=statistics)


def test_the_bend_that_a_series_wanders_into_does_not_hide_its_autocorrelation(load_fit):
    level = load_fit("huron_ar2")["observed_data"]["y"]
    years, named = level["year"].values, set()
    for seed in range(20):
        rng = np.random.default_rng(seed)
        fit = posteriors.linear(posteriors.with_intercept(years - 1920), level.values, rng, 300)
        result = pc.check_model(
            fit.tree(), given={"year": years}, n_resamples=199, random_seed=seed
        )
        named.add(result.dataset["likely_fault"].item())
    assert named == {"neighbours by year"}


def test_a_missed_number_with_few_values_is_not_taken_for_a_spatial_field():
    named = set()
    for seed in range(30):
        rng = np.random.default_rng(seed)
        income, persons = rng.normal(size=40), rng.integers(1, 7, 40)
        y = rng.normal(income + 0.4 * persons)
        fit = posteriors.linear(posteriors.with_intercept(income), y, rng, 300)
        named.add(fault_of(fit, given={"income": income, "persons": persons}))
    assert "trend by persons" in named
    assert "neighbours by income and persons" not in named
