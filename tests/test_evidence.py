"""The simulations' own parts are right."""

import os

import numpy as np
import pytest
from scipy.stats import kstest

from benchmarks import pages
from benchmarks.evidence import __main__ as command
from benchmarks.evidence import peers, posteriors, samples, true_models
from benchmarks.evidence.__main__ import is_missed
from benchmarks.evidence.rows import Arm
from benchmarks.evidence.running import Rate, Store


def test_the_two_outcomes_are_drawn_with_the_datas_correlation():
    fit = true_models.two_outcomes(np.random.default_rng(0))
    drawn = np.cov(fit.draws.reshape(-1, 2).T)
    assert drawn == pytest.approx(np.cov(fit.observed.T), abs=0.1)


@pytest.mark.parametrize("peer", [peers.durbin_watson, peers.moran, peers.sup_f])
def test_a_simulated_specialist_gives_uniform_p_values_under_a_true_model(peer):
    rng, p_values = np.random.default_rng(0), []
    for seed in range(100):
        x, east, north, y = rng.standard_normal((4, 40))
        fit = posteriors.linear(posteriors.with_intercept(x), x + y, rng, n_draws=20)
        p_values.append(peer(fit.given(x=x, east=east, north=north), seed))
    assert kstest(p_values, "uniform").pvalue > 0.001


def test_the_mixed_models_posterior_is_that_of_generalised_least_squares():
    rng, groups = np.random.default_rng(0), np.eye(30)[np.repeat(np.arange(30), 6)]
    y, ones = rng.normal(2 + groups @ rng.normal(0, 1.5, 30)), np.ones((180, 1))
    theta, sigma, scale = posteriors.mixed_posterior(ones, [groups], y, rng)
    within = (y - groups @ (y @ groups / 6)).std() * (6 / 5) ** 0.5
    between = (y @ groups / 6).var(ddof=1)
    assert (theta[:, 0].mean(), sigma.mean()) == pytest.approx((y.mean(), within), abs=0.03)
    assert theta[:, 0].std() == pytest.approx((between / 30) ** 0.5, rel=0.12)
    assert np.median(scale) == pytest.approx((between - within**2 / 6) ** 0.5, rel=0.08)


def test_a_rate_over_its_target_is_a_miss():
    arm = Arm(samples.rejects, 2000, at_most=0.06)
    assert is_missed(arm, Rate.of([1] * 121 + [0] * 1879), quick=False)
    assert not is_missed(arm, Rate.of([1] * 120 + [0] * 1880), quick=False)


def test_an_interrupted_run_keeps_its_finished_chunks(tmp_path):
    path, task = tmp_path / "chunks.jsonl", ("level", "row", "full", 0, 2)
    Store(path).add(task, [0.0, 1.0])
    with path.open("a") as file:
        file.write('\n[["level", "row", "full", 2, 4], [0.0, ')
    assert Store(path).done == {task: [0.0, 1.0]}


def test_a_resumed_run_keeps_a_table_only_if_the_same_code_met_its_targets(tmp_path, monkeypatch):
    (page := tmp_path / "evidence.md").write_text("<!-- features -->\n<!-- /features -->\n")
    runs = []

    def measure(plan, *_):
        runs.append(plan)
        return dict.fromkeys(plan, Rate.of([0, 1]))

    def resume(digest):
        runs.clear()
        monkeypatch.setattr(command, "code_digest", lambda: digest)
        return command.main(), bool(runs)

    monkeypatch.setattr(pages, "DOCS", tmp_path)
    monkeypatch.setattr(command, "measure", measure)
    monkeypatch.setattr("sys.argv", ["evidence", "--resume", "--only", "^features"])
    monkeypatch.setattr("os.environ", dict(os.environ))
    assert [resume("old"), resume("old"), resume("new")] == [(0, True), (0, False), (0, True)]
    monkeypatch.setattr(command, "is_missed", lambda *_: True)
    assert [resume("worse"), resume("worse")] == [(1, True), (1, True)]
    assert "| d = 10 | 0.500" in page.read_text()
