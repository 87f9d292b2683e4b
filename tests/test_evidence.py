"""The simulations' own parts are right, and the stored evidence goes stale when it should."""

import os
import re
import shutil
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace
from functools import partial
from pathlib import Path

import numpy as np
import pytest
from scipy.stats import kstest

import pymc_credal as pc
from benchmarks import pages
from benchmarks.evidence import (
    catalogue,
    peers,
    posteriors,
    presenting,
    running,
    samples,
    stamps,
    store,
    summaries,
    true_models,
)
from benchmarks.evidence.__main__ import main
from benchmarks.evidence.rows import Arm, Row, at_most, of_p_values, peer
from benchmarks.evidence.store import Cell, Design, Entry, Rate

ROOT = Path(__file__).parent.parent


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
    design = Design(2000, 0, 0.06, 5)
    assert Rate.of([1] * 121 + [0] * 1879).misses(design)
    assert not Rate.of([1] * 121 + [0] * 1879).misses(design, surely=True)
    assert not Rate.of([1] * 120 + [0] * 1880).misses(design)


def test_the_pages_tables_are_what_the_stored_results_render():
    rendered = presenting.blocks(store.load_all())
    marked = re.findall("<!-- /(.+) -->", (pages.DOCS / presenting.PAGE).read_text("utf-8"))
    assert {name: pages.read_block(presenting.PAGE, name).strip() for name in marked} == rendered


def test_the_quoted_figures_are_what_the_stored_results_render():
    for (page, name), text in summaries.blocks(store.load_all()).items():
        assert pages.read_block(page, name).strip() == text


def test_the_sample_reaches_every_public_test_and_needs_no_further_package():
    sample = catalogue.sample(list(catalogue.all_rows().values()))
    assert {"level", "fit-power", "node-level", "calibration-level"} <= {r.table for r in sample}
    assert not any(row.needs or arm.peer is not None for row in sample for arm in row.arms.values())


# The runner, on small rows of its own.


def shifted(shift, rng):
    return samples.Case("specification", rng.normal(shift, 1, 12), [rng.normal(size=12)])


def p_value(case, seed, **more):
    return float(samples.run(case, seed, **{"n_resamples": 99} | more)["p_value"])


def first_value(case, seed):
    return abs(case.left[0])


def small_row(name, shift=0.0, table="small", **arms):
    arms = {"ours": of_p_values(p_value, 5), "theirs": peer(first_value, 5, "scipy")} | arms
    return Row(table, name, partial(shifted, shift), arms)


@pytest.fixture
def run(tmp_path, monkeypatch):
    """Runs the command on the given rows. Returns its status, and the arms that it measured."""
    (tmp_path / "images").mkdir()
    (tmp_path / presenting.PAGE).write_text("<!-- small -->\n<!-- /small -->\n")
    monkeypatch.setattr(pages, "DOCS", tmp_path)
    monkeypatch.setattr(store, "FOLDER", tmp_path)
    monkeypatch.setattr(summaries, "publish", lambda tables: None)
    monkeypatch.setattr(running, "workers", lambda *_: ThreadPoolExecutor(1))
    measure = running.measure

    def run(rows, *arguments):
        measured = []

        def noting(row, names, *more, **options):
            measured.extend(f"{row.name} {name}" for name in names)
            return measure(row, names, *more, **options)

        monkeypatch.setattr(running, "measure", noting)
        monkeypatch.setattr(catalogue, "all_rows", lambda: {row.key: row for row in rows})
        return main(arguments), measured

    return run


def test_only_new_rows_are_measured_and_the_page_keeps_the_codes_order(run):
    a, b = small_row("a", shift=9), small_row("b")
    assert run([b]) == (0, ["b ours", "b theirs"])
    assert run([a, b], "--check") == (1, [])
    assert run([a, b]) == (0, ["a ours", "a theirs"])
    assert run([a, b]) == run([a, b], "--check") == (0, [])
    first = pages.read_block(presenting.PAGE, "small").split("\n")[4]
    assert first.startswith("| a | 1.000 (0.478–1.000) |")
    assert store.load("small")["a"].cells["ours"].seconds is not None


@pytest.mark.parametrize(
    "ours",
    [
        pytest.param(of_p_values(partial(p_value, kernel="laplace"), 5), id="p-values"),
        pytest.param(of_p_values(lambda *given: 0.99 * p_value(*given), 5), id="judge"),
        pytest.param(Arm(p_value, 5, read=partial(at_most, 1)), id="reading"),
        pytest.param(of_p_values(p_value, 6), id="count"),
        pytest.param(replace(of_p_values(p_value, 5), at_most=0.9), id="target"),
    ],
)
def test_a_change_to_our_arm_measures_it_again_but_not_the_peer(run, ours):
    run([small_row("a")])
    assert run([small_row("a", ours=ours)]) == (0, ["a ours"])


def test_other_data_measure_every_arm_again_even_with_p_values_at_their_floor(run):
    run([small_row("a", shift=9)])
    assert run([small_row("a", shift=10)]) == (0, ["a ours", "a theirs"])
    trials = store.load("small")["a"].cells["ours"].stamp.trials
    assert [trial.p_values for trial in trials] == [[0.01]] * 4


def test_a_peers_new_version_measures_that_peer_alone(run, monkeypatch):
    run(rows := [small_row("a")])
    monkeypatch.setattr(stamps, "version", lambda package: "99")
    assert run(rows, "--tolerant") == (0, [])
    assert run(rows) == (0, ["a theirs"])


def test_force_measures_our_arms_of_the_chosen_rows(run):
    run(rows := [small_row("a"), small_row("b")])
    assert run(rows, "--force", "--only", "small: b") == (0, ["b ours"])


