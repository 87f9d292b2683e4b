"""Fixtures shared by all tests."""

import os
from pathlib import Path

# Set before NumPy loads, and inherited by worker processes: the arrays here are too small to
# gain from threads, and parallel test runs would fight over them.
for variable in ("OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS", "MKL_NUM_THREADS"):
    os.environ[variable] = "1"

import pytest  # noqa: E402
import xarray as xr  # noqa: E402
from threadpoolctl import threadpool_limits  # noqa: E402

FITS = Path(__file__).parent / "fits"

threadpool_limits(1)  # A plugin may have loaded NumPy already.


@pytest.fixture(scope="session")
def fit_path():
    """The path of a stored fit, by name; a name with a suffix is any file beside them."""
    return lambda name: FITS / (name if "." in name else f"{name}.nc")


@pytest.fixture(scope="session")
def load_fit(fit_path):
    """A stored fit in memory, by name. Each call gives a copy that the test may change."""
    loaded = {}

    def load(name):
        if name not in loaded:
            with xr.open_datatree(fit_path(name)) as tree:
                loaded[name] = tree.load()
        return loaded[name].copy(deep=True)

    return load
