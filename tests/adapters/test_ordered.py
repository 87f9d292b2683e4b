"""Covariates keep their order, whatever their type."""

from decimal import Decimal

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
from numpy.testing import assert_allclose

import pymc_credal as pc
from pymc_credal.adapters.forecasts.read import read_forecasts
from pymc_credal.adapters.models.read import read_models

RNG = np.random.default_rng(0)
STEP, DRAWS = RNG.permutation(40), RNG.normal(size=(21, 40))
DAYS = pd.date_range("2019-12-20", periods=40)[STEP]
MINUTES = pd.date_range("2020-01-01 09:40", periods=40, freq="min")[STEP]
WORDS = [f"w{step}" for step in range(40)]
ORDERED = {
    "dates": DAYS.date,
    "zoned": pd.Series(DAYS.tz_localize("UTC").tz_convert("Asia/Tokyo")),
    "periods": DAYS.to_period("D"),
    "times": MINUTES.time,
    "durations": list(pd.to_timedelta(STEP, "h").to_pytimedelta()),
    "decimals": [Decimal(int(step)) / 10 for step in STEP],
    "ISO dates": DAYS.strftime("%Y-%m-%d").tolist(),
    "ISO instants": np.array(MINUTES.strftime("%Y-%m-%dT%H:%M+02:00").tolist()),
    "ISO times": MINUTES.strftime("%H:%M"),
    "spelled dates": DAYS.strftime("%d-%b-%Y"),
    "dates that later rows settle": DAYS.strftime("%m/%d/%Y"),
    "times with AM": MINUTES.strftime("%I:%M %p"),
    "three centuries": (
        pd.Timestamp("1700").as_unit("s") + pd.to_timedelta(STEP, "D").as_unit("s") * 3000
    ).as_unit("ns"),
    "big-endian": STEP.astype(">i4"),
    "ISO weeks": pd.date_range("2019-10-07", periods=40, freq="7D")[STEP].strftime("%G-W%V"),
    "ISO durations": [f"PT{step}H" for step in STEP],
    "categories of dates": pd.Categorical(DAYS.strftime("%Y-%m-%d")),
    "ordered categories": pd.Categorical.from_codes(STEP, WORDS, ordered=True),
    "Polars dates": pl.Series(DAYS.date.tolist()),
    "Polars enum": pl.Series(np.array(WORDS)[STEP], dtype=pl.Enum(WORDS)),
    "Arrow dates": pa.array(DAYS.date),
    "Arrow decimals": pa.chunked_array([[Decimal(int(step)) for step in STEP]]),
}


def covariates(values, **options):
    """As the model check and the test of a classifier read them."""
    options["given"] = {"when": values}
    with read_models(DRAWS[1:], observed=DRAWS[0], **options) as read:
        yield from read.data.covariates
    with read_forecasts(np.full(40, 0.4), DRAWS[0] > 0, **options) as read:
        yield from read.data.covariates


@pytest.mark.parametrize("values", ORDERED.values(), ids=ORDERED)
def test_ordered_values_become_numbers_with_the_same_spacing(values):
    for found in covariates(values):
        assert found.levels is None
        assert_allclose(39 * (found.values - found.values.min()) / np.ptp(found.values), STEP)


@pytest.mark.parametrize(
    "form", ["%Y-%m", "%Y/%m", "%m/%Y", "%YM%m", "%b %Y", "%B %Y", "%b-%y", "%YQ%q", "Q%q %Y"]
)
def test_months_and_quarters_keep_their_order(form):
    periods = pd.period_range("2019", periods=40, freq="Q" if "%q" in form else "M")
    for found in covariates(periods[STEP].strftime(form)):
        assert found.levels is None
        assert_allclose(np.argsort(found.values), np.argsort(STEP))


@pytest.mark.parametrize(
    ("labels", "order"),
    [
        (np.array(["Feb 2020", "Dec 2019"]), ["Dec 2019", "Feb 2020"]),
        (np.array([2, 1], ">i4"), [1, 2]),
    ],
)
def test_groups_come_in_their_own_order(labels, order):
    result = pc.calibration_test(np.full(40, 0.5), DRAWS[0] > 0, by=labels[STEP % 2])
    assert result.p_value["by"].values.tolist() == order


def test_a_missing_date_is_missing():
    for found in covariates([None, *DAYS.date[1:]], nan_policy="omit"):
        assert_allclose(np.argsort(found.values), np.argsort(STEP[1:]))


@pytest.mark.parametrize(
    ("values", "message"),
    [
        (WORDS, "40 unordered labels in 40 rows"),
        (["01/02/2020", "03/02/2020"] * 20, "could be read in two ways"),
        (pd.Categorical(np.minimum(STEP, 37)), "38 unordered labels"),
        (["2020-02-30", "2020-02-01"] * 20, "2020-02-30 is none"),
    ],
)
def test_labels_that_can_show_nothing_are_refused(values, message):
    with pytest.raises(pc.InputError, match=message):
        next(covariates(values))


def test_a_drift_along_dates_is_found():
    rng = np.random.default_rng(0)
    y, draws = rng.normal(size=100) + np.linspace(-1, 1, 100), rng.normal(size=(100, 100))
    given = {"day": pd.date_range("2020", periods=100).date}
    assert "along day" in repr(pc.check_model(draws, observed=y, given=given, random_seed=1))


def test_an_outcome_is_no_covariate_as_an_ordered_category_either():
    ratings = np.array([1, 2, 5, 2] * 10)
    with pytest.raises(pc.InputError, match="is an outcome"):
        pc.check_model(DRAWS, observed=ratings, given=pd.Categorical(ratings, ordered=True))
