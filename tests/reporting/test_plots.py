import sys
import warnings

import numpy as np
import pandas as pd
import pytest
from arviz_base.labels import MapLabeller
from matplotlib.text import Text
from numpy.testing import assert_allclose
from scipy import stats
from scipy.spatial import ConvexHull

import pymc_credal as pc

FEW = {"n_resamples": 99, "random_seed": 1}
OF_VALUES = [pc.plot_credal, pc.plot_witness, pc.plot_weights, pc.plot_null, pc.plot_hulls]


def pane(plot, name):
    return plot.viz["plot"].sel(panel=name).item()


def drawn(axes, key):
    """The (point, 2) data of the one artist whose legend entry starts with `key`."""
    (artist,) = (a for a in axes.get_children() if str(a.get_label()).startswith(key))
    if hasattr(artist, "get_xydata"):
        return artist.get_xydata()
    is_band = "Poly" in type(artist).__name__
    return artist.get_paths()[0].vertices if is_band else np.asarray(artist.get_offsets())


def words(plot):
    texts = plot.viz["figure"].item().findobj(Text)
    return " ".join(" ".join(text.get_text() for text in texts).split())


def test_the_witness_shows_the_dip_that_a_line_misses(fit_path):
    result = pc.check_model(fit_path("mcycle_linear"), given="times", **FEW)
    plot = pc.plot_witness(result)
    axes = pane(plot, "times")
    curve = drawn(axes, "the data's curve")
    time, depth = curve[curve[:, 1].argmin()]
    assert 19 < time < 24
    assert depth < -60 < drawn(axes, "95% null band")[:, 1].min()
    assert time in drawn(axes, "outside the band")[:, 0]
    assert (axes.get_xlabel(), axes.get_ylabel()) == ("times", "residuals of accel")
    worst = result.dataset["contribution"].to_series().nlargest(3).index
    assert (drawn(pane(plot, "accel"), "largest contributions")[:, 0] < -100).all()
    assert sorted(text.get_text() for text in pane(plot, "accel").texts) == sorted(map(str, worst))


def test_each_level_of_a_covariate_has_its_own_mean_residual():
    rng, site = np.random.default_rng(0), np.tile(["b", "c", "a"], 30)
    observed = rng.normal(size=90) + 3 * (site == "c")
    draws = rng.normal(size=(300, 90))
    result = pc.check_model(draws, observed=observed, given={"site": site}, **FEW)
    axes = pane(pc.plot_witness(result), "site")
    assert [tick.get_text() for tick in axes.get_xticklabels()] == ["a", "b", "c"]
    means = [observed[site == level].mean() for level in "abc"]
    assert_allclose(drawn(axes, "the data"), np.c_[range(3), means], atol=0.05)


def test_a_map_marks_each_residual_on_its_own_side_of_the_prediction():
    rng = np.random.default_rng(0)
    east, north = rng.uniform(-1, 1, (2, 300))
    y = rng.normal(2 * np.sin(5 * east) * np.sin(5 * north))
    given = {"east": east, "north": north}
    result = pc.check_model(rng.normal(size=(200, 300)), observed=y, given=given, **FEW)
    axes = pane(pc.plot_witness(result), "east and north (map)")
    for side, sign in ("above", 1), ("below", -1):
        shown = np.isin(east, drawn(axes, side)[:, 0])
        assert shown.any()
        assert (sign * y[shown] > 0).all()


def test_an_outlier_is_named_without_flattening_the_residuals():
    rng = np.random.default_rng(0)
    observed, x = np.r_[rng.normal(size=39), 1e6], np.arange(40.0)
    result = pc.check_model(rng.normal(size=(200, 40)), observed=observed, given={"x": x}, **FEW)
    result.dataset["contribution"][-1] = 1e9
    result.dataset["picture_observed"][:] = 0
    axes = pane(pc.plot_witness(result), "x")
    assert axes.get_ylim()[1] < 10
    assert axes.texts[0].get_text() == "39 (off the axis, at 1e+06)"


def test_a_witness_keeps_some_of_many_observations_and_names_the_largest_contributions():
    rng = np.random.default_rng(0)
    observed = rng.normal(size=6000)
    result = pc.check_model(rng.normal(size=(60, 6000)), observed=observed, **FEW)
    axes = pc.plot_witness(result).viz["plot"].values[0]
    worst = result.dataset["contribution"].to_series().nlargest(3).index
    assert result.dataset.sizes["dot"] <= 2003
    assert_allclose(drawn(axes, "largest contributions")[:, 0], observed[worst], atol=0.3)
    assert {text.get_text().split()[0] for text in axes.texts} == set(map(str, worst))


