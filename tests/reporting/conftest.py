"""Stored results serve most tests here, so that the numbers to be drawn never move."""

import functools
from pathlib import Path

import matplotlib
import pytest
from matplotlib import pyplot

import pymc_credal as pc

matplotlib.use("agg")


@pytest.fixture(scope="session")
def stored():
    folder = Path(__file__).parents[1] / "stored"
    return functools.cache(lambda name: pc.load_result(folder / f"v1_{name}.nc"))


@pytest.fixture(autouse=True)
def _close_figures():
    yield
    pyplot.close("all")
