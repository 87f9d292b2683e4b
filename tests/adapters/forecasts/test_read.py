import tracemalloc

import numpy as np
import pandas as pd
import pyarrow as pa
import pytest
import xarray as xr

from pymc_credal.adapters.forecasts.read import read_forecasts
from pymc_credal.backend.records import Influence
from pymc_credal.errors import InputError

RNG = np.random.default_rng(0)
P = RNG.dirichlet(np.ones(3), size=(40, 4))
Y = np.arange(40) % 3
WORDS = np.array(["cat", "dog", "eel"])
DRAWS = RNG.normal(size=(40, 2, 30))


def read(*arguments, **options):
    with read_forecasts(*arguments, **options) as result:
        return result


def test_every_layout_gives_the_same_forecasts():
    array = xr.DataArray(P, dims=("case", "member", "class"))
    frames = {f"m{j}": pd.DataFrame(P[:, j], columns=WORDS) for j in range(4)}
    frames["m2"] = frames["m2"].iloc[:, ::-1]
    for predictions, labels in [
        (P, Y),
        (P.tolist(), Y.astype(float).tolist()),
        (P, Y[:, None] + 1),
        (P, pd.Series(WORDS[Y])),
        (P, pd.Categorical(WORDS[Y])),
        (array.transpose("class", "case", "member"), Y),
        (array.rename(case="a", member="b", **{"class": "c"}).transpose(), Y),
        (array.rename(case="sample").chunk(sample=10), Y),
        (list(P.transpose(1, 0, 2)), Y),
        (frames, WORDS[Y]),
    ]:
        result = read(predictions, labels)
        np.testing.assert_array_equal(result.data.probabilities, P)
        np.testing.assert_array_equal(result.data.labels, Y)
    assert (result.members, result.classes) == (tuple(frames), tuple(WORDS))


def test_labels_and_covariates_follow_the_cases_labels():
    cases = pd.Index([f"c{i}" for i in range(40)])
    frame = pd.DataFrame(P[:, 0], index=cases)
    given = pd.Series(np.arange(40.0), cases, name="x").iloc[::-1]
    result = read([frame, frame.iloc[::-1]], pd.Series(Y, cases).sort_values(), given=given)
    np.testing.assert_array_equal(result.data.probabilities, P[:, [0, 0]])
    np.testing.assert_array_equal(result.data.labels, Y)
    np.testing.assert_array_equal(result.data.covariates[0].values, np.arange(40))
    assert result.cases.tolist() == cases.tolist()


def test_binary_probabilities_are_those_of_the_second_class():
    p, truth = P[..., 0], Y > 0
    for predictions, count in [
        (p, 4),
        (p[:, 0], 1),
        (p[:, :2, None], 2),
        (dict(enumerate(p.T)), 4),
    ]:
        result = read(predictions, truth)
        np.testing.assert_array_equal(result.data.probabilities[..., 1], p[:, :count])
        np.testing.assert_array_equal(result.data.labels, truth)
    assert read(np.column_stack([1 - p[:, 0], p[:, 0]]), truth).data.probabilities.shape == (
        40,
        1,
        2,
    )


def test_classes_give_the_order_of_the_columns():
    np.testing.assert_array_equal(read(P, WORDS[Y], classes=WORDS[::-1]).data.labels, 2 - Y)
    np.testing.assert_array_equal(read(P, Y % 2 + 1, classes=[1, 2, 3]).data.labels, Y % 2)
    np.testing.assert_array_equal(read(P, (Y + 8).astype(str), classes=[8, 9, 10]).data.labels, Y)
    assert read(P, WORDS[Y], classes=pa.array(WORDS)).classes == tuple(WORDS)
    assert read(P, Y % 2).classes == ("0", "1", "2")
    assert read(P, WORDS[Y % 2], classes=WORDS).classes == tuple(WORDS)


def test_rounded_half_precision_and_one_hot_rows_pass():
    for predictions in (
        P.round(2),
        P.round(2).astype("f4"),
        P.astype("f2"),
        np.eye(3, dtype=int)[Y],
    ):
        assert read(predictions, Y).data.probabilities.dtype in (np.float32, np.float64)