def test_of_many_levels_a_witness_shows_those_that_differ_most():
    rng, site = np.random.default_rng(0), np.tile([f"s{i:02}" for i in range(40)], 5)
    observed = rng.normal(size=200) + 1.2 * (site == "s39")
    known = {"observed": observed, "given": {"site": site}, "alpha": 0.01}
    axes = pane(
        pc.plot_witness(pc.check_model(rng.normal(size=(200, 200)), **known, **FEW)), "site"
    )
    ticks = [tick.get_text() for tick in axes.get_xticklabels()]
    assert (len(ticks), ticks[-1]) == (30, "s39")
    assert "30 levels that differ most" in " ".join(axes.get_xlabel().split())
    means = [observed[site == level].mean() for level in ticks]
    assert_allclose(drawn(axes, "the data"), np.c_[range(30), means], atol=0.15)


def test_the_credal_plot_draws_the_sample_cdf_and_the_vertices_envelope():
    sample, low, high = np.arange(20.0), np.arange(20.0) - 5, np.arange(20.0) + 5
    plot = pc.plot_credal(pc.specification_test(sample, {"low": low, "high": high}, **FEW))
    axes = plot.viz["plot"].item()
    x, y = drawn(axes, "sample")[1::2].T
    assert_allclose(y, (sample <= x[:, None]).mean(axis=1))
    band = drawn(axes, "credal set: lower to upper")
    heights = band[abs(band[:, 0] - 9.5) < 0.45, 1]
    assert_allclose([heights.min(), heights.max()], [5 / 20, 15 / 20])


def test_a_far_statistic_leaves_the_null_readable(stored):
    result = stored("model_check")
    far = pc.CredalResult(result.dataset.assign(statistic=1e4))
    plot = pc.plot_null(far)
    assert pane(plot, "null").get_xlim()[1] < 2 * result.dataset["null_distribution"].max()
    assert "observed: 1e+04, far off the axis" in words(plot)
    assert "0 of 99 replicates" in words(plot)


def test_a_near_statistic_is_drawn_where_it_lies(stored):
    axes = pane(pc.plot_null(stored("by"), group="south"), "null")
    assert_allclose(drawn(axes, "observed")[:, 0], stored("by").statistic.sel(site="south"))


@pytest.mark.parametrize(
    ("options", "label"), [({"method": "split"}, "unbiased MMD"), ({"tolerance": 1}, "kernel dist")]
)
def test_the_null_plot_names_its_statistic(options, label):
    result = pc.specification_test(np.arange(60), {"a": np.arange(60) + 20}, **options, **FEW)
    assert pane(pc.plot_null(result), "null").get_xlabel().startswith(label)


def test_equality_weights_are_those_of_the_other_set(stored):
    result = stored("equality")
    axes = pane(pc.plot_weights(result), "far")
    assert [tick.get_text() for tick in axes.get_yticklabels()] == ["a/b", "<b>"]
    bounds = result.dataset["weight_interval"].sel(tested_vertex="far", vertex=["a/b", "<b>"])
    assert_allclose(drawn(axes, "95% interval")[:, 0].reshape(2, 3)[:, :2], bounds)


def test_the_map_draws_the_gap_at_its_true_length(stored):
    result = stored("equality")
    plot = pc.plot_hulls(result)
    axes = pane(plot, "map")
    assert axes.get_aspect() == 1
    assert_allclose(np.ptp(drawn(axes, "gap"), axis=0), [result.dataset["distance"], 0], atol=1e-6)
    assert f"shows {float(result.dataset['map_share']):.0%} of the squared" in words(plot)


def test_a_calibration_test_with_a_tolerance_plots_its_null_though_it_has_no_distance():
    rng = np.random.default_rng(0)
    chances = rng.uniform(0.1, 0.9, 300)
    result = pc.calibration_test(chances, rng.random(300) < chances**2, tolerance=0.05, **FEW)
    assert "strongest evidence over the views" in words(pc.plot_null(result))