def test_an_interrupted_run_keeps_its_finished_rows(run):
    def interrupted(case, seed):
        if seed == 4:  # beyond the stamp
            raise KeyboardInterrupt
        return p_value(case, seed)

    with pytest.raises(KeyboardInterrupt):
        run([small_row("a"), small_row("b", ours=of_p_values(interrupted, 5))])
    assert run([small_row("a"), small_row("b")]) == (0, ["b ours", "b theirs"])


def test_a_miss_is_decided_on_fresh_data_and_fails_later_runs_too(run):
    rows = [small_row("a", shift=9, ours=replace(of_p_values(p_value, 5), at_most=0.5, rerun=2))]
    assert run(rows)[0] == 1
    assert "| 1.000† (0.692–1.000) |" in pages.read_block(presenting.PAGE, "small")
    assert run(rows) == (1, [])


def test_a_deleted_row_leaves_the_results_and_the_page(run):
    run([a := small_row("a"), small_row("gone")])
    assert [run([a], "--check"), run([a]), run([a], "--check")] == [(1, []), (0, []), (0, [])]
    assert "gone" not in pages.read_block(presenting.PAGE, "small")


def test_a_trial_run_stores_nothing(run):
    row = replace(small_row("a", 9, ours=replace(of_p_values(p_value, 50), at_most=0.1)), quick=5)
    assert run([row], "--quick") == (1, ["a ours"])
    assert store.load_all() == {}


def test_a_figure_is_drawn_only_when_its_table_is_measured_or_rendered(run, tmp_path):
    rows = [
        replace(small_row(name, table="split"), facts={"test": "t", "alternative": kind, "n": 12})
        for name, kind in [("a", False), ("b", True)]
    ]
    figure = tmp_path / "images" / "split.png"
    run(rows)
    figure.unlink()
    assert run(rows) == (0, [])
    assert not figure.exists()
    assert run(rows, "--force", "--only", ": a") == (0, ["a ours"])
    assert figure.exists()
    figure.unlink()
    assert run(rows, "--render") == (0, [])
    assert figure.exists()


def test_the_stamps_of_nuts_are_compared_only_on_the_same_setup(run, monkeypatch):
    monkeypatch.setattr("benchmarks.evidence.__main__.version", str)
    before, after = ([replace(small_row("a", shift), needs=("nutpie",))] for shift in (0, 1))
    run(before)
    assert [run(after, "--check")[0], run(after, "--check", "--tolerant")[0]] == [1, 0]


def test_an_arm_that_escapes_the_stamp_is_refused():
    row = small_row("a", ours=Arm(first_value, 5))
    with pytest.raises(ValueError, match="must either call a public function"):
        stamps.stamp(row, ["ours"])


def test_a_stamp_holds_the_first_finding_of_each_rejected_group():
    def check(draws, seed):
        site = np.repeat(["a", "b"], 40)
        options = {"by": site, "random_seed": seed, "progressbar": False}
        result = pc.check_model(draws[1:], observed=draws[0] + 3 * (site == "b"), **options)
        return result.reject.any()

    row = Row("small", "a", lambda rng: rng.normal(size=(200, 80)), {"ours": Arm(check, 5)})
    (trial,) = stamps.stamp(replace(row, stamped=1), ["ours"]).stamps["ours"].trials
    assert (len(trial.p_values), trial.findings) == (2, ["location"])


def test_the_tolerance_allows_small_changes_and_one_odd_data_set_but_not_two():
    usual = stamps.Trial(1.0, [0.04], ["spread"], [1.0])
    near, odd = replace(usual, p_values=[0.043]), replace(usual, findings=["skew"])

    def moved(*trials):
        old, new = stamps.Stamp([usual] * 4, [], {}), stamps.Stamp(list(trials), [], {})
        return [bool(stamps.difference(old, new, one)) for one in (stamps.EXACT, stamps.TOLERANT)]

    assert moved(near, near, near, near) == moved(odd, usual, usual, usual) == [True, False]
    assert moved(odd, odd, usual, usual) == [True, True]


def stamped_only(row):
    found, rate = stamps.stamp(row, list(row.arms)).stamps, store.Rate.of([])
    cells = {name: Cell(Design.of(arm), rate, None, found[name]) for name, arm in row.arms.items()}
    return Entry(row.facts, cells)


@pytest.mark.slow
def test_a_comment_makes_nothing_stale_and_a_broken_reference_law_does(tmp_path, monkeypatch):
    labels = [
        "level: Line, edge, n = 200",
        "model-level: Regression, held out",
        "calibration-level: One member true: 3, 1, 200",
    ]
    for package in "pymc_credal", "benchmarks":
        shutil.copytree(ROOT / package, tmp_path / package, ignore=shutil.ignore_patterns("*.json"))
    for path in tmp_path.rglob("*.py"):
        path.write_text(f"# A comment.\n{path.read_text('utf-8')}", "utf-8")
    monkeypatch.setattr(store, "FOLDER", tmp_path / store.FOLDER.relative_to(ROOT))
    for row in catalogue.all_rows().values():
        if row.label in labels:
            store.save(row.table, {row.name: stamped_only(row)})

    def check(*more):
        only = "|".join(f"^{label}$" for label in labels)
        command = [sys.executable, "-m", "benchmarks.evidence", "--check", "--workers", "1"]
        options = {"cwd": tmp_path, "env": os.environ | {"PYTHONPATH": str(tmp_path)}, "text": True}
        done = subprocess.run([*command, "--only", only, *more], stdout=subprocess.PIPE, **options)
        return done.returncode, re.findall(r"STALE: (.+?) \(", done.stdout)

    assert check() == (0, [])
    assert check("--tolerant", "--broken") == (1, labels)
