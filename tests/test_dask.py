"""Chunks, threads and workers do not change a result."""

import os
from functools import partial

import numpy as np
import pandas as pd
import pytest
import xarray as xr

import pymc_credal as pc
from pymc_credal.adapters import chunks
from pymc_credal.backend import parallel

dask = pytest.importorskip("dask")
da = pytest.importorskip("dask.array")
distributed = pytest.importorskip("distributed")

QUICK = {"n_resamples": 99, "random_seed": 1}
SAMPLES = np.random.default_rng(0).normal([[[0.1]], [[0]], [[-1]]], 1, (3, 400, 2))
DRAWS = xr.DataArray(
    SAMPLES.reshape(3, 2, 200, 2), dims=("fit", "chain", "draw", "k"), name="theta"
)


def assert_same(first, second):
    for name in "p_value", "distance", "distance_interval", "weights", "contribution":
        np.testing.assert_allclose(
            first.dataset[name], second.dataset[name], rtol=1e-3, atol=1e-4, err_msg=name
        )


def lazy(chunks):
    return [da.from_array(sample, chunks) for sample in SAMPLES]


def chunked(fit, **chunks):
    groups = {name: node.to_dataset() for name, node in fit.children.items()}
    return xr.DataTree.from_dict(
        {n: g.chunk({d: c for d, c in chunks.items() if d in g.dims}) for n, g in groups.items()}
    )


@pytest.fixture(scope="module")
def zarr_fit(load_fit, tmp_path_factory):
    pytest.importorskip("zarr")
    path = tmp_path_factory.mktemp("fits") / "model.zarr"
    chunked(load_fit("penguins_flipper_species"), obs=60).to_zarr(path, consolidated=False)
    return path


@pytest.fixture
def on_disk(monkeypatch):
    """Treat stored draws as too large to load."""
    monkeypatch.setattr(chunks, "LAZY_BYTES", 2**14)
    monkeypatch.setattr(chunks, "CHUNK_BYTES", 2**18)


class TestOnTheLocalScheduler:
    @pytest.fixture(autouse=True)
    def _one_thread(self):
        with dask.config.set(scheduler="synchronous"):
            yield

    @pytest.mark.parametrize(
        ("test", "method", "chunks"),
        [
            (pc.specification_test, "full", (400, 2)),
            (pc.inclusion_test, "full", (77, 1)),
            (pc.equality_test, "full", ((1, 0, 299, 100), (2,))),
            (pc.plausibility_test, "split", (150, 2)),
        ],
    )
    def test_samples_give_numpys_result_whatever_the_chunks(self, test, method, chunks):
        x, a, b = lazy(chunks)
        expected = test(SAMPLES[0], list(SAMPLES[1:]), method=method, **QUICK)
        assert_same(test(x, [a, b], method=method, **QUICK), expected)

    def test_omitted_rows_are_the_same(self):
        x = np.where(SAMPLES[0] > 2.5, np.nan, SAMPLES[0])
        run = partial(pc.specification_test, credal_set=[SAMPLES[1]], nan_policy="omit", **QUICK)
        chunked, whole = run(da.from_array(x, 90)).dataset, run(x).dataset
        for name in "statistic", "distance", "view_statistic":
            np.testing.assert_allclose(chunked[name], whole[name], rtol=1e-3, atol=1e-6)
        # A few missing values make replicates that tie, and rounding breaks those ties.
        np.testing.assert_allclose(chunked["p_value"], whole["p_value"], atol=0.03)

    @pytest.mark.parametrize("method", ["full", "split"])
    def test_draws_give_numpys_result(self, method):
        def run(draws):
            return pc.specification_test(draws[0], [draws[1], draws[2]], method=method, **QUICK)

        assert_same(run(DRAWS.chunk(chain=1, draw=70, k=1)), run(DRAWS))

    @pytest.mark.parametrize("loo", [False, True])
    def test_fits_give_numpys_result(self, load_fit, loo):
        fits = [load_fit("mcycle_linear")] * 2
        run = partial(pc.check_model, given="times", loo=loo, **QUICK)
        assert_same(run([chunked(fits[0], chain=1, obs=100), fits[1]]), run(fits))

    @pytest.mark.parametrize("weights", ["constant", "adaptive"])
    def test_forecasts_give_numpys_result(self, weights):
        a, b, y = np.random.default_rng(0).normal(size=(3, 40, 50))
        run = partial(pc.calibration_test, labels=y[0], weights=weights, **QUICK)
        assert_same(run([da.from_array(a, 20), da.from_array(b, 30)]), run([a, b]))

    def test_a_nan_in_lazy_draws_is_an_error(self):
        draws = np.where(np.eye(40, 50, 45), np.nan, SAMPLES[0, :40, :1])
        with pytest.raises(pc.InputError, match="NaN"):
            pc.check_model(da.from_array(draws, 20), observed=SAMPLES[1, :50, 0], **QUICK)

    def test_a_zarr_fit_left_on_disk_gives_numpys_result(self, zarr_fit, load_fit, on_disk):
        fit = load_fit("penguins_flipper_species")
        assert_same(pc.check_model(zarr_fit, **QUICK), pc.check_model(fit, **QUICK))

    def test_threads_do_not_change_a_result(self, monkeypatch):
        rng = np.random.default_rng(0)
        x, a, b = rng.normal(size=(3, 8000))
        draws = rng.normal(size=(1000, 1100))

        def run():
            return pc.specification_test(x, [a, b], **QUICK), pc.check_model(
                draws, observed=x[:1100], **QUICK
            )

        expected = run()
        monkeypatch.setattr(parallel, "_thread_budget", lambda: 2)
        for found, alone in zip(run(), expected, strict=True):
            xr.testing.assert_identical(found.dataset, alone.dataset)


