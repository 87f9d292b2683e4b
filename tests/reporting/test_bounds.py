import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose

import pymc_credal as pc

BASE = pd.DataFrame({"effect": np.linspace(-1, 1, 101), "scale": np.linspace(1, 2, 101)})
PRIORS = pc.CredalSet({"<b>sceptic": BASE, "keen": BASE + np.array([3, -1])})


def artist(axes, key):
    return next(one for one in axes.get_children() if str(one.get_label()).startswith(key))


def test_a_set_reads_as_the_bounds_on_its_means():
    table = pc.summary(PRIORS)
    assert_allclose(table[["lower", "upper"]], [[0, 3], [0.5, 1.5]], atol=1e-9)
    assert table["upper_vertex"].to_dict() == {"effect": "keen", "scale": "<b>sceptic"}
    assert pc.summary(PRIORS, kind="vertex").loc[("effect", "keen"), "value"] == pytest.approx(3)
    assert len(pc.summary(PRIORS.quantile([0.1, 0.9]))) == 4


def test_the_forest_plot_draws_each_vertex_within_the_bounds():
    axes = pc.plot_bounds(PRIORS.expectation()).viz["plot"].values[0]
    assert axes.get_title() == "effect"
    assert_allclose(artist(axes, "a vertex").get_offsets()[:, 0], [0, 3], atol=1e-9)
    assert [tick.get_text() for tick in axes.get_yticklabels()] == ["<b>sceptic", "keen"]


def test_many_quantities_share_one_pane():
    wide = np.random.default_rng(0).normal(size=(50, 12))
    axes = pc.plot_bounds(pc.CredalSet([wide, wide + 1])).viz["plot"].item()
    ends = artist(axes, "lower to upper").get_xdata().reshape(-1, 3)[:, :2]
    assert_allclose(ends, wide.mean(axis=0)[:, None] + [0, 1], atol=1e-6)


def test_a_set_is_drawn_as_its_vertices_distributions():
    x, height = artist(pc.plot_credal(PRIORS).viz["plot"].values[0], "keen").get_xydata().T
    assert_allclose(np.interp([2.5, 3, 3.5], x, height), [0.25, 0.5, 0.75], atol=0.02)


def test_a_report_takes_sets_beside_results(stored, tmp_path):
    shown = {"priors": PRIORS, "chance": PRIORS.quantile(0.5), "check": stored("by")}
    page = pc.report(shown, tmp_path / "page.html").read_text("utf-8")
    assert "&lt;b&gt;sceptic" in page
    assert "<b>sceptic" not in page
    with pytest.raises(pc.InputError, match="summarise them apart"):
        pc.summary(shown)


def test_only_bounds_are_drawn_as_bounds(stored):
    with pytest.raises(pc.InputError, match="Pass a CredalSet"):
        pc.plot_bounds(stored("by"))