def test_many_vertices_are_summed_up_and_their_hull_is_convex():
    rng = np.random.default_rng(0)
    vertices = {f"v{i}": rng.normal(rng.normal(size=2), 1, (20, 2)) for i in range(60)}
    result = pc.specification_test(rng.normal(size=(30, 2)), vertices, **FEW)
    plot = pc.plot_weights(result)
    ticks = plot.viz["plot"].item().get_yticklabels()
    assert (len(ticks), ticks[0].get_text()) == (20, result.weights.idxmax().item())
    assert "40 more vertices hold" in words(plot)
    axes = pane(pc.plot_hulls(result), "map")
    x, y = axes.lines[0].get_xydata().T
    area = abs(x[:-1] @ y[1:] - x[1:] @ y[:-1]) / 2
    assert_allclose(area, ConvexHull(drawn(axes, "credal set")).volume)


def test_the_reliability_diagram_shows_what_was_claimed_and_what_happened():
    member = np.tile([0.15, 0.85], (100, 1))
    result = pc.calibration_test({"a": member}, np.arange(100) < 60, **FEW)
    plot = pc.plot_calibration(result)
    axes = pane(plot, "class True")
    assert_allclose(drawn(axes, "observed"), [[0.85, 0.6]], atol=1e-6)
    assert_allclose(100 * drawn(axes, "95% null")[:2, 1], stats.binom.interval(0.95, 100, 0.85))
    axes = pane(plot, "class True, difference")
    ticks = {label.get_text(): label.get_position()[1] for label in axes.get_yticklabels()}
    assert drawn(axes, "observed")[0, 1] < ticks["-0.1"] < drawn(axes, "95% null")[0, 1] < 0
    assert [text.get_text() for text in axes.texts] == ["100"]


def test_rare_events_get_bins_of_their_own_and_the_faulty_covariate_comes_first():
    rng = np.random.default_rng(0)
    chance, age = 0.01 * rng.lognormal(0, 0.5, 8000), rng.uniform(20, 80, 8000)
    labels = rng.random(8000) < chance * np.where(age > 60, 4, 1)
    given = {"noise": rng.normal(size=8000), "site": rng.choice(["a", "$b$"], 8000), "age": age}
    result = pc.calibration_test(chance, labels, weights="adaptive", given=given, **FEW)
    plot = pc.plot_calibration(result)
    assert result.dataset["along_covariate"][0] == "age"
    x, excess = drawn(pane(plot, "along age"), "observed").T
    assert excess[x > 62].min() > excess[x < 56].max()
    counts = [
        int(t.get_text().replace(",", "")) for t in pane(plot, "class True, difference").texts
    ]
    assert sum(counts) == 8000
    assert max(counts) < 2000
    assert pane(plot, "class True").get_xlim()[1] < 0.2


@pytest.mark.parametrize("backend", ["matplotlib", "plotly", "bokeh"])
def test_a_group_of_a_calibration_test_is_plotted_along_its_levels(backend):
    rng = np.random.default_rng(0)
    chances, labels = rng.dirichlet(np.ones(5), (200, 1)), rng.integers(5, size=200)
    known = {"by": np.arange(200) % 2, "given": {"site": rng.choice(list("abc"), 200)}}
    result = pc.calibration_test(chances, labels, **known, **FEW)
    panels = pc.plot_calibration(result, group=1, backend=backend).viz["plot"]["panel"].values
    assert result.dataset.sizes["curve"] > 4
    assert (len(panels), panels[-2]) == (7, "along site")


def test_three_classes_get_a_simplex(stored):
    dataset = stored("calibration").dataset
    points = drawn(pane(pc.plot_calibration(stored("calibration")), "simplex"), "observed")
    top = dataset["simplex_observed"].values[dataset["simplex_count"] >= 10, 2]
    assert_allclose(points[:, 1], top * 0.75**0.5)


def test_a_labeller_renames_and_its_mathematics_is_kept(stored):
    labeller = MapLabeller(var_name_map={"times": "$t$ (ms)", "accel": "g"})
    axes = pane(pc.plot_witness(stored("model_check"), labeller=labeller), "times (spread)")
    assert (axes.get_xlabel(), axes.get_ylabel()) == ("$t$ (ms)", "excess |residual| of g")


def test_names_stay_text_in_every_back_end(stored):
    figure = pc.plot_hulls(stored("equality")).viz["figure"].item()
    figure.canvas.draw()  # "$x^$" is no valid mathematics
    assert {r"\$x^\$", "<b>", "a/b"} <= {text.get_text() for text in figure.axes[0].texts}
    figure = pc.plot_hulls(stored("equality"), backend="plotly").viz["figure"].item()
    assert {"&#36;x^&#36;", "&lt;b&gt;"} <= {t.text[0] for t in figure.data if t.mode == "text"}
    plot = pane(pc.plot_weights(stored("equality"), backend="bokeh"), "a/b")
    assert "$\u200bx^$\u200b" in plot.yaxis[0].major_label_overrides.values()