@pytest.fixture(scope="module")
def cluster():
    with distributed.LocalCluster(
        n_workers=2,
        threads_per_worker=1,
        host="127.0.0.1",
        dashboard_address=None,
        scheduler_kwargs={"dashboard": False, "dashboard_address": "127.0.0.1:0"},
    ) as running:
        yield running


@pytest.fixture
def on_cluster(cluster):
    """Call a function with a client active. Gives its result, and the workers that took part."""

    def call(function):
        with distributed.Client(cluster) as client:

            def counts():
                return client.run(lambda dask_worker: dask_worker.state.executed_count)

            before, result = counts(), function()
            return result, sum(count > before[worker] for worker, count in counts().items())

    return call


@pytest.mark.slow
class TestOnACluster:
    def test_samples_are_reduced_on_the_workers(self, on_cluster):
        x, a, b = lazy(100)
        result, n_workers = on_cluster(lambda: pc.specification_test(x, [a, b], **QUICK))
        assert n_workers == 2
        assert_same(result, pc.specification_test(SAMPLES[0], list(SAMPLES[1:]), **QUICK))

    def test_a_zarr_fit_is_reduced_on_the_workers(self, on_cluster, zarr_fit, load_fit, on_disk):
        result, n_workers = on_cluster(lambda: pc.check_model(zarr_fit, **QUICK))
        assert n_workers == 2
        assert_same(result, pc.check_model(load_fit("penguins_flipper_species"), **QUICK))

    def test_groups_of_rows_spread_over_the_workers(self, on_cluster):
        site = np.r_[9, np.arange(399) % 4]
        x, y = (pd.DataFrame({"y": sample[:, 0], "site": site}) for sample in SAMPLES[:2])
        run = partial(pc.specification_test, x, [y], by="site", **QUICK)
        result, n_workers = on_cluster(run)
        assert n_workers == 2
        assert_same(result, run())

    def test_groups_of_lazy_draws_give_numpys_result(self, on_cluster):
        def run(draws):
            return pc.equality_test(draws[0], draws[1], by="k", **QUICK)

        assert_same(on_cluster(lambda: run(DRAWS.chunk(chain=1)))[0], run(DRAWS))

    def test_groups_of_a_zarr_fit_give_numpys_result(self, on_cluster, zarr_fit, load_fit, on_disk):
        run = partial(pc.check_model, by="species_idx", **QUICK)
        assert_same(on_cluster(lambda: run(zarr_fit))[0], run(load_fit("penguins_flipper_species")))

    def test_power_is_simulated_on_the_workers(self, on_cluster):
        here, run = (
            os.getpid(),
            partial(pc.power, [SAMPLES[2]], sizes=[6, 8], n_simulations=12, **QUICK),
        )

        def remote(size, rng):
            assert os.getpid() != here
            return rng.normal(size=(size, 2))

        result, n_workers = on_cluster(lambda: run(remote))
        assert n_workers == 2
        xr.testing.assert_identical(result, run(lambda size, rng: rng.normal(size=(size, 2))))

    def test_power_of_lazy_samples_is_numpys(self, on_cluster):
        x, _, b = lazy(200)
        run = partial(pc.power, sizes=[6, 8], n_simulations=2, **QUICK)
        xr.testing.assert_identical(
            on_cluster(lambda: run([b], x))[0], run([SAMPLES[2]], SAMPLES[0])
        )

    def test_a_workers_error_reaches_the_user_as_it_is(self, on_cluster):
        with pytest.raises(pc.InputError, match="returned 7 rows"):
            on_cluster(lambda: pc.power([SAMPLES[0]], lambda size, rng: np.ones((7, 2)), sizes=9))