@pytest.mark.parametrize(
    ("predictions", "labels", "options", "message"),
    [
        (np.log(P), Y, {}, "logits.*kind="),
        (DRAWS, Y, {}, "logits.*kind="),
        (np.log(P), WORDS[Y], {}, "logits"),
        (P * 0.98, Y, {}, "sum to 0.98 in case 0"),
        (P[:, :2, 0], Y > 0, {}, "two members"),
        (P, Y[:-1], {}, "39 labels"),
        (P.transpose(1, 0, 2), Y, {}, "cases first"),
        (P, WORDS[Y % 2], {}, "classes="),
        (P, np.arange(40) % 4, {}, "classes="),
        (P, Y % 2 + 1, {}, "from 0 or from 1.*classes="),
        (np.full((40, 1, 2), 0.5), np.ones(40, int), {}, "from 0 or from 1.*classes="),
        (P, (Y + 8).astype(str), {}, "as text or as numbers.*classes="),
        (P, pd.Categorical((Y + 8).astype(str)), {}, "as text or as numbers.*classes="),
        (P, pd.Categorical(WORDS[Y], WORDS[::-1]), {}, "either order"),
        (P, pd.DataFrame({"y": pd.Categorical(WORDS[Y], WORDS[::-1])}), {}, "either order"),
        (P, WORDS[Y], {"classes": ["cat", "dog", "fox"]}, "unknown eel"),
        (P, Y + 0.5, {}, "kind="),
        (P, np.eye(3)[Y], {}, "one-hot"),
        (DRAWS > 0, Y % 2, {}, "votes or draws"),
        (RNG.multinomial(50, np.ones(25) / 25, (40, 2)), Y, {}, "votes or draws"),
        ([P[:, 0], P[:, 1, :2]], Y, {}, "every class"),
        ([], Y, {}, "empty"),
        (P, Y, {"given": {"y": Y}}, "is an outcome"),
        (P[:3], Y[:3], {}, "at least 5"),
        (P, Y, {"kind": "ranking"}, "kind="),
    ],
)
def test_bad_input_names_its_cause(predictions, labels, options, message):
    with pytest.raises(InputError, match=message) as error:
        read(predictions, labels, **options)
    assert "predictions" not in str(error.value)  # The argument is called probabilities.


def test_missing_cases_raise_or_are_counted():
    p, labels = P.copy(), pd.Series(WORDS[Y]).mask(np.arange(40) == 5)
    p[2, 1] = np.nan
    with pytest.raises(InputError, match="observations: 2"):
        read(p, labels)
    result = read(p, labels, nan_policy="omit")
    assert result.n_omitted == 2
    np.testing.assert_array_equal(result.data.probabilities, P[result.cases])
    np.testing.assert_array_equal(result.data.labels, Y[result.cases])


def test_a_fits_draws_are_members_thinned_to_the_limit():
    p, dims = RNG.uniform(size=(4, 1000, 40)), ("chain", "draw", "obs")
    fit = xr.DataTree.from_dict(
        {
            "predictions": xr.Dataset({"p": (dims, p), "y": (dims, (p > 0.5).astype(int))}),
            "predictions_constant_data": xr.Dataset({"x": ("obs", np.arange(40.0))}),
        }
    )
    result = read(fit, Y % 2, given="x")
    np.testing.assert_array_equal(result.data.probabilities[..., 1], p[:, ::2].reshape(-1, 40).T)
    assert result.members[:2] == ("0, 0", "0, 2")
    assert result.warnings == ("The 4,000 draws were thinned evenly to 2,000 members.",)
    assert read({"a": fit, "b": fit}, Y % 2).members[-1] == "b: 3, 996"
    assert read(fit, Y % 2, var_names="y").data.influences == (Influence(),)


def test_regression_members_are_models_with_separate_forecasts():
    y, array = RNG.normal(size=40), xr.DataArray(DRAWS, dims=("case", "net", "draw"))
    for predictions in (DRAWS, array.transpose(), {"a": DRAWS[:, 0].T, "b": DRAWS[:, 1].T}):
        result = read(predictions, y, given={"x": Y})
        assert result.data.influences == (Influence(),) * 2
        np.testing.assert_array_equal(result.data.draws[1][..., 0], DRAWS[:, 1].T)
        assert np.shares_memory(result.data.draws[1], DRAWS)
    assert read(RNG.poisson(3, (40, 2, 30)), Y).data.influences == (Influence(),) * 2
    assert read(DRAWS[:, 0], Y, kind="regression").models == ("model",)


def test_fits_forecast_their_held_out_cases(fit_path):
    mass = pd.read_csv(fit_path("penguins_heldout.csv"))["body_mass_g"]
    fits = [fit_path("penguins_flipper"), fit_path("penguins_flipper_species")]
    result = read(fits, mass, given="species_idx")
    assert result.models == ("penguins_flipper", "penguins_flipper_species")
    assert (result.data.draws[1].shape, result.warnings) == ((400, 114, 1), ())


def test_a_large_array_is_neither_copied_nor_matched_by_temporaries():
    p = np.full((10_000, 10, 100), 0.01, dtype=np.float32)
    tracemalloc.start()
    result = read(p, np.arange(10_000) % 100)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert np.shares_memory(result.data.probabilities, p)
    assert peak < p.nbytes / 8


LEVELS = [0.1, 0.5, 0.9]
SORTED = np.sort(DRAWS, axis=2)
Q = SORTED[..., [3, 15, 26]]
NUMBERS = RNG.normal(size=40)
BOUNDS = {"lower": P.min(axis=1), "upper": P.max(axis=1)}