@pytest.mark.slow
@pytest.mark.parametrize("backend", ["plotly", "bokeh"])
@pytest.mark.parametrize("plot", [*OF_VALUES, pc.plot_calibration])
def test_browser_back_ends_draw_every_plot(stored, plot, backend):
    from bokeh.embed import json_item

    result = stored("calibration" if plot is pc.plot_calibration else "equality")
    figure = plot(result, backend=backend).viz["figure"].item()
    assert "test: rejected" in str(figure.to_json() if backend == "plotly" else json_item(figure))


@pytest.mark.parametrize("plot", OF_VALUES)
def test_a_stacked_result_is_plotted_one_group_at_a_time(stored, plot):
    with pytest.raises(pc.InputError, match=r"group=, from: north, south\.$"):
        plot(stored("by"))
    assert "site north: rejected" in words(plot(stored("by"), group="north"))


@pytest.mark.parametrize(
    ("plot", "name", "options", "reason"),
    [
        (pc.plot_null, "calibration", {}, "e-value"),
        (pc.plot_witness, "calibration", {}, "Use plot_calibration"),
        (pc.plot_credal, "calibration", {}, "Use plot_calibration"),
        (pc.plot_hulls, "calibration", {}, "Use plot_calibration"),
        (pc.plot_calibration, "equality", {}, "no predicted probabilities"),
        (pc.plot_null, "equality", {"group": "a"}, "no groups"),
        (pc.plot_null, "by", {"group": "tiny"}, "too small"),
        (pc.plot_null, "equality", {"backend": "ggplot"}, "bokeh"),
        (pc.plot_null, "equality", {"labeller": {"a": "b"}}, "MapLabeller"),
    ],
)
def test_a_plot_that_cannot_be_drawn_says_why(stored, plot, name, options, reason):
    with pytest.raises(pc.InputError, match=reason):
        plot(stored(name), **options)


def test_a_missing_back_end_gets_its_install_line(stored, monkeypatch):
    monkeypatch.setitem(sys.modules, "plotly", None)
    with pytest.raises(pc.CredalError, match="pip install plotly webcolors"):
        pc.plot_null(stored("equality"), backend="plotly")


def test_the_default_backend_is_the_one_set_in_arviz(stored):
    import arviz

    with arviz.rc_context({"plot.backend": "bokeh"}):
        assert pc.plot_null(stored("model_check")).backend == "bokeh"


@pytest.mark.parametrize("plot", [pc.plot_witness, pc.plot_credal])
def test_the_column_at_fault_comes_first_and_its_classes_are_bars(plot):
    def table(n_dogs):
        kind = pd.Categorical(np.repeat(["cat", "dog"], [100 - n_dogs, n_dogs]))
        return pd.DataFrame({"age": np.random.default_rng(n_dogs).normal(size=100), "kind": kind})

    result = pc.specification_test(table(80), [table(30)], **FEW)
    figure = plot(result)
    assert figure.viz["panel"].values.tolist() == ["kind", "age"]
    bars = [one.get_paths()[0].vertices[:, 1].max() for one in pane(figure, "kind").collections]
    assert_allclose(bars, [0.2, 0.8, 0.7, 0.3])
    for backend in "plotly", "bokeh":
        assert plot(result, backend=backend).viz["plot"].size == 2


def test_the_groups_are_drawn_at_their_adjusted_p_values(stored):
    result = stored("by")
    adjusted = result.dataset["adjusted_p_value"].values[result.reject.values]
    heights = drawn(pane(pc.plot_groups(result), "groups"), "rejected")[:, 1]
    assert_allclose(10**-heights, adjusted)
    for backend in "plotly", "bokeh":
        assert pc.plot_groups(result, backend=backend).viz["plot"].size == 1
    with pytest.raises(pc.InputError, match="no groups"):
        pc.plot_groups(stored("equality"))


def test_a_name_that_no_font_has_is_spelled_out_with_one_warning():
    name = "weight \U0010fff0"  # of private use, so that no installed font has it
    result = pc.specification_test(np.arange(20), {name: np.arange(30), "b": np.arange(9)}, **FEW)
    with warnings.catch_warnings(record=True, action="always") as caught:
        (plot := pc.plot_weights(result)).viz["figure"].item().canvas.draw()
    assert [one.category for one in caught if "font" in str(one.message)] == [pc.CredalWarning]
    assert "weight <10FFF0>" in words(plot)