def test_every_layout_of_quantiles_gives_the_same_forecasts():
    array = xr.DataArray(Q, {"quantile": LEVELS}, ("case", "net", "quantile"))
    frames = [pd.DataFrame(Q[:, j], columns=LEVELS) for j in range(2)]
    for quantiles, levels in [
        (Q, LEVELS),
        (Q[..., ::-1], LEVELS[::-1]),
        (array.transpose(), None),
        (array.chunk(), LEVELS[::-1]),
        ([frames[0].iloc[:, ::-1], frames[1]], None),
        ({"a": Q[:, 0], "b": Q[:, 1]}, pd.Series(LEVELS)),
    ]:
        data = read(quantiles, NUMBERS, kind="quantile", levels=levels).data
        np.testing.assert_array_equal(data.values, Q)
        np.testing.assert_array_equal(data.levels, LEVELS)
    assert read(Q[:, 0, 2], NUMBERS, levels=0.9).data.values.shape == (40, 1, 1)


def test_outcomes_still_tie_with_large_whole_or_single_precision_quantiles():
    for values, outcome in (np.full(40, 2**24 + 1), 2**24 + 1), (np.full(40, 0.1, "f4"), 0.1):
        data = read(values, np.full(40, outcome), levels=0.5).data
        np.testing.assert_array_equal(data.values.ravel(), data.outcomes)


def test_bounds_are_matched_by_their_labels():
    lower, upper = (pd.DataFrame(BOUNDS[name], columns=WORDS) for name in ("lower", "upper"))
    data = read({"upper": upper.iloc[:, ::-1], "lower": lower}, WORDS[Y], kind="interval").data
    np.testing.assert_array_equal(data.probabilities, np.stack([*BOUNDS.values()], axis=1))


@pytest.mark.parametrize(
    ("predictions", "labels", "options", "message"),
    [
        (SORTED, NUMBERS, {}, "look like quantiles"),
        ({"a": SORTED[:, 0]}, NUMBERS, {}, "look like quantiles"),
        ({"a": SORTED[:, 0].T[::-1]}, NUMBERS, {}, "look like quantiles"),
        (Q, NUMBERS, {"kind": "regression"}, "look like quantiles"),
        (Q, Y, {}, 'kind="quantile"'),
        (Q, NUMBERS, {"kind": "quantile"}, "needs the level"),
        (Q, NUMBERS, {"levels": [10, 50, 90]}, "between 0 and 1"),
        (Q, NUMBERS, {"levels": [0.1, 0.9]}, "must be 3 different"),
        (Q, NUMBERS, {"levels": [0.1, 0.9, 0.5]}, "crossed"),
        (Q, WORDS[Y], {"levels": LEVELS}, "needs numbers"),
        (Q, NUMBERS, {"levels": LEVELS, "kind": "regression"}, "no meaning"),
        (np.where(Q > 2, np.nan, Q), NUMBERS, {"levels": LEVELS}, "NaN"),
        (pd.DataFrame(Q[:, 0], columns=LEVELS), NUMBERS, {"levels": [0.2, 0.5, 0.8]}, "agree"),
        (BOUNDS, Y, {}, 'kind="interval"'),
        (P, Y, {"kind": "interval"}, "lower"),
        ({"lower": P, "upper": P}, Y, {"kind": "interval"}, "dimensions"),
        (dict(zip(BOUNDS, [P.max(1), P.min(1)], strict=True)), Y, {"kind": "interval"}, "swapped"),
        (BOUNDS | {"lower": BOUNDS["upper"]}, Y, {"kind": "interval"}, "more than 1"),
        (BOUNDS | {"upper": BOUNDS["lower"]}, Y, {"kind": "interval"}, "less than 1"),
        (BOUNDS | {"upper": 100 * BOUNDS["upper"]}, Y, {"kind": "interval"}, "percentages"),
    ],
)
def test_bad_quantiles_and_bounds_name_their_cause(predictions, labels, options, message):
    with pytest.raises(InputError, match=message):
        read(predictions, labels, **options)


def test_sorted_draws_that_are_called_draws_get_a_warning():
    (warning,) = read(SORTED, NUMBERS, kind="regression").warnings
    assert 'kind="quantile"' in warning


def test_units_and_groups_follow_the_cases_labels_and_omissions():
    cases = pd.Index([f"c{i}" for i in range(40)])
    unit = pd.Series(np.arange(40) // 4, cases).mask(cases == "c7").iloc[::-1]
    known = {"unit": unit, "by": unit // 5, "nan_policy": "omit"}
    for predictions, labels, options in [
        (P[:, 0], Y, {}),
        (Q[:, 0], NUMBERS, {"levels": LEVELS}),
        (DRAWS[:, 0], NUMBERS, {}),
    ]:
        result = read(
            pd.DataFrame(predictions, cases), pd.Series(labels, cases), **known, **options
        )
        np.testing.assert_array_equal(result.unit.values, np.delete(np.arange(40), 7) // 4)
        np.testing.assert_array_equal(result.by.values, result.unit.values // 5)


def test_members_whose_joined_names_collide_are_refused():
    with pytest.raises(InputError, match='both read "a: 0"'):
        read({"a": P, "a: 0": P[:, 0]}, Y)


def test_member_dims_that_cannot_split_regression_members_is_not_passed_over_in_silence():
    members = dict.fromkeys("ab", xr.DataArray(DRAWS, dims=("case", "chain", "draw")))
    doubts = read(members, DRAWS[:, 0, 0] + 0.1, member_dims="chain").warnings
    assert any(text.startswith("member_dims was not used") for text in doubts)
